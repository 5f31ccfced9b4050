//! Finds the installed agent clients, and checks the wake settings that the person types on the
//! page.

use drawbridge_api::page::{ClientStatus, ClientsReply};
use drawbridge_clients::{name_of, wake};
use drawbridge_exchange::Check;
use drawbridge_model::{ClientId, Problem, WakeAgent, WakeSettings};
use drawbridge_runner as runner;
use drawbridge_runner::Inspection;
use drawbridge_runner::linters::LinterSetup;

use super::Node;
use super::blocking::blocking;

impl Node {
    pub async fn clients(&self) -> Result<ClientsReply, Problem> {
        let saved = self.read(|state| Ok(state.wake_settings())).await?;
        let presets = wake::all().map(|(client, _)| async move {
            let id = client.id();
            self.client_status(id, blocking(move || runner::preset(id)).await).await
        });
        let presets: Vec<_> = presets.collect();
        let current = async {
            let agent = saved?.agent;
            Some(self.client_status(agent.client, Some(agent)).await)
        };
        let (clients, current) = tokio::join!(futures_util::future::join_all(presets), current);
        Ok(ClientsReply { clients, current })
    }

    /// The check for `doctor`. Returns `None` if no agent is set up.
    pub(super) async fn waking_check(&self) -> Result<Option<Check>, Problem> {
        let Some(waking) = self.read(|state| Ok(state.wake_settings())).await? else {
            return Ok(None);
        };
        let has_commands =
            self.read(|state| Ok(state.projects().iter().any(|project| project.commands))).await?;
        let client = name_of(waking.agent.client);
        let status = self.client_status(waking.agent.client, Some(waking.agent)).await;
        Ok(Some(match (status.problem, status.commands_problem) {
            (Some(problem), _) => {
                Check::failed("waking", format!("No run of {client} would start."), problem)
            }
            (None, Some(problem)) if has_commands => {
                let message = format!("{client} can answer questions, but no task would start.");
                Check::failed("waking", message, problem)
            }
            (None, Some(problem)) => {
                let message =
                    format!("{client} can be woken only while tasks may not run commands.");
                Check { fix: Some(problem), ..Check::passed("waking", message) }
            }
            (None, None) => Check::passed("waking", format!("The sandbox is ready for {client}.")),
        }))
    }

    /// For `doctor`: which external engines start in a run's sandbox.
    pub(super) async fn engines_check(&self) -> Result<Option<Check>, Problem> {
        let settings =
            self.read(|state| Ok(state.wake_settings().map(|_| state.gate_settings()))).await?;
        let Some(settings) = settings else { return Ok(None) };
        let setup = LinterSetup::for_run(settings.engines, false, self.0.real_home.path());
        let Ok(empty) = tempfile::tempdir() else { return Ok(None) };
        let tried =
            blocking(move || setup.try_all(&drawbridge_platform::resolve(empty.path()))).await;
        let states = tried.iter().map(|(name, tried)| match tried {
            Ok(_) => format!("{name} is live"),
            Err(failure) => format!("{name} {}", failure.state.as_predicate()),
        });
        let states = states.collect::<Vec<_>>().join(", ");
        Ok(Some(Check::passed("woken engines", format!("In a woken run, {states}."))))
    }

    pub(super) async fn resolve_waking(
        &self,
        typed: WakeSettings,
    ) -> Result<WakeSettings, Problem> {
        let agent = blocking(move || runner::resolve(typed.agent)).await;
        let agent = agent.map_err(|error| Problem::BadWaking(format!("{error:#}")))?;
        Ok(WakeSettings { agent, ..typed })
    }

    async fn client_status(&self, client: ClientId, agent: Option<WakeAgent>) -> ClientStatus {
        let command = agent.as_ref().map(|agent| agent.command.clone());
        let agent = agent.unwrap_or_else(|| WakeAgent::without_command(client));
        let Inspection { version, failure, commands_failure, caveats } =
            runner::inspect(&agent, self.0.real_home.path()).await;
        let problem = match command.is_none() && !client.is_custom() {
            true => Some(format!(
                "{} was not found. Install it, or type its full path.",
                name_of(client)
            )),
            false => failure.map(|failure| failure.detail),
        };
        let commands_problem = commands_failure.map(|failure| failure.detail);
        ClientStatus { client, command, version, problem, commands_problem, caveats }
    }
}
