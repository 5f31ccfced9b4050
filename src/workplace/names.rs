//! The paths that a patch must not touch, and those that the person is warned of.

use unicode_normalization::UnicodeNormalization;

use super::path::TreePath;
use crate::files::safe_name;
use crate::model::limits::{MAX_DEPTH, MAX_PATH_BYTES};

/// The name of a file, or of a folder for all that it holds. `*` stands for any ending.
const CONFIGURATION: &[&str] = &[
    // Agents and guards.
    ".agents",
    ".aider*",
    ".amazonq",
    ".claude*",
    ".cline*",
    ".codex*",
    ".continue",
    ".cursor*",
    ".drawbridge*",
    ".gemini*",
    ".goose*",
    ".junie",
    ".kiro",
    ".mcp.json",
    ".opencode*",
    ".roo",
    ".roomodes",
    ".roorules*",
    ".rules",
    ".sensorium",
    ".windsurf*",
    "agent.md",
    "agents.md",
    "agents.override.md",
    "claude.local.md",
    "claude.md",
    "gemini.md",
    "mcp.json",
    "opencode.json*",
    "skill.md",
    // What editors, shells, git and its hosts run unasked.
    ".cargo",
    ".devcontainer*",
    ".envrc",
    ".gitattributes",
    ".gitconfig",
    ".githooks",
    ".github",
    ".gitlab-ci.yml",
    ".gitmodules",
    ".husky*",
    ".idea",
    ".lefthook*",
    ".lfsconfig",
    ".mise*",
    ".npmrc",
    ".pre-commit-config.*",
    ".vscode",
    ".yarnrc*",
    ".zed",
    "lefthook.*",
    "mise.toml",
];

/// The end of a sentence that says why no patch may hold this path.
pub fn check(path: &TreePath, is_link: bool) -> Result<(), &'static str> {
    if path.names().any(is_git) {
        return Err("it is git's own data");
    }
    if path.names().any(|name| matches!(name, b"" | b"." | b"..") || name.contains(&0)) {
        return Err("its path does not stay inside the folder");
    }
    if path.0.len() > MAX_PATH_BYTES || path.names().count() > MAX_DEPTH {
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

/// Whether some file system takes this name for `.git`, or for a path through it.
pub fn is_git(name: &[u8]) -> bool {
    name.split(|&byte| byte == b'\\').any(|part| matches!(&*folded(part), ".git" | "git~1"))
}

pub fn is_configuration(path: &TreePath) -> bool {
    let is_listed = |name: &str| {
        CONFIGURATION.iter().any(|listed| match listed.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == *listed,
        })
    };
    let names = path.0.split(|byte| b"/\\".contains(byte));
    // With a HEAD, git takes any folder for a repository, and obeys the `config` beside it.
    folded(path.name()) == "head"
        || names.map(folded).any(|name| is_listed(&name) || is_short_name(&name))
}

/// HFS+ passes over most of these in a name, and some reorder the text around them.
pub fn is_invisible(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(character, '\u{2060}'..='\u{206f}' | '\u{feff}')
}

/// Like `CLAUDE~1`, which on NTFS may be any longer name.
fn is_short_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    stem.len() <= 8 && stem.rsplit_once('~').is_some_and(|(_, end)| end.parse::<u32>().is_ok())
}

/// Without what some file system disregards: case, Unicode form, a stream, final dots and spaces.
fn folded(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    let name = name.split(':').next().unwrap_or(&name);
    let name: String = match name.is_ascii() {
        true => name.to_ascii_lowercase(),
        false => {
            let visible = name.nfkc().filter(|&character| !is_invisible(character));
            visible.flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
        }
    };
    name.trim_end_matches(['.', ' ']).to_owned()
}
