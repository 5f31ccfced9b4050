//! Frees the disk space of a task that is not running, and restores its copy when it is needed.

use std::collections::BTreeSet;

use anyhow::Context;

use super::base::Base;
use super::checkout::{self, TEST, WORK};
use super::copy::{self, Tree};
use super::path::{TreePath, os_name};
use super::snapshot::Snapshot;
use super::transaction::remove_folder;
use super::{Worktree, disk, dot_git, remove};

/// While this file exists, the copy may lack any file of the base except those that it lists, which
/// the task changed or deleted.
const SHRUNK_MARKER: &str = "shrunk.json";

pub fn is_shrunk(worktree: &Worktree) -> bool {
    worktree.store.join(SHRUNK_MARKER).exists()
}

/// Removes from the copy what can be made again: unchanged files, dependencies and the history.
pub fn shrink(worktree: &Worktree) -> anyhow::Result<()> {
    let Some(mut base) = Base::load(worktree)? else { return Ok(()) };
    remove(&worktree.store.join(TEST))?;
    if !is_shrunk(worktree) {
        remove_unchanged(worktree, &mut base)?;
    }
    dot_git::remove_packs(&worktree.store, &checkout::open(worktree, WORK)?)?;
    Ok(Snapshot::compress(&worktree.store)?)
}

/// Writes back the unchanged files that [`shrink`] removed. Does nothing if the copy is not shrunk.
pub fn restore(worktree: &Worktree, base: &Base) -> anyhow::Result<()> {
    let mark = worktree.store.join(SHRUNK_MARKER);
    let Some(changed) = disk::load::<BTreeSet<TreePath>>(&mark)? else { return Ok(()) };
    let work = checkout::open(worktree, WORK)?;
    // An interrupted attempt may have left a file behind, so remove it first. If a file exists and
    // cannot be removed, shrinking did not remove it either.
    let is_missing = |path: &TreePath| {
        !changed.contains(path)
            && (disk::remove_file(&work, path).is_ok() || disk::metadata(&work, path).is_err())
    };
    Snapshot::open(&worktree.store, &base.files)
        .and_then(|snapshot| snapshot.write_to(&work, is_missing))
        .context("The task's copy could not be restored")?;
    Ok(remove(&mark)?)
}

fn remove_unchanged(worktree: &Worktree, base: &mut Base) -> anyhow::Result<()> {
    let snapshot = Snapshot::open(&worktree.store, &base.files)?;
    let (work, ignored) = Tree::list(checkout::open(worktree, WORK)?, &mut base.scope)?;
    let changed = copy::compare(&snapshot, &snapshot.listing(), &work);
    let (unchanged, kept): (Vec<_>, Vec<_>) = (base.files.keys())
        .partition(|path| work.listing.contains_key(path) && !changed.contains_key(path));
    disk::save(&worktree.store.join(SHRUNK_MARKER), &kept)?;

    let generated = ignored.iter().filter(|group| group.is_generated(&work.root));
    let mut folders = BTreeSet::new();
    for path in generated.flat_map(|group| group.paths()).chain(&base.scope.provided) {
        // This makes sure that there is no link on the way.
        if disk::metadata(&work.root, path).is_ok() {
            remove(&worktree.work().join(os_name(&path.0)?)).ok();
            folders.extend(path.ancestors());
        }
    }
    for path in unchanged {
        disk::remove_file(&work.root, path).ok();
        folders.extend(path.ancestors());
    }
    for folder in folders.iter().rev().filter(|folder| !folder.0.is_empty()) {
        remove_folder(&work.root, folder).ok();
    }
    Ok(())
}
