//! Git's index, as gix-index reads it.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use drawbridge_platform::open_regular;
use gix_index::entry::{Mode, Stage};
use gix_index::hash::Kind;
use gix_index::{State, decode};

use super::file_status::{FileKind, FileStatus, Time, time_of};

const MAX_BYTES: usize = 256 * 1024 * 1024;

pub struct Index {
    state: State,
    /// When the index file was last written.
    pub written: Time,
}

impl Index {
    /// Reads the index. `None` if it cannot be read, and also for a split or a sparse index, which
    /// does not list every file, and for one with a name that is not UTF-8.
    pub fn read(path: &Path) -> Option<Self> {
        let file = open_regular(path).ok()?;
        let metadata =
            file.metadata().ok().filter(|metadata| metadata.len() <= MAX_BYTES as u64)?;
        let mut data = Vec::with_capacity(metadata.len() as usize + 1);
        file.take(MAX_BYTES as u64).read_to_end(&mut data).ok()?;
        let written = metadata.modified().ok()?;
        let options = decode::Options { alloc_limit_bytes: Some(MAX_BYTES), ..Default::default() };
        // The file does not say which hash it uses.
        let decoded = |hash| State::from_bytes(&data, written.into(), hash, options).ok();
        let (state, _) = decoded(Kind::Sha1).or_else(|| decoded(Kind::Sha256))?;
        let is_usable = state.link().is_none()
            && !state.is_sparse()
            && state.entries().iter().all(|entry| str::from_utf8(entry.path(&state)).is_ok());
        is_usable.then(|| Self { state, written: time_of(written) })
    }

    pub fn all(&self) -> Range<usize> {
        0..self.state.entries().len()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.state.entry_index_by_path(name.into()).ok()
    }

    pub fn name(&self, entry: usize) -> &str {
        str::from_utf8(self.state.entry(entry).path(&self.state)).expect("`read` has checked it")
    }

    pub fn hash(&self, entry: usize) -> String {
        self.state.entry(entry).id.to_string()
    }

    /// The hash of the tree that a commit would have, if git has noted it since the last change.
    pub fn tree(&self) -> Option<String> {
        self.state.tree().filter(|tree| tree.num_entries.is_some()).map(|tree| tree.id.to_string())
    }

    pub fn has_conflict(&self, entry: usize) -> bool {
        self.state.entry(entry).stage() != Stage::Unconflicted
    }

    /// What git saw when it last compared the file.
    pub fn status(&self, entry: usize) -> FileStatus {
        let gix_index::Entry { mode, stat, .. } = self.state.entry(entry);
        FileStatus {
            kind: match *mode {
                Mode::COMMIT => FileKind::Folder,
                Mode::SYMLINK => FileKind::Link,
                _ => FileKind::File,
            },
            size: stat.size,
            modified: (stat.mtime.secs, stat.mtime.nsecs),
            status_changed: Some((stat.ctime.secs, stat.ctime.nsecs)),
        }
    }
}
