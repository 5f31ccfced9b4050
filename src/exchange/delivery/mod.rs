//! Messages between peers, independent of the transport: taking one in from an authenticated
//! sender, and keeping one until its recipient has acknowledged it.

mod outbox;
pub(crate) mod reconcile;

use drawbridge_checkpoint::{Submitted, ToPeer};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Limits, PublicKey};
pub(crate) use outbox::{Outbox, OutboxItem};

use crate::rate_limit::RateLimiter;
use crate::requests::stage::Ending;
use crate::requests::{lifecycle, progress};
use crate::state::StateStore;
use crate::{State, Transaction, requests};

const RETRY_AFTER_STORAGE_FAILURE: AckStatus = AckStatus::Later { seconds: 10 };
const RETRY_WHILE_PAUSED: AckStatus = AckStatus::Later { seconds: 5 };
/// How many times higher the rate limit is for notices than for text. A notice is a message with no
/// text, and each request brings a few of them about its progress.
const NOTICES_PER_MESSAGE: usize = 5;

#[derive(Default)]
pub(crate) struct Delivery {
    /// The recent messages from each peer. The counts outlast a peer's pipes, so reconnecting does
    /// not reset them.
    rates: RateLimiter<(PublicKey, Traffic)>,
}

/// The classes of message, each of which has its own rate limit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Traffic {
    Text,
    Notice,
    /// Pages are counted separately, so that copying a large brain delays no question.
    BrainPage,
}

impl Delivery {
    /// Stores the message and acts on it. A message that is delivered twice takes effect once.
    /// `record` runs in the same transaction, unless the message must come again later.
    pub fn receive(
        &mut self,
        store: &mut StateStore,
        sender: PublicKey,
        message: Message,
        record: impl FnOnce(&mut Transaction, AckStatus),
    ) -> AckStatus {
        if store.checkpoint.peer(sender).is_none() {
            return AckStatus::Refused;
        } else if store.is_paused() && !message.passes_while_paused() {
            return RETRY_WHILE_PAUSED;
        }
        let traffic = Traffic::of(&message);
        if let Some(later) = self.over_limit(store, sender, traffic) {
            return later;
        }
        let stored = store.transact(|tx| {
            let status = if message.is_within_limits() {
                requests::receive(tx, sender, message)?
            } else {
                AckStatus::Refused
            };
            if !matches!(status, AckStatus::Later { .. }) {
                record(tx, status);
            }
            Ok(status)
        });
        let status = stored.unwrap_or(RETRY_AFTER_STORAGE_FAILURE);
        // Otherwise the repeats of requests that must wait would use up the allowance for answers.
        if status != AckStatus::Busy {
            self.rates.count((sender, traffic), store.now);
        }
        status
    }

    /// Stores the effect of a letter of acknowledgements, which counts as a notice.
    pub fn receive_acks(
        &mut self,
        store: &mut StateStore,
        sender: PublicKey,
        effect: impl FnOnce(&mut Transaction),
    ) -> AckStatus {
        self.over_limit(store, sender, Traffic::Notice).unwrap_or_else(|| {
            self.rates.count((sender, Traffic::Notice), store.now);
            store.change(effect).map_or(RETRY_AFTER_STORAGE_FAILURE, |()| AckStatus::STORED)
        })
    }

    fn over_limit(
        &mut self,
        state: &State,
        sender: PublicKey,
        traffic: Traffic,
    ) -> Option<AckStatus> {
        let allowed = traffic.allowed_per_minute(&state.limits);
        let wait = self.rates.wait((sender, traffic), allowed, state.now)?;
        Some(AckStatus::Later { seconds: wait.as_secs() as u32 + 1 })
    }
}

impl Traffic {
    fn of(message: &Message) -> Self {
        match message {
            Message::BrainPage(_) => Self::BrainPage,
            _ if message.is_notice() => Self::Notice,
            _ => Self::Text,
        }
    }

    fn allowed_per_minute(self, limits: &Limits) -> usize {
        let messages = limits.messages_per_minute.count();
        match self {
            Self::Text => messages,
            Self::Notice | Self::BrainPage => messages * NOTICES_PER_MESSAGE,
        }
    }
}

/// Queues a message that has no text, unless the peer is no longer paired.
pub(crate) fn send_notice(tx: &mut Transaction, peer: PublicKey, message: Message) {
    if let Submitted::Cleared(cleared) = tx.checkpoint.submit(ToPeer::new(peer, message), tx.now) {
        tx.outbox.push(cleared, tx.now);
    }
}

/// Removes an item from the outbox, because the peer has stored it or will never take it, and
/// updates its request. If the peer refused a page of a brain's copy, returns the peer's status.
pub(crate) fn acknowledge(
    tx: &mut Transaction,
    number: u64,
    status: AckStatus,
) -> Option<AckStatus> {
    let item = tx.outbox.items.remove(number)?;
    if item.is_brain_page() {
        return (!matches!(status, AckStatus::Stored { .. })).then_some(status);
    }
    let message = item.message();
    let id = item.request_at_stake().filter(|_| !message.is_notice())?;
    match status {
        AckStatus::Stored { state } => progress::peer_has_stored(tx, id, message, state),
        AckStatus::Refused => lifecycle::end(tx, id, Ending::RefusedThere),
        _ => lifecycle::end(tx, id, Ending::Unsupported),
    }
    None
}

/// Drops an item of the outbox that the peer's node is too old to read, and ends its request.
pub(crate) fn give_up_on_old_peer(tx: &mut Transaction, number: u64) {
    let Some(item) = tx.outbox.items.remove(number) else { return };
    if let Some(update_request) = tx.checkpoint.clear_update_request(&item.clearance, tx.now) {
        tx.outbox.push(update_request, tx.now);
    }
    if let Some(id) = item.request_at_stake() {
        lifecycle::end(tx, id, Ending::TooOldThere);
    }
}

/// Ends the requests whose message has waited too long. Notices never expire, or the peer would
/// wait for ever. Pages of a brain never expire either, or the peer's copy would miss them.
pub(crate) fn expire(tx: &mut Transaction) {
    let overdue = tx.outbox.items.keys_where(|item| {
        !item.message().is_notice() && !item.is_brain_page() && tx.is_overdue(item.queued)
    });
    let removed: Vec<_> =
        overdue.into_iter().filter_map(|number| tx.outbox.items.remove(number)).collect();
    for id in removed.iter().filter_map(OutboxItem::request_at_stake) {
        lifecycle::end(tx, id, Ending::Undelivered);
    }
}
