//! Hashes the files to be compared, within limits on their number, size and time.

use std::cell::Cell;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use drawbridge_platform::open_regular;

use super::{Originals, unreadable};

/// This limit and the next two are for the originals and their copies together.
const MAX_ENTRIES: u64 = 100_000;
const MAX_BYTES: u64 = 2 << 30;
const MAX_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub enum FileContent {
    File(blake3::Hash),
    Link(PathBuf),
}

#[derive(Clone)]
pub struct ComparisonBudget {
    pub entries: Cell<u64>,
    pub bytes: Cell<u64>,
    pub deadline: Instant,
}

/// A reader that counts what it reads against a budget.
pub struct Metered<'a, R>(R, &'a ComparisonBudget);

impl ComparisonBudget {
    pub fn standard() -> Self {
        let deadline = Instant::now() + MAX_TIME;
        Self { entries: MAX_ENTRIES.into(), bytes: MAX_BYTES.into(), deadline }
    }

    pub fn count_entry(&self) -> io::Result<()> {
        self.spend(&self.entries, 1, "there are too many files")
    }

    pub fn meter<R: Read>(&self, reader: R) -> Metered<'_, R> {
        Metered(reader, self)
    }

    pub fn hash(&self, reader: impl Read) -> io::Result<FileContent> {
        Ok(FileContent::File(blake3::Hasher::new().update_reader(self.meter(reader))?.finalize()))
    }

    fn spend(&self, left: &Cell<u64>, amount: u64, cause: &str) -> io::Result<()> {
        if Instant::now() >= self.deadline {
            return Err(io::Error::other("comparing takes too long"));
        }
        left.set(left.get().checked_sub(amount).ok_or_else(|| io::Error::other(cause))?);
        Ok(())
    }
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.spend(&self.1.bytes, count as u64, "there is too much to compare")?;
        Ok(count)
    }
}

/// The files and links at `target` and below it.
pub fn all_at(target: &Path, budget: &ComparisonBudget) -> Result<Originals, String> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(target) {
        let path = entry.map_err(|error| unreadable(target, &error.into()))?.into_path();
        found.extend(at(&path, budget)?.map(|content| (path, content)));
    }
    Ok(found)
}

/// The content of the file or link at a path. `None` for a folder, a pipe, a socket or a device,
/// which store nothing themselves.
pub fn at(path: &Path, budget: &ComparisonBudget) -> Result<Option<FileContent>, String> {
    let read = || {
        budget.count_entry()?;
        let kind = path.symlink_metadata()?;
        if kind.is_symlink() {
            Ok(Some(FileContent::Link(fs::read_link(path)?)))
        } else if kind.is_file() {
            budget.hash(open_regular(path)?).map(Some)
        } else {
            Ok(None)
        }
    };
    read().map_err(|error| unreadable(path, &error))
}
