//! Programs whose output can be known, and so followed into a pipe or a substitution.

use std::path::Path;

use drawbridge_platform::links::slashed;

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::shell::unescaped;
use super::super::values::{self, ANY_DEPTH, Arg, Stream, UNKNOWN};
use super::super::{FileAccess, in_list};
use super::{ProgramCall, deletion, read_files};

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let ProgramCall { program, args, input, .. } = *call;
    Some(match program {
        "echo" => {
            let is_flag = |arg: &&Arg| in_list(arg, "-n -e -E -ne -en");
            let (flags, words) = args.split_at(args.iter().take_while(is_flag).count());
            let has = |letter| flags.iter().any(|flag| flag.contains(letter));
            let text = values::joined(words) + if has('n') { "" } else { "\n" };
            Stream::text(if has('e') { unescaped(&text) } else { text })
        }
        "printf" => printf(analyser, ParsedOptions::leading(args, "").1),
        "yes" => Stream::text(values::joined(args) + "\n"),
        "cat" | "pv" => {
            let files = ParsedOptions::parse(args, "").operands;
            read_files(analyser, &files);
            let first = if files.is_empty() { input.clone() } else { Stream::Empty };
            files.iter().fold(first, |before, file| match (before, analyser.content(file, input)) {
                (Stream::Files(before), Stream::Files(more))
                    if analyser.spend(values::size(&before)) =>
                {
                    Stream::Files([before, more].concat().into())
                }
                (before, more) => analyser.concatenated(before, more),
            })
        }
        "tee" | "sponge" => {
            let options = ParsedOptions::parse(args, "");
            let access =
                if options.has("-a --append") { FileAccess::Append } else { FileAccess::Write };
            options.operands.iter().for_each(|file| analyser.write(file, access, input));
            input.clone()
        }
        "pwd" => Stream::text(slashed(&analyser.shell.cwd)),
        "whoami" => Stream::text(values::joined(&*analyser.variable("USER")?)),
        "mktemp" => {
            let options = ParsedOptions::parse(args, "-p");
            let template = options.operands.first().filter(|_| !options.has("-t --tmpdir"));
            Stream::text(match (options.value("-p --tmpdir"), template) {
                (None, Some(template)) => format!("{}{UNKNOWN}", template.trim_end_matches('X')),
                (folder, _) => format!("{}/tmp.{UNKNOWN}", folder.map_or("/tmp", |folder| folder)),
            })
        }
        "which" => Stream::text(ParsedOptions::parse(args, "").word(0)),
        "realpath" | "readlink" | "dirname" | "basename" => {
            let options = ParsedOptions::parse(args, "");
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
                _ => slashed(&analyser.locate(path).pattern()).into(),
            };
            Stream::text(text)
        }
        "date" | "hostname" | "uname" | "id" | "nproc" | "uuidgen" => {
            Stream::text(UNKNOWN.to_string())
        }
        "ls" => {
            let options = ParsedOptions::parse(args, "-I -w --ignore");
            let here = [Arg::new(".")];
            let paths = if options.operands.is_empty() { &here } else { &options.operands[..] };
            paths.iter().for_each(|path| analyser.list_names(path));
            if options.has("-R --recursive") && !options.has("-d -I --ignore --hide") {
                let of = deletion::dry_run_key(analyser, paths);
                analyser.record_dry_run(of);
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

/// The output of a program that transforms its input or its files.
pub fn changed(input: &Stream, files: &[Arg]) -> Stream {
    Stream::Unknown(if files.is_empty() { input.sources() } else { files.into() })
}

/// The output of a program that only selects lines.
pub fn filtered(input: &Stream, files: &[Arg]) -> Stream {
    match input {
        Stream::Names(names) if files.is_empty() => {
            Stream::Names(names.iter().map(some_of).collect())
        }
        _ => changed(input, files),
    }
}

/// A subset of the names, which no longer counts as everything in a folder.
fn some_of(names: &Arg) -> Arg {
    match names.strip_suffix("/*") {
        Some(folder) => names.with(format!("{folder}/{ANY_DEPTH}/{UNKNOWN}")),
        None => names.clone(),
    }
}

fn printf(analyser: &mut Analyser, args: &[Arg]) -> Stream {
    let Some((format, values)) = args.split_first() else { return Stream::Empty };
    let format = unescaped(format);
    let mut values = values.iter();
    let mut text = String::new();
    while analyser.spend(format.len() + 1) {
        let left = values.len();
        let mut chars = format.chars();
        while let Some(character) = chars.next() {
            if character != '%' {
                text.push(character);
                continue;
            }
            match chars
                .find(|character| !character.is_ascii_digit() && !"-+. #".contains(*character))
            {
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
