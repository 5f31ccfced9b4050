//! The built-in classes: what a command or the use of a file puts at risk.
//!
//! [`shell`] follows a command line and hands each command to [`programs`], which know what
//! their arguments mean. Both add to one [`reader::Reader`]. Nothing is ever run.

mod hosts;
mod limits;
mod off_limits;
mod options;
mod paths;
mod places;
mod programs;
mod reader;
mod reading;
mod shell;
mod skipped;
mod sql;
#[cfg(test)]
mod tests;
mod values;
mod worth;

pub use off_limits::{credential_places, off_limits};
pub use paths::{file_risk, resolve};
pub use reading::*;
pub use skipped::skipped_test;
pub use sql::is_write_statement;

/// What a command line risks, uses and would prove. Whatever cannot be followed is a risk too.
pub fn read_command(command: &str, at: Surroundings) -> Reading {
    let (cwd, home) = (paths::followed(at.cwd), paths::followed(at.home));
    let mut reader =
        reader::Reader::new(Surroundings { cwd: &cwd, home: &home, ..at }, 0..command.len());
    if command.len() > limits::MAX_BYTES {
        reader.unreadable("it is longer than 256 KiB");
    } else if command.contains('\0') || command.contains(values::MARKS) {
        reader.unreadable("it holds characters that are not text");
    } else {
        reader.command_line(command);
    }
    reader.finish()
}

/// Whether `word` is in a list of words with single spaces between them.
fn among(word: &str, list: &str) -> bool {
    word.len() <= list.len()
        && list.as_bytes().split(|byte| *byte == b' ').any(|listed| listed == word.as_bytes())
        && !word.is_empty()
}
