//! Analyses git commands, and finds those that can lose work.

use std::path::Path;

use drawbridge_platform::links::slashed;
use drawbridge_platform::read_regular;

use super::super::analyser::Analyser;
use super::super::limits::INDEX_WORK;
use super::super::options::ParsedOptions;
use super::super::paths::hook_files;
use super::super::values::{self, Arg, PLACEHOLDERS, Stream, UNKNOWN};
use super::super::{FileAccess, Risk, RiskClass, RiskTarget, StateCheck, hosts, in_list};
use super::{ProgramCall, asks_help, find, git_checks, git_output, shells};

const MAX_INDEX_BYTES: u64 = 16 * 1024 * 1024;
const DISCARDS: &str = "discards changes that are not committed";
const DROPS: &str = "deletes work that may exist nowhere else";
const REWRITES: &str = "rewrites history";
const PRUNES: &str = "removes the data that is needed to recover lost commits";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    in_list(call.program, "git hub").then(|| analyser.in_subshell(|analyser| git(analyser, call)))
}

/// Reports a destructive command of a version control tool other than git.
pub fn report_other_tool(analyser: &mut Analyser, program: &str) {
    let risk = risk(analyser, format!("`{program}` discards changes or {REWRITES}."), false);
    analyser.push_risk(risk);
}

fn git(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    let (global, rest) = ParsedOptions::leading(
        call.args,
        "-C -c --git-dir --work-tree --namespace --config-env --attr-source --super-prefix",
    );
    global.values("-C --work-tree").for_each(|folder| analyser.enter(folder));
    if global.has("--git-dir") && !global.has("--work-tree") {
        analyser.enter(&Arg::new(UNKNOWN));
    }
    let Some((verb, args)) = rest.split_first().filter(|_| !global.has("--help -h")) else {
        return Stream::unknown();
    };
    let alias = format!("alias.{}=", verb.text);
    if let Some(text) =
        global.values("-c").filter_map(|setting| setting.strip_prefix(&alias)).last()
    {
        analyser.set("@", args.to_vec());
        let command = text.strip_prefix('!').map_or(format!("git {text}"), str::to_owned);
        shells::run_detached(analyser, &format!("{command} \"$@\""));
    }
    let value_flags = match verb.text.as_str() {
        "push" => "-o --push-option --repo --receive-pack --exec",
        "clean" => "-e --exclude",
        "checkout" | "switch" | "worktree" => "-b -B -c -C --force-create --orphan --conflict",
        "restore" => "-s --source --conflict",
        "rebase" => "-x --exec --onto -s -X",
        "clone" | "fetch" | "pull" => "-b -o -c -j --branch --depth --origin --filter --reference",
        _ => "-m -F --message",
    };
    let options = ParsedOptions::parse(args, value_flags);
    if asks_help(&options) || options.has("-h") {
        return Stream::unknown();
    }
    match (verb.text.as_str(), options.word(0)) {
        (verb, _) if verb.contains(PLACEHOLDERS) => {
            analyser.unknown_code("the git subcommand is not known")
        }
        ("rev-parse", _) if options.has("--show-toplevel") => {
            return Stream::text(
                top_folder(analyser).map_or(UNKNOWN.into(), |top| slashed(&top).into_owned()),
            );
        }
        ("ls-files", _) => {
            return Stream::Names([find::below(&Arg::new("."), &UNKNOWN.to_string())].into());
        }
        ("submodule", "foreach") | ("bisect", "run") => {
            let start = args.iter().position(|arg| in_list(arg, "foreach run")).unwrap_or_default();
            shells::run_detached(
                analyser,
                &values::joined(ParsedOptions::leading(&args[start + 1..], "").1),
            );
        }
        ("rebase", _) => {
            options.values("-x --exec").for_each(|text| shells::run_detached(analyser, text))
        }
        ("clone" | "fetch" | "pull" | "push" | "ls-remote", remote) => {
            let is_path = remote.starts_with(['.', '/']) || remote.starts_with("file:");
            match hosts::remote(remote) {
                Some(host) => analyser.record_contact(host),
                None if is_path || verb.text == "clone" => {}
                None => analyser.record_contact("git"),
            }
            if let Some(folder) = options.operands.get(1).filter(|_| verb.text == "clone") {
                analyser.use_file(folder, FileAccess::Write);
            }
        }
        ("init", _) => options.operands.iter().take(1).for_each(|folder| {
            analyser.change_metadata(folder, FileAccess::Append);
        }),
        ("rm" | "mv", _) if !options.has("--cached -n --dry-run") => {
            let moved = options.operands.len().saturating_sub(usize::from(verb.text == "mv"));
            let (gone, destination) = options.operands.split_at(moved);
            for (file, destination) in gone.iter().zip(destination.iter().cycle()) {
                analyser.note_move(file, destination);
            }
            gone.iter().for_each(|file| analyser.use_file(&matched_by(file), FileAccess::Delete));
            destination.iter().for_each(|file| analyser.use_file(file, FileAccess::Write));
        }
        ("stash", "" | "push" | "save") if options.has("-u -a --include-untracked --all") => {
            let top = top_folder(analyser).filter(|_| analyser.spend(INDEX_WORK));
            discard_below_top(analyser, "");
            let takes_ignored = options.has("-a --all");
            if let Some(name) = top.and_then(|top| {
                untracked_guard_file(&analyser.context.on_host(&top), takes_ignored)
            }) {
                let description = format!("It stashes {name}, which the guard depends on.");
                analyser.add_unprovable_risk(RiskClass::GuardChange, description);
            }
        }
        ("restore" | "checkout", _) if !options.has("--staged -n --dry-run") => {
            // An operand may be a branch, so it is checked for the guard's files and not listed.
            for file in &options.operands {
                let path = analyser.locate_link(file).pattern();
                if let Some((class, description)) = analyser
                    .protected
                    .risk(&path, FileAccess::Delete)
                    .filter(|_| file.contains('.') && file.text != ".")
                {
                    analyser.add_unprovable_risk(class, description);
                }
            }
        }
        _ => {}
    }
    // Other settings can point git at another repository, or change what a command does.
    let is_plain = global.flags.iter().all(|(name, _)| in_list(name, "-C -P --no-pager"))
        && !analyser.shell.variables.keys().any(|name| git_checks::is_setting(name));
    if let Some(harm) = harm(analyser, verb, &options)
        && !(is_plain && git_checks::is_in_scratch_repository(analyser, verb, &options))
    {
        let check = is_plain.then(|| git_checks::check(analyser, verb, &options)).flatten();
        report(analyser, verb, harm, [&global, &options], check);
    }
    git_checks::note_changes(analyser, verb, &options);
    let secret = git_output::secret_printed(analyser, call, verb, args);
    secret.map_or(Stream::unknown(), Stream::Secret)
}

fn report(
    analyser: &mut Analyser,
    verb: &Arg,
    harm: &str,
    [global, options]: [&ParsedOptions; 2],
    check: Option<StateCheck>,
) {
    // `git clean -nd` is the dry run of `git clean -fd`.
    let ignored_flags =
        if verb.text == "clean" { "-n --dry-run -f --force -q" } else { "-n --dry-run" };
    let mut words = options.normalised(ignored_flags);
    words.extend(global.normalised("-C"));
    let dry_run_key = analyser.dry_run_key(&format!("git {}", verb.text), &words, &Stream::Empty);
    if in_list(verb, "clean push rm prune reflog filter-repo lfs") && options.is_on("-n --dry-run")
    {
        analyser.record_dry_run(dry_run_key);
    } else {
        note_discards(analyser, verb, harm, options);
        // A linked worktree contains none of the history, so a copy of it is no backup of that.
        let is_linked = top_folder(analyser)
            .is_some_and(|top| analyser.context.on_host(&top).join(".git").is_file());
        let is_elsewhere =
            verb.text == "push" || is_linked && harm != DISCARDS && verb.text != "clean";
        let risk = risk(analyser, format!("`git {}` {harm}.", verb.text), is_elsewhere);
        let is_local = verb.text != "push" && analyser.shell.remote.is_none();
        analyser.push_risk(Risk { dry_run_key, is_local, check, ..risk });
    }
}

/// How the command can lose work, in words that follow its name in a finding. `None` if it cannot.
fn harm(analyser: &mut Analyser, verb: &str, options: &ParsedOptions) -> Option<&'static str> {
    let has = |flags| options.abbreviates(flags);
    let first = options.word(0);
    let forced = has("-f --force");
    let (harms, harm) = match verb {
        "reset" => (has("--hard --merge"), DISCARDS),
        "clean" => {
            let is_build_output = |path: &Arg| {
                let location = analyser.locate(&matched_by(path));
                analyser.is_build_output(&location) && !analyser.has_moved_work(&location)
            };
            let only_output =
                !options.operands.is_empty() && options.operands.iter().all(is_build_output);
            (!only_output && !has("-i --interactive"), "deletes files that git does not track")
        }
        "checkout" | "switch" if moves_main_branch(options) => (true, DROPS),
        _ if !forced && git_checks::reset_drops_commits(analyser, verb, options) => (true, DROPS),
        // In a file with no conflict, these flags discard the changes.
        "checkout" | "restore" if has("--ours --theirs") && !forced => {
            let is_folder = |path: &Arg| {
                let path = analyser.locate(path).exact_path();
                path.is_some_and(|path| analyser.context.on_host(&path).is_dir())
            };
            (has("-W --worktree") || options.operands.iter().any(is_folder), DISCARDS)
        }
        "checkout" => (forced || !has("-p --patch") && names_files(analyser, options), DISCARDS),
        "restore" => (has("-W --worktree") || !has("-S --staged -p --patch"), DISCARDS),
        "switch" => (forced || has("--discard-changes"), DISCARDS),
        "checkout-index" => (forced, DISCARDS),
        "read-tree" => (has("--reset") && has("-u"), DISCARDS),
        "rm" => (
            !has("--cached") && (forced && has("-r") || has("-r") && in_list(first, ". *")),
            DISCARDS,
        ),
        "submodule" => (forced && in_list(first, "deinit update"), DISCARDS),
        "worktree" => (forced && first == "remove", DISCARDS),
        "push" => {
            let overwrites = |spec: &Arg| spec.starts_with(['+', ':']) && spec.len() > 1;
            let flags = "-f -d --force --force-with-lease --delete --mirror --prune";
            (
                has(flags) || options.operands.iter().any(overwrites),
                "overwrites or deletes history on the remote",
            )
        }
        "branch" => (has("-D") || forced, DROPS),
        "tag" => (has("-d --delete") && options.operands.iter().any(Arg::is_many), DROPS),
        "stash" => (in_list(first, "drop clear"), DROPS),
        "update-ref" => {
            (has("-d --stdin") || first.starts_with("refs/heads/") || first == "HEAD", DROPS)
        }
        "filter-branch" | "filter-repo" | "obliterate" => (!has("--analyze"), REWRITES),
        "lfs" => (
            first == "migrate" && in_list(options.word(1), "import export")
                || first == "prune" && forced,
            REWRITES,
        ),
        "reflog" => (in_list(first, "expire delete drop"), PRUNES),
        "gc" => (options.value("--prune").is_some_and(|when| in_list(when, "now all")), PRUNES),
        "prune" => (true, PRUNES),
        _ => return None,
    };
    harms.then_some(harm)
}

pub fn moves_main_branch(options: &ParsedOptions) -> bool {
    options.value("-B -C").is_some_and(|name| in_list(name, "main master"))
        && (options.abbreviates("-f --force") || !options.operands.is_empty())
}

fn note_discards(analyser: &mut Analyser, verb: &str, harm: &str, options: &ParsedOptions) {
    let names_paths = !options.operands.is_empty()
        && !options.operands.iter().any(|path| path.starts_with(':'))
        && (in_list(verb, "restore clean rm") || verb == "checkout" && !options.has("-f --force"));
    match (verb, harm) {
        _ if names_paths && harm != DROPS => {
            options.operands.iter().for_each(|path| analyser.discard(&matched_by(path)));
        }
        ("worktree", _) => options.from(1).iter().for_each(|folder| analyser.discard(folder)),
        ("clean", _) | (_, DISCARDS) => discard_below_top(analyser, ""),
        ("push", _) => {}
        _ => discard_below_top(analyser, ".git"),
    }
}

fn discard_below_top(analyser: &mut Analyser, name: &str) {
    let folder =
        top_folder(analyser).map_or(UNKNOWN.into(), |top| slashed(&top.join(name)).into_owned());
    analyser.discard(&Arg::new(folder));
}

/// The files that a pathspec stands for. Git expands the wildcards that the shell has left, and its
/// `*` matches slashes too.
pub fn matched_by(path: &Arg) -> Arg {
    let Some(wildcard) = path.find(['*', '?']).filter(|_| !path.is_many()) else {
        return path.clone();
    };
    let folder = path[..wildcard].rsplit_once('/').map_or(".", |(folder, _)| folder);
    let ending = path.rsplit(['*', '?', '/']).next().unwrap_or_default();
    find::below(&Arg::new(folder), &format!("*{ending}"))
}

/// Whether a checkout is of files rather than of a branch.
pub fn names_files(analyser: &mut Analyser, options: &ParsedOptions) -> bool {
    match (&options.operands[..], options.dashes) {
        _ if options.has("--pathspec-from-file") => true,
        (operands, Some(before)) => operands.len() > before,
        _ if options.has("-b -B -t --track --orphan --detach") => false,
        ([only], None) => {
            let ending = only.rsplit_once('.').map_or("", |(_, ending)| ending);
            only.starts_with(['.', ':'])
                || only.ends_with('/')
                || only.contains('*')
                || in_list(
                    ending,
                    "js ts tsx jsx py rs go rb java c h cpp json yaml yml toml lock md txt css \
                     html",
                )
                || analyser
                    .locate(only)
                    .exact_path()
                    .is_some_and(|path| analyser.context.on_host(&path).exists())
        }
        (operands, None) => operands.len() > 1,
    }
}

/// A risk to the current repository. With `is_remote`, no backup of its folder can cover the risk.
fn risk(analyser: &mut Analyser, description: String, is_remote: bool) -> Risk {
    let target = top_folder(analyser).map(|top| match is_remote {
        true => RiskTarget::Named(top.to_string_lossy().into()),
        false => RiskTarget::Path(top),
    });
    let targets = target.into_iter().collect();
    Risk { targets, ..analyser.risk(RiskClass::GitDestructive, description) }
}

/// Finds one of the guard's files that `git stash` would remove because git does not track it. The
/// index contains each tracked path as plain bytes.
fn untracked_guard_file(top: &Path, takes_ignored: bool) -> Option<&'static str> {
    let excluded =
        read_regular(&top.join(".git/info/exclude"), MAX_INDEX_BYTES).unwrap_or_default();
    // Agent clients ignore their `.local` files in git, and `guard init` lists its files in the
    // exclude file.
    let is_ignored = |name: &str| {
        let mut lines = excluded.split(|byte| *byte == b'\n');
        name.contains(".local")
            || lines.any(|line| line.strip_prefix(b"/") == Some(name.as_bytes()))
    };
    let names = crate::sensors::FILES;
    let names = names.into_iter().chain(hook_files());
    let taken = names.filter(|name| takes_ignored || !is_ignored(name));
    let mut present = taken.filter(|name| top.join(name).exists()).peekable();
    present.peek()?;
    let index = read_regular(&top.join(".git/index"), MAX_INDEX_BYTES).unwrap_or_default();
    present.find(|name| memchr::memmem::find(&index, name.as_bytes()).is_none())
}

/// The repository's top folder, or the working folder if it is in none.
pub fn top_folder(analyser: &mut Analyser) -> Option<std::path::PathBuf> {
    let cwd = analyser.locate(&Arg::new(".")).exact_path().filter(|_| {
        analyser
            .assigned_variable("GIT_WORK_TREE")
            .or(analyser.assigned_variable("GIT_DIR"))
            .is_none()
    })?;
    Some(
        cwd.ancestors()
            .find(|folder| analyser.context.on_host(folder).join(".git").exists())
            .unwrap_or(&cwd)
            .into(),
    )
}
