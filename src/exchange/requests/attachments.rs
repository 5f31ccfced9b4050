//! Files that travel with a question or a task. Each is an ordinary offer with a card of its own, so it
//! passes the same rules and screens. The page shows those cards inside the request's, and one touch
//! approves them all.

use drawbridge_checkpoint::{Card, ToPeer};
use drawbridge_files::Prepared;
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Attachment, Problem, PublicKey, RequestId};
use drawbridge_screen::Flag;

use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::{Direction, clearing, context, files, lifecycle};
use crate::{State, Transaction};

/// A file or folder that has been read and screened, in the workspace of `id`.
pub struct PreparedAttachment {
    pub id: RequestId,
    pub prepared: Prepared,
}

impl PreparedAttachment {
    pub(crate) fn listed(&self) -> Attachment {
        Attachment { id: self.id, digest: self.prepared.screened.summary().digest }
    }
}

/// Submits a request and its attachments. If one of them needs a touch, they all wait for it.
pub(crate) fn submit_with(
    tx: &mut Transaction,
    id: RequestId,
    peer: PublicKey,
    message: Message,
    attachments: Vec<PreparedAttachment>,
) -> Result<(), Problem> {
    let request = ToPeer::new(peer, message);
    if attachments.is_empty() || tx.checkpoint.refuses(&request) {
        clearing::submit_to_peer(tx, id, request);
        return Ok(());
    }
    let offers =
        attachments.into_iter().map(|file| Ok((file.id, files::attach(tx, id, peer, file)?)));
    let offers = offers.collect::<Result<Vec<_>, Problem>>()?;
    let passes = |item: &ToPeer| tx.checkpoint.is_automatic(item, tx.now) && !item.is_flagged();
    if passes(&request) && offers.iter().all(|(_, offer)| passes(offer)) {
        for (id, item) in [(id, request)].into_iter().chain(offers) {
            clearing::submit_to_peer(tx, id, item);
        }
        return Ok(());
    }
    let flags: Vec<_> =
        offers.into_iter().flat_map(|(id, offer)| clearing::propose(tx, id, offer)).collect();
    clearing::propose(tx, id, request.with_flags(flags.iter().map(Flag::without_spans)));
    Ok(())
}

/// Whether the peer's offer is one that its request `id` waits for. The error is what to answer.
pub(crate) fn check_expected(
    state: &State,
    peer: PublicKey,
    id: RequestId,
    offer: &Message,
) -> Result<(), AckStatus> {
    // The request itself may have been told to wait, and is sent again.
    let request = state.requests.get(id).ok_or(AckStatus::Busy)?;
    let is_listed =
        request.body().as_message(request).is_some_and(|message| offer.is_attachment_of(&message));
    let is_expected =
        is_listed && request.peer == peer && request.stage == Stage::AwaitingAttachmentNames;
    is_expected.then_some(()).ok_or(AckStatus::Refused)
}

/// Raises the card of a peer's request, once each of its attachments has one.
pub(crate) fn submit_if_all_named(tx: &mut Transaction, id: RequestId) {
    let request =
        tx.requests.get(id).filter(|request| request.stage == Stage::AwaitingAttachmentNames);
    let Some(request) = request else { return };
    let cards: Option<Vec<_>> = offers_of(request).map(|offer| tx.checkpoint.card(offer)).collect();
    let Some(cards) = cards else { return };
    let flags: Vec<_> =
        cards.iter().flat_map(|card| &card.flags).map(Flag::without_spans).collect();
    if let Some(item) = context::as_item(tx, id) {
        clearing::submit_to_agent(tx, id, item.with_flags(flags));
    }
}

/// Whether a peer's request has attachments that have not arrived yet.
pub(crate) fn are_missing(request: &Request) -> bool {
    request.context.attached.len() < request.context.details.attachments.len()
}

/// Records where an attachment of the request `id` was saved. The agent gets the request only once
/// its last attachment has been saved.
pub(crate) fn note_saved(tx: &mut Transaction, id: RequestId, path: String) {
    lifecycle::update(tx, id, |request| request.context.attached.push(path));
    if let Some(request) =
        tx.requests.get(id).filter(|request| request.stage == Stage::FetchingAttachments)
    {
        lifecycle::advance(tx, id, clearing::stage_with_agent(tx, request));
    }
}

/// Ends what depends on a request that has just ended. A request cannot go on without one of its
/// attachments, and an attachment is of no use without its request.
pub(crate) fn end_dependents(tx: &mut Transaction, id: RequestId) {
    let Some(request) = tx.requests.get(id) else { return };
    let lost_from = request.body().attached_to().filter(|_| request.ending() != Some(Ending::Done));
    // If the peer ended the offer, it knows the reason, and will report the end of the request too.
    let is_ended_by_peer = request.direction == Direction::Outgoing
        && matches!(
            request.ending(),
            Some(Ending::CancelledThere | Ending::DeniedThere | Ending::RefusedThere)
        );
    for offer in offers_of(request).collect::<Vec<_>>() {
        if tx.requests.get(offer).is_some_and(|offer| offer.body().attached_to() == Some(id)) {
            lifecycle::end(tx, offer, Ending::CancelledHere);
        }
    }
    if let Some(request) = lost_from.filter(|_| !is_ended_by_peer) {
        lifecycle::end(tx, request, Ending::AttachmentLost);
    }
}

/// Whether the card is shown inside another, or will be once the names of all the attachments are here.
pub(crate) fn is_part_of_another(state: &State, card: &Card) -> bool {
    let id = state.requests.get(card.id).and_then(|offer| offer.body().attached_to());
    let Some(request) = id.and_then(|id| state.requests.get(id)) else { return false };
    let shows_it =
        |own: &Card| state.checkpoint.attachment_cards(own).any(|shown| shown.id == card.id);
    request.stage == Stage::AwaitingAttachmentNames
        || state.checkpoint.card(request.id).is_some_and(shows_it)
}

pub(crate) fn are_on_their_way(state: &State, request: &Request) -> bool {
    offers_of(request).any(|offer| state.requests.get(offer).is_some_and(Request::is_open))
}

/// The ids of the offers that carry the request's attachments.
pub(crate) fn offers_of(request: &Request) -> impl Iterator<Item = RequestId> {
    request.context.details.attachments.iter().map(|attachment| attachment.id)
}
