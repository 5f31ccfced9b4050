use std::sync::Arc;

use drawbridge_model::PublicKey;
use drawbridge_model::network::{Conditions, Outlook};
use tokio::sync::watch;

/// The one copy of the [`Conditions`], which wakes its readers only for a real change.
#[derive(Clone)]
pub struct Board(Arc<watch::Sender<Conditions>>);

impl Board {
    pub fn new(conditions: Conditions) -> Self {
        Self(Arc::new(watch::Sender::new(conditions)))
    }

    pub fn watch(&self) -> watch::Receiver<Conditions> {
        self.0.subscribe()
    }

    pub fn read<T>(&self, look: impl FnOnce(&Conditions) -> T) -> T {
        look(&self.0.borrow())
    }

    pub fn update(&self, change: impl FnOnce(&mut Conditions)) {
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
    pub fn update_peer(&self, peer: Option<PublicKey>, change: impl FnOnce(&mut Outlook)) {
        self.update(|all| {
            peer.and_then(|peer| all.peers.get_mut(&peer)).map(change);
        });
    }
}
