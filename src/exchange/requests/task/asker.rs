//! The computer that gives a task.

use drawbridge_checkpoint::{ToAgent, ToPeer};
use drawbridge_model::limits::MAX_TASK_QUESTIONS;
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Problem, PublicKey, RequestId, TaskReceipt, Text};

use super::{
    BAD_RECEIPT, NEEDS_INPUT, RemarkKind, Task, add_remark, is_with_the_worker, task_in,
    update_task,
};
use crate::requests::request::Request;
use crate::requests::stage::Stage;
use crate::requests::{Body, Direction, Kind, archive, clearing, lifecycle, opening, progress};
use crate::{State, Transaction};

/// A call that is retried gives the same request.
pub fn request(tx: &mut Transaction, peer: Option<&str>, text: Text) -> Result<RequestId, Problem> {
    let peer = opening::peer_named(tx, peer)?;
    let is_same = |_, task: &Task| task.text.as_ref() == Some(&text);
    if let Some(earlier) = opening::find_repeated(tx, peer, is_same) {
        return Ok(earlier);
    }
    let id = RequestId::random();
    let task = Task { text: Some(text.clone()), ..Task::default() };
    opening::create_outgoing(tx, id, peer, Body::Task(task.into()))?;
    clearing::submit_to_peer(tx, id, ToPeer::new(peer, Message::Task { id, text }));
    Ok(id)
}

/// Replies to the worker's question. A call that is retried changes nothing.
pub fn reply(tx: &mut Transaction, id: RequestId, text: Text) -> Result<(), Problem> {
    let request = archive::require(tx, id)?;
    let task = task_in(&request, Direction::Outgoing).ok_or(Problem::NotYourTask)?;
    let message = Message::TaskReply { id, turn: task.asked, text: text.clone() };
    if !message.is_within_limits() {
        return Err(Problem::RemarkTooLong);
    }
    match request.stage {
        NEEDS_INPUT => {}
        _ if task.last(RemarkKind::Reply) == Some(&text) => return Ok(()),
        Stage::Ended(_) => return Err(lifecycle::already_over(tx, &request)),
        _ => return Err(Problem::NoQuestionAsked),
    }
    lifecycle::update(tx, id, |request| {
        request.for_agent = None;
        request.unread = false;
    });
    update_task(tx, id, |task| task.replied = task.asked);
    add_remark(tx, id, RemarkKind::Reply, text);
    clearing::submit_to_peer(tx, id, ToPeer::new(request.peer, message).in_task(task.approval()));
    Ok(())
}

/// The peer that a question about this task goes to. If the agent named a peer, it must be that one.
pub(crate) fn worker_of(
    state: &State,
    task: RequestId,
    typed: Option<&str>,
) -> Result<PublicKey, Problem> {
    let request = archive::find(state, task)?;
    let request = request.filter(|request| task_in(request, Direction::Outgoing).is_some());
    let worker = request.ok_or(Problem::NotYourTask)?.peer;
    if opening::names_another_peer(state, typed, worker)? {
        return Err(Problem::NotYourTask);
    }
    state.checkpoint.peer(worker).map(|peer| peer.key).ok_or(Problem::NotPaired)
}

pub(crate) fn receive_question(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    turn: u32,
    text: Text,
) -> AckStatus {
    let Some((request, task)) = task_at(tx, peer, id) else { return AckStatus::Refused };
    if turn <= task.asked {
        return AckStatus::STORED;
    }
    // A question that came before the last reply has left would withdraw that reply's card.
    if turn != task.asked + 1 || turn > MAX_TASK_QUESTIONS || !is_with_the_worker(request) {
        return AckStatus::Refused;
    }
    tx.checkpoint.withdraw(id);
    update_task(tx, id, |task| task.asked = turn);
    add_remark(tx, id, RemarkKind::Question, text.clone());
    clearing::submit_to_agent(tx, id, ToAgent::new(peer, Message::TaskQuestion { id, turn, text }));
    AckStatus::STORED
}

/// The result can come at any stage, since the worker may have moved on from its question.
pub(crate) fn receive_result(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    summary: Option<Text>,
    receipt: Box<TaskReceipt>,
) -> Result<AckStatus, Problem> {
    let is_repeat = archive::find(tx, id)?.is_some_and(|request| {
        request.is(Kind::Task, Direction::Outgoing, peer) && request.has_reply()
    });
    if is_repeat {
        return Ok(AckStatus::STORED);
    }
    let Some(text) = task_at(tx, peer, id).and_then(|(_, task)| task.text.as_ref()) else {
        return Ok(AckStatus::Refused);
    };
    if !receipt.is_for(id, text, tx.own_key, peer) {
        lifecycle::end(tx, id, BAD_RECEIPT);
        return Ok(AckStatus::Refused);
    }
    tx.checkpoint.withdraw(id);
    lifecycle::update(tx, id, |request| request.unread = false);
    update_task(tx, id, |task| task.receipt = Some((*receipt).clone()));
    if let Some(summary) = &summary {
        add_remark(tx, id, RemarkKind::Summary, summary.clone());
    }
    let message = Message::TaskResult { id, summary, receipt };
    clearing::submit_to_agent(tx, id, ToAgent::new(peer, message));
    Ok(AckStatus::STORED)
}

/// An open task that this peer may have been sent, and has given no result for.
pub(super) fn task_at(state: &State, peer: PublicKey, id: RequestId) -> Option<(&Request, &Task)> {
    let request = state.requests.get(id).filter(|request| {
        request.peer == peer && request.is_open() && progress::awaits_reply(request)
    })?;
    Some((request, request.body_as()?))
}
