//! Whom to dial, whom to look for, and who may come through the relay.

use std::net::SocketAddr;
use std::time::Duration;

use drawbridge_checkpoint::Join;
use drawbridge_model::network::{DialTarget, NetworkConditions, NetworkPlan, PathKind};
use drawbridge_model::wire::RelayUse;
use drawbridge_model::{PublicKey, RendezvousContext};

use super::Dial;
use crate::Exchange;
use crate::request::Stage;

/// Time for a punch, where the DHT is quick. Where it is not, the link moves over afterwards.
const DIRECT_HEAD_START: Duration = Duration::from_secs(6);
/// Once the direct ways have had their turn, this is still enough for one that is simply open.
const SHORT_HEAD_START: Duration = Duration::from_millis(300);
/// A join that has heard nothing for this long may have missed the word that it was seen.
const JOIN_SILENCE: Duration = Duration::from_secs(60);

impl Exchange {
    pub fn network_plan(&self) -> NetworkPlan {
        let mut plan =
            NetworkPlan { relay: self.checkpoint.relay().cloned(), ..NetworkPlan::default() };
        let mut add = |bond: RendezvousContext, is_sought: bool| {
            plan.sought.extend(is_sought.then(|| bond.clone()));
            plan.bonds.push(bond);
        };
        for peer in self.checkpoint.peers() {
            let path = self.path_to(peer.key);
            add(
                RendezvousContext::Pair(peer.key),
                path.is_none() || self.may_improve_on(path, peer.key),
            );
        }
        for join in self.checkpoint.joins() {
            let (key, request) = (join.invite.key, self.requests.get(join.id));
            let is_cut_off = !self.links.is_in_touch(key);
            // An inviter whose person has paired looks for a peer, and no longer for a joiner.
            let may_be_paired = request.is_some_and(|request| {
                request.stage != Stage::Queued || self.now.since(request.updated) > JOIN_SILENCE
            });
            add(RendezvousContext::Joining(key, join.invite.secret.clone()), is_cut_off);
            add(RendezvousContext::Pair(key), is_cut_off && may_be_paired);
        }
        for invite in self.invites.iter() {
            let is_awaited = match invite.used {
                None => invite.is_open(self.now),
                Some((user, card)) => {
                    (self.now < invite.expires || self.checkpoint.card(card).is_some())
                        && self.checkpoint.peer(user).is_none()
                        && !self.links.is_in_touch(user)
                }
            };
            // A latecomer may still knock at the relay, to be told that it is late.
            if self.now < invite.expires + self.limits.queued_seconds.duration() {
                add(RendezvousContext::Inviting(invite.secret.clone()), is_awaited);
            }
        }
        plan
    }

    pub fn set_conditions(&mut self, conditions: NetworkConditions) {
        let before = std::mem::replace(&mut self.conditions, conditions);
        if (before.moves, before.relay) != (self.conditions.moves, self.conditions.relay) {
            self.links.hurry_all();
        }
        for (&key, outlook) in &self.conditions.peers {
            if before.peers.get(&key).is_none_or(|before| before.leads != outlook.leads)
                && outlook.leads != Default::default()
            {
                self.links.hurry(key);
            }
        }
        self.changed = true;
    }

    pub(crate) fn path_to(&self, peer: PublicKey) -> Option<PathKind> {
        self.links.link_to(peer).map(|(_, link)| link.route.way.path())
    }

    pub(super) fn dial_the_unlinked(&mut self) {
        let peers = self.checkpoint.peers().iter().map(|peer| (peer.key, None));
        let joins = self.checkpoint.joins().iter().filter(|_| !self.checkpoint.is_paused());
        let joins = joins.map(|join| (join.invite.key, Some(join)));
        for (key, join) in peers.chain(joins) {
            let (id, path) = (join.map(|join| join.id), self.path_to(key));
            if self.links.is_due(key, id, self.now)
                && (path.is_none() || self.may_improve_on(path, key))
            {
                let (target, name) = (self.target(key, join), self.checkpoint.own_name());
                let join = join.map(|join| (join.invite.secret.clone(), name.clone()));
                self.links.dial(Dial { target, join }, id);
            }
        }
    }

    fn may_improve_on(&self, path: Option<PathKind>, peer: PublicKey) -> bool {
        path == Some(PathKind::Relay) && !self.hides() && !self.last_seen(peer).relaying.hides
    }

    fn target(&self, key: PublicKey, join: Option<&Join>) -> DialTarget {
        let (bond, addresses, RelayUse { relay, hides }) = self.whereabouts(key, join);
        let relay_after = match self.path_to(key) {
            Some(_) => None,
            None if hides || self.hides() => Some(Duration::ZERO),
            None if self.links.direct_has_had_its_turn(key) => Some(SHORT_HEAD_START),
            None => Some(DIRECT_HEAD_START),
        };
        let (name, urgent) = (self.checkpoint.name_of(key), self.links.is_hurried(key));
        DialTarget { key, name, bond, addresses, relay, relay_after, urgent }
    }

    pub(crate) fn whereabouts(
        &self,
        key: PublicKey,
        join: Option<&Join>,
    ) -> (RendezvousContext, Vec<SocketAddr>, RelayUse) {
        let Some(Join { invite, .. }) = join else {
            let seen = self.last_seen(key);
            return (RendezvousContext::Pair(key), seen.addresses, seen.relaying);
        };
        let hides = invite.relay.is_some() && invite.addresses.is_empty();
        let relaying = RelayUse { relay: invite.relay.clone(), hides };
        (RendezvousContext::Joining(key, invite.secret.clone()), invite.addresses.clone(), relaying)
    }
}
