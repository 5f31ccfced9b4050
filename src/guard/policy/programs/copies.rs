//! Copying, moving and archiving files. Some of these commands count as a backup.

use std::path::{Path, PathBuf};

use super::super::analyser::Analyser;
use super::super::globs::Exclusions;
use super::super::options::ParsedOptions;
use super::super::overwrites::Unpacking;
use super::super::values::{self, ANY_DEPTH, Arg, Stream, UNKNOWN};
use super::super::{Evidence, FileAccess, RiskClass, hosts, in_list, path_risk};
use super::deletion::{self, DeleteDepth};
use super::{ProgramCall, asks_help, read_files, shells};

const RSYNC_VALUE_FLAGS: &str = "-e -f -B -T -M --rsh --exclude --include --filter --exclude-from \
    --include-from --files-from --port --bwlimit --chmod --chown --link-dest --backup-dir \
    --log-file --timeout --rsync-path";
const RSYNC_DELETES: &str = "--del --delete --delete-before --delete-during --delete-delay \
    --delete-after --delete-excluded --delete-missing-args";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    match call.program {
        "cp" | "mv" | "install" | "ln" | "ditto" => copy(analyser, call),
        "rsync" | "scp" => sync(analyser, call),
        "tar" | "gtar" | "bsdtar" => return Some(tar(analyser, call)),
        "zip" | "7z" | "7za" => {
            let options = ParsedOptions::parse(call.args, "-x -i -P -b");
            let skip = usize::from(call.program != "zip");
            if skip == 1 && in_list(options.word(0), "x e") {
                unpack_7z(analyser, call);
            } else if skip == 0 || options.word(0) == "a" {
                let (archive, files) = options.from(skip).split_first()?;
                analyser.use_file(archive, FileAccess::Write);
                read_files(analyser, files);
                if call.program != "zip" || options.has("-r -R --recurse-paths") {
                    let exclusions = Exclusions::new(options.values("-x"));
                    files.iter().for_each(|file| analyser.read_folder(file, &exclusions));
                }
                if options.has("-m --move") && call.program == "zip" {
                    files.iter().for_each(|file| analyser.use_file(file, FileAccess::Delete));
                }
            }
        }
        "unzip" => {
            let options = ParsedOptions::parse(call.args, "-d -x -P");
            read_files(analyser, options.operands.first());
            if let Some(folder) = options.value("-d") {
                analyser.use_file(folder, FileAccess::Write);
            }
            // Without `-o` it asks before it replaces a file, and a pipe may give the answer.
            let replaces = options.has("-o") || !matches!(call.input, Stream::Empty);
            if replaces && !options.has("-n -l -t -p -c -v -z -Z -B") {
                analyser.note_unpacking(&Unpacking {
                    archive: options.operands.first(),
                    folder: options.value("-d").unwrap_or(&Arg::new(".")),
                    wanted: if options.has("-x") { &[] } else { options.from(1) },
                    exclusions: Exclusions::new(options.values("-x")),
                    stripped: (!options.has("-j")).then_some(0),
                });
            }
        }
        _ => return None,
    }
    Some(Stream::unknown())
}

fn unpack_7z(analyser: &mut Analyser, call: &ProgramCall) {
    let options = ParsedOptions::parse_long_flags(call.args, "");
    let folder = call.args.iter().find_map(|arg| Some(arg.with(arg.strip_prefix("-o")?)));
    if options.has("-y -aoa") && !options.has("-aos -aou -aot -so") {
        analyser.note_unpacking(&Unpacking {
            archive: options.operands.get(1),
            folder: &folder.unwrap_or(Arg::new(".")),
            wanted: options.from(2),
            exclusions: Exclusions::default(),
            stripped: (options.word(0) == "x").then_some(0),
        });
    }
}

fn copy(analyser: &mut Analyser, call: &ProgramCall) {
    let value_flags = if call.program == "install" {
        "-t -m -o -g -S --target-directory"
    } else {
        "-t -S --target-directory"
    };
    let options = ParsedOptions::parse(call.args, value_flags);
    let folder = options.value("-t --target-directory");
    let here = Arg::new(".");
    let (destination, sources) = match (folder, &options.operands[..]) {
        (Some(folder), sources) => (folder, sources),
        (None, sources @ [_]) if call.program == "ln" => (&here, sources),
        (None, [sources @ .., destination]) => (destination, sources),
        (None, []) => return,
    };
    let into = folder.is_some()
        || !options.has("-T --no-target-directory")
            && (sources.len() > 1 || is_folder(analyser, destination));
    let is_recursive = in_list(call.program, "mv ditto")
        || call.program == "cp" && options.has("-r -R -a --recursive --archive");
    let keeps_existing = options.has("-n -b --no-clobber --backup");
    for source in sources {
        let copies_contents = call.program == "ditto" && is_folder(analyser, source)
            || cfg!(target_os = "macos") && call.program == "cp" && source.ends_with('/');
        let copy = if into && !copies_contents {
            path_inside(destination, source)
        } else {
            destination.clone()
        };
        if is_recursive {
            analyser.read_folder(source, &Exclusions::default());
        }
        if (is_recursive || source.is_many()) && !keeps_existing && call.program != "ln" {
            analyser.note_copy(Some(source), &copy, &Exclusions::default());
        }
        match call.program {
            "mv" => {
                let location = analyser.locate_link(source);
                if path_risk::is_home_or_system(&location, analyser.context)
                    && !(source.contains(ANY_DEPTH) && location.path == analyser.context.home)
                    || path_risk::is_essential_file(&location.pattern())
                {
                    analyser.add_unprovable_risk(
                        RiskClass::Wipe,
                        format!("It moves {} away.", location.display_text()),
                    );
                } else if destination.text == "/dev/null" {
                    deletion::report_loss(
                        analyser,
                        std::slice::from_ref(source),
                        DeleteDepth::Folders,
                        None,
                    );
                }
                analyser.note_move(source, &copy);
                analyser.use_file(source, FileAccess::Read);
                analyser.use_file(source, FileAccess::Delete);
            }
            // A link gives a second name, under which the file could be changed unseen.
            "ln" => {
                analyser.note_link(source, &copy);
                let path = analyser.locate(source).pattern();
                let risks = [FileAccess::Read, FileAccess::Write]
                    .map(|access| analyser.protected.risk(&path, access));
                if let Some((class, _)) =
                    risks.into_iter().flatten().find(|(class, _)| *class != RiskClass::Wipe)
                {
                    analyser.add_unprovable_risk(
                        class,
                        format!("It makes a link to {}.", path.display()),
                    );
                }
            }
            _ => analyser.use_file(source, FileAccess::Read),
        }
        if source.text == "/dev/null" && call.program == "cp" {
            deletion::report_loss(analyser, std::slice::from_ref(&copy), DeleteDepth::Files, None);
        }
        let content = analyser.content(source, call.input);
        analyser.write(
            &copy,
            FileAccess::Write,
            &if matches!(content, Stream::Empty) { Stream::unknown() } else { content },
        );
        if call.program == "cp" && !options.has("-l -s --link --symbolic-link") {
            record_backup(analyser, source, &copy);
        }
    }
    if sources.is_empty() {
        analyser.use_file(destination, FileAccess::Write);
    }
}

fn sync(analyser: &mut Analyser, call: &ProgramCall) {
    let is_rsync = call.program == "rsync";
    let options = ParsedOptions::parse(
        call.args,
        if is_rsync { RSYNC_VALUE_FLAGS } else { "-i -P -o -F -J -l -c -S" },
    );
    let Some((destination, sources)) =
        options.operands.split_last().filter(|_| !asks_help(&options))
    else {
        return;
    };
    for host in options.operands.iter().filter_map(|path| hosts::remote(path)) {
        analyser.record_contact(host);
    }
    let local = || sources.iter().filter(|source| hosts::remote(source).is_none());
    let words = options.normalised("-n --dry-run -v --verbose -i --itemize-changes");
    let dry_run_key = analyser.dry_run_key(call.program, &words, &Stream::Empty);
    if is_rsync && options.is_on("-n --dry-run") || sources.is_empty() {
        local().for_each(|source| analyser.list_names(source));
        return analyser.record_dry_run(dry_run_key);
    }
    read_files(analyser, local());
    let is_remote = hosts::remote(destination).is_some();
    let is_recursive = options.has("-a -r --archive --recursive");
    let has_folder = sources.len() > 1 || is_folder(analyser, destination);
    let keeps_existing = is_rsync && options.has("-b --backup --backup-dir --ignore-existing");
    // An `--include` can override an exclusion.
    let exclusions =
        Exclusions::new(options.values("--exclude").filter(|_| !options.has("--include")));
    let mut mirrored = Vec::new();
    for source in sources {
        let local_source = Some(source).filter(|source| hosts::remote(source).is_none());
        if is_recursive && local_source.is_some() && !options.has("--files-from") {
            analyser.read_folder(source, &exclusions);
        }
        let into = has_folder || is_recursive && !is_file(analyser, destination);
        let copy = if into && !source.ends_with('/') {
            path_inside(destination, source)
        } else {
            destination.clone()
        };
        if !analyser.spend(copy.len()) {
            return;
        }
        if !is_remote && keeps_existing {
            analyser.use_file(&copy, FileAccess::Write);
        } else if !is_remote {
            analyser.note_copy(local_source, &copy, &exclusions);
            analyser.overwrite(&copy);
        }
        if let Some((host, path)) = copy.split_once(':').filter(|_| is_remote) {
            shells::run_remotely(analyser, hosts::host(host), false, |analyser| {
                analyser.use_file(&Arg::new(path), FileAccess::Write);
                Stream::Empty
            });
        }
        if !is_remote && hosts::remote(source).is_none() && is_rsync {
            record_backup(analyser, source, &copy);
        }
        mirrored.push(copy);
    }
    if options.has("--remove-source-files") {
        let sources: Vec<_> = local().cloned().collect();
        deletion::delete(analyser, &sources, DeleteDepth::Folders, dry_run_key.clone());
    }
    if !options.has(RSYNC_DELETES) {
        return;
    }
    if is_remote {
        let description =
            format!("It deletes whatever else is in {}.", values::display_text(destination));
        return analyser.add_risk(
            RiskClass::BulkDelete,
            description,
            analyser.named_target(destination),
            dry_run_key,
        );
    }
    let contents = |folder: &Arg| super::find::below(folder, "*");
    // Mirroring into a folder deletes only some of its files, unless the source looks empty.
    let some = |folder: &Arg| folder.with(format!("{}/{ANY_DEPTH}/{UNKNOWN}", folder.text));
    let is_empty = sources
        .iter()
        .all(|source| ["empty", "blank", "tmp."].iter().any(|word| source.contains(word)));
    let lost: Vec<_> = mirrored
        .iter()
        .map(|folder| if is_empty { contents(folder) } else { some(folder) })
        .collect();
    deletion::delete(analyser, &lost, DeleteDepth::Folders, dry_run_key);
}

fn tar(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    let mut args = call.args.to_vec();
    // The first word holds flags even without a dash, and its `f` need not come last.
    if let Some(first) = args.first_mut().filter(|first| !first.starts_with('-')) {
        let file = if first.contains('f') { "f" } else { "" };
        first.text = format!("-{}{file}", first.replace('f', ""));
    }
    let options = ParsedOptions::parse(
        &args,
        "-f -C -T -X -I --file --directory --exclude --files-from --exclude-from \
         --strip-components --transform --xform",
    );
    let archive = options.value("-f --file").filter(|archive| archive.text != "-");
    let folder = options.value("-C --directory");
    let exclusions = Exclusions::new(options.values("--exclude"));
    if !options.has("-c -r -u --create --append --update") {
        read_files(analyser, archive);
        if options.has("-x --extract --get") && !options.has("-O --to-stdout") {
            let here = Arg::new(".");
            let folder = folder.unwrap_or(&here);
            if !options.has("-k --keep-old-files --skip-old-files --backup") {
                let stripped = options.value("--strip-components --strip");
                let stripped = stripped.map_or(Ok(0), |count| count.parse());
                // If tar renames the members, the archive's listing does not show what is
                // overwritten.
                let keeps_names = stripped.is_ok() && !options.has("--transform --xform");
                analyser.note_unpacking(&Unpacking {
                    archive: archive.filter(|_| keeps_names),
                    folder,
                    wanted: &options.operands,
                    exclusions,
                    stripped: stripped.ok(),
                });
            }
            analyser.use_file(folder, FileAccess::Write);
        }
        return Stream::Unknown(
            archive.map_or(call.input.sources(), |archive| [archive.clone()].into()),
        );
    }
    match archive {
        Some(archive) if options.has("-c --create") => analyser.overwrite(archive),
        Some(archive) => analyser.use_file(archive, FileAccess::Write),
        None => {}
    }
    let mut sources = Vec::new();
    for file in &options.operands {
        let source = match folder {
            Some(folder) if !Path::new(&file.text).has_root() => {
                file.with(format!("{}/{}", folder.text, file.text))
            }
            _ => file.clone(),
        };
        if !analyser.spend(source.len()) {
            break;
        }
        analyser.use_file(&source, FileAccess::Read);
        analyser.read_folder(&source, &exclusions);
        if let Some(archive) = archive.or(call.stdout_file) {
            record_backup(analyser, &source, archive);
        }
        sources.push(source);
    }
    if options.has("--remove-files") {
        deletion::delete(analyser, &sources, DeleteDepth::Folders, None);
    }
    Stream::unknown()
}

/// Records the copy as a possible backup of the source.
fn record_backup(analyser: &mut Analyser, source: &Arg, copy: &Arg) {
    let paths: Option<(PathBuf, PathBuf)> =
        analyser.locate(source).exact_path().zip(analyser.locate(copy).exact_path());
    analyser
        .analysis
        .evidence
        .extend(paths.map(|(source, copy)| Evidence::Backup { source, copy }));
}

fn is_file(analyser: &mut Analyser, path: &Arg) -> bool {
    analyser.locate(path).exact_path().is_some_and(|path| analyser.context.on_host(&path).is_file())
}

fn is_folder(analyser: &mut Analyser, path: &Arg) -> bool {
    let location = analyser.locate(path);
    location.is_certain && analyser.context.on_host(&location.path).is_dir()
        || path.ends_with('/')
        || in_list(path, ". ..")
        || location.path == analyser.context.home
}

/// The path that `source` gets when it is copied into `folder`.
fn path_inside(folder: &Arg, source: &Arg) -> Arg {
    let name = source.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
    Arg { text: format!("{}/{name}", folder.text), glob: source.is_many() || folder.glob }
}
