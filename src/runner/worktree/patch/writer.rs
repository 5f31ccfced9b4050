//! Writes a patch, one file at a time, within its limits.

use std::time::Instant;

use anyhow::ensure;
use data_encoding::HEXLOWER;
use drawbridge_model::Size;
use drawbridge_model::limits::{
    MAX_DIFF_TIME, MAX_PATCH_BYTES, MAX_PATCH_LINES, MAX_PATCHED_BYTES,
};
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

use super::{binary, count_lines, diff};
use crate::worktree::disk::{Blob, Mode};
use crate::worktree::path::TreePath;

pub struct PatchWriter {
    pub bytes: Vec<u8>,
    pub added: usize,
    pub removed: usize,
    lines: usize,
    content_bytes: u64,
    deadline: Instant,
}

impl PatchWriter {
    pub fn new() -> Self {
        let deadline = Instant::now() + MAX_DIFF_TIME;
        Self { bytes: Vec::new(), added: 0, removed: 0, lines: 0, content_bytes: 0, deadline }
    }

    pub fn add(
        &mut self,
        path: &TreePath,
        old: Option<&Blob>,
        new: Option<&Blob>,
    ) -> anyhow::Result<()> {
        // Write a changed link as a deletion and a creation, so that its new target always appears
        // under a line that says it is a link.
        if old.zip(new).is_some_and(|(old, new)| [old.mode, new.mode].contains(&Mode::Link)) {
            self.add(path, old, None)?;
            return self.add(path, None, new);
        }
        self.content_bytes += (content(old).len() + content(new).len()) as u64;
        ensure!(
            self.content_bytes <= MAX_PATCHED_BYTES,
            "The changed files are too large for a patch: over {}, before and after.",
            Size(MAX_PATCHED_BYTES)
        );
        let start = self.bytes.len();
        self.write_file(path, old, new)?;
        self.lines += count_lines(&self.bytes[start..]);
        ensure!(
            self.bytes.len() as u64 <= MAX_PATCH_BYTES && self.lines <= MAX_PATCH_LINES,
            "The changes are too large for a patch: over {} or {MAX_PATCH_LINES} lines.",
            Size(MAX_PATCH_BYTES)
        );
        Ok(())
    }

    fn write_file(
        &mut self,
        path: &TreePath,
        old: Option<&Blob>,
        new: Option<&Blob>,
    ) -> anyhow::Result<()> {
        let (old_name, new_name) = (path.quoted("a/"), path.quoted("b/"));
        let octal = |blob: &Blob| blob.mode.octal();
        let (modes, same_mode) = match (old.map(octal), new.map(octal)) {
            (Some(old), Some(new)) if old == new => (String::new(), format!(" {old}")),
            (Some(old), Some(new)) => (format!("old mode {old}\nnew mode {new}\n"), String::new()),
            (Some(old), None) => (format!("deleted file mode {old}\n"), String::new()),
            (None, Some(new)) => (format!("new file mode {new}\n"), String::new()),
            (None, None) => return Ok(()),
        };
        self.write(&format!("diff --git {old_name} {new_name}\n{modes}"));
        let (old_id, new_id) = (object_id(old), object_id(new));
        if old_id != new_id {
            self.write(&format!("index {old_id}..{new_id}{same_mode}\n"));
        }

        let (before, after) = (content(old), content(new));
        if before == after {
            return Ok(());
        }
        // Git would treat the file as binary if either side were. Here, adding one NUL cannot hide
        // a change to a text file from the reviewer.
        if [before, after].iter().all(|side| side.is_empty() || binary::is_binary(side)) {
            self.write(binary::HEADING);
            binary::encode(after, &mut self.bytes);
            binary::encode(before, &mut self.bytes);
            return Ok(());
        }
        ensure!(
            count_lines(before).max(count_lines(after)) <= MAX_PATCH_LINES,
            "{path} is too large for a patch: over {MAX_PATCH_LINES} lines."
        );
        let old_name = old.map_or("/dev/null", |_| &old_name);
        let new_name = new.map_or("/dev/null", |_| &new_name);
        self.write(&format!("--- {old_name}\n+++ {new_name}\n"));
        let (added, removed) = diff::write_hunks(before, after, self.deadline, &mut self.bytes);
        self.added += added;
        self.removed += removed;
        Ok(())
    }

    fn write(&mut self, text: &str) {
        self.bytes.extend(text.as_bytes());
    }
}

fn content(blob: Option<&Blob>) -> &[u8] {
    blob.map_or(&[], |blob| &blob.bytes)
}

/// Computes a blob's git id, which git needs to apply a binary change. Drawbridge does not rely on
/// these ids.
fn object_id(blob: Option<&Blob>) -> String {
    let Some(blob) = blob else { return "0".repeat(40) };
    let mut hash = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    hash.update(format!("blob {}\0", blob.bytes.len()).as_bytes());
    hash.update(&blob.bytes);
    HEXLOWER.encode(hash.finish().as_ref())
}
