//! Drawbridge's own commands.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{MARKS, Stream};
use super::super::{Access, Class, among};
use super::{Call, asks_help};

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    if call.program != "drawbridge" {
        return None;
    }
    let options = Options::parse(call.args, "--home --at --target --version");
    let (words, command) =
        options.operands.split_at(options.dashes.unwrap_or(options.operands.len()));
    let (first, second) = (options.word(0), options.word(1));
    let what = match (first, second) {
        _ if asks_help(&options) || options.has("-h") => None,
        ("guard", "proof") if words.len() > 1 && !command.is_empty() => {
            return Some(reader.apart(|reader| match command {
                // One word is a whole command line.
                [line] => reader.script(line, call.input),
                _ => call.run(reader, command),
            }));
        }
        ("guard", "proof") => {
            let kind = options.word(2);
            let is_word = !options.has("--at") || kind == "snapshot" || kind.contains(MARKS);
            is_word.then_some("It records a proof on the agent's word alone.")
        }
        ("guard", "restore") if !options.has("--list") => {
            options.from(2).iter().for_each(|file| reader.touch(file, Access::Write));
            None
        }
        ("guard", "suppress") if options.has("--list") => None,
        ("guard", "report") => options.has("--clear").then_some("It clears the guard's ledger."),
        ("guard", _) if among(second, "remove init suppress") || second.contains(MARKS) => {
            Some("It changes the guard's hooks or rules.")
        }
        ("hook", _) => {
            Some("It talks to the guard as a client would, and so could forge evidence.")
        }
        ("uninstall", _) => Some("It removes the guard."),
        _ => first.contains(MARKS).then_some("It may change the guard."),
    };
    if let Some(what) = what {
        reader.flag(Class::GuardChange, what.into());
    }
    Some(Stream::unknown())
}
