use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Problem;
use super::limits::{MAX_SOURCES, MAX_SOURCES_BYTES, MAX_TEXT_BYTES};

/// A question or an answer. It has no `Display`, and `Debug` hides it, so it cannot slip into a log
/// line or an error.
///
/// Limits are checked where text comes in, not in `Deserialize`: what is stored must always open.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct Text(Arc<str>);

/// The sources of an answer, such as paths and links. Each is one line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sources(Vec<Text>);

/// What the answering node found when it looked up one of an answer's sources.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum SourceCheck {
    /// The file is in a project that is shared with the asker, and it has that line.
    Found {
        /// The project's current commit. A plain folder has none.
        commit: Option<String>,
        /// The file differs from that commit, or is not in it.
        uncommitted: bool,
    },
    /// The file exists, but has fewer lines.
    NoSuchLine,
    /// Nothing that is shared with the asker has that path.
    NotFound,
    /// The source does not name a file.
    #[serde(other)]
    NotChecked,
}

impl SourceCheck {
    pub fn is_within_limits(&self) -> bool {
        !matches!(self, Self::Found { commit: Some(commit), .. } if !is_commit_id(commit))
    }
}

/// Whether this is a whole SHA-1 or SHA-256 object id, and so holds no free text.
pub(super) fn is_commit_id(id: &str) -> bool {
    matches!(id.len(), 40 | 64) && id.bytes().all(|digit| digit.is_ascii_hexdigit())
}

impl Text {
    /// The caller must check the text's limits.
    pub fn from_unchecked(text: String) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn check(&self) -> Result<(), Problem> {
        if self.0.len() > MAX_TEXT_BYTES {
            return Err(Problem::TextTooLong);
        }
        if self.0.trim().is_empty() {
            return Err(Problem::TextEmpty);
        }
        Ok(())
    }

    /// Whether a short text, such as a note with a file, is not blank and fits in `bytes`. It may
    /// have no control characters but tabs and line breaks, so that it fits in one tool result when
    /// escaped.
    pub fn is_plain_within(&self, bytes: usize) -> bool {
        let is_forbidden =
            |character: char| character.is_control() && !"\t\n\r".contains(character);
        self.0.len() <= bytes && !self.0.contains(is_forbidden) && self.check().is_ok()
    }

    pub fn shortened(self, bytes: usize) -> Self {
        match self.0.split_at(self.0.floor_char_boundary(bytes)) {
            (_, "") => self,
            (start, _) => Self(format!("{start}\n[The rest was not kept.]").into()),
        }
    }
}

impl TryFrom<String> for Text {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        let text = Self(text.into());
        text.check().map(|()| text)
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

    pub fn check(&self) -> Result<(), Problem> {
        let lines = || self.iter().map(Text::as_str);
        let fit = self.0.len() <= MAX_SOURCES
            && lines().map(str::len).sum::<usize>() <= MAX_SOURCES_BYTES
            && !lines().any(|line| line.contains(char::is_control));
        fit.then_some(()).ok_or(Problem::BadSources)
    }
}

impl TryFrom<Vec<String>> for Sources {
    type Error = Problem;

    fn try_from(typed: Vec<String>) -> Result<Self, Problem> {
        let lines = typed.iter().map(|line| line.trim()).filter(|line| !line.is_empty());
        let sources = Self(lines.map(|line| Text(line.into())).collect());
        sources.check().map(|()| sources)
    }
}

/// Formats a value as one line of JSON in which nothing can close a surrounding tag, or be read by
/// a client as a mention of a file or a skill.
pub fn as_data(value: &serde_json::Value) -> String {
    let mut line = String::new();
    for character in value.to_string().chars() {
        match character {
            '@' | '$' | '<' | '\u{85}' | '\u{2028}' | '\u{2029}' => {
                line += &format!("\\u{:04x}", u32::from(character));
            }
            _ => line.push(character),
        }
    }
    line
}
