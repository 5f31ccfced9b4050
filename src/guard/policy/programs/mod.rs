//! What programs do with their arguments. Each module's `analyse` returns what the program prints,
//! or `None` for a program that it does not know.

mod clouds;
mod containers;
mod copies;
mod databases;
mod deletion;
mod disks;
mod drawbridge;
mod files;
mod find;
mod git;
mod http;
mod interpreters;
mod known_output;
mod kubernetes;
mod migrations;
mod nosql;
mod provisioners;
mod services;
mod shells;
mod system;
mod verbs;
mod windows;
mod wrappers;

use std::path::Path;

use super::analyser::Analyser;
use super::limits::STEP_COST;
use super::options::ParsedOptions;
use super::values::{self, Arg, PLACEHOLDERS, SHELL_SETUP, Stream};
use super::{FileAccess, RiskClass, in_list, passwords, path_risk};

type Module = fn(&mut Analyser, &ProgramCall) -> Option<Stream>;

const MODULES: [Module; 22] = [
    known_output::analyse,
    git::analyse,
    deletion::analyse,
    find::analyse,
    copies::analyse,
    files::analyse,
    shells::analyse,
    wrappers::analyse,
    interpreters::analyse,
    drawbridge::analyse,
    disks::analyse,
    http::analyse,
    databases::analyse,
    nosql::analyse,
    migrations::analyse,
    kubernetes::analyse,
    containers::analyse,
    provisioners::analyse,
    clouds::analyse,
    services::analyse,
    system::analyse,
    windows::analyse,
];

/// An unknown program with one of these after `--` is probably a wrapper, so that command is
/// analysed.
const WRAPPED_PROGRAMS: &str = "rm sh bash sudo env git kubectl helm terraform tofu pulumi aws \
    gcloud az psql mysql mongosh redis-cli curl gh npm npx prisma rails dd find docker python";

#[derive(Clone, Copy)]
pub struct ProgramCall<'c> {
    /// In lower case, without its folder or `.exe`.
    pub program: &'c str,
    pub args: &'c [Arg],
    pub input: &'c Stream,
    /// The file that its output is redirected to.
    pub stdout_file: Option<&'c Arg>,
}

/// A change to a live system, such as a server, a cluster or a database.
struct LiveChange<'c> {
    class: RiskClass,
    /// What is done, as in "kubectl delete".
    action: String,
    target: String,
    dry_run_key: Option<String>,
    /// The files that are applied.
    files: &'c [Arg],
}

/// Emptying many files is as bad as deleting them.
pub fn record_emptying(analyser: &mut Analyser, files: &Arg) {
    deletion::report_loss(
        analyser,
        std::slice::from_ref(files),
        deletion::DeleteDepth::Files,
        None,
    );
}

/// Returns what the command prints.
pub fn run(
    analyser: &mut Analyser,
    words: &[Arg],
    input: &Stream,
    stdout_file: Option<&Arg>,
) -> Stream {
    let Some((path, args)) = words.split_first() else { return Stream::Empty };
    if !analyser.spend(STEP_COST + values::size(words) + input.size())
        || path.chars().all(|character| character == SHELL_SETUP)
    {
        return Stream::Empty;
    }
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    if name.contains(PLACEHOLDERS) || path.glob && name.contains(['*', '?', '[']) {
        analyser.unreadable("the program that it runs is not known");
        return Stream::unknown();
    }
    let name = name.to_lowercase();
    // zsh looks `=rm` up on the path.
    let program = name.trim_start_matches('=').trim_end_matches(".exe").trim_end_matches(".cmd");
    let call = ProgramCall { program, args, input, stdout_file };
    // A program from any other folder could be a fake that only pretends to do a dry run.
    let is_installed =
        !path.contains('/') || in_list(folder, "/bin /usr/bin /usr/local/bin /opt/homebrew/bin");
    let outer_passwords = std::mem::replace(&mut analyser.passwords, passwords::in_arguments(args));
    let output = analyser.must_succeed_if(is_installed, |analyser| {
        analyser.descend(|analyser| {
            if !is_installed && let Stream::Text(text) = analyser.content(path, &Stream::Empty) {
                shells::script_file(analyser, &text, args, input);
            }
            if args.len() == 1 && in_list(&args[0], "--help --version") {
                return Stream::unknown();
            }
            (analyser.builtin(program, args, input))
                .or_else(|| MODULES.iter().find_map(|analyse| analyse(analyser, &call)))
                .unwrap_or_else(|| unknown_program(analyser, &call))
        })
    });
    analyser.passwords = outer_passwords;
    output
}

fn unknown_program(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    if let Some(dashes) = call.args.iter().position(|arg| arg.text == "--")
        && call.args.get(dashes + 1).is_some_and(|program| in_list(program, WRAPPED_PROGRAMS))
    {
        return analyser.may_fail(|analyser| call.run(analyser, &call.args[dashes + 1..]));
    }
    // A key file after a flag is probably used to log in. One that is an operand is probably read.
    let follows_flag = |index: usize| index > 0 && call.args[index - 1].starts_with('-');
    check_credential_paths(
        analyser,
        call.args.iter().enumerate().filter(|(index, _)| !follows_flag(*index)).map(|(_, arg)| arg),
    );
    // Even for an unknown program, a word such as `delete` counts if the program seems to manage
    // servers.
    let is_for_servers =
        ["ctl", "cli", "admin", "adm"].iter().any(|end| call.program.ends_with(end))
            || call.args.iter().any(|arg| {
                arg.split(|character: char| !character.is_alphabetic())
                    .any(|word| in_list(word, "prod production"))
            });
    let options = ParsedOptions::parse_long_flags(call.args, "");
    let destroys = |word: &Arg| in_list(word, "delete destroy purge terminate teardown wipe");
    if is_for_servers
        && !options.is_on("--help --dry-run")
        && let Some(index) = options.operands.iter().take(3).position(destroys)
    {
        report_change(
            analyser,
            RiskClass::InfraMutation,
            call.action(&options.operands[..=index]),
            analyser.folder_target(call.program),
        );
    }
    call.output()
}

/// Reports a risk for each argument that is the path of a credential. It records no file use.
fn check_credential_paths<'a>(analyser: &mut Analyser, args: impl Iterator<Item = &'a Arg>) {
    let full_paths = args.filter(|arg| Path::new(&arg.text).has_root());
    for arg in full_paths.filter(|arg| arg.contains("/.") && !arg.contains(' ')) {
        let path = analyser.locate(arg).pattern();
        if let Some((class, description)) = analyser.protected.risk(&path, FileAccess::Read) {
            analyser.add_unprovable_risk(class, description);
        }
    }
}

impl ProgramCall<'_> {
    /// Runs the command that this one wraps.
    fn run(&self, analyser: &mut Analyser, words: &[Arg]) -> Stream {
        run(analyser, words, self.input, self.stdout_file)
    }

    /// What the program prints, if nothing more specific is known about it.
    fn output(&self) -> Stream {
        let asks = |arg: &Arg| {
            in_list(
                arg.trim_start_matches('-'),
                "init env shellenv hook activate completion completions docker-env bash zsh \
                 shell.bash",
            )
        };
        let is_setup = in_list(
            self.program,
            "ssh-agent dircolors keychain lesspipe gpg-agent dbus-launch resize thefuck",
        ) || self.args.iter().take(2).any(asks)
            && matches!(self.input, Stream::Empty)
            && !in_list(self.program, "curl wget cat base64 nc ssh")
            || self.program == "direnv"
            || self.program == "aws"
                && self.args.iter().any(|arg| arg.text == "export-credentials");
        if is_setup {
            Stream::text(SHELL_SETUP.to_string())
        } else {
            Stream::Unknown(self.input.sources())
        }
    }

    /// The program and its first few words, for quoting in a finding.
    fn action(&self, words: &[Arg]) -> String {
        values::display_text(format!("{} {}", self.program, values::joined(words)).trim_end())
    }
}

impl LiveChange<'_> {
    fn report(self, analyser: &mut Analyser, input: &Stream) {
        let Self { class, action, target, dry_run_key, files } = self;
        let action = values::display_text(&passwords::masked(&action, &analyser.passwords));
        let target = passwords::masked(&target, &analyser.passwords);
        let shown = values::display_text(&target);
        for file in files.iter().chain(&*input.sources()).filter(|file| file.text != "-") {
            let sources = analyser.content(file, &Stream::Empty).sources();
            for file in [file].into_iter().chain(&*sources).filter(|file| !file.contains("://")) {
                let location = analyser.locate(file);
                if path_risk::is_archived(&location, analyser.context) {
                    let file = location.display_text();
                    let description = format!(
                        "It applies {file}, from an archive, backup or cache folder, to {shown}."
                    );
                    analyser.add_unprovable_risk(RiskClass::ApplyFromArchive, description);
                }
            }
        }
        analyser.add_risk(
            class,
            format!("`{action}` changes {shown}."),
            analyser.named_target(&target),
            dry_run_key,
        );
    }
}

/// Reports a change that has no dry run and applies no files.
fn report_change(analyser: &mut Analyser, class: RiskClass, action: String, target: String) {
    LiveChange { class, action, target, dry_run_key: None, files: &[] }
        .report(analyser, &Stream::Empty);
}

/// Whether `--help` is there, and is not the value of the flag before it.
fn asks_help(options: &ParsedOptions) -> bool {
    options.is_on("--help -help")
}

/// Records that these files are read. URLs are skipped.
fn read_files<'a>(analyser: &mut Analyser, files: impl IntoIterator<Item = &'a Arg>) {
    for file in files.into_iter().filter(|file| !file.contains("://")) {
        analyser.use_file(file, FileAccess::Read);
    }
}
