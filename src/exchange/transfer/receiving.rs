//! The computer that asks for files or a listing, or is offered files.

use drawbridge_checkpoint::{ToAgent, ToPeer};
use drawbridge_files::{OfferedFiles, SavedFiles};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Problem, PublicKey, RequestId, Text};

use crate::Exchange;
use crate::request::{Direction, Ending, Kind, Request, Stage};

impl Exchange {
    pub fn request_file(
        &mut self,
        peer: Option<&str>,
        path: Text,
        reason: Option<Text>,
    ) -> Result<RequestId, Problem> {
        self.ask_about_files(peer, Kind::File, |id| Message::FileRequest {
            id,
            path: path.clone(),
            reason: reason.clone(),
        })
    }

    pub fn request_listing(
        &mut self,
        peer: Option<&str>,
        path: Option<Text>,
        pattern: Option<Text>,
        offset: usize,
    ) -> Result<RequestId, Problem> {
        self.ask_about_files(peer, Kind::Listing, |id| Message::ListRequest {
            id,
            path: path.clone(),
            pattern: pattern.clone(),
            offset,
        })
    }

    /// The files or the listing in reply to this computer's own request.
    pub(crate) fn receive_given(
        &mut self,
        (peer, id, kind): (PublicKey, RequestId, Kind),
        message: Message,
    ) -> Result<AckStatus, Problem> {
        let asked = |it: &Request| it.is(kind, Direction::Outgoing, peer) && it.offered;
        match self.find(id)?.filter(asked) {
            Some(repeat) if repeat.given() == Some(&message) => {
                return Ok(self.receive_repeat(&repeat));
            }
            Some(request) if request.is_open() && !request.has_reply() => {}
            _ => return Ok(AckStatus::Refused),
        }
        self.checkpoint.withdraw(id);
        if let Message::Listing { listing, .. } = &message {
            // A peer that cannot page gives the first page again.
            let asked = self.requests.get(id).and_then(Request::asked);
            if !matches!(asked, Some(Message::ListRequest { offset, .. }) if *offset == listing.offset)
            {
                self.end(id, Ending::Unsupported);
                return Ok(AckStatus::STORED);
            }
            self.amend_transfer(id, |transfer| transfer.given = Some(message.clone()));
            self.submit_to_agent(id, ToAgent { peer, message }, Vec::new());
            return Ok(AckStatus::STORED);
        }
        self.consider_offer(id, message);
        Ok(self.receipt_for(id))
    }

    /// What the sender has offered is a card there again. What has arrived is kept meanwhile.
    pub(crate) fn receive_recall(&mut self, peer: PublicKey, id: RequestId) {
        let is_fetching = |request: &Request| {
            request.peer == peer
                && !request.sends_files()
                && matches!(request.stage, Stage::Naming | Stage::Moving)
        };
        if self.requests.get(id).is_some_and(is_fetching) {
            self.advance(id, Stage::WithTheirPerson);
        }
    }

    /// A message that was had before changes nothing, except that it ends a recall.
    pub(crate) fn receive_repeat(&mut self, request: &Request) -> AckStatus {
        if !request.is_recalled() {
            return AckStatus::Stored { state: request.progress() };
        }
        let stage = if request.for_agent.is_some() { Stage::Moving } else { Stage::Naming };
        self.advance(request.id, stage);
        self.receipt_for(request.id)
    }

    /// Its names are fetched first, for the screens and the card. The content waits for those.
    pub(crate) fn consider_offer(&mut self, id: RequestId, offer: Message) {
        self.amend_transfer(id, |transfer| transfer.given = Some(offer));
        self.advance(id, Stage::Naming);
        self.enforce_limit_on(id);
    }

    pub(super) fn submit_surveyed(&mut self, request: &Request, surveyed: OfferedFiles) {
        let OfferedFiles { overview, screened, paths } = surveyed;
        let mut flags = screened.flags().to_vec();
        flags.extend(self.surprises_in_reply(request, &overview));
        self.store_file_names(request.id, &overview, &paths);
        self.amend_transfer(request.id, |transfer| transfer.overview = Some(overview));
        if let Some(message) = request.given().cloned() {
            self.submit_to_agent(request.id, ToAgent { peer: request.peer, message }, flags);
        }
    }

    pub(super) fn record_landing(&mut self, id: RequestId, landed: SavedFiles) {
        self.amend_transfer(id, |transfer| transfer.landed = Some(landed));
        self.end(id, Ending::Done);
    }

    /// A call that is retried gives the same request. A finished one does not: the file may differ.
    fn ask_about_files(
        &mut self,
        peer: Option<&str>,
        kind: Kind,
        message: impl Fn(RequestId) -> Message,
    ) -> Result<RequestId, Problem> {
        let (peer, id) = (self.peer_named(peer)?, RequestId::random());
        if !message(id).is_within_limits() {
            return Err(Problem::BadFileText);
        }
        if let Some(same) = self.open_like((kind, peer), |it| it.asked() == Some(&message(it.id))) {
            return Ok(same);
        }
        self.check_room_to_ask(peer)?;
        self.transact(|this| {
            this.open_request(id, (kind, Direction::Outgoing), peer, None);
            this.amend_transfer(id, |transfer| transfer.asked = Some(message(id)));
            this.submit_to_peer(id, ToPeer::new(peer, message(id)), Vec::new());
            Ok(id)
        })
    }
}

impl Request {
    pub(super) fn is_recalled(&self) -> bool {
        self.stage == Stage::WithTheirPerson && !self.sends_files() && self.summary().is_some()
    }
}
