//! How a request of any kind begins, how its asker hears of it, and how it is withdrawn.

use drawbridge_checkpoint::ToAgent;
use drawbridge_model::limits::MAX_OPEN_PER_PEER;
use drawbridge_model::wire::{AckStatus, Message, Progress};
use drawbridge_model::{Problem, PublicKey, RequestId, RunFault};

use super::Exchange;
use super::request::{Direction, Ending, Kind, Request, Stage};

const MAX_UNSENT_PER_PEER: usize = 3 * MAX_OPEN_PER_PEER;

impl Exchange {
    /// Withdraws one of this computer's requests, or a transfer from either end. One that is over
    /// stays as it is.
    pub fn cancel(&mut self, id: RequestId) -> Result<(), Problem> {
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        if request.direction != Direction::Outgoing && !request.moves_files() {
            return Err(Problem::NotYourRequest);
        }
        self.transact(|this| {
            this.end(id, Ending::CancelledHere);
            Ok(())
        })
    }

    pub(super) fn peer_named(&self, typed: Option<&str>) -> Result<PublicKey, Problem> {
        let peers = self.checkpoint.peers();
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

    /// One of this computer's open requests that a call repeats.
    pub(super) fn open_like(
        &self,
        (kind, peer): (Kind, PublicKey),
        is_same: impl Fn(&Request) -> bool,
    ) -> Option<RequestId> {
        let mut open = self.open_with(peer, Direction::Outgoing);
        open.find(|request| request.kind == kind && is_same(request)).map(|request| request.id)
    }

    pub(super) fn check_room_to_ask(&self, peer: PublicKey) -> Result<(), Problem> {
        // Cancellations wait in the outbox too, so asking and cancelling cannot go on for ever.
        let unsent = self.outbox.items.iter().filter(|item| item.peer() == peer).count();
        let open = self.open_with(peer, Direction::Outgoing).count();
        match open < MAX_OPEN_PER_PEER && unsent < MAX_UNSENT_PER_PEER {
            true => Ok(()),
            false => Err(Problem::TooManyRequests(self.checkpoint.name_of(peer))),
        }
    }

    pub(super) fn receive_opening(
        &mut self,
        (peer, id, kind): (PublicKey, RequestId, Kind),
        message: Message,
    ) -> Result<AckStatus, Problem> {
        match self.find(id)? {
            Some(repeat) if repeat.is(kind, Direction::Incoming, peer) => {
                return Ok(self.receive_repeat(&repeat));
            }
            Some(_) => return Ok(AckStatus::Refused),
            // That is the card of a note.
            None if self.checkpoint.card(id).is_some() => return Ok(AckStatus::Refused),
            // History has forgotten that task, and a new request must not get its folder.
            None if self.errands.has_folder(id) => return Ok(AckStatus::Refused),
            None if self.is_too_busy_for(peer) => return Ok(AckStatus::Busy),
            None => self.open_request(id, (kind, Direction::Incoming), peer, None),
        }
        match message {
            // The person does not want it, in History either.
            _ if self.is_forbidden(id) => self.end(id, Ending::Forbidden),
            Message::Question { .. } => self.receive_question(peer, message)?,
            Message::Task { ref text, .. } => {
                self.amend(id, |request| request.question = Some(text.clone()));
                self.submit_to_agent(id, ToAgent { peer, message }, Vec::new());
            }
            Message::BrainSearch { query, .. } => self.answer_search((peer, id), query),
            Message::Offer { .. } => self.consider_offer(id, message),
            _ => {
                self.amend_transfer(id, |transfer| transfer.asked = Some(message));
                self.prepare(id, None);
            }
        }
        Ok(self.receipt_for(id))
    }

    /// For a message that has just moved the request on.
    pub(super) fn receipt_for(&mut self, id: RequestId) -> AckStatus {
        if self.requests.get(id).is_some_and(Request::is_open) {
            // The receipt says the same, and saves the peer a write.
            self.outbox.remove_where(|it| it.is_about(id) && it.message().is_notice());
        }
        AckStatus::Stored { state: self.requests.get(id).and_then(Request::progress) }
    }

    pub(super) fn receive_progress(
        &mut self,
        peer: PublicKey,
        id: RequestId,
        (state, fault): (Progress, Option<RunFault>),
    ) -> AckStatus {
        if state == Progress::Waiting {
            self.receive_recall(peer, id);
        }
        let request = self.requests.get(id).filter(|it| it.peer == peer && it.offered);
        let serves = request.is_some_and(|request| request.leave_to_serve().is_some());
        let stage = match state {
            Progress::Waiting => Stage::WithTheirPerson,
            Progress::Working | Progress::Delivered if serves => Stage::Moving,
            Progress::Working
                if request.is_some_and(|it| it.asked().is_some() || it.kind == Kind::Brain) =>
            {
                Stage::TheyPrepare
            }
            Progress::Working => Stage::TheyWork,
            Progress::Delivered => Stage::WithTheirAgent,
            Progress::Denied => Stage::Over(Ending::DeniedThere),
            Progress::Expired => Stage::Over(Ending::ExpiredThere),
            Progress::Failed => Stage::Over(fault.map_or(Ending::RefusedThere, Ending::RunFailed)),
            Progress::Unknown => return AckStatus::Unsupported,
        };
        let Some(request) = request else { return AckStatus::STORED };
        let awaits_reply = request.direction == Direction::Outgoing && !request.has_reply();
        match stage {
            Stage::Over(ending) if awaits_reply || request.moves_files() => self.end(id, ending),
            _ if request.kind == Kind::Task && !request.is_with_the_worker() => {}
            _ if (awaits_reply || serves) && request.stage != stage => {
                // A request that a tighter rule recalled too late no longer needs its card.
                self.checkpoint.withdraw(id);
                self.advance(id, stage);
            }
            _ => {}
        }
        AckStatus::STORED
    }

    pub(super) fn receive_cancel(&mut self, peer: PublicKey, id: RequestId) -> AckStatus {
        if self.open_with(peer, Direction::Incoming).any(|request| request.id == id) {
            self.end(id, Ending::CancelledThere);
        }
        AckStatus::STORED
    }

    fn is_too_busy_for(&self, peer: PublicKey) -> bool {
        let theirs = || self.requests_with(peer, Direction::Incoming);
        // What is being read or looked at may become a card at any moment.
        let waiting = theirs().filter(|request| match request.stage {
            Stage::Held | Stage::Checking | Stage::Preparing | Stage::Naming => true,
            Stage::AnswerHeld => {
                request.given().is_some() || request.found.is_some() || request.is_unsendable()
            }
            _ => false,
        });
        // One that is over counts until its end is acknowledged.
        let unsent = std::cell::LazyCell::new(|| self.outbox.mentioned());
        let held = theirs().filter(|it| !it.unread || unsent.contains(&it.id));
        waiting.count() >= self.limits.waiting_per_peer.count() || held.count() >= MAX_OPEN_PER_PEER
    }

    fn open_with(&self, peer: PublicKey, direction: Direction) -> impl Iterator<Item = &Request> {
        self.requests_with(peer, direction).filter(|request| request.is_open())
    }

    fn requests_with(&self, peer: PublicKey, way: Direction) -> impl Iterator<Item = &Request> {
        let requests = self.requests.iter().filter(|request| !request.is_local());
        requests.filter(move |request| (request.peer, request.direction) == (peer, way))
    }
}
