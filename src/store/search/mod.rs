//! Stored decisions and their ranked search. Who may see one is for the checkpoint to say.

mod index;
mod indexed_table;
#[cfg(test)]
mod tests;
mod words;

pub use indexed_table::{IndexedRow, IndexedTable, Usage};
pub use words::folded;
