//! The rules for logical lines and indentation that CPython enforces and the grammar does not.

use super::grammar::ParseErrors;
use super::syntax_error::{ScanResult, SyntaxProblem};

pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a [u8],
    pub at: usize,
    /// How many brackets are open after this token.
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TokenKind {
    Name,
    Keyword,
    Number,
    String,
    Closer,
    Punctuation,
}

#[derive(Default)]
pub struct Blocks<'a> {
    current: Block<'a>,
    outer: Vec<Block<'a>>,
    /// The offset of the colon that ended the previous line, if one did.
    colon_awaiting_body: Option<usize>,
}

#[derive(Default)]
struct Block<'a> {
    indent: Indent,
    /// The first token of its last statement.
    first_token: &'a [u8],
    first_token_at: usize,
}

/// An indentation measured with wide and with narrow tabs. Lines must compare the same way under
/// both.
#[derive(Clone, Copy, Default)]
struct Indent {
    wide: usize,
    narrow: usize,
}

const TAB_WIDTH: usize = 8;

impl TokenKind {
    pub fn of_word(word: &[u8]) -> Self {
        match word {
            b"and" | b"as" | b"assert" | b"await" | b"del" | b"from" | b"global" | b"import"
            | b"in" | b"is" | b"lambda" | b"nonlocal" | b"not" | b"or" => Self::Keyword,
            _ if starts_header(word) || may_end_line(word) => Self::Keyword,
            _ => Self::Name,
        }
    }
}

impl<'a> Blocks<'a> {
    pub fn add_line(
        &mut self,
        indentation: &[u8],
        tokens: &[Token<'a>],
        parse_errors: &ParseErrors,
    ) -> ScanResult {
        let (Some(first), Some(last)) = (tokens.first(), tokens.last()) else { return Ok(()) };
        self.move_to(Indent::of(indentation), first.at)?;
        self.current.continue_with(first.text, first.at)?;
        self.colon_awaiting_body = (last.text == b":").then_some(last.at);
        check_neighbours(tokens, parse_errors)?;
        if starts_header(first.text)
            && !tokens.iter().any(|token| token.depth == 0 && token.text == b":")
        {
            return SyntaxProblem::MissingColon.at(last.at);
        }
        let is_unfinished = matches!(last.kind, TokenKind::Keyword | TokenKind::Punctuation)
            && !may_end_line(last.text)
            && !matches!(tokens, [.., Token { text: b"import", .. }, Token { text: b"*", .. }]);
        if is_unfinished { SyntaxProblem::MissingOperand.at(last.at) } else { Ok(()) }
    }

    pub fn finish(mut self) -> ScanResult {
        self.move_to(Indent::default(), 0)?;
        self.current.continue_with(b"", 0)
    }

    fn move_to(&mut self, indent: Indent, at: usize) -> ScanResult {
        match (self.colon_awaiting_body, indent.wide > self.current.indent.wide) {
            (Some(colon), false) => return SyntaxProblem::MissingBody.at(colon),
            (None, true) => return SyntaxProblem::UnexpectedIndent.at(at),
            (Some(_), true) if indent.narrow <= self.current.indent.narrow => {
                return SyntaxProblem::MixedTabs.at(at);
            }
            (Some(_), true) => {
                let inner = Block { indent, ..Block::default() };
                self.outer.push(std::mem::replace(&mut self.current, inner));
            }
            (None, false) => {}
        }
        while indent.wide < self.current.indent.wide {
            let outer = self.outer.pop().unwrap_or_default();
            if indent.wide > outer.indent.wide {
                return SyntaxProblem::UnknownDedent.at(at);
            }
            std::mem::replace(&mut self.current, outer).continue_with(b"", at)?;
        }
        if indent.narrow == self.current.indent.narrow {
            Ok(())
        } else {
            SyntaxProblem::MixedTabs.at(at)
        }
    }
}

impl<'a> Block<'a> {
    /// Checks that a statement starting with `first_token` may follow the block's last one, and
    /// records it. An empty `first_token` ends the block.
    fn continue_with(&mut self, first_token: &'a [u8], at: usize) -> ScanResult {
        match (self.first_token, first_token) {
            (b"try" | b"except", b"except" | b"finally")
            | (b"else", b"finally")
            | (b"if" | b"elif", b"elif" | b"else")
            | (b"for" | b"while" | b"async" | b"except", b"else")
            | (b"@", b"@" | b"def" | b"class" | b"async") => {}
            (b"try", _) => return SyntaxProblem::MissingHandler.at(self.first_token_at),
            (b"@", _) => return SyntaxProblem::LoneDecorator.at(self.first_token_at),
            (_, b"elif" | b"else" | b"except" | b"finally") => {
                return SyntaxProblem::LoneClause.at(at);
            }
            _ => {}
        }
        (self.first_token, self.first_token_at) = (first_token, at);
        Ok(())
    }
}

impl Indent {
    fn of(indentation: &[u8]) -> Self {
        indentation.iter().fold(Self::default(), |Self { wide, narrow }, byte| match byte {
            b'\t' => Self { wide: (wide + 1).next_multiple_of(TAB_WIDTH), narrow: narrow + 1 },
            b' ' => Self { wide: wide + 1, narrow: narrow + 1 },
            _ => Self::default(),
        })
    }
}

fn check_neighbours(tokens: &[Token], parse_errors: &ParseErrors) -> ScanResult {
    use TokenKind::{Closer, Name, Number, Punctuation, String};
    for (left, right) in tokens.iter().zip(tokens.iter().skip(1)) {
        let is_rejected = || parse_errors.overlaps(left.at..right.at + right.text.len());
        match (left.kind, right.kind) {
            (String, String) => {}
            (Name, _) if matches!(left.text, b"match" | b"case" | b"type") => {}
            (Name, Name | Number | String) if matches!(left.text, b"print" | b"exec") => {
                return SyntaxProblem::Python2Statement.at(left.at);
            }
            (Name | Number | String | Closer, Name | Number | String) if is_rejected() => {
                return SyntaxProblem::MissingOperator.at(right.at);
            }
            (Punctuation, Closer) if matches!(left.text, b"=" | b"+" | b"-" | b".") => {
                return SyntaxProblem::MissingOperand.at(left.at);
            }
            _ => {}
        }
    }
    Ok(())
}

fn starts_header(token: &[u8]) -> bool {
    matches!(token, b"def" | b"class" | b"if" | b"elif" | b"else" | b"for" | b"while" | b"with")
        || matches!(token, b"try" | b"except" | b"finally" | b"async")
}

fn may_end_line(token: &[u8]) -> bool {
    matches!(token, b"pass" | b"break" | b"continue" | b"return" | b"raise" | b"yield")
        || matches!(token, b":" | b"," | b";" | b"...")
}
