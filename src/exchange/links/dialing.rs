//! Whom to dial, whom to look for, and who may come through the relay.

use std::net::SocketAddr;
use std::time::Duration;

use drawbridge_checkpoint::Join;
use drawbridge_model::network::{
    DialTarget, DiscoveredAddresses, NetworkConditions, NetworkPlan, PathKind,
};
use drawbridge_model::wire::{RelayUse, Revision};
use drawbridge_model::{PublicKey, RendezvousContext};

use super::{Dial, Links, last_seen};
use crate::requests::stage::Stage;
use crate::{State, mail, teams};

/// How long a dial tries direct paths before it also tries the relay. This is enough for hole
/// punching where the DHT is quick. Where it is not, the link is relayed at first and moves to a
/// direct path afterwards.
const DIRECT_HEAD_START: Duration = Duration::from_secs(6);
/// The head start once a direct dial has failed. It is still enough for a port that is simply open.
const SHORT_HEAD_START: Duration = Duration::from_millis(300);
/// A join that has heard nothing for this long may have missed the inviter's answer.
const JOIN_SILENCE: Duration = Duration::from_secs(60);

/// What is known about where a computer can be reached.
pub(super) struct Whereabouts {
    pub rendezvous: RendezvousContext,
    pub addresses: Vec<SocketAddr>,
    pub relay_use: RelayUse,
}

impl Whereabouts {
    /// The information comes from the invite while joining, and otherwise from the last link.
    pub fn of(state: &State, key: PublicKey) -> Self {
        let Some(Join { invite, .. }) = state.checkpoint.join_with(key) else {
            return Self::of_peer(state, key);
        };
        let hides = invite.relay.is_some() && invite.addresses.is_empty();
        Self {
            rendezvous: RendezvousContext::Joining(key, invite.secret.clone()),
            addresses: invite.addresses.clone(),
            relay_use: RelayUse { relay: invite.relay.clone(), hides },
        }
    }

    fn of_peer(state: &State, key: PublicKey) -> Self {
        let seen = last_seen::of(state, key);
        Self {
            rendezvous: RendezvousContext::Pair(key),
            addresses: seen.addresses,
            relay_use: seen.relay_use,
        }
    }
}

impl Links {
    pub fn network_plan(&self, state: &State) -> NetworkPlan {
        let checkpoint = &state.checkpoint;
        let mut plan = NetworkPlan { relay: checkpoint.relay().cloned(), ..NetworkPlan::default() };
        plan.rosters = teams::rosters_for_own_relay(state);
        let keys = checkpoint.peers().iter().map(|peer| peer.key);
        plan.rotating_peers =
            keys.filter(|&key| mail::last_revision(state, key) >= Revision::PROJECTS).collect();
        let mut add = |context: RendezvousContext, is_sought: bool| {
            plan.searches.extend(is_sought.then(|| context.clone()));
            plan.relay_contexts.push(context);
        };
        for peer in checkpoint.peers() {
            add(RendezvousContext::Pair(peer.key), self.needs_better_link(state, peer.key));
        }
        for join in checkpoint.joins() {
            let key = join.invite.key;
            let is_cut_off = !self.has_pipe_to(key);
            // Once its person has agreed to pair, an inviter looks for this computer as a peer, and
            // no longer as a joiner.
            let may_be_paired = state.requests.get(join.id).is_some_and(|request| {
                request.stage != Stage::Queued || state.now.since(request.updated) > JOIN_SILENCE
            });
            add(RendezvousContext::Joining(key, join.invite.secret.clone()), is_cut_off);
            add(RendezvousContext::Pair(key), is_cut_off && may_be_paired);
        }
        for invite in state.invites.iter() {
            let is_awaited = match invite.used {
                None => invite.is_open(state.now),
                Some((user, card)) => {
                    (state.now < invite.expires || checkpoint.card(card).is_some())
                        && checkpoint.peer(user).is_none()
                        && !self.has_pipe_to(user)
                }
            };
            // A joiner that comes too late may still dial through the relay, to be told so.
            if state.now < invite.expires + state.limits.queued_seconds.duration() {
                add(RendezvousContext::Inviting(invite.secret.clone()), is_awaited);
            }
        }
        plan
    }

    /// Stores the state of the network. A change that may have opened a new path resets the
    /// back-off, so that the computers concerned are dialed again at once.
    pub fn set_conditions(&mut self, conditions: NetworkConditions) {
        let before = std::mem::replace(&mut self.conditions, conditions);
        self.mail.follow_conditions(&before, &self.conditions);
        if before.network_changes != self.conditions.network_changes
            || before.relay != self.conditions.relay
        {
            self.pipes.reset_all_back_offs();
        }
        for (&key, discovery) in &self.conditions.peers {
            if before.peers.get(&key).is_none_or(|before| before.discovered != discovery.discovered)
                && discovery.discovered != DiscoveredAddresses::default()
            {
                self.pipes.reset_back_off(key);
            }
        }
    }

    pub(super) fn dial_unlinked(&mut self, state: &State) {
        let peers = state.checkpoint.peers().iter().map(|peer| (peer.key, None));
        let joins = state.checkpoint.joins().iter().filter(|_| !state.is_paused());
        for (key, join) in peers.chain(joins.map(|join| (join.invite.key, Some(join)))) {
            let join_id = join.map(|join| join.id);
            if self.pipes.is_dial_due(key, join_id, state.now) && self.needs_better_link(state, key)
            {
                let whereabouts = match join {
                    Some(_) => Whereabouts::of(state, key),
                    None => Whereabouts::of_peer(state, key),
                };
                let target = self.dial_target(state, key, whereabouts);
                let join = join.map(|join| (join.invite.secret.clone(), state.own_name().clone()));
                self.pipes.dial(Dial { target, join }, join_id);
            }
        }
    }

    /// Whether there is no link, or the link is relayed although neither computer hides its
    /// address.
    fn needs_better_link(&self, state: &State, key: PublicKey) -> bool {
        self.path_to(key).is_none_or(|path| {
            path == PathKind::Relay
                && !state.is_hiding()
                && !last_seen::of(state, key).relay_use.hides
        })
    }

    fn dial_target(&self, state: &State, key: PublicKey, whereabouts: Whereabouts) -> DialTarget {
        let Whereabouts { rendezvous, addresses, relay_use } = whereabouts;
        let relay_after = match self.path_to(key) {
            Some(_) => None,
            None if relay_use.hides || state.is_hiding() => Some(Duration::ZERO),
            None if self.pipes.has_direct_dial_failed(key) => Some(SHORT_HEAD_START),
            None => Some(DIRECT_HEAD_START),
        };
        DialTarget {
            key,
            name: state.checkpoint.name_of(key),
            rendezvous,
            addresses,
            relay: relay_use.relay,
            relay_after,
            urgent: self.pipes.is_back_off_fresh(key),
        }
    }
}
