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

use super::disk::{self, Mode};
use super::path::{TreePath, os_name};
use super::snapshot::Snapshot;

const RULES_FILE: &[u8] = b".gitignore";

#[derive(Default, Serialize, Deserialize)]
pub struct WorktreeScope {
    /// The ignore rules, keyed by the folder in which they apply.
    rules: BTreeMap<TreePath, Rules>,
    /// The rules of the folders above the copied one, innermost first. Each comes with the path
    /// from its folder to the copied one.
    #[serde(default)]
    outer_rules: Vec<(TreePath, Rules)>,
    rule_bytes: usize,
    tracked: BTreeSet<TreePath>,
    /// The files and folders that were left out of the copy although no rule ignores them.
    #[serde(default)]
    pub withheld: BTreeMap<TreePath, Withheld>,
    /// The dependencies that the node adds to the copy. They are never listed.
    #[serde(default)]
    pub provided: BTreeSet<TreePath>,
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
    /// The path cannot be used on this computer.
    Name,
    /// A partial clone lacks the file, or a submodule's commit is not available.
    NotFetched,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Rules {
    text: String,
    matcher: Gitignore,
}

impl WorktreeScope {
    /// Loads the ignore rules and tracked files of one folder of the person's project. `top` is the
    /// folder that is being listed.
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
            // If git cannot list the tracked files, the ignore rules alone decide, so nothing extra
            // is copied.
            let tracked = repository.tracked_files(git_deadline).unwrap_or_else(|error| {
                tracing::warn!("A task will lack tracked files that match an ignore rule: {error}");
                Vec::new()
            });
            let room = MAX_ENTRIES.saturating_sub(self.tracked.len());
            self.tracked.extend(tracked.iter().take(room).map(|file| path.join(file)));
            files = repository.exclude_rules();
        }
        files.extend(read_rules(folder, path)?);
        self.add_rules(path, &files)
    }

    /// Loads the `.gitignore` files in a commit's snapshot. `excludes` are the person's own ignore
    /// files, which apply at the top folder.
    pub fn load_snapshot_rules(
        &mut self,
        snapshot: &Snapshot,
        mut excludes: Vec<Vec<u8>>,
    ) -> anyhow::Result<()> {
        let files = snapshot.index.iter().filter(|(path, _)| path.name() == RULES_FILE);
        for (path, _) in files.filter(|(_, stored)| stored.0 != Mode::Link) {
            let folder = path.parent().unwrap_or_default();
            let rules = disk::read_limited(snapshot.reader(path)?, MAX_IGNORE_FILE_BYTES);
            let rules = rules.with_context(|| unreadable(&folder))?;
            match folder.0.is_empty() {
                true => excludes.push(rules),
                false => self.add_rules(&folder, &[rules])?,
            }
        }
        self.add_rules(&TreePath::default(), &excludes)
    }

    /// Adds the rules of a folder above the copied one. `to_top` is the path from that folder to
    /// the copied one.
    pub fn add_outer_rules(&mut self, to_top: TreePath, files: &[Vec<u8>]) -> anyhow::Result<()> {
        let rules = self.parse(&TreePath::default(), files)?;
        self.outer_rules.push((to_top, rules));
        Ok(())
    }

    pub fn set_tracked(&mut self, paths: impl Iterator<Item = TreePath>) {
        self.tracked = paths.collect();
    }

    /// What git in the copy should ignore besides what the copy's own files say: the dependencies,
    /// and the outer rules that apply at any depth.
    pub fn excludes_for_git(&self) -> String {
        let outer = self.outer_rules.iter().rev().flat_map(|(_, rules)| rules.text.lines());
        let outer = outer.filter(|rule| {
            let name = rule.trim_start_matches("**/").trim_end_matches('/');
            !name.contains('/') && !name.starts_with('#')
        });
        let provided = self.provided.iter().map(|path| format!("/{path}\n"));
        outer.map(|rule| format!("{rule}\n")).chain(provided).collect()
    }

    fn add_rules(&mut self, folder: &TreePath, files: &[Vec<u8>]) -> anyhow::Result<()> {
        if !files.is_empty() {
            let rules = self.parse(folder, files)?;
            self.rules.insert(folder.clone(), rules);
        }
        Ok(())
    }

    fn parse(&mut self, folder: &TreePath, files: &[Vec<u8>]) -> anyhow::Result<Rules> {
        let texts: Vec<_> = files.iter().map(|bytes| encoding_rs::UTF_8.decode(bytes).0).collect();
        let text = texts.join("\n");
        self.rule_bytes += text.len();
        ensure!(self.rule_bytes <= MAX_IGNORE_BYTES, "The folder has too many ignore rules");
        text.try_into().with_context(|| unreadable(folder))
    }

    /// Whether a rule ignores this path itself, regardless of whether its parent folders are
    /// ignored.
    pub fn ignores(&self, path: &TreePath, is_folder: bool) -> bool {
        self.ignoring_rule(path, is_folder)
            .is_some_and(|rule| !self.rules_lifted_at(path).contains(&rule))
    }

    pub fn ignoring_rule(&self, path: &TreePath, is_folder: bool) -> Option<&str> {
        let inner = path
            .ancestors()
            .filter_map(|folder| Some((self.rules.get(&folder)?, path.inside(&folder)?)));
        let outer = self.outer_rules.iter().map(|(to_top, rules)| (rules, to_top.join(&path.0)));
        let rule = inner.chain(outer).find_map(|(rules, inside)| {
            rules.matcher.matched(os_name(&inside.0).ok()?, is_folder).inner().copied()
        });
        let rule = rule.filter(|rule| !rule.is_whitelist());
        rule.map(|rule| rule.original())
    }

    /// The ignore rules that no longer apply at this path, because the person included it or a
    /// folder above it.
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

    /// Whether git tracks the file or, for a folder, anything in it.
    pub fn tracks(&self, path: &TreePath, is_folder: bool) -> bool {
        self.tracked.contains(path)
            || is_folder && self.tracked.range(path.descendants_range()).next().is_some()
    }
}

/// Reads the `.gitignore` of a folder. `path` is used only in the error message. As in git, a
/// `.gitignore` that is a symbolic link is skipped.
pub fn read_rules(folder: &Dir, path: &TreePath) -> anyhow::Result<Option<Vec<u8>>> {
    let name = TreePath(RULES_FILE.into());
    let is_file = disk::metadata(folder, &name).is_ok_and(|metadata| metadata.is_file());
    let rules = is_file.then(|| disk::read_file(folder, &name, MAX_IGNORE_FILE_BYTES));
    rules.transpose().with_context(|| unreadable(path))
}

fn unreadable(folder: &TreePath) -> String {
    format!("The rules in {} cannot be read", folder.join(RULES_FILE))
}

impl Withheld {
    /// A clause that gives the reason.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Secret => "it counts as a secret",
            Self::History => "it is a repository's history",
            Self::Unreadable => "it could not be read",
            Self::TooDeep => "its path is too long or too deep",
            Self::Name => "its name cannot be used on this computer",
            Self::NotFetched => "your clone has not fetched it",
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
