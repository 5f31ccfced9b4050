//! Scans Rust's tokens for syntax errors. Brackets must balance even inside a macro.

use super::scanner::{Scanner, is_word_byte};
use super::syntax_error::{ScanResult, SyntaxProblem};

pub fn check(scanner: &mut Scanner) -> ScanResult {
    if scanner.rest().starts_with(b"#!/") {
        scanner.skip_to_line_end();
    }
    scanner.start_line()?;
    // A file for `include!` may be a bare expression, so the end of the file counts as a truncation
    // only inside an item, such as a `fn` or a `struct`.
    let mut open_item = None;
    let mut equals_sign = None;
    loop {
        let doc_comment = skip_blanks(scanner)?;
        let at = scanner.at;
        if scanner.rest().is_empty() {
            scanner.all_closed()?;
            return open_item.or(doc_comment).map_or(Ok(()), |at| SyntaxProblem::Truncated.at(at));
        }
        skip_token(scanner)?;
        let token = scanner.since(at);
        if let (Some(sign), b";") = (equals_sign, token)
            && scanner.parse_errors.overlaps(sign..scanner.at)
        {
            return SyntaxProblem::MissingOperand.at(sign);
        }
        equals_sign = (token == b"=").then_some(at);
        match token {
            _ if scanner.depth() > 0 => {}
            b";" | b"}" => open_item = None,
            b"#" if scanner.rest().starts_with(b"!") => {}
            b"#" | b"pub" | b"use" | b"mod" | b"fn" | b"struct" | b"enum" | b"trait" | b"impl"
            | b"type" | b"const" | b"static" | b"extern" | b"macro_rules" => open_item = Some(at),
            _ => {}
        }
    }
}

/// Skips white space and comments. Returns the offset of the last `///`, which needs an item after
/// it.
fn skip_blanks(scanner: &mut Scanner) -> ScanResult<Option<usize>> {
    let mut doc_comment = None;
    loop {
        match scanner.rest() {
            [b'\n', ..] => {
                scanner.at += 1;
                scanner.start_line()?;
            }
            [b'/', b'/', comment @ ..] => {
                if comment.starts_with(b"/") && !comment.starts_with(b"//") {
                    doc_comment = Some(scanner.at);
                }
                scanner.skip_to_line_end();
            }
            [b'/', b'*', ..] => skip_nested_comment(scanner)?,
            [byte, ..] if byte.is_ascii_whitespace() => scanner.at += 1,
            _ => return Ok(doc_comment),
        }
    }
}

fn skip_nested_comment(scanner: &mut Scanner) -> ScanResult {
    let start = scanner.at;
    let mut depth = 1_usize;
    scanner.at += 2;
    while depth > 0 {
        if scanner.eat(b"/*") {
            depth += 1;
        } else if scanner.eat(b"*/") {
            depth -= 1;
        } else if scanner.rest().is_empty() {
            return SyntaxProblem::UnclosedComment.at(start);
        } else {
            scanner.at += 1;
        }
    }
    Ok(())
}

fn skip_token(scanner: &mut Scanner) -> ScanResult {
    match scanner.rest() {
        [b'(' | b'[' | b'{', ..] => scanner.open_bracket(),
        [b')' | b']' | b'}', ..] => return scanner.close_bracket().map(drop),
        [b'"', ..] => return scanner.skip_string(true),
        &[b'\'', next, ..] if is_word_byte(next) => {
            // This is a lifetime or, if a second quote follows, a character.
            scanner.at += 1;
            scanner.eat_while(is_word_byte);
            scanner.eat(b"'");
        }
        [b'\'', ..] => return scanner.skip_string(false),
        _ => match scanner.eat_while(is_word_byte) {
            b"r" | b"br" | b"cr" => return skip_raw_string(scanner),
            b"" => scanner.at += 1,
            _ => {}
        },
    }
    Ok(())
}

/// Skips a raw string, if one follows. Call this after a word that may be its prefix.
fn skip_raw_string(scanner: &mut Scanner) -> ScanResult {
    let start = scanner.at;
    let hashes = scanner.eat_while(|byte| byte == b'#');
    if !scanner.eat(b"\"") {
        return Ok(());
    }
    let end = [b"\"", hashes].concat();
    match memchr::memmem::find(scanner.rest(), &end) {
        Some(length) => scanner.at += length + end.len(),
        None => return SyntaxProblem::UnclosedString.at(start),
    }
    Ok(())
}
