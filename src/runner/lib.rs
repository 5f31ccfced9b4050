//! Starts one confined run of an agent client, and reads what it prints.
//!
//! There are two layers of confinement. The system's sandbox decides which files exist for the
//! client and everything that it starts. Inside that, a preset's own settings keep the model's
//! tools away from the client's key and network. A preset is a known client, as opposed to a custom
//! command. `docs/sandbox.md` has the details.
#![cfg_attr(all(test, fuzzing), no_main)]

mod agent;
mod confinement;
mod guard_support;
mod hosts;
mod instructions;
mod launch;
pub mod linters;
mod login;
mod models;
mod output;
mod prepared_run;
#[cfg(unix)]
mod probe;
mod protect;
mod sandbox;
mod secrets;
mod state;
mod test_command;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod threads;
mod tool;
mod version;
mod view;
mod workspace;
pub mod worktree;

use std::path::{Path, PathBuf};

use drawbridge_clients::wake::{self, CommandControl, Host, Purpose};
pub use drawbridge_clients::wake::{RunScope, TaskCopy, text, words};
use drawbridge_model::{ClientId, RunFailure, RunFault, Transcript, WakeAgent};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::guard_support::guard_scope;
pub use self::hosts::registry_hosts;
pub use self::instructions::{instructions_in, project_instructions};
pub use self::models::{ask_agent, model_asker, own_critic, own_model_asker, try_model};
use self::prepared_run::{PreparedRun, blocking};
pub use self::secrets::{HideReason, SecretSearch};
pub use self::state::remove_command_files;
pub use self::test_command::{TestCommand, TestOutcome, run_tests, what_is_missing};
pub use self::tool::{Tool, ToolSandbox};

pub struct Run {
    pub agent: WakeAgent,
    pub scope: RunScope,
    /// The conversation's own folder, the same in every turn. It need not exist.
    pub state: PathBuf,
    /// The run's own socket, already listening.
    pub socket: PathBuf,
    /// The session id from an earlier turn's transcript, to continue that conversation.
    pub resume: Option<String>,
    /// The project's instructions to agents, from [`project_instructions`].
    pub instructions: String,
    pub prompt: String,
}

/// A question for the agent alone, with no tools and no folders.
pub struct ModelQuery {
    pub agent: WakeAgent,
    pub data_folder: PathBuf,
    /// A scratch folder, which the caller removes.
    pub state: PathBuf,
    pub instructions: String,
    pub schema: serde_json::Value,
    pub input: String,
}

/// What [`inspect`] found out about an agent client on this computer.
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

/// Runs the agent for one turn. Returns the agent's final message, which may be empty. By then
/// every process of the run is gone, even after `stop`. Dropping the future kills them without
/// waiting.
pub async fn run(
    run: Run,
    transcript: &watch::Sender<Transcript>,
    stop: CancellationToken,
) -> Result<String, RunFailure> {
    run_on(Host::current()?, run, transcript, stop).await
}

/// Returns the agent's answer, which should be JSON but is not checked.
pub async fn query_model(query: ModelQuery) -> Result<String, RunFailure> {
    query_model_on(Host::current()?, query, true).await
}

/// Checks that the sandbox starts, asks a preset for its version inside it, and looks for its login. A custom command is
/// not run, and may be empty. For a preset, an empty command means that it is not installed.
pub async fn inspect(agent: &WakeAgent, data_folder: &Path) -> Inspection {
    match Host::current() {
        Ok(host) => inspect_on(host, agent, data_folder).await,
        Err(failure) => Inspection { failure: Some(failure), ..Inspection::default() },
    }
}

/// Fails if a run could not use the provider that the person has chosen. It contacts no provider.
pub async fn check_login(agent: WakeAgent) -> Result<(), RunFailure> {
    blocking(move || agent::check_login(&Host::current()?, &agent).map(drop)).await
}

/// Turns the agent settings that the person typed into those that they approve with the passkey:
/// paths are resolved, and the variables that choose the provider are added. It refuses an agent
/// that has no usable login, or that fails the probe.
pub async fn prepare_to_save(typed: WakeAgent, data_folder: &Path) -> anyhow::Result<WakeAgent> {
    let refused = |failure: RunFailure| anyhow::anyhow!(failure.detail);
    let agent = tokio::task::spawn_blocking(move || resolve(typed)).await??;
    let fixed = blocking(move || agent::with_provider_variables(&Host::current()?, agent)).await;
    let (agent, host) = (fixed.map_err(refused)?, Host::current().map_err(refused)?);
    let scratch = tempfile::tempdir()?;
    let prepared =
        PreparedRun::without_folders(host, agent.clone(), data_folder.to_owned(), scratch.path());
    // Only a failed probe is refused here. The Settings view shows any other problem, and the
    // person may fix it after saving.
    if let Ok(prepared) = prepared
        && let Ok(Some(version)) = prepared.version().await
        && version::check(prepared.client, Some(&version)).is_ok()
        && let Ok(()) = prepared
            .check_inner_sandbox(
                prepared.waking.command_control() == CommandControl::AlwaysConfined,
            )
            .await
    {
        prepared.check_version(&version).await.map_err(refused)?;
    }
    Ok(agent)
}

/// Removes what a run left behind when the node was killed: its keys, and the placeholders in its
/// working folder.
pub fn clean_up_after_crash(state: &Path) {
    state::remove_client_files(state);
    drop(protect::WorkFolderProtection::recover_from(state));
}

/// Where the clients keep their logins, which no run can see. Links in the paths are resolved.
pub fn login_paths() -> Vec<PathBuf> {
    Host::current().map(|host| wake::private_paths(&host)).unwrap_or_default()
}

/// The default settings for a client, or `None` if it is not installed.
pub fn preset(client: ClientId) -> Option<WakeAgent> {
    resolve(WakeAgent::without_command(client)).ok()
}

/// Returns the agent with its paths made absolute and its variables' names checked.
fn resolve(agent: WakeAgent) -> anyhow::Result<WakeAgent> {
    agent::resolve(&Host::current().map_err(|failure| anyhow::anyhow!(failure.detail))?, agent)
}

async fn run_on(
    host: Host,
    run: Run,
    transcript: &watch::Sender<Transcript>,
    stop: CancellationToken,
) -> Result<String, RunFailure> {
    let Run { agent, scope, state, socket, resume, instructions, prompt } = run;
    let prepared = PreparedRun::new(host, agent, scope, &state)?;
    prepared.execute(Purpose::Work { socket, resume, instructions, prompt }, transcript, stop).await
}

async fn query_model_on(
    host: Host,
    query: ModelQuery,
    needs_probe: bool,
) -> Result<String, RunFailure> {
    let ModelQuery { agent, data_folder, state, instructions, schema, input } = query;
    let prepared = PreparedRun::without_folders(host, agent, data_folder, &state)?;
    let prepared = PreparedRun { needs_probe, ..prepared };
    let purpose = Purpose::Query { instructions, schema, input };
    prepared.execute(purpose, &watch::Sender::default(), CancellationToken::new()).await
}

async fn inspect_on(host: Host, agent: &WakeAgent, data_folder: &Path) -> Inspection {
    let client_caveats = wake::find(agent.client).map_or(&[][..], |(_, waking)| waking.caveats());
    let mut caveats = Vec::from_iter(client_caveats.iter().map(|&caveat| caveat.to_owned()));
    caveats.extend(sandbox::caveats());
    let mut version = None;
    let mut commands_failure = None;
    let tried = async {
        let scratch = tempfile::tempdir().map_err(|error| {
            RunFault::NoFolder.because(format!("Cannot make a temporary folder: {error}."))
        })?;
        let agent = with_placeholder_program(&host, agent)?;
        let prepared =
            PreparedRun::without_folders(host, agent, data_folder.to_owned(), scratch.path())?;
        version = prepared.version().await?;
        version::check(prepared.client, version.as_deref())?;
        let control = prepared.waking.command_control();
        let has_nested_sandbox =
            control != CommandControl::Uncontrolled && !prepared.waking.uses_workspace();
        match (prepared.check_inner_sandbox(has_nested_sandbox).await, control) {
            // Such a client needs its own sandbox only when commands are allowed.
            (Err(failure), CommandControl::Switchable) => commands_failure = Some(failure),
            (nested, _) => nested?,
        }
        let (host, agent) = (prepared.confinement.host.clone(), prepared.agent.clone());
        blocking(move || agent::check_login(&host, &agent).map(drop)).await
    };
    let failure = tried.await.err().map(with_system_fix);
    Inspection {
        version,
        failure,
        commands_failure: commands_failure.map(with_system_fix),
        caveats,
    }
}

/// Adds the command that allows user namespaces, if the failure is about those and the cause is
/// known.
fn with_system_fix(failure: RunFailure) -> RunFailure {
    let is_about_namespaces =
        failure.fault == RunFault::NoSandbox && failure.detail.contains("namespaces");
    match sandbox::fix::for_this_system().filter(|_| is_about_namespaces) {
        Some(fix) => failure.fault.because(format!("{} {fix}", failure.detail)),
        None => failure,
    }
}

/// Fills in an empty custom command with Drawbridge's own path. Any program will do, because an
/// inspection does not run a custom command.
fn with_placeholder_program(host: &Host, agent: &WakeAgent) -> Result<WakeAgent, RunFailure> {
    if !agent.command.is_empty() {
        return Ok(agent.clone());
    }
    if !agent.client.is_custom() {
        return Err(RunFault::NoClient.because(format!(
            "{} is not installed, or not on Drawbridge's PATH. Install it, or give its full path \
             as the command.",
            drawbridge_clients::name_of(agent.client)
        )));
    }
    let command = shlex::try_quote(&text(&host.drawbridge)).unwrap_or_default().into_owned();
    Ok(WakeAgent { command, ..agent.clone() })
}
