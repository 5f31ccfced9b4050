//! The sender's half of a transfer's pipe.

use std::time::Duration;

use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_files::{ApprovedEntries, ContentReader, Workspace};
use drawbridge_model::wire::Admission;
use drawbridge_model::{FileSource, PublicKey, TransferFault};
use tokio::sync::watch;
use tokio::task::{JoinError, spawn_blocking, yield_now};
use tokio::time::timeout;

use super::{PipeError, PipeWriter};

/// A transfer's pipe on which nothing moves for this long is given up.
pub const TRANSFER_IDLE_TIME: Duration = Duration::from_secs(60);

/// Sends the files that were cleared for one peer. It reads them from the disk itself, and checks each
/// chunk against the hash that was cleared, so the caller cannot make it send anything else.
///
/// ```no_run
/// async fn serve(writer: drawbridge_net::FileWriter, limit: tokio::sync::watch::Receiver<u64>) {
///     writer.send_content(0, limit).await.ok();
/// }
/// ```
///
/// ```compile_fail,E0061
/// async fn leak(mut writer: drawbridge_net::FileWriter) {
///     writer.send_content(b"any bytes").await.ok();
/// }
/// ```
pub struct FileWriter {
    writer: PipeWriter,
    source: FileSource,
    entries: ApprovedEntries,
}

pub enum SendError {
    /// Another pipe may do better.
    Pipe(PipeError),
    Files(TransferFault),
}

impl FileWriter {
    pub async fn open(
        mut writer: PipeWriter,
        peer: PublicKey,
        cleared: Cleared<ToPeer>,
        workspace: Workspace,
    ) -> Result<Self, SendError> {
        let files = cleared.item().files_to_send().filter(|_| cleared.item().peer() == peer);
        let (source, plan) = files.ok_or(PipeError::WrongKey)?;
        writer.send(&Admission::Serving).await?;
        let entries = spawn_blocking(move || ApprovedEntries::open(&workspace, plan)).await??;
        Ok(Self { writer, source, entries })
    }

    pub async fn send_manifest(self) -> Result<(), SendError> {
        let Self { mut writer, mut entries, .. } = self;
        loop {
            let frame;
            (frame, entries) = spawn_blocking(move || (entries.next_entries(), entries)).await?;
            let frame = frame?;
            if frame.is_empty() {
                let ended = timeout(TRANSFER_IDLE_TIME, writer.end()).await;
                return Ok(ended.map_err(PipeError::from)??);
            }
            timeout(TRANSFER_IDLE_TIME, writer.send(&frame)).await.map_err(PipeError::from)??;
        }
    }

    /// Sends the content from the byte at `position` on, but never past the receiver's `limit`.
    /// The next piece is read and checked while the current one is being sent.
    pub async fn send_content(
        self,
        mut position: u64,
        mut limit: watch::Receiver<u64>,
    ) -> Result<(), SendError> {
        let Self { mut writer, source, entries } = self;
        let reader =
            spawn_blocking(move || ContentReader::new(entries, &source, position)).await??;
        let read_next = |mut reader: ContentReader, buffer| {
            spawn_blocking(move || (reader.next_piece(buffer), reader))
        };
        let mut reading = read_next(reader, Vec::new());
        let mut spare_buffer = Vec::new();
        loop {
            let (piece, reader) = reading.await?;
            let piece = piece?;
            if piece.is_empty() {
                return Ok(writer.end().await?);
            }
            reading = read_next(reader, spare_buffer);
            let mut rest = &piece[..];
            while !rest.is_empty() {
                let until = limit.wait_for(|&until| until > position).await.map(|until| *until);
                let allowed = until.map_err(|_| PipeError::Ended)? - position;
                let part;
                (part, rest) = rest.split_at(allowed.min(rest.len() as u64) as usize);
                writer.send_content(part).await?;
                position += part.len() as u64;
                // Questions share this thread.
                yield_now().await;
            }
            spare_buffer = piece;
        }
    }
}

impl From<PipeError> for SendError {
    fn from(error: PipeError) -> Self {
        Self::Pipe(error)
    }
}

impl From<TransferFault> for SendError {
    fn from(fault: TransferFault) -> Self {
        Self::Files(fault)
    }
}

/// The node is shutting down. That must not fail the transfer, which resumes after the next start.
impl From<JoinError> for SendError {
    fn from(error: JoinError) -> Self {
        Self::Pipe(PipeError::Cut(error.into()))
    }
}
