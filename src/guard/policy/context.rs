//! Where an action happens, and how the guard looks at the files there.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use drawbridge_platform::links;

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
}

impl ActionContext<'_> {
    /// Every look at the disk goes through this, because a run's copy may be mounted elsewhere.
    pub fn on_host<'p>(&self, path: &'p Path) -> Cow<'p, Path> {
        self.scope.map_or(path.into(), |scope| scope.on_host(path))
    }

    /// Resolves links, as far as the path exists.
    pub fn followed(&self, path: &Path) -> PathBuf {
        self.scope.map_or_else(|| links::followed(path), |scope| scope.followed(path))
    }

    /// Whether the agent works in a throwaway copy.
    pub fn is_in_copy(&self) -> bool {
        self.scope.is_some_and(|scope| scope.copy_on_host.is_some())
    }

    /// `None` if there is no regular file at the resolved path. For a run, a file outside its
    /// working folder is an error.
    pub fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let within = self.scope.map(|scope| scope.on_host(&scope.work_folder));
        file_content::read(&self.on_host(path), within.as_deref())
    }
}
