//! Frames over any ordered byte stream, in Noise records.

use std::io;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use snow::StatelessTransportState;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub struct Pipe {
    pub reader: PipeReader,
    pub writer: PipeWriter,
}

pub struct PipeReader {
    stream: Reading,
    keys: Arc<StatelessTransportState>,
    nonce: u64,
}

pub struct PipeWriter {
    stream: Writing,
    keys: Arc<StatelessTransportState>,
    nonce: u64,
}

/// Each of these ends the pipe. None quotes what the peer sent.
#[derive(Debug, thiserror::Error)]
pub enum PipeError {
    #[error("the connection was cut: {0}")]
    Cut(#[from] io::Error),
    #[error("a record did not decrypt")]
    Noise(#[from] snow::Error),
    #[error("a frame was over its limit of {0} bytes")]
    Oversized(usize),
    #[error("a frame was malformed")]
    Malformed,
    #[error("the other side ended the pipe")]
    Ended,
    #[error("the other side does not hold the expected key")]
    WrongKey,
    #[error("the other side did not answer in time")]
    TimedOut,
}

pub(super) type Reading = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type Writing = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) const TAG_BYTES: usize = 16;
const MAX_CHUNK_BYTES: usize = u16::MAX as usize - TAG_BYTES - 1;

// The first byte of each record's plaintext.
const MORE: u8 = 0;
const LAST: u8 = 1;
const END: u8 = 2;

impl Pipe {
    pub(super) fn new(reading: Reading, writing: Writing, keys: StatelessTransportState) -> Self {
        let keys = Arc::new(keys);
        Self {
            reader: PipeReader { stream: reading, keys: keys.clone(), nonce: 0 },
            writer: PipeWriter { stream: writing, keys, nonce: 0 },
        }
    }
}

impl PipeReader {
    /// Not cancel-safe: drop the pipe with the future. A stream that stops without the encrypted
    /// end marker is [`PipeError::Cut`], never [`PipeError::Ended`].
    pub async fn receive<T: DeserializeOwned>(&mut self, limit: usize) -> Result<T, PipeError> {
        let mut frame = Vec::new();
        loop {
            let record = read_record(&mut self.stream, limit - frame.len() + 1 + TAG_BYTES).await;
            let record = record?.ok_or(PipeError::Oversized(limit))?;
            let mut plain = vec![0; record.len()];
            let length = self.keys.read_message(self.nonce, &record, &mut plain)?;
            self.nonce += 1;
            match &plain[..length] {
                [MORE, chunk @ ..] if !chunk.is_empty() => frame.extend(chunk),
                [LAST, chunk @ ..] => {
                    frame.extend(chunk);
                    return serde_json::from_slice(&frame).map_err(|_| PipeError::Malformed);
                }
                [END] if frame.is_empty() => return Err(PipeError::Ended),
                _ => return Err(PipeError::Malformed),
            }
        }
    }
}

impl PipeWriter {
    /// For the greeting. After it, the node writes only through a [`super::ControlWriter`].
    pub async fn send(&mut self, value: &impl Serialize) -> Result<(), PipeError> {
        let frame = serde_json::to_vec(value).map_err(|_| PipeError::Malformed)?;
        let mut chunks = frame.chunks(MAX_CHUNK_BYTES).peekable();
        while let Some(chunk) = chunks.next() {
            self.send_record(if chunks.peek().is_some() { MORE } else { LAST }, chunk).await?;
        }
        Ok(())
    }

    pub async fn end(mut self) -> Result<(), PipeError> {
        self.send_record(END, &[]).await?;
        Ok(self.stream.shutdown().await?)
    }

    async fn send_record(&mut self, marker: u8, chunk: &[u8]) -> Result<(), PipeError> {
        let plain = [&[marker], chunk].concat();
        let mut record = vec![0; plain.len() + TAG_BYTES];
        self.keys.write_message(self.nonce, &plain, &mut record)?;
        self.nonce += 1;
        write_record(&mut self.stream, &record).await
    }
}

/// `None` if the record is longer than `limit`, which is known before any of it is read.
pub(super) async fn read_record(stream: &mut Reading, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let length = usize::from(stream.read_u16().await?);
    if length > limit {
        return Ok(None);
    }
    let mut record = vec![0; length];
    stream.read_exact(&mut record).await?;
    Ok(Some(record))
}

pub(super) async fn write_record(stream: &mut Writing, record: &[u8]) -> Result<(), PipeError> {
    let length = u16::try_from(record.len()).expect("a Noise message fits 16 bits");
    stream.write_all(&[&length.to_be_bytes(), record].concat()).await?;
    Ok(stream.flush().await?)
}
