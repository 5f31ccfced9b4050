//! Files and folders that only this user can read.

use std::io::{self, Write};
use std::path::Path;

#[cfg(windows)]
pub use super::access_list::create_private_folder;

/// Replaces a file atomically, with one that only this user can read. A symbolic link is replaced,
/// not followed.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, true)
}

/// The same as [`replace_file`] without syncing, so a power cut may leave the file empty.
pub fn replace_cache(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, false)
}

fn replace(path: &Path, content: &[u8], syncs: bool) -> io::Result<()> {
    let mut temporary = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    temporary.write_all(content)?;
    if syncs {
        temporary.as_file().sync_data()?;
    }
    temporary.persist(path)?;
    Ok(())
}

#[cfg(unix)]
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, PermissionsExt};

    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    const STICKY: u32 = 0o1000;
    if path.metadata()?.permissions().mode() & STICKY != 0 {
        return Err(io::Error::other("it is a folder for all users, so it cannot be made private"));
    }
    // The folder's mode is all that keeps other users away from the control socket and received
    // files.
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o700))
}
