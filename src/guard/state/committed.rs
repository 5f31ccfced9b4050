//! The text that files had in the last commit.

use std::path::{Path, PathBuf};

use drawbridge_gate::{as_text, name_in};

use super::super::policy::ActionContext;
use super::repository::Repository;

/// Each file with its committed text, which is empty for a new file. Files that git ignores are
/// left out. `None` if there is no repository that may be asked.
pub fn committed_texts(
    folder: &Path,
    files: &[PathBuf],
    context: ActionContext,
) -> Option<Vec<(PathBuf, String)>> {
    let repository = Repository::around(folder, context)?;
    let names = Vec::from_iter(files.iter().map(|file| name_in(&repository.top, file)));
    let arguments = ["check-ignore", "--"].into_iter().chain(names.iter().map(String::as_str));
    let ignored = repository.ask(&Vec::from_iter(arguments)).unwrap_or_default();
    let kept =
        files.iter().zip(&names).filter(|(_, name)| ignored.lines().all(|line| line != *name));
    let texts = kept.map(|(file, name)| {
        let text = repository.ask(&["cat-file", "blob", &format!("HEAD:{name}")]);
        (file.clone(), as_text(text.unwrap_or_default().as_bytes()))
    });
    Some(texts.collect())
}
