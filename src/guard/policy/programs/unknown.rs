//! What can be said about a program that the guard does not know.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{Arg, Stream, UNSET};
use super::super::{RiskClass, in_list};
use super::{ProgramCall, check_credential_paths, git, report_change, verbs};

/// Programs that can do harm. An unknown program with one of these after `--` is probably a
/// wrapper, so that command is analysed.
pub const WRAPPED_PROGRAMS: &str = "rm sh bash sudo env git kubectl helm terraform tofu pulumi aws \
    gcloud az psql mysql mongosh redis-cli curl gh npm npx prisma rails dd find docker python";
const DESTROYS: &str = "delete destroy purge terminate teardown wipe drop truncate erase nuke \
    obliterate expunge unregister deregister decommission revoke flush flushall";
/// Many tools do something small with these verbs, so they count only if something else suggests a
/// larger effect.
const MAY_DESTROY: &str = "remove rm del reset prune disable deactivate suspend cancel kill forget \
    clear uninstall unpublish rollback shutdown evict";
const FORCE_FLAGS: &str = "-f -y --force --yes --all --confirm --no-confirm --no-prompt --hard";
const DELETE_FLAGS: &str = "--delete --delete-all --destroy --purge --wipe --drop --truncate";
/// The first words that refer to a tool's own state on this computer, as in `tool cache purge`.
const OWN_STATE: &str = "help cache config plugin plugins extension alias completion test tests";
/// How many operands may stand before the verb.
const MAX_NOUNS: usize = 4;

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall, is_listed: bool) -> Stream {
    if let Some(dashes) = call.args.iter().position(|arg| arg.text == "--")
        && call.args.get(dashes + 1).is_some_and(|program| in_list(program, WRAPPED_PROGRAMS))
    {
        return analyser.may_fail(|analyser| call.run(analyser, &call.args[dashes + 1..]));
    }
    // As in `proxy git push` or `proxy rm -r data`.
    if let [first, second, ..] = call.args
        && !is_listed
        && (in_list(first, "git sudo kubectl terraform")
            || first.text == "rm" && in_list(second, "-r -rf -fr"))
    {
        return analyser.may_fail(|analyser| call.run(analyser, call.args));
    }
    // A key file after a flag is probably used to log in. One that is an operand is probably read.
    let follows_flag = |index: usize| index > 0 && call.args[index - 1].starts_with('-');
    check_credential_paths(
        analyser,
        call.args.iter().enumerate().filter(|(index, _)| !follows_flag(*index)).map(|(_, arg)| arg),
    );
    let has_arg = |is_wanted: fn(&str) -> bool| call.args.iter().any(|arg| is_wanted(arg));
    match call.program {
        "kill" if call.args.len() > 1 && call.args.last().is_some_and(|last| last.text == "-1") => {
            report_change(analyser, RiskClass::InfraMutation, "kill".into(), "the system".into());
        }
        "java" if has_arg(|arg| arg.contains("bfg") && arg.ends_with(".jar")) => {
            git::report_other_tool(analyser, "bfg");
        }
        _ if is_listed => {}
        program => {
            if let Some(words) = destructive_words(analyser, call) {
                let target = analyser.folder_target(program);
                report_change(analyser, RiskClass::InfraMutation, call.action(&words), target);
            }
        }
    }
    call.output()
}

/// The words that say what the program destroys, if it destroys anything.
fn destructive_words(analyser: &mut Analyser, call: &ProgramCall) -> Option<Vec<Arg>> {
    let options = ParsedOptions::parse_long_flags(call.args, "");
    if options.is_on("--help -h --dry-run --dryrun --noop") || in_list(options.word(0), OWN_STATE) {
        return None;
    }
    // A PowerShell cmdlet has its verb in its name.
    if call.program.split_once('-').is_some_and(|(verb, _)| in_list(verb, "remove unregister")) {
        return call.args.iter().all(|arg| !arg.eq_ignore_ascii_case("-whatif")).then(Vec::new);
    }
    let is_for_servers =
        ["ctl", "cli", "admin", "adm"].iter().any(|end| call.program.ends_with(end))
            || call.args.iter().any(|arg| {
                let mut words = arg.split(|character: char| !character.is_alphabetic());
                arg.contains("://") || words.any(|word| in_list(word, "prod production"))
            });
    // A program that runs in a temporary folder is being tried out.
    let mut is_in_scratch_folder = || {
        let folder = analyser.locate(&Arg::new("."));
        analyser.is_scratch(&folder)
    };
    let is_word = |arg: &&Arg| {
        arg.chars().all(|character| character.is_ascii_alphanumeric() || "-_:".contains(character))
    };
    let words: Vec<_> = options.operands.iter().filter(is_word).take(MAX_NOUNS + 1).collect();
    for (index, word) in words.iter().enumerate() {
        let word = word.to_lowercase();
        let parts: Vec<_> = word.split(['-', '_', ':']).collect();
        let has = |verbs| in_list(parts[0], verbs) || in_list(parts[parts.len() - 1], verbs);
        let suggests_large_effect = index > 0 || parts.len() > 1 || options.has(FORCE_FLAGS);
        if has(DESTROYS)
            || has(MAY_DESTROY)
                && (is_for_servers || suggests_large_effect && !is_in_scratch_folder())
        {
            return Some(words[..=index].iter().copied().cloned().collect());
        }
        if in_list(parts[0], "list ls get show describe search find grep add create new run") {
            break;
        }
    }
    let mut flags = options.flags.iter().filter(|(name, _)| in_list(name, DELETE_FLAGS));
    flags.find(|(name, _)| options.is_on(name)).map(|(name, _)| vec![Arg::new(name)])
}

/// Analyses a program whose name is not known. A name that comes from the environment, as in
/// `"$BIN" --generate man`, is ordinary if no program could do harm with such arguments.
pub fn program_in_variable(analyser: &mut Analyser, name: &str, args: &[Arg]) {
    analyser.changes.assume_any();
    let is_plain = |arg: &Arg| {
        let word = arg.strip_prefix("--").unwrap_or(arg);
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|character| character.is_ascii_alphanumeric() || character == '-')
            && !in_list(arg, FORCE_FLAGS)
            && !in_list(word, "recursive clean restore checkout")
            && verbs::changes(&[Arg::new(word)], "").is_none()
    };
    let is_ordinary = name.chars().eq([UNSET])
        && args.first().is_some_and(|first| first.starts_with("--"))
        && args.iter().all(is_plain);
    if !is_ordinary {
        analyser.unknown_code("the program that it runs is not known");
    }
}
