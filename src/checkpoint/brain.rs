//! This computer's decisions, and which peers may get each of them.

use std::cmp::Reverse;

use drawbridge_model::limits::{MAX_BRAIN_BYTES, MAX_DECISIONS, MAX_SEARCH_RESULTS};
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Decision, DecisionId, Digest, Problem, PublicKey, RecordedDecision, RequestId, Rule, Text,
    Timestamp,
};
use drawbridge_screen as screen;
use drawbridge_screen::{Flag, Screen};
use drawbridge_store::search::IndexedRow;
use drawbridge_store::{AuditEvent, Row};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Approved, Card, Checkpoint, Peer, Subject};
use crate::ToPeer;
use crate::item::screen_incoming;

/// Beyond this many cards, a decision that awaits approval appears only in the Brain view.
const MAX_DECISION_CARDS: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredDecision {
    pub recorded: RecordedDecision,
    pub sharing: Sharing,
    pub holds_secret: bool,
    /// The peers for which the decision needed a touch when the agent shared it. They are recorded
    /// so that loosening a rule later does not release it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    held_from: Vec<PublicKey>,
    /// The decision was shared before its last change, so an earlier version may have left.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sharing {
    Private,
    /// An agent shared the decision, so each peer's Sending rule applies to it.
    ByAgent,
    ByPerson,
}

/// A decision that has changed in this event, for the copies that peers keep.
pub struct DecisionRevision {
    pub id: DecisionId,
    pub before: Option<StoredDecision>,
}

impl Row for StoredDecision {
    type Key = DecisionId;
    const TABLE: &str = "decisions";

    fn key(&self) -> DecisionId {
        self.recorded.id
    }
}

impl IndexedRow for StoredDecision {
    fn owner(&self) -> Option<PublicKey> {
        None
    }

    fn recorded(&self) -> &RecordedDecision {
        &self.recorded
    }
}

impl StoredDecision {
    fn new(id: DecisionId, content: Decision, sharing: Sharing, updated: Timestamp) -> Self {
        let holds_secret = holds_secret(&content);
        let recorded = RecordedDecision { id, updated, content };
        Self { recorded, sharing, holds_secret, held_from: Vec::new(), was_shared: false }
    }

    /// A hash of the decision and its sharing. A touch is bound to it, so that the touch acts on
    /// what the page showed.
    pub fn digest(&self) -> Digest {
        let shown = serde_json::to_vec(&(&self.recorded, self.sharing));
        Digest::of(&shown.expect("a decision serialises"))
    }

    /// What this decision needs in order to reach the peer, not counting the peer's Brain rule.
    fn rule_for(&self, peer: &Peer) -> Rule {
        match self.sharing {
            _ if self.holds_secret => Rule::Never,
            Sharing::Private => Rule::Never,
            Sharing::ByPerson => Rule::Automatic,
            Sharing::ByAgent if self.held_from.contains(&peer.key) => {
                peer.rules.sending.max(Rule::Ask)
            }
            Sharing::ByAgent => peer.rules.sending,
        }
    }

    pub fn is_shared(&self) -> bool {
        self.sharing != Sharing::Private && !self.holds_secret
    }

    /// Whether the peer could get the decision at all, with or without a touch.
    pub fn may_reach(&self, peer: &Peer) -> bool {
        self.rule_for(peer).max(peer.rules.brain) != Rule::Never
    }

    /// Whether the decision belongs in the peer's copy of this brain, which it gets without a
    /// touch.
    pub fn is_in_copy_of(&self, peer: &Peer) -> bool {
        self.rule_for(peer).max(peer.rules.brain) == Rule::Automatic
    }

    /// Whether the peer's Brain rule is Automatic, but this decision needs a touch to reach the
    /// peer.
    pub fn awaits_touch_for(&self, peer: &Peer) -> bool {
        peer.rules.brain == Rule::Automatic && self.rule_for(peer) == Rule::Ask
    }
}

impl Checkpoint {
    pub fn decision(&self, id: DecisionId) -> Option<&StoredDecision> {
        self.decisions.get(id)
    }

    /// Returns the decisions in the order of their ids.
    pub fn decisions(&self) -> impl Iterator<Item = &StoredDecision> {
        self.decisions.iter()
    }

    /// Returns the best matches first or, if the query has no words, the newest decisions.
    pub fn search_own(&self, query: &str) -> Vec<&StoredDecision> {
        if !query.trim().is_empty() {
            return self.decisions.search(None, query).collect();
        }
        let mut all: Vec<_> = self.decisions.iter().collect();
        all.sort_unstable_by_key(|entry| Reverse((entry.recorded.updated, entry.recorded.id)));
        all
    }

    /// The results for a peer's search, which still have to be cleared. They carry the flags on the
    /// search itself, since one card shows both.
    pub fn search_for(&self, peer: PublicKey, id: RequestId, query: &Text) -> ToPeer {
        let found = self.peer(peer).into_iter().flat_map(|peer| {
            let strictest = peer.rules.brain.min(Rule::Ask);
            self.decisions
                .search_among(query.as_str(), move |decision| decision.rule_for(peer) <= strictest)
        });
        let found = found
            .map(|stored| &stored.recorded)
            .filter(|decision| !holds_secret(&decision.content));
        let decisions = found.take(MAX_SEARCH_RESULTS).cloned().collect();
        let on_search = screen_incoming(&Message::BrainSearch { id, query: query.clone() });
        ToPeer::new(peer, Message::BrainResults { id, decisions })
            .with_flags(on_search.iter().map(Flag::without_spans))
    }

    /// What a woken agent may find for this peer: the decisions that the peer gets with no touch, since
    /// whatever the agent reads may be in its answer.
    pub fn search_as_peer(&self, peer: PublicKey, query: &str) -> Vec<&StoredDecision> {
        let Some(peer) = self.peer(peer).filter(|_| !self.is_paused()) else { return Vec::new() };
        let found =
            self.decisions.search_among(query, move |decision| decision.is_in_copy_of(peer));
        found
            .filter(|stored| !holds_secret(&stored.recorded.content))
            .take(MAX_SEARCH_RESULTS)
            .collect()
    }

    /// Records a decision for an agent. Repeating the call gives the same id, and can only share one
    /// that has always been private. What the person has made private again stays so.
    pub fn record_decision(
        &mut self,
        content: Decision,
        shared: bool,
        now: Timestamp,
    ) -> Result<DecisionId, Problem> {
        let content = content.tidied()?;
        let earlier =
            self.decisions.iter().find(|stored| stored.recorded.content == content).cloned();
        let event = if earlier.is_some() { "decision_shared" } else { "decision_recorded" };
        let mut entry = match earlier {
            Some(same)
                if !shared
                    || same.sharing != Sharing::Private
                    || same.was_shared
                    || same.holds_secret =>
            {
                return Ok(same.recorded.id);
            }
            Some(same) => same,
            None => {
                self.check_room_for(&content, None)?;
                StoredDecision::new(DecisionId::random(), content, Sharing::Private, now)
            }
        };
        let id = entry.recorded.id;
        if shared && !entry.holds_secret {
            entry.sharing = Sharing::ByAgent;
            let waiting = self.peers().iter().filter(|peer| entry.awaits_touch_for(peer));
            entry.held_from = waiting.map(|peer| peer.key).collect();
        }
        let detail = if entry.is_shared() { "shared" } else { "private" };
        self.log(AuditEvent::new(event).id(id).detail(detail));
        let cards =
            self.cards().filter(|card| matches!(card.subject, Subject::Decision(_))).count();
        let has_card = !entry.held_from.is_empty() && cards < MAX_DECISION_CARDS;
        let subject = Subject::Decision(entry.recorded.clone().into());
        self.revise(id, Some(entry));
        if has_card {
            self.raise(Card::new(id, self.own_key, subject, Vec::new(), now));
        }
        Ok(id)
    }

    /// Makes a decision private. Like deleting, this only restricts access, so it needs no touch.
    pub fn unshare_decision(&mut self, id: DecisionId) -> Result<(), Problem> {
        let entry = self.decision(id).ok_or(Problem::DecisionChanged)?.clone();
        self.log(AuditEvent::new("decision_unshared").id(id));
        self.revise(
            id,
            Some(StoredDecision { sharing: Sharing::Private, held_from: Vec::new(), ..entry }),
        );
        Ok(())
    }

    pub fn delete_decision(&mut self, id: DecisionId) -> Result<(), Problem> {
        self.decision(id).ok_or(Problem::DecisionChanged)?;
        self.log(AuditEvent::new("decision_deleted").id(id));
        self.revise(id, None);
        Ok(())
    }

    /// Screens the decision again, because the screen may have learnt something since the decision
    /// was recorded.
    pub fn is_still_free_of_secrets(&mut self, id: DecisionId) -> bool {
        let Some(entry) = self.decision(id) else { return false };
        let is_free = !holds_secret(&entry.recorded.content);
        if !is_free {
            self.revise(id, Some(StoredDecision { holds_secret: true, ..entry.clone() }));
        }
        is_free
    }

    pub fn take_revisions(&mut self) -> Vec<DecisionRevision> {
        std::mem::take(&mut self.revisions)
    }

    /// The strictest rule among these decisions. One that has changed since it was read counts as
    /// Never.
    pub(super) fn rule_for_decisions(&self, peer: &Peer, leaving: &[RecordedDecision]) -> Rule {
        let rules = leaving.iter().map(|decision| {
            let current = self.decision(decision.id).filter(|entry| entry.recorded == *decision);
            current.map_or(Rule::Never, |entry| entry.rule_for(peer))
        });
        rules.max().unwrap_or(Rule::Automatic)
    }

    /// The decision, if it is still as the page showed it.
    pub(super) fn shown_decision(
        &self,
        id: DecisionId,
        digest: Digest,
    ) -> Result<&StoredDecision, Problem> {
        self.decision(id).filter(|entry| entry.digest() == digest).ok_or(Problem::DecisionChanged)
    }

    pub(super) fn check_room_for(
        &self,
        content: &Decision,
        replaced: Option<&StoredDecision>,
    ) -> Result<(), Problem> {
        let used = self.decisions.usage(None);
        let freed = replaced.map_or(0, |entry| entry.recorded.content.bytes());
        let fits = used.count + usize::from(replaced.is_none()) <= MAX_DECISIONS
            && used.bytes + content.bytes() <= MAX_BRAIN_BYTES + freed;
        fits.then_some(()).ok_or(Problem::BrainFull)
    }

    pub(super) fn share_decision(&mut self, id: DecisionId) -> Result<Approved, Problem> {
        let entry = self.decision(id).ok_or(Problem::DecisionChanged)?.clone();
        self.log(AuditEvent::new("decision_shared").id(id));
        self.revise(
            id,
            Some(StoredDecision { sharing: Sharing::ByPerson, held_from: Vec::new(), ..entry }),
        );
        Ok(Approved::SharedDecision)
    }

    /// Saves a decision for the person. An edit leaves its sharing as it was, and a new one is private.
    pub(super) fn save_decision(
        &mut self,
        id: Option<DecisionId>,
        content: Decision,
        now: Timestamp,
    ) -> Approved {
        let id = id.unwrap_or_else(DecisionId::random);
        let mut entry = StoredDecision::new(id, content, Sharing::Private, now);
        if let Some(before) = self.decision(id) {
            (entry.sharing, entry.held_from) = (before.sharing, before.held_from.clone());
        }
        self.log(AuditEvent::new("decision_saved").id(id));
        let holds_secret = entry.holds_secret;
        self.revise(id, Some(entry));
        Approved::SavedDecision { holds_secret }
    }

    /// Replaces the decision, or deletes it if `after` is `None`, and records the revision. Also
    /// removes the decision's card, which shows the old version.
    fn revise(&mut self, id: DecisionId, after: Option<StoredDecision>) {
        if self.card(id).is_some_and(|card| matches!(card.subject, Subject::Decision(_))) {
            self.cards.remove(id);
        }
        let before = self.decision(id).cloned();
        let was_shared = before.as_ref().is_some_and(|entry| entry.is_shared() || entry.was_shared);
        self.revisions.push(DecisionRevision { id, before });
        match after {
            Some(entry) => self.decisions.insert(StoredDecision { was_shared, ..entry }),
            None => drop(self.decisions.remove(id)),
        }
    }
}

fn holds_secret(decision: &Decision) -> bool {
    let texts: Vec<_> = decision.texts().map(Text::as_str).collect();
    !screen::flags(&[Screen::HoldsSecret], &texts).is_empty()
}
