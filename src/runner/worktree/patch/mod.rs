//! Patches in the format of `git diff --binary --full-index`.

pub mod binary;
pub mod diff;
pub mod edit;
pub mod merge;
mod writer;

use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};
use drawbridge_model::Digest;
use drawbridge_model::limits::MAX_PATCH_BYTES;
pub use writer::PatchWriter;

use super::disk;

/// The diff to show, with a short line in place of each binary file's content.
pub fn read_patch(file: &Path, sha256: &Digest) -> anyhow::Result<String> {
    let mut shown = String::new();
    let mut in_binary = false;
    // File content cannot be mistaken for these header lines, because text lines start with `+`,
    // `-` or a space, and base 85 has no spaces.
    for line in lines(&read_checked(file, sha256)?) {
        in_binary &= !line.starts_with(b"diff --git ");
        if line == binary::HEADING.as_bytes() {
            in_binary = true;
            shown.push_str("Binary file: its content is not shown.\n");
        } else if !in_binary {
            shown.push_str(&String::from_utf8_lossy(line));
        }
    }
    Ok(shown)
}

/// Reads a patch file, and fails unless it has this hash.
pub fn read_checked(file: &Path, sha256: &Digest) -> anyhow::Result<Vec<u8>> {
    let bytes = File::open(file).and_then(|file| disk::read_limited(file, MAX_PATCH_BYTES));
    let bytes = bytes.context("The patch cannot be read")?;
    ensure!(
        Digest::of(&bytes) == *sha256,
        "The patch has changed since the task ended. Discard it, and have the task done again."
    );
    Ok(bytes)
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

fn count_lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}
