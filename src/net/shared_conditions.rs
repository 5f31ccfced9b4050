use std::sync::Arc;

use drawbridge_model::PublicKey;
use drawbridge_model::network::{NetworkConditions, PeerDiscovery};
use tokio::sync::watch;

/// The shared [`NetworkConditions`]. Its watchers are woken only when something really changes.
#[derive(Clone)]
pub struct SharedConditions(Arc<watch::Sender<NetworkConditions>>);

impl SharedConditions {
    pub fn new(conditions: NetworkConditions) -> Self {
        Self(Arc::new(watch::Sender::new(conditions)))
    }

    pub fn watch(&self) -> watch::Receiver<NetworkConditions> {
        self.0.subscribe()
    }

    pub fn read<T>(&self, look: impl FnOnce(&NetworkConditions) -> T) -> T {
        look(&self.0.borrow())
    }

    pub fn update(&self, change: impl FnOnce(&mut NetworkConditions)) {
        self.0.send_if_modified(|conditions| {
            let before = conditions.clone();
            change(conditions);
            *conditions != before
        });
    }

    /// Resolves at the next change of network after this call, even one that happens before the
    /// first poll.
    pub fn next_change(&self) -> impl Future<Output = ()> + use<> {
        let (mut conditions, seen) = (self.watch(), self.read(|current| current.network_changes));
        async move { drop(conditions.wait_for(|current| current.network_changes != seen).await) }
    }

    /// Changes what is known about a peer. Does nothing unless that peer is being looked for.
    pub fn update_peer(&self, peer: Option<PublicKey>, change: impl FnOnce(&mut PeerDiscovery)) {
        self.update(|all| {
            peer.and_then(|peer| all.peers.get_mut(&peer)).map(change);
        });
    }
}
