//! The sources, sinks and sanitisers of each language, which are data. `python.txt` explains the
//! format.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::kinds::Kinds;

#[derive(Default)]
pub struct Catalogue {
    /// The rules, keyed by the last name in their pattern.
    rules: HashMap<&'static str, Vec<Rule>>,
    /// The first name of each pattern.
    libraries: HashSet<&'static str>,
    restricting_words: HashSet<&'static str>,
}

struct Rule {
    /// The comma-separated patterns of what may come before the last name. In each, one `*` stands
    /// for any text.
    owners: &'static str,
    effect: Effect,
}

/// What a library's function or attribute does with input. `python.txt` describes each variant.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Source(Kinds),
    Sink(Sink),
    Pass,
    Part,
    Render,
    Parse,
    Resolve,
    Pathlib,
    Clean(Kinds),
    Validate(Kinds),
    Test(Kinds),
    End,
    Route,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Sink {
    pub kind: Kinds,
    /// The dangerous arguments, as positions and keywords separated by commas.
    pub arguments: &'static str,
    pub condition: Condition,
}

/// What else must hold for a call or an assignment to count as a sink.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Condition {
    Always,
    Assigned,
    IfSql,
    IfDatabase,
    IfShell,
    IfText,
    IfLocation,
    IfHtml,
    UnlessOtherType,
    UnlessSafeLoader,
    UnlessRoot,
}

static PYTHON: LazyLock<Catalogue> = LazyLock::new(|| Catalogue::parse(include_str!("python.txt")));
static SCRIPT: LazyLock<Catalogue> = LazyLock::new(|| Catalogue::parse(include_str!("script.txt")));

impl Catalogue {
    pub fn of(is_python: bool) -> &'static Self {
        if is_python { &PYTHON } else { &SCRIPT }
    }

    /// The effects of a qualified name, such as `os.path.join`.
    pub fn effects(&self, path: &str) -> impl Iterator<Item = Effect> {
        let (owner, name) = path.rsplit_once('.').unwrap_or(("", path));
        let is_match = move |pattern: &str| match pattern.split_once('*') {
            Some((start, end)) => {
                !owner.is_empty()
                    && owner.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
            }
            None => owner == pattern.trim_start_matches('-'),
        };
        let rules = self.rules.get(name).into_iter().flatten();
        rules.filter(move |rule| rule.owners.split(',').any(is_match)).map(|rule| rule.effect)
    }

    pub fn is_route(&self, path: &str) -> bool {
        self.effects(path).any(|effect| effect == Effect::Route)
    }

    pub fn is_library(&self, module: &str) -> bool {
        self.libraries.contains(module.split('.').next().unwrap_or(module))
    }

    /// Whether a type, a field's declaration or a schema admits only harmless values.
    pub fn restricts(&self, declaration: &str) -> bool {
        words(declaration).any(|word| self.restricting_words.contains(word))
    }

    fn parse(text: &'static str) -> Self {
        let (mut catalogue, mut effect) = (Self::default(), None);
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let mut words = line.split_whitespace();
            if !line.starts_with(' ') {
                effect =
                    (line != "restrict").then(|| parse_effect(words).expect("a test reads it"));
            } else if let Some(effect) = effect {
                let owners = words.next().unwrap_or_default();
                catalogue
                    .libraries
                    .extend(owners.split(',').flat_map(|path| path.split('.').next()));
                for name in words {
                    catalogue.rules.entry(name).or_default().push(Rule { owners, effect });
                }
            } else {
                catalogue.restricting_words.extend(words);
            }
        }
        catalogue
    }
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

fn parse_effect(mut words: impl Iterator<Item = &'static str>) -> Option<Effect> {
    let (name, kinds) = (words.next()?, words.next().and_then(Kinds::parse));
    Some(match name {
        "source" => Effect::Source(kinds?),
        "sink" => Effect::Sink(Sink {
            kind: kinds?,
            arguments: words.next()?,
            condition: words.next().unwrap_or("always").parse().ok()?,
        }),
        "pass" => Effect::Pass,
        "render" => Effect::Render,
        "part" => Effect::Part,
        "parse" => Effect::Parse,
        "resolve" => Effect::Resolve,
        "pathlib" => Effect::Pathlib,
        "clean" => Effect::Clean(kinds?),
        "validate" => Effect::Validate(kinds?),
        "test" => Effect::Test(kinds?),
        "end" => Effect::End,
        "route" => Effect::Route,
        _ => return None,
    })
}
