//! Mailboxes, in which a relay keeps envelopes for a computer that is away.
//!
//! An admitted computer registers two mailboxes for each of its peers, one for each direction.
//! Whoever has a mailbox's ticket opens it by dialing the relay's own key. The relay knows nothing
//! about an envelope but its id and its size. `docs/mail.md` describes the protocol.

mod client;
mod store;
pub(crate) mod wire;

pub use client::{Mailbox, MailboxPair, MailboxWatch};
pub use store::MailStore;
pub(crate) use store::MailboxOwners;

/// An envelope's id is chosen by its sender, and is unique within one mailbox.
pub type EnvelopeId = [u8; 16];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub id: EnvelopeId,
    pub sealed: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MailboxContents {
    /// How many more bytes of large envelopes the mailbox would take.
    pub room: u64,
    /// The ids of the mailbox's envelopes, in ascending order.
    pub ids: Vec<EnvelopeId>,
}
