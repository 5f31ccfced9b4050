//! What is stored about the mail with each peer, and how a new link outdates that mail.

use std::collections::BTreeMap;

use drawbridge_model::mail::{MAIL_KEPT, MailAck, MailPosition};
use drawbridge_model::wire::Revision;
use drawbridge_model::{Digest, PublicKey, RelayAddress, RequestId, Timestamp};
use drawbridge_store::Row;
use serde::{Deserialize, Serialize};

use crate::{State, Transaction};

/// The state of the mail with one peer.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Correspondent {
    pub(super) key: PublicKey,
    /// The protocol revision of the peer's last link, if the peer said there that it reads mail.
    /// Nothing is mailed or collected without it.
    pub(super) revision: Option<Revision>,
    /// The last sequence number that this computer has used.
    sent: u64,
    /// The peer's letters up to this sequence number have been taken in, or are void.
    pub(super) seen: u64,
    /// The exceptions to `seen`: the peer's requests that found this computer busy, and so stay in
    /// the mailbox.
    pub(super) put_off: BTreeMap<u64, RequestId>,
    /// The acknowledgements that have yet to be deposited.
    pub(super) acks: Vec<MailAck>,
    /// The relays from which something may have to be withdrawn, each with the time of the last
    /// deposit.
    pub(super) relays: Vec<(RelayAddress, Timestamp)>,
}

/// The letter that carries an item of the outbox.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mailed {
    pub(super) sequence: u64,
    /// The relay has confirmed that it has the letter.
    pub(super) is_stored: bool,
}

impl Row for Correspondent {
    type Key = Digest;
    const TABLE: &str = "mail";

    fn key(&self) -> Digest {
        self.key.record_id()
    }
}

impl Correspondent {
    pub(super) fn of(state: &State, peer: PublicKey) -> Option<&Self> {
        state.correspondents.get(peer.record_id())
    }

    /// Changes the peer's record, if it has one. Writes nothing if `change` leaves it as it was.
    pub(super) fn update(tx: &mut Transaction, peer: PublicKey, change: impl FnOnce(&mut Self)) {
        let Some(before) = Self::of(tx, peer) else { return };
        let mut after = before.clone();
        change(&mut after);
        if after != *before {
            tx.correspondents.insert(after);
        }
    }

    pub(super) fn next_sequence(&mut self, now: Timestamp) -> u64 {
        self.sent = self.sent.saturating_add(1).max(lowest_sequence(now));
        self.sent
    }

    /// Whether the peer's letter with this number has yet to be taken in.
    pub(super) fn awaits(&self, sequence: u64) -> bool {
        sequence > self.seen || self.put_off.contains_key(&sequence)
    }
}

/// The protocol revision of the peer's last link, or the oldest revision if that is not known.
pub(crate) fn last_revision(state: &State, peer: PublicKey) -> Revision {
    Correspondent::of(state, peer).and_then(|record| record.revision).unwrap_or_default()
}

/// Voids the mail with a peer whose link has just opened, since everything unacknowledged is
/// repeated on the link. Returns the sequence numbers to tell the peer, so that the letters that
/// are still in its mailbox cannot undo anything that follows.
pub(crate) fn begin_link(
    tx: &mut Transaction,
    peer: PublicKey,
    revision: Revision,
) -> Option<MailPosition> {
    forget_letters(tx, peer);
    Correspondent::update(tx, peer, |record| record.acks.clear());
    if revision == Revision::default() {
        Correspondent::update(tx, peer, |record| record.revision = None);
        return None;
    }
    create(tx, peer, None);
    Correspondent::of(tx, peer).map(|record| MailPosition { sent: record.sent, seen: record.seen })
}

/// Turns on mail with a member that a team has introduced. It needs no first link, because every
/// version that knows teams reads mail.
pub(crate) fn begin_without_link(tx: &mut Transaction, peer: PublicKey) {
    create(tx, peer, Some(Revision::PROJECTS));
}

fn create(tx: &mut Transaction, peer: PublicKey, revision: Option<Revision>) {
    if Correspondent::of(tx, peer).is_none() {
        tx.correspondents.insert(Correspondent {
            key: peer,
            revision,
            sent: lowest_sequence(tx.now),
            seen: 0,
            put_off: BTreeMap::new(),
            acks: Vec::new(),
            relays: Vec::new(),
        });
    }
}

/// Takes in the sequence numbers that the peer has sent on a new link, which void its earlier
/// letters.
pub(crate) fn receive_position(
    tx: &mut Transaction,
    peer: PublicKey,
    revision: Option<Revision>,
    theirs: MailPosition,
) {
    Correspondent::update(tx, peer, |record| {
        record.revision = revision.filter(|revision| *revision != Revision::default());
        record.seen = record.seen.max(theirs.sent);
        record.sent = record.sent.max(theirs.seen);
        record.put_off.clear();
    });
}

/// Stops mail with the peer until its next link. After a restore, the record no longer tells which
/// letters are repeats.
pub(crate) fn wait_for_link(tx: &mut Transaction, peer: PublicKey) {
    Correspondent::update(tx, peer, |record| record.revision = None);
}

/// Forgets the relays whose mail has expired, and former peers that have no mail left to withdraw.
pub(crate) fn expire(tx: &mut Transaction) {
    let now = tx.now;
    let is_kept = |(_, since): &(RelayAddress, Timestamp)| now.since(*since) < MAIL_KEPT;
    for id in tx.correspondents.keys_where(|record| !record.relays.iter().all(is_kept)) {
        tx.correspondents.get_mut(id).into_iter().for_each(|record| record.relays.retain(is_kept));
    }
    let is_over = |record: &Correspondent| {
        record.relays.is_empty() && tx.checkpoint.peer(record.key).is_none()
    };
    for id in tx.correspondents.keys_where(is_over) {
        tx.correspondents.remove(id);
    }
}

/// Marks all the peer's items in the outbox as not mailed.
pub(super) fn forget_letters(tx: &mut Transaction, peer: PublicKey) {
    for number in tx.outbox.items.keys_where(|item| item.peer() == peer && item.mailed.is_some()) {
        set_mailed(tx, number, None);
    }
}

pub(super) fn set_mailed(tx: &mut Transaction, number: u64, mailed: Option<Mailed>) {
    if tx.outbox.items.get(number).is_some_and(|item| item.mailed != mailed) {
        tx.outbox.items.get_mut(number).into_iter().for_each(|item| item.mailed = mailed);
    }
}

/// The lowest sequence number that a new letter may have. The numbers keep up with the clock, so
/// that they also rise past those of an earlier pairing, and those that a restored backup has
/// forgotten.
fn lowest_sequence(now: Timestamp) -> u64 {
    now.millis().saturating_mul(1000)
}
