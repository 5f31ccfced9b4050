//! Finds the installed agent clients, and checks the wake settings that the person types on the
//! page.

use std::time::Duration;

use drawbridge_api::page::{ClientStatus, ClientsReply};
use drawbridge_clients::{name_of, wake};
use drawbridge_exchange::Check;
use drawbridge_model::{ClientId, Problem, WakeAgent, WakeSettings};
use drawbridge_runner as runner;
use drawbridge_runner::Inspection;
use drawbridge_runner::linters::LinterSetup;

use super::Node;
use super::blocking::blocking;

/// How long `doctor` waits for the model.
const MODEL_TIME: Duration = Duration::from_secs(60);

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

    /// The checks for `doctor`. With an agent set up, the last one asks its model a question.
    pub(super) async fn waking_checks(&self) -> Result<Vec<Check>, Problem> {
        let Some(waking) = self.read(|state| Ok(state.wake_settings())).await? else {
            let status = self.client_status(ClientId::new(ClientId::CUSTOM), None).await;
            let message = match status.problem {
                None => "It is off. The sandbox works, if you turn it on.",
                Some(_) => "It is off, and the sandbox would not start.",
            };
            let check = Check { fix: status.problem, ..Check::passed("waking", message) };
            return Ok(Vec::from_iter(cfg!(unix).then_some(check)));
        };
        let (client, agent) = (name_of(waking.agent.client), waking.agent);
        let status = self.client_status(agent.client, Some(agent.clone())).await;
        let can_start = status.problem.is_none() && !agent.client.is_custom();
        let mut checks = vec![self.sandbox_check(status).await?];
        if can_start {
            checks.push(
                match runner::try_model(agent, self.0.real_home.path(), MODEL_TIME).await {
                    Ok(()) => Check::passed(
                        "login",
                        format!("{client} answered a test question in the sandbox."),
                    ),
                    Err(cause) => Check::failed(
                        "login",
                        format!("{client} did not answer a test question."),
                        cause,
                    ),
                },
            );
        }
        Ok(checks)
    }

    /// Why the saved agent could not use its provider, for the cards that would wake it.
    pub async fn login_problem(&self) -> Result<Option<String>, Problem> {
        let Some(waking) = self.read(|state| Ok(state.wake_settings())).await? else {
            return Ok(None);
        };
        Ok(runner::check_login(waking.agent).await.err().map(|failure| failure.detail))
    }

    async fn sandbox_check(&self, status: ClientStatus) -> Result<Check, Problem> {
        let has_commands =
            self.read(|state| Ok(state.projects().iter().any(|project| project.commands))).await?;
        let client = name_of(status.client);
        Ok(match (status.problem, status.commands_problem) {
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
        })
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
        let agent = runner::prepare_to_save(typed.agent, self.0.real_home.path()).await;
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
