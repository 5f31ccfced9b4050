//! A mirror is this computer's record of how far a peer's copy of its brain has got.

use std::collections::BTreeSet;

use drawbridge_checkpoint::DecisionRevision;
use drawbridge_model::limits::MAX_REMOVED_PER_PAGE;
use drawbridge_model::wire::{BrainPage, Message};
use drawbridge_model::{DecisionId, Digest, PublicKey, RequestId, Rule};
use drawbridge_store::Row;
use serde::{Deserialize, Serialize};

use crate::delivery::OutboxItem;
use crate::{State, Transaction};

/// What a peer's copy has been sent so far. The page in the outbox counts as already delivered.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mirror {
    pub(super) peer: PublicKey,
    /// The copy's id. A new one makes the peer drop what it has.
    pub(super) copy: RequestId,
    /// The Sending rule under which the copy was filled. If that changes, the copy starts over.
    pub(super) sending: Rule,
    #[serde(rename = "walk")]
    pub(super) first_pass: FirstPass,
    /// The decisions that have changed since the first pass went by them.
    pub(super) due: BTreeSet<DecisionId>,
}

/// How far the first pass over all decisions has got. It takes them in the order of their ids.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FirstPass {
    NotBegun,
    After(Option<DecisionId>),
    Done,
}

impl Row for Mirror {
    type Key = Digest;
    const TABLE: &str = "mirrors";

    fn key(&self) -> Digest {
        self.peer.record_id()
    }
}

impl FirstPass {
    pub(super) fn has_passed(self, id: DecisionId) -> bool {
        match self {
            Self::NotBegun => false,
            Self::After(last) => Some(id) <= last,
            Self::Done => true,
        }
    }
}

/// Begins a new copy, whose first page replaces whatever the peer has.
pub(crate) fn start_over(tx: &mut Transaction, key: PublicKey) {
    let Some(peer) = tx.checkpoint.peer(key) else { return };
    tx.mirrors.insert(Mirror {
        peer: key,
        copy: RequestId::random(),
        // If the peer may keep no copy, the next step withdraws this one.
        sending: peer.rule_for_copy().unwrap_or(Rule::Never),
        first_pass: FirstPass::NotBegun,
        due: BTreeSet::new(),
    });
}

/// Offers a copy of the brain to a peer that is new or has new rules. Nothing is sent if the copy
/// would be empty.
pub(crate) fn offer_copy(tx: &mut Transaction, key: PublicKey) {
    if let Some(peer) = tx.checkpoint.peer(key)
        && mirror_of(tx, key).is_none()
        && tx.checkpoint.decisions().any(|decision| decision.is_in_copy_of(peer))
    {
        start_over(tx, key);
    }
}

/// Marks a changed decision as due for each peer whose copy has it, or should have it.
pub(super) fn note_revision(
    tx: &mut Transaction,
    DecisionRevision { id, before }: &DecisionRevision,
) {
    let versions = || before.iter().chain(tx.checkpoint.decision(*id));
    let peers = tx.checkpoint.peers().iter();
    let affected = peers.filter(|peer| versions().any(|version| version.is_in_copy_of(peer)));
    for peer in affected.map(|peer| peer.key).collect::<Vec<_>>() {
        match mirror_of(tx, peer) {
            Some(mirror) if !mirror.first_pass.has_passed(*id) => {}
            // The whole list is written at each change, so a long list is dropped and the copy
            // starts over.
            Some(mirror) if mirror.due.len() < MAX_REMOVED_PER_PAGE => {
                tx.mirrors.get_mut(peer.record_id()).map(|mirror| mirror.due.insert(*id));
            }
            _ => start_over(tx, peer),
        }
    }
}

pub(super) fn mirror_of(state: &State, peer: PublicKey) -> Option<&Mirror> {
    state.mirrors.get(peer.record_id())
}

pub(super) fn belongs_in_copy(state: &State, id: DecisionId, peer: PublicKey) -> bool {
    let both = state.checkpoint.decision(id).zip(state.checkpoint.peer(peer));
    both.is_some_and(|(decision, peer)| decision.is_in_copy_of(peer))
}

pub(super) fn is_about_copy(item: &OutboxItem, peer: PublicKey) -> bool {
    item.peer() == peer
        && matches!(item.message(), Message::BrainPage(_) | Message::BrainWithdrawn { .. })
}

/// Whether the peer has yet to confirm a change to this decision in its copy.
pub(super) fn is_change_unconfirmed(state: &State, id: DecisionId, peer: PublicKey) -> bool {
    let names_it = |page: &BrainPage| {
        page.removed.contains(&id) || page.decisions.iter().any(|decision| decision.id == id)
    };
    mirror_of(state, peer).is_some_and(|mirror| mirror.due.contains(&id))
        || unconfirmed(state, peer)
            .any(|message| matches!(message, Message::BrainPage(page) if names_it(page)))
}

/// Whether the peer may still have an earlier copy, which is being replaced or withdrawn.
pub(super) fn may_have_old_copy(state: &State, peer: PublicKey) -> bool {
    mirror_of(state, peer).is_some_and(|mirror| mirror.first_pass == FirstPass::NotBegun)
        || unconfirmed(state, peer)
            .any(|message| !matches!(message, Message::BrainPage(page) if !page.first))
}

/// Whether the peer has confirmed that its copy holds the decision as it is now.
pub(super) fn has_confirmed(state: &State, id: DecisionId, peer: PublicKey) -> bool {
    belongs_in_copy(state, id, peer)
        && mirror_of(state, peer).is_some_and(|mirror| mirror.first_pass.has_passed(id))
        && !is_change_unconfirmed(state, id, peer)
        && !may_have_old_copy(state, peer)
}

/// The messages about the peer's copy that it has not acknowledged yet.
fn unconfirmed(state: &State, peer: PublicKey) -> impl Iterator<Item = &Message> {
    state.outbox.items.iter().filter(move |item| is_about_copy(item, peer)).map(OutboxItem::message)
}
