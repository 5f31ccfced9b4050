//! A peer that was restored from a backup has forgotten requests that are still open here. Each new
//! link therefore begins by comparing the open requests, so that none waits for ever.

use std::collections::HashSet;

use drawbridge_model::limits::MAX_OPEN_PER_PEER;
use drawbridge_model::{PublicKey, RequestId};

use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::{Direction, archive, lifecycle};
use crate::{State, Transaction};

/// The most ids that are read from a peer's list, which has the open requests of both directions.
const MAX_IDS: usize = 2 * MAX_OPEN_PER_PEER;

/// The requests that cannot finish unless the peer still has them.
pub(crate) fn requests_relying_on(state: &State, peer: PublicKey) -> Vec<RequestId> {
    state.requests.keys_where(|request| request.peer == peer && relies_on_peer(request))
}

/// Returns the peer's open requests that this computer has forgotten.
pub(crate) fn lost_among(
    state: &State,
    peer: PublicKey,
    mut ids: Vec<RequestId>,
) -> Vec<RequestId> {
    // While the outbox holds something about a request, that message will tell the peer how it
    // ended.
    let unsent = state.outbox.items.iter().filter(|item| item.peer() == peer);
    let unsent: HashSet<_> = unsent.filter_map(|item| item.message().request()).collect();
    let is_known = |request: Request| {
        // The peer may only have missed the acknowledgement of its reply.
        let has_its_reply = request.direction == Direction::Outgoing && request.has_reply();
        request.peer == peer && (request.is_open() || has_its_reply)
    };
    ids.truncate(MAX_IDS);
    ids.retain(|id| !unsent.contains(id));
    ids.retain(|&id| archive::find(state, id).is_ok_and(|found| !found.is_some_and(is_known)));
    ids
}

/// Ends the requests that the peer says it has forgotten.
pub(crate) fn end_lost(tx: &mut Transaction, peer: PublicKey, ids: &[RequestId]) {
    for &id in ids.iter().take(MAX_IDS) {
        let request = tx.requests.get(id).filter(|request| request.peer == peer);
        if request.is_some_and(relies_on_peer) {
            lifecycle::end(tx, id, Ending::LostThere);
        }
    }
}

/// Whether the request cannot finish unless the peer still has it. One with a message in the outbox
/// does not count, since the peer's acknowledgement of that message will say where it stands.
fn relies_on_peer(request: &Request) -> bool {
    if request.is_local() || !request.is_open() || request.stage == Stage::Queued {
        return false;
    }
    request.direction == Direction::Incoming || request.body().waits_for_peer(request)
}
