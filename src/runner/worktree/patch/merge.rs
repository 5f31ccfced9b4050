//! Applies hunks to a text that the person may have edited elsewhere.
//!
//! Diffy's `apply` is not used. It picks the nearest of several matches, does not anchor hunks to
//! the start or end of the file, and takes quadratic time on input that a run controls.

use diffy::{Hunk, Line};
use memchr::memmem::Finder;

use super::{count_lines, lines};

/// Returns the text with the hunks applied. `None` if some hunk's lines are gone, or have moved and
/// could be in more than one place.
pub fn merge(text: &[u8], hunks: &[Hunk<[u8]>]) -> Option<Vec<u8>> {
    let mut merged = Vec::new();
    let mut rest = text;
    // How many lines of the patch's old text come before `rest`.
    let mut lines_consumed = 0;
    for hunk in hunks {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for line in hunk.lines() {
            if let Line::Context(line) | Line::Delete(line) = line {
                old.extend_from_slice(line);
            }
            if let Line::Context(line) | Line::Insert(line) = line {
                new.extend_from_slice(line);
            }
        }
        let start = hunk.old_range().start().saturating_sub(1);
        let at = locate_hunk(rest, &old, hunk.lines(), start.checked_sub(lines_consumed)?)?;
        merged.extend_from_slice(&rest[..at]);
        merged.extend(new);
        rest = &rest[at + old.len()..];
        lines_consumed = start + count_lines(&old);
    }
    merged.extend_from_slice(rest);
    Some(merged)
}

/// The byte offset of the hunk's old lines in `text`: at the expected line, or else at their only
/// match.
fn locate_hunk(
    text: &[u8],
    old: &[u8],
    hunk: &[Line<[u8]>],
    expected_line: usize,
) -> Option<usize> {
    // A hunk lacks context only where the file starts or ends.
    let at_start = !matches!(hunk.first(), Some(Line::Context(_)));
    let at_end = !matches!(hunk.last(), Some(Line::Context(line)) if line.ends_with(b"\n"));
    let fits = |at: usize| {
        (at == 0 || !at_start && text[at - 1] == b'\n')
            && (!at_end || at + old.len() == text.len())
            && text[at..].starts_with(old)
    };
    let expected = match (at_start, at_end) {
        (true, _) => 0,
        (_, true) => text.len().checked_sub(old.len())?,
        _ => lines(text).take(expected_line).map(<[u8]>::len).sum(),
    };
    if fits(expected) || at_start || at_end {
        return fits(expected).then_some(expected);
    }
    let after_newline = [b"\n", old].concat();
    let finder = Finder::new(&after_newline);
    let next = |from: usize| finder.find(&text[from..]).map(|found| from + found + 1);
    let first = if fits(0) { 0 } else { next(0)? };
    next(first).is_none().then_some(first)
}
