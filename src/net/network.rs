//! Keeps sockets, discovery and the relay's session in line with the exchange's [`NetworkPlan`].

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use drawbridge_model as model;
use drawbridge_model::network::{NetworkConditions, NetworkPlan};
use drawbridge_model::wire::{BootId, Presence, RelayUse};
use drawbridge_model::{
    FileTransport, Identity, PublicKey, RelayAddress, RelayChoice, RendezvousContext,
};
use futures_util::future::OptionFuture;
use tokio::sync::{Notify, broadcast, mpsc, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::board::Board;
use super::discovery::Discovery;
use super::{DirectSockets, IncomingConnection, NetworkScope, Task, changes, relayed, spawn};

#[derive(Clone)]
pub struct NetworkSetup {
    pub scope: NetworkScope,
    pub settings: model::NetworkSettings,
    pub usual_port: u16,
    pub dht_nodes: PathBuf,
}

pub struct Network {
    pub(super) identity: Arc<Identity>,
    pub(super) setup: NetworkSetup,
    pub(super) board: Board,
    pub(super) relays: drawbridge_relay::Client,
    pub(super) urgent: broadcast::Sender<PublicKey>,
    plan: watch::Receiver<NetworkPlan>,
    direct: watch::Sender<Option<Arc<DirectSockets>>>,
    /// Asks for a new session with the relay.
    doubt: Arc<Notify>,
    /// Asks for a look at the DHT and the router.
    examinations: Notify,
}

/// The time until the person next changes the relay. No pipe outlives the one it was opened in.
#[derive(Clone)]
pub struct RelayEpoch(watch::Receiver<NetworkPlan>, Option<RelayChoice>);

/// The tasks behind a [`Network`].
struct Upkeep {
    network: Arc<Network>,
    knocks: mpsc::Sender<IncomingConnection>,
    tickets: watch::Sender<Vec<drawbridge_relay::Ticket>>,
    accepting: Option<Task>,
    discovery: Option<Discovery>,
    listening: Option<(RelayAddress, Task)>,
}

/// For the peers to hear of a new relay on the old path.
const PARTING_TIME: Duration = Duration::from_secs(1);
const BIND_AGAIN_AFTER: Duration = Duration::from_secs(5);

impl Network {
    pub fn new(
        identity: Arc<Identity>,
        setup: NetworkSetup,
        plan: watch::Receiver<NetworkPlan>,
    ) -> anyhow::Result<Self> {
        let hides = RelayChoice::hiding(plan.borrow().relay.as_ref()).is_some();
        let direct = (!hides).then(|| DirectSockets::bind(&setup).map(Arc::new)).transpose()?;
        let (loopback, dht_is_off) = (setup.scope == NetworkScope::Loopback, !setup.settings.dht);
        let places = setup.settings.addresses.0.iter();
        let fixed = places.filter_map(|place| place.as_str().parse().ok()).collect();
        Ok(Self {
            relays: relayed::client(&setup, identity.clone()),
            identity,
            setup,
            board: Board::new(NetworkConditions {
                loopback,
                dht_is_off,
                fixed,
                ..Default::default()
            }),
            urgent: broadcast::Sender::new(64),
            plan,
            direct: watch::Sender::new(direct),
            doubt: Arc::default(),
            examinations: Notify::new(),
        })
    }

    /// Passes on every computer that comes. Returns once `stop` is set and all is closed.
    pub async fn run(
        self: Arc<Self>,
        knocks: mpsc::Sender<IncomingConnection>,
        stop: CancellationToken,
    ) {
        let _watching = spawn(changes::watch(self.setup.scope, self.board.clone()));
        let (tickets, accepting, discovery, listening) = Default::default();
        let mut upkeep = Upkeep { network: self, knocks, tickets, accepting, discovery, listening };
        stop.run_until_cancelled(upkeep.follow_plan()).await;
        let discovery = upkeep.discovery.take().map(Discovery::close);
        tokio::join!(upkeep.close_direct(), OptionFuture::from(discovery));
    }

    pub fn conditions(&self) -> watch::Receiver<NetworkConditions> {
        self.board.watch()
    }

    pub fn era(&self) -> RelayEpoch {
        RelayEpoch(self.plan.clone(), self.relay_choice())
    }

    pub fn port(&self) -> Option<u16> {
        self.direct().map(|direct| direct.quic.port())
    }

    pub fn uses_tcp(&self) -> bool {
        self.setup.settings.bulk == FileTransport::Auto
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.direct().map(|direct| self.board.read(|it| direct.addresses(it))).unwrap_or_default()
    }

    pub fn presence(&self, boot: BootId) -> Presence {
        let tcp_port = self.direct().and_then(|direct| Some(direct.tcp.as_ref()?.port()));
        let relaying = RelayUse::of(self.relay_choice().as_ref());
        Presence { boot, addresses: self.addresses(), tcp_port, relaying, beats: true }
    }

    /// A relayed link has died in silence, and the session with the relay may have too.
    pub fn doubt_relay(&self) {
        self.doubt.notify_waiters();
    }

    /// Finds out afresh whether the DHT answers and what the router does, if it may be asked.
    pub async fn examine(&self, patience: Duration) {
        if self.direct().is_some()
            && self.setup.scope == NetworkScope::Network
            && self.setup.settings.dht
        {
            let before = self.board.read(|it| (it.dht_answers, it.router));
            self.board.update(|it| (it.dht_answers, it.router) = (None, None));
            self.examinations.notify_one();
            let mut conditions = self.conditions();
            let known =
                conditions.wait_for(|it| it.router.is_some() || it.dht_answers == Some(false));
            if tokio::time::timeout(patience, known).await.is_err() {
                self.board.update(|it| {
                    (it.dht_answers, it.router) = (it.dht_answers.or(before.0), before.1);
                });
            }
        }
    }

    pub(super) fn relay_choice(&self) -> Option<RelayChoice> {
        self.plan.borrow().relay.clone()
    }

    /// `None` from the moment of the touch that hides this computer, before its ports have closed.
    pub(super) fn direct(&self) -> Option<Arc<DirectSockets>> {
        let hides = RelayChoice::hiding(self.plan.borrow().relay.as_ref()).is_some();
        self.direct.borrow().clone().filter(|_| !hides)
    }
}

impl RelayEpoch {
    pub fn hides(&self) -> bool {
        RelayChoice::hiding(self.1.as_ref()).is_some()
    }

    /// `None` if the era ends first.
    pub async fn unless_over<T>(mut self, work: impl Future<Output = T>) -> Option<T> {
        let over = async { self.0.wait_for(|plan| plan.relay != self.1).await.is_ok() };
        tokio::select! {
            biased;
            true = over => None,
            done = work => Some(done),
        }
    }
}

impl Upkeep {
    async fn follow_plan(&mut self) {
        let network = self.network.clone();
        let (mut plans, mut urgent) = (network.plan.clone(), network.urgent.subscribe());
        let (mut applied, mut moved) =
            (NetworkPlan::default(), Box::pin(network.board.next_move()));
        loop {
            let plan = plans.borrow_and_update().clone();
            if plan.relay.is_some()
                && (&plan.relay, &plan.bonds) != (&applied.relay, &applied.bonds)
            {
                let ends = plan.bonds.iter().filter_map(|bond| bond.ends(&network.identity));
                self.tickets.send_replace(ends.map(|ends| relayed::ticket(&ends.ours)).collect());
            }
            self.note_sought(&plan);
            if plan.relay != applied.relay {
                self.change_relay(&plan).await;
                applied = plan;
                continue;
            }
            let is_bound = self.open_direct(&plan);
            applied = plan;
            tokio::select! {
                changed = plans.changed() => if changed.is_err() { return },
                () = &mut moved => {
                    moved.set(network.board.next_move());
                    tracing::debug!("The network or the clock has changed");
                    network.doubt_relay();
                    self.discovery.iter_mut().for_each(Discovery::start_over);
                }
                Ok(peer) = urgent.recv() => self.discovery.iter().for_each(|it| it.hurry(peer)),
                () = network.examinations.notified() => {
                    self.discovery.iter_mut().for_each(Discovery::examine);
                }
                () = sleep(BIND_AGAIN_AFTER), if !is_bound => {}
            }
        }
    }

    fn note_sought(&self, plan: &NetworkPlan) {
        let sought: Vec<_> = plan.sought.iter().filter_map(RendezvousContext::peer).collect();
        self.network.board.update(|conditions| {
            let mut known = std::mem::take(&mut conditions.peers);
            for peer in sought {
                conditions.peers.entry(peer).or_insert(known.remove(&peer).unwrap_or_default());
            }
        });
    }

    async fn change_relay(&mut self, plan: &NetworkPlan) {
        let network = self.network.clone();
        let had_begun = self.accepting.is_some() || self.listening.is_some();
        let hides = RelayChoice::hiding(plan.relay.as_ref()).is_some();
        let discovery = self.discovery.take();
        let wanted = plan.relay.as_ref().map(|choice| &choice.address);
        // At once, or a peer could link anew through the relay that is being given up.
        self.listening.take_if(|(address, _)| Some(&*address) != wanted);
        if let (None, Some(address)) = (&self.listening, wanted) {
            let listener = network.relays.listen(address.clone(), self.tickets.subscribe());
            let (knocks, board) = (self.knocks.clone(), network.board.clone());
            let listening = relayed::listen(listener, knocks, board, network.doubt.clone());
            self.listening = Some((address.clone(), spawn(listening)));
        }
        if hides {
            self.accepting = None;
        }
        let closing = OptionFuture::from(discovery.map(Discovery::close));
        tokio::join!(closing, sleep(if had_begun { PARTING_TIME } else { Duration::ZERO }));
        if hides {
            self.close_direct().await;
        }
        network.board.update(|conditions| {
            conditions.relay = wanted.and(conditions.relay);
            conditions.peers.values_mut().for_each(|peer| *peer = Default::default());
        });
    }

    /// Says whether the node has all the ports that the plan allows.
    fn open_direct(&mut self, plan: &NetworkPlan) -> bool {
        let network = &self.network;
        if RelayChoice::hiding(plan.relay.as_ref()).is_some() {
            return true;
        }
        if network.direct.borrow().is_none() {
            let bound = DirectSockets::bind(&network.setup).map(Arc::new);
            network.board.update(|it| it.bind_error = bound.as_ref().err().map(|e| e.to_string()));
            network.direct.send_replace(bound.ok());
        }
        let Some(direct) = network.direct() else { return false };
        self.accepting.get_or_insert_with(|| {
            let (direct, knocks) = (direct.clone(), self.knocks.clone());
            spawn(async move { direct.pass_on_knocks(knocks).await })
        });
        if network.setup.scope == NetworkScope::Network {
            let relay = plan.relay.as_ref().map(|choice| choice.address.clone());
            self.discovery
                .get_or_insert_with(|| Discovery::new(network, direct, relay))
                .follow(plan);
        }
        true
    }

    async fn close_direct(&mut self) {
        self.accepting = None;
        if let Some(direct) = self.network.direct.send_replace(None) {
            direct.quic.close().await;
        }
    }
}
