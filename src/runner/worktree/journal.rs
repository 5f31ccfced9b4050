//! The journal that lets a partly applied patch be rolled back, even after a crash.
//!
//! The journal is written once, before anything changes. The staging folder shows how far the patch
//! got, because each file is either there or at its destination.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use cap_std::fs::Dir;
use drawbridge_model::limits::MAX_PATCHED_BYTES;
use drawbridge_model::{Bytes, Digest};
use serde::{Deserialize, Serialize};

use super::disk;
use super::path::TreePath;
use super::transaction::{Plan, remove_folder, rename};

/// The journal's file name in the task's store.
pub const FILE: &str = "applying.json";
/// The subfolders of the staging folder: for new files, for the files that they replace, and for
/// the empty folders that they replace.
pub const NEW: &str = "new";
pub const OLD: &str = "old";
pub const EMPTIED: &str = "emptied";

#[derive(Serialize, Deserialize)]
pub struct Journal {
    folder: OsString,
    /// The name of the staging folder. It is inside the person's folder, because a rename cannot cross
    /// file systems.
    pub stage: String,
    /// The files that the patch writes, each with the hash of its new content.
    written: Vec<(TreePath, Digest)>,
    /// The existing files that the patch changes or deletes.
    replaced: Vec<TreePath>,
    /// The folders that the patch creates, outermost first.
    new_folders: Vec<TreePath>,
}

/// Rolls back this task's patch if the node died while applying it.
pub fn recover(store_folder: &Path) -> anyhow::Result<()> {
    let file = store_folder.join(FILE);
    let Some(journal) = disk::load::<Journal>(&file)? else { return Ok(()) };
    let folder = PathBuf::from(&journal.folder);
    ensure!(
        dunce::canonicalize(&folder).is_ok_and(|real| real == folder),
        "A patch was interrupted in {}, which is gone or is now a link. Restore that folder.",
        folder.display()
    );
    journal.close(&disk::open_root(&folder)?, &file)
}

impl Journal {
    pub fn new(folder: &Path, root: &Dir, plan: &Plan) -> Self {
        let written = plan
            .iter()
            .filter_map(|(path, step)| Some((path.clone(), Digest::of(&step.new.as_ref()?.bytes))));
        let written: Vec<_> = written.collect();
        let replaced = plan.iter().filter(|(_, step)| step.old.is_some());
        let mut new_folders: Vec<_> =
            written.iter().flat_map(|(path, _)| path.ancestors()).collect();
        new_folders.sort();
        new_folders.dedup();
        new_folders.retain(|folder| {
            !folder.0.is_empty() && !disk::metadata(root, folder).is_ok_and(|found| found.is_dir())
        });
        Self {
            folder: dunce::canonicalize(folder).unwrap_or(folder.to_owned()).into(),
            stage: format!(".drawbridge-apply-{}", Bytes::<8>::random()),
            written,
            replaced: replaced.map(|(path, _)| path.clone()).collect(),
            new_folders,
        }
    }

    /// Where `path` is kept in the staging folder. `area` is [`NEW`], [`OLD`] or [`EMPTIED`].
    pub fn staged(&self, area: &str, path: &TreePath) -> TreePath {
        self.area(area).join(&path.0)
    }

    /// Marks the patch as in progress, by creating the [`OLD`] subfolder. From this call until
    /// [`Self::commit`], closing the journal rolls the patch back.
    pub fn start_changing(&self, root: &Dir) -> io::Result<()> {
        disk::open_parent(root, &self.area(OLD))?.create_dir(OLD)
    }

    pub fn commit(&self, root: &Dir) -> io::Result<()> {
        rename(root, &self.area(OLD), &self.area("replaced"))
    }

    /// Rolls back an uncommitted patch, and removes the staging folder and the journal.
    pub fn close(&self, root: &Dir, file: &Path) -> anyhow::Result<()> {
        let undone = if exists(root, &self.area(OLD)) { self.undo(root) } else { Ok(()) };
        if undone.is_ok() {
            root.remove_dir_all(&self.stage).ok();
        }
        std::fs::remove_file(file).ok();
        undone.with_context(|| {
            format!(
                "The patch failed part-way and could not be undone. Your earlier files are in \
                 {}/{OLD}",
                self.stage
            )
        })
    }

    /// Rolls back as much as it can, even after a failure. Files that the person has edited since
    /// are left alone.
    fn undo(&self, root: &Dir) -> io::Result<()> {
        let mut results = Vec::new();
        for (path, digest) in &self.written {
            let staged_file = self.staged(NEW, path);
            let is_in_place = || {
                let found = disk::read_blob(root, path, 2 * MAX_PATCHED_BYTES);
                found.is_ok_and(|found| Digest::of(&found.bytes) == *digest)
            };
            if !exists(root, &staged_file) && is_in_place() {
                results.push(rename(root, path, &staged_file));
            }
        }
        self.new_folders.iter().rev().for_each(|folder| _ = remove_folder(root, folder));
        results.extend(self.written.iter().map(|(path, _)| self.restore(root, EMPTIED, path)));
        results.extend(self.replaced.iter().map(|path| self.restore(root, OLD, path)));
        results.into_iter().collect()
    }

    fn restore(&self, root: &Dir, area: &str, path: &TreePath) -> io::Result<()> {
        let kept = self.staged(area, path);
        match (exists(root, &kept), exists(root, path)) {
            (false, _) => Ok(()),
            (true, true) => Err(ErrorKind::AlreadyExists.into()),
            (true, false) => {
                disk::create_parent(root, path).and_then(|_| rename(root, &kept, path))
            }
        }
    }

    fn area(&self, area: &str) -> TreePath {
        TreePath(self.stage.clone().into()).join(area.as_bytes())
    }
}

fn exists(root: &Dir, path: &TreePath) -> bool {
    disk::metadata(root, path).is_ok()
}
