//! Notices that the computer has slept, that its clock has jumped, or that its addresses differ.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::{Duration, Instant, SystemTime};

use super::NetworkScope;
use super::address::is_public;
use super::board::Board;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// More than a busy computer is ever late.
const JUMP: Duration = Duration::from_secs(10);

#[derive(Clone)]
struct Glance {
    monotonic: Instant,
    wall: SystemTime,
    ips: BTreeSet<IpAddr>,
}

pub async fn watch(scope: NetworkScope, board: Board) {
    let mut last = Glance::now(scope);
    loop {
        let glance = Glance::now(scope);
        board.update(|conditions| {
            conditions.moves += u64::from(glance.differs_from(&last));
            conditions.no_network = scope == NetworkScope::Network && glance.ips.is_empty();
            conditions.has_ipv6 = glance.ips.iter().any(|&ip| ip.is_ipv6() && is_public(ip));
        });
        last = glance;
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

impl Glance {
    fn now(scope: NetworkScope) -> Self {
        let ips = scope.own_ips().into_iter().collect();
        Self { monotonic: Instant::now(), wall: SystemTime::now(), ips }
    }

    /// On Linux only the wall clock runs during sleep; on other systems both do.
    fn differs_from(&self, last: &Self) -> bool {
        let wall = self.wall.duration_since(last.wall).unwrap_or_else(|back| back.duration());
        self.ips != last.ips || wall.max(self.monotonic - last.monotonic) > JUMP
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sleep_a_clock_jump_and_a_new_address_are_changes_and_passing_time_is_not() {
        let (last, hour) = (Glance::now(NetworkScope::Loopback), Duration::from_secs(3600));
        let (monotonic, wall) = (last.monotonic + LOOK_EVERY, last.wall + LOOK_EVERY);
        let next = Glance { monotonic, wall, ..last.clone() };
        assert!(!next.differs_from(&last));
        for changed in [
            Glance { wall: wall + hour, ..next.clone() },
            Glance { wall: wall - hour, ..next.clone() },
            Glance { monotonic: monotonic + hour, ..next.clone() },
            Glance { ips: [IpAddr::from([192, 0, 2, 1])].into(), ..next.clone() },
        ] {
            assert!(changed.differs_from(&last));
        }
    }
}
