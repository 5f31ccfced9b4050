//! The rows of SQL's `INSERT` and `COPY`. Their columns are named by the statement itself, or by an
//! earlier `CREATE TABLE`.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::delimited::DelimitedTable;
use super::{MAX_LINE_BYTES, Rows, SecretColumns, Window};
use crate::shapes::Hit;
use crate::table::ScreenRule;

/// How many tables with secret columns are remembered.
const MAX_TABLES: usize = 1024;

/// Matches the text between a statement's columns and its rows. For `COPY`, the capture group has
/// the options.
static BEFORE_ROWS: LazyLock<Regex> = LazyLock::new(|| {
    let insert = r#"(?:[\s"'+]|\\[rnt]?)*(?:overriding\s+\w+\s+value\s+)?values?\b"#;
    Regex::new(&format!(r"(?i-u)\A(?:{insert}|\s*from\s+stdin\b([^\r\n]*))"))
        .expect("tests compile it")
});

/// The tables that the text has created so far, with how many columns each has.
#[derive(Default)]
pub struct Schema(HashMap<Vec<u8>, (SecretColumns, usize)>);

pub enum Statement {
    Insert(InsertedRows),
    Copy(DelimitedTable),
}

pub struct InsertedRows {
    secret: SecretColumns,
    position: usize,
    state: State,
    /// How many brackets are open. A row's own is the first.
    depth: usize,
    column: usize,
    /// Whether the cell has had a string already. Only the first is its value, as in `crypt('…',
    /// gen_salt('bf'))`.
    has_value: bool,
}

#[derive(Clone, Copy)]
enum State {
    Code,
    Comment,
    /// `is_escaped` if the statement is itself in a string, where its quotes have backslashes.
    Text {
        quote: u8,
        start: usize,
        is_escaped: bool,
    },
}

impl Schema {
    /// Reads the statement at `start` up to its rows, and returns how far it has read.
    pub fn read(
        &mut self,
        rule: &'static ScreenRule,
        window: Window,
        start: usize,
        table_name: Range<usize>,
    ) -> (Option<Statement>, usize) {
        let bytes = &window.bytes[..window.bytes.len().min(table_name.end + MAX_LINE_BYTES)];
        let unqualified = bytes[table_name.clone()].rsplit(|byte| *byte == b'.').next();
        let name = first_name(unqualified.unwrap_or_default()).to_ascii_lowercase();
        let (columns, end) = match bytes[table_name.end..].trim_ascii_start() {
            [b'(', list @ ..] => {
                let (names, length) = column_names(list);
                let count = names.len();
                let secret = SecretColumns::among(rule, names).map(|secret| (secret, count));
                (secret, bytes.len() - list.len() + length)
            }
            _ => (self.0.get(&name).cloned(), table_name.end),
        };
        let Some((secret, count)) = columns else { return (None, end) };
        if bytes[start..start + 2].eq_ignore_ascii_case(b"cr") {
            if self.0.len() < MAX_TABLES {
                self.0.insert(name, (secret, count));
            }
            return (None, end);
        }
        let Some(lead) = BEFORE_ROWS.captures(&bytes[end..]) else { return (None, end) };
        let end = end + lead.get_match().end();
        let position = window.offset + end;
        let statement = match lead.get(1) {
            Some(options) => {
                let delimiter = delimiter_in(&options.as_bytes().to_ascii_lowercase());
                Statement::Copy(DelimitedTable::copied(secret, count, delimiter, position))
            }
            None => Statement::Insert(InsertedRows {
                secret,
                position,
                state: State::Code,
                depth: 0,
                column: 0,
                has_value: false,
            }),
        };
        (Some(statement), end)
    }
}

impl Rows for InsertedRows {
    fn read(&mut self, window: Window, limit: usize, hits: &mut Vec<Hit>) -> bool {
        let mut at = self.position - window.offset;
        while at < limit.min(window.bytes.len()) {
            let rest = &window.bytes[at..];
            at += match self.state {
                State::Code => match self.read_code(rest, window.offset + at) {
                    Some(length) => length,
                    None => return false,
                },
                State::Comment if rest[0] != b'\n' => 1,
                State::Comment => {
                    self.state = State::Code;
                    1
                }
                State::Text { quote, start, is_escaped } => match *rest {
                    // PostgreSQL has no escapes, so a string there may end in a backslash.
                    [b'\\', next, b',' | b')', ..] if next == quote && !is_escaped => 1,
                    [b'\\', next, ..] if next != quote || !is_escaped => 2,
                    [first, second, ..] if first == quote && second == quote => 2,
                    [first, ..] if first == quote || is_escaped && first == b'\\' => {
                        if let Some(start) = start.checked_sub(window.offset) {
                            hits.extend(self.judge(window, start..at));
                        }
                        (self.state, self.has_value) = (State::Code, true);
                        1 + usize::from(first != quote)
                    }
                    _ => 1,
                },
            };
        }
        self.position = window.offset + at;
        true
    }
}

impl InsertedRows {
    /// Returns how many bytes it has read, or `None` at the statement's end.
    fn read_code(&mut self, rest: &[u8], position: usize) -> Option<usize> {
        match (self.depth, rest) {
            (_, [b'-', b'-', ..]) => self.state = State::Comment,
            (0, [b'(', ..]) => (self.depth, self.column, self.has_value) = (1, 0, false),
            // A program may build the statement from several strings.
            (0, [b'\\', b'n' | b'r' | b't', ..]) => return Some(2),
            (0, [next, ..]) if next.is_ascii_whitespace() || b",\"'+\\".contains(next) => {}
            (0, _) | (_, [b';', ..]) => return None,
            (_, [b'(' | b'[', ..]) => self.depth += 1,
            (_, [b')' | b']', ..]) => self.depth -= 1,
            (1, [b',', ..]) => (self.column, self.has_value) = (self.column + 1, false),
            (_, &[b'\\', quote @ (b'\'' | b'"'), ..] | &[quote @ (b'\'' | b'"'), ..]) => {
                let is_escaped = rest[0] == b'\\';
                let length = 1 + usize::from(is_escaped);
                self.state = State::Text { quote, start: position + length, is_escaped };
                return Some(length);
            }
            _ => {}
        }
        Some(1)
    }

    fn judge(&self, window: Window, text: Range<usize>) -> Option<Hit> {
        // A program is concatenating a variable into the statement, as in `'"+password+"'`.
        let is_joined = matches!(
            window.bytes[text.clone()],
            [b'"', .., b'"'] | [b'+', .., b'+'] | [b'.', .., b'.']
        );
        (!self.has_value && !is_joined)
            .then(|| self.secret.judge(self.column, window, text, true))?
    }
}

/// The name at the start of each item of a list, and the list's length with its closing bracket.
fn column_names(list: &[u8]) -> (Vec<&[u8]>, usize) {
    let (mut names, mut depth, mut at) = (Vec::new(), 0_usize, 0);
    let mut is_at_item = true;
    while let rest @ [byte, ..] = &list[at..] {
        let through = |end: u8| memchr::memchr(end, &rest[1..]).map_or(rest.len(), |at| at + 2);
        at += match rest {
            [b'-', b'-', ..] => through(b'\n'),
            [b'\\', b'n' | b'r' | b't', ..] => 2,
            [b'\'', ..] if !is_at_item => through(b'\''),
            [b')' | b';', ..] if depth == 0 => return (names, at + 1),
            _ => {
                match byte {
                    b'(' => depth += 1,
                    b')' => depth -= 1,
                    b',' if depth == 0 => is_at_item = true,
                    _ if is_at_item && is_in_name(byte) => {
                        names.push(first_name(rest));
                        is_at_item = false;
                    }
                    _ => {}
                }
                1
            }
        };
    }
    (names, at)
}

fn first_name(text: &[u8]) -> &[u8] {
    text.split(|byte| !is_in_name(byte)).find(|name| !name.is_empty()).unwrap_or_default()
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()
}

fn delimiter_in(options: &[u8]) -> u8 {
    let after = |word: &[u8]| memchr::memmem::find(options, word).map(|at| &options[at..]);
    match after(b"delimiter").and_then(|rest| rest.split(|byte| *byte == b'\'').nth(1)) {
        Some(&[delimiter]) => delimiter,
        None if after(b"csv").is_some() => b',',
        _ => b'\t',
    }
}
