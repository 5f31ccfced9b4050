//! Chooses the transport for a transfer. TCP is faster where the CPU is the limit, but QUIC with
//! BBR is many times faster on a path that loses packets. Only trying both shows which kind of path
//! this is.

use std::time::Duration;

use drawbridge_model::network::Transport;
use drawbridge_model::network::Transport::{Quic, Tcp};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TransportChooser {
    Trying(Transport),
    Comparing { transport: Transport, other_rate: f64 },
    Settled(Transport),
}

/// With a round trip at least this long, packet loss is more likely than the CPU to limit the
/// speed.
pub const LONG_ROUND_TRIP: Duration = Duration::from_millis(20);
/// How long a transport is tried. This is long enough to get past a slow start.
const TRIAL_TIME: Duration = Duration::from_secs(2);
/// In bytes per second. A path that reaches this rate over TCP loses almost no packets.
const FAST_TCP_RATE: f64 = 50e6;
/// With less than this time left, another handshake and slow start would not pay off.
const MIN_SECONDS_LEFT_TO_TRY_QUIC: f64 = 6.0;
/// On a long path TCP is seldom faster, and its trial is slow.
const MIN_SECONDS_LEFT_TO_TRY_TCP: f64 = 60.0;

impl TransportChooser {
    pub fn new(round_trip: Duration) -> Self {
        Self::Trying(if round_trip < LONG_ROUND_TRIP { Tcp } else { Quic })
    }

    pub fn transport(self) -> Transport {
        let (Self::Trying(transport)
        | Self::Comparing { transport, .. }
        | Self::Settled(transport)) = self;
        transport
    }

    /// Call this when the chosen transport does not get through.
    pub fn give_up(&mut self) {
        *self = match (*self, self.transport()) {
            (_, Tcp) => Self::Settled(Quic),
            (Self::Comparing { .. }, Quic) => Self::Settled(Tcp),
            // The path is down, and may be a different one when it comes back.
            (_, Quic) => Self::Trying(Tcp),
        };
    }

    /// Records that the current pipe has moved `moved` bytes in `elapsed`, with `left` to go.
    pub fn observe(&mut self, moved: u64, elapsed: Duration, left: u64) {
        let rate = moved as f64 / elapsed.as_secs_f64();
        let lasts = |seconds: f64| left as f64 > rate * seconds;
        let other = if self.transport() == Tcp { Quic } else { Tcp };
        let comparing = Self::Comparing { transport: other, other_rate: rate };
        *self = match *self {
            _ if elapsed < TRIAL_TIME => return,
            Self::Trying(Tcp) if rate < FAST_TCP_RATE && lasts(MIN_SECONDS_LEFT_TO_TRY_QUIC) => {
                comparing
            }
            Self::Trying(Quic) if lasts(MIN_SECONDS_LEFT_TO_TRY_TCP) => comparing,
            Self::Comparing { other_rate, .. } if other_rate > rate => Self::Settled(other),
            _ => Self::Settled(self.transport()),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The transports that a transfer uses in turn, given each one's megabytes per second.
    fn transports(milliseconds: u64, tcp: u64, quic: u64, megabytes: u64) -> Vec<Transport> {
        let mut chooser = TransportChooser::new(Duration::from_millis(milliseconds));
        let mut used = vec![chooser.transport()];
        for _ in 0..4 {
            let rate = 1_000_000 * if chooser.transport() == Tcp { tcp } else { quic };
            chooser.observe(0, TRIAL_TIME / 2, megabytes * 1_000_000);
            chooser.observe(rate * TRIAL_TIME.as_secs(), TRIAL_TIME, megabytes * 1_000_000);
            used.push(chooser.transport());
        }
        used.dedup();
        used
    }

    #[test]
    fn the_faster_transport_is_kept_and_a_trial_is_made_only_if_it_can_pay_off() {
        assert_eq!(transports(1, 500, 200, 50_000), [Tcp]);
        assert_eq!(transports(1, 1, 15, 200), [Tcp, Quic]);
        assert_eq!(transports(1, 12, 10, 200), [Tcp, Quic, Tcp]);
        assert_eq!(transports(1, 1, 15, 3), [Tcp]);
        assert_eq!(transports(50, 1, 10, 200), [Quic]);
        assert_eq!(transports(50, 1, 10, 5_000), [Quic, Tcp, Quic]);
        assert_eq!(transports(50, 90, 30, 5_000), [Quic, Tcp]);
    }
}
