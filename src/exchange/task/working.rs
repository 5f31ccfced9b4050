//! The computer that does a task, until its agent has finished.

use drawbridge_checkpoint::{ToAgent, ToPeer};
use drawbridge_model::limits::MAX_TASK_QUESTIONS;
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Problem, PublicKey, RequestId, TaskStatus, Text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RemarkKind;
use crate::Exchange;
use crate::request::{Direction, Request, Stage};
use crate::waking::Speaker;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Completion {
    Done,
    Failed,
    NeedsInput,
}

impl Exchange {
    /// A call that is retried changes nothing.
    pub fn complete_task(
        &mut self,
        (speaker, id): (Speaker, RequestId),
        completion: Completion,
        text: Text,
    ) -> Result<(), Problem> {
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        let task = request.task_going(Direction::Incoming).ok_or(Problem::TaskNotInInbox)?;
        let (kind, status) = match completion {
            Completion::Done => (RemarkKind::Summary, Some(TaskStatus::Done)),
            Completion::Failed => (RemarkKind::Summary, Some(TaskStatus::Failed)),
            Completion::NeedsInput => (RemarkKind::Question, None),
        };
        if !self.is_with(&request, speaker) {
            return match task.last(kind) == Some(&text) {
                true => Ok(()),
                false => Err(self.why_not_at_work(&request)),
            };
        }
        self.transact(|this| {
            this.note_reply(id);
            match status {
                Some(status) => this.conclude(id, (status, None), Some(text)),
                None => this.ask_for_input(&request, task.asked + 1, text)?,
            }
            Ok(())
        })
    }

    pub(super) fn why_not_at_work(&self, request: &Request) -> Problem {
        match request.is_open() {
            true => Problem::TaskNotInInbox,
            false => Problem::AlreadyOver(self.sentence(request)),
        }
    }

    fn ask_for_input(&mut self, request: &Request, turn: u32, text: Text) -> Result<(), Problem> {
        let (id, now) = (request.id, self.now);
        let message = Message::TaskQuestion { id, turn, text: text.clone() };
        if !message.is_within_limits() {
            return Err(Problem::RemarkTooLong);
        } else if turn > MAX_TASK_QUESTIONS {
            return Err(Problem::TooManyQuestions);
        }
        self.amend_task(id, |task| {
            task.asked = turn;
            task.say(RemarkKind::Question, text, now);
        });
        self.submit_to_peer(id, ToPeer::new(request.peer, message), Vec::new());
        Ok(())
    }

    /// The task's approval covers a reply only to a question that has left.
    pub(crate) fn receive_task_reply(
        &mut self,
        (peer, id): (PublicKey, RequestId),
        turn: u32,
        text: Text,
    ) -> AckStatus {
        let request = self.requests.get(id).filter(|request| request.peer == peer);
        match request.and_then(|it| Some((it, it.task_going(Direction::Incoming)?))) {
            Some((request, task)) if (1..=task.replied).contains(&turn) => {
                return AckStatus::Stored { state: request.progress() };
            }
            Some((request, task))
                if turn == task.asked
                    && task.awaits_reply()
                    && matches!(request.stage, Stage::NeedsInput | Stage::Queued) => {}
            _ => return AckStatus::Refused,
        }
        let now = self.now;
        self.amend_task(id, |task| {
            task.replied = turn;
            task.say(RemarkKind::Reply, text.clone(), now);
        });
        let message = Message::TaskReply { id, turn, text };
        self.submit_to_agent(id, ToAgent { peer, message }, Vec::new());
        self.receipt_for(id)
    }
}
