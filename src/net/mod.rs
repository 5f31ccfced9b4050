//! Encrypted pipes between computers, and the QUIC carrier under them.

mod address;
mod control_pipe;
mod handshake;
mod pipe;
mod quic;
mod strangers;
#[cfg(test)]
mod tests;

pub use address::{Path, Scope};
pub use control_pipe::ControlWriter;
pub use handshake::{Authenticated, initiate, respond};
pub use pipe::{Pipe, PipeError, PipeReader, PipeWriter};
pub use quic::{Carrier, Connection, Knock};
pub use strangers::Place;
