//! Finds uncommitted work: the files that git neither ignores nor can restore to their current
//! content. A path with a name such as `build` or `model.obj` counts as build output only if it has
//! no uncommitted work.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;

use super::super::losses::{matcher, matches_below};
use super::super::policy::{self, ActionContext, Location};
use super::deletion::relative_name;
use super::index::Index;
use super::repository::Repository;
use super::working_tree::MAX_COUNTED;

const MAX_IGNORE_FILE_BYTES: usize = 64 * 1024;

/// Lists each repository once, however many paths it is asked about.
#[derive(Default)]
pub struct UncommittedWork {
    repositories: HashMap<PathBuf, Option<RepositoryFiles>>,
}

struct RepositoryFiles {
    repository: Repository,
    index: Option<Index>,
    /// The untracked files that git does not ignore.
    untracked: Option<BTreeSet<String>>,
    staged: OnceCell<Option<BTreeSet<String>>>,
}

impl UncommittedWork {
    /// Whether the location is build output or the like, with no uncommitted work in it.
    pub fn is_build_output(&mut self, location: &Location, context: ActionContext) -> bool {
        policy::is_disposable(location, context)
            && (policy::is_always_disposable(location, context)
                || !location.is_certain
                || context.is_in_copy()
                || !self.may_have_work_at(location, context))
    }

    /// The uncommitted work at a location, as far as git can be asked.
    pub fn files_at(&mut self, location: &Location, context: ActionContext) -> Vec<PathBuf> {
        let files =
            repository_top(&location.path, context).and_then(|top| self.listed(top, context));
        let is_wanted = |file: &Path| location.may_contain(file);
        files.and_then(|files| files.below(&location.path, is_wanted)).unwrap_or_default()
    }

    fn may_have_work_at(&mut self, location: &Location, context: ActionContext) -> bool {
        // For a recursive glob, asking git for uncommitted files is faster than walking the tree.
        let expands = context.scope.is_some() || !location.is_recursive_glob();
        if let Some(paths) = expands.then(|| location.expand(context)).flatten() {
            return paths.iter().any(|path| {
                let top = path.parent().and_then(|parent| repository_top(parent, context));
                top.is_some_and(|top| self.may_have_work_below(top, path, |_| true, context))
            });
        }
        let (folder, glob) = (&location.path, matcher(&location.glob()));
        let matches =
            |file: &Path| glob.as_ref().is_none_or(|glob| matches_below(glob, folder, file));
        repository_top(folder, context)
            .is_some_and(|top| self.may_have_work_below(top, folder, matches, context))
    }

    fn may_have_work_below(
        &mut self,
        top: &Path,
        path: &Path,
        is_wanted: impl Fn(&Path) -> bool,
        context: ActionContext,
    ) -> bool {
        path.symlink_metadata().is_ok()
            && match self.listed(top, context).and_then(|files| files.below(path, is_wanted)) {
                Some(work) => !work.is_empty(),
                None => !is_in_gitignore(top, path, context),
            }
    }

    fn listed(&mut self, top: &Path, context: ActionContext) -> Option<&RepositoryFiles> {
        let list = || Repository::around(top, context).map(RepositoryFiles::list);
        self.repositories.entry(top.to_owned()).or_insert_with(list).as_ref()
    }
}

/// The top folder of the repository that contains `folder`. A repository of dotfiles at the top of
/// the home folder is ignored, because it says nothing about the projects below.
fn repository_top<'p>(folder: &'p Path, context: ActionContext) -> Option<&'p Path> {
    let mut folders = folder.ancestors().take_while(|above| !context.home.starts_with(above));
    folders.find(|above| above.join(".git").exists())
}

impl RepositoryFiles {
    fn list(repository: Repository) -> Self {
        let others = ["ls-files", "-z", "--others", "--exclude-standard"];
        let others = repository.start(&repository.top, &others);
        let index = repository.index();
        let untracked =
            others.answer().map(|names| names.split_terminator('\0').map(str::to_owned).collect());
        Self { repository, index, untracked, staged: OnceCell::new() }
    }

    /// The uncommitted files at or below a path that `is_wanted` accepts, or `None` if they cannot
    /// be determined.
    fn below(&self, path: &Path, is_wanted: impl Fn(&Path) -> bool) -> Option<Vec<PathBuf>> {
        let Self { repository, index, untracked, staged } = self;
        let start = relative_name(path, &repository.top);
        let is_selected = |name: &str| {
            name.strip_prefix(&start)
                .is_some_and(|rest| start.is_empty() || rest.is_empty() || rest.starts_with('/'))
                && !name.split('/').any(policy::is_generated)
                && is_wanted(&repository.top.join(name))
        };
        let untracked = untracked.as_ref()?.range(start.clone()..);
        let untracked = untracked.take_while(|name| name.starts_with(&start));
        let mut names = BTreeSet::from_iter(untracked.filter(|name| is_selected(name)).cloned());
        let Some(index) = index else {
            let tracked = repository.ask(&["ls-files", "-z", "--", &format!("./{start}")])?;
            let is_untracked = !tracked.split_terminator('\0').any(is_selected);
            return is_untracked.then(|| self.paths(&names));
        };
        let tracked = match path.is_dir() {
            true => Vec::from_iter(index.all().filter(|entry| is_selected(index.name(*entry)))),
            false => Vec::from_iter(index.find(&start)),
        };
        for entries in tracked.chunks(MAX_COUNTED) {
            names.extend(repository.modified(index, entries)?.changed);
            let compare = || {
                let differences = repository.compare_index("HEAD").differences()?;
                Some(differences.into_iter().map(|(name, _)| name).collect())
            };
            // Before the first commit, everything in the index is new.
            let staged = staged.get_or_init(compare).as_ref();
            let tracked = entries.iter().map(|entry| index.name(*entry));
            let staged = tracked.filter(|name| staged.is_none_or(|staged| staged.contains(*name)));
            names.extend(staged.map(str::to_owned));
        }
        Some(self.paths(&names))
    }

    fn paths(&self, names: &BTreeSet<String>) -> Vec<PathBuf> {
        names.iter().map(|name| self.repository.top.join(name).components().collect()).collect()
    }
}

/// Whether a `.gitignore` covers the path. Where git cannot be asked, as in a woken run, any other
/// path may be uncommitted work.
fn is_in_gitignore(top: &Path, path: &Path, context: ActionContext) -> bool {
    let mut folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let is_ignored = folders.find_map(|folder| {
        let text = context.read_start(&folder.join(".gitignore"), MAX_IGNORE_FILE_BYTES)?;
        let mut rules = GitignoreBuilder::new(folder);
        for line in drawbridge_gate::as_text(&text).lines() {
            rules.add_line(None, line).ok();
        }
        let rules = rules.build().ok()?;
        let rule = rules.matched_path_or_any_parents(path, path.is_dir());
        (!rule.is_none()).then(|| rule.is_ignore())
    });
    is_ignored == Some(true)
}
