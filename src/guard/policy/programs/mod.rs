//! What programs do with their arguments. A module returns `None` for one it does not know.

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
mod kubernetes;
mod migrations;
mod printers;
mod provisioners;
mod services;
mod shells;
mod stores;
mod system;
mod verbs;
mod windows;
mod wrappers;

use std::path::Path;

use super::limits::STEP;
use super::options::Options;
use super::reader::Reader;
use super::values::{self, Arg, MARKS, SETUP, Stream};
use super::{Access, Class, among, passwords, worth};

type Module = fn(&mut Reader, &Call) -> Option<Stream>;

const MODULES: [Module; 22] = [
    printers::read,
    git::read,
    deletion::read,
    find::read,
    copies::read,
    files::read,
    shells::read,
    wrappers::read,
    interpreters::read,
    drawbridge::read,
    disks::read,
    http::read,
    databases::read,
    stores::read,
    migrations::read,
    kubernetes::read,
    containers::read,
    provisioners::read,
    clouds::read,
    services::read,
    system::read,
    windows::read,
];

/// These are followed after the `--` of a program that is not known, which is likely a wrapper.
const WORTH_FOLLOWING: &str = "rm sh bash sudo env git kubectl helm terraform tofu pulumi aws \
    gcloud az psql mysql mongosh redis-cli curl gh npm npx prisma rails dd find docker python";

#[derive(Clone, Copy)]
pub struct Call<'c> {
    /// In lower case, without its folder or `.exe`.
    pub program: &'c str,
    pub args: &'c [Arg],
    pub input: &'c Stream,
    /// The file that its output is redirected to.
    pub saved: Option<&'c Arg>,
}

/// A change to something live, which a dry run of the same command rehearses.
struct Change<'c> {
    class: Class,
    /// What is done, as in "kubectl delete".
    action: String,
    target: String,
    rehearsal: Option<String>,
    /// The files that are applied.
    files: &'c [Arg],
}

/// Emptying many files is as bad as deleting them.
pub fn emptied(reader: &mut Reader, files: &Arg) {
    deletion::judge(reader, std::slice::from_ref(files), deletion::Reach::Files, None);
}

/// Returns what the command prints.
pub fn run(reader: &mut Reader, words: &[Arg], input: &Stream, saved: Option<&Arg>) -> Stream {
    let Some((path, args)) = words.split_first() else { return Stream::Empty };
    if !reader.spend(STEP + values::size(words) + input.size()) || path.chars().all(|c| c == SETUP)
    {
        return Stream::Empty;
    }
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    if name.contains(MARKS) || path.glob && name.contains(['*', '?', '[']) {
        reader.unreadable("the program that it runs is not known");
        return Stream::unknown();
    }
    let name = name.to_lowercase();
    // zsh looks `=rm` up on the path.
    let program = name.trim_start_matches('=').trim_end_matches(".exe").trim_end_matches(".cmd");
    let call = Call { program, args, input, saved };
    // A program from any other folder may only pretend to be a dry run.
    let is_installed =
        !path.contains('/') || among(folder, "/bin /usr/bin /usr/local/bin /opt/homebrew/bin");
    let outer_passwords = std::mem::replace(&mut reader.passwords, passwords::in_arguments(args));
    let output = reader.checked_if(is_installed, |reader| {
        reader.deeper(|reader| {
            if !is_installed && let Stream::Text(text) = reader.content(path, &Stream::Empty) {
                shells::script_file(reader, &text, args, input);
            }
            if args.len() == 1 && among(&args[0], "--help --version") {
                return Stream::unknown();
            }
            (reader.builtin(program, args, input))
                .or_else(|| MODULES.iter().find_map(|read| read(reader, &call)))
                .unwrap_or_else(|| unknown_program(reader, &call))
        })
    });
    reader.passwords = outer_passwords;
    output
}

fn unknown_program(reader: &mut Reader, call: &Call) -> Stream {
    if let Some(dashes) = call.args.iter().position(|arg| arg.text == "--")
        && call.args.get(dashes + 1).is_some_and(|program| among(program, WORTH_FOLLOWING))
    {
        return reader.unchecked(|reader| call.run(reader, &call.args[dashes + 1..]));
    }
    // After a flag, a key is named for use. On its own, it is likely read.
    let follows_flag = |at: usize| at > 0 && call.args[at - 1].starts_with('-');
    check_keys(
        reader,
        call.args.iter().enumerate().filter(|(at, _)| !follows_flag(*at)).map(|(_, arg)| arg),
    );
    // Any tool that is told to destroy something is believed, if it is one for servers.
    let is_for_servers =
        ["ctl", "cli", "admin", "adm"].iter().any(|end| call.program.ends_with(end))
            || call.args.iter().any(|arg| {
                arg.split(|c: char| !c.is_alphabetic()).any(|word| among(word, "prod production"))
            });
    let options = Options::whole(call.args, "");
    let destroys = |word: &Arg| among(word, "delete destroy purge terminate teardown wipe");
    if is_for_servers
        && !options.is_on("--help --dry-run")
        && let Some(at) = options.operands.iter().take(3).position(destroys)
    {
        change(
            reader,
            Class::InfraMutation,
            call.action(&options.operands[..=at]),
            reader.here(call.program),
        );
    }
    call.output()
}

/// Raises the reading of any of these that is a credential's path, and lists none as a file.
fn check_keys<'a>(reader: &mut Reader, args: impl Iterator<Item = &'a Arg>) {
    let full_paths = args.filter(|arg| Path::new(&arg.text).has_root());
    for arg in full_paths.filter(|arg| arg.contains("/.") && !arg.contains(' ')) {
        let path = reader.place(arg).whole();
        if let Some((class, what)) = reader.guarded.risk(&path, Access::Read) {
            reader.flag(class, what);
        }
    }
}

impl Call<'_> {
    /// Runs the command that this one wraps.
    fn run(&self, reader: &mut Reader, words: &[Arg]) -> Stream {
        run(reader, words, self.input, self.saved)
    }

    /// What it prints, where nothing more is known.
    fn output(&self) -> Stream {
        let asks = |arg: &Arg| {
            among(
                arg.trim_start_matches('-'),
                "init env shellenv hook activate completion completions docker-env bash zsh \
                 shell.bash",
            )
        };
        let is_setup = among(
            self.program,
            "ssh-agent dircolors keychain lesspipe gpg-agent dbus-launch resize thefuck",
        ) || self.args.iter().take(2).any(asks)
            && matches!(self.input, Stream::Empty)
            && !among(self.program, "curl wget cat base64 nc ssh")
            || self.program == "direnv"
            || self.program == "aws"
                && self.args.iter().any(|arg| arg.text == "export-credentials");
        if is_setup {
            Stream::text(SETUP.to_string())
        } else {
            Stream::Unknown(self.input.sources())
        }
    }

    /// The program and its first few words, for a sentence.
    fn action(&self, words: &[Arg]) -> String {
        values::shown(format!("{} {}", self.program, values::joined(words)).trim_end())
    }
}

impl Change<'_> {
    fn raise(self, reader: &mut Reader, input: &Stream) {
        let Self { class, action, target, rehearsal, files } = self;
        let action = values::shown(&passwords::masked(&action, &reader.passwords));
        let target = passwords::masked(&target, &reader.passwords);
        let shown = values::shown(&target);
        for file in files.iter().chain(&*input.sources()).filter(|file| file.text != "-") {
            let sources = reader.content(file, &Stream::Empty).sources();
            for file in [file].into_iter().chain(&*sources).filter(|file| !file.contains("://")) {
                let place = reader.place(file);
                if worth::is_archived(&place, reader.at) {
                    let file = place.shown();
                    let what = format!(
                        "It applies {file}, from an archive, backup or cache folder, to {shown}."
                    );
                    reader.flag(Class::ApplyFromArchive, what);
                }
            }
        }
        reader.risk(
            class,
            format!("`{action}` changes {shown}."),
            reader.named(&target),
            rehearsal,
        );
    }
}

/// A change with no dry run and no files.
fn change(reader: &mut Reader, class: Class, action: String, target: String) {
    Change { class, action, target, rehearsal: None, files: &[] }.raise(reader, &Stream::Empty);
}

/// Whether `--help` is there, and is not the value of the flag before it.
fn asks_help(options: &Options) -> bool {
    options.is_on("--help -help")
}

/// Notes that these files are read, and leaves URLs out.
fn read_files<'a>(reader: &mut Reader, files: impl IntoIterator<Item = &'a Arg>) {
    for file in files.into_iter().filter(|file| !file.contains("://")) {
        reader.touch(file, Access::Read);
    }
}
