//! A project's instruction files. The node reads them for the client, which loads nothing from the
//! project by itself, because that would include hooks and MCP servers.

use std::path::Path;

use cap_std::fs::Dir;
use drawbridge_screen::is_secret_by_name;

const NAMES: [&str; 4] = ["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", "GEMINI.md"];
const MAX_FILE_BYTES: usize = 64 * 1024;

/// Joins the files of each folder from the top down to `subfolder`. `read` takes a relative path.
pub fn project_instructions(subfolder: &Path, read: impl Fn(&Path) -> Option<Vec<u8>>) -> String {
    let folders: Vec<_> = subfolder.ancestors().collect();
    let mut instructions = String::new();
    for path in folders.iter().rev().flat_map(|folder| NAMES.map(|name| folder.join(name))) {
        let Some(content) = read(&path) else { continue };
        let content = encoding_rs::UTF_8.decode(&content).0;
        let content = content[..content.floor_char_boundary(MAX_FILE_BYTES)].trim();
        // One of the files is often a link to the other.
        if !instructions.contains(content) {
            instructions +=
                &format!("The project's instructions, from {}:\n\n{content}\n\n", path.display());
        }
    }
    instructions
}

/// Reads the instructions for a run that works in the project's folder itself. A link is followed
/// only to another document in that folder.
pub fn instructions_in(folder: &Path) -> String {
    let Ok(top) = Dir::open_ambient_dir(folder, cap_std::ambient_authority()) else {
        return String::new();
    };
    project_instructions(Path::new(""), |path| {
        let real = folder.join(top.canonicalize(path).ok()?);
        let is_document = real.extension().is_some_and(|extension| extension == "md");
        let file = (is_document && !is_secret_by_name(&real)).then_some(real)?;
        drawbridge_platform::read_without_link(&file, MAX_FILE_BYTES as u64).ok()
    })
}
