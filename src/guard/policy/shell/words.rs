//! Takes a word apart into text, variables and substitutions.

use std::ops::Range;

use super::escapes::unescaped;
use super::tokens::{Fault, Lexer, SYNTAX};
use super::tree::Node;

/// How far to look for the `))` that tells arithmetic from two subshells.
const MAX_ARITHMETIC_BYTES: usize = 1024;

#[derive(Default)]
pub struct Word {
    pub pieces: Vec<Piece>,
    pub span: Range<usize>,
}

pub enum Piece {
    /// Text in which `~`, braces and globs have their meaning.
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        form: Form,
        quoted: bool,
    },
    Command {
        script: Node,
        quoted: bool,
    },
    /// `<(…)` or `>(…)`.
    Process(Node),
    /// A value that is not worked out. Its substitutions still run.
    Computed(Vec<Piece>),
    Array(Vec<Word>),
}

pub enum Form {
    Plain,
    /// `${name:-word}`.
    Default(Vec<Piece>),
    /// `${name:?word}`.
    Required(Vec<Piece>),
}

impl Word {
    pub fn bare(&self) -> Option<&str> {
        match &self.pieces[..] {
            [Piece::Bare(text)] => Some(text),
            _ => None,
        }
    }

    pub fn literal(&self) -> Option<String> {
        let texts = self.pieces.iter().map(|piece| match piece {
            Piece::Bare(text) | Piece::Quoted(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// What stands before the `=` of an assignment.
    pub fn assigns(&self) -> Option<&str> {
        let Some(Piece::Bare(text)) = self.pieces.first() else { return None };
        let length = name_length(text);
        let (name, after) = text.split_at(length);
        let has = |piece: &Piece| matches!(piece, Piece::Bare(text) if text.contains("]="));
        let assigns = after.starts_with('=')
            || after.starts_with("+=")
            || after.starts_with('[') && self.pieces.iter().any(has);
        (assigns && length > 0).then_some(name)
    }
}

impl Lexer<'_> {
    pub fn word(&mut self) -> Result<Word, Fault> {
        let start = self.at;
        let mut pieces = Vec::new();
        // Brackets that belong to a glob such as `!(a|b)`.
        let mut brackets = 0_usize;
        while let Some(c) = self.rest().chars().next() {
            let after = |ends: &[char]| match pieces.last() {
                Some(Piece::Bare(text)) => text.ends_with(ends),
                _ => false,
            };
            match c {
                '<' | '>' if self.rest()[1..].starts_with('(') => {
                    self.at += 2;
                    pieces.push(Piece::Process(self.nested(|lexer| lexer.script(true))?));
                    continue;
                }
                '(' if pieces.len() == 1 && brackets == 0 && after(&['=']) => {
                    pieces.push(self.nested(Self::array)?);
                    continue;
                }
                '(' if brackets > 0 || after(&['@', '!', '?', '+', '*']) => brackets += 1,
                ')' if brackets > 0 => brackets -= 1,
                '|' if brackets > 0 => {}
                ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')' => break,
                _ => {}
            }
            self.unquoted(&mut pieces)?;
        }
        if self.at == start || brackets > 0 {
            return Err(SYNTAX);
        }
        Ok(Word { pieces, span: self.span(start) })
    }

    /// Reads as inside double quotes, to `end` or to the end of the text.
    pub fn quoted(&mut self, end: Option<char>) -> Result<Vec<Piece>, Fault> {
        let mut pieces = vec![Piece::Quoted(String::new())];
        loop {
            let c = self.next();
            if c == end {
                return Ok(pieces);
            }
            match c.ok_or(SYNTAX)? {
                '\\' if self.eat("\n") => {}
                '\\' if self.rest().starts_with(['$', '`', '\\', end.unwrap_or('$')]) => {
                    push(&mut pieces, self.next().ok_or(SYNTAX)?, true);
                }
                '$' => self.dollar(&mut pieces, true)?,
                '`' => pieces.push(self.backquoted(true)?),
                c => push(&mut pieces, c, true),
            }
        }
    }

    /// Reads `((…))`, if that is what comes next.
    pub fn arithmetic(&mut self) -> Result<Option<Piece>, Fault> {
        let Some(rest) = self.rest().strip_prefix("((") else { return Ok(None) };
        let (mut depth, mut quote, mut escaped) = (0_usize, None, false);
        let end = rest.bytes().take(MAX_ARITHMETIC_BYTES).position(|byte| {
            match (byte, quote) {
                _ if escaped => escaped = false,
                (b'\\', None | Some(b'"')) => escaped = true,
                (_, Some(open)) => quote = (byte != open).then_some(open),
                (b'"' | b'\'' | b'`', None) => quote = Some(byte),
                (b'(', None) => depth += 1,
                (b')', None) if depth == 0 => return true,
                (b')', None) => depth -= 1,
                _ => {}
            }
            false
        });
        let Some(end) = end.filter(|end| rest[*end..].starts_with("))")) else { return Ok(None) };
        let start = self.at;
        self.at += end + 4;
        let pieces = self.inner(&rest[..end], start).nested(|inner| inner.quoted(None))?;
        Ok(Some(Piece::Computed(pieces)))
    }

    /// Reads one character, or all that it opens.
    fn unquoted(&mut self, pieces: &mut Vec<Piece>) -> Result<(), Fault> {
        match self.next().ok_or(SYNTAX)? {
            '\\' if self.eat("\n") => {}
            '\\' => push(pieces, self.next().unwrap_or('\\'), true),
            '\'' => {
                let (text, _) = self.rest().split_once('\'').ok_or(SYNTAX)?;
                self.at += text.len() + 1;
                pieces.push(Piece::Quoted(text.into()));
            }
            '"' => pieces.extend(self.quoted(Some('"'))?),
            '$' if self.rest().starts_with('"') => {}
            '$' if self.eat("'") => {
                let start = self.at;
                while let Some(c) = Some(self.next().ok_or(SYNTAX)?).filter(|c| *c != '\'') {
                    if c == '\\' {
                        self.next();
                    }
                }
                let text = unescaped(&self.text[start..self.at - 1]);
                pieces.push(Piece::Quoted(text.split('\0').next().unwrap_or_default().into()));
            }
            '$' => self.dollar(pieces, false)?,
            '`' => pieces.push(self.backquoted(false)?),
            c => push(pieces, c, false),
        }
        Ok(())
    }

    fn dollar(&mut self, pieces: &mut Vec<Piece>, quoted: bool) -> Result<(), Fault> {
        while self.eat("\\\n") {}
        if let Some(sum) = self.arithmetic()? {
            pieces.push(sum);
        } else if self.eat("(") {
            let script = self.nested(|lexer| lexer.script(true))?;
            pieces.push(Piece::Command { script, quoted });
        } else if self.eat("{") {
            pieces.push(self.nested(|lexer| lexer.braced(quoted))?);
        } else if let Some(name) = self.parameter() {
            pieces.push(Piece::Variable { name, form: Form::Plain, quoted });
        } else {
            push(pieces, '$', true);
        }
        Ok(())
    }

    fn parameter(&mut self) -> Option<String> {
        let rest = self.rest();
        let special = rest.starts_with(|c: char| c.is_ascii_digit() || "@*#?$!-".contains(c));
        let length = if special { 1 } else { name_length(rest) };
        self.at += length;
        (length > 0).then(|| rest[..length].to_owned())
    }

    fn braced(&mut self, quoted: bool) -> Result<Piece, Fault> {
        // Newer shells run `${ command; }`.
        if self.rest().starts_with([' ', '\t', '\n', '|']) {
            return Err(SYNTAX);
        }
        let name = self.parameter().unwrap_or_default();
        let _all = self.eat("[@]") || self.eat("[*]");
        let default = [":-", ":=", "-", "="].iter().any(|operator| self.eat(operator));
        let required = !default && (self.eat(":?") || self.eat("?"));
        let mut operand = Vec::new();
        while !self.eat("}") {
            // Inside double quotes, single ones do not stop a substitution.
            if quoted && self.eat("'") {
                operand.extend(self.quoted(Some('\''))?);
            } else {
                self.unquoted(&mut operand)?;
            }
        }
        let trims_slash = matches!(&operand[..], [Piece::Bare(text)] if text == "%/");
        let form = match () {
            () if default => Form::Default(operand),
            () if required => Form::Required(operand),
            () if operand.is_empty() || trims_slash => Form::Plain,
            () => return Ok(Piece::Computed(operand)),
        };
        Ok(Piece::Variable { name, form, quoted })
    }

    fn backquoted(&mut self, quoted: bool) -> Result<Piece, Fault> {
        let (start, mut text) = (self.at - 1, String::new());
        loop {
            match self.next().ok_or(SYNTAX)? {
                '`' => break,
                '\\' if self.rest().starts_with([
                    '$',
                    '`',
                    '\\',
                    if quoted { '"' } else { '$' },
                ]) =>
                {
                    text.extend(self.next());
                }
                c => text.push(c),
            }
        }
        let script = self.inner(&text, start).nested(|inner| inner.script(false))?;
        Ok(Piece::Command { script, quoted })
    }

    fn array(&mut self) -> Result<Piece, Fault> {
        self.at += 1;
        let mut words = Vec::new();
        loop {
            self.skip_blanks();
            if self.eat(")") {
                return Ok(Piece::Array(words));
            }
            if !self.eat("\n") {
                words.push(self.word()?);
            }
        }
    }
}

fn push(pieces: &mut Vec<Piece>, c: char, quoted: bool) {
    match (pieces.last_mut(), quoted) {
        (Some(Piece::Quoted(text)), true) | (Some(Piece::Bare(text)), false) => text.push(c),
        (_, true) => pieces.push(Piece::Quoted(c.into())),
        (_, false) => pieces.push(Piece::Bare(c.into())),
    }
}

fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}
