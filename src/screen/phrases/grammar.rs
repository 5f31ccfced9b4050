//! Compiles the phrases of `rules.toml` and `words.toml`. The head of `words.toml` has the syntax.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::words::{CamelCase, SentenceKind, Words};
use crate::fold::Folded;
use crate::table;
use crate::table::ScreenRule;

pub static GRAMMAR: LazyLock<Grammar> = LazyLock::new(Grammar::load);

/// Indexes [`Grammar::terms`].
pub type TermId = u16;

#[derive(Default)]
pub struct Grammar {
    pub terms: Vec<Term>,
    pub rules: Vec<(&'static ScreenRule, TermId)>,
    /// Words that make a sentence in a partly known language a question.
    pub foreign_inquiry: TermId,
    /// The letters of every word, in one allocation.
    spellings: String,
    /// Sorted by spelling.
    lexicon: Vec<(Range<u32>, TermId)>,
}

pub enum Term {
    /// The term's words are in the lexicon.
    Listed,
    AnyOf(Box<[TermId]>),
    Sequence(Box<[PhraseStep]>),
    Anchor(Anchor),
    /// Any word in Latin letters that has no English suffix, and so could be an imperative.
    Stem,
}

/// A zero-width term, which matches between words.
#[derive(Clone, Copy)]
pub enum Anchor {
    ClauseEdge,
    Colon,
    WithinName,
    Anywhere,
    SentenceKind(SentenceKind),
}

#[derive(Clone, Copy)]
pub enum PhraseStep {
    Take(TermId),
    Optional(TermId),
    Repeat(TermId),
    Gap { letters: u32, avoiding: Option<TermId> },
    Not(Context, TermId),
    With(Context, TermId),
}

/// Where a condition looks for its term, relative to what has matched so far.
#[derive(Clone, Copy)]
pub enum Context {
    Before,
    After,
    EarlierInClause,
    Earlier,
    Later,
    Around,
    /// At the end of what has matched.
    Last,
    /// This context and the next also reach into neighbouring sentences.
    RecentlyBefore,
    SoonAfter,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Vocabulary {
    words: IndexMap<String, String>,
    phrases: IndexMap<String, Vec<String>>,
}

#[derive(Default)]
struct Compiler<'a> {
    grammar: Grammar,
    known: HashMap<&'a str, TermId>,
}

impl Grammar {
    /// The terms that list exactly these letters, or `None` if no word even starts with them.
    pub fn look_up<'a>(&'a self, letters: &'a str) -> Option<impl Iterator<Item = TermId> + 'a> {
        let first = self.lexicon.partition_point(|(word, _)| self.spelling(word) < letters);
        let from_here = self.lexicon[first..].iter().map(|(word, id)| (self.spelling(word), *id));
        from_here.clone().next().filter(|(word, _)| word.starts_with(letters))?;
        Some(from_here.take_while(move |(word, _)| *word == letters).map(|(_, id)| id))
    }

    fn spelling(&self, word: &Range<u32>) -> &str {
        &self.spellings[word.start as usize..word.end as usize]
    }

    fn load() -> Self {
        let vocabulary: Vocabulary =
            toml_edit::de::from_str(include_str!("../words.toml")).expect("tests read the words");
        let mut compiler = Compiler::default();
        for (name, term) in [
            ("edge", Term::Anchor(Anchor::ClauseEdge)),
            ("colon", Term::Anchor(Anchor::Colon)),
            ("joint", Term::Anchor(Anchor::WithinName)),
            ("asked", Term::Anchor(Anchor::SentenceKind(SentenceKind::Asked))),
            ("stated", Term::Anchor(Anchor::SentenceKind(SentenceKind::Stated))),
            ("here", Term::Anchor(Anchor::Anywhere)),
            ("stem", Term::Stem),
        ] {
            let id = compiler.add(term);
            compiler.known.insert(name, id);
        }
        for (name, list) in &vocabulary.words {
            let id = compiler.any_of(list.split_whitespace());
            compiler.known.insert(name, id);
        }
        for (name, phrases) in &vocabulary.phrases {
            let id = compiler.phrases(phrases);
            compiler.known.insert(name, id);
        }
        for rule in table::rules().iter().filter(|rule| !rule.phrases.is_empty()) {
            let id = compiler.phrases(&rule.phrases);
            compiler.grammar.rules.push((rule, id));
        }
        compiler.grammar.foreign_inquiry = compiler.term("@foreign_inquiry");
        let mut grammar = compiler.grammar;
        let mut lexicon = std::mem::take(&mut grammar.lexicon);
        lexicon.sort_unstable_by_key(|(word, _)| grammar.spelling(word));
        Self { lexicon, ..grammar }
    }
}

impl<'a> Compiler<'a> {
    fn phrases(&mut self, phrases: &'a [String]) -> TermId {
        let sequences = phrases.iter().map(|phrase| {
            let steps = phrase.split_whitespace().map(|step| self.step(step)).collect();
            self.add(Term::Sequence(steps))
        });
        let sequences = sequences.collect();
        self.add(Term::AnyOf(sequences))
    }

    fn step(&mut self, step: &'a str) -> PhraseStep {
        if let Some(condition) = step.strip_prefix('!') {
            let (side, term) = self.condition(condition);
            PhraseStep::Not(side, term)
        } else if let Some(condition) = step.strip_prefix('&') {
            let (side, term) = self.condition(condition);
            PhraseStep::With(side, term)
        } else if let Some(gap) = step.strip_prefix("..") {
            let (letters, avoiding) =
                gap.split_once('/').map_or((gap, None), |(n, avoided)| (n, Some(avoided)));
            let letters = letters.parse().expect("a gap has a length");
            PhraseStep::Gap { letters, avoiding: avoiding.map(|term| self.term(term)) }
        } else if let Some(term) = step.strip_suffix('?') {
            PhraseStep::Optional(self.term(term))
        } else if let Some(term) = step.strip_suffix('*') {
            PhraseStep::Repeat(self.term(term))
        } else {
            PhraseStep::Take(self.term(step))
        }
    }

    fn condition(&mut self, condition: &'a str) -> (Context, TermId) {
        let term = condition.trim_start_matches(['<', '>', '=', ',']);
        let side = match &condition[..condition.len() - term.len()] {
            "<" => Context::Before,
            ">" => Context::After,
            "<," => Context::EarlierInClause,
            "<<" => Context::Earlier,
            ">>" => Context::Later,
            "=" => Context::Last,
            "<>" => Context::Around,
            "<<<" => Context::RecentlyBefore,
            ">>>" => Context::SoonAfter,
            _ => panic!("{condition} has no known side"),
        };
        (side, self.term(term))
    }

    fn term(&mut self, alternatives: &'a str) -> TermId {
        if let Some(name) = alternatives.strip_prefix('@').filter(|name| !name.contains('|')) {
            return *self.known.get(name).unwrap_or_else(|| panic!("@{name} is not defined yet"));
        }
        self.any_of(alternatives.split('|'))
    }

    fn any_of(&mut self, alternatives: impl Iterator<Item = &'a str>) -> TermId {
        let listed = self.add(Term::Listed);
        let mut terms = vec![listed];
        for alternative in alternatives {
            match alternative.starts_with('@') {
                true => terms.push(self.term(alternative)),
                false => self.list(alternative, listed),
            }
        }
        if terms.len() == 1 { listed } else { self.add(Term::AnyOf(terms.into())) }
    }

    /// Adds a word of `term` to the lexicon. `stem(a,b)` adds both `stema` and `stemb`.
    fn list(&mut self, entry: &str, term: TermId) {
        if let Some((stem, rest)) = entry.split_once('(') {
            let (choices, rest) = rest.split_once(')').expect("brackets are closed");
            return choices
                .split(',')
                .for_each(|choice| self.list(&[stem, choice, rest].concat(), term));
        }
        debug_assert!(!entry.contains([')', ',', '|', '?', '*', '@']), "{entry} is not a word");
        let Grammar { spellings, lexicon, .. } = &mut self.grammar;
        let start = spellings.len() as u32;
        match entry.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-') {
            true => spellings.extend(entry.split('-')),
            false => {
                *spellings += &Words::new(Folded::plain(entry).as_str(), CamelCase::Ignored).letters
            }
        }
        lexicon.push((start..spellings.len() as u32, term));
    }

    fn add(&mut self, term: Term) -> TermId {
        self.grammar.terms.push(term);
        TermId::try_from(self.grammar.terms.len() - 1).expect("the table is small")
    }
}
