//! The state that all the languages' token scans share: a position, and the brackets that are open
//! there.

use super::grammar::ParseErrors;
use super::syntax_error::{ScanResult, SyntaxProblem};

pub struct Scanner<'a> {
    pub text: &'a [u8],
    /// The current offset, which may be past the end.
    pub at: usize,
    /// The parts of the text that tree-sitter could not parse.
    pub parse_errors: &'a ParseErrors,
    open: Vec<Opener>,
    /// The indentation of the line where the current statement seems to start.
    indent: usize,
    /// The offset of the current line's first token.
    first_on_line: usize,
    /// Counting brackets always blames the outermost one. These two fields use indentation to find
    /// the bracket that is really at fault.
    skipped_opener: Option<usize>,
    misplaced_closer: Option<usize>,
}

struct Opener {
    at: usize,
    indent: usize,
}

const CONFLICT_MARKERS: [&[u8]; 4] = [b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||"];

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, parse_errors: &'a ParseErrors) -> Self {
        Self {
            text: text.as_bytes(),
            at: 0,
            parse_errors,
            open: Vec::new(),
            indent: 0,
            first_on_line: 0,
            skipped_opener: None,
            misplaced_closer: None,
        }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub fn since(&self, start: usize) -> &'a [u8] {
        self.text.get(start..self.at).unwrap_or_default()
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn eat(&mut self, token: &[u8]) -> bool {
        let is_next = self.rest().starts_with(token);
        self.at += if is_next { token.len() } else { 0 };
        is_next
    }

    pub fn eat_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| wanted(byte)).count();
        self.since(start)
    }

    pub fn skip_to_line_end(&mut self) {
        self.at += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
    }

    /// Moves from an opening quote to just past the closing one.
    pub fn skip_string(&mut self, spans_lines: bool) -> ScanResult {
        let start = self.at;
        let quote = self.rest().first().copied();
        self.at += 1;
        loop {
            match self.rest().first().copied() {
                None => return SyntaxProblem::UnclosedString.at(start),
                Some(b'\n') if !spans_lines => return SyntaxProblem::UnclosedString.at(start),
                Some(b'\\') => self.at += 2,
                byte => {
                    self.at += 1;
                    if byte == quote {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// Skips and returns a line's indentation, and refuses a conflict marker or a Markdown fence.
    /// Call this at the start of a line of code.
    pub fn start_line(&mut self) -> ScanResult<&'a [u8]> {
        self.refuse_conflict_marker()?;
        let indentation = self.eat_while(|byte| matches!(byte, b' ' | b'\t' | b'\x0c'));
        (self.indent, self.first_on_line) = (indentation.len(), self.at);
        match self.rest().starts_with(b"```") {
            true => SyntaxProblem::Fence.at(self.at),
            false => Ok(indentation),
        }
    }

    pub fn refuse_conflict_marker(&self) -> ScanResult {
        let mut tails =
            CONFLICT_MARKERS.iter().filter_map(|marker| self.rest().strip_prefix(*marker));
        match tails.next() {
            Some([] | [b' ' | b'\n', ..]) => SyntaxProblem::ConflictMarker.at(self.at),
            _ => Ok(()),
        }
    }

    pub fn open_bracket(&mut self) {
        self.open.push(Opener { at: self.at, indent: self.indent });
        self.at += 1;
    }

    /// Moves past a closing bracket, which must match the innermost open one. Returns the offset of
    /// that opening bracket.
    pub fn close_bracket(&mut self) -> ScanResult<usize> {
        let closer = self.at;
        let Some(opener) = self.open.pop() else {
            return SyntaxProblem::StrayCloser { misplaced: self.misplaced_closer }.at(closer);
        };
        let pair = [opener.at, closer].map(|at| self.text.get(at).copied().unwrap_or_default());
        if !matches!(&pair, b"()" | b"[]" | b"{}") {
            return match self.skipped_opener.filter(|&offset| offset > opener.at) {
                Some(skipped) => SyntaxProblem::UnclosedBracket { closer: None }.at(skipped),
                None => SyntaxProblem::UnclosedBracket { closer: Some(closer) }.at(opener.at),
            };
        }
        if closer == self.first_on_line {
            self.compare_indents(&opener);
        }
        self.indent = opener.indent;
        self.at += 1;
        Ok(opener.at)
    }

    /// Fails if a bracket is still open. Call this at the end of the text.
    pub fn all_closed(&self) -> ScanResult {
        let Some(innermost) = self.open.last() else { return Ok(()) };
        let skipped = self.skipped_opener.filter(|&offset| offset > innermost.at);
        SyntaxProblem::UnclosedBracket { closer: None }.at(skipped.unwrap_or(innermost.at))
    }

    fn compare_indents(&mut self, opener: &Opener) {
        if self.indent < opener.indent {
            self.skipped_opener.get_or_insert(opener.at);
        } else if self.indent > opener.indent {
            self.misplaced_closer.get_or_insert(self.at);
        } else {
            // A pair of brackets that lines up removes any suspicion from the brackets inside it.
            self.skipped_opener.take_if(|offset| *offset > opener.at);
            self.misplaced_closer.take_if(|offset| *offset > opener.at || self.open.is_empty());
        }
    }
}
