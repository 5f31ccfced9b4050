//! More pipes for a link that came in through this computer's relay. The peer may have no relay at
//! which to be dialled, so it is asked to dial, and the two then change roles.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::timeout;

use super::Node;
use super::pipes::{GREETING_TIME, hear_hello, note_end};
use super::serve::Fetch;
use crate::exchange::{Effect, PipeId};
use crate::model::wire::{Hello, Intent, Presence};
use crate::model::{Bond, PublicKey, RelayAddress};
use crate::net::{CarrierKind, PipeError, Reached, Signal};

/// The transfers that wait for a peer to call back, oldest first.
#[derive(Default)]
pub struct Waiters(Mutex<Vec<(PublicKey, oneshot::Sender<Reached>)>>);

impl Node {
    pub(super) async fn ask_for_call_back(
        &self,
        (peer, link): (PublicKey, PipeId),
        carrier: CarrierKind,
    ) -> Result<Reached, PipeError> {
        let (waiter, called) = oneshot::channel();
        self.0.waiters.still_waiting().push((peer, waiter));
        self.tell_engine(move |it| it.dispatch(Effect::Signal(link, Signal::CallBack(carrier))));
        timeout(GREETING_TIME, called).await?.map_err(|_| PipeError::TimedOut)
    }

    /// The pipe is dropped unless a transfer waits for that very key.
    pub(super) fn take_call_back(&self, reached: Reached) {
        let mut waiters = self.0.waiters.still_waiting();
        if let Some(index) = waiters.iter().position(|(peer, _)| *peer == reached.link.key) {
            waiters.remove(index).1.send(reached).ok();
        }
    }

    pub(super) async fn call_back(
        self,
        peer: PublicKey,
        relay: RelayAddress,
        carrier: CarrierKind,
        place: OwnedSemaphorePermit,
    ) {
        let (network, era) = (&self.0.network, self.0.network.era());
        let greeting = async {
            let mut reached = network.dial_relay((peer, &Bond::Pair(peer)), relay, carrier).await?;
            let hello = Hello { presence: Presence::bare(self.0.boot), intent: Intent::CallBack };
            reached.link.pipe.writer.send(&hello).await?;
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

impl Waiters {
    fn still_waiting(&self) -> MutexGuard<'_, Vec<(PublicKey, oneshot::Sender<Reached>)>> {
        let mut waiters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        waiters.retain(|(_, waiter)| !waiter.is_closed());
        waiters
    }
}
