//! Bounds the connections that have not been admitted yet, in all and from one address.

use std::net::IpAddr;
use std::sync::{Arc, Weak};

pub const MAX_STRANGERS: usize = 256;
const MAX_FROM_ONE_ADDRESS: usize = 32;

#[derive(Default)]
pub struct Strangers(Vec<Weak<IpAddr>>);

/// One stranger's place, which is free again when this is dropped.
pub struct Place {
    _address: Arc<IpAddr>,
}

impl Strangers {
    /// An address that is not `proven` may be forged, so such addresses get only half the places.
    pub fn seat(&mut self, address: IpAddr, proven: bool) -> Option<Place> {
        self.0.retain(|place| place.strong_count() > 0);
        let same = self.0.iter().filter_map(Weak::upgrade).filter(|ip| **ip == address).count();
        let share = if proven { 1 } else { 2 };
        if self.0.len() >= MAX_STRANGERS / share || same >= MAX_FROM_ONE_ADDRESS / share {
            return None;
        }
        let place = Arc::new(address);
        self.0.push(Arc::downgrade(&place));
        Some(Place { _address: place })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_one_address_nor_forged_ones_take_every_place() {
        let mut strangers = Strangers::default();
        let mut seat = |addresses: &mut dyn Iterator<Item = u16>, proven| {
            let ips = addresses.map(|n| IpAddr::from([0xfd00, 0, 0, 0, 0, 0, 0, n]));
            ips.filter_map(|ip| strangers.seat(ip, proven)).collect::<Vec<_>>()
        };
        let one_address = seat(&mut std::iter::repeat_n(0, 1000), true);
        let forged = seat(&mut (1..1000), false);
        let proven = seat(&mut (1..1000), true);
        assert_eq!([one_address.len(), forged.len(), proven.len()], [32, 96, 128]);
        drop(one_address);
        assert_eq!(seat(&mut (1..1000), true).len(), 32);
    }
}
