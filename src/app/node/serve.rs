//! The sender's end of a transfer's pipe. It serves what was cleared for that peer, and no more.

use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_exchange::requests::files::TransferJobResult;
use drawbridge_model::RequestId;
use drawbridge_model::network::Transport;
use drawbridge_model::wire::{Admission, Credit, Fetch};
use drawbridge_net::{
    Authenticated, ConnectedPipe, FileWriter, Pipe, PipeError, PipeReader, RelayEpoch,
    TRANSFER_IDLE_TIME,
};
use tokio::sync::watch;
use tokio::time::{Duration, Instant};

use super::Node;
use super::transfer_dialer::{TransferError, interrupted, within};

const MAX_CREDIT_BYTES: usize = 256;
const REPORT_EVERY: Duration = Duration::from_millis(250);

impl Node {
    /// Serves the files that `fetch` asks for, if they are cleared for the caller. A computer that
    /// is not paired gets the same refusal as a peer that has guessed an id.
    pub(super) async fn serve_files(
        &self,
        ConnectedPipe { mut link, transport, quic: _connection, .. }: ConnectedPipe,
        fetch: Fetch,
        epoch: RelayEpoch,
        handshake_permit: impl Send,
    ) -> anyhow::Result<()> {
        let peer = link.key;
        let serving = self.on_engine(move |engine| engine.begin_serving(peer, fetch.id)).await?;
        let Some((job, cleared, stop)) = serving else {
            link.pipe.writer.send_admission(&Admission::Declined).await?;
            // Wait briefly, because hanging up first would discard the refusal.
            within(Duration::from_secs(1), read_credit(&mut link.pipe.reader)).await.ok();
            return Ok(());
        };
        drop(handshake_permit);
        let _busy = self.0.active_transfers.register(peer);
        let sending = epoch.unless_over(self.send_files(link, fetch, transport, cleared));
        let result = match stop.run_until_cancelled(sending).await.flatten() {
            Some(Err(error)) => error.into_job_result(),
            _ => TransferJobResult::Nothing,
        };
        Ok(self.on_engine(move |engine| engine.finish_transfer_job(job, result)).await?)
    }

    async fn send_files(
        &self,
        Authenticated { pipe: Pipe { mut reader, writer }, key, round_trip, .. }: Authenticated,
        fetch: Fetch,
        transport: Transport,
        cleared: Cleared<ToPeer>,
    ) -> Result<(), TransferError> {
        let writer =
            FileWriter::open(writer, key, cleared, self.workspace(fetch.id), fetch).await?;
        let Some(from) = fetch.from else {
            writer.send_manifest().await?;
            return within(TRANSFER_IDLE_TIME, read_credit(&mut reader))
                .await
                .map(drop)
                .map_err(interrupted);
        };
        let inventory = match fetch.has_earlier {
            true => Some(within(TRANSFER_IDLE_TIME, reader.receive_inventory()).await),
            false => None,
        };
        let inventory = inventory.transpose().map_err(interrupted)?;
        let (limit, allowed) = watch::channel(from);
        let writing = async {
            writer.send_content(inventory, round_trip, allowed).await?;
            std::future::pending().await
        };
        // The receiver hangs up when it has everything.
        tokio::select! {
            failed = writing => failed,
            ended = self.follow_credit(reader, fetch.id, transport, limit) => ended,
        }
    }

    /// Reads the receiver's flow-control messages, and sets `limit` to how far the sender may go.
    async fn follow_credit(
        &self,
        mut reader: PipeReader,
        id: RequestId,
        transport: Transport,
        limit: watch::Sender<u64>,
    ) -> Result<(), TransferError> {
        let mut next_report = Instant::now();
        loop {
            let credit =
                within(TRANSFER_IDLE_TIME, read_credit(&mut reader)).await.map_err(interrupted)?;
            limit.send_replace(credit.until);
            if Instant::now() >= next_report {
                next_report = Instant::now() + REPORT_EVERY;
                self.record_progress(id, credit.written, Some(transport));
            }
        }
    }

    pub(super) fn record_progress(&self, id: RequestId, bytes: u64, transport: Option<Transport>) {
        self.send_to_engine(move |engine| engine.exchange.record_progress(id, bytes, transport));
    }
}

async fn read_credit(reader: &mut PipeReader) -> Result<Credit, PipeError> {
    reader.receive(MAX_CREDIT_BYTES).await
}
