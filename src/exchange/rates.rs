//! How much each peer has sent in the last minute. The counts outlast its pipes.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use drawbridge_model::{Limits, PublicKey, Timestamp};

#[derive(Default)]
pub struct Rates(HashMap<(PublicKey, Traffic), VecDeque<Timestamp>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Traffic {
    Text,
    /// Each question brings a few states, so these have an allowance of their own.
    Notice,
    /// So that a large copy holds up no question.
    BrainPage,
    /// Each change of a peer's addresses is a write to disk.
    NewAddresses,
}

const MINUTE: Duration = Duration::from_secs(60);
const NOTICES_PER_MESSAGE: usize = 5;
const NEW_ADDRESSES_PER_MINUTE: usize = 10;

impl Rates {
    /// How long until the peer has room for one more, if it has none now.
    pub fn wait(
        &mut self,
        (peer, traffic): (PublicKey, Traffic),
        limits: &Limits,
        now: Timestamp,
    ) -> Option<Duration> {
        let allowed = match traffic {
            Traffic::Text => limits.messages_per_minute.count(),
            Traffic::Notice | Traffic::BrainPage => {
                limits.messages_per_minute.count() * NOTICES_PER_MESSAGE
            }
            Traffic::NewAddresses => NEW_ADDRESSES_PER_MINUTE,
        };
        let recent = self.0.get_mut(&(peer, traffic))?;
        recent.retain(|&then| now.is_within(MINUTE, then));
        let oldest = *recent.front().filter(|_| recent.len() >= allowed)?;
        Some((oldest + MINUTE).since(now))
    }

    pub fn count(&mut self, sent: (PublicKey, Traffic), now: Timestamp) {
        self.0.entry(sent).or_default().push_back(now);
    }
}
