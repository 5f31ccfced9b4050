//! The sender's half of a transfer's pipe.

use std::time::{Duration, Instant};

use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_files::encoding::{ContentEncoder, EncodedPiece, LevelChooser, ReceivedInventory};
use drawbridge_files::{ApprovedEntries, ContentReader, Workspace};
use drawbridge_model::wire::{Admission, Fetch};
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
///     writer.send_content(None, Default::default(), limit).await.ok();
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
    fetch: Fetch,
}

pub enum SendError {
    /// The pipe failed, but a new one may work.
    Pipe(PipeError),
    Files(TransferFault),
}

impl FileWriter {
    pub async fn open(
        mut writer: PipeWriter,
        peer: PublicKey,
        cleared: Cleared<ToPeer>,
        workspace: Workspace,
        fetch: Fetch,
    ) -> Result<Self, SendError> {
        let files = cleared.item().files_to_send().filter(|_| cleared.item().peer() == peer);
        let (source, plan) = files.ok_or(PipeError::WrongKey)?;
        let compares = fetch.has_earlier && fetch.from.is_some();
        writer.send(if compares { &Admission::Comparing } else { &Admission::Serving }).await?;
        let entries = spawn_blocking(move || ApprovedEntries::open(&workspace, plan)).await??;
        Ok(Self { writer, source, entries, fetch })
    }

    pub async fn send_manifest(self) -> Result<(), SendError> {
        let Self { mut writer, mut entries, fetch, .. } = self;
        loop {
            let frame;
            (frame, entries) = spawn_blocking(move || (entries.next_entries(), entries)).await?;
            let frame = frame?;
            if frame.is_empty() {
                let ended = timeout(TRANSFER_IDLE_TIME, writer.end()).await;
                return Ok(ended.map_err(PipeError::from)??);
            }
            let sending = async {
                if fetch.zstd {
                    writer.send_compressed(&frame).await
                } else {
                    writer.send(&frame).await
                }
            };
            timeout(TRANSFER_IDLE_TIME, sending).await.map_err(PipeError::from)??;
        }
    }

    /// Sends the content that was asked for, but never more than the receiver's `limit` allows. The
    /// next piece is read, checked and encoded while the current one is being sent.
    pub async fn send_content(
        self,
        inventory: Option<ReceivedInventory>,
        round_trip: Duration,
        mut limit: watch::Receiver<u64>,
    ) -> Result<(), SendError> {
        let Self { mut writer, source, entries, fetch } = self;
        let from = fetch.from.unwrap_or(0);
        let reader = spawn_blocking(move || ContentReader::new(entries, &source, from)).await??;
        let mut levels = LevelChooser::new(round_trip);
        let encode_next = |mut encoder: ContentEncoder, spare, levels: &LevelChooser| {
            let level = levels.level().filter(|_| fetch.zstd);
            spawn_blocking(move || (encoder.next_piece(spare, level), encoder))
        };
        let encoder = ContentEncoder::new(reader, from, inventory);
        let mut encoding = encode_next(encoder, EncodedPiece::default(), &levels);
        let (mut spare, mut position) = (EncodedPiece::default(), from);
        loop {
            let began = Instant::now();
            let (piece, encoder) = encoding.await?;
            let (piece, waited, start) = (piece?, began.elapsed(), position);
            if piece.records().next().is_none() {
                return Ok(writer.end().await?);
            }
            encoding = encode_next(encoder, spare, &levels);
            for (kind, mut rest) in piece.records() {
                if !kind.is_data() {
                    writer.send_content(kind, rest).await?;
                    continue;
                }
                while !rest.is_empty() {
                    let until = limit.wait_for(|&until| until > position).await.map(|until| *until);
                    let allowed = until.map_err(|_| PipeError::Ended)? - position;
                    let part;
                    (part, rest) = rest.split_at(allowed.min(rest.len() as u64) as usize);
                    writer.send_content(kind, part).await?;
                    position += part.len() as u64;
                    // Yield, because questions are handled on the same thread.
                    yield_now().await;
                }
            }
            let sent_bytes = (position - start) as usize;
            levels.observe(piece.content_bytes(), sent_bytes, waited, began.elapsed() - waited);
            spare = piece;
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
