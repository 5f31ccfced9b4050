//! A task that works in a copy of the project. To find its changes, that copy is compared with a
//! second one, the base, which the run cannot reach.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};

use anyhow::{Context, anyhow, ensure};
use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use drawbridge_files::check_room;
use drawbridge_model::limits::{MAX_COPY_BYTES, MIN_FREE_BYTES};
use drawbridge_model::{FileChange, PatchRevision, Size, TaskChanges};

use super::changes::BudgetedHasher;
use super::disk::{self, Mode};
use super::ignored::{self, IgnoredGroup};
use super::path::TreePath;
use super::review::PatchBuilder;
use super::scope::{Withheld, WorktreeScope};
use super::walk::{self, FileKind, FileState, TreeListing, Walk};
use super::{Worktree, remove, withheld};
use crate::worktree::changes::list_changes;

pub const WORK: &str = "work";
const BASE: &str = "base";
/// This file is written last, so its presence also shows that both copies are complete.
const SCOPE: &str = "scope.json";

pub struct Tree {
    pub root: Dir,
    pub listing: TreeListing,
}

pub fn begin(worktree: &Worktree) -> anyhow::Result<()> {
    if !worktree.store.join(SCOPE).try_exists()? {
        create_copies(worktree).context("The wake folder could not be copied for the task")?;
    }
    open(worktree, WORK).map(drop)
}

/// Lists the changes and writes the patch. With a revision, the ignored files that it includes
/// count too, and the patch is written next to the first one.
pub fn survey(worktree: &Worktree, revision: Option<PatchRevision>) -> anyhow::Result<TaskChanges> {
    let Some(mut scope) = disk::load(&worktree.store.join(SCOPE))? else {
        return Ok(TaskChanges::default());
    };
    let location = format!("The task's copy is in {}", worktree.work().display());
    let unlisted = || format!("{location}, but what it changed cannot be listed");
    match &revision {
        Some(revision) => include(worktree, &revision.included, &mut scope)?,
        None => remove(&worktree.patch_file())?,
    }
    let (base, _) = Tree::list(open(worktree, BASE)?, &mut WorktreeScope::default())?;
    let (work, ignored) = Tree::list(open(worktree, WORK)?, &mut scope).with_context(unlisted)?;
    let changed = compare(&base, &work);
    let ignored = ignored::describe(&ignored, &work.root);

    let mut hasher = BudgetedHasher::new(&work.root);
    let mut changes = list_changes(changed.iter().map(|(path, &change)| {
        (path, change, work.listing.get(path).and_then(|entry| hasher.hash(path, entry)))
    }));
    let has_more_to_include = ignored.iter().any(|files| !files.is_generated);
    if changed.is_empty() && !has_more_to_include && revision.is_none() {
        return Ok(changes);
    }
    let original = revision.as_ref().map(|_| worktree.open_folder()).transpose()?;
    let review = PatchBuilder { base: &base, work: &work, scope: &scope, original };
    match review.patch(&changed, ignored, revision) {
        Ok((patch, bytes, rewritten)) => {
            disk::replace(&worktree.file_of(&patch), |file| file.write_all(&bytes))?;
            (changes.patch, changes.rewritten) = (Some(patch), rewritten);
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
    fn list(root: Dir, scope: &mut WorktreeScope) -> anyhow::Result<(Self, Vec<IgnoredGroup>)> {
        let walk = Walk { scope, load_rules_from: None, in_place: false };
        let (listing, ignored) = walk.run_with_ignored_paths(&root)?;
        Ok((Self { root, listing }, ignored::groups(ignored, scope)))
    }
}

/// Refuses a symbolic link. If a run replaced its copy with one, the next turn would get access to
/// the link's target.
fn open(worktree: &Worktree, name: &str) -> anyhow::Result<Dir> {
    let folder = disk::open_root(&worktree.store)?.open_dir_nofollow(name);
    folder.context("The task's copy is gone, or is no longer a folder")
}

fn create_copies(worktree: &Worktree) -> anyhow::Result<()> {
    let original = worktree.open_folder()?;
    let mut scope = WorktreeScope::default();
    let walk = Walk { scope: &mut scope, load_rules_from: Some(&worktree.folder), in_place: false };
    let mut listing = walk.run(&original)?;
    withheld::remove_from_listing(&worktree.folder, &mut listing, &mut scope)?;
    // Creating a symbolic link on Windows needs a special privilege.
    listing.retain(|_, entry| match entry.kind {
        FileKind::Blob(mode) => cfg!(unix) || mode != Mode::Link,
        _ => false,
    });
    let bytes = listing.values().map(|entry| entry.bytes).fold(0, u64::saturating_add);
    ensure!(
        bytes <= MAX_COPY_BYTES,
        "It contains {}, but the limit for a copy is {}. Have git ignore the large files, or let \
         tasks work in the folder itself.",
        Size(bytes),
        Size(MAX_COPY_BYTES)
    );
    let [base, work] = [BASE, WORK].map(|name| {
        remove(&worktree.store.join(name))?;
        std::fs::create_dir(worktree.store.join(name))?;
        open(worktree, name)
    });
    let (base, work) = (base?, work?);
    check_room(&worktree.store, 2 * bytes, 2 * listing.len()).map_err(|_| {
        anyhow!(
            "It needs {} of free space on this disk. Free some space.",
            Size(2 * bytes + MIN_FREE_BYTES)
        )
    })?;
    for siblings in by_folder(&listing) {
        let first = siblings[0].0;
        let Some(original) = readable(disk::open_parent(&original, first))? else { continue };
        let (base, work) = (disk::create_parent(&base, first)?, disk::create_parent(&work, first)?);
        for (path, entry) in siblings {
            let name = TreePath(path.name().into());
            // The work copy is made from the base, so the two match even if the person is editing.
            let copied = copy(&original, &base, &name, entry)
                .and_then(|()| copy(&base, &work, &name, entry));
            match copied.as_ref().map_err(io::Error::kind) {
                Err(ErrorKind::NotFound) => {}
                Err(ErrorKind::PermissionDenied) => {
                    scope.withheld.insert(path.clone(), Withheld::Unreadable);
                }
                _ => copied.with_context(|| format!("{path} could not be copied"))?,
            }
        }
    }
    Ok(disk::save(&worktree.store.join(SCOPE), &scope)?)
}

/// Groups the files by folder, so that each folder is opened only once.
fn by_folder(listing: &TreeListing) -> impl Iterator<Item = Vec<(&TreePath, &FileState)>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for (path, entry) in listing {
        folders.entry(path.parent()).or_default().push((path, entry));
    }
    folders.into_values()
}

/// Returns `None` for something that no longer exists, or that the person cannot read either.
fn readable<T>(opened: io::Result<T>) -> io::Result<Option<T>> {
    match opened.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(None),
        _ => opened.map(Some),
    }
}

fn copy(from: &Dir, to: &Dir, path: &TreePath, entry: &FileState) -> io::Result<()> {
    let FileKind::Blob(mode) = entry.kind else { return Ok(()) };
    if mode == Mode::Link {
        return disk::create_link(to, path, &disk::read_link(from, path)?);
    }
    let source = disk::open_file(from, path)?;
    let metadata = source.metadata()?;
    let mut file = disk::create_file(to, path, if mode == Mode::Plain { 0o666 } else { 0o777 })?;
    io::copy(&mut source.take(metadata.len().min(MAX_COPY_BYTES)), &mut file)?;
    // Build tools compare these times.
    file.set_modified(metadata.modified()?)
}

fn compare(base: &Tree, work: &Tree) -> BTreeMap<TreePath, FileChange> {
    let written = work.listing.iter().filter_map(|(path, new)| match base.listing.get(path) {
        None => Some((path, walk::change_for_new_path(&base.listing, path, new))),
        Some(old) => {
            let is_same = (old.kind, old.bytes) == (new.kind, new.bytes)
                && has_same_content(&base.root, &work.root, path, old).unwrap_or(false);
            (!is_same).then_some((path, FileChange::Modified))
        }
    });
    let deleted =
        walk::deleted(&base.listing, &work.listing).map(|path| (path, FileChange::Deleted));
    written.chain(deleted).map(|(path, change)| (path.clone(), change)).collect()
}

/// Compares the content, because the run could have set any modification time. It reads no more
/// than the size of the base file.
fn has_same_content(
    base: &Dir,
    work: &Dir,
    path: &TreePath,
    entry: &FileState,
) -> io::Result<bool> {
    if entry.kind == FileKind::Blob(Mode::Link) {
        return Ok(disk::read_link(base, path)? == disk::read_link(work, path)?);
    }
    let (mut old, mut new) = (disk::open_file(base, path)?, disk::open_file(work, path)?);
    let (mut expected, mut found) = ([0; 32 * 1024], [0; 32 * 1024]);
    loop {
        let read = old.read(&mut expected)?;
        new.read_exact(&mut found[..read])?;
        if read == 0 || expected[..read] != found[..read] {
            return Ok(read == 0);
        }
    }
}
