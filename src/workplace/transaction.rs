//! Changes the person's folder by renames alone, so that each can be taken back.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};

use anyhow::{Context, anyhow, ensure};
use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, DirBuilder, Metadata};

use super::disk::{self, Blob, Mode};
use super::links;
use super::path::{TreePath, os_name};
use crate::model::Bytes;
use crate::model::limits::{MAX_DEPTH, MAX_PATCH_BYTES};

pub type Plan = BTreeMap<TreePath, Step>;

pub struct Step {
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

struct Transaction<'a> {
    root: &'a Dir,
    /// In the folder itself, because a rename stays on one file system. What is replaced waits
    /// there under its own path, where the person can find it after a power cut.
    stage: TreePath,
    done: Vec<Done>,
}

enum Done {
    Moved { from: TreePath, to: TreePath },
    MadeFolder(TreePath),
}

pub fn carry_out(root: &Dir, plan: &Plan) -> anyhow::Result<()> {
    let name = format!(".drawbridge-apply-{}", Bytes::<8>::random());
    create_stage(root, &name).context("Nothing was changed: the folder cannot be written to")?;
    let mut transaction =
        Transaction { root, stage: TreePath(name.clone().into()), done: Vec::new() };
    let outcome = transaction.run(plan);
    if outcome.is_err() {
        transaction.undo().with_context(|| {
            format!(
                "The patch failed part-way and could not be taken back. Your earlier files are \
                 in {name}/old"
            )
        })?;
    }
    root.remove_dir_all(&name).ok();
    outcome?;
    // Like git, leave no folder that the patch emptied.
    for (path, _) in plan.iter().filter(|(_, step)| step.new.is_none()) {
        path.above().try_for_each(|folder| remove_folder(root, &folder)).ok();
    }
    Ok(())
}

pub fn conflict(path: &TreePath, why: &str) -> anyhow::Error {
    anyhow!(
        "The patch conflicts with {path}: {why}. Nothing was changed. Undo that change and apply \
         the patch again, or discard it."
    )
}

pub fn refusal(path: &TreePath, why: &str) -> anyhow::Error {
    anyhow!("The patch may not write {path}: {why}. Nothing was changed. Discard the patch.")
}

impl Transaction<'_> {
    fn run(&mut self, plan: &Plan) -> anyhow::Result<()> {
        let new = || plan.iter().filter_map(|(path, step)| Some((path, step, step.new.as_ref()?)));
        for (path, step, blob) in new() {
            self.draft(path, step, blob).with_context(|| unwritable(path))?;
        }
        for (path, old) in plan.iter().filter_map(|(path, step)| Some((path, step.old.as_ref()?))) {
            let kept = self.set_aside(path, "old").with_context(|| unwritable(path))?;
            let is_as_planned =
                disk::read_blob(self.root, &kept, MAX_PATCH_BYTES).is_ok_and(|found| found == *old);
            ensure!(is_as_planned, conflict(path, "it was edited just now"));
        }
        for (path, ..) in new() {
            self.make_way(path)?;
            self.rename(&self.staged("new", path), path).with_context(|| unwritable(path))?;
        }
        // Only the file system knows which names it takes for the same.
        for (path, ..) in new().filter(|(.., blob)| blob.mode == Mode::Link) {
            links::resolve(self.root, path).map_err(|why| refusal(path, why))?;
        }
        Ok(())
    }

    fn draft(&self, path: &TreePath, step: &Step, blob: &Blob) -> io::Result<()> {
        let draft = self.staged("new", path);
        if blob.mode == Mode::Link {
            return disk::create_link(self.root, &draft, &blob.bytes);
        }
        let is_executable = blob.mode == Mode::Executable;
        let Some(old) = step.old.as_ref().filter(|old| old.mode != Mode::Link) else {
            let permissions = if is_executable { 0o777 } else { 0o666 };
            return disk::create_file(self.root, &draft, permissions)?.write_all(&blob.bytes);
        };
        // A private file stays private.
        let kept = disk::permissions(&disk::metadata(self.root, path)?);
        let permissions = match is_executable {
            _ if old.mode == blob.mode => kept,
            true => kept | (kept & 0o444) >> 2,
            false => kept & !0o111,
        };
        let mut file = disk::create_file(self.root, &draft, permissions)?;
        disk::set_permissions(&file, permissions)?;
        file.write_all(&blob.bytes)?;
        // It may hold edits of the person's that exist nowhere else.
        file.sync_data()
    }

    /// Makes the folders above a new path, and sees that nothing is lost by writing it.
    fn make_way(&mut self, path: &TreePath) -> anyhow::Result<()> {
        let failed = || unwritable(path);
        let folders: Vec<_> = path.above().collect();
        for folder in folders.into_iter().rev().skip(1) {
            match find(self.root, &folder).with_context(failed)? {
                Some(found) if found.is_dir() => {}
                Some(_) => return Err(conflict(&folder, "it is a link or a file, not a folder")),
                None => {
                    let parent = disk::open_parent(self.root, &folder).with_context(failed)?;
                    parent.create_dir(os_name(folder.name())?).with_context(failed)?;
                    self.done.push(Done::MadeFolder(folder));
                }
            }
        }
        if find(self.root, path).with_context(failed)?.is_some() {
            let parent = disk::open_parent(self.root, path).with_context(failed)?;
            let is_free = is_hollow(&parent, os_name(path.name())?, MAX_DEPTH).unwrap_or(false);
            ensure!(is_free, conflict(path, "it exists already"));
            self.set_aside(path, "emptied").with_context(failed)?;
        }
        Ok(())
    }

    fn set_aside(&mut self, path: &TreePath, shelf: &str) -> io::Result<TreePath> {
        let kept = self.staged(shelf, path);
        disk::create_parent(self.root, &kept)?;
        self.rename(path, &kept).map(|()| kept)
    }

    fn rename(&mut self, from: &TreePath, to: &TreePath) -> io::Result<()> {
        rename(self.root, from, to)?;
        self.done.push(Done::Moved { from: from.clone(), to: to.clone() });
        Ok(())
    }

    /// Takes back all that it can, even after a failure.
    fn undo(self) -> io::Result<()> {
        let undone = self.done.iter().rev().map(|done| match done {
            Done::Moved { from, to } => rename(self.root, to, from),
            Done::MadeFolder(path) => remove_folder(self.root, path),
        });
        undone.collect::<Vec<_>>().into_iter().collect()
    }

    fn staged(&self, shelf: &str, path: &TreePath) -> TreePath {
        self.stage.join(shelf.as_bytes()).join(&path.0)
    }
}

/// Private, because files from private folders pass through it.
pub(super) fn create_stage(root: &Dir, name: &str) -> io::Result<()> {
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

fn rename(root: &Dir, from: &TreePath, to: &TreePath) -> io::Result<()> {
    let (source, target) = (disk::open_parent(root, from)?, disk::open_parent(root, to)?);
    source.rename(os_name(from.name())?, &target, os_name(to.name())?)
}

/// Only if it is empty.
fn remove_folder(root: &Dir, path: &TreePath) -> io::Result<()> {
    disk::open_parent(root, path)?.remove_dir(os_name(path.name())?)
}

/// Whether this is a folder that holds nothing but such folders.
fn is_hollow(parent: &Dir, name: &OsStr, depth: usize) -> io::Result<bool> {
    let folder = parent.open_dir_nofollow(name)?;
    for entry in folder.entries()? {
        if depth == 0 || !is_hollow(&folder, &entry?.file_name(), depth - 1)? {
            return Ok(false);
        }
    }
    Ok(true)
}
