use super::{CarrierKind, PipeError, PipeWriter};
use crate::checkpoint::{Cleared, ToPeer};
use crate::model::PublicKey;
use crate::model::wire::{Frame, Receipt, Relaying};

/// The writing half of a control pipe. It carries cleared messages and closed enums, nothing else.
pub struct ControlWriter {
    writer: PipeWriter,
    peer: PublicKey,
}

/// About the link itself. The only text, a relay's address, is one that the person approved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signal {
    Beat,
    Ping,
    Relaying(Relaying),
    CallBack(CarrierKind),
}

impl ControlWriter {
    pub fn new(writer: PipeWriter, peer: PublicKey) -> Self {
        Self { writer, peer }
    }

    pub async fn send(&mut self, number: u64, cleared: Cleared<ToPeer>) -> Result<(), PipeError> {
        let ToPeer { peer, message, .. } = cleared.into_item();
        if peer != self.peer {
            return Err(PipeError::WrongKey);
        }
        self.writer.send(&Frame::Message { number, message }).await
    }

    pub async fn acknowledge(&mut self, number: u64, receipt: Receipt) -> Result<(), PipeError> {
        self.writer.send(&Frame::Ack { number, receipt }).await
    }

    pub async fn signal(&mut self, signal: Signal) -> Result<(), PipeError> {
        let frame = match signal {
            Signal::Beat => Frame::Beat,
            Signal::Ping => Frame::Ping,
            Signal::Relaying(relaying) => Frame::Relaying(relaying),
            Signal::CallBack(carrier) => Frame::CallBack { tcp: carrier == CarrierKind::Tcp },
        };
        self.writer.send(&frame).await
    }

    pub async fn end(mut self, unpaired: bool) -> Result<(), PipeError> {
        if unpaired {
            self.writer.send(&Frame::Unpaired).await?;
        }
        self.writer.end().await
    }
}
