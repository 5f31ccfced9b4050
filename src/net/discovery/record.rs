//! The encrypted record that one side of a rendezvous publishes on the DHT for the other.

use std::net::{SocketAddr, SocketAddrV4};

use chacha20poly1305::aead::{Aead, KeyInit};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use drawbridge_model::limits::MAX_ADDRESSES;
use drawbridge_model::{Bytes, RelayAddress, RendezvousSide};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::outside::ExternalAddress;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// A random value that is new for each search, as after a start or a change of network.
    pub epoch: Bytes<4>,
    pub addresses: Vec<SocketAddr>,
    pub relay: Option<RelayAddress>,
    #[serde(flatten)]
    pub stance: PunchState,
}

/// The progress of a hole punch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PunchState {
    /// The external address of this attempt's socket. It also identifies the attempt, since each
    /// has a new socket.
    pub outside: Option<ExternalAddress>,
    /// The other side's `outside`, once this side has primed its router for packets from there.
    pub primed: Option<SocketAddrV4>,
}

/// Tells which of the records that nodes hand out is the current one.
#[derive(Default)]
pub struct SequenceTracker {
    sequence: Option<i64>,
    polls_without_it: u32,
}

/// After this many polls without the newest record, no node has it any more, and its author may
/// have restarted from a lower sequence number.
const POLLS_TO_FORGET: u32 = 4;
const NONCE_BYTES: usize = 24;
/// Padding hides the number of addresses, and whether a punch is under way, from a casual observer.
const PADDING_STEP: usize = 448;

impl Record {
    pub fn seal(&self, author: &RendezvousSide) -> Vec<u8> {
        let mut plain = serde_json::to_vec(self).expect("a record serialises");
        plain.resize(plain.len().next_multiple_of(PADDING_STEP), b' ');
        let nonce = Bytes::<NONCE_BYTES>::random().0;
        let sealed = cipher(author).encrypt(&XNonce::from(nonce), &plain[..]);
        [&nonce[..], &sealed.expect("a record is small")].concat()
    }

    pub fn open(sealed: &[u8], author: &RendezvousSide) -> Option<Self> {
        let (nonce, sealed) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        Self::parse(&cipher(author).decrypt(&XNonce::from(*nonce), sealed).ok()?)
    }

    pub(super) fn parse(plain: &[u8]) -> Option<Self> {
        let mut record: Self = serde_json::from_slice(plain).ok()?;
        record.addresses.truncate(MAX_ADDRESSES);
        Some(record)
    }
}

impl SequenceTracker {
    /// Whether to take the record with this number.
    pub fn offer(&mut self, sequence: i64) -> bool {
        let is_current = Some(sequence) >= self.sequence;
        if is_current {
            *self = Self { sequence: Some(sequence), polls_without_it: 0 };
        }
        is_current
    }

    pub fn end_poll(&mut self) {
        self.polls_without_it += 1;
        if self.polls_without_it > POLLS_TO_FORGET {
            *self = Self::default();
        }
    }
}

fn cipher(author: &RendezvousSide) -> XChaCha20Poly1305 {
    XChaCha20Poly1305::new(&Zeroizing::new(author.derive("record seal", &[])).0.into())
}

#[cfg(test)]
mod tests {
    use drawbridge_model::{Identity, InviteSecret, RendezvousContext, RendezvousSides};

    use super::*;

    /// The most that libtorrent stores. A larger record fails with what looks like a timeout.
    const DHT_LIMIT: usize = 996;

    fn sides() -> RendezvousSides {
        RendezvousContext::Inviting(InviteSecret::random())
            .sides(&Identity::from_seed(&Bytes([1; 32])))
            .unwrap()
    }

    fn largest() -> Record {
        let address = "255.255.255.254:65535".parse().unwrap();
        let host = vec!["a".repeat(49); 4].join(".") + "a";
        let key = Identity::from_seed(&Bytes([1; 32])).public_key();
        Record {
            epoch: Bytes::random(),
            addresses: vec![([0xfdff; 8], 65535).into(); MAX_ADDRESSES],
            relay: Some(format!("{key}@{host}:65535").parse().unwrap()),
            stance: PunchState {
                outside: Some(ExternalAddress { address, randomising: false }),
                primed: Some(address),
            },
        }
    }

    #[test]
    fn the_largest_record_fits_the_dht_and_shows_nothing() {
        let (sides, record) = (sides(), largest());
        let sealed = record.seal(&sides.ours);
        assert!(sealed.len() <= DHT_LIMIT, "{}", sealed.len());
        assert!(!sealed.windows(5).any(|window| window == b"65535"));
        assert_eq!(Record::open(&sealed, &sides.ours), Some(record));
    }

    #[test]
    fn an_older_record_is_taken_only_once_the_newer_has_long_been_gone() {
        let mut newest = SequenceTracker::default();
        let mut poll = |sequence| (newest.offer(sequence), newest.end_poll()).0;
        assert_eq!([5, 9, 5, 9].map(&mut poll), [true, true, false, true]);
        assert_eq!([6; 5].map(&mut poll), [false, false, false, false, true]);
    }

    #[test]
    fn a_record_decrypts_only_unchanged_and_with_its_authors_key() {
        let (sides, other) = (sides(), sides());
        let sealed = largest().seal(&sides.ours);
        assert!([sides.theirs, other.ours].iter().all(|end| Record::open(&sealed, end).is_none()));
        for at in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[at] ^= 1;
            assert_eq!(Record::open(&changed, &sides.ours), None);
            assert_eq!(Record::open(&sealed[..at], &sides.ours), None);
        }
    }
}
