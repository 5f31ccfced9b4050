use std::sync::Arc;

use drawbridge_model::PublicKey;
use drawbridge_model::network::{NetworkConditions, PeerDiscovery};
use tokio::sync::watch;

/// The one copy of the [`NetworkConditions`], which wakes its readers only for a real change.
#[derive(Clone)]
pub struct Board(Arc<watch::Sender<NetworkConditions>>);

impl Board {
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

    /// Counts from this call, not from the first poll.
    pub fn next_move(&self) -> impl Future<Output = ()> + use<> {
        let (mut conditions, seen) = (self.watch(), self.read(|it| it.moves));
        async move { drop(conditions.wait_for(|it| it.moves != seen).await) }
    }

    /// Does nothing unless that computer is being looked for.
    pub fn update_peer(&self, peer: Option<PublicKey>, change: impl FnOnce(&mut PeerDiscovery)) {
        self.update(|all| {
            peer.and_then(|peer| all.peers.get_mut(&peer)).map(change);
        });
    }
}
