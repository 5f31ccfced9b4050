//! A search of a peer's brain, on the asking and on the answering computer.

use drawbridge_checkpoint::{Cleared, Crossing, ToAgent, ToPeer};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Problem, PublicKey, RecordedDecision, RequestId, Text, Timestamp};
use drawbridge_screen::Flag;
use serde::{Deserialize, Serialize};

use crate::Exchange;
use crate::request::{Direction, Ending, Kind, Request, Stage};

#[derive(Clone, Serialize, Deserialize)]
pub struct Found {
    pub decisions: Vec<RecordedDecision>,
    /// If they are from the copy here: when that was last known to be up to date.
    pub copy_confirmed: Option<Timestamp>,
}

impl Exchange {
    /// Even a search of the copy takes the Sending rule, as that is what clears its results.
    pub fn ask_brain(&mut self, peer: Option<&str>, query: Text) -> Result<RequestId, Problem> {
        let (peer, id) = (self.peer_named(peer)?, RequestId::random());
        let message = Message::BrainSearch { id, query: query.clone() };
        if !message.is_within_limits() {
            return Err(Problem::BadQuery);
        }
        if let Some(same) =
            self.open_like((Kind::Brain, peer), |it| it.question == Some(query.clone()))
        {
            return Ok(same);
        }
        self.check_room_to_ask(peer)?;
        self.transact(|this| {
            this.open_request(id, (Kind::Brain, Direction::Outgoing), peer, Some(query));
            this.submit_to_peer(id, ToPeer::new(peer, message), Vec::new());
            Ok(id)
        })
    }

    /// Says whether the item was a search that the copy has answered, so that nothing need leave.
    pub(crate) fn search_copy(&mut self, cleared: &Cleared<ToPeer>) -> bool {
        let ToPeer { peer, message: Message::BrainSearch { id, query }, .. } = cleared.item()
        else {
            return false;
        };
        // While paused it waits in the outbox, as results found now could be withdrawn by then.
        let copy = self.copies.status(*peer).filter(|_| !self.checkpoint.is_paused());
        let Some(copy) = copy else { return false };
        let decisions = self.copies.search(*peer, query);
        self.take_found((*peer, *id), Found { decisions, copy_confirmed: Some(copy.confirmed) });
        true
    }

    pub(crate) fn answer_search(&mut self, search: (PublicKey, RequestId), query: Text) {
        let (results, flags) = self.results_for(search, query);
        self.submit_to_peer(search.1, results, flags);
    }

    /// With the flags on the search itself.
    fn results_for(
        &mut self,
        (peer, id): (PublicKey, RequestId),
        query: Text,
    ) -> (ToPeer, Vec<Flag>) {
        let decisions = self.checkpoint.search_for(peer, &query);
        self.amend(id, |request| {
            request.question = Some(query.clone());
            request.found = Some(Found { decisions: decisions.clone(), copy_confirmed: None });
        });
        let asked = ToAgent { peer, message: Message::BrainSearch { id, query } };
        let flags = asked.flags().iter().map(Flag::without_spans).collect();
        (ToPeer::new(peer, Message::BrainResults { id, decisions }), flags)
    }

    pub(crate) fn receive_results(
        &mut self,
        (peer, id): (PublicKey, RequestId),
        decisions: Vec<RecordedDecision>,
    ) -> Result<AckStatus, Problem> {
        match self
            .find(id)?
            .filter(|it| it.is(Kind::Brain, Direction::Outgoing, peer) && it.offered)
        {
            Some(request) if request.has_reply() => {}
            Some(request) if request.is_open() => {
                self.checkpoint.withdraw(id);
                self.take_found((peer, id), Found { decisions, copy_confirmed: None });
            }
            _ => return Ok(AckStatus::Refused),
        }
        Ok(AckStatus::STORED)
    }

    /// Results that wait on a card or in the outbox may hold a decision that can no longer leave.
    pub(crate) fn repeat_outdated_searches(&mut self) {
        let checkpoint = &self.checkpoint;
        let is_outdated = |request: &Request| {
            let mut queued = self.outbox.items.iter().filter(|it| it.is_about(request.id));
            checkpoint.card(request.id).is_some_and(|card| checkpoint.refuses(card))
                || queued.any(|item| !checkpoint.allows(&item.clearance))
        };
        let searches = self.requests.iter().filter(|it| {
            (it.kind, it.direction) == (Kind::Brain, Direction::Incoming) && it.is_open()
        });
        let outdated: Vec<_> = searches.filter(|request| is_outdated(request)).cloned().collect();
        for Request { id, peer, question, stage, .. } in outdated {
            self.checkpoint.withdraw(id);
            match question.filter(|_| !self.is_forbidden(id)) {
                // A looser rule releases no card, however its results change.
                Some(query) if stage == Stage::AnswerHeld => {
                    let (results, flags) = self.results_for((peer, id), query);
                    self.checkpoint.propose_results(id, results, flags, self.now);
                }
                Some(query) => self.answer_search((peer, id), query),
                None => self.end(id, Ending::Forbidden),
            }
        }
    }

    fn take_found(&mut self, (peer, id): (PublicKey, RequestId), found: Found) {
        let message = Message::BrainResults { id, decisions: found.decisions.clone() };
        self.amend(id, |request| request.found = Some(found));
        self.submit_to_agent(id, ToAgent { peer, message }, Vec::new());
    }
}
