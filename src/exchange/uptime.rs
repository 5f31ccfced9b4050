//! The time in which this node was running. Nothing that waits for the person or a peer expires
//! while the computer is off or asleep, since neither could have acted then.

use std::time::Duration;

use drawbridge_model::Timestamp;
use drawbridge_platform::Home;
use drawbridge_store::{ONLY, Row, Table, Vault, VaultError};
use serde::{Deserialize, Serialize};

use crate::Transaction;

/// How often the node records that it is running, while something waits. After a crash, the time that
/// the node was down is therefore overestimated by up to this much.
const RECORD_EVERY: Duration = Duration::from_secs(5 * 60);
/// With more gaps than this the two oldest are merged, which only lets old items wait longer.
const MAX_GAPS: usize = 500;

pub(crate) struct Uptime {
    pub record: Table<UptimeRecord>,
    started: Timestamp,
    /// A gap that has yet to be stored.
    latest_gap: Option<Gap>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct UptimeRecord {
    last_running: Timestamp,
    /// Oldest first.
    gaps: Vec<Gap>,
}

/// A period in which the node was not running.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Gap {
    from: Timestamp,
    to: Timestamp,
}

impl Row for UptimeRecord {
    type Key = &'static str;
    const TABLE: &str = "uptime";

    fn key(&self) -> &'static str {
        ONLY
    }
}

/// Stores that the node is running, but only while something waits.
pub(crate) fn record(tx: &mut Transaction) {
    let requests = tx.requests.iter().filter(|request| request.is_open());
    let cards = tx.checkpoint.cards().map(|card| card.created);
    if let Some(oldest) = requests.map(|request| request.created).chain(cards).min() {
        tx.uptime.record(tx.now, oldest);
    }
}

impl Uptime {
    pub fn load(vault: &Vault, home: &Home, now: Timestamp) -> Result<Self, VaultError> {
        let record = Table::<UptimeRecord>::load(vault)?;
        let last_logged =
            || Some(Timestamp::of(home.audit_log().metadata().ok()?.modified().ok()?));
        let recorded = record.get(ONLY).map(|record| record.last_running);
        let from = recorded.or_else(last_logged).unwrap_or_default();
        Ok(Self { record, started: now, latest_gap: Some(Gap { from, to: now }) })
    }

    pub fn started(&self) -> Timestamp {
        self.started
    }

    pub fn note_sleep(&mut self, from: Timestamp, to: Timestamp) {
        let from = self.latest_gap.filter(|gap| !self.is_stored(gap)).map_or(from, |gap| gap.from);
        self.latest_gap = Some(Gap { from, to });
    }

    /// When `length` of running time will have passed since `start`, if the node keeps running.
    pub fn deadline(&self, start: Timestamp, length: Duration) -> Timestamp {
        let stored = self.record.get(ONLY).into_iter().flat_map(|record| &record.gaps);
        let gaps = stored.chain(self.latest_gap.iter().filter(|gap| !self.is_stored(gap)));
        start + length + gaps.map(|gap| gap.to.since(gap.from.max(start))).sum()
    }

    /// Stores the time and any new gap. `oldest` is when the longest wait began, so gaps before it
    /// are dropped.
    fn record(&mut self, now: Timestamp, oldest: Timestamp) {
        let mut record = self.record.get(ONLY).cloned().unwrap_or_default();
        let new_gap = self.latest_gap.filter(|gap| !self.is_stored(gap));
        if new_gap.is_none() && now.is_within(RECORD_EVERY, record.last_running) {
            return;
        }
        record.gaps.extend(new_gap);
        record.gaps.retain(|gap| gap.to > oldest);
        if record.gaps.len() > MAX_GAPS {
            record.gaps[0].from = record.gaps.remove(0).from;
        }
        self.record.insert(UptimeRecord { last_running: now, ..record });
    }

    fn is_stored(&self, gap: &Gap) -> bool {
        self.record.get(ONLY).is_some_and(|record| record.last_running >= gap.to)
    }
}
