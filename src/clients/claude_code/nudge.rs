//! Claude Code starts a turn when a background hook with `asyncRewake` exits with status 2.

use std::env;

use serde_json::{Value, json};

use super::ClaudeCode;
use crate::hooks::{HookCommand, HookInstaller};
use crate::nudge::{EXIT_START_TURN, LONGEST_WAIT_SECONDS, Nudging, reporting_handler};

struct NudgeHooks;

impl Nudging for ClaudeCode {
    fn hooks(&self) -> &'static dyn HookInstaller {
        &NudgeHooks
    }

    /// `/clear` and `/resume` change the session's id without restarting the MCP server. The socket's
    /// path stays the same for as long as the window is open. It serves only as a name.
    fn names_in_environment(&self) -> Vec<String> {
        let variables = ["CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING_SOCKET"];
        let values = variables.into_iter().filter_map(|variable| env::var(variable).ok());
        values.filter(|value| !value.is_empty()).collect()
    }

    fn is_attended(&self) -> bool {
        env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|value| value == "1")
    }

    fn is_automatic_prompt(&self, prompt: &str) -> bool {
        prompt.starts_with("<task-notification>")
    }
}

impl HookInstaller for NudgeHooks {
    fn file_name(&self) -> &'static str {
        ClaudeCode.file_name()
    }

    fn entries(&self, command: &HookCommand) -> Vec<(&'static str, Value)> {
        let report = reporting_handler(command);
        let wait = json!({
            "type": "command",
            "command": format!("{} --wait; [ $? != {EXIT_START_TURN} ] || exit 2", command.line()),
            "timeout": LONGEST_WAIT_SECONDS,
            // A version without `asyncRewake` must not wait for the hook either.
            "async": true,
            "asyncRewake": true,
            "rewakeSummary": "Drawbridge has news",
            "rewakeMessage": "From a hook:",
        });
        vec![
            ("SessionStart", json!({ "hooks": [wait] })),
            ("UserPromptSubmit", json!({ "hooks": [report] })),
            ("PostToolUse", json!({ "hooks": [report] })),
            ("Stop", json!({ "hooks": [report, wait] })),
        ]
    }

    fn has_posix_shell_on_windows(&self) -> bool {
        ClaudeCode.has_posix_shell_on_windows()
    }
}
