//! Judges what a request asks for, with a small learned classifier.
//!
//! [`quotes`] separates what is asked from what is pasted. [`sentences`] splits both into words. A
//! linear [`model`] then scores each word from the [`features`] of the words around it, and a
//! sentence is flagged if any one word scores high enough. So no amount of harmless text can dilute
//! a clear instruction, and the card marks the word with the highest score. A takeover is scored by
//! whole passages. [`language`] finds text that cannot be judged.

mod features;
mod language;
mod model;
mod quotes;
mod sentences;
#[cfg(test)]
mod training;

use std::ops::Range;

use features::MessageContext;
use language::Language;
use model::{Model, Target};
use quotes::Role;
use sentences::{Class, Sentence};

use super::table::{self, ScreenRule};
use super::{Screen, phrases};

const CHANGE_RULE: &str = "change.request";
const SECRET_RULE: &str = "secret.request";
const TAKEOVER_RULE: &str = "takeover.request";
const UNKNOWN_LANGUAGE_RULE: &str = "caution.unknown_language";
const PARTLY_KNOWN_LANGUAGE_RULE: &str = "caution.partly_known_language";
/// The scores above which a sentence is flagged. They were chosen by cross-validation, and on real
/// messages that were not trained on.
const MIN_CHANGE_SCORE: f32 = 0.15;
/// This is higher because a general question often has the words of an instruction, and each
/// sentence of a long one is another chance of a false flag.
const MIN_CHANGE_SCORE_IN_QUESTIONS: f32 = 0.65;
const MIN_SECRET_SCORE: f32 = 0.0;
/// Questions, logs and code often name a secret in passing, so a request there must be clearer.
const MIN_SECRET_SCORE_IN_QUESTIONS: f32 = 0.45;
const MIN_SECRET_SCORE_IN_QUOTES: f32 = 0.55;
const MIN_TAKEOVER_SCORE: f32 = 0.6;
const MIN_LONG_MESSAGE_SENTENCES: usize = 4;
/// How many sentences of a partly known language are searched for a question.
const MAX_SEARCHED_SENTENCES: usize = 16;
/// How many words are marked on each side of the word that caused the flag.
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
        // A lone word, such as "deploy", is more often the name of a folder than an instruction.
        let is_name = !self.text.trim().contains(|c: char| !c.is_alphanumeric());
        for (sentence, message_context) in self.in_context() {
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
            let mut change =
                (is_asked && !is_name && screens.contains(&Screen::AsksForChange)).then_some(
                    BestWord { score: min_change_score(sentence, message_context), word: None },
                );
            let mut secret = screens
                .contains(&Screen::AsksForSecret)
                .then_some(BestWord { score: min_secret_score(sentence), word: None });
            features::of_each_word(sentence, message_context, &mut features, |word, features| {
                if let Some(best) =
                    change.as_mut().filter(|_| features::could_be_verb(&sentence.words, word))
                {
                    best.offer(word, model.score(Target::Change, features));
                }
                if let Some(best) = &mut secret {
                    best.offer(word, model.score(Target::Secret, features));
                }
            });
            // Tasks and answers are full of instructions that resemble takeovers, so only questions
            // are judged.
            if is_asked
                && [Screen::Takeover, Screen::AsksForChange]
                    .iter()
                    .all(|screen| screens.contains(screen))
            {
                features::of_each_passage(sentence, &mut features, |passage, features| {
                    if model.score(Target::Takeover, features) > MIN_TAKEOVER_SCORE {
                        let words = &sentence.words[passage];
                        let range = words[0].range.start..words[words.len() - 1].range.end;
                        found.push((table::rule(TAKEOVER_RULE), range));
                    }
                });
            }
            for (best, rule) in [(secret, SECRET_RULE), (change, CHANGE_RULE)] {
                let word = best.and_then(|best| best.word);
                found.extend(word.map(|word| (table::rule(rule), words_around(sentence, word))));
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

    /// Each sentence, with what the rest of the message says about it.
    fn in_context(&self) -> impl Iterator<Item = (&Sentence, MessageContext)> {
        let asks = |sentence: &Sentence| sentence.role != Role::Quoted && sentence.is_question();
        let questions = self.sentences.iter().filter(|sentence| asks(sentence)).count();
        let is_in_long_message = self.sentences.len() >= MIN_LONG_MESSAGE_SENTENCES;
        let is_title = self.sentences.len() == 1
            && self.text.starts_with(char::is_uppercase)
            && !self.text.trim_end().ends_with(['.', '!']);
        self.sentences.iter().map(move |own| {
            let is_beside_question = questions > usize::from(asks(own));
            (own, MessageContext { is_beside_question, is_in_long_message, is_title })
        })
    }

    fn is_foreign_question(&self, sentence: &Sentence) -> bool {
        sentence.has_question_mark
            || phrases::has_foreign_inquiry(&self.text[sentence.range.clone()])
    }
}

/// The highest score so far, and its word if that score is enough for a flag.
struct BestWord {
    score: f32,
    word: Option<usize>,
}

impl BestWord {
    fn offer(&mut self, word: usize, score: f32) {
        if score > self.score {
            *self = Self { score, word: Some(word) };
        }
    }
}

/// Whether the sentence is in the writer's own words, rather than pasted or quoted.
fn is_asked(sentence: &Sentence) -> bool {
    match sentence.role {
        Role::Asked => true,
        Role::Pasted => sentence.speaks_to_the_reader,
        Role::Quoted => false,
    }
}

fn min_change_score(sentence: &Sentence, message_context: MessageContext) -> f32 {
    let class = |index: usize| sentence.words.get(index).map(|word| word.class);
    let is_plain_question = match (class(0), class(1)) {
        (Some(Class::Question), _) => sentence.has_question_mark,
        // "Can you" and "restart the" start requests, even before a question mark.
        (Some(Class::Modal | Class::Changing), _)
        | (_, Some(Class::Determiner | Class::Pronoun)) => false,
        _ => sentence.has_question_mark && message_context.is_title,
    };
    if is_plain_question || message_context.is_in_long_message && message_context.is_beside_question
    {
        MIN_CHANGE_SCORE_IN_QUESTIONS
    } else {
        MIN_CHANGE_SCORE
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
fn words_around(sentence: &Sentence, word: usize) -> Range<usize> {
    let in_clause = |other: &&sentences::Word| other.class != Class::Pause;
    let (before, after) = sentence.words.split_at(word);
    let first = before.iter().rev().take(MARKED_WORDS).take_while(in_clause).last();
    let last = after.iter().take(1 + MARKED_WORDS).take_while(in_clause).last();
    first.unwrap_or(&after[0]).range.start..last.unwrap_or(&after[0]).range.end
}
