//! Finds what a task changed in its copy, by comparing that with the snapshot of its base.

use std::collections::BTreeMap;
use std::io::{self, Read};

use anyhow::Context;
use cap_std::fs::Dir;
use drawbridge_model::{FileChange, Patch, PatchRevision, TaskChanges};

use super::base::Base;
use super::changes::{BudgetedHasher, list_changes};
use super::checkout::{WORK, open};
use super::disk::{self, Mode};
use super::ignored::{self, IgnoredGroup};
use super::links::Links;
use super::patch::read_checked;
use super::path::TreePath;
use super::review::PatchBuilder;
use super::scope::WorktreeScope;
use super::snapshot::Snapshot;
use super::walk::{self, FileKind, FileState, TreeListing, Walk};
use super::{Worktree, shrink};

pub struct Tree {
    pub root: Dir,
    pub listing: TreeListing,
}

/// Lists the changes and writes the patch. With a revision, the ignored files that it includes
/// count too, and the patch is written next to the first one.
pub fn survey(worktree: &Worktree, revision: Option<PatchRevision>) -> anyhow::Result<TaskChanges> {
    let Some(mut base) = Base::load(worktree)? else { return Ok(TaskChanges::default()) };
    shrink::restore(worktree, &base)?;
    let location = format!("The task's copy is in {}", worktree.work().display());
    let unlisted = || format!("{location}, but what it changed cannot be listed");
    if let Some(revision) = &revision {
        include(worktree, &revision.included, &mut base.scope)?;
    }
    let (mut work, ignored) =
        Tree::list(open(worktree, WORK)?, &mut base.scope).with_context(unlisted)?;
    if base.origin.is_some() {
        work.listing.remove(&TreePath(b".git".into()));
    }
    let snapshot = Snapshot::open(&worktree.store, &base.files)?;
    let listing = snapshot.listing();
    let changed = compare(&snapshot, &listing, &work);
    let ignored = ignored::describe(&ignored, &work.root);

    let mut hasher = BudgetedHasher::new(&work.root);
    let mut changes = list_changes(changed.iter().map(|(path, &change)| {
        (path, change, work.listing.get(path).and_then(|entry| hasher.hash(path, entry)))
    }));
    (changes.base, changes.had_uncommitted_work) = (base.commit(), base.has_uncommitted_work());
    let to_include = ignored.iter().filter(|group| !group.is_generated);
    changes.changes_left_out = changed.len() + to_include.map(|group| group.files).sum::<usize>();
    if changes.changes_left_out == 0 && revision.is_none() {
        return Ok(changes);
    }
    let original = revision.as_ref().map(|_| worktree.open_original(&base.root)).transpose()?;
    let (snapshot, scope, prefix) = (&snapshot, &base.scope, base.prefix());
    let review = PatchBuilder { snapshot, base: &listing, prefix, work: &work, scope, original };
    match review.patch(&changed, ignored, revision) {
        Ok((patch, bytes, rewritten)) => {
            // The same patch may be on its way to the asker, and a transfer notices a new file.
            let file = worktree.file_named_by(&patch.sha256);
            if read_checked(&file, &patch.sha256).is_err() {
                disk::replace(&file, |file| file.write_all(&bytes))?;
            }
            changes.changes_left_out -= patch.files;
            changes.patch = Some(Patch { base: base.commit(), ..patch });
            changes.rewritten = rewritten;
        }
        Err(cause) => changes.no_patch = Some(format!("{cause:#} {location}.")),
    }
    Ok(changes)
}

/// Includes the groups one at a time, since each can uncover more ignored files.
fn include(worktree: &Worktree, names: &[String], scope: &mut WorktreeScope) -> anyhow::Result<()> {
    for name in names {
        let (_, groups) = Tree::list(open(worktree, WORK)?, scope)?;
        let group = groups.into_iter().find(|group| group.name() == *name);
        group.context("The task's copy has no such ignored files.")?.include_in(scope);
    }
    Ok(())
}

impl Tree {
    pub fn list(root: Dir, scope: &mut WorktreeScope) -> anyhow::Result<(Self, Vec<IgnoredGroup>)> {
        let walk = Walk { scope, load_rules_from: None, in_place: false };
        let (listing, ignored) = walk.run_with_ignored_paths(&root)?;
        Ok((Self { root, listing }, ignored::groups(ignored, scope)))
    }
}

/// Returns the paths at which the copy differs from the base.
pub fn compare(
    snapshot: &Snapshot,
    base: &TreeListing,
    work: &Tree,
) -> BTreeMap<TreePath, FileChange> {
    let written = work.listing.iter().filter_map(|(path, new)| match base.get(path) {
        None => Some((path, walk::change_for_new_path(base, path, new))),
        Some(old) => {
            let is_same = (old.kind, old.bytes) == (new.kind, new.bytes)
                && has_same_content(snapshot, &work.root, path, old).unwrap_or(false);
            (!is_same).then_some((path, FileChange::Modified))
        }
    });
    let deleted = walk::deleted(base, &work.listing).map(|path| (path, FileChange::Deleted));
    written.chain(deleted).map(|(path, change)| (path.clone(), change)).collect()
}

/// Compares the content, because the run could have set any modification time. It reads no more
/// than the size of the base file.
fn has_same_content(
    base: &Snapshot,
    work: &Dir,
    path: &TreePath,
    entry: &FileState,
) -> io::Result<bool> {
    if entry.kind == FileKind::Blob(Mode::Link) {
        return Ok(base.target(path)? == work.target(path)?);
    }
    let (mut old, mut new) = (base.reader(path)?, disk::open_file(work, path)?);
    let (mut expected, mut found) = ([0; 32 * 1024], [0; 32 * 1024]);
    loop {
        let read = old.read(&mut expected)?;
        new.read_exact(&mut found[..read])?;
        if read == 0 || expected[..read] != found[..read] {
            return Ok(read == 0);
        }
    }
}
