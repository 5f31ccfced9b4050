//! A file before and after an edit.

use std::io::{self, Read};
use std::path::Path;

use cap_fs_ext::OpenOptionsSyncExt;
use cap_std::fs::{Dir, OpenOptions};

use super::{Change, Replacement};

pub const MAX_FILE_BYTES: usize = 16 * 1024 * 1024;
/// All the searching and copying that one edit may take.
const MAX_WORK_BYTES: usize = 256 * 1024 * 1024;

/// `None` if no plain file is there. It is opened from `within`, so a link made meanwhile cannot lead
/// out of that folder.
pub fn read(path: &Path, within: Option<&Path>) -> io::Result<Option<Vec<u8>>> {
    let Some(folder) = within.or(path.parent()).filter(|_| path.is_file()) else { return Ok(None) };
    let relative = path.strip_prefix(folder).map_err(io::Error::other)?;
    let folder = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
    let file = folder.open_with(relative, OpenOptions::new().read(true).nonblock(true))?;
    let size = file.metadata()?.len();
    if size <= MAX_FILE_BYTES as u64 {
        let mut content = Vec::with_capacity(size as usize);
        file.take(size).read_to_end(&mut content)?;
        return Ok(Some(content));
    }
    Err(io::Error::other("it is over 16 MiB"))
}

/// Clients match an edit whatever the file's encoding and line ends are.
pub fn as_text(content: &[u8]) -> String {
    encoding_rs::UTF_8.decode(content).0.replace("\r\n", "\n")
}

impl Change {
    /// Clients match more loosely than this, so new text that finds no place here goes at the end:
    /// it is judged either way.
    pub fn applied_to(&self, before: &str) -> Option<String> {
        let replacements = match self {
            Self::Write(content) => return Some(as_text(content.as_bytes())),
            Self::Delete => return None,
            Self::Replace(replacements) => replacements,
        };
        let (mut text, mut work) = (before.to_owned(), 0);
        for Replacement { old, new, all } in replacements {
            let (old, new) = (as_text(old.as_bytes()), as_text(new.as_bytes()));
            work += text.len();
            let places = match old.is_empty() || work > MAX_WORK_BYTES {
                true => 0,
                false => text.matches(&old).take(if *all { usize::MAX } else { 1 }).count(),
            };
            if places > 0 && text.len() + places.saturating_mul(new.len()) <= 2 * MAX_FILE_BYTES {
                text = text.replacen(&old, &new, places);
            } else {
                text.extend([
                    if text.is_empty() || text.ends_with('\n') { "" } else { "\n" },
                    &new,
                ]);
            }
        }
        Some(text)
    }
}
