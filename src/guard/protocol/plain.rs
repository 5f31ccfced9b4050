//! The form in which any agent loop can submit an action. `docs/guard.md` describes it.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::HookPayload;
use crate::{
    Change, Edit, EditTool, HookDialect, HookEvent, Reasoning, ReasoningSource, ToolAction,
    ToolCall,
};

/// An unknown field may be a misspelt action.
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
    /// Makes it the report of a command that has run, or of a write that was made.
    exit_status: Option<i64>,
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
        dialect: HookDialect::Plain,
        session: form.session.unwrap_or_default(),
        event: match form.exit_status {
            Some(status) => HookEvent::After { call, succeeded: status == 0 },
            None => HookEvent::Before(call),
        },
        transcript: None,
        can_ask: false,
        approved: None,
    })
}
