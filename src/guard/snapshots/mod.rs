//! Snapshots of files as they were before an edit. They are encrypted, and stored by the hash of
//! their content.
//!
//! The store consists of a few numbered generations. Each has its own contents, and a list of
//! versions for each path. When the newest generation is full, a new one begins and the oldest is
//! deleted, so saving a snapshot never has to scan the others.

mod restore;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use drawbridge_model::Timestamp;
use drawbridge_platform::{create_private_folder, read_regular, resolve};
use serde::{Deserialize, Serialize};

use super::cipher::{FileCipher, OVERHEAD_BYTES};

pub const MAX_SNAPSHOT_BYTES: u64 = 8 * 1024 * 1024;
const MAX_TOTAL_BYTES: u64 = 256 * 1024 * 1024;
const GENERATIONS: u64 = 8;
/// What a file takes on disk beyond its content, at most on common file systems.
const BYTES_PER_FILE: u64 = 4096;
const MAX_LOCK_WAIT: Duration = Duration::from_secs(2);
const ENCRYPTED_EXTENSION: &str = "sealed";

pub struct Snapshots {
    folder: PathBuf,
    cipher: FileCipher,
    generation_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SnapshotVersion {
    pub at: Timestamp,
    pub bytes: u64,
    /// BLAKE3, in hexadecimal.
    pub hash: String,
    mode: Option<u32>,
    #[serde(skip)]
    generation: u64,
}

impl Snapshots {
    pub fn at(folder: PathBuf, cipher: FileCipher) -> Self {
        Self { folder, cipher, generation_bytes: MAX_TOTAL_BYTES / GENERATIONS }
    }

    /// Saves a snapshot of the file's content. Nothing is synced, to keep the hook fast. A restore
    /// checks the hash instead.
    pub fn keep(&self, path: &Path, content: &[u8], now: Timestamp) -> io::Result<()> {
        let bytes = content.len() as u64;
        if bytes > MAX_SNAPSHOT_BYTES {
            let cause = format!("it is over {} MiB", MAX_SNAPSHOT_BYTES / (1024 * 1024));
            return Err(io::Error::new(ErrorKind::FileTooLarge, cause));
        }
        let path = resolve(path);
        let hash = blake3::hash(content).to_string();
        let mut usage = self.lock()?;
        let (mut generation, mut used) = self.read_usage(&mut usage);
        if used.saturating_add(bytes + 2 * BYTES_PER_FILE) > self.generation_bytes {
            generation = generation.saturating_add(1);
            used = 0;
            self.drop_older_than(generation.saturating_sub(GENERATIONS - 1))?;
        }
        create_private_folder(&self.generation(generation))?;

        let version = SnapshotVersion { at: now, bytes, hash, mode: mode_of(&path), generation };
        if self.content(&version).is_none() {
            let file = self.content_file(&version);
            let encrypted = self.cipher.encrypt(content)?;
            private_file_options().write(true).truncate(true).open(file)?.write_all(&encrypted)?;
            used += encrypted.len() as u64 + BYTES_PER_FILE;
        }
        // The line break comes first, so that a line cut short by a crash does not corrupt the next
        // one.
        let line = format!("\n{}", serde_json::to_string(&version)?);
        let mut list =
            private_file_options().append(true).open(self.list_file(generation, &path))?;
        used += line.len() as u64 + if list.metadata()?.len() == 0 { BYTES_PER_FILE } else { 0 };
        list.write_all(line.as_bytes())?;

        usage.rewind()?;
        usage.write_all(format!("{generation:20} {used:20}").as_bytes())
    }

    /// Encrypts the contents that format 1 stored unencrypted, with only the hash as the file name.
    /// Each is removed only once its encrypted copy is on disk.
    pub fn encrypt_plaintext_contents(&self) -> io::Result<()> {
        if !self.folder.is_dir() {
            return Ok(());
        }
        let _lock = self.lock()?;
        for generation in self.generations() {
            let mut encrypted_files = Vec::new();
            for entry in fs::read_dir(self.generation(generation))? {
                let entry = entry?;
                if blake3::Hash::from_hex(entry.file_name().as_encoded_bytes()).is_ok() {
                    let plaintext_file = entry.path();
                    let file = entry.path().with_extension(ENCRYPTED_EXTENSION);
                    let encrypted =
                        self.cipher.encrypt(&read_regular(&plaintext_file, MAX_SNAPSHOT_BYTES)?)?;
                    private_file_options()
                        .write(true)
                        .truncate(true)
                        .open(&file)?
                        .write_all(&encrypted)?;
                    encrypted_files.push((plaintext_file, file));
                }
            }
            for (plaintext_file, file) in encrypted_files {
                private_file_options().write(true).open(file)?.sync_data()?;
                fs::remove_file(plaintext_file)?;
            }
        }
        Ok(())
    }

    /// The decrypted content of a version, or `None` if it is missing or damaged.
    fn content(&self, version: &SnapshotVersion) -> Option<Vec<u8>> {
        let encrypted =
            read_regular(&self.content_file(version), MAX_SNAPSHOT_BYTES + OVERHEAD_BYTES);
        self.cipher.decrypt(&encrypted.ok()?).filter(|content| version.has_content(content))
    }

    /// The file's versions, oldest first and without repeats. `path` has its links resolved.
    fn versions(&self, path: &Path) -> Vec<SnapshotVersion> {
        let mut versions = Vec::new();
        for generation in self.generations() {
            let list = read_regular(&self.list_file(generation, path), MAX_TOTAL_BYTES);
            let list = list.unwrap_or_default();
            let lines = list
                .split(|byte| *byte == b'\n')
                .flat_map(serde_json::from_slice::<SnapshotVersion>);
            let valid = lines.filter(|version| blake3::Hash::from_hex(&version.hash).is_ok());
            versions.extend(valid.map(|version| SnapshotVersion { generation, ..version }));
        }
        // Among consecutive equal versions, keep the last, because its content will be deleted
        // last.
        versions.reverse();
        versions.dedup_by(|older, newer| older.hash == newer.hash);
        versions.reverse();
        versions
    }

    /// Locks the store. Returns the lock file, which also counts the newest generation's bytes.
    fn lock(&self) -> io::Result<File> {
        create_private_folder(&self.folder)?;
        let usage =
            private_file_options().read(true).write(true).open(self.folder.join("usage"))?;
        let started = Instant::now();
        loop {
            match usage.try_lock() {
                Ok(()) => return Ok(usage),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if started.elapsed() > MAX_LOCK_WAIT => {
                    let cause = "another process keeps the snapshots locked";
                    return Err(io::Error::new(ErrorKind::TimedOut, cause));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    /// The newest generation and its bytes. If the count is lost, that generation counts as full.
    fn read_usage(&self, usage: &mut File) -> (u64, u64) {
        let mut text = String::new();
        usage.take(41).read_to_string(&mut text).ok();
        let mut numbers = text.split_whitespace().map_while(|number| number.parse().ok());
        let counted = numbers.next().zip(numbers.next());
        counted.unwrap_or_else(|| (self.generations().pop().unwrap_or(0), u64::MAX))
    }

    fn drop_older_than(&self, first: u64) -> io::Result<()> {
        let mut old = self.generations().into_iter().filter(|generation| *generation < first);
        old.try_for_each(|generation| fs::remove_dir_all(self.generation(generation)))
    }

    fn generations(&self) -> Vec<u64> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut numbers: Vec<u64> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        numbers.sort_unstable();
        numbers
    }

    fn generation(&self, number: u64) -> PathBuf {
        self.folder.join(number.to_string())
    }

    fn content_file(&self, version: &SnapshotVersion) -> PathBuf {
        self.generation(version.generation).join(&version.hash).with_extension(ENCRYPTED_EXTENSION)
    }

    fn list_file(&self, generation: u64, path: &Path) -> PathBuf {
        let name = blake3::hash(path.as_os_str().as_encoded_bytes());
        self.generation(generation).join(format!("{name}.jsonl"))
    }
}

fn private_file_options() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

#[cfg(unix)]
fn mode_of(path: &Path) -> Option<u32> {
    Some(std::os::unix::fs::MetadataExt::mode(&path.metadata().ok()?) & 0o777)
}

#[cfg(not(unix))]
fn mode_of(_: &Path) -> Option<u32> {
    None
}
