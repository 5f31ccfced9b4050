//! What the guard needs from the runner: a run's scope, and the person's agent as an auditor.

use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_clients::wake::{self, CommandControl, StateFolders};
use drawbridge_guard as guard;
use drawbridge_guard::Audit;
use drawbridge_model::WakeAgent;

use super::{ModelQuery, RunScope, sandbox};

/// These contain none of the person's files, or the sandbox replaces them with its own.
const HARMLESS_FOLDERS: [&str; 4] = ["/dev", "/etc", "/proc", "/sys"];
const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/run/tmp"];

/// The scope that the guard enforces for a run, and the folder that `~` stands for in that run.
pub fn guard_scope(
    agent: &WakeAgent,
    scope: &RunScope,
    state: &Path,
    logins: Vec<PathBuf>,
) -> (guard::Scope, PathBuf) {
    let StateFolders { home, client, temporary } = StateFolders::inside(state);
    let waking = wake::find(agent.client).ok().map(|(_, waking)| waking);
    let saved_output = waking.and_then(|waking| waking.saved_output_folder());
    let always_runs_commands =
        waking.is_some_and(|waking| waking.command_control() != CommandControl::Switchable);
    let system = sandbox::system_paths().chain(HARMLESS_FOLDERS.map(PathBuf::from));
    let needed = system.chain(agent.needs.iter().map(PathBuf::from)).flat_map(dunce::canonicalize);
    let own = TEMPORARY_FOLDERS.map(|folder| dunce::canonicalize(folder).unwrap_or(folder.into()));
    // The home folder is listed explicitly because it may be inside a temporary folder, which would
    // otherwise count as the run's own.
    let user_home = std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok());
    let (shown_home, hidden_home) = match scope.whole_computer {
        true => (user_home, None),
        false => (None, user_home.filter(|home| !scope.readable.contains(home))),
    };
    let bounds = guard::Scope {
        work_folder: scope.work_folder.clone(),
        copy_on_host: None,
        project: scope.project.clone(),
        writes: scope.writes,
        scratch: own.into_iter().chain([home.clone(), temporary]).collect(),
        readable: (scope.readable.iter().cloned().chain(needed))
            .chain(saved_output.map(|folder| client.join(folder)))
            .chain(shown_home)
            .collect(),
        whole_computer: scope.whole_computer,
        hidden: logins.into_iter().chain([scope.data_folder.clone()]).chain(hidden_home).collect(),
        commands: scope.commands || always_runs_commands,
        internet: scope.internet,
        all_tools: scope.all_tools,
    };
    (bounds, home)
}

/// Asks the agent, with no tools and no folders.
pub async fn audit(
    agent: WakeAgent,
    data_folder: &Path,
    audit: Audit,
    timeout: Duration,
) -> Result<String, String> {
    let runs = data_folder.join("runs");
    let state = drawbridge_platform::create_private_folder(&runs)
        .and_then(|()| tempfile::TempDir::with_prefix_in("audit-", runs))
        .map_err(|error| format!("It has no folder to work in: {error}."))?;
    let query = ModelQuery {
        agent,
        data_folder: data_folder.to_owned(),
        // This is where the node, when it next starts, looks for a login left behind by a killed
        // audit.
        state: state.path().join("agent"),
        instructions: Audit::INSTRUCTIONS.to_owned(),
        schema: Audit::schema(),
        input: audit.input,
    };
    let late = |_| format!("It did not answer in {} s.", timeout.as_secs());
    let reply = tokio::time::timeout(timeout, super::query_model(query)).await.map_err(late)?;
    reply.map_err(|failure| failure.detail)
}
