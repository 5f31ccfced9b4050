//! Changes the person's folder using only renames, so that every step can be undone.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, DirBuilder, Metadata};
use drawbridge_model::limits::{MAX_DEPTH, MAX_PATCH_BYTES};
use serde::Serialize;

use super::disk::{self, Blob, Mode};
use super::journal::{EMPTIED, Journal, NEW, OLD};
use super::links;
use super::path::{TreePath, os_name};

/// Every file that a patch changes.
pub type Plan = BTreeMap<TreePath, FileUpdate>;

/// A file before and after the patch. `None` means that the file does not exist.
pub struct FileUpdate {
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

/// A file in which the person's changes conflict with the patch.
#[derive(Debug, PartialEq, Serialize)]
pub struct Conflict {
    pub path: String,
    pub reason: String,
}

pub struct Transaction<'a> {
    pub root: &'a Dir,
    pub journal: &'a Journal,
}

/// Makes all the changes in `plan`, or none. `journal_file` lets [`super::recover`] roll everything
/// back if the node dies part of the way through.
pub fn execute(folder: &Path, root: &Dir, plan: &Plan, journal_file: &Path) -> anyhow::Result<()> {
    let journal = Journal::new(folder, root, plan);
    disk::save(journal_file, &journal).context("Nothing was changed: the disk may be full")?;
    let transaction = Transaction { root, journal: &journal };
    let outcome = transaction.run(plan).and_then(|()| {
        journal.commit(root).context("Nothing was changed: the folder cannot be written to")
    });
    journal.close(root, journal_file)?;
    outcome?;
    // Remove folders that the patch emptied, as git does.
    for (path, _) in plan.iter().filter(|(_, step)| step.new.is_none()) {
        path.ancestors().try_for_each(|folder| remove_folder(root, &folder)).ok();
    }
    Ok(())
}

pub fn conflict(path: &TreePath, why: &str) -> anyhow::Error {
    Conflict { path: path.to_string(), reason: why.to_owned() }.into()
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "The patch conflicts with {}: {}. Nothing was changed. Undo that change and apply the \
             patch again, or discard it.",
            self.path, self.reason
        )
    }
}

impl std::error::Error for Conflict {}

/// The error for a path that no patch may write, whatever the folder contains.
pub fn refusal(path: &TreePath, why: &str) -> anyhow::Error {
    anyhow!("The patch may not write {path}: {why}. Nothing was changed. Discard the patch.")
}

impl Transaction<'_> {
    pub fn run(&self, plan: &Plan) -> anyhow::Result<()> {
        let read_only = "Nothing was changed: the folder cannot be written to";
        create_staging_folder(self.root, &self.journal.stage).context(read_only)?;
        let new = || plan.iter().filter_map(|(path, step)| Some((path, step, step.new.as_ref()?)));
        for (path, step, blob) in new() {
            self.stage_file(path, step, blob).with_context(|| unwritable(path))?;
        }
        self.journal.start_changing(self.root).context(read_only)?;
        for (path, old) in plan.iter().filter_map(|(path, step)| Some((path, step.old.as_ref()?))) {
            let kept = self.move_to_staging(path, OLD).with_context(|| unwritable(path))?;
            let is_as_planned =
                disk::read_blob(self.root, &kept, MAX_PATCH_BYTES).is_ok_and(|found| found == *old);
            ensure!(is_as_planned, conflict(path, "it was edited just now"));
        }
        for (path, ..) in new() {
            self.prepare_destination(path)?;
            rename(self.root, &self.journal.staged(NEW, path), path)
                .with_context(|| unwritable(path))?;
        }
        // Check links again on disk, because only the file system knows which names it treats as
        // equal.
        for (path, ..) in new().filter(|(.., blob)| blob.mode == Mode::Link) {
            links::resolve(self.root, path).map_err(|why| refusal(path, why))?;
        }
        Ok(())
    }

    /// Writes a file's new version to the staging folder.
    fn stage_file(&self, path: &TreePath, step: &FileUpdate, blob: &Blob) -> io::Result<()> {
        let staged_file = self.journal.staged(NEW, path);
        if blob.mode == Mode::Link {
            return disk::create_link(self.root, &staged_file, &blob.bytes);
        }
        let is_executable = blob.mode == Mode::Executable;
        let Some(old) = step.old.as_ref().filter(|old| old.mode != Mode::Link) else {
            let permissions = if is_executable { 0o777 } else { 0o666 };
            return disk::create_file(self.root, &staged_file, permissions)?.write_all(&blob.bytes);
        };
        // A private file stays private.
        let kept = disk::permissions(&disk::metadata(self.root, path)?);
        let permissions = match is_executable {
            _ if old.mode == blob.mode => kept,
            true => kept | (kept & 0o444) >> 2,
            false => kept & !0o111,
        };
        let mut file = disk::create_file(self.root, &staged_file, permissions)?;
        disk::set_permissions(&file, permissions)?;
        file.write_all(&blob.bytes)?;
        // The file may contain the person's edits, which exist nowhere else.
        file.sync_data()
    }

    /// Creates the folders above a new path, and checks that writing the path would overwrite
    /// nothing.
    fn prepare_destination(&self, path: &TreePath) -> anyhow::Result<()> {
        let failed = || unwritable(path);
        let folders: Vec<_> = path.ancestors().collect();
        for folder in folders.into_iter().rev().skip(1) {
            match find(self.root, &folder).with_context(failed)? {
                Some(found) if found.is_dir() => {}
                Some(_) => return Err(conflict(&folder, "it is a link or a file, not a folder")),
                None => {
                    let parent = disk::open_parent(self.root, &folder).with_context(failed)?;
                    parent.create_dir(os_name(folder.name())?).with_context(failed)?;
                }
            }
        }
        if find(self.root, path).with_context(failed)?.is_some() {
            let parent = disk::open_parent(self.root, path).with_context(failed)?;
            let is_free = has_no_files(&parent, os_name(path.name())?, MAX_DEPTH).unwrap_or(false);
            ensure!(is_free, conflict(path, "it exists already"));
            self.move_to_staging(path, EMPTIED).with_context(failed)?;
        }
        Ok(())
    }

    fn move_to_staging(&self, path: &TreePath, area: &str) -> io::Result<TreePath> {
        let kept = self.journal.staged(area, path);
        disk::create_parent(self.root, &kept)?;
        rename(self.root, path, &kept).map(|()| kept)
    }
}

/// Creates the staging folder. Only its owner can open it, because files from private folders pass
/// through it.
pub(super) fn create_staging_folder(root: &Dir, name: &str) -> io::Result<()> {
    let builder = &mut DirBuilder::new();
    #[cfg(unix)]
    cap_std::fs::DirBuilderExt::mode(builder, 0o700);
    root.create_dir_with(name, builder)
}

fn unwritable(path: &TreePath) -> String {
    format!("Nothing was changed, because {path} cannot be written")
}

fn find(root: &Dir, path: &TreePath) -> io::Result<Option<Metadata>> {
    match disk::metadata(root, path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

pub fn rename(root: &Dir, from: &TreePath, to: &TreePath) -> io::Result<()> {
    let (source, target) = (disk::open_parent(root, from)?, disk::open_parent(root, to)?);
    source.rename(os_name(from.name())?, &target, os_name(to.name())?)
}

/// Fails unless the folder is empty.
pub fn remove_folder(root: &Dir, path: &TreePath) -> io::Result<()> {
    disk::open_parent(root, path)?.remove_dir(os_name(path.name())?)
}

/// Whether this is a folder with nothing in it but empty folders, at any depth.
fn has_no_files(parent: &Dir, name: &OsStr, depth: usize) -> io::Result<bool> {
    let folder = parent.open_dir_nofollow(name)?;
    for entry in folder.entries()? {
        if depth == 0 || !has_no_files(&folder, &entry?.file_name(), depth - 1)? {
            return Ok(false);
        }
    }
    Ok(true)
}
