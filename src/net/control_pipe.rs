use super::{CarrierKind, PipeError, PipeWriter};
use crate::checkpoint::{Cleared, ToPeer};
use crate::model::wire::{Frame, Receipt, Relaying};
use crate::model::{PublicKey, RequestId};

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
    StillOpen(Vec<RequestId>),
    Lost(Vec<RequestId>),
    DuplicateKey,
}

impl From<Signal> for Frame {
    fn from(signal: Signal) -> Self {
        match signal {
            Signal::Beat => Self::Beat,
            Signal::Ping => Self::Ping,
            Signal::Relaying(relaying) => Self::Relaying(relaying),
            Signal::CallBack(carrier) => Self::CallBack { tcp: carrier == CarrierKind::Tcp },
            Signal::StillOpen(ids) => Self::StillOpen { ids },
            Signal::Lost(ids) => Self::Lost { ids },
            Signal::DuplicateKey => Self::DuplicateKey,
        }
    }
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
        self.writer.send(&Frame::from(signal)).await
    }

    pub async fn end(mut self, unpaired: bool) -> Result<(), PipeError> {
        if unpaired {
            self.writer.send(&Frame::Unpaired).await?;
        }
        self.writer.end().await
    }
}
