//! What the guard needs of a run, and of the person's agent as an auditor.

use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_clients::wake::{self, CommandControl, StateFolders};
use drawbridge_guard as guard;
use drawbridge_guard::Audit;
use drawbridge_model::WakeAgent;

use super::{ModelQuery, RunScope, sandbox};

/// They hold nothing of the person's, or the sandbox has its own.
const HARMLESS: [&str; 4] = ["/dev", "/etc", "/proc", "/sys"];
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/run/tmp"];

/// Also gives what `~` stands for in the run.
pub fn guard_scope(
    agent: &WakeAgent,
    (scope, state): (&RunScope, &Path),
    logins: Vec<PathBuf>,
) -> (guard::Scope, PathBuf) {
    let StateFolders { home, client, temporary } = StateFolders::inside(state);
    let waking = wake::find(agent.client).ok().map(|(_, waking)| waking);
    let saved_output = waking.and_then(|waking| waking.saved_output_folder());
    let always_runs_commands =
        waking.is_some_and(|waking| waking.command_control() != CommandControl::Switchable);
    let system = sandbox::system_paths().chain(HARMLESS.map(PathBuf::from));
    let needed = system.chain(agent.needs.iter().map(PathBuf::from)).flat_map(dunce::canonicalize);
    let own = TEMPORARY.map(|it| dunce::canonicalize(it).unwrap_or(it.into()));
    // It may lie in a temporary folder, of which the sandbox has its own.
    let persons_home = std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok());
    let (shown_home, hidden_home) = match scope.whole_computer {
        true => (persons_home, None),
        false => (None, persons_home.filter(|home| !scope.readable.contains(home))),
    };
    let bounds = guard::Scope {
        work: scope.work.clone(),
        project: scope.project.clone(),
        writes: scope.writes,
        scratch: own.into_iter().chain([home.clone(), temporary]).collect(),
        readable: (scope.readable.iter().cloned().chain(needed))
            .chain(saved_output.map(|folder| client.join(folder)))
            .chain(shown_home)
            .collect(),
        whole_computer: scope.whole_computer,
        hidden: logins.into_iter().chain([scope.hidden.clone()]).chain(hidden_home).collect(),
        commands: scope.commands || always_runs_commands,
        internet: scope.internet,
        all_tools: scope.all_tools,
    };
    (bounds, home)
}

/// Asks the agent, with no tools and no folders.
pub async fn audit(
    agent: WakeAgent,
    hidden: &Path,
    audit: Audit,
    patience: Duration,
) -> Result<String, String> {
    let runs = hidden.join("runs");
    let state = drawbridge_platform::create_private_folder(&runs)
        .and_then(|()| tempfile::TempDir::with_prefix_in("audit-", runs))
        .map_err(|error| format!("It has no folder to work in: {error}."))?;
    let judging = ModelQuery {
        agent,
        hidden: hidden.to_owned(),
        // Where the next start of the node looks for a login that a killed audit has left.
        state: state.path().join("agent"),
        instructions: Audit::INSTRUCTIONS.to_owned(),
        schema: Audit::schema(),
        input: audit.input,
    };
    let late = |_| format!("It did not answer in {} s.", patience.as_secs());
    let reply = tokio::time::timeout(patience, super::judge(judging)).await.map_err(late)?;
    reply.map_err(|failure| failure.detail)
}
