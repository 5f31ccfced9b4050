//! The built-in classes: what a command or the use of a file puts at risk.
//!
//! [`shell`] follows a command line and hands each command to [`programs`], which know what
//! their arguments mean. Both add to one [`reader::Reader`]. Nothing is ever run.

mod hosts;
mod limits;
mod off_limits;
mod options;
mod passwords;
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

use std::collections::HashSet;

pub use off_limits::{credential_places, off_limits};
pub use paths::{file_risk, resolve};
pub use reading::*;
pub use skipped::skipped_test;
pub use sql::is_write_statement;

/// What a command line risks, uses and would prove. Whatever cannot be followed is a risk too.
pub fn read_command(command: &str, at: Surroundings) -> Reading {
    let (cwd, home) = (paths::followed(at.cwd), paths::followed(at.home));
    let at = Surroundings { cwd: &cwd, home: &home, ..at };
    let mut reader = reader::Reader::new(at, 0..command.len());
    if command.len() > limits::MAX_BYTES {
        reader.unreadable("it is longer than 256 KiB");
    } else if command.contains('\0') || command.contains(values::MARKS) {
        reader.unreadable("it holds characters that are not text");
    } else {
        reader.command_line(command);
    }
    let may_stay = reader.has_missing_folder && !command.contains("set -e");
    let mut reading = reader.finish();
    if may_stay {
        add_failed_cd(command, at, &mut reading);
    }
    reading
}

/// If `build` is not there, `cd build; rm -rf *` empties the folder that it began in. A program
/// earlier in the line may still make the folder, so the line is read both ways.
fn add_failed_cd(command: &str, at: Surroundings, reading: &mut Reading) {
    let mut reader = reader::Reader::new(at, 0..command.len());
    reader.lets_cd_fail = true;
    reader.command_line(command);
    let Reading { risks, files, .. } = reader.finish();
    let key = |risk: &Risk| (risk.span.clone(), risk.what.clone(), risk.targets.clone());
    let known: HashSet<_> = reading.risks.iter().map(key).collect();
    reading.risks.extend(
        risks
            .into_iter()
            .filter(|risk| !known.contains(&key(risk)))
            .map(|risk| Risk { what: format!("A `cd` before it may fail. {}", risk.what), ..risk }),
    );
    reading.discards.extend(files.into_iter().filter(|file| file.access == Access::Delete));
}

/// Whether `word` is in a list of words with single spaces between them.
fn among(word: &str, list: &str) -> bool {
    word.len() <= list.len()
        && list.as_bytes().split(|byte| *byte == b' ').any(|listed| listed == word.as_bytes())
        && !word.is_empty()
}
