//! Finds the values of a Kubernetes Secret, which count as secrets whatever their keys are called.
//!
//! A YAML parser would not do: the manifest may be a Helm template, part of a diff or a log, or cut
//! off at the edge of the part of a file that is being scanned.

use std::ops::Range;

use data_encoding::BASE64;

use super::{Confidence, values};
use crate::table;

const DATA_KEYS: [&[u8]; 2] = [b"data", b"stringData"];
/// A line that was cut off counts as a value if this much of it is left.
const MIN_CUT_VALUE_BYTES: usize = 64;

/// The part of a text in which a manifest is looked for.
pub struct Surroundings<'a> {
    pub text: &'a [u8],
    pub range: Range<usize>,
    /// Whether the manifest may start before the range.
    pub is_cut: bool,
}

struct Line<'a> {
    /// Where its content starts in the text.
    start: usize,
    /// The column of its content.
    column: usize,
    /// The column of the dash if the line starts a list's item, and otherwise the same as `column`.
    outer_column: usize,
    content: &'a [u8],
}

/// Returns the secrets of the manifest whose `kind` is at `cue`, and where that manifest ends.
pub fn secrets(around: &Surroundings, cue: usize) -> (Vec<(Range<usize>, Confidence)>, usize) {
    let text = &around.text[..around.range.end];
    let indent = text[around.range.start..cue].iter().rev().take_while(|byte| is_indent(byte));
    let line_start = cue - indent.count();
    let starts_line = line_start == 0 || text[line_start - 1] == b'\n';
    let block_line = starts_line.then(|| lines(text, line_start..text.len()).next()).flatten();
    let is_yaml = |line: &Line| !matches!(line.content, [b'"', ..] | [.., b',']);
    let (found, end) = match block_line.filter(is_yaml) {
        Some(kind) => in_block(around, line_start, &kind),
        None => in_braces(text, around.range.start, cue),
    };
    let judged = |value: Range<usize>| Some((value.clone(), judge(&text[value])?));
    (found.into_iter().filter_map(judged).collect(), end)
}

fn judge(value: &[u8]) -> Option<Confidence> {
    let decoded = BASE64.decode(value).ok();
    values::judge_stored(value, decoded.as_deref().unwrap_or(value).trim_ascii())
}

/// Reads YAML that is structured by indentation.
fn in_block(around: &Surroundings, line_start: usize, kind: &Line) -> (Vec<Range<usize>>, usize) {
    let text = &around.text[..around.range.end];
    let is_inside = |line: &Line| {
        let is_sibling_or_child = line.column > kind.column || line.content.contains(&b':');
        line.outer_column >= kind.column
            && !(line.content.is_empty() && line.outer_column == kind.column)
            && is_sibling_or_child
    };
    let mut all = Vec::new();
    let mut is_cut = false;
    if kind.outer_column == kind.column {
        let mut earlier = lines_backwards(text, around.range.start..line_start).peekable();
        while let Some(line) = earlier.next() {
            is_cut = around.is_cut && earlier.peek().is_none();
            // The first key of a list's item follows its dash.
            let is_first = line.column == kind.column && line.outer_column < kind.column;
            let belongs = is_inside(&line);
            all.extend((is_cut || is_first || belongs).then_some(line));
            if !belongs {
                break;
            }
        }
        all.reverse();
    }
    let mut found = Vec::new();
    if is_cut {
        let cut = all.remove(0);
        let is_value =
            cut.content.len() >= MIN_CUT_VALUE_BYTES && cut.content.iter().all(values::is_in_token);
        found.extend(is_value.then(|| cut.start..cut.end()));
    }
    let mut own_and_later = lines(text, line_start..text.len());
    all.extend(own_and_later.next());
    all.extend(own_and_later.take_while(is_inside));
    let end = all.last().map_or(kind.end(), Line::end);
    for section in all.chunk_by(|_, next| next.outer_column > kind.column) {
        let (head, entries) = (&section[0], &section[1..]);
        // kubectl sorts the keys, so entries before `kind` whose parent key was cut off belong to
        // `data`.
        if head.outer_column > kind.column {
            found.extend(values_of(text, section).filter(|_| is_cut));
        } else if let Some((key, value)) = head.key_and_value()
            && DATA_KEYS.contains(&key)
        {
            match &text[value.clone()] {
                [b'{', b'{', ..] => {}
                [b'{', ..] => found.extend(pairs(&text[..end], value.start + 1, true)),
                _ => found.extend(values_of(text, entries)),
            }
        }
    }
    (found, end)
}

/// The value of each entry, including the lines that it continues on.
fn values_of(text: &[u8], entries: &[Line]) -> impl Iterator<Item = Range<usize>> {
    let column = entries.iter().map(|line| line.outer_column).min().unwrap_or_default();
    entries.chunk_by(move |_, next| next.outer_column > column).filter_map(|entry| {
        let (_, value) = entry[0].key_and_value()?;
        let (Some(second), Some(last)) = (entry.get(1), entry.last()) else {
            return Some(scalar(text, value));
        };
        let start = match text[value.clone()] {
            [] | [b'|' | b'>', ..] => second.start - (second.column - second.outer_column),
            _ => value.start,
        };
        Some(start..last.end())
    })
}

/// Strips the quotes around a value, or the comment after it.
fn scalar(text: &[u8], Range { start, end }: Range<usize>) -> Range<usize> {
    let value = &text[start..end];
    match value {
        [quote @ (b'"' | b'\''), rest @ ..] => {
            start + 1..start + 1 + memchr::memrchr(*quote, rest).unwrap_or(rest.len())
        }
        [b'#', ..] => start..start,
        _ => {
            let comment = memchr::memmem::find(value, b" #").unwrap_or(value.len());
            start..start + value[..comment].trim_ascii_end().len()
        }
    }
}

/// Reads JSON, or an object in a program.
fn in_braces(text: &[u8], floor: usize, cue: usize) -> (Vec<Range<usize>>, usize) {
    // Where each object that is a sibling of `kind` opens.
    let mut siblings = Vec::new();
    let mut depth = 0_usize;
    for brace in memchr::memchr2_iter(b'{', b'}', &text[floor..cue]).rev().map(|at| floor + at) {
        match (text[brace], depth) {
            (b'}', _) => depth += 1,
            (_, 0) => break,
            _ => depth -= 1,
        }
        siblings.extend((depth == 0).then_some(brace));
    }
    siblings.reverse();
    let (mut depth, mut end) = (0_usize, text.len());
    for brace in memchr::memchr2_iter(b'{', b'}', &text[cue..]).map(|at| cue + at) {
        if text[brace] == b'{' {
            siblings.extend((depth == 0).then_some(brace));
            depth += 1;
        } else if let Some(outer) = depth.checked_sub(1) {
            depth = outer;
        } else {
            end = brace;
            break;
        }
    }
    let is_data = |brace: &usize| {
        let before = &text[brace.saturating_sub(32)..*brace];
        table::values().before_secret_data.regex_to_end().is_match(before)
    };
    let data = siblings.into_iter().filter(is_data);
    (data.flat_map(|brace| pairs(&text[..end], brace + 1, false)).collect(), end)
}

/// The values of the key-value pairs from `at` on. An unquoted value counts only with `takes_bare`,
/// because in a program it is a variable.
fn pairs(text: &[u8], mut at: usize, takes_bare: bool) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    while let Some(pair) = table::values().pair.regex().captures(&text[at..]) {
        let value = pair.get(1).or(pair.get(2)).or(pair.get(3).filter(|_| takes_bare));
        found.extend(value.map(|value| at + value.start()..at + value.end()));
        at += pair[0].len();
    }
    found
}

fn lines(text: &[u8], range: Range<usize>) -> impl Iterator<Item = Line<'_>> {
    let mut start = range.start;
    text[range].split(|byte| *byte == b'\n').filter_map(move |line| {
        start += line.len() + 1;
        Line::at(start - line.len() - 1, line)
    })
}

fn lines_backwards(text: &[u8], range: Range<usize>) -> impl Iterator<Item = Line<'_>> {
    let mut start = range.end + 1;
    text[range].rsplit(|byte| *byte == b'\n').filter_map(move |line| {
        start -= line.len() + 1;
        Line::at(start, line)
    })
}

/// Whether the byte can be part of a line's indentation: a space, a list's dash, or the plus sign
/// of an added line in a diff.
fn is_indent(byte: &u8) -> bool {
    b" -+".contains(byte)
}

impl<'a> Line<'a> {
    /// `None` for a blank line, a comment or a template's directive, whose indentation means
    /// nothing. The `---` between documents has no content.
    fn at(start: usize, line: &'a [u8]) -> Option<Self> {
        let column = line.iter().take_while(|byte| is_indent(byte)).count();
        let dash = memchr::memchr(b'-', &line[..column]);
        let content = line[column..].trim_ascii_end();
        let is_ignored = matches!(content, [] | [b'#', ..] | [b'{', b'{', ..]) && dash.is_none();
        let outer_column = dash.unwrap_or(column);
        (!is_ignored).then_some(Self { start: start + column, column, outer_column, content })
    }

    fn end(&self) -> usize {
        self.start + self.content.len()
    }

    fn key_and_value(&self) -> Option<(&'a [u8], Range<usize>)> {
        let colon = memchr::memchr(b':', self.content)?;
        let value = self.content[colon + 1..].trim_ascii_start();
        Some((&self.content[..colon], self.end() - value.len()..self.end()))
    }
}
