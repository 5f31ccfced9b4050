//! Deletes a folder, whatever a run left in it.

use std::io::{self, ErrorKind};
use std::path::Path;

/// Deletes a file, or a folder with all its contents. Never follows symbolic links. A missing path
/// is not an error.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
        Ok(metadata) if metadata.is_dir() => remove_folder(path),
        Ok(_) => std::fs::remove_file(path),
    }
}

#[cfg(not(unix))]
fn remove_folder(path: &Path) -> io::Result<()> {
    std::fs::remove_dir_all(path)
}

/// `remove_dir_all` is not enough: it fails at a read-only folder, and needs a file descriptor for
/// each level.
#[cfg(unix)]
fn remove_folder(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    let top = super::disk::open_root(path)?;
    while delete_contents(&top, &top, 0)? {}
    std::fs::remove_dir(path)
}

/// Deletes a folder's contents. Anything nested too deeply is moved to `top` for the next pass.
/// Returns false if the folder was empty.
#[cfg(unix)]
fn delete_contents(
    top: &cap_std::fs::Dir,
    folder: &cap_std::fs::Dir,
    depth: usize,
) -> io::Result<bool> {
    use cap_fs_ext::DirExt;
    use rustix::fs::{AtFlags, Mode};

    const OPEN_LEVELS: usize = 16;

    let mut found = false;
    for entry in folder.entries()? {
        found = true;
        let name = entry?.file_name();
        if !folder.symlink_metadata(&name)?.is_dir() {
            folder.remove_file(&name)?;
            continue;
        }
        rustix::fs::chmodat(folder, &name, Mode::RWXU, AtFlags::empty())?;
        if depth == OPEN_LEVELS {
            folder.rename(&name, top, drawbridge_model::Bytes::<16>::random().to_string())?;
        } else {
            let inner = folder.open_dir_nofollow(&name)?;
            while delete_contents(top, &inner, depth + 1)? {}
            folder.remove_dir(&name)?;
        }
    }
    Ok(found)
}
