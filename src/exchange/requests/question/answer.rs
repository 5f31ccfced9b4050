//! An answer in words. It replies to a question, or to a file request when there is no such file.

use drawbridge_checkpoint::{Cleared, ToAgent, ToPeer};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Problem, PublicKey, RequestId, SourceCheck, Sources, Text};
use serde::{Deserialize, Serialize};

use super::Question;
use crate::requests::files::Transfer;
use crate::requests::request::Request;
use crate::requests::stage::Stage;
use crate::requests::{Direction, Kind, archive, clearing, lifecycle};
use crate::runs::Speaker;
use crate::views::content::AgentContent;
use crate::views::history::HistoryDetails;
use crate::{Transaction, runs};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub text: Text,
    pub sources: Sources,
    /// One for each source, unless the answering node checked none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<SourceCheck>,
}

#[derive(Serialize)]
struct CheckedSource {
    source: Text,
    #[serde(flatten)]
    check: SourceCheck,
}

impl Answer {
    pub fn without_sources(text: Text) -> Self {
        Self { text, sources: Sources::default(), checks: Vec::new() }
    }

    pub(crate) fn in_message(message: &Message) -> Option<Self> {
        let Message::Answer { text, sources, checks, .. } = message.clone() else { return None };
        Some(Self { text, sources, checks })
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        [&self.text].into_iter().chain(self.sources.iter()).map(Text::as_str)
    }

    pub(crate) fn show_in_history(&self, view: &mut HistoryDetails) {
        view.answer = Some(self.text.clone());
        view.sources = self.sources.clone();
        view.source_checks = self.checks.clone();
    }

    fn into_message(self, id: RequestId) -> Message {
        Message::Answer { id, text: self.text, sources: self.sources, checks: self.checks }
    }
}

/// An agent answers a request that it was given. A call that is retried changes nothing.
pub fn reply(
    tx: &mut Transaction,
    speaker: Speaker,
    id: RequestId,
    answer: Answer,
) -> Result<(), Problem> {
    let request = archive::require(tx, id)?;
    if request.direction == Direction::Incoming && request.kind() == Kind::Task {
        return Err(Problem::IsATask);
    } else if request.direction != Direction::Incoming || !takes_an_answer(&request) {
        return Err(Problem::NotInInbox);
    }
    if speaker.may_answer(&request) {
        submit_answer(tx, &request, answer);
        Ok(())
    } else if answer_of(&request).is_some_and(|given| given.texts().eq(answer.texts())) {
        Ok(())
    } else if !request.is_open() {
        Err(lifecycle::already_over(tx, &request))
    } else if request.has_reply() {
        Err(Problem::AlreadyAnswered)
    } else {
        Err(Problem::NotInInbox)
    }
}

pub(crate) fn submit_answer(tx: &mut Transaction, request: &Request, answer: Answer) {
    let id = request.id;
    runs::note_reply(tx, id);
    store_answer(tx, id, &answer);
    let item = ToPeer::new(request.peer, answer.into_message(id));
    clearing::submit_to_peer(tx, id, item.as_answer_to(request.for_agent.as_ref()));
}

/// The message for an answer that the person typed. `None` unless the request waits for them or for
/// their own agent.
pub(crate) fn typed_answer_to(request: &Request, text: Text) -> Option<Message> {
    let is_due = request.direction == Direction::Incoming
        && takes_an_answer(request)
        && matches!(request.stage, Stage::AwaitingApproval | Stage::InInbox);
    is_due.then(|| Answer::without_sources(text).into_message(request.id))
}

/// Records an answer that the person typed, which their touch has cleared already.
pub(crate) fn record_answer(tx: &mut Transaction, id: RequestId, message: &Message) {
    runs::note_reply(tx, id);
    Answer::in_message(message).iter().for_each(|answer| store_answer(tx, id, answer));
}

pub(crate) fn receive_answer(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    answer: Answer,
) -> Result<AckStatus, Problem> {
    let asked = archive::find(tx, id)?.filter(|request| {
        request.peer == peer
            && request.direction == Direction::Outgoing
            && request.was_sent
            && takes_an_answer(request)
    });
    match asked {
        Some(request) if answer_of(&request).is_some() => return Ok(AckStatus::STORED),
        Some(request) if request.is_open() && !request.has_reply() => {}
        _ => return Ok(AckStatus::Refused),
    }
    tx.checkpoint.withdraw(id);
    store_answer(tx, id, &answer);
    clearing::submit_to_agent(tx, id, ToAgent::new(peer, answer.into_message(id)));
    Ok(AckStatus::STORED)
}

/// Adds an answer and its sources to a tool's result. Does nothing for any other message.
pub(crate) fn show_answer_to_agent(cleared: &Cleared<ToAgent>, content: &mut AgentContent) {
    if let Message::Answer { checks, .. } = cleared.item().message() {
        if !checks.is_empty() {
            content.add_field("source_checks", cleared, checked_sources);
        }
        content.add_field("sources", cleared, |message| {
            Answer::in_message(message).map(|answer| answer.sources)
        });
        content.add_main_text("answer", cleared);
    }
}

fn checked_sources(message: &Message) -> Vec<CheckedSource> {
    let Some(Answer { sources, checks, .. }) = Answer::in_message(message) else {
        return Vec::new();
    };
    let all =
        sources.iter().cloned().zip(checks).map(|(source, check)| CheckedSource { source, check });
    all.filter(|source| source.check != SourceCheck::NotChecked).collect()
}

fn takes_an_answer(request: &Request) -> bool {
    matches!(request.kind(), Kind::Question | Kind::File)
}

fn answer_of(request: &Request) -> Option<&Answer> {
    match request.body_as::<Question>() {
        Some(question) => question.answer.as_ref(),
        None => request.body_as::<Transfer>()?.answer.as_ref(),
    }
}

fn store_answer(tx: &mut Transaction, id: RequestId, answer: &Answer) {
    lifecycle::update_body(tx, id, |question: &mut Question| {
        question.answer = Some(answer.clone())
    });
    lifecycle::update_body(tx, id, |transfer: &mut Transfer| {
        transfer.answer = Some(answer.clone())
    });
}
