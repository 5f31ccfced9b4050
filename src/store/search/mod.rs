//! Stored decisions and their ranked search. The checkpoint decides who may see each one.

mod index;
mod indexed_table;
#[cfg(test)]
mod tests;
mod words;

pub use indexed_table::{IndexedRow, IndexedTable, Usage};
pub use words::folded;
