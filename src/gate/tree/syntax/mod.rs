//! Syntax errors. The grammars reject some valid code and accept some broken code, so the tokens are
//! read first, for what is broken in every dialect.

mod breakage;
mod gaps;
mod grammar;
mod jsx;
mod python;
mod python_lines;
mod rust;
mod scanner;
mod script;

use tree_sitter::Node;

use self::breakage::{Breakage, Problem};
use self::grammar::Rejections;
use self::scanner::Scanner;
use super::{Language, Mark};

pub fn errors(language: Language, root: Node, text: &str) -> Vec<Mark> {
    let rejections = Rejections::of(root);
    let mut scanner = Scanner::new(text, &rejections);
    let outcome = match language {
        Language::Python => python::check(&mut scanner),
        Language::Rust => rust::check(&mut scanner),
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            script::check(&mut scanner, language != Language::TypeScript)
                .or_else(|it| if is_seconded(&it, root, text) { Err(it) } else { Ok(()) })
        }
    };
    // Rust's own check sees every cut, and spares a file that is one expression.
    let cut_end = || rejections.cut_end(language, text).filter(|_| language != Language::Rust);
    // Whatever follows the first breakage is probably its consequence.
    match outcome.err().or_else(cut_end) {
        Some(breakage) => vec![breakage.mark(text)],
        None => rejections.doubts(language, text),
    }
}

/// JavaScript's tokens cannot be told apart for certain without parsing, so the tree must agree.
fn is_seconded(breakage: &Breakage, root: Node, text: &str) -> bool {
    let token = || root.descendant_for_byte_range(breakage.at, breakage.at + 1).map(|it| it.kind());
    // The grammar takes `export` for a name and a fence for templates, and compares no tags' names.
    root.has_error()
        || match breakage.problem {
            Problem::CutShort => {
                text.get(breakage.at..).is_some_and(|it| it.trim_end() == "export")
            }
            Problem::Fence => token() == Some("`"),
            Problem::UnclosedTag { closer: Some(closer) } => root
                .descendant_for_byte_range(closer, closer + 2)
                .is_some_and(|it| it.kind() == "</"),
            _ => false,
        }
}
