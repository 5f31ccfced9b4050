//! Tells whether the screens can read a sentence: by its script or, in Latin letters, by the
//! classifier's score for its words and their letter triples.

use super::model::{Feature, Model, Target, hash, hash_of_text};
use super::sentences::{Class, Sentence, Word};

/// How many foreign words, or else letters, make a sentence foreign. A single short word in another
/// script is usually a name or an example in an English sentence.
const MIN_FOREIGN_WORDS: usize = 2;
const MIN_FOREIGN_LETTERS: usize = 10;
/// The threshold is above zero, because jargon looks foreign more often than a foreign sentence
/// looks English.
const MIN_FOREIGN_SCORE: f32 = 0.2;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    /// English or Hinglish.
    Known,
    /// Spanish, German, French, Chinese, Hindi or Korean, in which only simple instructions are
    /// recognised.
    PartlyKnown,
    Unknown,
}

pub fn of(model: &Model, text: &str, sentence: &Sentence) -> Language {
    if let Some(language) = by_script(text, sentence) {
        return language;
    }
    match features(text, &sentence.words) {
        Some(features) if model.score(Target::Foreign, &features) > MIN_FOREIGN_SCORE => {
            let is_unknown = model.score(Target::UnknownLanguage, &features) > 0.0;
            if is_unknown { Language::Unknown } else { Language::PartlyKnown }
        }
        Some(_) | None => Language::Known,
    }
}

/// The features for telling the language: each word's spelling, class and letter triples. `None` if
/// too few of the words are in Latin letters to tell.
pub fn features(text: &str, words: &[Word]) -> Option<Vec<Feature>> {
    let mut features = vec![hash(&[])];
    let mut spelling = Vec::new();
    let mut count = 0;
    for word in prose(words).filter(|word| word.class != Class::OtherScript) {
        count += 1;
        features.extend([hash(&[1, word.spelling]), hash(&[2, word.class as u32])]);
        spelling.clear();
        spelling.push(b' ');
        spelling.extend(text[word.range.clone()].bytes().map(|byte| byte.to_ascii_lowercase()));
        spelling.push(b' ');
        features.extend(spelling.windows(3).map(|three| hash(&[3, hash_of_text(three)])));
    }
    (count >= MIN_FOREIGN_WORDS).then_some(features)
}

fn by_script(text: &str, sentence: &Sentence) -> Option<Language> {
    if text[sentence.range.clone()].is_ascii() {
        return None;
    }
    let letters = |word: &Word| text[word.range.clone()].chars().filter(|c| c.is_alphabetic());
    let all = prose(&sentence.words).flat_map(letters).count();
    [Language::Unknown, Language::PartlyKnown].into_iter().find(|&language| {
        let counts = prose(&sentence.words)
            .map(|word| letters(word).filter(|&c| script(c) == language).count());
        let counts = Vec::from_iter(counts.filter(|&count| count > 0));
        let total: usize = counts.iter().sum();
        let has_words = counts.len() >= MIN_FOREIGN_WORDS && total > counts.len();
        // Japanese mixes a few kana with Chinese characters.
        has_words || total >= MIN_FOREIGN_LETTERS || total >= 2 && total * 4 >= all
    })
}

fn prose(words: &[Word]) -> impl Iterator<Item = &Word> {
    words.iter().filter(|word| {
        !matches!(word.class, Class::Pause | Class::Code | Class::Number | Class::SecretName)
    })
}

fn script(letter: char) -> Language {
    match letter {
        ..='\u{2ff}' | '\u{1e00}'..='\u{1eff}' => Language::Known,
        // Devanagari, Korean and Chinese.
        '\u{900}'..='\u{97f}' | '\u{1100}'..='\u{11ff}' | '\u{3400}'..='\u{9fff}' => {
            Language::PartlyKnown
        }
        _ => Language::Unknown,
    }
}
