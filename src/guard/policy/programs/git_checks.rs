//! What must be true of a repository for a destructive git command to lose nothing.

use super::super::analyser::Analyser;
use super::super::file_use::Location;
use super::super::limits::INDEX_WORK;
use super::super::options::ParsedOptions;
use super::super::values::{Arg, UNKNOWN};
use super::super::{Discard, GitStep, StateCheck, in_list, is_network_path};
use super::git::{moves_main_branch, names_files, top_folder};
use crate::state;

const READS: &str = "status log diff show rev-parse rev-list ls-files ls-tree ls-remote grep blame \
    describe shortlog cat-file for-each-ref show-ref merge-base check-ignore name-rev version";
/// These git commands leave every existing commit on the branches that had it.
const KEEPS_REFS: &str = "add restore clean rm mv apply stash";
const PUSH_FLAGS: &str = "--force-with-lease --force-if-includes -u --set-upstream -v --verbose \
    --no-verify --porcelain --progress";

/// Whether a variable can change which repository or settings git uses.
pub fn is_setting(variable: &str) -> bool {
    variable.strip_prefix("GIT_").is_some_and(|name| {
        in_list(name, "DIR WORK_TREE INDEX_FILE COMMON_DIR NAMESPACE")
            || name.starts_with("CONFIG")
            || name.ends_with("PATHSPECS")
    })
}

/// The check that shows whether the command would lose anything. `None` if the command has a form
/// that is not understood, or the line has changed what it depends on.
pub fn check(analyser: &mut Analyser, verb: &str, options: &ParsedOptions) -> Option<StateCheck> {
    let only = |flags: &str| {
        options.flags.iter().all(|(name, _)| in_list(name, flags) || in_list(name, "-q --quiet"))
    };
    // A network path counts as unknown, because git would contact the other computer to look it up.
    let is_known = |arg: &Arg| {
        arg.is_known() && !arg.starts_with('-') && !is_network_path(arg, analyser.context)
    };
    let values = options.flags.iter().filter_map(|(_, value)| value.as_ref());
    if !options.operands.iter().chain(values.filter(|_| verb != "push")).all(is_known) {
        return None;
    }
    let changes = &analyser.changes;
    let words: Vec<_> = options.operands.iter().map(|arg| arg.text.clone()).collect();
    let first = words.first().cloned();
    let discard = Discard { resets_index: true, ..Discard::default() };
    let step = match verb {
        "push" if only(PUSH_FLAGS) && analyser.context.scope.is_none() => {
            let refspecs = words.get(1..).unwrap_or_default().to_vec();
            GitStep::PushWithLease {
                refspecs,
                switched_to: changes.branch.as_ref().map(|(folder, branch)| {
                    if *folder == analyser.shell.cwd { branch.clone() } else { UNKNOWN.into() }
                }),
            }
        }
        _ if let Some((name, start)) = branch_reset(verb, options) => {
            let is_plain = only("-B -C -M -t --track --no-track") && !moves_main_branch(options);
            (is_plain && !changes.has_committed)
                .then(|| GitStep::ResetBranch { name: name.into(), start: start.into() })?
        }
        "branch" if only("-D -d -f -v --delete --force") && options.has("-D -d --delete") => {
            let deleted_before = (!changes.refs).then(|| changes.deleted_branches.clone())?;
            GitStep::DeleteBranches { names: words, deleted_before }
        }
        "checkout" if only("") && options.dashes.is_none() && words.len() == 1 => {
            let (is_unchanged, is_after_fetch) = (!changes.files, changes.has_fetched);
            GitStep::CheckOut { name: first?, is_unchanged, is_after_fetch }
        }
        _ if changes.files => return None,
        "clean" if only("-f -d -x -X -e --force --exclude") && !changes.removals => {
            let flags = options.flags.iter().filter(|(name, _)| !in_list(name, "-q --quiet"));
            let flags = flags.flat_map(|(name, value)| {
                [name.clone()].into_iter().chain(value.iter().map(|value| value.text.clone()))
            });
            GitStep::Clean(flags.chain(["--".into()]).chain(words).collect())
        }
        "worktree" if only("-f --force") => {
            let worktree = analyser.locate(options.operands.get(1)?).exact_path()?;
            return Some(StateCheck::WorktreeRemoval(worktree));
        }
        _ if changes.refs && (options.has("-s --source") || verb != "restore") => return None,
        "reset" if only("--hard --merge") && words.len() <= 1 => {
            GitStep::Discard(Discard { source: first, moves_branch: true, ..discard })
        }
        "switch" | "checkout"
            if only("-f --force --discard-changes")
                && options.dashes.is_none()
                && words.len() <= 1
                && first.as_deref() != Some(".") =>
        {
            GitStep::Discard(Discard { source: first, ..discard })
        }
        "checkout" | "restore" if only("--ours --theirs") && options.has("--ours --theirs") => {
            GitStep::Discard(Discard { paths: words, keeps_conflicts: true, ..Discard::default() })
        }
        "checkout" if only("-f --force") => {
            let source = first.filter(|_| options.dashes == Some(1));
            let paths = words[usize::from(source.is_some())..].to_vec();
            let first_may_be_source = options.dashes.is_none();
            let resets_index = source.is_some();
            GitStep::Discard(Discard {
                source,
                paths,
                first_may_be_source,
                resets_index,
                ..discard
            })
        }
        "restore" if only("-s -S -W --source --staged --worktree") && !words.is_empty() => {
            let source = options.value("-s --source").map(|source| source.text.clone());
            let resets_index = options.has("-S --staged");
            GitStep::Discard(Discard { source, paths: words, resets_index, ..discard })
        }
        "rm" if only("-r -f --force") => GitStep::Discard(Discard { paths: words, ..discard }),
        _ => return None,
    };
    Some(StateCheck::Git { folder: analyser.locate(&Arg::new(".")).exact_path()?, step })
}

/// The branch that a command such as `git checkout -B` replaces if it exists, and the commit that
/// it then points to.
fn branch_reset<'o>(verb: &str, options: &'o ParsedOptions) -> Option<(&'o str, &'o str)> {
    let operand = |index: usize| options.operands.get(index).map_or("HEAD", |operand| operand);
    match (verb, &options.operands[..]) {
        ("checkout" | "switch", _) => Some((options.value("-B -C --force-create")?, operand(0))),
        ("worktree", _) => Some((options.value("-B")?, operand(2))),
        ("branch", [name]) if options.has("-M -C") => Some((name, "HEAD")),
        ("branch", [start, name]) if options.has("-M -C") => Some((name, start)),
        _ => None,
    }
}

/// Whether a command such as `git checkout -B` may leave commits behind. It usually creates the
/// branch, so it is a risk only if the branch exists.
pub fn reset_drops_commits(analyser: &mut Analyser, verb: &str, options: &ParsedOptions) -> bool {
    let Some((name, start)) = branch_reset(verb, options) else { return false };
    let Some(top) = top_folder(analyser).filter(|_| analyser.spend(INDEX_WORK / 8)) else {
        return false;
    };
    match state::commits_lost_by_reset(&top, name, start, analyser.context) {
        Some(count) => count > 0 || analyser.changes.has_committed && start != "HEAD",
        // Git is never run for a woken agent.
        None => analyser.context.on_host(&top).join(".git/refs/heads").join(name).is_file(),
    }
}

/// Whether the command acts on a repository in a temporary folder, which could be deleted outright.
pub fn is_in_scratch_repository(
    analyser: &mut Analyser,
    verb: &str,
    options: &ParsedOptions,
) -> bool {
    if let Some(worktree) = options.operands.get(1).filter(|_| verb == "worktree") {
        let location = analyser.locate(worktree);
        return analyser.is_scratch(&location);
    }
    let location = match top_folder(analyser) {
        // A linked worktree shares its branches and stashes with a repository elsewhere.
        Some(top) if analyser.context.on_host(&top).join(".git").is_file() => return false,
        Some(top) => Location::of(top),
        None => analyser.locate(&Arg::new(".")),
    };
    verb != "push" && !analyser.changes.has_added_worktree && analyser.is_scratch(&location)
}

/// Records what a later command in the line can no longer rely on.
pub fn note_changes(analyser: &mut Analyser, verb: &str, options: &ParsedOptions) {
    let is_listing = options.operands.is_empty() && in_list(verb, "branch tag remote reflog")
        || in_list(verb, "stash worktree") && options.word(0) == "list";
    if in_list(verb, READS) || is_listing || options.is_on("-n --dry-run") && verb == "clean" {
        return;
    }
    let may_be_files = verb == "checkout" && names_files(analyser, options);
    let cwd = analyser.shell.cwd.clone();
    let changes = &mut analyser.changes;
    let first = options.operands.first();
    let goes_back_to_head = match verb {
        "reset" => options.has("--hard") && first.is_none_or(|first| first.text == "HEAD"),
        "restore" => options.flags.is_empty(),
        "checkout" => options.dashes == Some(0) || first.is_some_and(|first| first.text == "."),
        _ => false,
    };
    match verb {
        // If this command would lose anything, the guard holds it, so nothing needs to be recorded.
        _ if goes_back_to_head => {}
        "clean" => changes.removals = true,
        "branch" if options.has("-D -d --delete") && options.operands.iter().all(Arg::is_known) => {
            changes.deleted_branches.extend(options.operands.iter().map(|name| name.text.clone()));
        }
        "fetch" | "push" => (changes.refs, changes.has_fetched) = (true, verb == "fetch"),
        "checkout" | "switch" => {
            changes.files = true;
            changes.refs |= options.has("-B -C");
            if options.dashes.is_none() {
                let branch = options.value("-b -B -c -C").or(first).filter(|name| name.text != "-");
                let is_named =
                    options.has("-b -B -c -C") || !options.has("-t --track") && !may_be_files;
                let branch = branch.filter(|_| is_named).map(|name| name.text.clone());
                changes.branch = Some((cwd, branch.unwrap_or(UNKNOWN.into())));
            }
        }
        _ if in_list(verb, KEEPS_REFS) => changes.files = true,
        _ => {
            changes.assume_any();
            changes.has_committed |= in_list(verb, "commit merge cherry-pick revert am");
            changes.has_added_worktree |= verb == "worktree";
            if verb == "rebase" && options.operands.len() > 1
                || verb == "branch" && !options.flags.is_empty()
                || in_list(verb, "symbolic-ref config")
            {
                changes.branch = Some((cwd, UNKNOWN.into()));
            }
        }
    }
}
