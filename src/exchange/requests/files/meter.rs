//! How far each transfer has got. None of this is stored: after a restart, the partial file tells.

use std::collections::HashMap;
use std::time::Duration;

use drawbridge_model::network::Transport;
use drawbridge_model::{RequestId, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

/// The rate is an average over about this long.
const SMOOTHING: Duration = Duration::from_secs(2);
/// After this long without a byte, a transfer has no rate.
const STALL_TIME: Duration = Duration::from_secs(5);
/// The page hears of progress at most this often.
const ANNOUNCE_EVERY: Duration = Duration::from_millis(400);

#[derive(Default)]
pub(super) struct Meters {
    readings: HashMap<RequestId, Reading>,
    announced: Timestamp,
}

#[derive(Clone, Copy)]
struct Reading {
    bytes: u64,
    at: Timestamp,
    bytes_per_second: Option<f64>,
    transport: Option<Transport>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TransferProgress {
    pub bytes: u64,
    pub total: u64,
    pub percent: u64,
    pub bytes_per_second: u64,
    pub seconds_left: Option<u64>,
    #[serde(rename = "carrier")]
    #[schemars(with = "Option<String>")]
    pub transport: Option<Transport>,
}

impl Meters {
    /// Returns whether the page should be told.
    pub fn record(
        &mut self,
        id: RequestId,
        bytes: u64,
        transport: Option<Transport>,
        now: Timestamp,
    ) -> bool {
        let before = self.readings.get(&id).copied().filter(|before| before.transport.is_some());
        if before.is_some_and(|before| before.bytes == bytes || before.at == now) {
            return false;
        }
        let recent = before.filter(|before| now.is_within(STALL_TIME, before.at));
        let bytes_per_second = recent.map(|before| {
            let elapsed = now.since(before.at).as_secs_f64();
            let latest = bytes.saturating_sub(before.bytes) as f64 / elapsed;
            let weight = (elapsed / SMOOTHING.as_secs_f64()).min(1.0);
            before.bytes_per_second.map_or(latest, |rate| rate + (latest - rate) * weight)
        });
        self.readings.insert(id, Reading { bytes, at: now, bytes_per_second, transport });
        let is_due = before.is_none() || !now.is_within(ANNOUNCE_EVERY, self.announced);
        if is_due {
            self.announced = now;
        }
        is_due
    }

    /// How far a transfer has got. One that `is_new` starts at zero. For one from before the last
    /// restart, this is `None` until its first reading.
    pub fn progress(&self, id: RequestId, total: u64, is_new: bool) -> Option<TransferProgress> {
        let reading = self.readings.get(&id);
        let bytes = reading.map(|reading| reading.bytes.min(total)).or(is_new.then_some(0))?;
        let rate = reading.and_then(|reading| reading.bytes_per_second).unwrap_or(0.0) as u64;
        Some(TransferProgress {
            bytes,
            total,
            percent: (bytes as f64 * 100.0 / total.max(1) as f64) as u64,
            bytes_per_second: rate,
            seconds_left: (rate > 0).then(|| (total - bytes).div_ceil(rate)),
            transport: reading.and_then(|reading| reading.transport),
        })
    }

    pub fn last_movement(&self, id: RequestId) -> Option<Timestamp> {
        self.readings.get(&id).map(|reading| reading.at)
    }

    pub fn forget(&mut self, id: RequestId) {
        self.readings.remove(&id);
    }

    /// Drops the rates of transfers that have stalled, and returns whether there were any.
    pub fn notice_stalls(&mut self, now: Timestamp) -> bool {
        let stalled =
            self.readings.values_mut().filter(|reading| !now.is_within(STALL_TIME, reading.at));
        stalled.filter_map(|reading| reading.bytes_per_second.take()).count() > 0
    }
}
