//! Encrypted pipes between computers, the transports under them, and how computers find each other.
#![cfg_attr(all(test, fuzzing), no_main)]

mod address;
mod changes;
mod control_pipe;
mod dialing;
mod direct;
mod discovery;
mod file_pipe;
mod handshake;
mod handshake_slots;
mod incoming;
mod mail;
mod network;
#[cfg(test)]
mod network_tests;
mod pipe;
mod quic;
mod relayed;
mod shared_conditions;
mod sockets;
mod tcp;
#[cfg(test)]
mod tests;
mod transport_choice;

pub use address::NetworkScope;
pub use control_pipe::ControlWriter;
pub use dialing::ConnectedPipe;
pub use direct::DirectSockets;
pub use file_pipe::{FileWriter, SendError, TRANSFER_IDLE_TIME};
pub use handshake::{Authenticated, initiate, respond};
pub use handshake_slots::HandshakePermit;
pub use incoming::IncomingConnection;
#[cfg(feature = "scripted-peer")]
pub use mail::seal_any_envelope;
pub use mail::{MailDirection, Mailbox, MailboxContents, Parcel, ParcelError, SealedLetter};
pub use network::{Network, NetworkSetup, RelayEpoch};
pub use pipe::{Content, Pipe, PipeError, PipeReader, PipeWriter};
pub use quic::{QuicConnection, QuicEndpoint};
pub use transport_choice::{LONG_ROUND_TRIP, TransportChooser};

/// A task that ends with its owner.
type Task = tokio_util::task::AbortOnDropHandle<()>;

fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
    Task::new(tokio::spawn(work))
}
