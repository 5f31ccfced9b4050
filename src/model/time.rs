use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Milliseconds since 1970 on this computer's clock. A peer's clock is never used.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[schemars(with = "u64", inline)]
pub struct Timestamp(u64);

impl Timestamp {
    pub fn now() -> Self {
        Self::of(SystemTime::now())
    }

    pub fn of(time: SystemTime) -> Self {
        Self(0) + time.duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    pub fn millis(self) -> u64 {
        self.0
    }

    /// The time since `earlier`. It is zero when `earlier` lies ahead, as it does after the clock
    /// was set back.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// Whether this time is less than `length` after `start`. A time before `start` is not, so that
    /// setting the clock back ends a window early, not late.
    pub fn is_within(self, length: Duration, start: Self) -> bool {
        (start..start + length).contains(&self)
    }
}

impl std::ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = jiff::Timestamp::from_millisecond(self.0.cast_signed()).unwrap_or_default();
        write!(f, "{time:.3}")
    }
}

/// For `#[serde(with)]` on times that people read. It accepts only the exact format that it writes.
pub(super) mod as_date {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Timestamp;

    pub fn serialize<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(time)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Timestamp, D::Error> {
        let written = String::deserialize(from)?;
        let time = written.parse::<jiff::Timestamp>().ok();
        let time = time.map(|time| Timestamp(time.as_millisecond().cast_unsigned()));
        time.filter(|time| time.to_string() == written)
            .ok_or_else(|| Error::custom("expected a time such as 2026-01-31T09:30:00.000Z"))
    }
}
