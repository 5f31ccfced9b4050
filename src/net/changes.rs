//! Notices that the computer has slept, that its clock has jumped, or that its addresses differ.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::{Duration, Instant, SystemTime};

use super::NetworkScope;
use super::address::is_public;
use super::shared_conditions::SharedConditions;

/// Looking more often would keep an idle computer awake. A link that is in use notices a dead path
/// by itself.
const POLL_INTERVAL: Duration = Duration::from_secs(4);
/// Without any address, the computer is probably between two networks.
const POLL_INTERVAL_WITH_NO_NETWORK: Duration = Duration::from_secs(1);
/// A longer gap between two polls means that the computer slept or its clock was changed. This
/// exceeds the poll interval plus any delay that a busy computer would add.
const CLOCK_JUMP: Duration = Duration::from_secs(13);

#[derive(Clone)]
struct SystemSnapshot {
    monotonic: Instant,
    wall: SystemTime,
    ips: BTreeSet<IpAddr>,
}

/// Keeps the conditions' `network_changes`, `no_network` and `has_ipv6` up to date. Never returns.
pub async fn watch(scope: NetworkScope, shared_conditions: SharedConditions) {
    let mut last = SystemSnapshot::now(scope);
    loop {
        let snapshot = SystemSnapshot::now(scope);
        let no_network = scope == NetworkScope::Network && snapshot.ips.is_empty();
        shared_conditions.update(|conditions| {
            conditions.network_changes += u64::from(snapshot.differs_from(&last));
            conditions.no_network = no_network;
            conditions.has_ipv6 = snapshot.ips.iter().any(|&ip| ip.is_ipv6() && is_public(ip));
        });
        last = snapshot;
        let wait = if no_network { POLL_INTERVAL_WITH_NO_NETWORK } else { POLL_INTERVAL };
        tokio::time::sleep(wait).await;
    }
}

impl SystemSnapshot {
    fn now(scope: NetworkScope) -> Self {
        let ips = scope.own_ips().into_iter().collect();
        Self { monotonic: Instant::now(), wall: SystemTime::now(), ips }
    }

    /// Whether the addresses have changed, or either clock has jumped. On Linux only the wall clock
    /// runs during sleep; on other systems both do.
    fn differs_from(&self, last: &Self) -> bool {
        let wall = self.wall.duration_since(last.wall).unwrap_or_else(|back| back.duration());
        self.ips != last.ips || wall.max(self.monotonic - last.monotonic) > CLOCK_JUMP
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sleep_a_clock_jump_and_a_new_address_are_changes_and_passing_time_is_not() {
        let (last, hour) = (SystemSnapshot::now(NetworkScope::Loopback), Duration::from_secs(3600));
        let (monotonic, wall) = (last.monotonic + POLL_INTERVAL, last.wall + POLL_INTERVAL);
        let next = SystemSnapshot { monotonic, wall, ..last.clone() };
        assert!(!next.differs_from(&last));
        for changed in [
            SystemSnapshot { wall: wall + hour, ..next.clone() },
            SystemSnapshot { wall: wall - hour, ..next.clone() },
            SystemSnapshot { monotonic: monotonic + hour, ..next.clone() },
            SystemSnapshot { ips: [IpAddr::from([192, 0, 2, 1])].into(), ..next.clone() },
        ] {
            assert!(changed.differs_from(&last));
        }
    }
}
