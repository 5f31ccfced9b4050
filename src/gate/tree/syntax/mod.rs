//! Finds syntax errors. The grammars reject some valid code and accept some broken code, so a token
//! scan runs first and looks for errors that are certain in every dialect.

mod gaps;
mod go;
mod grammar;
mod jsx;
mod python;
mod python_lines;
mod rust;
mod scanner;
mod script;
mod syntax_error;

use tree_sitter::Node;

use self::grammar::ParseErrors;
use self::scanner::Scanner;
use self::syntax_error::{SyntaxError, SyntaxProblem};
use super::{Language, TreeFinding};

pub fn errors(language: Language, root: Node, text: &str) -> Vec<TreeFinding> {
    let parse_errors = ParseErrors::of(root);
    let mut scanner = Scanner::new(text, &parse_errors);
    let outcome = match language {
        Language::Python => python::check(&mut scanner),
        Language::Rust => rust::check(&mut scanner),
        Language::Go => go::check(&mut scanner),
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            script::check(&mut scanner, language != Language::TypeScript).or_else(|error| {
                if tree_confirms(&error, root, text) { Err(error) } else { Ok(()) }
            })
        }
    };
    // The Rust scan already detects every truncation, and accepts a file that is a single
    // expression.
    let truncated_end =
        || parse_errors.truncated_end(language, text).filter(|_| language != Language::Rust);
    // Report only the first error, since later ones are probably caused by it.
    match outcome.err().or_else(truncated_end) {
        Some(syntax_error) => vec![syntax_error.finding(text)],
        None => parse_errors.into_findings(language, text),
    }
}

/// Whether the syntax tree agrees with an error from the token scan. JavaScript's tokens cannot be
/// told apart for certain without parsing.
fn tree_confirms(syntax_error: &SyntaxError, root: Node, text: &str) -> bool {
    let token = || {
        root.descendant_for_byte_range(syntax_error.at, syntax_error.at + 1).map(|node| node.kind())
    };
    // The grammar misses these errors. It reads `export` as a name and a code fence as template
    // strings, and does not compare the names of tags.
    root.has_error()
        || match syntax_error.problem {
            SyntaxProblem::Truncated => {
                text.get(syntax_error.at..).is_some_and(|rest| rest.trim_end() == "export")
            }
            SyntaxProblem::Fence => token() == Some("`"),
            SyntaxProblem::UnclosedTag { closer: Some(closer) } => root
                .descendant_for_byte_range(closer, closer + 2)
                .is_some_and(|node| node.kind() == "</"),
            _ => false,
        }
}
