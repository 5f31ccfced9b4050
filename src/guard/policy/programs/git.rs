//! Git, and the other version control systems.

use std::path::Path;

use drawbridge_platform::links::slashed;
use drawbridge_platform::read_regular;

use super::super::options::Options;
use super::super::paths::hook_files;
use super::super::reader::Reader;
use super::super::values::{self, Arg, MARKS, Stream, UNKNOWN};
use super::super::{Access, Class, Target, among, hosts, worth};
use super::{Call, asks_help, find, shells};

const MAX_INDEX_BYTES: u64 = 16 * 1024 * 1024;
/// So that one command line cannot have the index read over and over.
const INDEX_WORK: usize = 512 * 1024;
const DISCARDS: &str = "discards changes that are not committed";
const DROPS: &str = "deletes work that may be nowhere else";
const REWRITES: &str = "rewrites history";
const PRUNES: &str = "removes what lost commits could be recovered from";

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let says = |words: &str| call.args.iter().any(|arg| among(arg, words));
    let harm = match call.program {
        "git" | "hub" => return Some(reader.apart(|reader| git(reader, call))),
        "git-filter-repo" | "git_filter_repo" | "bfg" => {
            (!says("--analyze --dry-run")).then_some(REWRITES)
        }
        "java" if call.args.iter().any(|arg| arg.contains("bfg") && arg.ends_with(".jar")) => {
            Some(REWRITES)
        }
        "hg" => (says("purge strip") || says("update up revert") && says("-C --clean --all"))
            .then_some(DISCARDS),
        "svn" => (says("revert") && says("-R --recursive")).then_some(DISCARDS),
        _ => return None,
    };
    if let Some(harm) = harm {
        raise(reader, format!("`{}` {harm}.", call.program), false, None);
    }
    Some(Stream::unknown())
}

fn git(reader: &mut Reader, call: &Call) -> Stream {
    let (global, rest) =
        Options::leading(call.args, "-C -c --git-dir --work-tree --namespace --config-env");
    global.values("-C --work-tree").for_each(|folder| reader.enter(folder));
    if global.has("--git-dir") && !global.has("--work-tree") {
        reader.enter(&Arg::new(UNKNOWN));
    }
    let Some((verb, args)) = rest.split_first().filter(|_| !global.has("--help -h")) else {
        return Stream::unknown();
    };
    let alias = format!("alias.{}=", verb.text);
    if let Some(text) =
        global.values("-c").filter_map(|setting| setting.strip_prefix(&alias)).last()
    {
        reader.set("@", args.to_vec());
        let command = text.strip_prefix('!').map_or(format!("git {text}"), str::to_owned);
        shells::detached(reader, &format!("{command} \"$@\""));
    }
    let valued = match verb.text.as_str() {
        "push" => "-o --push-option --repo --receive-pack --exec",
        "clean" => "-e --exclude",
        "checkout" | "switch" | "worktree" => "-b -B -c -C --orphan",
        "restore" => "-s --source",
        "rebase" => "-x --exec --onto -s -X",
        "clone" | "fetch" | "pull" => "-b -o -c -j --branch --depth --origin --filter --reference",
        _ => "-m -F --message",
    };
    let options = Options::parse(args, valued);
    if asks_help(&options) || options.has("-h") {
        return Stream::unknown();
    }
    match (verb.text.as_str(), options.word(0)) {
        (verb, _) if verb.contains(MARKS) => {
            reader.unreadable("what git is told to do is not known")
        }
        ("rev-parse", _) if options.has("--show-toplevel") => {
            return Stream::text(
                top(reader).map_or(UNKNOWN.into(), |top| slashed(&top).into_owned()),
            );
        }
        ("ls-files", _) => {
            return Stream::Names([find::below(&Arg::new("."), &UNKNOWN.to_string())].into());
        }
        ("submodule", "foreach") | ("bisect", "run") => {
            let start = args.iter().position(|arg| among(arg, "foreach run")).unwrap_or_default();
            shells::detached(reader, &values::joined(Options::leading(&args[start + 1..], "").1));
        }
        ("rebase", _) => {
            options.values("-x --exec").for_each(|text| shells::detached(reader, text))
        }
        ("clone" | "fetch" | "pull" | "push" | "ls-remote", remote) => {
            let is_path = remote.starts_with(['.', '/']) || remote.starts_with("file:");
            match hosts::remote(remote) {
                Some(host) => reader.contact(host),
                None if is_path || verb.text == "clone" => {}
                None => reader.contact("git"),
            }
            if let Some(folder) = options.operands.get(1).filter(|_| verb.text == "clone") {
                reader.touch(folder, Access::Write);
            }
        }
        ("rm" | "mv", _) if !options.has("--cached -n --dry-run") => {
            let moved = options.operands.len().saturating_sub(usize::from(verb.text == "mv"));
            let (gone, destination) = options.operands.split_at(moved);
            gone.iter().for_each(|file| reader.touch(&matched_by(file), Access::Delete));
            destination.iter().for_each(|file| reader.touch(file, Access::Write));
        }
        ("stash", "" | "push" | "save") if options.has("-u -a --include-untracked --all") => {
            let top = top(reader).filter(|_| reader.spend(INDEX_WORK));
            discard_below_top(reader, "");
            let takes_ignored = options.has("-a --all");
            if let Some(name) = top.and_then(|top| untracked_guard_file(&top, takes_ignored)) {
                let what = format!("It puts away {name}, which the guard depends on.");
                reader.flag(Class::GuardChange, what);
            }
        }
        ("restore" | "checkout", _) if !options.has("--staged -n --dry-run") => {
            // An operand may be a branch, so it is checked for the guard's files and not listed.
            for file in &options.operands {
                let path = reader.entry(file).whole();
                if let Some((class, what)) = reader
                    .guarded
                    .risk(&path, Access::Delete)
                    .filter(|_| file.contains('.') && file.text != ".")
                {
                    reader.flag(class, what);
                }
            }
        }
        _ => {}
    }
    let Some(harm) = harm(reader, verb, &options) else { return Stream::unknown() };
    // `git clean -nd` rehearses `git clean -fd`.
    let same = if verb.text == "clean" { "-n --dry-run -f --force -q" } else { "-n --dry-run" };
    let mut words = options.spelled(same);
    words.extend(global.spelled("-C"));
    let rehearsal = reader.rehearsal(&format!("git {}", verb.text), &words, &Stream::Empty);
    if among(verb, "clean push rm prune reflog filter-repo lfs") && options.is_on("-n --dry-run") {
        reader.rehearsed(rehearsal);
    } else {
        note_discards(reader, verb, harm, &options);
        // A linked worktree holds none of the history.
        let is_linked = top(reader).is_some_and(|top| top.join(".git").is_file());
        let is_elsewhere =
            verb.text == "push" || is_linked && harm != DISCARDS && verb.text != "clean";
        raise(reader, format!("`git {}` {harm}.", verb.text), is_elsewhere, rehearsal);
    }
    Stream::unknown()
}

fn harm(reader: &mut Reader, verb: &str, options: &Options) -> Option<&'static str> {
    let has = |flags| options.abbreviates(flags);
    let (first, forced) = (options.word(0), has("-f --force"));
    let (harms, harm) = match verb {
        "reset" => (has("--hard --merge"), DISCARDS),
        "clean" => {
            let is_output = |path: &Arg| worth::is_disposable(&reader.place(path), reader.at);
            let only_output =
                !options.operands.is_empty() && options.operands.iter().all(is_output);
            (!only_output && !has("-i --interactive"), "deletes files that git does not track")
        }
        "checkout" | "switch"
            if options.value("-B -C").is_some_and(|name| among(name, "main master")) =>
        {
            (forced || !first.is_empty(), DROPS)
        }
        "checkout" => {
            (forced || !has("-p --patch --ours --theirs") && names_files(reader, options), DISCARDS)
        }
        "restore" => {
            (has("-W --worktree") || !has("-S --staged -p --patch --ours --theirs"), DISCARDS)
        }
        "switch" => (forced || has("--discard-changes"), DISCARDS),
        "checkout-index" => (forced, DISCARDS),
        "read-tree" => (has("--reset") && has("-u"), DISCARDS),
        "rm" => (
            !has("--cached") && (forced && has("-r") || has("-r") && among(first, ". *")),
            DISCARDS,
        ),
        "submodule" => (forced && among(first, "deinit update"), DISCARDS),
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
        "stash" => (among(first, "drop clear"), DROPS),
        "update-ref" => {
            (has("-d --stdin") || first.starts_with("refs/heads/") || first == "HEAD", DROPS)
        }
        "filter-branch" | "filter-repo" | "obliterate" => (!has("--analyze"), REWRITES),
        "lfs" => (
            first == "migrate" && among(options.word(1), "import export")
                || first == "prune" && forced,
            REWRITES,
        ),
        "reflog" => (among(first, "expire delete drop"), PRUNES),
        "gc" => (options.value("--prune").is_some_and(|when| among(when, "now all")), PRUNES),
        "prune" => (true, PRUNES),
        _ => return None,
    };
    harms.then_some(harm)
}

fn note_discards(reader: &mut Reader, verb: &str, harm: &str, options: &Options) {
    let names_paths = !options.operands.is_empty()
        && !options.operands.iter().any(|path| path.starts_with(':'))
        && (among(verb, "restore clean rm") || verb == "checkout" && !options.has("-f --force"));
    match (verb, harm) {
        _ if names_paths && harm != DROPS => {
            options.operands.iter().for_each(|path| reader.discard(&matched_by(path)));
        }
        ("worktree", _) => options.from(1).iter().for_each(|folder| reader.discard(folder)),
        ("clean", _) | (_, DISCARDS) => discard_below_top(reader, ""),
        ("push", _) => {}
        _ => discard_below_top(reader, ".git"),
    }
}

fn discard_below_top(reader: &mut Reader, name: &str) {
    let folder = top(reader).map_or(UNKNOWN.into(), |top| slashed(&top.join(name)).into_owned());
    reader.discard(&Arg::new(folder));
}

/// Git expands the wildcards that the shell has left, and its `*` matches slashes too.
fn matched_by(path: &Arg) -> Arg {
    let Some(wildcard) = path.find(['*', '?']).filter(|_| !path.is_many()) else {
        return path.clone();
    };
    let folder = path[..wildcard].rsplit_once('/').map_or(".", |(folder, _)| folder);
    let ending = path.rsplit(['*', '?', '/']).next().unwrap_or_default();
    find::below(&Arg::new(folder), &format!("*{ending}"))
}

/// Whether a checkout is of files rather than of a branch.
fn names_files(reader: &mut Reader, options: &Options) -> bool {
    match (&options.operands[..], options.dashes) {
        _ if options.has("--pathspec-from-file") => true,
        (operands, Some(before)) => operands.len() > before,
        _ if options.has("-b -B -t --track --orphan --detach") => false,
        ([only], None) => {
            let ending = only.rsplit_once('.').map_or("", |(_, ending)| ending);
            only.starts_with(['.', ':'])
                || only.ends_with('/')
                || only.contains('*')
                || among(
                    ending,
                    "js ts tsx jsx py rs go rb java c h cpp json yaml yml toml lock md txt css \
                     html",
                )
                || reader.place(only).exact().is_some_and(|path| path.is_file())
        }
        (operands, None) => operands.len() > 1,
    }
}

fn raise(reader: &mut Reader, what: String, is_remote: bool, rehearsal: Option<String>) {
    let target = top(reader).map(|top| match is_remote {
        true => Target::Named(top.to_string_lossy().into()),
        false => Target::Path(top),
    });
    reader.risk(Class::GitDestructive, what, target.into_iter().collect(), rehearsal);
}

/// The index holds each tracked path as plain bytes.
fn untracked_guard_file(top: &Path, takes_ignored: bool) -> Option<&'static str> {
    let excluded =
        read_regular(&top.join(".git/info/exclude"), MAX_INDEX_BYTES).unwrap_or_default();
    // As Claude Code and `guard init` leave them.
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
fn top(reader: &mut Reader) -> Option<std::path::PathBuf> {
    let cwd = reader
        .place(&Arg::new("."))
        .exact()
        .filter(|_| reader.setting("GIT_WORK_TREE").or(reader.setting("GIT_DIR")).is_none())?;
    Some(cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&cwd).into())
}
