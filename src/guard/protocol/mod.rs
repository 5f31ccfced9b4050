//! The clients' hook protocols, and Drawbridge's own plain form.

mod patch;
mod plain;
mod reply;
mod tools;

use std::path::{Path, PathBuf};

pub use patch::edits_in;
pub use reply::{HookAnswer, HookOutput};
use serde_json::Value;
pub use tools::{command_in, paths_in};

use super::denials::DenialId;
use super::{HookDialect, HookEvent, Reasoning, ReasoningSource, ToolAction, ToolCall};

pub struct HookPayload {
    pub dialect: HookDialect,
    /// The client's name for the conversation.
    pub session: String,
    pub event: HookEvent,
    pub transcript: Option<PathBuf>,
    /// The client would show its own prompt for this call. Cursor has one, but may skip it.
    pub can_ask: bool,
    /// It reports a call that has run, well or not, so any prompt for that was approved.
    pub approved: Option<DenialId>,
}

/// Events before which nothing runs, or that another event also covers.
const IGNORED: &[&str] = &[
    "AfterModel",
    "BeforeAgent",
    "BeforeModel",
    "BeforeToolSelection",
    "Notification",
    "PermissionRequest",
    "PostCompact",
    "PostToolUseFailure",
    "PreCompact",
    "PreCompress",
    "SessionEnd",
    "SubagentStart",
    "SubagentStop",
    "UserPromptSubmit",
    "afterAgentResponse",
    "afterAgentThought",
    "afterFileEdit",
    "afterMCPExecution",
    "beforeSubmitPrompt",
    "postToolUseFailure",
    "sessionEnd",
];

impl HookPayload {
    /// `named` is the client that the hook was installed for, and `cwd` where it was started.
    pub fn parse(text: &str, named: Option<HookDialect>, cwd: &Path) -> Result<Self, String> {
        let payload: Value =
            serde_json::from_str(text).map_err(|error| format!("it is not JSON ({error})"))?;
        let Some(name) = payload["hook_event_name"].as_str() else {
            return plain::parse(payload, cwd);
        };
        let dialect = match name {
            // Cursor also runs the hooks that were installed for Claude Code.
            _ if name.starts_with(char::is_lowercase) || payload["cursor_version"].is_string() => {
                HookDialect::Cursor
            }
            "BeforeTool" | "AfterTool" | "AfterAgent" => HookDialect::Gemini,
            _ if payload["turn_id"].is_string() => HookDialect::Codex,
            _ => named.unwrap_or(HookDialect::ClaudeCode),
        };
        let call = || call_in(name, &payload, cwd);
        let event = match name {
            "SessionStart" | "sessionStart" => HookEvent::Began,
            "PreToolUse" | "BeforeTool" | "preToolUse" => HookEvent::Before(call()?),
            "beforeShellExecution" | "beforeMCPExecution" | "beforeReadFile" => {
                HookEvent::Before(call()?)
            }
            "PostToolUse" | "AfterTool" | "postToolUse" | "afterShellExecution" => match call() {
                Ok(
                    call @ ToolCall {
                        action: ToolAction::Command(_) | ToolAction::Edit(..), ..
                    },
                ) => HookEvent::After { call, succeeded: has_succeeded(dialect, &payload) },
                _ => HookEvent::Other,
            },
            "Stop" | "AfterAgent" | "stop" => HookEvent::Stop,
            _ if IGNORED.contains(&name) => HookEvent::Other,
            _ => return Err(format!("it does not know the event {name:?}")),
        };
        let has_run = matches!(name, "PostToolUse" | "PostToolUseFailure");
        let approved = has_run.then(call).and_then(Result::ok).map(|call| call.denial_id());
        let session = ["session_id", "conversation_id"].map(|key| payload[key].as_str());
        Ok(Self {
            dialect,
            session: session.into_iter().flatten().next().unwrap_or_default().to_owned(),
            event,
            transcript: payload["transcript_path"].as_str().map(PathBuf::from),
            can_ask: dialect == HookDialect::ClaudeCode,
            approved,
        })
    }
}

fn call_in(event: &str, payload: &Value, started_in: &Path) -> Result<ToolCall, String> {
    let (tool, input) = match event {
        "beforeShellExecution" | "afterShellExecution" => ("Shell", payload),
        "beforeReadFile" => ("Read", payload),
        _ => (payload["tool_name"].as_str().ok_or("it names no tool")?, &payload["tool_input"]),
    };
    let action = match event {
        "beforeMCPExecution" => tools::mcp(tool, input),
        _ => tools::action(tool, input)?,
    };
    let mut cwd = started_in.to_owned();
    cwd.extend(filled(&payload["cwd"]).or(filled(&payload["workspace_roots"][0])));
    if matches!(action, ToolAction::Command(_)) {
        let keys = ["dir_path", "directory", "workdir", "working_directory", "cwd"];
        cwd.extend(keys.into_iter().find_map(|key| filled(&input[key])));
    }
    let said = filled(&input["description"]).or(filled(&payload["agent_message"]));
    let reasoning =
        said.map(|text| Reasoning { source: ReasoningSource::Asserted, text: text.to_owned() });
    Ok(ToolCall {
        id: payload["tool_use_id"].as_str().map(str::to_owned),
        reasoning: reasoning.unwrap_or_default(),
        ..ToolCall::new(tool, action, cwd)
    })
}

/// Never from the command's output, except to doubt: the command writes that itself.
fn has_succeeded(dialect: HookDialect, payload: &Value) -> bool {
    let response = &payload["tool_response"];
    match dialect {
        // It reports a failure through another event, unless it can explain the status away.
        HookDialect::ClaudeCode => {
            let doubts = ["backgroundTaskId", "returnCodeInterpretation", "error"];
            response.is_object()
                && response["interrupted"] != true
                && payload["tool_input"]["run_in_background"] != true
                && doubts.into_iter().all(|key| response[key].is_null())
        }
        HookDialect::Gemini => {
            let doubts = ["Exit Code:", "Signal:", "Error:", "cancelled", "background"];
            let said = response["llmContent"].as_str();
            response["error"].is_null()
                && payload["tool_input"]["is_background"] != true
                && said.is_some_and(|said| !doubts.into_iter().any(|doubt| said.contains(doubt)))
        }
        HookDialect::Codex | HookDialect::Cursor | HookDialect::Plain => false,
    }
}

fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
