//! Go's tokens, whose brackets must balance.

use super::scanner::Scanner;
use super::syntax_error::{ScanResult, SyntaxProblem};

pub fn check(scanner: &mut Scanner) -> ScanResult {
    scanner.start_line()?;
    loop {
        match scanner.rest() {
            [] => return scanner.all_closed(),
            [b'\n', ..] => {
                scanner.at += 1;
                scanner.start_line()?;
            }
            [b'/', b'/', ..] => scanner.skip_to_line_end(),
            [b'/', b'*', ..] => {
                skip_between(scanner, b"/*", b"*/", SyntaxProblem::UnclosedComment)?
            }
            [b'`', ..] => skip_between(scanner, b"`", b"`", SyntaxProblem::UnclosedString)?,
            [b'"' | b'\'', ..] => scanner.skip_string(false)?,
            [b'(' | b'[' | b'{', ..] => scanner.open_bracket(),
            [b')' | b']' | b'}', ..] => _ = scanner.close_bracket()?,
            _ => scanner.at += 1,
        }
    }
}

fn skip_between(
    scanner: &mut Scanner,
    opener: &[u8],
    closer: &[u8],
    problem: SyntaxProblem,
) -> ScanResult {
    let Some(length) = memchr::memmem::find(&scanner.rest()[opener.len()..], closer) else {
        return problem.at(scanner.at);
    };
    scanner.at += opener.len() + length + closer.len();
    Ok(())
}
