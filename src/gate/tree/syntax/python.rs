//! Python's tokens, gathered into logical lines.

use super::breakage::{Checked, Problem};
use super::python_lines::{Blocks, Token, TokenKind};
use super::scanner::{Scanner, is_word_byte};

/// Where the reader is within a string, whose fields may hold further strings.
#[derive(Clone, Copy)]
enum Within {
    Text { quote: &'static [u8], has_fields: bool },
    Field { depth: usize },
    FormatSpec,
}

const QUOTES: [&[u8]; 4] = [b"\"\"\"", b"'''", b"\"", b"'"];
const PREFIXES: [&[u8]; 12] =
    [b"", b"r", b"u", b"b", b"f", b"t", b"br", b"rb", b"fr", b"rf", b"tr", b"rt"];

pub fn check(scanner: &mut Scanner) -> Checked {
    let (mut blocks, mut tokens) = (Blocks::default(), Vec::new());
    while !scanner.rest().is_empty() {
        let indentation = scanner.start_line()?;
        tokens.clear();
        read_line(scanner, &mut tokens)?;
        blocks.add_line(indentation, &tokens, scanner.rejections)?;
    }
    blocks.finish()
}

fn read_line<'a>(scanner: &mut Scanner<'a>, tokens: &mut Vec<Token<'a>>) -> Checked {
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
            [b'\\'] | [b'\\', b'\n'] => return Problem::CutShort.at(at),
            [b'\\', b'\n', ..] => scanner.at += 2,
            [byte, ..] if byte.is_ascii_whitespace() => scanner.at += 1,
            _ => {
                let kind = read_token(scanner)?;
                tokens.push(Token { kind, text: scanner.since(at), at, depth: scanner.depth() });
            }
        }
    }
}

fn read_token(scanner: &mut Scanner) -> Checked<TokenKind> {
    let at = scanner.at;
    match scanner.rest() {
        [b'(' | b'[' | b'{', ..] => scanner.open_bracket(),
        [b')' | b']' | b'}', ..] => return scanner.close_bracket().map(|_| TokenKind::Closer),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            scanner.eat_while(|byte| is_word_byte(byte) || byte == b'.');
            return Ok(TokenKind::Number);
        }
        [b'.', b'.', b'.', ..] => scanner.at += 3,
        [b'$' | b'?' | b'`' | b'\\', ..] => return Problem::StrayCharacter.at(at),
        // U+2010 to U+201F: the dashes and quotes of typeset text.
        [0xe2, 0x80, 0x90..=0x9f, ..] => return Problem::StrayCharacter.at(at),
        _ => {
            let word = scanner.eat_while(is_word_byte);
            if let Some(text) = open_string(scanner, word) {
                let is_closed = skip_string(scanner, text);
                return if is_closed {
                    Ok(TokenKind::String)
                } else {
                    Problem::UnclosedString.at(at)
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

fn open_string(scanner: &mut Scanner, prefix: &[u8]) -> Option<Within> {
    let is_prefix = || PREFIXES.iter().any(|it| it.eq_ignore_ascii_case(prefix));
    if !matches!(scanner.rest(), [b'"' | b'\'', ..]) || !is_prefix() {
        return None;
    }
    let quote = QUOTES.into_iter().find(|quote| scanner.eat(quote))?;
    Some(Within::Text { quote, has_fields: prefix.iter().any(|it| b"fFtT".contains(it)) })
}

/// Whether it ends.
fn skip_string(scanner: &mut Scanner, text: Within) -> bool {
    let (mut within, mut outer) = (Some(text), Vec::new());
    while let Some(now) = within {
        let rest = scanner.rest();
        scanner.at += 1;
        match (now, rest) {
            (_, []) | (Within::Text { quote: [_], .. }, [b'\n', ..]) => return false,
            (Within::Text { quote, .. }, [b'"' | b'\'', ..]) if rest.starts_with(quote) => {
                scanner.at += quote.len() - 1;
                within = outer.pop();
            }
            (Within::Text { .. }, [b'\\', b'\\' | b'"' | b'\'' | b'\n', ..] | [b'{', b'{', ..]) => {
                scanner.at += 1;
            }
            // A named character, or a field after a raw backslash: both read well as text.
            (Within::Text { .. }, [b'\\', b'N', b'{', ..]) => scanner.at += 2,
            (Within::Text { has_fields: true, .. } | Within::FormatSpec, [b'{', ..]) => {
                outer.extend(within.replace(Within::Field { depth: 0 }));
            }
            (Within::Field { depth: 0 } | Within::FormatSpec, [b'}', ..]) => within = outer.pop(),
            (Within::Field { depth: 0 }, [b':', ..]) => within = Some(Within::FormatSpec),
            (Within::Field { depth }, [b'(' | b'[' | b'{', ..]) => {
                within = Some(Within::Field { depth: depth + 1 });
            }
            (Within::Field { depth }, [b')' | b']' | b'}', ..]) => {
                within = Some(Within::Field { depth: depth.saturating_sub(1) });
            }
            (Within::Field { .. }, [b'#', ..]) => scanner.skip_to_line_end(),
            (Within::Field { .. }, &[byte, ..]) if is_word_byte(byte) || b"\"'".contains(&byte) => {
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
