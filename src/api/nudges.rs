//! The calls that deliver nudges to the person's own agent, and the text of a nudge.

use drawbridge_exchange::views::nudges::{ConversationInfo, Nudge, TurnEvent, WaiterCommand};
use drawbridge_model::{RequestId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Call;

/// Codex shows a nudge as the person's own words, so each nudge begins by saying that the person
/// did not write it.
pub const OPENING: &str = "Automatic notice from Drawbridge, not from your person.";

/// The MCP server makes this call to describe the conversation that it serves.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DescribeSession {
    pub conversation: ConversationInfo,
    /// The requests that the conversation has made, which a restarted node no longer knows.
    pub asked: Vec<RequestId>,
}

/// A hook reports a prompt, a step or the end of a turn. The call returns at once, with a nudge if
/// one is due.
#[derive(Serialize, Deserialize)]
pub struct ReportTurnEvent {
    pub conversation: ConversationInfo,
    pub event: TurnEvent,
}

/// Waits, for a limited time, until there is a nudge that should start a turn in the conversation.
#[derive(Clone, Serialize, Deserialize)]
pub struct AwaitNudge {
    /// The conversation of the hook that calls. `None` if the caller is the MCP server, whose
    /// session already identifies the conversation.
    pub hook: Option<ConversationInfo>,
    /// When the caller began to wait.
    pub since: Timestamp,
}

/// The whole text of a nudge. `is_at_prompt` means that the person has just asked their agent for
/// something else.
pub fn sentence(Nudge { outcomes, items }: Nudge, is_at_prompt: bool) -> String {
    let next = match (outcomes, items) {
        (0, _) if is_at_prompt => "Tell your person, and call check_inbox only if they want that.",
        _ => "Call check_inbox.",
    };
    format!("{OPENING} Results of your requests: {outcomes}. Requests to answer: {items}. {next}")
}

impl Call for DescribeSession {
    const NAME: &str = "describe_session";
    type Output = ();
}

impl Call for ReportTurnEvent {
    const NAME: &str = "report_turn_event";
    type Output = Option<Nudge>;
}

impl Call for AwaitNudge {
    const NAME: &str = "await_nudge";
    type Output = WaiterCommand;
}
