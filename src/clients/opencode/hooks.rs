//! What the guard's plugin sends, and what it expects back.

use serde_json::{Value, json};

use super::{Opencode, plugin};
use crate::hooks::tools::ToolInput;
use crate::hooks::{
    Change, Edit, EditTool, EventKind, HookAnswer, HookCommand, HookInstaller, HookOutput,
    HookProtocol, Replacement, ToolAction, ToolKind,
};
use crate::wake::workspace;
use crate::{codex, str_or_empty};

pub const GUARD_PLUGIN: &str = include_str!("guard.js");

impl HookProtocol for Opencode {
    fn recognises(&self, event: &str, _payload: &Value) -> bool {
        self.events().iter().any(|(name, _)| *name == event)
    }

    fn events(&self) -> &'static [(&'static str, EventKind)] {
        &[
            ("chat.message", EventKind::SessionStart),
            ("tool.execute.before", EventKind::BeforeTool),
            ("tool.execute.after", EventKind::AfterTool),
            ("session.idle", EventKind::Stop),
        ]
    }

    /// opencode ignores arguments that it does not know, so those of its file tools are read by their
    /// exact names.
    fn tools(&self) -> &'static [(&'static str, ToolKind)] {
        &[
            ("bash", ToolKind::Command),
            ("read", ToolKind::Special(read)),
            ("write", ToolKind::Special(write)),
            ("edit", ToolKind::Special(edit)),
            ("apply_patch", ToolKind::Special(apply_patch)),
            ("glob", ToolKind::List),
            ("grep", ToolKind::Search),
            ("webfetch", ToolKind::Web),
            ("websearch", ToolKind::Web),
        ]
    }

    fn output(&self, answer: HookAnswer, _is_before_action: bool) -> HookOutput {
        HookOutput::json(match answer {
            HookAnswer::Pass => return HookOutput::SILENT,
            HookAnswer::Summary(text) => json!({ "summary": text }),
            HookAnswer::Warn(text) | HookAnswer::MustFix(text) | HookAnswer::Remark(text) => {
                json!({ "note": text })
            }
            HookAnswer::Ask(reason) | HookAnswer::Held(reason) | HookAnswer::Deny(reason) => {
                json!({ "deny": reason })
            }
        })
    }

    fn reports_success(&self, payload: &Value) -> bool {
        let response = &payload["tool_response"];
        response["exit"] == 0 || workspace::exit_status(str_or_empty(&response["start"])) == Some(0)
    }
}

impl HookInstaller for Opencode {
    fn file_name(&self) -> &'static str {
        "plugins/drawbridge-guard.js"
    }

    fn plugin(&self, command: &HookCommand) -> Option<String> {
        Some(plugin(&command.line(), GUARD_PLUGIN))
    }
}

fn read(input: ToolInput) -> Result<ToolAction, String> {
    Ok(ToolAction::Read(vec![input.text(&["filePath"])?.to_owned()]))
}

fn write(input: ToolInput) -> Result<ToolAction, String> {
    let change = Change::Write(input.text(&["content"])?.to_owned());
    Ok(ToolAction::Edit(EditTool::Write, vec![Edit::new(input.text(&["filePath"])?, change)]))
}

fn edit(input: ToolInput) -> Result<ToolAction, String> {
    let change = Change::Replace(vec![Replacement {
        old: input.text(&["oldString"])?.to_owned(),
        new: input.text(&["newString"])?.to_owned(),
        all: input.arguments["replaceAll"] == true,
    }]);
    Ok(ToolAction::Edit(EditTool::Edit, vec![Edit::new(input.text(&["filePath"])?, change)]))
}

fn apply_patch(input: ToolInput) -> Result<ToolAction, String> {
    codex::hooks::patch_action(input.text(&["patchText"])?)
}
