//! Denying a card or a request, and the note that a denial can carry.

use drawbridge_checkpoint::{Cleared, ToAgent, ToPeer};
use drawbridge_model::wire::Message;
use drawbridge_model::{Problem, PublicKey, RequestId};
use schemars::JsonSchema;
use serde::Serialize;

use crate::requests::archive::HistoryItem;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;
use crate::requests::{Direction, archive, clearing, lifecycle, task};
use crate::{State, Transaction, brain, notices, relay_change, teams};

/// Who reads a denial's note: whoever made the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoteReader {
    Peer,
    Agent,
}

/// Denies a card or stops an open request. Returns what to tell the person.
pub(crate) fn deny(tx: &mut Transaction, id: RequestId) -> Result<String, Problem> {
    if let Some(message) = task::deny_note(tx, id)
        .or_else(|| brain::deny_sharing(tx, id))
        .or_else(|| teams::deny(tx, id))
    {
        return Ok(message);
    }
    let request = match archive::find_item(tx, id)?.ok_or(Problem::UnknownRequest)? {
        HistoryItem::Request(request) => request,
        HistoryItem::RelayChange(change) => return relay_change::deny(tx, &change),
    };
    if !request.is_open() {
        return Err(lifecycle::already_over(tx, &request));
    }
    lifecycle::end(tx, id, request.body().ending_when_denied(&request)?);
    let ended = tx.requests.get(id);
    Ok(ended.map(|request| Situation::without_links(tx).sentence(request)).unwrap_or_default())
}

/// Who would read the note if this card were denied with one. `None` for a card that is not about a
/// request between the two computers.
pub(crate) fn note_reader(state: &State, card: RequestId) -> Option<NoteReader> {
    match state.requests.get(card).filter(|request| !request.is_local())?.direction {
        Direction::Incoming => Some(NoteReader::Peer),
        Direction::Outgoing => Some(NoteReader::Agent),
    }
}

pub(super) fn deny_with_note(tx: &mut Transaction, id: RequestId, denial: Cleared<ToPeer>) {
    let Message::Progress { note, .. } = denial.item().message() else { return };
    lifecycle::update(tx, id, |request| request.denial_note = note.clone());
    lifecycle::end(tx, id, Ending::DeniedHere);
    if note_reader(tx, id) == Some(NoteReader::Peer) {
        // The denial with its note replaces the plain notice that was queued when the request
        // ended.
        tx.outbox.remove_about(id);
        tx.outbox.push(denial, tx.now);
    }
}

/// Takes the note from a peer's denial, if it has one. The request is already over, so a flagged note
/// makes no card: it is only kept from the agent.
pub(crate) fn receive_note(tx: &mut Transaction, peer: PublicKey, id: RequestId, message: Message) {
    let Message::Progress { note: Some(note), .. } = &message else { return };
    let denied = tx.requests.get(id).filter(|request| {
        request.peer == peer
            && request.direction == Direction::Outgoing
            && request.stage == Stage::Ended(Ending::DeniedThere)
            && request.denial_note.is_none()
    });
    let Some(expects_reply) = denied.map(|request| request.body().expects_reply()) else { return };
    lifecycle::update(tx, id, |request| request.denial_note = Some(note.clone()));
    // An offer asks for no reply, and a woken agent may have made it at the peer's wish.
    if expects_reply {
        match tx.checkpoint.clear_by_rule(ToAgent::new(peer, message)) {
            Ok(cleared) => {
                lifecycle::update(tx, id, |request| request.for_agent = Some(cleared.to_stored()));
                return;
            }
            Err(flags) => clearing::record_flags(tx, id, &flags),
        }
    }
    let name = tx.checkpoint.name_of(peer);
    let text = format!(
        "{name} denied it with a note. Your agent does not get the note, but History shows it."
    );
    notices::warn_about(tx, id, text);
}
