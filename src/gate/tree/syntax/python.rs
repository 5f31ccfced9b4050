//! Python's tokens, gathered into logical lines.

use super::python_lines::{Blocks, Token, TokenKind};
use super::scanner::{Scanner, is_word_byte};
use super::syntax_error::{ScanResult, SyntaxProblem};

/// Where the reader is within a string, whose fields may hold further strings.
#[derive(Clone, Copy)]
enum StringState {
    Text { quote: &'static [u8], has_fields: bool },
    Field { depth: usize },
    FormatSpec,
}

const QUOTES: [&[u8]; 4] = [b"\"\"\"", b"'''", b"\"", b"'"];
const PREFIXES: [&[u8]; 12] =
    [b"", b"r", b"u", b"b", b"f", b"t", b"br", b"rb", b"fr", b"rf", b"tr", b"rt"];

pub fn check(scanner: &mut Scanner) -> ScanResult {
    let mut blocks = Blocks::default();
    let mut tokens = Vec::new();
    while !scanner.rest().is_empty() {
        let indentation = scanner.start_line()?;
        tokens.clear();
        read_line(scanner, &mut tokens)?;
        blocks.add_line(indentation, &tokens, scanner.parse_errors)?;
    }
    blocks.finish()
}

fn read_line<'a>(scanner: &mut Scanner<'a>, tokens: &mut Vec<Token<'a>>) -> ScanResult {
    loop {
        let at = scanner.at;
        match scanner.rest() {
            [] => return scanner.all_closed(),
            [b'\n', ..] => {
                scanner.at += 1;
                if scanner.depth() == 0 {
                    return Ok(());
                }
                scanner.start_line()?;
            }
            [b'#', ..] => scanner.skip_to_line_end(),
            [b'\\'] | [b'\\', b'\n'] => return SyntaxProblem::Truncated.at(at),
            [b'\\', b'\n', ..] => scanner.at += 2,
            [byte, ..] if byte.is_ascii_whitespace() => scanner.at += 1,
            _ => {
                let kind = read_token(scanner)?;
                tokens.push(Token { kind, text: scanner.since(at), at, depth: scanner.depth() });
            }
        }
    }
}

fn read_token(scanner: &mut Scanner) -> ScanResult<TokenKind> {
    let at = scanner.at;
    match scanner.rest() {
        [b'(' | b'[' | b'{', ..] => scanner.open_bracket(),
        [b')' | b']' | b'}', ..] => return scanner.close_bracket().map(|_| TokenKind::Closer),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            scanner.eat_while(|byte| is_word_byte(byte) || byte == b'.');
            return Ok(TokenKind::Number);
        }
        [b'.', b'.', b'.', ..] => scanner.at += 3,
        [b'$' | b'?' | b'`' | b'\\', ..] => return SyntaxProblem::StrayCharacter.at(at),
        // U+2010 to U+201F: the dashes and quotes of typeset text.
        [0xe2, 0x80, 0x90..=0x9f, ..] => return SyntaxProblem::StrayCharacter.at(at),
        _ => {
            let word = scanner.eat_while(is_word_byte);
            if let Some(text) = open_string(scanner, word) {
                let is_closed = skip_string(scanner, text);
                return if is_closed {
                    Ok(TokenKind::String)
                } else {
                    SyntaxProblem::UnclosedString.at(at)
                };
            }
            if !word.is_empty() {
                return Ok(TokenKind::of_word(word));
            }
            scanner.at += 1;
        }
    }
    Ok(TokenKind::Punctuation)
}

fn open_string(scanner: &mut Scanner, prefix: &[u8]) -> Option<StringState> {
    let is_prefix = || PREFIXES.iter().any(|known| known.eq_ignore_ascii_case(prefix));
    if !matches!(scanner.rest(), [b'"' | b'\'', ..]) || !is_prefix() {
        return None;
    }
    let quote = QUOTES.into_iter().find(|quote| scanner.eat(quote))?;
    Some(StringState::Text { quote, has_fields: prefix.iter().any(|byte| b"fFtT".contains(byte)) })
}

/// Moves past the rest of a string. Returns whether it is closed.
fn skip_string(scanner: &mut Scanner, text: StringState) -> bool {
    let mut within = Some(text);
    let mut outer = Vec::new();
    while let Some(now) = within {
        let rest = scanner.rest();
        scanner.at += 1;
        match (now, rest) {
            (_, []) | (StringState::Text { quote: [_], .. }, [b'\n', ..]) => return false,
            (StringState::Text { quote, .. }, [b'"' | b'\'', ..]) if rest.starts_with(quote) => {
                scanner.at += quote.len() - 1;
                within = outer.pop();
            }
            (
                StringState::Text { .. },
                [b'\\', b'\\' | b'"' | b'\'' | b'\n', ..] | [b'{', b'{', ..],
            ) => {
                scanner.at += 1;
            }
            // A named character, or a field after a backslash in a raw string. Both can be skipped
            // as text.
            (StringState::Text { .. }, [b'\\', b'N', b'{', ..]) => scanner.at += 2,
            (StringState::Text { has_fields: true, .. } | StringState::FormatSpec, [b'{', ..]) => {
                outer.extend(within.replace(StringState::Field { depth: 0 }));
            }
            (StringState::Field { depth: 0 } | StringState::FormatSpec, [b'}', ..]) => {
                within = outer.pop()
            }
            (StringState::Field { depth: 0 }, [b':', ..]) => within = Some(StringState::FormatSpec),
            (StringState::Field { depth }, [b'(' | b'[' | b'{', ..]) => {
                within = Some(StringState::Field { depth: depth + 1 });
            }
            (StringState::Field { depth }, [b')' | b']' | b'}', ..]) => {
                within = Some(StringState::Field { depth: depth.saturating_sub(1) });
            }
            (StringState::Field { .. }, [b'#', ..]) => scanner.skip_to_line_end(),
            (StringState::Field { .. }, &[byte, ..])
                if is_word_byte(byte) || b"\"'".contains(&byte) =>
            {
                scanner.at -= 1;
                let prefix = scanner.eat_while(is_word_byte);
                if let Some(text) = open_string(scanner, prefix) {
                    outer.extend(within.replace(text));
                }
            }
            _ => {}
        }
    }
    true
}
