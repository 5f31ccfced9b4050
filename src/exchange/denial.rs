//! Denying a request, and the note that a denial can carry.

use drawbridge_checkpoint::{Cleared, Crossing, ToAgent, ToPeer};
use drawbridge_model::wire::Message;
use drawbridge_model::{Problem, PublicKey, RequestId, Text};
use serde::Serialize;

use super::Exchange;
use super::request::{Direction, Ending, Kind, Request, Stage};

/// Who reads a denial's note: whoever made the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reader {
    Peer,
    Agent,
}

impl Exchange {
    /// Stops any open request. It gives nothing away, so it needs no touch.
    pub fn deny(&mut self, id: RequestId) -> Result<String, Problem> {
        let deny_card = |this: &mut Self| {
            Ok(this
                .deny_note(id)
                .or_else(|| this.deny_action(id))
                .or_else(|| this.deny_decision(id)))
        };
        if let Some(message) = self.transact(deny_card)? {
            return Ok(message);
        }
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        let ending = match (request.stage, request.direction) {
            (Stage::Over(_), _) => return Err(Problem::AlreadyOver(self.sentence(&request))),
            (Stage::Applying, _) => return Err(Problem::CardChanged),
            (Stage::Moving, _) => Ending::CancelledHere,
            _ if request.leave_to_serve().is_some() => Ending::CancelledHere,
            (Stage::Held | Stage::AnswerHeld, _) | (_, Direction::Incoming) => Ending::DeniedHere,
            (_, Direction::Outgoing) => Ending::CancelledHere,
        };
        self.transact(|this| {
            this.end(id, ending);
            Ok(this.requests.get(id).map(|request| this.sentence(request)).unwrap_or_default())
        })
    }

    /// `None` for a card that is no request between the two computers.
    pub(super) fn reader_of_note(&self, card: RequestId) -> Option<Reader> {
        match self.requests.get(card).filter(|request| !request.is_local())?.direction {
            Direction::Incoming => Some(Reader::Peer),
            Direction::Outgoing => Some(Reader::Agent),
        }
    }

    pub(super) fn deny_with_note(&mut self, id: RequestId, denial: Cleared<ToPeer>) {
        let Message::Progress { note, .. } = &denial.item().message else { return };
        self.amend(id, |request| request.denial_note = note.clone());
        self.end(id, Ending::DeniedHere);
        if self.reader_of_note(id) == Some(Reader::Peer) {
            self.outbox.remove_about(id);
            self.outbox.push(denial, self.now);
        }
    }

    /// The peer's node screens the note as this one would, so the person can be told beforehand.
    pub(super) fn what_becomes_of_note(&self, id: RequestId, denial: &ToPeer) -> String {
        let peer = self.checkpoint.name_of(denial.peer);
        let going = match self.links.link_to(denial.peer) {
            _ if self.checkpoint.is_paused() => format!("goes to {peer} once you resume"),
            Some(_) => format!("is on its way to {peer}"),
            None => format!("goes to {peer} when it is back online"),
        };
        let as_received = ToAgent { peer: self.own_key, message: denial.message.clone() };
        let readers = if self.requests.get(id).is_some_and(|request| request.kind == Kind::Offer) {
            " Only the person there can read it, not their agent."
        } else if !as_received.flags().is_empty() {
            " Its words look like a request for a secret or an order, so it will be kept from the \
             agent there. Only the person can read it."
        } else {
            ""
        };
        format!("Denied. Your note {going}.{readers}")
    }

    /// The request is over, so a flagged note makes no card: it is only kept from the agent.
    pub(super) fn receive_denial_note(
        &mut self,
        (peer, id): (PublicKey, RequestId),
        message: Message,
    ) {
        let Message::Progress { note: Some(note), .. } = &message else { return };
        let is_awaited = |it: &Request| {
            (it.peer, it.direction, it.stage)
                == (peer, Direction::Outgoing, Stage::Over(Ending::DeniedThere))
                && it.denial_note.is_none()
        };
        let Some(kind) = self.requests.get(id).filter(|it| is_awaited(it)).map(|it| it.kind) else {
            return;
        };
        self.amend(id, |request| request.denial_note = Some(note.clone()));
        // An offer asks for no words, and a woken agent may have made it at the peer's wish.
        if kind != Kind::Offer {
            match self.checkpoint.clear_by_rule(ToAgent { peer, message }) {
                Ok(cleared) => {
                    return self.amend(id, |request| request.for_agent = Some(cleared.to_stored()));
                }
                Err(flags) => self.record_flags(id, &flags),
            }
        }
        let name = self.checkpoint.name_of(peer);
        self.warn_about(
            id,
            format!(
                "{name} declined with a note. Your agent does not get it, but History shows it."
            ),
        );
    }
}

impl Request {
    /// What the person here wrote for their own agent, with a touch.
    pub(super) fn note_for_own_agent(&self) -> Option<Text> {
        let is_own =
            (self.direction, self.stage) == (Direction::Outgoing, Stage::Over(Ending::DeniedHere));
        self.denial_note.clone().filter(|_| is_own)
    }
}
