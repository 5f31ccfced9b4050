//! Proof that the checkpoint has cleared something, in memory and in the vault.

use drawbridge_model::wire::Message;
use drawbridge_model::{PublicKey, RequestId, TaskReceipt};
use drawbridge_store::FromVault;
use serde::{Deserialize, Serialize};

use crate::item::{CheckedItem, ToAgent, ToPeer};

/// Permission for one item to pass. Sending to a peer and handing to an agent each take one, and only
/// the checkpoint can create one: it has no `Clone`, `Default` or `Deserialize`.
pub struct Cleared<T> {
    item: T,
    basis: Basis,
}

/// A clearance that is kept for later. The rules may change meanwhile, so the item passes only after
/// [`crate::Checkpoint::revalidate`]. It is made from a [`Cleared`], or loaded from the vault.
#[derive(Clone)]
pub struct StoredClearance<T> {
    item: T,
    basis: Basis,
}

/// The form that a [`StoredClearance`] has in the vault. Any code can parse one, but turning it back
/// into a clearance takes the vault's proof that it was stored there.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
#[expect(private_bounds, reason = "only the checkpoint's own items can be cleared")]
pub struct ClearanceRecord<T: CheckedItem> {
    item: T::Record,
    basis: Basis,
}

/// What cleared an item.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Basis {
    Rule,
    Grant,
    Touch,
}

/// Evidence that the person approved a task with a touch. That approval also covers the task's notes,
/// questions, replies and result, unless they are flagged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TaskApproval {
    peer: PublicKey,
    task: RequestId,
    /// On the worker's computer: the card said that the patch goes to the asker too.
    covers_patch: bool,
}

impl<T> Cleared<T> {
    pub(crate) fn new(item: T, basis: Basis) -> Self {
        Self { item, basis }
    }

    pub fn item(&self) -> &T {
        &self.item
    }

    pub fn into_item(self) -> T {
        self.item
    }

    pub fn is_by_touch(&self) -> bool {
        self.basis == Basis::Touch
    }

    pub fn to_stored(&self) -> StoredClearance<T>
    where
        T: Clone,
    {
        StoredClearance { item: self.item.clone(), basis: self.basis }
    }
}

impl<T> StoredClearance<T> {
    /// Returns the item for bookkeeping, or to be submitted again. This does not clear the item.
    pub fn item(&self) -> &T {
        &self.item
    }

    pub(crate) fn basis(&self) -> Basis {
        self.basis
    }
}

#[expect(private_bounds, reason = "only the checkpoint's own items can be cleared")]
impl<T: CheckedItem> StoredClearance<T> {
    pub fn into_record(self) -> ClearanceRecord<T> {
        ClearanceRecord { item: self.item.into_record(), basis: self.basis }
    }

    pub fn from_record(record: ClearanceRecord<T>, _: &FromVault) -> Self {
        Self { item: T::from_record(record.item), basis: record.basis }
    }
}

impl TaskApproval {
    /// The approval of a task that this computer sends. `None` if a rule cleared the item, or if
    /// the item is not a task.
    pub fn of_sent(cleared: &Cleared<ToPeer>) -> Option<Self> {
        Self::of(&cleared.item, cleared.basis)
    }

    /// The approval of a task that this computer was given.
    pub fn of_received(clearance: &StoredClearance<ToAgent>) -> Option<Self> {
        let item = &clearance.item;
        Self::of(item, clearance.basis)
            .map(|approval| Self { covers_patch: item.sends_patch(), ..approval })
    }

    /// The approval of a task whose record in the vault says that it was sent with a touch.
    pub fn from_record(peer: PublicKey, task: RequestId, _: &FromVault) -> Self {
        Self { peer, task, covers_patch: false }
    }

    pub fn covers_patch(self) -> bool {
        self.covers_patch
    }

    pub(crate) fn covers_patch_in(self, item: &ToPeer, receipt: &TaskReceipt) -> bool {
        self.covers_patch
            && self.peer == item.peer()
            && self.task == receipt.facts.id
            && receipt.is_intact()
            && item.message().is_patch_of(receipt)
    }

    pub(crate) fn covers(self, item: &impl CheckedItem) -> bool {
        self.peer == item.peer() && Some(self.task) == item.message().request()
    }

    fn of(item: &impl CheckedItem, basis: Basis) -> Option<Self> {
        let &Message::Task { id, .. } = item.message() else { return None };
        (basis == Basis::Touch).then_some(Self { peer: item.peer(), task: id, covers_patch: false })
    }
}
