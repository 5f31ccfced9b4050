//! Encrypted pipes between computers, and the carriers under them.

mod address;
mod choice;
mod control_pipe;
mod file_pipe;
mod handshake;
mod pipe;
mod quic;
mod strangers;
mod tcp;
#[cfg(test)]
mod tests;

pub use address::{Path, Scope};
pub use choice::{CarrierKind, Chooser};
pub use control_pipe::ControlWriter;
pub use file_pipe::FileWriter;
pub use handshake::{Authenticated, initiate, respond};
pub use pipe::{Content, Pipe, PipeError, PipeReader, PipeWriter};
pub use quic::{Carrier, Connection, Knock};
pub use strangers::Place;
pub use tcp::{TcpCarrier, TcpKnock};

/// What a node listens and dials on.
pub struct Carriers {
    pub quic: Carrier,
    /// `None` keeps files on QUIC, in both directions.
    pub tcp: Option<TcpCarrier>,
}

impl Carriers {
    pub fn tcp_port(&self) -> Option<u16> {
        self.tcp.as_ref().map(TcpCarrier::port)
    }

    pub async fn accept_tcp(&self) -> Option<TcpKnock> {
        Some(self.tcp.as_ref()?.accept().await)
    }
}
