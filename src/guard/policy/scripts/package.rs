//! The scripts in a `package.json`.

use std::path::{Path, PathBuf};

use drawbridge_platform::links::slashed;
use serde_json::Value;

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{Arg, Stream};
use super::super::{Location, globs, in_list};
use super::{enter, enter_folder_of, find};

const FILE: &str = "package.json";
const FOLDER_FLAGS: &str = "-C --prefix --cwd --dir";
const FILTER_FLAGS: &str = "-F --filter --workspace";
const INSTALL_SCRIPTS: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];
/// Without `run`, these words mean the package manager's own command, even if a script has the
/// name.
const OWN_COMMANDS: &str = "add remove publish exec dlx x init link update upgrade why list ls";
const MAX_WORKSPACES: usize = 200;

pub fn run(analyser: &mut Analyser, program: &str, args: &[Arg]) -> Option<Stream> {
    // For pnpm, `-w` means the workspace's root and takes no value.
    let filter_flags = format!("{FILTER_FLAGS}{}", if program == "npm" { " -w" } else { "" });
    let options = ParsedOptions::parse_long_flags(args, &format!("{FOLDER_FLAGS} {filter_flags}"));
    options.values(FOLDER_FLAGS).for_each(|folder| analyser.enter(folder));
    let mut filters: Vec<_> = options.values(&filter_flags).map(|name| &**name).collect();
    let mut words = &options.operands[..];
    if let [verb, name, rest @ ..] = words
        && verb.text == "workspace"
    {
        filters.push(name);
        words = rest;
    }
    if options.has("-r --recursive --workspaces -ws") {
        filters.push("*");
    }
    let (names, called): (Vec<&str>, _) = match words {
        _ if program.contains("run-") => (words.iter().map(|name| &**name).collect(), None),
        [verb, name, ..] if in_list(verb, "run run-script") => (vec![name], Some(name)),
        [verb] if in_list(verb, "install i ci") && !options.has("--ignore-scripts") => {
            (INSTALL_SCRIPTS.into(), None)
        }
        [verb, ..] if verb.text == "t" => (vec!["test"], Some(verb)),
        [verb, ..] if program == "npm" && !in_list(verb, "test start stop restart") => return None,
        [name, ..] if !in_list(name, OWN_COMMANDS) => (vec![name], Some(name)),
        _ => return None,
    };
    // npm keeps the flags before a `--` for itself.
    let passed = match called {
        Some(name) if program != "npm" => args.splitn(2, |arg| arg == name).nth(1),
        Some(name) => words.splitn(2, |word| word == name).nth(1),
        None => None,
    };
    let passed =
        Vec::from_iter(passed.into_iter().flatten().filter(|arg| arg.text != "--").cloned());
    let root = read(analyser, true)?;
    let packages =
        if filters.is_empty() { vec![root] } else { workspaces(analyser, &root.0, &filters) };
    let mut output = Stream::Empty;
    for (file, package) in &packages {
        for name in names.iter().flat_map(|name| with_hooks(&package["scripts"], name)) {
            let Some(text) = package["scripts"][&name].as_str() else { continue };
            let passed = if names.contains(&&*name) { &passed[..] } else { &[] };
            let printed = run_script(analyser, file, &name, text, passed);
            output = analyser.concatenated(output, printed);
        }
    }
    Some(output)
}

fn run_script(
    analyser: &mut Analyser,
    file: &Path,
    name: &str,
    text: &str,
    args: &[Arg],
) -> Stream {
    enter(analyser, format!("the script {name} of {FILE}"), file, args, |analyser| {
        analyser.in_subshell(|analyser| {
            enter_folder_of(analyser, file);
            analyser.set("@", args.to_vec());
            let ending = if args.is_empty() { "" } else { " \"$@\"" };
            analyser.script(&format!("{text}{ending}"), &Stream::Empty)
        })
    })
}

/// The scripts that a name or a pattern such as `build:*` stands for, each between its `pre` and
/// `post` scripts.
fn with_hooks(scripts: &Value, pattern: &str) -> Vec<String> {
    let names = scripts.as_object().into_iter().flat_map(|scripts| scripts.keys());
    let matching = names.filter(|name| match pattern.split_once('*') {
        Some((start, _)) => name.starts_with(start),
        None => *name == pattern,
    });
    matching.flat_map(|name| ["pre", "", "post"].map(|hook| format!("{hook}{name}"))).collect()
}

fn read(analyser: &mut Analyser, searches_parents: bool) -> Option<(PathBuf, Value)> {
    let (file, text) = find(analyser, &[FILE], searches_parents)?;
    Some((file, serde_json::from_str(&text).ok()?))
}

/// The packages up to two folders below the root whose name or folder matches a filter.
fn workspaces(analyser: &mut Analyser, root: &Path, filters: &[&str]) -> Vec<(PathBuf, Value)> {
    let top = root.parent().unwrap_or(root);
    let context = analyser.context;
    let files = [&["*", FILE][..], &["*", "*", FILE]].into_iter().flat_map(|rest| {
        let rest = rest.iter().map(|part| (*part).to_owned()).collect();
        Location { rest, ..Location::of(top.into()) }.expand(context).unwrap_or_default()
    });
    let files = files.filter(|file| {
        !file.strip_prefix(top).is_ok_and(|below| below.starts_with("node_modules"))
    });
    let packages = files.take(MAX_WORKSPACES).filter_map(|file| {
        let (file, package) = analyser.in_subshell(|analyser| {
            enter_folder_of(analyser, &file);
            read(analyser, false)
        })?;
        let folder = slashed(file.parent()?.strip_prefix(top).ok()?).into_owned();
        let name = package["name"].as_str().unwrap_or_default();
        let names = [name, name.rsplit('/').next()?, &folder];
        let is_chosen = filters.iter().any(|filter| {
            let glob = globs::matcher(filter.trim_start_matches("./").trim_matches(['.', '/']));
            glob.is_none_or(|glob| names.iter().any(|name| glob.is_match(name)))
        });
        is_chosen.then_some((file, package))
    });
    packages.collect()
}
