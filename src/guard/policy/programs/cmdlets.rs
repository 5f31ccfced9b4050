//! PowerShell's cmdlets for files and text. Most are judged as the POSIX command that does the same.

use super::super::analyser::Analyser;
use super::super::values::{self, ANY_DEPTH, Arg, Stream, UNKNOWN};
use super::super::{FileAccess, RiskClass, in_list, powershell};
use super::deletion::{self, DeleteDepth};
use super::{ProgramCall, find, known_output, report_change, run, windows};

const CMDLETS: &str = "remove-item get-childitem get-item get-content set-content add-content \
    clear-content out-file tee-object copy-item move-item rename-item new-item set-location \
    push-location pop-location get-location join-path resolve-path select-string start-process \
    invoke-expression write-output write-host where-object select-object sort-object";
/// The parameters that take no value. Any parameter may be given by a prefix of its name, and the
/// first match counts.
const SWITCHES: &str = "recurse force wait whatif confirm append file directory quiet notmatch \
    simplematch";
const VALUE_PARAMETERS: &str = "path literalpath lp pspath filepath filter include exclude \
    destination newname name value itemtype type encoding pattern context totalcount head first tail \
    last skip depth argumentlist args workingdirectory childpath command inputobject object width \
    erroraction ea errorvariable warningaction outvariable foregroundcolor backgroundcolor credential \
    attributes delimiter verb windowstyle property expandproperty";
const PATH_PARAMETERS: &str = "path literalpath lp pspath filepath";

#[derive(Default)]
struct Parameters {
    /// The given parameters, each with its full name, which is empty for a positional one. A switch
    /// has no values.
    given: Vec<(&'static str, Vec<Arg>)>,
}

/// Whether the program gets the commas between the items of a list as arguments.
pub fn takes_lists(program: &str) -> bool {
    in_list(program, CMDLETS)
}

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let mut given = takes_lists(call.program).then(|| Parameters::parse(call.args))?;
    if given.has("whatif") {
        return Some(Stream::unknown());
    }
    let run_as_posix = |analyser: &mut Analyser, command: &str, args: &[Arg]| {
        let words = Vec::from_iter(command.split(' ').map(Arg::new).chain(args.iter().cloned()));
        run(analyser, &words, call.input, call.stdout_file)
    };
    let patterns = if call.program == "select-string" { given.take("pattern") } else { Vec::new() };
    let named = given.take(PATH_PARAMETERS);
    let mut paths = Vec::from_iter(named.iter().map(|path| as_path(analyser, path)));
    if let (true, Stream::Names(names)) = (paths.is_empty(), call.input) {
        paths = names.to_vec();
    }
    let variable = named.first().and_then(|path| on_drive(path, "env:"));
    Some(match call.program {
        "get-childitem" | "get-item" | "get-content" if let Some(name) = variable => {
            let all = run(analyser, &[Arg::new("env")], &Stream::Empty, None);
            let pattern =
                format!("^{}=", if name.is_empty() { "*" } else { name }.replace('*', "[^=]*"));
            run(analyser, &["grep", "-i", "-e", &pattern].map(Arg::new), &all, None)
        }
        "remove-item" => {
            // Outside Windows, an alias such as `rm` is a real program, which takes all its
            // operands as paths.
            paths.extend(given.values("").iter().map(|path| as_path(analyser, path)));
            if paths.is_empty() {
                paths = call.input.lines().iter().map(|path| as_path(analyser, path)).collect();
            }
            remove(analyser, &given, paths);
            Stream::Empty
        }
        "get-childitem" => Stream::Names(listed(analyser, &given, paths).into()),
        "get-item" | "resolve-path" => Stream::Names(paths.into()),
        "get-content" => run_as_posix(analyser, "cat --", &paths),
        "select-string" => {
            let mut command =
                String::from(if given.has("simplematch") { "grep -iF" } else { "grep -iE" });
            for (name, flag) in [("quiet", " -q"), ("notmatch", " -v"), ("context", " -C1")] {
                command += if given.has(name) { flag } else { "" };
            }
            let mut args =
                Vec::from_iter(patterns.into_iter().flat_map(|text| [Arg::new("-e"), text]));
            for path in paths {
                match path.split_once(&format!("/{ANY_DEPTH}/")) {
                    Some((folder, name)) => {
                        args.extend(["-r", "--include", name, folder].map(Arg::new))
                    }
                    None => args.push(path),
                }
            }
            run_as_posix(analyser, &command, &args)
        }
        "new-item"
            if given.values("itemtype type").iter().any(|kind| kind.starts_with(['d', 'D'])) =>
        {
            run_as_posix(analyser, "mkdir --", &paths)
        }
        "new-item" if !given.has("force value") || given.has("name") => {
            run_as_posix(analyser, "touch --", &paths)
        }
        "set-content" | "add-content" | "clear-content" | "out-file" | "tee-object"
        | "new-item" => {
            let lines = Vec::from_iter(
                given.take("value inputobject").into_iter().map(|line| line.text + "\n"),
            );
            let content =
                if lines.is_empty() { call.input.clone() } else { Stream::text(lines.concat()) };
            let appends = call.program == "add-content" || given.has("append");
            let access = if appends { FileAccess::Append } else { FileAccess::Write };
            paths.iter().for_each(|path| analyser.write(path, access, &content));
            if call.program == "tee-object" { content } else { Stream::Empty }
        }
        "copy-item" | "move-item" | "rename-item" => {
            // With paths from the pipeline, the first positional parameter is the destination.
            let mut destination = given.take("destination newname").pop();
            if let (None, Stream::Names(names)) = (&destination, call.input) {
                (destination, paths) = (named.first().cloned(), names.to_vec());
            }
            let mut destination = as_path(analyser, &destination.unwrap_or(Arg::new(".")));
            if let ("rename-item", Some((folder, _))) =
                (call.program, paths.first()?.rsplit_once('/'))
            {
                destination.text = format!("{folder}/{}", destination.text);
            }
            paths.push(destination);
            run_as_posix(
                analyser,
                if call.program == "copy-item" { "cp -r --" } else { "mv --" },
                &paths,
            )
        }
        "set-location" => run_as_posix(analyser, "cd", &paths),
        "push-location" => run_as_posix(analyser, "pushd", &paths),
        "pop-location" => run_as_posix(analyser, "popd", &[]),
        "get-location" => run_as_posix(analyser, "pwd", &[]),
        "join-path" => {
            let parts = paths.into_iter().chain(given.values("childpath")).chain(given.values(""));
            Stream::text(Vec::from_iter(parts.map(|part| part.text)).join("/"))
        }
        "write-output" | "write-host" => {
            match [named, given.values(""), given.values("inputobject object")].concat() {
                words if words.is_empty() => call.input.clone(),
                words => Stream::text(values::joined(&words) + "\n"),
            }
        }
        "start-process" => {
            let line = values::joined(&given.take("argumentlist args"));
            let args = shlex::split(&line.replace('\\', "/")).unwrap_or(vec![UNKNOWN.into()]);
            paths.extend(args.into_iter().map(Arg::new));
            analyser.changes.assume_any();
            analyser.in_subshell(|analyser| {
                given.values("workingdirectory").iter().for_each(|folder| analyser.enter(folder));
                run(analyser, &paths, &Stream::Empty, None)
            })
        }
        "invoke-expression" => match [named, given.values("command")].concat().first() {
            Some(text) => powershell::run(analyser, text),
            None => windows::follow_powershell(analyser, call.input),
        },
        _ => known_output::filtered(call.input, &[]),
    })
}

fn remove(analyser: &mut Analyser, given: &Parameters, mut paths: Vec<Arg>) {
    let is_on =
        |path: &Arg, drives: &str| drives.split(' ').any(|drive| on_drive(path, drive).is_some());
    if paths.iter().any(|path| is_on(path, "hklm: hkcu: registry:: cert:")) {
        report_change(
            analyser,
            RiskClass::InfraMutation,
            "Remove-Item".into(),
            "the registry".into(),
        );
    }
    paths.retain(|path| {
        !is_on(path, "hklm: hkcu: registry:: cert: env: variable: alias: function:")
    });
    let depth = if given.has("recurse") { DeleteDepth::Folders } else { DeleteDepth::Files };
    if given.has("filter include") {
        paths = listed(analyser, given, paths);
    }
    deletion::delete(analyser, &paths, depth, None);
}

/// What `Get-ChildItem` lists.
fn listed(analyser: &mut Analyser, given: &Parameters, mut roots: Vec<Arg>) -> Vec<Arg> {
    if roots.is_empty() {
        roots.push(Arg::new("."));
    }
    let filters = [given.values("filter include"), given.values("")].concat();
    let mut found = Vec::new();
    for root in roots {
        analyser.list_names(&root);
        let (folder, name) = match root.rsplit_once('/').unwrap_or((".", &root)) {
            (folder, name) if name.contains(['*', '?']) => (root.with(folder), name),
            _ => (root.clone(), "*"),
        };
        let is_file = analyser
            .locate(&root)
            .exact_path()
            .is_some_and(|path| analyser.context.on_host(&path).is_file());
        let names = if filters.is_empty() { &[Arg::new(name)] } else { &filters[..] };
        if !analyser.spend(names.len() * values::size(std::slice::from_ref(&root))) {
            break;
        }
        found.extend(names.iter().map(|name| match given.has("recurse depth") {
            _ if is_file => root.clone(),
            true => find::below(&folder, name),
            false => Arg { text: format!("{}/{}", folder.text, name.text), glob: true },
        }));
    }
    found
}

/// The argument as a path. Cmdlets expand `~` and wildcards themselves, even in quotes.
fn as_path(analyser: &Analyser, arg: &Arg) -> Arg {
    let mut path = windows::path(arg);
    if path.text == "~" || path.starts_with("~/") {
        path.text.replace_range(..1, &drawbridge_platform::links::slashed(analyser.context.home));
    }
    path
}

/// The rest of a path on one of PowerShell's own drives, such as `env:`.
fn on_drive<'p>(path: &'p str, drive: &str) -> Option<&'p str> {
    let (start, rest) = path.split_at_checked(drive.len())?;
    start.eq_ignore_ascii_case(drive).then(|| rest.trim_start_matches(['/', '\\']))
}

impl Parameters {
    fn parse(args: &[Arg]) -> Self {
        let mut given = Vec::<(&'static str, Vec<Arg>)>::new();
        let mut wants_value = false;
        for arg in args {
            let flag = arg.strip_prefix('-').filter(|name| name.starts_with(char::is_alphabetic));
            match (flag, given.last_mut()) {
                (_, Some((_, values))) if std::mem::take(&mut wants_value) => {
                    values.push(arg.clone())
                }
                _ if arg.text == "," => wants_value = true,
                (None, _) => given.push(("", vec![arg.clone()])),
                (Some(flag), _) => {
                    let (name, value) = flag.split_once(':').unwrap_or((flag, ""));
                    let name = name.to_lowercase();
                    let find =
                        |names: &'static str| names.split(' ').find(|full| full.starts_with(&name));
                    // `rf` and `fr` are flags of the program `rm`, which is not an alias outside
                    // Windows.
                    let is_recursive = in_list(&name, "s rf fr");
                    if let Some(switch) = find(SWITCHES).or(is_recursive.then_some("recurse")) {
                        // An unknown value counts in the way that is riskier.
                        let is_on = value.is_empty()
                            || value == "true"
                            || switch != "whatif" && value != "false";
                        given.extend(is_on.then_some((switch, Vec::new())));
                    } else if let Some(parameter) = find(VALUE_PARAMETERS) {
                        wants_value = value.is_empty();
                        given.push((
                            parameter,
                            Vec::from_iter((!wants_value).then(|| arg.with(value))),
                        ));
                    }
                }
            }
        }
        Self { given }
    }

    fn has(&self, names: &str) -> bool {
        self.given.iter().any(|(name, _)| in_list(name, names))
    }

    /// Returns the values of these parameters or, if no name is given, of the remaining positional
    /// ones.
    fn values(&self, names: &str) -> Vec<Arg> {
        let wanted = self.given.iter().filter(|(name, _)| *name == names || in_list(name, names));
        wanted.flat_map(|(_, values)| values.clone()).collect()
    }

    /// The values of a parameter that may be given by its name, or else by its position.
    fn take(&mut self, names: &str) -> Vec<Arg> {
        let position = self.given.iter().position(|(name, _)| name.is_empty());
        match position.filter(|_| !self.has(names)) {
            Some(position) => self.given.remove(position).1,
            None => self.values(names),
        }
    }
}
