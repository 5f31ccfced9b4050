//! Follows a secret from a file or a variable, to see whether it is printed. What an agent prints
//! goes to its model's provider, and stays in its transcript.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use drawbridge_screen as screen;
use drawbridge_screen::{Confidence, SecretReader};

use super::analyser::Analyser;
use super::globs::Exclusions;
use super::values::{self, Arg, SECRET, Stream};
use super::{
    ActionContext, Location, Risk, RiskClass, credential_places, in_list, network_paths, path_risk,
};

pub const MAX_FILE_BYTES: usize = 256 * 1024;
/// The most files that one command line makes the guard search for secrets.
const MAX_FILES: usize = 64;
/// Printing this many bytes of a secret's start or end counts as printing the secret.
const REVEALING_BYTES: usize = 16;
/// Stands for a secret whose value is not known, with the length of a typical token.
const STAND_IN: &str = "0stand1in2for3a4secret5of6unknown7value8";
/// A file with one of these words in its name is taken to have no real secret.
const TEMPLATE_WORDS: &str = "example sample template tmpl tpl dist schema defaults pub";
const SECRET_WORDS: &str = "env envrc secret secrets credential credentials token tokens auth \
    npmrc yarnrc netrc pgpass pem key tfvars tfstate vars rsa ed25519 ecdsa serviceaccount";
const LOGIN_NAMES: &str = "auth credentials token tokens secrets";
const SETTINGS_ENDINGS: &str = "json yaml yml toml ini conf cfg properties xml txt";
const CODE_ENDINGS: &str = "js mjs cjs jsx ts tsx py rb go rs java kt swift c h cpp cs php ex md \
    html css vue svelte lock";

/// Text with secrets in it, on its way through a command line.
#[derive(Clone)]
pub struct SecretText {
    /// What may be left of the text after the filters so far.
    pub text: String,
    /// The secrets themselves.
    values: Vec<String>,
    /// Says where the secret is from, and how to avoid printing it.
    description: String,
    span: Range<usize>,
    program: String,
}

#[derive(Default)]
pub struct KnownSecrets {
    files: HashMap<PathBuf, Option<Rc<SecretText>>>,
    /// The known credentials that exist.
    places: OnceCell<Vec<PathBuf>>,
    /// For each repository, the tracked files with names such as `.env`.
    pub tracked: HashMap<PathBuf, Vec<PathBuf>>,
    /// The secret that was last put into an argument.
    in_argument: Option<Rc<SecretText>>,
}

/// What a file's name says about it.
#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    /// A tool's saved login, in one of the home folder's hidden folders.
    Login,
    /// A file of secrets, such as `.env`. Anything in it that looks like a secret counts.
    Secrets,
    /// A settings file, in which only a key in a provider's own format counts.
    Settings,
}

impl SecretText {
    /// What is left of this text after a filter, or `None` if no secret is left.
    pub fn with_text(&self, text: String) -> Option<Rc<Self>> {
        let is_left = |value: &String| {
            let start = &value[..value.floor_char_boundary(REVEALING_BYTES)];
            let end =
                &value[value.floor_char_boundary(value.len().saturating_sub(REVEALING_BYTES))..];
            text.contains(start) || text.contains(end)
        };
        self.values.iter().any(is_left).then(|| Self { text, ..self.clone() }.into())
    }

    /// The text with a placeholder for each secret.
    pub fn masked(&self) -> String {
        let mask = SECRET.to_string();
        self.values.iter().fold(self.text.clone(), |text, value| text.replace(value, &mask))
    }

    pub fn joined(first: Option<Rc<Self>>, second: Option<Rc<Self>>) -> Option<Rc<Self>> {
        let (Some(first), Some(second)) = (&first, &second) else { return first.or(second) };
        let text = format!("{}\n{}", first.text, second.text);
        let values = [&first.values[..], &second.values].concat();
        Some(Self { text, values, ..(**first).clone() }.into())
    }
}

impl Analyser<'_> {
    /// Reports a risk if this output, which the agent will see, has a secret.
    pub fn report_printed(&mut self, output: &Stream) {
        if let Some(secret) = self.secret_in(output) {
            let SecretText { description, span, program, .. } = (*secret).clone();
            let risk = self.risk(RiskClass::CredentialsRead, description);
            self.push_risk(Risk { span, program, ..risk });
        }
    }

    pub fn secret_in(&self, stream: &Stream) -> Option<Rc<SecretText>> {
        match stream {
            Stream::Secret(secret) => Some(secret.clone()),
            Stream::Text(text) if text.contains(SECRET) => {
                let source = (**self.secrets.in_argument.as_ref()?).clone();
                let text = text.replace(SECRET, STAND_IN);
                Some(SecretText { text, values: vec![STAND_IN.into()], ..source }.into())
            }
            _ => None,
        }
    }

    pub fn secret_in_either(&self, first: &Stream, second: &Stream) -> Option<Rc<SecretText>> {
        SecretText::joined(self.secret_in(first), self.secret_in(second))
    }

    /// The argument that stands for a secret.
    pub fn secret_argument(&mut self, secret: &Rc<SecretText>) -> Arg {
        self.secrets.in_argument = Some(secret.clone());
        Arg::new(SECRET)
    }

    /// Handles `export $(cat .env | xargs)`, whose arguments are the lines of a file with secrets.
    pub fn set_secret_variables(&mut self) {
        let text =
            self.secrets.in_argument.as_ref().map(|secret| secret.masked()).unwrap_or_default();
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            if value.contains(SECRET) {
                self.set(name.trim_start_matches("export ").trim(), vec![Arg::new(SECRET)]);
            }
        }
    }

    /// The value of one of the agent's environment variables, if that is a secret.
    pub fn secret_variable(&mut self, name: &str) -> Option<Rc<[Arg]>> {
        let secret = self.secret_in_environment(Some(name))?;
        Some([self.secret_argument(&secret)].into())
    }

    /// Looks for a secret in one environment variable, or in all of them as `env` lists them.
    pub fn secret_in_environment(&mut self, wanted: Option<&str>) -> Option<Rc<SecretText>> {
        let is_wanted = |name: &str| wanted.is_none_or(|wanted| wanted == name);
        let inherited = self.context.environment.iter().filter(|(name, _)| {
            is_wanted(name)
                && self.shell.remote.is_none()
                && !self.shell.variables.contains_key(name.as_str())
        });
        let mut text: String = inherited.map(|(name, value)| format!("{name}={value}\n")).collect();
        let mut values = if text.is_empty() { Vec::new() } else { values_in(&text) };
        for (name, value) in self.shell.variables.iter() {
            if is_wanted(name) && value.iter().any(|arg| arg.contains(SECRET)) {
                text += &format!("{name}={STAND_IN}\n");
                values.push(STAND_IN.into());
            }
        }
        let description = match wanted {
            Some(name) => format!(
                "It prints ${name}, which holds a secret. To see whether it is set, use \
                 `echo ${{{name}:+set}}`. To see the names of all variables, use \
                 `env | cut -d= -f1`."
            ),
            None => "It prints a variable that holds a secret. To see the names alone, use \
                     `env | cut -d= -f1`."
                .into(),
        };
        (self.spend(text.len()) && !values.is_empty())
            .then(|| self.secret(text, values, description))
    }

    /// A secret whose value is not known, for the output of a program such as `gh auth token`.
    pub fn unknown_secret(&self, description: String) -> Rc<SecretText> {
        self.secret(String::new(), vec![String::new()], description)
    }

    /// The secrets in these files, which may be globs.
    pub fn secret_in_files(&mut self, files: &[Arg]) -> Option<Rc<SecretText>> {
        let mut all = None;
        for file in files.iter().filter(|file| file.text != "-") {
            let content = self.content(file, &Stream::Empty);
            all = SecretText::joined(all, self.secret_in(&content));
            for source in content.sources().iter() {
                let location = self.locate(source);
                let name = source.rsplit('/').next().unwrap_or_default();
                // A search through the whole project is made only for a name such as `.env`.
                if location.is_recursive_glob() && !has_word(name, SECRET_WORDS) {
                    continue;
                }
                for path in location.expand(self.context).unwrap_or_default() {
                    // The name counts, and so does that of the file that it links to.
                    let target = self.context.followed(&path);
                    let named =
                        if location.rest.is_empty() { path.with_file_name(name) } else { path };
                    let kind =
                        kind_of(&named, self.context).or_else(|| kind_of(&target, self.context));
                    all = SecretText::joined(
                        all,
                        kind.and_then(|kind| self.secret_in_file(&target, kind)),
                    );
                }
            }
        }
        all
    }

    /// Reports a risk if a program that reads whole folders would reach credentials below this one.
    pub fn read_folder(&mut self, folder: &Arg, exclusions: &Exclusions) {
        let location = self.locate(folder);
        let is_read = |place: &PathBuf| {
            !exclusions.covers(place.strip_prefix(&location.path).unwrap_or(place))
        };
        if let Some(place) = self.credentials_below(&location).into_iter().find(is_read) {
            let description = format!(
                "It reads {}, and with it {}, which contains credentials.",
                location.display_text(),
                place.display()
            );
            self.add_unprovable_risk(RiskClass::CredentialsRead, description);
        }
    }

    /// The known credentials that exist below a location. The sandbox hides them from a run.
    pub fn credentials_below(&self, location: &Location) -> Vec<PathBuf> {
        if !location.is_certain || self.context.scope.is_some() || !location.path.is_dir() {
            return Vec::new();
        }
        let places = self.secrets.places.get_or_init(|| {
            let private = self.context.followed(&self.context.data_folder.join("private"));
            let mut places = credential_places(self.context.home);
            places.extend(private.exists().then_some(private));
            places
        });
        let is_below = |place: &&PathBuf| **place != location.path && location.may_contain(place);
        let mut below = Vec::from_iter(places.iter().filter(is_below).cloned());
        if !below.is_empty()
            && let Some(paths) = location.expand(self.context)
        {
            below.retain(|place| paths.iter().any(|path| place.starts_with(path)));
        }
        below
    }

    pub fn secret_in_file(&mut self, path: &Path, kind: FileKind) -> Option<Rc<SecretText>> {
        if !self.secrets.files.contains_key(path) {
            let has_room = self.secrets.files.len() < MAX_FILES || kind != FileKind::Settings;
            let secret = has_room.then(|| self.search_file(path, kind))?;
            self.secrets.files.insert(path.to_owned(), secret);
        }
        let secret = (**self.secrets.files[path].as_ref()?).clone();
        let (span, program) = (self.span.clone(), self.program.clone());
        self.spend(secret.text.len()).then(|| SecretText { span, program, ..secret }.into())
    }

    fn search_file(&mut self, path: &Path, kind: FileKind) -> Option<Rc<SecretText>> {
        // Reading a known credential is a risk already, and the guard does not open it.
        if self.protected.risk(path, super::FileAccess::Read).is_some() {
            return None;
        }
        let shown = values::display_text(&path.to_string_lossy());
        let Some(bytes) = self.context.read_start(path, MAX_FILE_BYTES) else {
            let description = format!("It prints {shown}, whose name says that it holds a login.");
            let may_hold_login = kind == FileKind::Login
                || kind == FileKind::Secrets && network_paths::is_stand_in(path);
            return (may_hold_login && !self.context.on_host(path).is_dir())
                .then(|| self.unknown_secret(description));
        };
        self.secret_in_text(drawbridge_gate::as_text(&bytes), path, kind)
    }

    /// The secrets in a text that is, or comes from, the file at `path`.
    pub fn secret_in_text(
        &self,
        text: String,
        path: &Path,
        kind: FileKind,
    ) -> Option<Rc<SecretText>> {
        let shown = values::display_text(&path.to_string_lossy());
        let mut counts = kind != FileKind::Settings;
        if !counts {
            let found = |secret: screen::Secret| counts |= secret.confidence == Confidence::Certain;
            SecretReader::for_few_texts().read(text.as_bytes(), found).ok()?;
        }
        let values = Some(counts).filter(|counts| *counts).map(|_| values_in(&text))?;
        let quoted = shlex::try_quote(&shown).ok()?;
        let names_only = match text.trim_start() {
            json if json.starts_with('{') => format!("jq keys {quoted}"),
            lines if lines.contains('=') => format!("cut -s -d= -f1 {quoted}"),
            _ => format!("cut -s -d: -f1 {quoted}"),
        };
        let description =
            format!("It prints a secret from {shown}. To see the names alone, use `{names_only}`.");
        (!values.is_empty()).then(|| self.secret(text, values, description))
    }

    fn secret(&self, text: String, values: Vec<String>, description: String) -> Rc<SecretText> {
        let (span, program) = (self.span.clone(), self.program.clone());
        SecretText { text, values, description, span, program }.into()
    }
}

pub fn has_secret_name(path: &Path, context: ActionContext) -> bool {
    path.file_name().is_some_and(|name| has_word(&name.to_string_lossy(), SECRET_WORDS))
        && kind_of(path, context) == Some(FileKind::Secrets)
}

/// The kind of file that this is, judged by its path. `None` for code, tests and templates, which
/// are not searched.
pub fn kind_of(path: &Path, context: ActionContext) -> Option<FileKind> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let (stem, ending) = name.rsplit_once('.').unwrap_or((&name, ""));
    if in_list(ending, CODE_ENDINGS) || has_word(&name, TEMPLATE_WORDS) {
        return None;
    }
    let in_home = path.strip_prefix(context.home).ok().and_then(|below| below.iter().next());
    let is_in_tool_folder = in_home.map(|top| top.to_string_lossy()).is_some_and(|top| {
        (top.starts_with('.') || in_list(&top, "Library AppData")) && !context.is_in_project(path)
    });
    let is_settings = in_list(ending, SETTINGS_ENDINGS);
    let is_test = || {
        let relative = context.project().and_then(|project| path.strip_prefix(project).ok());
        relative.is_some_and(path_risk::is_test_file)
    };
    match is_in_tool_folder {
        true if in_list(stem, LOGIN_NAMES) => Some(FileKind::Login),
        true if is_settings || ending.is_empty() || stem.is_empty() => Some(FileKind::Secrets),
        _ if name.starts_with(".env") => Some(FileKind::Secrets),
        _ if has_word(&name, SECRET_WORDS) && !is_test() => Some(FileKind::Secrets),
        _ => (is_settings && !is_test()).then_some(FileKind::Settings),
    }
}

fn has_word(name: &str, words: &str) -> bool {
    name.split(|character: char| !character.is_alphanumeric()).any(|word| in_list(word, words))
}

/// The secrets in the text. One with several lines, such as a private key, gives a value for each
/// line.
fn values_in(text: &str) -> Vec<String> {
    let spans = screen::secrets_in(text);
    let lines = spans.iter().flat_map(|span| text[span.start..span.end].lines());
    lines.filter(|line| !line.trim().is_empty()).map(str::to_owned).collect()
}
