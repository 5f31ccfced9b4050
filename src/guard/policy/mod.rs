//! The built-in policy: works out what a shell command, or the use of a file, puts at risk.
//!
//! [`shell`] steps through a command line and passes each command to [`programs`], which know what
//! their arguments mean. Both record their results in one [`analyser::Analyser`]. Nothing is ever
//! run.

mod analyser;
mod analysis;
mod context;
mod earlier_changes;
mod file_use;
mod globs;
mod hosts;
mod limits;
mod network_paths;
mod off_limits;
mod options;
mod overwrites;
mod passwords;
mod path_risk;
mod paths;
mod powershell;
mod programs;
mod scripts;
mod secrets;
mod shell;
mod skipped_tests;
mod sql;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashSet;

pub use analysis::*;
pub use context::ActionContext;
pub use file_use::Location;
pub use globs::is_absent;
pub use network_paths::{is_network_path, stand_in};
pub use off_limits::{credential_places, off_limits};
pub use path_risk::{is_always_disposable, is_disposable, is_generated, is_test_file};
pub use paths::{file_risk, resolve};
pub use skipped_tests::skipped_test;
pub use sql::is_write_statement;
pub use values::is_known;

/// Finds a command line's risks, the files and hosts that it uses, and the proofs that it would
/// provide. Anything that cannot be analysed is a risk too.
pub fn analyse_command(command: &str, context: ActionContext) -> Analysis {
    analyse(command, context, |analyser, text| analyser.command_line(text))
}

pub fn analyse_powershell(command: &str, context: ActionContext) -> Analysis {
    analyse(command, context, |analyser, text| {
        analyser.analysis.commands.push(0..text.len());
        let output = powershell::run(analyser, text);
        analyser.report_printed(&output);
    })
}

type Shell = fn(&mut analyser::Analyser, &str);

fn analyse(command: &str, context: ActionContext, shell: Shell) -> Analysis {
    let cwd = context.followed(context.cwd);
    let home = paths::followed(context.home);
    let context = ActionContext { cwd: &cwd, home: &home, ..context };
    let mut analyser = analyser::Analyser::new(context, 0..command.len());
    if command.len() > limits::MAX_BYTES {
        analyser.unreadable(&format!("it is longer than {} KiB", limits::MAX_BYTES / 1024));
    } else if command.contains('\0') || command.contains(values::PLACEHOLDERS) {
        analyser.unreadable("it contains characters that are not text");
    } else {
        shell(&mut analyser, command);
    }
    let cd_may_fail = analyser.has_missing_folder && !command.contains("set -e");
    let mut analysis = analyser.finish();
    if cd_may_fail {
        add_failed_cd(command, context, shell, &mut analysis);
    }
    analysis
}

/// The risk that a tool shows a secret, given the words of a command that shows the same text.
pub fn shown_secret(words: &[&str], context: ActionContext) -> Option<Risk> {
    let mut analyser = analyser::Analyser::new(context, 0..0);
    let as_arg = |word: &&str| values::Arg { text: (*word).into(), glob: word.contains('*') };
    let words: Vec<_> = words.iter().map(as_arg).collect();
    let output = programs::run(&mut analyser, &words, &values::Stream::Empty, None);
    analyser.analysis.risks.clear();
    analyser.report_printed(&output);
    analyser.analysis.risks.pop()
}

/// Adds the risks that arise if a `cd` to a missing folder fails. If `build` does not exist, `cd
/// build; rm -rf *` empties the current folder. But an earlier program in the line may create the
/// folder, so the line is analysed both ways.
fn add_failed_cd(command: &str, context: ActionContext, shell: Shell, analysis: &mut Analysis) {
    let mut analyser = analyser::Analyser::new(context, 0..command.len());
    analyser.lets_cd_fail = true;
    shell(&mut analyser, command);
    let Analysis { risks, files, .. } = analyser.finish();
    let key = |risk: &Risk| {
        (risk.span.clone(), risk.description.clone(), risk.targets.clone(), risk.check.clone())
    };
    let known: HashSet<_> = analysis.risks.iter().map(key).collect();
    analysis.risks.extend(risks.into_iter().filter(|risk| !known.contains(&key(risk))).map(
        |risk| Risk {
            description: format!("A `cd` before it may fail. {}", risk.description),
            ..risk
        },
    ));
    analysis.discards.extend(files.into_iter().filter(|file| file.access == FileAccess::Delete));
}

/// Whether `word` is in a list of words with single spaces between them.
fn in_list(word: &str, list: &str) -> bool {
    word.len() <= list.len()
        && list.as_bytes().split(|byte| *byte == b' ').any(|listed| listed == word.as_bytes())
        && !word.is_empty()
}
