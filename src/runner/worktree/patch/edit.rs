//! What a patch does to each of its files. A patch is hostile input.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, ensure};
use diffy::binary::BinaryPatch;
use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchKind, PatchSet};

use super::binary;
use super::merge::merge;
use crate::worktree::disk::{Blob, Mode};
use crate::worktree::path::TreePath;
use crate::worktree::transaction::{conflict, refusal};
use crate::worktree::{line_endings, names};

const MALFORMED: &str = "This is not a patch that Drawbridge wrote. Discard it.";

pub type Edits<'a> = BTreeMap<TreePath, FileEdit<'a>>;

/// The sections of a patch that concern one file. There is one or, for a link that is replaced, a
/// deletion and then a creation.
pub struct FileEdit<'a>(Vec<FilePatch<'a, [u8]>>);

/// Splits a patch into one edit for each file. Every path must be inside `prefix`, and is returned
/// without it.
pub fn parse<'a>(patch: &'a [u8], prefix: &TreePath) -> anyhow::Result<Edits<'a>> {
    let mut edits = Edits::new();
    for part in PatchSet::parse_bytes(patch, ParseOptions::gitdiff()) {
        let part = part.map_err(|_| anyhow!(MALFORMED))?;
        let path = path_of(&part).and_then(|path| path.inside(prefix)).context(MALFORMED)?;
        let is_link = part.new_mode() == Some(&FileMode::Symlink);
        names::check(&path, is_link).map_err(|why| refusal(&path, why))?;
        let FileEdit(parts) = edits.entry(path).or_insert(FileEdit(Vec::new()));
        let is_in_order = match &parts[..] {
            [] => true,
            [first] => first.operation().is_delete() && part.operation().is_create(),
            _ => false,
        };
        ensure!(is_in_order, MALFORMED);
        parts.push(part);
    }
    Ok(edits)
}

impl FileEdit<'_> {
    pub fn creates(&self) -> bool {
        self.0[0].operation().is_create()
    }

    /// Returns the file after the edit. `None` stands for no file.
    pub fn apply(&self, path: &TreePath, old: Option<&Blob>) -> anyhow::Result<Option<Blob>> {
        (self.0.iter()).try_fold(old.cloned(), |file, part| apply_part(path, file, part, false))
    }

    pub fn undo(&self, path: &TreePath, new: Option<&Blob>) -> anyhow::Result<Option<Blob>> {
        let mut parts = self.0.iter().rev();
        parts.try_fold(new.cloned(), |file, part| apply_part(path, file, part, true))
    }
}

fn path_of(part: &FilePatch<[u8]>) -> Option<TreePath> {
    let path = match part.operation() {
        FileOperation::Create(new) => new.strip_prefix(b"b/"),
        FileOperation::Delete(old) => old.strip_prefix(b"a/"),
        FileOperation::Modify { original, modified } => {
            original.strip_prefix(b"a/").filter(|&old| Some(old) == modified.strip_prefix(b"b/"))
        }
        FileOperation::Rename { .. } | FileOperation::Copy { .. } => None,
    };
    path.map(|path| TreePath(path.to_vec()))
}

fn apply_part(
    path: &TreePath,
    old: Option<Blob>,
    part: &FilePatch<[u8]>,
    is_reversed: bool,
) -> anyhow::Result<Option<Blob>> {
    let operation = part.operation();
    let (creates, deletes) = ordered(operation.is_create(), operation.is_delete(), is_reversed);
    let (old_mode, new_mode) = ordered(part.old_mode(), part.new_mode(), is_reversed);
    match &old {
        None => ensure!(creates, conflict(path, "it is gone")),
        Some(_) if creates => return Err(conflict(path, "it exists already")),
        Some(old) => ensure!(
            (old.mode == Mode::Link) == (old_mode == Some(&FileMode::Symlink)),
            conflict(path, "a link and a file have changed places")
        ),
    }
    let edited = || conflict(path, "it was edited where the task changed it");
    let before = old.as_ref().map_or(&[][..], |old| &old.bytes);
    let bytes = match part.patch() {
        PatchKind::Text(text) => {
            let reversed = is_reversed.then(|| text.reverse());
            let hunks = reversed.as_ref().unwrap_or(text).hunks();
            let converted = || {
                let before = line_endings::is_crlf(before).then(|| line_endings::to_lf(before))?;
                Some(line_endings::to_crlf(&merge(&before, hunks)?))
            };
            merge(before, hunks).or_else(converted).ok_or_else(edited)?
        }
        PatchKind::Binary(BinaryPatch::Full { forward, reverse }) => {
            let (old, new) = ordered(reverse, forward, is_reversed);
            ensure!(binary::decode(old).context(MALFORMED)? == before, edited());
            binary::decode(new).context(MALFORMED)?
        }
        PatchKind::Binary(BinaryPatch::Marker) => return Err(anyhow!(MALFORMED)),
    };
    if deletes {
        ensure!(bytes.is_empty(), edited());
        return Ok(None);
    }
    let mode = match (new_mode, old) {
        (Some(FileMode::Regular), _) => Mode::Plain,
        (Some(FileMode::Executable), _) => Mode::Executable,
        (Some(FileMode::Symlink), _) => Mode::Link,
        (None, Some(old)) => old.mode,
        _ => return Err(anyhow!(MALFORMED)),
    };
    Ok(Some(Blob { mode, bytes }))
}

fn ordered<T>(first: T, second: T, is_reversed: bool) -> (T, T) {
    if is_reversed { (second, first) } else { (first, second) }
}
