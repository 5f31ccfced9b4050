//! The part of a file's metadata that git's index records.

use std::io;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

/// Seconds and nanoseconds, cut to 32 bits as git cuts them.
pub type Time = (u32, u32);

pub struct FileStatus {
    pub kind: FileKind,
    pub size: u32,
    pub modified: Time,
    /// The file's ctime. Windows has no such time.
    pub status_changed: Option<Time>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    File,
    Link,
    /// In the index, a submodule.
    Folder,
}

/// An open folder. Looking a name up in it is faster than looking up its whole path.
#[cfg(unix)]
pub struct OpenFolder(std::os::fd::OwnedFd);
#[cfg(not(unix))]
pub struct OpenFolder(std::path::PathBuf);

#[cfg(unix)]
impl OpenFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        use rustix::fs::{Mode, OFlags};
        Ok(Self(rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    pub fn status(&self, name: &str) -> io::Result<FileStatus> {
        use rustix::fs::{AtFlags, FileType};
        let stat = rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(FileStatus {
            kind: match FileType::from_raw_mode(stat.st_mode) {
                FileType::RegularFile => FileKind::File,
                FileType::Symlink => FileKind::Link,
                FileType::Directory => FileKind::Folder,
                _ => return Err(io::ErrorKind::Unsupported.into()),
            },
            size: stat.st_size as u32,
            modified: (stat.st_mtime as u32, stat.st_mtime_nsec as u32),
            status_changed: Some((stat.st_ctime as u32, stat.st_ctime_nsec as u32)),
        })
    }
}

#[cfg(not(unix))]
impl OpenFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        match path.metadata()?.is_dir() {
            true => Ok(Self(path.into())),
            false => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    pub fn status(&self, name: &str) -> io::Result<FileStatus> {
        let metadata = self.0.join(name).symlink_metadata()?;
        Ok(FileStatus {
            kind: match metadata.file_type() {
                kind if kind.is_symlink() => FileKind::Link,
                kind if kind.is_dir() => FileKind::Folder,
                _ => FileKind::File,
            },
            size: metadata.len() as u32,
            modified: time_of(metadata.modified()?),
            status_changed: None,
        })
    }
}

pub fn time_of(time: SystemTime) -> Time {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    (since.as_secs() as u32, since.subsec_nanos())
}
