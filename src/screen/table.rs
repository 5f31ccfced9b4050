//! Loads the rules from the JSON that `build.rs` makes of `rules.toml`, whose header explains the
//! fields. No pattern is compiled until it is needed.

use std::sync::{LazyLock, OnceLock};

use indexmap::IndexMap;
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::Screen;

static TABLE: LazyLock<RuleTable> = LazyLock::new(|| {
    let RulesFile { rules: by_screen, parts, quotes, installers, values } =
        serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/rules.json")))
            .expect("tests read the table");
    let mut rules = Vec::new();
    for (screen, named) in by_screen {
        for (name, rule) in named {
            let id = format!("{}.{name}", screen.kind());
            rules.push(ScreenRule { index: rules.len(), id, screen, ..rule });
        }
    }
    RuleTable { rules, parts, quotes, installers, values }
});

struct RuleTable {
    rules: Vec<ScreenRule>,
    parts: IndexMap<String, String>,
    quotes: Quotes,
    installers: Installers,
    values: Values,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RulesFile {
    rules: IndexMap<Screen, IndexMap<String, ScreenRule>>,
    parts: IndexMap<String, String>,
    quotes: Quotes,
    installers: Installers,
    values: Values,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScreenRule {
    #[serde(skip)]
    pub(super) index: usize,
    #[serde(skip)]
    pub id: String,
    #[serde(skip, default = "holds_secret")]
    pub(super) screen: Screen,
    pub reason: String,

    #[serde(default)]
    pub(super) phrases: Vec<String>,

    #[serde(default)]
    pub(super) cues: Vec<String>,
    pub(super) before: Option<Pattern>,
    pub(super) then: Option<Pattern>,
    #[serde(default)]
    pub(super) from_cue: bool,
    pub(super) reach: Option<usize>,
    #[serde(default)]
    pub(super) judge: Judge,

    pub(super) path: Option<Pattern>,
    #[serde(default)]
    pub(super) places: String,
    pub(super) except: Option<Pattern>,
}

/// The test that a match must pass besides its pattern. The header of `rules.toml` describes each.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Judge {
    #[default]
    Format,
    Nothing,
    Key,
    Hash,
    Mixed,
    Password,
    Given,
    Token,
    Assigned,
    Mentioned,
    Element,
    Column,
    Statement,
    Manifest,
    Unread,
}

/// The patterns that tell a request's own words from what it quotes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Quotes {
    pub inquiry: Pattern,
    pub problem: Pattern,
    pub numbered: Pattern,
    pub list_marker: Pattern,
    pub heading: Pattern,
    pub section_of_quotes: Pattern,
    pub machine: Pattern,
    pub advice: Pattern,
    pub before_output: Pattern,
    pub before_requests: Pattern,
    pub before_inline_output: Pattern,
    pub to_the_reader: Pattern,
    pub after_named_tag: Pattern,
    pub secret_name: Pattern,
    pub harmless_name: Pattern,
}

/// The patterns that tell a tool's usual install line from any other download that is run.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Installers {
    pub simple: Pattern,
    pub known: Pattern,
    pub usual: Pattern,
    pub purpose: Pattern,
}

/// The word lists and patterns that tell a secret from its look-alikes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Values {
    pub password_names: WordList,
    pub token_names: WordList,
    pub key_kinds: WordList,
    pub not_a_pass: WordList,
    pub not_a_password: WordList,
    pub not_a_token: WordList,
    pub not_a_key: WordList,
    pub about_a_password: WordList,
    pub harmless_after: WordList,
    pub account_names: WordList,
    pub stock_words: WordList,
    pub usual_pairs: String,
    pub placeholder: Pattern,
    pub reference: Pattern,
    pub harmless: Pattern,
    pub code: Pattern,
    pub expression: Pattern,
    pub variable: Pattern,
    pub declaration: Pattern,
    pub type_name: Pattern,
    pub rest_of_statement: Pattern,
    pub minified: Pattern,
    pub symbol: Pattern,
    pub end_of_element: Pattern,
    pub before_secret_data: Pattern,
    pub pair: Pattern,
    pub not_stored: Pattern,
    pub setting: Pattern,
    pub public_setting: Pattern,
    pub checksummed_prefixes: WordList,
}

/// A regular expression over ASCII that ignores its own white space.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Pattern {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

/// A sorted word list. The words are so short that a hash set would be slower.
#[derive(Deserialize)]
#[serde(from = "String")]
pub(super) struct WordList(Vec<Box<[u8]>>);

pub(super) fn rules() -> &'static [ScreenRule] {
    &TABLE.rules
}

/// Looks up a rule that is applied by code, and not through a pattern. Panics for an unknown id.
pub(super) fn rule(id: &str) -> &'static ScreenRule {
    rules().iter().find(|rule| rule.id == id).expect("tests use each rule that the code names")
}

pub(super) fn values() -> &'static Values {
    &TABLE.values
}

pub(super) fn quotes() -> &'static Quotes {
    &TABLE.quotes
}

pub(super) fn installers() -> &'static Installers {
    &TABLE.installers
}

fn holds_secret() -> Screen {
    Screen::HoldsSecret
}

impl Judge {
    /// Whether the cue is part of a name, which decides how the value after it is judged.
    pub fn reads_name(self) -> bool {
        matches!(self, Self::Assigned | Self::Mentioned | Self::Element)
    }
}

impl Pattern {
    /// Matches from the start of a text.
    pub fn regex(&self) -> &Regex {
        self.compiled(r"\A", "")
    }

    /// Matches up to the end of a text. A pattern is only ever used in one of the two ways.
    pub fn regex_to_end(&self) -> &Regex {
        self.compiled("", r"\z")
    }

    fn compiled(&self, start: &str, end: &str) -> &Regex {
        self.compiled.get_or_init(|| {
            let source = TABLE.parts.iter().fold(self.source.clone(), |source, (name, part)| {
                source.replace(&format!("{{{name}}}"), part)
            });
            let mut builder = RegexBuilder::new(&format!("{start}(?:{source}){end}"));
            builder.unicode(false).ignore_whitespace(true).build().expect("tests compile each rule")
        })
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.regex().is_match(text)
    }
}

impl WordList {
    pub fn has(&self, word: &[u8]) -> bool {
        self.0.binary_search_by(|own| own.iter().cmp(word)).is_ok()
    }

    /// Whether `word` is listed or ends in a listed word, as `PGPASSWORD` does. A short listed word
    /// must match whole, or `bypass` would match `pass`.
    pub fn has_end_of(&self, word: &[u8]) -> bool {
        self.0.iter().any(|own| word.ends_with(own) && (own.len() > 4 || own.len() == word.len()))
    }
}

impl From<String> for WordList {
    fn from(list: String) -> Self {
        let mut words = Vec::from_iter(list.split_whitespace().map(|word| word.as_bytes().into()));
        words.sort_unstable();
        Self(words)
    }
}
