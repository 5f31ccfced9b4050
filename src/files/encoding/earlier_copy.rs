//! What an arriving transfer can take from the previous one of the same name.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use drawbridge_model::{Digest, ManifestEntry, PathTracker, Timestamp};
use ring::digest::{Context, SHA256};

use super::blocks::{BlockHash, BlockSize};
use super::inventory::MAX_BLOCKS;
use super::{Inventory, TransferRecord};
use crate::Workspace;
use crate::disk::open_regular;
use crate::local_names::SiblingNames;
use crate::verified_list::VerifiedList;

/// The earlier files that are searched for blocks total at most this many times the size of what
/// has changed.
const MAX_SEARCH_FACTOR: u64 = 8;
const READ_BYTES: u64 = 1024 * 1024;

pub struct EarlierCopy {
    /// The folder that holds the copy.
    parent: Dir,
    files: Vec<EarlierFile>,
    /// Each file that has the same hash as before: its offsets in the new content, and its number.
    unchanged: Vec<(Range<u64>, usize)>,
    block_size: BlockSize,
    blocks: Vec<(BlockHash, Stretch)>,
}

struct EarlierFile {
    path: PathBuf,
    size: u64,
    sha256: Digest,
    modified: Option<Timestamp>,
}

/// Some bytes of an earlier file.
#[derive(Clone)]
pub(super) struct Stretch {
    pub file: usize,
    pub range: Range<u64>,
}

impl EarlierCopy {
    /// Finds the earlier copy, or returns `None` if there is nothing to reuse.
    pub fn find(
        record: &TransferRecord,
        workspace: &Workspace,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Option<Self> {
        let (path, entries) = record.previous()?;
        let mut copy = Self {
            parent: Dir::open_ambient_dir(path.parent()?, ambient_authority()).ok()?,
            files: files_of(path.file_name()?.as_ref(), entries),
            unchanged: Vec::new(),
            block_size: BlockSize::for_total(0),
            blocks: Vec::new(),
        };
        let changed_bytes = copy.find_unchanged(workspace).ok()?;
        copy.find_blocks(changed_bytes, is_cancelled);
        (!copy.unchanged.is_empty() || !copy.blocks.is_empty()).then_some(copy)
    }

    /// Builds the inventory for a pipe that starts at the offset `from`.
    pub fn inventory(&self, from: u64) -> Inventory {
        let ranges = self.unchanged.iter().map(|(range, _)| range.start.max(from)..range.end);
        let mut ranges = Vec::from_iter(ranges.filter(|range| !range.is_empty()));
        ranges.dedup_by(|next, kept| join(kept, next));
        Inventory::new(self.block_size, &ranges, self.blocks.iter().map(|(hash, _)| *hash))
    }

    /// Returns where this range of the content is in the earlier files, or `None` unless all of it
    /// is unchanged.
    pub(super) fn unchanged_at(&self, mut offset: u64, length: u64) -> Option<Vec<Stretch>> {
        let end = offset.checked_add(length)?;
        let first = self.unchanged.partition_point(|(range, _)| range.end <= offset);
        let mut files = self.unchanged[first..].iter();
        let mut stretches = Vec::new();
        while offset < end {
            let (range, file) = files.next().filter(|(range, _)| range.contains(&offset))?;
            let next = range.end.min(end);
            stretches
                .push(Stretch { file: *file, range: offset - range.start..next - range.start });
            offset = next;
        }
        Some(stretches)
    }

    /// Returns where these blocks are in the earlier files, or `None` unless the inventory has all
    /// of them.
    pub(super) fn blocks(&self, first: u32, count: u32) -> Option<Vec<Stretch>> {
        let blocks = self.blocks.get(first as usize..)?.get(..count as usize)?;
        let mut stretches = Vec::from_iter(blocks.iter().map(|(_, stretch)| stretch.clone()));
        stretches
            .dedup_by(|next, kept| kept.file == next.file && join(&mut kept.range, &next.range));
        Some(stretches)
    }

    pub(super) fn open(&self, file: usize) -> io::Result<File> {
        Ok(open_regular(&self.parent, &self.files[file].path)?.0)
    }

    /// Finds the files that are unchanged, and returns the total size of the others.
    fn find_unchanged(&mut self, workspace: &Workspace) -> io::Result<u64> {
        let numbers: HashMap<_, _> = self.files.iter().map(|file| file.sha256).zip(0..).collect();
        let mut entries = VerifiedList::<ManifestEntry>::open(&workspace.entries())?.items()?;
        let (mut offset, mut changed_bytes) = (0u64, 0u64);
        while let Some(ManifestEntry { size, sha256, .. }) = entries.next()? {
            let range = offset..offset.saturating_add(size);
            offset = range.end;
            match sha256.and_then(|sha256| numbers.get(&sha256)) {
                Some(&number) if self.looks_untouched(&self.files[number], size) => {
                    self.unchanged.push((range, number));
                }
                _ => changed_bytes = changed_bytes.saturating_add(size),
            }
        }
        Ok(changed_bytes)
    }

    /// Whether the file still has its size and modification time. This is only a guess, to save
    /// reading each file twice. Its hash is checked as it is copied.
    fn looks_untouched(&self, file: &EarlierFile, size: u64) -> bool {
        self.parent.symlink_metadata(&file.path).is_ok_and(|metadata| {
            let modified = metadata.modified().ok().map(|time| Timestamp::of(time.into_std()));
            metadata.is_file() && metadata.len() == size && modified == file.modified
        })
    }

    /// Searches the files that are not reused whole. They are likely to be those that have changed.
    fn find_blocks(&mut self, changed_bytes: u64, is_cancelled: &dyn Fn() -> bool) {
        let reused: HashSet<_> =
            self.unchanged.iter().map(|&(_, number)| self.files[number].sha256).collect();
        let allowed = changed_bytes.saturating_mul(MAX_SEARCH_FACTOR);
        let (mut searched, mut total) = (Vec::new(), 0);
        for (number, file) in self.files.iter().enumerate() {
            if !reused.contains(&file.sha256) && total + file.size <= allowed {
                searched.push(number);
                total += file.size;
            }
        }
        self.block_size = BlockSize::for_total(total);
        for number in searched {
            let blocks = self.blocks_of(number, is_cancelled).unwrap_or_default();
            self.blocks.extend(blocks.into_iter().take(MAX_BLOCKS - self.blocks.len()));
        }
    }

    /// Cuts an earlier file into blocks. `None` unless the file is exactly what the peer sent,
    /// because the peer would otherwise learn from the hashes what was changed here.
    fn blocks_of(
        &self,
        number: usize,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Option<Vec<(BlockHash, Stretch)>> {
        let mut file = self.open(number).ok()?.take(self.files[number].size);
        let (mut blocks, mut pending, mut offset) = (Vec::new(), Vec::new(), 0);
        let mut whole = Context::new(&SHA256);
        while file.limit() > 0 && !is_cancelled() {
            let left_over = pending.len();
            (&mut file).take(READ_BYTES).read_to_end(&mut pending).ok().filter(|&read| read > 0)?;
            whole.update(&pending[left_over..]);
            self.block_size.take_blocks(&mut pending, file.limit() == 0, |block, hash| {
                let range = offset..offset + block.len() as u64;
                offset = range.end;
                blocks.push((hash, Stretch { file: number, range }));
            });
        }
        (Digest::from(whole) == self.files[number].sha256).then_some(blocks)
    }
}

/// The files that have content, under the names that they were given on arrival.
fn files_of(root: &Path, entries: Vec<ManifestEntry>) -> Vec<EarlierFile> {
    let (mut siblings, mut paths) = (Vec::<SiblingNames>::new(), PathTracker::default());
    let files = entries.into_iter().filter_map(|entry| {
        siblings.resize_with(entry.depth, SiblingNames::default);
        let name = siblings.last_mut().map(|names| names.claim(&entry.name, entry.is_folder()));
        let path = name.map_or(root.to_owned(), |name| root.join(paths.step(entry.depth, &name)));
        let ManifestEntry { size, sha256, modified, .. } = entry;
        Some(EarlierFile { path, size, sha256: sha256.filter(|_| size > 0)?, modified })
    });
    files.collect()
}

/// Extends `kept` by `next` if that follows it directly.
fn join(kept: &mut Range<u64>, next: &Range<u64>) -> bool {
    let is_adjacent = kept.end == next.start;
    if is_adjacent {
        kept.end = next.end;
    }
    is_adjacent
}
