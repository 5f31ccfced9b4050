//! A question and its answer, on the asking and on the answering computer.

mod answer;
mod typed;

use std::time::Duration;

pub use answer::{Answer, reply};
pub(crate) use answer::{
    receive_answer, record_answer, show_answer_to_agent, submit_answer, typed_answer_to,
};
use drawbridge_checkpoint::{Cleared, ToAgent};
use drawbridge_model::wire::{AckStatus, Message, MessageKind};
use drawbridge_model::{Problem, PublicKey, RequestDetails, RequestId, RequestState, Text};
pub use typed::ask_typed;
pub(crate) use typed::record_typed;

use crate::requests::context::NewDetails;
use crate::requests::kind::{RequestKind, Transitions};
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;
use crate::requests::{
    Body, BodyRecord, Direction, Kind, SessionId, archive, clearing, context, lifecycle, opening,
    task,
};
use crate::runs::RunPermissions;
use crate::views::content::AgentContent;
use crate::views::history::HistoryDetails;
use crate::{State, Transaction, projects};

/// For this long after a question has ended, the same question is taken to be a retry of the call.
const RETRY_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Default)]
pub(crate) struct Question {
    text: Option<Text>,
    answer: Option<Answer>,
    about_task: Option<RequestId>,
    /// How many agents in a row have asked a question after reading one. A touch resets the count.
    forwards: u8,
}

pub struct NewQuestion {
    pub text: Text,
    /// The task of this computer that the question is about.
    pub about_task: Option<RequestId>,
    /// The MCP connection that asks, which may be forwarding a question that it has read.
    pub session: Option<SessionId>,
    pub details: NewDetails,
}

/// Makes a question for a peer. A call that is retried gives the same request, and so makes no
/// second card.
pub fn ask(
    tx: &mut Transaction,
    peer: Option<&str>,
    question: NewQuestion,
) -> Result<RequestId, Problem> {
    let NewQuestion { text, mut about_task, session, details: mut new } = question;
    if let Some(earlier) = new.follow_up.map(|id| archive::require(tx, id)).transpose()? {
        // A question that follows a task is a question about that task, and so are those after it.
        let task = new.follow_up.take_if(|_| earlier.kind() == Kind::Task);
        about_task = about_task.or(task).or(earlier.body().related_task());
    }
    let peer = match about_task {
        Some(task) => task::worker_of(tx, task, peer)?,
        None => context::recipient(tx, peer, new.follow_up)?,
    };
    let details = new.to_send(tx, peer, Kind::Question)?;
    let body = Question { text: Some(text.clone()), about_task, ..Question::default() };
    if let Some(earlier) = find_retried(tx, peer, &body, &details) {
        return Ok(earlier);
    }
    let id = RequestId::random();
    opening::create_outgoing(tx, id, peer, Body::Question(body))?;
    let forwards = session.and_then(|session| tx.leases.forwards(session, tx.now));
    let message =
        Message::Question { id, text, about: about_task, forwards, details: details.into() };
    context::submit(tx, peer, message, new).map(|()| id)
}

pub(crate) fn receive(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    text: Text,
    about: Option<RequestId>,
    forwards: Option<u8>,
    details: RequestDetails,
) -> Result<AckStatus, Problem> {
    opening::receive(tx, peer, id, Body::Question(Question::default()), |tx| {
        // The question counts as being about a task only if this peer gave that task and the person
        // approved it.
        let task = about.map(|task| archive::find(tx, task)).transpose()?.flatten();
        let task = task
            .filter(|task| task.is(Kind::Task, Direction::Incoming, peer) && task.reached_agent);
        lifecycle::update_body(tx, id, |question: &mut Question| {
            question.text = Some(text);
            question.about_task = task.map(|task| task.id);
            question.forwards = forwards.unwrap_or(0);
        });
        context::accept(tx, id, details)
    })
}

/// How many agents have forwarded the question. This is 0 for any other kind of request.
pub(crate) fn forwards(request: &Request) -> u8 {
    request.body_as::<Question>().map_or(0, |question| question.forwards)
}

fn find_retried(
    state: &State,
    peer: PublicKey,
    new: &Question,
    details: &RequestDetails,
) -> Option<RequestId> {
    let is_recent = |request: &Request| {
        let is_worth_asking_again = request.state() == RequestState::Cancelled
            || matches!(request.ending(), Some(Ending::RunFailed(_) | Ending::LostThere));
        request.is_open()
            || (!is_worth_asking_again && state.now.is_within(RETRY_TIME, request.updated))
    };
    let earlier = state.requests.iter().find(|request| {
        request.is(Kind::Question, Direction::Outgoing, peer)
            && is_recent(request)
            && request.body().text() == new.text.as_ref()
            && request.body().related_task() == new.about_task
            && context::is_same(request, details)
    });
    earlier.map(|request| request.id)
}

fn hand_to_agent(tx: &mut Transaction, id: RequestId, cleared: Cleared<ToAgent>) {
    if cleared.is_by_touch() {
        lifecycle::update_body(tx, id, |question: &mut Question| question.forwards = 0);
    }
    if cleared.item().message().is_opening() {
        context::record_project(tx, id, &cleared);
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

    fn reply_text(&self) -> Option<&Text> {
        self.answer.as_ref().map(|answer| &answer.text)
    }

    fn as_message(&self, request: &Request) -> Option<Message> {
        Some(Message::Question {
            id: request.id,
            text: self.text.clone()?,
            about: self.about_task,
            forwards: Some(self.forwards).filter(|&forwards| forwards > 0),
            details: request.context.details.clone().into(),
        })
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
        let has_own_material =
            self.about_task.is_some() || !request.context.details.attachments.is_empty();
        let permissions = RunPermissions::for_peer(state, request.peer);
        permissions
            .is_some_and(|permissions| has_own_material || permissions.can_look_anything_up())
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

    /// Says why no agent is woken, if the reason is that there is no project.
    fn sentence(&self, request: &Request, situation: Situation) -> Option<String> {
        let Request { peer, peer_name, .. } = request;
        let state = situation.state;
        match request.stage {
            Stage::InPeerInbox
                if situation.peer_lists_projects(*peer) && projects::offers_none(state, *peer) =>
            {
                Some(format!(
                    "The question is in the inbox of the agent on {peer_name}, which has yet to answer. \
                 {peer_name} shares no project with you, and an agent is woken only for a shared project."
                ))
            }
            Stage::InInbox
                if RunPermissions::for_peer(state, *peer).is_some()
                    && !self.wakes_agent(request, state) =>
            {
                Some(format!(
                    "The question from {peer_name} is in your agent's inbox. No agent was woken, because you \
                 share no project with {peer_name}. You can share one on the Projects page."
                ))
            }
            _ => None,
        }
    }

    fn show_agent(
        &self,
        request: &Request,
        _: &State,
        cleared: Option<&Cleared<ToAgent>>,
        content: &mut AgentContent,
    ) {
        let Some(cleared) = cleared else { return };
        match cleared.item().message() {
            Message::Question { .. } => {
                context::show_agent(request, cleared, content);
                content.add_main_text("question", cleared);
            }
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
