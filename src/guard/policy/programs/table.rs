//! The rows of `programs.toml`, which describes each field, and the patterns in them.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{self, Arg, PLACEHOLDERS, Stream};
use super::super::{RiskClass, in_list, paths};
use super::{ProgramCall, asks_help, git, report_change};

#[derive(Default)]
pub struct Program {
    pub value_flags: &'static str,
    pub inert: bool,
    pub reads: bool,
    pub prints: bool,
    pub wraps: Option<usize>,
    pub runs_after: &'static str,
    pub runs_packages: &'static str,
    pub fetches: bool,
    pub publishes: &'static str,
    pub migrates: &'static str,
    pub sql_client: bool,
    pub data_store: bool,
    pub service: &'static str,
    pub local: &'static str,
    pub storage: bool,
    wipes: &'static str,
    deletes: &'static str,
    discards: &'static str,
    disrupts: &'static str,
    reveals: &'static str,
    pub prints_secret: &'static str,
    pub prints_arguments: &'static str,
    pub prints_env_file: &'static str,
    pub teamwork: &'static str,
}

pub fn find(name: &str) -> Option<Program> {
    let family = name.split(['.', '_']).next().filter(|family| in_list(family, "mkfs newfs"));
    row(name).or_else(|| row(family?))
}

fn row(name: &str) -> Option<Program> {
    include!(concat!(env!("OUT_DIR"), "/programs.rs"))
}

/// Reports the risks that the program's row gives as patterns.
pub fn report_risks(analyser: &mut Analyser, call: &ProgramCall) {
    let Program { wipes, deletes, discards, disrupts, reveals, .. } = call.row;
    let patterns = [
        (wipes, RiskClass::Wipe),
        (deletes, RiskClass::BulkDelete),
        (discards, RiskClass::GitDestructive),
        (disrupts, RiskClass::InfraMutation),
        (reveals, RiskClass::CredentialsRead),
    ];
    for (pattern, class) in patterns {
        if !matches(analyser, call, pattern) {
            continue;
        }
        let options = ParsedOptions::parse_long_flags(call.args, "");
        let program = values::display_text(call.program);
        let harm = match class {
            _ if asks_help(&options) => return,
            RiskClass::Wipe => {
                let disk = call.args.iter().find(|arg| paths::is_disk(arg));
                format!(
                    "erases {}",
                    disk.map_or("a disk".into(), |disk| values::display_text(disk))
                )
            }
            RiskClass::InfraMutation => {
                let action = call.action(options.operands.get(..2).unwrap_or(&options.operands));
                return report_change(analyser, class, action, "the system".into());
            }
            RiskClass::GitDestructive => return git::report_other_tool(analyser, &program),
            RiskClass::BulkDelete => "deletes a whole set of files".into(),
            _ => "reads stored passwords".into(),
        };
        analyser.add_unprovable_risk(class, format!("`{program}` {harm}."));
    }
}

/// Whether the call's arguments match a pattern, in the syntax that `programs.toml` describes.
pub fn matches(analyser: &Analyser, call: &ProgramCall, pattern: &str) -> bool {
    let is_present = |word: &str| match word {
        "<input>" => !matches!(call.input, Stream::Empty),
        "<text>" => matches!(call.input, Stream::Text(text) if values::is_known(text)),
        "<remote>" => !analyser.is_local("localhost"),
        "<alone>" => call.args.iter().skip(1).take(1).all(|arg| arg.starts_with('-')),
        "<disk>" => call.args.iter().any(may_be_disk),
        _ if let Some(word) = word.strip_prefix('^') => {
            call.args.first().is_some_and(|first| is_argument(word, first))
        }
        _ => call.args.iter().any(|arg| is_argument(word, arg)),
    };
    let holds = |term: &str| match term.strip_prefix('!') {
        Some(words) => !words.split('|').any(is_present),
        None => term.split('|').any(is_present),
    };
    !pattern.is_empty() && pattern.split(", ").any(|terms| terms.split(' ').all(holds))
}

fn is_argument(word: &str, arg: &str) -> bool {
    if let [b'-', letter] = word.as_bytes() {
        let bundle = arg.strip_prefix('-').filter(|letters| letters.len() <= 4);
        return bundle.is_some_and(|letters| {
            letters.bytes().all(|byte| byte.is_ascii_alphanumeric())
                && letters.as_bytes().contains(letter)
        });
    }
    let name = if arg.starts_with("--") { arg.split('=').next().unwrap_or(arg) } else { arg };
    let name = name.to_lowercase();
    match word.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == word || arg == word,
    }
}

pub fn may_be_disk(arg: &Arg) -> bool {
    paths::is_disk(arg)
        || arg.starts_with(PLACEHOLDERS)
        || arg.starts_with("/dev/") && arg.is_many()
}
