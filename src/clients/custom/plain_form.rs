//! The plain form: Drawbridge's own hook protocol, which any program can use. `docs/guard.md`
//! describes it.

use std::path::{Path, PathBuf};

use drawbridge_model::guard::{Reasoning, ReasoningSource};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::hooks::{
    Change, Edit, EditTool, EventKind, HookAnswer, HookEvent, HookOutput, HookPayload,
    HookProtocol, ToolAction, ToolCall, ToolKind,
};

pub struct PlainForm;

/// Unknown fields are refused, because one may be a misspelt action.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    command: Option<String>,
    write: Option<String>,
    content: Option<String>,
    read: Option<String>,
    fetch: Option<String>,
    cwd: Option<PathBuf>,
    session: Option<String>,
    task: Option<String>,
    reasoning: Option<String>,
    /// If this is present, the payload reports a command or a write that has already happened.
    exit_status: Option<i64>,
}

/// The plain form names neither events nor tools, so [`parse`] reads it instead of those tables.
impl HookProtocol for PlainForm {
    fn events(&self) -> &'static [(&'static str, EventKind)] {
        &[]
    }

    fn tools(&self) -> &'static [(&'static str, ToolKind)] {
        &[]
    }

    fn output(&self, answer: HookAnswer, _is_before_action: bool) -> HookOutput {
        let refuse = |decision: &str, reason: String| HookOutput {
            json: Some(json!({ "decision": decision, "reason": reason })),
            refusal: Some(reason),
        };
        match answer {
            HookAnswer::Pass | HookAnswer::Summary(_) => {
                HookOutput::json(json!({ "decision": "allow" }))
            }
            HookAnswer::Warn(text) | HookAnswer::MustFix(text) | HookAnswer::Remark(text) => {
                HookOutput::json(json!({ "decision": "allow", "warning": text }))
            }
            HookAnswer::Ask(reason) | HookAnswer::Held(reason) => refuse("hold", reason),
            HookAnswer::Deny(reason) => refuse("deny", reason),
        }
    }
}

pub fn parse(payload: Value, started_in: &Path) -> Result<HookPayload, String> {
    if !payload.is_object() {
        return Err("it is not a JSON object".to_owned());
    }
    let form: Form = serde_json::from_value(payload).map_err(|error| {
        format!("it has no hook_event_name, and is not the plain form either ({error})")
    })?;
    let (tool, action) = match (form.command, form.write, form.read, form.fetch) {
        (Some(command), None, None, None) => ("Bash", ToolAction::Command(command)),
        (None, Some(path), None, None) => {
            let content = form.content.ok_or("it has write without content")?;
            (
                "Write",
                ToolAction::Edit(EditTool::Write, vec![Edit::new(&path, Change::Write(content))]),
            )
        }
        (None, None, Some(path), None) => ("Read", ToolAction::Read(vec![path])),
        (None, None, None, Some(url)) => ("WebFetch", ToolAction::Web(url)),
        _ => return Err("it needs one of command, write, read and fetch".to_owned()),
    };
    let reasoning =
        form.reasoning.map(|text| Reasoning { source: ReasoningSource::Asserted, text });
    let cwd = form.cwd.map_or_else(|| started_in.to_owned(), |cwd| started_in.join(cwd));
    let call = ToolCall {
        task: form.task,
        reasoning: reasoning.unwrap_or_default(),
        ..ToolCall::new(tool, action, cwd)
    };
    Ok(HookPayload {
        client: &super::PLAIN_FORM,
        protocol: &PlainForm,
        session: form.session.unwrap_or_default(),
        event: match form.exit_status {
            Some(status) => HookEvent::After { call, succeeded: status == 0 },
            None => HookEvent::Before(call),
        },
        transcript: None,
        approved_call: None,
    })
}
