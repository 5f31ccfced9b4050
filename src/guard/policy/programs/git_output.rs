//! Works out whether git prints a secret, from a file or from its history.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::super::analyser::Analyser;
use super::super::limits::INDEX_WORK;
use super::super::options::ParsedOptions;
use super::super::secrets::{self, FileKind, MAX_FILE_BYTES, SecretText};
use super::super::values::Arg;
use super::super::{in_list, paths};
use super::files::SEARCH_VALUE_FLAGS;
use super::{ProgramCall, git, printing, read_files};
use crate::state;

const VALUE_FLAGS: &str = "-n -S -G -L --max-count --author --grep --since --until";
/// With these flags, git prints no lines of a file.
const WITHOUT_TEXT: &str = "-s --no-patch --stat --numstat --shortstat --name-only --name-status \
    --summary --raw --quiet --dirstat --compact-summary";
/// With these flags, git prints a patch.
const WITH_TEXT: &str = "-p -u -U --patch --unified --patch-with-stat --word-diff";
/// With these flags, git runs no program that the repository names.
const PLAIN_PATCH: [&str; 4] = ["--patch", "--no-ext-diff", "--no-textconv", "--no-color"];
const MAX_FILES: usize = 100;
const MAX_COMMITS: &str = "200";

pub fn secret_printed(
    analyser: &mut Analyser,
    call: &ProgramCall,
    verb: &str,
    args: &[Arg],
) -> Option<Rc<SecretText>> {
    if !in_list(verb, "show cat-file diff log blame annotate grep") {
        return None;
    }
    let options =
        ParsedOptions::parse(args, if verb == "grep" { SEARCH_VALUE_FLAGS } else { VALUE_FLAGS });
    let folder = analyser.locate(&Arg::new(".")).exact_path()?;
    let is_patch = options.has(WITH_TEXT) || verb != "log" && !options.has(WITHOUT_TEXT);
    let skipped = usize::from(verb == "grep" && !options.has("-e -f --regexp"));
    let (mut revisions, mut files) = (Vec::new(), Vec::new());
    for (index, operand) in options.operands.iter().enumerate().skip(skipped) {
        let is_file = match options.dashes {
            Some(before) => index >= before,
            None => {
                let paths = analyser.locate(operand).expand(analyser.context).unwrap_or_default();
                paths.iter().any(|path| analyser.context.on_host(path).exists())
                    || options.has("--no-index")
            }
        };
        if is_file { &mut files } else { &mut revisions }.push(operand.clone());
    }
    let mut blobs = revisions.iter().filter(|revision| revision.contains(':')).peekable();
    match verb {
        "cat-file" if options.has("-e -s -t") => None,
        "show" | "cat-file" | "diff" if blobs.peek().is_some() => {
            blobs.fold(None, |all, blob| SecretText::joined(all, in_blob(analyser, &folder, blob)))
        }
        "blame" | "annotate" => analyser.secret_in_files(&files),
        "grep" => {
            let searched = files_shown(analyser, &files).into_iter();
            let secret = searched.fold(None, |all, (file, kind)| {
                SecretText::joined(all, analyser.secret_in_file(&file, kind))
            });
            printing::printed_part(&ProgramCall { program: "grep", args, ..*call }, secret?)
        }
        _ if !is_patch || verb == "cat-file" => None,
        "diff" if options.has("--no-index") || compares_outside(analyser, &files) => {
            read_files(analyser, &files);
            analyser.secret_in_files(&files)
        }
        _ => in_patch(analyser, &folder, verb, &options, &revisions, &files),
    }
}

/// Whether `git diff` compares these files directly, which it does for two files if one of them is
/// outside the repository.
fn compares_outside(analyser: &mut Analyser, files: &[Arg]) -> bool {
    let top =
        git::top_folder(analyser).filter(|top| analyser.context.on_host(top).join(".git").exists());
    let is_outside =
        |file: &Arg| top.as_ref().is_none_or(|top| !analyser.locate(file).path.starts_with(top));
    files.len() == 2 && files.iter().any(is_outside)
}

/// The secrets in `REVISION:PATH`. If git cannot be asked, the file as it is now stands in for it.
fn in_blob(analyser: &mut Analyser, folder: &Path, blob: &Arg) -> Option<Rc<SecretText>> {
    let name = blob.rsplit(':').next()?;
    let base = if name.starts_with("./") { folder.to_owned() } else { git::top_folder(analyser)? };
    let path = paths::tidied(&base.join(name));
    let kind = secrets::kind_of(&path, analyser.context)?;
    match blob.is_known().then(|| ask_git(analyser, folder, &["cat-file", "blob", blob])).flatten()
    {
        Some(text) => analyser.secret_in_text(text, &path, kind),
        None => analyser.secret_in_file(&path, kind),
    }
}

/// The secrets in the patch that `git diff`, `git log` or `git show` would print.
fn in_patch(
    analyser: &mut Analyser,
    folder: &Path,
    verb: &str,
    options: &ParsedOptions,
    revisions: &[Arg],
    files: &[Arg],
) -> Option<Rc<SecretText>> {
    let is_staged = options.has("--cached --staged");
    let is_range = revisions.len() > 1 || revisions.iter().any(|revision| revision.contains(".."));
    let mut args = [&[verb][..], &PLAIN_PATCH].concat();
    match verb {
        "diff" => args.extend(is_staged.then_some("--cached")),
        _ => args.extend(["--no-show-signature", "--format="]),
    }
    let count = commit_count(options);
    args.extend((verb == "log").then_some(count.as_str()));
    args.extend((verb == "log" && options.has("--all")).then_some("--all"));
    args.extend(revisions.iter().map(|revision| revision.text.as_str()));
    let are_known = revisions.iter().all(|name| name.is_known() && !name.starts_with('-'));
    let shown = files_shown(analyser, files);
    let (first, _) = shown.first()?;
    let printed = match verb == "diff" && !is_staged && !is_range {
        _ if !are_known => None,
        // Read the files directly, because `git diff` would run the repository's filters.
        true => changed_texts(analyser, folder, revisions.first(), &shown),
        false => {
            let names = Vec::from_iter(shown.iter().map(|(file, _)| paths::slashed(file)));
            args.extend(["--"].into_iter().chain(names.iter().map(|name| &**name)));
            ask_git(analyser, folder, &args)
        }
    };
    let Some(text) = printed else { return analyser.secret_in_files(files) };
    let secret_file = shown.iter().find(|(_, kind)| *kind != FileKind::Settings);
    let (file, kind) =
        secret_file.map_or((first, FileKind::Settings), |(file, kind)| (file, *kind));
    analyser.secret_in_text(text, file, kind)
}

/// The `--max-count` flag for the number of commits that the command shows. `-n 3` and `-3` mean
/// the same.
fn commit_count(options: &ParsedOptions) -> String {
    let digits = options.flags.iter().filter_map(|(name, _)| name.strip_prefix('-'));
    let digits = String::from_iter(digits.filter(|digit| digit.parse::<u8>().is_ok()));
    let count = options.value("-n --max-count").map_or(&*digits, |count| count);
    format!("--max-count={}", if count.parse::<u8>().is_ok() { count } else { MAX_COMMITS })
}

/// The old and the current text of each file that differs from `revision`, or from the index if
/// there is no revision.
fn changed_texts(
    analyser: &mut Analyser,
    folder: &Path,
    revision: Option<&Arg>,
    files: &[(PathBuf, FileKind)],
) -> Option<String> {
    let context = analyser.context;
    let top = git::top_folder(analyser)?;
    let mut texts = String::new();
    let changed = state::changed_since(
        &top,
        revision.map(|revision| &**revision),
        files.iter().map(|(file, _)| &**file),
        context,
    )?;
    for file in &changed {
        let now = context.read_start(file, MAX_FILE_BYTES).unwrap_or_default();
        let Ok(name) = file.strip_prefix(&top).map(paths::slashed) else { continue };
        let blob = format!("{}:{name}", revision.map_or("", |revision| revision));
        let before = ask_git(analyser, folder, &["cat-file", "blob", &blob]).unwrap_or_default();
        texts.extend([&before, "\n", &drawbridge_gate::as_text(&now), "\n"]);
    }
    analyser.spend(texts.len()).then_some(texts)
}

/// The named files that are worth searching, and the tracked files with names such as `.env` in the
/// named folders, or else in the whole repository.
fn files_shown(analyser: &mut Analyser, named: &[Arg]) -> Vec<(PathBuf, FileKind)> {
    let context = analyser.context;
    let Some(top) = git::top_folder(analyser) else { return Vec::new() };
    let mut roots = Vec::new();
    let mut files = Vec::new();
    for arg in named.iter().filter(|arg| !arg.starts_with(':')) {
        let location = analyser.locate(&git::matched_by(arg));
        match location.clone().exact_path().filter(|path| !context.on_host(path).is_dir()) {
            Some(file) => files.extend(secrets::kind_of(&file, context).map(|kind| (file, kind))),
            None => roots.push(location),
        }
    }
    let takes_all = named.iter().all(|arg| arg.starts_with(':'));
    if takes_all || !roots.is_empty() {
        let tracked = analyser.secrets.tracked.entry(top).or_insert_with_key(|top| {
            let mut tracked = state::tracked_files(top, context);
            tracked.retain(|file| secrets::has_secret_name(file, context));
            tracked
        });
        let is_shown =
            |file: &&PathBuf| takes_all || roots.iter().any(|root| root.may_contain(file));
        files.extend(tracked.iter().filter(is_shown).map(|file| (file.clone(), FileKind::Secrets)));
    }
    files.truncate(MAX_FILES);
    files
}

fn ask_git(analyser: &mut Analyser, folder: &Path, args: &[&str]) -> Option<String> {
    let is_option = args.last().is_some_and(|last| last.starts_with('-'));
    let may_ask = !is_option && analyser.spend(INDEX_WORK / 8);
    may_ask.then(|| state::printed_by_git(folder, args, analyser.context))?
}
