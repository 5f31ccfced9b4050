//! The person's settings for the code gate. They are in `guard/` for their own agent, and in the
//! vault for a woken one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bytes, Timestamp};

/// Stays the same when lines move, as long as the file's name and the flagged code do not change.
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
    Eslint,
    Tsc,
    Pyright,
    Ruff,
    Semgrep,
}

impl EngineName {
    pub fn is_built_in(self) -> bool {
        matches!(self, Self::Secrets | Self::Syntax | Self::Rules)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateSettings {
    pub engines: Engines,
    pub suppressed: Vec<Suppression>,
}

/// Each is a program's full path, or `off`. Without one, the program is looked for.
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
}

const MAX_REASON_CHARS: usize = 500;
const MAX_SUPPRESSED: usize = 1_000;

impl GateSettings {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Engines {
    pub const OFF: &str = "off";

    pub fn chosen(&self, engine: EngineName) -> Option<&str> {
        match engine {
            EngineName::Eslint => self.eslint.as_deref(),
            EngineName::Tsc => self.tsc.as_deref(),
            EngineName::Pyright => self.pyright.as_deref(),
            EngineName::Ruff => self.ruff.as_deref(),
            EngineName::Semgrep => self.semgrep.as_deref(),
            EngineName::Secrets | EngineName::Syntax | EngineName::Rules => None,
        }
    }

    pub fn is_remote(rules: &str) -> bool {
        ["p/", "r/", "https://", "http://"].iter().any(|start| rules.starts_with(start))
    }
}

impl Suppression {
    /// Returns the list with this finding added, replacing any earlier entry for it.
    pub fn added_to(
        list: &[Self],
        id: FindingId,
        reason: &str,
        at: Timestamp,
    ) -> Result<Vec<Self>, String> {
        let reason = reason.trim().to_owned();
        let others = list.iter().filter(|other| other.id != id).cloned();
        if reason.is_empty() || reason.chars().count() > MAX_REASON_CHARS {
            return Err(format!("Give a reason of up to {MAX_REASON_CHARS} characters."));
        }
        let list: Vec<_> = others.chain([Self { id, reason, at }]).collect();
        (list.len() <= MAX_SUPPRESSED).then_some(list).ok_or_else(|| {
            format!("Too many findings are suppressed (limit: {MAX_SUPPRESSED}). Remove one first.")
        })
    }
}
