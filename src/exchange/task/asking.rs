//! The computer that gives a task.

use drawbridge_checkpoint::{ToAgent, ToPeer};
use drawbridge_model::limits::MAX_TASK_QUESTIONS;
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Problem, PublicKey, RequestId, TaskReceipt, Text};

use super::{RemarkKind, Task};
use crate::Exchange;
use crate::request::{Direction, Ending, Kind, Request, Stage};

impl Exchange {
    /// A call that is retried gives the same request.
    pub fn request_task(&mut self, peer: Option<&str>, text: Text) -> Result<RequestId, Problem> {
        let peer = self.peer_named(peer)?;
        let is_same = |request: &Request| request.question.as_ref() == Some(&text);
        if let Some(id) = self.open_like((Kind::Task, peer), is_same) {
            return Ok(id);
        }
        self.check_room_to_ask(peer)?;
        let id = RequestId::random();
        self.transact(|this| {
            this.open_request(id, (Kind::Task, Direction::Outgoing), peer, Some(text.clone()));
            this.submit_to_peer(id, ToPeer::new(peer, Message::Task { id, text }), Vec::new());
            Ok(id)
        })
    }

    pub fn reply_to_task(&mut self, id: RequestId, text: Text) -> Result<(), Problem> {
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        let task = request.task_going(Direction::Outgoing).ok_or(Problem::NotYourTask)?;
        let message = Message::TaskReply { id, turn: task.asked, text: text.clone() };
        match request.stage {
            _ if !message.is_within_limits() => Err(Problem::RemarkTooLong),
            Stage::NeedsInput => self.transact(|this| {
                let now = this.now;
                this.amend(id, |request| (request.for_agent, request.unread) = (None, false));
                this.amend_task(id, |task| {
                    task.replied = task.asked;
                    task.say(RemarkKind::Reply, text, now);
                });
                let reply =
                    ToPeer { in_task: task.sent_by_touch, ..ToPeer::new(request.peer, message) };
                this.submit_to_peer(id, reply, Vec::new());
                Ok(())
            }),
            _ if task.last(RemarkKind::Reply) == Some(&text) => Ok(()),
            Stage::Over(_) => Err(Problem::AlreadyOver(self.sentence(&request))),
            _ => Err(Problem::NoQuestionAsked),
        }
    }

    /// Whom a question about this task goes to.
    pub(crate) fn worker_of(
        &self,
        task: RequestId,
        typed: Option<&str>,
    ) -> Result<PublicKey, Problem> {
        let request = self.find(task)?.filter(|it| it.task_going(Direction::Outgoing).is_some());
        let worker = request.ok_or(Problem::NotYourTask)?.peer;
        match typed.filter(|typed| !typed.trim().is_empty()) {
            Some(_) if self.peer_named(typed)? != worker => Err(Problem::NotYourTask),
            _ => self.checkpoint.peer(worker).map(|peer| peer.key).ok_or(Problem::NotPaired),
        }
    }

    pub(crate) fn receive_task_question(
        &mut self,
        (peer, id): (PublicKey, RequestId),
        turn: u32,
        text: Text,
    ) -> AckStatus {
        match self.task_with(peer, id) {
            Some((_, task)) if turn <= task.asked => return AckStatus::STORED,
            // A question that comes before the last reply has left would withdraw that reply's card.
            Some((request, task))
                if turn == task.asked + 1
                    && turn <= MAX_TASK_QUESTIONS
                    && request.is_with_the_worker() => {}
            _ => return AckStatus::Refused,
        }
        let now = self.now;
        self.checkpoint.withdraw(id);
        self.amend_task(id, |task| {
            task.asked = turn;
            task.say(RemarkKind::Question, text.clone(), now);
        });
        let message = Message::TaskQuestion { id, turn, text };
        self.submit_to_agent(id, ToAgent { peer, message }, Vec::new());
        AckStatus::STORED
    }

    /// It can come at any stage, since the worker may have moved on from a question.
    pub(crate) fn receive_task_result(
        &mut self,
        (peer, id): (PublicKey, RequestId),
        summary: Option<Text>,
        receipt: Box<TaskReceipt>,
    ) -> Result<AckStatus, Problem> {
        let has_result =
            |it: &Request| it.is(Kind::Task, Direction::Outgoing, peer) && it.has_reply();
        if self.find(id)?.as_ref().is_some_and(has_result) {
            return Ok(AckStatus::STORED);
        }
        let Some(text) = self.task_with(peer, id).and_then(|(it, _)| it.question.as_ref()) else {
            return Ok(AckStatus::Refused);
        };
        if !receipt.is_for(id, text, self.own_key, peer) {
            self.end(id, Ending::BadReceipt);
            return Ok(AckStatus::Refused);
        }
        let now = self.now;
        self.checkpoint.withdraw(id);
        self.amend(id, |request| request.unread = false);
        self.amend_task(id, |task| {
            task.receipt = Some((*receipt).clone());
            summary.iter().for_each(|text| task.say(RemarkKind::Summary, text.clone(), now));
        });
        let message = Message::TaskResult { id, summary, receipt };
        self.submit_to_agent(id, ToAgent { peer, message }, Vec::new());
        Ok(AckStatus::STORED)
    }

    /// An open task that this peer may have been sent, and has given no result for.
    pub(super) fn task_with(&self, peer: PublicKey, id: RequestId) -> Option<(&Request, &Task)> {
        let request = self.requests.get(id).filter(|request| {
            request.peer == peer && request.offered && request.is_open() && !request.has_reply()
        })?;
        Some((request, request.task_going(Direction::Outgoing)?))
    }
}

impl Request {
    /// False while the worker's question, or the reply to it, is still on this computer.
    pub fn is_with_the_worker(&self) -> bool {
        !matches!(self.stage, Stage::NeedsInput | Stage::AnswerHeld)
    }
}
