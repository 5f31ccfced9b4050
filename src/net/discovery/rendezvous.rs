//! One search on the DHT: publishes this side's record, polls for the other side's, and punches a
//! hole.

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use drawbridge_model::network::DhtLookupState;
use drawbridge_model::{Bytes, PublicKey, RendezvousSides, Timestamp};
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::DiscoveryContext;
use super::dht::poll::Poller;
use super::dht::{DhtSession, LookupPermit, Priority};
use super::outside::{ExternalAddress, locate};
use super::punch::{self, Punch, PunchStep};
use super::record::{PunchState, Record, SequenceTracker};
use super::rotation::{KeyPeriod, Rotation};

struct Rendezvous<'a> {
    context: &'a DiscoveryContext,
    session: Arc<DhtSession>,
    peer: Option<PublicKey>,
    sides: &'a RendezvousSides,
    epoch: Bytes<4>,
    /// `None` until the first attempt has looked for its outside address.
    ours: watch::Sender<Option<PunchState>>,
    theirs: watch::Sender<Option<Record>>,
    newest: Mutex<SequenceTracker>,
}

enum Outcome {
    Opened(SocketAddr),
    Failed,
    /// The outside address is unknown or no longer the same.
    AddressLost,
}

/// Nodes may drop a record after two hours.
const PUBLISH_EVERY: Duration = Duration::from_secs(30 * 60);
/// The router's address may change with no sign on this computer.
const LOCATE_EVERY: Duration = Duration::from_secs(2 * 60);
const OPEN_FIREWALL_EVERY: Duration = Duration::from_secs(20);
/// How long a search goes unanswered before the peer is reported as not seen.
const NOT_SEEN_AFTER: Duration = Duration::from_secs(15);
const SHORTEST_POLL_DELAY: Duration = Duration::from_millis(500);
/// How long a punched hole is given to produce a link before the next attempt.
const TIME_TO_LINK: Duration = Duration::from_secs(10);
/// The TTLs of priming packets, which attempts use in turn. The first suits one home router, and
/// the others suit several routers in a row.
const PRIMING_TTLS: [u32; 4] = [2, 3, 4, 6];
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);

pub async fn search(
    context: Arc<DiscoveryContext>,
    peer: Option<PublicKey>,
    sides: RendezvousSides,
    rotation: Rotation,
    poll_now: Arc<Notify>,
) {
    loop {
        let keys = rotation.schedule(&sides, Timestamp::now());
        let rendezvous = Rendezvous {
            context: &context,
            session: context.dht.session(),
            peer,
            sides: &sides,
            epoch: Bytes::random(),
            ours: Default::default(),
            theirs: Default::default(),
            newest: Default::default(),
        };
        let work = async {
            tokio::join!(
                rendezvous.punch(),
                rendezvous.publish(keys.current),
                rendezvous.poll(keys.current, Some(&poll_now), || {}),
                OptionFuture::from(keys.also_polled.map(|period| rendezvous.follow(period))),
                rendezvous.try_other_keys(&keys.alternatives),
                rendezvous.open_ipv6_firewall()
            )
        };
        // Only a panic ends this work. `mainline` panics in every caller once its own thread has
        // died.
        if timeout(keys.valid_for, AssertUnwindSafe(work).catch_unwind()).await.is_ok() {
            context.dht.reset_session();
            sleep(NOT_SEEN_AFTER).await;
        }
    }
}

impl Rendezvous<'_> {
    /// Publishes this side's record, and again whenever it changes or is due. Never returns.
    async fn publish(&self, period: KeyPeriod) {
        let mut ours = self.ours.subscribe();
        let mut conditions = self.context.shared_conditions.watch();
        let signer = period.signer(&self.sides.ours);
        // An earlier record may be dated ahead of the clock, and readers go by the highest number.
        let mut sequence = 0;
        let permit = self.permit_to_publish().await;
        permit.get(signer.verifying_key(), |stored, _| sequence = stored.max(sequence)).await;
        ours.wait_for(Option::is_some).await.ok();
        let mut first_permit = Some(permit);
        loop {
            let permit = match first_permit.take() {
                Some(permit) => permit,
                None => self.permit_to_publish().await,
            };
            let record = self.record();
            if !permit.put(signer.clone(), &record.seal(&self.sides.ours), &mut sequence).await {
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

    /// Waits for a permit to publish. A record for a computer that has published none itself has
    /// the lowest priority.
    async fn permit_to_publish(&self) -> LookupPermit<'_> {
        let mut theirs = self.theirs.subscribe();
        tokio::select! {
            biased;
            () = async { drop(theirs.wait_for(Option::is_some).await) } => {}
            permit = self.session.lookup_permit(Priority::Later) => return permit,
        }
        self.session.lookup_permit(Priority::Now).await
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

    /// Polls for the other side's record, since the DHT cannot push: often while something is
    /// happening, and less and less often otherwise. Only the poll of the current keys has
    /// `poll_now`.
    async fn poll(&self, period: KeyPeriod, poll_now: Option<&Notify>, on_record: impl Fn()) {
        let key = period.signer(&self.sides.theirs).verifying_key();
        let poller = loop {
            match Poller::new(&self.session, key) {
                Ok(poller) => break poller,
                Err(_) => sleep(NOT_SEEN_AFTER).await,
            }
        };
        let found = |sequence, sealed: &[u8]| {
            if self.offer(sequence, sealed) {
                on_record();
            }
        };
        let asking = async {
            let (mut ours, mut theirs) = (self.ours.subscribe(), self.theirs.subscribe());
            let (mut last_activity, mut nearest) = (Instant::now(), None);
            loop {
                poller.poll(&mut nearest, found).await;
                sleep(SHORTEST_POLL_DELAY).await;
                tokio::select! {
                    () = sleep(poll_delay(last_activity.elapsed()) - SHORTEST_POLL_DELAY) => {}
                    Some(()) = OptionFuture::from(poll_now.map(Notify::notified)) => {}
                    _ = ours.changed() => last_activity = Instant::now(),
                    _ = theirs.changed() => last_activity = Instant::now(),
                }
                if poll_now.is_some() {
                    self.newest().end_poll();
                }
            }
        };
        tokio::join!(poller.receive(found), asking);
    }

    /// Polls the keys of another period, and publishes under them too once the other side has done
    /// so.
    async fn follow(&self, period: KeyPeriod) {
        let is_in_use = Notify::new();
        let publishing = async {
            is_in_use.notified().await;
            tracing::debug!("The other computer uses the DHT keys of {period:?}");
            self.publish(period).await;
        };
        tokio::join!(self.poll(period, None, || is_in_use.notify_one()), publishing);
    }

    /// Looks for the other side's record under the keys of other periods. It seldom repeats the
    /// search, because whichever side starts later finds the other's record.
    async fn try_other_keys(&self, periods: &[KeyPeriod]) {
        sleep(NOT_SEEN_AFTER).await;
        loop {
            for &period in periods {
                let (key, mut is_in_use) =
                    (period.signer(&self.sides.theirs).verifying_key(), false);
                let permit = self.session.lookup_permit(Priority::Later).await;
                permit.get(key, |sequence, sealed| is_in_use |= self.offer(sequence, sealed)).await;
                if is_in_use {
                    drop(permit);
                    return self.follow(period).await;
                }
            }
            sleep(PUBLISH_EVERY).await;
        }
    }

    /// Decrypts a record that a node returned, and accepts it if it is the other side's current
    /// one. Returns whether it is.
    fn offer(&self, sequence: i64, sealed: &[u8]) -> bool {
        let record = Record::open(sealed, &self.sides.theirs);
        let Some(record) = record.filter(|_| self.newest().offer(sequence)) else { return false };
        if self.theirs.borrow().as_ref() != Some(&record) {
            self.accept_record(record);
        }
        true
    }

    fn newest(&self) -> MutexGuard<'_, SequenceTracker> {
        self.newest.lock().unwrap_or_else(PoisonError::into_inner)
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

    /// For an invite, keeps this side's IPv6 firewall open to the joiner. Two peers open their
    /// firewalls by dialing each other, but an inviter does not dial.
    async fn open_ipv6_firewall(&self) {
        let mut theirs = self.theirs.subscribe();
        while self.peer.is_none() {
            let addresses = theirs.borrow_and_update().clone().map(|record| record.addresses);
            let ipv6 = addresses.into_iter().flatten().filter(SocketAddr::is_ipv6);
            ipv6.for_each(|address| self.context.direct.quic.open_firewall_for(address));
            timeout(OPEN_FIREWALL_EVERY, theirs.changed()).await.ok();
        }
    }

    /// Makes one attempt after another to punch a hole. Never returns.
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
                Outcome::AddressLost => {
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
        let Ok(socket) = punch::socket() else { return Outcome::AddressLost };
        let located = locate(&socket, context).await;
        self.set_punch_state(PunchState {
            outside: located.map(|(outside, _)| outside),
            primed: None,
        });
        let Some((outside, dht_node)) = located else { return Outcome::AddressLost };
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
            deadline = deadline.or(step.time_limit().map(|time| Instant::now() + time));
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
                        return Outcome::AddressLost;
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

    /// Reports the lookup state that staying at this step implies. Never returns.
    async fn report_on(&self, step: PunchStep) {
        match step {
            PunchStep::Impossible(_) => self.report(DhtLookupState::BothRandomise),
            PunchStep::Wait | PunchStep::Prime(_) => {
                // After a failed punch the other side may only be pausing, so keep reporting the
                // failure for longer.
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
fn poll_delay(quiet: Duration) -> Duration {
    let longest = Duration::from_secs(if quiet.as_secs() < 3600 { 20 } else { 60 });
    (quiet / 8).clamp(SHORTEST_POLL_DELAY, longest)
}

/// The pause before a round of punching. Each TTL is tried without one. After that the routers are
/// unlikely to behave differently, so the pauses grow.
fn pause_before(round: usize) -> Duration {
    let doublings = round.checked_sub(PRIMING_TTLS.len());
    doublings.map_or(Duration::ZERO, |n| LONGEST_PAUSE.min(Duration::from_secs(15 << n.min(8))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polls_and_punches_slow_down_to_a_bounded_pace() {
        let pauses = [0, 8, 80, 3000, 86_400].map(|s| poll_delay(Duration::from_secs(s)).as_secs());
        assert_eq!(pauses, [0, 1, 10, 20, 60]);
        assert_eq!([1, 3, 4, 5, 999].map(|n| pause_before(n).as_secs()), [0, 0, 15, 30, 600]);
    }
}
