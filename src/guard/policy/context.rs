//! Where an action happens, and how the guard looks at the files there.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use drawbridge_platform::links;

use super::stand_in;
use crate::{Scope, file_content};

/// All paths are absolute, and as the agent sees them.
#[derive(Clone, Copy)]
pub struct ActionContext<'a> {
    pub cwd: &'a Path,
    /// What `~` and `$HOME` stand for.
    pub home: &'a Path,
    /// Drawbridge's data folder, which contains the ledger, the proofs and the vault.
    pub data_folder: &'a Path,
    /// `None` for the person's own agent.
    pub scope: Option<&'a Scope>,
    /// The agent's environment variables. Those of a run are not known.
    pub environment: &'a [(String, String)],
}

impl<'a> ActionContext<'a> {
    /// The repository that contains the working folder, or else that folder itself. A home folder
    /// is no project.
    pub fn project(&self) -> Option<&'a Path> {
        if let Some(scope) = self.scope {
            return Some(&scope.work_folder);
        }
        let mut folders = self.cwd.ancestors().take_while(|folder| !self.home.starts_with(folder));
        let first = folders.clone().next();
        folders.find(|folder| folder.join(".git").exists()).or(first)
    }

    pub fn is_in_project(&self, path: &Path) -> bool {
        self.project().is_some_and(|project| path.starts_with(project))
    }

    /// Whether the guard may open the path. For a run, it opens nothing outside the working folder.
    pub fn may_open(&self, path: &Path) -> bool {
        self.scope.is_none_or(|scope| path.starts_with(&scope.work_folder))
    }

    /// Up to `limit` bytes of the regular file at a resolved path.
    pub fn read_start(&self, path: &Path, limit: usize) -> Option<Vec<u8>> {
        let within = self.scope.map(|scope| scope.on_host(&scope.work_folder));
        file_content::read_start(&self.on_host(path), within.as_deref(), limit)
    }

    /// The regular file at a resolved path.
    pub fn open(&self, path: &Path) -> Option<cap_std::fs::File> {
        let within = self.scope.map(|scope| scope.on_host(&scope.work_folder));
        file_content::open(&self.on_host(path), within.as_deref()).ok()?
    }

    /// Where this computer keeps what the agent sees at `path`. Every look at the disk goes through
    /// this, because a run's copy may be mounted elsewhere.
    pub fn on_host<'p>(&self, path: &'p Path) -> Cow<'p, Path> {
        self.scope.map_or(path.into(), |scope| scope.on_host(path))
    }

    /// Resolves links, as far as the path exists.
    pub fn followed(&self, path: &Path) -> PathBuf {
        let stand_in = stand_in(path, *self);
        let path = stand_in.as_deref().unwrap_or(path);
        match self.scope.filter(|_| self.is_in_copy()) {
            Some(scope) => scope.followed(path),
            None => self.followed_from(Path::new(""), path),
        }
    }

    /// Resolves links outside a copy, starting from a folder that is already resolved.
    pub fn followed_from(&self, folder: &Path, path: &Path) -> PathBuf {
        links::followed_from(folder, path, &|target| stand_in(target, *self))
    }

    /// Whether the agent works in a throwaway copy.
    pub fn is_in_copy(&self) -> bool {
        self.scope.is_some_and(|scope| scope.copy_on_host.is_some())
    }

    /// Reads a whole file. `None` if there is no regular file at the resolved path. For a run, a
    /// file outside its working folder is an error.
    pub fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let within = self.scope.map(|scope| scope.on_host(&scope.work_folder));
        file_content::read(&self.on_host(path), within.as_deref())
    }
}
