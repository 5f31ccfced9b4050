//! The basics of PowerShell and cmd, as far as they read like a POSIX shell.

use super::super::reader::Reader;
use super::super::values::{self, Arg, Stream};
use super::super::{Access, Class, among};
use super::deletion::{self, Reach};
use super::{Call, find, shells};

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let Call { program, args, .. } = *call;
    // Any start of a PowerShell flag will do.
    let is_flag = |arg: &Arg, flag: &str| arg.len() > 1 && flag.starts_with(&arg.to_lowercase());
    let has = |flag: &str| args.iter().any(|arg| is_flag(arg, flag));
    let paths = || args.iter().filter(|arg| !is_switch(arg)).map(path).collect::<Vec<_>>();
    match program {
        "powershell" | "pwsh" | "cmd" => {
            if has("-encodedcommand") {
                reader.unreadable("its PowerShell is encoded");
            }
            let flag = args.iter().position(|arg| {
                is_flag(arg, "-command") || among(&arg.to_lowercase(), "/c //c /k")
            });
            let start = flag.map(|at| at + 1).or(args.iter().position(|arg| arg.contains(' ')))?;
            let mut text = values::joined(&args[start..]).replace('\\', "/");
            for home in ["$env:USERPROFILE", "$env:HOME", "%USERPROFILE%", "%userprofile%"] {
                text = text.replace(home, "$HOME");
            }
            // Brackets and variables mean other things here, so each only ends a command.
            for command in
                text.split(['(', ')', '{', '}', '\n']).filter(|command| is_plain(command))
            {
                shells::detached(reader, command.trim_matches([' ', '|', ';']));
            }
        }
        "remove-item" | "ri" | "rd" | "del" | "erase" if !has("-whatif") => {
            let piped =
                if let Stream::Names(names) = call.input { names.to_vec() } else { Vec::new() };
            let reach = if has("-recurse") || has("/s") { Reach::Folders } else { Reach::Files };
            deletion::delete(reader, &[paths(), piped].concat(), reach, None);
        }
        "get-childitem" | "gci" => {
            let root = paths().into_iter().next().unwrap_or(Arg::new("."));
            return Some(Stream::Names([find::below(&root, &values::UNKNOWN.to_string())].into()));
        }
        "where-object" => return Some(call.input.clone()),
        "get-content" => paths().iter().take(1).for_each(|file| reader.touch(file, Access::Read)),
        "set-content" | "add-content" | "out-file" => {
            paths().iter().take(1).for_each(|file| reader.touch(file, Access::Write))
        }
        "invoke-expression" | "iex" if !matches!(call.input, Stream::Empty) => {
            return Some(shells::follow(reader, call.input));
        }
        "format" if !args.iter().any(|arg| drive(arg).is_some()) => {}
        "format" | "format-volume" | "clear-disk" | "remove-partition" if !has("-whatif") => {
            reader.flag(Class::Wipe, format!("`{program}` erases a disk."));
        }
        _ => return None,
    }
    Some(Stream::unknown())
}

/// `rmdir /s` is cmd's, and not the one that removes empty folders.
pub fn is_cmd_rmdir(call: &Call) -> bool {
    call.program == "rmdir" && call.args.iter().any(|arg| among(arg, "/s /S"))
}

fn is_plain(command: &str) -> bool {
    let starts_with_name =
        command.trim_start_matches([' ', '|', ';']).starts_with(char::is_alphabetic);
    starts_with_name
        && ['"', '\''].iter().all(|quote| command.matches(*quote).count().is_multiple_of(2))
}

fn is_switch(arg: &Arg) -> bool {
    arg.starts_with('-')
        || arg.starts_with('/') && arg.len() == 2
        || among(arg, "SilentlyContinue Stop")
}

/// What follows `C:`.
fn drive(path: &str) -> Option<&str> {
    path.strip_prefix(|c: char| c.is_ascii_alphabetic())?.strip_prefix(':')
}

/// These programs expand wildcards themselves.
fn path(arg: &Arg) -> Arg {
    let text = arg.replace('\\', "/");
    let text =
        drive(&text).filter(|_| !cfg!(windows)).map_or(text.clone(), |rest| format!("/{rest}"));
    Arg { glob: text.contains('*'), text }
}
