//! The optional fields of a question or a task: its project, base commit, attachments and thread.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::{MAX_ATTACHMENTS, MAX_BASE_BYTES, MAX_PROJECT_NAME_BYTES};
use super::{Digest, RequestId, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestDetails {
    /// The name of one of the projects that the receiver offers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<Text>,
    /// For a task: the commit, branch or tag to start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Text>,
    /// The earlier request that this one continues.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<RequestId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// What was said before, oldest first. A peer cannot send this: the receiving node takes it from
    /// its own History, so that it is shown and cleared together with the request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<EarlierTurn>,
}

/// A file or folder that is sent as a separate offer, and approved or denied on its request's card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    /// The id of the offer.
    pub id: RequestId,
    /// The digest of its manifest, which ties the request's approval to exactly these files.
    pub digest: Digest,
}

/// One earlier question or task of a thread, and the reply to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EarlierTurn {
    pub asked: Option<Text>,
    pub replied: Option<Text>,
}

impl RequestDetails {
    pub fn is_within_limits(&self) -> bool {
        let mut ids: Vec<_> = self.attachments.iter().map(|attachment| attachment.id).collect();
        ids.sort();
        ids.dedup();
        self.project.as_ref().is_none_or(|name| name.is_plain_within(MAX_PROJECT_NAME_BYTES))
            && self.base.as_ref().is_none_or(|base| is_revision_name(base.as_str()))
            && ids.len() == self.attachments.len()
            && ids.len() <= MAX_ATTACHMENTS
            && self.earlier.is_empty()
    }
}

/// Whether git would read this as the name of a commit, a branch or a tag. That rules out options,
/// ranges, and searches such as `:/message`.
pub fn is_revision_name(name: &str) -> bool {
    let is_allowed =
        |character: char| character.is_alphanumeric() || "._/+-@#~^".contains(character);
    (1..=MAX_BASE_BYTES).contains(&name.len())
        && name.starts_with(|first: char| first.is_alphanumeric() || first == '_')
        && name.chars().all(is_allowed)
        && !name.contains("..")
}

#[cfg(test)]
#[test]
fn a_base_is_never_an_option_a_range_or_a_search() {
    for name in ["main", "origin/feature/next.js", "v1.2.0+build", "HEAD~2", "3f9c2ab", "_wip"] {
        assert!(is_revision_name(name), "{name}");
    }
    for name in ["", "--output=x", "a..b", ":/password", "stash@{0}", "main:.env", "a b", "^main"] {
        assert!(!is_revision_name(name), "{name}");
    }
}
