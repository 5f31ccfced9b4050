//! One decision, as the ledger keeps it and the page shows it.

use drawbridge_gate::Review;
use drawbridge_model::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Finding, Reasoning, Verdict};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LedgerEntry {
    pub at: Timestamp,
    /// The client's own name for it.
    pub tool: String,
    /// The command, the paths, the URL or the arguments.
    pub action: String,
    pub cwd: String,
    pub verdict: Verdict,
    /// For a hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<HoldOutcome>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    pub reasoning: Reasoning,
    /// What its `code.gate` finding stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<Review>,
    /// It is the check after a write, and no action.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub written: bool,
}

/// What became of a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HoldOutcome {
    /// The client's own prompt decides.
    Asked,
    /// By a touch.
    Released,
    Refused,
    Expired,
    /// The agent stopped waiting.
    Withdrawn,
    /// There was no node, or it had too many cards.
    NoCard,
}

impl HoldOutcome {
    /// The person was shown a card, and did not approve it.
    pub fn is_denial(self) -> bool {
        matches!(self, Self::Refused | Self::Expired | Self::Withdrawn)
    }
}
