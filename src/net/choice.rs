//! Which carrier a transfer uses. TCP is faster where the CPU is the limit, but on a path that
//! loses packets QUIC's BBR is many times faster, and only trying both tells which path this is.

use std::time::Duration;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CarrierKind {
    Tcp,
    Quic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Chooser {
    #[default]
    TryingTcp,
    TryingQuic {
        tcp_rate: f64,
    },
    Settled(CarrierKind),
}

/// Long enough to get past a slow start.
const TRIAL: Duration = Duration::from_secs(2);
/// In bytes a second. A path that does this over TCP loses next to nothing.
const FAST: f64 = 50e6;
/// With less than this to go, another handshake and slow start would not pay.
const WORTH_A_TRIAL_SECONDS: f64 = 6.0;

impl Chooser {
    pub fn carrier(self) -> CarrierKind {
        match self {
            Self::TryingTcp => CarrierKind::Tcp,
            Self::TryingQuic { .. } => CarrierKind::Quic,
            Self::Settled(carrier) => carrier,
        }
    }

    /// The chosen carrier does not get through.
    pub fn give_up(&mut self) {
        *self = match self {
            Self::TryingTcp | Self::Settled(CarrierKind::Tcp) => Self::Settled(CarrierKind::Quic),
            Self::TryingQuic { .. } => Self::Settled(CarrierKind::Tcp),
            // The path is down, and may be another when it is back.
            Self::Settled(CarrierKind::Quic) => Self::TryingTcp,
        };
    }

    /// The present pipe has moved this much in this time.
    pub fn observe(&mut self, moved: u64, elapsed: Duration, left: u64) {
        let rate = moved as f64 / elapsed.as_secs_f64();
        *self = match *self {
            _ if elapsed < TRIAL => return,
            Self::TryingTcp if rate < FAST && left as f64 > rate * WORTH_A_TRIAL_SECONDS => {
                Self::TryingQuic { tcp_rate: rate }
            }
            Self::TryingQuic { tcp_rate } if tcp_rate > rate => Self::Settled(CarrierKind::Tcp),
            _ => Self::Settled(self.carrier()),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::CarrierKind::*;
    use super::*;

    /// The carriers that a transfer goes through, given each one's megabytes a second.
    fn carriers(tcp: u64, quic: u64, megabytes: u64) -> Vec<CarrierKind> {
        let (mut chooser, mut used) = (Chooser::default(), vec![Tcp]);
        for _ in 0..4 {
            let rate = 1_000_000 * if chooser.carrier() == Tcp { tcp } else { quic };
            chooser.observe(0, TRIAL / 2, megabytes * 1_000_000);
            chooser.observe(rate * TRIAL.as_secs(), TRIAL, megabytes * 1_000_000);
            used.push(chooser.carrier());
        }
        used.dedup();
        used
    }

    #[test]
    fn the_faster_carrier_is_kept_and_a_trial_is_made_only_where_it_can_pay() {
        assert_eq!(carriers(500, 200, 50_000), [Tcp]);
        assert_eq!(carriers(1, 15, 200), [Tcp, Quic]);
        assert_eq!(carriers(12, 10, 200), [Tcp, Quic, Tcp]);
        assert_eq!(carriers(1, 15, 3), [Tcp]);
    }
}
