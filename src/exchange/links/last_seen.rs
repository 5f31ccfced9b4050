//! Where each computer was last known to be.

use std::cell::LazyCell;
use std::net::SocketAddr;

use drawbridge_model::limits::MAX_ADDRESSES;
use drawbridge_model::network::PipeRoute;
use drawbridge_model::team::MemberLocation;
use drawbridge_model::wire::RelayUse;
use drawbridge_model::{Digest, PublicKey, RelayAddress};
use drawbridge_store::Row;
use serde::{Deserialize, Serialize};

use super::{Greeting, Links};
use crate::{State, Transaction, teams};

const ADDRESS_CHANGES_PER_MINUTE: usize = 10;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LastSeen {
    key: PublicKey,
    pub addresses: Vec<SocketAddr>,
    #[serde(flatten)]
    pub relay_use: RelayUse,
    /// The relay that the other computer was last told that this one uses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub told: Option<RelayAddress>,
}

impl Row for LastSeen {
    type Key = Digest;
    const TABLE: &str = "addresses";

    fn key(&self) -> Digest {
        self.key.record_id()
    }
}

/// What is stored about a computer's location. Empty for one that has never been seen.
pub(super) fn of(state: &State, key: PublicKey) -> LastSeen {
    let never =
        || LastSeen { key, addresses: Vec::new(), relay_use: RelayUse::default(), told: None };
    state.addresses.get(key.record_id()).cloned().unwrap_or_else(never)
}

pub(crate) fn relay_of(state: &State, key: PublicKey) -> Option<&RelayAddress> {
    state.addresses.get(key.record_id())?.relay_use.relay.as_ref()
}

pub(crate) fn location_of(state: &State, key: PublicKey) -> Option<MemberLocation> {
    let LastSeen { addresses, relay_use, .. } = state.addresses.get(key.record_id())?.clone();
    Some(MemberLocation { key, addresses, relay_use })
}

/// Records the location of a team member that has never linked, as another member reports it.
pub(crate) fn note_location(
    tx: &mut Transaction,
    MemberLocation { key, addresses, relay_use }: MemberLocation,
) {
    let known = of(tx, key);
    let seen = LastSeen { addresses, relay_use, ..known.clone() };
    if seen != known {
        tx.addresses.insert(seen);
    }
}

/// Forgets the computers that are neither paired, nor waiting to be, nor in a roster.
pub(crate) fn forget_strangers(tx: &mut Transaction) {
    let checkpoint = &tx.checkpoint;
    let listed = LazyCell::new(|| teams::listed_computers(tx));
    for key in tx.addresses.keys_where(|seen| {
        checkpoint.peer(seen.key).is_none()
            && !checkpoint.cards().any(|card| card.peer == seen.key)
            && !listed.contains(&seen.key)
    }) {
        tx.addresses.remove(key);
    }
}

impl Links {
    /// Records that the online peers know of the relay that was just chosen, since their links will
    /// tell them.
    pub fn record_relay_told_to_linked_peers(&mut self, tx: &mut Transaction) {
        let peers = tx.checkpoint.peers().iter().map(|peer| peer.key);
        for key in peers.filter(|&key| self.pipe_to(key).is_some()).collect::<Vec<_>>() {
            self.remember(tx, key, Vec::new(), of(tx, key).relay_use);
        }
    }

    /// Stores the addresses of a computer that has just connected: first the one that worked, then
    /// those that it gave, and then older ones.
    pub(super) fn remember_greeting(&mut self, tx: &mut Transaction, greeting: &Greeting) {
        let Greeting { key, route, presence, .. } = greeting;
        let worked = if let PipeRoute::Direct(remote, _) = route { Some(remote) } else { None };
        let fresh = worked.into_iter().chain(&presence.addresses).copied();
        self.remember(tx, *key, fresh.collect(), presence.relaying.clone());
    }

    /// Stores a computer's relay, and its `fresh` addresses ahead of the older ones. No address is
    /// kept of a peer that hides behind its relay.
    pub fn remember(
        &mut self,
        tx: &mut Transaction,
        key: PublicKey,
        fresh: Vec<SocketAddr>,
        relay_use: RelayUse,
    ) {
        let known = of(tx, key);
        let mut addresses = Vec::new();
        for address in fresh.iter().chain(&known.addresses).filter(|_| !relay_use.hides) {
            if addresses.len() < MAX_ADDRESSES && !addresses.contains(address) {
                addresses.push(*address);
            }
        }
        let told = tx.checkpoint.relay().map(|choice| choice.address.clone());
        let seen = LastSeen { key, addresses, relay_use, told };
        if seen != known
            && self.address_changes.wait(key, ADDRESS_CHANGES_PER_MINUTE, tx.now).is_none()
        {
            self.address_changes.count(key, tx.now);
            tx.addresses.insert(seen);
        }
    }
}
