//! Stored decisions and their ranked search. Who may see one is for the checkpoint to say.

mod index;
mod shelf;
#[cfg(test)]
mod tests;
mod words;

pub use shelf::{Shelf, Shelved, Usage};
pub use words::folded;
