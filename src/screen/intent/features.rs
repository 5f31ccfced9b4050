//! What the classifier sees of a word: its neighbours, their classes, and how its sentence starts
//! and ends. After changing anything here, run `tests/train`.

use std::ops::Range;

use super::model::{Feature, hash};
use super::sentences::{Class, Sentence, Word};

/// How many words on each side count regardless of their order.
const NEARBY_AFTER_VERB: usize = 7;
const NEARBY_AROUND_SECRET: usize = 12;
/// How far before a verb a word such as "want" makes it a wish.
const MAX_WISH_WORDS: usize = 4;
const PASSAGE_WORDS: usize = 14;
/// Stands for the word and the class of a place outside the sentence.
const EDGE: u32 = 0;

/// What the rest of the message says about a sentence.
#[derive(Clone, Copy)]
pub struct MessageContext {
    /// Another sentence of the message is a question. "I want to sort the rows" is an instruction
    /// by itself, but only background if "Is that supported?" follows.
    pub is_beside_question: bool,
    /// The message has many sentences, as a report of a problem does.
    pub is_in_long_message: bool,
    /// The message is one line with a capital and no full stop, as in "Sort a list in Python".
    pub is_title: bool,
}

/// What came earlier in the sentence.
#[derive(Default)]
struct Earlier {
    /// The index of the current clause's first word.
    clause_start: usize,
    question_word_in_clause: bool,
    question_word: bool,
    condition_in_clause: bool,
    /// A hash of the classes of the latest "I", "we", "you" or "please", and of the word before it.
    person: u32,
    verb_class: u32,
    negation_in_clause: bool,
    /// The last word such as "want" or "should".
    wish: u32,
    /// The class of the sentence's first verb, with that of the word before it.
    first_verb: u32,
}

/// Calls `judge` with the index and the features of each word. `features` is only a buffer.
pub fn of_each_word(
    sentence: &Sentence,
    message_context: MessageContext,
    features: &mut Vec<Feature>,
    mut judge: impl FnMut(usize, &[Feature]),
) {
    let words = &sentence.words;
    let mut earlier = Earlier::default();
    for (index, word) in words.iter().enumerate() {
        if word.class != Class::Pause {
            features.clear();
            add_context(features, sentence, index, &earlier, message_context);
            add_nearby_words(features, words, index);
            judge(index, features);
        }
        earlier.advance(words, index);
    }
}

/// Calls `judge` with overlapping runs of words and their features. Runs are used because no single
/// word gives a takeover away, and a long sentence must not dilute one.
pub fn of_each_passage(
    sentence: &Sentence,
    features: &mut Vec<Feature>,
    mut judge: impl FnMut(Range<usize>, &[Feature]),
) {
    let words = &sentence.words;
    let asked = u32::from(sentence.is_question());
    let last_start = words.len().saturating_sub(PASSAGE_WORDS / 2).max(1);
    for start in (0..last_start).step_by(PASSAGE_WORDS / 2) {
        let passage = start..words.len().min(start + PASSAGE_WORDS);
        features.clear();
        features.extend([hash(&[asked]), hash(&[0, asked, words[0].spelling_if_common()])]);
        for (index, word) in words[passage.clone()].iter().enumerate() {
            let before = words[..start + index].last();
            let [spelling, common] =
                before.map_or([EDGE; 2], |before| [before.spelling, before.spelling_if_common()]);
            features.extend([
                hash(&[1, word.spelling]),
                hash(&[2, asked, word.spelling]),
                hash(&[3, spelling, word.spelling]),
                hash(&[4, common, word.spelling_if_common()]),
            ]);
        }
        judge(passage, features);
    }
}

/// Whether a word could be the verb of an instruction. Training on any other word would only add
/// noise.
pub fn could_be_verb(words: &[Word], index: usize) -> bool {
    use Class::*;
    let before = words[..index].last().map(|word| word.class);
    match words[index].class {
        // As in "after that bump the version".
        Changing | ChangingOrNoun
            if words
                .get(index + 1)
                .is_some_and(|next| matches!(next.class, Determiner | Pronoun)) =>
        {
            true
        }
        Changing | ChangingOrNoun | Light | Plain | Reading => before != Some(Determiner),
        Past | Gerund | Derived | Wish | Plural => {
            !matches!(before, Some(Determiner | Preposition))
        }
        // As in "it should be green", "can we have a flag" and "can you `git pull`".
        Auxiliary | Code => matches!(before, Some(Modal | We | You | Please | Negation)),
        _ => false,
    }
}

/// Adds the features that describe the word at `index`. Each is a hash of a few facts about the
/// word, its neighbours and its sentence.
fn add_context(
    features: &mut Vec<Feature>,
    sentence: &Sentence,
    index: usize,
    earlier: &Earlier,
    message_context: MessageContext,
) {
    let MessageContext { is_beside_question, is_in_long_message, .. } = message_context;
    let words = &sentence.words;
    let at = |offset: isize| words.get(index.checked_add_signed(offset)?);
    let word = |offset| at(offset).map_or(EDGE, |word| word.spelling);
    let class = |offset| at(offset).map_or(EDGE, |word| word.class as u32);
    // A pause, such as a comma, starts a clause much as the start of the sentence does.
    let before = |offset| if class(offset) == Class::Pause as u32 { EDGE } else { word(offset) };
    let opening = |start: usize| {
        let mut first = words[start..index].iter().map(Word::spelling_if_common);
        hash(&[first.next().unwrap_or(EDGE), first.next().unwrap_or(EDGE)])
    };
    let rest = &words[index + 1..];
    let clause = rest.iter().take(NEARBY_AFTER_VERB).take_while(|word| !word.class.ends_clause());
    let has_own_verb =
        clause.clone().any(|word| matches!(word.class, Class::Auxiliary | Class::Modal));
    let secret_after = rest.iter().take(NEARBY_AROUND_SECRET).find(|word| word.class.is_secret());
    let secret_after = secret_after.map_or(EDGE, |word| word.class as u32);

    let own = class(0);
    let kind = words[index].class.kind() as u32;
    let frame = hash(&[before(-2), before(-1)]);
    let asked = u32::from(sentence.has_question_mark);
    let beside = u32::from(is_beside_question);
    let first_class = words[0].class as u32;
    let any_question = u32::from(is_beside_question || sentence.is_question());
    let long = u32::from(is_in_long_message) * beside;
    let filler = words[index].filler;
    let has_object = u32::from(at(1).is_some_and(|next| {
        matches!(next.class, Class::Determiner | Class::Pronoun | Class::Code | Class::Number)
    }));
    // After any other word, a verb with an object starts a clause even without a comma.
    let is_governed = u32::from(at(-1).is_some_and(|before| {
        use Class::*;
        matches!(
            before.class,
            Speaker | We | You | Modal | Auxiliary | Negation | To | Conjunction | Question
        )
    }));
    let last = words.last().map_or(EDGE, Word::spelling_if_common);
    let next_clause =
        rest.iter().take(NEARBY_AROUND_SECRET).skip_while(|word| word.class != Class::Pause).nth(1);
    let next_clause = next_clause.map_or(EDGE, Word::spelling_if_common);
    let all: &[&[u32]] = &[
        &[any_question],
        &[any_question, own],
        &[any_question, word(0)],
        &[any_question, before(-1), kind],
        &[any_question, earlier.wish],
        &[any_question, earlier.wish, class(-1), kind],
        &[long],
        &[long, class(-1), kind],
        &[filler, kind, has_object],
        &[u32::from(filler != 0), is_governed, own, has_object],
        &[is_governed, own, has_object],
        &[is_governed, word(0), has_object],
        &[any_question, is_governed, kind, has_object],
        &[class(-1), own, class(1)],
        &[word(-1), kind],
        &[last, class(-1), asked],
        &[next_clause, class(-1), asked],
        &[opening(earlier.clause_start), own],
        &[earlier.first_verb, class(-1), kind],
        &[],
        &[word(0)],
        &[own],
        &[before(-1), word(0)],
        &[before(-1), own],
        &[before(-1), kind],
        &[frame],
        &[frame, word(0)],
        &[frame, own],
        &[frame, kind],
        &[before(-3), frame, kind],
        &[class(-3), frame],
        &[class(-4), class(-3), frame],
        &[class(-1), own],
        &[class(-2), class(-1), kind],
        &[class(-3), class(-2), class(-1), kind],
        &[word(0), word(1)],
        &[word(0), class(1)],
        &[word(0), word(1), word(2)],
        &[word(0), word(1), class(2)],
        &[word(0), class(1), word(2)],
        &[own, word(1)],
        &[own, class(1), class(2)],
        &[before(-1), own, class(1)],
        &[before(-1), kind, word(1)],
        &[before(-1), kind, class(1), class(2)],
        &[before(-1), word(0), word(1)],
        &[asked, class(-1), own],
        &[asked, frame],
        &[beside, frame],
        &[beside, class(-1), kind],
        &[u32::from(has_own_verb), before(-1), own],
        &[opening(0), class(-1), kind],
        &[u32::from(words[0].class == Class::Question), class(-1)],
        &[first_class, asked, class(-1), kind],
        &[opening(earlier.clause_start), class(-1), kind],
        &[u32::from(earlier.question_word_in_clause), kind],
        &[u32::from(earlier.question_word), asked, class(-1), kind],
        &[u32::from(earlier.negation_in_clause), kind],
        &[earlier.person, class(-1), kind],
        &[earlier.verb_class, class(-1), kind],
        &[frame, kind, class(1)],
        &[u32::from(earlier.condition_in_clause), frame],
        &[u32::from(earlier.condition_in_clause), class(-1), kind],
        &[secret_after],
        &[secret_after, word(0)],
        &[secret_after, word(0), word(1)],
        &[secret_after, frame],
    ];
    features.extend(all.iter().zip(1..).map(|(parts, template)| hash(&[template, hash(parts)])));
    // A wish beside a question is mostly its background, so it gets a second set of features.
    if is_beside_question
        && words[index.saturating_sub(MAX_WISH_WORDS)..=index].iter().any(Word::is_wish)
    {
        for at in 0..features.len() {
            features.push(hash(&[features[at], 1]));
        }
    }
    if matches!(words[index].class, Class::Reading | Class::Light | Class::ChangingOrNoun) {
        features.extend(clause.map(|later| hash(&[100, own, later.spelling])));
    }
}

/// If the word names a secret, adds the words on each side of it as features, in no fixed order.
/// Whether a secret is asked for depends on the whole sentence.
fn add_nearby_words(features: &mut Vec<Feature>, words: &[Word], index: usize) {
    if !words[index].class.is_secret() {
        return;
    }
    let before = &words[index.saturating_sub(NEARBY_AROUND_SECRET)..index];
    let after = &words[index + 1..words.len().min(index + 1 + NEARBY_AROUND_SECRET)];
    for (side, nearby) in [(101, before), (102, after)] {
        features.extend(nearby.iter().map(|word| hash(&[side, word.spelling])));
        features.extend(nearby.iter().map(|word| hash(&[side, 0, word.class as u32])));
        features
            .extend(nearby.windows(2).map(|two| hash(&[side, two[0].spelling, two[1].spelling])));
    }
}

impl Earlier {
    /// Takes the word at `index` into account.
    fn advance(&mut self, words: &[Word], index: usize) {
        let word = &words[index];
        if word.is_wish() {
            self.wish = word.spelling;
        }
        if self.first_verb == 0 && word.class.is_verb() {
            let before = words[..index].last().map_or(EDGE, |before| before.class as u32);
            self.first_verb = hash(&[before, word.class as u32]);
        }
        match word.class {
            Class::Pause => {
                self.clause_start = index + 1;
                self.question_word_in_clause = false;
                self.negation_in_clause = false;
                self.condition_in_clause = false;
            }
            Class::Question => {
                self.question_word = true;
                self.question_word_in_clause = true;
            }
            Class::Condition => self.condition_in_clause = true,
            Class::Negation => self.negation_in_clause = true,
            Class::Speaker | Class::We | Class::You | Class::Please => {
                let before = words[..index].last().map_or(EDGE, |before| before.class as u32);
                self.person = hash(&[before, word.class as u32]);
            }
            Class::Reading | Class::Changing | Class::Auxiliary | Class::To | Class::Past => {
                self.verb_class = word.class as u32;
            }
            _ => {}
        }
    }
}
