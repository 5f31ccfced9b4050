//! What a transfer holds: a tree of names, with each file's size and hash.

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use super::limits::{MAX_DEPTH, MAX_ENTRIES, MAX_FILE_NAME_BYTES, MAX_PATHS_BYTES};
use super::{Digest, Timestamp, TransferFault};

/// A file or a folder. Entries come in tree order: each folder, then all that is in it. A name is
/// never a path, whatever it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ManifestEntry {
    pub depth: usize,
    pub name: String,
    pub size: u64,
    /// `None` for a folder.
    pub sha256: Option<Digest>,
    /// When a file was last changed, by the sender's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
}

/// A hash and the totals of all the entries in an offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ManifestSummary {
    pub digest: Digest,
    pub entries: usize,
    pub bytes: u64,
    pub largest: u64,
}

/// Checks that entries make one tree within the limits, and adds them up.
pub struct ManifestChecker {
    hash: Context,
    entries: usize,
    bytes: u64,
    largest: u64,
    paths_bytes: usize,
    /// The length of the root's name, which is part of every path.
    root_bytes: usize,
    max_next_depth: usize,
    path_tracker: PathTracker,
}

/// Follows entries in tree order, and gives each one's path below the root.
#[derive(Default)]
pub struct PathTracker {
    path: String,
    /// Where each name ends in `path`.
    ends: Vec<usize>,
}

impl ManifestSummary {
    /// Whether this is the summary of a single file, with this name and this hash.
    pub fn is_of_file(self, name: String, sha256: Digest) -> bool {
        let mut checker = ManifestChecker::default();
        let entry =
            ManifestEntry { name, size: self.bytes, sha256: Some(sha256), ..Default::default() };
        checker.add(&entry).is_ok() && checker.summary() == self
    }
}

impl ManifestEntry {
    pub fn is_folder(&self) -> bool {
        self.sha256.is_none()
    }
}

impl Default for ManifestChecker {
    fn default() -> Self {
        Self {
            hash: Context::new(&SHA256),
            entries: 0,
            bytes: 0,
            largest: 0,
            paths_bytes: 0,
            root_bytes: 0,
            max_next_depth: 0,
            path_tracker: PathTracker::default(),
        }
    }
}

impl ManifestChecker {
    /// Returns the entry's path below the root, which for the root is its name.
    pub fn add(&mut self, entry: &ManifestEntry) -> Result<&str, TransferFault> {
        let is_in_tree_order =
            entry.depth <= self.max_next_depth && (entry.depth == 0) == (self.entries == 0);
        if !is_in_tree_order
            || entry.name.len() > MAX_FILE_NAME_BYTES
            || (entry.is_folder() && entry.size > 0)
        {
            return Err(TransferFault::Damaged);
        }
        self.max_next_depth = entry.depth + usize::from(entry.is_folder());
        self.bytes = self.bytes.checked_add(entry.size).ok_or(TransferFault::Damaged)?;
        self.largest = self.largest.max(entry.size);
        self.entries += 1;
        let path = self.path_tracker.step(entry.depth, &entry.name);
        self.paths_bytes += self.root_bytes + path.len();
        if entry.depth == 0 {
            self.root_bytes = path.len();
        }
        if self.entries > MAX_ENTRIES
            || entry.depth > MAX_DEPTH
            || self.paths_bytes > MAX_PATHS_BYTES
        {
            return Err(TransferFault::TooMany);
        }
        for number in [entry.depth as u64, entry.size, entry.name.len() as u64] {
            self.hash.update(&number.to_be_bytes());
        }
        self.hash.update(entry.name.as_bytes());
        self.hash.update(&entry.sha256.map_or([0; 32], |sha256| sha256.0));
        Ok(path)
    }

    pub fn summary(self) -> ManifestSummary {
        let Self { hash, entries, bytes, largest, .. } = self;
        ManifestSummary { digest: hash.into(), entries, bytes, largest }
    }
}

impl PathTracker {
    /// Moves to the next entry, and returns its path.
    pub fn step(&mut self, depth: usize, name: &str) -> &str {
        self.ends.truncate(depth.saturating_sub(1));
        self.path.truncate(self.ends.last().copied().unwrap_or(0));
        if depth > 1 {
            self.path.push('/');
        }
        self.path.push_str(name);
        if depth > 0 {
            self.ends.push(self.path.len());
        }
        &self.path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(entries: &[(usize, &str, Option<u64>)]) -> Result<Vec<String>, TransferFault> {
        let mut checker = ManifestChecker::default();
        let add = |&(depth, name, size): &(usize, &str, Option<u64>)| {
            let sha256 = size.map(|_| Digest::of(b""));
            let entry = ManifestEntry {
                depth,
                name: name.to_owned(),
                size: size.unwrap_or(0),
                sha256,
                ..Default::default()
            };
            checker.add(&entry).map(str::to_owned)
        };
        entries.iter().map(add).collect()
    }

    #[test]
    fn entries_must_make_one_tree() {
        let tree = [(0, "r", None), (1, "a", None), (2, "b", Some(1)), (1, "c", Some(1))];
        assert_eq!(paths(&tree).unwrap(), ["r", "a", "a/b", "c"]);
        let long = "x".repeat(MAX_FILE_NAME_BYTES + 1);
        for broken in [
            &[(1, "no root", None)][..],
            &[(0, "r", None), (0, "second root", None)],
            &[(0, "r", Some(1)), (1, "inside a file", Some(1))],
            &[(0, "r", None), (2, "no parent", None)],
            &[(0, "r", None), (1, "a", Some(u64::MAX)), (1, "b", Some(1))],
            &[(0, &long, None)],
        ] {
            assert_eq!(paths(broken), Err(TransferFault::Damaged), "{broken:?}");
        }
    }

    #[test]
    fn a_tree_is_bounded_in_depth_count_and_length() {
        let long = "x".repeat(MAX_FILE_NAME_BYTES);
        let deep = |depth, name| (0..=depth).map(move |depth| (depth, name, None));
        let wide = |depth, count| std::iter::repeat_n((depth, "f", Some(0)), count);
        assert!(paths(&deep(MAX_DEPTH, "d").collect::<Vec<_>>()).is_ok());
        for too_much in [
            deep(MAX_DEPTH + 1, "d").collect::<Vec<_>>(),
            deep(0, "d").chain(wide(1, MAX_ENTRIES)).collect(),
            deep(60, &long).chain(wide(61, 1000)).collect(),
            deep(0, &long).chain(wide(1, 40_000)).collect(),
        ] {
            assert_eq!(paths(&too_much).err(), Some(TransferFault::TooMany));
        }
    }
}
