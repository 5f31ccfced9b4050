//! Works out whether a secret is still in a program's output. The common filters are applied to the
//! real text. Where a filter's effect is not understood, all of the text is taken to be printed.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use fancy_regex::Regex;
use serde_json::Value;

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::secrets::{self, FileKind, SecretText};
use super::super::values::{self, Arg, Stream};
use super::super::{Location, globs, in_list, path_risk};
use super::files::SEARCH_VALUE_FLAGS;
use super::{ProgramCall, table};

const SEARCHERS: &str = "grep egrep fgrep zgrep rg ag ack";
/// The most entries, nearest to the top first, that are looked at for a recursive search.
const MAX_SEARCHED: usize = 2_000;

/// The output of a command that lists the environment, if it has a secret.
pub fn environment(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let is_bare = || call.args.iter().all(|arg| in_list(arg, "-p -x -px -xp -0 --null"));
    let names: Vec<_> = call.args.iter().filter(|arg| !arg.starts_with('-')).collect();
    let secret = match call.program {
        "printenv" if !names.is_empty() => names.iter().fold(None, |before, name| {
            SecretText::joined(before, analyser.secret_in_environment(Some(name)))
        }),
        "set" if call.args.is_empty() => analyser.secret_in_environment(None),
        "env" | "printenv" | "export" | "declare" | "typeset" if is_bare() => {
            analyser.secret_in_environment(None)
        }
        _ => None,
    };
    secret.map(Stream::Secret)
}

/// The program's output, marked if it has a secret.
pub fn with_secrets(analyser: &mut Analyser, call: &ProgramCall, output: Stream) -> Stream {
    if table::matches(analyser, call, call.row.prints_secret) {
        let description = "It prints a secret. Pass it to the program that needs it instead, as in \
            `TOKEN=$(…) program`.";
        return Stream::Secret(analyser.unknown_secret(description.into()));
    }
    if table::matches(analyser, call, call.row.prints_arguments)
        && let Some(secret) = analyser.secret_in(&Stream::text(values::joined(call.args)))
    {
        return Stream::Secret(secret);
    }
    // Compose fills in the values from this file.
    if table::matches(analyser, call, call.row.prints_env_file) {
        return analyser.secret_in_files(&[Arg::new(".env")]).map_or(output, Stream::Secret);
    }
    if !call.row.prints || matches!(output, Stream::Names(_) | Stream::Text(_)) {
        return output;
    }
    let piped = call.input.sources();
    let files =
        Vec::from_iter(output.sources().iter().filter(|file| !piped.contains(file)).cloned());
    let mut secret = analyser.secret_in(&output).or_else(|| match files.is_empty() {
        true => analyser.secret_in(call.input),
        false => analyser.secret_in_files(&files),
    });
    if files.iter().any(|file| file.starts_with("/proc/") && file.ends_with("/environ")) {
        secret = secret.or_else(|| analyser.secret_in_environment(None));
    }
    if in_list(call.program, SEARCHERS) {
        secret = SecretText::joined(secret, in_searched_folders(analyser, call, &files));
    }
    secret.and_then(|secret| printed_part(call, secret)).map_or(output, Stream::Secret)
}

/// What the program prints of a secret that it reads.
pub fn printed_part(call: &ProgramCall, secret: Rc<SecretText>) -> Option<Rc<SecretText>> {
    match filtered(call, &secret.text) {
        _ if shows_no_values(call) => None,
        Some(text) if text.is_empty() && !secret.text.is_empty() => None,
        Some(text) => secret.with_text(text),
        None => Some(secret),
    }
}

/// Whether the program prints only names, counts or nothing, whatever it reads.
fn shows_no_values(call: &ProgramCall) -> bool {
    if in_list(call.program, SEARCHERS) {
        let options = ParsedOptions::parse(call.args, SEARCH_VALUE_FLAGS);
        return options.has("-q -c -l --quiet --silent --count --files-with-matches");
    }
    in_list(call.program, "jq yq") && {
        let options = ParsedOptions::parse(call.args, "");
        let filter = options.word(0);
        let last = filter.rsplit('|').next().unwrap_or(filter).trim().trim_end_matches("[]");
        (in_list(last, "keys keys_unsorted length type paths") || last.starts_with("has("))
            && !filter.contains(',')
            && values::is_known(filter)
    }
}

/// What the program prints of this text, or `None` if that is not known.
fn filtered(call: &ProgramCall, text: &str) -> Option<String> {
    let options = match call.program {
        _ if !call.args.iter().all(Arg::is_known) => return None,
        "sed" | "gsed" => ParsedOptions::parse(call.args, "-e --expression"),
        "awk" | "gawk" | "mawk" => ParsedOptions::parse(call.args, "-F"),
        program if in_list(program, SEARCHERS) => {
            ParsedOptions::parse(call.args, SEARCH_VALUE_FLAGS)
        }
        _ => ParsedOptions::parse(call.args, call.row.value_flags),
    };
    match call.program {
        program if in_list(program, SEARCHERS) => search(program, &options, text),
        "cut" => cut(&options, text),
        "sed" | "gsed" => sed(&options, text),
        "awk" | "gawk" | "mawk" => awk(&options, text),
        "jq" | "yq" => jq(options.word(0), text),
        "head" => head(call.args, &options, text),
        "diff" => options.has("-q --brief").then(String::new),
        _ => None,
    }
}

fn search(program: &str, options: &ParsedOptions, text: &str) -> Option<String> {
    let inverts = options.has("-v --invert-match");
    if options.has("-f --file --passthru") || inverts && options.has("-w -x") {
        return None;
    }
    let given: Vec<_> = options.values("-e --regexp").collect();
    let patterns = if given.is_empty() { vec![options.operands.first()?] } else { given };
    let is_basic =
        in_list(program, "grep zgrep") && !options.has("-E -P --extended-regexp --perl-regexp");
    let translated = patterns.iter().map(|pattern| match is_basic {
        _ if program == "fgrep" || options.has("-F --fixed-strings") => {
            regex_syntax::escape(pattern)
        }
        true => from_basic(pattern),
        false => pattern.text.clone(),
    });
    let ignores_case = options.has("-i -S --ignore-case --smart-case") || program == "ag";
    let flags = if ignores_case { "(?i)" } else { "" };
    let regex = Regex::new(&(flags.to_owned() + &Vec::from_iter(translated).join("|"))).ok()?;
    let mut kept = Vec::new();
    for line in text.lines() {
        if options.has("-o --only-matching") {
            for found in regex.find_iter(line) {
                kept.push(found.ok()?.as_str());
            }
        } else if regex.is_match(line).ok()? != inverts {
            kept.push(line);
        }
    }
    let has_context = options.has("-A -B -C --context --after-context --before-context");
    (kept.is_empty() || !has_context).then(|| kept.join("\n"))
}

/// Translates a basic regular expression, in which `|(){}+?` need a backslash to have their
/// meaning, to an extended one.
fn from_basic(pattern: &str) -> String {
    let mut characters = pattern.chars();
    let mut extended = String::new();
    while let Some(character) = characters.next() {
        let is_escaped = character == '\\';
        let character = if is_escaped { characters.next().unwrap_or('\\') } else { character };
        extended.extend((is_escaped != "|(){}+?".contains(character)).then_some('\\'));
        extended.push(character);
    }
    extended
}

fn cut(options: &ParsedOptions, text: &str) -> Option<String> {
    let list = options.value("-f -c -b --fields").filter(|_| !options.has("--complement"))?;
    let last: usize =
        list.strip_prefix("1-").or(list.strip_prefix('-')).unwrap_or(list).parse().ok()?;
    let delimiter = options.value("-d --delimiter").map_or("\t", |delimiter| delimiter);
    let lines = text.lines().filter(|line| !options.has("-s") || line.contains(delimiter));
    let start = |line: &str| match options.has("-f --fields") {
        true => Vec::from_iter(line.split(delimiter).take(last)).join(delimiter),
        false => line.chars().take(last).collect(),
    };
    Some(Vec::from_iter(lines.map(start)).join("\n"))
}

fn head(args: &[Arg], options: &ParsedOptions, text: &str) -> Option<String> {
    if let Some(bytes) = options.value("-c --bytes") {
        return Some(text[..text.floor_char_boundary(bytes.parse().ok()?)].into());
    }
    let short = args.first().and_then(|first| first.strip_prefix('-'));
    let lines = options.value("-n --lines").map(|lines| &**lines).or(short).unwrap_or("10");
    // With several files, the program prints the start of each.
    let lines = lines.parse().ok().filter(|_| {
        options.operands.iter().filter(|file| file.is_many()).count() == 0
            && options.operands.len() <= 1
    })?;
    Some(Vec::from_iter(text.lines().take(lines)).join("\n"))
}

/// Applies a sed script that is a list of substitutions. Commands that delete lines are skipped.
fn sed(options: &ParsedOptions, text: &str) -> Option<String> {
    let given: Vec<_> = options.values("-e --expression").collect();
    let scripts = if given.is_empty() { vec![options.operands.first()?] } else { given };
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for command in scripts.iter().flat_map(|script| script.split(';')).map(str::trim) {
        if command.starts_with('/') && command.ends_with("/d") {
            continue;
        }
        let rest = command.strip_prefix('s')?;
        let parts: Vec<_> = rest.split(rest.chars().next()?).collect();
        let ["", pattern, replacement, flags] = parts[..] else { return None };
        let pattern = if options.has("-E -r") { pattern.into() } else { from_basic(pattern) };
        let regex = Regex::new(&format!(
            "{}{pattern}",
            if flags.contains(['i', 'I']) { "(?i)" } else { "" }
        ))
        .ok()?;
        let replacement = (1..=9).fold(replacement.replace('&', "${0}"), |text, group| {
            text.replace(&format!("\\{group}"), &format!("${{{group}}}"))
        });
        for line in &mut lines {
            let limit = usize::from(!flags.contains('g'));
            *line = regex.try_replacen(line, limit, replacement.as_str()).ok()?.into_owned();
            if line.len() > 2 * text.len() {
                return None;
            }
        }
    }
    Some(lines.join("\n"))
}

/// Applies an awk program that prints only each line's first field.
fn awk(options: &ParsedOptions, text: &str) -> Option<String> {
    let script = options.word(0).replace(' ', "");
    let prints = script.split("print").skip(1).map(|rest| rest.split([';', '}']).next());
    let is_first_field = |printed: Option<&str>| {
        let printed = printed.unwrap_or_default().replace("length($2)", "");
        printed.contains("$1") && printed.matches('$').count() == printed.matches("$1").count()
    };
    let delimiter = options
        .value("-F")
        .filter(|_| script.contains("print") && prints.clone().all(is_first_field))?;
    Some(Vec::from_iter(text.lines().filter_map(|line| line.split(&**delimiter).next())).join("\n"))
}

/// Applies a jq filter that is a path, such as `.user.name`.
fn jq(filter: &str, text: &str) -> Option<String> {
    let keys = filter.strip_prefix('.').filter(|keys| {
        keys.chars().all(|character| character.is_alphanumeric() || "._".contains(character))
    })?;
    let json: Value = serde_json::from_str(text).ok()?;
    let keys = keys.split('.').filter(|key| !key.is_empty());
    Some(keys.fold(&json, |value, key| &value[key]).to_string())
}

/// The credentials, and the files with names such as `.env`, that a recursive search would reach.
fn in_searched_folders(
    analyser: &mut Analyser,
    call: &ProgramCall,
    operands: &[Arg],
) -> Option<Rc<SecretText>> {
    let options = ParsedOptions::parse(call.args, SEARCH_VALUE_FLAGS);
    let is_grep = call.program.ends_with("grep");
    let is_piped = operands.is_empty() && !matches!(call.input, Stream::Empty);
    if is_grep && !options.has("-r -R --recursive") || is_piped || options.has("-t --type") {
        return None;
    }
    let globs: Vec<_> = options.values("--include -g --glob --iglob").collect();
    let includes =
        Vec::from_iter(globs.iter().filter(|glob| !glob.starts_with('!')).map(|glob| &***glob));
    let excludes = globs.iter().filter_map(|glob| glob.strip_prefix('!'));
    let excludes: Vec<_> =
        excludes.chain(options.values("--exclude --exclude-dir").map(|glob| &**glob)).collect();
    let unrestricted = options.flags.iter().filter(|(name, _)| name == "-u").count();
    // For ripgrep, a file that a glob names is searched even if it is hidden or ignored.
    let takes_all = is_grep || !includes.is_empty();
    let skips_hidden = !takes_all && unrestricted < 2 && !options.has("--hidden -.");
    let skips_ignored = !takes_all && unrestricted < 1 && !options.has("--no-ignore");
    let here = [Arg::new(".")];
    let mut all = None;
    for root in if operands.is_empty() { &here } else { operands } {
        let Some(root) = analyser.locate(root).exact_path() else { continue };
        let is_run = analyser.context.scope.is_some();
        let is_reached = |path: &PathBuf| {
            let below = path.strip_prefix(&root).unwrap_or(path);
            let is_skipped = skips_hidden
                && below.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
                || !includes.is_empty() && !includes.iter().any(|glob| has_name(below, glob))
                || below.ancestors().any(|part| excludes.iter().any(|glob| has_name(part, glob)))
                || skips_ignored && (is_run || is_ignored(&root, path));
            !is_skipped
        };
        let credentials = analyser.credentials_below(&Location::of(root.clone()));
        if let Some(place) = credentials.into_iter().find(is_reached) {
            return Some(analyser.unknown_secret(format!(
                "It prints lines from {}, which contains credentials. Search a narrower folder, \
                 or list only the files' names.",
                place.display()
            )));
        }
        for path in secret_files_below(analyser, &root).into_iter().filter(is_reached) {
            all = SecretText::joined(all, analyser.secret_in_file(&path, FileKind::Secrets));
        }
    }
    all
}

fn secret_files_below(analyser: &mut Analyser, root: &Path) -> Vec<PathBuf> {
    let context = analyser.context;
    let mut folders = VecDeque::from_iter(context.may_open(root).then(|| root.to_owned()));
    let mut found = Vec::new();
    let mut entries_left = MAX_SEARCHED;
    while let Some(folder) = folders.pop_front().filter(|_| entries_left > 0) {
        let entries = context.on_host(&folder).read_dir().into_iter().flatten().flatten();
        for entry in entries.take(entries_left) {
            entries_left -= 1;
            let (name, path) = (entry.file_name(), folder.join(entry.file_name()));
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => {
                    let is_skipped =
                        name == ".git" || path_risk::is_generated(&name.to_string_lossy());
                    folders.extend((!is_skipped).then_some(path));
                }
                Ok(kind) if kind.is_file() && secrets::has_secret_name(&path, context) => {
                    found.push(path)
                }
                _ => {}
            }
        }
    }
    analyser.spend(16 * (MAX_SEARCHED - entries_left));
    found
}

fn has_name(path: &Path, glob: &str) -> bool {
    let glob = glob.rsplit('/').next().unwrap_or(glob);
    let alternatives =
        match glob.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?))) {
            Some((start, (list, end))) => {
                list.split(',').map(|item| [start, item, end].concat()).collect()
            }
            None => vec![glob.to_owned()],
        };
    let mut matchers = alternatives.iter().filter_map(|glob| globs::matcher(glob));
    path.file_name().is_some_and(|name| matchers.any(|glob| glob.is_match(name)))
}

fn is_ignored(root: &Path, file: &Path) -> bool {
    let wanted = file.to_owned();
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).filter_entry(move |entry| wanted.starts_with(entry.path()));
    !walk.build().flatten().any(|entry| entry.path() == file)
}
