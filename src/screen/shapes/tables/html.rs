//! Tables in HTML, such as a saved wiki page or a mail.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{MAX_LINE_BYTES, Rows, SecretColumns, Window};
use crate::shapes::Hit;
use crate::table::ScreenRule;

/// The start of a row, the end of the table, or a cell with its first text.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let cell = r"<t[dh]\b[^<>]*>(?:\s|<(?:[a-su-z]|tt)[^<>]*>)*([^<]*)";
    Regex::new(&format!(r"(?i-u)<tr\b|</table|{cell}")).expect("tests compile it")
});
/// How much of a row of headings is read on each side of the cue.
const MAX_HEADINGS_BYTES: usize = 4096;
const MAX_REST_OF_CELL_BYTES: usize = 128;

pub struct HtmlTable {
    secret: SecretColumns,
    position: usize,
    column: usize,
}

impl HtmlTable {
    /// If the cue is in a cell, returns that row, and the table that it heads, if any.
    pub fn at_heading(
        rule: &'static ScreenRule,
        window: Window,
        cue: Range<usize>,
    ) -> Option<(Range<usize>, Option<Self>)> {
        let bytes = &window.bytes[..window.bytes.len().min(cue.end + MAX_HEADINGS_BYTES)];
        let floor = cue.start.saturating_sub(MAX_HEADINGS_BYTES);
        let is_at = |at: usize, tag: &[u8]| {
            bytes.get(at..at + tag.len()).is_some_and(|own| own.eq_ignore_ascii_case(tag))
        };
        let rest_of_cell = &bytes[cue.end..bytes.len().min(cue.end + MAX_REST_OF_CELL_BYTES)];
        let cell_end = memchr::memchr_iter(b'<', rest_of_cell)
            .map(|at| cue.end + at)
            .find(|at| is_at(*at, b"</td") || is_at(*at, b"</th"))?;
        let tags = memchr::memrchr_iter(b'<', &bytes[floor..cue.start]).map(|at| floor + at);
        let mut rows = tags
            .filter(|at| ["<tr", "</tr", "<table"].iter().any(|tag| is_at(*at, tag.as_bytes())));
        let start = rows.next().filter(|at| is_at(*at, b"<tr"))?;
        let is_first_row = rows.next().is_none_or(|at| is_at(at, b"<table"));
        let cells = TAG.captures_iter(&bytes[start..]).skip(1).map_while(|tag| tag.get(1));
        let cells = Vec::from_iter(cells);
        let end = cue.end.max(start + cells.last()?.end());
        // A row that has only its first cell as a heading is a label with its value.
        let secret = SecretColumns::among(rule, cells.iter().map(|cell| cell.as_bytes()))
            .filter(|secret| cells.len() > 2 || secret.names[0].0 > 0)
            .filter(|_| is_first_row || is_at(cell_end, b"</th"));
        let position = window.offset + end;
        Some((start..end, secret.map(|secret| Self { secret, position, column: cells.len() })))
    }
}

impl Rows for HtmlTable {
    fn read(&mut self, window: Window, limit: usize, hits: &mut Vec<Hit>) -> bool {
        let bytes = &window.bytes[..window.bytes.len().min(limit + MAX_LINE_BYTES)];
        while let Some(tag) = TAG.captures_at(bytes, bytes.len().min(self.position - window.offset))
            && let whole = tag.get_match()
            && whole.start() < limit
        {
            self.position = window.offset + whole.end();
            match tag.get(1) {
                Some(text) => {
                    hits.extend(self.secret.judge(self.column, window, text.range(), true));
                    self.column += 1;
                }
                None if whole.as_bytes().starts_with(b"</") => return false,
                None => self.column = 0,
            }
        }
        self.position = self.position.max(window.offset + limit);
        true
    }
}
