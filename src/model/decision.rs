use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::{MAX_DECISION_BYTES, MAX_DECISION_ITEMS, MAX_TITLE_BYTES};
use super::{Bytes, Problem, Text, Timestamp};

pub type DecisionId = Bytes<10>;

/// What was decided, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub title: Text,
    pub decision: Text,
    pub why: Text,
    #[serde(default)]
    pub alternatives: Vec<Text>,
    #[serde(default)]
    pub sources: Vec<Text>,
    #[serde(default)]
    pub tags: Vec<Text>,
}

/// A decision as it is stored, sent and found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecordedDecision {
    pub id: DecisionId,
    /// The time of the last change, on its owner's clock.
    #[serde(with = "super::time::as_date")]
    #[schemars(with = "String")]
    pub updated: Timestamp,
    #[serde(flatten)]
    pub content: Decision,
}

impl Decision {
    /// Removes blank items and surrounding spaces from what a person or an agent typed, and
    /// validates the result.
    pub fn tidied(self) -> Result<Self, Problem> {
        let tidy = |text: &Text| Text::from_unchecked(text.as_str().trim().replace("\r\n", "\n"));
        let list = |items: &[Text]| {
            items.iter().map(tidy).filter(|item| !item.as_str().is_empty()).collect()
        };
        let tidied = Self {
            title: tidy(&self.title),
            decision: tidy(&self.decision),
            why: tidy(&self.why),
            alternatives: list(&self.alternatives),
            sources: list(&self.sources),
            tags: list(&self.tags),
        };
        tidied.check().map(|()| tidied)
    }

    pub fn check(&self) -> Result<(), Problem> {
        let lists = [&self.alternatives, &self.sources, &self.tags];
        let fault = if self.texts().any(|text| text.as_str().trim().is_empty()) {
            "Give it a title, the decision and the reason.".to_owned()
        } else if self.title.as_str().len() > MAX_TITLE_BYTES {
            format!("The title is too long (limit: {MAX_TITLE_BYTES} bytes). Shorten it.")
        } else if lists.iter().any(|list| list.len() > MAX_DECISION_ITEMS) {
            format!("Give at most {MAX_DECISION_ITEMS} each of alternatives, sources and tags.")
        } else if self.bytes() > MAX_DECISION_BYTES {
            format!(
                "It is too long (limit: {}). Shorten it, and name a file in the sources for the rest.",
                super::Size(MAX_DECISION_BYTES as u64)
            )
        } else if !self.texts().all(|text| text.is_plain_within(MAX_DECISION_BYTES)) {
            "It contains control characters. Remove them.".to_owned()
        } else {
            return Ok(());
        };
        Err(Problem::BadDecision(fault))
    }

    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        let lists = self.alternatives.iter().chain(&self.sources).chain(&self.tags);
        [&self.title, &self.decision, &self.why].into_iter().chain(lists)
    }

    /// The size of the decision as JSON.
    pub fn bytes(&self) -> usize {
        serde_json::to_vec(self).expect("a decision serialises").len()
    }
}
