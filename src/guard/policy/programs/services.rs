//! Package registries, mail, and stores of backups.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{Arg, Stream};
use super::super::{RiskClass, hosts, in_list};
use super::{LiveChange, ProgramCall, asks_help};

/// The commands with which a backup tool deletes backups.
const BACKUP_LOSSES: &str = "forget prune delete repo-delete remove remove-older-than";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let program = call.program;
    let value_flags = "-r -s -w -p -C -F --registry --repository-url --repo --filter --workspace \
        --prefix --tag --otp";
    // pnpm's `-r` takes no value.
    let options = ParsedOptions::parse_long_flags(
        call.args,
        if program == "pnpm" { &value_flags[3..] } else { value_flags },
    );
    let first = options.word(0);
    let second = options.word(1);
    let fetches = in_list(
        first,
        "install i ci add update upgrade fetch get download view search audit outdated sync",
    ) || in_list(first, "pip mod") && in_list(second, "install download");
    if call.row.fetches && fetches && !options.has("--offline --no-index") {
        analyser.record_contact(program);
        return Some(Stream::unknown());
    }
    let (class, count) = match program {
        "mail" | "mailx" | "sendmail" | "msmtp" | "swaks" | "mutt"
            if call.args.iter().any(|arg| arg.contains('@')) =>
        {
            (RiskClass::ApiWrite, 0)
        }
        "np" if !options.has("--preview --no-publish") => (RiskClass::ApiWrite, 0),
        "release-it" if !options.has("-d --release-version --changelog") => {
            (RiskClass::ApiWrite, 0)
        }
        "cargo" if first == "release" && options.has("-x --execute") => (RiskClass::ApiWrite, 1),
        "semantic-release" => (RiskClass::ApiWrite, 0),
        "ldapdelete" | "ldapmodify" | "ldapadd" | "nsupdate" | "mosquitto_pub" | "grpcurl" => {
            let is_here = call.args.iter().any(|arg| analyser.is_local(hosts::host(arg)));
            let method = call
                .args
                .last()
                .and_then(|last| last.rsplit(['/', '.']).next())
                .unwrap_or_default();
            let changes = ["Create", "Update", "Delete", "Set", "Remove", "Cancel", "Purge"]
                .iter()
                .any(|verb| method.starts_with(verb));
            (RiskClass::ApiWrite, (!is_here && (program != "grpcurl" || changes)).then_some(0)?)
        }
        "restic" | "borg" | "kopia" | "duplicity" if in_list(first, BACKUP_LOSSES) => {
            (RiskClass::BulkDelete, 1)
        }
        "npm" | "cargo" | "gem" if in_list(first, "dist-tag owner access token team") => {
            let changes = in_list(second, "add rm remove set grant revoke create destroy")
                || options.has("--add --remove -a");
            (RiskClass::ApiWrite, changes.then_some(1)?)
        }
        _ => {
            let verbs = call.row.publishes;
            // Build tools take several goals. The others have their verb first, or after a noun.
            let has_goals = in_list(program, "mvn mvnw gradle gradlew sbt");
            let index = options.operands.iter().position(|word| in_list(word, verbs))?;
            (
                RiskClass::ApiWrite,
                (has_goals || index == 0 || index == 1 && in_list(first, "npm nuget trunk pub"))
                    .then_some(index + 1)?,
            )
        }
    };
    let registry = options.value("--registry --repository-url").map(|url| hosts::host(url));
    if asks_help(&options)
        || registry.is_some_and(|host| analyser.is_local(host))
        || options.is_on("--snapshot")
    {
        return Some(Stream::unknown());
    }
    let dry_run = if in_list(program, "cargo restic borg") { "--dry-run -n" } else { "--dry-run" };
    let dry_run_key = analyser.dry_run_key(program, &options.normalised(dry_run), &Stream::Empty);
    if class == RiskClass::ApiWrite {
        analyser.record_contact(registry.unwrap_or(program));
    }
    if options.is_on(dry_run) {
        analyser.record_dry_run(dry_run_key);
    } else {
        let (words, rest) = options.operands.split_at(count);
        let files: Vec<Arg> = rest.iter().filter(|file| file.contains('/')).cloned().collect();
        LiveChange {
            class,
            action: call.action(words),
            target: analyser.folder_target(program),
            dry_run_key,
            files: &files,
        }
        .report(analyser, &Stream::Empty);
    }
    Some(Stream::unknown())
}
