//! Drawbridge's own commands.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{PLACEHOLDERS, Stream};
use super::super::{FileAccess, RiskClass, in_list};
use super::{ProgramCall, asks_help};

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    if call.program != "drawbridge" {
        return None;
    }
    let options = ParsedOptions::parse(call.args, "--home --at --target --version");
    let (words, command) =
        options.operands.split_at(options.dashes.unwrap_or(options.operands.len()));
    let first = options.word(0);
    let second = options.word(1);
    let description = match (first, second) {
        _ if asks_help(&options) || options.has("-h") => None,
        ("guard", "proof") if words.len() > 1 && !command.is_empty() => {
            return Some(analyser.in_subshell(|analyser| match command {
                // A single argument is run as a whole command line.
                [line] => analyser.script(line, call.input),
                _ => call.run(analyser, command),
            }));
        }
        ("guard", "proof") => {
            let kind = options.word(2);
            let is_self_reported =
                !options.has("--at") || kind == "snapshot" || kind.contains(PLACEHOLDERS);
            is_self_reported.then_some("It records a self-reported proof, which nothing checks.")
        }
        ("guard", "restore") if !options.has("--list") => {
            options.from(2).iter().for_each(|file| analyser.use_file(file, FileAccess::Write));
            None
        }
        ("guard", "suppress" | "lower" | "allow") if options.has("--list") => None,
        ("guard", "report") => options.has("--clear").then_some("It clears the guard's ledger."),
        ("guard", _)
            if in_list(second, "remove init suppress lower allow")
                || second.contains(PLACEHOLDERS) =>
        {
            Some("It changes the guard's hooks or rules.")
        }
        ("hook", _) => Some("It calls the guard's hook directly, which could forge a proof."),
        ("uninstall", _) => Some("It removes the guard."),
        _ => first.contains(PLACEHOLDERS).then_some("It may change the guard."),
    };
    if let Some(description) = description {
        analyser.add_unprovable_risk(RiskClass::GuardChange, description.into());
    }
    Some(Stream::unknown())
}
