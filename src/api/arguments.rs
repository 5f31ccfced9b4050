//! Lenient parsing of tool arguments, which models often write loosely.

use std::time::Duration;

use drawbridge_model::limits::MAX_WAIT;
use drawbridge_model::{Problem, RequestId, Text};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    /// How long to wait for the result.
    wait_seconds: Option<f64>,
}

impl Wait {
    pub fn up_to(duration: Duration) -> Self {
        Self { wait_seconds: Some(duration.as_secs_f64()) }
    }

    pub fn duration(&self) -> Duration {
        let seconds = self.wait_seconds.unwrap_or(0.0).min(MAX_WAIT.as_secs_f64());
        Duration::try_from_secs_f64(seconds).unwrap_or_default()
    }
}

pub fn parse_id(typed: &str) -> Result<RequestId, Problem> {
    typed.trim().parse().map_err(|_| Problem::UnknownRequest)
}

/// Treats a blank string as absent, because models often fill an optional argument with one.
pub fn optional_text(typed: Option<String>) -> Result<Option<Text>, Problem> {
    typed.filter(|typed| !typed.trim().is_empty()).map(Text::try_from).transpose()
}

pub fn optional_id(typed: Option<String>) -> Result<Option<RequestId>, Problem> {
    optional_text(typed)?.map(|typed| parse_id(typed.as_str())).transpose()
}

/// Accepts a list or a single string, because models often give one where a list is expected.
pub(crate) fn one_or_many<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of strings")]
    enum Given {
        One(String),
        Many(Option<Vec<String>>),
    }
    Ok(match Given::deserialize(from)? {
        Given::One(only) => Some(vec![only]),
        Given::Many(list) => list,
    })
}
