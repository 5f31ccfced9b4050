//! What is known about the patch that a task left.

use serde::{Deserialize, Serialize};

use super::Digest;

/// What a task changed in its own copy of the wake folder. The diff itself is in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    pub sha256: Digest,
    pub bytes: u64,
    pub files: usize,
    /// Lines, as is `removed`.
    pub added: usize,
    pub removed: usize,
    /// Changed paths that configure an agent, a guard or Drawbridge, or that run by themselves.
    pub configuration: Vec<String>,
    /// Sentences that say what was left out of the patch, and why.
    pub refused: Vec<String>,
    /// The code gate found something in it that blocks, or could not search all of it for secrets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocked: bool,
}
