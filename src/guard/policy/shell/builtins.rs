//! The shell's own state, and the commands that change it.

use std::rc::Rc;

use drawbridge_platform::links::slashed;

use super::super::limits::{MAX_VARIABLES, STEP};
use super::super::options::Options;
use super::super::reader::{Reader, Scope, Variables};
use super::super::values::{self, Arg, Stream, UNKNOWN};
use super::super::{among, programs};
use super::tree::Node;

/// By custom, each of these variables holds the program of its name.
const NAMED_PROGRAMS: &str = "CC CXX MAKE CARGO PYTHON PIP NODE NPM GO JAVA BROWSER SUDO GIT \
    DOCKER KUBECTL";

impl Reader<'_> {
    /// Runs a function, a builtin or a program.
    pub(super) fn call(&mut self, words: &[Arg], input: &Stream, saved: Option<&Arg>) -> Stream {
        let Some((name, args)) = words.split_first() else { return Stream::Empty };
        if let Some(body) = self.scope.functions.get(name.text.as_str()).cloned() {
            self.uncalled.remove(&name.text);
            let before = self.scope.variables.clone();
            self.set("@", args.to_vec());
            let output = self.walk(&body, input);
            self.restore(["@"].into_iter(), &before);
            // It may be defined on one branch only, and then the program of that name runs.
            self.unchecked(|reader| programs::run(reader, words, input, saved));
            return output;
        }
        if let Some(alias) =
            self.scope.variables.get(format!("alias {}", name.text).as_str()).cloned()
        {
            self.apart(|reader| {
                reader.unset(&format!("alias {}", name.text));
                reader.set("@", args.to_vec());
                reader.script(&format!("{} \"$@\"", values::joined(&*alias)), input)
            });
        }
        programs::run(self, words, input, saved)
    }

    /// `None` if there is no such builtin.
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
                let here = Arg::new(slashed(&self.scope.cwd));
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
                self.doubtful = true;
                if let [action, _, ..] = operands().collect::<Vec<_>>()[..] {
                    self.apart(|reader| reader.script(action, &Stream::Empty));
                }
            }
            "read" | "mapfile" | "readarray" => {
                let options = Options::parse(args, "-d -n -N -p -u -i -a");
                let value = match input {
                    Stream::Names(names) => names.to_vec(),
                    Stream::Empty => vec![Arg::new(UNKNOWN)],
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
                self.doubtful |= name == "alias";
                let prefix = if name == "alias" { "alias " } else { "" };
                for (name, value) in args.iter().filter_map(|arg| arg.split_once('=')) {
                    self.set(&format!("{prefix}{name}"), vec![Arg::new(value)]);
                }
            }
            "exit" | "return" | "logout" | "hash" | "enable" | "break" | "continue" => {
                self.doubtful = true
            }
            "set" => {
                self.doubtful |= args
                    .iter()
                    .any(|arg| arg.contains('n') && arg.starts_with('-') || arg.text == "noexec")
            }
            ":" | "true" | "false" | "test" | "[" | "shopt" | "sleep" | "wait" => {}
            _ => return None,
        }
        Some(Stream::Empty)
    }

    pub fn variable(&self, name: &str) -> Option<Rc<[Arg]>> {
        let variables = &self.scope.variables;
        if let Ok(position @ 1..) = name.parse::<usize>() {
            return Some(variables.get("@")?.get(position - 1).cloned().into_iter().collect());
        }
        if let Some(value) = variables.get(if name == "*" { "@" } else { name }) {
            return Some(value.clone());
        }
        let in_home = |rest| slashed(&self.at.home.join(rest)).into_owned();
        let usual: String = match name {
            "HOME" | "USERPROFILE" => slashed(self.at.home).into(),
            "PWD" => slashed(&self.scope.cwd).into(),
            "USER" | "LOGNAME" => self.at.home.file_name()?.to_string_lossy().into(),
            "DRAWBRIDGE_HOME" => slashed(self.at.drawbridge).into(),
            "XDG_CONFIG_HOME" => in_home(".config"),
            "XDG_CACHE_HOME" => in_home(".cache"),
            "TMPDIR" | "TEMP" | "TMP" | "RUNNER_TEMP" => "/tmp".into(),
            "IFS" => " ".into(),
            "SHELL" | "BASH" => "sh".into(),
            "EDITOR" | "VISUAL" => "vi".into(),
            "PAGER" => "less".into(),
            _ if among(name, NAMED_PROGRAMS) => name.to_lowercase(),
            _ if among(name, "$ ! ? # 0 RANDOM UID PPID") => UNKNOWN.into(),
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
        // With these, a familiar name may run anything.
        self.doubtful |= among(name, "PATH BASH_ENV LD_PRELOAD");
        let variables = self.scope.variables.len();
        if variables >= MAX_VARIABLES {
            self.give_up();
        }
        if self.spend(name.len() + values::size(&value) + variables) {
            Rc::make_mut(&mut self.scope.variables).insert(name.into(), value.into());
        }
    }

    pub fn unset(&mut self, name: &str) {
        Rc::make_mut(&mut self.scope.variables).remove(name);
    }

    pub(super) fn restore<'n>(&mut self, names: impl Iterator<Item = &'n str>, before: &Variables) {
        for name in names {
            match before.get(name) {
                Some(value) => self.set(name, value.to_vec()),
                None => self.unset(name),
            }
        }
    }

    pub(super) fn define(&mut self, name: &str, body: &Rc<Node>) {
        if self.scope.functions.len() >= MAX_VARIABLES {
            self.give_up();
        }
        if self.spend(STEP + name.len()) {
            Rc::make_mut(&mut self.scope.functions).insert(name.into(), body.clone());
            self.uncalled.insert(name.into(), body.clone());
        }
    }

    /// Follows what may not run.
    pub(super) fn maybe(&mut self, run: impl FnOnce(&mut Self) -> Stream) -> Stream {
        let before = self.scope.clone();
        let output = run(self);
        self.forget_changes(&before);
        output
    }

    /// Whatever has had two values since `before` may have either.
    pub(super) fn forget_changes(&mut self, before: &Scope) {
        if self.scope.cwd != before.cwd {
            self.scope.cwd = std::path::Path::new(&UNKNOWN.to_string()).into();
        }
        if Rc::ptr_eq(&self.scope.variables, &before.variables) || !self.spend(STEP) {
            return;
        }
        for (name, old) in before.variables.iter() {
            if self.scope.variables.get(name).is_none_or(|new| !Rc::ptr_eq(new, old) && new != old)
            {
                self.set(name, vec![Arg::new(UNKNOWN)]);
            }
        }
    }
}
