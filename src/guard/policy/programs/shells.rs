//! Programs that hand text to a shell, here or on another computer.

use std::path::Path;
use std::rc::Rc;

use super::super::options::Options;
use super::super::reader::{Elsewhere, Reader};
use super::super::values::{self, Arg, Stream, UNKNOWN};
use super::super::{Access, among, hosts};
use super::Call;

const SSH_VALUED: &str = "-b -B -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w";

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let Call { program, args, input, .. } = *call;
    Some(match program {
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "mksh" | "fish" | "csh" | "tcsh" => {
            reader.apart(|reader| shell(reader, call))
        }
        "source" | "." => {
            // It may define anything, and so fake a dry run.
            reader.doubtful = true;
            let (file, _) = args.split_first()?;
            let content = reader.content(file, input);
            reader.touch(file, Access::Read);
            follow(reader, &content)
        }
        "su" | "runuser" | "sg" | "script" => {
            let options = Options::parse(args, "-c -s -u -g -G --command --shell --user");
            reader.apart(|reader| match options.value("-c --command") {
                Some(text) => reader.unchecked(|reader| reader.script(text, input)),
                None if options.has("-u --user") => call.run(reader, &options.operands),
                None => follow(reader, input),
            })
        }
        "watch" | "entr" | "hyperfine" | "concurrently" => {
            let (_, rest) = Options::leading(args, "-n -w -r --interval --warmup --runs");
            let texts = match program {
                "watch" | "entr" => vec![values::joined(rest)],
                _ => Options::parse(args, "-n -w -r -c --names --warmup --runs --export-json")
                    .operands
                    .into_iter()
                    .map(|arg| arg.text)
                    .collect(),
            };
            texts.iter().for_each(|text| detached(reader, text));
            Stream::unknown()
        }
        "at" | "batch" => reader.apart(|reader| reader.unchecked(|reader| follow(reader, input))),
        "tmux" => {
            let (_, rest) = Options::leading(args, "-L -S -f");
            let (verb, rest) = rest.split_first()?;
            let (_, words) = Options::leading(rest, "-t -s -n -c -x -y -l -e");
            if among(verb, "new new-session new-window neww split-window splitw run-shell run") {
                detached(reader, &values::joined(words));
            }
            Stream::unknown()
        }
        "ssh" | "autossh" | "mosh" => {
            let (_, rest) = Options::leading(args, SSH_VALUED);
            let (destination, rest) = rest.split_first()?;
            let (_, command) = Options::leading(rest, SSH_VALUED);
            let host = hosts::host(destination);
            reader.contact(host);
            let run = |reader: &mut Reader| match command {
                [] => follow(reader, input),
                _ => reader.script(&values::joined(command), input),
            };
            if reader.is_local(host) {
                return Some(reader.apart(|reader| {
                    reader.scope.cwd = reader.at.home.into();
                    run(reader)
                }));
            }
            elsewhere(reader, host, false, run)
        }
        "sftp" | "ftp" | "telnet" | "nc" | "ncat" | "netcat" | "ping" | "traceroute"
        | "ssh-copy-id" | "ssh-keyscan" => {
            let options =
                Options::parse(args, "-i -p -P -o -c -w -W -s -t -b -F -q -x -X -e -m -I");
            if let Some(host) = options.operands.first().filter(|_| !options.has("-l -U")) {
                reader.contact(hosts::host(host));
            }
            Stream::unknown()
        }
        "dig" | "nslookup" | "host" | "whois" | "nmap" | "socat" => {
            reader.contact(program);
            Stream::unknown()
        }
        _ => return None,
    })
}

/// Follows a command on another computer or in a container.
pub fn elsewhere(
    reader: &mut Reader,
    name: &str,
    is_local: bool,
    run: impl FnOnce(&mut Reader) -> Stream,
) -> Stream {
    reader.apart(|reader| {
        let is_local = is_local && reader.is_local("localhost");
        reader.scope.elsewhere = Some(Rc::new(Elsewhere { name: name.into(), is_local }));
        reader.scope.cwd = Path::new(&UNKNOWN.to_string()).into();
        (reader.scope.variables, reader.scope.functions) = Default::default();
        run(reader);
    });
    Stream::unknown()
}

/// Follows a script that the same command line wrote, if it is for a shell.
pub fn script_file(reader: &mut Reader, text: &str, args: &[Arg], input: &Stream) {
    let first = text.lines().next().unwrap_or_default();
    if !first.starts_with("#!") || first.contains("sh") {
        reader.apart(|reader| {
            reader.set("@", args.to_vec());
            reader.unchecked(|reader| reader.script(text, input))
        });
    }
}

fn shell(reader: &mut Reader, call: &Call) -> Stream {
    let (options, rest) = Options::leading(call.args, "-o -O --rcfile --init-file");
    let rest = if rest.first().is_some_and(|first| first.text == "-") { &rest[1..] } else { rest };
    if options.has("-n --version --help") {
        return Stream::Empty;
    }
    match rest {
        [text, rest @ ..] if options.has("-c --command") => {
            reader.set("0", rest.iter().take(1).cloned().collect());
            reader.set("@", rest.iter().skip(1).cloned().collect());
            reader.script(text, call.input)
        }
        [file, rest @ ..] if !options.has("-s") => {
            reader.touch(file, Access::Read);
            reader.set("@", rest.to_vec());
            let content = reader.content(file, call.input);
            reader.unchecked(|reader| follow(reader, &content))
        }
        _ => {
            reader.set("@", rest.to_vec());
            reader.unchecked(|reader| follow(reader, call.input))
        }
    }
}

/// Follows what a shell is given to read. What a script file holds is out of sight.
pub fn follow(reader: &mut Reader, content: &Stream) -> Stream {
    match content {
        Stream::Text(text) => return reader.script(text, &Stream::Empty),
        Stream::Empty | Stream::Files(_) => {}
        Stream::Names(_) | Stream::Unknown(_) => {
            reader.unreadable("a shell runs text that is not known")
        }
    }
    Stream::unknown()
}

/// Follows a command that runs in a shell of its own, whose result nobody waits for.
pub fn detached(reader: &mut Reader, text: &str) {
    reader.apart(|reader| reader.unchecked(|reader| reader.script(text, &Stream::Empty)));
}
