//! Reads and writes files inside a folder without following symbolic links.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::Path;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, Metadata, OpenOptions};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::path::{TreePath, os_name};

/// The file type and permissions, to the extent that git records them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Plain,
    Executable,
    Link,
}

/// A file's content, or where a link points.
#[derive(Clone, PartialEq, Eq)]
pub struct Blob {
    pub mode: Mode,
    pub bytes: Vec<u8>,
}

impl Mode {
    pub fn octal(self) -> &'static str {
        match self {
            Self::Plain => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
        }
    }

    pub fn of(metadata: &Metadata) -> Option<Self> {
        match (metadata.is_file(), permissions(metadata) & 0o100 != 0) {
            (true, true) => Some(Self::Executable),
            (true, false) => Some(Self::Plain),
            (false, _) => metadata.is_symlink().then_some(Self::Link),
        }
    }
}

pub fn open_root(path: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(path, ambient_authority())
}

/// Opens the folder that contains `path`.
pub fn open_parent(root: &Dir, path: &TreePath) -> io::Result<Dir> {
    path.folders()
        .try_fold(root.try_clone()?, |folder, name| folder.open_dir_nofollow(os_name(name)?))
}

/// Opens the folder that contains `path`, creating it if it is missing.
pub fn create_parent(root: &Dir, path: &TreePath) -> io::Result<Dir> {
    path.folders().try_fold(root.try_clone()?, |folder, name| {
        let name = os_name(name)?;
        match folder.create_dir(name) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => folder.open_dir_nofollow(name),
        }
    })
}

pub fn open_folder(root: &Dir, path: &TreePath) -> io::Result<Dir> {
    open_parent(root, &path.join(b"entry"))
}

pub fn is_folder(root: &Dir, path: &TreePath) -> bool {
    metadata(root, path).is_ok_and(|metadata| metadata.is_dir())
}

pub fn remove_file(root: &Dir, path: &TreePath) -> io::Result<()> {
    open_parent(root, path)?.remove_file(os_name(path.name())?)
}

pub fn metadata(root: &Dir, path: &TreePath) -> io::Result<Metadata> {
    open_parent(root, path)?.symlink_metadata(os_name(path.name())?)
}

/// Opens a regular file for reading. A named pipe is refused without waiting for its writer.
pub fn open_file(root: &Dir, path: &TreePath) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    let file = open_parent(root, path)?.open_with(os_name(path.name())?, &options)?.into_std();
    if file.metadata()?.is_file() { Ok(file) } else { Err(ErrorKind::InvalidInput.into()) }
}

pub fn read_file(root: &Dir, path: &TreePath, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_file(root, path)?;
    // Checking the size first avoids reading a file that is too large.
    if file.metadata()?.len() > limit {
        return Err(ErrorKind::FileTooLarge.into());
    }
    read_limited(file, limit)
}

pub fn read_limited(content: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if content.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}

pub fn read_link(root: &Dir, path: &TreePath) -> io::Result<Vec<u8>> {
    let target = open_parent(root, path)?.read_link_contents(os_name(path.name())?)?;
    Ok(target.into_os_string().into_encoded_bytes())
}

pub fn read_blob(root: &Dir, path: &TreePath, limit: u64) -> io::Result<Blob> {
    let mode = Mode::of(&metadata(root, path)?).ok_or(ErrorKind::InvalidInput)?;
    let bytes =
        if mode == Mode::Link { read_link(root, path) } else { read_file(root, path, limit) };
    Ok(Blob { mode, bytes: bytes? })
}

/// Fails if the file already exists. The umask limits the permissions.
pub fn create_file(root: &Dir, path: &TreePath, permissions: u32) -> io::Result<File> {
    create_file_in(&create_parent(root, path)?, os_name(path.name())?, permissions)
}

pub fn create_file_in(folder: &Dir, name: &OsStr, permissions: u32) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::mode(&mut options, permissions);
    #[cfg(not(unix))]
    let _ = permissions;
    Ok(folder.open_with(name, &options)?.into_std())
}

#[cfg(unix)]
pub fn create_link(root: &Dir, path: &TreePath, target: &[u8]) -> io::Result<()> {
    create_parent(root, path)?.symlink_contents(os_name(target)?, os_name(path.name())?)
}

#[cfg(not(unix))]
pub fn create_link(_: &Dir, _: &TreePath, _: &[u8]) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

#[cfg(unix)]
pub fn permissions(metadata: &Metadata) -> u32 {
    cap_std::fs::MetadataExt::mode(metadata) & 0o777
}

#[cfg(not(unix))]
pub fn permissions(_: &Metadata) -> u32 {
    0o666
}

#[cfg(unix)]
pub fn set_permissions(file: &File, permissions: u32) -> io::Result<()> {
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(permissions))
}

#[cfg(not(unix))]
pub fn set_permissions(_: &File, _: u32) -> io::Result<()> {
    Ok(())
}

/// Atomically replaces one of the task store's own files.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let temporary = path.with_extension("draft");
    let mut file = BufWriter::new(File::create(&temporary)?);
    write(&mut file)?;
    file.into_inner()?.sync_all()?;
    std::fs::rename(temporary, path)
}

/// Takes an exclusive lock on the file, waiting for other threads and processes. The lock lasts
/// until the result is dropped.
pub fn lock(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    file.lock().map(|()| file)
}

pub fn save(path: &Path, state: &impl Serialize) -> io::Result<()> {
    replace(path, |file| Ok(serde_json::to_writer(file, state)?))
}

pub fn load<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => Ok(Some(serde_json::from_reader(BufReader::new(file?))?)),
    }
}
