//! Opens more pipes for a link that came in through this computer's relay. The peer may have no
//! relay at which it can be dialed, so this node asks the peer to dial. The two then swap roles,
//! and the peer serves the files.

use std::sync::{Mutex, MutexGuard, PoisonError};

use drawbridge_exchange::{Effect, PipeId};
use drawbridge_model::network::{LinkSignal, Transport};
use drawbridge_model::wire::{Hello, Intent, Presence};
use drawbridge_model::{PublicKey, RelayAddress, RendezvousContext};
use drawbridge_net::{ConnectedPipe, PipeError};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::timeout;

use super::Node;
use super::pipes::{GREETING_TIME, log_pipe_end, receive_hello};

/// The transfers that wait for a peer to call back, oldest first.
pub struct CallBackWaiters<T = ConnectedPipe>(Mutex<Vec<(PublicKey, oneshot::Sender<T>)>>);

impl Node {
    pub(super) async fn ask_for_call_back(
        &self,
        peer: PublicKey,
        link: PipeId,
        transport: Transport,
    ) -> Result<ConnectedPipe, PipeError> {
        let receiver = self.0.waiters.wait_for(peer);
        self.send_to_engine(move |engine| {
            engine.dispatch(Effect::Signal(link, LinkSignal::CallBack(transport)))
        });
        timeout(GREETING_TIME, receiver).await?.map_err(|_| PipeError::TimedOut)
    }

    /// Dials a peer that asked for a call back, and serves the files that it then requests.
    pub(super) async fn call_back(
        self,
        peer: PublicKey,
        relay: RelayAddress,
        transport: Transport,
        permit: OwnedSemaphorePermit,
    ) {
        let (network, epoch) = (&self.0.network, self.0.network.relay_epoch());
        let greeting = async {
            let mut connected = network
                .dial_relay((peer, &RendezvousContext::Pair(peer)), relay, transport)
                .await?;
            let hello = Hello { presence: Presence::bare(self.0.boot), intent: Intent::CallBack };
            connected.link.pipe.writer.send_hello(&hello).await?;
            anyhow::Ok((receive_hello(&mut connected).await?.intent, connected))
        };
        let served = match epoch.clone().unless_over(greeting).await {
            Some(Ok((Intent::Fetch(fetch), connected))) => {
                self.serve_files(connected, fetch, epoch, permit).await
            }
            other => other.transpose().map(drop),
        };
        served.unwrap_or_else(log_pipe_end);
    }
}

impl<T> Default for CallBackWaiters<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> CallBackWaiters<T> {
    /// Gives the pipe to the oldest transfer that waits for `caller`, or drops it if there is none.
    pub fn deliver(&self, caller: PublicKey, pipe: T) {
        let mut waiters = self.still_waiting();
        if let Some(index) = waiters.iter().position(|(peer, _)| *peer == caller) {
            waiters.remove(index).1.send(pipe).ok();
        }
    }

    fn wait_for(&self, peer: PublicKey) -> oneshot::Receiver<T> {
        let (waiter, receiver) = oneshot::channel();
        self.still_waiting().push((peer, waiter));
        receiver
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
    let [peer, stranger] = [1, 2].map(|byte| PublicKey(drawbridge_model::Bytes([byte; 32])));
    let waiters = CallBackWaiters::default();
    drop(waiters.wait_for(peer));
    let mut receiver = waiters.wait_for(peer);
    waiters.deliver(stranger, "a stranger's");
    waiters.deliver(peer, "the peer's");
    assert_eq!(receiver.try_recv(), Ok("the peer's"));
}
