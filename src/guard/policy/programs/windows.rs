//! The programs `powershell` and `cmd`, and cmd's own commands. A cmd line is followed only as far
//! as it can be read as a POSIX shell's.

use super::super::analyser::Analyser;
use super::super::values::{self, Arg, Stream};
use super::super::{FileAccess, RiskClass, in_list, powershell};
use super::deletion::{self, DeleteDepth};
use super::{ProgramCall, shells};

const POWERSHELL_VALUE_FLAGS: [&str; 6] = [
    "-executionpolicy",
    "-ep",
    "-windowstyle",
    "-inputformat",
    "-outputformat",
    "-configurationname",
];

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let ProgramCall { program, args, .. } = *call;
    match program {
        "powershell" | "pwsh" => {
            return Some(analyser.in_subshell(|analyser| start_powershell(analyser, call)));
        }
        "cmd" => {
            let flag = args.iter().position(|arg| in_list(&arg.to_lowercase(), "/c //c /k"));
            let start =
                flag.map(|index| index + 1).or(args.iter().position(|arg| arg.contains(' ')))?;
            let mut text = values::joined(&args[start..]).replace('\\', "/");
            for home in ["%USERPROFILE%", "%userprofile%"] {
                text = text.replace(home, "$HOME");
            }
            // Brackets mean other things in this shell, so they are treated only as the end of a
            // command.
            for command in
                text.split(['(', ')', '{', '}', '\n']).filter(|command| is_plain(command))
            {
                shells::run_detached(analyser, command.trim_matches([' ', '|', ';']));
            }
        }
        "rd" | "del" | "erase" => {
            let paths = Vec::from_iter(args.iter().filter(|arg| !is_switch(arg)).map(path));
            let is_recursive =
                args.iter().any(|arg| in_list(&arg.to_lowercase(), "/s -r -recurse"));
            let depth = if is_recursive { DeleteDepth::Folders } else { DeleteDepth::Files };
            deletion::delete(analyser, &paths, depth, None);
        }
        "format" if args.iter().any(|arg| drive(arg).is_some()) => {
            analyser.add_unprovable_risk(RiskClass::Wipe, "`format` erases a disk.".into());
        }
        "format" => {}
        _ => return None,
    }
    Some(Stream::unknown())
}

fn start_powershell(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    let mut rest = call.args;
    while let [flag, after @ ..] = rest
        && flag.starts_with('-')
    {
        // PowerShell accepts any start of a flag's name.
        let is = |name: &str| {
            name.starts_with(&flag.to_lowercase()[usize::from(flag.starts_with("--"))..])
        };
        rest = after;
        if flag.len() == 1 || is("-command") || is("-file") {
            break;
        } else if is("-encodedcommand") || is("-ec") {
            analyser.unreadable("its PowerShell is encoded");
            return Stream::unknown();
        } else if is("-workingdirectory") || is("-wd") {
            rest.iter().take(1).for_each(|folder| analyser.enter(&path(folder)));
            rest = rest.get(1..).unwrap_or_default();
        } else if POWERSHELL_VALUE_FLAGS.into_iter().any(is) {
            rest = rest.get(1..).unwrap_or_default();
        }
    }
    match rest {
        [] => follow_powershell(analyser, call.input),
        [dash] if dash.text == "-" => follow_powershell(analyser, call.input),
        [file, ..] if file.to_lowercase().ends_with(".ps1") && !file.contains([';', '|']) => {
            analyser.use_file(&path(file), FileAccess::Read);
            let content = analyser.content(&path(file), &Stream::Empty);
            let output = follow_powershell(analyser, &content);
            // The argument may also be a command that only ends in such a name.
            let command = if file.contains(' ') { &values::joined(rest) } else { "" };
            let more = powershell::run(analyser, command);
            analyser.concatenated(output, more)
        }
        _ => powershell::run(analyser, &values::joined(rest)),
    }
}

/// Analyses the text that PowerShell reads.
pub fn follow_powershell(analyser: &mut Analyser, content: &Stream) -> Stream {
    match content {
        Stream::Text(text) => powershell::run(analyser, text),
        _ => shells::follow(analyser, content),
    }
}

/// Whether this is cmd's `rmdir /s`, rather than the POSIX program that removes only empty folders.
pub fn is_cmd_rmdir(call: &ProgramCall) -> bool {
    call.program == "rmdir" && call.args.iter().any(|arg| in_list(arg, "/s /S"))
}

/// Whether the text starts with a name and has balanced quotes, so that it can be read as a POSIX
/// command.
fn is_plain(command: &str) -> bool {
    let starts_with_name =
        command.trim_start_matches([' ', '|', ';']).starts_with(char::is_alphabetic);
    starts_with_name
        && ['"', '\''].iter().all(|quote| command.matches(*quote).count().is_multiple_of(2))
}

fn is_switch(arg: &Arg) -> bool {
    arg.starts_with('-') || arg.starts_with('/') && arg.len() == 2
}

/// What follows `C:`.
fn drive(path: &str) -> Option<&str> {
    path.strip_prefix(|character: char| character.is_ascii_alphabetic())?.strip_prefix(':')
}

/// A Windows path as an argument with forward slashes. Its wildcards count even in quotes, because
/// Windows programs expand them themselves.
pub fn path(arg: &Arg) -> Arg {
    // Only Windows takes `//host` for another computer, as it does `\\host`.
    let text = if arg.starts_with(r"\\") { arg.text.clone() } else { arg.replace('\\', "/") };
    let text =
        drive(&text).filter(|_| !cfg!(windows)).map_or(text.clone(), |rest| format!("/{rest}"));
    Arg { glob: text.contains(['*', '?']), text }
}
