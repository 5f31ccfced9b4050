//! What two nodes leave for each other at a relay. `docs/mail.md` describes it.

use std::time::Duration;

pub use drawbridge_relay_types::MailError;
use serde::{Deserialize, Serialize};

use super::wire::{AckStatus, Message};
use super::{Digest, RequestId};

/// How long a relay keeps an envelope.
pub const MAIL_KEPT: Duration = Duration::from_secs(14 * 24 * 60 * 60);
/// The largest transfer that goes by mail: all its content, and its number of files and folders.
pub const MAX_MAILED_BYTES: u64 = 25_000_000;
pub const MAX_MAILED_ENTRIES: usize = 50_000;

/// Names an envelope in a mailbox. The relay sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EnvelopeId {
    /// A [`Letter::Message`], with its sequence number.
    Message(u64),
    /// A [`Letter::Acks`], with its sequence number.
    Acks(u64),
    /// One frame of a transfer's manifest, counted from 1. Part 0 has the number of those frames. It
    /// is deposited last, and so shows that the parcel is complete.
    Names(ParcelId, u32),
    /// A transfer's content from this byte on.
    Content(ParcelId, u32),
}

/// Names the envelopes that carry one transfer's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ParcelId(u64);

/// An envelope that takes effect once, in the order of its sequence number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Letter {
    Message { message: Box<Message> },
    Acks { acks: Vec<MailAck> },
}

/// Acknowledges the message that was mailed with this sequence number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MailAck {
    pub sequence: u64,
    pub receipt: AckStatus,
}

/// How far a node has got with mail in each direction. It is sent once on each link, before any
/// message, and also shows that the sender reads mail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MailPosition {
    /// The sender's letters up to this sequence number are to be ignored. The sender repeats on the
    /// link any of them that still matter.
    pub sent: u64,
    /// The sender ignores the receiver's letters up to this sequence number.
    pub seen: u64,
}

impl ParcelId {
    pub fn of(transfer: RequestId) -> Self {
        let hash = Digest::of(&transfer.0).0;
        Self(hash[..8].iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// The envelope that is deposited last, and so shows that the parcel is complete.
    pub fn last_envelope(self) -> EnvelopeId {
        EnvelopeId::Names(self, 0)
    }
}

impl EnvelopeId {
    /// `None` for a part of a parcel.
    pub fn sequence(self) -> Option<u64> {
        let (Self::Message(sequence) | Self::Acks(sequence)) = self else { return None };
        Some(sequence)
    }

    pub fn parcel(self) -> Option<ParcelId> {
        let (Self::Names(parcel, _) | Self::Content(parcel, _)) = self else { return None };
        Some(parcel)
    }

    pub fn to_bytes(self) -> [u8; 16] {
        let (kind, number, part): (u32, _, _) = match self {
            Self::Message(sequence) => (0, sequence, 0),
            Self::Acks(sequence) => (1, sequence, 0),
            Self::Names(parcel, part) => (2, parcel.0, part),
            Self::Content(parcel, offset) => (3, parcel.0, offset),
        };
        (u128::from(kind) << 96 | u128::from(number) << 32 | u128::from(part)).to_be_bytes()
    }

    /// `None` for a kind that this version does not know.
    pub fn from_bytes(bytes: [u8; 16]) -> Option<Self> {
        let id = u128::from_be_bytes(bytes);
        let number = (id >> 32) as u64;
        Some(match (id >> 96, id as u32) {
            (0, 0) => Self::Message(number),
            (1, 0) => Self::Acks(number),
            (2, part) => Self::Names(ParcelId(number), part),
            (3, offset) => Self::Content(ParcelId(number), offset),
            _ => return None,
        })
    }
}
