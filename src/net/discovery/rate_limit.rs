//! Limits how often the birthday punch is tried for one computer. That computer's record names the
//! target, so without a limit it could make the node flood any host with packets.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use drawbridge_model::PublicKey;

/// A token bucket for each peer, and one for all invites. Each is stored as the time at which it is
/// full again.
#[derive(Default)]
pub struct PunchRateLimit(Mutex<HashMap<Option<PublicKey>, Instant>>);

const BURST: u32 = 6;
const REFILL_INTERVAL: Duration = Duration::from_secs(5 * 60);

impl PunchRateLimit {
    pub fn try_acquire(&self, peer: Option<PublicKey>, now: Instant) -> bool {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, full_at| *full_at > now);
        let full_at = all.entry(peer).or_insert(now);
        let is_allowed = *full_at - now <= REFILL_INTERVAL * (BURST - 1);
        if is_allowed {
            *full_at += REFILL_INTERVAL;
        }
        is_allowed
    }
}

#[cfg(test)]
#[test]
fn each_peer_has_its_own_burst_and_refill_rate() {
    let (rate_limit, start) = (PunchRateLimit::default(), Instant::now());
    let hour = (0..3600).map(|second| start + Duration::from_secs(second));
    assert_eq!(hour.filter(|&now| rate_limit.try_acquire(None, now)).count(), 6 + 11);
    assert!(rate_limit.try_acquire(Some(PublicKey(drawbridge_model::Bytes([1; 32]))), start));
}
