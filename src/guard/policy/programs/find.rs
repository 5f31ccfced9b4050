//! `find` and `fd`: what they list, delete and run.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{self, ANY_DEPTH, Arg, Stream, UNKNOWN};
use super::super::{FileAccess, RiskClass, in_list, path_risk};
use super::deletion::{self, DeleteDepth};
use super::{ProgramCall, wrappers};

/// These options exclude so little that the search still counts as matching everything.
const BROAD_OPTIONS: &str = "-maxdepth -mindepth -depth -d -xdev -mount -follow -a -and -true -noleaf \
    -daystart -regextype";
const VALUE_FLAGS: &str = "-type -xtype -maxdepth -mindepth -name -iname -path -ipath -wholename \
    -regex -iregex -mtime -mmin -atime -amin -ctime -cmin -size -user -group -perm -newer \
    -newermt -inum -printf -regextype -fprint -fprint0 -fprintf -fls -samefile -links -lname";
const FD_VALUE_FLAGS: &str = "-e -t -d -E -S --extension --type --max-depth --exclude --size \
    --changed-before --changed-within";
/// Alternatives beyond this many are not told apart.
const MAX_BRANCHES: usize = 32;

/// One way for a file to pass the tests so far.
#[derive(Clone, Copy, Default, PartialEq)]
struct Branch<'a> {
    name: Option<&'a str>,
    /// Whether a test other than the name leaves out some files.
    narrowed: bool,
    /// Whether the branch matches only empty files and folders.
    empty: bool,
}

/// A pair of brackets, or the whole expression.
#[derive(Default)]
struct Group<'a> {
    /// The branches that reach the group, and therefore each side of an `-o` in it.
    entering: Vec<Branch<'a>>,
    /// The branches that pass the group's earlier alternatives.
    passed: Vec<Branch<'a>>,
    negated: bool,
}

#[derive(Default)]
struct Expression<'a> {
    /// The branches that reach an action. With no action, those that pass every test.
    matched: Vec<Branch<'a>>,
    deletes: bool,
    commands: Vec<&'a [Arg]>,
    outputs: Vec<&'a Arg>,
    /// The expression's words without the actions. These are the same for a listing and for the
    /// matching deletion.
    tests: Vec<String>,
}

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    match call.program {
        "find" | "gfind" | "bfs" => Some(find(analyser, call)),
        "fd" | "fdfind" => Some(fd(analyser, call)),
        _ => None,
    }
}

/// An argument that stands for whatever has this name, anywhere below `root`.
pub fn below(root: &Arg, name: &str) -> Arg {
    let name = if name.len() > 255 || name.contains('/') { &UNKNOWN.to_string() } else { name };
    Arg { text: format!("{}/{ANY_DEPTH}/{name}", root.text), glob: true }
}

fn find(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    let is_flag = |arg: &&Arg| in_list(arg, "-H -L -P -E -x -s -O1 -O2 -O3 --");
    let (flags, args) = call.args.split_at(call.args.iter().take_while(is_flag).count());
    let count = args.iter().take_while(|arg| !arg.starts_with('-') && !in_list(arg, "( !")).count();
    let here = [Arg::new(".")];
    let roots = if count == 0 { &here } else { &args[..count] };
    let Expression { matched, deletes, commands, outputs, tests } = expression(&args[count..]);
    roots.iter().for_each(|root| analyser.list_names(root));
    // With these options, the name patterns say too little about which files are reached.
    if call
        .args
        .iter()
        .any(|arg| in_list(arg, "-L -H -follow -path -ipath -wholename -execdir -okdir"))
        && (deletes || !commands.is_empty())
    {
        analyser.changes.assume_any();
    }
    outputs.iter().for_each(|file| analyser.overwrite(file));
    if !analyser.spend(matched.len() * (values::size(roots) + 256 * roots.len())) {
        return Stream::unknown();
    }
    let listed = |branch: &Branch| {
        let any = if branch.narrowed { UNKNOWN.into() } else { "*".to_owned() };
        let name = branch.name.filter(|name| *name != "*").map_or(any, str::to_owned);
        roots.iter().map(move |root| below(root, &name))
    };
    let found: Vec<_> = matched.iter().flat_map(listed).collect();
    let dry_run_key = if tests.is_empty() && flags.is_empty() {
        deletion::dry_run_key(analyser, roots)
    } else {
        let start = flags.iter().chain(roots).map(|arg| arg.text.clone());
        analyser.dry_run_key("find", &start.chain(tests).collect::<Vec<_>>(), &Stream::Empty)
    };
    if !deletes && commands.is_empty() {
        analyser.record_dry_run(dry_run_key);
        return Stream::Names(found.into());
    }
    let only_empty = matched.iter().all(|branch| branch.empty);
    if deletes && only_empty {
        found.iter().for_each(|file| analyser.use_file(file, FileAccess::Delete));
    } else if deletes {
        deletion::delete(analyser, &found, DeleteDepth::Folders, dry_run_key.clone());
    }
    let mut output = Stream::unknown();
    for command in commands {
        let operands = ParsedOptions::parse(command, "").operands;
        let only_removes = operands.iter().map(|word| &word.text).eq(["rm", "{}"]);
        if only_removes && only_empty {
            found.iter().for_each(|file| analyser.use_file(file, FileAccess::Delete));
            continue;
        }
        let before = analyser.analysis.risks.len();
        let printed = wrappers::for_each(analyser, command, Some("{}"), &found);
        output = analyser.secret_in(&printed).map_or(output, Stream::Secret);
        for risk in &mut analyser.analysis.risks[before..] {
            if only_removes && risk.class == RiskClass::BulkDelete {
                risk.dry_run_key.clone_from(&dry_run_key);
            }
        }
    }
    output
}

fn expression(mut rest: &[Arg]) -> Expression<'_> {
    let mut expression = Expression::default();
    let mut current = vec![Branch::default()];
    let mut group = Group { entering: current.clone(), ..Group::default() };
    let mut outer = Vec::new();
    let mut negated = false;
    let mut has_action = false;
    let mut pruned = false;
    while let [test, after @ ..] = rest {
        let value = after.first().filter(|_| in_list(test, VALUE_FLAGS));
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
                    let end = rest.iter().position(|arg| in_list(arg, "; +")).unwrap_or(rest.len());
                    expression.commands.push(&rest[..end]);
                    rest = rest.get(end + 1..).unwrap_or_default();
                }
                expression.deletes |= action == "-delete";
                merge(&mut expression.matched, &current);
                has_action = true;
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
                // In `-name x -prune -o …`, the first side is what is excluded.
                if !std::mem::take(&mut pruned) || !outer.is_empty() {
                    merge(&mut group.passed, &current);
                }
                current.clone_from(&group.entering);
            }
            ("-prune", _) => pruned = true,
            ("-empty", _) if !inverted => each(&|branch| branch.empty = true),
            ("-type", Some(kind)) if in_list(kind, "f d") => {}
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
            (test, _) if in_list(test, BROAD_OPTIONS) => {}
            _ => each(&|branch| branch.narrowed = true),
        }
        negated = in_list(test, "! -not");
        // A test after an action does not limit that action, so this must get a different dry-run
        // key.
        if has_action {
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
    if !has_action {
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

fn fd(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    let end = call.args.iter().position(|arg| in_list(arg, "-x -X --exec --exec-batch"));
    let (args, command) = call.args.split_at(end.unwrap_or(call.args.len()));
    let options = ParsedOptions::parse(args, FD_VALUE_FLAGS);
    let endings: Vec<_> = options.values("-e --extension").collect();
    let name = match (&endings[..], options.word(0).trim_matches(['^', '$'])) {
        ([ending], _) => format!("*.{}", ending.text),
        ([], pattern) if path_risk::is_generated(pattern) => pattern.into(),
        _ => UNKNOWN.into(),
    };
    let here = [Arg::new(".")];
    let roots = if options.from(1).is_empty() { &here } else { options.from(1) };
    roots.iter().for_each(|root| analyser.list_names(root));
    let found: Vec<_> = roots.iter().map(|root| below(root, &name)).collect();
    if let [_, command @ ..] = command {
        let has_slot = command.iter().any(|arg| arg.contains("{}"));
        wrappers::for_each(analyser, command, has_slot.then_some("{}"), &found);
        return Stream::unknown();
    }
    Stream::Names(found.into())
}
