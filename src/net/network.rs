//! Keeps sockets, discovery and the relay's session in line with the exchange's [`NetworkPlan`].

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use drawbridge_model as model;
use drawbridge_model::network::{NetworkConditions, NetworkPlan};
use drawbridge_model::team::Roster;
use drawbridge_model::wire::{BootId, Presence, RelayUse, Revision};
use drawbridge_model::{
    FileTransport, Identity, PublicKey, RelayAddress, RelayChoice, RendezvousContext,
};
use futures_util::future::OptionFuture;
use tokio::sync::{Notify, broadcast, mpsc, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::discovery::Discovery;
use super::shared_conditions::SharedConditions;
use super::{DirectSockets, IncomingConnection, NetworkScope, Task, changes, mail, relayed, spawn};

#[derive(Clone)]
pub struct NetworkSetup {
    pub scope: NetworkScope,
    pub settings: model::NetworkSettings,
    /// The UDP port to try first if the settings name none.
    pub usual_port: u16,
    /// The file that caches DHT nodes.
    pub dht_nodes: PathBuf,
}

pub struct Network {
    pub(super) identity: Arc<Identity>,
    pub(super) setup: NetworkSetup,
    pub(super) shared_conditions: SharedConditions,
    pub(super) relays: drawbridge_relay::Client,
    /// Names peers that something is waiting for, so that the DHT is polled for them at once.
    pub(super) urgent: broadcast::Sender<PublicKey>,
    plan: watch::Receiver<NetworkPlan>,
    pub(super) direct: watch::Sender<Option<Arc<DirectSockets>>>,
    /// Asks for a new session with the relay.
    reconnect_relay: Arc<Notify>,
    /// Asks for a new check of the DHT and the router.
    probe_requests: Notify,
}

/// The period until the person next changes the relay. No pipe outlives the epoch in which it was
/// opened.
#[derive(Clone)]
pub struct RelayEpoch(watch::Receiver<NetworkPlan>, Option<RelayChoice>);

/// The tasks behind a [`Network`].
struct NetworkDriver {
    network: Arc<Network>,
    incoming_connections: mpsc::Sender<IncomingConnection>,
    tickets: watch::Sender<Vec<drawbridge_relay::Ticket>>,
    mailboxes: watch::Sender<Vec<drawbridge_relay::MailboxPair>>,
    /// Each listener has its own channel, so that no roster reaches an earlier relay.
    rosters: watch::Sender<Vec<Vec<u8>>>,
    accepting: Option<Task>,
    discovery: Option<Discovery>,
    listening: Option<(RelayAddress, Task)>,
}

/// The time for peers to be told about a new relay over the old path.
const RELAY_HANDOVER_TIME: Duration = Duration::from_secs(1);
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
        let hosts = setup.settings.addresses.0.iter();
        let fixed = hosts.filter_map(|host| host.as_str().parse().ok()).collect();
        Ok(Self {
            relays: relayed::client(&setup, identity.clone()),
            identity,
            setup,
            shared_conditions: SharedConditions::new(NetworkConditions {
                loopback,
                dht_is_off,
                fixed,
                ..Default::default()
            }),
            urgent: broadcast::Sender::new(64),
            plan,
            direct: watch::Sender::new(direct),
            reconnect_relay: Arc::default(),
            probe_requests: Notify::new(),
        })
    }

    /// Forwards every incoming connection. Returns once `stop` is cancelled and everything is
    /// closed.
    pub async fn run(
        self: Arc<Self>,
        incoming_connections: mpsc::Sender<IncomingConnection>,
        stop: CancellationToken,
    ) {
        let _watching = spawn(changes::watch(self.setup.scope, self.shared_conditions.clone()));
        let mut driver = NetworkDriver {
            network: self,
            incoming_connections,
            tickets: Default::default(),
            mailboxes: Default::default(),
            rosters: Default::default(),
            accepting: None,
            discovery: None,
            listening: None,
        };
        stop.run_until_cancelled(driver.follow_plan()).await;
        let discovery = driver.discovery.take().map(Discovery::close);
        tokio::join!(driver.close_direct(), OptionFuture::from(discovery));
    }

    pub fn conditions(&self) -> watch::Receiver<NetworkConditions> {
        self.shared_conditions.watch()
    }

    pub fn relay_epoch(&self) -> RelayEpoch {
        RelayEpoch(self.plan.clone(), self.relay_choice())
    }

    pub fn port(&self) -> Option<u16> {
        self.direct().map(|direct| direct.quic.port())
    }

    pub fn uses_tcp(&self) -> bool {
        self.setup.settings.bulk == FileTransport::Auto
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.direct()
            .map(|direct| self.shared_conditions.read(|current| direct.addresses(current)))
            .unwrap_or_default()
    }

    pub fn presence(&self, boot: BootId) -> Presence {
        let tcp_port = self.direct().and_then(|direct| Some(direct.tcp.as_ref()?.port()));
        let relaying = RelayUse::of(self.relay_choice().as_ref());
        Presence {
            boot,
            addresses: self.addresses(),
            tcp_port,
            relaying,
            beats: true,
            revision: Revision::CURRENT,
        }
    }

    /// Reconnects to the relay. Call this when a relayed link has died silently, since the session
    /// may have too.
    pub fn reconnect_to_relay(&self) {
        self.reconnect_relay.notify_waiters();
    }

    /// Checks again whether the DHT answers and what kind of NAT the router is, if the settings
    /// allow that.
    pub async fn examine(&self, time_limit: Duration) {
        if self.direct().is_some()
            && self.setup.scope == NetworkScope::Network
            && self.setup.settings.dht
        {
            let before =
                self.shared_conditions.read(|current| (current.dht_answers, current.router));
            self.shared_conditions
                .update(|current| (current.dht_answers, current.router) = (None, None));
            self.probe_requests.notify_one();
            let mut conditions = self.conditions();
            let known = conditions
                .wait_for(|current| current.router.is_some() || current.dht_answers == Some(false));
            if tokio::time::timeout(time_limit, known).await.is_err() {
                self.shared_conditions.update(|current| {
                    (current.dht_answers, current.router) =
                        (current.dht_answers.or(before.0), before.1);
                });
            }
        }
    }

    pub(super) fn relay_choice(&self) -> Option<RelayChoice> {
        self.plan.borrow().relay.clone()
    }

    /// The node's own sockets. `None` from the moment of the touch that hides this computer, even
    /// before they have closed.
    pub(super) fn direct(&self) -> Option<Arc<DirectSockets>> {
        let hides = RelayChoice::hiding(self.plan.borrow().relay.as_ref()).is_some();
        self.direct.borrow().clone().filter(|_| !hides)
    }
}

impl RelayEpoch {
    pub fn hides(&self) -> bool {
        RelayChoice::hiding(self.1.as_ref()).is_some()
    }

    /// Whether to answer this connection. While hiding, only relayed ones are answered, since a
    /// direct one may already have been waiting when the person chose to hide.
    pub fn may_answer(&self, connection: &IncomingConnection) -> bool {
        !self.hides() || matches!(connection, IncomingConnection::Relayed(..))
    }

    /// Runs `work`. Returns `None` if the epoch ends first.
    pub async fn unless_over<T>(mut self, work: impl Future<Output = T>) -> Option<T> {
        let over = async { self.0.wait_for(|plan| plan.relay != self.1).await.is_ok() };
        tokio::select! {
            biased;
            true = over => None,
            done = work => Some(done),
        }
    }
}

impl NetworkDriver {
    async fn follow_plan(&mut self) {
        let network = self.network.clone();
        let mut plans = network.plan.clone();
        let mut urgent = network.urgent.subscribe();
        let mut applied = NetworkPlan::default();
        let mut network_changed = Box::pin(network.shared_conditions.next_change());
        loop {
            let plan = plans.borrow_and_update().clone();
            if let Some(choice) = &plan.relay
                && (&plan.relay, &plan.relay_contexts) != (&applied.relay, &applied.relay_contexts)
            {
                let sides = plan
                    .relay_contexts
                    .iter()
                    .filter_map(|rendezvous| rendezvous.sides(&network.identity));
                self.tickets
                    .send_replace(sides.map(|sides| relayed::ticket(&sides.ours)).collect());
                let pairs = plan.relay_contexts.iter().filter_map(|rendezvous| match *rendezvous {
                    RendezvousContext::Pair(peer) => {
                        mail::mailbox_pair(&network.identity, peer, &choice.address)
                    }
                    _ => None,
                });
                self.mailboxes.send_replace(pairs.collect());
            }
            self.track_searched_peers(&plan);
            if plan.relay != applied.relay {
                self.change_relay(&plan).await;
                applied = plan;
                continue;
            }
            self.publish_rosters(&plan);
            let is_bound = self.open_direct(&plan);
            applied = plan;
            tokio::select! {
                changed = plans.changed() => if changed.is_err() { return },
                () = &mut network_changed => {
                    network_changed.set(network.shared_conditions.next_change());
                    tracing::debug!("The network or the clock has changed");
                    network.reconnect_to_relay();
                    self.discovery.iter_mut().for_each(Discovery::start_over);
                }
                Ok(peer) = urgent.recv() => {
                    self.discovery.iter().for_each(|discovery| discovery.poll_now(peer));
                }
                () = network.probe_requests.notified() => {
                    self.discovery.iter_mut().for_each(Discovery::examine);
                }
                () = sleep(BIND_AGAIN_AFTER), if !is_bound => {}
            }
        }
    }

    fn publish_rosters(&self, plan: &NetworkPlan) {
        let parts = plan.rosters.iter().flat_map(Roster::parts_for_relay);
        let parts: Vec<_> =
            parts.map(|part| serde_json::to_vec(&part).expect("a roster serialises")).collect();
        if *self.rosters.borrow() != parts {
            self.rosters.send_replace(parts);
        }
    }

    /// Keeps an entry in the conditions for each peer that the plan searches for, and for no other.
    fn track_searched_peers(&self, plan: &NetworkPlan) {
        let searches: Vec<_> = plan.searches.iter().filter_map(RendezvousContext::peer).collect();
        self.network.shared_conditions.update(|conditions| {
            let mut known = std::mem::take(&mut conditions.peers);
            for peer in searches {
                conditions.peers.entry(peer).or_insert(known.remove(&peer).unwrap_or_default());
            }
        });
    }

    async fn change_relay(&mut self, plan: &NetworkPlan) {
        let network = self.network.clone();
        let was_reachable = self.accepting.is_some() || self.listening.is_some();
        let hides = RelayChoice::hiding(plan.relay.as_ref()).is_some();
        let discovery = self.discovery.take();
        let wanted = plan.relay.as_ref().map(|choice| &choice.address);
        // Stop listening at once, or a peer could open a new link through the relay that is being
        // given up.
        self.listening.take_if(|(address, _)| Some(&*address) != wanted);
        if let (None, Some(address)) = (&self.listening, wanted) {
            let mail =
                relayed::watch_mail(self.mailboxes.subscribe(), network.shared_conditions.clone());
            let listener =
                network.relays.listen_with_mail(address.clone(), self.tickets.subscribe(), mail);
            self.rosters = listener.rosters();
            let (incoming_connections, shared_conditions) =
                (self.incoming_connections.clone(), network.shared_conditions.clone());
            let listening = relayed::listen(
                listener,
                incoming_connections,
                shared_conditions,
                network.reconnect_relay.clone(),
            );
            self.listening = Some((address.clone(), spawn(listening)));
        }
        if hides {
            self.accepting = None;
        }
        let closing = OptionFuture::from(discovery.map(Discovery::close));
        tokio::join!(
            closing,
            sleep(if was_reachable { RELAY_HANDOVER_TIME } else { Duration::ZERO })
        );
        if hides {
            self.close_direct().await;
        }
        network.shared_conditions.update(|conditions| {
            conditions.relay = wanted.and(conditions.relay);
            conditions.peers.values_mut().for_each(|peer| *peer = Default::default());
        });
    }

    /// Opens the node's own ports and runs discovery, unless the node hides. Returns whether the
    /// node has all the ports that the plan allows.
    fn open_direct(&mut self, plan: &NetworkPlan) -> bool {
        let network = &self.network;
        if RelayChoice::hiding(plan.relay.as_ref()).is_some() {
            return true;
        }
        if network.direct.borrow().is_none() {
            let bound = DirectSockets::bind(&network.setup).map(Arc::new);
            network
                .shared_conditions
                .update(|current| current.bind_error = bound.as_ref().err().map(|e| e.to_string()));
            network.direct.send_replace(bound.ok());
        }
        let Some(direct) = network.direct() else { return false };
        self.accepting.get_or_insert_with(|| {
            let (direct, incoming_connections) =
                (direct.clone(), self.incoming_connections.clone());
            spawn(async move { direct.forward_incoming(incoming_connections).await })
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
