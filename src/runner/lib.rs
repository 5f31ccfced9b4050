//! Starts one confined run of an agent client, and reads what it prints.
//!
//! There are two walls. The system's sandbox decides what exists for the client and all that it
//! starts. Within it, a preset's own settings keep the model's tools from the client's key and
//! network. `docs/sandbox.md` says which wall stands where.
#![cfg_attr(all(test, fuzzing), no_main)]

mod agent;
mod guarding;
mod job;
mod launch;
pub mod linters;
mod login;
mod output;
mod protect;
mod sandbox;
mod secrets;
mod state;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod tool;
mod version;
mod view;
pub mod worktree;

use std::path::{Path, PathBuf};

use drawbridge_clients::wake::{self, CommandControl, Host, Purpose};
pub use drawbridge_clients::wake::{RunScope, text, words};
use drawbridge_model::{ClientId, RunFailure, RunFault, Transcript, WakeAgent};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::guarding::{audit, guard_scope};
use self::job::Job;
pub use self::secrets::{Reason, Search};
pub use self::tool::{Tool, ToolSandbox};

pub struct Run {
    pub agent: WakeAgent,
    pub scope: RunScope,
    /// The conversation's own folder, the same in every turn. It need not exist.
    pub state: PathBuf,
    /// The run's own socket, already listening.
    pub socket: PathBuf,
    /// The session of an earlier turn's transcript.
    pub resume: Option<String>,
    pub prompt: String,
}

/// A question for the agent alone, with no tools and no folders.
pub struct ModelQuery {
    pub agent: WakeAgent,
    pub hidden: PathBuf,
    /// A scratch folder, which the caller removes.
    pub state: PathBuf,
    pub instructions: String,
    pub schema: serde_json::Value,
    pub input: String,
}

#[derive(Clone, Debug, Default)]
pub struct Inspection {
    pub version: Option<String>,
    /// Why no run would start.
    pub failure: Option<RunFailure>,
    /// Why no task that may run commands would start, though other runs would.
    pub commands_failure: Option<RunFailure>,
    /// What cannot be enforced for this client on this system, as sentences for the page.
    pub caveats: Vec<String>,
}

/// Returns the agent's last words, which may be empty. By then every process of the run is gone,
/// also after `stop`. Dropping the future kills them without waiting.
pub async fn run(
    run: Run,
    transcript: &watch::Sender<Transcript>,
    stop: CancellationToken,
) -> Result<String, RunFailure> {
    run_on(Host::current()?, run, transcript, stop).await
}

/// Returns what the agent gave as JSON, unchecked.
pub async fn judge(judging: ModelQuery) -> Result<String, RunFailure> {
    judge_on(Host::current()?, judging).await
}

/// Tries the sandbox, and in it asks a preset for its version. A custom command is not run, and may
/// be empty. A preset with no command is one that is not installed.
pub async fn inspect(agent: &WakeAgent, hidden: &Path) -> Inspection {
    match Host::current() {
        Ok(host) => inspect_on(host, agent, hidden).await,
        Err(failure) => Inspection { failure: Some(failure), ..Inspection::default() },
    }
}

/// Undoes what a run left if the node was killed: its keys, and the guards in its working folder.
pub fn tidy(state: &Path) {
    state::remove_client_files(state);
    drop(protect::Protection::left_in(state));
}

/// Where the presets keep their logins, which no run is shown. The paths have no links in them.
pub fn logins() -> Vec<PathBuf> {
    Host::current().map(|host| wake::private_paths(&host)).unwrap_or_default()
}

/// The client as it is installed here, if it is.
pub fn preset(client: ClientId) -> Option<WakeAgent> {
    resolve(WakeAgent::without_command(client)).ok()
}

/// Turns what the person typed into what the passkey approves: full paths and checked names.
pub fn resolve(agent: WakeAgent) -> anyhow::Result<WakeAgent> {
    agent::resolve(&Host::current().map_err(|failure| anyhow::anyhow!(failure.detail))?, agent)
}

async fn run_on(
    host: Host,
    run: Run,
    transcript: &watch::Sender<Transcript>,
    stop: CancellationToken,
) -> Result<String, RunFailure> {
    let Run { agent, scope, state, socket, resume, prompt } = run;
    let job = Job::new(host, agent, scope, &state)?;
    job.carry_out(Purpose::Work { socket, resume, prompt }, transcript, stop).await
}

async fn judge_on(host: Host, judging: ModelQuery) -> Result<String, RunFailure> {
    let ModelQuery { agent, hidden, state, instructions, schema, input } = judging;
    let job = Job::without_folders(host, agent, hidden, &state)?;
    let purpose = Purpose::Query { instructions, schema, input };
    job.carry_out(purpose, &watch::Sender::default(), CancellationToken::new()).await
}

async fn inspect_on(host: Host, agent: &WakeAgent, hidden: &Path) -> Inspection {
    let client_caveats = wake::find(agent.client).map_or(&[][..], |(_, waking)| waking.caveats());
    let mut caveats = Vec::from_iter(client_caveats.iter().map(|&caveat| caveat.to_owned()));
    caveats.extend(sandbox::caveats());
    let mut version = None;
    let mut commands_failure = None;
    let tried = async {
        let scratch = tempfile::tempdir().map_err(|error| {
            RunFault::NoFolder.because(format!("Cannot make a temporary folder: {error}."))
        })?;
        let agent = with_a_program(&host, agent)?;
        let job = Job::without_folders(host, agent, hidden.to_owned(), scratch.path())?;
        version = job.version().await?;
        version::check(job.client, version.as_deref())?;
        let control = job.waking.command_control();
        match (job.check_inner_sandbox(control != CommandControl::Uncontrolled).await, control) {
            // Such a client needs its own sandbox only when commands are allowed.
            (Err(failure), CommandControl::Switchable) => {
                commands_failure = Some(failure);
                Ok(())
            }
            (nested, _) => nested,
        }
    };
    let failure = tried.await.err();
    Inspection { version, failure, commands_failure, caveats }
}

/// A custom command is not run, so until one is typed, any program can stand in for it.
fn with_a_program(host: &Host, agent: &WakeAgent) -> Result<WakeAgent, RunFailure> {
    if !agent.command.is_empty() {
        return Ok(agent.clone());
    }
    if !agent.client.is_custom() {
        return Err(RunFault::NoClient.because(format!(
            "{} is not installed, or not on Drawbridge's PATH. Install it, or give its full path as \
             the command.",
            drawbridge_clients::name_of(agent.client)
        )));
    }
    let command = shlex::try_quote(&text(&host.drawbridge)).unwrap_or_default().into_owned();
    Ok(WakeAgent { command, ..agent.clone() })
}
