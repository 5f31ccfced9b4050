//! The sentences about tasks and their patches. An agent reads them too, so they quote nobody.

use super::Task;
use crate::Exchange;
use crate::request::Direction::{Incoming, Outgoing};
use crate::request::{Ending, Kind, Request, Stage};
use crate::waking::fault_sentence;

impl Exchange {
    /// `None` where the sentence for any request will do.
    pub(crate) fn task_sentence(&self, request: &Request) -> Option<String> {
        if request.kind == Kind::Patch {
            return patch_sentence(request);
        }
        let (peer, task) = (&request.peer_name, request.task.as_ref()?);
        let fault = task.receipt.as_ref().and_then(|receipt| receipt.facts.fault);
        Some(match (request.stage, request.direction) {
            (Stage::AnswerHeld, direction) => {
                let is_reply = task.remark_noun() == "reply";
                let way = if is_reply == (direction == Outgoing) { "to" } else { "from" };
                let noun = task.remark_noun();
                format!("The {noun} {way} {peer} was flagged. Review it on the approval page.")
            }
            (Stage::InInbox, _) => format!("The task from {peer} is in your agent's inbox."),
            (Stage::WithTheirAgent, _) => {
                format!("The task is in the inbox of the agent on {peer}.")
            }
            (Stage::NeedsInput, Outgoing) => format!("The agent on {peer} has a question."),
            (Stage::NeedsInput, Incoming) => {
                format!("Your agent has asked {peer} a question, and waits for the reply.")
            }
            (Stage::Concluding, _) => format!("Writing the receipt for {peer}."),
            (Stage::Over(Ending::Done), Outgoing) => {
                format!("The task is done on {peer}, and its receipt is verified.{}", patch(task))
            }
            (Stage::Over(Ending::Done), Incoming) => {
                format!("The task is done, and {peer} has the receipt.")
            }
            (Stage::Over(Ending::TaskFailed), direction) => match (fault, direction) {
                (Some(fault), Outgoing) => fault_sentence(request, fault) + patch(task),
                (Some(fault), Incoming) => fault_sentence(request, fault),
                (None, Outgoing) => format!(
                    "The agent on {peer} could not do the task. Its receipt is verified.{}",
                    patch(task)
                ),
                (None, Incoming) => format!("Your agent could not do the task, and {peer} knows."),
            },
            (Stage::Over(Ending::DeniedHere), Outgoing)
                if task.asked > 0 && !request.has_reply() =>
            {
                format!("Denied. The task is withdrawn from {peer}.")
            }
            (Stage::Over(Ending::DeniedHere), Incoming) if request.handed_over => {
                format!("The task is stopped. {peer} is told only that it was declined.")
            }
            _ => return None,
        })
    }
}

impl Task {
    /// What is crossing, once the task itself has.
    pub fn remark_noun(&self) -> &'static str {
        match self {
            Self { receipt: Some(_), .. } => "result",
            _ if self.awaits_reply() => "question",
            Self { asked: 0, .. } => "task",
            _ => "reply",
        }
    }
}

fn patch(task: &Task) -> &'static str {
    match task.receipt.as_ref().and_then(|receipt| receipt.facts.patch_sha256) {
        Some(_) => " Its changes are a patch, which the person there can apply or send to you.",
        None => "",
    }
}

fn patch_sentence(request: &Request) -> Option<String> {
    let peer = &request.peer_name;
    Some(match request.stage {
        Stage::Held => format!("The changes from {peer}'s task are waiting on the approval page."),
        Stage::Applying => format!("Applying the changes from {peer}'s task."),
        Stage::Over(Ending::Done) => format!("Applied the changes from {peer}'s task."),
        Stage::Over(Ending::DeniedHere) => "Discarded. Your folder is unchanged.".to_owned(),
        _ => return None,
    })
}
