//! Shell commands built from strings.

use super::{Call, Certainty, Fault, Rule};
use crate::tree::faults::expressions::SHELL_OPTIONS;
use crate::tree::faults::kinds::Family;
use crate::tree::faults::value::{ITEM_END, Taint, Value};
use crate::tree::faults::walk::values;

static RULE: Rule = Rule {
    id: "code.shell",
    cwe: 78,
    python: "Pass a list and use no shell: subprocess.run([\"program\", argument], check=True). If \
        a shell is needed, wrap each value in shlex.quote().",
    script: "Pass an array and use no shell: execFile(\"program\", [argument]), or spawn without \
        the `shell` option.",
    rust: "Run the program itself: Command::new(\"program\").arg(value). If a shell is needed, keep \
        its script constant, pass values as further arguments, and use them as \"$1\".",
    go: "Run the program itself, with each value as an argument: exec.Command(\"program\", value).",
};

const SHELLS: [&str; 8] = ["sh", "bash", "zsh", "dash", "ksh", "cmd", "powershell", "pwsh"];

pub fn of_call(call: &Call) -> Option<Fault> {
    match (call.family, call.owner, call.name) {
        (Family::Python, "os", "system" | "popen")
        | (Family::Python, "subprocess" | "commands", "getoutput" | "getstatusoutput")
        | (Family::Python, "asyncio" | "asyncio.subprocess", "create_subprocess_shell")
        | (Family::Script, "child_process" | "shelljs", "exec" | "execSync")
        | (Family::Script, "", "execSync") => {
            let script = call.first().filter(|_| !call.path.starts_with('.'))?;
            of_script(&format!("`{}`", call.path), script.taint, script.as_part())
        }
        (
            Family::Python,
            "subprocess",
            "run" | "call" | "check_call" | "check_output" | "Popen",
        ) => {
            let command = call.positional(0).or(call.keyword("args"))?;
            if !call.keyword("shell").is_some_and(Value::is_true) {
                return of_program(command);
            }
            // If the command is a list, only its first item is the script.
            let command = if command.is_list() { &command.clone().checked() } else { command };
            of_script(
                &format!("`{}` with `shell=True`", call.path),
                command.taint,
                command.as_part(),
            )
        }
        (Family::Script, "child_process", "spawn" | "spawnSync" | "execFile" | "execFileSync") => {
            let arguments = call.positional(1).filter(|value| value.path() != SHELL_OPTIONS);
            let command = Value::list(call.first()).plus(arguments.unwrap_or(&Value::literal("")));
            if !values(call.arguments).any(|value| value.path() == SHELL_OPTIONS) {
                return of_program(&command);
            }
            let script = command.skeleton().replace(ITEM_END, " ");
            of_script(&format!("`{}` with `shell`", call.path), command.taint, &script)
        }
        (Family::Go, "exec", "Command" | "CommandContext") => {
            let context = usize::from(call.name == "CommandContext");
            of_program(&Value::list(values(call.arguments).skip(context)))
        }
        _ => None,
    }
}

/// Checks a program and its arguments, which may have the form `sh -c SCRIPT`.
pub fn of_program(command: &Value) -> Option<Fault> {
    let mut words = command.skeleton().split(ITEM_END);
    let program = words.next()?.rsplit(['/', '\\']).next()?.trim_end_matches(".exe");
    let shell = SHELLS.iter().find(|shell| shell.eq_ignore_ascii_case(program))?;
    words.find(|word| matches!(*word, "-c" | "-lc" | "-ec" | "-ic" | "/c" | "/C" | "-Command"))?;
    let script = words.next()?;
    of_script(&format!("`{shell}`"), Taint::of_skeleton(script), script)
}

fn of_script(api: &str, taint: Taint, skeleton: &str) -> Option<Fault> {
    // Whoever chooses the program gains nothing by injecting another.
    let (program, arguments) = skeleton.trim_start().split_once(' ').unwrap_or((skeleton, ""));
    let is_spliced = Taint::of_skeleton(program) < Taint::Unknown
        && Taint::of_skeleton(arguments) == Taint::Unknown;
    let (certainty, what) = match taint {
        Taint::Fixed => return None,
        Taint::Input => (Certainty::Certain, "holds outside input"),
        _ if is_spliced => (Certainty::Certain, "has an unquoted value spliced into it"),
        _ => (Certainty::Possible, "is not constant"),
    };
    RULE.fault(certainty, format!("{api} runs a shell command that {what}."))
}
