//! Finds common security faults by taint analysis. A single pass works out what is known about each
//! expression, from the leaves up, and shows every call and setting to the rules.

mod bindings;
mod calls;
mod expressions;
mod format;
mod imports;
mod kinds;
mod macros;
mod origins;
mod rules;
mod scopes;
mod value;
mod walk;

use tree_sitter::Node;

use self::walk::Analyzer;
use super::{Language, TreeFinding};

pub fn find(language: Language, root: Node, text: &str) -> Vec<TreeFinding> {
    Analyzer::new(language, text).run(root)
}
