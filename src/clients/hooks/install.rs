//! What `guard init` adds to a client's settings, so that the client calls `drawbridge hook`.

use std::path::Path;

use serde_json::{Value, json};

use crate::AgentClient;

/// Describes a JSON settings file with a `hooks` object, which has a list of entries for each
/// event, or else a plugin.
pub trait HookInstaller: Sync {
    /// The file's name in the client's settings folder.
    fn file_name(&self) -> &'static str;

    /// The file in a project for one person's settings, if the client has one besides the team's.
    fn personal_file_name(&self) -> Option<&'static str> {
        None
    }

    /// Each event, with the entry for its list. If the hook fails before an action, the entry must
    /// make the client block that action.
    fn entries(&self, _command: &HookCommand) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// The whole text of the plugin file, for a client that loads plugins instead of hooks. Such a
    /// client has no entries.
    fn plugin(&self, _command: &HookCommand) -> Option<String> {
        None
    }

    fn allows_comments(&self) -> bool {
        false
    }

    /// The number that the file must have as its top-level `version`.
    fn required_version(&self) -> Option<i32> {
        None
    }

    /// Whether the client runs hooks in a POSIX shell on Windows too. The hook commands need one.
    fn has_posix_shell_on_windows(&self) -> bool {
        false
    }

    /// Whether the client, in a linked git worktree, reads the hooks of the main worktree.
    fn reads_main_worktree(&self) -> bool {
        false
    }

    /// What the person must still do before the client runs the hooks.
    fn trust_instructions(&self, _is_global: bool) -> Option<String> {
        None
    }

    /// False if the client's settings show that it would skip these hooks.
    fn is_trusted(&self, _hooks: &InstalledHooks) -> bool {
        true
    }

    fn off_switch(&self) -> Option<OffSwitch> {
        None
    }
}

/// A settings file that has the guard's hooks.
pub struct InstalledHooks<'a> {
    pub command: &'a HookCommand,
    pub file: &'a Path,
    /// The file's content.
    pub settings: &'a Value,
    /// The folder in which the client is started.
    pub project: &'a Path,
    /// Parses a file in the person's own settings folder. A missing one is null.
    pub read_user_file: &'a dyn Fn(&str) -> Value,
}

/// A setting that switches all of a client's hooks off.
pub struct OffSwitch {
    /// The JSON or TOML files in the settings folder that can contain it.
    pub file_names: &'static [&'static str],
    /// The setting's key, with dots between nested keys.
    pub key: &'static str,
    pub value: bool,
}

/// The `drawbridge hook` command for one client.
pub struct HookCommand {
    pub client: &'static AgentClient,
    pub program: String,
    /// The options that go before the subcommand.
    pub options: Vec<String>,
    /// The subcommand to run, which is `hook` for the guard.
    pub subcommand: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HookTiming {
    /// An action is waiting for the hook's answer.
    BeforeAction,
    Afterwards,
}

/// The shell suffix that blocks the action if the hook fails. Exit status 2 blocks an action only
/// together with a message on standard error. A crash or a missing program gives another status, so
/// the shell supplies both.
pub(crate) const OR_BLOCK: &str = "|| { echo 'The Drawbridge guard did not pass this. If it is broken or has \
                        moved, ask the person to run drawbridge guard init again.' >&2; exit 2; }";
/// The shell suffix that lets the agent go on if the hook fails. Only exit status 1 is harmless in
/// every client. Other statuses can keep the agent from ever stopping.
const OR_CONTINUE: &str = "|| exit 1";

impl HookTiming {
    /// The client's timeout for the hook. Some clients run the action when its hook times out, so
    /// before an action the timeout is far longer than a hold can wait.
    pub(crate) fn timeout_seconds(self) -> u64 {
        match self {
            Self::BeforeAction => 24 * 60 * 60,
            Self::Afterwards => 60,
        }
    }
}

impl HookCommand {
    /// Whether a command in the settings is Drawbridge's hook for this client, even if the program
    /// or its data folder has moved since.
    pub fn matches(&self, command: &str) -> bool {
        let words = shlex::split(command).unwrap_or_default();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let ([program, "--home", _, rest @ ..] | [program, rest @ ..]) = words.as_slice() else {
            return false;
        };
        let name = Path::new(program).file_name().unwrap_or_default();
        let is_drawbridge = name.to_string_lossy().starts_with("drawbridge")
            || Path::new(&self.program).file_name() == Some(name);
        is_drawbridge && rest.starts_with(&[self.subcommand, "--agent", &self.client.option_name()])
    }

    pub(crate) fn line(&self) -> String {
        let words = [&self.program].into_iter().chain(&self.options);
        let words: Vec<_> = words.map(|word| shell_escape::unix::escape(word.into())).collect();
        format!("{} {} --agent {}", words.join(" "), self.subcommand, self.client.option_name())
    }

    /// The command, followed by what the shell should do if it fails.
    pub(crate) fn line_with_fallback(&self, timing: HookTiming) -> String {
        let fallback = if timing == HookTiming::BeforeAction { OR_BLOCK } else { OR_CONTINUE };
        format!("{} {fallback}", self.line())
    }
}

/// Builds [`HookInstaller::entries`] from a table. Each row has an event, its timing, and a pattern
/// for the tools that it applies to, or `None` for all tools.
pub(crate) fn entries(
    table: &[(&'static str, HookTiming, Option<&str>)],
    entry_for: impl Fn(HookTiming) -> Value,
) -> Vec<(&'static str, Value)> {
    let entries = table.iter().map(|&(event, timing, tools)| {
        let mut entry = entry_for(timing);
        if let Some(tools) = tools {
            entry["matcher"] = json!(tools);
        }
        (event, entry)
    });
    entries.collect()
}
