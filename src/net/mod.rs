//! Encrypted pipes between computers, the carriers under them, and how computers find each other.

mod address;
mod changes;
mod choice;
mod conditions;
mod control_pipe;
mod dialling;
mod direct;
mod discovery;
mod file_pipe;
mod handshake;
mod knock;
mod network;
mod pipe;
mod quic;
mod relayed;
mod sockets;
mod strangers;
mod tcp;
#[cfg(test)]
mod tests;

pub use address::{Path, Scope, Way};
pub use choice::{CarrierKind, Chooser, LONG_PATH};
pub use conditions::{Conditions, Outlook, RelayError, RelayState, Router, Sighting};
pub use control_pipe::{ControlWriter, Signal};
pub use dialling::{Reached, Target};
pub use direct::Direct;
#[cfg(test)]
pub use discovery::fuzz;
pub use file_pipe::FileWriter;
pub use handshake::{Authenticated, initiate, respond};
pub use knock::Knock;
pub use network::{Era, Network, NetworkSetup, Plan};
pub use pipe::{Content, Pipe, PipeError, PipeReader, PipeWriter};
pub use quic::{Carrier, Connection};
pub use strangers::Place;

/// A task that ends with its owner.
type Task = tokio_util::task::AbortOnDropHandle<()>;

fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
    Task::new(tokio::spawn(work))
}
