//! Finds the files that a location with wildcards stands for.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::file_use::Location;
use super::values::{ANY_DEPTH, Arg, PLACEHOLDERS};
use super::{ActionContext, path_risk};

/// The most folder entries that are looked at for one location.
const MAX_ENTRIES: usize = 50_000;

impl Location {
    /// Whether the location reaches into folders at any depth, as the output of `find` does.
    pub fn is_recursive_glob(&self) -> bool {
        self.rest.iter().any(|part| part.contains(ANY_DEPTH))
    }

    /// The paths that exist and may match. `None` if that cannot be determined.
    pub fn expand(&self, context: ActionContext) -> Option<Vec<PathBuf>> {
        let mut found = vec![self.enclosing_path().filter(|path| context.may_open(path))?];
        let mut entries_left = MAX_ENTRIES;
        let mut is_search = false;
        for part in &self.rest {
            if part.chars().eq([ANY_DEPTH]) {
                is_search = true;
                continue;
            }
            let glob = matcher(part)?;
            let mut folders = std::mem::take(&mut found);
            // `find` also tests the folder that it starts from.
            found.extend(folders.iter().filter(|root| is_search && has_name(&glob, root)).cloned());
            while let Some(folder) = folders.pop() {
                let folder =
                    Some(context.followed(&folder)).filter(|path| context.may_open(path))?;
                let entries = match fs::read_dir(context.on_host(&folder)) {
                    Err(error) if is_absent(error.kind()) => continue,
                    entries => entries.ok()?,
                };
                for entry in entries {
                    entries_left = entries_left.checked_sub(1)?;
                    let (name, kind) =
                        entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))).ok()?;
                    let is_hidden =
                        name.as_encoded_bytes().starts_with(b".") && !part.starts_with('.');
                    if glob.is_match(&name) && (is_search || !is_hidden) {
                        found.push(folder.join(name));
                    } else if is_search
                        && kind.is_dir()
                        && !path_risk::is_generated(&name.to_string_lossy())
                    {
                        folders.push(folder.join(name));
                    }
                }
            }
        }
        Some(found)
    }

    /// Whether the path is, or is inside, something that this location may stand for.
    pub fn may_contain(&self, path: &Path) -> bool {
        let Ok(below) = path.strip_prefix(&self.path) else { return false };
        let may_match =
            |(part, name): (&String, _)| matcher(part).is_none_or(|glob| glob.is_match(name));
        self.is_recursive_glob() || self.rest.iter().zip(below.iter().map(Path::new)).all(may_match)
    }
}

/// The patterns that a command is told to leave out, as by `--exclude`.
#[derive(Default)]
pub struct Exclusions(Vec<GlobMatcher>);

impl Exclusions {
    pub fn new<'a>(patterns: impl Iterator<Item = &'a Arg>) -> Self {
        let trimmed = patterns.filter(|pattern| pattern.is_known()).map(|pattern| {
            pattern.trim_start_matches("./").trim_end_matches("/*").trim_end_matches('/')
        });
        Self(trimmed.filter_map(matcher).collect())
    }

    /// Whether the path or a folder above it is left out. The path is relative to what is copied.
    pub fn covers(&self, path: &Path) -> bool {
        let matches = |part: &Path| {
            self.0.iter().any(|glob| {
                glob.is_match(part)
                    || has_name(glob, part)
                    || glob.is_match(Path::new("/").join(part))
            })
        };
        path.ancestors().any(|part| part != "" && matches(part))
    }
}

pub fn is_absent(error: ErrorKind) -> bool {
    matches!(error, ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Builds a matcher for one part of a path. Returns `None` for the syntax on which shells and this
/// matcher differ.
pub fn matcher(part: &str) -> Option<GlobMatcher> {
    if part.contains(['(', '{', '\\']) || ["**", "[[", "[^"].iter().any(|odd| part.contains(odd)) {
        return None;
    }
    let glob = part.replace(PLACEHOLDERS, "*").replace("**", "*");
    // Ignoring case can only add matches, unless a set is negated.
    let glob = GlobBuilder::new(&glob).case_insensitive(!part.contains("[!")).build();
    Some(glob.ok()?.compile_matcher())
}

fn has_name(glob: &GlobMatcher, path: &Path) -> bool {
    path.file_name().is_some_and(|name| glob.is_match(name))
}
