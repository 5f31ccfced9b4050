//! The receiver's end of a transfer: first the names, and once they are cleared, the content.

use std::time::Duration;

use drawbridge_checkpoint::{Cleared, ToAgent};
use drawbridge_exchange::requests::files::TransferJobResult;
use drawbridge_files::{Assembly, ManifestDownload, OfferedFiles, SavedFiles};
use drawbridge_model::limits::MAX_FRAME_BYTES;
use drawbridge_model::network::Transport;
use drawbridge_model::wire::{Credit, Message};
use drawbridge_model::{ManifestEntry, TransferFault};
use drawbridge_net::{
    Content, LONG_PATH, Pipe, PipeError, PipeReader, PipeWriter, TRANSFER_IDLE_TIME,
};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::Node;
use super::blocking::blocking;
use super::caller::{Caller, Line, TransferError, cut, within};
use super::sink::Sink;

/// Content on its way to the disk.
struct Intake {
    sink: Sink<Content, Assembly>,
    /// Handed to the sink, and so where the next pipe starts.
    received: u64,
    total: u64,
}

/// Records of 64 KiB that may wait for the disk.
const QUEUED_RECORDS: usize = 32;
/// Less than this is over before TCP would have paid for the attempt.
const LARGE_BYTES: u64 = 1024 * 1024;
/// A crash loses what is sent and not yet written. With the spool's two blocks, this share of a
/// transfer is under 2%.
const WINDOWS_PER_TRANSFER: u64 = 84;
const LEAST_WINDOW: u64 = 256 * 1024;
/// A long path holds this much, and more while a lost packet is sent again.
const LEAST_LONG_WINDOW: u64 = 4 * 1024 * 1024;
const GREATEST_WINDOW: u64 = 16 * 1024 * 1024;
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
        let landed = workspace.clone();
        if let Some(landed) = blocking(move || SavedFiles::earlier(&landed)).await {
            return Ok(TransferJobResult::SavedEarlier(landed));
        }
        let resume = || {
            let (workspace, stop) = (workspace.clone(), stop.clone());
            blocking(move || Assembly::resume(&workspace, summary, &|| stop.is_cancelled()))
        };
        let mut caller = Caller::new(self.clone(), peer, id, stop.clone());
        let assembly = match resume().await? {
            Some(assembly) => assembly,
            None => {
                let workspace = workspace.clone();
                caller.fetch_names(move || ManifestDownload::to_keep(&workspace, summary)).await?;
                resume().await?.ok_or(TransferFault::Unwritable)?
            }
        };

        let received = assembly.written();
        self.record_progress(id, received, None);
        let (progress, written) = watch::channel(received);
        let sink = Sink::spawn(QUEUED_RECORDS, assembly, move |assembly, content: &Content| {
            assembly.write(content.bytes())?;
            progress.send_replace(assembly.written());
            Ok(())
        });
        let mut intake = Intake { sink, received, total: summary.bytes };
        let fetched = caller.fetch_content(&mut intake, written).await;
        let assembly = intake.sink.close().await?;
        fetched?;
        Ok(TransferJobResult::Assembled(blocking(|| assembly.finish()).await?))
    }
}

impl Caller {
    pub async fn fetch_names(
        &mut self,
        survey: impl FnOnce() -> Result<ManifestDownload, TransferFault> + Clone + Send + 'static,
    ) -> Result<OfferedFiles, TransferError> {
        loop {
            let survey = blocking(survey.clone()).await?;
            let mut line = self.connect(None, false).await?;
            let sink =
                Sink::spawn(1, survey, |survey, entries: &Vec<ManifestEntry>| survey.add(entries));
            let reading = async {
                loop {
                    match within(TRANSFER_IDLE_TIME, line.pipe.reader.receive(MAX_FRAME_BYTES))
                        .await
                    {
                        Ok(entries) => sink.send(entries).await?,
                        Err(PipeError::Ended) => return Ok(()),
                        Err(error) => return Err(blame(error)),
                    }
                }
            };
            let read = self.watchful(reading).await;
            drop(line);
            let survey = sink.close().await?;
            match read {
                Ok(()) => return Ok(blocking(|| survey.finish()).await?),
                Err(TransferError::Cut) => self.recover(Transport::Quic, false).await?,
                Err(trouble) => return Err(trouble),
            }
        }
    }

    async fn fetch_content(
        &mut self,
        intake: &mut Intake,
        mut written: watch::Receiver<u64>,
    ) -> Result<(), TransferError> {
        while intake.received < intake.total {
            let (from, total) = (intake.received, intake.total);
            let mut line = self.connect(Some(from), total - from >= LARGE_BYTES).await?;
            let Line { pipe: Pipe { reader, writer }, carrier, has_choice, .. } = &mut line;
            let (carrier, has_choice) = (*carrier, *has_choice);
            tracing::debug!("Fetching {} from byte {from} over {carrier}", self.id);
            let mut patience = self.patience;
            let reading = self.watchful(intake.read_from(reader, &mut patience));
            let pipe = Crediting { writer, carrier, has_choice, from, total };
            let ended = tokio::select! {
                biased;
                ended = reading => ended,
                ended = self.grant_credit(pipe, &mut written) => ended,
            };
            drop(line);
            self.patience = patience;
            match ended {
                Err(TransferError::Cut) => self.recover(carrier, intake.received > from).await?,
                ended => ended?,
            }
        }
        Ok(())
    }

    /// Keeps the sender a window ahead of the disk. Returns when the other carrier should take
    /// over, and all that this pipe was allowed has arrived.
    async fn grant_credit(
        &mut self,
        Crediting { writer, carrier, has_choice, from, total }: Crediting<'_>,
        written: &mut watch::Receiver<u64>,
    ) -> Result<(), TransferError> {
        let least = if self.round_trip < LONG_PATH { LEAST_WINDOW } else { LEAST_LONG_WINDOW };
        let widest = (total / WINDOWS_PER_TRANSFER).clamp(least, GREATEST_WINDOW);
        let (began, mut credit) = (Instant::now(), Credit::default());
        let (mut last_moved, mut next_report) = (began, began);
        loop {
            let (now, on_disk) = (Instant::now(), *written.borrow());
            let moved = on_disk.saturating_sub(from);
            if std::mem::replace(&mut credit.written, on_disk) != on_disk {
                last_moved = now;
            } else if now - last_moved > TRANSFER_IDLE_TIME {
                return Err(cut(PipeError::TimedOut));
            }
            if now >= next_report {
                next_report = now + REPORT_EVERY;
                self.node.record_progress(self.id, on_disk, Some(carrier));
            }
            // It opens with what has moved, so that a slow pipe is soon drained.
            let window = widest.min(LEAST_WINDOW + moved);
            if !has_choice || self.chooser.carrier() == carrier {
                credit.until = on_disk + window;
                self.chooser.observe(moved, now - began, total.saturating_sub(on_disk));
            } else if on_disk >= credit.until {
                return Ok(());
            }
            // The reader tells a cut from a sender that has sent everything and hung up.
            within(TRANSFER_IDLE_TIME, writer.send_credit(credit)).await.ok();
            let worth_telling = written.wait_for(|&bytes| bytes >= on_disk + window / 4);
            if let Ok(Err(_disk_failed)) = timeout(REPORT_EVERY, worth_telling).await {
                return Err(TransferError::Stopped);
            }
        }
    }
}

/// The receiver's half of a pipe that was opened `from` a byte on.
struct Crediting<'a> {
    writer: &'a mut PipeWriter,
    carrier: Transport,
    has_choice: bool,
    from: u64,
    total: u64,
}

impl Intake {
    /// The sink refuses a byte too many, so this reads on until the sender says that it is done.
    async fn read_from(
        &mut self,
        reader: &mut PipeReader,
        patience: &mut Duration,
    ) -> Result<(), TransferError> {
        loop {
            let mut content = self.sink.spare();
            match within(*patience, reader.receive_content(&mut content)).await {
                Ok(()) => {}
                // Or a slow path or disk would never get to finish anything.
                Err(error @ PipeError::TimedOut) => {
                    *patience = TRANSFER_IDLE_TIME.min(2 * *patience);
                    return Err(cut(error));
                }
                Err(PipeError::Ended) if self.received == self.total => return Ok(()),
                Err(error) => return Err(blame(error)),
            }
            let length = content.bytes().len() as u64;
            self.sink.send(content).await?;
            self.received += length;
        }
    }
}

/// Only the sender can produce what decrypts, so that is its fault and not the network's.
fn blame(error: PipeError) -> TransferError {
    match error {
        PipeError::Ended | PipeError::Malformed | PipeError::Oversized(_) => {
            TransferFault::Damaged.into()
        }
        error => cut(error),
    }
}
