//! Where a woken agent's task works, what it changed, and applying that as a patch.
//!
//! Everything here blocks. Whatever a run wrote is hostile input, so no symbolic link is followed.
//! Git's configuration can name programs, so git is never run on a task's copy. It only lists the
//! wake folder's tracked files before the first turn, without that repository's configuration.

mod apply;
mod changes;
mod copy;
mod disk;
#[cfg(test)]
mod fuzz;
mod ignored;
mod in_place;
mod journal;
mod links;
mod names;
mod patch;
mod path;
mod removal;
mod review;
mod scope;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod transaction;
mod walk;
mod withheld;

use std::path::PathBuf;

use anyhow::{Context, ensure};
pub use apply::apply;
use cap_std::fs::Dir;
use drawbridge_model::{Patch, PatchRevision, TaskChanges};
pub use journal::recover;
pub use patch::read_patch;
pub use removal::remove;

#[derive(Clone)]
pub struct Worktree {
    /// The person's wake folder.
    pub folder: PathBuf,
    pub own_copy: bool,
    /// The task's private folder. The run may see only [`Self::work`] within it.
    pub store: PathBuf,
}

impl Worktree {
    /// Call before each turn. Returns where the run works.
    pub fn begin(&self) -> anyhow::Result<PathBuf> {
        drawbridge_platform::create_private_folder(&self.store)
            .context("The task's folder could not be made")?;
        if self.own_copy { copy::begin(self) } else { in_place::begin(self) }?;
        Ok(self.work())
    }

    pub fn work(&self) -> PathBuf {
        if self.own_copy { self.store.join(copy::WORK) } else { self.folder.clone() }
    }

    /// Call this once the run's processes have ended, so that the person's edits between turns are
    /// not attributed to the task.
    pub fn end_turn(&self) -> anyhow::Result<()> {
        if self.own_copy { Ok(()) } else { in_place::end_turn(self) }
    }

    /// Returns everything that the task changed, over all turns. This ends an open turn and, for a
    /// copy, writes the patch.
    ///
    /// An error means that the changes are unknown, not that there are none.
    pub fn survey(&self) -> anyhow::Result<TaskChanges> {
        if self.own_copy { copy::survey(self, None) } else { in_place::survey(self) }
    }

    /// Makes another patch, which also contains one of the groups of files that `patch` lists as
    /// ignored.
    pub fn include(&self, patch: &Patch, ignored: &str) -> anyhow::Result<TaskChanges> {
        let first = (!patch.is_empty()).then_some(patch.sha256);
        let revision = PatchRevision {
            included: [patch.included(), &[ignored.to_owned()]].concat(),
            receipt_sha256: patch.revision.as_ref().map_or(first, |earlier| earlier.receipt_sha256),
        };
        copy::survey(self, Some(revision))
    }

    /// Each revision gets its own file, because the receipt refers to the first patch.
    pub fn file_of(&self, patch: &Patch) -> PathBuf {
        match patch.revision {
            None => self.patch_file(),
            Some(_) => {
                self.store.join(format!("changes-{}.patch", &patch.sha256.to_string()[..16]))
            }
        }
    }

    fn patch_file(&self) -> PathBuf {
        self.store.join("changes.patch")
    }

    fn open_folder(&self) -> anyhow::Result<Dir> {
        let unreadable = || format!("The wake folder {} cannot be read", self.folder.display());
        let folder = dunce::canonicalize(&self.folder).with_context(unreadable)?;
        // A copy would give Drawbridge's private files to the run, and a receipt would list them.
        ensure!(
            !dunce::canonicalize(&self.store)?.starts_with(&folder),
            "The wake folder contains Drawbridge's data folder. Choose a wake folder that does not."
        );
        disk::open_root(&folder).with_context(unreadable)
    }
}
