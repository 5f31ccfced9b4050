//! Grants: one touch that stands in for Ask me on a number of unflagged questions, for a time.

use std::time::Duration;

use drawbridge_model::limits::{MAX_GRANT_COUNT, MAX_GRANT_TIME, MAX_GRANTS_PER_PEER};
use drawbridge_model::wire::Message;
use drawbridge_model::{Bytes, Problem, PublicKey, RequestId, Rule, Rules, Timestamp};
use drawbridge_store::AuditEvent;
use serde::{Deserialize, Serialize};

use super::{Card, Checkpoint, Crossing, Subject};

pub type GrantId = Bytes<8>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub id: GrantId,
    pub whose: Asker,
    pub from: Timestamp,
    pub until: Timestamp,
    pub count: u32,
    pub left: u32,
    /// The questions that it has cleared, whose answers it clears too.
    covered: Vec<RequestId>,
}

/// Whose questions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Asker {
    Theirs,
    Mine,
}

/// What an item needs of a grant.
#[derive(Clone, Copy)]
pub enum GrantUse {
    Question(Asker, RequestId),
    Answer(RequestId),
}

impl Grant {
    /// A grant for questions whose answers could not leave would be of no use.
    pub(super) fn outlives(&self, rules: Rules) -> bool {
        rules.sending != Rule::Never
            && (self.whose == Asker::Mine || rules.questions != Rule::Never)
    }

    fn is_live(&self, now: Timestamp) -> bool {
        (self.from..self.until).contains(&now)
    }

    fn has_cleared(&self, need: GrantUse) -> bool {
        let (whose, id) = match need {
            GrantUse::Question(whose, id) => (whose, id),
            GrantUse::Answer(id) => (Asker::Theirs, id),
        };
        self.whose == whose && self.covered.contains(&id)
    }

    fn would_clear(&self, need: GrantUse) -> bool {
        match need {
            GrantUse::Question(whose, _) => self.whose == whose && self.left > 0,
            GrantUse::Answer(_) => self.has_cleared(need),
        }
    }
}

impl Card {
    /// The grant that can be made from this card.
    pub fn grant_for(&self) -> Option<Asker> {
        match &self.subject {
            _ if !self.flags.is_empty() => None,
            Subject::ToAgent(Message::Question { .. }) => Some(Asker::Theirs),
            Subject::ToPeer(Message::Question { .. }) => Some(Asker::Mine),
            _ => None,
        }
    }
}

impl Checkpoint {
    /// Takes power away, so it needs no touch. Gives the peer, whose items must be checked again.
    pub fn revoke_grant(&mut self, id: GrantId) -> Result<PublicKey, Problem> {
        self.end_grants("revoked", |grant| grant.id == id).pop().ok_or(Problem::UnknownGrant)
    }

    /// Those whose time is over, and those used up with no question that is still open.
    pub fn expire_grants(
        &mut self,
        now: Timestamp,
        is_open: impl Fn(RequestId) -> bool,
    ) -> Vec<PublicKey> {
        self.end_grants("over", |grant| {
            !grant.is_live(now) || (grant.left == 0 && !grant.covered.iter().any(|&id| is_open(id)))
        })
    }

    pub fn has_lapsed_grant(&self, now: Timestamp) -> bool {
        self.peers().iter().flat_map(|peer| &peer.grants).any(|grant| !grant.is_live(now))
    }

    pub(super) fn end_grants(
        &mut self,
        how: &str,
        ends: impl Fn(&Grant) -> bool,
    ) -> Vec<PublicKey> {
        let ended = self.peers().iter().filter(|peer| peer.grants.iter().any(&ends));
        let peers: Vec<_> = ended.map(|peer| peer.key).collect();
        for &key in &peers {
            self.log(AuditEvent::new("grant_ended").peer(&self.name_of(key)).detail(how));
            self.peer_mut(key).into_iter().for_each(|peer| peer.grants.retain(|it| !ends(it)));
        }
        peers
    }

    pub(super) fn check_grant(&self, card: &Card, seconds: u64, count: u32) -> Result<(), Problem> {
        let peer = self.peer(card.peer).ok_or(Problem::NotPaired)?;
        let fault = if card.grant_for().is_none() {
            "A grant is made from the card of an unflagged question."
        } else if !(1..=MAX_GRANT_TIME.as_secs()).contains(&seconds) {
            "Choose a time of up to 7 days."
        } else if !(1..=MAX_GRANT_COUNT).contains(&count) {
            "Choose from 1 to 500 questions."
        } else if peer.grants.len() >= MAX_GRANTS_PER_PEER {
            "That computer has 10 grants. Revoke one on the Computers page."
        } else if peer.rules.sending == Rule::Never {
            "Sending is Never for that computer, so no answer could leave. Change that rule first."
        } else {
            return Ok(());
        };
        Err(Problem::BadGrant(fault))
    }

    /// The card's own question is the first of the count.
    pub(super) fn add_grant(&mut self, card: &Card, time: Duration, count: u32, from: Timestamp) {
        let Some(whose) = card.grant_for() else { return };
        let (id, until, covered) = (GrantId::random(), from + time, vec![card.id]);
        let grant = Grant { id, whose, from, until, count, left: count - 1, covered };
        let Some(peer) = self.peer_mut(card.peer) else { return };
        peer.grants.push(grant);
        let name = self.name_of(card.peer);
        let event =
            AuditEvent::new("granted").peer(&name).detail(format!("{whose} {count} {until}"));
        self.record_change(event, format!("Made a grant for {name}"), from);
    }

    pub(super) fn grant_would_clear(&self, item: &impl Crossing, now: Timestamp) -> bool {
        self.any_grant(item, |grant, need| grant.is_live(now) && grant.would_clear(need))
    }

    pub(super) fn grant_has_cleared(&self, item: &impl Crossing) -> bool {
        self.any_grant(item, Grant::has_cleared)
    }

    pub(super) fn spend_grant(&mut self, item: &impl Crossing, now: Timestamp) {
        if let Some(need @ GrantUse::Question(_, id)) = item.policy().grant
            && let Some(peer) = self.peer_mut(item.peer())
            && let Some(grant) =
                peer.grants.iter_mut().find(|it| it.is_live(now) && it.would_clear(need))
        {
            grant.left -= 1;
            grant.covered.push(id);
        }
    }

    /// A peer chooses its ids, and could use one again once History has forgotten it.
    pub fn forget_granted(&mut self, peer: PublicKey, id: RequestId) {
        let mut grants = self.peer(peer).into_iter().flat_map(|peer| &peer.grants);
        if grants.any(|grant| grant.covered.contains(&id)) {
            let grants = self.peer_mut(peer).into_iter().flat_map(|peer| &mut peer.grants);
            grants.for_each(|grant| grant.covered.retain(|&covered| covered != id));
        }
    }

    fn any_grant(&self, item: &impl Crossing, test: impl Fn(&Grant, GrantUse) -> bool) -> bool {
        let (Some(need), Some(peer)) = (item.policy().grant, self.peer(item.peer())) else {
            return false;
        };
        peer.grants.iter().any(|grant| test(grant, need))
    }
}
