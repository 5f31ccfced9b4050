//! The frames on a pipe to a mailbox: a four-byte length, a kind, and then the kind's fields.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{Envelope, EnvelopeId, MailboxContents};

/// This fits the largest message between two nodes once it is sealed.
pub const MAX_FRAME_BYTES: usize = 2 * 1024 * 1024 + 64 * 1024;
/// What a frame's envelopes may take, as counted by `Envelope::framed_bytes`.
pub const MAX_BATCH_BYTES: usize = MAX_FRAME_BYTES - 1;
/// How long one frame may take to pass.
pub const FRAME_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    List,
    Put(Vec<Envelope>),
    Get(Vec<EnvelopeId>),
    Remove(Vec<EnvelopeId>),
    Contents(MailboxContents),
    Envelopes(Vec<Envelope>),
    Done,
    Full,
}

impl Envelope {
    pub(crate) fn framed_bytes(&self) -> usize {
        size_of::<EnvelopeId>() + size_of::<u32>() + self.sealed.len()
    }
}

pub async fn receive_length(from: &mut (impl AsyncRead + Unpin)) -> io::Result<usize> {
    let length = from.read_u32().await? as usize;
    if length > MAX_FRAME_BYTES { Err(io::ErrorKind::InvalidData.into()) } else { Ok(length) }
}

/// Reads the frame whose length [`receive_length`] returned.
pub async fn receive_rest(from: &mut (impl AsyncRead + Unpin), length: usize) -> io::Result<Frame> {
    let mut bytes = vec![0; length];
    from.read_exact(&mut bytes).await?;
    Frame::decode(&bytes).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

pub async fn send(to: &mut (impl AsyncWrite + Unpin), frame: Frame) -> io::Result<()> {
    let mut bytes = vec![0; size_of::<u32>()];
    frame.encode(&mut bytes);
    let length = u32::try_from(bytes.len() - size_of::<u32>()).map_err(io::Error::other)?;
    bytes[..size_of::<u32>()].copy_from_slice(&length.to_be_bytes());
    to.write_all(&bytes).await?;
    to.flush().await
}

impl Frame {
    pub fn encode(self, bytes: &mut Vec<u8>) {
        bytes.push(match self {
            Self::List => 1,
            Self::Put(_) => 2,
            Self::Get(_) => 3,
            Self::Remove(_) => 4,
            Self::Contents(_) => 5,
            Self::Envelopes(_) => 6,
            Self::Done => 7,
            Self::Full => 8,
        });
        match self {
            Self::List | Self::Done | Self::Full => {}
            Self::Get(ids) | Self::Remove(ids) => bytes.extend(ids.as_flattened()),
            Self::Contents(MailboxContents { room, ids }) => {
                bytes.extend(room.to_be_bytes());
                bytes.extend(ids.as_flattened());
            }
            Self::Put(envelopes) | Self::Envelopes(envelopes) => {
                bytes.reserve_exact(envelopes.iter().map(Envelope::framed_bytes).sum());
                for Envelope { id, sealed } in envelopes {
                    bytes.extend(id);
                    bytes.extend((sealed.len() as u32).to_be_bytes());
                    bytes.extend(sealed);
                }
            }
        }
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        Some(match bytes.split_first()? {
            (1, []) => Self::List,
            (2, fields) => Self::Put(decode_envelopes(fields)?),
            (3, fields) => Self::Get(decode_ids(fields)?),
            (4, fields) => Self::Remove(decode_ids(fields)?),
            (5, fields) => {
                let (room, ids) = fields.split_first_chunk()?;
                let room = u64::from_be_bytes(*room);
                Self::Contents(MailboxContents { room, ids: decode_ids(ids)? })
            }
            (6, fields) => Self::Envelopes(decode_envelopes(fields)?),
            (7, []) => Self::Done,
            (8, []) => Self::Full,
            _ => return None,
        })
    }
}

/// The most envelopes in one mailbox, and so also in one frame.
pub const MAX_ENVELOPES: usize = 4096;

fn decode_ids(fields: &[u8]) -> Option<Vec<EnvelopeId>> {
    let (ids, rest) = fields.as_chunks();
    (rest.is_empty() && ids.len() <= MAX_ENVELOPES).then(|| ids.to_vec())
}

fn decode_envelopes(mut fields: &[u8]) -> Option<Vec<Envelope>> {
    let mut envelopes = Vec::new();
    while !fields.is_empty() && envelopes.len() < MAX_ENVELOPES {
        let (&id, rest) = fields.split_first_chunk()?;
        let (&length, rest) = rest.split_first_chunk()?;
        let (sealed, rest) = rest.split_at_checked(u32::from_be_bytes(length) as usize)?;
        envelopes.push(Envelope { id, sealed: sealed.to_vec() });
        fields = rest;
    }
    fields.is_empty().then_some(envelopes)
}
