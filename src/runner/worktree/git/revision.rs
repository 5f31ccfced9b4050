//! Finds the commit that a task starts from.

use std::fmt;
use std::io::{self, ErrorKind};

use anyhow::Context;
use drawbridge_model::is_revision_name;

use super::{Repository, read_text, text_of};

/// Why a task cannot start from the base that it asked for.
#[derive(Debug)]
pub struct UnknownBase(pub String);

/// The prefixes under which a base's name is looked up: first in git's own order, then as
/// `git switch` guesses. Stashes, notes and the like have other prefixes, and so cannot be a base.
const PUBLIC_REFS: [&str; 4] =
    ["refs/tags/", "refs/heads/", "refs/remotes/", "refs/remotes/origin/"];

impl Repository {
    /// The id of the commit at `HEAD`, or `None` if the current branch has no commit yet.
    pub fn head(&self) -> anyhow::Result<Option<String>> {
        self.look_up("HEAD").with_context(|| {
            format!("The repository in {} cannot be read. Try `git status`", self.top.display())
        })
    }

    /// Whether the repository has any branch. This also reads the ref files directly, so it works
    /// even where git cannot read the refs.
    pub fn has_branches(&self) -> bool {
        let loose = self.common_dir.join("refs/heads").read_dir();
        loose.is_ok_and(|mut entries| entries.next().is_some())
            || read_text(&self.common_dir.join("packed-refs")).contains(" refs/heads/")
            || text_of(&mut self.git_with_refs(&["show-ref", "--heads"])).is_ok()
    }

    /// Returns the id of the commit that `base` names. Accepts only a commit in the history of
    /// `HEAD`, a branch or a tag.
    pub fn resolve(&self, base: &str) -> anyhow::Result<String> {
        let unknown = || {
            UnknownBase(format!(
                "The project has no branch, tag or commit called {base}. Drawbridge never \
                 fetches: fetch it yourself, and have the task sent again."
            ))
        };
        let (name, steps) = base.split_at(base.find(['~', '^']).unwrap_or(base.len()));
        let is_exact = name == "HEAD" || PUBLIC_REFS.iter().any(|refs| name.starts_with(refs));
        let is_id = name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let refs = PUBLIC_REFS.iter().map(|refs| format!("{refs}{name}"));
        let candidates = (is_exact.then(|| name.to_owned()).into_iter())
            .chain(refs)
            .chain(is_id.then(|| name.to_owned()));
        self.head()?;
        let commit = candidates
            .filter(|_| is_revision_name(base))
            .find_map(|name| self.look_up(&format!("{name}{steps}^{{commit}}")).ok()?)
            .ok_or_else(unknown)?;
        let public = ["--not", "--branches", "--tags", "--remotes", "--ignore-missing", "HEAD"];
        let mut private = self.git_with_refs(&["rev-list", "--max-count=1", &commit]);
        match text_of(private.args(public).arg("--"))?.is_empty() {
            true => Ok(commit),
            false => Err(unknown().into()),
        }
    }

    /// Whether `id` is the full id of a commit in the repository. It is safe to pass untrusted
    /// text.
    pub fn has_commit(&self, id: &str) -> io::Result<bool> {
        let is_id = matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        Ok(is_id && self.look_up(&format!("{id}^{{commit}}"))?.is_some())
    }

    pub(super) fn look_up(&self, name: &str) -> io::Result<Option<String>> {
        match text_of(&mut self.git_with_refs(&["rev-parse", "--verify", "--quiet", name])) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            id => id.map(Some),
        }
    }
}

impl fmt::Display for UnknownBase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UnknownBase {}
