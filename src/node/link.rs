//! A control pipe at work: frames in both directions, and the beats that show that it is alive.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::Node;
use super::pipes::Effects;
use crate::exchange::{Effect, PipeId};
use crate::model::PublicKey;
use crate::model::limits::{MAX_FRAME_BYTES, MAX_IN_FLIGHT};
use crate::model::wire::Frame;
use crate::net::{CarrierKind, ControlWriter, Path, Pipe, PipeError, Reached, Signal, Way};

/// The peers with which a transfer's pipe is open.
#[derive(Default)]
pub struct Busy(Mutex<Vec<Weak<PublicKey>>>);

const SECOND: Duration = Duration::from_secs(1);
/// While files move, a beat goes every second, so that a dead path stalls them only briefly.
const IDLE_BEAT_SECONDS: u8 = 10;
const GRACE_SECONDS: u32 = 4;
/// As many as the peer can have transfers that wait for a pipe.
const CALL_BACKS_AT_ONCE: usize = 8;

impl Node {
    /// Reads and writes side by side, or two nodes that both write at length would wait forever.
    pub(super) async fn serve_link(
        &self,
        id: PipeId,
        Reached { link, way, quic, .. }: Reached,
        beats: bool,
        effects: &mut Effects,
    ) -> Result<()> {
        quic.iter().for_each(|connection| connection.widen());
        let (Pipe { reader, writer }, peer) = (link.pipe, link.key);
        let heard = Arc::<AtomicBool>::default();
        let mut reader = reader.inspected({
            let heard = heard.clone();
            move || heard.store(true, Ordering::Relaxed)
        });
        let (acks, mut to_acknowledge) = mpsc::channel(2 * MAX_IN_FLIGHT);
        let call_backs = Arc::new(Semaphore::new(CALL_BACKS_AT_ONCE));

        let reading = async {
            let mut promised = beats.then_some(IDLE_BEAT_SECONDS);
            loop {
                let frame = tokio::select! {
                    frame = reader.receive(MAX_FRAME_BYTES) => frame?,
                    () = silence(&heard, promised) => {
                        if way.path() == Path::Relay {
                            self.0.network.doubt_relay();
                        }
                        return Err(PipeError::TimedOut.into());
                    }
                };
                match (frame, &way) {
                    (Frame::Beat { seconds }, _) => promised = Some(seconds),
                    (Frame::CallBack { tcp }, Way::ToRelay(relay)) => {
                        let carrier = if tcp { CarrierKind::Tcp } else { CarrierKind::Quic };
                        if let Ok(place) = call_backs.clone().try_acquire_owned() {
                            tokio::spawn(self.clone().call_back(
                                peer,
                                relay.clone(),
                                carrier,
                                place,
                            ));
                        }
                    }
                    (frame, _) => {
                        if let Some(ack) = self.run(move |it| it.handle_frame(id, frame)).await? {
                            acks.send(ack).await?;
                        }
                    }
                }
            }
        };
        let writing = async {
            let (mut writer, mut ticks) = (ControlWriter::new(writer, peer), interval(SECOND));
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            let mut beat_due_in = IDLE_BEAT_SECONDS;
            let unpaired = loop {
                tokio::select! {
                    biased;
                    Some((number, receipt)) = to_acknowledge.recv() => {
                        writer.acknowledge(number, receipt).await?;
                    }
                    effect = effects.recv() => match effect {
                        Some(Effect::Send(_, number, cleared)) => writer.send(number, cleared).await?,
                        Some(Effect::Signal(_, signal)) => writer.signal(signal).await?,
                        Some(Effect::Close { unpaired, .. }) => break unpaired,
                        _ => break false,
                    },
                    _ = ticks.tick(), if beats => {
                        let is_busy = self.0.busy.has(peer);
                        beat_due_in -= 1;
                        if is_busy || beat_due_in == 0 {
                            beat_due_in = if is_busy { 1 } else { IDLE_BEAT_SECONDS };
                            writer.signal(Signal::Beat { seconds: beat_due_in }).await?;
                        }
                    }
                }
            };
            writer.end(unpaired).await?;
            if let Some(connection) = &quic {
                connection.linger().await;
            }
            Ok(())
        };
        tokio::select! {
            ended = reading => ended,
            ended = writing => ended,
        }
    }
}

impl Busy {
    /// For as long as the result is held.
    pub fn with(&self, peer: PublicKey) -> Arc<PublicKey> {
        let (held, mut all) =
            (Arc::new(peer), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        all.retain(|one| one.strong_count() > 0);
        all.push(Arc::downgrade(&held));
        held
    }

    fn has(&self, peer: PublicKey) -> bool {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().filter_map(Weak::upgrade).any(|one| *one == peer)
    }
}

/// Counts seconds one by one, so that a stall of this node's own is not taken for the peer's.
async fn silence(heard: &AtomicBool, promised: Option<u8>) {
    let Some(promised) = promised else { return std::future::pending().await };
    heard.store(false, Ordering::Relaxed);
    let mut seconds = 0;
    while seconds < u32::from(promised) + GRACE_SECONDS {
        sleep(SECOND).await;
        seconds = if heard.swap(false, Ordering::Relaxed) { 0 } else { seconds + 1 };
    }
}
