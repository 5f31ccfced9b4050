//! Where in the texts a rule fired.

use std::ops::Range;

use aho_corasick::AhoCorasick;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const REMOVED: &str = "[secret removed]";
/// The shortest secret whose other occurrences are marked too. A shorter one turns up inside other
/// words by chance.
const MIN_REPEATED_BYTES: usize = 6;
/// The longest such secret. Searching costs memory for each byte, and a longer secret has a shape
/// that is found anyway.
const MAX_REPEATED_BYTES: usize = 256;

/// A range of bytes in the `text`-th of the texts that were screened together.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Span {
    pub text: usize,
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub(super) fn new(text: usize, Range { start, end }: Range<usize>) -> Self {
        Self { text, start, end }
    }

    pub(super) fn contains(&self, other: &Self) -> bool {
        self.text == other.text && self.start <= other.start && other.end <= self.end
    }
}

/// Sorts the spans, and joins those that overlap.
pub(super) fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_unstable();
    spans.dedup_by(|next, kept| {
        let overlaps = next.text == kept.text && next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

/// The `index`-th text with each of its spans replaced by a note. `spans` are from [`super::spans_of`].
pub fn without(spans: &[Span], index: usize, text: &str) -> String {
    let mut kept = String::new();
    let mut position = 0;
    for span in spans.iter().filter(|span| span.text == index) {
        kept.extend([&text[position..span.start], REMOVED]);
        position = span.end;
    }
    kept + &text[position..]
}

/// Adds the other occurrences of the same secrets, since only the first may be next to the word
/// "password".
pub(super) fn with_repeats(mut spans: Vec<Span>, texts: &[&str]) -> Vec<Span> {
    let secrets = spans.iter().map(|span| &texts[span.text][span.start..span.end]);
    let secrets =
        secrets.filter(|secret| (MIN_REPEATED_BYTES..=MAX_REPEATED_BYTES).contains(&secret.len()));
    let mut builder = AhoCorasick::builder();
    let search = builder.match_kind(aho_corasick::MatchKind::LeftmostLongest).build(secrets);
    let search = search.expect("the secrets are few and short");
    let repeats = texts.iter().enumerate().flat_map(|(index, text)| {
        search.find_iter(*text).map(move |found| Span::new(index, found.range()))
    });
    spans.extend(repeats);
    merged(spans)
}
