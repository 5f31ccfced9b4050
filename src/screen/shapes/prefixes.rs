//! Decides whether a provider's prefix really starts a token. A megabyte of Base64 contains every
//! prefix of three characters by chance.

use std::ops::Range;

use super::values::has_random_run;
use crate::table;

/// A longer prefix does not turn up by chance.
const MAX_SHORT_PREFIX_BYTES: usize = 5;
const MIN_RANDOM_RUN_BYTES: usize = 8;
/// The lengths of a line of wrapped Base64, or of an item in a list of random ids.
const ROW_BYTES: Range<usize> = 32..512;
/// The longest gap between two such rows: a line break and an indent, or quotes and a comma.
const MAX_GAP_BYTES: usize = 32;
const CHECKED_BYTES: usize = 30;
const CHECKSUM_BYTES: usize = 6;

pub fn starts_token(text: &[u8], prefix: Range<usize>) -> bool {
    if prefix.len() > MAX_SHORT_PREFIX_BYTES || has_right_checksum(text, &prefix) == Some(true) {
        return true;
    }
    let start = prefix.start - run_length(text[..prefix.start].iter().rev());
    let attached = &text[start..prefix.start];
    let is_distinctive = prefix.len() >= 4 && text[prefix.clone()].contains(&b'_');
    (starts_word(&text[..prefix.start]) || is_distinctive && is_plain_name(attached))
        && !has_random_run(attached, MIN_RANDOM_RUN_BYTES)
        && !is_among_random_rows(text, start, &text[prefix])
}

/// Checks the CRC-32 in base 62 that ends GitHub's and npm's tokens. `None` for a token that has no
/// checksum.
pub fn has_right_checksum(text: &[u8], prefix: &Range<usize>) -> Option<bool> {
    if !table::values().checksummed_prefixes.has(&text[prefix.clone()]) {
        return None;
    }
    let (body, rest) = text[prefix.end..].split_at_checked(CHECKED_BYTES + CHECKSUM_BYTES)?;
    let (checked, checksum) = body.split_at(CHECKED_BYTES);
    let digit = |byte: &u8| match byte {
        b'0'..=b'9' => Some(byte - b'0'),
        b'A'..=b'Z' => Some(byte - b'A' + 10),
        b'a'..=b'z' => Some(byte - b'a' + 36),
        _ => None,
    };
    let stated =
        checksum.iter().try_fold(0, |sum, byte| Some(sum * 62 + u64::from(digit(byte)?)))?;
    let mut crc = flate2::Crc::new();
    crc.update(checked);
    let is_right = stated == u64::from(crc.sum());
    // A longer token is of another kind.
    (is_right || !rest.first().is_some_and(is_in_run)).then_some(is_right)
}

pub fn starts_word(before: &[u8]) -> bool {
    match before {
        // Escapes, as in a terminal's colours, JSON and URLs.
        [.., b'[' | b';', b'0'..=b'9', b'm'] | [.., b'[' | b';', _, b'0'..=b'9', b'm'] => true,
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [] => true,
        [.., previous, b'-' | b'_'] | [.., previous] => !previous.is_ascii_alphanumeric(),
    }
}

/// Whether this is a word in one case that ends in a separator, such as `token-` or `OLD_`.
fn is_plain_name(name: &[u8]) -> bool {
    let has = |test: fn(&u8) -> bool| name.iter().any(test);
    name.len() > 3
        && matches!(name, [.., b'-' | b'_'])
        && !has(u8::is_ascii_digit)
        && has(u8::is_ascii_lowercase) != has(u8::is_ascii_uppercase)
}

/// Whether the run at `start` is beside a random one of the same length that has no such prefix.
fn is_among_random_rows(text: &[u8], start: usize, prefix: &[u8]) -> bool {
    let length = run_length(text[start..].iter());
    let end = start + length;
    let previous_end = start - gap_length(text[..start].iter().rev());
    let next_start = end + gap_length(text[end..].iter());
    let previous =
        &text[previous_end - run_length(text[..previous_end].iter().rev())..previous_end];
    let next = &text[next_start..][..run_length(text[next_start..].iter())];
    // After an escaped line break, a row seems to start with an "n".
    let is_alike = |row: &[u8]| {
        row.len() == length
            && has_random_run(row, ROW_BYTES.start)
            && memchr::memmem::find(&row[..prefix.len() + 1], &prefix[..2]).is_none()
    };
    ROW_BYTES.contains(&length) && (is_alike(previous) || is_alike(next))
}

fn run_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes.take(ROW_BYTES.end).take_while(|byte| is_in_run(byte)).count()
}

fn gap_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes.take(MAX_GAP_BYTES).take_while(|byte| !is_in_run(byte)).count()
}

fn is_in_run(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/_-".contains(byte)
}
