//! Programs that copy blocks, and so can overwrite a disk.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::Stream;
use super::super::{FileAccess, RiskClass};
use super::deletion::{self, DeleteDepth};
use super::{ProgramCall, table};

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    match call.program {
        "dd" | "dcfldd" | "dc3dd" => Some(dd(analyser, call)),
        "ddrescue" => {
            if table::may_be_disk(ParsedOptions::parse(call.args, "").operands.get(1)?) {
                analyser.add_unprovable_risk(RiskClass::Wipe, "It overwrites a disk.".into());
            }
            Some(Stream::unknown())
        }
        _ => None,
    }
}

fn dd(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    let named =
        |key: &str| call.args.iter().rev().find_map(|arg| Some(arg.with(arg.strip_prefix(key)?)));
    let content = match named("if=") {
        Some(file) => {
            analyser.use_file(&file, FileAccess::Read);
            analyser.content(&file, call.input)
        }
        None => call.input.clone(),
    };
    let Some(file) = named("of=") else { return content };
    analyser.write(&file, FileAccess::Write, &content);
    if file.starts_with("/dev/") && !file.is_known() {
        analyser.add_unprovable_risk(RiskClass::Wipe, "It overwrites a disk.".into());
    } else if file.is_many() {
        deletion::report_loss(analyser, &[file], DeleteDepth::Files, None);
    }
    Stream::Empty
}
