//! Files named by a whole path, where anything may lie: a link, a pipe or nothing.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

/// As in Linux.
const MAX_LINKS: u32 = 40;

/// A named pipe is refused without waiting for its writer.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        rustix::fs::OFlags::NONBLOCK.bits().cast_signed(),
    );
    let file = options.read(true).open(path)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"))
    }
}

pub fn read_regular(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_regular(path)?;
    let length = file.metadata()?.len();
    if length <= limit {
        let mut bytes = Vec::with_capacity(length as usize);
        if file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit {
            return Ok(bytes);
        }
    }
    Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is over {} KiB", limit / 1024)))
}

/// The full path that a write to `path` would reach, even if the end of it does not exist.
pub fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    follow(&mut resolved, &path, &mut 0);
    resolved
}

fn follow(resolved: &mut PathBuf, rest: &Path, links: &mut u32) {
    for component in rest.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            _ => {
                resolved.push(component);
                if *links < MAX_LINKS
                    && let Ok(target) = fs::read_link(&resolved)
                {
                    *links += 1;
                    resolved.pop();
                    follow(resolved, &target, links);
                }
            }
        }
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_to_what_does_not_exist_and_loops_end() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("short")).unwrap();
        symlink("short/../gone", root.join("dangling")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        assert_eq!(resolve(&root.join("short/new/file")), root.join("a/b/new/file"));
        assert_eq!(resolve(&root.join("dangling")), root.join("a/gone"));
        assert_eq!(resolve(&root.join("loop")), root.join("loop"));
    }
}
