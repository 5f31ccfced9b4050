//! Programs whose output can be known, and so followed into a pipe or a substitution.

use std::path::Path;

use drawbridge_platform::links::slashed;

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::shell::unescaped;
use super::super::values::{self, Arg, BELOW, Stream, UNKNOWN};
use super::super::{Access, among};
use super::{Call, deletion, read_files};

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let Call { program, args, input, .. } = *call;
    Some(match program {
        "echo" => {
            let is_flag = |arg: &&Arg| among(arg, "-n -e -E -ne -en");
            let (flags, words) = args.split_at(args.iter().take_while(is_flag).count());
            let has = |letter| flags.iter().any(|flag| flag.contains(letter));
            let text = values::joined(words) + if has('n') { "" } else { "\n" };
            Stream::text(if has('e') { unescaped(&text) } else { text })
        }
        "printf" => printf(reader, Options::leading(args, "").1),
        "yes" => Stream::text(values::joined(args) + "\n"),
        "cat" | "pv" => {
            let files = Options::parse(args, "").operands;
            read_files(reader, &files);
            let first = if files.is_empty() { input.clone() } else { Stream::Empty };
            files.iter().fold(first, |before, file| match (before, reader.content(file, input)) {
                (Stream::Files(before), Stream::Files(more))
                    if reader.spend(values::size(&before)) =>
                {
                    Stream::Files([before, more].concat().into())
                }
                (before, more) => reader.concatenated(before, more),
            })
        }
        "tee" | "sponge" => {
            let options = Options::parse(args, "");
            let access = if options.has("-a --append") { Access::Append } else { Access::Write };
            options.operands.iter().for_each(|file| reader.write(file, access, input));
            input.clone()
        }
        "pwd" => Stream::text(slashed(&reader.scope.cwd)),
        "whoami" => Stream::text(values::joined(&*reader.variable("USER")?)),
        "mktemp" => {
            let options = Options::parse(args, "-p");
            let template = options.operands.first().filter(|_| !options.has("-t --tmpdir"));
            Stream::text(match (options.value("-p --tmpdir"), template) {
                (None, Some(template)) => format!("{}{UNKNOWN}", template.trim_end_matches('X')),
                (folder, _) => format!("{}/tmp.{UNKNOWN}", folder.map_or("/tmp", |folder| folder)),
            })
        }
        "which" => Stream::text(Options::parse(args, "").word(0)),
        "realpath" | "readlink" | "dirname" | "basename" => {
            let options = Options::parse(args, "");
            let [path] = &options.operands[..] else {
                return Some(Stream::text(UNKNOWN.to_string()));
            };
            let text: String = match program {
                _ if !path.is_known() || path.glob => UNKNOWN.into(),
                "dirname" => Path::new(&path.text)
                    .parent()
                    .unwrap_or(Path::new("/"))
                    .join(".")
                    .to_string_lossy()
                    .into(),
                "basename" => path.trim_end_matches('/').rsplit('/').next()?.into(),
                _ => slashed(&reader.place(path).whole()).into(),
            };
            Stream::text(text)
        }
        "date" | "hostname" | "uname" | "id" | "nproc" | "uuidgen" => {
            Stream::text(UNKNOWN.to_string())
        }
        "ls" => {
            let options = Options::parse(args, "-I -w --ignore");
            let here = [Arg::new(".")];
            let paths = if options.operands.is_empty() { &here } else { &options.operands[..] };
            paths.iter().for_each(|path| reader.look(path));
            if options.has("-R --recursive") && !options.has("-d -I --ignore --hide") {
                let of = deletion::rehearsal(reader, paths);
                reader.rehearsed(of);
            }
            let inside = |path: &Arg| match path.glob || options.has("-d") {
                true => path.clone(),
                false => Arg { text: format!("{}/*", path.text), glob: true },
            };
            Stream::Names(paths.iter().map(inside).collect())
        }
        _ => return None,
    })
}

/// What a program prints that rewrites its input or its files.
pub fn changed(input: &Stream, files: &[Arg]) -> Stream {
    Stream::Unknown(if files.is_empty() { input.sources() } else { files.into() })
}

/// What a program prints that only picks lines.
pub fn filtered(input: &Stream, files: &[Arg]) -> Stream {
    match input {
        Stream::Names(names) if files.is_empty() => {
            Stream::Names(names.iter().map(some_of).collect())
        }
        _ => changed(input, files),
    }
}

/// Some of the names, which is no longer everything in a folder.
fn some_of(names: &Arg) -> Arg {
    match names.strip_suffix("/*") {
        Some(folder) => names.with(format!("{folder}/{BELOW}/{UNKNOWN}")),
        None => names.clone(),
    }
}

fn printf(reader: &mut Reader, args: &[Arg]) -> Stream {
    let Some((format, values)) = args.split_first() else { return Stream::Empty };
    let format = unescaped(format);
    let (mut values, mut text) = (values.iter(), String::new());
    while reader.spend(format.len() + 1) {
        let left = values.len();
        let mut chars = format.chars();
        while let Some(c) = chars.next() {
            if c != '%' {
                text.push(c);
                continue;
            }
            match chars.find(|c| !c.is_ascii_digit() && !"-+. #".contains(*c)) {
                Some('%') | None => text.push('%'),
                Some('b') => text.push_str(&unescaped(values.next().map_or("", |value| value))),
                Some(_) => text.push_str(values.next().map_or("", |value| value)),
            }
        }
        if values.len() == 0 || values.len() == left {
            break;
        }
    }
    Stream::text(text)
}
