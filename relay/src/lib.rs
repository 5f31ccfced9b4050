//! Splices byte streams between computers that cannot, or would rather not, reach each other.
//!
//! A computer that the relay admits keeps a session there and names the tickets that may reach it.
//! Anyone with such a ticket may dial it. Each pipe is two connections to the relay, one from each
//! end, over QUIC or over TLS on TCP. The relay sees what it copies, so the ends encrypt it
//! themselves. `docs/relay.md` has the protocol.
#![cfg_attr(all(test, feature = "fuzz"), no_main)]

mod address;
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

pub use address::{Address, AddressError, DEFAULT_PORT};
pub use allow_list::{Admitted, AllowList, BadLine, Entry, Label, Listing};
pub use client::{Client, Listener, Options, State, Stream};
pub use folder::{FileError, Folder, FolderLock};
pub use key::{Key, KeyError, Secret, Signer, Ticket};
pub use limits::{Limits, MAX_TICKETS};
pub use link::Transport;
pub use server::quota::Source;
pub use server::{Counters, Monitor, Server, read_health};

/// Why there is no pipe, or no session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("The relay does not answer. Check that it runs, and that its port is open.")]
    Unreachable,
    #[error("The relay at that address has another key. Ask its operator for its address again.")]
    WrongKey,
    #[error("The relay does not admit this computer. Its operator must run `relay allow`.")]
    NotAdmitted,
    /// Also the answer to an unknown ticket, so that a stranger cannot learn who is online.
    #[error("The other computer is not at the relay. Try again when it is online.")]
    NotThere,
    #[error("The relay is full, or was asked too often. Try again shortly.")]
    Busy,
    #[error("The relay cannot reach the other computer's relay. Check that that one runs.")]
    OnwardUnreachable,
}
