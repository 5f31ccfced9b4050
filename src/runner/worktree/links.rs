//! Resolves symbolic links, and decides whether a patch may create them.

use std::io;
use std::io::ErrorKind::{NotADirectory, NotFound};

use cap_std::fs::Dir;
use drawbridge_model::limits::MAX_LINK_STEPS;

use super::disk;
use super::names::is_git;
use super::path::TreePath;

const OUTSIDE: &str = "it is a link that leads out of the folder";
const TOO_FAR: &str = "it is a link that leads in a circle, or too far";
const UNREADABLE: &str = "it is a link that cannot be followed";

/// A tree of files in which links can be followed.
pub trait Links {
    /// `None` if there is no link at this path.
    fn target(&self, path: &TreePath) -> io::Result<Option<Vec<u8>>>;
}

impl Links for Dir {
    fn target(&self, path: &TreePath) -> io::Result<Option<Vec<u8>>> {
        match disk::metadata(self, path) {
            Ok(metadata) if metadata.is_symlink() => disk::read_link(self, path).map(Some),
            Err(error) if !matches!(error.kind(), NotFound | NotADirectory) => Err(error),
            _ => Ok(None),
        }
    }
}

/// Follows a link, and every link on the way. An error is a clause that gives the reason.
pub fn resolve(root: &dyn Links, link: &TreePath) -> Result<TreePath, &'static str> {
    follow(root, link, &mut Vec::new(), &mut { MAX_LINK_STEPS })
}

/// Returns the links on the way, followed by the final target if that is inside the folder.
pub fn link_chain(root: &dyn Links, link: &TreePath) -> Vec<TreePath> {
    let mut chain = Vec::new();
    let end = follow(root, link, &mut chain, &mut { MAX_LINK_STEPS });
    chain.extend(end);
    chain
}

/// Checks a link's target without looking at the disk. Returns the folder that the target starts
/// from, and the names that follow.
pub fn check<'a>(
    link: &TreePath,
    target: &'a [u8],
) -> Result<(TreePath, Vec<&'a [u8]>), &'static str> {
    // A backslash or a drive would mean something else to an asker on Windows.
    if target.is_empty() || target[0] == b'/' || target.iter().any(|byte| b"\\:\0".contains(byte)) {
        return Err(OUTSIDE);
    }
    let (mut start, mut names) = (link.parent().ok_or(OUTSIDE)?, Vec::new());
    for name in target.split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." if names.is_empty() => start = start.parent().ok_or(OUTSIDE)?,
            // Where `a/..` is depends on what `a` is, which a later patch can change.
            b".." => return Err("it is a link with `..` after a name"),
            _ if is_git(name) => return Err("it is a link into git's own data"),
            _ => names.push(name),
        }
    }
    Ok((start, names))
}

fn follow(
    root: &dyn Links,
    link: &TreePath,
    hops: &mut Vec<TreePath>,
    steps: &mut usize,
) -> Result<TreePath, &'static str> {
    hops.push(link.clone());
    let target = root.target(link).ok().flatten().ok_or(UNREADABLE)?;
    let (mut current, names) = check(link, &target)?;
    for name in names {
        current = current.join(name);
        *steps = steps.checked_sub(1).ok_or(TOO_FAR)?;
        if root.target(&current).map_err(|_| UNREADABLE)?.is_some() {
            current = follow(root, &current, hops, steps)?;
        }
    }
    Ok(current)
}
