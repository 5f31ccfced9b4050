//! Bounds the connections that have not been admitted yet, in all and from one address.

use std::collections::HashMap;
use std::net::IpAddr;

use drawbridge_relay::AddressGroup;
use tokio_util::sync::{CancellationToken, DropGuard};

pub const MAX_STRANGERS: usize = 256;
const MAX_FROM_ONE_ADDRESS: usize = 32;

/// Oldest first. A place whose token is cancelled is free.
#[derive(Default)]
pub struct Strangers(Vec<Seated>);

struct Seated {
    from: AddressGroup,
    proven: bool,
    lost: CancellationToken,
}

/// One stranger's place, which is free again when this is dropped.
pub struct HandshakePermit(DropGuard);

impl Strangers {
    /// An address that is not `proven` may be forged, so such addresses get only half the places.
    pub fn seat(&mut self, address: IpAddr, proven: bool) -> Option<HandshakePermit> {
        let address = AddressGroup::from(address);
        self.0.retain(|it| !it.lost.is_cancelled());
        let same = self.0.iter().filter(|it| it.from == address).count();
        let share = if proven { 1 } else { 2 };
        if same >= MAX_FROM_ONE_ADDRESS / share || (!proven && self.0.len() >= MAX_STRANGERS / 2) {
            return None;
        }
        if self.0.len() >= MAX_STRANGERS {
            self.oust_for(address)?;
        }
        let lost = CancellationToken::new();
        self.0.push(Seated { from: address, proven, lost: lost.clone() });
        Some(HandshakePermit(lost.drop_guard()))
    }

    /// The oldest from the most crowded address. Refusing the newcomer instead would let idle
    /// strangers lock out a peer, which needs its place for only a few round trips.
    ///
    /// A crowd that has its share is refused, or crowds would take each other's places for ever, at
    /// the cost of a handshake each time.
    fn oust_for(&mut self, address: AddressGroup) -> Option<()> {
        let mut crowds = HashMap::<AddressGroup, usize>::new();
        self.0.iter().for_each(|it| *crowds.entry(it.from).or_default() += 1);
        let oldest = self.0.iter().rev().max_by_key(|it| crowds[&it.from])?;
        // Others can take unproven places in a peer's name.
        let own = self.0.iter().filter(|it| it.from == address && it.proven).count();
        (own == 0 || own + 1 < crowds[&oldest.from]).then(|| oldest.lost.cancel())
    }
}

impl HandshakePermit {
    /// Cancelled when a newcomer takes the place.
    pub fn loss(&self) -> CancellationToken {
        self.0.token().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seat(
        strangers: &mut Strangers,
        hosts: impl Iterator<Item = u16>,
        proven: bool,
    ) -> Vec<HandshakePermit> {
        let addresses = hosts.map(|host| IpAddr::from([0xfd00, 0, 0, host, 0, 0, 0, 1]));
        addresses.filter_map(|address| strangers.seat(address, proven)).collect()
    }

    fn held(places: &[HandshakePermit]) -> usize {
        places.iter().filter(|place| !place.loss().is_cancelled()).count()
    }

    #[test]
    fn neither_one_address_nor_forged_ones_take_every_place() {
        let strangers = &mut Strangers::default();
        let one_address = seat(strangers, std::iter::repeat_n(0, 1000), true);
        assert_eq!([one_address.len(), seat(strangers, 1..1000, false).len()], [32, 96]);
        drop(one_address);
        assert_eq!(seat(strangers, 1..1000, false).len(), 128);
    }

    #[test]
    fn one_hosts_many_ipv6_addresses_count_as_one() {
        let mut strangers = Strangers::default();
        let addresses = (0..100).map(|last| IpAddr::from([0xfd00, 0, 0, 0, 0, 0, 0, last]));
        assert_eq!(Vec::from_iter(addresses.filter_map(|it| strangers.seat(it, true))).len(), 32);
    }

    #[test]
    fn a_newcomer_takes_the_place_of_the_oldest_in_the_largest_crowd() {
        let strangers = &mut Strangers::default();
        let peer = seat(strangers, 0..1, true);
        let crowds = seat(strangers, (1..=50).cycle().take(255), true);
        let newcomer = seat(strangers, 51..52, true);
        assert_eq!(
            [held(&peer), held(&newcomer), held(&crowds), held(&crowds[..1])],
            [1, 1, 254, 0]
        );
    }

    #[test]
    fn crowds_that_have_their_share_cost_no_more_handshakes() {
        let strangers = &mut Strangers::default();
        assert_eq!(seat(strangers, (1..=50).cycle().take(1000), true).len(), MAX_STRANGERS);
    }

    #[test]
    fn places_taken_in_a_peers_name_do_not_keep_it_out() {
        let strangers = &mut Strangers::default();
        let forged = seat(strangers, std::iter::repeat_n(0, 100), false);
        let crowds = seat(strangers, (1..=15).cycle().take(240), true);
        assert_eq!([forged.len() + crowds.len(), seat(strangers, 0..1, true).len()], [256, 1]);
    }

    #[test]
    fn an_address_with_no_place_always_gets_one() {
        let places = seat(&mut Strangers::default(), 0..1000, true);
        assert_eq!([places.len(), held(&places)], [1000, MAX_STRANGERS]);
    }
}
