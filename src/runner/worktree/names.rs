//! The paths that a patch must not touch, and those that the person is warned about.

use drawbridge_files::safe_name;
pub use drawbridge_files::tool_configuration::is_invisible;
use drawbridge_files::tool_configuration::{configures_a_tool, folded};
use drawbridge_model::limits::{MAX_DEPTH, MAX_PATH_BYTES};

use super::path::TreePath;

/// Checks that a patch may contain this path. An error is a clause that says why not.
pub fn check(path: &TreePath, is_link: bool) -> Result<(), &'static str> {
    if path.names().any(is_git) {
        return Err("it is git's own data");
    }
    if path.names().any(|name| matches!(name, b"" | b"." | b"..") || name.contains(&0)) {
        return Err("its path does not stay inside the folder");
    }
    if is_too_deep(path) {
        return Err("its path is too long or too deep");
    }
    if is_link && path.names().any(|name| folded(name) == ".gitmodules") {
        return Err("git allows no link by this name");
    }
    let is_portable = |name| str::from_utf8(name).is_ok_and(|name| safe_name(name) == name);
    if cfg!(windows) && (is_link || !path.names().all(is_portable)) {
        return Err("it is a link or a name that is not safe on Windows");
    }
    Ok(())
}

pub fn is_too_deep(path: &TreePath) -> bool {
    path.0.len() > MAX_PATH_BYTES || path.names().count() > MAX_DEPTH
}

/// Whether some file system treats this name as `.git`, or as a path through it.
pub fn is_git(name: &[u8]) -> bool {
    name.split(|&byte| byte == b'\\').any(|part| matches!(&*folded(part), ".git" | "git~1"))
}

/// Whether the path may configure an agent or a tool, so that the person is warned about it.
pub fn is_configuration(path: &TreePath) -> bool {
    let names = path.0.split(|byte| b"/\\".contains(byte));
    configures_a_tool(&folded(path.name()), true)
        || names.map(folded).any(|name| configures_a_tool(&name, false) || is_short_name(&name))
}

/// Whether this is a short name like `CLAUDE~1`, which on NTFS may refer to any longer name.
fn is_short_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    stem.len() <= 8 && stem.rsplit_once('~').is_some_and(|(_, end)| end.parse::<u32>().is_ok())
}
