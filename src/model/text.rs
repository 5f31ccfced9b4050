use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Problem;
use super::limits::{MAX_SOURCES, MAX_SOURCES_BYTES, MAX_TEXT_BYTES};

/// A question or an answer: not blank and not too long. It has no `Display`, and `Debug` hides it,
/// so it cannot slip into a log line or an error.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Text(Arc<str>);

/// What an answer rests on, such as paths and links: one line each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Sources(Vec<Text>);

impl Text {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Text {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(Problem::TextTooLong);
        }
        if text.trim().is_empty() {
            return Err(Problem::TextEmpty);
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Text({} bytes)", self.0.len())
    }
}

impl Sources {
    pub fn iter(&self) -> impl Iterator<Item = &Text> {
        self.0.iter()
    }
}

impl TryFrom<Vec<String>> for Sources {
    type Error = Problem;

    fn try_from(mut sources: Vec<String>) -> Result<Self, Problem> {
        sources.retain(|source| !source.trim().is_empty());
        if sources.len() > MAX_SOURCES
            || sources.iter().map(String::len).sum::<usize>() > MAX_SOURCES_BYTES
            || sources.iter().any(|source| source.trim().contains(char::is_control))
        {
            return Err(Problem::BadSources);
        }
        let trimmed = sources.iter().map(|source| source.trim().to_owned().try_into());
        trimmed.collect::<Result<_, _>>().map(Self)
    }
}
