use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Bytes;

/// A request's id. The asker chooses it at random, and it is the same on both computers.
pub type RequestId = Bytes<10>;

/// Where a request stands, seen from this computer.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RequestState {
    Queued,
    WaitingForYou,
    WaitingForThem,
    Delivered,
    Working,
    NeedsInput,
    Done,
    Denied,
    Expired,
    Cancelled,
    Failed,
}

impl RequestState {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Denied | Self::Expired | Self::Cancelled | Self::Failed)
    }
}
