//! The tags and text of JSX.

use std::collections::HashSet;

use super::scanner::{Scanner, is_word_byte};
use super::script::{Mode, Step, enter_code, skip_blanks};
use super::syntax_error::{ScanResult, SyntaxProblem};

/// The names that follow `</` anywhere in the text.
pub struct ClosingTags<'a>(HashSet<&'a [u8]>);

impl<'a> ClosingTags<'a> {
    pub fn of(text: &'a [u8]) -> Self {
        let starts = memchr::memmem::find_iter(text, b"</");
        Self(starts.map(|at| split_name(&text[at + 2..]).0).collect())
    }

    /// Whether the `<` at the start of `rest` begins a tag. Where a value is expected, it may
    /// instead begin the type parameters of a function.
    pub fn starts_tag(&self, rest: &[u8]) -> bool {
        let (name, after) = split_name(rest.get(1..).unwrap_or_default());
        match (name, after.trim_ascii_start()) {
            (b"", after) => after.starts_with(b">"),
            (b"const", _) | ([b'-', ..], _) | (_, [b',' | b'=' | b':', ..]) => false,
            (_, [b'>', after @ ..]) if after.trim_ascii_start().starts_with(b"(") => {
                self.0.contains(name)
            }
            (_, after) => split_name(after).0 != b"extends",
        }
    }
}

/// Moves past a tag's `<`, where the scanner must be.
pub fn enter_tag(scanner: &mut Scanner) -> Step {
    scanner.at += 1;
    Step::Enter(Mode::Tag(scanner.at - 1))
}

pub fn read_tag(scanner: &mut Scanner, start: usize) -> ScanResult<Step> {
    loop {
        skip_blanks(scanner)?;
        match scanner.rest() {
            [] | [b')' | b'}' | b';', ..] => {
                return SyntaxProblem::UnclosedTag { closer: None }.at(start);
            }
            [b'{', ..] => return Ok(enter_code(scanner)),
            [b'<', ..] => match scanner.text.get(scanner.at - 1) {
                Some(b'=') => return Ok(enter_tag(scanner)),
                Some(&byte) if is_word_byte(byte) => skip_type_arguments(scanner),
                _ => return SyntaxProblem::UnclosedTag { closer: None }.at(start),
            },
            // An attribute's string has no escapes.
            [quote @ (b'"' | b'\''), value @ ..] => match memchr::memchr(*quote, value) {
                Some(length) => scanner.at += length + 2,
                None => return SyntaxProblem::UnclosedString.at(scanner.at),
            },
            [b'/', ..] => {
                scanner.at += 1;
                skip_blanks(scanner)?;
                if scanner.eat(b">") {
                    return Ok(Step::Leave);
                }
            }
            [b'>', ..] => {
                scanner.at += 1;
                return Ok(Step::Become(Mode::Children(start)));
            }
            _ => scanner.at += 1,
        }
    }
}

pub fn read_children(scanner: &mut Scanner, start: usize) -> ScanResult<Step> {
    loop {
        match scanner.rest() {
            [] | [b'}', ..] => return SyntaxProblem::UnclosedTag { closer: None }.at(start),
            [b'{', ..] => return Ok(enter_code(scanner)),
            [b'<', b'/', ..] => return close_tag(scanner, start),
            [b'<', ..] => return Ok(enter_tag(scanner)),
            [b'\n', ..] => {
                scanner.at += 1;
                if scanner.rest().starts_with(b"<") {
                    scanner.refuse_conflict_marker()?;
                }
            }
            _ => scanner.at += 1,
        }
    }
}

fn close_tag(scanner: &mut Scanner, start: usize) -> ScanResult<Step> {
    let closer = scanner.at;
    scanner.at += 2;
    skip_blanks(scanner)?;
    let name = scanner.eat_while(is_name_byte);
    scanner.eat_while(|byte| byte != b'>');
    if !scanner.eat(b">") {
        return SyntaxProblem::UnclosedTag { closer: None }.at(start);
    }
    match split_name(scanner.text[start + 1..].trim_ascii_start()).0 == name {
        true => Ok(Step::Leave),
        false => SyntaxProblem::UnclosedTag { closer: Some(closer) }.at(start),
    }
}

fn skip_type_arguments(scanner: &mut Scanner) {
    let mut depth = 0_usize;
    loop {
        match scanner.rest() {
            [] => return,
            [b'=', b'>', ..] => scanner.at += 1,
            [b'<', ..] => depth += 1,
            [b'>', ..] => depth -= 1,
            _ => {}
        }
        scanner.at += 1;
        if depth == 0 {
            return;
        }
    }
}

fn split_name(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|&&byte| is_name_byte(byte)).count())
}

fn is_name_byte(byte: u8) -> bool {
    is_word_byte(byte) || b"$.-".contains(&byte)
}
