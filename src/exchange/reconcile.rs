//! A peer that was restored from a backup has forgotten requests that are still open here. Each new
//! link therefore begins by comparing them, so that none waits for ever.

use std::collections::HashSet;

use drawbridge_model::limits::MAX_OPEN_PER_PEER;
use drawbridge_model::network::LinkSignal;
use drawbridge_model::{Problem, PublicKey, RequestId};

use super::request::{Direction, Ending, Request, Stage};
use super::{Exchange, PipeId};

impl Exchange {
    pub(super) fn ask_what_is_lost(&mut self, pipe: PipeId, peer: PublicKey) {
        let ids =
            self.requests.keys_where(|request| request.peer == peer && request.relies_on_peer());
        if !ids.is_empty() {
            self.links.signal(pipe, LinkSignal::StillOpen(ids));
        }
    }

    /// While the outbox holds something about a request, that will tell the peer how it ended.
    pub(super) fn say_what_is_lost(
        &mut self,
        pipe: PipeId,
        peer: PublicKey,
        mut ids: Vec<RequestId>,
    ) {
        if !self.links.reconciles_once(pipe) {
            return;
        }
        let unsent = self.outbox.items.iter().filter(|item| item.peer() == peer);
        let unsent: HashSet<_> = unsent.filter_map(|item| item.message().request()).collect();
        let is_open = |id| {
            self.requests.get(id).is_some_and(|request| request.peer == peer && request.is_open())
        };
        // The peer may only have missed the acknowledgement of its reply.
        let has_its_reply = |request: Request| {
            (request.peer, request.direction) == (peer, Direction::Outgoing) && request.has_reply()
        };
        ids.truncate(2 * MAX_OPEN_PER_PEER);
        ids.retain(|&id| !is_open(id) && !unsent.contains(&id));
        ids.retain(|&id| self.find(id).is_ok_and(|found| !found.is_some_and(has_its_reply)));
        if !ids.is_empty() {
            self.links.signal(pipe, LinkSignal::Lost(ids));
        }
    }

    pub(super) fn end_lost(&mut self, peer: PublicKey, ids: &[RequestId]) -> Result<(), Problem> {
        self.transact(|this| {
            for &id in ids.iter().take(2 * MAX_OPEN_PER_PEER) {
                let request = this.requests.get(id).filter(|request| request.peer == peer);
                if request.is_some_and(Request::relies_on_peer) {
                    this.end(id, Ending::LostThere);
                }
            }
            Ok(())
        })
    }
}

impl Request {
    /// The peer has had it, and must still have it open for it to come to anything. What is in the
    /// outbox does not count, since the peer's acknowledgement of that says where it stands.
    fn relies_on_peer(&self) -> bool {
        match (self.stage, self.direction) {
            _ if self.is_local() => false,
            (Stage::Over(_) | Stage::Queued, _) => false,
            (_, Direction::Incoming) => true,
            (Stage::Held | Stage::Preparing, Direction::Outgoing) => false,
            // A reply that is a card here is complete, unless its files are still to be fetched.
            (Stage::AnswerHeld, Direction::Outgoing) => {
                !self.has_reply() || self.summary().is_some()
            }
            (_, Direction::Outgoing) => true,
        }
    }
}
