//! Serves a control pipe: frames in both directions, and the beats that show that it is alive.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use anyhow::Result;
use drawbridge_checkpoint::prescreen;
use drawbridge_exchange::{Effect, PipeId};
use drawbridge_model::PublicKey;
use drawbridge_model::limits::{MAX_FRAME_BYTES, MAX_IN_FLIGHT};
use drawbridge_model::network::{LinkSignal, PathKind, PipeRoute, Transport};
use drawbridge_model::wire::{AckStatus, Frame};
use drawbridge_net::{ConnectedPipe, ControlWriter, Pipe, PipeError};
use tokio::sync::{Notify, Semaphore, mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::Node;
use super::blocking::blocking;
use super::heartbeat::{Heartbeat, TICK};
use super::pipes::Effects;

/// The peers with which a transfer's pipe is open.
#[derive(Default)]
pub struct ActiveTransfers(watch::Sender<Vec<Weak<PublicKey>>>);

/// A link's heartbeat, which its reader and its writer both update.
struct SharedHeartbeat {
    heartbeat: Mutex<Heartbeat>,
    updated: Notify,
}

/// How long a side that is closing waits for its last frames to pass through the relay.
const LINGER: Duration = Duration::from_secs(1);
/// This equals the number of the peer's transfers that can be waiting for a pipe.
const CALL_BACKS_AT_ONCE: usize = 8;

impl Node {
    /// Runs a link until it closes or dies. It reads and writes concurrently, or two nodes that
    /// both write at length would wait for each other forever.
    pub(super) async fn serve_link(
        &self,
        id: PipeId,
        ConnectedPipe { link, route, quic, .. }: ConnectedPipe,
        effects: &mut Effects,
    ) -> Result<()> {
        let _awaited_at_stop = self.0.shutdown.1.token();
        quic.iter().for_each(|connection| connection.enlarge_receive_window());
        let (Pipe { reader, writer }, peer) = (link.pipe, link.key);
        let heartbeat = Arc::new(SharedHeartbeat {
            heartbeat: Mutex::new(Heartbeat::new(Instant::now())),
            updated: Notify::new(),
        });
        let mut reader = reader.inspected({
            let heartbeat = heartbeat.clone();
            move || heartbeat.update().note_bytes(Instant::now())
        });
        let (signals, mut to_signal) = mpsc::channel(1);
        let (acks, mut to_acknowledge) = mpsc::channel(2 * MAX_IN_FLIGHT);
        let call_backs = Arc::new(Semaphore::new(CALL_BACKS_AT_ONCE));

        let reading = async {
            // While a peer's messages are being turned away, screening them early is wasted work.
            let mut was_turned_away = false;
            loop {
                let frame = reader.receive(MAX_FRAME_BYTES).await?;
                heartbeat.update().begin_handling(&frame, Instant::now());
                match (frame, &route) {
                    (Frame::Beat | Frame::Ping, _) => {}
                    (Frame::CallBack { tcp }, PipeRoute::ToRelay(relay)) => {
                        let transport = if tcp { Transport::Tcp } else { Transport::Quic };
                        if let Ok(permit) = call_backs.clone().try_acquire_owned() {
                            tokio::spawn(self.clone().call_back(
                                peer,
                                relay.clone(),
                                transport,
                                permit,
                            ));
                        }
                    }
                    (Frame::Approver { body }, _) => self.handle_approver_frame(id, body).await?,
                    (frame, _) => {
                        let frame = if was_turned_away { frame } else { prescreened(frame).await };
                        if let Some(ack) =
                            self.run(move |exchange| exchange.handle_frame(id, frame)).await?
                        {
                            was_turned_away = !matches!(ack.1, AckStatus::Stored { .. });
                            acks.send(ack).await?;
                        }
                    }
                }
                heartbeat.update().end_handling(Instant::now());
            }
        };
        let writing = async {
            let mut writer = ControlWriter::new(writer, peer);
            let unpaired = loop {
                tokio::select! {
                    biased;
                    Some((number, receipt)) = to_acknowledge.recv() => {
                        writer.acknowledge(number, receipt).await?;
                    }
                    effect = effects.recv() => match effect {
                        Some(Effect::Send(_, number, cleared)) => {
                            heartbeat.update().expect_answer();
                            writer.send(number, cleared).await?;
                        }
                        Some(Effect::Approver(_, frame)) => writer.send_to_own_computer(frame.cleared).await?,
                        Some(Effect::Signal(_, signal)) => writer.signal(signal).await?,
                        Some(Effect::Close { unpaired, .. }) => break unpaired,
                        _ => break false,
                    },
                    Some(signal) = to_signal.recv() => writer.signal(signal).await?,
                }
            };
            writer.end(unpaired).await?;
            match &quic {
                Some(connection) => connection.linger().await,
                // Reading ends first if the other side hangs up.
                None => sleep(LINGER).await,
            }
            Ok(())
        };
        tokio::select! {
            ended = reading => ended,
            ended = writing => ended,
            () = self.send_heartbeats_until_dead(peer, &heartbeat, signals) => {
                if route.path() == PathKind::Relay {
                    self.0.network.reconnect_to_relay();
                }
                Err(PipeError::TimedOut.into())
            }
        }
    }

    async fn send_heartbeats_until_dead(
        &self,
        peer: PublicKey,
        heartbeat: &SharedHeartbeat,
        signals: mpsc::Sender<LinkSignal>,
    ) {
        let mut conditions = self.0.network.conditions();
        let mut transfers = self.0.active_transfers.0.subscribe();
        let mut network_changes = conditions.borrow().network_changes;
        let mut check_path_if_needed = |changes: u64| {
            if std::mem::replace(&mut network_changes, changes) != changes
                || self.0.active_transfers.has(peer)
            {
                heartbeat.lock().expect_answer();
            }
        };
        loop {
            check_path_if_needed(conditions.borrow_and_update().network_changes);
            let quiet_until = heartbeat.lock().quiet_until();
            match quiet_until {
                None => sleep(TICK).await,
                Some(until) if until <= Instant::now() => {}
                Some(until) => tokio::select! {
                    () = sleep_until(until) => {}
                    () = heartbeat.updated.notified() => continue,
                    Ok(()) = conditions.changed() => continue,
                    Ok(()) = transfers.changed() => continue,
                },
            }
            check_path_if_needed(conditions.borrow_and_update().network_changes);
            let Ok(signal) = heartbeat.lock().tick(Instant::now()) else { return };
            // If a signal is still waiting to be written, a second one would add nothing.
            signal.map(|signal| signals.try_send(signal));
        }
    }
}

/// Screens a long message on another thread, so that it does not delay other peers' messages on the
/// exchange's thread.
async fn prescreened(frame: Frame) -> Frame {
    match frame {
        Frame::Message { number, message } if drawbridge_screen::are_long(&message.texts()) => {
            blocking(move || {
                prescreen(&message);
                Frame::Message { number, message }
            })
            .await
        }
        frame => frame,
    }
}

impl SharedHeartbeat {
    fn lock(&self) -> MutexGuard<'_, Heartbeat> {
        self.heartbeat.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Locks the heartbeat for a change, and wakes the task that waits for the next tick, because
    /// the change may move that tick.
    fn update(&self) -> MutexGuard<'_, Heartbeat> {
        self.updated.notify_one();
        self.lock()
    }
}

impl ActiveTransfers {
    /// The transfer counts as active until the returned value is dropped.
    pub fn register(&self, peer: PublicKey) -> Arc<PublicKey> {
        let held = Arc::new(peer);
        self.0.send_modify(|all| {
            all.retain(|key| key.strong_count() > 0);
            all.push(Arc::downgrade(&held));
        });
        held
    }

    fn has(&self, peer: PublicKey) -> bool {
        self.0.borrow().iter().filter_map(Weak::upgrade).any(|key| *key == peer)
    }
}
