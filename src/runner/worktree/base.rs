//! What a task's copy starts from. It is decided before the first turn, and never changes.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Context;
use drawbridge_model::Timestamp;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde::{Deserialize, Serialize};

use super::path::TreePath;
use super::scope::WorktreeScope;
use super::snapshot::{SnapshotIndex, SnapshotWriter};
use super::walk::{FileKind, Walk};
use super::{Worktree, disk, remove};

/// The saved [`Base`]. It is written last, so its presence also shows that the copy is complete.
const FILE: &str = "base.json.gz";
/// In format 1, a task's store had these instead: the scope, and a second copy of the files.
const FORMAT_1_SCOPE: &str = "scope.json";
const FORMAT_1_FILES: &str = "base";

#[derive(Default, Serialize, Deserialize)]
pub struct Base {
    /// The person's folder that was copied: the project's, or the top of its repository.
    pub root: PathBuf,
    /// The project's folder, relative to `root`.
    pub subfolder: PathBuf,
    /// `None` for a plain folder.
    pub origin: Option<Origin>,
    pub files: SnapshotIndex,
    pub scope: WorktreeScope,
}

/// The place of the base in the person's repository.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub top: PathBuf,
    /// The copied folder, relative to `top`. A patch's paths start with it.
    pub prefix: TreePath,
    pub commit: String,
    /// The paths at which the base differs from the commit.
    pub uncommitted: Vec<TreePath>,
    pub copied_at: Timestamp,
}

impl Base {
    /// `None` if the copy was never made.
    pub fn load(worktree: &Worktree) -> anyhow::Result<Option<Self>> {
        let file = match File::open(worktree.store.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Self::upgrade(worktree),
            file => file?,
        };
        let mut base: Self = serde_json::from_reader(BufReader::new(GzDecoder::new(file)))
            .context("The record of what the task started from is damaged")?;
        base.scope.set_tracked(base.files.keys().cloned());
        Ok(Some(base))
    }

    pub fn save(&self, store_folder: &Path) -> io::Result<()> {
        let json = serde_json::to_vec(self)?;
        let mut compressed = GzEncoder::new(&json[..], Compression::fast());
        disk::replace(&store_folder.join(FILE), |file| io::copy(&mut compressed, file).map(drop))
    }

    pub fn commit(&self) -> Option<String> {
        self.origin.as_ref().map(|origin| origin.commit.clone())
    }

    pub fn prefix(&self) -> TreePath {
        self.origin.as_ref().map(|origin| origin.prefix.clone()).unwrap_or_default()
    }

    pub fn has_uncommitted_work(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| !origin.uncommitted.is_empty())
    }

    /// Converts a store of format 1. Its copy and its patches stay as they are.
    fn upgrade(worktree: &Worktree) -> anyhow::Result<Option<Self>> {
        let (scope_file, folder) =
            (worktree.store.join(FORMAT_1_SCOPE), worktree.store.join(FORMAT_1_FILES));
        let Some(mut scope) = disk::load::<WorktreeScope>(&scope_file)? else { return Ok(None) };
        let unreadable = || format!("The files in {} cannot be read", folder.display());
        let root = disk::open_root(&folder).with_context(unreadable)?;
        let mut writer = SnapshotWriter::create(&worktree.store)?;
        let everything = &mut WorktreeScope::default();
        let walk = Walk { scope: everything, load_rules_from: None, in_place: true };
        for (path, state) in walk.run(&root)? {
            if let FileKind::Blob(mode) = state.kind {
                let added = writer.add_from(&root, &path, mode)?;
                added.map_err(io::Error::from).with_context(unreadable)?;
            }
        }
        let files = writer.finish()?;
        File::options()
            .append(true)
            .open(worktree.store.join(super::snapshot::FILE))?
            .sync_all()?;
        scope.set_tracked(files.keys().cloned());
        let base = Self { root: worktree.folder.clone(), files, scope, ..Self::default() };
        base.save(&worktree.store)?;
        remove(&scope_file).and_then(|()| remove(&folder))?;
        Ok(Some(base))
    }
}
