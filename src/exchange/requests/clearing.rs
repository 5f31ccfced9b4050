//! Takes a request's messages through the checkpoint, and acts on what it decides.

use drawbridge_checkpoint::{Cleared, Submitted, ToAgent, ToPeer};
use drawbridge_model::wire::{Message, MessageKind};
use drawbridge_model::{PublicKey, RequestId};
use drawbridge_screen::Flag;

use crate::delivery::OutboxItem;
use crate::requests::kind::Transitions;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::{Direction, attachments, lifecycle, search};
use crate::runs::budget;
use crate::{State, Transaction};

pub(crate) fn submit_to_peer(tx: &mut Transaction, id: RequestId, item: ToPeer) {
    let card_stage = card_stage(item.message());
    match tx.checkpoint.submit(item, tx.now) {
        Submitted::Cleared(cleared) => send(tx, cleared),
        Submitted::Card(flags) => wait_for_approval(tx, id, card_stage, &flags),
        Submitted::NeedsSecondCheck | Submitted::Refused => end_refused(tx, id),
    }
}

/// Raises a card for an opening message even if a rule would clear it. Returns the card's flags.
pub(crate) fn propose(tx: &mut Transaction, id: RequestId, item: ToPeer) -> Vec<Flag> {
    let flags = tx.checkpoint.propose_item(id, item, tx.now);
    wait_for_approval(tx, id, Stage::AwaitingApproval, &flags);
    flags
}

pub(crate) fn submit_to_agent(tx: &mut Transaction, id: RequestId, item: ToAgent) {
    let Some(request) = tx.requests.get(id) else { return };
    let peer = item.peer();
    let card_stage = card_stage(item.message());
    let costs_a_run = budget::costs_a_run(tx, request, item.message());
    let over_limit = budget::flags_for_limits(tx, request, &item);
    let submitted = tx.checkpoint.submit(item.with_flags(over_limit), tx.now);
    if costs_a_run && matches!(submitted, Submitted::Cleared(_) | Submitted::NeedsSecondCheck) {
        budget::charge(tx, peer);
    }
    handle_submitted(tx, id, card_stage, submitted);
}

/// Carries out what the checkpoint has decided about a message for the agent. `card_stage` is the
/// stage that the request has if the message became a card.
pub(crate) fn handle_submitted(
    tx: &mut Transaction,
    id: RequestId,
    card_stage: Stage,
    submitted: Submitted<ToAgent>,
) {
    match submitted {
        Submitted::Cleared(cleared) => hand_to_agent(tx, cleared),
        Submitted::Card(flags) => wait_for_approval(tx, id, card_stage, &flags),
        Submitted::NeedsSecondCheck => lifecycle::advance(tx, id, Stage::InSecondCheck),
        Submitted::Refused => end_refused(tx, id),
    }
}

pub(crate) fn send(tx: &mut Transaction, cleared: Cleared<ToPeer>) {
    if let Some(id) = cleared.item().message().request()
        && let Some(transitions) = Transitions::of(tx, id)
    {
        (transitions.send)(tx, id, cleared);
    }
}

/// Sends a message from which the person has removed secrets, and replaces the stored text with it.
/// History then holds what was really sent, and the vault no longer has the secret.
pub(crate) fn send_without_secrets(tx: &mut Transaction, cleared: Cleared<ToPeer>) {
    let message = cleared.item().message();
    let Some(id) = message.request() else { return };
    lifecycle::update(tx, id, |request| {
        request.secrets_removed = true;
        request.body.get_mut().replace_sent_text(message);
    });
    send(tx, cleared);
}

pub(crate) fn default_send(tx: &mut Transaction, id: RequestId, cleared: Cleared<ToPeer>) {
    lifecycle::advance(tx, id, Stage::Queued);
    lifecycle::update(tx, id, |request| request.was_sent = true);
    tx.outbox.push_urgent(cleared, tx.now);
}

pub(crate) fn hand_to_agent(tx: &mut Transaction, cleared: Cleared<ToAgent>) {
    if let Some(id) = cleared.item().message().request()
        && let Some(transitions) = Transitions::of(tx, id)
    {
        (transitions.hand_to_agent)(tx, id, cleared);
    }
}

/// A reply ends this computer's request. A peer's request goes to the inbox, or wakes the agent.
pub(crate) fn default_hand_to_agent(
    tx: &mut Transaction,
    id: RequestId,
    cleared: Cleared<ToAgent>,
) {
    keep_for_agent(tx, id, &cleared);
    let Some(request) = tx.requests.get(id) else { return };
    match request.direction {
        Direction::Outgoing => lifecycle::end_after_reply(tx, id),
        Direction::Incoming => lifecycle::advance(tx, id, stage_with_agent(tx, request)),
    }
}

pub(crate) fn keep_for_agent(tx: &mut Transaction, id: RequestId, cleared: &Cleared<ToAgent>) {
    lifecycle::update(tx, id, |request| {
        request.for_agent = Some(cleared.to_stored());
        request.reached_agent = true;
    });
}

/// Where a peer's request goes once it is cleared.
pub(crate) fn stage_with_agent(state: &State, request: &Request) -> Stage {
    if attachments::are_missing(request) {
        Stage::FetchingAttachments
    } else if request.body().wakes_agent(request, state) {
        Stage::AssignedToRun
    } else {
        Stage::InInbox
    }
}

/// Applies a peer's changed rules to what is under way. Never, and unsharing a folder, end what they
/// govern. Ask me turns what only a rule or a grant had cleared back into a card. A looser rule
/// releases no card.
pub(crate) fn enforce_rules(tx: &mut Transaction, peer: PublicKey) {
    search::repeat_outdated(tx);
    for id in tx.requests.keys_where(|request| request.peer == peer && request.is_open()) {
        let Some(request) = tx.requests.get(id) else { continue };
        let checkpoint = &tx.checkpoint;
        let card_is_refused = checkpoint.card(id).is_some_and(|card| checkpoint.refuses_card(card));
        if card_is_refused || is_forbidden(tx, id) {
            end_refused(tx, id);
        } else if let Some(clearance) = &request.for_agent
            && !checkpoint.allows(clearance)
        {
            submit_to_agent(tx, id, clearance.item().clone());
        } else if let Some(clearance) = request.body().clearance_to_send()
            && !checkpoint.allows(clearance)
        {
            submit_to_peer(tx, id, clearance.item().clone());
        }
    }
    // A page of a brain's copy never becomes a card. Its mirror takes it back instead.
    let is_recalled =
        |item: &OutboxItem| !item.is_brain_page() && !tx.checkpoint.allows(&item.clearance);
    for item in tx.outbox.remove_where(is_recalled) {
        if let Some(id) = item.message().request() {
            submit_to_peer(tx, id, item.clearance.item().clone());
        }
    }
}

/// Whether a rule of Never covers the request as a whole, whatever its stage.
pub(crate) fn is_forbidden(state: &State, id: RequestId) -> bool {
    let Some(request) = state.requests.get(id) else { return true };
    let Some(peer) = state.checkpoint.peer(request.peer) else { return true };
    let opening = request.body().opening_message();
    let asked_by_peer = opening.filter(|_| request.direction == Direction::Incoming);
    let brings_files = !request.context.details.attachments.is_empty();
    let is_refused =
        |opening| peer.refuses(opening) || (brings_files && peer.refuses(MessageKind::Offer));
    asked_by_peer.is_some_and(is_refused) || request.body().is_refused_by(peer)
}

/// Keeps each flag once for History, however often it is raised.
pub(crate) fn record_flags(tx: &mut Transaction, id: RequestId, flags: &[Flag]) {
    lifecycle::update(tx, id, |request| {
        for flag in flags.iter().map(Flag::without_spans) {
            if !request.flags.contains(&flag) {
                request.flags.push(flag);
            }
        }
    });
}

fn end_refused(tx: &mut Transaction, id: RequestId) {
    let ending = match tx.requests.get(id) {
        Some(request) if !is_forbidden(tx, id) => request.body().ending_when_refused(request),
        _ => Ending::Forbidden,
    };
    lifecycle::end(tx, id, ending);
}

fn wait_for_approval(tx: &mut Transaction, id: RequestId, stage: Stage, flags: &[Flag]) {
    lifecycle::update(tx, id, |request| {
        request.for_agent = None;
        request.body.get_mut().drop_clearance_to_send();
    });
    record_flags(tx, id, flags);
    lifecycle::advance(tx, id, stage);
}

fn card_stage(message: &Message) -> Stage {
    if message.is_opening() { Stage::AwaitingApproval } else { Stage::ReplyAwaitingApproval }
}
