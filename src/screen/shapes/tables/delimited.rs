//! Tables with a delimiter between their cells: CSV, TSV, Markdown and psql's output.

use std::ops::Range;

use super::{
    MAX_COLUMNS, MAX_LINE_BYTES, Rows, SecretColumns, Window, extended, is_heading, is_line_break,
    is_separator_line, line_after, line_before, name_of, unquoted,
};
use crate::shapes::Hit;
use crate::shapes::names::SecretKind;
use crate::table::ScreenRule;

const DELIMITERS: &[u8] = b",;\t|";
/// How far a heading's cell may extend on each side of the cue, including the spaces that align it.
const MAX_HEADING_CELL_BYTES: usize = 256;
/// A table that starts within this many bytes is taken to be the file's main content, and continues
/// past a few irregular lines.
const TOP_BYTES: usize = 2048;
const MAX_ODD_ROWS: usize = 10;
/// A quotation mark that stays open for longer is taken to be an ordinary character.
const MAX_QUOTED_BYTES: usize = 32 * 1024;

pub struct DelimitedTable {
    headings: Headings,
    splitter: Splitter,
    position: usize,
    cell_start: usize,
    column: usize,
    /// The hits in the current row, which count only once the row is known to belong to the table.
    row_hits: Vec<Hit>,
    odd_rows: usize,
}

pub struct Headings {
    delimiter: u8,
    count: usize,
    secret: SecretColumns,
    /// A space follows the delimiter, as in a sentence.
    is_spaced: bool,
    /// The text is almost certainly a table, so a plain word or a short row counts too.
    is_sure: bool,
    is_at_top: bool,
    /// The line before the headings is empty, or there is none.
    follows_gap: bool,
}

/// Finds where cells end, one byte at a time. `csv-core` is not used, because it cannot give up on
/// a quote that never closes, which would hide the rest of the table, or open a quote after leading
/// spaces.
#[derive(Default)]
struct Splitter {
    /// Whether a quotation mark is an ordinary character.
    ignores_quotes: bool,
    has_text: bool,
    just_closed: bool,
    /// How many bytes ago the open quote was.
    quoted: Option<usize>,
}

/// If the cue is in a cell that names a secret, returns its line and the cell's delimiter.
pub fn heading_line(window: &[u8], cue: Range<usize>) -> Option<(Range<usize>, u8)> {
    let is_edge = |byte: &u8| DELIMITERS.contains(byte) || is_line_break(byte);
    let cell = extended(window, cue, MAX_HEADING_CELL_BYTES, is_edge);
    name_of(&window[cell.clone()])?;
    let edges = [window[..cell.start].last(), window.get(cell.end)];
    let mut delimiters = edges.into_iter().flatten().filter(|byte| !is_line_break(byte));
    let delimiter = delimiters.next().unwrap_or(&b',');
    (DELIMITERS.contains(delimiter) && delimiters.all(|other| other == delimiter))
        .then(|| (extended(window, cell, MAX_LINE_BYTES, is_line_break), *delimiter))
}

impl Headings {
    /// Reads the line as a table's headings. `None` if it is more likely code, prose or a row of
    /// data.
    pub fn read(
        rule: &'static ScreenRule,
        window: Window,
        line: Range<usize>,
        delimiter: u8,
    ) -> Option<Self> {
        let Window { bytes: window, offset } = window;
        let (before, text, after) =
            (&window[..line.start], &window[line.clone()], &window[line.end..]);
        let is_whole_line = [before.last(), after.first()].into_iter().flatten().all(is_line_break);
        let is_spaced = delimiter != b'\t' && text.windows(2).any(|two| two == [delimiter, b' ']);
        let is_list = is_spaced && delimiter != b'|';
        let (is_first, is_at_top) = (offset + line.start == 0, offset + line.start < TOP_BYTES);
        let is_code = is_list && text[0].is_ascii_whitespace()
            || !is_first && text.iter().any(|byte| b"={}@".contains(byte));
        if !is_whole_line || is_code {
            return None;
        }
        let cells = split(text, delimiter);
        let filled =
            |cells: &[&[u8]]| cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count();
        let previous = line_before(before);
        let is_underlined = is_separator_line(line_after(after));
        // In a row of data, "password" is a value, and the row above is as full.
        let starts_table = is_underlined || filled(&split(previous, delimiter)) < filled(&cells);
        let secret = SecretColumns::among(rule, cells.iter().copied())?;
        let is_sure = match filled(&cells) {
            1 => {
                let is_password = secret.names.first()?.1.holds == SecretKind::Password;
                (is_password && (is_first || is_underlined)).then_some(false)?
            }
            _ if !is_first && !are_headings(&cells) => return None,
            _ if is_list => {
                let is_plain = cells.iter().all(|cell| is_heading(unquoted(cell)));
                (is_plain && starts_table).then_some(is_first)?
            }
            _ if is_underlined => true,
            // Alternatives in code have a bar at only one end of a line.
            _ if is_spaced => {
                let has_bar = [text.trim_ascii().first(), text.trim_ascii().last()]
                    .map(|end| end == Some(&b'|'));
                let is_plain =
                    cells.iter().all(|cell| is_heading(unquoted(cell)) || name_of(cell).is_some());
                let fits = split(line_after(after), delimiter).len() == cells.len();
                (starts_table && is_plain && fits && has_bar[0] == has_bar[1]).then_some(true)?
            }
            _ => (starts_table || is_at_top).then_some(starts_table)?,
        };
        let (count, follows_gap) = (cells.len(), previous.is_empty());
        Some(Self { delimiter, count, secret, is_spaced, is_sure, is_at_top, follows_gap })
    }
}

impl Rows for DelimitedTable {
    fn read(&mut self, window: Window, limit: usize, hits: &mut Vec<Hit>) -> bool {
        let Window { bytes, offset } = window;
        for at in self.position - offset..limit {
            let byte = bytes.get(at).copied().unwrap_or(b'\n');
            if !self.splitter.ends_cell(byte, self.headings.delimiter) {
                continue;
            }
            let start =
                std::mem::replace(&mut self.cell_start, offset + at + 1).saturating_sub(offset);
            if byte == b'\n' && bytes[..at].ends_with(b"\r") {
                continue;
            }
            let Headings { secret, is_sure, is_spaced, .. } = &self.headings;
            // This may be a sentence with a comma, below the table.
            let is_prose = !is_spaced && bytes[start..at].starts_with(b" ");
            self.row_hits.extend(secret.judge(
                self.column,
                window,
                start..at,
                *is_sure && !is_prose,
            ));
            self.column += 1;
            if is_line_break(&byte) && !self.end_row(&bytes[start..at], hits) {
                return false;
            }
        }
        self.position = self.position.max(offset + limit);
        true
    }
}

impl DelimitedTable {
    /// The rows after SQL's `COPY`, whose line ends at `position`.
    pub(super) fn copied(
        secret: SecretColumns,
        count: usize,
        delimiter: u8,
        position: usize,
    ) -> Self {
        let headings = Headings {
            delimiter,
            count,
            secret,
            is_spaced: false,
            is_sure: true,
            is_at_top: false,
            follows_gap: true,
        };
        let splitter = Splitter { ignores_quotes: delimiter == b'\t', ..Splitter::default() };
        Self { splitter, ..Self::after(None, headings, position) }
    }

    /// Starts or continues a table at `headings`, which end at `position`. `earlier` has been read
    /// up to their start. Headings in the middle of a table only add columns, since they may be
    /// just another row.
    pub fn after(earlier: Option<Self>, headings: Headings, position: usize) -> Self {
        match earlier {
            Some(mut table)
                if table.headings.is_sure
                    && table.headings.delimiter == headings.delimiter
                    && !headings.follows_gap =>
            {
                let known = &mut table.headings.secret.names;
                for (column, name) in headings.secret.names {
                    if headings.is_sure
                        && known.len() < MAX_COLUMNS
                        && known.iter().all(|(other, _)| *other != column)
                    {
                        known.push((column, name));
                    }
                }
                table
            }
            _ => Self {
                headings,
                splitter: Splitter::default(),
                // The line break that ends the headings does not count as an empty row.
                position: position + 1,
                cell_start: position + 1,
                column: 0,
                row_hits: Vec::new(),
                odd_rows: 0,
            },
        }
    }

    /// Keeps the row's hits if the row fits the table, and returns whether the table continues.
    fn end_row(&mut self, last_cell: &[u8], hits: &mut Vec<Hit>) -> bool {
        let Headings { delimiter, count, is_sure, is_at_top, .. } = self.headings;
        let (cells, last_cell) = (std::mem::take(&mut self.column), last_cell.trim_ascii());
        let fits = match cells {
            1 if is_separator_line(last_cell) => return true,
            1 if last_cell.is_empty() => return is_sure && delimiter != b'|',
            1 => count == 1 && !last_cell.contains(&b' '),
            _ => is_sure || cells == count,
        };
        hits.extend(self.row_hits.drain(..).filter(|_| fits));
        self.odd_rows = if fits { 0 } else { self.odd_rows + 1 };
        fits || is_sure && is_at_top && delimiter != b'|' && self.odd_rows < MAX_ODD_ROWS
    }
}

impl Splitter {
    fn ends_cell(&mut self, byte: u8, delimiter: u8) -> bool {
        let just_closed = std::mem::take(&mut self.just_closed);
        match (self.quoted, byte) {
            (Some(_), b'"') => (self.quoted, self.just_closed) = (None, true),
            (Some(length), _) => self.quoted = (length < MAX_QUOTED_BYTES).then_some(length + 1),
            (None, _) if byte == delimiter || is_line_break(&byte) => {
                self.has_text = false;
                return true;
            }
            // Within quotes, two of them stand for one.
            (None, b'"')
                if delimiter != b'|' && !self.ignores_quotes && (!self.has_text || just_closed) =>
            {
                (self.quoted, self.has_text) = (Some(0), true);
            }
            (None, _) => self.has_text |= byte != b' ',
        }
        false
    }
}

fn split(line: &[u8], delimiter: u8) -> Vec<&[u8]> {
    let mut splitter = Splitter::default();
    line.split(|byte| splitter.ends_cell(*byte, delimiter)).collect()
}

/// Whether at least two cells are plain names, and none is a date, a time or a version.
fn are_headings(cells: &[&[u8]]) -> bool {
    let cells = cells.iter().map(|cell| unquoted(cell)).filter(|cell| !cell.is_empty());
    let is_data = |cell: &[u8]| {
        cell[0].is_ascii_digit() && cell.iter().filter(|byte| b"-/.:".contains(byte)).count() >= 2
    };
    let is_name = |cell: &&[u8]| is_heading(cell) || name_of(cell).is_some();
    !cells.clone().any(is_data) && cells.filter(is_name).count() >= 2
}
