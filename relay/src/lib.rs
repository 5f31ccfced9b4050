//! Splices byte streams between computers that cannot, or would rather not, reach each other.
//!
//! A computer that the relay admits keeps a session there and names the tickets that may reach it.
//! Anyone with such a ticket may dial it. Each pipe is two connections to the relay, one from each
//! end, over QUIC or over TLS on TCP. The relay sees what it copies, so the ends encrypt it
//! themselves. `docs/relay.md` has the protocol.
#![cfg_attr(all(test, fuzzing), no_main)]

mod allow_list;
mod client;
mod folder;
mod key;
mod limits;
mod link;
mod server;
#[cfg(test)]
mod tests;
mod wire;

pub use allow_list::{Admitted, AllowList, BadLine, Entry, Label, Listing};
pub use client::{Client, Listener, Options, Stream};
pub use drawbridge_relay_types::{
    Address, AddressError, DEFAULT_PORT, Error, Key, KeyError, State, Transport,
};
pub use folder::{FileError, Folder, FolderLock};
pub use key::{Secret, Signer, Ticket};
pub use limits::{Limits, MAX_TICKETS};
pub use server::quota::Source;
pub use server::{Counters, Monitor, Server, read_health};
