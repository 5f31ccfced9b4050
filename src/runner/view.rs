//! Which paths exist for a run. Each system's sandbox enforces this in its own terms.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Default)]
pub struct FilesystemView {
    /// Resolved paths, parents first. A file gets the permission of the nearest path above it.
    pub permissions: BTreeMap<PathBuf, Permission>,
    /// The links that lead to some of those paths, each with its target.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Linux: the paths at which the run sees something other than this computer's folder.
    pub sources: BTreeMap<PathBuf, Source>,
    /// The one socket that the run may call.
    pub socket: Option<PathBuf>,
}

#[derive(Clone)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub enum Source {
    /// Another folder of this computer.
    Folder(PathBuf),
    /// The folder itself, under the layer in this other folder, which takes every change.
    Overlay(PathBuf),
}

const MAX_LINKS: usize = 40;

impl FilesystemView {
    pub fn permission_at(&self, path: &Path) -> Option<Permission> {
        path.ancestors().find_map(|ancestor| self.permissions.get(ancestor)).copied()
    }

    pub fn shows(&self, path: &Path) -> bool {
        matches!(self.permission_at(path), Some(Permission::Read | Permission::Write))
    }

    pub fn set(&mut self, real: &Path, permission: Permission) {
        self.permissions.insert(real.to_owned(), permission);
    }

    /// Makes the run see `source` at this path, instead of this computer's folder.
    pub fn replace(&mut self, path: &Path, source: Source, permission: Permission) {
        self.sources.insert(path.to_owned(), source);
        self.set(path, permission);
    }

    /// Whether the run sees something other than this computer's file at the path.
    pub fn is_replaced(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| self.sources.contains_key(ancestor))
    }

    /// Makes a path readable. A writable path stays writable, and one that was explicitly hidden
    /// stays hidden.
    pub fn show(&mut self, real: &Path) {
        if self.permission_at(real) != Some(Permission::Write) && !self.is_replaced(real) {
            self.permissions.entry(real.to_owned()).or_insert(Permission::Read);
        }
    }

    /// Adds the links in `path` to the view, so that it still works as a name, and returns the
    /// resolved path.
    pub fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let real = dunce::canonicalize(path).ok().filter(|_| path.is_absolute())?;
        self.links.extend(links_in(path));
        Some(real)
    }
}

/// Each link on the way to `path`, as its resolved location and its target.
pub fn links_in(path: &Path) -> Vec<(PathBuf, PathBuf)> {
    let mut links = Vec::new();
    let mut paths = vec![path.to_owned()];
    while links.len() < MAX_LINKS
        && let Some(path) = paths.pop()
    {
        for step in path.ancestors() {
            if let Ok(target) = fs::read_link(step)
                && let (Some(parent), Some(name)) = (step.parent(), step.file_name())
                && let Ok(parent) = dunce::canonicalize(parent)
            {
                paths.push(parent.join(&target));
                links.push((parent.join(name), target));
            }
        }
    }
    links
}
