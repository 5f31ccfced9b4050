//! The built-in classes.

mod paths;
mod reading;
mod skipped;
mod sql;

pub use paths::{file_risk, resolve};
pub use reading::*;
pub use skipped::skipped_test;
pub use sql::is_write_statement;

/// Knows only plain `rm` and `git` commands.
pub fn read_command(command: &str, at: Surroundings) -> Reading {
    let mut reading = Reading::default();
    let mut risk = |class, what: &str, targets| {
        let (span, what) = (0..command.len(), what.to_owned());
        reading.risks.push(Risk { class, span, what, targets, rehearsal: None });
    };
    let Some(words) = shlex::split(command) else {
        risk(Class::Unreadable, "It cannot be parsed.", Vec::new());
        return reading;
    };
    for words in words.split(|word| among(word, "&& || ; |")) {
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["rm", "-r" | "-rf" | "-fr", ref paths @ ..] => {
                for path in paths.iter().map(|path| resolve(path, at)) {
                    if paths::tidied(at.home).starts_with(&path) {
                        risk(Class::Wipe, "It deletes a home.", Vec::new());
                    } else {
                        risk(Class::BulkDelete, "It deletes a folder.", vec![Target::Path(path)]);
                    }
                }
            }
            ["git", "reset", "--hard", ..] | ["git", "clean", ..] => {
                risk(Class::GitDestructive, "It discards work.", vec![Target::Path(at.cwd.into())]);
            }
            _ => {}
        }
    }
    reading
}

/// Whether `word` is in a list of words with spaces between them.
fn among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}
