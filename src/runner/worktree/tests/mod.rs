//! Each test acts as both the person in the project's folder and the run in its worktree, on a real
//! disk.

mod applying;
mod copying;
mod ignored;
mod in_place;
mod leftovers;
mod received;
mod repositories;
mod reviewing;
mod round_trip;
mod shrinking;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use drawbridge_model::{Digest, FileChange, Patch, RunFault, TaskChanges};
use tempfile::TempDir;

use super::{Worktree, apply, read_patch, remove};

#[derive(Clone, Debug, PartialEq)]
enum Item {
    File(Vec<u8>),
    Program(Vec<u8>),
    Link(PathBuf),
    /// An empty folder. Other folders are implied by their contents.
    Folder,
}

type Tree = BTreeMap<PathBuf, Item>;

struct Task {
    scratch: TempDir,
    worktree: Worktree,
    folder: PathBuf,
    work: PathBuf,
}

impl Task {
    /// Creates a task that has not begun.
    fn new(own_copy: bool, items: &[(&str, Item)]) -> Self {
        let scratch = TempDir::new().unwrap();
        let (folder, store) = (scratch.path().join("folder"), scratch.path().join("store"));
        // Overrules the global ignore rules of whoever runs the tests.
        put(&folder, ".git/info/exclude", &file("!*\n"));
        items.iter().for_each(|(path, item)| put(&folder, path, item));
        let worktree = Worktree { folder: folder.clone(), own_copy, store, ..Worktree::default() };
        Self { scratch, folder, work: worktree.work(), worktree }
    }

    fn in_copy(items: &[(&str, Item)]) -> Self {
        let task = Self::new(true, items);
        task.begin();
        task
    }

    fn begin(&self) {
        assert_eq!(self.worktree.begin().unwrap().files, self.work);
    }

    /// Creates a task that has not begun, in a repository with one commit of these files.
    fn in_repository(items: &[(&str, Item)]) -> Self {
        let task = Self::new(true, items);
        git(&task.folder, &["init", "--initial-branch=main"]);
        commit(&task.folder, "Start", &[]);
        task
    }

    /// The file of the task's only patch, or else one that [`Self::apply_file`] will find.
    fn patch_file(&self) -> PathBuf {
        let files = self.worktree.store.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let mut patches = files.filter(|file| file.extension() == Some("patch".as_ref()));
        patches.next().unwrap_or_else(|| self.worktree.store.join("changes.patch"))
    }

    fn apply_file(&self, sha256: &Digest) -> anyhow::Result<()> {
        let bytes = super::patch::read_checked(&self.patch_file(), sha256)?;
        apply::to_folder(&bytes, &Default::default(), &self.folder, &self.worktree.store)
    }

    fn writes(&self, path: impl AsRef<Path>, item: Item) {
        put(&self.work, path, &item);
    }

    fn deletes(&self, path: &str) {
        remove(&self.work.join(path)).unwrap();
    }

    fn survey(&self) -> TaskChanges {
        self.worktree.survey().unwrap()
    }

    fn patch(&self) -> Patch {
        let changes = self.survey();
        changes.patch.unwrap_or_else(|| panic!("no patch: {:?}", changes.no_patch))
    }

    fn shown(&self, patch: &Patch) -> String {
        read_patch(&self.worktree.file_of(patch), &patch.sha256).unwrap()
    }

    fn apply(&self, patch: &Patch) {
        self.worktree.apply_at_home(patch, None, "").unwrap();
    }

    /// Also asserts that nothing changed, in the folder or next to it.
    #[track_caller]
    fn assert_not_applied(&self, sha256: &Digest, why: &str) {
        let state = || (tree(self.scratch.path()), tree(&self.folder.join(".git")));
        let before = state();
        assert_fails(self.apply_file(sha256), why);
        assert_eq!(state(), before);
    }

    /// Adds an acceptable change, and asserts that the patch contains only that.
    #[track_caller]
    fn assert_left_out(&self, refusals: &[(&str, &str)]) {
        self.writes("fine", file("fine\n"));
        let patch = self.patch();
        assert_eq!(patch.refused.len(), refusals.len(), "{:?}", patch.refused);
        for (path, why) in refusals {
            let is_expected =
                |note: &String| note.starts_with(&format!("{path} was")) && note.contains(why);
            assert!(patch.refused.iter().any(is_expected), "{path}, {why}: {:?}", patch.refused);
        }
        let mut expected = tree(&self.folder);
        expected.insert("fine".into(), file("fine\n"));
        self.apply(&patch);
        assert_eq!(tree(&self.folder), expected);
    }

    #[track_caller]
    fn assert_no_patch(&self, why: &str) -> TaskChanges {
        let changes = self.survey();
        let message = changes.no_patch.as_deref().expect("a reason");
        assert!(
            message.contains(why) && message.contains(self.work.to_str().unwrap()),
            "{message}"
        );
        assert!(changes.patch.is_none() && !self.patch_file().exists());
        changes
    }
}

/// While this exists, file permissions apply to this thread even if the tests run as root.
struct Unprivileged;

impl Unprivileged {
    fn new() -> Self {
        #[cfg(target_os = "linux")]
        if nix::unistd::geteuid().is_root() {
            nix::unistd::setfsuid(65534.into());
        }
        Self
    }
}

impl Drop for Unprivileged {
    fn drop(&mut self) {
        #[cfg(target_os = "linux")]
        nix::unistd::setfsuid(nix::unistd::geteuid());
    }
}

fn file(content: impl AsRef<[u8]>) -> Item {
    Item::File(content.as_ref().into())
}

fn program(content: impl AsRef<[u8]>) -> Item {
    Item::Program(content.as_ref().into())
}

fn link(target: impl AsRef<Path>) -> Item {
    Item::Link(target.as_ref().into())
}

fn numbered(lines: std::ops::Range<usize>) -> String {
    lines.map(|line| format!("line {line}\n")).collect()
}

/// Replaces whatever is in the way.
fn put(top: &Path, path: impl AsRef<Path>, item: &Item) {
    let path = top.join(path);
    let is_in_the_way =
        |ancestors: &&Path| ancestors.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir());
    let ancestors = path.ancestors().skip(1).take_while(|&ancestors| ancestors != top);
    ancestors.filter(is_in_the_way).for_each(|ancestors| remove(ancestors).unwrap());
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    remove(&path).unwrap();
    match item {
        Item::Folder => fs::create_dir(path).unwrap(),
        Item::Link(target) => symlink(target, path).unwrap(),
        Item::File(content) => fs::write(path, content).unwrap(),
        Item::Program(content) => {
            fs::write(&path, content).unwrap();
            chmod(&path, 0o755);
        }
    }
}

/// Creates a sparse file, which takes no space on disk.
fn put_sparse(path: &Path, bytes: u64) {
    fs::File::create(path).unwrap().set_len(bytes).unwrap();
}

fn put_pipe(path: &Path) {
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

/// Reads everything except `.git` and pipes.
fn tree(top: &Path) -> Tree {
    let (mut tree, mut pending) = (Tree::new(), vec![top.to_owned()]);
    while let Some(path) = pending.pop() {
        let kind = path.symlink_metadata().unwrap().file_type();
        let item = if kind.is_dir() {
            let inside = path.read_dir().unwrap().map(|entry| entry.unwrap().path());
            let before = pending.len();
            pending.extend(inside.filter(|path| !path.ends_with(".git")));
            (pending.len() == before && path != top).then_some(Item::Folder)
        } else if kind.is_symlink() {
            Some(link(path.read_link().unwrap()))
        } else {
            let item = if mode(&path) & 0o100 == 0 { Item::File } else { Item::Program };
            kind.is_file().then(|| item(fs::read(&path).unwrap()))
        };
        tree.extend(item.map(|item| (path.strip_prefix(top).unwrap().to_owned(), item)));
    }
    tree
}

fn paths(top: &Path) -> Vec<String> {
    tree(top).keys().map(|path| path.to_str().unwrap().to_owned()).collect()
}

fn listed(changes: &TaskChanges) -> Vec<(&str, FileChange, Option<Digest>)> {
    changes.files.iter().map(|file| (file.path.as_str(), file.change, file.sha256)).collect()
}

fn hash(content: &str) -> Option<Digest> {
    Some(Digest::of(content.as_bytes()))
}

#[track_caller]
fn assert_fails<T>(result: anyhow::Result<T>, why: &str) {
    let message = format!("{:#}", result.err().unwrap_or_else(|| panic!("no failure for: {why}")));
    assert!(message.contains(why), "expected {why:?}: {message}");
}

#[track_caller]
fn assert_does_not_begin(worktree: &Worktree, fault: RunFault, why: &str) {
    let failure = worktree.begin().unwrap_err();
    assert!(failure.fault == fault && failure.detail.contains(why), "{failure:?}");
}

/// Writes the items, and commits everything that is not ignored.
fn commit(top: &Path, message: &str, items: &[(&str, Item)]) -> String {
    items.iter().for_each(|(path, item)| put(top, path, item));
    git(top, &["add", "--all"]);
    git(top, &["commit", "--allow-empty", "--message", message]);
    git(top, &["rev-parse", "HEAD"]).trim().to_owned()
}

fn read(top: &Path, path: &str) -> String {
    fs::read_to_string(top.join(path)).unwrap()
}

/// Runs the real git, with none of this computer's settings.
#[track_caller]
fn git(folder: &Path, arguments: &[&str]) -> String {
    let output = Command::new("git")
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args(["-c", "user.name=Maya", "-c", "user.email=maya@example.com"])
        .args(arguments)
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
