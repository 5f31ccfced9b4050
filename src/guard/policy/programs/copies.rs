//! Copying, moving and packing files. Some of it is a backup.

use std::path::{Path, PathBuf};

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{self, Arg, BELOW, Stream, UNKNOWN};
use super::super::{Access, Class, Evidence, among, hosts, worth};
use super::deletion::{self, Reach};
use super::{Call, asks_help, read_files};

const RSYNC_VALUED: &str = "-e -f -B -T -M --rsh --exclude --include --filter --exclude-from \
    --include-from --files-from --port --bwlimit --chmod --chown --link-dest --backup-dir \
    --log-file --timeout --rsync-path";
const RSYNC_DELETES: &str = "--del --delete --delete-before --delete-during --delete-delay \
    --delete-after --delete-excluded --delete-missing-args";

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    match call.program {
        "cp" | "mv" | "install" | "ln" | "ditto" => copy(reader, call),
        "rsync" | "scp" => sync(reader, call),
        "tar" | "gtar" | "bsdtar" => return Some(tar(reader, call)),
        "zip" | "7z" | "7za" => {
            let options = Options::parse(call.args, "-x -i -P -b");
            let skip = usize::from(call.program != "zip");
            if skip == 0 || options.word(0) == "a" {
                let (archive, files) = options.from(skip).split_first()?;
                reader.touch(archive, Access::Write);
                read_files(reader, files);
                if options.has("-m --move") && call.program == "zip" {
                    files.iter().for_each(|file| reader.touch(file, Access::Delete));
                }
            }
        }
        "unzip" => {
            let options = Options::parse(call.args, "-d -x -P");
            read_files(reader, options.operands.first());
            if let Some(folder) = options.value("-d") {
                reader.touch(folder, Access::Write);
            }
        }
        _ => return None,
    }
    Some(Stream::unknown())
}

fn copy(reader: &mut Reader, call: &Call) {
    let valued = if call.program == "install" {
        "-t -m -o -g -S --target-directory"
    } else {
        "-t -S --target-directory"
    };
    let options = Options::parse(call.args, valued);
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
            && (sources.len() > 1 || is_folder(reader, destination));
    for source in sources {
        let copy = if into { inside(destination, source) } else { destination.clone() };
        match call.program {
            "mv" => {
                let place = reader.entry(source);
                if worth::is_vital(&place, reader.at)
                    && !(source.contains(BELOW) && place.path == reader.at.home)
                    || worth::is_critical(&place.whole())
                {
                    reader.flag(Class::Wipe, format!("It moves {} away.", place.shown()));
                } else if destination.text == "/dev/null" {
                    deletion::judge(reader, std::slice::from_ref(source), Reach::Folders, None);
                }
                reader.touch(source, Access::Read);
                reader.touch(source, Access::Delete);
            }
            // A link gives a second name, under which the file could be changed unseen.
            "ln" => {
                let path = reader.place(source).whole();
                let risks =
                    [Access::Read, Access::Write].map(|access| reader.guarded.risk(&path, access));
                if let Some((class, _)) =
                    risks.into_iter().flatten().find(|(class, _)| *class != Class::Wipe)
                {
                    reader.flag(class, format!("It makes a link to {}.", path.display()));
                }
            }
            _ => reader.touch(source, Access::Read),
        }
        if source.text == "/dev/null" && call.program == "cp" {
            deletion::judge(reader, std::slice::from_ref(&copy), Reach::Files, None);
        }
        let content = reader.content(source, call.input);
        reader.write(
            &copy,
            Access::Write,
            &if matches!(content, Stream::Empty) { Stream::unknown() } else { content },
        );
        if call.program == "cp" && !options.has("-l -s --link --symbolic-link") {
            backup(reader, source, &copy);
        }
    }
    if sources.is_empty() {
        reader.touch(destination, Access::Write);
    }
}

fn sync(reader: &mut Reader, call: &Call) {
    let is_rsync = call.program == "rsync";
    let options =
        Options::parse(call.args, if is_rsync { RSYNC_VALUED } else { "-i -P -o -F -J -l -c -S" });
    let Some((destination, sources)) =
        options.operands.split_last().filter(|_| !asks_help(&options))
    else {
        return;
    };
    for host in options.operands.iter().filter_map(|path| hosts::remote(path)) {
        reader.contact(host);
    }
    let local = || sources.iter().filter(|source| hosts::remote(source).is_none());
    let words = options.spelled("-n --dry-run -v --verbose -i --itemize-changes");
    let rehearsal = reader.rehearsal(call.program, &words, &Stream::Empty);
    if is_rsync && options.is_on("-n --dry-run") || sources.is_empty() {
        local().for_each(|source| reader.look(source));
        return reader.rehearsed(rehearsal);
    }
    read_files(reader, local());
    let is_remote = hosts::remote(destination).is_some();
    let into = options.has("-a -r --archive --recursive")
        || sources.len() > 1
        || is_folder(reader, destination);
    let mut emptied = Vec::new();
    for source in sources {
        let copy = if into && !source.ends_with('/') {
            inside(destination, source)
        } else {
            destination.clone()
        };
        if !reader.spend(copy.len()) {
            return;
        }
        if !is_remote {
            reader.touch(&copy, Access::Write);
        }
        if !is_remote && hosts::remote(source).is_none() && is_rsync {
            backup(reader, source, &copy);
        }
        emptied.push(copy);
    }
    if options.has("--remove-source-files") {
        let sources: Vec<_> = local().cloned().collect();
        deletion::delete(reader, &sources, Reach::Folders, rehearsal.clone());
    }
    if !options.has(RSYNC_DELETES) {
        return;
    }
    if is_remote {
        let what = format!("It deletes whatever else is in {}.", values::shown(destination));
        return reader.risk(Class::BulkDelete, what, reader.named(destination), rehearsal);
    }
    let contents = |folder: &Arg| super::find::below(folder, "*");
    // A mirror into a home removes some of it, and only an empty source removes all.
    let some = |folder: &Arg| folder.with(format!("{}/{BELOW}/{UNKNOWN}", folder.text));
    let is_empty = sources
        .iter()
        .all(|source| ["empty", "blank", "tmp."].iter().any(|word| source.contains(word)));
    let lost: Vec<_> = emptied
        .iter()
        .map(|folder| if is_empty { contents(folder) } else { some(folder) })
        .collect();
    deletion::delete(reader, &lost, Reach::Folders, rehearsal);
}

fn tar(reader: &mut Reader, call: &Call) -> Stream {
    let mut args = call.args.to_vec();
    // The first word holds flags even without a dash, and its `f` need not come last.
    if let Some(first) = args.first_mut().filter(|first| !first.starts_with('-')) {
        let file = if first.contains('f') { "f" } else { "" };
        first.text = format!("-{}{file}", first.replace('f', ""));
    }
    let options = Options::parse(
        &args,
        "-f -C -T -X -I --file --directory --exclude --files-from --exclude-from",
    );
    let archive = options.value("-f --file").filter(|archive| archive.text != "-");
    let folder = options.value("-C --directory");
    if !options.has("-c -r -u --create --append --update") {
        read_files(reader, archive);
        if options.has("-x --extract --get") && !options.has("-O --to-stdout") {
            reader.touch(folder.unwrap_or(&Arg::new(".")), Access::Write);
        }
        return Stream::Unknown(
            archive.map_or(call.input.sources(), |archive| [archive.clone()].into()),
        );
    }
    if let Some(archive) = archive {
        reader.touch(archive, Access::Write);
    }
    let mut sources = Vec::new();
    for file in &options.operands {
        let source = match folder {
            Some(folder) if !Path::new(&file.text).has_root() => {
                file.with(format!("{}/{}", folder.text, file.text))
            }
            _ => file.clone(),
        };
        if !reader.spend(source.len()) {
            break;
        }
        reader.touch(&source, Access::Read);
        if let Some(archive) = archive.or(call.saved) {
            backup(reader, &source, archive);
        }
        sources.push(source);
    }
    if options.has("--remove-files") {
        deletion::delete(reader, &sources, Reach::Folders, None);
    }
    Stream::unknown()
}

fn backup(reader: &mut Reader, source: &Arg, copy: &Arg) {
    let paths: Option<(PathBuf, PathBuf)> =
        reader.place(source).exact().zip(reader.place(copy).exact());
    reader.reading.evidence.extend(paths.map(|(source, copy)| Evidence::Backup { source, copy }));
}

fn is_folder(reader: &mut Reader, path: &Arg) -> bool {
    let place = reader.place(path);
    place.is_sure && place.path.is_dir()
        || path.ends_with('/')
        || among(path, ". ..")
        || place.path == reader.at.home
}

/// Where `source` lands in `folder`.
fn inside(folder: &Arg, source: &Arg) -> Arg {
    let name = source.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
    Arg { text: format!("{}/{name}", folder.text), glob: source.is_many() || folder.glob }
}
