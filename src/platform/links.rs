//! Resolves symbolic links in a path, even if its last components do not exist.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};

/// Whether this system's usual file systems ignore the case of names.
pub const IGNORES_CASE: bool = cfg!(any(windows, target_os = "macos"));
/// The most links that are followed in one path, as on Linux.
const MAX_LINKS: usize = 40;
/// The most parts of a path that are looked up on disk. Any further ones are taken as written.
const MAX_LOOKUPS: usize = 128;
const STREAM_DEVICES: &str = "null zero full random urandom stdin stdout stderr tty fd pts tcp udp";

type ReplaceTarget<'a> = &'a dyn Fn(&Path) -> Option<PathBuf>;

/// The full path that a write to `path` would reach.
pub fn resolve(path: &Path) -> PathBuf {
    followed(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
}

/// Follows links as the kernel does, so a `..` after a link leaves the link's target.
pub fn followed(path: &Path) -> PathBuf {
    walk(PathBuf::new(), path, MAX_LOOKUPS, &|_| None)
}

/// The same as [`followed`], starting from a folder that is already resolved. If `replace`
/// gives another target for a link, that is followed instead.
pub fn followed_from(folder: &Path, path: &Path, replace: ReplaceTarget) -> PathBuf {
    walk(folder.into(), path, MAX_LOOKUPS, replace)
}

/// Removes `.` and `..` without reading the disk.
pub fn tidied(path: &Path) -> PathBuf {
    walk(PathBuf::new(), path, 0, &|_| None)
}

fn walk(mut resolved: PathBuf, path: &Path, mut lookups: usize, replace: ReplaceTarget) -> PathBuf {
    let parts = |path: &Path| -> Vec<OsString> {
        path.components().rev().map(|part| part.as_os_str().to_owned()).collect()
    };
    let mut remaining = parts(path);
    let (mut links, mut missing) = (0, 0_usize);
    let is_on_disk = lookups > 0;
    while let Some(part) = remaining.pop() {
        match Path::new(&part).components().next() {
            Some(Component::ParentDir) => {
                resolved.pop();
                missing = missing.saturating_sub(1);
            }
            Some(Component::Normal(_)) => {
                resolved.push(if is_on_disk { normalize_windows_name(&part) } else { &part });
                if missing > 0 || lookups == 0 || is_stream(&resolved) {
                    missing += 1;
                    continue;
                }
                lookups -= 1;
                match std::fs::read_link(&resolved) {
                    Ok(target) if links < MAX_LINKS => {
                        links += 1;
                        resolved.pop();
                        remaining.extend(parts(&replace(&target).unwrap_or(target)));
                    }
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => missing = 1,
                    _ => use_stored_name(&mut resolved),
                }
            }
            Some(Component::CurDir) | None => {}
            Some(_) => resolved.push(&part),
        }
    }
    resolved
}

/// Windows opens the same file for `a`, `a. ` and `a::$DATA`.
fn normalize_windows_name(name: &OsStr) -> &OsStr {
    let text = name.to_str().filter(|_| cfg!(windows));
    let plain =
        text.and_then(|text| text.split(':').next()).map(|stem| stem.trim_end_matches(['.', ' ']));
    plain.filter(|plain| !plain.is_empty()).map_or(name, OsStr::new)
}

/// Replaces the file name with the one stored on disk, since a different case or a short name such
/// as `CLAUDE~1` opens the same file.
fn use_stored_name(path: &mut PathBuf) {
    if IGNORES_CASE
        && let Ok(real) = path.canonicalize()
        && let Some(name) = real.file_name()
    {
        path.set_file_name(name);
    }
}

/// The path with forward slashes, as shells, patterns and peers write it, even on Windows.
pub fn slashed(path: &Path) -> Cow<'_, str> {
    let text = path.to_string_lossy();
    if cfg!(windows) { text.replace('\\', "/").into() } else { text }
}

/// Whether this is a device that stores nothing, such as `/dev/stdout`. Such links are not
/// followed, because they lead somewhere different in each process.
pub fn is_stream(path: &Path) -> bool {
    let path = slashed(path);
    path.strip_prefix("/dev/")
        .and_then(|name| name.split('/').next())
        .is_some_and(|name| STREAM_DEVICES.split(' ').any(|stream| stream == name))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::fs;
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
