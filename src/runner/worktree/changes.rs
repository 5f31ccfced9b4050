//! What a task changed, as its receipt lists it.

use std::io::{self, Read};

use cap_std::fs::Dir;
use drawbridge_model::limits::{MAX_CHANGED_FILES, MAX_HASHED_BYTES};
use drawbridge_model::{ChangedFile, Digest, FileChange, TaskChanges, Text};
use ring::digest::{Context, SHA256};

use super::disk::{self, Mode};
use super::path::TreePath;
use super::walk::{FileKind, FileState};

/// Hashes files up to a total size, since a task can create a sparse file of any size at no cost.
pub struct BudgetedHasher<'a> {
    root: &'a Dir,
    remaining_bytes: u64,
}

pub(super) fn list_changes<'a>(
    changed: impl ExactSizeIterator<Item = (&'a TreePath, FileChange, Option<Digest>)>,
) -> TaskChanges {
    let files_left_out = changed.len().saturating_sub(MAX_CHANGED_FILES);
    let files = changed.take(MAX_CHANGED_FILES).map(|(path, change, sha256)| {
        let path =
            Text::try_from(path.to_string()).expect("a displayed path is short and not blank");
        ChangedFile { path, change, sha256 }
    });
    TaskChanges { files: files.collect(), files_left_out, ..TaskChanges::default() }
}

impl<'a> BudgetedHasher<'a> {
    pub fn new(root: &'a Dir) -> Self {
        Self { root, remaining_bytes: MAX_HASHED_BYTES }
    }

    pub fn hash(&mut self, path: &TreePath, entry: &FileState) -> Option<Digest> {
        match entry.kind {
            FileKind::Blob(Mode::Link) => Some(Digest::of(&disk::read_link(self.root, path).ok()?)),
            FileKind::Blob(_) => {
                self.remaining_bytes = self.remaining_bytes.checked_sub(entry.bytes)?;
                hash(disk::open_file(self.root, path).ok()?.take(entry.bytes)).ok()
            }
            _ => None,
        }
    }
}

fn hash(mut file: impl Read) -> io::Result<Digest> {
    let mut context = Context::new(&SHA256);
    let mut buffer = [0; 32 * 1024];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(context.into()),
            read => context.update(&buffer[..read]),
        }
    }
}
