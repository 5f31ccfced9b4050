//! Looks after the folder in which a task writes.
//!
//! Git and the person's own agent obey some files there, outside any sandbox, so a task that works
//! in place must neither change nor create them.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::view::{Right, View};

/// At the top of the folder.
pub const PROTECTED: [&str; 16] = [
    ".git",
    ".agents",
    ".aws",
    ".claude",
    ".codex",
    ".cursor",
    ".drawbridge",
    ".gemini",
    ".mcp.json",
    ".opencode",
    ".vscode",
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "opencode.json",
];

/// Tidies the folder when it is dropped.
pub struct Protection {
    work: PathBuf,
    /// Shared by all runs in this folder. Removing a placeholder would unprotect the others.
    lock: Option<File>,
    hidden_before: HashSet<PathBuf>,
    /// Nothing can be mounted on a link, so these are put back instead.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Protection {
    pub fn new(work: &Path, is_copy: bool, view: &mut View) -> io::Result<Self> {
        let lock = cfg!(unix).then(|| File::open(work)).transpose()?;
        if let Some(lock) = &lock {
            lock.try_lock_shared()?;
        }
        let hidden_before = dot_files(work).collect();
        let mut this = Self { work: work.to_owned(), lock, hidden_before, links: Vec::new() };
        for path in PROTECTED.iter().filter(|_| !is_copy).map(|name| work.join(name)) {
            match path.symlink_metadata() {
                Ok(metadata) if metadata.is_symlink() => {
                    this.links.push((path.clone(), fs::read_link(&path)?));
                }
                Ok(_) => {}
                Err(_) => hold_place(&path)?,
            }
            let real = dunce::canonicalize(&path).unwrap_or(path);
            if real.starts_with(work) && !real.is_symlink() && view.shows(&real) {
                view.set(&real, Right::Read);
            }
        }
        Ok(this)
    }
}

impl Drop for Protection {
    fn drop(&mut self) {
        for (link, target) in &self.links {
            if fs::read_link(link).ok().as_ref() != Some(target)
                && let Err(error) = restore(link, target)
            {
                tracing::warn!("A task replaced {}. Check it: {error}", link.display());
            }
        }
        if self.lock.as_ref().is_none_or(|lock| lock.try_lock().is_err()) {
            return;
        }
        let placeholders = PROTECTED.iter().map(|name| self.work.join(name));
        for path in placeholders.filter(|path| is_read_only(path)) {
            let _ = fs::remove_dir(path);
        }
        // The clients' own sandboxes hold places with empty files, and leave them if killed.
        for path in dot_files(&self.work).filter(|path| !self.hidden_before.contains(path)) {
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
