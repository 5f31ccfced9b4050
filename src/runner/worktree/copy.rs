//! A task that works in a copy, which is compared with a second copy that the run cannot reach.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};

use anyhow::{Context, anyhow, ensure};
use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use drawbridge_files::check_room;
use drawbridge_model::limits::{MAX_COPY_BYTES, MIN_FREE_BYTES};
use drawbridge_model::{FileChange, PatchRevision, Size, TaskChanges};

use super::changes::Hasher;
use super::disk::{self, Mode};
use super::ignored::{self, Group};
use super::path::TreePath;
use super::review::Review;
use super::scope::{Withheld, WorktreeScope};
use super::walk::{self, Entry, Kind, Listing, Walk};
use super::{Worktree, remove, withheld};
use crate::worktree::changes::list_changes;

pub const WORK: &str = "work";
const BASE: &str = "base";
/// Written last, so it also says that both copies are whole.
const SCOPE: &str = "scope.json";

pub struct Tree {
    pub root: Dir,
    pub listing: Listing,
}

pub fn begin(place: &Worktree) -> anyhow::Result<()> {
    if !place.store.join(SCOPE).try_exists()? {
        make(place).context("The wake folder could not be copied for the task")?;
    }
    open(place, WORK).map(drop)
}

/// With a revision, its ignored files count too, and the patch is written beside the first.
pub fn survey(place: &Worktree, revision: Option<PatchRevision>) -> anyhow::Result<TaskChanges> {
    let Some(mut scope) = disk::load(&place.store.join(SCOPE))? else {
        return Ok(TaskChanges::default());
    };
    let whereabouts = format!("The task's copy is in {}", place.work().display());
    let unlisted = || format!("{whereabouts}, but what it changed cannot be listed");
    match &revision {
        Some(revision) => include(place, &revision.included, &mut scope)?,
        None => remove(&place.patch_file())?,
    }
    let (base, _) = Tree::list(open(place, BASE)?, &mut WorktreeScope::default())?;
    let (work, ignored) = Tree::list(open(place, WORK)?, &mut scope).with_context(unlisted)?;
    let changed = compare(&base, &work);
    let ignored = ignored::describe(&ignored, &work.root);

    let mut hasher = Hasher::new(&work.root);
    let mut changes = list_changes(changed.iter().map(|(path, &change)| {
        (path, change, work.listing.get(path).and_then(|entry| hasher.hash(path, entry)))
    }));
    let has_more_to_include = ignored.iter().any(|files| !files.is_generated);
    if changed.is_empty() && !has_more_to_include && revision.is_none() {
        return Ok(changes);
    }
    let original = revision.as_ref().map(|_| place.open_folder()).transpose()?;
    let review = Review { base: &base, work: &work, scope: &scope, original };
    match review.patch(&changed, ignored, revision) {
        Ok((patch, bytes, rewritten)) => {
            disk::replace(&place.file_of(&patch), |file| file.write_all(&bytes))?;
            (changes.patch, changes.rewritten) = (Some(patch), rewritten);
        }
        Err(cause) => changes.no_patch = Some(format!("{cause:#} {whereabouts}.")),
    }
    Ok(changes)
}

/// One by one, since each can bring more ignored files to light.
fn include(place: &Worktree, names: &[String], scope: &mut WorktreeScope) -> anyhow::Result<()> {
    for name in names {
        let (_, groups) = Tree::list(open(place, WORK)?, scope)?;
        let group = groups.into_iter().find(|group| group.name() == *name);
        group.context("The task's copy has no such ignored files.")?.include_in(scope);
    }
    Ok(())
}

impl Tree {
    fn list(root: Dir, scope: &mut WorktreeScope) -> anyhow::Result<(Self, Vec<Group>)> {
        let walk = Walk { scope, learn_from: None, in_place: false };
        let (listing, ignored) = walk.run_noting_ignored(&root)?;
        Ok((Self { root, listing }, ignored::groups(ignored, scope)))
    }
}

/// Had a run put a link in its copy's place, the next turn would be let into what that points to.
fn open(place: &Worktree, name: &str) -> anyhow::Result<Dir> {
    let folder = disk::open_root(&place.store)?.open_dir_nofollow(name);
    folder.context("The task's copy is gone, or is no longer a folder")
}

fn make(place: &Worktree) -> anyhow::Result<()> {
    let (original, mut scope) = (place.open_folder()?, WorktreeScope::default());
    let walk = Walk { scope: &mut scope, learn_from: Some(&place.folder), in_place: false };
    let mut listing = walk.run(&original)?;
    withheld::take_out(&place.folder, &mut listing, &mut scope)?;
    // Making a link on Windows takes a privilege.
    listing.retain(|_, entry| match entry.kind {
        Kind::Blob(mode) => cfg!(unix) || mode != Mode::Link,
        _ => false,
    });
    let bytes = listing.values().map(|entry| entry.bytes).fold(0, u64::saturating_add);
    ensure!(
        bytes <= MAX_COPY_BYTES,
        "It holds {}, and a copy at most {}. Have git ignore the large files, or let tasks work \
         in the folder itself.",
        Size(bytes),
        Size(MAX_COPY_BYTES)
    );
    let [base, work] = [BASE, WORK].map(|name| {
        remove(&place.store.join(name))?;
        std::fs::create_dir(place.store.join(name))?;
        open(place, name)
    });
    let (base, work) = (base?, work?);
    check_room(&place.store, 2 * bytes, 2 * listing.len()).map_err(|_| {
        anyhow!("It needs {} free on this disk. Make room.", Size(2 * bytes + MIN_FREE_BYTES))
    })?;
    for neighbours in by_folder(&listing) {
        let first = neighbours[0].0;
        let Some(original) = readable(disk::open_parent(&original, first))? else { continue };
        let (base, work) = (disk::create_parent(&base, first)?, disk::create_parent(&work, first)?);
        for (path, entry) in neighbours {
            let name = TreePath(path.name().into());
            // The second is made from the first, so they agree even while the person edits.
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
    Ok(disk::save(&place.store.join(SCOPE), &scope)?)
}

/// So that a folder is opened once, and not for each file in it.
fn by_folder(listing: &Listing) -> impl Iterator<Item = Vec<(&TreePath, &Entry)>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for (path, entry) in listing {
        folders.entry(path.parent()).or_default().push((path, entry));
    }
    folders.into_values()
}

/// `None` for what is gone, or what the person cannot read either.
fn readable<T>(opened: io::Result<T>) -> io::Result<Option<T>> {
    match opened.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(None),
        _ => opened.map(Some),
    }
}

fn copy(from: &Dir, to: &Dir, path: &TreePath, entry: &Entry) -> io::Result<()> {
    let Kind::Blob(mode) = entry.kind else { return Ok(()) };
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
        None => Some((path, walk::arrival(&base.listing, path, new))),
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

/// Reads no more than was copied, and so trusts no time that the run could have set.
fn has_same_content(base: &Dir, work: &Dir, path: &TreePath, entry: &Entry) -> io::Result<bool> {
    if entry.kind == Kind::Blob(Mode::Link) {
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
