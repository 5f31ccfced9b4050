//! Lists and searches shared folders.

use std::collections::VecDeque;
use std::path::Path;

use cap_std::fs::{Dir, Metadata};
use globset::{GlobBuilder, GlobSet};

use super::{Shares, Source};
use crate::model::limits::{MAX_ENTRIES, MAX_LISTED, MAX_LISTING_BYTES, MAX_PATH_BYTES};
use crate::model::{Listed, Listing, Timestamp};

struct Search {
    pattern: Option<Pattern>,
    listing: Listing,
    bytes: usize,
    visited: usize,
}

enum Pattern {
    Name(GlobSet),
    Path(GlobSet),
    /// In lower case.
    Part(String),
}

/// What is directly in `path` or, with a pattern, all that matches below it, nearest first.
pub fn list(shares: &Shares, path: Option<&str>, pattern: Option<&str>) -> Listing {
    let named = shares.named();
    let path = path.filter(|path| !matches!(path.trim(), "" | "." | "./" | "/"));
    let starts: Vec<_> = match path {
        Some(path) => Vec::from_iter(shares.locate(path).filter(|it| !it.is_in_git_folder())),
        None => named.iter().filter_map(|(_, base)| Source::within(base, Path::new(""))).collect(),
    };
    let listing = Listing { found: path.is_none() || !starts.is_empty(), ..Listing::default() };
    let mut search = Search { pattern: pattern.map(Pattern::new), listing, bytes: 0, visited: 0 };
    for start in starts {
        let share = named.iter().find(|(_, base)| *base == start.base);
        if let (Some((name, _)), Ok(base)) = (share, start.open_base()) {
            search.run(&base, name, &start.inside.replace(std::path::MAIN_SEPARATOR, "/"));
        }
    }
    search.listing.entries.sort_by(|a, b| a.path.as_str().cmp(b.path.as_str()));
    search.listing
}

impl Search {
    /// `None` once the listing is full.
    fn run(&mut self, base: &Dir, share: &str, start: &str) -> Option<()> {
        let shown = |inside: &str| match inside {
            "." => share.to_owned(),
            _ => format!("{share}/{}", inside.strip_prefix("./").unwrap_or(inside)),
        };
        let metadata = base.metadata(start).ok()?;
        if metadata.is_file() || start == "." {
            self.consider(shown(start), &metadata)?;
        }
        let mut folders = VecDeque::from([start.to_owned()]);
        while let Some(folder) = folders.pop_front() {
            for entry in base.read_dir(&folder).into_iter().flatten().flatten() {
                self.visited += 1;
                if self.visited > MAX_ENTRIES {
                    self.listing.more = true;
                    return None;
                }
                let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type())
                else {
                    continue;
                };
                let inside = format!("{folder}/{name}");
                if name == ".git" || shown(&inside).len() > MAX_PATH_BYTES {
                    continue;
                }
                // This follows only those links that stay inside the shared folder.
                if let Ok(metadata) = base.metadata(&inside) {
                    self.consider(shown(&inside), &metadata)?;
                }
                if kind.is_dir() && self.pattern.is_some() {
                    folders.push_back(inside);
                }
            }
        }
        Some(())
    }

    fn consider(&mut self, path: String, metadata: &Metadata) -> Option<()> {
        if !(metadata.is_file() || metadata.is_dir())
            || path.len() > MAX_PATH_BYTES
            || self.pattern.as_ref().is_some_and(|pattern| !pattern.matches(&path))
        {
            return Some(());
        }
        self.bytes += path.len();
        if self.listing.entries.len() == MAX_LISTED || self.bytes > MAX_LISTING_BYTES {
            self.listing.more = true;
            return None;
        }
        let modified = metadata.modified().map(|time| Timestamp::of(time.into_std()));
        let (size, modified) = (metadata.is_file().then(|| metadata.len()), modified.ok());
        let listed = |path| Listed { path, size, modified: modified.unwrap_or_default() };
        self.listing.entries.extend(path.try_into().ok().map(listed));
        Some(())
    }
}

impl Pattern {
    fn new(typed: &str) -> Self {
        let typed = typed.trim();
        let glob = |glob: &str| {
            let built = GlobBuilder::new(glob).case_insensitive(true).build().ok();
            // Unlike a single matcher, a set does not panic on a pattern that nests too deeply.
            built.filter(|_| typed.contains(['*', '?'])).and_then(|glob| GlobSet::new([glob]).ok())
        };
        let glob = match typed.contains('/') {
            true => glob(&format!("**/{}", typed.trim_start_matches("./"))).map(Self::Path),
            false => glob(typed).map(Self::Name),
        };
        glob.unwrap_or_else(|| Self::Part(typed.to_lowercase()))
    }

    fn matches(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        match self {
            Self::Name(glob) => glob.is_match(name),
            Self::Path(glob) => glob.is_match(path),
            Self::Part(part) if part.contains('/') => path.to_lowercase().contains(part),
            Self::Part(part) => name.to_lowercase().contains(part),
        }
    }
}
