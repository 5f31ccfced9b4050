//! Finds computers by their bonds, on the LAN and on the DHT, and opens a path to them.
//!
//! Nothing here is trusted: it yields addresses, and a pipe's handshake decides who is there.

mod allowance;
mod dht;
#[cfg(test)]
mod fuzz;
mod lan;
mod mapping;
mod outside;
mod punch;
mod record;
mod rendezvous;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dht::Dht;
use drawbridge_model::network::NetworkPlan;
use drawbridge_model::{Identity, PublicKey, RelayAddress, RendezvousContext, RendezvousSides};
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::board::Board;
use super::{DirectSockets, Network, NetworkSetup, Task, spawn};

pub struct Discovery {
    site: Arc<Site>,
    identity: Arc<Identity>,
    searches: HashMap<RendezvousContext, Search>,
    lan: Option<Task>,
    mapping: Option<(JoinHandle<()>, DropGuard)>,
    examining: Option<Task>,
    _resolving: Task,
}

/// What all searches share.
struct Site {
    direct: Arc<DirectSockets>,
    setup: NetworkSetup,
    board: Board,
    relay: Option<RelayAddress>,
    dht: Dht,
    /// One birthday punch at a time, for the sake of descriptors and routers.
    birthday: Semaphore,
    birthdays: allowance::Allowance,
}

struct Search {
    ends: RendezvousSides,
    hurry: Arc<Notify>,
    _task: Option<Task>,
}

/// An address that still works gives a link sooner than this, and then nothing need be announced.
const LINKING_TIME: Duration = Duration::from_millis(250);
const RESOLVE_EVERY: Duration = Duration::from_secs(5 * 60);
const RELEASE_TIME: Duration = Duration::from_secs(1);

impl Discovery {
    pub fn new(network: &Network, direct: Arc<DirectSockets>, relay: Option<RelayAddress>) -> Self {
        let (setup, board) = (network.setup.clone(), network.board.clone());
        let (dht, birthday) = (Dht::new(&setup, board.clone()), Semaphore::new(1));
        let birthdays = Default::default();
        let site = Arc::new(Site { direct, setup, board, relay, dht, birthday, birthdays });
        Self {
            _resolving: spawn(site.clone().resolve_own_addresses()),
            site,
            identity: network.identity.clone(),
            searches: HashMap::new(),
            lan: None,
            mapping: None,
            examining: None,
        }
    }

    pub fn follow(&mut self, plan: &NetworkPlan) {
        let site = &self.site;
        if site.setup.settings.port_mapping && !plan.bonds.is_empty() && self.mapping.is_none() {
            let stop = CancellationToken::new();
            let keeping = mapping::keep(site.direct.quic.port(), site.board.clone(), stop.clone());
            self.mapping = Some((tokio::spawn(keeping), stop.drop_guard()));
        }

        let before = self.searches.len();
        self.searches.retain(|bond, _| plan.sought.contains(bond));
        let mut changed = self.searches.len() != before;
        for bond in &plan.sought {
            if !self.searches.contains_key(bond)
                && let Some(ends) = bond.ends(&self.identity)
            {
                self.searches.insert(bond.clone(), Search::begin(site, bond.peer(), ends));
                changed = true;
            }
        }
        if changed {
            let sought: Vec<_> =
                self.searches.iter().map(|(bond, it)| (bond.peer(), it.ends.clone())).collect();
            let announces = site.setup.settings.mdns && !sought.is_empty();
            let (port, board) = (site.direct.quic.port(), site.board.clone());
            self.lan = announces.then(|| spawn(soon(lan::search(sought, port, board))));
        }
    }

    /// What was found out on the last network no longer holds. The next plan begins afresh.
    pub fn start_over(&mut self) {
        self.searches.clear();
        self.lan = None;
        self.site.dht.leave();
        self.site.board.update(|conditions| {
            (conditions.dht_answers, conditions.router) = (None, None);
            conditions.peers.values_mut().for_each(|peer| *peer = Default::default());
        });
    }

    pub fn hurry(&self, peer: PublicKey) {
        let searches = self.searches.iter().filter(|(bond, _)| bond.peer() == Some(peer));
        searches.for_each(|(_, search)| search.hurry.notify_one());
    }

    pub fn examine(&mut self) {
        let site = self.site.clone();
        self.examining = Some(spawn(async move {
            if let Ok(socket) = punch::socket() {
                outside::locate(&socket, &site).await;
            }
        }));
    }

    /// Stops everything at once. What is left to wait for gives the mapped port back.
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
    fn begin(site: &Arc<Site>, peer: Option<PublicKey>, ends: RendezvousSides) -> Self {
        let hurry = Arc::<Notify>::default();
        let meeting = rendezvous::meet(site.clone(), peer, ends.clone(), hurry.clone());
        Self { ends, hurry, _task: site.setup.settings.dht.then(|| spawn(soon(meeting))) }
    }
}

impl Site {
    /// A name may be a dynamic one, which follows the router's address.
    async fn resolve_own_addresses(self: Arc<Self>) {
        while !self.setup.settings.addresses.0.is_empty() {
            let mut fixed = Vec::new();
            for place in &self.setup.settings.addresses.0 {
                fixed.extend(self.setup.scope.resolve(place.as_str()).await);
            }
            self.board.update(|conditions| conditions.fixed = fixed);
            timeout(RESOLVE_EVERY, self.board.next_move()).await.ok();
        }
    }
}

async fn soon(work: impl Future<Output = ()>) {
    sleep(LINKING_TIME).await;
    work.await;
}
