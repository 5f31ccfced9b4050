//! Checks the sources of an answer against the projects that are shared with its asker.

use std::io::Read;
use std::path::Path;

use drawbridge_model::{FileSource, SourceCheck, Sources};
use drawbridge_screen as screen;

use super::categories::secret_places;
use super::disk::open_regular;
use super::ignore_rules::IgnoreRules;
use super::shares::{is_in_history, open_base, shared_source};
use super::{SharedFolders, git};

/// A larger file is not checked.
const MAX_SOURCE_BYTES: u64 = 32 * 1024 * 1024;

/// One result for each source. A relative path is looked up in `project` first, which is one of the
/// shared folders.
///
/// Whatever a listing would not show is "not found", whether or not it exists.
pub fn check_sources(
    shares: &SharedFolders,
    project: Option<&str>,
    sources: &Sources,
) -> Vec<SourceCheck> {
    let parsed = Vec::from_iter(sources.iter().map(|source| path_and_line(source.as_str())));
    let files = parsed.iter().map(|parsed| locate(shares, project, (*parsed)?.0));
    let files = Vec::from_iter(files);
    let mut rules = IgnoreRules::of_each(&Vec::from_iter(files.iter().flatten())).into_iter();
    let check = |(parsed, file): (Option<(&str, _)>, Option<FileSource>)| {
        let Some((path, line)) = parsed else { return SourceCheck::NotChecked };
        match file.filter(|file| rules.next().is_some_and(|rules| is_listed(file, &rules))) {
            Some(file) => check_file(&file, line).unwrap_or(SourceCheck::NotChecked),
            // Without a line number, a word such as "Node.js" looks just like a path.
            None if line.is_none() && !path.contains('/') => SourceCheck::NotChecked,
            None => SourceCheck::NotFound,
        }
    };
    parsed.into_iter().zip(files).map(check).collect()
}

/// Reads `src/a.rs:40`, `src/a.rs:40-52`, `src/a.rs:40:7`, `src/a.rs#L40` and `src/a.rs line 40`, with
/// any remark after them. The line is the last one that the source names.
fn path_and_line(source: &str) -> Option<(&str, Option<usize>)> {
    let source = source.trim().trim_start_matches(['`', '"', '\'']);
    let starts_line = |(at, separator): (usize, &str)| {
        let rest = &source[at + separator.len()..];
        rest.starts_with(|first: char| first.is_ascii_digit()).then_some((at, rest))
    };
    let separators = [":", "#L", " line ", " lines "].into_iter();
    let first = separators
        .filter_map(|separator| source.match_indices(separator).find_map(starts_line))
        .min();
    let (path, line) = match first {
        Some((at, rest)) => {
            let range = rest
                .split(|character: char| !character.is_ascii_digit() && !"-–L".contains(character))
                .next()?;
            let numbers = range.split(['-', '–', 'L']).filter_map(|number| number.parse().ok());
            (&source[..at], numbers.max())
        }
        None => (source.split_whitespace().next()?, None),
    };
    let path = path.trim_end_matches(['`', '"', '\'', ',']);
    (!path.is_empty() && !path.contains("://")).then_some((path, line))
}

fn locate(shares: &SharedFolders, project: Option<&str>, path: &str) -> Option<FileSource> {
    let inside_shared = shares.0.iter().find_map(|folder| {
        shared_source(&folder.path, Path::new(path).strip_prefix(&folder.path).ok()?)
    });
    let in_project = || shared_source(project?, Path::new(path));
    inside_shared.or_else(in_project).or_else(|| shares.locate(path))
}

fn is_listed(source: &FileSource, rules: &IgnoreRules) -> bool {
    let path = source.path();
    let is_ignored = match path.is_dir() {
        true => matches!(rules, IgnoreRules::Everything),
        false => rules.ignores(&path, false),
    };
    let is_secret = screen::is_secret_by_name(&path)
        || secret_places().iter().any(|place| path.starts_with(place));
    !is_ignored && rules.flag().is_none() && !is_secret && !is_in_history(source)
}

/// Checks that the file has this line, and compares the file with its committed version. `None` for
/// a folder, and for a file that is too large or cannot be read.
fn check_file(source: &FileSource, line: Option<usize>) -> Option<SourceCheck> {
    let (file, length) =
        open_regular(&open_base(&source.base).ok()?, Path::new(&source.inside)).ok()?;
    let mut content = Vec::new();
    (length <= MAX_SOURCE_BYTES).then(|| file.take(length).read_to_end(&mut content))?.ok()?;
    let lines = content.split_inclusive(|&byte| byte == b'\n').count();
    if line.is_some_and(|line| !(1..=lines).contains(&line)) {
        return Some(SourceCheck::NoSuchLine);
    }
    let Some((commit, committed)) = git::file_at_head(&source.path()) else {
        return Some(SourceCheck::Found { commit: None, uncommitted: false });
    };
    // Git may have changed the line ends when it checked the file out.
    let is_same = |committed: Vec<u8>| {
        committed
            .iter()
            .filter(|&&byte| byte != b'\r')
            .eq(content.iter().filter(|&&byte| byte != b'\r'))
    };
    Some(SourceCheck::Found { commit: Some(commit), uncommitted: !committed.is_some_and(is_same) })
}

#[cfg(test)]
#[test]
fn a_source_is_read_as_agents_write_it() {
    for (source, expected) in [
        ("src/auth.rs:40", Some(("src/auth.rs", Some(40)))),
        ("`src/auth.rs:40-52` (the check)", Some(("src/auth.rs", Some(52)))),
        ("src/auth.rs:40:700", Some(("src/auth.rs", Some(40)))),
        ("My Notes/plan.md#L3-L9", Some(("My Notes/plan.md", Some(9)))),
        ("README.md, lines 3–4", Some(("README.md", Some(4)))),
        (r"C:\shop\a.py:7", Some((r"C:\shop\a.py", Some(7)))),
        ("docs/adr-7.md explains it", Some(("docs/adr-7.md", None))),
        ("https://example.org:8443/a", None),
    ] {
        assert_eq!(path_and_line(source), expected, "{source}");
    }
}
