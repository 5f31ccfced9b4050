//! Counts events over the last minute.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use drawbridge_model::Timestamp;

const MINUTE: Duration = Duration::from_secs(60);

pub(crate) struct RateLimiter<K>(HashMap<K, VecDeque<Timestamp>>);

impl<K: Eq + Hash> RateLimiter<K> {
    /// How long until one more event is allowed, or `None` if one is allowed now.
    pub fn wait(&mut self, key: K, per_minute: usize, now: Timestamp) -> Option<Duration> {
        let recent = self.0.get_mut(&key)?;
        recent.retain(|&then| now.is_within(MINUTE, then));
        let oldest = *recent.front().filter(|_| recent.len() >= per_minute)?;
        Some((oldest + MINUTE).since(now))
    }

    pub fn count(&mut self, key: K, now: Timestamp) {
        self.0.entry(key).or_default().push_back(now);
    }
}

impl<K> Default for RateLimiter<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}
