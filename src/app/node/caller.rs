//! Opens one transfer's pipes to the sender, again and again for as long as the transfer lasts.

use std::sync::Arc;
use std::time::Duration;

use drawbridge_exchange::requests::files::TransferJobResult;
use drawbridge_exchange::{Exchange, Route};
use drawbridge_model::network::{PathKind, PipeRoute, Transport};
use drawbridge_model::wire::{Admission, Hello, Intent, Presence};
use drawbridge_model::{Problem, PublicKey, RendezvousContext, RequestId, TransferFault};
use drawbridge_net::{
    ConnectedPipe, Pipe, PipeError, QuicConnection, RelayEpoch, SendError, TransportChooser,
};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Node;
use super::pipes::greet;

pub struct Caller {
    pub node: Node,
    pub id: RequestId,
    pub chooser: TransportChooser,
    /// How long content may stall before its pipe is opened again.
    pub patience: Duration,
    /// The least that the link and this transfer's pipes have shown.
    pub round_trip: Duration,
    peer: PublicKey,
    stop: CancellationToken,
    route: Option<Route>,
    era: RelayEpoch,
    pause: Duration,
}

/// A pipe on which the sender has begun to serve.
pub struct Line {
    pub pipe: Pipe,
    pub carrier: Transport,
    /// Whether the other carrier could be used instead.
    pub has_choice: bool,
    _held: (Option<QuicConnection>, Arc<PublicKey>),
}

pub enum TransferError {
    /// Another pipe may do better.
    Cut,
    Stopped,
    Failed(TransferFault),
}

/// A pipe can die while the link lives, as when an address changes under TCP and not under QUIC.
const FIRST_PATIENCE: Duration = Duration::from_secs(6);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const A_DAY: Duration = Duration::from_secs(24 * 60 * 60);

impl Caller {
    pub fn new(node: Node, peer: PublicKey, id: RequestId, stop: CancellationToken) -> Self {
        let round_trip = Duration::ZERO;
        let (chooser, route, pause) = (TransportChooser::new(round_trip), None, FIRST_PAUSE);
        let (era, patience) = (node.0.network.relay_epoch(), FIRST_PATIENCE);
        Self { era, node, id, chooser, patience, round_trip, peer, stop, route, pause }
    }

    /// Waits for the peer to be online and to serve. What is not `large` stays on QUIC, which the
    /// link has shown to work.
    pub async fn connect(&mut self, from: Option<u64>, large: bool) -> Result<Line, TransferError> {
        loop {
            let online = route_unlike(&self.node, self.peer, None);
            let route =
                self.stop.run_until_cancelled(online).await.ok_or(TransferError::Stopped)??;
            if self.route.replace(route.clone()).as_ref() != Some(&route) {
                self.round_trip = route.round_trip;
                (self.chooser, self.pause) = (TransportChooser::new(self.round_trip), FIRST_PAUSE);
            }
            self.era = self.node.0.network.relay_epoch();
            let has_tcp = route.tcp.is_some() || route.pipe_route.path() == PathKind::Relay;
            let has_choice = large && has_tcp && self.node.0.network.uses_tcp();
            let wanted = if has_choice { self.chooser.carrier() } else { Transport::Quic };
            let busy = self.node.0.busy.with(self.peer);
            match self.watchful(self.dial(route, wanted, from)).await {
                Ok(Some(ConnectedPipe { link, carrier, quic, .. })) => {
                    self.round_trip = self.round_trip.min(link.round_trip);
                    // A relay takes the other carrier by itself when one does not get through.
                    let has_choice = has_choice && carrier == wanted;
                    return Ok(Line { pipe: link.pipe, carrier, has_choice, _held: (quic, busy) });
                }
                // Either it is busy, or its word that the transfer is over is on the way.
                Ok(None) => self.rest().await?,
                Err(TransferError::Cut) => self.recover(wanted, false).await?,
                Err(trouble) => return Err(trouble),
            }
        }
    }

    /// After a cut.
    pub async fn recover(
        &mut self,
        carrier: Transport,
        any_moved: bool,
    ) -> Result<(), TransferError> {
        if any_moved {
            self.pause = FIRST_PAUSE;
        } else {
            self.chooser.give_up();
            if carrier == Transport::Tcp {
                return Ok(());
            }
        }
        self.rest().await
    }

    /// Cuts `work` short if the transfer is stopped, the relay is changed, or the peer is linked
    /// anew: a pipe on a path that has died would take half a minute to time out.
    pub fn watchful<T, F: Future<Output = Result<T, TransferError>>>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T, TransferError>> + use<T, F> {
        let (node, stop) = (self.node.clone(), self.stop.clone());
        let (peer, route, era) = (self.peer, self.route.clone(), self.era.clone());
        async move {
            tokio::select! {
                biased;
                () = stop.cancelled() => Err(TransferError::Stopped),
                result = era.unless_over(work) => result.unwrap_or(Err(TransferError::Cut)),
                moved = route_unlike(&node, peer, route) => moved.and(Err(TransferError::Cut)),
            }
        }
    }

    async fn rest(&mut self) -> Result<(), TransferError> {
        let pause = self.pause;
        self.pause = LONGEST_PAUSE.min(2 * pause);
        let rest = async {
            sleep(pause).await;
            Ok(())
        };
        match self.watchful(rest).await {
            Err(TransferError::Cut) => Ok(()),
            rested => rested,
        }
    }

    async fn dial(
        &self,
        route: Route,
        carrier: Transport,
        from: Option<u64>,
    ) -> Result<Option<ConnectedPipe>, TransferError> {
        let (network, peer) = (&self.node.0.network, self.peer);
        let dialled = match (route.pipe_route, route.tcp.filter(|_| carrier == Transport::Tcp)) {
            (PipeRoute::Direct(..), Some(address)) => network.dial_tcp(peer, address).await,
            (PipeRoute::Direct(address, _), None) => network.dial_quic(peer, vec![address]).await,
            (PipeRoute::ToRelay(at), _) => {
                network.dial_relay((peer, &RendezvousContext::Pair(peer)), at, carrier).await
            }
            (PipeRoute::FromRelay, _) => {
                self.node.ask_for_call_back((peer, route.link), carrier).await
            }
        };
        let mut reached = dialled.map_err(cut)?;
        reached.quic.iter().for_each(QuicConnection::enlarge_receive_window);
        let intent = Intent::Fetch { id: self.id, from };
        let hello = Hello { presence: Presence::bare(self.node.0.boot), intent };
        let admission = greet(&mut reached.link.pipe, &hello).await.map_err(cut)?;
        Ok((admission == Admission::Serving).then_some(reached))
    }
}

impl TransferError {
    pub fn into_finished(self) -> TransferJobResult {
        match self {
            Self::Failed(fault) => TransferJobResult::Failed(fault),
            Self::Cut | Self::Stopped => TransferJobResult::Nothing,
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

/// Quoted, because QUIC lets a peer give a reason for closing in words of its own.
impl From<SendError> for TransferError {
    fn from(error: SendError) -> Self {
        match error {
            SendError::Pipe(error) => cut(error),
            SendError::Files(fault) => Self::Failed(fault),
        }
    }
}

pub fn cut(error: PipeError) -> TransferError {
    tracing::debug!("A transfer's pipe ended: {:?}", error.to_string());
    TransferError::Cut
}

pub async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, PipeError>>,
) -> Result<T, PipeError> {
    timeout(time, work).await?
}

async fn route_unlike(
    node: &Node,
    peer: PublicKey,
    old: Option<Route>,
) -> Result<Route, TransferError> {
    let look =
        move |it: &mut Exchange| Ok(it.route_to(peer).filter(|now| Some(now) != old.as_ref()));
    loop {
        if let Some(route) = node.until(A_DAY, look.clone()).await? {
            return Ok(route);
        }
    }
}
