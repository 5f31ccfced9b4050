//! Encrypted pipes between computers, the carriers under them, and how computers find each other.
#![cfg_attr(all(test, fuzzing), no_main)]

mod address;
mod board;
mod changes;
mod choice;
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

pub use address::Scope;
pub use choice::{Chooser, LONG_PATH};
pub use control_pipe::ControlWriter;
pub use dialling::Reached;
pub use direct::Direct;
pub use file_pipe::FileWriter;
pub use handshake::{Authenticated, initiate, respond};
pub use knock::Knock;
pub use network::{Era, Network, NetworkSetup};
pub use pipe::{Content, Pipe, PipeError, PipeReader, PipeWriter};
pub use quic::{Carrier, Connection};
pub use strangers::Place;

/// A task that ends with its owner.
type Task = tokio_util::task::AbortOnDropHandle<()>;

fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
    Task::new(tokio::spawn(work))
}
