//! What the guard needs from the runner: a run's scope.

use std::path::{Path, PathBuf};

use drawbridge_clients::wake::{self, CommandControl, Host, StateFolders};
use drawbridge_guard as guard;
use drawbridge_model::{Internet, WakeAgent};

use super::confinement::Toolchains;
use super::{RunScope, sandbox};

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
    let StateFolders { home, command_home, client, temporary } = StateFolders::inside(state);
    let waking = wake::find(agent.client).ok().map(|(_, waking)| waking);
    let saved_output = waking.and_then(|waking| waking.saved_output_folder());
    let always_runs_commands =
        waking.is_some_and(|waking| waking.command_control() != CommandControl::Switchable);
    let system = sandbox::system_paths().chain(HARMLESS_FOLDERS.map(PathBuf::from));
    let host = Host::current().ok().filter(|_| scope.commands);
    let toolchains = host.map(|host| Toolchains::find(&host, scope)).unwrap_or_default();
    let needed = (system.chain(agent.needs.iter().map(PathBuf::from)))
        .chain(toolchains.readable.into_iter().chain(toolchains.caches))
        .flat_map(dunce::canonicalize);
    let own = TEMPORARY_FOLDERS.map(|folder| dunce::canonicalize(folder).unwrap_or(folder.into()));
    // The home folder is listed explicitly because it may be inside a temporary folder, which would
    // otherwise count as the run's own.
    let user_home = std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok());
    let (shown_home, hidden_home) = match scope.whole_computer {
        true => (user_home, None),
        false => (None, user_home.filter(|home| !scope.readable.contains(home))),
    };
    let bounds = guard::Scope {
        work_folder: scope.top_folder().to_owned(),
        copy_on_host: scope.copy.as_ref().filter(|_| scope.writes).map(|copy| copy.files.clone()),
        project: (scope.copy.as_ref().map(|copy| copy.original.clone()))
            .or(scope.writes.then(|| scope.work_folder.clone())),
        writes: scope.writes,
        scratch: own.into_iter().chain([home.clone(), command_home.clone(), temporary]).collect(),
        readable: (scope.readable.iter().cloned().chain(needed))
            .chain(saved_output.map(|folder| client.join(folder)))
            .chain(shown_home)
            .collect(),
        whole_computer: scope.whole_computer,
        hidden: logins.into_iter().chain([scope.data_folder.clone()]).chain(hidden_home).collect(),
        commands: scope.commands || always_runs_commands,
        internet: scope.internet != Internet::Off,
        all_tools: scope.all_tools,
    };
    (bounds, if scope.commands { command_home } else { home })
}
