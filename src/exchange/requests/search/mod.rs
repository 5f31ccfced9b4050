//! A search of a peer's brain, on the asking and on the answering computer. No agent answers it: the
//! node does, from the decisions that may leave.

mod wording;

use std::time::Duration;

use drawbridge_checkpoint::{Card, Cleared, ToAgent, ToPeer};
use drawbridge_model::wire::{AckStatus, Message, MessageKind, Progress};
use drawbridge_model::{Problem, PublicKey, RecordedDecision, RequestId, Text, Timestamp};
use serde::{Deserialize, Serialize};

use crate::requests::kind::{RequestKind, Transitions};
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;
use crate::requests::{
    Body, BodyRecord, Direction, Kind, archive, clearing, lifecycle, opening, progress,
};
use crate::views::card::{CardDetails, marks_in};
use crate::views::content::AgentContent;
use crate::views::history::HistoryDetails;
use crate::{State, Transaction};

#[derive(Clone, Default)]
pub(crate) struct Search {
    query: Option<Text>,
    results: Option<SearchResults>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SearchResults {
    decisions: Vec<RecordedDecision>,
    /// If the results come from the copy on this computer: when that copy was last known to be up
    /// to date.
    copy_confirmed: Option<Timestamp>,
}

/// Makes a search of a peer's brain. Even a search of the local copy is subject to the Sending
/// rule, since that rule clears its results.
pub fn ask(tx: &mut Transaction, peer: Option<&str>, query: Text) -> Result<RequestId, Problem> {
    let peer = opening::peer_named(tx, peer)?;
    let id = RequestId::random();
    let message = Message::BrainSearch { id, query: query.clone() };
    if !message.is_within_limits() {
        return Err(Problem::BadQuery);
    }
    let is_same = |_: &Request, search: &Search| search.query.as_ref() == Some(&query);
    if let Some(earlier) = opening::find_repeated(tx, peer, is_same) {
        return Ok(earlier);
    }
    opening::create_outgoing(
        tx,
        id,
        peer,
        Body::Search(Search { query: Some(query), results: None }),
    )?;
    clearing::submit_to_peer(tx, id, ToPeer::new(peer, message));
    Ok(id)
}

/// Searches the copy of each peer's brain that this computer has, and returns those searches. No
/// search is created for a copy with no match, provided that a rule would have let the agent learn
/// that anyway.
pub fn ask_every_copy(tx: &mut Transaction, query: &Text) -> Result<Vec<RequestId>, Problem> {
    let message = Message::BrainSearch { id: RequestId::random(), query: query.clone() };
    if !message.is_within_limits() {
        return Err(Problem::BadQuery);
    } else if tx.is_paused() {
        return Err(Problem::Paused);
    }
    let is_worth_asking = |key| {
        let is_automatic =
            || tx.checkpoint.clear_by_rule(ToPeer::new(key, message.clone())).is_ok();
        tx.copies.status(key).is_some()
            && !(tx.copies.search(key, query).is_empty() && is_automatic())
    };
    let peers = tx.checkpoint.peers().iter().filter(|peer| is_worth_asking(peer.key));
    let names: Vec<_> = peers.map(|peer| peer.name.clone()).collect();
    names.iter().map(|name| ask(tx, Some(name.as_str()), query.clone())).collect()
}

pub(crate) fn receive(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    query: Text,
) -> Result<AckStatus, Problem> {
    opening::receive(tx, peer, id, Body::Search(Search::default()), |tx| {
        let results = search_own_brain(tx, peer, id, query);
        clearing::submit_to_peer(tx, id, results);
        Ok(())
    })
}

pub(crate) fn receive_results(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    decisions: Vec<RecordedDecision>,
) -> Result<AckStatus, Problem> {
    let asked = archive::find(tx, id)?
        .filter(|request| request.is(Kind::Search, Direction::Outgoing, peer) && request.was_sent);
    match asked {
        Some(request) if request.has_reply() => {}
        Some(request) if request.is_open() => {
            tx.checkpoint.withdraw(id);
            submit_results(tx, peer, id, SearchResults { decisions, copy_confirmed: None });
        }
        _ => return Ok(AckStatus::Refused),
    }
    Ok(AckStatus::STORED)
}

/// Runs again the searches whose results, waiting on a card or in the outbox, have a decision that
/// may no longer leave.
pub(crate) fn repeat_outdated(tx: &mut Transaction) {
    let checkpoint = &tx.checkpoint;
    let is_outdated = |request: &Request| {
        let mut queued = tx.outbox.items.iter().filter(|item| item.is_about(request.id));
        checkpoint.card(request.id).is_some_and(|card| checkpoint.refuses_card(card))
            || queued.any(|item| !checkpoint.allows(&item.clearance))
    };
    let outdated = tx.requests.iter().filter(|request| {
        request.kind() == Kind::Search
            && request.direction == Direction::Incoming
            && request.is_open()
            && is_outdated(request)
    });
    for request in outdated.cloned().collect::<Vec<_>>() {
        let id = request.id;
        tx.checkpoint.withdraw(id);
        let Some(query) = request.body().text().filter(|_| !clearing::is_forbidden(tx, id)) else {
            lifecycle::end(tx, id, Ending::Forbidden);
            continue;
        };
        let results = search_own_brain(tx, request.peer, id, query.clone());
        if request.stage == Stage::ReplyAwaitingApproval {
            // A looser rule releases no card, however its results change.
            tx.checkpoint.propose_item(id, results, tx.now);
        } else {
            clearing::submit_to_peer(tx, id, results);
        }
    }
}

/// For a search that the local copy answered: the time since that was known to be up to date.
pub(crate) fn copy_age(request: &Request, now: Timestamp) -> Option<Duration> {
    Some(now.since(request.body_as::<Search>()?.results.as_ref()?.copy_confirmed?))
}

fn search_own_brain(tx: &mut Transaction, peer: PublicKey, id: RequestId, query: Text) -> ToPeer {
    let results = tx.checkpoint.search_for(peer, id, &query);
    let decisions = results.message().decisions().to_vec();
    lifecycle::update_body(tx, id, |search: &mut Search| {
        search.query = Some(query);
        search.results = Some(SearchResults { decisions, copy_confirmed: None });
    });
    results
}

fn submit_results(tx: &mut Transaction, peer: PublicKey, id: RequestId, results: SearchResults) {
    let message = Message::BrainResults { id, decisions: results.decisions.clone() };
    lifecycle::update_body(tx, id, |search: &mut Search| search.results = Some(results));
    clearing::submit_to_agent(tx, id, ToAgent::new(peer, message));
}

/// If this computer has a copy of the peer's brain, that answers the search and nothing leaves.
fn send(tx: &mut Transaction, id: RequestId, cleared: Cleared<ToPeer>) {
    let peer = cleared.item().peer();
    // During a pause the search waits in the outbox, since what is found now could be withdrawn by
    // then.
    if let Message::BrainSearch { query, .. } = cleared.item().message()
        && let Some(copy) = tx.copies.status(peer).filter(|_| !tx.is_paused())
    {
        let decisions = tx.copies.search(peer, query);
        submit_results(
            tx,
            peer,
            id,
            SearchResults { decisions, copy_confirmed: Some(copy.confirmed) },
        );
    } else {
        clearing::default_send(tx, id, cleared);
    }
}

fn peer_has_advanced(tx: &mut Transaction, id: RequestId, stage: Stage) {
    let stage = if stage == Stage::PeerAgentWorking { Stage::PeerPreparingReply } else { stage };
    progress::default_peer_has_advanced(tx, id, stage);
}

impl Search {
    fn decisions(&self) -> Option<&Vec<RecordedDecision>> {
        self.results.as_ref().map(|results| &results.decisions)
    }
}

impl From<BodyRecord> for Search {
    fn from(record: BodyRecord) -> Self {
        Self { query: record.question, results: record.found }
    }
}

impl RequestKind for Search {
    fn kind(&self) -> Kind {
        Kind::Search
    }

    fn opening_message(&self) -> Option<MessageKind> {
        Some(MessageKind::BrainSearch)
    }

    fn to_record(&self) -> BodyRecord {
        BodyRecord {
            question: self.query.clone(),
            found: self.results.clone(),
            ..BodyRecord::default()
        }
    }

    fn text(&self) -> Option<&Text> {
        self.query.as_ref()
    }

    fn has_reply(&self) -> bool {
        self.results.is_some()
    }

    fn transitions(&self) -> Transitions {
        Transitions { send, peer_has_advanced, ..Transitions::DEFAULT }
    }

    fn progress(&self, request: &Request) -> Option<Progress> {
        if request.stage == Stage::Queued && self.has_reply() {
            return Some(Progress::Working);
        }
        progress::default_progress(request)
    }

    /// A peer's search has no card of its own: one card shows it together with its results.
    fn takes_a_card_slot(&self, request: &Request) -> bool {
        request.stage.is_card()
    }

    fn noun(&self) -> &'static str {
        "search"
    }

    fn sentence(&self, request: &Request, _: Situation) -> Option<String> {
        wording::sentence(request, self.results.as_ref()?)
    }

    fn after_approval_to_send(
        &self,
        request: &Request,
        situation: Situation,
        _: &Message,
    ) -> Option<String> {
        let has_copy = situation.state.copies.status(request.peer).is_some();
        (request.direction == Direction::Outgoing && has_copy)
            .then(|| "The copy here was searched. Tell your agent to check Drawbridge.".to_owned())
    }

    fn show_agent(
        &self,
        _: &Request,
        _: &State,
        cleared: Option<&Cleared<ToAgent>>,
        content: &mut AgentContent,
    ) {
        if let Some(cleared) = cleared {
            content.add_list("decisions", cleared, 0, |message| message.decisions().to_vec());
        }
    }

    fn show_on_card(&self, _: &Request, _: &State, card: &Card, view: &mut CardDetails) {
        if let Some(message @ Message::BrainResults { decisions, .. }) =
            card.subject.marked_message()
        {
            view.decisions = Some(decisions.clone());
            view.marks = marks_in(card, message);
            view.question = self.query.clone();
        }
    }

    fn show_in_history(&self, _: &Request, _: &State, view: &mut HistoryDetails) {
        view.decisions = self.decisions().cloned();
    }

    fn searchable_texts(&self) -> Vec<&str> {
        let found =
            self.decisions().into_iter().flatten().flat_map(|decision| decision.content.texts());
        self.query.iter().chain(found).map(Text::as_str).collect()
    }
}
