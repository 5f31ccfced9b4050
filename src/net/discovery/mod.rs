//! Finds computers on the LAN and on the DHT, and opens a path to them.
//!
//! Nothing here is trusted. It only yields addresses, and a pipe's handshake decides who is there.

mod dht;
#[cfg(test)]
mod fuzz;
mod lan;
mod mapping;
mod outside;
mod punch;
mod rate_limit;
mod record;
mod rendezvous;
mod rotation;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dht::Dht;
use drawbridge_model::network::NetworkPlan;
use drawbridge_model::{Identity, PublicKey, RelayAddress, RendezvousContext, RendezvousSides};
use rotation::Rotation;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::shared_conditions::SharedConditions;
use super::{DirectSockets, Network, NetworkSetup, Task, spawn};

pub struct Discovery {
    context: Arc<DiscoveryContext>,
    identity: Arc<Identity>,
    searches: HashMap<RendezvousContext, Search>,
    lan: Option<Task>,
    mapping: Option<(JoinHandle<()>, DropGuard)>,
    probing: Option<Task>,
    _resolving: Task,
}

/// What all searches share.
struct DiscoveryContext {
    direct: Arc<DirectSockets>,
    setup: NetworkSetup,
    shared_conditions: SharedConditions,
    relay: Option<RelayAddress>,
    dht: Dht,
    /// Allows one birthday punch (see [`punch`]) at a time, to spare file descriptors and routers.
    birthday_slot: Semaphore,
    birthday_rate_limit: rate_limit::PunchRateLimit,
}

struct Search {
    sides: RendezvousSides,
    rotation: Rotation,
    poll_now: Arc<Notify>,
    _task: Option<Task>,
}

/// How long a search waits before it begins. A known address that still works gives a link in less
/// time, and then nothing needs to be announced.
const SEARCH_DELAY: Duration = Duration::from_millis(250);
const RESOLVE_EVERY: Duration = Duration::from_secs(5 * 60);
/// How long to wait for the router to release the mapped port.
const RELEASE_TIME: Duration = Duration::from_secs(1);

impl Discovery {
    pub fn new(network: &Network, direct: Arc<DirectSockets>, relay: Option<RelayAddress>) -> Self {
        let (setup, shared_conditions) = (network.setup.clone(), network.shared_conditions.clone());
        let (dht, birthday_slot) = (Dht::new(&setup, shared_conditions.clone()), Semaphore::new(1));
        let birthday_rate_limit = Default::default();
        let context = Arc::new(DiscoveryContext {
            direct,
            setup,
            shared_conditions,
            relay,
            dht,
            birthday_slot,
            birthday_rate_limit,
        });
        Self {
            _resolving: spawn(context.clone().resolve_own_addresses()),
            context,
            identity: network.identity.clone(),
            searches: HashMap::new(),
            lan: None,
            mapping: None,
            probing: None,
        }
    }

    /// Starts and stops searches to match the plan, and starts the port mapping once it is needed.
    pub fn follow(&mut self, plan: &NetworkPlan) {
        let context = &self.context;
        if context.setup.settings.port_mapping
            && !plan.relay_contexts.is_empty()
            && self.mapping.is_none()
        {
            let stop = CancellationToken::new();
            let keeping = mapping::keep(
                context.direct.quic.port(),
                context.shared_conditions.clone(),
                stop.clone(),
            );
            self.mapping = Some((tokio::spawn(keeping), stop.drop_guard()));
        }

        let before = self.searches.len();
        let rotation_of = |rendezvous: &_| Rotation::of(rendezvous, &plan.rotating_peers);
        self.searches.retain(|rendezvous, search| {
            plan.searches.contains(rendezvous) && search.rotation == rotation_of(rendezvous)
        });
        let mut changed = self.searches.len() != before;
        for rendezvous in &plan.searches {
            if !self.searches.contains_key(rendezvous)
                && let Some(sides) = rendezvous.sides(&self.identity)
            {
                let search =
                    Search::begin(context, rendezvous.peer(), sides, rotation_of(rendezvous));
                self.searches.insert(rendezvous.clone(), search);
                changed = true;
            }
        }
        if changed {
            let searches: Vec<_> = self
                .searches
                .iter()
                .map(|(rendezvous, search)| (rendezvous.peer(), search.sides.clone()))
                .collect();
            let announces = context.setup.settings.mdns && !searches.is_empty();
            let (port, shared_conditions) =
                (context.direct.quic.port(), context.shared_conditions.clone());
            self.lan =
                announces.then(|| spawn(delayed(lan::search(searches, port, shared_conditions))));
        }
    }

    /// Forgets what was learned on the previous network. The next plan starts new searches.
    pub fn start_over(&mut self) {
        self.searches.clear();
        self.lan = None;
        self.context.dht.reset_session();
        self.context.shared_conditions.update(|conditions| {
            (conditions.dht_answers, conditions.router) = (None, None);
            conditions.peers.values_mut().for_each(|peer| *peer = Default::default());
        });
    }

    pub fn poll_now(&self, peer: PublicKey) {
        let searches =
            self.searches.iter().filter(|(rendezvous, _)| rendezvous.peer() == Some(peer));
        searches.for_each(|(_, search)| search.poll_now.notify_one());
    }

    /// Starts a check of whether the DHT answers, and of what kind of NAT the router is.
    pub fn examine(&mut self) {
        let context = self.context.clone();
        self.probing = Some(spawn(async move {
            if let Ok(socket) = punch::socket() {
                outside::locate(&socket, &context).await;
            }
        }));
    }

    /// Stops everything at once. The returned future releases the mapped port.
    pub fn close(mut self) -> impl Future<Output = ()> + use<> {
        self.start_over();
        let mapping = self.mapping.take().map(|(task, _stop)| task);
        async {
            if let Some(mut task) = mapping {
                timeout(RELEASE_TIME, &mut task).await.ok();
                task.abort();
            }
        }
    }
}

impl Search {
    fn begin(
        context: &Arc<DiscoveryContext>,
        peer: Option<PublicKey>,
        sides: RendezvousSides,
        rotation: Rotation,
    ) -> Self {
        let poll_now = Arc::<Notify>::default();
        let search_task =
            rendezvous::search(context.clone(), peer, sides.clone(), rotation, poll_now.clone());
        Self {
            sides,
            rotation,
            poll_now,
            _task: context.setup.settings.dht.then(|| spawn(delayed(search_task))),
        }
    }
}

impl DiscoveryContext {
    /// Resolves the `network.addresses` setting. It does so repeatedly, since a name there may be a
    /// dynamic DNS name that follows the router's address.
    async fn resolve_own_addresses(self: Arc<Self>) {
        while !self.setup.settings.addresses.0.is_empty() {
            let mut fixed = Vec::new();
            for host in &self.setup.settings.addresses.0 {
                fixed.extend(self.setup.scope.resolve(host.as_str()).await);
            }
            self.shared_conditions.update(|conditions| conditions.fixed = fixed);
            timeout(RESOLVE_EVERY, self.shared_conditions.next_change()).await.ok();
        }
    }
}

async fn delayed(work: impl Future<Output = ()>) {
    sleep(SEARCH_DELAY).await;
    work.await;
}
