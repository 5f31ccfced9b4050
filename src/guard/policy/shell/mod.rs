//! Follows a command line as a shell would, without running any of it.
//!
//! [`tokens`] and [`words`] split the text, and brush-parser's grammar builds a [`tree`] from them.
//! [`walk`] steps through the tree, using [`expand`] for each word and [`builtins`] for the shell's
//! state, and [`branches`] for its conditions.

mod braces;
mod branches;
mod builtins;
mod escapes;
mod expand;
mod tokens;
mod tree;
mod walk;
mod words;

pub(super) use escapes::unescaped;
pub(super) use tree::ShellNode;
