//! A question and its answer, on the asking and on the answering computer.

use std::time::Duration;

use drawbridge_checkpoint::{ToAgent, ToPeer};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Problem, PublicKey, RequestId, RequestState, Sources, Text};

use super::request::{Answer, Direction, Ending, Kind, Request, Stage};
use super::{Exchange, SessionId, Speaker};

/// For how long after a request's end the same question is taken for a retry.
const RETRY_TIME: Duration = Duration::from_secs(120);

pub struct Question {
    pub text: Text,
    /// One of this computer's tasks.
    pub about: Option<RequestId>,
    /// The connection that asks, which may be passing on what it has read.
    pub session: Option<SessionId>,
}

impl Exchange {
    /// A call that is retried gives the same request, and so makes no second card.
    pub fn ask(&mut self, peer: Option<&str>, question: Question) -> Result<RequestId, Problem> {
        let Question { text, about, session } = question;
        let peer = match about {
            Some(task) => self.worker_of(task, peer)?,
            None => self.peer_named(peer)?,
        };
        let mine = self.requests.iter().filter(|r| r.is(Kind::Question, Direction::Outgoing, peer));
        let is_recent = |request: &&Request| {
            request.is_open()
                || (!matches!(request.stage, Stage::Over(Ending::RunFailed(_) | Ending::LostThere))
                    && request.state() != RequestState::Cancelled
                    && self.now.is_within(RETRY_TIME, request.updated))
        };
        let is_same = |it: &&Request| it.question.as_ref() == Some(&text) && it.about == about;
        if let Some(same) = mine.filter(is_recent).find(is_same) {
            return Ok(same.id);
        }
        self.check_room_to_ask(peer)?;
        let id = RequestId::random();
        self.transact(|this| {
            this.open_request(id, (Kind::Question, Direction::Outgoing), peer, Some(text.clone()));
            this.amend(id, |request| request.about = about);
            let forwards = session.and_then(|session| this.leases.forwards(session, this.now));
            let message = Message::Question { id, text, about, forwards };
            this.submit_to_peer(id, ToPeer::new(peer, message), Vec::new());
            Ok(id)
        })
    }

    pub fn reply(
        &mut self,
        (speaker, id): (Speaker, RequestId),
        text: Text,
        sources: Sources,
    ) -> Result<(), Problem> {
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        if request.task_going(Direction::Incoming).is_some() {
            return Err(Problem::IsATask);
        } else if !request.takes_an_answer(Direction::Incoming) {
            return Err(Problem::NotInInbox);
        }
        let answer = Answer { text: text.clone(), sources: sources.clone() };
        match request.stage {
            _ if self.is_with(&request, speaker) => self.transact(|this| {
                this.submit_answer(&request, text, sources);
                Ok(())
            }),
            _ if request.answer == Some(answer) => Ok(()),
            Stage::Over(_) => Err(Problem::AlreadyOver(self.sentence(&request))),
            _ if request.has_reply() => Err(Problem::AlreadyAnswered),
            _ => Err(Problem::NotInInbox),
        }
    }

    pub(super) fn submit_answer(&mut self, request: &Request, text: Text, sources: Sources) {
        let (id, answer) = (request.id, Answer { text: text.clone(), sources: sources.clone() });
        self.note_reply(id);
        self.amend(id, |request| request.answer = Some(answer));
        let message = Message::Answer { id, text, sources };
        self.submit_to_peer(id, ToPeer::new(request.peer, message), Vec::new());
    }

    /// A question is about a task only if this peer gave it and the person approved it.
    pub(super) fn receive_question(
        &mut self,
        peer: PublicKey,
        message: Message,
    ) -> Result<(), Problem> {
        let Message::Question { id, text, about, forwards } = message else { return Ok(()) };
        let task = about.map(|task| self.find(task)).transpose()?.flatten();
        let task = task.filter(|it| it.is(Kind::Task, Direction::Incoming, peer) && it.handed_over);
        let about = task.map(|task| task.id);
        self.amend(id, |request| {
            request.question = Some(text.clone());
            (request.about, request.forwards) = (about, forwards.unwrap_or(0));
        });
        let message = Message::Question { id, text, about, forwards };
        self.submit_to_agent(id, ToAgent { peer, message }, Vec::new());
        Ok(())
    }

    pub(super) fn receive_answer(
        &mut self,
        peer: PublicKey,
        id: RequestId,
        text: Text,
        sources: Sources,
    ) -> Result<AckStatus, Problem> {
        let asked = |request: &Request| {
            request.takes_an_answer(Direction::Outgoing) && request.peer == peer && request.offered
        };
        match self.find(id)?.filter(asked) {
            Some(request) if request.answer.is_some() => return Ok(AckStatus::STORED),
            Some(request) if request.is_open() && !request.has_reply() => {}
            _ => return Ok(AckStatus::Refused),
        }
        self.checkpoint.withdraw(id);
        let answer = Answer { text: text.clone(), sources: sources.clone() };
        self.amend(id, |request| request.answer = Some(answer));
        let message = Message::Answer { id, text, sources };
        self.submit_to_agent(id, ToAgent { peer, message }, Vec::new());
        Ok(AckStatus::STORED)
    }
}

impl Request {
    /// A file request can be answered in words too, when there is no such file.
    fn takes_an_answer(&self, direction: Direction) -> bool {
        matches!(self.kind, Kind::Question | Kind::File) && self.direction == direction
    }
}
