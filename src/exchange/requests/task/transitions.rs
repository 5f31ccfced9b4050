//! What happens to a task when one of its messages is cleared or acknowledged.

use drawbridge_checkpoint::{Cleared, TaskApproval, ToAgent, ToPeer};
use drawbridge_model::RequestId;
use drawbridge_model::wire::{Message, MessageKind};

use super::{NEEDS_INPUT, follow_up, is_with_the_worker, notes, patch_delivery, update_task};
use crate::Transaction;
use crate::requests::kind::Transitions;
use crate::requests::stage::Stage;
use crate::requests::{clearing, context, lifecycle, progress};
use crate::runs::TaskLocation;

pub(super) const TRANSITIONS: Transitions =
    Transitions { send, hand_to_agent, peer_has_stored, peer_has_advanced, clean_up };

fn send(tx: &mut Transaction, id: RequestId, cleared: Cleared<ToPeer>) {
    if cleared.item().message().is_note() {
        return notes::send(tx, cleared);
    }
    update_task(tx, id, |task| {
        task.approval_to_send = task.approval_to_send.or(TaskApproval::of_sent(&cleared));
        if let Some(remark) = task.current_remark() {
            remark.sent = true;
        }
    });
    clearing::default_send(tx, id, cleared);
}

fn hand_to_agent(tx: &mut Transaction, id: RequestId, cleared: Cleared<ToAgent>) {
    match cleared.item().message() {
        Message::TaskNote { .. } => return notes::hand_to_agent(tx, &cleared),
        Message::TaskQuestion { .. } => {
            clearing::keep_for_agent(tx, id, &cleared);
            lifecycle::update(tx, id, |request| request.unread = true);
            return lifecycle::advance(tx, id, NEEDS_INPUT);
        }
        Message::Task { .. } => record_approval(tx, id, &cleared),
        Message::TaskReply { .. } => update_task(tx, id, |task| {
            if let Some(reply) = task.current_remark() {
                reply.cleared = Some(cleared.to_stored());
            }
        }),
        _ => {}
    }
    clearing::default_hand_to_agent(tx, id, cleared);
}

fn record_approval(tx: &mut Transaction, id: RequestId, cleared: &Cleared<ToAgent>) {
    let approved = (cleared.to_stored(), tx.now);
    update_task(tx, id, |task| task.approved = Some(approved));
    if tx.requests.get(id).is_some_and(|request| request.context.details.follow_up.is_some()) {
        // A follow-up runs where the earlier task did: in that task's copy, or with the person's
        // own agent.
        return follow_up::become_latest(tx, id);
    }
    context::record_project(tx, id, cleared);
    let location = tx
        .requests
        .get(id)
        .and_then(|request| TaskLocation::for_approved(tx, request, cleared.item().choices()));
    update_task(tx, id, |task| task.location = location);
}

fn peer_has_stored(tx: &mut Transaction, id: RequestId, message: &Message, stage: Stage) {
    if message.kind() == MessageKind::TaskQuestion {
        lifecycle::advance(tx, id, NEEDS_INPUT);
    } else {
        if message.kind() == MessageKind::TaskResult {
            patch_delivery::offer_patch_if_approved(tx, id);
        }
        progress::default_peer_has_stored(tx, id, message, stage);
    }
}

/// While the worker's question or its reply is on this computer, a new stage from the peer is
/// ignored unless the task has ended.
fn peer_has_advanced(tx: &mut Transaction, id: RequestId, stage: Stage) {
    if matches!(stage, Stage::Ended(_)) || tx.requests.get(id).is_some_and(is_with_the_worker) {
        progress::default_peer_has_advanced(tx, id, stage);
    }
}

fn clean_up(tx: &mut Transaction, id: RequestId) {
    notes::drop_all(tx, id);
    patch_delivery::withdraw_if_stopped(tx, id);
    // A question that nobody can reply to any more must not be reported as the outcome.
    lifecycle::update(tx, id, |request| {
        request.for_agent.take_if(|last| last.item().message().kind() == MessageKind::TaskQuestion);
    });
}
