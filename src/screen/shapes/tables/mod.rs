//! Finds the values in a table's column whose heading names a secret, such as `password`.
//!
//! A table can run on through many windows, so each reader keeps its place as an offset from the
//! start of the whole text.

mod aligned;
mod delimited;
mod html;
mod sql;

use std::ops::Range;

use aligned::AlignedTable;
use delimited::{DelimitedTable, Headings};
use html::HtmlTable;
use sql::{InsertedRows, Schema, Statement};

use super::names::{self, SecretName};
use super::{AHEAD, Hit, values};
use crate::table::ScreenRule;

const MAX_HEADING_WORDS: usize = 4;
const MAX_VALUE_BYTES: usize = 1024;
const MAX_COLUMNS: usize = 64;
const MAX_LINE_BYTES: usize = AHEAD / 2;

/// The tables that are being read. A cell of one kind can look like the headings of another, so
/// none of them ends the others.
#[derive(Default)]
pub struct Tables {
    delimited: Option<DelimitedTable>,
    aligned: Option<AlignedTable>,
    html: Option<HtmlTable>,
    inserted: Option<InsertedRows>,
    schema: Schema,
}

/// The part of the text that is in memory.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    pub bytes: &'a [u8],
    /// Where it starts in the whole text.
    pub offset: usize,
}

/// The columns of a table that hold secrets.
#[derive(Clone)]
struct SecretColumns {
    rule: &'static ScreenRule,
    names: Vec<(usize, SecretName)>,
}

trait Rows {
    /// Reads the window up to `limit`, which may be one past its end to end the last row. Returns
    /// whether the table continues.
    fn read(&mut self, window: Window, limit: usize, hits: &mut Vec<Hit>) -> bool;
}

impl Tables {
    /// Starts a table if the cue is in its headings. Returns the end of the row or line that was
    /// examined.
    pub fn at_heading(
        &mut self,
        rule: &'static ScreenRule,
        window: Window,
        cue: Range<usize>,
        hits: &mut Vec<Hit>,
    ) -> Option<usize> {
        if let Some((row, table)) = HtmlTable::at_heading(rule, window, cue.clone()) {
            advance(&mut self.html, window, row.start, hits);
            self.html = self.html.take().or(table);
            return Some(row.end);
        }
        if let Some((line, table)) = AlignedTable::at_heading(rule, window, cue.clone()) {
            advance(&mut self.aligned, window, line.start, hits);
            self.aligned = Some(table);
            return Some(line.end);
        }
        let (line, delimiter) = delimited::heading_line(window.bytes, cue)?;
        if let Some(headings) = Headings::read(rule, window, line.clone(), delimiter) {
            advance(&mut self.delimited, window, line.start, hits);
            let end = window.offset + line.end;
            self.delimited = Some(DelimitedTable::after(self.delimited.take(), headings, end));
        }
        Some(line.end)
    }

    /// Reads the start of an SQL statement, and returns where that start ends.
    pub fn at_statement(
        &mut self,
        rule: &'static ScreenRule,
        window: Window,
        cue: Range<usize>,
        table_name: Range<usize>,
        hits: &mut Vec<Hit>,
    ) -> usize {
        let (statement, end) = self.schema.read(rule, window, cue.start, table_name);
        match statement {
            Some(Statement::Insert(rows)) => {
                advance(&mut self.inserted, window, cue.start, hits);
                self.inserted = Some(rows);
            }
            Some(Statement::Copy(table)) => {
                advance(&mut self.delimited, window, cue.start, hits);
                self.delimited = Some(table);
            }
            None => {}
        }
        end
    }

    pub fn read(&mut self, window: Window, limit: usize, hits: &mut Vec<Hit>) {
        advance(&mut self.delimited, window, limit, hits);
        advance(&mut self.aligned, window, limit, hits);
        advance(&mut self.html, window, limit, hits);
        advance(&mut self.inserted, window, limit, hits);
    }
}

/// Reads the table's rows up to `limit`, and drops the table if it has ended.
fn advance(table: &mut Option<impl Rows>, window: Window, limit: usize, hits: &mut Vec<Hit>) {
    table.take_if(|table| !table.read(window, limit, hits));
}

impl SecretColumns {
    /// Picks out the headings that name a secret. `None` if there are none.
    fn among<'a>(
        rule: &'static ScreenRule,
        headings: impl IntoIterator<Item = &'a [u8]>,
    ) -> Option<Self> {
        let names = headings.into_iter().enumerate();
        let names = names.filter_map(|(column, heading)| Some((column, name_of(heading)?)));
        let names = Vec::from_iter(names.take(MAX_COLUMNS));
        (!names.is_empty()).then_some(Self { rule, names })
    }

    /// Returns a hit if the cell is in one of these columns and looks like a secret. `is_sure` says
    /// whether the text is certainly a table, where a plain word counts too.
    fn judge(
        &self,
        column: usize,
        window: Window,
        cell: Range<usize>,
        is_sure: bool,
    ) -> Option<Hit> {
        let (_, name) = self.names.iter().find(|(own, _)| *own == column)?;
        let text = &window.bytes[cell.clone()];
        let value =
            Some(unquoted(text)).filter(|own| (1..=MAX_VALUE_BYTES).contains(&own.len()))?;
        let confidence = values::judge_cell(name, value, is_sure)?;
        let start = window.offset + cell.start + memchr::memmem::find(text, value)?;
        Some(Hit { rule: self.rule, range: start..start + value.len(), confidence })
    }
}

/// The kind of secret that a heading names, if any.
fn name_of(cell: &[u8]) -> Option<SecretName> {
    // As in "Password (staging)" and "Passwords:".
    let heading = unquoted(cell).split(|byte| b"(:*".contains(byte)).next()?.trim_ascii();
    let heading = if heading.ends_with(b"words") { &heading[..heading.len() - 1] } else { heading };
    is_heading(heading).then(|| names::read(heading)).flatten()
}

fn is_heading(text: &[u8]) -> bool {
    text.iter()
        .all(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b" _.-".contains(byte))
        && text.split(|byte| *byte == b' ').count() <= MAX_HEADING_WORDS
}

/// Strips padding, quotes, Markdown emphasis and a byte order mark.
fn unquoted(cell: &[u8]) -> &[u8] {
    let cell = cell.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell).trim_ascii();
    let marks: [&[u8]; 4] = [b"\"", b"'", b"**", b"`"];
    marks.iter().fold(cell, |cell, mark| {
        cell.strip_prefix(*mark).and_then(|rest| rest.strip_suffix(*mark)).unwrap_or(cell)
    })
}

/// Matches the line under the headings in Markdown, and in the tables that programs print.
fn is_separator_line(line: &[u8]) -> bool {
    let rules = ["--", ":-", "==", "─", "━", "═"];
    rules.iter().any(|rule| memchr::memmem::find(line, rule.as_bytes()).is_some())
        && !line.iter().any(u8::is_ascii_alphanumeric)
}

fn line_before(before: &[u8]) -> &[u8] {
    let end = before.len().saturating_sub(if before.ends_with(b"\r\n") { 2 } else { 1 });
    &before[extended(before, end..end, MAX_LINE_BYTES, is_line_break)]
}

fn line_after(after: &[u8]) -> &[u8] {
    let start = after.len().min(if after.starts_with(b"\r\n") { 2 } else { 1 });
    &after[extended(after, start..start, MAX_LINE_BYTES, is_line_break)]
}

/// Extends the range in both directions up to an edge, or by at most `reach` bytes.
fn extended(
    text: &[u8],
    range: Range<usize>,
    reach: usize,
    is_edge: impl Fn(&u8) -> bool,
) -> Range<usize> {
    let before = text[..range.start].iter().rev().take(reach).take_while(|byte| !is_edge(byte));
    let after = text[range.end..].iter().take(reach).take_while(|byte| !is_edge(byte));
    range.start - before.count()..range.end + after.count()
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}
