use drawbridge_checkpoint::other_computers::ToOwnComputer;
use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_model::PublicKey;
use drawbridge_model::network::LinkSignal;
use drawbridge_model::wire::{AckStatus, Frame};

use super::{PipeError, PipeWriter};

/// The writing half of a control pipe, which is the pipe for a link's messages. It carries only
/// cleared messages, and signals that have no free text.
pub struct ControlWriter {
    writer: PipeWriter,
    peer: PublicKey,
}

impl ControlWriter {
    pub fn new(writer: PipeWriter, peer: PublicKey) -> Self {
        Self { writer, peer }
    }

    pub async fn send(&mut self, number: u64, cleared: Cleared<ToPeer>) -> Result<(), PipeError> {
        if cleared.item().peer() != self.peer {
            return Err(PipeError::WrongKey);
        }
        let message = cleared.into_item().into_message();
        self.writer.send(&Frame::Message { number, message }).await
    }

    pub async fn send_to_own_computer(
        &mut self,
        cleared: Cleared<ToOwnComputer>,
    ) -> Result<(), PipeError> {
        if cleared.item().peer() != self.peer {
            return Err(PipeError::WrongKey);
        }
        self.writer.send(&Frame::Approver { body: cleared.into_item().into_body() }).await
    }

    pub async fn acknowledge(&mut self, number: u64, receipt: AckStatus) -> Result<(), PipeError> {
        self.writer.send(&Frame::Ack { number, receipt }).await
    }

    pub async fn signal(&mut self, signal: LinkSignal) -> Result<(), PipeError> {
        self.writer.send(&Frame::from(signal)).await
    }

    /// Ends the pipe. With `unpaired`, it first tells the peer that the two are no longer paired.
    pub async fn end(mut self, unpaired: bool) -> Result<(), PipeError> {
        if unpaired {
            self.writer.send(&Frame::Unpaired).await?;
        }
        self.writer.end().await
    }
}
