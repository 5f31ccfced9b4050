//! Compares the files with git's index.
//!
//! `git status` would do, except that it runs the repository's filters on files that may have
//! changed, and skips those marked as unchanged.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::super::policy::is_absent;
use super::file_status::{FileKind, FileStatus, OpenFolder};
use super::index::Index;

/// With more files than this, threads share the work, and stop at the first modified file.
pub const MAX_COUNTED: usize = 2_000;
const ENTRIES_AT_ONCE: usize = 200;
const MAX_THREADS: usize = 8;

/// The files that differ from the index or may do so, by their positions in it.
#[derive(Default)]
pub struct Comparison {
    pub modified: Vec<usize>,
    /// The files whose content must be compared to tell whether they have changed.
    pub unsure: Vec<usize>,
    /// A file is modified, and so not all the others were looked at.
    pub is_partial: bool,
}

enum FileState {
    /// The file matches the index, or is missing.
    Unchanged,
    Modified,
    Unsure,
}

pub fn compare(index: &Index, top: &Path, entries: &[usize]) -> Comparison {
    if entries.len() <= MAX_COUNTED {
        let mut comparison = Comparison::default();
        comparison.add(index, top, entries);
        return comparison;
    }
    let next = AtomicUsize::new(0);
    let work = || {
        let mut comparison = Comparison::default();
        while let Some(part) =
            entries.chunks(ENTRIES_AT_ONCE).nth(next.fetch_add(1, Ordering::Relaxed))
        {
            comparison.add(index, top, part);
            if !comparison.modified.is_empty() {
                next.store(entries.len(), Ordering::Relaxed);
            }
        }
        comparison
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    std::thread::scope(|scope| {
        let others = Vec::from_iter((1..threads).map(|_| scope.spawn(work)));
        let mut all = work();
        for other in others {
            let part = other.join().expect("the guard holds the action if it crashes");
            all.modified.extend(part.modified);
            all.unsure.extend(part.unsure);
        }
        Comparison { is_partial: !all.modified.is_empty(), ..all }
    })
}

impl Comparison {
    fn add(&mut self, index: &Index, top: &Path, entries: &[usize]) {
        let mut open = None;
        for &entry in entries {
            let path = index.name(entry);
            let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
            open.take_if(|(open_parent, _)| *open_parent != parent);
            let (_, folder) =
                open.get_or_insert_with(|| (parent, OpenFolder::open(&top.join(parent))));
            let state = match folder.as_ref().map(|folder| folder.status(name)) {
                _ if index.has_conflict(entry) => FileState::Modified,
                Ok(Ok(file)) => state(index, entry, &file),
                Ok(Err(error)) if is_absent(error.kind()) => FileState::Unchanged,
                Err(error) if error.kind() == ErrorKind::NotFound => FileState::Unchanged,
                _ => FileState::Modified,
            };
            match state {
                FileState::Unchanged => {}
                FileState::Modified => self.modified.push(entry),
                FileState::Unsure => self.unsure.push(entry),
            }
        }
    }
}

fn state(index: &Index, entry: usize, file: &FileStatus) -> FileState {
    let recorded = index.status(entry);
    let is_as_recorded = (file.modified, file.size) == (recorded.modified, recorded.size)
        && file.status_changed.is_none_or(|at| Some(at) == recorded.status_changed);
    match recorded.kind {
        kind if kind != file.kind => FileState::Modified,
        FileKind::Folder => FileState::Unchanged,
        FileKind::Link if is_as_recorded => FileState::Unchanged,
        FileKind::Link => FileState::Modified,
        // A file that was written as late as the index may have changed within the same tick.
        FileKind::File if is_as_recorded && recorded.modified < index.written => {
            FileState::Unchanged
        }
        // Git records a size of 0 for a file that it has not compared.
        FileKind::File if file.size == recorded.size || recorded.size == 0 => FileState::Unsure,
        FileKind::File => FileState::Modified,
    }
}
