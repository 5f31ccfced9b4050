//! Quotas and rate limits for each address, key or ticket.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::lock;
use crate::limits::Rate;

/// The most buckets that a rate limiter tracks. While it has this many, new clients are refused.
const MAX_BUCKETS: usize = 65_536;

/// An IPv4 address, or the /64 that one IPv6 subscriber gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AddressGroup(IpAddr);

/// Counts the permits that each holder has.
pub struct Quota<K>(Arc<Mutex<HashMap<K, usize>>>);

/// One unit of a [`Quota`], which is released on drop.
pub struct QuotaPermit<K: Eq + Hash> {
    held: Arc<Mutex<HashMap<K, usize>>>,
    holder: K,
}

/// Token buckets, each stored as the time at which it is full again.
pub struct RateLimiter<K> {
    rate: Rate,
    full_at: Mutex<HashMap<K, Instant>>,
}

impl From<IpAddr> for AddressGroup {
    fn from(ip: IpAddr) -> Self {
        Self(match ip.to_canonical() {
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
            ip => ip,
        })
    }
}

impl<K> Default for Quota<K> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Copy + Eq + Hash> Quota<K> {
    pub fn take(&self, holder: K, limit: usize) -> Option<QuotaPermit<K>> {
        let mut held = lock(&self.0);
        let count = held.get(&holder).copied().unwrap_or(0);
        (count < limit).then(|| {
            held.insert(holder, count + 1);
            QuotaPermit { held: self.0.clone(), holder }
        })
    }

    pub fn total(&self) -> usize {
        lock(&self.0).values().sum()
    }
}

impl<K: Eq + Hash> Drop for QuotaPermit<K> {
    fn drop(&mut self) {
        let mut held = lock(&self.held);
        match held.get_mut(&self.holder) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(held.remove(&self.holder)),
        }
    }
}

impl<K: Eq + Hash> RateLimiter<K> {
    pub fn new(rate: Rate) -> Self {
        Self { rate, full_at: Mutex::default() }
    }

    pub fn try_acquire(&self, asker: K, now: Instant) -> bool {
        let mut buckets = lock(&self.full_at);
        let known = buckets.get(&asker).copied();
        let full_at = known.unwrap_or(now).max(now) + self.rate.refill;
        let allowed = full_at <= now + self.rate.refill * self.rate.burst
            && (known.is_some() || buckets.len() < MAX_BUCKETS);
        if allowed {
            buckets.insert(asker, full_at);
        }
        allowed
    }

    /// Drops the buckets that have refilled, since a new bucket starts full anyway.
    pub fn forget_full(&self, now: Instant) {
        lock(&self.full_at).retain(|_, full_at| *full_at > now);
    }
}
