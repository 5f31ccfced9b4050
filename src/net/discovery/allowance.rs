//! How often the birthday punch may be made for one computer. Its record names the target, so
//! without this it could keep the node spraying any host.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use drawbridge_model::PublicKey;

/// For each peer, and for all invites together: when its allowance will be whole again.
#[derive(Default)]
pub struct Allowance(Mutex<HashMap<Option<PublicKey>, Instant>>);

const IN_A_ROW: u32 = 6;
const THEN_EVERY: Duration = Duration::from_secs(5 * 60);

impl Allowance {
    pub fn spend(&self, peer: Option<PublicKey>, now: Instant) -> bool {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, whole| *whole > now);
        let whole = all.entry(peer).or_insert(now);
        let is_allowed = *whole - now <= THEN_EVERY * (IN_A_ROW - 1);
        if is_allowed {
            *whole += THEN_EVERY;
        }
        is_allowed
    }
}

#[cfg(test)]
#[test]
fn one_computer_gets_a_few_punches_and_then_a_trickle_and_takes_none_from_another() {
    let (allowance, start) = (Allowance::default(), Instant::now());
    let hour = (0..3600).map(|second| start + Duration::from_secs(second));
    assert_eq!(hour.filter(|&now| allowance.spend(None, now)).count(), 6 + 11);
    assert!(allowance.spend(Some(PublicKey(drawbridge_model::Bytes([1; 32]))), start));
}
