//! Cursor's hooks.

use serde_json::{Value, json};

use super::Cursor;
use crate::hooks::HookTiming::{Afterwards, BeforeAction};
use crate::hooks::{
    EventKind, HookAnswer, HookCommand, HookInstaller, HookOutput, HookProtocol, ToolKind, ToolUse,
    install,
};

/// Cursor has a permission prompt, but it may skip it, so `can_ask` stays false.
impl HookProtocol for Cursor {
    /// Cursor also runs the hooks that were installed for Claude Code, with that client's event
    /// names.
    fn recognises(&self, event: &str, payload: &Value) -> bool {
        payload["cursor_version"].is_string()
            || self.events().iter().any(|(name, _)| *name == event)
    }

    fn events(&self) -> &'static [(&'static str, EventKind)] {
        &[
            ("sessionStart", EventKind::SessionStart),
            ("preToolUse", EventKind::BeforeTool),
            ("beforeShellExecution", EventKind::BeforeTool),
            ("beforeMCPExecution", EventKind::BeforeTool),
            ("beforeReadFile", EventKind::BeforeTool),
            ("postToolUse", EventKind::AfterTool),
            ("afterShellExecution", EventKind::AfterTool),
            ("stop", EventKind::Stop),
            ("afterAgentResponse", EventKind::Ignored),
            ("afterAgentThought", EventKind::Ignored),
            ("afterFileEdit", EventKind::Ignored),
            ("afterMCPExecution", EventKind::Ignored),
            ("beforeSubmitPrompt", EventKind::Ignored),
            ("postToolUseFailure", EventKind::Ignored),
            ("sessionEnd", EventKind::Ignored),
        ]
    }

    fn tools(&self) -> &'static [(&'static str, ToolKind)] {
        &[
            ("Shell", ToolKind::Command),
            ("Write", ToolKind::Write),
            ("StrReplace", ToolKind::Replace),
            ("Delete", ToolKind::Delete),
            ("Read", ToolKind::Read),
        ]
    }

    /// Some events are about one tool only, and have its arguments at the top of the payload.
    fn tool_use<'p>(&self, event: &str, payload: &'p Value) -> Result<ToolUse<'p>, String> {
        let name = match event {
            "beforeShellExecution" | "afterShellExecution" => "Shell",
            "beforeReadFile" => "Read",
            _ => {
                let is_mcp = event == "beforeMCPExecution";
                return Ok(ToolUse { is_mcp, ..ToolUse::in_usual_fields(payload)? });
            }
        };
        Ok(ToolUse { name: name.into(), input: payload, is_mcp: false })
    }

    fn output(&self, answer: HookAnswer, is_before_action: bool) -> HookOutput {
        let decision = |permission: &str, text: String| {
            json!({
                "permission": permission,
                "user_message": text,
                "agent_message": text,
            })
        };
        HookOutput::json(match answer {
            // Before an action, Cursor treats an answer with no `permission` as a failure of the
            // hook.
            HookAnswer::Pass if is_before_action => json!({ "permission": "allow" }),
            HookAnswer::Pass | HookAnswer::Summary(_) => json!({}),
            HookAnswer::MustFix(text) | HookAnswer::Remark(text) => {
                json!({ "additional_context": text })
            }
            HookAnswer::Warn(text) => decision("allow", text),
            HookAnswer::Ask(reason) | HookAnswer::Held(reason) | HookAnswer::Deny(reason) => {
                decision("deny", reason)
            }
        })
    }
}

impl HookInstaller for Cursor {
    fn file_name(&self) -> &'static str {
        "hooks.json"
    }

    fn entries(&self, command: &HookCommand) -> Vec<(&'static str, Value)> {
        // `preToolUse` leaves out the tools of the first two events, or they would be judged twice.
        let table = [
            ("beforeShellExecution", BeforeAction, None),
            ("beforeMCPExecution", BeforeAction, None),
            ("preToolUse", BeforeAction, Some("^(?!Shell$|MCP:)")),
            ("afterShellExecution", Afterwards, None),
            ("postToolUse", Afterwards, Some("^(Write|StrReplace)$")),
            ("stop", Afterwards, None),
        ];
        install::entries(&table, |timing| {
            json!({
                "command": command.line(),
                "timeout": timing.timeout_seconds(),
                "failClosed": timing == BeforeAction,
            })
        })
    }

    fn allows_comments(&self) -> bool {
        true
    }

    fn required_version(&self) -> Option<i32> {
        Some(1)
    }

    fn trust_instructions(&self, is_global: bool) -> Option<String> {
        let instructions = "Cursor runs a project's hooks only in a workspace that you trust.";
        (!is_global).then(|| instructions.to_owned())
    }
}
