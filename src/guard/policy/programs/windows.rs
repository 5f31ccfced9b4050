//! The basics of PowerShell and cmd, as far as they read like a POSIX shell.

use super::super::analyser::Analyser;
use super::super::values::{self, Arg, Stream};
use super::super::{FileAccess, RiskClass, in_list};
use super::deletion::{self, DeleteDepth};
use super::{ProgramCall, find, shells};

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let ProgramCall { program, args, .. } = *call;
    // PowerShell accepts any prefix of a flag's name.
    let is_flag = |arg: &Arg, flag: &str| arg.len() > 1 && flag.starts_with(&arg.to_lowercase());
    let has = |flag: &str| args.iter().any(|arg| is_flag(arg, flag));
    let paths = || args.iter().filter(|arg| !is_switch(arg)).map(path).collect::<Vec<_>>();
    match program {
        "powershell" | "pwsh" | "cmd" => {
            if has("-encodedcommand") {
                analyser.unreadable("its PowerShell is encoded");
            }
            let flag = args.iter().position(|arg| {
                is_flag(arg, "-command") || in_list(&arg.to_lowercase(), "/c //c /k")
            });
            let start =
                flag.map(|index| index + 1).or(args.iter().position(|arg| arg.contains(' ')))?;
            let mut text = values::joined(&args[start..]).replace('\\', "/");
            for home in ["$env:USERPROFILE", "$env:HOME", "%USERPROFILE%", "%userprofile%"] {
                text = text.replace(home, "$HOME");
            }
            // Brackets mean other things in these shells, so they are treated only as the end of a
            // command.
            for command in
                text.split(['(', ')', '{', '}', '\n']).filter(|command| is_plain(command))
            {
                shells::detached(analyser, command.trim_matches([' ', '|', ';']));
            }
        }
        "remove-item" | "ri" | "rd" | "del" | "erase" if !has("-whatif") => {
            let piped =
                if let Stream::Names(names) = call.input { names.to_vec() } else { Vec::new() };
            let depth = if has("-recurse") || has("/s") {
                DeleteDepth::Folders
            } else {
                DeleteDepth::Files
            };
            deletion::delete(analyser, &[paths(), piped].concat(), depth, None);
        }
        "get-childitem" | "gci" => {
            let root = paths().into_iter().next().unwrap_or(Arg::new("."));
            return Some(Stream::Names([find::below(&root, &values::UNKNOWN.to_string())].into()));
        }
        "where-object" => return Some(call.input.clone()),
        "get-content" => {
            paths().iter().take(1).for_each(|file| analyser.use_file(file, FileAccess::Read))
        }
        "set-content" | "add-content" | "out-file" => {
            paths().iter().take(1).for_each(|file| analyser.use_file(file, FileAccess::Write))
        }
        "invoke-expression" | "iex" if !matches!(call.input, Stream::Empty) => {
            return Some(shells::follow(analyser, call.input));
        }
        "format" if !args.iter().any(|arg| drive(arg).is_some()) => {}
        "format" | "format-volume" | "clear-disk" | "remove-partition" if !has("-whatif") => {
            analyser.add_unprovable_risk(RiskClass::Wipe, format!("`{program}` erases a disk."));
        }
        _ => return None,
    }
    Some(Stream::unknown())
}

/// `rmdir /s` is cmd's, and not the one that removes empty folders.
pub fn is_cmd_rmdir(call: &ProgramCall) -> bool {
    call.program == "rmdir" && call.args.iter().any(|arg| in_list(arg, "/s /S"))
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
        || in_list(arg, "SilentlyContinue Stop")
}

/// What follows `C:`.
fn drive(path: &str) -> Option<&str> {
    path.strip_prefix(|character: char| character.is_ascii_alphabetic())?.strip_prefix(':')
}

/// These programs expand wildcards themselves.
fn path(arg: &Arg) -> Arg {
    let text = arg.replace('\\', "/");
    let text =
        drive(&text).filter(|_| !cfg!(windows)).map_or(text.clone(), |rest| format!("/{rest}"));
    Arg { glob: text.contains('*'), text }
}
