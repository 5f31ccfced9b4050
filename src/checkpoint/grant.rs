//! Grants: one touch that pre-approves a limited number of unflagged questions, for a limited time.

use std::time::Duration;

use drawbridge_model::limits::{
    MAX_APPROVED_AT_ONCE, MAX_GRANT_COUNT, MAX_GRANT_TIME, MAX_GRANTS_PER_PEER,
};
use drawbridge_model::team::TeamId;
use drawbridge_model::{Bytes, Problem, PublicKey, RequestId, Rule, Rules, Timestamp};
use drawbridge_store::AuditEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Card, Checkpoint, ShownItem};
use crate::item::CheckedItem;
use crate::teams::TeamGrant;

pub type GrantId = Bytes<8>;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub id: GrantId,
    pub whose: Asker,
    pub from: Timestamp,
    pub until: Timestamp,
    pub count: u32,
    pub left: u32,
    /// The questions that the grant has cleared. It clears their answers too.
    covered: Vec<RequestId>,
    /// The team through which the peer has the grant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<TeamId>,
}

/// Whose questions a grant covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Asker {
    Theirs,
    Mine,
}

/// How a grant applies to a message.
#[derive(Clone, Copy)]
pub(crate) enum GrantUse {
    /// The message uses up one of the grant's questions.
    Question(Asker),
    /// The message answers a question that the grant has cleared.
    Answer,
}

impl GrantUse {
    fn asker(self) -> Asker {
        match self {
            Self::Question(asker) => asker,
            Self::Answer => Asker::Theirs,
        }
    }
}

impl Grant {
    pub(super) fn for_member(
        team: TeamId,
        TeamGrant { whose, until, count }: TeamGrant,
        from: Timestamp,
    ) -> Self {
        Self {
            id: GrantId::random(),
            whose,
            from,
            until,
            count,
            left: count,
            covered: Vec::new(),
            team: Some(team),
        }
    }

    /// Whether these rules leave the grant any use. They do not if its questions are refused, or if
    /// nothing can be sent.
    pub(super) fn is_useful_under(&self, rules: Rules) -> bool {
        rules.sending != Rule::Never
            && (self.whose == Asker::Mine || rules.questions != Rule::Never)
    }

    fn is_live(&self, now: Timestamp) -> bool {
        (self.from..self.until).contains(&now)
    }

    fn has_cleared(&self, usage: GrantUse, id: RequestId) -> bool {
        self.whose == usage.asker() && self.covered.contains(&id)
    }

    fn would_clear(&self, usage: GrantUse, id: RequestId) -> bool {
        match usage {
            GrantUse::Question(asker) => self.whose == asker && self.left > 0,
            GrantUse::Answer => self.has_cleared(usage, id),
        }
    }
}

impl Card {
    /// Whose questions a grant made from this card would cover. `None` if no grant can be made from
    /// it.
    pub fn grant_for(&self) -> Option<Asker> {
        match self.grant_use()? {
            GrantUse::Question(asker) => Some(asker),
            GrantUse::Answer => None,
        }
    }

    /// Whose questions a grant must cover in order to include this card.
    fn fits_grant_for(&self) -> Option<Asker> {
        self.grant_use().map(GrantUse::asker)
    }

    fn grant_use(&self) -> Option<GrantUse> {
        let to_peer = self.item_to_peer().map(|item| item.policy());
        let policy = to_peer.or_else(|| self.item_to_agent().map(|item| item.policy()))?;
        policy.grant.filter(|_| self.flags.is_empty())
    }
}

impl Checkpoint {
    /// Ends a grant. This only restricts access, so it needs no touch. Returns the peer, whose
    /// items must be checked again.
    pub fn revoke_grant(&mut self, id: GrantId) -> Result<PublicKey, Problem> {
        self.end_grants("revoked", |grant| grant.id == id).pop().ok_or(Problem::UnknownGrant)
    }

    /// Ends the grants whose time is over, and those that are used up and have no open question.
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
            self.peer_mut(key)
                .into_iter()
                .for_each(|peer| peer.grants.retain(|grant| !ends(grant)));
        }
        peers
    }

    /// The card that a grant is made from, and then the waiting cards that are approved with it.
    pub(super) fn cards_for_grant(
        &self,
        first: ShownItem,
        waiting: &[ShownItem],
    ) -> Result<Vec<&Card>, Problem> {
        let first = self.shown_card(first.id, first.digest)?;
        let refuse = |cause: &str| Err(Problem::BadGrant(cause.to_owned()));
        if first.grant_for().is_none() {
            return refuse("A grant is made from the card of an unflagged question.");
        } else if waiting.len() >= MAX_APPROVED_AT_ONCE {
            return refuse(&format!("One touch approves at most {MAX_APPROVED_AT_ONCE} cards."));
        }
        let mut cards = vec![first];
        for shown in waiting {
            let card = self.shown_card(shown.id, shown.digest)?;
            let fits = card.peer == first.peer && card.fits_grant_for() == first.grant_for();
            if !fits || cards.iter().any(|taken| taken.id == card.id) {
                return refuse("It takes in only cards of the kinds that it clears, each once.");
            }
            cards.push(card);
        }
        Ok(cards)
    }

    pub(super) fn check_grant(
        &self,
        cards: &[&Card],
        seconds: u64,
        count: u32,
    ) -> Result<(), Problem> {
        let peer = cards.first().and_then(|card| self.peer(card.peer)).ok_or(Problem::NotPaired)?;
        let questions = cards.iter().filter(|card| card.grant_for().is_some()).count();
        let fault = if (1..questions).contains(&(count as usize)) {
            &format!("The waiting questions count too, so choose at least {questions}.")
        } else if !(1..=MAX_GRANT_TIME.as_secs()).contains(&seconds) {
            &format!("Choose a time of up to {} days.", MAX_GRANT_TIME.as_secs() / 86_400)
        } else if !(1..=MAX_GRANT_COUNT).contains(&count) {
            &format!("Choose from 1 to {MAX_GRANT_COUNT} questions.")
        } else if peer.grants.len() >= MAX_GRANTS_PER_PEER {
            &format!(
                "That computer has {MAX_GRANTS_PER_PEER} grants. Revoke one on the Computers page."
            )
        } else if peer.rules.sending == Rule::Never {
            "Sending is Never for that computer, so no answer could leave. Change that rule first."
        } else {
            return Ok(());
        };
        Err(Problem::BadGrant(fault.to_owned()))
    }

    /// Makes a grant from these cards, whose questions count as its first uses.
    pub(super) fn add_grant(
        &mut self,
        cards: &[RequestId],
        time: Duration,
        count: u32,
        from: Timestamp,
    ) {
        let first = cards.first().and_then(|&id| self.card(id));
        let Some((key, whose)) = first.and_then(|card| Some((card.peer, card.grant_for()?))) else {
            return;
        };
        let is_question = |id: &RequestId| self.card(*id).and_then(Card::grant_for).is_some();
        let covered: Vec<_> = cards.iter().copied().filter(is_question).collect();
        let (id, until, left) = (GrantId::random(), from + time, count - covered.len() as u32);
        let grant = Grant { id, whose, from, until, count, left, covered, team: None };
        let Some(peer) = self.peer_mut(key) else { return };
        peer.grants.push(grant);
        let name = self.name_of(key);
        let event =
            AuditEvent::new("granted").peer(&name).detail(format!("{whose} {count} {until}"));
        self.record_change(event, format!("Made a grant for {name}"), from);
    }

    pub(super) fn grant_would_clear(&self, item: &impl CheckedItem, now: Timestamp) -> bool {
        self.any_grant(item, |grant, usage, id| grant.is_live(now) && grant.would_clear(usage, id))
    }

    pub(super) fn grant_has_cleared(&self, item: &impl CheckedItem) -> bool {
        self.any_grant(item, Grant::has_cleared)
    }

    pub(super) fn spend_grant(&mut self, item: &impl CheckedItem, now: Timestamp) {
        if let Some(usage @ GrantUse::Question(_)) = item.policy().grant
            && let Some(id) = item.message().request()
            && let Some(peer) = self.peer_mut(item.peer())
            && let Some(grant) = peer
                .grants
                .iter_mut()
                .find(|grant| grant.is_live(now) && grant.would_clear(usage, id))
        {
            grant.left -= 1;
            grant.covered.push(id);
        }
    }

    /// Stops the peer's grants from covering this request id. A peer chooses its ids, and could use
    /// one again once History has forgotten it.
    pub fn forget_granted(&mut self, peer: PublicKey, id: RequestId) {
        let mut grants = self.peer(peer).into_iter().flat_map(|peer| &peer.grants);
        if grants.any(|grant| grant.covered.contains(&id)) {
            let grants = self.peer_mut(peer).into_iter().flat_map(|peer| &mut peer.grants);
            grants.for_each(|grant| grant.covered.retain(|&covered| covered != id));
        }
    }

    fn any_grant(
        &self,
        item: &impl CheckedItem,
        test: impl Fn(&Grant, GrantUse, RequestId) -> bool,
    ) -> bool {
        let Some((usage, id)) = item.policy().grant.zip(item.message().request()) else {
            return false;
        };
        self.peer(item.peer())
            .is_some_and(|peer| peer.grants.iter().any(|grant| test(grant, usage, id)))
    }
}
