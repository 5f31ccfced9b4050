//! Programs that hand text to a shell, here or on another computer.

use std::path::Path;
use std::rc::Rc;

use super::super::analyser::{Analyser, RemoteSystem};
use super::super::options::ParsedOptions;
use super::super::values::{self, Arg, Stream, UNKNOWN};
use super::super::{FileAccess, hosts, in_list, scripts};
use super::ProgramCall;
use super::unknown::WRAPPED_PROGRAMS;

const SSH_VALUE_FLAGS: &str = "-b -B -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let ProgramCall { program, args, input, .. } = *call;
    Some(match program {
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "mksh" | "fish" | "csh" | "tcsh" => {
            analyser.in_subshell(|analyser| shell(analyser, call))
        }
        "source" | "." => {
            // The file may define any function, and so fake a dry run.
            analyser.may_fake_success = true;
            let (file, _) = args.split_first()?;
            let content = analyser.content(file, input);
            analyser.use_file(file, FileAccess::Read);
            follow(analyser, &content)
        }
        "su" | "runuser" | "sg" | "script" => {
            let options = ParsedOptions::parse(args, "-c -s -u -g -G --command --shell --user");
            analyser.in_subshell(|analyser| match options.value("-c --command") {
                Some(text) => analyser.may_fail(|analyser| analyser.script(text, input)),
                None if options.has("-u --user") => call.run(analyser, &options.operands),
                None => follow(analyser, input),
            })
        }
        "watch" | "entr" | "hyperfine" | "concurrently" => {
            let (_, rest) = ParsedOptions::leading(args, "-n -w -r --interval --warmup --runs");
            let texts = match program {
                "watch" | "entr" => vec![values::joined(rest)],
                _ => {
                    ParsedOptions::parse(args, "-n -w -r -c --names --warmup --runs --export-json")
                        .operands
                        .into_iter()
                        .map(|arg| arg.text)
                        .collect()
                }
            };
            texts.iter().for_each(|text| run_detached(analyser, text));
            Stream::unknown()
        }
        "at" | "batch" => {
            analyser.in_subshell(|analyser| analyser.may_fail(|analyser| follow(analyser, input)))
        }
        "tmux" => {
            let (_, rest) = ParsedOptions::leading(args, "-L -S -f");
            let (verb, rest) = rest.split_first()?;
            let (_, words) = ParsedOptions::leading(rest, "-t -s -n -c -x -y -l -e");
            if in_list(verb, "new new-session new-window neww split-window splitw run-shell run") {
                run_detached(analyser, &values::joined(words));
            }
            // The keys may be for any program, so only what starts like a risky command counts.
            let is_command = |text: &&Arg| {
                text.split_once(' ').is_some_and(|(program, _)| in_list(program, WRAPPED_PROGRAMS))
            };
            if in_list(verb, "send-keys send") {
                words.iter().filter(is_command).for_each(|text| run_detached(analyser, text));
            }
            Stream::unknown()
        }
        "ssh" | "autossh" | "mosh" => {
            let (_, rest) = ParsedOptions::leading(args, SSH_VALUE_FLAGS);
            let (destination, rest) = rest.split_first()?;
            let (_, command) = ParsedOptions::leading(rest, SSH_VALUE_FLAGS);
            let host = hosts::host(destination);
            analyser.record_contact(host);
            let run = |analyser: &mut Analyser| match command {
                [] => follow(analyser, input),
                _ => analyser.script(&values::joined(command), input),
            };
            if analyser.is_local(host) {
                return Some(analyser.in_subshell(|analyser| {
                    analyser.shell.cwd = analyser.context.home.into();
                    run(analyser)
                }));
            }
            run_remotely(analyser, host, false, run)
        }
        "sftp" | "ftp" | "telnet" | "nc" | "ncat" | "netcat" | "ping" | "traceroute"
        | "ssh-copy-id" | "ssh-keyscan" => {
            let options =
                ParsedOptions::parse(args, "-i -p -P -o -c -w -W -s -t -b -F -q -x -X -e -m -I");
            if let Some(host) = options.operands.first().filter(|_| !options.has("-l -U")) {
                analyser.record_contact(hosts::host(host));
            }
            Stream::unknown()
        }
        "dig" | "nslookup" | "host" | "whois" | "nmap" | "socat" => {
            analyser.record_contact(program);
            Stream::unknown()
        }
        _ => return None,
    })
}

/// Follows a command on another computer or in a container.
pub fn run_remotely(
    analyser: &mut Analyser,
    name: &str,
    is_local: bool,
    run: impl FnOnce(&mut Analyser) -> Stream,
) -> Stream {
    analyser.in_subshell(|analyser| {
        let is_local = is_local && analyser.is_local("localhost");
        analyser.shell.remote = Some(Rc::new(RemoteSystem { name: name.into(), is_local }));
        analyser.shell.cwd = Path::new(&UNKNOWN.to_string()).into();
        analyser.shell.variables = Rc::default();
        analyser.shell.functions = Rc::default();
        run(analyser);
    });
    Stream::unknown()
}

fn shell(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    // `+x` turns an option off, and may stand among the flags.
    let mut args = call.args.to_vec();
    for arg in args.iter_mut().take_while(|arg| arg.text != "-c").filter(|arg| arg.starts_with('+'))
    {
        arg.text = if in_list(arg, "+o +O") { "-o" } else { "-e" }.into();
    }
    let (options, rest) = ParsedOptions::leading(&args, "-o -O --rcfile --init-file");
    let rest = if rest.first().is_some_and(|first| first.text == "-") { &rest[1..] } else { rest };
    if options.has("-n --version --help") {
        return Stream::Empty;
    }
    analyser.shell.is_tracing = options.has("-x");
    match rest {
        _ if let Some(text) = options.value("--command") => analyser.script(text, call.input),
        [text, rest @ ..] if options.has("-c --command") => {
            analyser.set("0", rest.iter().take(1).cloned().collect());
            analyser.set("@", rest.iter().skip(1).cloned().collect());
            analyser.script(text, call.input)
        }
        [file, rest @ ..] if !options.has("-s") => {
            analyser.use_file(file, FileAccess::Read);
            analyser.set("0", vec![file.clone()]);
            analyser.set("@", rest.to_vec());
            let content = analyser.content(file, call.input);
            analyser.may_fail(|analyser| follow(analyser, &content))
        }
        _ => {
            analyser.set("@", rest.to_vec());
            analyser.may_fail(|analyser| follow(analyser, call.input))
        }
    }
}

/// Analyses the text that a shell reads.
pub fn follow(analyser: &mut Analyser, content: &Stream) -> Stream {
    match content {
        Stream::Text(text) => return analyser.script(text, &Stream::Empty),
        Stream::Empty => {}
        Stream::Files(files) => {
            return files.iter().fold(Stream::unknown(), |before, file| {
                let output = scripts::run_file(analyser, file);
                analyser.concatenated(before, output)
            });
        }
        Stream::Names(_) | Stream::Unknown(_) | Stream::Secret(_) => {
            analyser.unreadable("a shell runs text that is not known")
        }
    }
    Stream::unknown()
}

/// Analyses a command that runs in a separate shell, and whose exit status is ignored.
pub fn run_detached(analyser: &mut Analyser, text: &str) {
    analyser.changes.assume_any();
    analyser.in_subshell(|analyser| {
        analyser.may_fail(|analyser| analyser.script(text, &Stream::Empty))
    });
}
