//! Deleting files, and emptying them.

use super::super::analyser::Analyser;
use super::super::file_use::Location;
use super::super::options::ParsedOptions;
use super::super::values::{ANY_DEPTH, Arg, Stream, UNSET};
use super::super::{
    FileAccess, Risk, RiskClass, RiskTarget, StateCheck, in_list, path_risk, paths,
};
use super::{ProgramCall, windows};

/// Deleting more files than this counts as a bulk deletion, even if each is named.
const MAX_NAMED_FILES: usize = 12;
/// A name with one of these extensions is a file, even after `rm -r`.
const FILE_EXTENSIONS: &str = "txt md json yaml yml toml lock log zip gz tgz tar py ts tsx jsx rs go \
    c h cpp java rb sh html css png jpg svg pdf xml patch diff";

/// How far a deletion reaches.
#[derive(Clone, Copy, PartialEq)]
pub enum DeleteDepth {
    Files,
    Folders,
}

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    if windows::is_cmd_rmdir(call) {
        return windows::analyse(analyser, &ProgramCall { program: "rd", ..*call });
    }
    let (value_flags, depth) = match call.program {
        "rm" | "grm" | "srm" | "wipe" | "unlink" | "rmdir" | "trash" | "trash-put" => ("", None),
        "shred" => ("-n -s --iterations --size --random-source", None),
        "truncate" => ("-s -r --size --reference", None),
        "rimraf" | "del-cli" => ("", Some(DeleteDepth::Folders)),
        _ => return None,
    };
    let options = ParsedOptions::parse(call.args, value_flags);
    // On macOS a flag after an operand is a file name, so `--help` counts only as the first
    // argument.
    if call.args.first().is_some_and(|first| first.text == "--help") {
        return Some(Stream::Empty);
    }
    let files = &options.operands;
    match call.program {
        // These programs lose nothing permanently.
        "rmdir" | "trash" | "trash-put" => {
            files.iter().for_each(|file| analyser.use_file(file, FileAccess::Delete));
        }
        "shred" | "truncate" => {
            files
                .iter()
                .for_each(|file| analyser.write(file, FileAccess::Write, &Stream::unknown()));
            report_loss(analyser, files, DeleteDepth::Files, None);
        }
        _ => {
            let recursive = options.abbreviates("-r -R --recursive");
            let depth =
                depth.unwrap_or(if recursive { DeleteDepth::Folders } else { DeleteDepth::Files });
            let dry_run_key = dry_run_key(analyser, files);
            delete(analyser, files, depth, dry_run_key);
        }
    }
    Some(Stream::Empty)
}

pub fn delete(
    analyser: &mut Analyser,
    files: &[Arg],
    depth: DeleteDepth,
    dry_run_key: Option<String>,
) {
    let files: Vec<_> = files.iter().flat_map(|file| with_sidecars(analyser, file)).collect();
    report_loss(analyser, &files, depth, dry_run_key);
    files.iter().for_each(|file| analyser.use_file(file, FileAccess::Delete));
}

/// Expands a glob such as `index.db*`, which means one file and the few that belong to it. Those
/// files then count as named one by one. Any other argument is returned as it is.
fn with_sidecars(analyser: &mut Analyser, file: &Arg) -> Vec<Arg> {
    let start =
        file.strip_suffix('*').filter(|start| file.glob && !start.contains(['*', '?', '[']));
    let name = start.and_then(|start| start.rsplit('/').next()?.rsplit_once('.'));
    if name
        .is_some_and(|(stem, ending)| !stem.is_empty() && ending.starts_with(char::is_alphabetic))
        && file.is_known()
        && let location = analyser.locate_link(file)
        && !analyser.changes.has_moved_into(&location)
        && let Some(paths) = location.expand(analyser.context)
        && paths.len() <= MAX_NAMED_FILES
        && paths.iter().all(|path| analyser.context.on_host(path).is_file())
    {
        return paths.iter().map(|path| Arg::new(paths::slashed(path))).collect();
    }
    vec![file.clone()]
}

/// The dry-run key that `rm` of these paths shares with a listing of them.
pub fn dry_run_key(analyser: &mut Analyser, files: &[Arg]) -> Option<String> {
    let mut paths = Vec::new();
    for file in files {
        if !analyser.spend(analyser.shell.cwd.as_os_str().len()) {
            return None;
        }
        let path = paths::tidied(&analyser.shell.cwd.join(&file.text));
        paths.push(format!("{} {}", file.glob, path.display()));
    }
    paths.sort();
    analyser.dry_run_key("rm", &paths, &Stream::Empty)
}

/// Reports the risk of losing the contents of these files.
pub fn report_loss(
    analyser: &mut Analyser,
    files: &[Arg],
    depth: DeleteDepth,
    dry_run_key: Option<String>,
) {
    let mut lost = Vec::<Location>::new();
    let mut first_bulk_index = None;
    let mut has_moved = false;
    for file in files.iter().filter(|file| !file.is_empty()) {
        let location = analyser.locate_link(file);
        let is_recursive = location.rest.iter().any(|part| part.contains(ANY_DEPTH));
        let many = is_recursive || file.is_many();
        // Without `-r`, a `*` in the home folder does not delete its subfolders.
        let takes_all = depth == DeleteDepth::Folders
            || is_recursive
            || many && !analyser.context.home.starts_with(&location.path);
        if takes_all && path_risk::is_home_or_system(&location, analyser.context)
            || path_risk::is_essential_file(&location.pattern())
        {
            let description = match location.starts_with_unset_variable {
                true => format!(
                    "If the variable is empty, it deletes {}.",
                    location.display_text().trim_start_matches('…')
                ),
                false => {
                    format!(
                        "It deletes {}, which is a home folder or part of the system.",
                        location.display_text()
                    )
                }
            };
            // Whoever runs a script may have set the variable.
            let is_guess = location.starts_with_unset_variable && analyser.is_in_script();
            let class = if is_guess { RiskClass::BulkDelete } else { RiskClass::Wipe };
            analyser.add_unprovable_risk(class, description);
            continue;
        }
        let is_moved = analyser.has_moved_work(&location);
        // Scripts often remove a folder whose name they have computed.
        let is_computed =
            analyser.is_in_script() && location.enclosing_path().is_none() && !file.contains(UNSET);
        if is_moved || !is_computed && !analyser.is_build_output(&location) {
            let takes_folder = depth == DeleteDepth::Folders && may_be_folder(analyser, &location);
            if first_bulk_index.is_none() && (many || takes_folder) {
                first_bulk_index = Some(lost.len());
            }
            has_moved |= is_moved;
            lost.push(location);
        }
    }
    let Some(first) = first_bulk_index.or((lost.len() > MAX_NAMED_FILES).then_some(0)) else {
        return analyser.analysis.removed.extend(lost.into_iter().filter_map(Location::exact_path));
    };
    let more = if lost.len() > 1 { format!(" and {} more", lost.len() - 1) } else { String::new() };
    let moved = if has_moved { ", with the work that is moved or linked there" } else { "" };
    let description = format!("It deletes {}{more}{moved}.", lost[first].display_text());
    let covers = lost.iter().map(|location| location.enclosing_path().map(RiskTarget::Path));
    let mut targets = covers.collect::<Option<Vec<_>>>().unwrap_or_default();
    targets.dedup();
    let is_history = lost.iter().all(|location| location.path.iter().any(|name| name == ".git"));
    let class = if is_history { RiskClass::GitDestructive } else { RiskClass::BulkDelete };
    // What a script builds and then removes is no loss.
    let is_unchanged = !has_moved && (!analyser.changes.files || analyser.is_in_script());
    analyser.push_risk(Risk {
        check: (is_unchanged && !targets.is_empty()).then_some(StateCheck::Deletion(lost)),
        targets,
        dry_run_key,
        is_local: analyser.shell.remote.is_none(),
        ..analyser.risk(class, description)
    });
}

fn may_be_folder(analyser: &Analyser, location: &Location) -> bool {
    let on_disk = (analyser.context.on_host(&location.path))
        .symlink_metadata()
        .ok()
        .filter(|_| location.is_certain && location.rest.is_empty());
    let whole = location.pattern();
    let ending = whole.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
    on_disk.map_or(!in_list(ending, FILE_EXTENSIONS), |found| found.is_dir())
}
