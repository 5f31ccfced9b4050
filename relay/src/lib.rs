//! Forwards byte streams between computers that cannot connect directly, or that hide their
//! addresses.
//!
//! A computer that the relay admits keeps a session open there, and lists the tickets that may
//! reach it. Anyone with such a ticket may dial it. Each pipe consists of two connections to the
//! relay, one from each end, over QUIC or over TLS on TCP. The relay can read what it forwards, so
//! the two ends encrypt it themselves. A relay also keeps sealed envelopes for computers that are
//! away. `docs/relay.md` and `docs/mail.md` describe the protocols.
#![cfg_attr(all(test, fuzzing), no_main)]

mod allow_list;
mod client;
mod folder;
mod key;
mod limits;
mod link;
mod mail;
mod server;
#[cfg(test)]
mod tests;
mod wire;

pub use allow_list::{AdmittedKeys, AllowList, AllowListContents, AllowedKey, BadLine, Label};
pub use client::{Client, Listener, Options, Proxy, Stream};
pub use drawbridge_relay_types::{
    Address, AddressError, DEFAULT_PORT, Error, Key, KeyError, MailError, State, Transport,
};
pub use folder::{FileError, Folder, FolderLock};
pub use key::{Secret, Signer, Ticket};
pub use limits::{DEFAULT_BUFFER_MIB, Limits, MAX_TICKETS};
pub use link::tls::unauthenticated_tls_client;
pub use mail::{
    Envelope, EnvelopeId, MailStore, Mailbox, MailboxContents, MailboxPair, MailboxWatch,
};
pub use server::quota::AddressGroup;
pub use server::{Counters, Monitor, Server, read_health};
