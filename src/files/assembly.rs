//! Builds what arrives in the workspace. The partial files are the only record of how far it got,
//! so there is nothing that a crash could leave out of step with them.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};
use drawbridge_model::{
    Digest, ManifestChecker, ManifestEntry, ManifestSummary, PathTracker, TransferFault,
};
use ring::digest::{Context, SHA256};

use super::Workspace;
use super::disk::{self, CAN_SYNC_TREE, check_room, receiver_fault};
use super::landing::MAX_LISTED_RENAMES;
use super::local_names::{Renamed, Siblings};
use super::overview::shown;
use super::pinned::{Items, Pinned};
use super::spool::Spool;
use super::sync_behind::SyncBehind;

/// How often free space is checked.
const CHECK_BYTES: u64 = 16 * 1024 * 1024;
const CHECK_ENTRIES: usize = 4096;

pub struct Assembly {
    tree: Tree,
    offered: ManifestSummary,
    written: u64,
    next_check: u64,
    current: Option<Writing>,
    spool: Spool,
    behind: SyncBehind,
}

/// Complete, verified and synced, but still in the workspace.
pub struct Assembled {
    pub(super) workspace: Workspace,
    pub(super) root: ManifestEntry,
    pub(super) renamed: Vec<Renamed>,
    pub(super) renamed_count: usize,
}

/// Gives each entry its place.
struct Tree {
    entries: Items<ManifestEntry>,
    placed: usize,
    /// The workspace, then each open folder.
    folders: Vec<(Dir, Siblings)>,
    trails: [PathTracker; 2],
    renames: BufWriter<File>,
    result: Assembled,
}

struct Writing {
    file: File,
    size: u64,
    left: u64,
    hash: Context,
    expected: Digest,
}

impl Assembly {
    /// `None` until the workspace holds the offered names.
    pub fn resume(
        workspace: &Workspace,
        offered: ManifestSummary,
        is_cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Result<Option<Self>, TransferFault> {
        let Some((entries, root)) = kept_entries(workspace, offered) else { return Ok(None) };
        let tree = || Tree::new(workspace, entries.items()?, root.clone());
        let mut this = Self {
            tree: tree().map_err(receiver_fault)?,
            offered,
            written: 0,
            next_check: 0,
            current: None,
            spool: Spool::for_transfer_of(offered.bytes),
            behind: SyncBehind::default(),
        };
        if workspace.partial().symlink_metadata().is_ok() {
            let kept = this.take_stock(is_cancelled).map_err(receiver_fault)?;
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
                let Writing { file, size, left, .. } = writing;
                self.spool.write(file, part, *size - *left, *size).map_err(receiver_fault)?;
                writing.take_in(part);
                self.written += part.len() as u64;
                bytes = rest;
                if writing.left > 0 {
                    return Ok(());
                }
                if !writing.is_sound() {
                    return Err(TransferFault::Damaged);
                }
                let Assembled { root, workspace, .. } = &self.tree.result;
                let synced = match CAN_SYNC_TREE && root.is_folder() {
                    true => self.behind.add_file(writing.size, workspace.path()),
                    false => writing.file.sync_data(),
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
                self.current = Some(Writing::new(file.map_err(receiver_fault)?, &entry, expected));
            }
        }
    }

    pub fn finish(mut self) -> Result<Assembled, TransferFault> {
        if self.current.is_some() {
            return Err(TransferFault::Damaged);
        }
        let mut sync = || {
            self.tree.renames.flush()?;
            match self.tree.result.root.is_folder() {
                true => self.behind.finish(self.tree.result.workspace.path()),
                false => Ok(()),
            }
        };
        sync().map_err(receiver_fault)?;
        Ok(self.tree.result)
    }

    /// Hashes what an earlier run wrote, and says how many entries are in place. Files after the
    /// first gap, which only a power cut leaves, are removed.
    fn take_stock(&mut self, is_cancelled: &(dyn Fn() -> bool + Sync)) -> io::Result<usize> {
        let (mut kept, mut buffer) = (None, vec![0; 256 * 1024]);
        while let Some((entry, name)) = self.tree.next()? {
            let Some(expected) = entry.sha256 else { continue };
            let (folder, before) = (self.tree.folder(), self.tree.placed - 1);
            let options = OpenOptions::new().read(true).write(true).clone();
            let file = match folder.open_with(&name, &options) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    kept.get_or_insert(before);
                    continue;
                }
                opened => opened?.into_std(),
            };
            let length = file.metadata()?.len();
            // A crash may have come between making it and marking it.
            if length == 0 {
                disk::mark_downloaded(&file)?;
            }
            let mut writing = Writing::new(file, &entry, expected);
            if kept.is_none() && length <= entry.size {
                while let count @ 1.. = (&writing.file).take(writing.left).read(&mut buffer)? {
                    if is_cancelled() {
                        return Err(ErrorKind::Interrupted.into());
                    }
                    writing.take_in(&buffer[..count]);
                }
                if writing.left > 0 || writing.is_sound() {
                    self.written += entry.size - writing.left;
                    if writing.left > 0 {
                        (self.current, kept) = (Some(writing), Some(before + 1));
                    } else if !(CAN_SYNC_TREE && entry.depth > 0) {
                        writing.file.sync_data()?;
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

impl Tree {
    fn new(
        workspace: &Workspace,
        entries: Items<ManifestEntry>,
        root: ManifestEntry,
    ) -> io::Result<Self> {
        let top = Dir::open_ambient_dir(workspace.path(), ambient_authority())?;
        let workspace = workspace.clone();
        Ok(Self {
            entries,
            placed: 0,
            folders: vec![(top, Siblings::default())],
            trails: Default::default(),
            renames: BufWriter::new(File::create(workspace.renames())?),
            result: Assembled { workspace, root, renamed: Vec::new(), renamed_count: 0 },
        })
    }

    /// The next entry and its name here. A folder is made and entered.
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
            self.folders.push((folder, Siblings::default()));
        }
        let [sent, local] = &mut self.trails;
        let (from, to) = (sent.step(entry.depth, &entry.name), local.step(entry.depth, &name));
        if entry.depth > 0 && name != entry.name {
            writeln!(self.renames, "{from:?} -> {to:?}")?;
            self.result.renamed_count += 1;
            if self.result.renamed.len() < MAX_LISTED_RENAMES {
                self.result.renamed.push(Renamed { from: shown(from), to: shown(to) });
            }
        }
        Ok(Some((entry, name)))
    }

    fn folder(&self) -> &Dir {
        &self.folders.last().expect("the workspace is never left").0
    }
}

impl Writing {
    fn new(file: File, entry: &ManifestEntry, expected: Digest) -> Self {
        Self { file, size: entry.size, left: entry.size, hash: Context::new(&SHA256), expected }
    }

    fn take_in(&mut self, bytes: &[u8]) {
        self.hash.update(bytes);
        self.left -= bytes.len() as u64;
    }

    fn is_sound(&self) -> bool {
        Digest::from(self.hash.clone()) == self.expected
    }
}

/// The entries in the workspace and their root, if they are all there and as offered.
fn kept_entries(
    workspace: &Workspace,
    offered: ManifestSummary,
) -> Option<(Pinned<ManifestEntry>, ManifestEntry)> {
    let entries = Pinned::<ManifestEntry>::open(&workspace.entries()).ok()?;
    let (mut items, mut tally, mut root) =
        (entries.items().ok()?, ManifestChecker::default(), None);
    while let Some(entry) = items.next().ok()? {
        tally.add(&entry).ok()?;
        root.get_or_insert(entry);
    }
    (tally.summary() == offered).then_some((entries, root?))
}
