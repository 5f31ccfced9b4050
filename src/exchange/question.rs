//! A question and its answer, on the asking and on the answering computer.

use std::time::Duration;

use super::Exchange;
use super::request::{Answer, Direction, Kind, Request, Stage};
use crate::checkpoint::{ToAgent, ToPeer};
use crate::model::wire::{Message, Receipt};
use crate::model::{Problem, PublicKey, RequestId, Sources, State, Text};

/// For how long after a request's end the same question is taken for a retry.
const RETRY_TIME: Duration = Duration::from_secs(120);

impl Exchange {
    /// A call that is retried gives the same request, and so makes no second card.
    pub fn ask(&mut self, peer: Option<&str>, text: Text) -> Result<RequestId, Problem> {
        let peer = self.peer_named(peer)?;
        let mine = self.requests.iter().filter(|r| r.is(Kind::Question, Direction::Outgoing, peer));
        let is_recent = |request: &&Request| {
            request.is_open()
                || (request.state() != State::Cancelled
                    && self.now.is_within(RETRY_TIME, request.updated))
        };
        if let Some(same) = mine.filter(is_recent).find(|r| r.question.as_ref() == Some(&text)) {
            return Ok(same.id);
        }
        self.check_room_to_ask(peer)?;
        let id = RequestId::random();
        self.transact(|this| {
            this.open_request(id, (Kind::Question, Direction::Outgoing), peer, Some(text.clone()));
            this.submit_to_peer(id, ToPeer::new(peer, Message::Question { id, text }), Vec::new());
            Ok(id)
        })
    }

    pub fn reply(&mut self, id: RequestId, text: Text, sources: Sources) -> Result<(), Problem> {
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        if !request.takes_an_answer(Direction::Incoming) {
            return Err(Problem::NotInInbox);
        }
        let answer = Answer { text: text.clone(), sources: sources.clone() };
        match request.stage {
            Stage::InInbox => self.transact(|this| {
                this.amend(id, |request| {
                    (request.answer, request.for_agent) = (Some(answer), None)
                });
                let message = Message::Answer { id, text, sources };
                this.submit_to_peer(id, ToPeer::new(request.peer, message), Vec::new());
                Ok(())
            }),
            _ if request.answer == Some(answer) => Ok(()),
            Stage::Over(_) => Err(Problem::AlreadyOver(self.sentence(&request))),
            _ if request.has_reply() => Err(Problem::AlreadyAnswered),
            _ => Err(Problem::NotInInbox),
        }
    }

    pub(super) fn receive_answer(
        &mut self,
        peer: PublicKey,
        id: RequestId,
        text: Text,
        sources: Sources,
    ) -> Result<Receipt, Problem> {
        let asked = |request: &Request| {
            request.takes_an_answer(Direction::Outgoing) && request.peer == peer && request.offered
        };
        match self.find(id)?.filter(asked) {
            Some(request) if request.answer.is_some() => return Ok(Receipt::STORED),
            Some(request) if request.is_open() && !request.has_reply() => {}
            _ => return Ok(Receipt::Refused),
        }
        self.checkpoint.withdraw(id);
        let answer = Answer { text: text.clone(), sources: sources.clone() };
        self.amend(id, |request| request.answer = Some(answer));
        let message = Message::Answer { id, text, sources };
        self.submit_to_agent(id, ToAgent { peer, message }, Vec::new());
        Ok(Receipt::STORED)
    }
}

impl Request {
    /// A file request can be answered in words too, when there is no such file.
    fn takes_an_answer(&self, direction: Direction) -> bool {
        matches!(self.kind, Kind::Question | Kind::File) && self.direction == direction
    }
}
