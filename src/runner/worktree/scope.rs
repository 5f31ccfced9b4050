//! Which paths belong to the project: those that git tracks, and those that no rule ignores.
//!
//! The scope is fixed before the first turn, so a run cannot hide a change by editing `.gitignore`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, ensure};
use cap_std::fs::Dir;
use drawbridge_files::UntrustedRepository;
use drawbridge_model::limits::{MAX_ENTRIES, MAX_IGNORE_BYTES, MAX_IGNORE_FILE_BYTES};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use super::disk;
use super::path::{TreePath, os_name};

#[derive(Default, Serialize, Deserialize)]
pub struct WorktreeScope {
    /// The ignore rules, keyed by the folder in which they apply.
    rules: BTreeMap<TreePath, Rules>,
    rule_bytes: usize,
    tracked: BTreeSet<TreePath>,
    /// The files and folders that were left out of the copy although no rule ignores them.
    #[serde(default)]
    pub withheld: BTreeMap<TreePath, Withheld>,
    /// The ignored files and folders that the person has included, each with the rule that no
    /// longer applies there. Other rules still apply inside them.
    #[serde(skip)]
    pub included: BTreeMap<TreePath, String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Withheld {
    Secret,
    History,
    Unreadable,
    TooDeep,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Rules {
    text: String,
    matcher: Gitignore,
}

impl WorktreeScope {
    /// Loads the ignore rules and tracked files of one folder of the person's project. `top` is the
    /// wake folder.
    pub fn load_folder_rules(
        &mut self,
        top: &Path,
        path: &TreePath,
        folder: &Dir,
        git_deadline: Instant,
    ) -> anyhow::Result<()> {
        let mut files = Vec::new();
        if folder.symlink_metadata(".git").is_ok() {
            let repository = UntrustedRepository::at(&top.join(os_name(&path.0)?));
            // Without the list, the ignore rules decide alone, so nothing more is copied.
            let tracked = repository.tracked_files(git_deadline).unwrap_or_else(|error| {
                tracing::warn!("A task will lack tracked files that match an ignore rule: {error}");
                Vec::new()
            });
            let room = MAX_ENTRIES.saturating_sub(self.tracked.len());
            self.tracked.extend(tracked.iter().take(room).map(|file| path.join(file)));
            files = repository.exclude_rules();
        }
        let name = TreePath(b".gitignore".into());
        let unreadable = || format!("The rules in {} cannot be read", path.join(&name.0));
        if disk::metadata(folder, &name).is_ok_and(|metadata| metadata.is_file()) {
            let rules = disk::read_file(folder, &name, MAX_IGNORE_FILE_BYTES);
            files.push(rules.with_context(unreadable)?);
        }
        if files.is_empty() {
            return Ok(());
        }
        let texts: Vec<_> = files.iter().map(|bytes| encoding_rs::UTF_8.decode(bytes).0).collect();
        let text = texts.join("\n");
        self.rule_bytes += text.len();
        ensure!(self.rule_bytes <= MAX_IGNORE_BYTES, "The folder has too many ignore rules");
        self.rules.insert(path.clone(), text.try_into().with_context(unreadable)?);
        Ok(())
    }

    /// Whether a rule ignores this path itself, regardless of whether its parent folders are
    /// ignored.
    pub fn ignores(&self, path: &TreePath, is_folder: bool) -> bool {
        self.ignoring_rule(path, is_folder)
            .is_some_and(|rule| !self.rules_lifted_at(path).contains(&rule))
    }

    pub fn ignoring_rule(&self, path: &TreePath, is_folder: bool) -> Option<&str> {
        let verdict = |folder: TreePath| {
            let rules = self.rules.get(&folder)?;
            let inside = &path.0[folder.0.len() + usize::from(!folder.0.is_empty())..];
            let verdict = rules.matcher.matched(os_name(inside).ok()?, is_folder);
            verdict.inner().copied()
        };
        let rule = path.ancestors().find_map(verdict).filter(|rule| !rule.is_whitelist());
        rule.map(|rule| rule.original())
    }

    /// Returns nothing unless the path is, or is inside, something that the person included.
    pub fn rules_lifted_at(&self, path: &TreePath) -> Vec<&str> {
        let paths = [path.clone()].into_iter().chain(path.ancestors());
        paths.filter_map(|path| self.included.get(&path).map(String::as_str)).collect()
    }

    /// Whether the path, or a folder above it, was left out of the copy.
    pub fn withholds(&self, path: &TreePath) -> bool {
        !self.withheld.is_empty()
            && (self.withheld.contains_key(path)
                || path.ancestors().any(|folder| self.withheld.contains_key(&folder)))
    }

    /// For a folder, whether anything in it is tracked.
    pub fn tracks(&self, path: &TreePath, is_folder: bool) -> bool {
        self.tracked.contains(path)
            || is_folder && self.tracked.range(path.descendants_range()).next().is_some()
    }
}

impl Withheld {
    /// A clause that gives the reason.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Secret => "it counts as a secret",
            Self::History => "it is a repository's history",
            Self::Unreadable => "it could not be read",
            Self::TooDeep => "its path is too long or too deep",
        }
    }
}

/// Skips any line that is not a valid pattern, as git does.
impl TryFrom<String> for Rules {
    type Error = ignore::Error;

    fn try_from(text: String) -> Result<Self, ignore::Error> {
        let mut builder = GitignoreBuilder::new(".");
        builder.case_insensitive(cfg!(any(windows, target_os = "macos")))?;
        for line in text.lines() {
            builder.add_line(None, &escape_braces(line)).ok();
        }
        Ok(Self { matcher: builder.build()?, text })
    }
}

impl From<Rules> for String {
    fn from(rules: Rules) -> Self {
        rules.text
    }
}

/// Escapes braces, because the matcher reads `{a,b}` as alternatives and git does not.
fn escape_braces(line: &str) -> String {
    let mut escaped = String::new();
    let mut is_escaped = false;
    for character in line.chars() {
        if !is_escaped && matches!(character, '{' | '}') {
            escaped.push('\\');
        }
        escaped.push(character);
        is_escaped = !is_escaped && character == '\\';
    }
    escaped
}
