//! Keeps long runs of comments from the parser. At each comment, the grammars of Python and JavaScript
//! look ahead over all that follow it, so a run costs the square of its length.

use std::borrow::Cow;
use std::ops::Range;

use super::Language;

/// Shorter runs stay. The tokens are not known yet, so what looks like comments may be a string's
/// lines, and the string may end among them.
const LONG_RUN: usize = 100;

/// With spaces for all but the first and last comment of each long run. Every offset stays.
pub fn thinned(language: Language, text: &str) -> Cow<'_, [u8]> {
    let mut thinned = Cow::from(text.as_bytes());
    for middle in middles(language, text) {
        let middle = &mut thinned.to_mut()[middle];
        // One line break ends the first comment, and may end a statement.
        let line_break = memchr::memchr(b'\n', middle);
        middle.fill(b' ');
        line_break.into_iter().for_each(|at| middle[at] = b'\n');
    }
    thinned
}

/// For each long run, from the end of its first comment to the start of its last.
fn middles(language: Language, text: &str) -> Vec<Range<usize>> {
    let (one, other) = match language {
        Language::Python => (b'#', b'\\'),
        Language::JavaScript | Language::TypeScript | Language::Tsx => (b'/', b'/'),
        Language::Rust => return Vec::new(),
    };
    let (mut middles, mut middle, mut count, mut end) = (Vec::new(), 0..0, 0, 0);
    let last_closer = memchr::memmem::rfind(text.as_bytes(), b"*/");
    for start in memchr::memchr2_iter(one, other, text.as_bytes()) {
        // Within a word, it is likelier to be part of a glob or a URL.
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
            middles.extend((count >= LONG_RUN).then_some(middle));
            (middle, count) = (comment_end..comment_end, 1);
        }
        end = comment_end;
    }
    middles.extend((count >= LONG_RUN).then_some(middle));
    middles
}
