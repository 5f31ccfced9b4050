//! Opens one transfer's pipes to the sender, again and again for as long as the transfer lasts.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Node;
use super::pipes::GREETING_TIME;
use crate::exchange::{Exchange, Finished, Route};
use crate::model::limits::MAX_GREETING_BYTES;
use crate::model::wire::{Admission, Hello, Intent};
use crate::model::{Fault, Problem, PublicKey, RequestId};
use crate::net::{CarrierKind, Chooser, Connection, Pipe, PipeError};

pub struct Caller {
    pub node: Node,
    pub id: RequestId,
    pub chooser: Chooser,
    peer: PublicKey,
    stop: CancellationToken,
    route: Option<Route>,
    pause: Duration,
}

/// A pipe on which the sender has begun to serve.
pub struct Line {
    pub pipe: Pipe,
    pub carrier: CarrierKind,
    /// Whether the other carrier could be used instead.
    pub has_choice: bool,
    _quic: Option<Connection>,
}

pub enum Trouble {
    /// Another pipe may do better.
    Cut,
    Stopped,
    Failed(Fault),
}

/// A transfer's pipe on which nothing moves for this long is given up.
pub const IDLE_TIME: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const A_DAY: Duration = Duration::from_secs(24 * 60 * 60);

impl Caller {
    pub fn new(node: Node, peer: PublicKey, id: RequestId, stop: CancellationToken) -> Self {
        let (chooser, route, pause) = (Chooser::default(), None, FIRST_PAUSE);
        Self { node, id, chooser, peer, stop, route, pause }
    }

    /// Waits for the peer to be online and to serve. What is not `large` stays on QUIC, which the
    /// link has shown to work.
    pub async fn connect(&mut self, from: Option<u64>, large: bool) -> Result<Line, Trouble> {
        loop {
            let online = route_unlike(&self.node, self.peer, None);
            let route = self.stop.run_until_cancelled(online).await.ok_or(Trouble::Stopped)??;
            if self.route.replace(route) != Some(route) {
                (self.chooser, self.pause) = (Chooser::default(), FIRST_PAUSE);
            }
            let has_choice = large && route.tcp.is_some() && self.node.0.carriers.tcp.is_some();
            let carrier = if has_choice { self.chooser.carrier() } else { CarrierKind::Quic };
            match self.watchful(self.dial(route, carrier, from)).await {
                Ok(Some((pipe, _quic))) => return Ok(Line { pipe, carrier, has_choice, _quic }),
                // Either it is busy, or its word that the transfer is over is on the way.
                Ok(None) => self.rest().await?,
                Err(Trouble::Cut) => self.recover(carrier, false).await?,
                Err(trouble) => return Err(trouble),
            }
        }
    }

    /// After a cut.
    pub async fn recover(&mut self, carrier: CarrierKind, any_moved: bool) -> Result<(), Trouble> {
        if any_moved {
            self.pause = FIRST_PAUSE;
        } else {
            self.chooser.give_up();
            if carrier == CarrierKind::Tcp {
                return Ok(());
            }
        }
        self.rest().await
    }

    /// Cuts `work` short if the transfer is stopped, or the peer is linked anew: a pipe to a node
    /// that was killed would take half a minute to time out.
    pub fn watchful<T, F: Future<Output = Result<T, Trouble>>>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T, Trouble>> + use<T, F> {
        let (node, stop) = (self.node.clone(), self.stop.clone());
        let (peer, route) = (self.peer, self.route);
        async move {
            tokio::select! {
                biased;
                () = stop.cancelled() => Err(Trouble::Stopped),
                result = work => result,
                moved = route_unlike(&node, peer, route) => moved.and(Err(Trouble::Cut)),
            }
        }
    }

    async fn rest(&mut self) -> Result<(), Trouble> {
        let pause = self.pause;
        self.pause = LONGEST_PAUSE.min(2 * pause);
        let rest = async {
            sleep(pause).await;
            Ok(())
        };
        match self.watchful(rest).await {
            Err(Trouble::Cut) => Ok(()),
            rested => rested,
        }
    }

    async fn dial(
        &self,
        route: Route,
        carrier: CarrierKind,
        from: Option<u64>,
    ) -> Result<Option<(Pipe, Option<Connection>)>, Trouble> {
        let (shared, id) = (&self.node.0, self.id);
        let (identity, carriers) = (&shared.identity, &shared.carriers);
        let (quic, link) = match (carrier, &carriers.tcp, route.tcp) {
            (CarrierKind::Tcp, Some(tcp), Some(address)) => {
                (None, tcp.dial(identity, self.peer, address).await.map_err(cut)?)
            }
            _ => {
                let dialled = carriers.quic.dial(identity, self.peer, &[route.quic]).await;
                let (connection, link) = dialled.map_err(cut)?;
                connection.widen();
                (Some(connection), link)
            }
        };
        let (mut pipe, intent) = (link.pipe, Intent::Fetch { id, from });
        let hello = Hello { boot: shared.boot, addresses: Vec::new(), tcp_port: None, intent };
        let greet = async {
            pipe.writer.send(&hello).await?;
            pipe.reader.receive::<Admission>(MAX_GREETING_BYTES).await
        };
        let admission = within(GREETING_TIME, greet).await.map_err(cut)?;
        Ok((admission == Admission::Serving).then_some((pipe, quic)))
    }
}

impl Trouble {
    pub fn into_finished(self) -> Finished {
        match self {
            Self::Failed(fault) => Finished::Failed(fault),
            Self::Cut | Self::Stopped => Finished::Idle,
        }
    }
}

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

impl From<Problem> for Trouble {
    fn from(_node_is_gone: Problem) -> Self {
        Self::Stopped
    }
}

/// Quoted, because QUIC lets a peer give a reason for closing in words of its own.
pub fn cut(error: PipeError) -> Trouble {
    tracing::debug!("A transfer's pipe ended: {:?}", error.to_string());
    Trouble::Cut
}

pub async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, PipeError>>,
) -> Result<T, PipeError> {
    timeout(time, work).await.map_err(|_| PipeError::TimedOut)?
}

async fn route_unlike(node: &Node, peer: PublicKey, old: Option<Route>) -> Result<Route, Trouble> {
    let look = move |it: &mut Exchange| Ok(it.route_to(peer).filter(|&now| Some(now) != old));
    loop {
        if let Some(route) = node.until(A_DAY, look).await? {
            return Ok(route);
        }
    }
}
