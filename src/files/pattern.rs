//! What a search of shared folders looks for: a glob, or else part of a name.

use globset::{GlobBuilder, GlobSet};

pub enum Pattern {
    Name(GlobSet),
    Path(GlobSet),
    /// A substring to look for, in lower case.
    Part(String),
}

impl Pattern {
    pub fn new(typed: &str) -> Self {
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

    pub fn matches(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        match self {
            Self::Name(glob) => glob.is_match(name),
            Self::Path(glob) => glob.is_match(path),
            Self::Part(part) if part.contains('/') => path.to_lowercase().contains(part),
            Self::Part(part) => name.to_lowercase().contains(part),
        }
    }
}
