//! The live pipes, the back-off for each computer, and flow control on a link.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::SocketAddr;
use std::time::Duration;

use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_model::limits::MAX_IN_FLIGHT;
use drawbridge_model::network::{LinkSignal, PathKind, PipeRoute};
use drawbridge_model::wire::{AckStatus, Admission, Revision};
use drawbridge_model::{PublicKey, RequestId, Timestamp};

use super::{Dial, Effect, Greeting, PipeId, Route};
use crate::delivery::OutboxItem;

#[derive(Default)]
pub(super) struct Pipes {
    pipes: BTreeMap<PipeId, (PublicKey, Phase)>,
    /// Each peer's link. The pipe may have closed since.
    opened: HashMap<PublicKey, PipeId>,
    back_offs: HashMap<PublicKey, BackOff>,
    /// The computers that a dial has failed to reach directly since their last direct link.
    failed_directly: HashSet<PublicKey>,
    effects: Vec<Effect>,
}

pub(super) enum Phase {
    Dialing {
        join: Option<RequestId>,
        /// The inviter has said that a card waits.
        answered: bool,
    },
    /// A joiner holds its pipe open until the person decides on this card.
    Waiting {
        card: RequestId,
        greeting: Greeting,
    },
    Open(Link),
}

/// The pipe on which a peer's messages travel.
pub(super) struct Link {
    pub route: Route,
    /// Whether the computer with the lower key dialed this link. That breaks a tie when both dial
    /// at once.
    by_lower_key: bool,
    pub revision: Revision,
    pub is_peer_paused: bool,
    /// Whether the peer was last told that this computer is paused.
    told_paused: bool,
    /// Whether the peer's list of its open requests has been answered on this link.
    has_reconciled: bool,
    /// Whether the peer has sent its mail sequence numbers on this link.
    has_mail_position: bool,
    opened: Timestamp,
    /// The numbers of the outbox items that were sent and are not acknowledged yet.
    in_flight: BTreeSet<u64>,
    /// The break from all messages that the peer has asked for.
    busy: Option<Wait>,
    /// The break from new requests that the peer has asked for.
    busy_for_requests: Option<Wait>,
}

#[derive(Clone, Copy)]
struct Wait {
    from: Timestamp,
    length: Duration,
}

struct BackOff {
    /// The join that the failed dial was for. A new join does not inherit this back-off.
    join: Option<RequestId>,
    wait: Wait,
}

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// Two pipes that open within this time are crossed dials: both computers dialed at once. A pipe
/// that opens later means that the first one has died.
const CROSSING_TIME: Duration = Duration::from_secs(5);
const RETRY_WHEN_BUSY: Duration = Duration::from_secs(5);
const LONGEST_WAIT_SECONDS: u32 = 60;

impl Wait {
    fn is_running(wait: Option<Self>, now: Timestamp) -> bool {
        wait.is_some_and(|wait| now.is_within(wait.length, wait.from))
    }
}

impl Link {
    pub fn new(pipe: PipeId, greeting: &Greeting, by_lower_key: bool, now: Timestamp) -> Self {
        let Greeting { route, presence, .. } = greeting;
        let tcp = match route {
            PipeRoute::Direct(remote, _) => {
                presence.tcp_port.map(|port| SocketAddr::new(remote.ip(), port))
            }
            PipeRoute::ToRelay(_) | PipeRoute::FromRelay => None,
        };
        let round_trip = match route {
            // On loopback, a slow handshake only shows that the computer is busy.
            PipeRoute::Direct(remote, _) if remote.ip().is_loopback() => Duration::ZERO,
            _ => greeting.round_trip,
        };
        Self {
            route: Route {
                link: pipe,
                pipe_route: route.clone(),
                round_trip,
                tcp,
                boot: presence.boot,
            },
            by_lower_key,
            revision: presence.revision,
            is_peer_paused: false,
            told_paused: false,
            has_reconciled: false,
            has_mail_position: false,
            opened: now,
            in_flight: BTreeSet::new(),
            busy: None,
            busy_for_requests: None,
        }
    }

    /// Whether the peer has asked for a break from new requests, or from everything.
    pub fn is_busy(&self, is_opening: bool, now: Timestamp) -> bool {
        Wait::is_running(self.busy, now)
            || (is_opening && Wait::is_running(self.busy_for_requests, now))
    }

    /// Whether this link stays, when a newer one to the same node has crossed it.
    fn outlasts(&self, newer: &Link) -> bool {
        let rank =
            |link: &Link| (link.route.pipe_route.path() != PathKind::Relay, link.by_lower_key);
        rank(self) > rank(newer)
            && self.route.boot == newer.route.boot
            && newer.opened.is_within(CROSSING_TIME, self.opened)
    }
}

impl Pipes {
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn all(&self) -> Vec<(PipeId, PublicKey)> {
        self.pipes.iter().map(|(&pipe, &(key, _))| (pipe, key)).collect()
    }

    pub fn phase(&self, pipe: PipeId) -> Option<&Phase> {
        self.pipes.get(&pipe).map(|(_, phase)| phase)
    }

    pub fn link_to(&self, peer: PublicKey) -> Option<(PipeId, &Link)> {
        let &pipe = self.opened.get(&peer)?;
        match self.phase(pipe)? {
            Phase::Open(link) => Some((pipe, link)),
            _ => None,
        }
    }

    pub fn peer_on(&self, pipe: PipeId) -> Option<PublicKey> {
        self.pipes
            .get(&pipe)
            .filter(|(_, phase)| matches!(phase, Phase::Open(_)))
            .map(|&(key, _)| key)
    }

    /// The computer that this pipe is dialing, and the join that it dials for, if any.
    pub fn dialed(&self, pipe: PipeId) -> Option<(PublicKey, Option<RequestId>)> {
        match self.pipes.get(&pipe)? {
            &(key, Phase::Dialing { join, .. }) => Some((key, join)),
            _ => None,
        }
    }

    pub fn is_dial_due(&self, peer: PublicKey, join: Option<RequestId>, now: Timestamp) -> bool {
        let back_off = self.back_offs.get(&peer).filter(|back_off| back_off.join == join);
        let is_being_dialed = |(key, phase): &(PublicKey, Phase)| {
            *key == peer && matches!(phase, Phase::Dialing { .. })
        };
        !Wait::is_running(back_off.map(|back_off| back_off.wait), now)
            && !self.pipes.values().any(is_being_dialed)
    }

    /// Lets the peer be dialed at once. Call this when there is something to send.
    pub fn reset_back_off(&mut self, peer: PublicKey) {
        self.back_offs.remove(&peer);
    }

    pub fn reset_all_back_offs(&mut self) {
        self.back_offs.clear();
    }

    pub fn forget_failed_dials(&mut self) {
        self.reset_all_back_offs();
        self.failed_directly.clear();
    }

    /// Whether at most one dial has failed since the back-off was reset.
    pub fn is_back_off_fresh(&self, peer: PublicKey) -> bool {
        self.back_offs.get(&peer).is_none_or(|back_off| back_off.wait.length == FIRST_RETRY)
    }

    pub fn has_direct_dial_failed(&self, peer: PublicKey) -> bool {
        self.failed_directly.contains(&peer)
    }

    /// Whether there is a pipe to that computer, paired or not. An unanswered dial does not count.
    pub fn has_pipe_to(&self, peer: PublicKey) -> bool {
        let unanswered = |phase: &Phase| matches!(phase, Phase::Dialing { answered: false, .. });
        self.pipes.values().any(|(key, phase)| *key == peer && !unanswered(phase))
    }

    pub fn note_answer(&mut self, pipe: PipeId) {
        if let Some((_, Phase::Dialing { answered, .. })) = self.pipes.get_mut(&pipe) {
            *answered = true;
        }
    }

    pub fn signal(&mut self, pipe: PipeId, signal: LinkSignal) {
        self.effects.push(Effect::Signal(pipe, signal));
    }

    pub fn dial(&mut self, dial: Dial, join: Option<RequestId>) {
        let pipe = PipeId::random();
        self.pipes.insert(pipe, (dial.target.key, Phase::Dialing { join, answered: false }));
        self.effects.push(Effect::Dial(pipe, dial));
    }

    /// Keeps a joiner's pipe open while its card waits. A joiner may have only one such pipe, so an
    /// earlier one is closed.
    pub fn keep_waiting(&mut self, pipe: PipeId, card: RequestId, greeting: Greeting) {
        for (earlier, key) in self.all() {
            if key == greeting.key && self.stop_waiting(earlier).is_some() {
                self.effects.push(Effect::Close { pipe: earlier, unpaired: false });
            }
        }
        self.pipes.insert(pipe, (greeting.key, Phase::Waiting { card, greeting }));
        self.effects.push(Effect::Tell(pipe, Admission::Waiting));
    }

    pub fn stop_waiting(&mut self, pipe: PipeId) -> Option<Greeting> {
        let waiting = |_: &_, (_, phase): &mut (_, Phase)| matches!(phase, Phase::Waiting { .. });
        match self.pipes.extract_if(pipe..=pipe, waiting).next()? {
            (_, (_, Phase::Waiting { greeting, .. })) => Some(greeting),
            _ => None,
        }
    }

    pub fn refuse(&mut self, pipe: PipeId, admission: Admission) {
        self.pipes.remove(&pipe);
        self.effects.push(Effect::Tell(pipe, admission));
        self.effects.push(Effect::Close { pipe, unpaired: false });
    }

    /// Makes `pipe` the peer's link, unless a better link was opened at the same time. A direct
    /// link beats a relayed one. Otherwise the link dialed by the computer with the lower key wins.
    pub fn open(&mut self, pipe: PipeId, peer: PublicKey, link: Link, dialed_here: bool) {
        let rival = self.link_to(peer).map(|(old_pipe, old)| (old_pipe, old.outlasts(&link)));
        match link.route.pipe_route.path() {
            PathKind::Relay => self.failed_directly.insert(peer),
            PathKind::Lan | PathKind::Direct => self.failed_directly.remove(&peer),
        };
        if !dialed_here {
            self.effects.push(Effect::Welcome(pipe));
        }
        self.pipes.insert(pipe, (peer, Phase::Open(link)));
        if rival.is_none_or(|(_, old_stays)| !old_stays) {
            self.opened.insert(peer, pipe);
        }
        if let Some((old_pipe, old_stays)) = rival {
            let loser = if old_stays { pipe } else { old_pipe };
            self.pipes.remove(&loser);
            self.effects.push(Effect::Close { pipe: loser, unpaired: false });
        }
    }

    /// Whether any computer is to be dialed again after a delay.
    pub fn is_backing_off(&self, now: Timestamp) -> bool {
        self.back_offs.values().any(|back_off| Wait::is_running(Some(back_off.wait), now))
    }

    /// Sends on a pipe that is about to close, so no acknowledgement is awaited.
    pub fn send_once(&mut self, pipe: PipeId, cleared: Cleared<ToPeer>) {
        self.effects.push(Effect::Send(pipe, u64::MAX, cleared));
    }

    pub fn close(&mut self, pipe: PipeId, unpaired: bool, now: Timestamp) {
        self.forget(pipe, now);
        self.effects.push(Effect::Close { pipe, unpaired });
    }

    /// Forgets a closed pipe, and doubles the wait before the next dial. If the link was open for
    /// longer than [`LONGEST_RETRY`], the wait is reset instead. Returns whether the page changes.
    pub fn forget(&mut self, pipe: PipeId, now: Timestamp) -> bool {
        let (key, join, lasted, was_open) = match self.pipes.remove(&pipe) {
            Some((key, Phase::Dialing { join, .. })) => {
                if self.link_to(key).is_none() {
                    self.failed_directly.insert(key);
                }
                (key, join, false, false)
            }
            Some((key, Phase::Open(link))) => {
                (key, None, now.since(link.opened) > LONGEST_RETRY, true)
            }
            Some((_, Phase::Waiting { .. })) => return true,
            None => return false,
        };
        let last = self.back_offs.get(&key).filter(|back_off| back_off.join == join && !lasted);
        let length = last.map_or(FIRST_RETRY, |last| (2 * last.wait.length).min(LONGEST_RETRY));
        self.back_offs.insert(key, BackOff { join, wait: Wait { from: now, length } });
        was_open
    }

    /// The pipe on which the item may be sent now, if there is one.
    pub fn ready_for(&self, item: &OutboxItem, now: Timestamp) -> Option<PipeId> {
        let (pipe, link) = self.link_to(item.peer())?;
        let blocked = link.in_flight.len() >= MAX_IN_FLIGHT
            || link.in_flight.contains(&item.number)
            || link.is_busy(item.message().is_opening(), now);
        (!blocked).then_some(pipe)
    }

    pub fn send(&mut self, pipe: PipeId, number: u64, cleared: Cleared<ToPeer>) {
        if let Some(link) = self.link_mut(pipe) {
            link.in_flight.insert(number);
            self.effects.push(Effect::Send(pipe, number, cleared));
        }
    }

    /// Returns whether the item was in flight on this same pipe.
    pub fn acknowledge(
        &mut self,
        pipe: PipeId,
        number: u64,
        status: AckStatus,
        now: Timestamp,
    ) -> bool {
        let Some(link) = self.link_mut(pipe) else { return false };
        if !link.in_flight.remove(&number) {
            return false;
        }
        match status {
            AckStatus::Later { seconds } => {
                let length = Duration::from_secs(seconds.clamp(1, LONGEST_WAIT_SECONDS).into());
                link.busy = Some(Wait { from: now, length });
            }
            AckStatus::Busy => {
                link.busy_for_requests = Some(Wait { from: now, length: RETRY_WHEN_BUSY });
            }
            AckStatus::Stored { .. } | AckStatus::Refused | AckStatus::Unsupported => {}
        }
        true
    }

    /// Sends the pause state to each linked peer that has not been told it yet.
    pub fn tell_pause(&mut self, is_paused: bool) {
        for (&pipe, (_, phase)) in &mut self.pipes {
            if let Phase::Open(link) = phase
                && std::mem::replace(&mut link.told_paused, is_paused) != is_paused
            {
                self.effects.push(Effect::Signal(pipe, LinkSignal::Paused(is_paused)));
            }
        }
    }

    /// Returns whether the peer's pause state has changed.
    pub fn note_peer_pause(&mut self, pipe: PipeId, is_paused: bool) -> bool {
        self.link_mut(pipe)
            .is_some_and(|link| std::mem::replace(&mut link.is_peer_paused, is_paused) != is_paused)
    }

    /// True the first time on each link, so that a peer cannot make replies pile up.
    pub fn begin_reconciling(&mut self, pipe: PipeId) -> bool {
        self.link_mut(pipe).is_some_and(|link| !std::mem::replace(&mut link.has_reconciled, true))
    }

    /// True the first time on each link, so that a peer cannot keep the disk busy.
    pub fn begin_mail_position(&mut self, pipe: PipeId) -> bool {
        self.link_mut(pipe)
            .is_some_and(|link| !std::mem::replace(&mut link.has_mail_position, true))
    }

    pub fn resume_requests(&mut self, pipe: PipeId) {
        if let Some(link) = self.link_mut(pipe) {
            link.busy_for_requests = None;
        }
    }

    fn link_mut(&mut self, pipe: PipeId) -> Option<&mut Link> {
        match self.pipes.get_mut(&pipe)? {
            (_, Phase::Open(link)) => Some(link),
            _ => None,
        }
    }
}
