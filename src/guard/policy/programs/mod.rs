//! What programs do with their arguments. Each module's `analyse` returns what the program prints,
//! or `None` for a program that it does not know. Most programs are known only from their row in the
//! [`table`].

mod clouds;
mod cmdlets;
mod containers;
mod copies;
mod databases;
mod deletion;
mod disks;
mod drawbridge;
mod files;
mod find;
mod git;
mod git_checks;
mod git_output;
mod http;
mod interpreters;
mod known_output;
mod kubernetes;
mod migrations;
mod nosql;
mod printing;
mod provisioners;
mod services;
mod shells;
mod table;
mod teamwork;
mod unknown;
mod verbs;
mod windows;
mod wrappers;

use std::path::Path;

pub use cmdlets::takes_lists;

use super::analyser::Analyser;
use super::limits::STEP_COST;
use super::options::ParsedOptions;
use super::values::{self, Arg, PLACEHOLDERS, SHELL_SETUP, Stream};
use super::{FileAccess, Risk, RiskClass, in_list, passwords, path_risk, scripts};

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
    cmdlets::analyse,
    windows::analyse,
];

#[derive(Clone, Copy)]
pub struct ProgramCall<'c> {
    /// The program's name in lower case, without its folder or `.exe`.
    pub program: &'c str,
    /// The program's row in the table, which is empty if the program is not listed.
    row: &'c table::Program,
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

/// Reports the risk of emptying the files that a glob matches, which is as bad as deleting them.
pub fn record_emptying(analyser: &mut Analyser, files: &Arg) {
    deletion::report_loss(
        analyser,
        std::slice::from_ref(files),
        deletion::DeleteDepth::Files,
        None,
    );
}

/// Analyses one command, given as a program and its arguments. Returns what it prints.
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
        unknown::program_in_variable(analyser, name, args);
        return Stream::unknown();
    }
    if analyser.shell.is_tracing {
        analyser.report_printed(&Stream::text(values::joined(args)));
    }
    // `read` and `xargs` make arguments of their input.
    if let Stream::Secret(secret) = input {
        analyser.secret_argument(secret);
    }
    let name = name.to_lowercase();
    // zsh looks `=rm` up on the path.
    let program = name.trim_start_matches('=').trim_end_matches(".exe").trim_end_matches(".cmd");
    let row = table::find(program);
    let is_listed = row.is_some();
    let call = ProgramCall { program, row: &row.unwrap_or_default(), args, input, stdout_file };
    // A program from any other folder could be a fake that only pretends to do a dry run.
    let is_installed =
        !path.contains('/') || in_list(folder, "/bin /usr/bin /usr/local/bin /opt/homebrew/bin");
    let outer_passwords = std::mem::replace(&mut analyser.passwords, passwords::in_arguments(args));
    let outer_program = std::mem::replace(&mut analyser.program, program.to_owned());
    let output = analyser.must_succeed_if(is_installed, |analyser| {
        analyser.descend(|analyser| {
            let script_output = match is_installed {
                true => scripts::run_task(analyser, program, args),
                false => scripts::run_executable(analyser, path, args, input),
            };
            if args.len() == 1 && in_list(&args[0], "--help --version") {
                return Stream::unknown();
            }
            if let Some(output) = printing::environment(analyser, &call) {
                return output;
            }
            if let Some(output) = analyser.builtin(program, args, input) {
                return output;
            }
            // This comes first, because such a program may run its command in any folder or state.
            if !(is_installed && (call.row.inert || program == "git")) {
                analyser.changes.assume_any();
            }
            table::report_risks(analyser, &call);
            let output = MODULES.iter().find_map(|analyse| analyse(analyser, &call));
            let output = output.unwrap_or_else(|| unknown::analyse(analyser, &call, is_listed));
            let output = printing::with_secrets(analyser, &call, output);
            analyser.secret_in(&script_output).map_or(output, Stream::Secret)
        })
    });
    analyser.passwords = outer_passwords;
    analyser.program = outer_program;
    output
}

/// Reports a risk for each argument that is the path of a credential. It records no file use.
fn check_credential_paths<'a>(analyser: &mut Analyser, args: impl Iterator<Item = &'a Arg>) {
    let full_paths = args.filter(|arg| Path::new(&arg.text).has_root());
    let may_be_listed = |arg: &&Arg| {
        ["/.", "/Library/", "/AppData/", "/snap/"].iter().any(|part| arg.contains(part))
    };
    for arg in full_paths.filter(may_be_listed) {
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
        let requests_shell_setup = |arg: &Arg| {
            in_list(
                arg.trim_start_matches('-'),
                "init env shellenv hook activate completion completions docker-env bash zsh \
                 shell.bash",
            )
        };
        let is_setup = in_list(
            self.program,
            "ssh-agent dircolors keychain lesspipe gpg-agent dbus-launch resize thefuck",
        ) || self.args.iter().take(2).any(requests_shell_setup)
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
        let risk = self.into_risk(analyser, input);
        analyser.push_risk(risk);
    }

    /// The risk of this change. Also reports a separate risk for each archived file that it
    /// applies.
    fn into_risk(self, analyser: &mut Analyser, input: &Stream) -> Risk {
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
        let risk = analyser.risk(class, format!("`{action}` changes {shown}."));
        Risk { targets: analyser.named_target(&target), dry_run_key, ..risk }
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
