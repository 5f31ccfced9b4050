//! Turns words into arguments.

use std::rc::Rc;

use drawbridge_platform::links::slashed;

use super::super::analyser::Analyser;
use super::super::limits::WORD_COST;
use super::super::values::{self, Arg, Stream, UNKNOWN, UNSET};
use super::braces::{self, Atom};
use super::tree::ShellNode;
use super::words::{ParameterForm, Word, WordPart};

/// The arguments that one word has expanded to so far.
#[derive(Default)]
struct Fields {
    done: Vec<Arg>,
    /// The argument that is still being built.
    open: Option<Arg>,
}

impl Analyser<'_> {
    pub(super) fn expand(&mut self, word: &Word, input: &Stream) -> Vec<Arg> {
        let Some(words) = braces::expand(braces::atoms(&word.parts), |cost| self.spend(cost))
        else {
            self.exhaust_budget();
            return Vec::new();
        };
        words.iter().flat_map(|atoms| self.fields(atoms, true, input)).collect()
    }

    /// The value of an assignment, which is not split at spaces.
    pub(super) fn assigned(&mut self, word: &Word, input: &Stream) -> Vec<Arg> {
        let atoms = braces::atoms(&word.parts);
        let equals = atoms.iter().position(|atom| matches!(atom, Atom::Bare('='))).unwrap_or(0);
        self.fields(&atoms[..equals], false, input);
        self.fields(atoms.get(equals + 1..).unwrap_or_default(), false, input)
    }

    /// The text of a heredoc or a here-string.
    pub(super) fn expand_text(&mut self, word: &Word, input: &Stream) -> String {
        values::joined(&self.fields(&braces::atoms(&word.parts), false, input))
    }

    fn fields(&mut self, atoms: &[Atom], split: bool, input: &Stream) -> Vec<Arg> {
        let mut fields = Fields::default();
        let mut rest = atoms;
        self.spend(atoms.len() + WORD_COST);
        while let [atom, after @ ..] = rest {
            let starts = rest.len() == atoms.len() || fields.follows_name();
            rest = after;
            match atom {
                Atom::Bare('~') if starts => {
                    let user = rest.iter().map_while(|atom| match atom {
                        Atom::Bare(character) if *character != '/' => Some(*character),
                        _ => None,
                    });
                    let user: String = user.collect();
                    rest = &rest[user.chars().count()..];
                    fields.push(&self.tilde(&user), false);
                }
                Atom::Bare(character) => {
                    let closes =
                        *character == ']' && fields.open.as_ref().is_some_and(|arg| arg.len() > 1);
                    fields.push(
                        character.encode_utf8(&mut [0; 4]),
                        closes || "*?(".contains(*character),
                    );
                }
                Atom::Other(part) => self.part(part, split, input, &mut fields),
            }
        }
        fields.close();
        fields.done
    }

    fn part(&mut self, part: &WordPart, split: bool, input: &Stream, fields: &mut Fields) {
        let (values, quoted): (Rc<[Arg]>, bool) = match part {
            WordPart::Bare(text) | WordPart::Quoted(text) => ([Arg::new(text)].into(), true),
            WordPart::Variable { name, form, quoted } => {
                let value = self.variable(name).or_else(|| self.secret_variable(name));
                let is_set =
                    value.as_ref().is_some_and(|value| value.iter().any(|arg| !arg.is_empty()));
                let other = match form {
                    ParameterForm::Plain => vec![Arg::new(UNSET)],
                    ParameterForm::Default(parts) => {
                        self.fields(&braces::atoms(parts), false, input)
                    }
                    ParameterForm::Required(parts) => {
                        self.fields(&braces::atoms(parts), false, input);
                        vec![Arg::new(UNKNOWN)]
                    }
                };
                let value = value.filter(|_| is_set || matches!(form, ParameterForm::Plain));
                (value.unwrap_or_else(|| other.into()), *quoted)
            }
            WordPart::Command { script, quoted } => match self.substitute(script, input) {
                Stream::Text(text) => ([Arg::new(text.trim_end_matches('\n'))].into(), *quoted),
                // The names need not be relative to the working folder, as after `ls other`.
                Stream::Names(names) => {
                    self.changes.assume_any();
                    (names, true)
                }
                Stream::Secret(secret) => {
                    let many = Stream::Secret(secret.clone()).items();
                    let one = self.secret_argument(&secret);
                    (if *quoted || !split { [one].into() } else { many.into() }, true)
                }
                _ if *quoted || !split => ([Arg::new(UNKNOWN)].into(), true),
                // A substitution is likely to be a list only if it is a whole argument.
                _ if fields.open.is_some() => ([Arg::new(UNKNOWN)].into(), true),
                _ => ([Arg::many()].into(), true),
            },
            WordPart::Process(script) => {
                let output = self.substitute(script, input);
                ([self.pipe(output)].into(), true)
            }
            WordPart::Computed(parts) => {
                self.fields(&braces::atoms(parts), false, input);
                ([Arg::new(UNKNOWN)].into(), true)
            }
            WordPart::Array(words) => {
                (words.iter().flat_map(|word| self.expand(word, input)).collect(), true)
            }
        };
        if !self.spend(values::size(&values)) {
            return;
        }
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                fields.close();
            }
            if quoted || !split {
                fields.push(value, value.glob);
                continue;
            }
            for (index, part) in value.split([' ', '\t', '\n']).enumerate() {
                if index > 0 && self.spend(WORD_COST) {
                    fields.close();
                }
                if !part.is_empty() {
                    fields.push(part, value.glob || part.contains(['*', '?']));
                }
            }
        }
    }

    fn substitute(&mut self, script: &ShellNode, input: &Stream) -> Stream {
        self.in_subshell(|analyser| analyser.may_fail(|analyser| analyser.walk(script, input)))
    }

    fn tilde(&self, user: &str) -> String {
        let named =
            |name| self.variable(name).map_or(UNKNOWN.into(), |value| values::joined(&*value));
        match user {
            "" => named("HOME"),
            "+" => named("PWD"),
            "-" => named("OLDPWD"),
            "root" => "/root".into(),
            _ if self.context.home.ends_with(user) => slashed(self.context.home).into(),
            _ if user.starts_with(char::is_alphabetic)
                && user.chars().all(char::is_alphanumeric) =>
            {
                format!("/home/{user}")
            }
            _ => format!("~{user}"),
        }
    }
}

impl Fields {
    fn push(&mut self, text: &str, glob: bool) {
        let arg = self.open.get_or_insert_default();
        arg.text.push_str(text);
        arg.glob |= glob;
    }

    fn close(&mut self) {
        self.done.extend(self.open.take());
    }

    /// Whether the text so far is `NAME=`, after which `~` is expanded, as in `of=~/disk`.
    fn follows_name(&self) -> bool {
        let name = self.open.as_ref().and_then(|arg| arg.strip_suffix('='));
        name.is_some_and(|name| {
            name.len() < 64
                && name.chars().all(|character| character.is_alphanumeric() || character == '_')
        })
    }
}
