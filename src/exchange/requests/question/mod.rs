//! A question and its answer, on the asking and on the answering computer.

mod answer;

use std::time::Duration;

pub use answer::reply;
pub(crate) use answer::{Answer, receive_answer, show_answer_to_agent, submit_answer};
use drawbridge_checkpoint::{Cleared, ToAgent, ToPeer};
use drawbridge_model::wire::{AckStatus, Message, MessageKind};
use drawbridge_model::{Problem, PublicKey, RequestId, RequestState, Text};

use crate::requests::kind::{RequestKind, Transitions};
use crate::requests::request::Request;
use crate::requests::stage::Ending;
use crate::requests::{
    Body, BodyRecord, Direction, Kind, SessionId, archive, clearing, lifecycle, opening, task,
};
use crate::runs::RunPermissions;
use crate::views::content::AgentContent;
use crate::views::history::HistoryDetails;
use crate::{State, Transaction};

/// For this long after a question has ended, the same question is taken to be a retry of the call.
const RETRY_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Default)]
pub(crate) struct Question {
    text: Option<Text>,
    answer: Option<Answer>,
    about_task: Option<RequestId>,
    /// How many agents in a row have asked a question on reading one. A touch resets it.
    forwards: u8,
}

pub struct NewQuestion {
    pub text: Text,
    /// One of this computer's tasks.
    pub about_task: Option<RequestId>,
    /// The MCP connection that asks, which may be forwarding a question that it has read.
    pub session: Option<SessionId>,
}

/// A call that is retried gives the same request, and so makes no second card.
pub fn ask(
    tx: &mut Transaction,
    peer: Option<&str>,
    question: NewQuestion,
) -> Result<RequestId, Problem> {
    let peer = match question.about_task {
        Some(task) => task::worker_of(tx, task, peer)?,
        None => opening::peer_named(tx, peer)?,
    };
    if let Some(earlier) = find_retried(tx, peer, &question) {
        return Ok(earlier);
    }
    let NewQuestion { text, about_task, session } = question;
    let id = RequestId::random();
    let body = Question { text: Some(text.clone()), about_task, ..Question::default() };
    opening::create_outgoing(tx, id, peer, Body::Question(body))?;
    let forwards = session.and_then(|session| tx.leases.forwards(session, tx.now));
    let message = Message::Question { id, text, about: about_task, forwards };
    clearing::submit_to_peer(tx, id, ToPeer::new(peer, message));
    Ok(id)
}

pub(crate) fn receive(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    text: Text,
    about: Option<RequestId>,
    forwards: Option<u8>,
) -> Result<AckStatus, Problem> {
    opening::receive(tx, peer, id, Body::Question(Question::default()), |tx| {
        // It is about a task only if this peer gave that task and the person approved it.
        let task = about.map(|task| archive::find(tx, task)).transpose()?.flatten();
        let task = task
            .filter(|task| task.is(Kind::Task, Direction::Incoming, peer) && task.reached_agent);
        let about = task.map(|task| task.id);
        lifecycle::update_body(tx, id, |question: &mut Question| {
            question.text = Some(text.clone());
            question.about_task = about;
            question.forwards = forwards.unwrap_or(0);
        });
        let message = Message::Question { id, text, about, forwards };
        clearing::submit_to_agent(tx, id, ToAgent::new(peer, message));
        Ok(())
    })
}

/// How many agents have forwarded it. This is 0 for any other kind of request.
pub(crate) fn forwards(request: &Request) -> u8 {
    request.body_as::<Question>().map_or(0, |question| question.forwards)
}

/// The peer's question, for the second check.
pub(crate) fn as_message(request: &Request) -> Option<Message> {
    let question = request.body_as::<Question>()?;
    let text = question.text.clone()?;
    Some(Message::Question { id: request.id, text, about: question.about_task, forwards: None })
}

fn find_retried(state: &State, peer: PublicKey, new: &NewQuestion) -> Option<RequestId> {
    let is_recent = |request: &Request| {
        let is_worth_asking_again = request.state() == RequestState::Cancelled
            || matches!(request.ending(), Some(Ending::RunFailed(_) | Ending::LostThere));
        request.is_open()
            || (!is_worth_asking_again && state.now.is_within(RETRY_TIME, request.updated))
    };
    let earlier = state.requests.iter().find(|request| {
        request.is(Kind::Question, Direction::Outgoing, peer)
            && is_recent(request)
            && request.body().text() == Some(&new.text)
            && request.body().related_task() == new.about_task
    });
    earlier.map(|request| request.id)
}

fn hand_to_agent(tx: &mut Transaction, id: RequestId, cleared: Cleared<ToAgent>) {
    if cleared.is_by_touch() {
        lifecycle::update_body(tx, id, |question: &mut Question| question.forwards = 0);
    }
    clearing::default_hand_to_agent(tx, id, cleared);
}

impl From<BodyRecord> for Question {
    fn from(record: BodyRecord) -> Self {
        Self {
            text: record.question,
            answer: record.answer,
            about_task: record.about,
            forwards: record.forwards,
        }
    }
}

impl RequestKind for Question {
    fn kind(&self) -> Kind {
        Kind::Question
    }

    fn opening_message(&self) -> Option<MessageKind> {
        Some(MessageKind::Question)
    }

    fn to_record(&self) -> BodyRecord {
        BodyRecord {
            question: self.text.clone(),
            answer: self.answer.clone(),
            about: self.about_task,
            forwards: self.forwards,
            ..BodyRecord::default()
        }
    }

    fn text(&self) -> Option<&Text> {
        self.text.as_ref()
    }

    fn has_reply(&self) -> bool {
        self.answer.is_some()
    }

    fn related_task(&self) -> Option<RequestId> {
        self.about_task
    }

    fn transitions(&self) -> Transitions {
        Transitions { hand_to_agent, ..Transitions::DEFAULT }
    }

    fn wakes_agent(&self, request: &Request, state: &State) -> bool {
        RunPermissions::for_peer(state, request.peer).is_some()
    }

    fn replace_sent_text(&mut self, message: &Message) {
        match message {
            Message::Question { text, .. } => self.text = Some(text.clone()),
            _ => self.answer = Answer::in_message(message).or(self.answer.take()),
        }
    }

    fn noun(&self) -> &'static str {
        "question"
    }

    fn show_agent(
        &self,
        _: &Request,
        _: &State,
        cleared: Option<&Cleared<ToAgent>>,
        content: &mut AgentContent,
    ) {
        let Some(cleared) = cleared else { return };
        match cleared.item().message() {
            Message::Question { .. } => content.add_main_text("question", cleared),
            _ => show_answer_to_agent(cleared, content),
        }
    }

    fn show_in_history(&self, _: &Request, _: &State, view: &mut HistoryDetails) {
        self.answer.iter().for_each(|answer| answer.show_in_history(view));
    }

    fn searchable_texts(&self) -> Vec<&str> {
        self.title().into_iter().chain(self.answer.iter().flat_map(Answer::texts)).collect()
    }
}
