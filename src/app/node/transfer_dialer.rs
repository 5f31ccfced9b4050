//! Opens one transfer's pipes to the sender, again and again for as long as the transfer lasts.

use std::sync::Arc;
use std::time::Duration;

use drawbridge_exchange::requests::files::TransferJobResult;
use drawbridge_exchange::{Exchange, Route};
use drawbridge_files::encoding::EarlierCopy;
use drawbridge_model::mail::MailError;
use drawbridge_model::network::{PathKind, PipeRoute, Transport};
use drawbridge_model::wire::{Admission, Fetch, Hello, Intent, Presence};
use drawbridge_model::{Problem, PublicKey, RendezvousContext, RequestId, TransferFault};
use drawbridge_net::{
    ConnectedPipe, Parcel, Pipe, PipeError, QuicConnection, RelayEpoch, SendError,
    TRANSFER_IDLE_TIME, TransportChooser,
};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Node;
use super::pipes::exchange_greetings;

pub struct TransferDialer {
    pub node: Node,
    pub id: RequestId,
    pub chooser: TransportChooser,
    /// How long content may stall before its pipe is opened again.
    pub stall_timeout: Duration,
    /// The shortest round trip that was measured on the link and on this transfer's pipes.
    pub round_trip: Duration,
    /// The earlier copy whose content each pipe offers to reuse.
    pub earlier: Option<Arc<EarlierCopy>>,
    peer: PublicKey,
    pub stop: CancellationToken,
    route: Option<Route>,
    epoch: RelayEpoch,
    back_off: Duration,
}

/// Where the files can be read now.
pub enum Source {
    Pipe(OpenPipe),
    Mail(Parcel),
}

/// A pipe on which the sender has begun to serve.
pub struct OpenPipe {
    pub pipe: Pipe,
    pub transport: Transport,
    /// Whether the other transport could be used instead.
    pub can_switch: bool,
    _keep_alive: (Option<QuicConnection>, Arc<PublicKey>),
}

pub enum TransferError {
    /// The pipe broke, but a new one may work.
    Interrupted,
    Stopped,
    Failed(TransferFault),
}

/// How long a pipe may stall at first. A pipe can die while the link lives, as when a change of
/// address breaks TCP but not QUIC.
const FIRST_STALL_TIMEOUT: Duration = Duration::from_secs(6);
const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(10);
const A_DAY: Duration = Duration::from_secs(24 * 60 * 60);

impl TransferDialer {
    pub fn new(node: Node, peer: PublicKey, id: RequestId, stop: CancellationToken) -> Self {
        let round_trip = Duration::ZERO;
        let (chooser, route, back_off) = (TransportChooser::new(round_trip), None, FIRST_BACK_OFF);
        let (epoch, stall_timeout) = (node.0.network.relay_epoch(), FIRST_STALL_TIMEOUT);
        let earlier = None;
        Self {
            epoch,
            node,
            id,
            chooser,
            stall_timeout,
            round_trip,
            earlier,
            peer,
            stop,
            route,
            back_off,
        }
    }

    /// Waits for the peer to be online and to serve, or for the files to be in a mailbox. Unless
    /// `is_large` is set, the transfer stays on QUIC, which the link has shown to work.
    pub async fn connect(
        &mut self,
        from: Option<u64>,
        is_large: bool,
    ) -> Result<Source, TransferError> {
        loop {
            let route = tokio::select! {
                biased;
                () = self.stop.cancelled() => return Err(TransferError::Stopped),
                route = wait_for_other_route(&self.node, self.peer, None) => route?,
                parcel = self.node.wait_for_parcel(self.peer, self.id) => {
                    (self.route, self.epoch) = (None, self.node.0.network.relay_epoch());
                    return Ok(Source::Mail(parcel?));
                }
            };
            if self.route.replace(route.clone()).as_ref() != Some(&route) {
                self.round_trip = route.round_trip;
                (self.chooser, self.back_off) =
                    (TransportChooser::new(self.round_trip), FIRST_BACK_OFF);
            }
            self.epoch = self.node.0.network.relay_epoch();
            let has_tcp = route.tcp.is_some() || route.pipe_route.path() == PathKind::Relay;
            let can_switch = is_large && has_tcp && self.node.0.network.uses_tcp();
            let wanted = if can_switch { self.chooser.transport() } else { Transport::Quic };
            let active_transfer = self.node.0.active_transfers.register(self.peer);
            match self.interruptible(self.dial(route, wanted, from)).await {
                Ok(Some(ConnectedPipe { link, transport, quic, .. })) => {
                    self.round_trip = self.round_trip.min(link.round_trip);
                    // A relay takes the other transport by itself when one does not get through.
                    let can_switch = can_switch && transport == wanted;
                    return Ok(Source::Pipe(OpenPipe {
                        pipe: link.pipe,
                        transport,
                        can_switch,
                        _keep_alive: (quic, active_transfer),
                    }));
                }
                // Either the peer is busy, or its message that the transfer is over is on the way.
                Ok(None) => self.wait_to_retry().await?,
                Err(TransferError::Interrupted) => self.recover(wanted, false).await?,
                Err(error) => return Err(error),
            }
        }
    }

    /// Prepares for the next attempt after a pipe was interrupted.
    pub async fn recover(
        &mut self,
        transport: Transport,
        made_progress: bool,
    ) -> Result<(), TransferError> {
        if made_progress {
            self.back_off = FIRST_BACK_OFF;
        } else {
            self.chooser.give_up();
            if transport == Transport::Tcp {
                return Ok(());
            }
        }
        self.wait_to_retry().await
    }

    /// Cuts `work` short if the transfer is stopped, the relay is changed, or the peer has a new
    /// link: a pipe on a path that has died would take half a minute to time out.
    pub fn interruptible<T, F: Future<Output = Result<T, TransferError>>>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T, TransferError>> + use<T, F> {
        let (node, stop) = (self.node.clone(), self.stop.clone());
        let (peer, route, epoch) = (self.peer, self.route.clone(), self.epoch.clone());
        async move {
            tokio::select! {
                biased;
                () = stop.cancelled() => Err(TransferError::Stopped),
                result = epoch.unless_over(work) => result.unwrap_or(Err(TransferError::Interrupted)),
                moved = wait_for_other_route(&node, peer, route) => moved.and(Err(TransferError::Interrupted)),
            }
        }
    }

    async fn wait_to_retry(&mut self) -> Result<(), TransferError> {
        let back_off = self.back_off;
        self.back_off = LONGEST_BACK_OFF.min(2 * back_off);
        let waiting = async {
            sleep(back_off).await;
            Ok(())
        };
        match self.interruptible(waiting).await {
            Err(TransferError::Interrupted) => Ok(()),
            waited => waited,
        }
    }

    /// Opens a pipe and asks for the content from the offset `from`, or for the manifest if that is
    /// `None`. Returns `None` if the sender does not agree to serve.
    async fn dial(
        &self,
        route: Route,
        transport: Transport,
        from: Option<u64>,
    ) -> Result<Option<ConnectedPipe>, TransferError> {
        let (network, peer) = (&self.node.0.network, self.peer);
        let dialed = match (route.pipe_route, route.tcp.filter(|_| transport == Transport::Tcp)) {
            (PipeRoute::Direct(..), Some(address)) => network.dial_tcp(peer, address).await,
            (PipeRoute::Direct(address, _), None) => network.dial_quic(peer, vec![address]).await,
            (PipeRoute::ToRelay(relay), _) => {
                network.dial_relay((peer, &RendezvousContext::Pair(peer)), relay, transport).await
            }
            (PipeRoute::FromRelay, _) => {
                self.node.ask_for_call_back(peer, route.link, transport).await
            }
        };
        let mut connected = dialed.map_err(interrupted)?;
        connected.quic.iter().for_each(QuicConnection::enlarge_receive_window);
        let inventory = self.earlier.as_ref().zip(from).map(|(copy, from)| copy.inventory(from));
        let has_earlier = inventory.is_some();
        let intent = Intent::Fetch(Fetch { id: self.id, from, zstd: true, has_earlier });
        let hello = Hello { presence: Presence::bare(self.node.0.boot), intent };
        let admission =
            exchange_greetings(&mut connected.link.pipe, &hello).await.map_err(interrupted)?;
        if let (Admission::Comparing, Some(inventory)) = (&admission, inventory) {
            let sending = connected.link.pipe.writer.send_inventory(&inventory);
            within(TRANSFER_IDLE_TIME, sending).await.map_err(interrupted)?;
        } else if admission != Admission::Serving {
            return Ok(None);
        }
        Ok(Some(connected))
    }
}

impl TransferError {
    pub fn into_job_result(self) -> TransferJobResult {
        match self {
            Self::Failed(fault) => TransferJobResult::Failed(fault),
            Self::Interrupted | Self::Stopped => TransferJobResult::Nothing,
        }
    }
}

impl From<TransferFault> for TransferError {
    fn from(fault: TransferFault) -> Self {
        Self::Failed(fault)
    }
}

impl From<Problem> for TransferError {
    fn from(_node_is_gone: Problem) -> Self {
        Self::Stopped
    }
}

impl From<MailError> for TransferError {
    fn from(_: MailError) -> Self {
        Self::Interrupted
    }
}

impl From<SendError> for TransferError {
    fn from(error: SendError) -> Self {
        match error {
            SendError::Pipe(error) => interrupted(error),
            SendError::Files(fault) => Self::Failed(fault),
        }
    }
}

/// Logs a pipe's error, and treats it as an interruption. The error is quoted, because QUIC lets a
/// peer give its own reason for closing.
pub fn interrupted(error: PipeError) -> TransferError {
    tracing::debug!("A transfer's pipe ended: {:?}", error.to_string());
    TransferError::Interrupted
}

pub async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, PipeError>>,
) -> Result<T, PipeError> {
    timeout(time, work).await?
}

async fn wait_for_other_route(
    node: &Node,
    peer: PublicKey,
    old: Option<Route>,
) -> Result<Route, TransferError> {
    let find = move |exchange: &mut Exchange| {
        Ok(exchange.route_to(peer).filter(|route| Some(route) != old.as_ref()))
    };
    loop {
        if let Some(route) = node.until(A_DAY, find.clone()).await? {
            return Ok(route);
        }
    }
}
