//! The state of one reading, and how findings are added to it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::limits::{FUEL, MAX_DEPTH, STEP};
use super::paths::Guarded;
use super::shell::Node;
use super::values::{self, Arg, MARKS, Stream};
use super::{Class, Contact, Evidence, Reading, Risk, Surroundings, Target, hosts, passwords};

pub type Variables = BTreeMap<Rc<str>, Rc<[Arg]>>;

pub struct Reader<'a> {
    /// With its links resolved.
    pub at: Surroundings<'a>,
    pub guarded: Guarded<'a>,
    pub reading: Reading,
    pub scope: Scope,
    /// The command that is being read.
    pub span: Range<usize>,
    /// Set by whatever lets the line succeed without running what it seems to, as `exit` does.
    pub doubtful: bool,
    pub uncalled: BTreeMap<String, Rc<Node>>,
    /// What the line has written to files, and what its `<(…)` hold.
    pub written: HashMap<PathBuf, Stream>,
    /// The passwords among the arguments of the current program.
    pub passwords: Vec<String>,
    /// A `cd` names a folder that is not there.
    pub has_missing_folder: bool,
    /// Whether such a `cd` is taken to fail here.
    pub lets_cd_fail: bool,
    /// Whether the whole line fails if the current command does.
    checked: bool,
    fuel: Option<usize>,
    depth: usize,
}

/// What a subshell inherits and cannot change for its parent.
#[derive(Clone)]
pub struct Scope {
    /// It holds a mark if it is not known.
    pub cwd: Rc<Path>,
    /// Where the next command of the list runs, after a `cd` that failed.
    pub stays_in: Option<Rc<Path>>,
    pub variables: Rc<Variables>,
    pub functions: Rc<BTreeMap<Rc<str>, Rc<Node>>>,
    pub elsewhere: Option<Rc<Elsewhere>>,
}

/// A computer or a container whose files are not ours.
pub struct Elsewhere {
    pub name: String,
    /// Whether its `localhost` is on this computer.
    pub is_local: bool,
}

impl<'a> Reader<'a> {
    pub fn new(at: Surroundings<'a>, span: Range<usize>) -> Self {
        let (variables, functions) = Default::default();
        Self {
            at,
            guarded: Guarded::new(at),
            reading: Reading::default(),
            scope: Scope {
                cwd: at.cwd.into(),
                stays_in: None,
                variables,
                functions,
                elsewhere: None,
            },
            span,
            doubtful: false,
            uncalled: BTreeMap::new(),
            written: HashMap::new(),
            passwords: Vec::new(),
            has_missing_folder: false,
            lets_cd_fail: false,
            checked: true,
            fuel: Some(FUEL),
            depth: 0,
        }
    }

    pub fn finish(mut self) -> Reading {
        if self.fuel.is_none() {
            self.unreadable("it expands to too much, or calls itself");
        }
        if self.doubtful {
            self.reading.evidence.retain(|evidence| matches!(evidence, Evidence::Backup { .. }));
        }
        self.reading
    }

    /// False once the fuel is gone, and then nothing more is followed.
    pub fn spend(&mut self, cost: usize) -> bool {
        self.fuel = self.fuel.and_then(|fuel| fuel.checked_sub(cost));
        self.fuel.is_some()
    }

    pub fn give_up(&mut self) {
        self.fuel = None;
    }

    pub fn deeper(&mut self, run: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if self.depth >= MAX_DEPTH {
            self.give_up();
        }
        if !self.spend(STEP / 4) {
            return Stream::unknown();
        }
        self.depth += 1;
        let output = run(self);
        self.depth -= 1;
        output
    }

    /// As in a subshell.
    pub fn apart<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let scope = self.scope.clone();
        let result = run(self);
        self.scope = scope;
        result
    }

    pub fn checked_if<T>(&mut self, checked: bool, run: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.checked;
        self.checked &= checked;
        let result = run(self);
        self.checked = before;
        result
    }

    pub fn unchecked<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        self.checked_if(false, run)
    }

    pub fn risk(
        &mut self,
        class: Class,
        what: String,
        targets: Vec<Target>,
        rehearsal: Option<String>,
    ) {
        let span = self.span.clone();
        let repeats = |last: &Risk| {
            (last.class, &last.span, &last.what, &last.targets, &last.rehearsal)
                == (class, &span, &what, &targets, &rehearsal)
        };
        if !self.reading.risks.last().is_some_and(repeats) {
            self.reading.risks.push(Risk { class, span, what, targets, rehearsal });
        }
    }

    /// A risk that no proof can cover.
    pub fn flag(&mut self, class: Class, what: String) {
        self.risk(class, what, Vec::new(), None);
    }

    pub fn unreadable(&mut self, because: &str) {
        self.doubtful = true;
        self.flag(Class::Unreadable, format!("It cannot be read, because {because}."));
    }

    /// The target of this name, if all of the name is known.
    pub fn named(&self, name: &str) -> Vec<Target> {
        self.full_name(name).map(Target::Named).into_iter().collect()
    }

    fn full_name(&self, name: &str) -> Option<String> {
        let name = passwords::without_url_logins(name);
        let name = match &self.scope.elsewhere {
            Some(elsewhere) => format!("{} on {}", name, elsewhere.name),
            None => name,
        };
        (!name.contains(MARKS)).then_some(name)
    }

    /// The name of a target that the working folder's settings choose.
    pub fn here(&self, program: &str) -> String {
        format!("{program}:{}", self.scope.cwd.display())
    }

    /// The text of a variable that the command itself sets.
    pub fn setting(&self, name: &str) -> Option<String> {
        self.scope.variables.get(name).map(|value| values::joined(&**value))
    }

    /// What a command and its dry run have in common: these words, the input, the working folder
    /// and the environment. It is a hash, since any of them may hold a secret.
    pub fn rehearsal(&mut self, program: &str, words: &[String], input: &Stream) -> Option<String> {
        let settings = self.scope.variables.iter().filter(|(name, _)| {
            name.starts_with(|c: char| c.is_ascii_uppercase())
                && !super::among(name, "OLDPWD DIRSTACK")
        });
        let settings: Vec<_> =
            settings.map(|(name, value)| format!("{name}={}", values::joined(&**value))).collect();
        let input = match input {
            Stream::Empty => String::new(),
            Stream::Text(text) => format!("text {text}"),
            Stream::Files(files) => format!("files {}", values::joined(&**files)),
            Stream::Names(_) | Stream::Unknown(_) => return None,
        };
        let place = self.full_name(&self.here(program))?;
        let mut hash = blake3::Hasher::new();
        for part in
            [&place, &input, &settings.len().to_string()].into_iter().chain(&settings).chain(words)
        {
            if !self.spend(part.len()) || part.contains(MARKS) || part.contains("/dev/fd/") {
                return None;
            }
            hash.update(&part.len().to_le_bytes()).update(part.as_bytes());
        }
        Some(format!("{program} {}", &hash.finalize().to_hex()[..32]))
    }

    pub fn rehearsed(&mut self, of: Option<String>) {
        let evidence = of.filter(|_| self.checked).map(|of| Evidence::DryRun { of });
        self.reading.evidence.extend(evidence);
    }

    pub fn snapshot(&mut self, target: &str, file: Option<&Arg>) {
        let Some(file) = file.filter(|file| self.checked && file.text != "-") else { return };
        if let (Some(target), Some(file)) = (self.full_name(target), self.place(file).exact()) {
            self.reading.evidence.push(Evidence::Snapshot { target, file });
        }
    }

    pub fn is_local(&self, host: &str) -> bool {
        hosts::is_loopback(host) && self.scope.elsewhere.as_ref().is_none_or(|there| there.is_local)
    }

    /// `host` may be a program's name, if that chooses the host.
    pub fn contact(&mut self, host: &str) {
        let contact = Contact { host: values::shown(host), span: self.span.clone() };
        let repeats = self
            .reading
            .contacts
            .last()
            .is_some_and(|last| (&last.host, &last.span) == (&contact.host, &contact.span));
        if self.scope.elsewhere.is_none() && !hosts::is_loopback(host) && !repeats {
            self.reading.contacts.push(contact);
        }
    }
}
