//! Claude Code's hooks.

use std::path::Path;

use serde_json::{Value, json};

use super::{ClaudeCode, transcript};
use crate::hooks::HookTiming::{Afterwards, BeforeAction};
use crate::hooks::tools::{ToolInput, replacement};
use crate::hooks::{
    Change, EditTool, EventKind, HookAnswer, HookCommand, HookInstaller, HookOutput, HookProtocol,
    HookTiming, OffSwitch, Replacement, ToolAction, ToolCall, ToolKind, install,
};

pub const EVENTS: &[(&str, EventKind)] = &[
    ("SessionStart", EventKind::SessionStart),
    ("PreToolUse", EventKind::BeforeTool),
    ("PostToolUse", EventKind::AfterTool),
    ("PostToolUseFailure", EventKind::ToolFailed),
    ("Stop", EventKind::Stop),
    ("Notification", EventKind::Ignored),
    ("PermissionRequest", EventKind::Ignored),
    ("PostCompact", EventKind::Ignored),
    ("PreCompact", EventKind::Ignored),
    ("SessionEnd", EventKind::Ignored),
    ("SubagentStart", EventKind::Ignored),
    ("SubagentStop", EventKind::Ignored),
    ("UserPromptSubmit", EventKind::Ignored),
];

impl HookProtocol for ClaudeCode {
    fn events(&self) -> &'static [(&'static str, EventKind)] {
        EVENTS
    }

    fn tools(&self) -> &'static [(&'static str, ToolKind)] {
        &[
            ("Bash", ToolKind::Command),
            ("PowerShell", ToolKind::Command),
            ("Write", ToolKind::Write),
            ("Edit", ToolKind::Replace),
            ("MultiEdit", ToolKind::Special(multi_edit)),
            ("NotebookEdit", ToolKind::Special(notebook_edit)),
            ("Read", ToolKind::Read),
            ("Grep", ToolKind::Search),
            ("Glob", ToolKind::List),
            ("LS", ToolKind::List),
            ("WebFetch", ToolKind::Web),
            ("WebSearch", ToolKind::Web),
        ]
    }

    fn output(&self, answer: HookAnswer, _is_before_action: bool) -> HookOutput {
        output(answer)
    }

    fn can_ask(&self) -> bool {
        true
    }

    /// Claude Code normally reports a failure with another event. It uses the event for success if
    /// the command is still running, or if it considers the exit status harmless.
    fn reports_success(&self, payload: &Value) -> bool {
        let response = &payload["tool_response"];
        let signs_of_failure = ["backgroundTaskId", "returnCodeInterpretation", "error"];
        response.is_object()
            && response["interrupted"] != true
            && payload["tool_input"]["run_in_background"] != true
            && signs_of_failure.into_iter().all(|key| response[key].is_null())
    }

    fn add_context(&self, call: &mut ToolCall, transcript: &Path) {
        transcript::add_context(call, transcript);
    }

    fn refused_without_prompt(&self, call_ids: &[&str], transcript: &Path) -> Vec<String> {
        transcript::refused_without_prompt(call_ids, transcript)
    }
}

impl HookInstaller for ClaudeCode {
    fn file_name(&self) -> &'static str {
        "settings.json"
    }

    fn personal_file_name(&self) -> Option<&'static str> {
        Some("settings.local.json")
    }

    fn entries(&self, command: &HookCommand) -> Vec<(&'static str, Value)> {
        // Every tool is reported afterwards, because that is the only way to learn that the person
        // approved it at the prompt.
        let table = [
            ("PreToolUse", BeforeAction, None),
            ("PostToolUse", Afterwards, None),
            ("PostToolUseFailure", Afterwards, None),
            ("Stop", Afterwards, None),
        ];
        install::entries(&table, |timing| entry(command, timing))
    }

    fn has_posix_shell_on_windows(&self) -> bool {
        true
    }

    fn off_switch(&self) -> Option<OffSwitch> {
        let file_names = &["settings.json", "settings.local.json"];
        Some(OffSwitch { file_names, key: "disableAllHooks", value: true })
    }
}

/// To let an action pass, this prints nothing: answering "allow" would skip the client's own
/// prompt.
pub fn output(answer: HookAnswer) -> HookOutput {
    let decision = |decision: &str, reason: String| {
        json!({ "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        } })
    };
    HookOutput::json(match answer {
        HookAnswer::Pass => return HookOutput::SILENT,
        HookAnswer::Summary(text) => json!({ "systemMessage": text }),
        HookAnswer::Warn(text) => {
            let context = json!({ "hookEventName": "PreToolUse", "additionalContext": text });
            json!({ "systemMessage": text, "hookSpecificOutput": context })
        }
        HookAnswer::MustFix(text) => json!({ "decision": "block", "reason": text }),
        HookAnswer::Remark(text) => {
            let context = json!({ "hookEventName": "PostToolUse", "additionalContext": text });
            json!({ "hookSpecificOutput": context })
        }
        HookAnswer::Ask(reason) => decision("ask", reason),
        HookAnswer::Held(reason) | HookAnswer::Deny(reason) => decision("deny", reason),
    })
}

pub fn entry(command: &HookCommand, timing: HookTiming) -> Value {
    let mut handler = json!({
        "type": "command",
        "command": command.line_with_fallback(timing),
        "timeout": timing.timeout_seconds(),
    });
    if timing == BeforeAction {
        handler["onFailure"] = "block".into();
    }
    json!({ "hooks": [handler] })
}

fn multi_edit(input: ToolInput) -> Result<ToolAction, String> {
    let edits = input.arguments["edits"].as_array().ok_or_else(|| input.missing("edits"))?;
    let replacements = edits.iter().map(replacement).collect::<Result<_, _>>()?;
    input.edit(EditTool::MultiEdit, Change::Replace(replacements))
}

fn notebook_edit(input: ToolInput) -> Result<ToolAction, String> {
    let new = input.text(&["new_source"]).unwrap_or_default().to_owned();
    input.edit(EditTool::Edit, Change::Replace(vec![Replacement { new, ..Default::default() }]))
}
