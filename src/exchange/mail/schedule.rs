//! When to visit the mailboxes, and at which relays. Nothing here is stored.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use drawbridge_model::mail::MailError;
use drawbridge_model::network::NetworkConditions;
use drawbridge_model::{PublicKey, RelayAddress, Timestamp};

use super::Correspondent;
use super::depositing::parcels_for;
use crate::State;
use crate::links::{self, Links};

/// A link that has dropped is often back at once.
const WAIT_AFTER_LINK: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(5 * 60);
const RETRY_WHILE_BUSY: Duration = Duration::from_secs(30);
/// The time between rounds when nothing changes. It can be long, because a computer's own relay
/// announces mail, and a peer that comes online while this computer is running opens a link
/// instead.
const CHECK_EVERY: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub(crate) struct MailSchedule(HashMap<PublicKey, PeerSchedule>);

#[derive(Default)]
struct PeerSchedule {
    is_running: bool,
    was_linked: bool,
    link_ended: Option<Timestamp>,
    /// A hash of all that decided the last round. Any change calls for another.
    last_inputs: Option<u64>,
    /// When the last round ended, and the time until the next.
    wait: Option<(Timestamp, Duration)>,
    /// Something has happened, since the last round began, that calls for another.
    is_due: bool,
    /// The incoming mailbox is known to have mail.
    has_mail: bool,
    retry_delay: Option<Duration>,
    problem: Option<MailError>,
}

pub struct MailRound {
    pub peer: PublicKey,
    pub collect_at: Vec<RelayAddress>,
    /// The first of these relays that has a mailbox is used.
    pub deposit_at: Vec<RelayAddress>,
    /// The outgoing mailbox at each of these relays is emptied, unless this round uses it.
    pub used_before: Vec<RelayAddress>,
}

#[derive(Default)]
pub struct RoundOutcome {
    /// Why something could not be deposited.
    pub deposit_error: Option<MailError>,
    /// A mailbox could not be collected or emptied.
    pub has_failed: bool,
    /// There is more to do, after this long.
    pub continues_after: Option<Duration>,
}

/// The peer's relay and then this computer's, or none if the peer does not read mail.
pub(super) fn relays_for(state: &State, peer: PublicKey) -> Vec<RelayAddress> {
    let reads_mail = Correspondent::of(state, peer).is_some_and(|record| record.revision.is_some());
    if !reads_mail || state.checkpoint.peer(peer).is_none() {
        return Vec::new();
    }
    let own = own_relay(state);
    let theirs = links::relay_of(state, peer)
        .filter(|theirs| Some(theirs.key()) != own.map(RelayAddress::key));
    theirs.into_iter().chain(own).cloned().collect()
}

fn own_relay(state: &State) -> Option<&RelayAddress> {
    state.checkpoint.relay().map(|choice| &choice.address)
}

impl MailSchedule {
    pub(super) fn poll(&mut self, state: &State, links: &Links) -> Vec<MailRound> {
        self.0.retain(|&peer, schedule| {
            schedule.is_running || Correspondent::of(state, peer).is_some()
        });
        let rounds = state.correspondents.iter().filter_map(|record| {
            let is_linked = links.pipe_to(record.key).is_some();
            self.0.entry(record.key).or_default().start_round(state, record, is_linked)
        });
        rounds.collect()
    }

    /// Ends a round, and schedules the next. Returns whether the problem to show has changed.
    pub(super) fn finish(&mut self, state: &State, peer: PublicKey, outcome: RoundOutcome) -> bool {
        let schedule = self.0.entry(peer).or_default();
        let has_failed = outcome.has_failed || outcome.deposit_error.is_some();
        let longer = |delay: Duration| LONGEST_RETRY.min(2 * delay);
        schedule.retry_delay = has_failed.then(|| schedule.retry_delay.map_or(FIRST_RETRY, longer));
        let is_busy =
            Correspondent::of(state, peer).is_some_and(|record| !record.put_off.is_empty());
        let next =
            [outcome.continues_after, schedule.retry_delay, is_busy.then_some(RETRY_WHILE_BUSY)];
        let next = next.into_iter().flatten().min();
        schedule.has_mail |= next.is_some();
        schedule.wait = Some((state.now, next.unwrap_or(CHECK_EVERY)));
        schedule.is_running = false;
        std::mem::replace(&mut schedule.problem, outcome.deposit_error) != outcome.deposit_error
    }

    /// Makes a round due at once if the relay has announced mail, or if the network or the relay's
    /// state has changed.
    pub fn follow_conditions(&mut self, before: &NetworkConditions, now: &NetworkConditions) {
        for (&peer, count) in &now.mail_announcements {
            if before.mail_announcements.get(&peer) != Some(count) {
                let schedule = self.0.entry(peer).or_default();
                (schedule.has_mail, schedule.is_due) = (true, true);
            }
        }
        if before.network_changes != now.network_changes || before.relay != now.relay {
            for schedule in self.0.values_mut() {
                (schedule.is_due, schedule.retry_delay) = (true, None);
            }
        }
    }

    /// Whether any exchange of mail is waiting out a delay that is shorter than `CHECK_EVERY`.
    pub fn is_due_soon(&self, now: Timestamp) -> bool {
        self.0.values().any(|schedule| {
            let waits = schedule.link_ended.map(|ended| (ended, WAIT_AFTER_LINK));
            let mut waits = waits.into_iter().chain(schedule.wait);
            waits.any(|(from, length)| length < CHECK_EVERY && now.is_within(length, from))
        })
    }

    /// Why the last round could not deposit everything.
    pub fn problem_with(&self, peer: PublicKey) -> Option<MailError> {
        self.0.get(&peer)?.problem
    }
}

impl PeerSchedule {
    fn start_round(
        &mut self,
        state: &State,
        record: &Correspondent,
        is_linked: bool,
    ) -> Option<MailRound> {
        if std::mem::replace(&mut self.was_linked, is_linked) && !is_linked {
            (self.link_ended, self.is_due) = (Some(state.now), true);
        }
        if self.is_running
            || self.link_ended.is_some_and(|ended| state.now.is_within(WAIT_AFTER_LINK, ended))
            || (is_linked && record.relays.is_empty())
        {
            return None;
        }
        let peer = record.key;
        let used_before: Vec<_> = record.relays.iter().map(|(relay, _)| relay.clone()).collect();
        let mut deposit_at = relays_for(state, peer);
        if deposit_at.is_empty() && used_before.is_empty() {
            return None;
        }
        let collects = !is_linked && !state.is_paused();
        let collect_at = if collects { deposit_at.clone() } else { Vec::new() };
        if is_linked {
            deposit_at.retain(|relay| used_before.contains(relay));
        }
        let items = state.outbox.items.iter().filter(|item| !is_linked && item.peer() == peer);
        let items: Vec<_> = items.map(|item| item.number).collect();
        let parcels: Vec<_> = parcels_for(state, peer).map(|(id, _)| id).collect();
        let has_work = !items.is_empty()
            || !parcels.is_empty()
            || !record.acks.is_empty()
            || !used_before.is_empty()
            || collect_at.iter().any(|relay| self.has_mail || Some(relay) != own_relay(state));
        let round = MailRound { peer, collect_at, deposit_at, used_before };

        let mut inputs = DefaultHasher::new();
        (&round.collect_at, &round.deposit_at, items, parcels).hash(&mut inputs);
        let has_changed = self.last_inputs.replace(inputs.finish()) != Some(inputs.finish());
        let is_waiting = self.wait.is_some_and(|(from, length)| state.now.is_within(length, from));
        if !has_work || (is_waiting && !has_changed && !self.is_due) {
            return None;
        }
        self.is_running = true;
        self.is_due = false;
        self.has_mail &= !collects;
        Some(round)
    }
}
