//! One decision, as the ledger keeps it and the page shows it.

use serde::{Deserialize, Serialize};

use crate::gate::Review;
use crate::model::Timestamp;

/// From the mildest to the strictest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    #[default]
    Allow,
    /// It runs, and the agent is told.
    Warn,
    Hold,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// A built-in class, `scope.NAME`, `sensor.NAME`, `sensors.mistake`, `code.gate`, `auditor`,
    /// `denied.earlier`, `snapshot.skipped` or `guard.failed`.
    pub rule: String,
    /// `Allow` if proofs have lifted its hold.
    pub verdict: Verdict,
    pub reason: String,
    /// What to do instead.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub advice: String,
    /// The part of the action that it is about.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub excerpt: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proofs: Vec<Needed>,
}

impl Finding {
    /// The rule that stands for all that the code gate found.
    pub const CODE: &str = "code.gate";
    pub const DENIED_EARLIER: &str = "denied.earlier";

    pub fn new(rule: impl ToString, verdict: Verdict, reason: impl ToString) -> Self {
        let (advice, excerpt, proofs) = Default::default();
        Self {
            rule: rule.to_string(),
            verdict,
            reason: reason.to_string(),
            advice,
            excerpt,
            proofs,
        }
    }

    pub fn failure(cause: impl std::fmt::Display) -> Self {
        let reason = format!("The guard could not do its work: {cause}.");
        Self::new("guard.failed", Verdict::Hold, reason)
    }

    pub fn no_snapshot(
        path: &std::path::Path,
        cause: impl std::fmt::Display,
        verdict: Verdict,
    ) -> Self {
        let reason = format!("No snapshot of {} was kept: {cause}.", path.display());
        Self::new("snapshot.skipped", verdict, reason)
    }
}

/// A proof that a class asks for, and what there is of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Needed {
    pub kind: ProofKind,
    pub standing: Standing,
    /// What was found, or why that does not count.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProofKind {
    Backup,
    DryRun,
    Snapshot,
    RollbackPlan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Missing,
    SelfReported,
    Verified,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    /// The client's own name for it.
    pub tool: String,
    /// The command, the paths, the URL or the arguments.
    pub action: String,
    pub cwd: String,
    pub verdict: Verdict,
    /// For a hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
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
pub enum Outcome {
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

impl Outcome {
    /// The person was shown a card, and did not approve it.
    pub fn is_denial(self) -> bool {
        matches!(self, Self::Refused | Self::Expired | Self::Withdrawn)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reasoning {
    /// Only a label: it never changes a decision.
    pub source: Source,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    ProviderTrace,
    Summary,
    Asserted,
    #[default]
    Unavailable,
}
