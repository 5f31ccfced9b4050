//! Messages that stay on disk until the peer has acknowledged them.

use drawbridge_checkpoint::{Cleared, StoredClearance, Submitted, ToPeer};
use drawbridge_model::wire::{AckStatus, Message, Progress};
use drawbridge_model::{PublicKey, RequestId, Timestamp};
use drawbridge_store::{Row, Table, Vault, VaultError};
use serde::{Deserialize, Serialize};

use super::Exchange;
use super::request::{Ending, Stage};

pub struct Outbox {
    pub items: Table<Item>,
    /// Never reused within a run, so a late acknowledgement cannot match a newer item.
    next_number: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Item {
    pub number: u64,
    pub clearance: StoredClearance<ToPeer>,
    queued: Timestamp,
}

impl Row for Item {
    type Key = u64;
    const TABLE: &str = "outbox";

    fn key(&self) -> u64 {
        self.number
    }
}

impl Item {
    pub fn peer(&self) -> PublicKey {
        self.clearance.item().peer
    }

    pub fn message(&self) -> &Message {
        &self.clearance.item().message
    }

    /// A peer knows its copy's id, and could give that to a request.
    pub fn is_about(&self, id: RequestId) -> bool {
        self.message().request() == Some(id) && !self.is_brain_page()
    }

    pub fn is_brain_page(&self) -> bool {
        matches!(self.message(), Message::BrainPage(_))
    }
}

impl Outbox {
    pub fn load(vault: &Vault) -> Result<Self, VaultError> {
        let items = Table::<Item>::load(vault)?;
        let next_number = items.iter().next_back().map_or(1, |last| last.number + 1);
        Ok(Self { items, next_number })
    }

    pub fn push(&mut self, cleared: Cleared<ToPeer>, now: Timestamp) {
        self.items.insert(Item {
            number: self.next_number,
            clearance: cleared.to_stored(),
            queued: now,
        });
        self.next_number += 1;
    }

    pub fn mentioned(&self) -> std::collections::HashSet<RequestId> {
        let items = self.items.iter().filter(|item| !item.is_brain_page());
        items.filter_map(|item| item.message().request()).collect()
    }

    /// A task's notes are not outdated by its next step, so they stay.
    pub fn remove_about(&mut self, id: RequestId) {
        self.remove_where(|item| item.is_about(id) && !item.message().is_note());
    }

    pub fn remove_where(&mut self, unwanted: impl Fn(&Item) -> bool) -> Vec<Item> {
        let numbers = self.items.keys_where(unwanted);
        numbers.into_iter().filter_map(|number| self.items.remove(number)).collect()
    }
}

impl Exchange {
    /// Queues a state or a cancellation, unless the peer is no longer paired.
    pub(super) fn send_notice(&mut self, peer: PublicKey, message: Message) {
        if let Submitted::Cleared(cleared) =
            self.checkpoint.submit(ToPeer::new(peer, message), Vec::new(), self.now)
        {
            self.outbox.push(cleared, self.now);
        }
    }

    /// The peer has stored the item, or will never take it.
    pub(super) fn settle_item(&mut self, number: u64, receipt: AckStatus) {
        let Some(item) = self.outbox.items.remove(number) else { return };
        if item.is_brain_page() {
            return self.settle_page(item.peer(), receipt);
        }
        let message = item.message();
        let Some(id) = message.request().filter(|_| !message.is_notice() && !message.is_note())
        else {
            return;
        };
        match (message, receipt) {
            (
                Message::Answer { .. }
                | Message::Listing { .. }
                | Message::TaskResult { .. }
                | Message::BrainResults { .. },
                AckStatus::Stored { .. },
            ) => self.end_answered(id),
            (Message::TaskQuestion { .. }, AckStatus::Stored { .. }) => {
                self.advance(id, Stage::NeedsInput)
            }
            (_, AckStatus::Stored { state }) => {
                let state = state.filter(|&state| state != Progress::Unknown);
                self.receive_progress(
                    item.peer(),
                    id,
                    (state.unwrap_or(Progress::Delivered), None),
                );
            }
            (_, AckStatus::Refused) => self.end(id, Ending::RefusedThere),
            _ => self.end(id, Ending::Unsupported),
        }
    }

    /// States and cancellations do not expire, or the peer would wait on the request for ever.
    /// Nor does a page, or the copy would miss it.
    pub(super) fn expire_outbox(&mut self) {
        let stale = self.outbox.items.keys_where(|item| {
            !item.message().is_notice() && !item.is_brain_page() && self.is_overdue(item.queued)
        });
        let stale: Vec<_> =
            stale.into_iter().filter_map(|number| self.outbox.items.remove(number)).collect();
        let stale = stale.iter().map(Item::message).filter(|message| !message.is_note());
        for id in stale.filter_map(Message::request) {
            self.end(id, Ending::Undelivered);
        }
    }
}
