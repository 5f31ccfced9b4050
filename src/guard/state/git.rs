//! What a destructive git command would lose.

use std::collections::HashSet;
use std::ops::Deref;
use std::path::Path;

use super::super::policy::{ActionContext, Discard, GitStep, is_known};
use super::file_status::FileKind;
use super::repository::Repository;
use super::{Consequence, LostWork, deletion};

/// These branches count as a default branch even if the remote names another.
const MAIN_BRANCHES: [&str; 3] = ["main", "master", "trunk"];
/// These branches count as defaults too if no remote's default branch is known.
const LIKELY_DEFAULTS: [&str; 4] = ["develop", "development", "dev", "production"];

/// Returns what this git command would lose, or `None` if that cannot be determined.
pub fn lost_by(folder: &Path, step: &GitStep, context: ActionContext) -> Option<LostWork> {
    let repository = Repository::around(folder, context)?;
    let head_tree = repository.head_tree(folder);
    let discarded = |discard| lost_by_discard(&repository, folder, discard, &head_tree);
    let lost = match step {
        GitStep::Discard(discard) => discarded(discard.clone())?,
        GitStep::CheckOut { name, .. } if is_branch(&repository, name) => LostWork::default(),
        GitStep::CheckOut { name, is_unchanged: true, is_after_fetch } => {
            let discard = Discard { paths: vec![name.clone()], ..Discard::default() };
            // The fetch may bring a branch of that name.
            let is_no_file =
                *is_after_fetch && !name.contains(['*', ':']) && !folder.join(name).exists();
            if is_no_file { LostWork::default() } else { discarded(discard)? }
        }
        GitStep::Clean(args) => lost_by_clean(&repository, folder, args, context)?,
        GitStep::DeleteBranches { names, deleted_before } => {
            let tips = Vec::from_iter(names.iter().map(|name| format!("refs/heads/{name}")));
            let gone = names.iter().chain(deleted_before).map(String::as_str);
            let commits =
                commits_only_in(&repository, &tips, gone, None).filter(|_| !tips.is_empty())?;
            LostWork { commits, ..LostWork::default() }
        }
        GitStep::ResetBranch { name, start } => {
            let commits = commits_lost_by_reset(folder, name, start, context)?;
            LostWork { commits, ..LostWork::default() }
        }
        GitStep::CheckOut { .. } | GitStep::PushWithLease { .. } => return None,
    };
    head_tree.is_some().then_some(lost)
}

/// The number of commits that moving a branch to `start` leaves behind. `None` if there is no such
/// branch, or git cannot be asked.
pub fn commits_lost_by_reset(
    folder: &Path,
    branch: &str,
    start: &str,
    context: ActionContext,
) -> Option<usize> {
    let repository = Repository::around(folder, context)?;
    let tip = [format!("refs/heads/{branch}")];
    let count = |kept| commits_only_in(&repository, &tip, [branch], kept);
    // Git may not know `start` yet, if the same command line fetches it first. In that case the
    // commits are counted without it.
    count(Some(start).filter(|start| !start.starts_with('-'))).or_else(|| count(None))
}

fn lost_by_discard(
    repository: &Repository,
    folder: &Path,
    mut discard: Discard,
    head_tree: &impl Deref<Target = Option<String>>,
) -> Option<LostWork> {
    if discard.first_may_be_source && is_commit(repository, discard.paths.first()?) {
        discard.source = Some(discard.paths.remove(0));
        discard.resets_index = true;
    }
    let Discard { paths, source, resets_index, moves_branch, keeps_conflicts, .. } = discard;
    let source = source.filter(|source| source != "HEAD" || !resets_index);
    let incoming = source.as_ref().map(|source| repository.compare_index(source));
    let index = repository.index()?;
    // A path that git does not know suggests that the command runs somewhere else than it seems to.
    let tree = format!("--with-tree={}", source.as_deref().unwrap_or("HEAD"));
    let listing = ["ls-files", "-z", "--full-name", "--error-unmatch", &tree, "--"];
    let listing = Vec::from_iter(listing.into_iter().chain(paths.iter().map(String::as_str)));
    let listed =
        if paths.is_empty() { None } else { Some(repository.start(folder, &listing).answer()?) };
    let selected: Option<HashSet<&str>> = listed.as_ref().map(|names| names.split('\0').collect());
    let is_selected = |name: &str| selected.as_ref().is_none_or(|names| names.contains(name));
    let entries = Vec::from_iter(index.all().filter(|entry| {
        is_selected(index.name(*entry)) && !(keeps_conflicts && index.has_conflict(*entry))
    }));
    let mut lost = repository.modified(&index, &entries)?;
    if lost.is_partial {
        return Some(lost);
    }
    let may_have_staged = || index.tree().is_none_or(|tree| head_tree.as_ref() != Some(&tree));
    let staged = ((resets_index || source.is_some()) && may_have_staged())
        .then(|| repository.compare_index("HEAD"));
    for (query, is_staged) in [(staged, true), (incoming, false)] {
        let Some(query) = query else { continue };
        for (name, is_new) in query.differences()?.into_iter().filter(|(name, _)| is_selected(name))
        {
            let is_path_unused = || {
                repository
                    .top
                    .join(&name)
                    .symlink_metadata()
                    .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
            };
            match is_new {
                true if !is_path_unused() => lost.untracked.insert(name),
                false if is_staged => lost.changed.insert(name),
                _ => continue,
            };
        }
    }
    if entries.iter().any(|entry| index.status(*entry).kind == FileKind::Folder) {
        let recurses = ["config", "--type=bool", "--default=false", "submodule.recurse"];
        repository.ask(&recurses).filter(|answer| answer.trim() == "false")?;
    }
    if let Some(source) = source.filter(|_| moves_branch) {
        let current = current_branch(repository);
        lost.commits =
            commits_only_in(repository, &["HEAD".into()], current.as_deref(), Some(&source))?;
    }
    Some(lost)
}

fn lost_by_clean(
    repository: &Repository,
    folder: &Path,
    args: &[String],
    context: ActionContext,
) -> Option<LostWork> {
    let args =
        Vec::from_iter(["clean", "--dry-run"].into_iter().chain(args.iter().map(String::as_str)));
    let answer = repository.start(folder, &args).answer()?;
    let removed = answer.lines().filter(|line| !line.starts_with("Would skip ")).map(|line| {
        // Git quotes a name with unusual characters.
        let name = line.strip_prefix("Would remove ").filter(|name| !name.starts_with('"'))?;
        Some(drawbridge_platform::links::tidied(&folder.join(name)))
    });
    deletion::lost_below(
        &removed.collect::<Option<Vec<_>>>()?,
        Some(repository),
        &repository.top,
        context,
    )
}

/// The number of commits that nothing would lead to, once these branches have gone or moved.
fn commits_only_in<'n>(
    repository: &Repository,
    tips: &[String],
    gone: impl IntoIterator<Item = &'n str>,
    kept: Option<&str>,
) -> Option<usize> {
    let excluded = Vec::from_iter(gone.into_iter().map(|name| format!("--exclude={name}")));
    let mut args = vec!["rev-list", "--count"];
    args.extend(tips.iter().map(String::as_str).chain(["--not"]).chain(kept));
    args.extend(excluded.iter().map(String::as_str).chain([
        "--branches",
        "--remotes",
        "--tags",
        "--",
    ]));
    repository.ask(&args)?.trim().parse().ok()
}

fn is_commit(repository: &Repository, name: &str) -> bool {
    repository.ask(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]).is_some()
}

/// Whether `git checkout` takes this name for a branch or a commit rather than a file. That
/// includes a branch that only a remote has.
fn is_branch(repository: &Repository, name: &str) -> bool {
    let remote = format!("refs/remotes/*/{name}");
    let is_on_a_remote = || {
        let found = repository.ask(&["for-each-ref", "--format=%(refname:lstrip=3)", &remote]);
        found.is_some_and(|found| found.lines().eq([name]))
    };
    !name.starts_with(['.', ':']) && (is_commit(repository, name) || is_on_a_remote())
}

fn current_branch(repository: &Repository) -> Option<String> {
    let head = repository.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
    Some(head.trim_end().strip_prefix("refs/heads/")?.to_owned())
}

/// Judges `git push --force-with-lease`, which is routine unless it may overwrite a default branch.
pub fn push_with_lease(
    folder: &Path,
    refspecs: &[String],
    switched_to: Option<&str>,
    context: ActionContext,
) -> Consequence {
    let repository = Repository::around(folder, context);
    let Some(branches) = pushed_branches(repository.as_ref(), refspecs, switched_to) else {
        return Consequence::Held(Some("The branch that it overwrites is not known.".into()));
    };
    let listing = ["for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD"];
    let named = repository.and_then(|repository| repository.ask(&listing)).unwrap_or_default();
    let mut defaults: Vec<_> = named.split_whitespace().collect();
    if defaults.is_empty() {
        defaults.extend(LIKELY_DEFAULTS);
    }
    defaults.extend(MAIN_BRANCHES);
    match branches.iter().find(|branch| defaults.contains(&branch.as_str())) {
        Some(branch) => Consequence::Held(Some(format!("{branch} is a default branch."))),
        None => Consequence::Routine,
    }
}

/// The remote's branches that a push may overwrite.
fn pushed_branches(
    repository: Option<&Repository>,
    refspecs: &[String],
    switched_to: Option<&str>,
) -> Option<Vec<String>> {
    let settings = repository
        .map_or(Some(String::new()), |repository| repository.ask(&["config", "--list"]))?;
    let setting = |key: &str| {
        settings.lines().rev().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    };
    let is_mapped = settings.lines().any(|line| {
        line.starts_with("remote.") && (line.contains(".push=") || line.contains(".mirror="))
    });
    if is_mapped || refspecs.is_empty() && setting("push.default") == Some("matching") {
        return None;
    }
    let head = ["HEAD".to_owned()];
    let mut branches = Vec::new();
    for refspec in if refspecs.is_empty() { &head } else { refspecs } {
        let (source, destination) = refspec.split_once(':').unwrap_or((refspec, refspec));
        let branch = match destination {
            "HEAD" | "@" => {
                switched_to.map(str::to_owned).or_else(|| current_branch(repository?))?
            }
            _ => destination.trim_start_matches("refs/").trim_start_matches("heads/").to_owned(),
        };
        let tag = format!("refs/tags/{}", branch.trim_start_matches("tags/"));
        let is_tag = destination.contains("tags/")
            || repository.is_some_and(|repository| is_commit(repository, &tag));
        if source.is_empty()
            || refspec.starts_with('+')
            || branch.contains('*')
            || !is_known(&branch)
            || is_tag
        {
            return None;
        }
        if source == destination && matches!(setting("push.default"), Some("upstream" | "tracking"))
        {
            let upstream = setting(&format!("branch.{branch}.merge"));
            branches.extend(upstream.map(|name| name.trim_start_matches("refs/heads/").to_owned()));
        }
        branches.push(branch);
    }
    Some(branches)
}
