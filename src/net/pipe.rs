//! Frames over any ordered byte stream, in Noise records.

use std::io;
use std::sync::Arc;

use drawbridge_files::encoding::{
    Inventory, MAX_INVENTORY_BYTES, ReceivedInventory, RecordKind, compress_frame, decompress_frame,
};
use drawbridge_model::ManifestEntry;
use drawbridge_model::limits::MAX_FRAME_BYTES;
use drawbridge_model::wire::{Admission, Credit, Hello};
use serde::Serialize;
use serde::de::DeserializeOwned;
use snow::StatelessTransportState;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_util::io::InspectReader;

pub struct Pipe {
    pub reader: PipeReader,
    pub writer: PipeWriter,
}

pub struct PipeReader {
    stream: BoxedReader,
    keys: Arc<StatelessTransportState>,
    nonce: u64,
    /// This buffer is reused between records of content, which are many and large.
    record: Vec<u8>,
}

/// Outside this crate, this writer can send only greetings, numbers and an [`Inventory`]. Text
/// leaves through a [`crate::ControlWriter`] and files through a [`crate::FileWriter`], which both
/// take a clearance.
///
/// ```no_run
/// # use drawbridge_model::wire::Admission;
/// async fn greet(mut writer: drawbridge_net::PipeWriter) {
///     writer.send_admission(&Admission::Waiting).await.ok();
/// }
/// ```
///
/// ```compile_fail,E0624
/// async fn leak(mut writer: drawbridge_net::PipeWriter) {
///     writer.send(&"any text").await.ok();
/// }
/// ```
///
/// ```compile_fail,E0624
/// async fn leak(mut writer: drawbridge_net::PipeWriter) {
///     writer.send_content(Default::default(), b"any bytes").await.ok();
/// }
/// ```
pub struct PipeWriter {
    stream: BoxedWriter,
    keys: Arc<StatelessTransportState>,
    nonce: u64,
    plain: Vec<u8>,
    records: Vec<u8>,
}

/// One record of a file's content.
#[derive(Default)]
pub struct Content {
    pub kind: RecordKind,
    plain: Vec<u8>,
    end: usize,
}

/// Each of these errors ends the pipe. None of them quotes what the peer sent.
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
    #[error("the relay gave no pipe: {0}")]
    Relay(#[from] drawbridge_relay::Error),
}

impl From<tokio::time::error::Elapsed> for PipeError {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::TimedOut
    }
}

pub(super) type BoxedReader = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type BoxedWriter = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) const TAG_BYTES: usize = 16;
const MAX_CHUNK_BYTES: usize = u16::MAX as usize - TAG_BYTES - 1;
const RECORDS_PER_WRITE: usize = 4;

// The first byte of each record's plaintext, unless that is a `RecordKind`. `MORE` and `LAST` mark
// the chunks of a frame, and `END` ends the pipe.
const MORE: u8 = 0;
const LAST: u8 = 1;
const END: u8 = 2;
const COMPRESSED_FRAME: u8 = 7;

impl Pipe {
    pub(super) fn new(
        reading: BoxedReader,
        writing: BoxedWriter,
        keys: StatelessTransportState,
    ) -> Self {
        let keys = Arc::new(keys);
        Self {
            reader: PipeReader {
                stream: reading,
                keys: keys.clone(),
                nonce: 0,
                record: Vec::new(),
            },
            writer: PipeWriter {
                stream: writing,
                keys,
                nonce: 0,
                plain: Vec::new(),
                records: Vec::new(),
            },
        }
    }
}

impl PipeReader {
    /// Calls `heard` whenever any bytes arrive, since a long frame can take a long time on a slow
    /// path.
    pub fn inspected(self, heard: impl Fn() + Send + Unpin + 'static) -> Self {
        Self { stream: Box::new(InspectReader::new(self.stream, move |_| heard())), ..self }
    }

    /// Receives one JSON frame of up to `limit` bytes. It is not cancel-safe: drop the pipe with
    /// the future. A stream that stops without the encrypted end marker is [`PipeError::Cut`],
    /// never [`PipeError::Ended`].
    pub async fn receive<T: DeserializeOwned>(&mut self, limit: usize) -> Result<T, PipeError> {
        parse(&self.receive_bytes(limit, false).await?)
    }

    /// One frame of a transfer's entries. No other frame may be compressed, so that a stranger never
    /// reaches the decompressor.
    pub async fn receive_entries(&mut self) -> Result<Vec<ManifestEntry>, PipeError> {
        parse(&self.receive_bytes(MAX_FRAME_BYTES, true).await?)
    }

    pub async fn receive_inventory(&mut self) -> Result<ReceivedInventory, PipeError> {
        let bytes = self.receive_bytes(MAX_INVENTORY_BYTES, false).await?;
        ReceivedInventory::parse(&bytes).ok_or(PipeError::Malformed)
    }

    async fn receive_bytes(
        &mut self,
        limit: usize,
        may_be_compressed: bool,
    ) -> Result<Vec<u8>, PipeError> {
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
                    return Ok(frame);
                }
                [COMPRESSED_FRAME, compressed @ ..] if may_be_compressed && frame.is_empty() => {
                    return decompress_frame(compressed, limit).map_err(|_| PipeError::Malformed);
                }
                [END] if frame.is_empty() => return Err(PipeError::Ended),
                _ => return Err(PipeError::Malformed),
            }
        }
    }

    /// Reads one record into `content`, which is never left empty. This is not cancel-safe.
    pub async fn receive_content(&mut self, content: &mut Content) -> Result<(), PipeError> {
        self.record.resize(self.stream.read_u16().await?.into(), 0);
        self.stream.read_exact(&mut self.record).await?;
        content.plain.resize(u16::MAX.into(), 0);
        content.end = self.keys.read_message(self.nonce, &self.record, &mut content.plain)?;
        self.nonce += 1;
        content.kind = match content.plain[..content.end] {
            [kind, _, ..] => RecordKind::from_byte(kind).ok_or(PipeError::Malformed)?,
            [END] => return Err(PipeError::Ended),
            _ => return Err(PipeError::Malformed),
        };
        Ok(())
    }
}

fn parse<T: DeserializeOwned>(frame: &[u8]) -> Result<T, PipeError> {
    serde_json::from_slice(frame).map_err(|_| PipeError::Malformed)
}

impl Content {
    pub fn bytes(&self) -> &[u8] {
        self.plain.get(1..self.end).unwrap_or_default()
    }
}

impl From<Vec<u8>> for Content {
    fn from(mut bytes: Vec<u8>) -> Self {
        // A record starts with its type.
        bytes.insert(0, 0);
        Self { kind: RecordKind::Plain, end: bytes.len(), plain: bytes }
    }
}

impl PipeWriter {
    pub async fn send_hello(&mut self, hello: &Hello) -> Result<(), PipeError> {
        self.send(hello).await
    }

    pub async fn send_admission(&mut self, admission: &Admission) -> Result<(), PipeError> {
        self.send(admission).await
    }

    pub async fn send_credit(&mut self, credit: Credit) -> Result<(), PipeError> {
        self.send(&credit).await
    }

    pub async fn send_inventory(&mut self, inventory: &Inventory) -> Result<(), PipeError> {
        self.send_bytes(inventory.as_bytes()).await
    }

    /// For tests that play a peer which breaks the protocol.
    #[cfg(feature = "scripted-peer")]
    pub async fn send_any_frame(&mut self, frame: &impl Serialize) -> Result<(), PipeError> {
        self.send(frame).await
    }

    #[cfg(feature = "scripted-peer")]
    pub async fn send_any_content(
        &mut self,
        kind: RecordKind,
        content: &[u8],
    ) -> Result<(), PipeError> {
        self.send_content(kind, content).await
    }

    pub(crate) async fn send(&mut self, value: &impl Serialize) -> Result<(), PipeError> {
        self.send_bytes(&serde_json::to_vec(value).map_err(|_| PipeError::Malformed)?).await
    }

    pub(crate) async fn send_compressed(
        &mut self,
        value: &impl Serialize,
    ) -> Result<(), PipeError> {
        let frame = serde_json::to_vec(value).map_err(|_| PipeError::Malformed)?;
        match compress_frame(&frame)? {
            compressed if compressed.len() <= MAX_CHUNK_BYTES => {
                self.send_record(COMPRESSED_FRAME, &compressed).await
            }
            _ => self.send_bytes(&frame).await,
        }
    }

    async fn send_bytes(&mut self, frame: &[u8]) -> Result<(), PipeError> {
        let mut chunks = frame.chunks(MAX_CHUNK_BYTES).peekable();
        while let Some(chunk) = chunks.next() {
            self.send_record(if chunks.peek().is_some() { MORE } else { LAST }, chunk).await?;
        }
        Ok(())
    }

    pub(crate) async fn send_content(
        &mut self,
        kind: RecordKind,
        content: &[u8],
    ) -> Result<(), PipeError> {
        self.records.resize(RECORDS_PER_WRITE * (2 + usize::from(u16::MAX)), 0);
        for part in content.chunks(RECORDS_PER_WRITE * MAX_CHUNK_BYTES) {
            let mut filled = 0;
            for chunk in part.chunks(MAX_CHUNK_BYTES) {
                self.plain.clear();
                self.plain.push(kind as u8);
                self.plain.extend_from_slice(chunk);
                let (prefix, record) = self.records[filled..].split_at_mut(2);
                let length = self.keys.write_message(self.nonce, &self.plain, record)?;
                prefix.copy_from_slice(&(length as u16).to_be_bytes());
                self.nonce += 1;
                filled += 2 + length;
            }
            self.stream.write_all(&self.records[..filled]).await?;
        }
        Ok(self.stream.flush().await?)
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

/// Reads one length-prefixed record. `None` if it is longer than `limit`, which is known before any
/// of it is read.
pub(super) async fn read_record(
    stream: &mut BoxedReader,
    limit: usize,
) -> io::Result<Option<Vec<u8>>> {
    let length = usize::from(stream.read_u16().await?);
    if length > limit {
        return Ok(None);
    }
    let mut record = vec![0; length];
    stream.read_exact(&mut record).await?;
    Ok(Some(record))
}

pub(super) async fn write_record(stream: &mut BoxedWriter, record: &[u8]) -> Result<(), PipeError> {
    let length = u16::try_from(record.len()).expect("a Noise message fits 16 bits");
    stream.write_all(&[&length.to_be_bytes(), record].concat()).await?;
    Ok(stream.flush().await?)
}
