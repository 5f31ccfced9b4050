//! A cache keyed by hash. Its size is limited, so any value may be evicted.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io};

use drawbridge_platform::{create_private_folder, replace_cache};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone)]
pub enum ResultCache {
    /// The first byte of a key names its file, so there are at most 256 files and no clean-up is
    /// needed.
    Folder(PathBuf),
    /// The cache is kept in memory. This is for a woken run, whose gate must not depend on a file
    /// that an agent could write.
    Memory(Arc<Mutex<VecDeque<Vec<u8>>>>),
}

/// A hash of several parts.
#[derive(Clone, Default)]
pub struct CacheKey([u8; 32]);

const MAX_VALUE_BYTES: usize = 4 * 1024 * 1024;
const MAX_IN_MEMORY: usize = 16;

impl ResultCache {
    pub fn in_memory() -> Self {
        Self::Memory(Arc::default())
    }

    pub fn get<T: DeserializeOwned>(&self, key: &CacheKey) -> Option<T> {
        serde_json::from_slice(&self.get_bytes(key)?).ok()
    }

    pub fn put(&self, key: &CacheKey, value: &impl Serialize) -> io::Result<()> {
        self.put_bytes(key, &serde_json::to_vec(value)?)
    }

    fn get_bytes(&self, key: &CacheKey) -> Option<Vec<u8>> {
        let value_of = |record: &[u8]| record.strip_prefix(&key.0).map(<[u8]>::to_vec);
        match self {
            Self::Folder(folder) => {
                let file = folder.join(key.slot());
                value_of(&fs::read(file.is_file().then_some(file)?).ok()?)
            }
            Self::Memory(records) => (records.lock().unwrap_or_else(PoisonError::into_inner))
                .iter()
                .find_map(|record| value_of(record)),
        }
    }

    pub fn take_bytes(&self, key: &CacheKey) -> Option<Vec<u8>> {
        let value = self.get_bytes(key)?;
        match self {
            Self::Folder(folder) => drop(fs::remove_file(folder.join(key.slot()))),
            Self::Memory(records) => (records.lock().unwrap_or_else(PoisonError::into_inner))
                .retain(|record| !record.starts_with(&key.0)),
        }
        Some(value)
    }

    pub fn put_bytes(&self, key: &CacheKey, value: &[u8]) -> io::Result<()> {
        let record = [&key.0, value].concat();
        if record.len() > MAX_VALUE_BYTES {
            return Err(io::Error::other(format!("it is over {} MiB", MAX_VALUE_BYTES >> 20)));
        }
        match self {
            Self::Folder(folder) => {
                let file = folder.join(key.slot());
                // Remove the old file first, because renaming over a file makes ext4 flush the new
                // one at once.
                fs::remove_file(&file).ok();
                let write = || replace_cache(&file, &record);
                write().or_else(|_| create_private_folder(folder).and_then(|()| write()))
            }
            Self::Memory(records) => {
                let mut records = records.lock().unwrap_or_else(PoisonError::into_inner);
                records.push_front(record);
                records.truncate(MAX_IN_MEMORY);
                Ok(())
            }
        }
    }
}

impl CacheKey {
    /// A key that is specific to this build, since another build may have different rules.
    pub fn of_this_build() -> Self {
        let program = std::env::current_exe().and_then(fs::metadata);
        Self::default()
            .and(format!("{:?}", program.map(|metadata| (metadata.len(), metadata.modified()))))
    }

    /// Adds a part to the hash.
    pub fn and(self, part: impl AsRef<[u8]>) -> Self {
        Self(blake3::keyed_hash(&self.0, part.as_ref()).into())
    }

    /// The first `N` bytes of the hash.
    pub fn start<const N: usize>(&self) -> [u8; N] {
        *self.0.first_chunk().expect("no id is longer than a hash")
    }

    fn slot(&self) -> String {
        format!("{:02x}", self.0[0])
    }
}
