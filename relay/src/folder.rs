//! A relay's folder, which contains its key, its allow list, its mail, and the lock and status
//! files of a running relay.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use data_encoding::HEXLOWER;
use drawbridge_relay_types::from_hex;
use zeroize::Zeroizing;

use crate::{Address, AllowList, MailStore, Secret};

/// [`Folder::running`] holds the lock briefly. Retrying keeps that call from being mistaken for a
/// second relay.
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(100);

pub struct Folder(PathBuf);

/// The lock that is held by the one relay that runs from a folder. The system releases it even
/// after a crash.
pub struct FolderLock {
    _file: File,
}

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("Cannot use {}: {}. Check its owner and permissions, or choose another --home.", .0.display(), .1)]
    Unusable(PathBuf, io::Error),
    #[error(
        "{} is not a relay's key. Restore it from a backup. Or delete it to get a new one, and \
         then give every computer the relay's new address.", .0.display()
    )]
    DamagedKey(PathBuf),
    #[error("Other users can read the relay's key. Run: chmod 600 {}", .0.display())]
    ExposedKey(PathBuf),
}

impl Folder {
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn allow_list(&self) -> AllowList {
        AllowList::at(self.0.join("allowed.txt"))
    }

    /// Locks the folder, creating it if need be. `None` means that another relay runs from it.
    pub fn lock(&self) -> Result<Option<FolderLock>, FileError> {
        let path = self.0.join("lock");
        let lock = || {
            create_private_folder(&self.0)?;
            let file = File::create(&path)?;
            let locked = file.try_lock().or_else(|_| {
                std::thread::sleep(LOCK_RETRY_DELAY);
                file.try_lock()
            });
            match locked {
                Ok(()) => Ok(Some(FolderLock { _file: file })),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        let lock = lock().map_err(unusable(&path))?;
        if lock.is_some() {
            // A status file left by a crashed relay names a port that may now belong to another
            // program.
            fs::remove_file(self.0.join("running.json")).ok();
        }
        Ok(lock)
    }

    /// Reads the key, first making one if there is none.
    pub fn secret(&self, _: &FolderLock) -> Result<Secret, FileError> {
        let path = self.0.join("key");
        if !path.try_exists().map_err(unusable(&path))? {
            self.write(&path, &Zeroizing::new(HEXLOWER.encode(Secret::random().seed())))?;
        }
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&path.metadata().map_err(unusable(&path))?) & 0o077
            != 0
        {
            return Err(FileError::ExposedKey(path));
        }
        let bytes = Zeroizing::new(fs::read(&path).map_err(unusable(&path))?);
        let seed = str::from_utf8(bytes.trim_ascii()).ok().and_then(from_hex).map(Zeroizing::new);
        seed.map(|seed| Secret::from_seed(&seed)).ok_or(FileError::DamagedKey(path))
    }

    /// Opens the mailboxes, first making their database if there is none.
    pub fn mail(&self, _: &FolderLock) -> Result<MailStore, FileError> {
        let path = self.0.join("mail.sqlite");
        MailStore::open(&path).map_err(unusable(&path))
    }

    /// Records the address that the relay hands out, and that of its health check.
    pub fn announce(
        &self,
        _: &FolderLock,
        address: &Address,
        health: SocketAddr,
    ) -> Result<(), FileError> {
        self.write(&self.0.join("running.json"), &serde_json::json!([address, health]).to_string())
    }

    /// Returns the addresses given to `announce`, or `None` if no relay is running from this
    /// folder.
    pub fn running(&self) -> Result<Option<(Address, SocketAddr)>, FileError> {
        let path = self.0.join("lock");
        let read = || match File::open(&path)?.try_lock_shared() {
            Ok(()) => Ok(None),
            Err(TryLockError::WouldBlock) => {
                Ok(Some(serde_json::from_slice(&fs::read(self.0.join("running.json"))?)?))
            }
            Err(TryLockError::Error(error)) => Err(error),
        };
        match read() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            result => result.map_err(unusable(&self.0)),
        }
    }

    /// Writes atomically, to a file that only this user can read.
    fn write(&self, path: &Path, line: &str) -> Result<(), FileError> {
        let write = || {
            let mut temporary = tempfile::NamedTempFile::new_in(&self.0)?;
            writeln!(temporary, "{line}")?;
            temporary.as_file().sync_all()?;
            temporary.persist(path)?;
            Ok(())
        };
        write().map_err(unusable(path))
    }
}

/// Returns a function that turns an I/O error into a [`FileError`] about `path`.
pub(crate) fn unusable(path: &Path) -> impl FnOnce(io::Error) -> FileError + use<> {
    let path = path.to_owned();
    |error| FileError::Unusable(path, error)
}

pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
