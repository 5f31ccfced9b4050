//! Splits text into the words that a search compares.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The rest of a longer word is ignored.
const MAX_WORD_BYTES: usize = 48;

/// Removes case, accents and the differences between ways to type one letter. The vowel signs of
/// Indic scripts are letters, so they stay.
pub fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut plain = String::with_capacity(text.len());
    for character in text.nfkd().flat_map(char::to_lowercase) {
        match character {
            // Accents, the Devanagari nukta, the soft hyphen and the joiners.
            '\u{300}'..='\u{36f}' | '\u{93c}' | '\u{ad}' | '\u{200c}' | '\u{200d}' => {}
            // Hindi is written with either nasal sign.
            '\u{901}' => plain.push('\u{902}'),
            'ß' => plain += "ss",
            'æ' => plain += "ae",
            'œ' => plain += "oe",
            'ø' => plain.push('o'),
            'ł' => plain.push('l'),
            'đ' => plain.push('d'),
            'ı' => plain.push('i'),
            'ς' => plain.push('σ'),
            _ => plain.push(character),
        }
    }
    plain.nfc().collect()
}

/// The words of a [`folded`] text. In a script without spaces, each pair of adjacent characters is
/// a word, and so is the last character, so that every character begins some word.
pub fn words(folded: &str) -> impl Iterator<Item = &str> {
    let mut rest = folded;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|character| !is_in_word(character));
        let mut characters = rest.chars();
        let first = characters.next()?;
        let (length, step) = if is_unspaced(first) {
            let second = characters.next().filter(|&next| is_unspaced(next) && is_in_word(next));
            (first.len_utf8() + second.map_or(0, char::len_utf8), first.len_utf8())
        } else {
            let end = rest
                .find(|character| !is_in_word(character) || is_unspaced(character))
                .unwrap_or(rest.len());
            (rest.floor_char_boundary(end.min(MAX_WORD_BYTES)), end)
        };
        let word = &rest[..length];
        rest = &rest[step..];
        Some(word)
    })
}

/// The distinct [`words`] to look for. A single character that is only the end of the previous pair
/// is left out, because it would match far too much.
pub fn query_words(folded: &str) -> Vec<&str> {
    let mut query_words = Vec::<&str>::new();
    let mut previous = "";
    for word in words(folded) {
        let ends_a_pair = word.starts_with(is_unspaced) && previous.ends_with(word);
        if !ends_a_pair && !query_words.contains(&word) {
            query_words.push(word);
        }
        previous = word;
    }
    query_words
}

/// What the English forms of a word have in common: "retri" for "retry", "retries" and "retried".
pub fn stem(word: &str) -> Cow<'_, str> {
    Stemmer::create(Algorithm::English).stem(word)
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || (!character.is_ascii() && is_combining_mark(character))
}

/// Thai and Lao, Burmese, Khmer, kana and Han.
fn is_unspaced(character: char) -> bool {
    matches!(
        character,
        '\u{e00}'..='\u{eff}'
            | '\u{1000}'..='\u{109f}'
            | '\u{1780}'..='\u{17ff}'
            | '\u{3005}'..='\u{30ff}'
            | '\u{3400}'..='\u{9fff}'
            | '\u{20000}'..='\u{323af}'
    )
}
