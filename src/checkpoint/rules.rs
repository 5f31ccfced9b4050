//! Applies a peer's rules to an item. Other crates cannot read the rules: they ask here instead.

use drawbridge_model::wire::{Message, MessageKind};
use drawbridge_model::{Bytes, Digest, RequestDetails, Rule, Rules, Text, Timestamp, Topic};
use drawbridge_screen::Flag;
use drawbridge_store::AuditEvent;
use schemars::JsonSchema;
use serde::Serialize;

use crate::clearance::Basis;
use crate::item::CheckedItem;
use crate::policy::{self, Condition};
use crate::{
    Card, Checkpoint, ChosenBy, Cleared, Peer, SecondCheckReply, StoredClearance, ToAgent, ToPeer,
};

/// What became of a submitted item.
#[must_use]
pub enum Submitted<T> {
    Cleared(Cleared<T>),
    /// The item now waits as a card, with these flags.
    Card(Vec<Flag>),
    /// A rule would clear it after the second check. See [`Checkpoint::submit_after_second_check`].
    NeedsSecondCheck,
    /// The rule is Never, or the peer is not paired.
    Refused,
}

#[derive(Clone, Copy, PartialEq)]
enum SecondCheck {
    Off,
    Due,
    Done,
}

/// A peer's rules, for the page to show. They can be serialised, but not read.
#[derive(Clone, Serialize, JsonSchema)]
pub struct RulesView(Rules);

impl RulesView {
    pub(crate) fn of(rules: Rules) -> Self {
        Self(rules)
    }
}

#[expect(private_bounds, reason = "only the checkpoint's own items can be cleared")]
impl Checkpoint {
    /// Screens the item and applies the peer's rule: it is cleared, becomes a card or is refused.
    pub fn submit<T: CheckedItem>(&mut self, item: T, now: Timestamp) -> Submitted<T> {
        let has_second_check = self.waking().is_some_and(|waking| waking.checks);
        let awaits_check =
            has_second_check && item.policy().condition == Condition::NeedsSecondCheck;
        self.decide(item, if awaits_check { SecondCheck::Due } else { SecondCheck::Off }, now)
    }

    /// Submits an item again with the second check's reply. The checkpoint reads the reply itself,
    /// and only a well-formed "no" lets a rule clear the item.
    pub fn submit_after_second_check(
        &mut self,
        item: ToAgent,
        reply: SecondCheckReply,
        now: Timestamp,
    ) -> Submitted<ToAgent> {
        self.decide(item.with_flags(reply.flags()), SecondCheck::Done, now)
    }

    /// Whether a rule or a grant would clear the item if it had no flag.
    pub fn is_automatic(&self, item: &impl CheckedItem, now: Timestamp) -> bool {
        self.basis_for(item, now).is_some()
    }

    /// Whether the rule is Never, or the peer is not paired.
    pub fn refuses(&self, item: &impl CheckedItem) -> bool {
        self.rule_for(item).is_none_or(|rule| rule == Rule::Never)
    }

    /// Clears an item if a rule allows it, and never creates a card. The error holds the item's
    /// flags, if it has any.
    pub fn clear_by_rule<T: CheckedItem>(&self, item: T) -> Result<Cleared<T>, Vec<Flag>> {
        let flags = item.flags();
        let needs_more = item.policy().condition == Condition::NeedsSecondCheck;
        if self.rule_for(&item) == Some(Rule::Automatic) && flags.is_empty() && !needs_more {
            Ok(Cleared::new(item, Basis::Rule))
        } else {
            Err(flags)
        }
    }

    /// Clears a stored item again, if the rules still allow it and the node is not paused.
    pub fn revalidate<T: CheckedItem>(&self, stored: &StoredClearance<T>) -> Option<Cleared<T>> {
        self.can_revalidate(stored).then(|| Cleared::new(stored.item().clone(), stored.basis()))
    }

    /// Clears a fixed sentence in place of a request that the peer's node is too old to read. It is sent
    /// as a question, because such a node shows its person nothing else. The id is the same all day, so
    /// that node shows it once.
    pub fn clear_update_request(
        &self,
        unreadable: &StoredClearance<ToPeer>,
        now: Timestamp,
    ) -> Option<Cleared<ToPeer>> {
        const TEXT: &str = "[From Drawbridge: a request from this computer was not delivered, because \
            the Drawbridge on your computer is too old for projects, attachments and follow-ups. Your \
            person should update it. This needs no answer.]";
        let peer = unreadable.item().peer();
        let day = (now.millis() / (24 * 60 * 60 * 1000)).to_le_bytes();
        let digest = Digest::of(&[&self.own_key.0.0[..], &peer.0.0, &day].concat());
        let message = Message::Question {
            id: Bytes(*digest.0.first_chunk()?),
            text: Text::from_unchecked(TEXT.to_owned()),
            about: None,
            forwards: None,
            details: RequestDetails::default().into(),
        };
        // A grant covers only the original request's id, but the grant itself was made by a touch.
        let basis = match unreadable.basis() {
            Basis::Rule => Basis::Rule,
            Basis::Grant | Basis::Touch => Basis::Touch,
        };
        (unreadable.item().message().is_opening() && self.can_revalidate(unreadable))
            .then(|| Cleared::new(ToPeer::new(peer, message), basis))
    }

    pub fn can_revalidate<T: CheckedItem>(&self, stored: &StoredClearance<T>) -> bool {
        (!self.is_paused() || stored.item().message().passes_while_paused()) && self.allows(stored)
    }

    /// Whether the rule, grant or touch that cleared a stored item is still enough for it.
    pub fn allows<T: CheckedItem>(&self, stored: &StoredClearance<T>) -> bool {
        let item = stored.item();
        // No rule governs a reply, so one that was cleared stays readable after unpairing.
        if item.policy().topics.is_empty() {
            return true;
        }
        match (self.rule_for(item).unwrap_or(Rule::Never), stored.basis()) {
            (Rule::Automatic, _) | (Rule::Ask, Basis::Touch) => true,
            (Rule::Ask, Basis::Grant) => self.grant_has_cleared(item),
            (Rule::Ask, Basis::Rule) | (Rule::Never, _) => false,
        }
    }

    /// Whether the rules now refuse what approving the card would clear.
    pub fn refuses_card(&self, card: &Card) -> bool {
        let to_peer = card.item_to_peer().map(|item| self.rule_for(&item));
        let rule = to_peer.or_else(|| card.item_to_agent().map(|item| self.rule_for(&item)));
        matches!(rule, Some(None | Some(Rule::Never)))
    }

    /// The rule that applies to the item, all conditions included. `None` for a computer that is
    /// not paired.
    pub(crate) fn rule_for(&self, item: &impl CheckedItem) -> Option<Rule> {
        let peer = self.peer(item.peer())?;
        let policy = item.policy();
        let mut rule = peer.strictest_rule(policy.topics);
        if item.is_outgoing() {
            rule = rule.max(self.rule_for_decisions(peer, item.message().decisions()));
        }
        if let Some(origin) = item.disk_origin() {
            if !origin.was_shared {
                rule = rule.max(Rule::Ask);
            } else if !origin.paths.iter().all(|path| self.shares_path(peer.key, path)) {
                rule = Rule::Never;
            }
        }
        Some(match policy.condition {
            Condition::NeedsTouch => rule.max(Rule::Ask),
            Condition::CoveredByTask if rule == Rule::Ask && item.is_in_approved_task() => {
                Rule::Automatic
            }
            Condition::CoveredByTask | Condition::NeedsSecondCheck | Condition::None => rule,
        })
    }

    /// What would clear the item if it had no flag.
    fn basis_for(&self, item: &impl CheckedItem, now: Timestamp) -> Option<Basis> {
        match self.rule_for(item)? {
            Rule::Automatic | Rule::Ask if item.is_approved_answer() => Some(Basis::Touch),
            Rule::Automatic => Some(Basis::Rule),
            Rule::Ask => self.grant_would_clear(item, now).then_some(Basis::Grant),
            Rule::Never => None,
        }
    }

    fn decide<T: CheckedItem>(
        &mut self,
        item: T,
        second_check: SecondCheck,
        now: Timestamp,
    ) -> Submitted<T> {
        let is_refused = self.refuses(&item);
        let Some(id) = item.message().card_id().filter(|_| !is_refused) else {
            return Submitted::Refused;
        };
        let mut flags = distinct_flags(item.flags());
        let basis = self.basis_for(&item, now);
        // A language that the screens cannot read is no cause for alarm if the person or the second
        // check reads the text anyway.
        if basis.is_none() || second_check != SecondCheck::Off {
            flags.retain(|flag| !flag.is_for_language());
        }
        let Some(basis) = basis.filter(|_| flags.is_empty()) else {
            self.raise(Card::new(id, item.peer(), item.into_subject(), flags.clone(), now));
            return Submitted::Card(flags);
        };
        if second_check == SecondCheck::Due {
            return Submitted::NeedsSecondCheck;
        }
        let event = match basis {
            Basis::Rule => "cleared_by_rule",
            Basis::Grant => "cleared_by_grant",
            Basis::Touch => "cleared_with_question",
        };
        if basis == Basis::Grant {
            self.spend_grant(&item, now);
        }
        if !item.message().is_notice() {
            let peer = self.name_of(item.peer());
            self.log(AuditEvent::new(event).peer(&peer).id(id).detail(item.policy().card));
        }
        Submitted::Cleared(Cleared::new(item, basis))
    }
}

impl Peer {
    /// Whether a rule of Never refuses this peer's requests that open with this kind of message.
    pub fn refuses(&self, opening: MessageKind) -> bool {
        self.strictest_rule(policy::for_incoming(opening).topics) == Rule::Never
    }

    /// Whether a rule of Never refuses files for this peer because of who chose them.
    pub fn refuses_files(&self, chosen_by: ChosenBy) -> bool {
        self.strictest_rule(policy::topics_for_choice(chosen_by)) == Rule::Never
    }

    /// Whether shared files that this peer asks for by name can leave without a touch.
    pub fn gets_files_automatically(&self) -> bool {
        self.strictest_rule(policy::for_incoming(MessageKind::FileRequest).topics)
            == Rule::Automatic
    }

    /// If this peer may keep a copy of this computer's brain: the Sending rule, which decides
    /// which decisions the copy holds.
    pub fn rule_for_copy(&self) -> Option<Rule> {
        (self.rules.brain == Rule::Automatic).then_some(self.rules.sending)
    }

    /// Whether this computer may search the peer's brain. With Sending on Never it may not, so a
    /// copy of that brain would be of no use.
    pub fn can_be_searched(&self) -> bool {
        self.rules.sending != Rule::Never
    }

    pub fn rules_view(&self) -> RulesView {
        RulesView(self.rules)
    }

    fn strictest_rule(&self, topics: &[Topic]) -> Rule {
        topics.iter().map(|&topic| self.rules.get(topic)).fold(Rule::Automatic, Rule::max)
    }
}

/// The first flag of each screen rule.
pub(crate) fn distinct_flags(all: Vec<Flag>) -> Vec<Flag> {
    let mut flags = Vec::<Flag>::new();
    for flag in all {
        if flags.iter().all(|known| known.rule != flag.rule) {
            flags.push(flag);
        }
    }
    flags
}
