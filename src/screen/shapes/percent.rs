//! Finds words with percent-encoding in them, such as URLs and the bodies of forms.

use std::ops::Range;

/// The words that have an escape within `fresh`.
pub fn words(text: &[u8], fresh: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let is_break = |byte: &u8| !byte.is_ascii_graphic() || b"\"`<>".contains(byte);
    let mut position = fresh.start;
    std::iter::from_fn(move || {
        let signs = memchr::memchr_iter(b'%', text.get(position..fresh.end)?);
        let mut signs = signs.map(|at| position + at);
        let sign = signs.find(|at| escaped(&text[*at..]).is_some_and(|byte| byte.is_ascii()))?;
        let start = text[..sign].iter().rposition(is_break).map_or(0, |at| at + 1);
        position = text[sign..].iter().position(is_break).map_or(text.len(), |at| sign + at);
        Some(start..position)
    })
}

/// Yields each decoded byte with its offset in the word, which the `percent-encoding` crate does
/// not give. A form writes a space as a plus sign.
pub fn decoded(word: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let (byte, length) = match (*word.get(position)?, escaped(&word[position..])) {
            (_, Some(byte)) => (byte, 3),
            (b'+', None) => (b' ', 1),
            (byte, None) => (byte, 1),
        };
        position += length;
        Some((position - length, byte))
    })
}

fn escaped(text: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = *text else { return None };
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}
