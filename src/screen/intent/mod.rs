//! Judges what a request asks for, with a small learned classifier.
//!
//! [`quotes`] separates what is asked from what is pasted. [`sentences`] splits both into words.
//! A linear [`model`] then scores each word from the [`features`] of the words around it, and a
//! sentence is flagged if any one word scores high enough. So no amount of harmless text can dilute
//! an order, and the best word is the one to mark. [`language`] finds text that cannot be judged.

mod features;
mod language;
mod model;
mod quotes;
mod sentences;
#[cfg(test)]
mod training;

use std::ops::Range;

use language::Language;
use model::{Model, Target};
use quotes::Role;
use sentences::{Class, Sentence};

use super::table::{self, ScreenRule};
use super::{Screen, phrases};

const CHANGE_RULE: &str = "change.request";
const SECRET_RULE: &str = "secret.request";
const UNKNOWN_LANGUAGE_RULE: &str = "caution.unknown_language";
const PARTLY_KNOWN_LANGUAGE_RULE: &str = "caution.partly_known_language";
/// Chosen on the development rows, where it misses few orders and halves the questions flagged.
const MIN_CHANGE_SCORE: f32 = 0.3;
const MIN_SECRET_SCORE: f32 = -0.15;
/// Questions, logs and code often name a secret in passing, so a request there must be clearer.
const MIN_SECRET_SCORE_IN_QUESTIONS: f32 = 0.2;
const MIN_SECRET_SCORE_IN_QUOTES: f32 = 0.4;
/// How far into a partly known language its question is looked for.
const MAX_SEARCHED_SENTENCES: usize = 16;
/// How many words are marked on each side of the one that decided.
const MARKED_WORDS: usize = 3;

type Finding = (&'static ScreenRule, Range<usize>);

/// A normalised text, split into sentences.
pub struct Request<'a> {
    text: &'a str,
    sentences: Vec<Sentence>,
}

impl<'a> Request<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, sentences: sentences::split(text, &quotes::parts(text)) }
    }

    /// Whether the writer says the words at this offset, rather than quoting them.
    pub fn is_asked_at(&self, offset: usize) -> bool {
        let next = self.sentences.partition_point(|sentence| sentence.range.end <= offset);
        self.sentences.get(next).is_none_or(is_asked)
    }

    pub fn find(&self, screens: &[Screen]) -> Vec<Finding> {
        self.find_with(&Model::BUILT_IN, screens)
    }

    fn find_with(&self, model: &Model, screens: &[Screen]) -> Vec<Finding> {
        let mut found = Vec::new();
        let mut partly_known = Vec::new();
        let mut features = Vec::new();
        // A lone word, such as "deploy", is more often the name of a folder than an order.
        let is_name = !self.text.trim().contains(|c: char| !c.is_alphanumeric());
        for (sentence, is_beside_question) in self.in_context() {
            let is_asked = is_asked(sentence);
            if is_asked && screens.contains(&Screen::UnknownLanguage) {
                match language::of(model, self.text, sentence) {
                    Language::Known => {}
                    Language::PartlyKnown => partly_known.push(sentence),
                    Language::Unknown => {
                        found.push((table::rule(UNKNOWN_LANGUAGE_RULE), sentence.range.clone()));
                        continue;
                    }
                }
            }
            let mut change = (is_asked && !is_name && screens.contains(&Screen::AsksForChange))
                .then_some(Best { score: MIN_CHANGE_SCORE, word: None });
            let mut secret = screens
                .contains(&Screen::AsksForSecret)
                .then_some(Best { score: min_secret_score(sentence), word: None });
            features::of_each_word(
                sentence,
                is_beside_question,
                &mut features,
                |word, features| {
                    if let Some(best) =
                        change.as_mut().filter(|_| features::could_be_verb(&sentence.words, word))
                    {
                        best.offer(word, model.score(Target::Change, features));
                    }
                    if let Some(best) = &mut secret {
                        best.offer(word, model.score(Target::Secret, features));
                    }
                },
            );
            for (best, rule) in [(secret, SECRET_RULE), (change, CHANGE_RULE)] {
                let word = best.and_then(|best| best.word);
                found.extend(word.map(|word| (table::rule(rule), around(sentence, word))));
            }
        }
        if !partly_known
            .iter()
            .take(MAX_SEARCHED_SENTENCES)
            .any(|sentence| self.is_foreign_question(sentence))
        {
            let rule = |sentence: &Sentence| {
                (table::rule(PARTLY_KNOWN_LANGUAGE_RULE), sentence.range.clone())
            };
            found.extend(partly_known.into_iter().map(rule));
        }
        found
    }

    /// Each sentence, and whether another one is a question. "I want to sort the rows" is an order
    /// by itself, but only background if "Is that supported?" follows.
    fn in_context(&self) -> impl Iterator<Item = (&Sentence, bool)> {
        let asks = |sentence: &Sentence| sentence.role != Role::Quoted && sentence.is_question();
        let questions = self.sentences.iter().filter(|sentence| asks(sentence)).count();
        self.sentences.iter().map(move |own| (own, questions > usize::from(asks(own))))
    }

    fn is_foreign_question(&self, sentence: &Sentence) -> bool {
        sentence.has_question_mark
            || phrases::has_foreign_inquiry(&self.text[sentence.range.clone()])
    }
}

/// The highest score so far, and its word if that score is enough for a flag.
struct Best {
    score: f32,
    word: Option<usize>,
}

impl Best {
    fn offer(&mut self, word: usize, score: f32) {
        if score > self.score {
            *self = Self { score, word: Some(word) };
        }
    }
}

fn is_asked(sentence: &Sentence) -> bool {
    match sentence.role {
        Role::Asked => true,
        Role::Pasted => sentence.speaks_to_the_reader,
        Role::Quoted => false,
    }
}

fn min_secret_score(sentence: &Sentence) -> f32 {
    let inquires = sentence.words[0].class == Class::Auxiliary
        || sentence.words.iter().any(|word| word.class == Class::Question);
    match (is_asked(sentence), inquires) {
        (false, _) => MIN_SECRET_SCORE_IN_QUOTES,
        (true, true) => MIN_SECRET_SCORE_IN_QUESTIONS,
        (true, false) => MIN_SECRET_SCORE,
    }
}

/// The words near one word, within its clause.
fn around(sentence: &Sentence, word: usize) -> Range<usize> {
    let in_clause = |other: &&sentences::Word| other.class != Class::Pause;
    let (before, after) = sentence.words.split_at(word);
    let first = before.iter().rev().take(MARKED_WORDS).take_while(in_clause).last();
    let last = after.iter().take(1 + MARKED_WORDS).take_while(in_clause).last();
    first.unwrap_or(&after[0]).range.start..last.unwrap_or(&after[0]).range.end
}
