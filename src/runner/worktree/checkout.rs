//! Lays out a task's copy on disk, for a turn or for the node's own run of the tests.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use drawbridge_model::Patch;

use super::base::Base;
use super::dot_git::History;
use super::path::{TreePath, os_name};
use super::scope::Withheld;
use super::snapshot::Snapshot;
use super::{Worktree, apply, capture, dependencies, disk, remove, shrink};
use crate::threads::join;

/// The store's subfolder for the task's copy.
pub const WORK: &str = "work";
/// The store's subfolder for the copy in which the node runs the tests.
pub const TEST: &str = "test";
/// The store's lock file. Unlike the other entries, it is kept when a copy could not be finished.
pub const LOCK: &str = "lock";

/// The files that a run works on, and where it must see them.
#[derive(Clone, Debug, Default)]
pub struct Checkout {
    /// The copy on this computer or, for a task that works in place, the project's folder.
    pub files: PathBuf,
    /// The person's folder that `files` stands for: the project's, or the top of its repository.
    pub real_path: PathBuf,
    /// The project's folder, relative to both.
    pub subfolder: PathBuf,
    /// The ignored dependency and build folders of the original, relative to both. Each is a folder
    /// with no link on the way, in the original and in the copy. None is inside another.
    pub dependencies: Vec<PathBuf>,
}

/// Makes the task's copy before its first turn, and restores it before later ones.
pub fn for_turn(worktree: &Worktree) -> anyhow::Result<Checkout> {
    worktree.open_folder()?;
    let Some(base) = Base::load(worktree)? else {
        let created = clear_store(worktree).and_then(|()| create(worktree));
        if created.is_err() {
            clear_store(worktree).ok();
        }
        return created.context("The project could not be copied for the task");
    };
    shrink::restore(worktree, &base)?;
    finish(worktree, &base, History::open(&worktree.store, &base)?, WORK)
}

/// Makes a fresh copy from the base and the patch alone. The tests must not see what the patch
/// lacks, such as ignored files that the task wrote.
pub fn for_tests(worktree: &Worktree, patch: Option<&Patch>) -> anyhow::Result<Checkout> {
    let base = Base::load(worktree)?.context("The task has no copy of the project")?;
    let (_, history) = write_files(worktree, &base, TEST)?;
    if let Some(patch) = patch.filter(|patch| !patch.is_empty()) {
        let bytes = super::patch::read_checked(&worktree.file_of(patch), &patch.sha256)?;
        let folder = worktree.store.join(TEST);
        let journal_folder = tempfile::tempdir_in(&worktree.store)?;
        apply::to_folder(&bytes, &base.prefix(), &folder, journal_folder.path())?;
    }
    finish(worktree, &base, history, TEST)
}

/// Opens one of the store's copies, and refuses a symbolic link. If a run replaced its copy with
/// one, the next turn would get access to the link's target.
pub fn open(worktree: &Worktree, name: &str) -> anyhow::Result<Dir> {
    let folder = disk::open_root(&worktree.store)?.open_dir_nofollow(name);
    folder.context("The task's copy is gone, or is no longer a folder")
}

fn clear_store(worktree: &Worktree) -> anyhow::Result<()> {
    for entry in fs::read_dir(&worktree.store)? {
        let path = entry?.path();
        if !path.ends_with(LOCK) {
            remove(&path)?;
        }
    }
    Ok(())
}

fn create(worktree: &Worktree) -> anyhow::Result<Checkout> {
    let mut base = capture::capture(worktree)?;
    let (skipped, history) = write_files(worktree, &base, WORK)?;
    for path in skipped {
        base.files.remove(&path);
        base.scope.withheld.insert(path, Withheld::Name);
    }
    let checkout = finish(worktree, &base, history, WORK)?;
    base.save(&worktree.store)?;
    Ok(checkout)
}

/// Writes the base to a new folder, and reads the history meanwhile. Also returns the paths that
/// could not be written.
fn write_files(
    worktree: &Worktree,
    base: &Base,
    name: &str,
) -> anyhow::Result<(Vec<TreePath>, Option<History>)> {
    remove(&worktree.store.join(name))?;
    fs::create_dir(worktree.store.join(name))?;
    let (copy, snapshot) = (open(worktree, name)?, Snapshot::open(&worktree.store, &base.files)?);
    std::thread::scope(|scope| {
        let history = scope.spawn(|| History::open(&worktree.store, base));
        Ok((snapshot.write_to(&copy, |_| true)?, join(history)?))
    })
}

/// Adds the git repository and the dependencies to a copy whose files are written.
fn finish(
    worktree: &Worktree,
    base: &Base,
    history: Option<History>,
    name: &str,
) -> anyhow::Result<Checkout> {
    let (copy, files) = (open(worktree, name)?, worktree.store.join(name));
    // A repository without its history only gives errors, and so does one that the task broke.
    let is_installed =
        history.as_ref().is_some_and(|history| history.install(&copy, &files, base).is_ok());
    if base.origin.is_some() && !is_installed {
        remove(&files.join(".git"))?;
        history.map(|history| history.install(&copy, &files, base)).transpose()?;
    }
    let subfolder = TreePath::within("".as_ref(), &base.subfolder).unwrap_or_default();
    disk::create_parent(&copy, &subfolder.join(b"entry"))
        .context("The project's folder in the task's copy is no longer a folder")?;
    let original = worktree.open_original(&base.root)?;
    let dependencies = dependencies::prepare(&original, &copy, &base.scope.provided)?;
    let dependencies = dependencies.iter().flat_map(|path| os_name(&path.0)).map(PathBuf::from);
    Ok(Checkout {
        files,
        real_path: base.root.clone(),
        subfolder: base.subfolder.clone(),
        dependencies: dependencies.collect(),
    })
}
