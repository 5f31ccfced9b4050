//! Package registries, mail, and stores of backups.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{Arg, Stream};
use super::super::{Class, among, hosts};
use super::{Call, Change, asks_help};

/// Programs, and the words with which they change a registry.
const PUBLISHERS: &[(&str, &str)] = &[
    ("npm pnpm yarn bun lerna changeset jsr deno", "publish unpublish deprecate"),
    ("cargo gem", "publish yank push"),
    ("twine conan anaconda", "upload"),
    ("poetry uv hatch flit pdm rye vsce ovsx dart flutter", "publish unpublish"),
    (
        "mvn mvnw gradle gradlew sbt mix",
        "deploy publish release:perform publishToSonatype publishPlugins hex.publish",
    ),
    ("dotnet nuget pod choco", "push delete"),
    ("goreleaser", "release"),
    ("skopeo", "delete copy"),
];
const FETCHERS: &str = "npm pnpm yarn bun pip pip3 pipx uv poetry pipenv cargo gem bundle go \
    composer apt apt-get dnf yum apk brew conda mamba rustup";

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let program = call.program;
    let valued = "-r -s -w -p -C -F --registry --repository-url --repo --filter --workspace \
        --prefix --tag --otp";
    // pnpm's `-r` takes no value.
    let options = Options::whole(call.args, if program == "pnpm" { &valued[3..] } else { valued });
    let (first, second) = (options.word(0), options.word(1));
    let fetches = among(
        first,
        "install i ci add update upgrade fetch get download view search audit outdated sync",
    ) || among(first, "pip mod") && among(second, "install download");
    if among(program, FETCHERS) && fetches && !options.has("--offline --no-index") {
        reader.contact(program);
        return Some(Stream::unknown());
    }
    let (class, count) = match program {
        "mail" | "mailx" | "sendmail" | "msmtp" | "swaks" | "mutt"
            if call.args.iter().any(|arg| arg.contains('@')) =>
        {
            (Class::ApiWrite, 0)
        }
        "semantic-release" => (Class::ApiWrite, 0),
        "ldapdelete" | "ldapmodify" | "ldapadd" | "nsupdate" | "mosquitto_pub" | "grpcurl" => {
            let is_here = call.args.iter().any(|arg| reader.is_local(hosts::host(arg)));
            let method = call
                .args
                .last()
                .and_then(|last| last.rsplit(['/', '.']).next())
                .unwrap_or_default();
            let changes = ["Create", "Update", "Delete", "Set", "Remove", "Cancel", "Purge"]
                .iter()
                .any(|verb| method.starts_with(verb));
            (Class::ApiWrite, (!is_here && (program != "grpcurl" || changes)).then_some(0)?)
        }
        "restic" | "borg" | "kopia" | "duplicity"
            if among(first, "forget prune delete remove-older-than") =>
        {
            (Class::BulkDelete, 1)
        }
        "npm" | "cargo" | "gem" if among(first, "dist-tag owner access token team") => {
            let changes = among(second, "add rm remove set grant revoke create destroy")
                || options.has("--add --remove -a");
            (Class::ApiWrite, changes.then_some(1)?)
        }
        _ => {
            let (_, verbs) = PUBLISHERS.iter().find(|(programs, _)| among(program, programs))?;
            // Build tools take several goals. The others have their verb first, or after a noun.
            let has_goals = among(program, "mvn mvnw gradle gradlew sbt");
            let at = options.operands.iter().position(|word| among(word, verbs))?;
            (
                Class::ApiWrite,
                (has_goals || at == 0 || at == 1 && among(first, "npm nuget trunk pub"))
                    .then_some(at + 1)?,
            )
        }
    };
    let registry = options.value("--registry --repository-url").map(|url| hosts::host(url));
    if asks_help(&options)
        || registry.is_some_and(|host| reader.is_local(host))
        || options.is_on("--snapshot")
    {
        return Some(Stream::unknown());
    }
    let dry_run = if among(program, "cargo restic borg") { "--dry-run -n" } else { "--dry-run" };
    let rehearsal = reader.rehearsal(program, &options.spelled(dry_run), &Stream::Empty);
    if class == Class::ApiWrite {
        reader.contact(registry.unwrap_or(program));
    }
    if options.is_on(dry_run) {
        reader.rehearsed(rehearsal);
    } else {
        let (words, rest) = options.operands.split_at(count);
        let files: Vec<Arg> = rest.iter().filter(|file| file.contains('/')).cloned().collect();
        Change {
            class,
            action: call.action(words),
            target: reader.here(program),
            rehearsal,
            files: &files,
        }
        .raise(reader, &Stream::Empty);
    }
    Some(Stream::unknown())
}
