//! Applies a patch on the computer where it was made: to the person's folder, or as a new branch.

use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use cap_std::fs::Dir;
use drawbridge_model::limits::{MAX_PATCH_BYTES, MAX_PATCHED_BYTES};

use super::base::Origin;
use super::disk::{self, Blob, Mode};
use super::git::{self, CommitFiles, Repository};
use super::patch::edit;
use super::path::TreePath;
use super::transaction::{self, FileUpdate, Plan, conflict, refusal};
use super::{journal, links};

/// Checks each planned update, and their total size.
#[derive(Default)]
pub struct Planner {
    pub plan: Plan,
    bytes: u64,
}

/// Applies the whole patch, or changes nothing. `folder` stands for `prefix` in the patch's paths.
pub fn to_folder(
    patch: &[u8],
    prefix: &TreePath,
    folder: &Path,
    journal_folder: &Path,
) -> anyhow::Result<()> {
    journal::recover(journal_folder)?;
    let root = disk::open_root(folder)
        .with_context(|| format!("The folder {} cannot be opened", folder.display()))?;
    let plan = plan(&root, patch, prefix)?;
    transaction::execute(folder, &root, &plan, &journal_folder.join(journal::FILE))
}

/// Commits the patch on top of its base. The person's files, index and `HEAD` stay as they are.
pub fn to_branch(
    patch: &[u8],
    origin: &Origin,
    (branch, message): (&str, &str),
    store_folder: &Path,
) -> anyhow::Result<()> {
    ensure!(
        git::is_repository_root(&origin.top),
        "{} is no longer a repository.",
        origin.top.display()
    );
    let repository = Repository::open(&origin.top, store_folder)?;
    ensure!(
        repository.has_commit(&origin.commit)?,
        "The repository no longer has commit {}, which the task started from. Apply the patch to \
         your files instead.",
        origin.commit
    );
    let mut base = CommitFiles::list(&repository, &origin.commit, &origin.prefix)?;
    let mut planner = Planner::default();
    for (path, edit) in edit::parse(patch, &origin.prefix)? {
        ensure!(
            !base.is_in_submodule(&path),
            "{path} is in a submodule, so a branch cannot have it. Apply the patch to your files \
             instead."
        );
        let old = base.read(&path)?;
        let new = edit.apply(&path, old.as_ref()).ok().with_context(|| {
            format!(
                "The change to {path} builds on your uncommitted work, which a new branch would \
                 lack. Apply the patch to your files instead."
            )
        })?;
        planner.add(path, old, new)?;
    }
    repository.commit_to_new_branch(branch, &origin.commit, message, |commit| {
        let updates =
            || planner.plan.iter().map(|(path, step)| (origin.prefix.join(&path.0), step));
        for (path, _) in updates().filter(|(_, step)| step.new.is_none()) {
            commit.delete(&path)?;
        }
        for (path, new) in updates().filter_map(|(path, step)| Some((path, step.new.as_ref()?))) {
            commit.write(&path, new.mode, new.bytes.take(new.bytes.len() as u64))?;
        }
        Ok(())
    })
}

/// Computes the result, before anything is written.
pub(super) fn plan(root: &Dir, patch: &[u8], prefix: &TreePath) -> anyhow::Result<Plan> {
    let mut planner = Planner::default();
    for (path, edit) in edit::parse(patch, prefix)? {
        // Whether a new path is free is known only after the patch's deletions.
        let old = if edit.creates() { None } else { Some(read_current(root, &path)?) };
        let new = edit.apply(&path, old.as_ref())?;
        planner.add(path, old, new)?;
    }
    Ok(planner.plan)
}

impl Planner {
    pub fn add(
        &mut self,
        path: TreePath,
        old: Option<Blob>,
        new: Option<Blob>,
    ) -> anyhow::Result<()> {
        if let Some(link) = new.as_ref().filter(|blob| blob.mode == Mode::Link) {
            links::check(&path, &link.bytes).map_err(|why| refusal(&path, why))?;
        }
        self.bytes += old.iter().chain(&new).map(|blob| blob.bytes.len() as u64).sum::<u64>();
        // Allow twice the limit that applied when the patch was made, to leave room for the
        // person's edits.
        ensure!(self.bytes <= 2 * MAX_PATCHED_BYTES, refusal(&path, "the files are too large"));
        self.plan.insert(path, FileUpdate { old, new });
        Ok(())
    }
}

pub fn read_current(root: &Dir, path: &TreePath) -> anyhow::Result<Blob> {
    disk::read_blob(root, path, MAX_PATCH_BYTES).map_err(|error| match error.kind() {
        ErrorKind::NotFound => conflict(path, "it is gone"),
        ErrorKind::PermissionDenied => conflict(path, "it cannot be read"),
        ErrorKind::FileTooLarge => conflict(path, "it has grown too large"),
        _ => conflict(path, "it is no longer a file, or lies behind a link"),
    })
}
