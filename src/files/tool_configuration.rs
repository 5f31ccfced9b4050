//! The file names that git, agents, editors and shells load automatically as configuration.

use unicode_normalization::UnicodeNormalization;

/// The names that are loaded as soon as a program starts in the folder that contains them. `*`
/// matches any ending.
const LOADED_AT_START: &[&str] = &[
    // Git treats any folder with a HEAD as a repository, and loads the `config` next to it.
    ".git",
    "head",
    // Other version control systems.
    ".hg",
    ".jj",
    ".sl",
    // Agents and guards. Each agent client in src/clients adds names of its own.
    ".agents",
    ".aider*",
    ".amazonq",
    ".cline*",
    ".continue",
    ".drawbridge*",
    ".goose*",
    ".junie",
    ".kiro",
    ".mcp.json",
    ".roo",
    ".roomodes",
    ".roorules*",
    ".rules",
    ".sensorium",
    ".windsurf*",
    "agent.md",
    "agents.md",
    "mcp.json",
    "skill.md",
    // This folder holds Copilot's instructions and hooks, beside the workflows.
    ".github",
    // Editors, debuggers and shells.
    ".devcontainer*",
    ".dir-locals.el",
    ".envrc",
    ".exrc",
    ".gdbinit",
    ".helix",
    ".idea",
    ".lazy.lua",
    ".lldbinit",
    ".nvim.lua",
    ".nvimrc",
    ".vscode",
    ".zed",
    // Languages and their package tools.
    ".cargo",
    ".irbrc",
    ".mise*",
    ".mvn",
    ".npmrc",
    ".pnpmfile.cjs",
    ".pryrc",
    ".rprofile",
    ".yarnrc*",
    "bunfig.toml",
    "mise.local.toml",
    "mise.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
];

/// The names that are loaded only in a repository, by git, its hooks or its host.
const LOADED_IN_A_REPOSITORY: &[&str] = &[
    ".gitattributes",
    ".gitconfig",
    ".githooks",
    ".gitlab-ci.yml",
    ".gitmodules",
    ".husky*",
    ".lefthook*",
    ".lfsconfig",
    ".pre-commit-config.*",
    "lefthook.*",
];

const INERT_SUFFIX: &str = ".inert";

/// Returns a name that no tool loads automatically. Most names stay the same.
pub fn inert(name: String, is_folder: bool) -> String {
    let folded = folded(name.as_bytes());
    let is_harmless = folded.ends_with(INERT_SUFFIX) || (is_folder && folded == "head");
    if is_loaded_at_start(&folded) && !is_harmless { name + INERT_SUFFIX } else { name }
}

fn is_loaded_at_start(folded: &str) -> bool {
    let mut clients = drawbridge_clients::ALL.iter();
    is_listed(LOADED_AT_START, folded)
        || clients.any(|client| is_listed(client.files.configuration, folded))
}

fn is_listed(list: &[&str], folded: &str) -> bool {
    list.iter().any(|listed| match listed.strip_suffix('*') {
        Some(start) => folded.starts_with(start),
        None => folded == *listed,
    })
}

/// Removes what some file system ignores in a name: case, Unicode form, an NTFS stream, and
/// trailing dots and spaces.
pub fn folded(name: &[u8]) -> String {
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

/// HFS+ ignores most of these in a name, and some of them reorder the text around them.
pub fn is_invisible(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(character, '\u{2060}'..='\u{206f}' | '\u{feff}')
}

/// Whether a file with this folded name, or everything in such a folder, configures a tool.
pub fn configures_a_tool(folded: &str, is_file: bool) -> bool {
    (is_file || folded != "head")
        && (is_loaded_at_start(folded) || is_listed(LOADED_IN_A_REPOSITORY, folded))
}
