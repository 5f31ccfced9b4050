//! Where a woken agent's task works, what it changed, and applying that as a patch.
//!
//! Everything here blocks. Whatever a run wrote is hostile input, so no symbolic link is followed.
//! Git's configuration can name programs, so git is never run on a task's copy, and reads the
//! person's repository without its configuration.

mod apply;
mod base;
mod capture;
mod changes;
mod checkout;
mod copy;
mod dependencies;
mod disk;
mod dot_git;
#[cfg(test)]
mod fuzz;
mod git;
mod ignored;
mod in_place;
mod journal;
mod line_endings;
mod links;
mod names;
mod patch;
mod path;
mod received;
mod removal;
mod review;
mod scope;
mod shrink;
mod snapshot;
mod test_files;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod transaction;
mod walk;
mod withheld;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use cap_std::fs::Dir;
use drawbridge_model::{Digest, Patch, PatchRevision, RunFailure, RunFault, TaskChanges};

use self::base::Base;
pub use self::checkout::Checkout;
pub use self::dependencies::built_since;
pub(crate) use self::dependencies::is_build_product;
use self::git::UnknownBase;
pub use self::journal::recover;
pub use self::patch::read_patch;
use self::path::TreePath;
pub use self::received::{AppliedFile, ApplyOutcome, ReceivedPatch};
pub use self::removal::remove;
use self::snapshot::Snapshot;
pub use self::test_files::changes_tests;
pub use self::transaction::Conflict;

/// In format 1, a task's first patch had this name.
const FORMAT_1_PATCH: &str = "changes.patch";

#[derive(Clone, Default)]
pub struct Worktree {
    /// The project's folder.
    pub folder: PathBuf,
    /// Whether the task works in its own copy of the project, rather than in place.
    pub own_copy: bool,
    /// The task's private folder, called its store. It contains the copy, the snapshot of the base
    /// and the patches. A run may see only its [`Checkout::files`].
    pub store: PathBuf,
    /// Whether to copy the project's whole repository, rather than only its folder. This and the
    /// following fields matter only when the copy is made, before the first turn.
    pub whole_repository: bool,
    /// A branch, tag or commit to start from, instead of `HEAD`.
    pub base: Option<String>,
    /// Whether the copy gets the person's uncommitted work. This has no effect if `base` is a
    /// commit other than `HEAD`.
    pub include_uncommitted: bool,
}

impl Worktree {
    /// Call this before each turn. It makes the copy, or restores it after [`Self::shrink`].
    pub fn begin(&self) -> Result<Checkout, RunFailure> {
        let checkout = self.open()?;
        if !self.own_copy {
            in_place::begin(self).map_err(failure)?;
        }
        Ok(checkout)
    }

    /// Like [`Self::begin`], for a run that only reads.
    pub fn open(&self) -> Result<Checkout, RunFailure> {
        self.lay_out(checkout::for_turn).map_err(failure)
    }

    /// A fresh copy with only the base and the patch, for the node's own run of the tests.
    pub fn checkout_for_tests(&self, patch: Option<&Patch>) -> Result<Checkout, RunFailure> {
        self.lay_out(|worktree| checkout::for_tests(worktree, patch)).map_err(failure)
    }

    /// Frees most of the copy's disk space, and loses nothing. No run may be using the copy.
    pub fn shrink(&self) -> anyhow::Result<()> {
        if !self.own_copy || !self.store.try_exists()? {
            return Ok(());
        }
        let _lock = self.lock()?;
        shrink::shrink(self)
    }

    /// Keeps the copy's files complete during `job`, and afterwards shrinks it if it was shrunk.
    pub fn with_files<T>(&self, job: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
        let _lock = self.lock()?;
        let was_shrunk = shrink::is_shrunk(self);
        Base::load(self)?.map(|base| shrink::restore(self, &base)).transpose()?;
        let result = job();
        if was_shrunk && let Err(error) = shrink::shrink(self) {
            tracing::warn!("A task's copy could not be shrunk: {error:#}");
        }
        result
    }

    /// The folder that the task changes: its copy, or the project's folder.
    pub fn work(&self) -> PathBuf {
        if self.own_copy { self.store.join(checkout::WORK) } else { self.folder.clone() }
    }

    /// A file as the task found it, by its path in [`Checkout::files`]. A link is followed if it
    /// stays inside. There is none for a task that works in place.
    pub fn file_at_base(&self, path: &Path) -> Option<Vec<u8>> {
        let base = Base::load(self).ok()??;
        let snapshot = Snapshot::open(&self.store, &base.files).ok()?;
        let path = TreePath::within("".as_ref(), path)?;
        let path = links::resolve(&snapshot, &path).unwrap_or(path);
        let file = snapshot.read(&path).ok()??;
        (file.mode != disk::Mode::Link).then_some(file.bytes)
    }

    /// Records what a task that works in place changed in this turn. Call this once the run's
    /// processes have ended, so that the person's edits between turns are not attributed to the
    /// task.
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

    /// Applies the whole patch, or changes nothing. With a branch, the patch becomes one commit
    /// there with this message, and the person's files stay as they are.
    pub fn apply_at_home(
        &self,
        patch: &Patch,
        branch: Option<&str>,
        message: &str,
    ) -> anyhow::Result<()> {
        let bytes = patch::read_checked(&self.file_of(patch), &patch.sha256)?;
        // A patch without a base is for the project's folder, so it needs no record.
        let base = patch.base.as_ref().map(|_| Base::load(self)).transpose()?.flatten();
        match (branch, &base) {
            (Some(branch), Some(Base { origin: Some(origin), .. })) => {
                apply::to_branch(&bytes, origin, (branch, message), &self.store)
            }
            (Some(_), _) => bail!(
                "The task did not start from a commit, so there is nothing to branch from. Apply \
                 the patch to your files instead."
            ),
            (None, Some(base)) => apply::to_folder(&bytes, &base.prefix(), &base.root, &self.store),
            (None, None) => {
                apply::to_folder(&bytes, &TreePath::default(), &self.folder, &self.store)
            }
        }
    }

    /// The path of a patch's file. Each patch has its own, because an earlier one may still be on
    /// its way to the asker.
    pub fn file_of(&self, patch: &Patch) -> PathBuf {
        let (file, earlier) = (self.file_named_by(&patch.sha256), self.store.join(FORMAT_1_PATCH));
        if !file.exists() && earlier.exists() { earlier } else { file }
    }

    fn file_named_by(&self, sha256: &Digest) -> PathBuf {
        self.store.join(format!("changes-{}.patch", &sha256.to_string()[..16]))
    }

    /// Creates the store and returns the checkout, which `copy` makes unless the task works in
    /// place.
    fn lay_out(
        &self,
        copy: impl FnOnce(&Self) -> anyhow::Result<Checkout>,
    ) -> anyhow::Result<Checkout> {
        drawbridge_platform::create_private_folder(&self.store)
            .context("The task's folder could not be made")?;
        if self.own_copy {
            let _lock = self.lock()?;
            return copy(self);
        }
        if let Some(base) = &self.base {
            bail!(UnknownBase(format!(
                "The task asks to start from {base}, but this project's tasks work in the folder \
                 itself. Let them work in a copy, or have the task sent without a base."
            )));
        }
        self.open_folder()?;
        Ok(Checkout { files: self.work(), real_path: self.work(), ..Checkout::default() })
    }

    fn lock(&self) -> io::Result<File> {
        disk::lock(&self.store.join(checkout::LOCK))
    }

    fn open_folder(&self) -> anyhow::Result<Dir> {
        self.open_original(&self.folder)
    }

    /// Opens the project's folder, or the top of its repository.
    fn open_original(&self, path: &Path) -> anyhow::Result<Dir> {
        let unreadable = || format!("The folder {} cannot be read", path.display());
        let folder = dunce::canonicalize(path).with_context(unreadable)?;
        // A copy would give Drawbridge's private files to the run, and a receipt would list them.
        ensure!(
            !dunce::canonicalize(&self.store)?.starts_with(&folder),
            "{} contains Drawbridge's data folder. Choose a folder that does not.",
            path.display()
        );
        disk::open_root(&folder).with_context(unreadable)
    }
}

fn failure(error: anyhow::Error) -> RunFailure {
    if let Some(unknown) = error.downcast_ref::<UnknownBase>() {
        return RunFault::UnknownBase.because(unknown);
    }
    let is_full = error.chain().filter_map(|cause| cause.downcast_ref()).any(is_disk_full);
    (if is_full { RunFault::DiskFull } else { RunFault::NoFolder }).because(format!("{error:#}"))
}

fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}
