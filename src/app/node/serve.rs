//! The sender's end of a transfer's pipe. It serves what was cleared for that peer, and no more.

use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_exchange::Finished;
use drawbridge_files::{ApprovedEntries, ContentReader};
use drawbridge_model::RequestId;
use drawbridge_model::network::Transport;
use drawbridge_model::wire::{Admission, Credit};
use drawbridge_net::{
    Authenticated, ConnectedPipe, FileWriter, Pipe, PipeError, PipeReader, RelayEpoch,
};
use tokio::sync::watch;
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::{Duration, Instant};

use super::Node;
use super::caller::{IDLE_TIME, Trouble, cut, within};
use super::work::{blocking, joined};

/// What a computer has come for: the names, or the content `from` a byte on.
#[derive(Clone, Copy)]
pub struct Fetch {
    pub id: RequestId,
    pub from: Option<u64>,
}

const MAX_CREDIT_BYTES: usize = 256;
const REPORT_EVERY: Duration = Duration::from_millis(250);

impl Node {
    /// A stranger learns no more than a peer that has guessed an id.
    pub(super) async fn serve_files(
        &self,
        ConnectedPipe { mut link, carrier, quic: _connection, .. }: ConnectedPipe,
        fetch: Fetch,
        era: RelayEpoch,
        stranger_place: impl Send,
    ) -> anyhow::Result<()> {
        let peer = link.key;
        let begun = self.on_engine(move |engine| engine.begin_serving(peer, fetch.id)).await?;
        let Some((work, cleared, stop)) = begun else {
            link.pipe.writer.send(&Admission::Declined).await?;
            // Hanging up first would discard that word.
            within(Duration::from_secs(1), read_credit(&mut link.pipe.reader)).await.ok();
            return Ok(());
        };
        drop(stranger_place);
        let _busy = self.0.busy.with(peer);
        let sending = era.unless_over(self.send_files(link, (fetch, carrier), cleared));
        let finished = match stop.run_until_cancelled(sending).await.flatten() {
            Some(Err(trouble)) => trouble.into_finished(),
            _ => Finished::Idle,
        };
        Ok(self.on_engine(move |engine| engine.finish_work(work, finished)).await?)
    }

    async fn send_files(
        &self,
        Authenticated { pipe: Pipe { mut reader, writer }, key, .. }: Authenticated,
        (fetch, carrier): (Fetch, Transport),
        cleared: Cleared<ToPeer>,
    ) -> Result<(), Trouble> {
        let (writer, source, plan) = FileWriter::open(writer, key, cleared).await.map_err(cut)?;
        let workspace = self.workspace(fetch.id);
        let plan = blocking(move || ApprovedEntries::open(&workspace, plan)).await?;
        let Some(from) = fetch.from else {
            send_names(writer, plan).await?;
            return within(IDLE_TIME, read_credit(&mut reader)).await.map(drop).map_err(cut);
        };
        let outflow = blocking(move || ContentReader::new(plan, &source, from)).await?;
        let (limit, allowed) = watch::channel(from);
        let writing = async {
            send_content(writer, outflow, from, allowed).await?;
            std::future::pending().await
        };
        // The receiver hangs up when it has everything.
        tokio::select! {
            failed = writing => failed,
            ended = self.follow_credit(reader, (fetch.id, carrier), limit) => ended,
        }
    }

    async fn follow_credit(
        &self,
        mut reader: PipeReader,
        (id, carrier): (RequestId, Transport),
        limit: watch::Sender<u64>,
    ) -> Result<(), Trouble> {
        let mut next_report = Instant::now();
        loop {
            let credit = within(IDLE_TIME, read_credit(&mut reader)).await.map_err(cut)?;
            limit.send_replace(credit.until);
            if Instant::now() >= next_report {
                next_report = Instant::now() + REPORT_EVERY;
                self.record_progress(id, credit.written, Some(carrier));
            }
        }
    }

    pub(super) fn record_progress(&self, id: RequestId, bytes: u64, carrier: Option<Transport>) {
        self.tell_engine(move |engine| engine.exchange.record_progress(id, bytes, carrier));
    }
}

async fn read_credit(reader: &mut PipeReader) -> Result<Credit, PipeError> {
    reader.receive(MAX_CREDIT_BYTES).await
}

async fn send_names(mut writer: FileWriter, mut plan: ApprovedEntries) -> Result<(), Trouble> {
    loop {
        let entries;
        (entries, plan) = blocking(move || (plan.next_entries(), plan)).await;
        match &entries?[..] {
            [] => return within(IDLE_TIME, writer.end()).await.map_err(cut),
            entries => within(IDLE_TIME, writer.send_entries(entries)).await.map_err(cut)?,
        }
    }
}

/// Reads and checks the next piece while this one is sent.
async fn send_content(
    mut writer: FileWriter,
    outflow: ContentReader,
    mut position: u64,
    mut allowed: watch::Receiver<u64>,
) -> Result<(), Trouble> {
    let read =
        |mut from: ContentReader, buffer| spawn_blocking(move || (from.next_piece(buffer), from));
    let (mut reading, mut spare) = (read(outflow, Vec::new()), Vec::new());
    loop {
        let (piece, outflow) = joined(reading).await;
        let piece = piece?;
        if piece.is_empty() {
            return writer.end().await.map_err(cut);
        }
        reading = read(outflow, spare);
        let mut rest = &piece[..];
        while !rest.is_empty() {
            let until = allowed.wait_for(|&until| until > position).await.map(|until| *until);
            let room = until.map_err(|_| Trouble::Cut)? - position;
            let part;
            (part, rest) = rest.split_at(room.min(rest.len() as u64) as usize);
            writer.send_content(part).await.map_err(cut)?;
            position += part.len() as u64;
            // Questions share this thread.
            yield_now().await;
        }
        spare = piece;
    }
}
