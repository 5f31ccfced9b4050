//! The guard's answer to a hook, and what the hook prints for it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookAnswer {
    Pass,
    /// The action runs, and the agent and the person see this warning.
    Warn(String),
    /// The person decides at the client's own permission prompt.
    Ask(String),
    /// The action was held, and nobody approved it.
    Held(String),
    Deny(String),
    /// After a write: the agent must fix what it wrote.
    #[serde(rename = "mend")]
    MustFix(String),
    /// After a write: a note for the agent.
    Remark(String),
    /// For the person, at the end of a turn.
    Summary(String),
}

pub struct HookOutput {
    /// The JSON that the hook prints on standard output.
    pub json: Option<Value>,
    /// If there is a refusal, the hook prints it on standard error and exits with status 2.
    pub refusal: Option<String>,
}

impl HookOutput {
    pub(crate) const SILENT: Self = Self { json: None, refusal: None };

    pub(crate) fn json(json: Value) -> Self {
        Self { json: Some(json), refusal: None }
    }
}
