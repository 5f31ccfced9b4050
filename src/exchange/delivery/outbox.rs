//! Messages that stay on disk until the peer has acknowledged them.

use std::collections::HashSet;

use drawbridge_checkpoint::{ClearanceRecord, Cleared, StoredClearance, ToPeer};
use drawbridge_model::wire::{Message, MessageKind};
use drawbridge_model::{PublicKey, RequestId, Timestamp};
use drawbridge_store::{FromVault, Load, Row, Table, Vault, VaultError};
use serde::{Deserialize, Serialize};

use crate::mail::Mailed;

pub(crate) struct Outbox {
    pub items: Table<OutboxItem>,
    /// The number of the next item. Numbers are never reused while the node runs, so a late
    /// acknowledgement cannot match a newer item.
    next_number: u64,
    new_recipients: Vec<PublicKey>,
}

#[derive(Clone, Serialize)]
#[serde(into = "OutboxRecord")]
pub(crate) struct OutboxItem {
    pub number: u64,
    pub clearance: StoredClearance<ToPeer>,
    pub(super) queued: Timestamp,
    pub mailed: Option<Mailed>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct OutboxRecord {
    number: u64,
    #[serde(rename = "stamped")]
    clearance: ClearanceRecord<ToPeer>,
    queued: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mailed: Option<Mailed>,
}

impl Outbox {
    pub fn load(vault: &Vault) -> Result<Self, VaultError> {
        let items = Table::<OutboxItem>::load(vault)?;
        let next_number = items.iter().next_back().map_or(1, |last| last.number + 1);
        Ok(Self { items, next_number, new_recipients: Vec::new() })
    }

    pub fn push(&mut self, cleared: Cleared<ToPeer>, now: Timestamp) {
        let clearance = cleared.to_stored();
        self.items.insert(OutboxItem {
            number: self.next_number,
            clearance,
            queued: now,
            mailed: None,
        });
        self.next_number += 1;
    }

    /// Like [`Self::push`], and if the peer is offline it is dialed at once.
    pub fn push_urgent(&mut self, cleared: Cleared<ToPeer>, now: Timestamp) {
        self.new_recipients.push(cleared.item().peer());
        self.push(cleared, now);
    }

    pub fn take_new_recipients(&mut self) -> Vec<PublicKey> {
        std::mem::take(&mut self.new_recipients)
    }

    /// The requests about which something is still to be sent.
    pub fn requests(&self) -> HashSet<RequestId> {
        let items = self.items.iter().filter(|item| !item.is_brain_page());
        items.filter_map(|item| item.message().request()).collect()
    }

    /// Removes a request's queued messages, except for a task's notes, which its next step does not
    /// outdate.
    pub fn remove_about(&mut self, id: RequestId) {
        self.remove_where(|item| item.is_about(id) && !item.message().is_note());
    }

    pub fn remove_where(&mut self, unwanted: impl Fn(&OutboxItem) -> bool) -> Vec<OutboxItem> {
        let numbers = self.items.keys_where(unwanted);
        numbers.into_iter().filter_map(|number| self.items.remove(number)).collect()
    }
}

impl OutboxItem {
    pub fn peer(&self) -> PublicKey {
        self.clearance.item().peer()
    }

    pub fn message(&self) -> &Message {
        self.clearance.item().message()
    }

    /// Whether the message belongs to the request `id`. A page of a brain's copy never does,
    /// because a peer knows its copy's id and could give a request the same id.
    pub fn is_about(&self, id: RequestId) -> bool {
        self.message().request() == Some(id) && !self.is_brain_page()
    }

    /// The request that cannot go on unless the peer gets this item. A task goes on without a note.
    pub fn request_at_stake(&self) -> Option<RequestId> {
        let message = self.message();
        let is_about_no_request = matches!(
            message.kind(),
            MessageKind::Projects | MessageKind::Roster | MessageKind::RosterDigest
        );
        message.request().filter(|_| !message.is_note() && !is_about_no_request)
    }

    pub fn is_brain_page(&self) -> bool {
        matches!(self.message(), Message::BrainPage(_))
    }
}

impl Row for OutboxItem {
    type Key = u64;
    const TABLE: &str = "outbox";

    fn key(&self) -> u64 {
        self.number
    }
}

impl From<OutboxItem> for OutboxRecord {
    fn from(OutboxItem { number, clearance, queued, mailed }: OutboxItem) -> Self {
        Self { number, clearance: clearance.into_record(), queued, mailed }
    }
}

impl Load for OutboxItem {
    type Record = OutboxRecord;

    fn load(
        OutboxRecord { number, clearance, queued, mailed }: OutboxRecord,
        proof: &FromVault,
    ) -> Self {
        Self { number, clearance: StoredClearance::from_record(clearance, proof), queued, mailed }
    }
}
