//! The sentences about tasks.

use std::num::NonZeroUsize;

use drawbridge_checkpoint::CardChoices;
use drawbridge_model::wire::Message;
use drawbridge_model::{Observed, TaskStatus, TestProblem};

use super::{
    BAD_RECEIPT, CONCLUDING, NEEDS_INPUT, NO_REPLY, TASK_FAILED, Task, patch_delivery, test_command,
};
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
        (CONCLUDING, _) if test_command(situation.state, request).is_some() => {
            format!("Running the project's tests for the task from {peer}.")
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
        Message::Task { .. } if request.context.details.follow_up.is_none() => {
            // The task gets its location only with this approval.
            TaskLocation::for_approved(state, request, &CardChoices::default()).is_some()
        }
        Message::Task { .. } | Message::TaskReply { .. } => task.location.is_some(),
        _ => return None,
    };
    Some(if wakes { AGENT_IS_WOKEN.to_owned() } else { tell_your_agent("work on") })
}

fn ending_sentence(task: &Task, request: &Request, ending: Ending) -> Option<String> {
    let peer = &request.peer_name;
    let facts = task.receipt.as_ref().map(|receipt| &receipt.facts);
    let patch = &(tests_sentence(task) + &patch_sentence(task, request));
    Some(match (ending, request.direction) {
        (Ending::Done, Outgoing) => {
            format!(
                "The agent on {peer} says that the task is done, and the receipt is verified.{patch}"
            )
        }
        (Ending::Done, Incoming) => format!("The task is done, and {peer} has the receipt.{patch}"),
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

/// The sentence about the project's tests. Only the node's own run of them is reported, never what
/// the agent says about them.
fn tests_sentence(task: &Task) -> String {
    let Some(receipt) = &task.receipt else { return String::new() };
    let Some(tests) = receipt.work.as_ref().and_then(|work| work.tests.as_ref()) else {
        let has_changes = receipt.facts.patch_sha256.is_some();
        return if has_changes { " Drawbridge ran no tests on its changes." } else { "" }
            .to_owned();
    };
    let outcome = match (tests.exit_status, tests.problem) {
        (Some(0), _) => "The project's tests pass".to_owned(),
        (Some(status), _) => format!("The project's tests FAIL, with exit status {status}"),
        (None, Some(TestProblem::TimeLimit)) => {
            "The project's tests did not end within their time limit".to_owned()
        }
        (None, Some(TestProblem::NotStarted) | None) => {
            "The project's tests could not be run".to_owned()
        }
    };
    let caution = if tests.changed_test_files { " The task changed test files." } else { "" };
    format!(" {outcome}.{caution}")
}

fn patch_sentence(task: &Task, request: &Request) -> String {
    let Some(facts) = task.receipt.as_ref().map(|receipt| &receipt.facts) else {
        return String::new();
    };
    let has_patch = facts.patch_sha256.is_some();
    match request.direction {
        Incoming if has_patch && task.receipt_format.is_first() => format!(
            " Drawbridge on {} is too old to get the patch with it, so the person there must update.",
            request.peer_name
        ),
        Outgoing if has_patch => {
            let warnings = patch_warnings(facts.status, task.changes_left_out);
            let sentences = [vec![where_the_patch_is(task, request)], warnings].concat();
            format!(" {}", sentences.join(" "))
        }
        Outgoing if task.changes_left_out.is_some() => {
            format!(" There is no patch. {}", why_no_patch(task))
        }
        Incoming | Outgoing => String::new(),
    }
}

fn where_the_patch_is(task: &Task, request: &Request) -> String {
    if task.received_patch.is_some() {
        format!("Its patch is here: run `drawbridge apply {}` in your clone.", request.id)
    } else if patch_delivery::is_announced(request) {
        "Its patch follows, unless a screen makes it wait for a touch.".to_owned()
    } else {
        "Its changes are a patch, which the person there has to approve sending.".to_owned()
    }
}

/// Warnings for the asker if the task did not succeed, or if its patch lacks some of its changes.
pub fn patch_warnings(status: TaskStatus, changes_left_out: Option<NonZeroUsize>) -> Vec<String> {
    let failed = (status != TaskStatus::Done)
        .then(|| "The task FAILED, so the patch may be only part of the work.".to_owned());
    let left_out = changes_left_out.map(|count| {
        format!(
            "The patch is INCOMPLETE: it lacks {} that the task changed or created, for example \
             because git ignores them. Your peer's card says which.",
            files(count)
        )
    });
    failed.into_iter().chain(left_out).collect()
}

/// Explains to the asker why a task's receipt names no patch.
pub(super) fn why_no_patch(task: &Task) -> String {
    let work = task.receipt.as_ref().and_then(|receipt| receipt.work.as_ref());
    match (task.changes_left_out, work.map(|work| &work.files)) {
        (Some(count), _) => format!(
            "The task changed or created {}, which could not be put in a patch. Ask your peer for \
             the changes.",
            files(count)
        ),
        (None, Some(Observed::These(files))) if files.is_empty() => "The task made none.".into(),
        _ => "Whatever the task changed is only on your peer's computer.".to_owned(),
    }
}

fn files(count: NonZeroUsize) -> String {
    format!("{count} file{}", if count.get() == 1 { "" } else { "s" })
}
