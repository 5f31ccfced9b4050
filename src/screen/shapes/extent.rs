//! Finds where a secret value ends. When in doubt it picks the longer value, because anything left
//! out would survive redaction.

use std::ops::Range;

use super::values::{has_random_run, is_common_word, is_in_token};

/// The longest gap between two parts of one secret. Quotes, a line break, a comment mark or a
/// field's name may stand between a secret's parts.
const MAX_GAP_BYTES: usize = 24;
const MIN_PART_BYTES: usize = 12;
/// From this length on, a closing bracket is assumed to belong to a surrounding link or
/// parenthesis.
const MIN_BRACKETED_BYTES: usize = 16;
const MAX_PASSPHRASE_BYTES: usize = 48;

pub struct CandidateValue<'a> {
    pub text: &'a [u8],
    pub is_quoted: bool,
}

/// The value that starts at `start`, which is after its opening quote if it has one.
pub fn value_at(text: &[u8], start: usize, limit: usize) -> CandidateValue<'_> {
    let rest = &text[start..text.len().min(start.saturating_add(limit))];
    let (text, is_quoted) = match text[..start] {
        [.., b'\\', quote @ (b'"' | b'\'')] => (until_quote(rest, quote, true), true),
        [.., quote @ (b'"' | b'\'' | b'`')] => (until_quote(rest, quote, false), true),
        // An element's content, unless the name was itself a placeholder: `<password>@host`.
        [.., previous, b'>'] if previous != b'=' => {
            let content = until_space(rest);
            let is_closed = content.len() >= limit || memchr::memmem::find(rest, b"</").is_some();
            (if is_closed { content } else { &[] }, false)
        }
        // A default, as in `${NAME:-value}`.
        [.., b':' | b'-'] => (without_closing(until_space(rest), b"{}", 0), false),
        _ => (until_space(rest), false),
    };
    CandidateValue { text, is_quoted }
}

/// The length of the remaining words of an unquoted passphrase: a few, up to the end of the line.
pub fn rest_of_passphrase(rest: &[u8]) -> usize {
    let mut lines =
        rest[..rest.len().min(MAX_PASSPHRASE_BYTES)].split(|byte| b"\r\n".contains(byte));
    let line = lines.next().unwrap_or_default();
    let is_word = |word: &[u8]| {
        word.iter().all(u8::is_ascii_alphanumeric) && !is_common_word(&word.to_ascii_lowercase())
    };
    let is_passphrase = line.len() < MAX_PASSPHRASE_BYTES
        && line.starts_with(b" ")
        && line.split(|byte| *byte == b' ').all(is_word);
    if is_passphrase { line.trim_ascii_end().len() } else { 0 }
}

/// Finds the random text just after a secret, which is treated as part of it: for example a wrapped
/// line, or a key's other numbers.
pub fn parts_after(text: &[u8], mut end: usize, limit: usize) -> Vec<Range<usize>> {
    let (mut parts, mut start) = (Vec::new(), end);
    while start < limit.min(end + MAX_GAP_BYTES) {
        let length = text[start..].iter().take_while(|byte| is_in_token(byte)).count();
        if has_random_run(&text[start..start + length], MIN_PART_BYTES) {
            end = start + length;
            parts.push(start..end);
        }
        start += length + 1;
    }
    parts
}

fn until_quote(rest: &[u8], quote: u8, is_escaped: bool) -> &[u8] {
    let mut at = 0;
    loop {
        at += match rest[at..] {
            [] | [b'\n' | b'\r', ..] => break,
            [b'\\', next, ..] if is_escaped && next == quote => break,
            [b'\\', _, ..] => 2,
            // SQL and YAML escape a quote by doubling it.
            [b'\'', b'\'', ..] if at > 0 => 2,
            [next, ..] if next == quote => break,
            _ => 1,
        };
    }
    &rest[..at]
}

/// The unquoted value at the start of `rest`. `;`, `,` and `&` end it only if another setting
/// follows, since passwords contain them too.
fn until_space(rest: &[u8]) -> &[u8] {
    let starts_setting = |rest: &[u8]| {
        let name = rest
            .iter()
            .take(32)
            .take_while(|byte| byte.is_ascii_alphabetic() || b"_ ".contains(byte));
        let length = name.count();
        length >= 2 && rest.get(length) == Some(&b'=')
    };
    let ends = |&at: &usize| match &rest[at..] {
        [b';' | b',' | b'&', more @ ..] => starts_setting(more),
        [b'<', b'/', ..] | [b']', b']', b'>', ..] | [b'\\', b'n' | b'r' | b'"', ..] => true,
        [b'\'', next, ..] if at > 0 && next.is_ascii_alphanumeric() => false,
        // Accented letters belong to the value. Chinese text, which has no spaces, does not.
        [byte, ..] => {
            !byte.is_ascii_graphic() && !matches!(byte, 0x80..=0xdf) || b"\"'`".contains(byte)
        }
        [] => true,
    };
    let mut value = &rest[..(0..rest.len()).find(ends).unwrap_or(rest.len())];
    while let [start @ .., b'.' | b',' | b';'] = value {
        value = start;
    }
    [b"()", b"[]"]
        .into_iter()
        .fold(value, |trimmed, pair| without_closing(trimmed, pair, MIN_BRACKETED_BYTES))
}

/// Strips a closing bracket that has no opening one, if at least `min_bytes` remain.
fn without_closing<'a>(value: &'a [u8], [open, close]: &[u8; 2], min_bytes: usize) -> &'a [u8] {
    let inner = value.strip_suffix(&[*close]);
    inner.filter(|inner| inner.len() >= min_bytes && !inner.contains(open)).unwrap_or(value)
}
