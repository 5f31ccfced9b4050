//! Looks after the folder in which a task writes.
//!
//! Git and the person's own agent obey some files there, outside any sandbox, so a task that works
//! in place must neither change nor create them.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use drawbridge_clients::wake::read_only_in_tasks;
use drawbridge_platform::replace_file;
use serde::{Deserialize, Serialize};

use super::view::{Right, View};

/// In the conversation's folder, so that the next start can tidy if the node is killed.
const NOTE: &str = "protection.json";

/// Tidies the folder when it is dropped.
pub struct Protection {
    before: Before,
    /// Shared by all runs in this folder. Removing a placeholder would unprotect the others.
    lock: Option<File>,
    note: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Before {
    work: OsString,
    dot_files: HashSet<OsString>,
    /// Nothing can be mounted on a link, so these are put back instead.
    links: Vec<(OsString, OsString)>,
}

impl Protection {
    pub fn new(work: &Path, is_copy: bool, state: &Path, view: &mut View) -> io::Result<Self> {
        let protected: Vec<_> =
            read_only_in_tasks().filter(|_| !is_copy).map(|name| work.join(name)).collect();
        let link = |path: &PathBuf| Some((path.into(), fs::read_link(path).ok()?.into()));
        let before = Before {
            work: work.into(),
            dot_files: dot_files(work).map(OsString::from).collect(),
            links: protected.iter().filter_map(link).collect(),
        };
        let this = Self::lock(before, state)?;
        replace_file(&this.note, &serde_json::to_vec(&this.before)?)?;
        for path in protected {
            if path.symlink_metadata().is_err() {
                hold_place(&path)?;
            }
            let real = dunce::canonicalize(&path).unwrap_or(path);
            if real.starts_with(work) && !real.is_symlink() && view.shows(&real) {
                view.set(&real, Right::Read);
            }
        }
        Ok(this)
    }

    /// The one that a killed node could not drop.
    pub fn left_in(state: &Path) -> Option<Self> {
        let before: Before = serde_json::from_slice(&fs::read(state.join(NOTE)).ok()?).ok()?;
        let is_the_same_folder = dunce::canonicalize(&before.work).ok()? == before.work;
        is_the_same_folder.then(|| Self::lock(before, state).ok())?
    }

    fn lock(before: Before, state: &Path) -> io::Result<Self> {
        let lock = cfg!(unix).then(|| File::open(&before.work)).transpose()?;
        if let Some(lock) = &lock {
            lock.try_lock_shared()?;
        }
        Ok(Self { before, lock, note: state.join(NOTE) })
    }
}

impl Drop for Protection {
    fn drop(&mut self) {
        self.before.restore_links();
        if self.lock.as_ref().is_some_and(|lock| lock.try_lock().is_ok()) {
            self.before.remove_placeholders();
        }
        let _ = fs::remove_file(&self.note);
    }
}

impl Before {
    fn restore_links(&self) {
        for (link, target) in &self.links {
            let (link, target) = (Path::new(link), Path::new(target));
            if fs::read_link(link).ok().as_deref() != Some(target)
                && let Err(error) = restore(link, target)
            {
                tracing::warn!("A task replaced {}. Check it: {error}", link.display());
            }
        }
    }

    fn remove_placeholders(&self) {
        let work = Path::new(&self.work);
        for path in
            read_only_in_tasks().map(|name| work.join(name)).filter(|path| is_read_only(path))
        {
            let _ = fs::remove_dir(path);
        }
        // The clients' own sandboxes hold places with empty files, and leave them if killed.
        for path in dot_files(work).filter(|path| !self.dot_files.contains(path.as_os_str())) {
            if is_read_only(&path) && path.metadata().is_ok_and(|it| it.is_file() && it.len() == 0)
            {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Bubblewrap can protect only what exists. Git does not list an empty folder.
fn hold_place(path: &Path) -> io::Result<()> {
    if !cfg!(target_os = "linux") {
        return Ok(());
    }
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o555);
    builder.recursive(true).create(path)
}

/// What took the link's place is kept under another name, since the person may have put it there.
fn restore(link: &Path, target: &Path) -> io::Result<()> {
    if link.symlink_metadata().is_ok() {
        let folder = link.parent().unwrap_or(link);
        let aside = tempfile::TempDir::with_prefix_in("replaced-link-", folder)?.keep();
        fs::rename(link, aside.join("replacement"))?;
    }
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, link);
    #[cfg(not(unix))]
    return Err(io::Error::other(format!("it led to {}", target.display())));
}

fn dot_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|it| it.file_name().as_encoded_bytes().starts_with(b".")).map(|it| it.path())
}

fn is_read_only(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.permissions().readonly())
}
