//! More pipes for a link that came in through this computer's relay. The peer may have no relay at
//! which to be dialled, so it is asked to dial, and the two then change roles.

use std::sync::{Mutex, MutexGuard, PoisonError};

use drawbridge_exchange::{Effect, PipeId};
use drawbridge_model::network::{LinkSignal, Transport};
use drawbridge_model::wire::{Hello, Intent, Presence};
use drawbridge_model::{PublicKey, RelayAddress, RendezvousContext};
use drawbridge_net::{ConnectedPipe, PipeError};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::timeout;

use super::Node;
use super::pipes::{GREETING_TIME, hear_hello, note_end};
use super::serve::Fetch;

/// The transfers that wait for a peer to call back, oldest first.
pub struct Waiters<T = ConnectedPipe>(Mutex<Vec<(PublicKey, oneshot::Sender<T>)>>);

impl Node {
    pub(super) async fn ask_for_call_back(
        &self,
        (peer, link): (PublicKey, PipeId),
        carrier: Transport,
    ) -> Result<ConnectedPipe, PipeError> {
        let called = self.0.waiters.wait_for(peer);
        self.tell_engine(move |it| {
            it.dispatch(Effect::Signal(link, LinkSignal::CallBack(carrier)))
        });
        timeout(GREETING_TIME, called).await?.map_err(|_| PipeError::TimedOut)
    }

    pub(super) async fn call_back(
        self,
        peer: PublicKey,
        relay: RelayAddress,
        carrier: Transport,
        place: OwnedSemaphorePermit,
    ) {
        let (network, era) = (&self.0.network, self.0.network.relay_epoch());
        let greeting = async {
            let mut reached =
                network.dial_relay((peer, &RendezvousContext::Pair(peer)), relay, carrier).await?;
            let hello = Hello { presence: Presence::bare(self.0.boot), intent: Intent::CallBack };
            reached.link.pipe.writer.send_hello(&hello).await?;
            anyhow::Ok((hear_hello(&mut reached).await?.intent, reached))
        };
        let served = match era.clone().unless_over(greeting).await {
            Some(Ok((Intent::Fetch { id, from }, reached))) => {
                self.serve_files(reached, Fetch { id, from }, era, place).await
            }
            other => other.transpose().map(drop),
        };
        served.unwrap_or_else(note_end);
    }
}

impl<T> Default for Waiters<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Waiters<T> {
    /// The pipe is dropped unless a transfer waits for that very key.
    pub fn hand_over(&self, caller: PublicKey, pipe: T) {
        let mut waiters = self.still_waiting();
        if let Some(index) = waiters.iter().position(|(peer, _)| *peer == caller) {
            waiters.remove(index).1.send(pipe).ok();
        }
    }

    fn wait_for(&self, peer: PublicKey) -> oneshot::Receiver<T> {
        let (waiter, called) = oneshot::channel();
        self.still_waiting().push((peer, waiter));
        called
    }

    fn still_waiting(&self) -> MutexGuard<'_, Vec<(PublicKey, oneshot::Sender<T>)>> {
        let mut waiters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        waiters.retain(|(_, waiter)| !waiter.is_closed());
        waiters
    }
}

#[cfg(test)]
#[test]
fn a_call_back_goes_only_to_a_transfer_that_still_waits_for_that_caller() {
    let [peer, stranger] = [1, 2].map(|n| PublicKey(drawbridge_model::Bytes([n; 32])));
    let waiters = Waiters::default();
    drop(waiters.wait_for(peer));
    let mut called = waiters.wait_for(peer);
    waiters.hand_over(stranger, "a stranger's");
    waiters.hand_over(peer, "the peer's");
    assert_eq!(called.try_recv(), Ok("the peer's"));
}
