//! What the guard found in an agent's action. These types are stored in cards and in the ledger.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An action that the guard holds, as its card shows it. Nothing in it is shortened or removed.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct HeldAction {
    pub tool: String,
    pub action: String,
    pub detail: String,
    pub cwd: String,
    pub findings: Vec<Finding>,
    pub reasoning: Reasoning,
    pub client: String,
    pub woken: bool,
    pub conversation: String,
    /// What "Always allow this here" would add. Empty if the card does not offer that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<Exception>,
}

/// A rule that does not hold the person's own agent in one project.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exception {
    /// The project's folder.
    pub project: String,
    pub rule: String,
    /// If this is set, the rule still applies to every other program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
}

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
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    #[default]
    Allow,
    /// The action runs, and the agent is told.
    Warn,
    Hold,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// A built-in class, `scope.NAME`, `sensor.NAME`, `sensors.mistake`, `code.gate`, `auditor`,
    /// `denied.earlier`, `snapshot.skipped` or `guard.failed`.
    pub rule: String,
    /// `Allow` if its hold was lifted: by proofs, by an exception, or because nothing is lost.
    pub verdict: Verdict,
    pub reason: String,
    /// What to do instead.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub advice: String,
    /// The part of the action that the finding is about.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub excerpt: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proofs: Vec<RequiredProof>,
}

impl Finding {
    /// The rule that stands for all that the code gate found.
    pub const CODE: &str = "code.gate";
    pub const DENIED_EARLIER: &str = "denied.earlier";
    pub const NO_SNAPSHOT: &str = "snapshot.skipped";

    pub fn new(rule: impl ToString, verdict: Verdict, reason: impl ToString) -> Self {
        Self {
            rule: rule.to_string(),
            verdict,
            reason: reason.to_string(),
            advice: String::new(),
            excerpt: String::new(),
            proofs: Vec::new(),
        }
    }

    /// The finding that holds an action because the guard itself failed.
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
        Self::new(Self::NO_SNAPSHOT, verdict, reason)
    }
}

/// A proof that a class of action requires, and whether it has been provided.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RequiredProof {
    pub kind: ProofKind,
    pub standing: ProofStatus,
    /// What was found, or why that does not count.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProofKind {
    Backup,
    DryRun,
    Snapshot,
    RollbackPlan,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ProofStatus {
    Missing,
    SelfReported,
    Verified,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Reasoning {
    /// This is only a label, and never changes a decision.
    pub source: ReasoningSource,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReasoningSource {
    ProviderTrace,
    Summary,
    Asserted,
    #[default]
    Unavailable,
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.rule, self.reason)?;
        if !self.excerpt.is_empty() {
            write!(f, " At: `{}`.", self.excerpt)?;
        }
        self.proofs.iter().try_for_each(|needed| write!(f, " {needed}"))?;
        if !self.advice.is_empty() {
            write!(f, " {}", self.advice)?;
        }
        Ok(())
    }
}

impl Display for RequiredProof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let standing = match self.standing {
            ProofStatus::Missing => "missing",
            ProofStatus::SelfReported => "self-reported",
            ProofStatus::Verified => "verified",
        };
        write!(f, "Proof {}: {standing}.", self.kind)?;
        if !self.detail.is_empty() {
            write!(f, " {}", self.detail)?;
        }
        Ok(())
    }
}
