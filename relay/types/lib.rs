//! A relay's address, and what a client learns from the relay. These types are a crate of their own
//! so that code which does no networking can use them without depending on tokio or quinn.

mod address;
mod key;

pub use address::{Address, AddressError, DEFAULT_PORT};
pub use key::{Key, KeyError, from_hex};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Transport {
    Quic,
    Tcp,
}

/// The state of a listener's session with its relay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Connecting,
    Listening(Transport),
    /// The last attempt failed. The state stays the same while the listener retries.
    Failed(Error),
}

/// Why a pipe or a session could not be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("The relay does not answer. Check that it is running, and that its port is open.")]
    Unreachable,
    #[error(
        "The relay at that address has a different key. Ask its operator for its address again."
    )]
    WrongKey,
    #[error("The relay does not admit this computer. Its operator must run `relay allow`.")]
    NotAdmitted,
    /// The computer that was dialed is not listening. This is also the answer to an unknown ticket,
    /// so that a stranger cannot learn who is online.
    #[error("The other computer is not connected to the relay. Try again when it is online.")]
    NotThere,
    #[error("The relay is full, or has had too many requests. Try again shortly.")]
    Busy,
    #[error("The relay cannot reach the other computer's relay. Check that it is running.")]
    OnwardUnreachable,
}

/// Why a mailbox could not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MailError {
    #[error("The relay keeps no mail for these two computers.")]
    NoMailbox,
    #[error("The mailbox at the relay is full.")]
    Full,
    #[error(transparent)]
    Relay(Error),
}

impl From<Error> for MailError {
    fn from(error: Error) -> Self {
        if error == Error::NotThere { Self::NoMailbox } else { Self::Relay(error) }
    }
}
