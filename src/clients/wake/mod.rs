//! What a client must be told so that it stays confined during a run, and how to read what it
//! prints.
//!
//! A [`Wakeable`] client turns a [`LaunchContext`] into a [`Launch`]. The runner then starts it.

mod cloud;
pub mod failure;
mod host;
pub mod keychain;
mod launch;
mod login;
mod output;
mod probe;
mod provider;
pub mod workspace;

use std::io;
use std::path::PathBuf;

use drawbridge_model::{ClientId, RunFailure, RunFault, WakeAgent};
use serde::Serialize;

pub(crate) use self::cloud::AWS_VARIABLES;
pub(crate) use self::host::variables;
pub use self::host::{Host, INSTALL_FOLDERS, PROXY_VARIABLES, Variables, matches_any, text, words};
pub use self::launch::{
    CommandEnvironment, Launch, LaunchContext, McpServers, Purpose, RunScope, Runner,
    SOCKET_VARIABLE, StateFolders, TaskCopy,
};
pub(crate) use self::launch::{HOOK_TIMEOUT_SECONDS, SERVERS_CAVEAT};
pub use self::login::{Login, LoginStore, RenewalCommand};
pub(crate) use self::output::content_text;
pub use self::output::{Exit, OutputReader, is_valid_session_id};
pub(crate) use self::probe::workspace_call;
pub use self::probe::{ModelApi, Probe};
pub use self::provider::{Provider, variables_for_service};
pub(crate) use self::provider::{parse_json, read_settings, refusal};
use crate::{ALL, AgentClient, all_files};

pub trait Wakeable: Sync {
    /// Writes the client's settings for one run, and says how to start it. The run's hook must call
    /// [`LaunchContext::hook_command`] at the start of the session and before each action.
    fn launch(&self, context: &LaunchContext) -> io::Result<Launch>;

    /// The environment variables through which the client finds its model's provider. A name that
    /// ends in `*` is a prefix.
    fn provider_variables(&self) -> &'static [&'static str];

    /// Reads which provider the person has chosen. It fails if a run could not use that one, since
    /// the client might then turn to another.
    fn provider(&self, host: &Host, _agent: &WakeAgent) -> Result<Provider, RunFailure> {
        Ok(Provider::with(host.variables_named(self.provider_variables())))
    }

    /// The version that the tests run. An older one may silently ignore a setting that confines it,
    /// and a newer one is [probed](Self::probe). `None` means that the program is not asked for its
    /// version.
    fn tested_version(&self) -> Option<&'static str>;

    /// How to run the client against a scripted model at this address.
    fn probe(&self, _model_url: &str, _key: &str) -> Option<Probe> {
        None
    }

    /// Whether the client works through the [workspace tools](workspace) instead of its own.
    fn uses_workspace(&self) -> bool {
        false
    }

    fn command_control(&self) -> CommandControl;

    /// What cannot be enforced for this client, as sentences for the page.
    fn caveats(&self) -> &'static [&'static str];

    /// Where the client keeps the person's login and past conversations. No run can see these.
    fn private_paths(&self, host: &Host) -> Vec<PathBuf>;

    /// The options that the person may add to the command. Any other option could undo the
    /// confinement that the page promises. `None` allows all options.
    fn allowed_options(&self) -> Option<&'static [&'static str]> {
        Some(&["--model", "-m", "--fallback-model", "--effort"])
    }

    /// The system's folders in which an administrator can put settings that the client must obey.
    fn managed_settings(&self) -> &'static [&'static str] {
        &[]
    }

    /// A program that the client's own sandbox needs on Linux.
    fn sandbox_helper(&self) -> Option<&'static str> {
        None
    }

    /// A folder in [`StateFolders::client`] where the client saves long output, which the model
    /// reads back.
    fn saved_output_folder(&self) -> Option<&'static str> {
        None
    }

    /// The names of the empty files that the client's own sandbox puts in the working folder during
    /// a command.
    fn placeholder_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// A file that marks the top of the client's installation, next to the folder that contains the
    /// program.
    fn installation_marker(&self) -> Option<&'static str> {
        None
    }
}

/// How far Drawbridge can control the commands that a client runs.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandControl {
    /// It runs commands only if the person allows them, and then in a second sandbox.
    Switchable,
    /// It needs commands in order to read files, so it always runs them, in a sandbox of its own.
    AlwaysConfined,
    /// Only Drawbridge's sandbox limits its commands, so it is never started without that sandbox.
    Uncontrolled,
}

/// Drawbridge sets these variables for each run. A name that ends in `*` is a prefix.
const RESERVED_VARIABLES: &[&str] = &["HOME", "PATH", "TMPDIR", "DRAWBRIDGE_*"];
/// Git and agents obey these files and folders outside any sandbox. Each client adds names of its
/// own.
const READ_ONLY_IN_TASKS: [&str; 8] =
    [".git", ".agents", ".aws", ".drawbridge", ".mcp.json", ".sensorium", ".vscode", "AGENTS.md"];

/// The clients that can be woken.
pub fn all() -> impl Iterator<Item = (&'static AgentClient, &'static dyn Wakeable)> {
    ALL.iter().filter_map(|&client| Some((client, client.waking?)))
}

/// The clients that can be woken, other than a custom command.
pub fn presets() -> impl Iterator<Item = &'static AgentClient> {
    all().map(|(client, _)| client).filter(|client| !client.id().is_custom())
}

pub fn find(id: ClientId) -> Result<(&'static AgentClient, &'static dyn Wakeable), RunFailure> {
    all().find(|(client, _)| client.id() == id).ok_or_else(|| {
        RunFault::NoClient.because(format!(
            "This version of Drawbridge cannot wake {}. Choose another agent in Settings.",
            crate::name_of(id)
        ))
    })
}

/// Whether this client needs commands in order to read files.
pub fn reads_with_commands(id: ClientId) -> bool {
    find(id).is_ok_and(|(_, waking)| waking.command_control() == CommandControl::AlwaysConfined)
}

/// The [`Wakeable::private_paths`] of all clients that exist on this computer, with links resolved.
pub fn private_paths(host: &Host) -> Vec<PathBuf> {
    all().flat_map(|(_, waking)| waking.private_paths(host)).flat_map(dunce::canonicalize).collect()
}

/// The names at the top of a project that a task working in place can neither change nor create.
pub fn read_only_in_tasks() -> impl Iterator<Item = &'static str> {
    READ_ONLY_IN_TASKS.into_iter().chain(all_files(|files| files.read_only_in_tasks))
}

/// Whether Drawbridge sets this environment variable for runs, so that the person cannot pass it
/// on.
pub fn is_reserved_variable(name: &str) -> bool {
    matches_any(name, RESERVED_VARIABLES)
        || all().any(|(client, _)| client.files.folder_variable == Some(name))
}
