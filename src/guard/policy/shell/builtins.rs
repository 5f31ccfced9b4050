//! The shell's own state, and the commands that change it.

use std::rc::Rc;

use drawbridge_platform::links::slashed;

use super::super::analyser::{Analyser, ShellState, Variables};
use super::super::limits::{MAX_VARIABLES, STEP_COST};
use super::super::options::ParsedOptions;
use super::super::values::{self, Arg, SECRET, Stream, UNKNOWN};
use super::super::{in_list, programs};
use super::branches;
use super::tree::ShellNode;

/// By convention, each of these variables names the program of the same name.
const NAMED_PROGRAMS: &str = "CC CXX MAKE CARGO PYTHON PIP NODE NPM GO JAVA BROWSER SUDO GIT \
    DOCKER KUBECTL";

impl Analyser<'_> {
    /// Runs a function, a builtin or a program.
    pub(super) fn call(
        &mut self,
        words: &[Arg],
        input: &Stream,
        stdout_file: Option<&Arg>,
    ) -> Stream {
        let Some((name, args)) = words.split_first() else { return Stream::Empty };
        if let Some(body) = self.shell.functions.get(name.text.as_str()).cloned() {
            self.uncalled_functions.remove(&name.text);
            let before = self.shell.variables.clone();
            self.set("@", args.to_vec());
            let output = self.walk(&body, input);
            self.restore(["@"].into_iter(), &before);
            // The function may be defined in only one branch, so also analyse the program of that
            // name.
            self.may_fail(|analyser| programs::run(analyser, words, input, stdout_file));
            return output;
        }
        if let Some(alias) =
            self.shell.variables.get(format!("alias {}", name.text).as_str()).cloned()
        {
            self.in_subshell(|analyser| {
                analyser.unset(&format!("alias {}", name.text));
                analyser.set("@", args.to_vec());
                analyser.script(&format!("{} \"$@\"", values::joined(&*alias)), input)
            });
        }
        programs::run(self, words, input, stdout_file)
    }

    /// Analyses a builtin, and returns what it prints. `None` if there is no such builtin.
    pub fn builtin(&mut self, name: &str, args: &[Arg], input: &Stream) -> Option<Stream> {
        let operands = || args.iter().filter(|arg| !arg.starts_with('-') || arg.text == "-");
        match name {
            "cd" | "pushd" | "chdir" => {
                let named = |name| self.variable(name).and_then(|value| value.first().cloned());
                let folder = match operands().next() {
                    Some(folder) if folder.text == "-" => named("OLDPWD"),
                    Some(folder) => Some(folder.clone()),
                    None => named("HOME"),
                };
                let here = Arg::new(slashed(&self.shell.cwd));
                if name == "pushd" {
                    let mut stack =
                        self.variable("DIRSTACK").map_or(Vec::new(), |all| all.to_vec());
                    stack.push(here.clone());
                    self.set("DIRSTACK", stack);
                }
                self.set("OLDPWD", vec![here]);
                self.change_folder(&folder.unwrap_or(Arg::new(UNKNOWN)));
            }
            "popd" => {
                let mut stack = self.variable("DIRSTACK").map_or(Vec::new(), |all| all.to_vec());
                self.enter(&stack.pop().unwrap_or(Arg::new(UNKNOWN)));
                self.set("DIRSTACK", stack);
            }
            "eval" => {
                return Some(self.script(
                    &values::joined(args.iter().skip_while(|arg| arg.text == "--")),
                    input,
                ));
            }
            "trap" => {
                self.may_fake_success = true;
                if let [action, _, ..] = operands().collect::<Vec<_>>()[..] {
                    self.in_subshell(|analyser| {
                        analyser.run_unordered(|analyser| analyser.script(action, &Stream::Empty))
                    });
                }
            }
            "read" | "mapfile" | "readarray" => {
                let options = ParsedOptions::parse(args, "-d -n -N -p -u -i -a");
                let value = match input {
                    Stream::Names(names) => names.to_vec(),
                    Stream::Empty => vec![Arg::new(UNKNOWN)],
                    Stream::Secret(_) => input.items(),
                    _ => vec![Arg::many()],
                };
                for name in options.operands.iter().chain(options.value("-a")) {
                    self.set(name, value.clone());
                }
            }
            "printf" if args.first().is_some_and(|first| first.text == "-v") => {
                self.set(args.get(1)?, vec![Arg::new(UNKNOWN)]);
            }
            "set"
                if args
                    .first()
                    .is_some_and(|first| first.text == "--" || !first.starts_with(['-', '+'])) =>
            {
                self.set("@", args[usize::from(args[0].text == "--")..].to_vec());
            }
            "shift" => match (self.variable("@"), args) {
                (Some(all), []) => self.set("@", all.iter().skip(1).cloned().collect()),
                _ => self.unset("@"),
            },
            "unset" => operands().for_each(|name| self.set(name, Vec::new())),
            "alias" | "export" | "declare" | "typeset" | "local" | "readonly" => {
                self.may_fake_success |= name == "alias";
                let prefix = if name == "alias" { "alias " } else { "" };
                for (name, value) in args.iter().filter_map(|arg| arg.split_once('=')) {
                    self.set(&format!("{prefix}{name}"), vec![Arg::new(value)]);
                }
                if args.iter().any(|arg| arg.starts_with(SECRET)) {
                    self.set_secret_variables();
                }
            }
            "exit" | "return" | "logout" | "hash" | "enable" | "break" | "continue" => {
                self.may_fake_success = true
            }
            "set" => {
                self.note_tracing(args);
                self.may_fake_success |= args
                    .iter()
                    .any(|arg| arg.contains('n') && arg.starts_with('-') || arg.text == "noexec")
            }
            "test" | "[" => self.test_result = branches::test_result(args),
            // With other options, a glob can match more files.
            "shopt" | "setopt" => self.changes.assume_any(),
            ":" | "true" | "false" | "sleep" | "wait" => {}
            _ => return None,
        }
        Some(Stream::Empty)
    }

    /// Follows `-x` and `+x`. With tracing on, a shell prints each command with its arguments.
    fn note_tracing(&mut self, flags: &[Arg]) {
        for flag in flags.iter().filter(|flag| flag.starts_with(['-', '+']) && flag.contains('x')) {
            self.shell.is_tracing = !flag.starts_with('+');
        }
    }

    /// The value that the line has given a variable, or else its usual value. `None` if it has
    /// neither.
    pub fn variable(&self, name: &str) -> Option<Rc<[Arg]>> {
        let variables = &self.shell.variables;
        if let Ok(position @ 1..) = name.parse::<usize>() {
            return Some(variables.get("@")?.get(position - 1).cloned().into_iter().collect());
        }
        if let Some(value) = variables.get(if name == "*" { "@" } else { name }) {
            return Some(value.clone());
        }
        let in_home = |rest| slashed(&self.context.home.join(rest)).into_owned();
        let usual: String = match name {
            "HOME" | "USERPROFILE" => slashed(self.context.home).into(),
            "PWD" => slashed(&self.shell.cwd).into(),
            "USER" | "LOGNAME" => self.context.home.file_name()?.to_string_lossy().into(),
            "DRAWBRIDGE_HOME" => slashed(self.context.data_folder).into(),
            "XDG_CONFIG_HOME" => in_home(".config"),
            "XDG_CACHE_HOME" => in_home(".cache"),
            "TMPDIR" | "TEMP" | "TMP" | "RUNNER_TEMP" => "/tmp".into(),
            "IFS" => " ".into(),
            "SHELL" | "BASH" => "sh".into(),
            "EDITOR" | "VISUAL" => "vi".into(),
            "PAGER" => "less".into(),
            _ if in_list(name, NAMED_PROGRAMS) => name.to_lowercase(),
            _ if in_list(name, "$ ! ? # 0 RANDOM UID PPID") => UNKNOWN.into(),
            _ => {
                let mut clients = drawbridge_clients::ALL.iter();
                in_home(
                    clients
                        .find(|client| client.files.folder_variable == Some(name))?
                        .files
                        .folder?,
                )
            }
        };
        Some([Arg::new(usual)].into())
    }

    pub fn set(&mut self, name: &str, value: Vec<Arg>) {
        // Once one of these variables is set, a familiar name may run anything.
        self.may_fake_success |= in_list(name, "PATH BASH_ENV LD_PRELOAD");
        if in_list(name, "CDPATH GLOBIGNORE IFS") {
            self.changes.assume_any();
        }
        let variables = self.shell.variables.len();
        if variables >= MAX_VARIABLES {
            self.exhaust_budget();
        }
        if self.spend(name.len() + values::size(&value) + variables) {
            Rc::make_mut(&mut self.shell.variables).insert(name.into(), value.into());
        }
    }

    pub fn unset(&mut self, name: &str) {
        Rc::make_mut(&mut self.shell.variables).remove(name);
    }

    pub(super) fn restore<'n>(&mut self, names: impl Iterator<Item = &'n str>, before: &Variables) {
        for name in names {
            match before.get(name) {
                Some(value) => self.set(name, value.to_vec()),
                None => self.unset(name),
            }
        }
    }

    pub(super) fn define(&mut self, name: &str, body: &Rc<ShellNode>) {
        if self.shell.functions.len() >= MAX_VARIABLES {
            self.exhaust_budget();
        }
        if self.spend(STEP_COST + name.len()) {
            Rc::make_mut(&mut self.shell.functions).insert(name.into(), body.clone());
            self.uncalled_functions.insert(name.into(), body.clone());
        }
    }

    /// Analyses a part that may or may not run.
    pub(super) fn run_conditionally(&mut self, run: impl FnOnce(&mut Self) -> Stream) -> Stream {
        let before = self.shell.clone();
        let output = run(self);
        self.forget_changes(&before);
        output
    }

    /// Marks everything that has changed since `before` as unknown, because it may have either
    /// value.
    pub(super) fn forget_changes(&mut self, before: &ShellState) {
        if self.shell.cwd != before.cwd {
            self.shell.cwd = std::path::Path::new(&UNKNOWN.to_string()).into();
        }
        if Rc::ptr_eq(&self.shell.variables, &before.variables) || !self.spend(STEP_COST) {
            return;
        }
        for (name, old) in before.variables.iter() {
            if self.shell.variables.get(name).is_none_or(|new| !Rc::ptr_eq(new, old) && new != old)
            {
                self.set(name, vec![Arg::new(UNKNOWN)]);
            }
        }
    }
}
