//! The receiver's end of a transfer. It fetches the manifest first, and the content once the files
//! are cleared.

use std::sync::Arc;
use std::time::Duration;

use drawbridge_checkpoint::{Cleared, ToAgent};
use drawbridge_exchange::requests::files::TransferJobResult;
use drawbridge_files::encoding::{ContentDecoder, EarlierCopy, TransferRecord};
use drawbridge_files::{Assembly, ManifestDownload, OfferedFiles, SavedFiles};
use drawbridge_model::network::Transport;
use drawbridge_model::wire::{Credit, Message};
use drawbridge_model::{ManifestEntry, TransferFault};
use drawbridge_net::{
    Content, LONG_ROUND_TRIP, Parcel, Pipe, PipeError, PipeReader, PipeWriter, TRANSFER_IDLE_TIME,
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

/// The records of one pipe, on their way to the disk.
struct Download {
    writer: DiskWriter<Content, ContentDecoder>,
    progress: watch::Receiver<Progress>,
}

#[derive(Clone, Copy)]
struct Progress {
    /// How much of the content is on disk.
    written: u64,
    /// How many bytes of this pipe's data were needed for that content. Credit is counted in these
    /// bytes, since they are what a crash would make the sender repeat.
    pipe_bytes: u64,
}

/// How many records of 64 KiB may wait to be written to disk.
const QUEUED_RECORDS: usize = 32;
/// A transfer smaller than this ends too soon for an attempt over TCP to pay off.
const LARGE_BYTES: u64 = 1024 * 1024;
/// A transfer's size is divided by this to get its window. A crash loses what was sent and not yet
/// written. One window and the two blocks that wait in memory are together under 2% of the
/// transfer.
const WINDOWS_PER_TRANSFER: u64 = 84;
const MIN_WINDOW: u64 = 256 * 1024;
/// The minimum window for a path with a long round trip. Such a path has this many bytes in flight,
/// and more while a lost packet is sent again.
const MIN_LONG_PATH_WINDOW: u64 = 4 * 1024 * 1024;
const MAX_WINDOW: u64 = 16 * 1024 * 1024;
/// How many attempts a transfer gets if it reuses content from an earlier copy, which may have been
/// changed. Only the first uses the copy, but the second may still find a damaged file that the
/// first began.
const ATTEMPTS_WITH_EARLIER_COPY: usize = 3;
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
        let mut assembly = match resume().await? {
            Some(assembly) => assembly,
            None => {
                let workspace = workspace.clone();
                dialer
                    .fetch_manifest(move || ManifestDownload::for_saving(&workspace, summary))
                    .await?;
                resume().await?.ok_or(TransferFault::Unwritable)?
            }
        };
        self.record_progress(id, assembly.written(), None);

        let (node, folder, searching) = (self.clone(), workspace.clone(), stop.clone());
        let (record, earlier) = blocking(move || {
            let record =
                TransferRecord::new(&node.0.home, &node.0.identity, peer, &folder, summary);
            let find = |record| EarlierCopy::find(record, &folder, &|| searching.is_cancelled());
            let earlier = record.as_ref().and_then(find);
            (record, earlier)
        })
        .await;
        let mut attempts_left = if earlier.is_some() { ATTEMPTS_WITH_EARLIER_COPY } else { 1 };
        dialer.earlier = earlier.map(Arc::new);
        let assembly = loop {
            attempts_left -= 1;
            match dialer.fetch_content(assembly, summary.bytes).await {
                Err(TransferError::Failed(TransferFault::Damaged)) if attempts_left > 0 => {
                    dialer.earlier = None;
                    assembly = resume().await?.ok_or(TransferFault::Unwritable)?;
                }
                fetched => break fetched?,
            }
        };
        let assembled = blocking(|| assembly.finish()).await?;
        Ok(TransferJobResult::Assembled(assembled.with_record(record)))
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
        mut assembly: Assembly,
        total: u64,
    ) -> Result<Assembly, TransferError> {
        while assembly.written() < total {
            let from = assembly.written();
            let source = self.connect(Some(from), total - from >= LARGE_BYTES).await?;
            let mut download = Download::start(assembly, self.earlier.clone(), self.stop.clone());
            let (transport, ended) = match source {
                Source::Pipe(pipe) => {
                    (pipe.transport, self.fetch_from_pipe(pipe, &mut download, total).await)
                }
                Source::Mail(parcel) => {
                    let fetching = self.fetch_from_mail(parcel, &download, from, total);
                    (
                        Transport::Quic,
                        self.interruptible(fetching).await.map(|()| PipeEnd::Complete),
                    )
                }
            };
            assembly = match download.writer.close().await {
                Err(_) if self.stop.is_cancelled() => return Err(TransferError::Stopped),
                closed => closed?.into_assembly(),
            };
            match ended {
                Ok(PipeEnd::Complete) if assembly.written() < total => {
                    return Err(TransferFault::Damaged.into());
                }
                Ok(PipeEnd::Complete | PipeEnd::SwitchTransport) => {}
                Err(TransferError::Interrupted) => {
                    self.recover(transport, assembly.written() > from).await?
                }
                Err(error) => return Err(error),
            }
        }
        Ok(assembly)
    }

    async fn fetch_from_pipe(
        &mut self,
        mut open_pipe: OpenPipe,
        download: &mut Download,
        total: u64,
    ) -> Result<PipeEnd, TransferError> {
        let OpenPipe { pipe: Pipe { reader, writer }, transport, can_switch, .. } = &mut open_pipe;
        let (transport, can_switch) = (*transport, *can_switch);
        let progress = download.progress.clone();
        let from = progress.borrow().written;
        tracing::debug!("Fetching {} from byte {from} over {transport}", self.id);
        let mut stall_timeout = self.stall_timeout;
        let reading = self.interruptible(download.read_from(reader, &mut stall_timeout));
        let pipe = CreditWriter { writer, transport, can_switch, from, total };
        let ended = tokio::select! {
            biased;
            ended = reading => ended.map(|()| PipeEnd::Complete),
            ended = self.grant_credit(pipe, progress) => ended.map(|()| PipeEnd::SwitchTransport),
        };
        self.stall_timeout = stall_timeout;
        ended
    }

    async fn fetch_from_mail(
        &self,
        mut parcel: Parcel,
        download: &Download,
        mut received: u64,
        total: u64,
    ) -> Result<(), TransferError> {
        while received < total {
            let piece = parcel.content_from(received).await?;
            received += piece.len() as u64;
            download.writer.send(piece.into()).await?;
            self.node.record_progress(self.id, received, None);
        }
        Ok(())
    }

    /// Keeps the sender a window ahead of the disk. Returns when the other transport should take
    /// over, and all that this pipe was allowed has arrived.
    async fn grant_credit(
        &mut self,
        CreditWriter { writer, transport, can_switch, from, total }: CreditWriter<'_>,
        mut progress: watch::Receiver<Progress>,
    ) -> Result<(), TransferError> {
        let min_window =
            if self.round_trip < LONG_ROUND_TRIP { MIN_WINDOW } else { MIN_LONG_PATH_WINDOW };
        let max_window = (total / WINDOWS_PER_TRANSFER).clamp(min_window, MAX_WINDOW);
        let (began, mut credit) = (Instant::now(), Credit::default());
        let (mut last_progress, mut next_report) = (began, began);
        loop {
            let (now, Progress { written, pipe_bytes }) = (Instant::now(), *progress.borrow());
            if std::mem::replace(&mut credit.written, written) != written {
                last_progress = now;
            } else if now - last_progress > TRANSFER_IDLE_TIME {
                return Err(interrupted(PipeError::TimedOut));
            }
            if now >= next_report {
                next_report = now + REPORT_EVERY;
                self.node.record_progress(self.id, written, Some(transport));
            }
            // The window grows with what has arrived, so that a slow pipe is soon drained.
            let window = max_window.min(MIN_WINDOW + pipe_bytes);
            if !can_switch || self.chooser.transport() == transport {
                credit.until = from + pipe_bytes + window;
                self.chooser.observe(written - from, now - began, total - written);
            } else if from + pipe_bytes >= credit.until {
                return Ok(());
            }
            // A failure is ignored here. The reader can tell an interruption from a sender that has
            // sent everything and hung up.
            within(TRANSFER_IDLE_TIME, writer.send_credit(credit)).await.ok();
            let progressed =
                progress.wait_for(|progress| progress.pipe_bytes >= pipe_bytes + window / 4);
            if let Ok(Err(_disk_failed)) = timeout(REPORT_EVERY, progressed).await {
                return Err(TransferError::Stopped);
            }
        }
    }
}

enum PipeEnd {
    /// The sender says that it has sent everything.
    Complete,
    SwitchTransport,
}

/// The receiver's writing half of a pipe whose content starts at the offset `from`.
struct CreditWriter<'a> {
    writer: &'a mut PipeWriter,
    transport: Transport,
    can_switch: bool,
    from: u64,
    total: u64,
}

impl Download {
    fn start(
        assembly: Assembly,
        earlier: Option<Arc<EarlierCopy>>,
        stop: CancellationToken,
    ) -> Self {
        let (report, progress) =
            watch::channel(Progress { written: assembly.written(), pipe_bytes: 0 });
        let decoder = ContentDecoder::new(assembly, earlier);
        let writer =
            DiskWriter::spawn(QUEUED_RECORDS, decoder, move |decoder, record: &Content| {
                decoder.write(record.kind, record.bytes(), &mut |written| {
                    // Only a change of `pipe_bytes` is worth waking the reader for.
                    report.send_if_modified(|progress| {
                        progress.written = written;
                        false
                    });
                    !stop.is_cancelled()
                })?;
                if record.kind.is_data() {
                    report
                        .send_modify(|progress| progress.pipe_bytes += record.bytes().len() as u64);
                }
                Ok(())
            });
        Self { writer, progress }
    }

    /// Passes the pipe's records to the disk writer until the sender says that it is done. The
    /// writer refuses any excess bytes.
    async fn read_from(
        &mut self,
        reader: &mut PipeReader,
        stall_timeout: &mut Duration,
    ) -> Result<(), TransferError> {
        loop {
            let mut content = self.writer.spare();
            match within(*stall_timeout, reader.receive_content(&mut content)).await {
                Ok(()) => {}
                // Double the timeout, or a slow path or disk would never finish anything.
                Err(error @ PipeError::TimedOut) => {
                    *stall_timeout = TRANSFER_IDLE_TIME.min(2 * *stall_timeout);
                    return Err(interrupted(error));
                }
                Err(PipeError::Ended) => return Ok(()),
                Err(error) => return Err(classify(error)),
            }
            self.writer.send(content).await?;
        }
    }
}

async fn read_manifest(
    source: Source,
    writer: &DiskWriter<Vec<ManifestEntry>, ManifestDownload>,
) -> Result<(), TransferError> {
    match source {
        Source::Pipe(mut open_pipe) => loop {
            match within(TRANSFER_IDLE_TIME, open_pipe.pipe.reader.receive_entries()).await {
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

/// Treats malformed data as a damaged transfer, and any other error as an interruption. Only the
/// sender can produce data that decrypts, so the network cannot be the cause of the former.
fn classify(error: PipeError) -> TransferError {
    match error {
        PipeError::Malformed | PipeError::Oversized(_) => TransferFault::Damaged.into(),
        error => interrupted(error),
    }
}
