//! Limits the connections that have not been admitted yet, both in total and from one address.

use std::collections::HashMap;
use std::net::IpAddr;

use drawbridge_relay::AddressGroup;
use tokio_util::sync::{CancellationToken, DropGuard};

pub const MAX_HANDSHAKES: usize = 256;
const MAX_FROM_ONE_ADDRESS: usize = 32;

/// The slots, oldest first. A slot whose token is cancelled is free.
#[derive(Default)]
pub struct HandshakeSlots(Vec<Slot>);

struct Slot {
    from: AddressGroup,
    is_validated: bool,
    evicted: CancellationToken,
}

/// One connection's slot, which is freed when this is dropped.
pub struct HandshakePermit(DropGuard);

impl HandshakeSlots {
    /// Takes a slot, if this address may have one. An address that has not been validated may be
    /// forged, so such addresses can use only half of the slots.
    pub fn acquire(&mut self, address: IpAddr, is_validated: bool) -> Option<HandshakePermit> {
        let address = AddressGroup::from(address);
        self.0.retain(|slot| !slot.evicted.is_cancelled());
        let same = self.0.iter().filter(|slot| slot.from == address).count();
        let divisor = if is_validated { 1 } else { 2 };
        if same >= MAX_FROM_ONE_ADDRESS / divisor
            || (!is_validated && self.0.len() >= MAX_HANDSHAKES / 2)
        {
            return None;
        }
        if self.0.len() >= MAX_HANDSHAKES {
            self.evict_for(address)?;
        }
        let evicted = CancellationToken::new();
        self.0.push(Slot { from: address, is_validated, evicted: evicted.clone() });
        Some(HandshakePermit(evicted.drop_guard()))
    }

    /// Evicts the oldest connection from the address that has the most. Refusing the new connection
    /// instead would let idle attackers lock out a peer, which needs its slot for only a few round
    /// trips.
    ///
    /// An address that already has its share is refused. Otherwise, busy addresses would keep
    /// evicting each other, at the cost of a handshake each time.
    fn evict_for(&mut self, address: AddressGroup) -> Option<()> {
        let mut groups = HashMap::<AddressGroup, usize>::new();
        self.0.iter().for_each(|slot| *groups.entry(slot.from).or_default() += 1);
        let oldest = self.0.iter().rev().max_by_key(|slot| groups[&slot.from])?;
        // Count only validated slots, because others can forge a peer's address.
        let own = self.0.iter().filter(|slot| slot.from == address && slot.is_validated).count();
        (own == 0 || own + 1 < groups[&oldest.from]).then(|| oldest.evicted.cancel())
    }
}

impl HandshakePermit {
    /// Returns a token that is cancelled when this connection is evicted.
    pub fn eviction(&self) -> CancellationToken {
        self.0.token().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn acquire(
        handshake_slots: &mut HandshakeSlots,
        hosts: impl Iterator<Item = u16>,
        is_validated: bool,
    ) -> Vec<HandshakePermit> {
        let addresses = hosts.map(|host| IpAddr::from([0xfd00, 0, 0, host, 0, 0, 0, 1]));
        addresses.filter_map(|address| handshake_slots.acquire(address, is_validated)).collect()
    }

    fn held(permits: &[HandshakePermit]) -> usize {
        permits.iter().filter(|permit| !permit.eviction().is_cancelled()).count()
    }

    #[test]
    fn neither_one_address_nor_forged_ones_take_every_slot() {
        let handshake_slots = &mut HandshakeSlots::default();
        let one_address = acquire(handshake_slots, std::iter::repeat_n(0, 1000), true);
        assert_eq!([one_address.len(), acquire(handshake_slots, 1..1000, false).len()], [32, 96]);
        drop(one_address);
        assert_eq!(acquire(handshake_slots, 1..1000, false).len(), 128);
    }

    #[test]
    fn one_hosts_many_ipv6_addresses_count_as_one() {
        let mut handshake_slots = HandshakeSlots::default();
        let addresses = (0..100).map(|last| IpAddr::from([0xfd00, 0, 0, 0, 0, 0, 0, last]));
        assert_eq!(
            Vec::from_iter(addresses.filter_map(|address| handshake_slots.acquire(address, true)))
                .len(),
            32
        );
    }

    #[test]
    fn a_new_connection_evicts_the_oldest_from_the_busiest_address() {
        let handshake_slots = &mut HandshakeSlots::default();
        let peer = acquire(handshake_slots, 0..1, true);
        let groups = acquire(handshake_slots, (1..=50).cycle().take(255), true);
        let newcomer = acquire(handshake_slots, 51..52, true);
        assert_eq!(
            [held(&peer), held(&newcomer), held(&groups), held(&groups[..1])],
            [1, 1, 254, 0]
        );
    }

    #[test]
    fn addresses_that_have_their_share_cause_no_more_handshakes() {
        let handshake_slots = &mut HandshakeSlots::default();
        assert_eq!(
            acquire(handshake_slots, (1..=50).cycle().take(1000), true).len(),
            MAX_HANDSHAKES
        );
    }

    #[test]
    fn slots_taken_with_a_peers_forged_address_do_not_keep_it_out() {
        let handshake_slots = &mut HandshakeSlots::default();
        let forged = acquire(handshake_slots, std::iter::repeat_n(0, 100), false);
        let groups = acquire(handshake_slots, (1..=15).cycle().take(240), true);
        assert_eq!(
            [forged.len() + groups.len(), acquire(handshake_slots, 0..1, true).len()],
            [256, 1]
        );
    }

    #[test]
    fn an_address_with_no_slot_always_gets_one() {
        let permits = acquire(&mut HandshakeSlots::default(), 0..1000, true);
        assert_eq!([permits.len(), held(&permits)], [1000, MAX_HANDSHAKES]);
    }
}
