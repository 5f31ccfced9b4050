//! The only place where something is cleared to cross, or where power is granted.

mod account;
mod action;
mod authority;
mod brain;
mod card;
mod code_gate;
mod crossing;
mod grant;
pub mod passkey;
mod pause;
mod touch;

pub use account::Enrolled;
pub use action::{Action, Approved, ShownItem};
use authority::Authority;
pub use authority::{Join, LastChange, Peer};
pub use brain::{DecisionRevision, Sharing, StoredDecision};
pub use card::{Card, CardKind, Subject, TaskPatch};
use crossing::Basis;
pub use crossing::{Cleared, Crossing, FromDisk, StoredClearance, ToAgent, ToPeer};
use drawbridge_model::guard::HeldAction;
use drawbridge_model::{Name, PublicKey, RequestId, Rule, Timestamp};
use drawbridge_screen::{Flag, FlagKind};
use drawbridge_store::search::IndexedTable;
use drawbridge_store::{AuditEvent, Batch, Durable, ONLY, Rekey, Table, Vault, VaultError};
pub use grant::{Asker, Grant, GrantId};
pub use pause::Pause;
use url::Url;

use crate::passkey::Ceremonies;

pub struct Checkpoint {
    own_key: PublicKey,
    authority: Table<Authority>,
    cards: Table<Card>,
    decisions: IndexedTable<StoredDecision>,
    revisions: Vec<DecisionRevision>,
    ceremonies: Ceremonies<Action>,
    events: Vec<AuditEvent>,
    restarts_log: bool,
    unstored_pause: Option<pause::Pause>,
    rekey: Option<Rekey>,
}

#[must_use]
pub enum Submitted<T> {
    Cleared(Cleared<T>),
    /// It is now a card, with these flags.
    Held(Vec<Flag>),
    /// A rule would clear it once it has had the second check. See [`Checkpoint::submit_checked`].
    Unchecked,
    /// The rule is Never, or the peer is not paired.
    Refused,
}

impl Checkpoint {
    /// `name` replaces the stored name of this computer; `fallback` serves when there is neither.
    pub fn load(
        vault: &Vault,
        origins: &[&Url],
        name: Option<Name>,
        fallback: Name,
    ) -> Result<Self, VaultError> {
        let mut authority = Table::<Authority>::load(vault)?;
        match (authority.get(ONLY).cloned(), name) {
            (None, name) => authority.insert(Authority::new(name.unwrap_or(fallback))),
            (Some(stored), Some(name)) if stored.name != name => {
                authority.insert(Authority { name, ..stored });
            }
            _ => {}
        }
        Ok(Self {
            own_key: vault.identity().public_key(),
            authority,
            cards: Table::load(vault)?,
            decisions: IndexedTable::load(vault)?,
            revisions: Vec::new(),
            ceremonies: Ceremonies::new(origins),
            events: Vec::new(),
            restarts_log: false,
            unstored_pause: None,
            rekey: None,
        })
    }

    /// Screens the item and applies the peer's rule: it is cleared, becomes a card or is refused.
    /// `found` are the flags on what the item stands for: files, and their names.
    pub fn submit<T: Crossing>(
        &mut self,
        item: T,
        found: Vec<Flag>,
        now: Timestamp,
    ) -> Submitted<T> {
        let checks = self.waking().is_some_and(|waking| waking.checks);
        let to_check = checks && item.policy().second_check;
        self.judge(item, found, to_check, now)
    }

    /// The same after the second check, whose findings are in `found`.
    pub fn submit_checked(
        &mut self,
        item: ToAgent,
        found: Vec<Flag>,
        now: Timestamp,
    ) -> Submitted<ToAgent> {
        self.judge(item, found, false, now)
    }

    /// Whether the person is not asked about such an item unless it is flagged.
    pub fn is_automatic(&self, item: &impl Crossing, now: Timestamp) -> bool {
        self.basis_for(item, now).is_some()
    }

    /// For what is dropped rather than made a card. The error is its flags, if it has any.
    pub fn clear_by_rule<T: Crossing>(&self, item: T) -> Result<Cleared<T>, Vec<Flag>> {
        let flags = item.flags();
        match self.rule_for(&item) {
            Some(Rule::Automatic) if flags.is_empty() => Ok(Cleared::new(item, Basis::Rule)),
            _ => Err(flags),
        }
    }

    fn basis_for(&self, item: &impl Crossing, now: Timestamp) -> Option<Basis> {
        match self.rule_for(item)? {
            Rule::Automatic => Some(Basis::Rule),
            Rule::Ask => self.grant_would_clear(item, now).then_some(Basis::Grant),
            Rule::Never => None,
        }
    }

    fn judge<T: Crossing>(
        &mut self,
        item: T,
        found: Vec<Flag>,
        to_check: bool,
        now: Timestamp,
    ) -> Submitted<T> {
        let (Some(id), Some(rule)) = (item.message().card_id(), self.rule_for(&item)) else {
            return Submitted::Refused;
        };
        if rule == Rule::Never {
            return Submitted::Refused;
        }
        let mut flags = Vec::<Flag>::new();
        for flag in item.flags().into_iter().chain(found) {
            if flags.iter().all(|known| known.rule != flag.rule) {
                flags.push(flag);
            }
        }
        if let Some(basis) = self.basis_for(&item, now).filter(|_| flags.is_empty()) {
            if to_check {
                return Submitted::Unchecked;
            }
            let mut event = "cleared_by_rule";
            if matches!(basis, Basis::Grant) {
                event = "cleared_by_grant";
                self.spend_grant(&item, now);
            }
            if !item.message().is_notice() {
                self.log_card(event, id, item.peer(), &item.clone().into_subject());
            }
            return Submitted::Cleared(Cleared::new(item, basis));
        }
        self.raise(Card::new(id, item.peer(), item.into_subject(), flags.clone(), now));
        Submitted::Held(flags)
    }

    /// Clears a stored item again, if the rules still allow it and nothing is paused.
    pub fn revalidate<T: Crossing>(&self, clearance: &StoredClearance<T>) -> Option<Cleared<T>> {
        self.can_revalidate(clearance)
            .then(|| Cleared::new(clearance.item().clone(), clearance.basis()))
    }

    pub fn can_revalidate<T: Crossing>(&self, clearance: &StoredClearance<T>) -> bool {
        (!self.is_paused() || clearance.item().message().gives_nothing()) && self.allows(clearance)
    }

    /// Whether what cleared a stored item still holds.
    pub fn allows<T: Crossing>(&self, clearance: &StoredClearance<T>) -> bool {
        let item = clearance.item();
        // A reply that was cleared stays readable after unpairing: no rule governs it.
        let rule = match item.policy().rule {
            Some(_) => self.rule_for(item).unwrap_or(Rule::Never),
            None => Rule::Automatic,
        };
        match (rule, clearance.basis()) {
            (Rule::Automatic, _) | (Rule::Ask, Basis::Touch) => true,
            (Rule::Ask, Basis::Grant) => self.grant_has_cleared(item),
            (Rule::Ask, Basis::Rule) | (Rule::Never, _) => false,
        }
    }

    /// Whether the rules now refuse what the card would clear.
    pub fn refuses(&self, card: &Card) -> bool {
        let rule = match card.crossing() {
            (Some(to_peer), _) => self.rule_for(&to_peer),
            (_, Some(to_agent)) => self.rule_for(&to_agent),
            _ => return false,
        };
        rule.is_none_or(|rule| rule == Rule::Never)
    }

    /// Asks the person about a computer that is not paired yet, or about a relay.
    pub fn propose(&mut self, id: RequestId, peer: PublicKey, subject: Subject, now: Timestamp) {
        self.raise(Card::new(id, peer, subject, Vec::new(), now));
    }

    /// Asks the person about a search again, whatever the rule has become.
    pub fn propose_results(
        &mut self,
        id: RequestId,
        item: ToPeer,
        flags: Vec<Flag>,
        now: Timestamp,
    ) {
        self.raise(Card::new(id, item.peer, item.into_subject(), flags, now));
    }

    /// Asks the person whether to apply a patch.
    pub fn propose_patch(
        &mut self,
        id: RequestId,
        peer: PublicKey,
        patch: TaskPatch,
        now: Timestamp,
    ) {
        let flags = patch.flags();
        self.raise(Card::new(id, peer, Subject::Patch(patch.into()), flags, now));
    }

    /// Asks the person whether an agent may take one action. No rule answers that.
    pub fn propose_action(
        &mut self,
        id: RequestId,
        peer: PublicKey,
        held: HeldAction,
        now: Timestamp,
    ) {
        let flag = Flag::new(FlagKind::Caution, "guard.hold", "The guard holds this action.");
        self.raise(Card::new(id, peer, Subject::Action(held.into()), vec![flag], now));
    }

    /// Removes the request's card, and its leave to dial if it is a join.
    pub fn withdraw(&mut self, id: RequestId) {
        self.cards.remove(id);
        if self.joins().iter().any(|join| join.id == id) {
            self.authority_mut().joins.retain(|join| join.id != id);
        }
    }

    pub fn card(&self, id: RequestId) -> Option<&Card> {
        self.cards.get(id)
    }

    pub fn cards(&self) -> impl Iterator<Item = &Card> {
        self.cards.iter()
    }

    pub fn log(&mut self, event: AuditEvent) {
        self.events.push(event);
    }

    /// Whether the next commit begins a new audit log.
    pub fn restarts_log(&self) -> bool {
        self.restarts_log
    }

    /// `None` for a computer that is not paired.
    fn rule_for(&self, item: &impl Crossing) -> Option<Rule> {
        let (peer, policy) = (self.peer(item.peer())?, item.policy());
        let unshared = policy.from_disk.filter(|it| !it.reach.iter().all(|path| peer.shares(path)));
        let outside = policy.from_disk.is_some_and(|it| !it.was_shared);
        let topics = policy.rule.into_iter().chain(policy.second_rule);
        let rule = topics.map(|topic| peer.rules.get(topic)).fold(Rule::Automatic, Rule::max);
        Some(match rule.max(self.rule_for_decisions(peer, policy.decisions)) {
            _ if unshared.is_some_and(|it| it.was_shared) => Rule::Never,
            Rule::Automatic if policy.needs_touch || outside => Rule::Ask,
            Rule::Ask if policy.in_task => Rule::Automatic,
            rule => rule,
        })
    }

    fn raise(&mut self, card: Card) {
        let event = if card.flags.is_empty() { "held" } else { "flagged" };
        self.log_card(event, card.id, card.peer, &card.subject);
        self.cards.insert(card);
    }

    fn log_card(&mut self, event: &'static str, id: RequestId, peer: PublicKey, about: &Subject) {
        self.log(AuditEvent::new(event).peer(&self.name_of(peer)).id(id).detail(about.kind()));
    }
}

impl Durable for Checkpoint {
    fn stage(&self, batch: &mut Batch) {
        self.authority.stage(batch);
        self.cards.stage(batch);
        self.decisions.stage(batch);
        self.rekey.iter().for_each(|rekey| batch.rekey(rekey.clone()));
        self.events.iter().for_each(|event| batch.log(event.clone()));
        if self.restarts_log {
            batch.restart_log();
        }
    }

    fn settle(&mut self, committed: bool) {
        self.authority.settle(committed);
        self.unstored_pause = self.unstored_pause.filter(|_| self.authority().paused.is_none());
        self.cards.settle(committed);
        self.decisions.settle(committed);
        self.revisions.clear();
        self.rekey = None;
        self.events.clear();
        self.restarts_log = false;
    }
}
