//! Files by mail: depositing them, and finding those that a peer has deposited.

use std::time::Duration;

use drawbridge_exchange::requests::files::{TransferJobId, TransferJobResult};
use drawbridge_model::mail::MailError;
use drawbridge_model::{ManifestSummary, Problem, PublicKey, RequestId};
use drawbridge_net::{MailDirection, Parcel, ParcelError};
use tokio::time::sleep;

use super::{OpenMailbox, Round, RoundError};
use crate::node::Node;

/// About what one entry of a manifest takes as JSON.
const ENTRY_BYTES: u64 = 190;
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(15 * 60);

impl Round {
    /// Deposits the first parcel that fits. The next round then deposits its message, and anything
    /// that was queued or withdrawn meanwhile, before another parcel takes its turn.
    pub(super) async fn deposit_parcels(
        &mut self,
        OpenMailbox { mut mailbox, contents, .. }: OpenMailbox,
        parcels: Vec<(RequestId, ManifestSummary)>,
    ) -> Result<(), RoundError> {
        let fits = |files: &ManifestSummary| {
            files.bytes + files.entries as u64 * ENTRY_BYTES <= contents.room
        };
        let Some(&(id, _)) = parcels.iter().find(|(_, files)| fits(files)) else {
            return if parcels.is_empty() { Ok(()) } else { Err(MailError::Full.into()) };
        };
        let (node, peer) = (&self.node, self.peer);
        let serving = node.on_engine(move |engine| {
            // Serving would end a transfer that has begun on a link meanwhile.
            let is_offline = engine.exchange.route_to(peer).is_none();
            is_offline.then(|| engine.begin_serving(peer, id)).flatten()
        });
        let (job, cleared, stop) = serving.await?.ok_or(RoundError::Local)?;
        let mut serving = Serving { node, job, result: TransferJobResult::Nothing };
        let depositing = mailbox.deposit_parcel(cleared, node.workspace(id), &contents.ids);
        match stop.run_until_cancelled(depositing).await {
            Some(Err(ParcelError::Mail(error))) => return Err(error.into()),
            Some(Err(ParcelError::Files(fault))) => {
                serving.result = TransferJobResult::Failed(fault)
            }
            Some(Ok(())) | None => {}
        }
        self.outcome.continues_after = Some(Duration::ZERO);
        Ok(())
    }
}

/// Reports the end of a transfer job when it is dropped, so even if the round is cut short.
struct Serving<'a> {
    node: &'a Node,
    job: TransferJobId,
    result: TransferJobResult,
}

impl Drop for Serving<'_> {
    fn drop(&mut self) {
        let (job, result) =
            (self.job, std::mem::replace(&mut self.result, TransferJobResult::Nothing));
        self.node.send_to_engine(move |engine| engine.finish_transfer_job(job, result));
    }
}

impl Node {
    /// Waits until the files of a transfer are in a mailbox while their sender is offline.
    pub(in crate::node) async fn wait_for_parcel(
        &self,
        peer: PublicKey,
        id: RequestId,
    ) -> Result<Parcel, Problem> {
        let mut delay = FIRST_RETRY;
        loop {
            let relays = self.run(move |exchange| {
                let is_offline = exchange.route_to(peer).is_none();
                Ok(if is_offline { exchange.mail(peer).relays() } else { Vec::new() })
            });
            for relay in relays.await? {
                let look = async {
                    let network = &self.0.network;
                    network
                        .open_mailbox(peer, &relay, MailDirection::Incoming)
                        .await?
                        .into_parcel(id)
                        .await
                };
                if let Some(Ok(Some(parcel))) = self.0.network.relay_epoch().unless_over(look).await
                {
                    return Ok(parcel);
                }
            }
            sleep(delay).await;
            delay = LONGEST_RETRY.min(2 * delay);
        }
    }
}
