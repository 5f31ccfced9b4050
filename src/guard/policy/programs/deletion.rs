//! Deleting files, and emptying them.

use super::super::options::Options;
use super::super::places::Place;
use super::super::reader::Reader;
use super::super::values::{Arg, BELOW, Stream};
use super::super::{Access, Class, Target, among, paths, worth};
use super::{Call, windows};

/// More files than this, named one by one, are a bulk.
const FEW_FILES: usize = 12;
/// A name with one of these endings is a file, even after `rm -r`.
const FILE_ENDINGS: &str = "txt md json yaml yml toml lock log zip gz tgz tar py ts tsx jsx rs go \
    c h cpp java rb sh html css png jpg svg pdf xml patch diff";

/// How far a deletion reaches.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Files,
    Folders,
}

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    if windows::is_cmd_rmdir(call) {
        return windows::read(reader, &Call { program: "rd", ..*call });
    }
    let (valued, reach) = match call.program {
        "rm" | "grm" | "srm" | "wipe" | "unlink" | "rmdir" | "trash" | "trash-put" => ("", None),
        "shred" => ("-n -s --iterations --size --random-source", None),
        "truncate" => ("-s -r --size --reference", None),
        "rimraf" | "del-cli" => ("", Some(Reach::Folders)),
        _ => return None,
    };
    let options = Options::parse(call.args, valued);
    // On macOS a flag after a file is a file, so only a first `--help` excuses.
    if call.args.first().is_some_and(|first| first.text == "--help") {
        return Some(Stream::Empty);
    }
    let files = &options.operands;
    match call.program {
        // These lose nothing for good.
        "rmdir" | "trash" | "trash-put" => {
            files.iter().for_each(|file| reader.touch(file, Access::Delete));
        }
        "shred" | "truncate" => {
            files.iter().for_each(|file| reader.write(file, Access::Write, &Stream::unknown()));
            judge(reader, files, Reach::Files, None);
        }
        _ => {
            let recursive = options.abbreviates("-r -R --recursive");
            let reach = reach.unwrap_or(if recursive { Reach::Folders } else { Reach::Files });
            let rehearsal = rehearsal(reader, files);
            delete(reader, files, reach, rehearsal);
        }
    }
    Some(Stream::Empty)
}

pub fn delete(reader: &mut Reader, files: &[Arg], reach: Reach, rehearsal: Option<String>) {
    judge(reader, files, reach, rehearsal);
    files.iter().for_each(|file| reader.touch(file, Access::Delete));
}

/// What `rm` of these paths has in common with a listing of them.
pub fn rehearsal(reader: &mut Reader, files: &[Arg]) -> Option<String> {
    let mut paths = Vec::new();
    for file in files {
        if !reader.spend(reader.scope.cwd.as_os_str().len()) {
            return None;
        }
        let path = paths::tidied(&reader.scope.cwd.join(&file.text));
        paths.push(format!("{} {}", file.glob, path.display()));
    }
    paths.sort();
    reader.rehearsal("rm", &paths, &Stream::Empty)
}

/// Raises the risk of losing what these files hold.
pub fn judge(reader: &mut Reader, files: &[Arg], reach: Reach, rehearsal: Option<String>) {
    let (mut lost, mut bulk) = (Vec::<Place>::new(), None);
    for file in files.iter().filter(|file| !file.is_empty()) {
        let place = reader.entry(file);
        let is_deep = place.rest.iter().any(|part| part.contains(BELOW));
        let many = is_deep || file.is_many();
        // Without `-r`, a `*` in a home leaves its folders.
        let takes_all =
            reach == Reach::Folders || is_deep || many && !reader.at.home.starts_with(&place.path);
        if takes_all && worth::is_vital(&place, reader.at) || worth::is_critical(&place.whole()) {
            let what = match place.is_unset {
                true => format!(
                    "If the variable is empty, it deletes {}.",
                    place.shown().trim_start_matches('…')
                ),
                false => {
                    format!("It deletes {}, which is a home or part of the system.", place.shown())
                }
            };
            reader.flag(Class::Wipe, what);
        } else if !worth::is_disposable(&place, reader.at) {
            if bulk.is_none() && (many || reach == Reach::Folders && may_be_folder(&place)) {
                bulk = Some(lost.len());
            }
            lost.push(place);
        }
    }
    let Some(first) = bulk.or((lost.len() > FEW_FILES).then_some(0)) else { return };
    let more = if lost.len() > 1 { format!(" and {} more", lost.len() - 1) } else { String::new() };
    let what = format!("It deletes {}{more}.", lost[first].shown());
    let covers = lost.iter().map(|place| place.cover().map(Target::Path));
    let mut targets = covers.collect::<Option<Vec<_>>>().unwrap_or_default();
    targets.dedup();
    let is_history = lost.iter().all(|place| place.path.iter().any(|name| name == ".git"));
    reader.risk(
        if is_history { Class::GitDestructive } else { Class::BulkDelete },
        what,
        targets,
        rehearsal,
    );
}

fn may_be_folder(place: &Place) -> bool {
    let on_disk =
        place.path.symlink_metadata().ok().filter(|_| place.is_sure && place.rest.is_empty());
    let whole = place.whole();
    let ending = whole.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
    on_disk.map_or(!among(ending, FILE_ENDINGS), |found| found.is_dir())
}
