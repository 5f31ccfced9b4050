//! The only place where something is cleared to leave this computer or to reach its agent, and the
//! only place where the rules, peers and passkeys can change.
//!
//! [`Checkpoint::submit`] takes a [`ToPeer`] or a [`ToAgent`]. It gives a [`Cleared`], raises a card,
//! or refuses. `policy.rs` says which rule governs each kind of message.

mod account;
mod action;
mod authority;
mod brain;
mod card;
mod clearance;
mod code_gate;
mod grant;
mod harmless;
mod item;
mod migration;
pub mod other_computers;
mod pairing;
pub mod passkey;
mod pause;
mod policy;
mod projects;
mod renaming;
mod rules;
mod safety_number;
#[cfg(doctest)]
mod sealed;
mod second_check;
pub mod teams;
mod touch;

pub use account::{Enrolled, verify_unlock};
pub use action::{Action, Approved, CardChoices, ShownItem};
use authority::Authority;
pub use authority::{Join, LastChange, Peer};
pub use brain::{DecisionRevision, Sharing, StoredDecision};
pub use card::{Card, Subject, TaskPatch};
pub use clearance::{ClearanceRecord, Cleared, StoredClearance, TaskApproval};
use drawbridge_model::guard::HeldAction;
use drawbridge_model::team::TeamId;
use drawbridge_model::wire::Message;
use drawbridge_model::{Identity, Name, PublicKey, RequestId, Timestamp};
use drawbridge_screen::{Flag, FlagKind};
use drawbridge_store::search::IndexedTable;
use drawbridge_store::{AuditEvent, Batch, Durable, ONLY, Rekey, Table, Vault, VaultError};
pub use grant::{Asker, Grant, GrantId};
pub use item::{ChosenBy, FileOrigin, FromDisk, ToAgent, ToPeer, prescreen};
pub use pairing::{PairingSetup, ProjectShare};
pub use pause::Pause;
pub use policy::CardKind;
pub use rules::{RulesView, Submitted};
pub use second_check::{SECOND_CHECK_INSTRUCTIONS, SecondCheckReply, second_check_schema};
use url::Url;

use crate::item::CheckedItem;
use crate::passkey::Ceremonies;

pub struct Checkpoint {
    own_key: PublicKey,
    /// The key with which team rosters are signed.
    identity: Identity,
    authority: Table<Authority>,
    cards: Table<Card>,
    decisions: IndexedTable<StoredDecision>,
    revisions: Vec<DecisionRevision>,
    ceremonies: Ceremonies<Action>,
    other_computers: other_computers::Pending,
    events: Vec<AuditEvent>,
    restarts_log: bool,
    /// A pause that is in force but could not be written to the vault.
    unstored_pause: Option<pause::Pause>,
    rekey: Option<Rekey>,
}

impl Checkpoint {
    /// Loads the checkpoint from the vault. `name` replaces the stored name of this computer, and
    /// `fallback` is used if there is neither.
    pub fn load(
        vault: &Vault,
        origins: &[&Url],
        name: Option<Name>,
        fallback: Name,
    ) -> Result<Self, VaultError> {
        let mut authority = Authority::load(vault)?;
        match (authority.get(ONLY).cloned(), name) {
            (None, name) => authority.insert(Authority::new(name.unwrap_or(fallback))),
            (Some(stored), Some(name)) if stored.name != name => {
                authority.insert(Authority { name, ..stored });
            }
            _ => {}
        }
        Ok(Self {
            own_key: vault.identity().public_key(),
            identity: vault.identity(),
            authority,
            cards: Table::load(vault)?,
            decisions: IndexedTable::load(vault)?,
            revisions: Vec::new(),
            ceremonies: Ceremonies::new(origins),
            other_computers: other_computers::Pending::new(origins),
            events: Vec::new(),
            restarts_log: false,
            unstored_pause: None,
            rekey: None,
        })
    }

    /// Asks the person about a computer that is not paired yet, or about a relay.
    pub fn propose(&mut self, id: RequestId, peer: PublicKey, subject: Subject, now: Timestamp) {
        self.raise(Card::new(id, peer, subject, Vec::new(), now));
    }

    /// Asks the person about a computer that has used an invite, which may be one for a team.
    pub fn propose_pairing(
        &mut self,
        id: RequestId,
        key: PublicKey,
        name: Name,
        team: Option<TeamId>,
        now: Timestamp,
    ) {
        self.raise(Card::new(id, key, Subject::Pair(name), Vec::new(), now).for_team(team));
    }

    /// Raises a card for the item even if a rule would now clear it. Returns the card's flags.
    pub fn propose_item(&mut self, id: RequestId, item: ToPeer, now: Timestamp) -> Vec<Flag> {
        let flags = rules::distinct_flags(item.flags());
        self.raise(Card::new(id, item.peer(), item.into_subject(), flags.clone(), now));
        flags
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

    /// Asks the person whether an agent may take one action. No rule can clear it.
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

    /// Removes the request's card. For a join, it also removes the permission to dial the inviter.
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

    /// The cards of a request's attachments, which the touch for its own card approves too.
    pub fn attachment_cards<'a>(&'a self, card: &'a Card) -> impl Iterator<Item = &'a Card> {
        let request = card.subject.message();
        let listed = request.into_iter().flat_map(Message::attachments);
        listed.filter_map(|attachment| self.card(attachment.id)).filter(move |other| {
            let offer = other.subject.message().zip(request);
            other.peer == card.peer
                && other.item_to_peer().is_some() == card.item_to_peer().is_some()
                && offer.is_some_and(|(offer, request)| offer.is_attachment_of(request))
        })
    }

    pub fn log(&mut self, event: AuditEvent) {
        self.events.push(event);
    }

    /// Whether the next commit begins a new audit log.
    pub fn restarts_log(&self) -> bool {
        self.restarts_log
    }

    /// Adds a card, and logs it.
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
        if self.authority.has_changes() {
            batch.set_unlock_keys(self.authority().passkeys.unlock_keys());
        }
        self.cards.stage(batch);
        self.decisions.stage(batch);
        self.rekey.iter().for_each(|rekey| batch.rekey(rekey.clone()));
        self.events.iter().for_each(|event| batch.log(event.clone()));
        if self.restarts_log {
            batch.restart_log();
        }
    }

    fn finish_commit(&mut self, committed: bool) {
        self.authority.finish_commit(committed);
        self.unstored_pause = self.unstored_pause.filter(|_| self.authority().paused.is_none());
        self.cards.finish_commit(committed);
        self.decisions.finish_commit(committed);
        self.revisions.clear();
        self.rekey = None;
        self.events.clear();
        self.restarts_log = false;
    }
}
