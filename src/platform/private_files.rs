//! Files and folders that only this user can read.

use std::io::{self, Write};
use std::path::Path;

#[cfg(windows)]
pub use super::access_list::create_private_folder;

/// In one step, for this user alone, and over a link rather than through it.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, true)
}

/// The same with no wait for the disk, so a power cut may leave it empty.
pub fn replace_cache(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, false)
}

fn replace(path: &Path, content: &[u8], syncs: bool) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(content)?;
    if syncs {
        draft.as_file().sync_data()?;
    }
    draft.persist(path)?;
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
    // The folder's mode is all that keeps other users from the control socket and received files.
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o700))
}
