//! The receiver's end of a transfer: first the manifest, and once they are cleared, the content.

use std::time::Duration;

use drawbridge_checkpoint::{Cleared, ToAgent};
use drawbridge_exchange::requests::files::TransferJobResult;
use drawbridge_files::{Assembly, ManifestDownload, OfferedFiles, SavedFiles};
use drawbridge_model::limits::MAX_FRAME_BYTES;
use drawbridge_model::network::Transport;
use drawbridge_model::wire::{Credit, Message};
use drawbridge_model::{ManifestEntry, TransferFault};
use drawbridge_net::{
    Content, LONG_PATH, Parcel, Pipe, PipeError, PipeReader, PipeWriter, TRANSFER_IDLE_TIME,
};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::Node;
use super::blocking::blocking;
use super::disk_writer::DiskWriter;
use super::transfer_dialer::{
    OpenPipe, Source, TransferDialer, TransferError, interrupted, within,
};

/// Content on its way to the disk.
struct Download {
    writer: DiskWriter<Content, Assembly>,
    /// Handed to the writer, and so where the next pipe starts.
    received: u64,
    total: u64,
}

/// Records of 64 KiB that may wait for the disk.
const QUEUED_RECORDS: usize = 32;
/// Less than this is over before TCP would have paid for the attempt.
const LARGE_BYTES: u64 = 1024 * 1024;
/// A crash loses what is sent and not yet written. With the two blocks that wait in memory, this share of a
/// transfer is under 2%.
const WINDOWS_PER_TRANSFER: u64 = 84;
const MIN_WINDOW: u64 = 256 * 1024;
/// A long path holds this much, and more while a lost packet is sent again.
const MIN_LONG_PATH_WINDOW: u64 = 4 * 1024 * 1024;
const MAX_WINDOW: u64 = 16 * 1024 * 1024;
const REPORT_EVERY: Duration = Duration::from_millis(250);

impl Node {
    pub(super) async fn fetch(
        &self,
        cleared: Cleared<ToAgent>,
        stop: CancellationToken,
    ) -> Result<TransferJobResult, TransferError> {
        let peer = cleared.item().peer();
        let (Message::Files { id, summary, .. } | Message::Offer { id, summary, .. }) =
            *cleared.item().message()
        else {
            return Err(TransferFault::Damaged.into());
        };
        let workspace = self.workspace(id);
        let saved = workspace.clone();
        if let Some(saved) = blocking(move || SavedFiles::earlier(&saved)).await {
            return Ok(TransferJobResult::SavedEarlier(saved));
        }
        let resume = || {
            let (workspace, stop) = (workspace.clone(), stop.clone());
            blocking(move || Assembly::resume(&workspace, summary, &|| stop.is_cancelled()))
        };
        let mut dialer = TransferDialer::new(self.clone(), peer, id, stop.clone());
        let assembly = match resume().await? {
            Some(assembly) => assembly,
            None => {
                let workspace = workspace.clone();
                dialer
                    .fetch_manifest(move || ManifestDownload::for_saving(&workspace, summary))
                    .await?;
                resume().await?.ok_or(TransferFault::Unwritable)?
            }
        };

        let received = assembly.written();
        self.record_progress(id, received, None);
        let (progress, written) = watch::channel(received);
        let writer =
            DiskWriter::spawn(QUEUED_RECORDS, assembly, move |assembly, content: &Content| {
                assembly.write(content.bytes())?;
                progress.send_replace(assembly.written());
                Ok(())
            });
        let mut download = Download { writer, received, total: summary.bytes };
        let fetched = dialer.fetch_content(&mut download, written).await;
        let assembly = download.writer.close().await?;
        fetched?;
        Ok(TransferJobResult::Assembled(blocking(|| assembly.finish()).await?))
    }
}

impl TransferDialer {
    pub async fn fetch_manifest(
        &mut self,
        manifest: impl FnOnce() -> Result<ManifestDownload, TransferFault> + Clone + Send + 'static,
    ) -> Result<OfferedFiles, TransferError> {
        loop {
            let manifest = blocking(manifest.clone()).await?;
            let source = self.connect(None, false).await?;
            let writer =
                DiskWriter::spawn(1, manifest, |manifest, entries: &Vec<ManifestEntry>| {
                    manifest.add(entries)
                });
            let read = self.interruptible(read_manifest(source, &writer)).await;
            let manifest = writer.close().await?;
            match read {
                Ok(()) => return Ok(blocking(|| manifest.finish()).await?),
                Err(TransferError::Interrupted) => self.recover(Transport::Quic, false).await?,
                Err(error) => return Err(error),
            }
        }
    }

    async fn fetch_content(
        &mut self,
        download: &mut Download,
        mut written: watch::Receiver<u64>,
    ) -> Result<(), TransferError> {
        while download.received < download.total {
            let (from, total) = (download.received, download.total);
            let mut open_pipe = match self.connect(Some(from), total - from >= LARGE_BYTES).await? {
                Source::Pipe(open_pipe) => open_pipe,
                Source::Mail(parcel) => {
                    match self.interruptible(self.fetch_from_mail(parcel, download)).await {
                        Err(TransferError::Interrupted) => {
                            self.recover(Transport::Quic, download.received > from).await?;
                        }
                        ended => ended?,
                    }
                    continue;
                }
            };
            let OpenPipe { pipe: Pipe { reader, writer }, transport, can_switch, .. } =
                &mut open_pipe;
            let (transport, can_switch) = (*transport, *can_switch);
            tracing::debug!("Fetching {} from byte {from} over {transport}", self.id);
            let mut stall_timeout = self.stall_timeout;
            let reading = self.interruptible(download.read_from(reader, &mut stall_timeout));
            let pipe = CreditWriter { writer, transport, can_switch, from, total };
            let ended = tokio::select! {
                biased;
                ended = reading => ended,
                ended = self.grant_credit(pipe, &mut written) => ended,
            };
            drop(open_pipe);
            self.stall_timeout = stall_timeout;
            match ended {
                Err(TransferError::Interrupted) => {
                    self.recover(transport, download.received > from).await?
                }
                ended => ended?,
            }
        }
        Ok(())
    }

    async fn fetch_from_mail(
        &self,
        mut parcel: Parcel,
        download: &mut Download,
    ) -> Result<(), TransferError> {
        while download.received < download.total {
            let piece = parcel.content_from(download.received).await?;
            let length = piece.len() as u64;
            download.writer.send(piece.into()).await?;
            download.received += length;
            self.node.record_progress(self.id, download.received, None);
        }
        Ok(())
    }

    /// Keeps the sender a window ahead of the disk. Returns when the other transport should take
    /// over, and all that this pipe was allowed has arrived.
    async fn grant_credit(
        &mut self,
        CreditWriter { writer, transport, can_switch, from, total }: CreditWriter<'_>,
        written: &mut watch::Receiver<u64>,
    ) -> Result<(), TransferError> {
        let min_window =
            if self.round_trip < LONG_PATH { MIN_WINDOW } else { MIN_LONG_PATH_WINDOW };
        let max_window = (total / WINDOWS_PER_TRANSFER).clamp(min_window, MAX_WINDOW);
        let (began, mut credit) = (Instant::now(), Credit::default());
        let (mut last_moved, mut next_report) = (began, began);
        loop {
            let (now, on_disk) = (Instant::now(), *written.borrow());
            let moved = on_disk.saturating_sub(from);
            if std::mem::replace(&mut credit.written, on_disk) != on_disk {
                last_moved = now;
            } else if now - last_moved > TRANSFER_IDLE_TIME {
                return Err(interrupted(PipeError::TimedOut));
            }
            if now >= next_report {
                next_report = now + REPORT_EVERY;
                self.node.record_progress(self.id, on_disk, Some(transport));
            }
            // The window grows with what has arrived, so that a slow pipe is soon drained.
            let window = max_window.min(MIN_WINDOW + moved);
            if !can_switch || self.chooser.transport() == transport {
                credit.until = on_disk + window;
                self.chooser.observe(moved, now - began, total.saturating_sub(on_disk));
            } else if on_disk >= credit.until {
                return Ok(());
            }
            // The reader tells an interruption from a sender that has sent everything and hung up.
            within(TRANSFER_IDLE_TIME, writer.send_credit(credit)).await.ok();
            let progressed = written.wait_for(|&bytes| bytes >= on_disk + window / 4);
            if let Ok(Err(_disk_failed)) = timeout(REPORT_EVERY, progressed).await {
                return Err(TransferError::Stopped);
            }
        }
    }
}

/// The receiver's half of a pipe that was opened `from` a byte on.
struct CreditWriter<'a> {
    writer: &'a mut PipeWriter,
    transport: Transport,
    can_switch: bool,
    from: u64,
    total: u64,
}

impl Download {
    /// The writer refuses a byte too many, so this reads on until the sender says that it is done.
    async fn read_from(
        &mut self,
        reader: &mut PipeReader,
        stall_timeout: &mut Duration,
    ) -> Result<(), TransferError> {
        loop {
            let mut content = self.writer.spare();
            match within(*stall_timeout, reader.receive_content(&mut content)).await {
                Ok(()) => {}
                // The timeout grows, or a slow path or disk would never finish anything.
                Err(error @ PipeError::TimedOut) => {
                    *stall_timeout = TRANSFER_IDLE_TIME.min(2 * *stall_timeout);
                    return Err(interrupted(error));
                }
                Err(PipeError::Ended) if self.received == self.total => return Ok(()),
                Err(error) => return Err(classify(error)),
            }
            let length = content.bytes().len() as u64;
            self.writer.send(content).await?;
            self.received += length;
        }
    }
}

async fn read_manifest(
    source: Source,
    writer: &DiskWriter<Vec<ManifestEntry>, ManifestDownload>,
) -> Result<(), TransferError> {
    match source {
        Source::Pipe(mut open_pipe) => loop {
            match within(TRANSFER_IDLE_TIME, open_pipe.pipe.reader.receive(MAX_FRAME_BYTES)).await {
                Ok(entries) => writer.send(entries).await?,
                Err(PipeError::Ended) => return Ok(()),
                Err(error) => return Err(classify(error)),
            }
        },
        Source::Mail(mut parcel) => {
            for number in 1..=parcel.manifest_frames().await? {
                writer.send(parcel.manifest_frame(number).await?).await?;
            }
            Ok(())
        }
    }
}

/// Only the sender can produce what decrypts, so that is its fault and not the network's.
fn classify(error: PipeError) -> TransferError {
    match error {
        PipeError::Ended | PipeError::Malformed | PipeError::Oversized(_) => {
            TransferFault::Damaged.into()
        }
        error => interrupted(error),
    }
}
