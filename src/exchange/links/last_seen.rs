//! Where each computer was last known to be.

use std::net::SocketAddr;

use drawbridge_model::limits::MAX_ADDRESSES;
use drawbridge_model::network::PipeRoute;
use drawbridge_model::wire::RelayUse;
use drawbridge_model::{Digest, PublicKey, RelayAddress};
use drawbridge_store::Row;
use serde::{Deserialize, Serialize};

use super::Greeting;
use crate::Exchange;
use crate::rates::Traffic;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastSeen {
    key: PublicKey,
    pub addresses: Vec<SocketAddr>,
    #[serde(flatten)]
    pub relaying: RelayUse,
    /// This computer's relay, as that one was last told.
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

impl Exchange {
    pub(crate) fn last_seen(&self, key: PublicKey) -> LastSeen {
        let (addresses, relaying, told) = Default::default();
        let never = LastSeen { key, addresses, relaying, told };
        self.addresses.get(key.record_id()).cloned().unwrap_or(never)
    }

    pub(crate) fn forget_strangers(&mut self) {
        let checkpoint = &self.checkpoint;
        for key in self.addresses.keys_where(|seen| {
            checkpoint.peer(seen.key).is_none() && !checkpoint.cards().any(|c| c.peer == seen.key)
        }) {
            self.addresses.remove(key);
        }
    }

    /// The peers that will hear of a change of relay on their links.
    pub(crate) fn can_be_told(&self, peer: PublicKey) -> bool {
        self.links.link_to(peer).is_some_and(|(_, link)| link.knows_relays)
    }

    pub(crate) fn note_who_is_told(&mut self) {
        let peers = self.checkpoint.peers().iter().map(|peer| peer.key);
        for key in peers.filter(|&key| self.can_be_told(key)).collect::<Vec<_>>() {
            self.remember(key, Vec::new(), self.last_seen(key).relaying, true);
        }
    }

    /// Keeps the address that worked first, then those that the peer gave, then older ones.
    pub(super) fn remember_greeting(&mut self, Greeting { key, way, presence, .. }: &Greeting) {
        let worked = if let PipeRoute::Direct(remote, _) = way { Some(remote) } else { None };
        let fresh = worked.into_iter().chain(&presence.addresses).copied();
        self.remember(*key, fresh.collect(), presence.relaying.clone(), presence.beats);
    }

    pub(crate) fn remember(
        &mut self,
        key: PublicKey,
        fresh: Vec<SocketAddr>,
        relaying: RelayUse,
        knows_relays: bool,
    ) {
        let (known, mut addresses) = (self.last_seen(key), Vec::new());
        for address in fresh.iter().chain(&known.addresses).filter(|_| !relaying.hides) {
            if addresses.len() < MAX_ADDRESSES && !addresses.contains(address) {
                addresses.push(*address);
            }
        }
        let told = self.checkpoint.relay().filter(|_| knows_relays).map(|it| it.address.clone());
        let (seen, sent) =
            (LastSeen { key, addresses, relaying, told }, (key, Traffic::NewAddresses));
        if seen != known && self.rates.wait(sent, &self.limits, self.now).is_none() {
            self.rates.count(sent, self.now);
            self.addresses.insert(seen);
        }
    }
}
