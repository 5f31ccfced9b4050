//! What deleting files would lose: everything there that is neither committed nor build output.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use drawbridge_platform::links::slashed;

use super::super::policy::{self, ActionContext, Location, is_absent};
use super::LostWork;
use super::repository::Repository;

const MAX_ENTRIES: usize = 100_000;
/// Counting stops here, because the action is held anyway.
const MAX_UNTRACKED: usize = 1_000;
/// Compilers write to folders with these names, but so do people. They count as build output only
/// if git ignores them.
const OUTPUT_IF_IGNORED: [&str; 8] = ["types", "typings", "lib", "es", "esm", "cjs", "umd", "site"];

/// Sorts the files below some paths into those that the index has and the rest.
struct Walk<'a> {
    top: &'a Path,
    context: ActionContext<'a>,
    index: Option<&'a super::index::Index>,
    tracked: Vec<usize>,
    /// Untracked files with names such as `out/a.js` or `tmp_notes.md`.
    named_like_output: Vec<String>,
    lost: LostWork,
}

/// Returns what deleting these locations would lose, or `None` if that cannot be determined. Only
/// the project is looked at.
pub fn lost_by(locations: &[Location], context: ActionContext) -> Option<LostWork> {
    let project = context.project().filter(|project| context.on_host(project).is_dir())?;
    let mut roots = Vec::new();
    for location in locations {
        // A name with `{`, `$`, `%` or a backtick may have a placeholder that was not expanded.
        let name = location.path.strip_prefix(project).ok()?.to_string_lossy();
        let paths = location.expand(context).filter(|_| !name.contains(['{', '$', '%', '`']))?;
        if paths.is_empty()
            && location.is_recursive_glob()
            && context.on_host(&location.path).exists()
        {
            return None;
        }
        for path in paths {
            let path = if location.follows_link { context.followed(&path) } else { path };
            match context.on_host(&path).symlink_metadata() {
                _ if !path.starts_with(project) => return None,
                Err(error) if is_absent(error.kind()) => {}
                found => roots.push(found.ok().map(|_| path)?),
            }
        }
    }
    let Some(first) = roots.first() else { return Some(LostWork::default()) };
    if context.scope.is_some() {
        return None;
    }
    let repository =
        Repository::around(first.parent().filter(|_| first != project).unwrap_or(first), context);
    if let Some(repository) = &repository {
        roots.retain(|root| !is_ignored_output(repository, root));
    }
    lost_below(&roots, repository.as_ref(), project, context)
}

pub fn lost_with_worktree(worktree: &Path, context: ActionContext) -> Option<LostWork> {
    let repository =
        Repository::around(worktree, context).filter(|_| worktree.join(".git").is_file())?;
    let entries = worktree.read_dir().ok()?.map(|entry| Some(entry.ok()?.path()));
    let mut roots = entries.collect::<Option<Vec<_>>>()?;
    roots.retain(|root| !root.ends_with(".git"));
    lost_below(&roots, Some(&repository), worktree, ActionContext { cwd: worktree, ..context })
}

/// Returns the files that git cannot restore to their current content.
pub fn not_in_git(mut files: Vec<PathBuf>, context: ActionContext) -> Vec<PathBuf> {
    let repository = files.first().and_then(|first| Repository::around(first.parent()?, context));
    if let Some(repository) = repository
        && let Some(lost) = lost_below(&files, Some(&repository), &repository.top, context)
        && !lost.is_partial
    {
        files.retain(|file| {
            let name = relative_name(file, &repository.top);
            lost.changed.contains(&name) || lost.untracked.contains(&name)
        });
    }
    files
}

/// The uncommitted work at and below `roots`, or `None` if that cannot be determined.
pub fn lost_below(
    roots: &[PathBuf],
    repository: Option<&Repository>,
    project: &Path,
    context: ActionContext,
) -> Option<LostWork> {
    let staged = repository.map(|repository| repository.compare_index("HEAD"));
    let index = repository.and_then(Repository::index);
    let top = repository.map_or(project, |repository| &repository.top);
    let mut walk = Walk {
        top,
        context,
        index: index.as_ref(),
        tracked: Vec::new(),
        named_like_output: Vec::new(),
        lost: LostWork::default(),
    };
    walk.visit(roots)?;
    let Walk { mut tracked, mut named_like_output, mut lost, .. } = walk;
    // The command does not name these files, so a name alone is not enough: git must ignore them
    // too.
    if let Some(repository) = repository.filter(|_| !named_like_output.is_empty()) {
        let unignored = repository.ask(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let unignored: HashSet<_> = unignored.split('\0').collect();
        named_like_output.retain(|name| unignored.contains(name.as_str()));
    }
    lost.untracked.extend(named_like_output);
    if let (Some(repository), Some(index), [_, ..]) = (repository, &index, &tracked[..]) {
        tracked.sort_unstable();
        let LostWork { changed, is_partial, .. } = repository.modified(index, &tracked)?;
        lost.changed = changed;
        lost.is_partial |= is_partial;
        let names: HashSet<_> = tracked.iter().map(|entry| index.name(*entry)).collect();
        let staged = staged?.differences()?.into_iter().map(|(name, _)| name);
        lost.changed.extend(staged.filter(|name| names.contains(name.as_str())));
    }
    Some(lost)
}

impl Walk<'_> {
    fn visit(&mut self, roots: &[PathBuf]) -> Option<()> {
        let mut entries_left = MAX_ENTRIES;
        for root in roots {
            let mut entries = walkdir::WalkDir::new(root).follow_root_links(false).into_iter();
            while let Some(entry) = entries.next() {
                entries_left = entries_left.checked_sub(1)?;
                let entry = entry.ok()?;
                let is_history = entry.file_name() == ".git";
                self.lost.has_history |= is_history;
                if !entry.file_type().is_dir() {
                    self.note_file(entry.path());
                } else if is_history || policy::is_generated(&entry.file_name().to_string_lossy()) {
                    entries.skip_current_dir();
                }
                if self.lost.untracked.len() >= MAX_UNTRACKED {
                    self.lost.is_partial = true;
                    return Some(());
                }
            }
        }
        Some(())
    }

    fn note_file(&mut self, path: &Path) {
        let name = relative_name(path, self.top);
        match self.index.and_then(|index| index.find(&name)) {
            Some(entry) => self.tracked.push(entry),
            None if policy::is_generated(name.rsplit('/').next().unwrap_or_default()) => {}
            None if policy::is_disposable(&Location::of(path.into()), self.context) => {
                self.named_like_output.push(name);
            }
            None => drop(self.lost.untracked.insert(name)),
        }
    }
}

fn is_ignored_output(repository: &Repository, folder: &Path) -> bool {
    let name = relative_name(folder, &repository.top);
    OUTPUT_IF_IGNORED.iter().any(|output| folder.ends_with(output))
        && !folder.join(".git").exists()
        && repository.ask(&["check-ignore", "--quiet", "--", &name]).is_some()
}

pub fn relative_name(path: &Path, top: &Path) -> String {
    slashed(path.strip_prefix(top).unwrap_or(path)).into_owned()
}
