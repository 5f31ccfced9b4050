//! The classic faults. One walk works out, from the leaves up, what is known of each expression,
//! and shows every call and setting to the rules.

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

use self::walk::Walk;
use super::{Language, Mark};

pub fn find(language: Language, root: Node, text: &str) -> Vec<Mark> {
    Walk::new(language, text).run(root)
}
