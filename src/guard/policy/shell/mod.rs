//! Follows a command line as a shell would, without running any of it.
//!
//! Text becomes [`tokens`] and [`words`], brush-parser's grammar makes a [`tree`] of them, and
//! [`walk`] goes through that, with [`expand`] for each word and [`builtins`] for its state.

mod braces;
mod builtins;
mod escapes;
mod expand;
mod tokens;
mod tree;
mod walk;
mod words;

pub(super) use escapes::unescaped;
pub(super) use tree::Node;
