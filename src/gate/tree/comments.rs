//! Hides long runs of comments from the parser. At each comment, the Python and JavaScript grammars
//! look ahead over all the comments that follow, so a run takes quadratic time.

use std::borrow::Cow;
use std::ops::Range;

use super::Language;

/// The fewest comments in a run that is blanked. The text has not been tokenised yet, so apparent
/// comments may be the lines of a string, and that string may end among them.
const LONG_RUN: usize = 100;

/// Replaces all but the first and last comment of each long run with spaces. Byte offsets do not
/// change.
pub fn blank_long_runs(language: Language, text: &str) -> Cow<'_, [u8]> {
    let mut blanked = Cow::from(text.as_bytes());
    for middle in run_interiors(language, text) {
        let middle = &mut blanked.to_mut()[middle];
        // Keep one line break, which ends the first comment and may end a statement.
        let line_break = memchr::memchr(b'\n', middle);
        middle.fill(b' ');
        line_break.into_iter().for_each(|at| middle[at] = b'\n');
    }
    blanked
}

/// For each long run, from the end of its first comment to the start of its last.
fn run_interiors(language: Language, text: &str) -> Vec<Range<usize>> {
    let (one, other) = match language {
        Language::Python => (b'#', b'\\'),
        Language::JavaScript | Language::TypeScript | Language::Tsx => (b'/', b'/'),
        Language::Rust | Language::Go => return Vec::new(),
    };
    let mut interiors = Vec::new();
    let mut middle = 0..0;
    let mut count = 0;
    let mut end = 0;
    let last_closer = memchr::memmem::rfind(text.as_bytes(), b"*/");
    for start in memchr::memchr2_iter(one, other, text.as_bytes()) {
        // Inside a word, the character is more likely to be part of a glob or a URL.
        if start < end || start > end && !text.as_bytes()[start - 1].is_ascii_whitespace() {
            continue;
        }
        let rest = &text[start..];
        let length = match rest.as_bytes() {
            [b'#', ..] | [b'/', b'/', ..] | [b'\\', b'\n', ..] => rest.find('\n'),
            [b'/', b'*', ..] if last_closer >= Some(start + 2) => {
                rest[2..].find("*/").map(|at| at + 4)
            }
            _ => continue,
        };
        let comment_end = start + length.unwrap_or(rest.len());
        if count > 0 && text[end..start].trim_ascii_start().is_empty() {
            (middle.end, count) = (start, count + 1);
        } else {
            interiors.extend((count >= LONG_RUN).then_some(middle));
            (middle, count) = (comment_end..comment_end, 1);
        }
        end = comment_end;
    }
    interiors.extend((count >= LONG_RUN).then_some(middle));
    interiors
}
