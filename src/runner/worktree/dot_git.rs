//! The `.git` folder of a task's copy. The node only writes files into it, and never runs git there.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use super::base::{Base, Origin};
use super::git::{self, Repository};
use super::path::{TreePath, os_name};
use super::scope::WorktreeScope;
use super::snapshot::Snapshot;
use super::{disk, remove, withheld};

/// The node's own copy of the history, from which each `.git` is filled.
const FOLDER: &str = "history";
const RECORD: &str = "history.json";
const BRANCH: &str = "refs/heads/task";
/// Turns off git's conversions, because the copy's files are exactly as committed.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";
const UNREADABLE: &str = "Its history cannot be read";

/// Describes the history in the store.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Record {
    head: String,
    uses_sha256: bool,
}

pub struct History {
    folder: PathBuf,
    record: Record,
    /// Whether a `.git` that was made from an earlier history still fits this one.
    is_unchanged: bool,
}

/// The files in a task's copy. They decide which files its git history may contain.
pub struct CopiedFiles<'a> {
    pub root: &'a Path,
    pub scope: &'a WorktreeScope,
    /// `None` for a path that is not copied.
    pub mode_of: &'a (dyn Fn(&TreePath) -> Option<disk::Mode> + Sync),
}

impl History {
    /// Reads the history from the person's repository, unless the store has it. `None` for a plain
    /// folder, and if the repository no longer has the commit.
    pub fn open(store_folder: &Path, base: &Base) -> anyhow::Result<Option<Self>> {
        let Some(origin) = &base.origin else { return Ok(None) };
        let (folder, earlier) =
            (store_folder.join(FOLDER), disk::load(&store_folder.join(RECORD))?);
        let earlier = match earlier {
            Some(record) if folder.try_exists()? => {
                return Ok(Some(Self { folder, record, is_unchanged: true }));
            }
            earlier => earlier,
        };
        if !git::is_repository_root(&origin.top) {
            return Ok(None);
        }
        let repository = Repository::open(&origin.top, store_folder)?;
        if earlier.is_some() && !repository.has_commit(&origin.commit)? {
            return Ok(None);
        }
        let tip = tip_of(&repository, store_folder, base, origin).context(UNREADABLE)?;
        let mode_of = |path: &TreePath| Some(base.files.get(path)?.0);
        let copied = CopiedFiles { root: &base.root, scope: &base.scope, mode_of: &mode_of };
        let record = store_history(&repository, &tip, &origin.prefix, &copied, store_folder)?;
        let is_unchanged = earlier.as_ref() == Some(&record);
        Ok(Some(Self { folder, record, is_unchanged }))
    }

    /// Gives the copy a repository if it has none, and the history if [`remove_packs`] removed
    /// that. The commits that a task made stay.
    pub fn install(&self, copy: &Dir, copy_path: &Path, base: &Base) -> io::Result<()> {
        let in_git = |name: &str| TreePath(format!(".git/{name}").into());
        if !self.is_unchanged || disk::metadata(copy, &in_git("HEAD")).is_err() {
            remove(&copy_path.join(".git"))?;
            self.copy_file("index", copy, &in_git("index"))?;
            let excludes = base.scope.excludes_for_git();
            let config = format!(
                "{}[core]\n\tbare = false\n\tfilemode = {}\n\tautocrlf = false\n\
                 [user]\n\tname = {}\n\temail = {}\n",
                git::format_config(self.record.uses_sha256),
                cfg!(unix),
                git::NAME,
                git::EMAIL
            );
            for (name, content) in [
                ("config", config),
                ("info/attributes", ATTRIBUTES.to_owned()),
                ("info/exclude", excludes),
                (BRANCH, format!("{}\n", self.record.head)),
                ("HEAD", format!("ref: {BRANCH}\n")),
            ] {
                disk::create_file(copy, &in_git(name), 0o666)?.write_all(content.as_bytes())?;
            }
        }
        for pack in packs_in(&self.folder)? {
            // The mark is written last. It also keeps `git gc` from packing the history again.
            let mark = in_git(&format!("objects/pack/{pack}.keep"));
            if disk::metadata(copy, &mark).is_ok() {
                continue;
            }
            for name in [format!("{pack}.pack"), format!("{pack}.idx")] {
                self.copy_file(&name, copy, &in_git(&format!("objects/pack/{name}")))?;
            }
            if self.folder.join("shallow").metadata()?.len() > 0 {
                self.copy_file("shallow", copy, &in_git("shallow"))?;
            }
            disk::create_file(copy, &mark, 0o666)?;
        }
        Ok(())
    }

    /// Copies one of the history's files into the task's copy. A hard link would let the run change
    /// the node's file.
    fn copy_file(&self, name: &str, copy: &Dir, path: &TreePath) -> io::Result<()> {
        disk::remove_file(copy, path).ok();
        let mut source = File::open(self.folder.join(name))?;
        io::copy(&mut source, &mut disk::create_file(copy, path, 0o666)?).map(drop)
    }
}

/// Frees the space that the history takes, in the store and in the copy.
pub fn remove_packs(store_folder: &Path, copy: &Dir) -> io::Result<()> {
    for pack in packs_in(&store_folder.join(FOLDER)).unwrap_or_default() {
        for ending in ["keep", "idx", "pack"] {
            let path = TreePath(format!(".git/objects/pack/{pack}.{ending}").into());
            disk::remove_file(copy, &path).ok();
        }
    }
    remove(&store_folder.join(FOLDER))
}

/// Puts the history of the folder `prefix` in the store, where [`History::open`] finds it.
pub fn store_history(
    repository: &Repository,
    tip: &str,
    prefix: &TreePath,
    CopiedFiles { root, scope, mode_of }: &CopiedFiles,
    store_folder: &Path,
) -> anyhow::Result<Record> {
    let known = RefCell::new(HashMap::new());
    let is_withheld = |path: &TreePath, is_link| match mode_of(path) {
        // A copied link is still checked, since its path may be a secret file in an earlier commit.
        Some(mode) if mode != disk::Mode::Link => false,
        _ => *known.borrow_mut().entry((path.clone(), is_link)).or_insert_with(|| {
            scope.withholds(path)
                || os_name(&path.0).is_err()
                || withheld::by_name(root, path, is_link).is_some()
        }),
    };
    let draft = tempfile::tempdir_in(store_folder)?;
    let head = git::write_history(repository, tip, prefix, &is_withheld, draft.path())
        .context(UNREADABLE)?;
    let record = Record { head, uses_sha256: repository.uses_sha256 };
    disk::save(&store_folder.join(RECORD), &record)?;
    remove(&store_folder.join(FOLDER))?;
    fs::rename(draft.path(), store_folder.join(FOLDER))?;
    Ok(record)
}

/// Undoes [`store_history`].
pub fn remove_history(store_folder: &Path) -> io::Result<()> {
    remove(&store_folder.join(FOLDER)).and_then(|()| remove(&store_folder.join(RECORD)))
}

fn packs_in(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.flatten().map(|entry| entry.file_name());
    Ok(names.filter_map(|name| Some(name.to_str()?.strip_suffix(".pack")?.to_owned())).collect())
}

/// The commit that the history ends with.
fn tip_of(
    repository: &Repository,
    store_folder: &Path,
    base: &Base,
    origin: &Origin,
) -> io::Result<String> {
    let mut tip = origin.commit.clone();
    // As a commit, the owner's work is not part of `git diff`, and survives `git stash`.
    if !origin.uncommitted.is_empty() {
        let snapshot = Snapshot::open(store_folder, &base.files)?;
        let message = ("The owner's uncommitted work\n", origin.copied_at);
        tip = repository.commit_in_scratch(&tip, message, |commit| {
            let (written, deleted): (Vec<_>, Vec<_>) =
                origin.uncommitted.iter().partition(|path| base.files.contains_key(path));
            for path in deleted {
                commit.delete(&origin.prefix.join(&path.0))?;
            }
            written.into_iter().try_for_each(|path| {
                let content = snapshot.reader(path)?;
                commit.write(&origin.prefix.join(&path.0), base.files[path].0, content)
            })
        })?;
    }
    Ok(tip)
}
