//! `find` and `fd`: what they list, delete and run.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{self, Arg, BELOW, Stream, UNKNOWN};
use super::super::{Access, Class, among, worth};
use super::deletion::{self, Reach};
use super::{Call, wrappers};

/// They leave out too little to make "everything" anything less.
const BROAD: &str = "-maxdepth -mindepth -depth -d -xdev -mount -follow -a -and -true -noleaf \
    -daystart -regextype";
const VALUED: &str = "-type -xtype -maxdepth -mindepth -name -iname -path -ipath -wholename -regex \
    -iregex -mtime -mmin -atime -amin -ctime -cmin -size -user -group -perm -newer -newermt -inum \
    -printf -regextype -fprint -fprint0 -fprintf -fls -samefile -links -lname";
const FD_VALUED: &str = "-e -t -d -E -S --extension --type --max-depth --exclude --size \
    --changed-before --changed-within";
/// Alternatives beyond this many are not told apart.
const MAX_BRANCHES: usize = 32;

/// One way for a file to pass the tests so far.
#[derive(Clone, Copy, Default, PartialEq)]
struct Branch<'a> {
    name: Option<&'a str>,
    narrowed: bool,
    /// It matches only what holds nothing.
    empty: bool,
}

/// A pair of brackets, or the whole expression.
#[derive(Default)]
struct Group<'a> {
    /// What reaches the group, and so each side of an `-o` in it.
    entering: Vec<Branch<'a>>,
    passed: Vec<Branch<'a>>,
    negated: bool,
}

#[derive(Default)]
struct Expression<'a> {
    /// What reaches an action, or else passes every test.
    matched: Vec<Branch<'a>>,
    deletes: bool,
    commands: Vec<&'a [Arg]>,
    outputs: Vec<&'a Arg>,
    /// Its words without the actions, which a listing and a deletion share.
    tests: Vec<String>,
}

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    match call.program {
        "find" | "gfind" | "bfs" => Some(find(reader, call)),
        "fd" | "fdfind" => Some(fd(reader, call)),
        _ => None,
    }
}

/// Whatever has this name, anywhere below `root`.
pub fn below(root: &Arg, name: &str) -> Arg {
    let name = if name.len() > 255 || name.contains('/') { &UNKNOWN.to_string() } else { name };
    Arg { text: format!("{}/{BELOW}/{name}", root.text), glob: true }
}

fn find(reader: &mut Reader, call: &Call) -> Stream {
    let is_flag = |arg: &&Arg| among(arg, "-H -L -P -E -x -s -O1 -O2 -O3 --");
    let (flags, args) = call.args.split_at(call.args.iter().take_while(is_flag).count());
    let count = args.iter().take_while(|arg| !arg.starts_with('-') && !among(arg, "( !")).count();
    let here = [Arg::new(".")];
    let roots = if count == 0 { &here } else { &args[..count] };
    let Expression { matched, deletes, commands, outputs, tests } = expression(&args[count..]);
    roots.iter().for_each(|root| reader.look(root));
    outputs.iter().for_each(|file| reader.touch(file, Access::Write));
    if !reader.spend(matched.len() * (values::size(roots) + 256 * roots.len())) {
        return Stream::unknown();
    }
    let listed = |branch: &Branch| {
        let any = if branch.narrowed { UNKNOWN.into() } else { "*".to_owned() };
        let name = branch.name.filter(|name| *name != "*").map_or(any, str::to_owned);
        roots.iter().map(move |root| below(root, &name))
    };
    let found: Vec<_> = matched.iter().flat_map(listed).collect();
    let rehearsal = if tests.is_empty() && flags.is_empty() {
        deletion::rehearsal(reader, roots)
    } else {
        let start = flags.iter().chain(roots).map(|arg| arg.text.clone());
        reader.rehearsal("find", &start.chain(tests).collect::<Vec<_>>(), &Stream::Empty)
    };
    if !deletes && commands.is_empty() {
        reader.rehearsed(rehearsal);
        return Stream::Names(found.into());
    }
    let only_empty = matched.iter().all(|branch| branch.empty);
    if deletes && only_empty {
        found.iter().for_each(|file| reader.touch(file, Access::Delete));
    } else if deletes {
        deletion::delete(reader, &found, Reach::Folders, rehearsal.clone());
    }
    for command in commands {
        let operands = Options::parse(command, "").operands;
        let only_removes = operands.iter().map(|word| &word.text).eq(["rm", "{}"]);
        if only_removes && only_empty {
            found.iter().for_each(|file| reader.touch(file, Access::Delete));
            continue;
        }
        let before = reader.reading.risks.len();
        wrappers::for_each(reader, command, Some("{}"), &found);
        for risk in &mut reader.reading.risks[before..] {
            if only_removes && risk.class == Class::BulkDelete {
                risk.rehearsal.clone_from(&rehearsal);
            }
        }
    }
    Stream::unknown()
}

fn expression(mut rest: &[Arg]) -> Expression<'_> {
    let mut expression = Expression::default();
    let mut current = vec![Branch::default()];
    let mut group = Group { entering: current.clone(), ..Group::default() };
    let (mut outer, mut negated, mut acted, mut pruned) = (Vec::new(), false, false, false);
    while let [test, after @ ..] = rest {
        let value = after.first().filter(|_| among(test, VALUED));
        rest = &after[usize::from(value.is_some())..];
        let inverted = negated || group.negated;
        let mut each = |change: &dyn Fn(&mut Branch)| current.iter_mut().for_each(change);
        match (test.text.as_str(), value) {
            (
                action @ ("-exec" | "-execdir" | "-ok" | "-okdir" | "-delete" | "-print"
                | "-print0" | "-ls"),
                _,
            ) => {
                if action.starts_with("-e") || action.starts_with("-o") {
                    let end = rest.iter().position(|arg| among(arg, "; +")).unwrap_or(rest.len());
                    expression.commands.push(&rest[..end]);
                    rest = rest.get(end + 1..).unwrap_or_default();
                }
                expression.deletes |= action == "-delete";
                merge(&mut expression.matched, &current);
                acted = true;
                continue;
            }
            ("(", _) => {
                let inner =
                    Group { entering: current.clone(), passed: Vec::new(), negated: inverted };
                outer.push(std::mem::replace(&mut group, inner));
            }
            (")", _) => {
                merge(&mut current, &group.passed);
                group = outer.pop().unwrap_or(group);
            }
            ("-o" | "-or" | ",", _) => {
                // In `-name x -prune -o …`, the first side is what is left alone.
                if !std::mem::take(&mut pruned) || !outer.is_empty() {
                    merge(&mut group.passed, &current);
                }
                current.clone_from(&group.entering);
            }
            ("-prune", _) => pruned = true,
            ("-empty", _) if !inverted => each(&|branch| branch.empty = true),
            ("-type", Some(kind)) if among(kind, "f d") => {}
            ("-name" | "-iname", Some(name)) if !inverted => {
                current.iter_mut().for_each(|branch| branch.name = Some(name));
            }
            ("-path" | "-ipath" | "-wholename", Some(path)) if !inverted => {
                let last = path.rsplit('/').find(|part| *part != "*");
                current.iter_mut().for_each(|branch| branch.name = branch.name.or(last));
            }
            ("-fprint" | "-fprint0" | "-fprintf" | "-fls", Some(file)) => {
                expression.outputs.push(file)
            }
            (test, _) if among(test, BROAD) => {}
            _ => each(&|branch| branch.narrowed = true),
        }
        negated = among(test, "! -not");
        // A test after an action does not hold it back, so that is another command.
        if acted {
            expression.tests.push(
                if expression.deletes || !expression.commands.is_empty() {
                    "-delete"
                } else {
                    "-print"
                }
                .into(),
            );
        }
        expression.tests.extend([test].into_iter().chain(value).map(|arg| arg.text.clone()));
    }
    if !acted {
        merge(&mut current, &group.passed);
        expression.matched = current;
    }
    expression
}

fn merge<'a>(branches: &mut Vec<Branch<'a>>, more: &[Branch<'a>]) {
    for branch in more {
        if !branches.contains(branch) {
            branches.push(*branch);
        }
    }
    if branches.len() > MAX_BRANCHES {
        *branches = vec![Branch { narrowed: true, ..Branch::default() }];
    }
}

fn fd(reader: &mut Reader, call: &Call) -> Stream {
    let end = call.args.iter().position(|arg| among(arg, "-x -X --exec --exec-batch"));
    let (args, command) = call.args.split_at(end.unwrap_or(call.args.len()));
    let options = Options::parse(args, FD_VALUED);
    let endings: Vec<_> = options.values("-e --extension").collect();
    let name = match (&endings[..], options.word(0).trim_matches(['^', '$'])) {
        ([ending], _) => format!("*.{}", ending.text),
        ([], pattern) if worth::is_generated(pattern) => pattern.into(),
        _ => UNKNOWN.into(),
    };
    let here = [Arg::new(".")];
    let roots = if options.from(1).is_empty() { &here } else { options.from(1) };
    roots.iter().for_each(|root| reader.look(root));
    let found: Vec<_> = roots.iter().map(|root| below(root, &name)).collect();
    if let [_, command @ ..] = command {
        let has_slot = command.iter().any(|arg| arg.contains("{}"));
        wrappers::for_each(reader, command, has_slot.then_some("{}"), &found);
        return Stream::unknown();
    }
    Stream::Names(found.into())
}
