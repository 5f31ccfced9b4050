//! Gemini CLI's hooks can add a sentence to a prompt or a step. Nothing can start a turn in it.

use serde_json::{Value, json};

use super::Gemini;
use crate::hooks::{HookCommand, HookInstaller};
use crate::nudge::Nudging;

struct NudgeHooks;

impl Nudging for Gemini {
    fn hooks(&self) -> &'static dyn HookInstaller {
        &NudgeHooks
    }

    fn is_named_by_process(&self) -> bool {
        true
    }
}

impl HookInstaller for NudgeHooks {
    fn file_name(&self) -> &'static str {
        Gemini.file_name()
    }

    fn entries(&self, command: &HookCommand) -> Vec<(&'static str, Value)> {
        // Gemini CLI would show what a missing program prints, and block the prompt if it failed.
        let command = format!("{} --process $PPID 2>/dev/null || true", command.line());
        let handler = json!({ "name": "drawbridge-news", "type": "command", "command": command, "timeout": 3000 });
        let entry = json!({ "hooks": [handler] });
        ["BeforeAgent", "AfterTool", "AfterAgent"].map(|event| (event, entry.clone())).into()
    }

    fn allows_comments(&self) -> bool {
        Gemini.allows_comments()
    }

    fn trust_instructions(&self, _is_global: bool) -> Option<String> {
        Some("It uses them and Drawbridge's tools only in folders that you trust.".to_owned())
    }
}
