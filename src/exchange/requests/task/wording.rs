//! The sentences about tasks.

use drawbridge_model::wire::Message;

use super::{BAD_RECEIPT, CONCLUDING, NEEDS_INPUT, NO_REPLY, TASK_FAILED, Task};
use crate::requests::Direction::{Incoming, Outgoing};
use crate::requests::kind::RequestKind;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::{AGENT_IS_WOKEN, Situation, tell_your_agent};
use crate::runs::TaskLocation;
use crate::{State, runs};

pub(super) fn sentence(task: &Task, request: &Request, situation: Situation) -> Option<String> {
    let peer = &request.peer_name;
    let noun = task.reply_noun();
    Some(match (request.stage, request.direction) {
        (Stage::Ended(ending), _) => return ending_sentence(task, request, ending),
        (Stage::Queued, _) => situation.queued_sentence(request, noun),
        (Stage::ReplyAwaitingApproval, direction) => {
            // The asker sends replies, and the worker sends everything else.
            let is_leaving = (noun == "reply") == (direction == Outgoing);
            let preposition = if is_leaving { "to" } else { "from" };
            format!("The {noun} {preposition} {peer} was flagged. Review it on the approval page.")
        }
        (Stage::InInbox, _) => format!("The task from {peer} is in your agent's inbox."),
        (Stage::InPeerInbox, _) => format!("The task is in the inbox of the agent on {peer}."),
        (NEEDS_INPUT, Outgoing) => format!("The agent on {peer} has a question."),
        (NEEDS_INPUT, Incoming) => {
            format!("Your agent has asked {peer} a question, and waits for the reply.")
        }
        (CONCLUDING, _) => format!("Writing the receipt for {peer}."),
        _ => return None,
    })
}

pub(super) fn after_approval(
    task: &Task,
    request: &Request,
    state: &State,
    message: &Message,
) -> Option<String> {
    let wakes = match message {
        Message::TaskNote { .. } => return Some("Your agent can read the note.".to_owned()),
        Message::TaskQuestion { .. } => return Some(tell_your_agent("answer")),
        // The task gets its location only with this approval.
        Message::Task { .. } => TaskLocation::for_peer(state, request.peer).is_some(),
        Message::TaskReply { .. } => task.location.is_some(),
        _ => return None,
    };
    Some(if wakes { AGENT_IS_WOKEN.to_owned() } else { tell_your_agent("work on") })
}

fn ending_sentence(task: &Task, request: &Request, ending: Ending) -> Option<String> {
    let peer = &request.peer_name;
    let facts = task.receipt.as_ref().map(|receipt| &receipt.facts);
    let patch = match facts.and_then(|facts| facts.patch_sha256) {
        Some(_) if request.direction == Outgoing => {
            " Its changes are a patch, which the person there can apply or send to you."
        }
        _ => "",
    };
    Some(match (ending, request.direction) {
        (Ending::Done, Outgoing) => {
            format!("The task is done on {peer}, and its receipt is verified.{patch}")
        }
        (Ending::Done, Incoming) => format!("The task is done, and {peer} has the receipt."),
        (TASK_FAILED, direction) => match (facts.and_then(|facts| facts.fault), direction) {
            (Some(fault), _) => runs::failure_sentence(request, fault) + patch,
            (None, Outgoing) => {
                format!(
                    "The agent on {peer} could not do the task. Its receipt is verified.{patch}"
                )
            }
            (None, Incoming) => format!("Your agent could not do the task, and {peer} knows."),
        },
        (BAD_RECEIPT, _) => format!(
            "The receipt from {peer} does not verify, so its result was dropped. Ask the person \
             there what was done."
        ),
        (NO_REPLY, _) => "It expired, because its question had no reply in time.".to_owned(),
        (Ending::DeniedHere, Outgoing) if task.asked > 0 && !request.has_reply() => {
            format!("Denied. The task is withdrawn from {peer}.")
        }
        (Ending::DeniedHere, Incoming) if request.reached_agent => {
            format!("The task is stopped. {peer} is told only that it was denied.")
        }
        _ => return None,
    })
}
