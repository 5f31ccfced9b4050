//! Where a woken agent's task works, what it changed, and applying that as a patch.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::bail;

use crate::model::{ChangedFile, Digest, Patch};

#[derive(Clone)]
pub struct Workplace {
    /// The person's wake folder.
    pub folder: PathBuf,
    pub own_copy: bool,
    /// A folder of this task's own. The run may see only [`Self::work`].
    pub store: PathBuf,
}

#[derive(Debug, Default)]
pub struct Changes {
    pub files: Vec<ChangedFile>,
    pub files_left_out: usize,
    pub patch: Option<Patch>,
    /// Why changes in a copy gave no patch.
    pub no_patch: Option<String>,
}

impl Workplace {
    pub fn begin(&self) -> anyhow::Result<PathBuf> {
        bail!("Tasks have no place to work yet.")
    }

    pub fn work(&self) -> PathBuf {
        if self.own_copy { self.store.join("work") } else { self.folder.clone() }
    }

    pub fn end_turn(&self) -> anyhow::Result<()> {
        Ok(())
    }

    pub fn survey(&self) -> anyhow::Result<Changes> {
        Ok(Changes::default())
    }

    pub fn patch_file(&self) -> PathBuf {
        self.store.join("changes.patch")
    }
}

pub fn read_patch(_file: &Path, _sha256: &Digest) -> anyhow::Result<String> {
    bail!("Patches cannot be read yet.")
}

pub fn apply(_file: &Path, _sha256: &Digest, _folder: &Path) -> anyhow::Result<()> {
    bail!("Patches cannot be applied yet.")
}

pub fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}

pub fn remove(store: &Path) -> io::Result<()> {
    std::fs::remove_dir_all(store)
}
