//! How a request of any kind begins, and the limits on how many can be open.

use std::cell::LazyCell;

use drawbridge_model::limits::MAX_OPEN_PER_PEER;
use drawbridge_model::wire::AckStatus;
use drawbridge_model::{Problem, PublicKey, RequestId};

use crate::requests::archive::HistoryItem;
use crate::requests::kind::RequestKind;
use crate::requests::request::Request;
use crate::requests::stage::Ending;
use crate::requests::{Body, Direction, archive, clearing, lifecycle, progress};
use crate::{State, Transaction};

/// No request is made while a peer has this many items in the outbox. Cancellations wait there too,
/// so asking and cancelling cannot go on for ever.
const MAX_UNSENT_PER_PEER: usize = 3 * MAX_OPEN_PER_PEER;

/// The peer that an agent named, or the only one if it named none.
pub(crate) fn peer_named(state: &State, typed: Option<&str>) -> Result<PublicKey, Problem> {
    let peers = state.checkpoint.peers();
    let names = || peers.iter().map(|peer| peer.name.as_str()).collect::<Vec<_>>().join(", ");
    match (typed.filter(|typed| !typed.trim().is_empty()), peers) {
        (_, []) => Err(Problem::NoPeers),
        (None, [only]) => Ok(only.key),
        (None, _) => Err(Problem::PeerNeeded(names())),
        (Some(typed), _) => {
            let named = peers.iter().find(|peer| peer.name.matches(typed));
            named.map(|peer| peer.key).ok_or_else(|| Problem::UnknownPeer(names()))
        }
    }
}

/// Whether an agent named a peer, and it is another one than `expected`.
pub(crate) fn names_another_peer(
    state: &State,
    typed: Option<&str>,
    expected: PublicKey,
) -> Result<bool, Problem> {
    let is_named = typed.is_some_and(|typed| !typed.trim().is_empty());
    Ok(is_named && peer_named(state, typed)? != expected)
}

/// An open request of this computer that a call repeats. Agents retry calls, and a retry must not
/// make a second card.
pub(crate) fn find_repeated<K: RequestKind>(
    state: &State,
    peer: PublicKey,
    is_same: impl Fn(&Request, &K) -> bool,
) -> Option<RequestId> {
    let mut open =
        requests_with(state, peer, Direction::Outgoing).filter(|request| request.is_open());
    let repeated =
        open.find(|request| request.body_as().is_some_and(|body| is_same(request, body)));
    repeated.map(|request| request.id)
}

/// Records a request from this computer, unless too many are open.
pub(crate) fn create_outgoing(
    tx: &mut Transaction,
    id: RequestId,
    peer: PublicKey,
    body: Body,
) -> Result<(), Problem> {
    let unsent = tx.outbox.items.iter().filter(|item| item.peer() == peer).count();
    let open = requests_with(tx, peer, Direction::Outgoing).filter(|request| request.is_open());
    if open.count() >= MAX_OPEN_PER_PEER || unsent >= MAX_UNSENT_PER_PEER {
        return Err(Problem::TooManyRequests(tx.checkpoint.name_of(peer)));
    }
    lifecycle::create(tx, id, Direction::Outgoing, peer, body);
    Ok(())
}

/// Takes in the message that opens a peer's request. `accept` stores its text and submits it.
///
/// `empty_body` has no text, because if a rule of Never refuses the request, the person does not want
/// its text in History either.
pub(crate) fn receive(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    empty_body: Body,
    accept: impl FnOnce(&mut Transaction) -> Result<(), Problem>,
) -> Result<AckStatus, Problem> {
    match archive::find_item(tx, id)? {
        Some(HistoryItem::Request(repeat))
            if repeat.is(empty_body.get().kind(), Direction::Incoming, peer) =>
        {
            // Once the request is in History, the notice of its end has been acknowledged, or was
            // given up.
            let is_in_memory = tx.requests.get(id).is_some();
            return Ok(if is_in_memory {
                progress::acknowledgement_for(&repeat)
            } else {
                AckStatus::Stored { state: repeat.progress() }
            });
        }
        Some(_) => return Ok(AckStatus::Refused),
        None => {}
    }
    // The peer chose the id. It must not take over the card of a note, or the folder of a task that
    // History has forgotten.
    if tx.checkpoint.card(id).is_some() || tx.conversations.has_folder(id) {
        return Ok(AckStatus::Refused);
    } else if empty_body.get().attached_to().is_none() && is_too_busy_for(tx, peer) {
        return Ok(AckStatus::Busy);
    }
    lifecycle::create(tx, id, Direction::Incoming, peer, empty_body);
    if clearing::is_forbidden(tx, id) {
        lifecycle::end(tx, id, Ending::Forbidden);
    } else {
        accept(tx)?;
    }
    Ok(progress::acknowledge_with_state(tx, id))
}

fn is_too_busy_for(state: &State, peer: PublicKey) -> bool {
    // An attachment is counted with its request, which could otherwise wait for it for ever.
    let incoming = || {
        requests_with(state, peer, Direction::Incoming)
            .filter(|request| request.body().attached_to().is_none())
    };
    let waiting = incoming().filter(|request| request.body().takes_a_card_slot(request));
    // A request that has ended counts until the peer has acknowledged that.
    let unsent = LazyCell::new(|| state.outbox.requests());
    let in_memory = incoming().filter(|request| !request.unread || unsent.contains(&request.id));
    waiting.count() >= state.limits.waiting_per_peer.count()
        || in_memory.count() >= MAX_OPEN_PER_PEER
}

fn requests_with(
    state: &State,
    peer: PublicKey,
    direction: Direction,
) -> impl Iterator<Item = &Request> {
    state.requests.iter().filter(move |request| {
        request.peer == peer && request.direction == direction && !request.is_local()
    })
}
