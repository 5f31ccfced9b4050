//! The bounds that both sides rely on, and those of a relay alone.

use std::time::Duration;

/// For one listener. Any beyond these are left out.
pub const MAX_TICKETS: usize = 1024;
pub(crate) const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// A connection that was silent for this long has missed two keep-alives.
pub(crate) const SILENCE: Duration = Duration::from_secs(25);
pub(crate) const DIAL_TIME: Duration = Duration::from_secs(5);
/// How long the last bytes of a closed pipe may take to arrive.
pub(crate) const LINGER: Duration = Duration::from_secs(30);
/// How many of a name's addresses are tried.
pub(crate) const MAX_ADDRESSES: usize = 4;
/// What is read from a socket, or copied between two, in one go.
pub(crate) const BATCH_BYTES: usize = 128 * 1024;

/// What a relay grants. An address is an IPv4 address or an IPv6 /64.
#[derive(Clone, Debug)]
pub struct Limits {
    pub(crate) connections: usize,
    /// Connections that have not yet shown a key or a ticket.
    pub(crate) strangers: usize,
    pub(crate) strangers_per_address: usize,
    pub(crate) handshake_time: Duration,
    /// Under `DIAL_TIME`, so that the dialler hears why it failed.
    pub(crate) accept_time: Duration,
    pub(crate) silence: Duration,
    pub(crate) pipes_per_address: usize,
    /// To and from one admitted computer.
    pub(crate) pipes_per_key: usize,
    pub(crate) pipes_per_ticket: usize,
    pub(crate) dials_per_ticket: Rate,
    pub(crate) failed_dials_per_address: Rate,
    pub(crate) onward_dials_per_key: Rate,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rate {
    pub burst: u32,
    pub refill: Duration,
}

/// For the listening sockets, the health check, files and name look-ups.
const SPARE_DESCRIPTORS: u64 = 64;

impl Limits {
    /// Lowers the number of connections to what `descriptors` open files allow.
    pub fn within(descriptors: u64) -> Self {
        let usual = Self::default();
        let room = usize::try_from(descriptors.saturating_sub(SPARE_DESCRIPTORS));
        let connections = usual.connections.min(room.unwrap_or(usize::MAX));
        let strangers = usual.strangers.min(connections / 2);
        Self {
            connections,
            strangers,
            strangers_per_address: usual.strangers_per_address.min(strangers / 2),
            // A pipe is two connections, so this leaves half of them to others.
            pipes_per_address: usual.pipes_per_address.min(connections / 4),
            pipes_per_key: usual.pipes_per_key.min(connections / 4),
            ..usual
        }
    }

    pub fn connections(&self) -> usize {
        self.connections
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 16_384,
            strangers: 1024,
            strangers_per_address: 128,
            handshake_time: Duration::from_secs(5),
            accept_time: Duration::from_secs(4),
            silence: SILENCE,
            pipes_per_address: 1024,
            pipes_per_key: 1024,
            pipes_per_ticket: 32,
            dials_per_ticket: Rate { burst: 120, refill: Duration::from_millis(250) },
            failed_dials_per_address: Rate { burst: 600, refill: Duration::from_millis(50) },
            onward_dials_per_key: Rate { burst: 600, refill: Duration::from_millis(50) },
        }
    }
}
