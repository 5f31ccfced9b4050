//! Reads the JSON that a client sends to its hook.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use drawbridge_model::Digest;
use drawbridge_model::guard::{Reasoning, ReasoningSource};
use serde_json::Value;

use super::{HookEvent, HookProtocol, ToolAction, ToolCall, look_up, tools};
use crate::{ALL, AgentClient, claude_code, custom, non_empty_str};

pub struct HookPayload {
    pub client: &'static AgentClient,
    pub protocol: &'static dyn HookProtocol,
    /// The client's id for the conversation.
    pub session: String,
    pub event: HookEvent,
    pub transcript: Option<PathBuf>,
    /// The [`ToolCall::identity`] of a call that has run, whether or not it succeeded. If the
    /// client prompted the person about that call, they must have approved it.
    pub approved_call: Option<Digest>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum EventKind {
    SessionStart,
    BeforeTool,
    AfterTool,
    ToolFailed,
    /// The agent has finished its turn.
    Stop,
    /// No action follows the event, or another event also reports that action.
    Ignored,
}

/// A tool's name and arguments, as the client sent them.
pub struct ToolUse<'p> {
    pub name: Cow<'p, str>,
    pub input: &'p Value,
    /// Set if the tool is known to be an MCP server's, though its name has no prefix that says so.
    pub is_mcp: bool,
}

impl<'p> ToolUse<'p> {
    pub(crate) fn in_usual_fields(payload: &'p Value) -> Result<Self, String> {
        let name = payload["tool_name"].as_str().ok_or("it names no tool")?;
        Ok(Self { name: name.into(), input: &payload["tool_input"], is_mcp: false })
    }
}

impl HookPayload {
    /// Parses a hook's input. `named` is the client that the hook was installed for, and `cwd` is
    /// where the hook was started.
    pub fn parse(
        text: &str,
        named: Option<&'static AgentClient>,
        cwd: &Path,
    ) -> Result<Self, String> {
        let payload: Value =
            serde_json::from_str(text).map_err(|error| format!("it is not JSON ({error})"))?;
        let Some(event_name) = payload["hook_event_name"].as_str() else {
            return custom::parse_plain_form(payload, cwd);
        };
        let recognised = ALL.iter().copied().rfind(|client| {
            client.hook_protocol.is_some_and(|protocol| protocol.recognises(event_name, &payload))
        });
        // Claude Code's protocol is the one that the others imitate.
        let client = recognised.or(named).unwrap_or(&claude_code::CLIENT);
        let protocol = client.hook_protocol.ok_or_else(|| format!("{client} has no hooks"))?;
        let kind = look_up(event_name, protocol, |protocol| protocol.events())
            .ok_or_else(|| format!("the event {event_name:?} is unknown"))?;

        let call = || tool_call(protocol, event_name, &payload, cwd);
        let event = match kind {
            EventKind::SessionStart => HookEvent::SessionStart,
            EventKind::BeforeTool => HookEvent::Before(call()?),
            EventKind::AfterTool => match call() {
                Ok(call)
                    if matches!(call.action, ToolAction::Command(_) | ToolAction::Edit(..)) =>
                {
                    HookEvent::After { call, succeeded: protocol.reports_success(&payload) }
                }
                _ => HookEvent::Other,
            },
            EventKind::Stop => HookEvent::Stop,
            EventKind::ToolFailed | EventKind::Ignored => HookEvent::Other,
        };
        let has_run = matches!(kind, EventKind::AfterTool | EventKind::ToolFailed);
        let approved_call = (has_run && protocol.can_ask()).then(call).and_then(Result::ok);
        let session = payload["session_id"].as_str().or(payload["conversation_id"].as_str());
        Ok(Self {
            client,
            protocol,
            session: session.unwrap_or_default().to_owned(),
            event,
            transcript: payload["transcript_path"].as_str().map(PathBuf::from),
            approved_call: approved_call.map(|call| call.identity()),
        })
    }
}

fn tool_call(
    protocol: &'static dyn HookProtocol,
    event: &str,
    payload: &Value,
    started_in: &Path,
) -> Result<ToolCall, String> {
    let ToolUse { name, input, is_mcp } = protocol.tool_use(event, payload)?;
    let action = match is_mcp {
        true => tools::mcp_action(&name, input),
        false => tools::action(protocol, &name, input)?,
    };
    let mut cwd = started_in.to_owned();
    cwd.extend(non_empty_str(&payload["cwd"]).or(non_empty_str(&payload["workspace_roots"][0])));
    let cwd = tools::working_folder(&action, input, cwd);
    let stated_reason =
        non_empty_str(&input["description"]).or(non_empty_str(&payload["agent_message"]));
    let reasoning = stated_reason
        .map(|text| Reasoning { source: ReasoningSource::Asserted, text: text.to_owned() });
    Ok(ToolCall {
        id: payload["tool_use_id"].as_str().map(str::to_owned),
        reasoning: reasoning.unwrap_or_default(),
        ..ToolCall::new(&name, action, cwd)
    })
}
