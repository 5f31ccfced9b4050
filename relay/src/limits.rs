//! Limits and timeouts: those that clients and relays share, and those that only a relay applies.

use std::time::Duration;

/// The most tickets that one listener can register. Any beyond these are left out.
pub const MAX_TICKETS: usize = 1024;
pub(crate) const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// A connection that was silent for this long has missed two keep-alives.
pub(crate) const IDLE_TIMEOUT: Duration = Duration::from_secs(25);
pub(crate) const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the last bytes of a closed pipe may take to arrive.
pub(crate) const LINGER: Duration = Duration::from_secs(30);
/// How many of a host name's addresses are tried.
pub(crate) const MAX_ADDRESSES: usize = 4;
/// The most that is read from a socket, or copied between two, at a time.
pub(crate) const BATCH_BYTES: usize = 128 * 1024;
/// The most that a relay buffers for one connection, before and after its buffers are enlarged.
const SMALL_BUFFER_BYTES: u64 = 160 * 1024;
pub(crate) const LARGE_BUFFER_BYTES: usize = 4 * 1024 * 1024 + BATCH_BYTES;
pub const DEFAULT_BUFFER_MIB: u32 = 4096;
const MIB: u64 = 1024 * 1024;

/// A relay's resource limits. "Address" means an IPv4 address or an IPv6 /64.
#[derive(Clone, Debug)]
pub struct Limits {
    pub(crate) connections: usize,
    /// The memory for large buffers and mail frames: the limit on all buffers, less the small
    /// buffers of every connection.
    pub(crate) shared_buffer_bytes: u64,
    /// Connections that have not yet presented a key or a ticket.
    pub(crate) handshakes: usize,
    pub(crate) handshakes_per_address: usize,
    pub(crate) handshake_timeout: Duration,
    /// How long a listener has to accept a dial. It is shorter than `DIAL_TIMEOUT`, so that the
    /// dialer is told why its dial failed.
    pub(crate) accept_timeout: Duration,
    pub(crate) idle_timeout: Duration,
    pub(crate) pipes_per_address: usize,
    /// Counts the pipes both to and from one admitted computer.
    pub(crate) pipes_per_key: usize,
    pub(crate) pipes_per_ticket: usize,
    pub(crate) dials_per_ticket: Rate,
    pub(crate) failed_dials_per_address: Rate,
    pub(crate) onward_dials_per_key: Rate,
}

/// A token bucket that holds `burst` tokens, and gains one every `refill`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rate {
    pub burst: u32,
    pub refill: Duration,
}

/// File descriptors reserved for the listening sockets, the health check, files and DNS look-ups.
const SPARE_DESCRIPTORS: u64 = 64;

impl Limits {
    /// The default limits, with the number of connections lowered to what `descriptors` open files
    /// allow, and to what fits in five eighths of `buffer_mib`, the limit on all buffers.
    pub fn within(descriptors: u64, buffer_mib: u32) -> Self {
        let defaults = Self::default();
        let ceiling = u64::from(buffer_mib) * MIB;
        let available = descriptors.saturating_sub(SPARE_DESCRIPTORS);
        let available = usize::try_from(available.min(ceiling / 8 * 5 / SMALL_BUFFER_BYTES));
        let connections = defaults.connections.min(available.unwrap_or(usize::MAX));
        let handshakes = defaults.handshakes.min(connections / 2);
        Self {
            connections,
            shared_buffer_bytes: ceiling - connections as u64 * SMALL_BUFFER_BYTES,
            handshakes,
            handshakes_per_address: defaults.handshakes_per_address.min(handshakes / 2),
            // A pipe is two connections, so these limits leave half of the connections to other
            // clients.
            pipes_per_address: defaults.pipes_per_address.min(connections / 4),
            pipes_per_key: defaults.pipes_per_key.min(connections / 4),
            ..defaults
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
            shared_buffer_bytes: u64::from(DEFAULT_BUFFER_MIB) * MIB / 8 * 3,
            handshakes: 1024,
            handshakes_per_address: 128,
            handshake_timeout: Duration::from_secs(5),
            accept_timeout: Duration::from_secs(4),
            idle_timeout: IDLE_TIMEOUT,
            pipes_per_address: 1024,
            pipes_per_key: 1024,
            pipes_per_ticket: 32,
            dials_per_ticket: Rate { burst: 120, refill: Duration::from_millis(250) },
            failed_dials_per_address: Rate { burst: 600, refill: Duration::from_millis(50) },
            onward_dials_per_key: Rate { burst: 600, refill: Duration::from_millis(50) },
        }
    }
}
