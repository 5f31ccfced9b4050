//! Writes incoming files into the workspace. The partial files themselves are the only record of
//! progress, so a crash cannot leave anything inconsistent with them.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};
use drawbridge_model::{
    Digest, ManifestChecker, ManifestEntry, ManifestSummary, PathTracker, Timestamp, TransferFault,
};
use ring::digest::{Context, SHA256};

use super::Workspace;
use super::background_sync::BackgroundSync;
use super::block_writer::BlockWriter;
use super::disk::{self, CAN_SYNC_TREE, check_room, receiver_fault};
use super::encoding::TransferRecord;
use super::local_names::{Renamed, SiblingNames};
use super::overview::shown;
use super::verified_list::{VerifiedItems, VerifiedList};
use crate::saving::MAX_LISTED_RENAMES;

/// Free space is checked each time that this many bytes, or `CHECK_ENTRIES` entries, have arrived.
const CHECK_BYTES: u64 = 16 * 1024 * 1024;
const CHECK_ENTRIES: usize = 4096;

/// An incoming transfer that is being written to its workspace.
pub struct Assembly {
    tree: TreeBuilder,
    offered: ManifestSummary,
    written: u64,
    next_check: u64,
    current: Option<OpenFile>,
    block_writer: BlockWriter,
    background_sync: BackgroundSync,
}

/// A transfer that is complete, verified and synced, but still in the workspace.
pub struct Assembled {
    pub(super) workspace: Workspace,
    pub(super) root: ManifestEntry,
    pub(super) renamed: Vec<Renamed>,
    pub(super) renamed_count: usize,
    pub(super) executable_count: usize,
    pub(super) record: Option<TransferRecord>,
}

/// Creates the folders of the manifest, and gives each entry its local name.
struct TreeBuilder {
    entries: VerifiedItems<ManifestEntry>,
    /// How many entries of the manifest have been taken so far.
    placed: usize,
    /// The workspace, then each open folder.
    folders: Vec<(Dir, SiblingNames)>,
    /// The current path as the sender named it, and as it is named here.
    path_trackers: [PathTracker; 2],
    renames: BufWriter<File>,
    executables: BufWriter<File>,
    result: Assembled,
}

struct OpenFile {
    file: File,
    size: u64,
    left: u64,
    hash: Context,
    expected: Digest,
    modified: Option<Timestamp>,
}

impl Assembly {
    /// Starts writing, or continues after what is already on disk. Returns `None` if the workspace
    /// does not yet have the offered manifest.
    pub fn resume(
        workspace: &Workspace,
        offered: ManifestSummary,
        is_cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Result<Option<Self>, TransferFault> {
        let Some((entries, root)) = stored_manifest(workspace, offered) else { return Ok(None) };
        let tree = || TreeBuilder::new(workspace, entries.items()?, root.clone());
        let mut this = Self {
            tree: tree().map_err(receiver_fault)?,
            offered,
            written: 0,
            next_check: 0,
            current: None,
            block_writer: BlockWriter::for_transfer_of(offered.bytes),
            background_sync: BackgroundSync::default(),
        };
        if workspace.partial().symlink_metadata().is_ok() {
            let kept = this.verify_existing_files(is_cancelled).map_err(receiver_fault)?;
            this.tree = tree().map_err(receiver_fault)?;
            for _ in 0..kept {
                this.tree.next().map_err(receiver_fault)?;
            }
        }
        this.write(&[])?;
        Ok(Some(this))
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    /// Takes the next bytes of the stream, and refuses any beyond what was offered.
    pub fn write(&mut self, mut bytes: &[u8]) -> Result<(), TransferFault> {
        if self.written >= self.next_check {
            self.next_check = self.written + CHECK_BYTES;
            self.check_room()?;
        }
        loop {
            if let Some(writing) = &mut self.current {
                let (part, rest) = bytes.split_at(writing.left.min(bytes.len() as u64) as usize);
                let OpenFile { file, size, left, .. } = writing;
                self.block_writer
                    .write(file, part, *size - *left, *size)
                    .map_err(receiver_fault)?;
                writing.update(part);
                self.written += part.len() as u64;
                bytes = rest;
                if writing.left > 0 {
                    return Ok(());
                }
                if !writing.has_expected_hash() {
                    return Err(TransferFault::Damaged);
                }
                disk::keep_modified_time(&writing.file, writing.modified);
                let Assembled { root, workspace, .. } = &self.tree.result;
                let synced = match CAN_SYNC_TREE && root.is_folder() {
                    true => self.background_sync.add_file(writing.size, workspace.path()),
                    false => writing.file.sync_all(),
                };
                synced.map_err(receiver_fault)?;
                self.current = None;
            }
            let Some((entry, name)) = self.tree.next().map_err(receiver_fault)? else {
                return if bytes.is_empty() { Ok(()) } else { Err(TransferFault::Damaged) };
            };
            if self.tree.placed.is_multiple_of(CHECK_ENTRIES) {
                self.check_room()?;
            }
            if let Some(expected) = entry.sha256 {
                let file = disk::create_downloaded(self.tree.folder(), &name);
                self.current = Some(OpenFile::new(file.map_err(receiver_fault)?, &entry, expected));
            }
        }
    }

    pub fn finish(mut self) -> Result<Assembled, TransferFault> {
        if self.current.is_some() {
            return Err(TransferFault::Damaged);
        }
        let mut sync = || {
            self.tree.renames.flush()?;
            self.tree.executables.flush()?;
            match self.tree.result.root.is_folder() {
                true => self.background_sync.finish(self.tree.result.workspace.path()),
                false => Ok(()),
            }
        };
        sync().map_err(receiver_fault)?;
        Ok(self.tree.result)
    }

    /// Hashes the files that were written before a restart, and returns how many entries are in
    /// place. Files after the first gap, which only a power cut can cause, are removed.
    fn verify_existing_files(
        &mut self,
        is_cancelled: &(dyn Fn() -> bool + Sync),
    ) -> io::Result<usize> {
        let mut kept = None;
        let mut buffer = vec![0; 256 * 1024];
        while let Some((entry, name)) = self.tree.next()? {
            let Some(expected) = entry.sha256 else { continue };
            let folder = self.tree.folder();
            let before = self.tree.placed - 1;
            let options = OpenOptions::new().read(true).write(true).clone();
            let file = match folder.open_with(&name, &options) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    kept.get_or_insert(before);
                    continue;
                }
                opened => opened?.into_std(),
            };
            let length = file.metadata()?.len();
            // The node may have crashed between creating the file and marking it as downloaded.
            if length == 0 {
                disk::mark_downloaded(&file)?;
            }
            let mut writing = OpenFile::new(file, &entry, expected);
            if kept.is_none() && length <= entry.size {
                while let count @ 1.. = (&writing.file).take(writing.left).read(&mut buffer)? {
                    if is_cancelled() {
                        return Err(ErrorKind::Interrupted.into());
                    }
                    writing.update(&buffer[..count]);
                }
                if writing.left > 0 || writing.has_expected_hash() {
                    self.written += entry.size - writing.left;
                    if writing.left > 0 {
                        (self.current, kept) = (Some(writing), Some(before + 1));
                        continue;
                    }
                    disk::keep_modified_time(&writing.file, writing.modified);
                    if !(CAN_SYNC_TREE && entry.depth > 0) {
                        writing.file.sync_all()?;
                    }
                    continue;
                }
            }
            drop(writing);
            folder.remove_file(&name)?;
            kept.get_or_insert(before);
        }
        Ok(kept.unwrap_or(self.tree.placed))
    }

    fn check_room(&self) -> Result<(), TransferFault> {
        let entries = self.offered.entries - self.tree.placed;
        check_room(self.tree.result.workspace.path(), self.offered.bytes - self.written, entries)
    }
}

impl TreeBuilder {
    fn new(
        workspace: &Workspace,
        entries: VerifiedItems<ManifestEntry>,
        root: ManifestEntry,
    ) -> io::Result<Self> {
        let top = Dir::open_ambient_dir(workspace.path(), ambient_authority())?;
        let workspace = workspace.clone();
        Ok(Self {
            entries,
            placed: 0,
            folders: vec![(top, SiblingNames::default())],
            path_trackers: Default::default(),
            renames: BufWriter::new(File::create(workspace.renames())?),
            executables: BufWriter::new(File::create(workspace.executables())?),
            result: Assembled {
                workspace,
                root,
                renamed: Vec::new(),
                renamed_count: 0,
                executable_count: 0,
                record: None,
            },
        })
    }

    /// Returns the next entry and its local name. If it is a folder, this creates and enters it.
    fn next(&mut self) -> io::Result<Option<(ManifestEntry, String)>> {
        let Some(entry) = self.entries.next()? else { return Ok(None) };
        self.placed += 1;
        self.folders.truncate(entry.depth + 1);
        let (parent, siblings) = self.folders.last_mut().expect("the workspace is never left");
        let name = match entry.depth {
            0 => Workspace::PARTIAL.to_owned(),
            _ => siblings.claim(&entry.name, entry.is_folder()),
        };
        if entry.is_folder() {
            parent.create_dir_all(&name)?;
            let folder = parent.open_dir(&name)?;
            self.folders.push((folder, SiblingNames::default()));
        }
        let [sent, local] = &mut self.path_trackers;
        let (from, to) = (sent.step(entry.depth, &entry.name), local.step(entry.depth, &name));
        if entry.depth > 0 && name != entry.name {
            writeln!(self.renames, "{from:?} -> {to:?}")?;
            self.result.renamed_count += 1;
            if self.result.renamed.len() < MAX_LISTED_RENAMES {
                self.result.renamed.push(Renamed { from: shown(from), to: shown(to) });
            }
        }
        if entry.executable && !entry.is_folder() {
            writeln!(self.executables, "{to}")?;
            self.result.executable_count += 1;
        }
        Ok(Some((entry, name)))
    }

    fn folder(&self) -> &Dir {
        &self.folders.last().expect("the workspace is never left").0
    }
}

impl OpenFile {
    fn new(file: File, entry: &ManifestEntry, expected: Digest) -> Self {
        let &ManifestEntry { size, modified, .. } = entry;
        Self { file, size, left: size, hash: Context::new(&SHA256), expected, modified }
    }

    fn update(&mut self, bytes: &[u8]) {
        self.hash.update(bytes);
        self.left -= bytes.len() as u64;
    }

    fn has_expected_hash(&self) -> bool {
        Digest::from(self.hash.clone()) == self.expected
    }
}

/// Returns the stored manifest and its root entry, if it is complete and matches the offer.
fn stored_manifest(
    workspace: &Workspace,
    offered: ManifestSummary,
) -> Option<(VerifiedList<ManifestEntry>, ManifestEntry)> {
    let entries = VerifiedList::<ManifestEntry>::open(&workspace.entries()).ok()?;
    let mut items = entries.items().ok()?;
    let mut checker = ManifestChecker::default();
    let mut root = None;
    while let Some(entry) = items.next().ok()? {
        checker.add(&entry).ok()?;
        root.get_or_insert(entry);
    }
    (checker.summary() == offered).then_some((entries, root?))
}
