//! What is known about the patch that a task left.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, FileSource, RequestId, TestRun};

/// What a task changed in its own copy of a project. The diff itself is in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    pub sha256: Digest,
    pub bytes: u64,
    pub files: usize,
    /// The id of the commit that the patch was made from. A plain folder has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The numbers of lines added and removed.
    pub added: usize,
    pub removed: usize,
    /// Changed paths that configure an agent, a guard or Drawbridge, or that run by themselves.
    pub configuration: Vec<String>,
    /// Sentences that say what was left out of the patch, and why.
    pub refused: Vec<String>,
    /// The code gate found something in the patch that blocks, or could not search all of it for
    /// secrets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocked: bool,
    /// New files that the patch lacks because an ignore rule matches them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<IgnoredFiles>,
    /// Set if this is not the patch that the task's receipt names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<PatchRevision>,
    /// Why the latest attempt to apply the patch failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub apply_failure: Option<String>,
}

/// One ignored file or folder, or all that one rule matches if that is many.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct IgnoredFiles {
    /// The first such path, which identifies the group when the person includes it. A folder's path
    /// ends with a slash.
    pub path: String,
    pub rule: String,
    /// How many more ignored files and folders this stands for.
    pub other_paths: usize,
    /// Counting stops at one more than a patch can hold.
    pub files: usize,
    pub first_files: Vec<String>,
    /// Dependencies, or a tool's cache.
    pub is_generated: bool,
}

/// How a patch was made from the one in the receipt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PatchRevision {
    /// The `path` of each [`IgnoredFiles`] that the person included, in order.
    pub included: Vec<String>,
    /// `None` if the receipt names no patch.
    pub receipt_sha256: Option<Digest>,
}

impl Patch {
    /// A patch with no files exists only to give a card from which ignored files can be included.
    pub fn is_empty(&self) -> bool {
        self.files == 0
    }

    /// The ignored paths that the person added to the patch.
    pub fn included(&self) -> &[String] {
        self.revision.as_ref().map_or(&[], |revision| &revision.included)
    }
}

/// What a task changed, as its receipt lists it.
#[derive(Debug, Default)]
pub struct TaskChanges {
    /// The changed files, sorted. The list includes files that a patch leaves out.
    pub files: Vec<super::ChangedFile>,
    pub files_left_out: usize,
    /// The id of the commit that the task started from. A plain folder has none.
    pub base: Option<String>,
    /// Whether the task started with the owner's uncommitted work on top of `base`.
    pub had_uncommitted_work: bool,
    pub patch: Option<Patch>,
    /// The patch's file, for sending it to the asker.
    pub patch_source: Option<FileSource>,
    pub tests: Option<TestRun>,
    /// Why changes in a copy gave no patch, and where the copy is.
    pub no_patch: Option<String>,
    /// How many files the task changed or created in its copy that no patch has. Dependencies and
    /// caches do not count.
    pub changes_left_out: usize,
    /// The files that the patch writes.
    pub rewritten: Vec<RewrittenFile>,
}

#[derive(Debug)]
pub struct RewrittenFile {
    pub name: String,
    /// The content before and after, or `None` if the limit on kept content was reached.
    pub contents: Option<[Vec<u8>; 2]>,
}

/// The name under which a task's patch is sent to its asker.
pub fn patch_file_name(task: RequestId) -> String {
    format!("task-{task}.patch")
}
