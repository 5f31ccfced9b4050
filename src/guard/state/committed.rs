//! The files that git has, and the text that they had when they were committed.

use std::path::{Path, PathBuf};

use drawbridge_gate::{as_text, name_in};

use super::super::policy::ActionContext;
use super::repository::Repository;

const MAX_PRINTED_BYTES: u64 = 256 * 1024;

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

/// The files in the index of the repository that contains this folder.
pub fn tracked_files(folder: &Path, context: ActionContext) -> Vec<PathBuf> {
    let Some(repository) = Repository::around(folder, context) else { return Vec::new() };
    let Some(index) = repository.index() else { return Vec::new() };
    index.all().map(|entry| repository.top.join(index.name(entry))).collect()
}

/// What git prints in this folder. The arguments must make it run no program that the repository
/// names, and read no file of the working tree.
pub fn printed_by_git(folder: &Path, args: &[&str], context: ActionContext) -> Option<String> {
    Repository::around(folder, context)?.start(folder, args).start_of_answer(MAX_PRINTED_BYTES)
}

/// Those of the files that git tracks, and that differ from a commit or else from the index.
pub fn changed_since<'p>(
    folder: &Path,
    commit: Option<&str>,
    files: impl Iterator<Item = &'p Path>,
    context: ActionContext,
) -> Option<Vec<PathBuf>> {
    let repository = Repository::around(folder, context)?;
    let index = repository.index()?;
    let files = Vec::from_iter(files.map(|file| (file, name_in(&repository.top, file))));
    let entries = Vec::from_iter(files.iter().filter_map(|(_, name)| index.find(name)));
    let mut changed = repository.modified(&index, &entries)?.changed;
    if let Some(commit) = commit {
        let differences = repository.compare_index(commit).differences()?;
        changed.extend(differences.into_iter().map(|(name, _)| name));
    }
    let is_changed = |(file, name): &(&Path, String)| {
        changed.contains(name) || index.find(name).is_some() && !file.exists()
    };
    Some(files.into_iter().filter(is_changed).map(|(file, _)| file.to_owned()).collect())
}
