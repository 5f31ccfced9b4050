//! What a repository tracks and excludes, read from its files as plain data.

use std::path::{Path, PathBuf};

use drawbridge_model::limits::{MAX_GIT_INDEX_BYTES, MAX_IGNORE_FILE_BYTES, MAX_PATHS_BYTES};

use super::disk;
use super::path::TreePath;

/// An entry's times, device, inode, mode, owners and size.
const STAT_BYTES: usize = 40;
const EXTENDED_FLAG: u16 = 0x4000;
const LENGTH_MASK: u16 = 0xfff;

/// The folder that holds a working tree's index.
pub struct GitFolder(PathBuf);

impl GitFolder {
    /// For a submodule or a linked working tree, `.git` is a file that names it.
    pub fn of(tree: &Path) -> Self {
        let git = tree.join(".git");
        Self(pointer(&git, "gitdir:").map_or(git, |named| tree.join(named)))
    }

    /// None if the index is unreadable, which leaves the ignore rules to decide alone.
    pub fn tracked(&self) -> Vec<TreePath> {
        let index = read(&self.0.join("index"), MAX_GIT_INDEX_BYTES).unwrap_or_default();
        // The index does not say whether its hashes are SHA-1 or SHA-256.
        [20, 32].into_iter().find_map(|hash_bytes| paths(&index, hash_bytes)).unwrap_or_default()
    }

    /// The person's rules for all repositories, then this one's own, which prevail.
    pub fn excludes(&self) -> Vec<Vec<u8>> {
        let common = self.0.join(pointer(&self.0.join("commondir"), "").unwrap_or_default());
        let global = ignore::gitignore::gitconfig_excludes_path();
        let files = global.into_iter().chain([common.join("info/exclude")]);
        files.filter_map(|file| read(&file, MAX_IGNORE_FILE_BYTES)).collect()
    }
}

fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = String::from_utf8(read(file, MAX_IGNORE_FILE_BYTES)?).ok()?;
    Some(text.strip_prefix(prefix)?.trim().into())
}

/// Follows links, as git does here.
fn read(file: &Path, limit: u64) -> Option<Vec<u8>> {
    let file = dunce::canonicalize(file).ok()?;
    let name = TreePath(file.file_name()?.as_encoded_bytes().to_vec());
    disk::read_file(&disk::open_root(file.parent()?).ok()?, &name, limit).ok()
}

/// Versions 2 to 4 of the format in gitformat-index(5).
fn paths(index: &[u8], hash_bytes: usize) -> Option<Vec<TreePath>> {
    let mut rest = index.strip_prefix(b"DIRC")?;
    let version = u32::from_be_bytes(take(&mut rest)?);
    let count = u32::from_be_bytes(take(&mut rest)?);
    let (mut paths, mut path, mut total) = (Vec::new(), Vec::new(), 0);
    for _ in 0..count {
        let start = rest.len();
        rest.split_off(..STAT_BYTES + hash_bytes)?;
        let flags = u16::from_be_bytes(take(&mut rest)?);
        if flags & EXTENDED_FLAG != 0 {
            rest.split_off(..2)?;
        }
        let shared = match version {
            2 | 3 => 0,
            4 => path.len().checked_sub(offset(&mut rest)?)?,
            _ => return None,
        };
        path.truncate(shared);
        path.extend(rest.split_off(..memchr::memchr(0, rest)?)?);
        rest.split_off(..if version == 4 { 1 } else { 8 - (start - rest.len()) % 8 })?;
        total += path.len();
        let length = usize::from(flags & LENGTH_MASK);
        if length != path.len().min(LENGTH_MASK.into()) || total > MAX_PATHS_BYTES {
            return None;
        }
        paths.push(TreePath(path.clone()));
    }
    Some(paths)
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn offset(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *rest.split_off_first()?;
        value |= usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
