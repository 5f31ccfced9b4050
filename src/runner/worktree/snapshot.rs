//! The files that a task starts from, kept in one file that no run can reach.
//!
//! Every copy is written from this snapshot, and compared with it. So once a task has begun, its
//! patch depends on neither git nor the person's folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use drawbridge_files::check_room;
use drawbridge_model::Size;
use drawbridge_model::limits::{MAX_COPY_BYTES, MAX_PATCH_BYTES, MIN_FREE_BYTES};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde::{Deserialize, Serialize};

use super::disk::{self, Blob, Mode};
use super::links::Links;
use super::path::{TreePath, os_name};
use super::walk::{ChangeStamp, FileKind, FileState, TreeListing};
use crate::threads::in_parallel;

pub const FILE: &str = "base.bin";
const COMPRESSED_FILE: &str = "base.bin.gz";
const CHECK_ROOM_EVERY_BYTES: u64 = 64_000_000;

pub type SnapshotIndex = BTreeMap<TreePath, SnapshotEntry>;

/// A file's mode, offset and length.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SnapshotEntry(pub Mode, u64, u64);

pub struct SnapshotWriter {
    pub index: SnapshotIndex,
    store_folder: PathBuf,
    file: BufWriter<File>,
    length: u64,
    /// The length that the file may reach before its size and the free space are checked again.
    checked_length: u64,
}

pub struct Snapshot<'a> {
    pub index: &'a SnapshotIndex,
    path: PathBuf,
    file: File,
}

impl SnapshotWriter {
    pub fn create(store_folder: &Path) -> io::Result<Self> {
        let file = BufWriter::with_capacity(256 * 1024, File::create(store_folder.join(FILE))?);
        Ok(Self {
            index: BTreeMap::new(),
            store_folder: store_folder.into(),
            file,
            length: 0,
            checked_length: 0,
        })
    }

    pub fn add(
        &mut self,
        path: &TreePath,
        mode: Mode,
        mut content: io::Take<impl Read>,
    ) -> io::Result<()> {
        let end = self.length.saturating_add(content.limit());
        if end > self.checked_length {
            check_size(end)?;
            require_free_space(&self.store_folder, content.limit(), 0)?;
            self.checked_length = (end + CHECK_ROOM_EVERY_BYTES).min(MAX_COPY_BYTES);
        }
        let bytes = io::copy(&mut content, &mut self.file)?;
        self.index.insert(path.clone(), SnapshotEntry(mode, self.length, bytes));
        self.length += bytes;
        Ok(())
    }

    pub fn add_blob(&mut self, path: &TreePath, blob: &Blob) -> io::Result<()> {
        self.add(path, blob.mode, blob.bytes.take(blob.bytes.len() as u64))
    }

    /// Adds a file or link from `folder`. The outer error means that adding to the snapshot failed.
    /// The inner one says why the source could not be opened.
    pub fn add_from(
        &mut self,
        folder: &Dir,
        path: &TreePath,
        mode: Mode,
    ) -> io::Result<Result<(), ErrorKind>> {
        let added = if mode == Mode::Link {
            disk::read_link(folder, path).map(|bytes| self.add_blob(path, &Blob { mode, bytes }))
        } else {
            disk::open_file(folder, path).map(|file| {
                let bytes = file.metadata()?.len();
                self.add(path, mode, file.take(bytes))
            })
        };
        added.map_or_else(|error| Ok(Err(error.kind())), |written| written.map(Ok))
    }

    pub fn finish(mut self) -> io::Result<SnapshotIndex> {
        self.file.flush().map(|()| self.index)
    }
}

impl<'a> Snapshot<'a> {
    pub fn open(store_folder: &Path, index: &'a SnapshotIndex) -> io::Result<Self> {
        let (path, compressed) = (store_folder.join(FILE), store_folder.join(COMPRESSED_FILE));
        if !path.try_exists()? {
            let mut content = GzDecoder::new(File::open(&compressed)?);
            require_free_space(store_folder, total_bytes(index), 0)?;
            disk::replace(&path, |file| io::copy(&mut content, file).map(drop))?;
        }
        Ok(Self { index, file: File::open(&path)?, path })
    }

    /// Replaces the snapshot's file with a compressed one. The next [`Self::open`] undoes this.
    pub fn compress(store_folder: &Path) -> io::Result<()> {
        let (path, compressed) = (store_folder.join(FILE), store_folder.join(COMPRESSED_FILE));
        if !compressed.try_exists()? {
            let mut content = GzEncoder::new(File::open(&path)?, Compression::fast());
            disk::replace(&compressed, |file| io::copy(&mut content, file).map(drop))?;
        }
        super::remove(&path)
    }

    pub fn listing(&self) -> TreeListing {
        let state = |&SnapshotEntry(mode, _, bytes)| FileState {
            kind: FileKind::Blob(mode),
            bytes,
            stamp: ChangeStamp::default(),
        };
        self.index.iter().map(|(path, stored)| (path.clone(), state(stored))).collect()
    }

    /// Returns a reader for one file's content. Use only one at a time, since they share a file
    /// position.
    pub fn reader(&self, path: &TreePath) -> io::Result<io::Take<&File>> {
        let &SnapshotEntry(_, offset, bytes) = self.index.get(path).ok_or(ErrorKind::NotFound)?;
        (&self.file).seek(SeekFrom::Start(offset))?;
        Ok((&self.file).take(bytes))
    }

    /// `None` if there is no such file.
    pub fn read(&self, path: &TreePath) -> io::Result<Option<Blob>> {
        let Some(&SnapshotEntry(mode, _, length)) = self.index.get(path) else { return Ok(None) };
        if length > MAX_PATCH_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let mut bytes = vec![0; length as usize];
        self.reader(path)?.read_exact(&mut bytes)?;
        Ok(Some(Blob { mode, bytes }))
    }

    /// Writes the files for which `is_wanted` is true. Returns the files that were skipped, either
    /// because this system does not allow the name or because the path was already taken, for
    /// example by a name that differs only in case.
    pub fn write_to(
        &self,
        root: &Dir,
        is_wanted: impl Fn(&TreePath) -> bool,
    ) -> io::Result<Vec<TreePath>> {
        let paths: Vec<_> = self.index.keys().filter(|path| is_wanted(path)).collect();
        require_free_space(&self.path, total_bytes(self.index), paths.len())?;
        let skipped = in_parallel(&paths, |paths| {
            let file = File::open(&self.path)?;
            Snapshot { index: self.index, path: self.path.clone(), file }.write_each(root, paths)
        });
        Ok(skipped.into_iter().collect::<io::Result<Vec<_>>>()?.concat())
    }

    fn write_each(&self, root: &Dir, paths: &[&TreePath]) -> io::Result<Vec<TreePath>> {
        let mut skipped = Vec::new();
        for siblings in paths.chunk_by(|one, next| one.parent() == next.parent()) {
            let folder = disk::create_parent(root, siblings[0]);
            for &path in siblings {
                let folder = folder.as_ref().map_err(|error| error.kind().into());
                match folder.and_then(|folder| self.write_file(folder, path)) {
                    Err(error) if is_name_refused(&error) => skipped.push(path.clone()),
                    written => written?,
                }
            }
        }
        Ok(skipped)
    }

    fn write_file(&self, folder: &Dir, path: &TreePath) -> io::Result<()> {
        let (name, mode) = (TreePath(path.name().into()), self.index[path].0);
        if mode == Mode::Link {
            return disk::create_link(folder, &name, &self.target(path)?.unwrap_or_default());
        }
        let permissions = if mode == Mode::Plain { 0o666 } else { 0o777 };
        let mut file = disk::create_file_in(folder, os_name(&name.0)?, permissions)?;
        // For a small file, this takes fewer system calls than `io::copy`.
        match self.index[path].2 < 256 * 1024 {
            true => file.write_all(&self.read(path)?.ok_or(ErrorKind::NotFound)?.bytes),
            false => io::copy(&mut self.reader(path)?, &mut file).map(drop),
        }
    }
}

impl Links for Snapshot<'_> {
    fn target(&self, path: &TreePath) -> io::Result<Option<Vec<u8>>> {
        match self.index.get(path) {
            Some(SnapshotEntry(Mode::Link, ..)) => Ok(self.read(path)?.map(|link| link.bytes)),
            _ => Ok(None),
        }
    }
}

/// Fails if a copy of this size would exceed the limit.
pub fn check_size(bytes: u64) -> io::Result<()> {
    if bytes <= MAX_COPY_BYTES {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "It contains at least {}, but the limit for a copy is {}. Have git ignore the large \
         files, or let tasks work in the folder itself.",
        Size(bytes),
        Size(MAX_COPY_BYTES)
    )))
}

pub fn require_free_space(path: &Path, bytes: u64, files: usize) -> io::Result<()> {
    check_room(path, bytes, files).map_err(|_| {
        let needed = Size(bytes + MIN_FREE_BYTES);
        let message = format!("It needs {needed} of free space on this disk. Free some space.");
        io::Error::new(ErrorKind::StorageFull, message)
    })
}

fn total_bytes(index: &SnapshotIndex) -> u64 {
    index.values().map(|stored| stored.2).sum()
}

fn is_name_refused(error: &io::Error) -> bool {
    use ErrorKind::{AlreadyExists, InvalidFilename, InvalidInput, NotADirectory};
    matches!(error.kind(), AlreadyExists | InvalidFilename | InvalidInput | NotADirectory)
}
