//! Decisions and searches, as the person and their agent see them.

use std::time::Duration;

use drawbridge_checkpoint::{Peer, Sharing, StoredDecision};
use drawbridge_model::limits::MAX_QUERY_BYTES;
use drawbridge_model::{DecisionId, Digest, Name, Problem, RecordedDecision, Rule};
use serde::{Deserialize, Serialize};

use crate::request::{Direction, Ending, Kind, Request, Stage};
use crate::{Exchange, RESULT_BUDGET, Room};

const PAGE_FOR_THE_PERSON: usize = 30;
const PAGE_FOR_AN_AGENT: usize = 10;

#[derive(Serialize, Deserialize)]
pub struct DecisionsPage<T> {
    pub decisions: Vec<T>,
    /// How many match.
    pub total: usize,
    pub next_offset: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct OwnDecision {
    #[serde(flatten)]
    pub recorded: RecordedDecision,
    pub shared: bool,
}

#[derive(Serialize)]
pub struct DecisionView {
    #[serde(flatten)]
    recorded: RecordedDecision,
    digest: Digest,
    sharing: Sharing,
    holds_secret: bool,
    /// It is or was shared, so a computer may have found it in a search.
    was_shared: bool,
    /// The computers that have confirmed that their copy has it.
    copied_to: Vec<Name>,
    /// Those that are to get it, and have not confirmed that.
    on_its_way_to: Vec<Name>,
    /// Those that are to drop it, and have not confirmed that.
    not_withdrawn_from: Vec<Name>,
    /// Those that get it only once the person shares it.
    waits_for: Vec<Name>,
}

impl Exchange {
    pub fn brain_page(
        &self,
        query: &str,
        offset: usize,
    ) -> Result<DecisionsPage<DecisionView>, Problem> {
        self.own_page(query, offset, |found| {
            found.iter().take(PAGE_FOR_THE_PERSON).map(|entry| self.decision_view(entry)).collect()
        })
    }

    pub fn search_brain(
        &self,
        query: &str,
        offset: usize,
    ) -> Result<DecisionsPage<OwnDecision>, Problem> {
        self.own_page(query, offset, |found| {
            let best = found.iter().take(PAGE_FOR_AN_AGENT).map(|entry| OwnDecision::of(entry));
            Room::of(RESULT_BUDGET).page(best, 0).0
        })
    }

    /// Whether it is shared, and what to tell the person.
    pub fn report_decision(&self, id: DecisionId) -> Result<(bool, String), Problem> {
        let entry = self.checkpoint.decision(id).ok_or(Problem::DecisionChanged)?;
        let list = |names: Vec<Name>| names.iter().map(Name::as_str).collect::<Vec<_>>().join(", ");
        let waiting = list(self.names_where(|peer| entry.awaits_touch_for(peer)));
        let allowed =
            self.names_where(|peer| entry.rule_for(peer).max(peer.rules.brain) != Rule::Never);
        let standing = match entry.sharing {
            _ if entry.holds_secret => {
                "It seems to hold a secret, so it never leaves this computer.".to_owned()
            }
            Sharing::Private => "It is private. You can share it in the Brain view.".to_owned(),
            _ if !waiting.is_empty() => {
                format!("It reaches {waiting} once you approve that on the approval page.")
            }
            _ if allowed.is_empty() => {
                "It is shared, but no computer's rules allow it yet.".to_owned()
            }
            _ => format!("It is shared with {}, under your rules.", list(allowed)),
        };
        Ok((entry.is_shared(), format!("The decision is recorded. {standing}")))
    }

    pub(crate) fn awaiting_touch(&self, id: DecisionId) -> Vec<Name> {
        let entry = self.checkpoint.decision(id);
        self.names_where(|peer| entry.is_some_and(|entry| entry.awaits_touch_for(peer)))
    }

    pub(crate) fn copy_age(&self, request: &Request) -> Option<Duration> {
        Some(self.now.since(request.found.as_ref()?.copy_confirmed?))
    }

    pub(crate) fn brain_sentence(&self, request: &Request) -> Option<String> {
        let (peer, found) = (&request.peer_name, request.found.as_ref());
        let count = match found.filter(|_| request.kind == Kind::Brain)?.decisions.len() {
            0 => "no decision".to_owned(),
            1 => "1 decision".to_owned(),
            many => format!("{many} decisions"),
        };
        Some(match (request.direction, request.stage, found?.copy_confirmed) {
            (Direction::Outgoing, Stage::Over(Ending::Done), None) => {
                format!("Found {count} in the brain of {peer}.")
            }
            (Direction::Outgoing, Stage::Over(Ending::Done), Some(confirmed)) => format!(
                "Found {count} in the copy of the brain of {peer}, which was {} old.",
                in_words(request.updated.since(confirmed))
            ),
            (Direction::Outgoing, Stage::AnswerHeld, _) => format!(
                "What the brain of {peer} gave was flagged. Review it on the approval page."
            ),
            (Direction::Incoming, Stage::AnswerHeld, _) => {
                format!("A search of your brain by {peer} is waiting on the approval page.")
            }
            (Direction::Incoming, Stage::Over(Ending::Done), _) => {
                format!("{peer} searched your brain, and got {count}.")
            }
            _ => return None,
        })
    }

    fn decision_view(&self, entry: &StoredDecision) -> DecisionView {
        let (id, was_shared) = (entry.recorded.id, entry.is_shared() || entry.was_shared);
        let may_have_it = |peer| {
            self.is_change_unconfirmed(id, peer) || (was_shared && self.may_have_old_copy(peer))
        };
        DecisionView {
            recorded: entry.recorded.clone(),
            digest: entry.digest(),
            sharing: entry.sharing,
            holds_secret: entry.holds_secret,
            was_shared,
            copied_to: self.names_where(|peer| self.has_confirmed(id, peer.key)),
            on_its_way_to: self
                .names_where(|peer| entry.is_in_copy_of(peer) && !self.has_confirmed(id, peer.key)),
            not_withdrawn_from: self
                .names_where(|peer| !entry.is_in_copy_of(peer) && may_have_it(peer.key)),
            waits_for: self.names_where(|peer| entry.awaits_touch_for(peer)),
        }
    }

    fn own_page<T>(
        &self,
        query: &str,
        offset: usize,
        take: impl FnOnce(&[&StoredDecision]) -> Vec<T>,
    ) -> Result<DecisionsPage<T>, Problem> {
        if query.len() > MAX_QUERY_BYTES {
            return Err(Problem::BadQuery);
        }
        let found = self.checkpoint.search_own(query);
        let (decisions, total) = (take(found.get(offset..).unwrap_or_default()), found.len());
        let next_offset = Some(offset.saturating_add(decisions.len())).filter(|&next| next < total);
        Ok(DecisionsPage { decisions, total, next_offset })
    }

    fn names_where(&self, wanted: impl Fn(&Peer) -> bool) -> Vec<Name> {
        let peers = self.checkpoint.peers().iter().filter(|peer| wanted(peer));
        peers.map(|peer| peer.name.clone()).collect()
    }
}

impl OwnDecision {
    fn of(entry: &StoredDecision) -> Self {
        Self { recorded: entry.recorded.clone(), shared: entry.is_shared() }
    }
}

fn in_words(age: Duration) -> String {
    match age.as_secs() / 60 {
        0..2 => "under 2 minutes".to_owned(),
        minutes @ ..120 => format!("{minutes} minutes"),
        minutes @ ..2880 => format!("{} hours", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    }
}
