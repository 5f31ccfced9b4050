//! The tokens of JavaScript and its typed dialects.

use super::jsx::{self, ClosingTags};
use super::scanner::{Scanner, is_word_byte};
use super::syntax_error::{ScanResult, SyntaxProblem};

/// What the scanner is inside. Every variant but the first has the offset of its start.
#[derive(Clone, Copy)]
pub enum Mode {
    /// Code, up to the `}` that leaves `depth` brackets open.
    Code {
        depth: usize,
    },
    Template(usize),
    Tag(usize),
    Children(usize),
}

/// How the stack of modes changes: by a push, a replacement or a pop.
pub enum Step {
    Enter(Mode),
    Become(Mode),
    Leave,
}

struct CodeReader<'a> {
    closing_tags: Option<ClosingTags<'a>>,
    previous: &'a [u8],
    previous_at: usize,
    /// Whether the last token ended a value. If so, `/` is division and `<` is a comparison.
    after_value: bool,
    /// The offsets of the open `(` that follow `if` and its like.
    conditions: Vec<usize>,
}

pub fn check(scanner: &mut Scanner, has_jsx: bool) -> ScanResult {
    if scanner.rest().starts_with(b"#!") {
        scanner.skip_to_line_end();
    }
    scanner.start_line()?;
    let mut code = CodeReader {
        closing_tags: has_jsx.then(|| ClosingTags::of(scanner.text)),
        previous: b"",
        previous_at: 0,
        after_value: false,
        conditions: Vec::new(),
    };
    let mut modes = vec![Mode::Code { depth: usize::MAX }];
    while let Some(&mode) = modes.last() {
        let step = match mode {
            Mode::Code { depth } => code.read(scanner, depth)?,
            Mode::Template(start) => read_template(scanner, start)?,
            Mode::Tag(start) => jsx::read_tag(scanner, start)?,
            Mode::Children(start) => jsx::read_children(scanner, start)?,
        };
        (code.previous, code.after_value) = (b"", matches!(step, Step::Leave));
        if let Step::Become(_) | Step::Leave = step {
            modes.pop();
        }
        if let Step::Become(mode) | Step::Enter(mode) = step {
            modes.push(mode);
        }
    }
    Ok(())
}

/// Moves past the `{` of a template or of JSX, where the scanner must be.
pub fn enter_code(scanner: &mut Scanner) -> Step {
    let depth = scanner.depth();
    scanner.open_bracket();
    Step::Enter(Mode::Code { depth })
}

/// Skips white space and comments. Returns whether a line ended.
pub fn skip_blanks(scanner: &mut Scanner) -> ScanResult<bool> {
    let mut is_new_line = false;
    loop {
        match scanner.rest() {
            [b'\n', ..] => {
                scanner.at += 1;
                scanner.start_line()?;
                is_new_line = true;
            }
            [b'/', b'/', ..] => scanner.skip_to_line_end(),
            [b'/', b'*', comment @ ..] => match memchr::memmem::find(comment, b"*/") {
                Some(length) => scanner.at += length + b"/**/".len(),
                None => return SyntaxProblem::UnclosedComment.at(scanner.at),
            },
            [byte, ..] if byte.is_ascii_whitespace() => scanner.at += 1,
            _ => return Ok(is_new_line),
        }
    }
}

impl<'a> CodeReader<'a> {
    fn read(&mut self, scanner: &mut Scanner<'a>, depth: usize) -> ScanResult<Step> {
        loop {
            let is_new_line = skip_blanks(scanner)?;
            // After a block, the first token on a new line starts a statement.
            self.after_value &= !(is_new_line && self.previous == b"}");
            let at = scanner.at;
            match scanner.rest() {
                [] => return self.finish(scanner),
                [b'`', ..] => {
                    scanner.at += 1;
                    return Ok(Step::Enter(Mode::Template(at)));
                }
                [b'<', ..] if !self.after_value && self.is_tag(scanner.rest()) => {
                    return Ok(jsx::enter_tag(scanner));
                }
                _ => {}
            }
            let is_member = self.previous == b".";
            self.after_value = self.read_token(scanner, is_new_line)?;
            let token = scanner.since(at);
            if matches!(token, b";" | b")" | b"]" | b"}" | b",")
                && matches!(self.previous, b"=" | b"+" | b"." | b"&&" | b"=>")
                && scanner.parse_errors.overlaps(self.previous_at..scanner.at)
            {
                return SyntaxProblem::MissingOperand.at(self.previous_at);
            }
            if scanner.depth() == depth {
                return Ok(Step::Leave);
            }
            // A member may have a keyword's name.
            let is_name = is_member && self.after_value;
            (self.previous, self.previous_at) = (if is_name { b"" } else { token }, at);
        }
    }

    /// Moves past one token. Returns whether it ends a value.
    fn read_token(&mut self, scanner: &mut Scanner, is_new_line: bool) -> ScanResult<bool> {
        let (length, is_value) = match scanner.rest() {
            [bracket @ (b'(' | b'[' | b'{'), ..] => {
                if *bracket == b'(' && matches!(self.previous, b"if" | b"while" | b"for") {
                    self.conditions.push(scanner.at);
                }
                scanner.open_bracket();
                (0, false)
            }
            [b')' | b']' | b'}', ..] => {
                let opener = scanner.close_bracket()?;
                (0, self.conditions.pop_if(|offset| *offset == opener).is_none())
            }
            [b'"' | b'\'', ..] => return scanner.skip_string(false).map(|()| true),
            [b'/', ..] if !self.after_value => return skip_regex(scanner).map(|()| true),
            [b'0'..=b'9', ..] => {
                scanner.eat_while(|byte| is_word_byte(byte) || byte == b'.');
                (0, true)
            }
            [b'.', b'.', b'.', ..] => (3, false),
            [b'+', b'+', ..] | [b'-', b'-', ..] => (2, self.after_value),
            [b'=', b'>', ..] | [b'<', b'<', ..] | [b'&', b'&', ..] => (2, false),
            [b'!', ..] => (1, self.after_value && !is_new_line),
            _ => match scanner.eat_while(|byte| is_word_byte(byte) || b"$#".contains(&byte)) {
                b"" => (1, false),
                word => (0, self.previous == b"." || !precedes_value(word)),
            },
        };
        scanner.at += length;
        Ok(is_value)
    }

    fn is_tag(&self, rest: &[u8]) -> bool {
        self.closing_tags.as_ref().is_some_and(|tags| tags.starts_tag(rest))
    }

    fn finish(&self, scanner: &Scanner) -> ScanResult<Step> {
        scanner.all_closed()?;
        match self.previous {
            b"=" | b"=>" | b"," | b"." | b":" | b"?" | b"+" | b"-" | b"&&" | b"&" | b"|" | b"<"
            | b"import" | b"export" | b"default" | b"from" | b"const" | b"var" | b"function"
            | b"class" | b"extends" | b"new" | b"else" => {
                SyntaxProblem::Truncated.at(self.previous_at)
            }
            _ => Ok(Step::Leave),
        }
    }
}

fn precedes_value(word: &[u8]) -> bool {
    matches!(word, b"return" | b"yield" | b"await" | b"throw" | b"case" | b"default" | b"else")
        || matches!(word, b"do" | b"in" | b"of" | b"typeof" | b"instanceof" | b"delete")
}

fn skip_regex(scanner: &mut Scanner) -> ScanResult {
    let start = scanner.at;
    let mut in_class = false;
    loop {
        scanner.at += 1;
        match scanner.rest() {
            [] => return SyntaxProblem::Truncated.at(start),
            // This was a division after all. If it was not, the grammar reports the error.
            [b'\n', ..] => return Ok(()),
            [b'\\', ..] => scanner.at += 1,
            [bracket @ (b'[' | b']'), ..] => in_class = *bracket == b'[',
            [b'/', ..] if !in_class => {
                scanner.at += 1;
                return Ok(());
            }
            _ => {}
        }
    }
}

fn read_template(scanner: &mut Scanner, start: usize) -> ScanResult<Step> {
    loop {
        let rest = scanner.rest();
        scanner.at += 1;
        match rest {
            [] => return SyntaxProblem::UnclosedTemplate.at(start),
            [b'`', ..] => return Ok(Step::Leave),
            [b'$', b'{', ..] => return Ok(enter_code(scanner)),
            [b'\\', ..] => scanner.at += 1,
            _ => {}
        }
    }
}
