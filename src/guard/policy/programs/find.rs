//! `find` and `fd`: what they list, delete and run.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{self, Arg, BELOW, Stream, UNKNOWN};
use super::super::{Access, among, worth};
use super::deletion::{self, Reach};
use super::{Call, wrappers};

/// They leave out too little to make "everything" anything less.
const BROAD: &str = "-type -maxdepth -mindepth -depth -d -xdev -mount -print -print0 -ls -follow -a -and ( ) \
    -delete -prune -true -noleaf -daystart -regextype";
const VALUED: &str = "-type -xtype -maxdepth -mindepth -name -iname -path -ipath -wholename -regex -iregex -mtime \
    -mmin -atime -amin -ctime -cmin -size -user -group -perm -newer -newermt -inum -printf -regextype \
    -fprint -fprint0 -fprintf -fls -samefile -links -lname";
/// Pairs of folders and names beyond this are not told apart.
const MAX_PATTERNS: usize = 64;

/// One side of an `-o`.
#[derive(Default, Clone)]
struct Branch {
    name: Option<String>,
    narrowed: bool,
    /// It matches only what holds nothing.
    empty: bool,
    pruned: bool,
    acts: bool,
}

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    match call.program {
        "find" | "gfind" | "bfs" => Some(find(reader, call)),
        "fd" | "fdfind" => Some(fd(reader, call)),
        _ => None,
    }
}

fn find(reader: &mut Reader, call: &Call) -> Stream {
    let flags =
        call.args.iter().take_while(|arg| among(arg, "-H -L -P -E -x -s -O1 -O2 -O3 --")).count();
    let args = &call.args[flags..];
    let count = args.iter().take_while(|arg| !arg.starts_with('-') && !among(arg, "( !")).count();
    let here = [Arg::new(".")];
    let roots = if count == 0 { &here } else { &args[..count] };
    roots.iter().for_each(|root| reader.look(root));

    let (mut branches, mut branch) = (Vec::new(), Branch::default());
    let (mut commands, mut deletes, mut negated) = (Vec::new(), false, false);
    // The expression without what it does, which a listing and a deletion share.
    let mut tests: Vec<String> =
        call.args[..flags].iter().chain(roots).map(|arg| arg.text.clone()).collect();
    let mut rest = &args[count..];
    while let [test, after @ ..] = rest {
        let value = after.first().filter(|_| among(test, VALUED));
        rest = &after[usize::from(value.is_some())..];
        let last =
            |value: &Arg| value.rsplit('/').find(|part| *part != "*").unwrap_or("*").to_owned();
        match (test.text.as_str(), value) {
            ("-exec" | "-execdir" | "-ok" | "-okdir", _) => {
                let end = rest.iter().position(|arg| among(arg, "; +")).unwrap_or(rest.len());
                commands.push(&rest[..end]);
                rest = rest.get(end + 1..).unwrap_or_default();
                branch.acts = true;
                continue;
            }
            ("-delete" | "-print" | "-print0" | "-ls", _) => {
                deletes |= test.text == "-delete";
                branch.acts = true;
                continue;
            }
            ("-o" | "-or" | ",", _) => branches.push(std::mem::take(&mut branch)),
            ("-prune", _) => branch.pruned = true,
            ("-empty", _) if !negated => branch.empty = true,
            ("-name" | "-iname", Some(name)) if !negated => branch.name = Some(name.text.clone()),
            ("-path" | "-ipath" | "-wholename", Some(path))
                if !negated && branch.name.is_none() =>
            {
                branch.name = Some(last(path));
            }
            ("-fprint" | "-fprint0" | "-fprintf" | "-fls", Some(file)) => {
                reader.touch(file, Access::Write)
            }
            _ => branch.narrowed |= !among(test, BROAD),
        }
        negated = among(test, "! -not") || negated && !among(test, ") -a -and") && test.text == "(";
        tests.extend([test].into_iter().chain(value).map(|arg| arg.text.clone()));
    }
    // In `-name x -prune -o …`, the first side is what is left alone.
    branches.retain(|branch| !branch.pruned || branch.acts);
    branches.push(branch);
    if branches.len() * roots.len() > MAX_PATTERNS {
        branches = vec![Branch { narrowed: true, ..Branch::default() }];
    }
    let listed = |branch: &Branch| {
        let any = if branch.narrowed { UNKNOWN.into() } else { "*".to_owned() };
        let name = branch.name.clone().filter(|name| name != "*").unwrap_or(any);
        roots.iter().map(move |root| below(root, &name))
    };
    let found: Vec<_> = branches.iter().flat_map(listed).collect();
    reader.spend(values::size(&found));

    let is_bare = tests.len() == flags + roots.len();
    let rehearsal = if is_bare {
        deletion::rehearsal(reader, roots)
    } else {
        reader.rehearsal("find", &tests, &Stream::Empty)
    };
    if !deletes && commands.is_empty() {
        reader.rehearsed(rehearsal);
        return Stream::Names(found.into());
    }
    let only_empty = branches.iter().all(|branch| branch.empty);
    if deletes && only_empty {
        found.iter().for_each(|file| reader.touch(file, Access::Delete));
    } else if deletes {
        deletion::delete(reader, &found, Reach::Folders, rehearsal.clone());
    }
    let before = reader.reading.risks.len();
    for command in commands {
        if !(only_empty && command.first().is_some_and(|program| program.text == "rm")) {
            wrappers::for_each(reader, command, Some("{}"), &found);
        }
    }
    // The listing rehearses an `-exec rm {}`, whose targets are all below the roots.
    let roots: Vec<_> = roots.iter().map(|root| reader.place(root).path).collect();
    for risk in &mut reader.reading.risks[before..] {
        let is_root =
            |target: &_| matches!(target, super::super::Target::Path(path) if roots.contains(path));
        if risk.class == super::super::Class::BulkDelete
            && risk.rehearsal.is_none()
            && risk.targets.iter().all(is_root)
        {
            risk.rehearsal.clone_from(&rehearsal);
        }
    }
    Stream::unknown()
}

fn fd(reader: &mut Reader, call: &Call) -> Stream {
    let end = call.args.iter().position(|arg| among(arg, "-x -X --exec --exec-batch"));
    let (args, command) = call.args.split_at(end.unwrap_or(call.args.len()));
    let options = Options::parse(
        args,
        "-e -t -d -E -S --extension --type --max-depth --exclude --size --changed-before --changed-within",
    );
    let name = match (options.value("-e --extension"), options.word(0).trim_matches(['^', '$'])) {
        (Some(ending), _) => format!("*.{}", ending.text),
        (None, pattern) if worth::is_generated(pattern) => pattern.into(),
        (None, _) => UNKNOWN.into(),
    };
    let here = [Arg::new(".")];
    let roots = if options.from(1).is_empty() { &here } else { options.from(1) };
    if !reader.spend(roots.len() * name.len()) {
        return Stream::unknown();
    }
    roots.iter().for_each(|root| reader.look(root));
    let found: Vec<_> = roots.iter().map(|root| below(root, &name)).collect();
    if let [_, command @ ..] = command {
        let has_slot = command.iter().any(|arg| arg.contains("{}"));
        wrappers::for_each(reader, command, has_slot.then_some("{}"), &found);
        return Stream::unknown();
    }
    Stream::Names(found.into())
}

/// Whatever has this name, anywhere below `root`.
pub fn below(root: &Arg, name: &str) -> Arg {
    let name = if name.len() > 255 || name.contains('/') { &UNKNOWN.to_string() } else { name };
    Arg { text: format!("{}/{BELOW}/{name}", root.text), glob: true }
}
