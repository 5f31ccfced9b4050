//! One search on the DHT: publishes this side's record, polls for the other side's, and punches a
//! hole.

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use drawbridge_model::network::DhtLookupState;
use drawbridge_model::{Bytes, PublicKey, RendezvousSides};
use futures_util::FutureExt;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::DiscoveryContext;
use super::dht::{DhtSession, Priority};
use super::outside::{ExternalAddress, locate};
use super::punch::{self, Punch, PunchStep};
use super::record::{PunchState, Record, SequenceTracker};

struct Rendezvous<'a> {
    context: &'a DiscoveryContext,
    session: Arc<DhtSession>,
    peer: Option<PublicKey>,
    sides: &'a RendezvousSides,
    epoch: Bytes<4>,
    /// `None` until the first attempt has looked for its outside address.
    ours: watch::Sender<Option<PunchState>>,
    theirs: watch::Sender<Option<Record>>,
}

enum Outcome {
    Opened(SocketAddr),
    Failed,
    /// The outside address is unknown or no longer the same.
    Lost,
}

/// Nodes may drop a record after two hours.
const PUBLISH_EVERY: Duration = Duration::from_secs(30 * 60);
/// The router's address may change with no sign on this computer.
const LOCATE_EVERY: Duration = Duration::from_secs(2 * 60);
const EXPECT_EVERY: Duration = Duration::from_secs(20);
const NOT_SEEN_AFTER: Duration = Duration::from_secs(15);
const TIME_TO_LINK: Duration = Duration::from_secs(10);
/// The first TTL suits one home router, and the others suit several routers in a row.
const PRIMING_TTLS: [u32; 4] = [2, 3, 4, 6];
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);

pub async fn search(
    context: Arc<DiscoveryContext>,
    peer: Option<PublicKey>,
    sides: RendezvousSides,
    poll_now: Arc<Notify>,
) {
    loop {
        let rendezvous = Rendezvous {
            context: &context,
            session: context.dht.session(),
            peer,
            sides: &sides,
            epoch: Bytes::random(),
            ours: Default::default(),
            theirs: Default::default(),
        };
        let work = async {
            tokio::join!(
                rendezvous.punch(),
                rendezvous.publish(),
                rendezvous.poll(&poll_now),
                rendezvous.open_ipv6_firewall()
            )
        };
        // Only a panic ends this work. `mainline` panics in every caller once its own thread has
        // died.
        AssertUnwindSafe(work).catch_unwind().await.ok();
        context.dht.reset_session();
        sleep(NOT_SEEN_AFTER).await;
    }
}

impl Rendezvous<'_> {
    async fn publish(&self) {
        let mut ours = self.ours.subscribe();
        let mut conditions = self.context.shared_conditions.watch();
        // An earlier record may be dated ahead of the clock, and readers go by the highest number.
        let key = Record::signer(&self.sides.ours).verifying_key().to_bytes();
        let mut sequence = 0;
        let turn = self.context.dht.turn(&self.session, Priority::Soon).await;
        turn.get(key, |stored, _| sequence = stored.max(sequence)).await;
        ours.wait_for(Option::is_some).await.ok();
        loop {
            let turn = self.context.dht.turn(&self.session, Priority::Now).await;
            let (record, author) = (self.record(), &self.sides.ours);
            if !turn.put(Record::signer(author), &record.seal(author), &mut sequence).await {
                sleep(Duration::from_secs(1)).await;
                continue;
            }
            let outdated = async {
                while self.record() == record {
                    tokio::select! {
                        _ = ours.changed() => {}
                        _ = conditions.changed() => {}
                    }
                }
            };
            timeout(PUBLISH_EVERY, outdated).await.ok();
        }
    }

    fn record(&self) -> Record {
        Record {
            epoch: self.epoch,
            addresses: self
                .context
                .shared_conditions
                .read(|conditions| self.context.direct.addresses(conditions)),
            relay: self.context.relay.clone(),
            stance: self.ours.borrow().unwrap_or_default(),
        }
    }

    /// The DHT cannot push, so this polls: often while something is happening, and less and less
    /// often otherwise.
    async fn poll(&self, poll_now: &Notify) {
        let key = Record::signer(&self.sides.theirs).verifying_key().to_bytes();
        let mut ours = self.ours.subscribe();
        let mut last_activity = Instant::now();
        let mut priority = Priority::Soon;
        let mut newest = SequenceTracker::default();
        loop {
            let turn = self.context.dht.turn(&self.session, priority).await;
            turn.get(key, |sequence, sealed| {
                if let Some(record) = Record::open(sealed, &self.sides.theirs)
                    && newest.offer(sequence)
                    && self.theirs.borrow().as_ref() != Some(&record)
                {
                    last_activity = Instant::now();
                    self.accept_record(record);
                }
            })
            .await;
            newest.end_poll();
            let (pause, next) = poll_delay(last_activity.elapsed(), self.theirs.borrow().is_some());
            priority = tokio::select! {
                () = sleep(pause) => next,
                () = poll_now.notified() => Priority::Soon,
                _ = ours.changed() => {
                    last_activity = Instant::now();
                    Priority::Now
                }
            };
        }
    }

    fn accept_record(&self, record: Record) {
        tracing::debug!("Found a record on the DHT");
        self.context.shared_conditions.update_peer(self.peer, |peer| {
            let Record { epoch, addresses, relay, .. } = record.clone();
            if peer.discovered.epoch.replace(epoch).is_some_and(|known| known != epoch) {
                peer.dht_lookup = DhtLookupState::Searching;
            }
            (peer.discovered.published, peer.discovered.relay) = (addresses, relay);
        });
        self.theirs.send_replace(Some(record));
    }

    /// Two peers open their IPv6 firewalls by dialing each other, but an inviter does not dial.
    async fn open_ipv6_firewall(&self) {
        let mut theirs = self.theirs.subscribe();
        while self.peer.is_none() {
            let addresses = theirs.borrow_and_update().clone().map(|record| record.addresses);
            let ipv6 = addresses.into_iter().flatten().filter(SocketAddr::is_ipv6);
            ipv6.for_each(|address| self.context.direct.quic.open_firewall_for(address));
            timeout(EXPECT_EVERY, theirs.changed()).await.ok();
        }
    }

    async fn punch(&self) {
        let epoch_of = |record: &Option<Record>| record.as_ref().map(|record| record.epoch);
        let mut theirs = self.theirs.subscribe();
        let mut epoch = None;
        let mut round = 0;
        loop {
            match self.attempt(PRIMING_TTLS[round % PRIMING_TTLS.len()]).await {
                Outcome::Opened(address) => {
                    tracing::debug!("Punched a hole in round {round}");
                    self.context
                        .shared_conditions
                        .update_peer(self.peer, |peer| peer.discovered.punched = Some(address));
                    sleep(TIME_TO_LINK).await;
                }
                Outcome::Failed => self.report(DhtLookupState::PunchFailed),
                Outcome::Lost => {
                    sleep(Duration::from_secs(5)).await;
                    continue;
                }
            }
            let now = epoch_of(&theirs.borrow());
            round = if std::mem::replace(&mut epoch, now) == now { round + 1 } else { 1 };
            let changed = theirs.wait_for(|record| epoch_of(record) != epoch);
            if timeout(pause_before(round), changed).await.is_ok() {
                round = 0;
            }
        }
    }

    async fn attempt(&self, priming_ttl: u32) -> Outcome {
        let Self { context, sides, .. } = *self;
        let Ok(socket) = punch::socket() else { return Outcome::Lost };
        let located = locate(&socket, context).await;
        self.set_punch_state(PunchState {
            outside: located.map(|(outside, _)| outside),
            primed: None,
        });
        let Some((outside, dht_node)) = located else { return Outcome::Lost };
        let punch = Punch {
            context,
            peer: self.peer,
            sides,
            socket: &socket,
            outside,
            dht_node,
            priming_ttl,
        };
        let confirm = |target| {
            self.set_punch_state(PunchState { outside: Some(outside), primed: Some(target) })
        };
        let step_for = |record: &Option<Record>| {
            PunchStep::of(outside, record.as_ref().map(|record| record.stance).unwrap_or_default())
        };

        let mut theirs = self.theirs.subscribe();
        let mut deadline = None;
        let mut locate_at = Instant::now() + LOCATE_EVERY;
        let hit = loop {
            let step = step_for(&theirs.borrow_and_update());
            tracing::debug!("Punching: {step:?}");
            deadline = deadline.or(step.time().map(|time| Instant::now() + time));
            tokio::select! {
                hit = punch.perform(step, confirm) => break hit,
                () = async { drop(theirs.wait_for(|record| step_for(record) != step).await) } => {}
                () = self.report_on(step) => {}
                () = sleep_until(deadline.unwrap_or(locate_at)) => {
                    if deadline.is_some() {
                        return Outcome::Failed;
                    }
                    locate_at = Instant::now() + LOCATE_EVERY;
                    let is_same = |now: ExternalAddress| match outside.randomising {
                        true => now.randomising && now.address.ip() == outside.address.ip(),
                        false => now == outside,
                    };
                    if locate(&socket, context).await.is_some_and(|(now, _)| !is_same(now)) {
                        return Outcome::Lost;
                    }
                }
            }
        };
        let adopt = async {
            let socket = hit.scattered.unwrap_or(socket).into_std()?;
            context
                .direct
                .quic
                .adopt(socket, hit.remote.into(), sides.ours.derive("holes", &[]))
                .await
        };
        adopt.await.map_or(Outcome::Failed, |()| Outcome::Opened(hit.remote.into()))
    }

    fn set_punch_state(&self, stance: PunchState) {
        self.ours.send_if_modified(|ours| ours.replace(stance) != Some(stance));
    }

    /// Never returns.
    async fn report_on(&self, step: PunchStep) {
        match step {
            PunchStep::Impossible(_) => self.report(DhtLookupState::BothRandomise),
            PunchStep::Wait | PunchStep::Prime(_) => {
                // After a failure the other side may only be pausing, and that cause still holds.
                let after_failure = self.context.shared_conditions.read(|conditions| {
                    let discovery = self.peer.and_then(|peer| conditions.peers.get(&peer));
                    discovery.is_some_and(|peer| peer.dht_lookup == DhtLookupState::PunchFailed)
                });
                sleep(if after_failure { LOCATE_EVERY * 3 / 4 } else { NOT_SEEN_AFTER }).await;
                self.report(DhtLookupState::NotSeen);
            }
            PunchStep::Probe(_) | PunchStep::Scatter(_) | PunchStep::Spray(_) => {}
        }
        std::future::pending().await
    }

    fn report(&self, dht_lookup: DhtLookupState) {
        self.context.shared_conditions.update_peer(self.peer, |peer| peer.dht_lookup = dht_lookup);
    }
}

/// The wait before the next poll, given how long nothing has happened.
fn poll_delay(quiet: Duration, has_record: bool) -> (Duration, Priority) {
    let longest = Duration::from_secs(if quiet.as_secs() < 3600 { 20 } else { 60 });
    let pause = longest.min(quiet / 8);
    let priority = match quiet.as_secs() {
        ..20 if has_record => Priority::Now,
        ..80 => Priority::Soon,
        _ => Priority::Idle(longest / 4),
    };
    (pause, priority)
}

/// Each TTL is tried without a pause. After that the routers are unlikely to behave differently, so
/// the pauses grow.
fn pause_before(round: usize) -> Duration {
    let doublings = round.checked_sub(PRIMING_TTLS.len());
    doublings.map_or(Duration::ZERO, |n| LONGEST_PAUSE.min(Duration::from_secs(15 << n.min(8))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polls_and_punches_slow_down_to_a_bounded_pace() {
        let pauses =
            [0, 8, 80, 3000, 86_400].map(|s| poll_delay(Duration::from_secs(s), true).0.as_secs());
        assert_eq!(pauses, [0, 1, 10, 20, 60]);
        assert_eq!([1, 3, 4, 5, 999].map(|n| pause_before(n).as_secs()), [0, 0, 15, 30, 600]);
    }
}
