//! How far each transfer is. None of it is stored: after a restart the partial file says.

use std::collections::HashMap;
use std::time::Duration;

use drawbridge_model::network::Transport;
use drawbridge_model::{RequestId, Timestamp};
use serde::Serialize;

use crate::Exchange;
use crate::request::{Request, Stage};

#[derive(Default)]
pub struct Meters {
    meters: HashMap<RequestId, Meter>,
    announced: Timestamp,
}

#[derive(Clone, Copy)]
struct Meter {
    bytes: u64,
    at: Timestamp,
    rate: Option<f64>,
    carrier: Option<Transport>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TransferProgress {
    pub bytes: u64,
    pub total: u64,
    pub percent: u64,
    pub bytes_per_second: u64,
    pub seconds_left: Option<u64>,
    pub carrier: Option<Transport>,
}

/// The rate is an average over about this long.
const SMOOTHING: Duration = Duration::from_secs(2);
/// After this long without a byte, there is no rate to speak of.
const STALL: Duration = Duration::from_secs(5);
const ANNOUNCE_EVERY: Duration = Duration::from_millis(400);

impl Meters {
    pub fn last_movement(&self, id: RequestId) -> Option<Timestamp> {
        self.meters.get(&id).map(|meter| meter.at)
    }

    pub(super) fn forget(&mut self, id: RequestId) {
        self.meters.remove(&id);
    }

    /// Drops the rates of transfers that have stalled, and says whether there were any.
    pub fn notice_stalls(&mut self, now: Timestamp) -> bool {
        let stalled = self.meters.values_mut().filter(|meter| !now.is_within(STALL, meter.at));
        stalled.filter_map(|meter| meter.rate.take()).count() > 0
    }
}

impl Exchange {
    /// `bytes` have reached the receiver's disk in all. There is no carrier until a pipe is open.
    pub fn record_progress(&mut self, id: RequestId, bytes: u64, carrier: Option<Transport>) {
        let (now, before) = (self.now, self.meters.meters.get(&id).copied());
        let before = before.filter(|before| before.carrier.is_some());
        if before.is_some_and(|before| before.bytes == bytes || before.at == now) {
            return;
        }
        let rate = before.filter(|before| now.is_within(STALL, before.at)).map(|before| {
            let elapsed = now.since(before.at).as_secs_f64();
            let latest = bytes.saturating_sub(before.bytes) as f64 / elapsed;
            let weight = (elapsed / SMOOTHING.as_secs_f64()).min(1.0);
            before.rate.map_or(latest, |rate| rate + (latest - rate) * weight)
        });
        self.meters.meters.insert(id, Meter { bytes, at: now, rate, carrier });
        if before.is_none() || !now.is_within(ANNOUNCE_EVERY, self.meters.announced) {
            (self.meters.announced, self.changed) = (now, true);
        }
    }

    /// `None` too for a transfer from before the last start, until it is known how far that got.
    pub(crate) fn progress_of(&self, request: &Request) -> Option<TransferProgress> {
        let total = request.summary().filter(|_| request.stage == Stage::Moving)?.bytes;
        let meter = self.meters.meters.get(&request.id);
        let is_new = request.updated >= self.uptime.started();
        let bytes = meter.map(|meter| meter.bytes.min(total)).or(is_new.then_some(0))?;
        let rate = meter.and_then(|meter| meter.rate).unwrap_or(0.0) as u64;
        Some(TransferProgress {
            bytes,
            total,
            percent: (bytes as f64 * 100.0 / total.max(1) as f64) as u64,
            bytes_per_second: rate,
            seconds_left: (rate > 0).then(|| (total - bytes).div_ceil(rate)),
            carrier: meter.and_then(|meter| meter.carrier),
        })
    }
}
