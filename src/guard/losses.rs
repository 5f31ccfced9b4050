//! The files that an action would remove or overwrite, whichever command or tool it uses.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

use super::policy::FileUse;

#[derive(Default)]
pub struct Losses {
    pub files: Vec<Loss>,
    /// Whether the action also removes or overwrites a file whose path is not known.
    pub has_unknown_files: bool,
    /// Whether the action also puts something other than a known file at risk, such as a database
    /// or git's history.
    pub has_other_targets: bool,
}

/// A file, a whole folder, or the files in a folder that match a glob.
#[derive(Clone, Serialize, Deserialize)]
pub struct Loss {
    pub path: PathBuf,
    glob: Option<String>,
    /// Build output, a cache or the like.
    #[serde(skip)]
    pub is_disposable: bool,
}

impl Losses {
    /// Whether this exact path is among the losses, and is not disposable.
    pub fn has(&self, file: &Path) -> bool {
        self.files.iter().any(|loss| loss.path == file && !loss.is_disposable)
    }
}

impl Loss {
    pub fn of_file(path: &Path) -> Self {
        Self { path: path.to_owned(), glob: None, is_disposable: false }
    }

    pub fn of_use(FileUse { path, glob_below, is_disposable, .. }: &FileUse) -> Self {
        let glob = glob_below.clone().filter(|glob| glob != "**");
        Self { path: path.clone(), glob, is_disposable: *is_disposable }
    }

    /// Finds an existing file that both losses include. Each entry that is looked at counts against
    /// `entries_left`. If those run out, or a folder cannot be read, the two are assumed to
    /// overlap.
    pub fn shared_with(&self, other: &Self, entries_left: &mut usize) -> Option<PathBuf> {
        let mut roots = [(self, other), (other, self)].into_iter();
        let (inner, _) = roots.find(|(inner, outer)| inner.path.starts_with(&outer.path))?;
        inner.path.symlink_metadata().ok()?;
        let both = [self, other].map(|loss| (&loss.path, loss.matcher()));
        for entry in walkdir::WalkDir::new(&inner.path).follow_root_links(false) {
            let (Ok(entry), 1..) = (entry, *entries_left) else { return Some(inner.path.clone()) };
            *entries_left -= 1;
            let includes_entry = |(folder, glob): &(&PathBuf, Option<GlobMatcher>)| {
                glob.as_ref().is_none_or(|glob| matches_below(glob, folder, entry.path()))
            };
            if !entry.file_type().is_dir() && both.iter().all(includes_entry) {
                return Some(entry.into_path());
            }
        }
        None
    }

    /// The matcher for the glob. `None` means all files, and is also the result for a glob that
    /// cannot be parsed.
    fn matcher(&self) -> Option<GlobMatcher> {
        matcher(self.glob.as_ref().filter(|glob| !glob.contains('('))?)
    }
}

pub fn matcher(glob: &str) -> Option<GlobMatcher> {
    Some(GlobBuilder::new(glob).literal_separator(true).build().ok()?.compile_matcher())
}

/// Whether the glob matches the file, or a folder between it and `folder`.
pub fn matches_below(glob: &GlobMatcher, folder: &Path, file: &Path) -> bool {
    let below = file.strip_prefix(folder).unwrap_or(file);
    below.ancestors().any(|part| part != "" && glob.is_match(part))
}

/// Whether at least half of the text stays, counted in whole lines. This tells an edit from an
/// overwrite.
pub fn keeps_most(before: &str, after: &str) -> bool {
    let staying: HashSet<_> = after.lines().map(str::trim).collect();
    let mut all = 0;
    let mut kept = 0;
    for line in before.lines().map(str::trim) {
        all += line.len();
        kept += if staying.contains(line) { line.len() } else { 0 };
    }
    2 * kept >= all
}
