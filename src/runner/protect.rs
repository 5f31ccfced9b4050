//! Protects configuration files in the folder in which a task writes.
//!
//! Git and the person's own agent obey some files there, outside any sandbox, so a task that works
//! in place must neither change nor create them.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use drawbridge_clients::wake::{RunScope, read_only_in_tasks};
use drawbridge_platform::replace_file;
use serde::{Deserialize, Serialize};

use super::view::{FilesystemView, Permission};

/// The file with the [`OriginalFolder`]. It is saved in the conversation's folder, so that the node
/// can clean up at its next start if it is killed.
const RECORD_FILE: &str = "protection.json";

/// Restores the folder when it is dropped.
pub struct WorkFolderProtection {
    before: OriginalFolder,
    /// A shared lock that every run in this folder takes. Only the last run removes the
    /// placeholders, since the others still need them.
    lock: Option<File>,
    record: PathBuf,
}

/// The state of the working folder before the run.
#[derive(Serialize, Deserialize)]
struct OriginalFolder {
    #[serde(rename = "work")]
    work_folder: OsString,
    /// Where the run starts, within `work_folder`.
    #[serde(default)]
    subfolder: OsString,
    dot_files: HashSet<OsString>,
    /// The protected paths that are symbolic links, each with its target. Nothing can be mounted on
    /// a link, so these are restored after the run instead.
    links: Vec<(OsString, OsString)>,
}

impl WorkFolderProtection {
    pub fn new(scope: &RunScope, state: &Path, view: &mut FilesystemView) -> io::Result<Self> {
        let is_copy = scope.copy.is_some();
        let work_folder = scope.copy.as_ref().map_or(&scope.work_folder, |copy| &copy.files);
        let subfolder = scope.work_folder.strip_prefix(scope.top_folder()).unwrap_or(Path::new(""));
        let protected: Vec<_> =
            read_only_in_tasks().filter(|_| !is_copy).map(|name| work_folder.join(name)).collect();
        let link = |path: &PathBuf| Some((path.into(), fs::read_link(path).ok()?.into()));
        let before = OriginalFolder {
            work_folder: work_folder.into(),
            subfolder: subfolder.into(),
            dot_files: dot_files(work_folder, subfolder).into_iter().map(OsString::from).collect(),
            links: protected.iter().filter_map(link).collect(),
        };
        let this = Self::lock(before, state)?;
        replace_file(&this.record, &serde_json::to_vec(&this.before)?)?;
        for path in protected {
            if path.symlink_metadata().is_err() {
                create_placeholder(&path)?;
            }
            let real = dunce::canonicalize(&path).unwrap_or(path);
            if real.starts_with(work_folder) && !real.is_symlink() && view.shows(&real) {
                view.set(&real, Permission::Read);
            }
        }
        Ok(this)
    }

    /// Loads the protection that a killed node left in place.
    pub fn recover_from(state: &Path) -> Option<Self> {
        let before: OriginalFolder =
            serde_json::from_slice(&fs::read(state.join(RECORD_FILE)).ok()?).ok()?;
        let is_the_same_folder =
            dunce::canonicalize(&before.work_folder).ok()? == before.work_folder;
        is_the_same_folder.then(|| Self::lock(before, state).ok())?
    }

    fn lock(before: OriginalFolder, state: &Path) -> io::Result<Self> {
        let lock = cfg!(unix).then(|| File::open(&before.work_folder)).transpose()?;
        if let Some(lock) = &lock {
            lock.try_lock_shared()?;
        }
        Ok(Self { before, lock, record: state.join(RECORD_FILE) })
    }
}

impl Drop for WorkFolderProtection {
    fn drop(&mut self) {
        self.before.restore_links();
        if self.lock.as_ref().is_some_and(|lock| lock.try_lock().is_ok()) {
            self.before.remove_placeholders();
        }
        let _ = fs::remove_file(&self.record);
    }
}

impl OriginalFolder {
    fn restore_links(&self) {
        for (link, target) in &self.links {
            let link = Path::new(link);
            let target = Path::new(target);
            if fs::read_link(link).ok().as_deref() != Some(target)
                && let Err(error) = restore(link, target)
            {
                tracing::warn!("A task replaced {}. Check it: {error}", link.display());
            }
        }
    }

    fn remove_placeholders(&self) {
        let work_folder = Path::new(&self.work_folder);
        let new_dot_files: Vec<_> = dot_files(work_folder, Path::new(&self.subfolder))
            .into_iter()
            .filter(|path| !self.dot_files.contains(path.as_os_str()))
            .collect();
        // Codex leaves empty folders with these names if it ends a command itself.
        let is_placeholder = |path: &PathBuf| is_read_only(path) || new_dot_files.contains(path);
        for path in read_only_in_tasks().map(|name| work_folder.join(name)).filter(is_placeholder) {
            let _ = fs::remove_dir(path);
        }
        // The clients' own sandboxes create empty placeholder files, and leave them behind if they
        // are killed.
        for path in new_dot_files {
            if is_read_only(&path)
                && path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0)
            {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Creates an empty folder, which git ignores, in place of a protected path that is missing.
/// Bubblewrap can protect only paths that exist.
fn create_placeholder(path: &Path) -> io::Result<()> {
    if !cfg!(target_os = "linux") {
        return Ok(());
    }
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o555);
    builder.recursive(true).create(path)
}

/// Creates the link again. Whatever replaced the link is kept under another name, because the
/// person may have put it there.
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

/// Lists the entries that may be placeholders of a client's sandbox: the dot files of each folder
/// from `top` down to `subfolder`, and the contents of the protected folders among them.
fn dot_files(top: &Path, subfolder: &Path) -> Vec<PathBuf> {
    // A task may have replaced a folder by a link.
    let entries = |folder: PathBuf| {
        let is_real = dunce::canonicalize(&folder).is_ok_and(|real| real == folder);
        is_real.then(|| fs::read_dir(folder)).into_iter().flatten().flatten().flatten()
    };
    let mut files = Vec::new();
    for entry in subfolder.ancestors().flat_map(|folder| entries(top.join(folder))) {
        let name = entry.file_name();
        if name.as_encoded_bytes().starts_with(b".") {
            files.push(entry.path());
            if read_only_in_tasks().any(|protected| name == protected) {
                files.extend(entries(entry.path()).map(|entry| entry.path()));
            }
        }
    }
    files
}

fn is_read_only(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.permissions().readonly())
}
