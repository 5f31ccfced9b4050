//! Limits how often lookups start. They overlap, because each one waits for nodes that have gone.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddrV4;
use std::time::Duration;

use tokio::time::Instant;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    /// The other computer has a record, so it may be waiting.
    Now,
    /// A check for whether the other computer has published a record.
    Soon,
    Later,
}

/// The rate limits on lookups, and on polls of each node.
#[derive(Default)]
pub struct Pace {
    lookups: VecDeque<Instant>,
    next_poll: HashMap<SocketAddrV4, Instant>,
}

/// The period over which lookups are counted. libtorrent bans a host that sends it 50 packets in
/// this time.
const WINDOW: Duration = Duration::from_secs(10);
/// The most lookups in one `WINDOW`. A lookup sends a node two packets. In a small DHT every lookup
/// reaches every node. Otherwise the busiest nodes, those of the routing table's farthest bucket,
/// get half of the lookups.
const LOOKUPS_IN_SMALL_DHT: usize = 15;
const LOOKUPS_IN_LARGE_DHT: usize = 40;
/// The replies to many lookups at once would overflow the socket.
const LOOKUP_INTERVAL: Duration = Duration::from_millis(25);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

impl Pace {
    /// Counts a lookup, or returns when to try again.
    pub fn start_lookup(
        &mut self,
        priority: Priority,
        is_large_dht: bool,
        now: Instant,
    ) -> Result<(), Instant> {
        self.lookups.retain(|&started| started + WINDOW > now);
        let limit = if is_large_dht { LOOKUPS_IN_LARGE_DHT } else { LOOKUPS_IN_SMALL_DHT };
        // The last fifth of the limit is reserved for urgent lookups, so that searches for absent
        // computers cannot use it up.
        let limit = if priority == Priority::Now { limit } else { limit - limit / 5 };
        let window_opens = self.lookups.iter().nth_back(limit - 1).map(|&first| first + WINDOW);
        let interval_ends = self.lookups.back().map(|&last| last + LOOKUP_INTERVAL);
        match window_opens.max(interval_ends) {
            Some(time) if time > now => Err(time),
            _ => {
                self.lookups.push_back(now);
                Ok(())
            }
        }
    }

    /// Reserves the next time at which `node` may be polled.
    pub fn reserve_poll(&mut self, node: SocketAddrV4, now: Instant) -> Instant {
        self.next_poll.retain(|_, next| *next > now);
        let next = self.next_poll.entry(node).or_insert(now);
        std::mem::replace(next, *next + POLL_INTERVAL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_computers_leave_room_for_one_that_answers() {
        for (is_large_dht, expected) in [(false, [12, 3]), (true, [32, 8])] {
            let (mut pace, mut now) = (Pace::default(), Instant::now());
            let started = [Priority::Soon, Priority::Now].map(|priority| {
                let try_start = |_: &u32| {
                    now += Duration::from_millis(10);
                    pace.start_lookup(priority, is_large_dht, now).is_ok()
                };
                (0..400).filter(try_start).count()
            });
            assert_eq!(started, expected);
            assert!(pace.start_lookup(Priority::Later, is_large_dht, now + WINDOW).is_ok());
        }
    }

    #[test]
    fn polls_of_one_node_take_turns() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        let waits = ["192.0.2.1:1", "192.0.2.1:1", "192.0.2.2:1", "192.0.2.1:1"]
            .map(|node| (pace.reserve_poll(node.parse().unwrap(), now) - now).as_secs());
        assert_eq!(waits, [0, 1, 0, 2]);
    }
}
