//! Takes a word apart into text, variables and substitutions.

use std::ops::Range;

use super::escapes::unescaped;
use super::tokens::{Lexer, SYNTAX, SyntaxError};
use super::tree::ShellNode;

/// How far to look for the `))` that tells arithmetic from two subshells.
const MAX_ARITHMETIC_BYTES: usize = 1024;

#[derive(Default)]
pub struct Word {
    pub parts: Vec<WordPart>,
    pub span: Range<usize>,
}

pub enum WordPart {
    /// Text in which `~`, braces and globs have their meaning.
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        form: ParameterForm,
        quoted: bool,
    },
    Command {
        script: ShellNode,
        quoted: bool,
    },
    /// `<(…)` or `>(…)`.
    Process(ShellNode),
    /// A value that is not computed here. Its substitutions still run.
    Computed(Vec<WordPart>),
    Array(Vec<Word>),
}

pub enum ParameterForm {
    Plain,
    /// `${name:-word}`.
    Default(Vec<WordPart>),
    /// `${name:?word}`.
    Required(Vec<WordPart>),
}

impl Word {
    /// The word's text, if it has no quotes, variables or substitutions.
    pub fn bare(&self) -> Option<&str> {
        match &self.parts[..] {
            [WordPart::Bare(text)] => Some(text),
            _ => None,
        }
    }

    /// The word's text without its quotes, if it has no variables or substitutions.
    pub fn literal(&self) -> Option<String> {
        let texts = self.parts.iter().map(|part| match part {
            WordPart::Bare(text) | WordPart::Quoted(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// What stands before the `=` of an assignment.
    pub fn assigns(&self) -> Option<&str> {
        let Some(WordPart::Bare(text)) = self.parts.first() else { return None };
        let length = name_length(text);
        let (name, after) = text.split_at(length);
        let has = |part: &WordPart| matches!(part, WordPart::Bare(text) if text.contains("]="));
        let assigns = after.starts_with('=')
            || after.starts_with("+=")
            || after.starts_with('[') && self.parts.iter().any(has);
        (assigns && length > 0).then_some(name)
    }
}

impl Lexer<'_> {
    pub fn word(&mut self) -> Result<Word, SyntaxError> {
        let start = self.position;
        let mut parts = Vec::new();
        // Brackets that belong to a glob such as `!(a|b)`.
        let mut brackets = 0_usize;
        while let Some(character) = self.rest().chars().next() {
            let after = |ends: &[char]| match parts.last() {
                Some(WordPart::Bare(text)) => text.ends_with(ends),
                _ => false,
            };
            match character {
                '<' | '>' if self.rest()[1..].starts_with('(') => {
                    self.position += 2;
                    parts.push(WordPart::Process(self.nested(|lexer| lexer.script(true))?));
                    continue;
                }
                '(' if parts.len() == 1 && brackets == 0 && after(&['=']) => {
                    parts.push(self.nested(Self::array)?);
                    continue;
                }
                '(' if brackets > 0 || after(&['@', '!', '?', '+', '*']) => brackets += 1,
                ')' if brackets > 0 => brackets -= 1,
                '|' if brackets > 0 => {}
                ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')' => break,
                _ => {}
            }
            self.unquoted(&mut parts)?;
        }
        if self.position == start || brackets > 0 {
            return Err(SYNTAX);
        }
        Ok(Word { parts, span: self.span(start) })
    }

    /// Reads as inside double quotes, to `end` or to the end of the text.
    pub fn quoted(&mut self, end: Option<char>) -> Result<Vec<WordPart>, SyntaxError> {
        let mut parts = vec![WordPart::Quoted(String::new())];
        loop {
            let character = self.next();
            if character == end {
                return Ok(parts);
            }
            match character.ok_or(SYNTAX)? {
                '\\' if self.eat("\n") => {}
                '\\' if self.rest().starts_with(['$', '`', '\\', end.unwrap_or('$')]) => {
                    push(&mut parts, self.next().ok_or(SYNTAX)?, true);
                }
                '$' => self.dollar(&mut parts, true)?,
                '`' => parts.push(self.backquoted(true)?),
                character => push(&mut parts, character, true),
            }
        }
    }

    /// Reads `((…))`, if that is what comes next.
    pub fn arithmetic(&mut self) -> Result<Option<WordPart>, SyntaxError> {
        let Some(rest) = self.rest().strip_prefix("((") else { return Ok(None) };
        let mut depth = 0_usize;
        let mut quote = None;
        let mut escaped = false;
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
        let start = self.position;
        self.position += end + 4;
        let parts = self.inner(&rest[..end], start).nested(|inner| inner.quoted(None))?;
        Ok(Some(WordPart::Computed(parts)))
    }

    /// Reads one character, or the whole quotation or substitution that it starts.
    fn unquoted(&mut self, parts: &mut Vec<WordPart>) -> Result<(), SyntaxError> {
        match self.next().ok_or(SYNTAX)? {
            '\\' if self.eat("\n") => {}
            '\\' => push(parts, self.next().unwrap_or('\\'), true),
            '\'' => {
                let (text, _) = self.rest().split_once('\'').ok_or(SYNTAX)?;
                self.position += text.len() + 1;
                parts.push(WordPart::Quoted(text.into()));
            }
            '"' => parts.extend(self.quoted(Some('"'))?),
            '$' if self.rest().starts_with('"') => {}
            '$' if self.eat("'") => {
                let start = self.position;
                while let Some(character) =
                    Some(self.next().ok_or(SYNTAX)?).filter(|character| *character != '\'')
                {
                    if character == '\\' {
                        self.next();
                    }
                }
                let text = unescaped(&self.text[start..self.position - 1]);
                parts.push(WordPart::Quoted(text.split('\0').next().unwrap_or_default().into()));
            }
            '$' => self.dollar(parts, false)?,
            '`' => parts.push(self.backquoted(false)?),
            character => push(parts, character, false),
        }
        Ok(())
    }

    fn dollar(&mut self, parts: &mut Vec<WordPart>, quoted: bool) -> Result<(), SyntaxError> {
        while self.eat("\\\n") {}
        if let Some(expression) = self.arithmetic()? {
            parts.push(expression);
        } else if self.eat("(") {
            let script = self.nested(|lexer| lexer.script(true))?;
            parts.push(WordPart::Command { script, quoted });
        } else if self.eat("{") {
            parts.push(self.nested(|lexer| lexer.braced(quoted))?);
        } else if let Some(name) = self.parameter() {
            parts.push(WordPart::Variable { name, form: ParameterForm::Plain, quoted });
        } else {
            push(parts, '$', true);
        }
        Ok(())
    }

    fn parameter(&mut self) -> Option<String> {
        let rest = self.rest();
        let special = rest.starts_with(|character: char| {
            character.is_ascii_digit() || "@*#?$!-".contains(character)
        });
        let length = if special { 1 } else { name_length(rest) };
        self.position += length;
        (length > 0).then(|| rest[..length].to_owned())
    }

    fn braced(&mut self, quoted: bool) -> Result<WordPart, SyntaxError> {
        // Newer shells run `${ command; }`.
        if self.rest().starts_with([' ', '\t', '\n', '|']) {
            return Err(SYNTAX);
        }
        let name = self.parameter().unwrap_or_default();
        let _all = self.eat("[@]") || self.eat("[*]") || name == "BASH_SOURCE" && self.eat("[0]");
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
        let trims_slash = matches!(&operand[..], [WordPart::Bare(text)] if text == "%/");
        let form = match () {
            () if default => ParameterForm::Default(operand),
            () if required => ParameterForm::Required(operand),
            () if operand.is_empty() || trims_slash => ParameterForm::Plain,
            () => return Ok(WordPart::Computed(operand)),
        };
        Ok(WordPart::Variable { name, form, quoted })
    }

    fn backquoted(&mut self, quoted: bool) -> Result<WordPart, SyntaxError> {
        let start = self.position - 1;
        let mut text = String::new();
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
                character => text.push(character),
            }
        }
        let script = self.inner(&text, start).nested(|inner| inner.script(false))?;
        Ok(WordPart::Command { script, quoted })
    }

    fn array(&mut self) -> Result<WordPart, SyntaxError> {
        self.position += 1;
        let mut words = Vec::new();
        loop {
            self.skip_blanks();
            if self.eat(")") {
                return Ok(WordPart::Array(words));
            }
            if !self.eat("\n") {
                words.push(self.word()?);
            }
        }
    }
}

fn push(parts: &mut Vec<WordPart>, character: char, quoted: bool) {
    match (parts.last_mut(), quoted) {
        (Some(WordPart::Quoted(text)), true) | (Some(WordPart::Bare(text)), false) => {
            text.push(character)
        }
        (_, true) => parts.push(WordPart::Quoted(character.into())),
        (_, false) => parts.push(WordPart::Bare(character.into())),
    }
}

fn name_length(text: &str) -> usize {
    if text.starts_with(|character: char| character.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}
