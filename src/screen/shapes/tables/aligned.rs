//! Tables whose columns are aligned with spaces, or drawn with box characters.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{
    MAX_LINE_BYTES, Rows, SecretColumns, Window, extended, is_heading, is_line_break,
    is_separator_line, line_after, line_before, name_of, unquoted,
};
use crate::shapes::Hit;
use crate::table::{self, ScreenRule};

const MAX_HEADING_LINE_BYTES: usize = 512;
/// The most headings in a line that has only single spaces. A longer line is more likely a
/// sentence.
const MAX_UNALIGNED_HEADINGS: usize = 5;

/// Two or more spaces, or one of the bars `│`, `┃`, `║` and `┆`.
static GAP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)[ \t]*(?:\xE2\x94[\x82\x83\x86]|\xE2\x95\x91)[ \t]*|[ \t]{2,}|\t")
        .expect("tests compile it")
});

pub struct AlignedTable {
    secret: SecretColumns,
    /// Where each heading starts and ends in its line, counted in characters.
    headings: Vec<Range<usize>>,
    /// Whether the headings have more than single spaces between them.
    has_gaps: bool,
    /// The text is almost certainly a table, so a plain word counts too.
    is_sure: bool,
    /// Where the line that was read last ends.
    position: usize,
}

impl AlignedTable {
    /// If the cue is in a table's headings, returns their line and the table. `None` if the line is
    /// more likely code, prose or a row of data.
    pub fn at_heading(
        rule: &'static ScreenRule,
        window: Window,
        cue: Range<usize>,
    ) -> Option<(Range<usize>, Self)> {
        let is_edge = |byte: &u8| is_line_break(byte) || b",;|={}<\"".contains(byte);
        let line = extended(window.bytes, cue, MAX_HEADING_LINE_BYTES, is_edge);
        let (before, after) = (&window.bytes[..line.start], &window.bytes[line.end..]);
        let text = &window.bytes[line.clone()];
        let is_whole_line = [before.last(), after.first()].into_iter().flatten().all(is_line_break);
        if !is_whole_line || !text.contains(&b' ') {
            return None;
        }
        let has_gaps = cells(text).len() > 1;
        let ranges = if has_gaps { cells(text) } else { words(text) };
        let headings = Vec::from_iter(ranges.iter().map(|range| &text[range.clone()]));
        let is_name = |cell: &&[u8]| {
            let is_word = unquoted(cell)
                .first()
                .is_some_and(|first| first.is_ascii_alphabetic() || !first.is_ascii());
            is_word && is_heading(unquoted(cell)) || name_of(cell).is_some()
        };
        let is_underlined = is_separator_line(line_after(after));
        if headings.len() < 2 || !is_underlined && !headings.iter().all(is_name) {
            return None;
        }
        let secret = SecretColumns::among(rule, headings.iter().copied())?;
        let names_account = headings.iter().any(|heading| {
            let mut words = heading.split(|byte| !byte.is_ascii_alphabetic());
            name_of(heading).is_none()
                && words.any(|word| table::values().account_names.has(&word.to_ascii_lowercase()))
        });
        let previous = line_before(before).trim_ascii();
        let follows_gap = words(previous).is_empty() || is_separator_line(previous);
        let is_table = match has_gaps {
            // In a list of settings or fields, the first column has the names.
            true if !is_underlined => {
                (follows_gap || cells(previous).len() < headings.len())
                    && (secret.names[0].0 > 0 || names_account)
            }
            true => true,
            false => {
                (follows_gap || previous.ends_with(b":") || previous.starts_with(b"```"))
                    && names_account
                    && headings.len() <= MAX_UNALIGNED_HEADINGS
            }
        };
        let table = Self {
            secret,
            headings: Vec::from_iter(ranges.iter().map(|range| in_characters(text, range))),
            has_gaps,
            is_sure: has_gaps && (is_underlined || names_account),
            position: window.offset + line.end,
        };
        is_table.then_some((line, table))
    }

    /// Adds the secrets in the line to `hits`, and returns whether the line is a row of this table.
    fn read_row(&self, window: Window, line: Range<usize>, hits: &mut Vec<Hit>) -> bool {
        let text = &window.bytes[line.clone()];
        let mut judge = |column, cell: &Range<usize>, is_sure| {
            let cell = line.start + cell.start..line.start + cell.end;
            hits.extend(self.secret.judge(column, window, cell, is_sure));
        };
        let (cells, words, count) = (cells(text), words(text), self.headings.len());
        if cells.len() == count {
            cells.iter().enumerate().for_each(|(column, cell)| judge(column, cell, self.is_sure));
            return true;
        }
        if self.has_gaps && cells.len() > 1 {
            // A cell is empty, or so full that only one space follows it.
            for (column, _) in &self.secret.names {
                let heading = &self.headings[*column];
                let is_below = |word: &&Range<usize>| {
                    let own = in_characters(text, word);
                    own.start == heading.start || own.end == heading.end
                };
                let pushed = || words.get(*column).filter(|_| words.len() == count);
                if let Some(word) = words.iter().find(is_below).or_else(pushed) {
                    judge(*column, word, self.is_sure && words.len() <= count + cells.len());
                }
            }
            return true;
        }
        // A sentence below the table may have as many words.
        if words.len() == count {
            words.iter().enumerate().for_each(|(column, word)| judge(column, word, false));
        }
        words.len() == count || self.is_sure && words.len() == 1
    }
}

impl Rows for AlignedTable {
    fn read(&mut self, window: Window, limit: usize, hits: &mut Vec<Hit>) -> bool {
        loop {
            let end = self.position - window.offset;
            let start = match window.bytes[end..] {
                [] => return false,
                [b'\r', b'\n', ..] => end + 2,
                _ => end + 1,
            };
            let line = start..start + line_after(&window.bytes[end..]).len();
            if line.len() == MAX_LINE_BYTES {
                return false;
            }
            if line.end >= limit {
                return true;
            }
            self.position = window.offset + line.end;
            if !is_separator_line(&window.bytes[line.clone()]) && !self.read_row(window, line, hits)
            {
                return false;
            }
        }
    }
}

fn cells(line: &[u8]) -> Vec<Range<usize>> {
    let mut start = content_start(line);
    let content = &line[..line.trim_ascii_end().len().max(start)];
    let first = start;
    let gaps = GAP.find_iter(&content[first..]).map(|gap| first + gap.start()..first + gap.end());
    let gaps = gaps.chain(std::iter::once(content.len()..content.len()));
    let cells = gaps.map(|gap| std::mem::replace(&mut start, gap.end)..gap.start);
    cells.filter(|cell| !cell.is_empty()).collect()
}

fn words(line: &[u8]) -> Vec<Range<usize>> {
    let words_of = |cell: Range<usize>| {
        let mut start = cell.start;
        line[cell].split(|byte| *byte == b' ').map(move |word| {
            start += word.len() + 1;
            start - word.len() - 1..start - 1
        })
    };
    cells(line).into_iter().flat_map(words_of).collect()
}

/// Skips the indent, and the mark of a comment or a quotation.
fn content_start(line: &[u8]) -> usize {
    let text = line.trim_ascii_start();
    let marks = text.iter().take_while(|byte| b"#/*>".contains(byte)).count();
    let is_mark = text.get(marks).is_none_or(u8::is_ascii_whitespace);
    line.len() - if is_mark { text[marks..].trim_ascii_start() } else { text }.len()
}

fn in_characters(line: &[u8], range: &Range<usize>) -> Range<usize> {
    let count = |bytes: &[u8]| bytes.iter().filter(|byte| !matches!(byte, 0x80..0xc0)).count();
    count(&line[..range.start])..count(&line[..range.end])
}
