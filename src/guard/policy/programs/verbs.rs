//! The grammar that most tools for clouds and services share: nouns, then a verb.

use super::super::in_list;
use super::super::values::{Arg, PLACEHOLDERS};

const READS: &str = "list ls get describe show view status logs log tail info inspect cat read \
    search find query help version diff plan preview validate check lint test watch wait download \
    export history events top stat du whoami print lookup explain browse open clone checkout pull \
    checks retrieve head exists verify dump template render compare count listen ssh connect proxy \
    console login logout";
const WRITES: &str = "create delete destroy remove rm rb del update set unset add put post edit \
    modify apply replace scale resize restart reboot stop start kill terminate reset purge prune \
    drop truncate flush wipe erase enable disable attach detach assign unassign associate \
    disassociate grant revoke rotate promote demote rollback revert undo cancel abort upgrade \
    downgrade install uninstall publish unpublish yank deprecate push upload send submit merge \
    close reopen approve reject rename transfer move mv insert write deallocate redeploy reimage \
    rebuild failover suspend resume pause unpause drain cordon uncordon evict deregister register \
    invalidate clear teardown shutdown poweroff undefine expire refund capture swap abandon \
    undeploy rerun retry decommission forget seal empty invite ban void pay regenerate renew \
    undelete taint expunge";
/// These words can be verbs, but can also name a group of commands, as in
/// `gcloud run services list`.
const VERBS_OR_NOUNS: &str = "deploy run restore sync import patch comment review lock unlock archive \
    migrate execute invoke trigger up down launch provision fork ready power off cp mb rsync \
    reconcile bootstrap note new";

/// The command's words up to and including its verb, or `None` if the verb changes nothing. `local`
/// lists the first words that only touch the tool's own settings.
pub fn changes(args: &[Arg], local: &str) -> Option<Vec<Arg>> {
    let mut words = Vec::new();
    let mut possible_verb = None;
    let mut follows_flag = false;
    let mut after_noun = false;
    for arg in args.iter().take_while(|arg| arg.text != "--") {
        // Which flags take a value is not known, so a word after one may be that value.
        let may_be_value =
            std::mem::replace(&mut follows_flag, arg.starts_with('-') && !arg.contains('='));
        if arg.starts_with('-') {
            continue;
        }
        let word = arg.to_lowercase();
        if words.is_empty()
            && !may_be_value
            && (in_list(&word, local) || word.starts_with(PLACEHOLDERS))
        {
            return word.starts_with(PLACEHOLDERS).then(|| vec![arg.clone()]);
        }
        let last =
            word.rsplit([':', '.']).next().filter(|_| !word.contains('/')).unwrap_or_default();
        let last =
            if word.contains('.') && !word.starts_with(char::is_alphabetic) { "" } else { last };
        let start = last.split(['-', '_']).next().unwrap_or_default();
        let end = last.rsplit(['-', '_']).next().unwrap_or_default();
        let is_file = word.contains('.') && !words.is_empty();
        if !may_be_value {
            words.push(arg.clone());
        }
        if is_file {
            continue;
        }
        if in_list(start, READS) && !may_be_value {
            // These words can also be nouns with a verb to follow, as in `az appservice plan
            // delete`.
            let is_noun = in_list(
                start,
                "log search plan check test ssh connect proxy template export watch query event",
            );
            if !is_noun {
                return None;
            }
            possible_verb = None;
            after_noun = true;
            continue;
        }
        if after_noun && !in_list(&word, "delete destroy remove create update add") {
            continue;
        }
        if in_list(start, WRITES) || in_list(end, "delete destroy remove create update reset purge")
        {
            if !may_be_value {
                return Some(words);
            }
            possible_verb = possible_verb.or(Some((words.len(), Some(arg))));
        } else if in_list(start, VERBS_OR_NOUNS) && !may_be_value {
            possible_verb = possible_verb.or(Some((words.len(), None)));
        }
    }
    let (count, value) = possible_verb?;
    words.truncate(count);
    words.extend(value.cloned());
    Some(words)
}

/// Whether an operation such as `describe-instances` only reads.
pub fn reads(operation: &str) -> bool {
    let start = operation
        .trim_start_matches("batch-")
        .trim_start_matches("admin-")
        .split('-')
        .next()
        .unwrap_or_default();
    in_list(start, READS)
        || in_list(
            start,
            "scan select filter simulate estimate generate presign decode decrypt encrypt assume \
             detect package",
        )
}
