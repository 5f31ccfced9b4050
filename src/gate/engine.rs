//! The interface of an engine, and the report on an engine that gave no result.

use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Draft, EngineName, Hit, SourceFile};

/// The hits in each source, in the order of the sources.
pub type Hits = Result<Vec<Vec<Hit>>, EngineFailure>;

/// One of the gate's checks. An engine gets all the files of a change at once, each with its
/// project, so it may read across files or ask a model. The gate, not the engine, decides what is
/// new, what is suppressed and what blocks.
pub trait Engine: Send + Sync {
    fn name(&self) -> EngineName;

    /// Whether the engine applies to this file.
    fn takes(&self, source: &SourceFile) -> bool;

    /// Everything besides the sources that the result depends on, for use as a cache key. With
    /// `None`, nothing is cached.
    fn context(&self, sources: &[&SourceFile]) -> Option<String>;

    fn examine(&self, sources: &[&SourceFile], deadline: Instant) -> Hits;

    /// Examines both versions of a change at once, for an engine that needs to. With `None`, the
    /// gate calls [`Self::examine`] for each version.
    fn compare(&self, _: &[&Draft], _: Instant) -> Option<Result<Comparison, EngineFailure>> {
        None
    }
}

/// The hits in each draft, and those in the old version of each draft that has one.
#[derive(Default)]
pub struct Comparison {
    pub after: Vec<Vec<Hit>>,
    pub before: Vec<Vec<Hit>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EngineFailure {
    pub state: EngineState,
    /// The explanation, in whole sentences.
    pub detail: String,
}

/// Ordered from the least to the most noteworthy.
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
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EngineState {
    Ran,
    Off,
    Missing,
    /// The engine needs a sandbox that is not available, or would run code that is not allowed to
    /// run.
    Refused,
    Slow,
    Crashed,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EngineReport {
    pub engine: EngineName,
    pub state: EngineState,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

impl EngineState {
    /// What follows an engine's name in a sentence.
    pub fn as_predicate(self) -> &'static str {
        match self {
            Self::Ran => "ran",
            Self::Off => "is turned off",
            Self::Missing => "is not installed",
            Self::Refused => "may not run here",
            Self::Slow => "was too slow",
            Self::Crashed => "failed",
        }
    }
}

impl EngineFailure {
    pub fn new(state: EngineState, detail: impl ToString) -> Self {
        Self { state, detail: super::finding::shown(&detail.to_string(), "") }
    }

    pub fn slow() -> Self {
        Self::new(EngineState::Slow, "")
    }

    pub fn crashed(detail: impl ToString) -> Self {
        Self::new(EngineState::Crashed, detail)
    }
}

impl EngineReport {
    pub fn of(engine: EngineName, failure: Option<&EngineFailure>) -> Self {
        let EngineFailure { state, detail } = failure
            .cloned()
            .unwrap_or(EngineFailure { state: EngineState::Ran, detail: String::new() });
        Self { engine, state, detail }
    }

    /// Whether the engine is available but crashed or timed out.
    pub fn has_failed(&self) -> bool {
        self.state >= EngineState::Slow
    }
}

impl std::fmt::Display for EngineReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let why = self.state.as_predicate();
        let detail = &self.detail;
        f.write_str(format!("{} was skipped: it {why}. {detail}", self.engine).trim_end())
    }
}
