//! One decision, as the ledger keeps it and the page shows it.

use drawbridge_gate::Review;
use drawbridge_model::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, Reasoning, Verdict};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LedgerEntry {
    pub at: Timestamp,
    /// The client's name for the tool.
    pub tool: String,
    /// The command, the paths, the URL or the arguments.
    pub action: String,
    pub cwd: String,
    pub verdict: Verdict,
    /// Set only for a hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<HoldOutcome>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    pub reasoning: Reasoning,
    /// The details behind its `code.gate` finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<Review>,
    /// Whether this records the check after a write, rather than an action.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub written: bool,
    /// The files that it removes and that git cannot give back. Each has a snapshot.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
}

/// How a hold ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HoldOutcome {
    /// The client's own prompt decides.
    Asked,
    /// The person approved it with a touch.
    Released,
    Refused,
    Expired,
    /// The agent stopped waiting.
    Withdrawn,
    /// No card could be created, because the node was not running or had too many.
    NoCard,
}

impl HoldOutcome {
    /// The person was shown a card, and did not approve it.
    pub fn is_denial(self) -> bool {
        matches!(self, Self::Refused | Self::Expired | Self::Withdrawn)
    }
}
