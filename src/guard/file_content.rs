//! Reads a file that an action names.

use std::io::{self, Read};
use std::path::Path;

use cap_fs_ext::OpenOptionsSyncExt;
use cap_std::fs::{Dir, File, OpenOptions};

pub const MAX_FILE_BYTES: usize = 16 * 1024 * 1024;

/// Reads a whole file. Returns `None` if there is no regular file at the path. The file is opened
/// relative to `within`, so that a link created in the meantime cannot lead out of that folder.
pub fn read(path: &Path, within: Option<&Path>) -> io::Result<Option<Vec<u8>>> {
    let Some(file) = open(path, within)? else { return Ok(None) };
    let size = file.metadata()?.len();
    if size <= MAX_FILE_BYTES as u64 {
        let mut content = Vec::with_capacity(size as usize);
        file.take(size).read_to_end(&mut content)?;
        return Ok(Some(content));
    }
    Err(io::Error::other(format!("it is over {} MiB", MAX_FILE_BYTES / (1024 * 1024))))
}

pub fn read_start(path: &Path, within: Option<&Path>, limit: usize) -> Option<Vec<u8>> {
    let mut start = Vec::new();
    open(path, within).ok()??.take(limit as u64).read_to_end(&mut start).ok()?;
    Some(start)
}

pub fn open(path: &Path, within: Option<&Path>) -> io::Result<Option<File>> {
    let Some(folder) = within.or(path.parent()).filter(|_| path.is_file()) else { return Ok(None) };
    let relative = path.strip_prefix(folder).map_err(io::Error::other)?;
    let folder = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
    folder.open_with(relative, OpenOptions::new().read(true).nonblock(true)).map(Some)
}
