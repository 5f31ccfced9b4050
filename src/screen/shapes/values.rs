//! Tells a secret from a placeholder, a reference, a hash or a piece of code.

use std::sync::LazyLock;

use super::extent::CandidateValue;
use super::names::{SecretKind, SecretName, words_of};
use crate::table;
use crate::table::Judge;

/// The symbols that people add to a password.
const SYMBOLS: &[u8] = b"!#$%&*+?@^~=";
/// Character pairs that mark a value as code. Minified code has no spaces to end a value, and looks
/// random. A password seldom has several of these.
const CODE_OPERATORS: [&str; 12] =
    ["&&", "||", "=>", "==", "()", "),", "))", "){", ")}", "}=", "({", "})"];
const MIN_CODE_OPERATORS: usize = 3;
/// How much of a line around a value shows what kind of text it is.
const NEARBY_BYTES: usize = 128;
const MIN_PASSWORD_BYTES: usize = 6;
const MIN_BYTES_IN_PASSWORD_POSITION: usize = 3;
const MIN_TOKEN_BYTES: usize = 16;
const MIN_KEY_BYTES: usize = 20;
/// A value counts as random if this share of its adjacent character pairs would be unusual in
/// words. Names in code stay under a quarter, and random letters and digits reach about four
/// fifths.
const RANDOM_SHARE: f32 = 0.45;
/// The threshold is lower here, because a provider's prefix is already evidence.
const RANDOM_SHARE_AFTER_PREFIX: f32 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    /// Ordinary words where a password goes.
    Possible,
    /// A name or a place says "secret", and the value looks like one.
    Likely,
    /// A provider's own format.
    Certain,
}

/// How likely it is that a rule's match is a real secret, by the rule's test. `None` if it is not
/// one.
pub fn judge(judge: Judge, value: &[u8]) -> Option<Confidence> {
    match judge {
        Judge::Format => {
            let is_real = !is_placeholder(value)
                && (is_random(value, RANDOM_SHARE_AFTER_PREFIX) || is_hex(value));
            is_real.then_some(Confidence::Certain)
        }
        // A long key still counts if one of its lines was replaced by a placeholder.
        Judge::Key => {
            let is_real = !is_placeholder(value) || value.len() > 128 && has_random_run(value, 40);
            is_real.then_some(Confidence::Certain)
        }
        Judge::Hash => self::judge(Judge::Format, value).map(|_| Confidence::Likely),
        Judge::Password => judge_password(value, true),
        Judge::Given => judge_in_password_position(value),
        Judge::Mixed => {
            judge_password(value, false).filter(|confidence| *confidence > Confidence::Possible)
        }
        Judge::Token => judge_token(value, MIN_TOKEN_BYTES),
        Judge::Unread => Some(Confidence::Possible),
        Judge::Nothing
        | Judge::Column
        | Judge::Statement
        | Judge::Manifest
        | Judge::Assigned
        | Judge::Mentioned
        | Judge::Element => Some(Confidence::Certain),
    }
}

/// Judges a value that follows a name which suggests a secret. `is_assigned` is false if the name
/// and the value only appear side by side, as in a sentence.
pub fn judge_named(
    name: &SecretName,
    value: &CandidateValue,
    is_assigned: bool,
) -> Option<Confidence> {
    let text = value.text;
    if text.len() < MIN_PASSWORD_BYTES || !value.is_quoted && is_code(text) {
        return None;
    }
    // In a sentence, a word that starts with a symbol is usually a link, a flag or a parenthesis.
    if !is_assigned
        && !value.is_quoted
        && !text[0].is_ascii_alphanumeric()
        && (b"[](){}".contains(&text[0]) || text.contains(&b'/') || !is_random(text, RANDOM_SHARE))
    {
        return None;
    }
    // As in a list of fields, or among a program's symbols.
    if !is_assigned && table::values().symbol.is_match(text) {
        return None;
    }
    match name.holds {
        // A translated message, as under "pass" and "fail".
        SecretKind::Password
            if name.is_vague && text.iter().filter(|byte| **byte >= 0xe0).count() > 3 =>
        {
            None
        }
        SecretKind::Password if name.is_vague => judge_password(text, false)
            .filter(|confidence| is_assigned && *confidence > Confidence::Possible),
        SecretKind::Password if is_assigned => judge_password(text, name.is_upper_case),
        SecretKind::Password if value.is_quoted => judge_password(text, false),
        // The next word of a sentence may well end in a question mark.
        SecretKind::Password => {
            let word =
                [b"?", b"!", b"*"].iter().find_map(|end| text.strip_suffix(*end)).unwrap_or(text);
            judge_password(word, false).filter(|confidence| *confidence > Confidence::Possible)
        }
        SecretKind::Token | SecretKind::Secret
            if is_assigned
                && !name.is_vague
                && (name.is_upper_case || name.holds == SecretKind::Secret) =>
        {
            // As in `THEME_STORAGE_KEY = "shop-theme-choice"`.
            let is_label = name.holds == SecretKind::Token
                && text.iter().all(|byte| byte.is_ascii_lowercase() || b"-_.:".contains(byte));
            let as_password = || {
                judge_password(text, false)
                    .filter(|_| !is_label && text.iter().any(u8::is_ascii_alphabetic))
            };
            judge_token(text, MIN_TOKEN_BYTES)
                .or_else(|| as_password().map(|_| Confidence::Possible))
        }
        SecretKind::Token | SecretKind::Secret => judge_token(text, MIN_TOKEN_BYTES),
        SecretKind::PerhapsKey if is_assigned && !name.is_vague => {
            judge_token(text, MIN_KEY_BYTES).filter(|_| name.is_upper_case || !is_hex(text))
        }
        SecretKind::PerhapsKey => {
            judge_token(text, MIN_KEY_BYTES).filter(|_| !name.is_vague && !is_hex(text))
        }
    }
}

/// Whether an unquoted value is a variable in a program. `before` precedes its name, `separator`
/// lies between the name and the value, and `from_value` is the text from the value on.
pub fn is_variable(before: &[u8], separator: &[u8], value: &[u8], from_value: &[u8]) -> bool {
    let following = &from_value[value.len()..];
    let values = table::values();
    let is_compared = memchr::memmem::find(separator, b"==").is_some();
    let is_in_list = separator.ends_with(b" ")
        && matches!(following.trim_ascii_start(), [b',' | b';' | b'}', ..]);
    let is_type = separator.ends_with(b": ") && following.starts_with(b" = ");
    let is_expression = || {
        let is_call = value.iter().any(|byte| b"([".contains(byte)) && values.code.is_match(value);
        separator.ends_with(b" = ") && is_call && values.rest_of_statement.is_match(following)
    };
    is_compared
        || is_in_list && values.variable.is_match(value)
        || is_type && values.type_name.is_match(value)
        || separator.starts_with(b":") && values.declaration.is_match(separator)
        || is_expression()
        || !separator.contains(&b' ')
            && values.minified.is_match(value)
            && is_among_operators(before, from_value)
}

/// Whether the line is dense with operators on both sides of a name and its value.
fn is_among_operators(before: &[u8], after: &[u8]) -> bool {
    let before = before[before.len().saturating_sub(NEARBY_BYTES)..].rsplit(|byte| *byte == b'\n');
    let after = after[..after.len().min(NEARBY_BYTES)].split(|byte| *byte == b'\n');
    before.take(1).chain(after.take(1)).all(|side| {
        side.iter().filter(|byte| b"(){};".contains(byte)).count() >= 2 * MIN_CODE_OPERATORS
    })
}

/// Whether the quotation mark before a value really closes a string, as in `ask("Password: ")`.
/// `before` is what precedes the name.
pub fn quote_closes_string(before: &[u8], separator: &[u8], value: &[u8]) -> bool {
    let Some((quote, separator)) = separator.split_last() else { return false };
    let line = before.iter().rev().take(NEARBY_BYTES).take_while(|byte| **byte != b'\n');
    let mut from_quote = line.skip_while(|byte| *byte != quote);
    value.first().is_some_and(|first| b"),;+.]".contains(first))
        && !separator.contains(quote)
        && from_quote.nth(1).is_some_and(|byte| b"(=,[+ ".contains(byte))
}

/// Whether a setting in a secret file is worth recognising elsewhere.
pub fn is_worth_remembering(name: &SecretName, value: &[u8]) -> bool {
    match name.holds {
        SecretKind::Password | SecretKind::Secret if !name.is_vague => {
            judge_in_password_position(value).is_some()
        }
        SecretKind::PerhapsKey => judge_token(value, MIN_TOKEN_BYTES).is_some(),
        _ => judge_password(value, false).is_some_and(|_| !value.iter().all(u8::is_ascii_digit)),
    }
}

/// Whether a program, rather than a person, made up the value.
pub fn is_generated(value: &[u8]) -> bool {
    let value = &value[..value.len().min(super::MAX_VALUE_BYTES)];
    (is_random(value, RANDOM_SHARE) || is_hex(value)) && !is_placeholder(value)
}

/// Judges a value under the heading `name`. `is_sure` says whether the text is certainly a table.
pub fn judge_cell(name: &SecretName, text: &[u8], is_sure: bool) -> Option<Confidence> {
    if name.holds == SecretKind::Password && !name.is_vague && is_sure {
        let has_digit = text.iter().any(u8::is_ascii_digit);
        let is_sentence = text.split(|byte| *byte == b' ').count() > 1 + usize::from(has_digit);
        return if is_sentence {
            judge_password(text, true)
        } else {
            judge_in_password_position(text)
        };
    }
    // As under "Password changed".
    let is_date =
        text[0].is_ascii_digit() && text.iter().filter(|byte| b"-/.".contains(byte)).count() == 2;
    let confidence = judge_named(name, &CandidateValue { text, is_quoted: is_sure }, true);
    confidence.filter(|confidence| !is_date && (is_sure || *confidence > Confidence::Possible))
}

/// Judges a value that is stored as a secret, as it is written and as it is once decoded.
pub fn judge_stored(written: &[u8], decoded: &[u8]) -> Option<Confidence> {
    let values = table::values();
    // Only short text can be a placeholder or a reference. A value that is a whole file may contain
    // a word such as "example", and random bytes may look like a reference.
    let is_short_text = |value: &[u8]| value.len() <= super::MAX_VALUE_BYTES && value.is_ascii();
    let is_stand_in = |value: &[u8]| {
        values.not_stored.is_match(value)
            || is_short_text(value) && (is_placeholder(value) || values.reference.is_match(value))
    };
    if is_stand_in(written) || is_stand_in(decoded) {
        return None;
    }
    let is_ordinary =
        is_short_text(decoded) && judge_password(decoded, true) < Some(Confidence::Likely);
    Some(if is_ordinary { Confidence::Possible } else { Confidence::Likely })
}

fn judge_token(value: &[u8], min_bytes: usize) -> Option<Confidence> {
    let is_token = value.len() >= min_bytes
        && value.iter().all(u8::is_ascii_graphic)
        && memchr::memmem::find(value, b"%20").is_none()
        && (is_random(value, RANDOM_SHARE) || is_hex(value))
        && !is_placeholder_or_reference(value);
    is_token.then_some(Confidence::Likely)
}

/// Judges a value that may be a password. `may_be_a_word` is true where only a password could
/// appear, as in a URL.
fn judge_password(value: &[u8], may_be_a_word: bool) -> Option<Confidence> {
    let values = table::values();
    let lower = value.to_ascii_lowercase();
    let words: Vec<_> = words_of(value).map(|word| &lower[word]).collect();
    let common_count = words.iter().filter(|word| is_common_word(word)).count();
    let is_mixed = value.iter().any(|byte| byte.is_ascii_digit() || SYMBOLS.contains(byte));
    let confidence = if value.contains(&b' ') {
        let is_phrase = value.iter().all(|byte| byte.is_ascii_lowercase() || *byte == b' ');
        (is_phrase && words.len() >= 4 && common_count == 0).then_some(Confidence::Possible)?
    } else if value.len() >= 8 && is_random(value, RANDOM_SHARE)
        || is_mixed && common_count == 0 && !words.is_empty()
    {
        Confidence::Likely
    } else if is_mixed {
        let has_sign = value.iter().any(|byte| SYMBOLS.contains(byte));
        let is_number = value.iter().all(u8::is_ascii_digit);
        (common_count < words.len()
            || !words.is_empty() && (value.len() >= 12 || has_sign)
            || is_number)
            .then_some(Confidence::Possible)?
    } else {
        let is_phrase = value.split(|byte| *byte == b'-').count() >= 3 && words.len() >= 3;
        (common_count == 0
            && !words.is_empty()
            && (may_be_a_word || is_phrase)
            && !values.code.is_match(value))
        .then_some(Confidence::Possible)?
    };
    (!is_placeholder_or_reference(value)).then_some(confidence)
}

/// Judges a value in a position where only a password can appear. Words such as `mypassword` still
/// count as placeholders.
fn judge_in_password_position(value: &[u8]) -> Option<Confidence> {
    // As in `"$USER" "$PASSWORD"`, `bob:$PASSWORD` and `$PASSWORD\n$PASSWORD`.
    let last = value.rsplit(|byte| b" :\"'".contains(byte)).find(|part| !part.is_empty())?;
    let last = memchr::memmem::rfind(last, br"\n$").map_or(last, |at| &last[at + 2..]);
    if value.len() < MIN_BYTES_IN_PASSWORD_POSITION
        || is_placeholder_or_reference(value)
        || table::values().reference.is_match(last)
    {
        return None;
    }
    let lower = value.to_ascii_lowercase();
    if table::values().about_a_password.has(&lower) {
        return None;
    }
    let is_own = !value.is_ascii()
        || value.iter().any(u8::is_ascii_digit)
        || words_of(value).any(|word| !is_common_word(&lower[word]));
    judge_password(value, true).or(is_own.then_some(Confidence::Possible))
}

/// Whether this is a word commonly used in placeholders, or several run together, as in
/// `mysecretpassword`.
pub fn is_common_word(word: &[u8]) -> bool {
    let stock_words = &table::values().stock_words;
    stock_words.has(word)
        || word.len() <= 24
            && (2..word.len()).any(|at| {
                stock_words.has(&word[..at]) && word.len() - at > 2 && is_common_word(&word[at..])
            })
}

fn is_placeholder_or_reference(value: &[u8]) -> bool {
    let values = table::values();
    is_placeholder(value) || values.reference.is_match(value) || values.harmless.is_match(value)
}

fn is_placeholder(value: &[u8]) -> bool {
    let repeated = value.windows(2).filter(|two| two[0] == two[1]).count();
    // As in `0123456789abcdef`. A short one may be somebody's weak password.
    let counted = value.windows(2).filter(|two| two[0].wrapping_add(1) == two[1]).count();
    let is_sequence = value.len() >= MIN_TOKEN_BYTES && counted * 5 >= value.len() * 4;
    repeated * 3 >= value.len() * 2 || is_sequence || table::values().placeholder.is_match(value)
}

/// Whether the value looks like an expression in a program. A random password may have dots and
/// brackets too, but not after a name made of words.
fn is_code(value: &[u8]) -> bool {
    let has = |joint: &&str| memchr::memmem::find(value, joint.as_bytes()).is_some();
    let is_regex = matches!(value, [b'/', b'^' | b'[' | b'(' | b'\\', ..]);
    if is_regex
        || table::values().expression.is_match(value)
        || CODE_OPERATORS.into_iter().filter(has).count() >= MIN_CODE_OPERATORS
    {
        return true;
    }
    let head = table::values().code.regex().find(value);
    head.is_some_and(|head| {
        let is_all_words = !is_random(value, RANDOM_SHARE);
        let is_closed = matches!(value.last(), Some(b')' | b']' | b'}' | b'>'));
        is_all_words || is_closed || head.len() > 8 && !is_random(head.as_bytes(), RANDOM_SHARE)
    })
}

/// Whether `min_bytes` or more of a token's characters stand in a row and look random.
pub fn has_random_run(text: &[u8], min_bytes: usize) -> bool {
    let mut runs = text.split(|byte| !is_in_token(byte)).filter(|run| run.len() >= min_bytes);
    runs.any(|run| {
        let run = &run[..run.len().min(super::MAX_VALUE_BYTES)];
        is_random(run, RANDOM_SHARE) && !is_placeholder(run)
    })
}

pub fn is_in_token(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=_-%".contains(byte)
}

fn is_hex(value: &[u8]) -> bool {
    value.len() >= MIN_TOKEN_BYTES
        && value.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-')
        && value.iter().any(u8::is_ascii_alphabetic)
        && value.iter().any(u8::is_ascii_digit)
}

fn is_random(value: &[u8], share: f32) -> bool {
    static FOLLOWERS: LazyLock<[u32; 26]> = LazyLock::new(|| {
        let mut followers = [0; 26];
        for (row, letters) in
            followers.iter_mut().zip(table::values().usual_pairs.split_whitespace())
        {
            *row = letters.bytes().skip(2).fold(0, |row, letter| row | 1 << (letter - b'a'));
        }
        followers
    });

    let is_odd = |two: &[u8]| match (two[0], two[1]) {
        (b'0'..=b'9', b'0'..=b'9') => None,
        (a, b) if [a, b].iter().any(|byte| b"_-./:, ".contains(byte) || !byte.is_ascii()) => None,
        (b'a'..=b'z', b'A'..=b'Z') => Some(true),
        (a, b) if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() => {
            let [a, b] = [a, b].map(|letter| letter.to_ascii_lowercase() - b'a');
            Some(FOLLOWERS[usize::from(a)] & 1 << b == 0)
        }
        _ => Some(true),
    };
    let pairs = value.windows(2).filter_map(is_odd);
    let (odd, all) =
        pairs.fold((0_u16, 0_u16), |(odd, all), is_odd| (odd + u16::from(is_odd), all + 1));
    odd >= 4 && f32::from(odd) >= share * f32::from(all)
}
