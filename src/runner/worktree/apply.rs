//! Computes the result of applying a patch to the person's folder, before anything is written.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use cap_std::fs::Dir;
use diffy::binary::BinaryPatch;
use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchKind, PatchSet};
use drawbridge_model::Digest;
use drawbridge_model::limits::{MAX_PATCH_BYTES, MAX_PATCHED_BYTES};

use super::disk::{self, Blob, Mode};
use super::patch::merge::merge;
use super::patch::{binary, read_checked};
use super::path::TreePath;
use super::transaction::{self, FileUpdate, Plan, conflict, refusal};
use super::{journal, links, names};

const MALFORMED: &str = "This is not a patch that Drawbridge wrote. Discard it.";

/// Applies the whole patch, or changes nothing.
pub fn apply(file: &Path, sha256: &Digest, folder: &Path) -> anyhow::Result<()> {
    let store = file.parent().context(MALFORMED)?;
    journal::recover(store)?;
    let patch = read_checked(file, sha256)?;
    let root = disk::open_root(folder)
        .with_context(|| format!("The folder {} cannot be opened", folder.display()))?;
    transaction::execute(folder, &root, &plan(&root, &patch)?, &store.join(journal::FILE))
}

pub(super) fn plan(root: &Dir, patch: &[u8]) -> anyhow::Result<Plan> {
    let mut plan = BTreeMap::new();
    let mut bytes = 0;
    for file in PatchSet::parse_bytes(patch, ParseOptions::gitdiff()) {
        let file = file.map_err(|_| anyhow!(MALFORMED))?;
        let path = path_of(&file).context(MALFORMED)?;
        let is_link = file.new_mode() == Some(&FileMode::Symlink);
        names::check(&path, is_link).map_err(|why| refusal(&path, why))?;

        let old = match plan.remove(&path) {
            None => read_current(root, &path, file.operation().is_create())?,
            // A link is replaced in two parts: a deletion, then a creation.
            Some(FileUpdate { old, new: None }) if file.operation().is_create() => old,
            Some(_) => bail!(MALFORMED),
        };
        let before = old.as_ref().filter(|_| !file.operation().is_create());
        let new = apply_to_file(&path, before, &file)?;
        if let Some(link) = new.as_ref().filter(|blob| blob.mode == Mode::Link) {
            links::check(&path, &link.bytes).map_err(|why| refusal(&path, why))?;
        }
        bytes += before.into_iter().chain(&new).map(|blob| blob.bytes.len() as u64).sum::<u64>();
        // Allow twice the limit that applied when the patch was made, to leave room for the
        // person's edits.
        ensure!(bytes <= 2 * MAX_PATCHED_BYTES, refusal(&path, "the files are too large"));
        plan.insert(path, FileUpdate { old, new });
    }
    Ok(plan)
}

fn path_of(file: &FilePatch<[u8]>) -> Option<TreePath> {
    let path = match file.operation() {
        FileOperation::Create(new) => new.strip_prefix(b"b/"),
        FileOperation::Delete(old) => old.strip_prefix(b"a/"),
        FileOperation::Modify { original, modified } => {
            original.strip_prefix(b"a/").filter(|&old| Some(old) == modified.strip_prefix(b"b/"))
        }
        FileOperation::Rename { .. } | FileOperation::Copy { .. } => None,
    };
    path.map(|path| TreePath(path.to_vec()))
}

/// Reads the file that the patch will change. A new path is not checked here, because whether it is
/// free is known only after the patch's deletions.
fn read_current(root: &Dir, path: &TreePath, is_new: bool) -> anyhow::Result<Option<Blob>> {
    if is_new {
        return Ok(None);
    }
    disk::read_blob(root, path, MAX_PATCH_BYTES).map(Some).map_err(|error| match error.kind() {
        ErrorKind::NotFound => conflict(path, "it is gone"),
        ErrorKind::PermissionDenied => conflict(path, "it cannot be read"),
        ErrorKind::FileTooLarge => conflict(path, "it has grown too large"),
        _ => conflict(path, "it is no longer a file, or lies behind a link"),
    })
}

fn apply_to_file(
    path: &TreePath,
    old: Option<&Blob>,
    file: &FilePatch<[u8]>,
) -> anyhow::Result<Option<Blob>> {
    let edited = || conflict(path, "it was edited where the task changed it");
    let was_link = file.old_mode() == Some(&FileMode::Symlink);
    if old.is_some_and(|old| (old.mode == Mode::Link) != was_link) {
        return Err(conflict(path, "a link and a file have changed places"));
    }
    let before = old.map_or(&[][..], |old| &old.bytes);
    let bytes = match file.patch() {
        PatchKind::Text(text) => merge(before, text.hunks()).ok_or_else(edited)?,
        PatchKind::Binary(BinaryPatch::Full { forward, reverse }) => {
            ensure!(binary::decode(reverse).context(MALFORMED)? == before, edited());
            binary::decode(forward).context(MALFORMED)?
        }
        PatchKind::Binary(BinaryPatch::Marker) => bail!(MALFORMED),
    };
    if file.operation().is_delete() {
        ensure!(bytes.is_empty(), edited());
        return Ok(None);
    }
    let mode = match (file.new_mode(), old) {
        (Some(FileMode::Regular), _) => Mode::Plain,
        (Some(FileMode::Executable), _) => Mode::Executable,
        (Some(FileMode::Symlink), _) => Mode::Link,
        (None, Some(old)) => old.mode,
        _ => bail!(MALFORMED),
    };
    Ok(Some(Blob { mode, bytes }))
}
