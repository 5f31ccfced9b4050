//! What a relay counts. Nothing here names a key, a ticket or an address.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::Relay;
use crate::{Error, Transport};

/// The state of a relay, and its totals since it started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub uptime_seconds: u64,
    pub admitted: u64,
    pub listeners_quic: u64,
    pub listeners_tcp: u64,
    pub connections: u64,
    pub max_connections: u64,
    pub handshakes: u64,
    pub pipes: u64,
    pub shared_buffer_bytes: u64,
    pub envelopes: u64,
    pub mail_bytes: u64,
    pub pipes_total: u64,
    pub onward_dials_total: u64,
    pub bytes_total: u64,
    pub turned_away_total: u64,
    pub failed_handshakes_total: u64,
    pub refused_not_admitted_total: u64,
    pub refused_not_there_total: u64,
    pub refused_busy_total: u64,
    pub refused_onward_unreachable_total: u64,
    pub refused_unsupported_total: u64,
}

#[derive(Default)]
pub struct Totals {
    pub pipes: AtomicU64,
    pub onward_dials: AtomicU64,
    pub bytes: AtomicU64,
    pub envelopes: AtomicU64,
    pub mail_bytes: AtomicU64,
    /// Connections that were refused because no slot was free.
    pub turned_away: AtomicU64,
    pub failed_handshakes: AtomicU64,
    pub unsupported: AtomicU64,
    not_admitted: AtomicU64,
    not_there: AtomicU64,
    busy: AtomicU64,
    onward_unreachable: AtomicU64,
}

pub fn count(total: &AtomicU64) {
    total.fetch_add(1, Ordering::Relaxed);
}

impl Totals {
    pub fn refusals(&self, reason: Error) -> &AtomicU64 {
        match reason {
            Error::NotAdmitted => &self.not_admitted,
            Error::NotThere => &self.not_there,
            Error::Busy => &self.busy,
            Error::OnwardUnreachable | Error::Unreachable | Error::WrongKey => {
                &self.onward_unreachable
            }
        }
    }
}

impl Counters {
    pub(super) fn of(relay: &Relay) -> Self {
        let totals = &relay.totals;
        let read = |total: &AtomicU64| total.load(Ordering::Relaxed);
        Self {
            uptime_seconds: relay.started.elapsed().as_secs(),
            admitted: relay.admitted.borrow().len() as u64,
            listeners_quic: relay.registry.listeners(Transport::Quic) as u64,
            listeners_tcp: relay.registry.listeners(Transport::Tcp) as u64,
            connections: (relay.limits.connections - relay.connection_slots.available_permits())
                as u64,
            max_connections: relay.limits.connections as u64,
            handshakes: relay.handshakes.total() as u64,
            pipes: relay.key_pipes.total() as u64,
            shared_buffer_bytes: relay.buffers.reserved_bytes(),
            envelopes: read(&totals.envelopes),
            mail_bytes: read(&totals.mail_bytes),
            pipes_total: read(&totals.pipes),
            onward_dials_total: read(&totals.onward_dials),
            bytes_total: read(&totals.bytes),
            turned_away_total: read(&totals.turned_away),
            failed_handshakes_total: read(&totals.failed_handshakes),
            refused_not_admitted_total: read(&totals.not_admitted),
            refused_not_there_total: read(&totals.not_there),
            refused_busy_total: read(&totals.busy),
            refused_onward_unreachable_total: read(&totals.onward_unreachable),
            refused_unsupported_total: read(&totals.unsupported),
        }
    }

    /// Formats the counters in Prometheus's text format, with the same names as in the JSON.
    pub(super) fn metrics(&self) -> String {
        let fields = serde_json::json!(self);
        let lines = fields.as_object().into_iter().flatten().map(|(name, value)| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            format!("# TYPE drawbridge_relay_{name} {kind}\ndrawbridge_relay_{name} {value}\n")
        });
        lines.collect()
    }
}
