//! The computer that gives a task.

use std::num::NonZeroUsize;

use drawbridge_checkpoint::{ToAgent, ToPeer};
use drawbridge_model::limits::{MAX_EARLIER_TURNS, MAX_TASK_QUESTIONS};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Digest, Problem, PublicKey, RequestId, TaskReceipt, Text};
use serde::{Deserialize, Serialize};

use super::{
    BAD_RECEIPT, RemarkKind, Task, add_remark, is_with_the_worker, needs_input, task_in,
    update_task, wording,
};
use crate::requests::context::NewDetails;
use crate::requests::request::Request;
use crate::requests::wording::Situation;
use crate::requests::{
    Body, Direction, Kind, archive, clearing, context, lifecycle, opening, progress, thread,
};
use crate::{State, Transaction};

/// A task's patch on the asker's computer, and what its receipt says about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReceivedPatch {
    pub path: String,
    pub sha256: Digest,
    /// The id of the commit that the patch was made from. A plain folder has none.
    pub base: Option<String>,
    /// The patch was made from the worker's uncommitted work on top of that commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_uncommitted_work: bool,
    /// How many files the task changed or created that the patch lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes_left_out: Option<NonZeroUsize>,
}

/// Makes a task for a peer. A call that is retried gives the same request.
pub fn request(
    tx: &mut Transaction,
    peer: Option<&str>,
    text: Text,
    new: NewDetails,
) -> Result<RequestId, Problem> {
    let peer = context::recipient(tx, peer, new.follow_up)?;
    let details = new.to_send(tx, peer, Kind::Task)?;
    let is_same = |request: &Request, task: &Task| {
        task.text.as_ref() == Some(&text) && context::is_same(request, &details)
    };
    if let Some(earlier) = opening::find_repeated(tx, peer, is_same) {
        return Ok(earlier);
    }
    let id = RequestId::random();
    let task = Task { text: Some(text.clone()), ..Task::default() };
    opening::create_outgoing(tx, id, peer, Body::Task(task.into()))?;
    context::submit(tx, peer, Message::task(id, text, details), new).map(|()| id)
}

/// Replies to the worker's question. A call that is retried changes nothing.
pub fn reply(tx: &mut Transaction, id: RequestId, text: Text) -> Result<(), Problem> {
    let request = archive::require(tx, id)?;
    let task = task_in(&request, Direction::Outgoing).ok_or(Problem::NotYourTask)?;
    let message = match reply_to(&request, text.clone()) {
        Some(message) if !message.is_within_limits() => return Err(Problem::RemarkTooLong),
        Some(message) => message,
        None if task.last(RemarkKind::Reply) == Some(&text) => return Ok(()),
        None if request.is_open() => return Err(Problem::NoQuestionAsked),
        None => return Err(lifecycle::already_over(tx, &request)),
    };
    record_reply(tx, id, text);
    clearing::submit_to_peer(tx, id, ToPeer::new(request.peer, message).in_task(task.approval()));
    Ok(())
}

/// The message that replies to the worker's question. `None` unless the request is this computer's
/// task, and waits for a reply.
pub(crate) fn reply_to(request: &Request, text: Text) -> Option<Message> {
    let task = request.body_as::<Task>().filter(|_| needs_input(request))?;
    Some(Message::TaskReply { id: request.id, turn: task.asked, text })
}

pub(crate) fn record_reply(tx: &mut Transaction, id: RequestId, text: Text) {
    lifecycle::update(tx, id, |request| {
        request.for_agent = None;
        request.unread = false;
    });
    update_task(tx, id, |task| task.replied = task.asked);
    add_remark(tx, id, RemarkKind::Reply, text);
}

/// The patch of this computer's task, and then those of the tasks before it in its thread, newest
/// first. Each has all the changes of the earlier ones.
pub fn received_patch(
    state: &State,
    id: RequestId,
) -> Result<(ReceivedPatch, Vec<ReceivedPatch>), Problem> {
    let request = archive::require(state, id)?;
    let task = task_in(&request, Direction::Outgoing).ok_or(Problem::NotYourTask)?;
    let has_none =
        task.receipt.as_ref().is_some_and(|receipt| receipt.facts.patch_sha256.is_none());
    let missing = || {
        let sentence = Situation::without_links(state).sentence(&request);
        Problem::PatchNotHere(if has_none {
            wording::why_no_patch(task)
        } else if request.is_open() {
            "The task is not over yet.".to_owned()
        } else {
            sentence
        })
    };
    let earlier =
        thread::newest_first(state, request.context.details.follow_up).take(MAX_EARLIER_TURNS);
    let earlier = earlier.filter_map(|request| request.body_as::<Task>()?.arrived_patch());
    Ok((task.arrived_patch().ok_or_else(missing)?, earlier.collect()))
}

impl Task {
    pub(super) fn arrived_patch(&self) -> Option<ReceivedPatch> {
        let receipt = self.receipt.as_ref()?;
        let work = receipt.work.as_ref()?;
        Some(ReceivedPatch {
            path: self.received_patch.clone()?,
            sha256: receipt.facts.patch_sha256?,
            base: work.base.clone(),
            had_uncommitted_work: work.had_uncommitted_work,
            changes_left_out: self.changes_left_out,
        })
    }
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
    let Some((request, task)) = task_awaiting_result(tx, peer, id) else {
        return AckStatus::Refused;
    };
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

/// Verifies a task's receipt, and submits the result for the agent. The result can come at any
/// stage, since the worker may have moved on from its question.
pub(crate) fn receive_result(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    summary: Option<Text>,
    receipt: Box<TaskReceipt>,
    patch_follows: bool,
    changes_left_out: Option<NonZeroUsize>,
) -> Result<AckStatus, Problem> {
    let is_repeat = archive::find(tx, id)?.is_some_and(|request| {
        request.is(Kind::Task, Direction::Outgoing, peer) && request.has_reply()
    });
    if is_repeat {
        return Ok(AckStatus::STORED);
    }
    let Some(text) = task_awaiting_result(tx, peer, id).and_then(|(_, task)| task.text.as_ref())
    else {
        return Ok(AckStatus::Refused);
    };
    if !receipt.is_for(id, text, tx.own_key, peer) {
        lifecycle::end(tx, id, BAD_RECEIPT);
        return Ok(AckStatus::Refused);
    }
    tx.checkpoint.withdraw(id);
    lifecycle::update(tx, id, |request| request.unread = false);
    update_task(tx, id, |task| {
        task.receipt = Some((*receipt).clone());
        task.changes_left_out = changes_left_out;
    });
    if let Some(summary) = &summary {
        add_remark(tx, id, RemarkKind::Summary, summary.clone());
    }
    let message = Message::TaskResult { id, summary, receipt, patch_follows, changes_left_out };
    clearing::submit_to_agent(tx, id, ToAgent::new(peer, message));
    Ok(AckStatus::STORED)
}

/// An open task that this peer may have been sent, and has given no result for.
pub(super) fn task_awaiting_result(
    state: &State,
    peer: PublicKey,
    id: RequestId,
) -> Option<(&Request, &Task)> {
    let request = state.requests.get(id).filter(|request| {
        request.peer == peer && request.is_open() && progress::awaits_reply(request)
    })?;
    Some((request, request.body_as()?))
}

/// Whether the task's result says that its patch follows, and the patch has not arrived yet.
pub fn is_patch_on_its_way(state: &State, id: RequestId) -> Result<bool, Problem> {
    let request = archive::require(state, id)?;
    let is_missing =
        task_in(&request, Direction::Outgoing).is_some_and(|task| task.received_patch.is_none());
    Ok(is_missing && super::patch_delivery::is_announced(&request))
}
