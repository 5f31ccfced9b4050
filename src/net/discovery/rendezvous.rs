//! One bond's search on the DHT: publish this end's record, poll for the other's, and punch.

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use drawbridge_model::network::DhtLookupState;
use drawbridge_model::{Bytes, PublicKey, RendezvousSides};
use futures_util::FutureExt;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Site;
use super::dht::{Haste, Visit};
use super::outside::{Outside, locate};
use super::punch::{self, Punch, Step};
use super::record::{Newest, Record, Stance};

struct Rendezvous<'a> {
    site: &'a Site,
    visit: Arc<Visit>,
    peer: Option<PublicKey>,
    ends: &'a RendezvousSides,
    epoch: Bytes<4>,
    /// `None` until the first attempt has looked for its outside address.
    ours: watch::Sender<Option<Stance>>,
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
/// For one home router, and then for more routers in a row.
const PRIMING_TTLS: [u32; 4] = [2, 3, 4, 6];
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);

pub async fn meet(
    site: Arc<Site>,
    peer: Option<PublicKey>,
    ends: RendezvousSides,
    hurry: Arc<Notify>,
) {
    loop {
        let (ours, theirs) = Default::default();
        let (visit, epoch) = (site.dht.visit(), Bytes::random());
        let meeting = Rendezvous { site: &site, visit, peer, ends: &ends, epoch, ours, theirs };
        let work = async {
            tokio::join!(meeting.punch(), meeting.publish(), meeting.poll(&hurry), meeting.expect())
        };
        // Only a panic ends it: `mainline` raises one in every caller once its own thread has died.
        AssertUnwindSafe(work).catch_unwind().await.ok();
        site.dht.leave();
        sleep(NOT_SEEN_AFTER).await;
    }
}

impl Rendezvous<'_> {
    async fn publish(&self) {
        let (mut ours, mut conditions) = (self.ours.subscribe(), self.site.board.watch());
        // An earlier record may be dated ahead of the clock, and readers go by the highest number.
        let (key, mut sequence) = (Record::signer(&self.ends.ours).verifying_key().to_bytes(), 0);
        let turn = self.site.dht.turn(&self.visit, Haste::Soon).await;
        turn.get(key, |stored, _| sequence = stored.max(sequence)).await;
        ours.wait_for(Option::is_some).await.ok();
        loop {
            let turn = self.site.dht.turn(&self.visit, Haste::Now).await;
            let (record, author) = (self.record(), &self.ends.ours);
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
            addresses: self.site.board.read(|conditions| self.site.direct.addresses(conditions)),
            relay: self.site.relay.clone(),
            stance: self.ours.borrow().unwrap_or_default(),
        }
    }

    /// The DHT cannot push, so this asks: often while things happen, and ever less when not.
    async fn poll(&self, hurry: &Notify) {
        let key = Record::signer(&self.ends.theirs).verifying_key().to_bytes();
        let (mut ours, mut stirred) = (self.ours.subscribe(), Instant::now());
        let (mut haste, mut newest) = (Haste::Soon, Newest::default());
        loop {
            let turn = self.site.dht.turn(&self.visit, haste).await;
            turn.get(key, |sequence, sealed| {
                if let Some(record) = Record::open(sealed, &self.ends.theirs)
                    && newest.offer(sequence)
                    && self.theirs.borrow().as_ref() != Some(&record)
                {
                    stirred = Instant::now();
                    self.take(record);
                }
            })
            .await;
            newest.end_poll();
            let (pause, next) = pace(stirred.elapsed(), self.theirs.borrow().is_some());
            haste = tokio::select! {
                () = sleep(pause) => next,
                () = hurry.notified() => Haste::Soon,
                _ = ours.changed() => {
                    stirred = Instant::now();
                    Haste::Now
                }
            };
        }
    }

    fn take(&self, record: Record) {
        tracing::debug!("Found a record on the DHT");
        self.site.board.update_peer(self.peer, |peer| {
            let Record { epoch, addresses, relay, .. } = record.clone();
            if peer.leads.epoch.replace(epoch).is_some_and(|known| known != epoch) {
                peer.sighting = DhtLookupState::Searching;
            }
            (peer.leads.published, peer.leads.relay) = (addresses, relay);
        });
        self.theirs.send_replace(Some(record));
    }

    /// Two peers open their IPv6 firewalls by dialling each other, but an inviter does not dial.
    async fn expect(&self) {
        let mut theirs = self.theirs.subscribe();
        while self.peer.is_none() {
            let addresses = theirs.borrow_and_update().clone().map(|record| record.addresses);
            let ipv6 = addresses.into_iter().flatten().filter(SocketAddr::is_ipv6);
            ipv6.for_each(|address| self.site.direct.quic.expect(address));
            timeout(EXPECT_EVERY, theirs.changed()).await.ok();
        }
    }

    async fn punch(&self) {
        let epoch_of = |record: &Option<Record>| record.as_ref().map(|record| record.epoch);
        let (mut theirs, mut epoch, mut round) = (self.theirs.subscribe(), None, 0);
        loop {
            match self.attempt(PRIMING_TTLS[round % PRIMING_TTLS.len()]).await {
                Outcome::Opened(address) => {
                    tracing::debug!("Punched a hole in round {round}");
                    self.site.board.update_peer(self.peer, |it| it.leads.punched = Some(address));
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
        let Self { site, ends, .. } = *self;
        let Ok(socket) = punch::socket() else { return Outcome::Lost };
        let located = locate(&socket, site).await;
        self.stand(Stance { outside: located.map(|(outside, _)| outside), primed: None });
        let Some((outside, witness)) = located else { return Outcome::Lost };
        let punch =
            Punch { site, peer: self.peer, ends, socket: &socket, outside, witness, priming_ttl };
        let confirm = |target| self.stand(Stance { outside: Some(outside), primed: Some(target) });
        let step_for = |record: &Option<Record>| {
            Step::of(outside, record.as_ref().map(|record| record.stance).unwrap_or_default())
        };

        let mut theirs = self.theirs.subscribe();
        let (mut deadline, mut locate_at) = (None, Instant::now() + LOCATE_EVERY);
        let hit = loop {
            let step = step_for(&theirs.borrow_and_update());
            tracing::debug!("Punching: {step:?}");
            deadline = deadline.or(step.time().map(|time| Instant::now() + time));
            tokio::select! {
                hit = punch.perform(step, confirm) => break hit,
                () = async { drop(theirs.wait_for(|it| step_for(it) != step).await) } => {}
                () = self.report_on(step) => {}
                () = sleep_until(deadline.unwrap_or(locate_at)) => {
                    if deadline.is_some() {
                        return Outcome::Failed;
                    }
                    locate_at = Instant::now() + LOCATE_EVERY;
                    let is_same = |now: Outside| match outside.randomising {
                        true => now.randomising && now.address.ip() == outside.address.ip(),
                        false => now == outside,
                    };
                    if locate(&socket, site).await.is_some_and(|(now, _)| !is_same(now)) {
                        return Outcome::Lost;
                    }
                }
            }
        };
        let adopt = async {
            let socket = hit.scattered.unwrap_or(socket).into_std()?;
            site.direct.quic.adopt(socket, hit.remote.into(), ends.ours.derive("holes", &[])).await
        };
        adopt.await.map_or(Outcome::Failed, |()| Outcome::Opened(hit.remote.into()))
    }

    fn stand(&self, stance: Stance) {
        self.ours.send_if_modified(|ours| ours.replace(stance) != Some(stance));
    }

    /// Never returns.
    async fn report_on(&self, step: Step) {
        match step {
            Step::Hopeless(_) => self.report(DhtLookupState::BothRandomise),
            Step::Wait | Step::Prime(_) => {
                // After a failure the other side may only be pausing, and that cause still holds.
                let after_failure = self.site.board.read(|conditions| {
                    let outlook = self.peer.and_then(|peer| conditions.peers.get(&peer));
                    outlook.is_some_and(|it| it.sighting == DhtLookupState::PunchFailed)
                });
                sleep(if after_failure { LOCATE_EVERY * 3 / 4 } else { NOT_SEEN_AFTER }).await;
                self.report(DhtLookupState::NotSeen);
            }
            Step::Probe(_) | Step::Scatter(_) | Step::Spray(_) => {}
        }
        std::future::pending().await
    }

    fn report(&self, sighting: DhtLookupState) {
        self.site.board.update_peer(self.peer, |peer| peer.sighting = sighting);
    }
}

/// The wait before the next poll, given how long nothing has happened.
fn pace(quiet: Duration, has_record: bool) -> (Duration, Haste) {
    let longest = Duration::from_secs(if quiet.as_secs() < 3600 { 20 } else { 60 });
    let pause = longest.min(quiet / 8);
    let haste = match quiet.as_secs() {
        ..20 if has_record => Haste::Now,
        ..80 => Haste::Soon,
        _ => Haste::Idle(longest / 4),
    };
    (pause, haste)
}

/// Each TTL is tried at once. After that, the routers are not likely to change their minds.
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
            [0, 8, 80, 3000, 86_400].map(|s| pace(Duration::from_secs(s), true).0.as_secs());
        assert_eq!(pauses, [0, 1, 10, 20, 60]);
        assert_eq!([1, 3, 4, 5, 999].map(|n| pause_before(n).as_secs()), [0, 0, 15, 30, 600]);
    }
}
