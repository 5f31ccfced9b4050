//! Reads exactly the content that was approved. A chunk is returned only if it still has the
//! approved hash.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use drawbridge_model::limits::ENTRIES_PER_FRAME;
use drawbridge_model::{Digest, FileSource, ManifestEntry, TransferFault};
use drawbridge_screen::transfer::CHUNK_BYTES;
use serde::{Deserialize, Serialize};

use super::Workspace;
use super::disk::{open_regular, sender_fault};
use super::verified_list::{VerifiedItems, VerifiedList};
use crate::shares::open_base;

/// Small files are gathered until there is this much to send.
pub(super) const FULL_PIECE_BYTES: usize = 128 * 1024;

#[derive(Serialize, Deserialize)]
pub(super) struct PlannedEntry {
    pub entry: ManifestEntry,
    /// The real name, if it is not Unicode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_disk: Option<OsString>,
    pub chunks: Vec<Digest>,
}

/// The entries that an approval covers.
pub struct ApprovedEntries(VerifiedItems<PlannedEntry>);

/// The content of all files, one after another.
pub struct ContentReader {
    plan: ApprovedEntries,
    base: Dir,
    position: SourcePath,
    /// How many bytes the receiver already has, counted from the next unread chunk.
    to_skip: u64,
    current: Option<CurrentFile>,
}

struct CurrentFile {
    file: File,
    left: u64,
    chunks: std::vec::IntoIter<Digest>,
}

/// Follows entries in tree order, and gives each one's path below the source's base.
pub(super) struct SourcePath {
    path: PathBuf,
    depth: usize,
}

impl ApprovedEntries {
    pub fn open(workspace: &Workspace, approved: Digest) -> Result<Self, TransferFault> {
        let verified_list = VerifiedList::open(&workspace.entries()).map_err(read_fault)?;
        if verified_list.digest() != approved {
            return Err(TransferFault::Changed);
        }
        verified_list.items().map(Self).map_err(read_fault)
    }

    /// Returns the entries for one frame, or none at the end.
    pub fn next_entries(&mut self) -> Result<Vec<ManifestEntry>, TransferFault> {
        let entries = std::iter::from_fn(|| self.0.next().transpose()).take(ENTRIES_PER_FRAME);
        entries.map(|planned| Ok(planned.map_err(read_fault)?.entry)).collect()
    }
}

impl ContentReader {
    pub fn new(
        plan: ApprovedEntries,
        source: &FileSource,
        from: u64,
    ) -> Result<Self, TransferFault> {
        let base = open_base(&source.base).map_err(read_fault)?;
        let position = SourcePath::new(source);
        Ok(Self { plan, base, position, to_skip: from, current: None })
    }

    /// Returns the next piece of content, which is empty at the end.
    pub fn next_piece(&mut self, mut piece: Vec<u8>) -> Result<Vec<u8>, TransferFault> {
        piece.clear();
        while piece.len() < FULL_PIECE_BYTES && self.append_chunk(&mut piece)? {}
        Ok(piece)
    }

    /// Appends the next chunk of one file, and returns false if none is left.
    pub(super) fn append_chunk(&mut self, piece: &mut Vec<u8>) -> Result<bool, TransferFault> {
        if self.is_between_files() {
            self.open_next().map_err(read_fault)?;
        }
        let Some(reading) = self.current.as_mut().filter(|reading| reading.left > 0) else {
            return Ok(false);
        };
        let (start, length) = (piece.len(), reading.left.min(CHUNK_BYTES as u64));
        piece.reserve(length as usize);
        (&reading.file).take(length).read_to_end(piece).map_err(read_fault)?;
        let hash = blake3::hash(&piece[start..]);
        if reading.chunks.next().is_none_or(|approved| hash != approved.0) {
            return Err(TransferFault::Changed);
        }
        reading.left -= length;
        piece.drain(start..start + std::mem::take(&mut self.to_skip) as usize);
        Ok(true)
    }

    pub(super) fn is_between_files(&self) -> bool {
        self.current.as_ref().is_none_or(|reading| reading.left == 0)
    }

    /// Passes over this much content without reading it. Call it only between files.
    pub(super) fn skip(&mut self, bytes: u64) {
        self.to_skip = self.to_skip.saturating_add(bytes);
    }

    /// Opens the next file that has content to send, if there is one.
    fn open_next(&mut self) -> io::Result<()> {
        while let Some(PlannedEntry { entry, on_disk, mut chunks }) = self.plan.0.next()? {
            let name = on_disk.as_deref().unwrap_or(entry.name.as_ref());
            let path = self.position.step(entry.depth, name);
            if let Some(rest) = self.to_skip.checked_sub(entry.size) {
                self.to_skip = rest;
                continue;
            }
            let (mut file, _) = open_regular(&self.base, path)?;
            let whole_chunks = self.to_skip / CHUNK_BYTES as u64;
            let start = whole_chunks * CHUNK_BYTES as u64;
            if start > 0 {
                file.seek(SeekFrom::Start(start))?;
            }
            self.to_skip -= start;
            let chunks = chunks.split_off(whole_chunks as usize).into_iter();
            self.current = Some(CurrentFile { file, left: entry.size - start, chunks });
            break;
        }
        Ok(())
    }
}

impl SourcePath {
    pub fn new(source: &FileSource) -> Self {
        Self { path: (&source.inside).into(), depth: 0 }
    }

    pub fn step(&mut self, depth: usize, name: &OsStr) -> &Path {
        if depth > 0 {
            for _ in depth..=self.depth {
                self.path.pop();
            }
            self.path.push(name);
        }
        self.depth = depth;
        &self.path
    }
}

/// Converts an error in reading approved content. A missing or altered file counts as `Changed`.
fn read_fault(error: io::Error) -> TransferFault {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::InvalidData | ErrorKind::InvalidInput => {
            TransferFault::Changed
        }
        _ => sender_fault(error),
    }
}
