//! The computer that does a task, until its agent has finished.

use drawbridge_checkpoint::{ToAgent, ToPeer};
use drawbridge_model::limits::MAX_TASK_QUESTIONS;
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{
    Problem, PublicKey, ReceiptFormat, RequestDetails, RequestId, TaskStatus, Text,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NEEDS_INPUT, RemarkKind, Task, add_remark, conclude, task_in, update_task};
use crate::requests::request::Request;
use crate::requests::stage::Stage;
use crate::requests::{Body, Direction, archive, clearing, context, lifecycle, opening, progress};
use crate::runs::Speaker;
use crate::{State, Transaction, runs};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Completion {
    Done,
    Failed,
    NeedsInput,
}

pub(crate) fn receive(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    text: Text,
    receipt_format: ReceiptFormat,
    details: RequestDetails,
) -> Result<AckStatus, Problem> {
    opening::receive(tx, peer, id, Body::Task(Box::default()), |tx| {
        update_task(tx, id, |task| {
            task.text = Some(text);
            task.receipt_format = receipt_format;
        });
        context::accept(tx, id, details)
    })
}

/// The agent gives its summary, or asks a question. A call that is retried changes nothing.
pub fn complete(
    tx: &mut Transaction,
    speaker: Speaker,
    id: RequestId,
    completion: Completion,
    text: Text,
) -> Result<(), Problem> {
    let request = archive::require(tx, id)?;
    let task = task_in(&request, Direction::Incoming).ok_or(Problem::TaskNotInInbox)?;
    if !speaker.may_answer(&request) {
        let is_question = completion == Completion::NeedsInput;
        let kind = if is_question { RemarkKind::Question } else { RemarkKind::Summary };
        return if task.last(kind) == Some(&text) {
            Ok(())
        } else {
            Err(not_assigned_error(tx, &request))
        };
    }
    runs::note_reply(tx, id);
    match completion {
        Completion::Done => conclude(tx, id, TaskStatus::Done, None, Some(text)),
        Completion::Failed => conclude(tx, id, TaskStatus::Failed, None, Some(text)),
        Completion::NeedsInput => ask_for_input(tx, &request, task, text)?,
    }
    Ok(())
}

/// Takes in the asker's reply. The task's approval covers a reply only if it answers a question
/// that has left this computer.
pub(crate) fn receive_reply(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    turn: u32,
    text: Text,
) -> AckStatus {
    let request = tx.requests.get(id).filter(|request| request.peer == peer);
    let task = request.and_then(|request| task_in(request, Direction::Incoming));
    let Some((request, task)) = request.zip(task) else { return AckStatus::Refused };
    if (1..=task.replied).contains(&turn) {
        return AckStatus::Stored { state: request.progress() };
    }
    let question_has_left = matches!(request.stage, NEEDS_INPUT | Stage::Queued);
    if turn != task.asked || !task.awaits_reply() || !question_has_left {
        return AckStatus::Refused;
    }
    let message = Message::TaskReply { id, turn, text: text.clone() };
    let reply = ToAgent::new(peer, message).in_task(task.approval());
    update_task(tx, id, |task| task.replied = turn);
    add_remark(tx, id, RemarkKind::Reply, text);
    clearing::submit_to_agent(tx, id, reply);
    progress::acknowledge_with_state(tx, id)
}

/// The error for an agent that reports on a task that it is not working on.
pub(super) fn not_assigned_error(state: &State, request: &Request) -> Problem {
    if request.is_open() {
        Problem::TaskNotInInbox
    } else {
        lifecycle::already_over(state, request)
    }
}

fn ask_for_input(
    tx: &mut Transaction,
    request: &Request,
    task: &Task,
    text: Text,
) -> Result<(), Problem> {
    let id = request.id;
    let turn = task.asked + 1;
    let message = Message::TaskQuestion { id, turn, text: text.clone() };
    if !message.is_within_limits() {
        return Err(Problem::RemarkTooLong);
    } else if turn > MAX_TASK_QUESTIONS {
        return Err(Problem::TooManyQuestions);
    }
    update_task(tx, id, |task| task.asked = turn);
    add_remark(tx, id, RemarkKind::Question, text);
    clearing::submit_to_peer(tx, id, ToPeer::new(request.peer, message).in_task(task.approval()));
    Ok(())
}
