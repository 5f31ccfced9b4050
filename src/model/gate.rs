//! The person's settings for the code gate. They are in `guard/` for their own agent, and in the
//! vault for a woken one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Auditor, Bytes, Timestamp};

/// Identifies a finding. It stays the same when lines move, as long as the file's name and the
/// flagged code do not change.
pub type FindingId = Bytes<6>;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EngineName {
    Secrets,
    Syntax,
    Rules,
    Taint,
    Eslint,
    Tsc,
    Pyright,
    Ruff,
    Semgrep,
    Critic,
}

impl EngineName {
    /// Whether this engine's rules can be made less strict in one project. A secret or a syntax
    /// error is as bad in one project as in any other.
    pub fn can_be_lowered(self) -> bool {
        !matches!(self, Self::Secrets | Self::Syntax)
    }

    pub fn is_built_in(self) -> bool {
        matches!(self, Self::Secrets | Self::Syntax | Self::Rules | Self::Taint)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateSettings {
    pub engines: Engines,
    pub suppressed: Vec<Suppression>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lowered: Vec<ProjectRule>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub critic: Option<CriticSettings>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CriticSettings {
    pub model: Auditor,
    /// A second model. If one is set, a fault counts only if this model finds it too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub second_model: Option<Auditor>,
    /// How long the review of an edit may take.
    #[serde(default = "CriticSettings::default_seconds")]
    pub seconds: u64,
}

/// One of the gate's rules, in one project.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectRule {
    /// The project's folder.
    pub project: String,
    pub rule: String,
}

/// Each engine's setting is a program's full path, or `off`. If it is not set, the gate searches
/// for the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Engines {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eslint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tsc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pyright: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ruff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semgrep: Option<String>,
    /// Full paths, or what Semgrep fetches: a URL, or a name in its registry.
    pub semgrep_rules: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Suppression {
    pub id: FindingId,
    pub reason: String,
    pub at: Timestamp,
    /// The finding's rule and project, if they are known and the rule can be lowered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<ProjectRule>,
}

const MAX_REASON_CHARS: usize = 500;
const MAX_SUPPRESSED: usize = 1_000;
const MAX_RULE_BYTES: usize = 4 * 1024;
/// Lowering a rule is offered once this many of its findings are suppressed in one project.
const SUPPRESSIONS_BEFORE_OFFER: usize = 3;
/// The longest that the critic may be given. An agent client gives the hook 60 s after a write, and
/// the engines take up to 5 s of that.
const MAX_CRITIC_SECONDS: u64 = 50;

impl GateSettings {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl CriticSettings {
    /// Validates and normalises what was typed.
    pub fn checked(self) -> Result<Self, String> {
        let model = self.model.checked()?;
        let second_model = self.second_model.map(Auditor::checked).transpose()?;
        if second_model.as_ref() == Some(&model) {
            return Err("The second model is the same as the first. Choose another.".to_owned());
        }
        if !(1..=MAX_CRITIC_SECONDS).contains(&self.seconds) {
            return Err(format!("Give the critic from 1 to {MAX_CRITIC_SECONDS} seconds."));
        }
        Ok(Self { model, second_model, ..self })
    }

    fn default_seconds() -> u64 {
        30
    }
}

impl ProjectRule {
    /// The rules to suggest lowering: those that the person keeps suppressing, and has not lowered.
    pub fn offered(suppressed: &[Suppression], lowered: &[Self]) -> Vec<Self> {
        let mut counts = BTreeMap::new();
        let rules = suppressed.iter().flat_map(|suppression| &suppression.rule);
        let offered = rules.filter(|Self { project, rule }| {
            let count = counts.entry((project.clone(), rule.clone())).or_insert(0);
            *count += 1;
            *count == SUPPRESSIONS_BEFORE_OFFER
        });
        offered.filter(|rule| !lowered.contains(rule)).cloned().collect()
    }

    /// Returns `lowered` with this rule in it. The rule must have been suppressed in this project,
    /// which catches a mistyped rule or the wrong folder.
    pub fn added_to(
        &self,
        lowered: &[Self],
        suppressed: &[Suppression],
    ) -> Result<Vec<Self>, String> {
        if !suppressed.iter().any(|suppression| suppression.rule.as_ref() == Some(self)) {
            return Err(format!(
                "You can lower only a rule that you have suppressed in the same project, and none \
                 of your suppressions is for {} in {}. Rules about secrets and syntax cannot be lowered.",
                self.rule, self.project
            ));
        }
        let list =
            Vec::from_iter(lowered.iter().filter(|other| *other != self).chain([self]).cloned());
        (list.len() <= MAX_SUPPRESSED).then_some(list).ok_or_else(|| {
            format!("Too many rules are lowered (limit: {MAX_SUPPRESSED}). Restore one first.")
        })
    }
}

impl Engines {
    pub const OFF: &str = "off";

    /// The engine's setting: a program's path, or [`Self::OFF`]. `None` if it has none.
    pub fn chosen(&self, engine: EngineName) -> Option<&str> {
        match engine {
            EngineName::Eslint => self.eslint.as_deref(),
            EngineName::Tsc => self.tsc.as_deref(),
            EngineName::Pyright => self.pyright.as_deref(),
            EngineName::Ruff => self.ruff.as_deref(),
            EngineName::Semgrep => self.semgrep.as_deref(),
            EngineName::Critic | EngineName::Taint => None,
            EngineName::Secrets | EngineName::Syntax | EngineName::Rules => None,
        }
    }

    /// Whether Semgrep would fetch this entry of `semgrep_rules` from the network.
    pub fn is_remote(rules: &str) -> bool {
        ["p/", "r/", "https://", "http://"].iter().any(|start| rules.starts_with(start))
    }
}

impl Suppression {
    /// Returns the list with this finding added, replacing any earlier entry for it.
    pub fn added_to(self, list: &[Self]) -> Result<Vec<Self>, String> {
        let Self { id, reason, at, rule } = self;
        let rule = rule
            .filter(|ProjectRule { project, rule }| project.len() + rule.len() <= MAX_RULE_BYTES);
        let reason = reason.trim().to_owned();
        let others = list.iter().filter(|other| other.id != id).cloned();
        if reason.is_empty() || reason.chars().count() > MAX_REASON_CHARS {
            return Err(format!("Give a reason of up to {MAX_REASON_CHARS} characters."));
        }
        let list: Vec<_> = others.chain([Self { id, reason, at, rule }]).collect();
        (list.len() <= MAX_SUPPRESSED).then_some(list).ok_or_else(|| {
            format!("Too many findings are suppressed (limit: {MAX_SUPPRESSED}). Remove one first.")
        })
    }
}
