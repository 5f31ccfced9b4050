//! The workspace tools for files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use drawbridge_platform::read_regular;
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{MAX_RESULT_BYTES, MAX_RESULT_LINES};

#[derive(Deserialize, JsonSchema)]
pub struct Read {
    file_path: String,
    /// The first line to show, counted from 1.
    offset: Option<usize>,
    /// How many lines to show.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// The working folder by default.
    path: Option<String>,
    /// Such as *.rs or src/**/*.test.js
    glob: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// Start it with (?i) to ignore case.
    pattern: String,
    /// A file or a folder. The working folder by default.
    path: Option<String>,
    /// Search only the files that match this, such as *.rs
    glob: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Write {
    file_path: String,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Edit {
    file_path: String,
    old_string: String,
    new_string: String,
    /// Replace every match.
    replace_all: Option<bool>,
}

const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;
const MAX_LINE_BYTES: usize = 2000;

pub fn read(Read { file_path, offset, limit }: Read) -> anyhow::Result<String> {
    let bytes = content(&file_path)?;
    ensure!(!bytes.contains(&0), "{file_path} is not a text file.");
    let text = String::from_utf8_lossy(&bytes);
    let lines = (1..).zip(text.lines()).skip(offset.unwrap_or(1).saturating_sub(1));
    let lines =
        lines.take(limit.unwrap_or(usize::MAX)).map(|(number, line)| format!("{number}\t{line}"));
    Ok(within_limits(lines, "There are no lines here.", "Use offset to read on."))
}

pub fn list(List { path, glob }: List) -> anyhow::Result<String> {
    let folder = expand(path.as_deref().unwrap_or("."));
    let paths: Vec<_> = match glob {
        Some(_) => {
            files_in(&folder, glob)?.map(|file| shown(&file)).take(MAX_RESULT_LINES + 1).collect()
        }
        None => {
            let entries = fs::read_dir(&folder)
                .with_context(|| format!("Cannot list {}", folder.display()))?;
            let with_slash =
                |path: PathBuf| format!("{}{}", shown(&path), if path.is_dir() { "/" } else { "" });
            let mut paths: Vec<_> =
                entries.flatten().map(|entry| with_slash(entry.path())).collect();
            paths.sort_unstable();
            paths
        }
    };
    Ok(within_limits(
        paths.into_iter(),
        "No file was found.",
        "Name a smaller folder, or a narrower glob.",
    ))
}

pub fn search(Search { pattern, path, glob }: Search) -> anyhow::Result<String> {
    let pattern = regex::RegexBuilder::new(&pattern).multi_line(true).crlf(true).build()?;
    let matches = files_in(&expand(path.as_deref().unwrap_or(".")), glob)?.flat_map(|file| {
        let bytes = read_regular(&file, MAX_FILE_BYTES).ok().filter(|bytes| !bytes.contains(&0));
        let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        let lines = (1..).zip(if pattern.is_match(&text) { &text } else { "" }.lines());
        let found = lines.filter(|(_, line)| pattern.is_match(line)).take(MAX_RESULT_LINES + 1);
        Vec::from_iter(found.map(|(number, line)| format!("{}:{number}:{line}", shown(&file))))
    });
    Ok(within_limits(matches, "No line matches.", "Narrow the pattern, the path or the glob."))
}

pub fn write(Write { file_path, content }: Write) -> anyhow::Result<String> {
    let path = expand(&file_path);
    let written =
        fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, content));
    written.with_context(|| format!("Cannot write {file_path}"))?;
    Ok(format!("Wrote {file_path}."))
}

pub fn edit(
    Edit { file_path, mut old_string, mut new_string, replace_all }: Edit,
) -> anyhow::Result<String> {
    ensure!(!old_string.is_empty(), "old_string is empty. Use write_file to create a file.");
    let text = String::from_utf8(content(&file_path)?)
        .with_context(|| format!("{file_path} is not UTF-8"))?;
    // `read` does not show carriage returns.
    if text.contains("\r\n")
        && !old_string.contains('\r')
        && !(old_string.contains('\n') && text.contains(&old_string))
    {
        old_string = old_string.replace('\n', "\r\n");
        new_string = new_string.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    match text.matches(&old_string).count() {
        0 => bail!("old_string is not in {file_path}. Read the file, and copy the text exactly."),
        count @ 2.. if replace_all != Some(true) => {
            bail!(
                "old_string is in {file_path} {count} times. Include more lines, or set replace_all."
            )
        }
        _ => write(Write { content: text.replace(&old_string, &new_string), file_path }),
    }
}

fn content(path: &str) -> anyhow::Result<Vec<u8>> {
    read_regular(&expand(path), MAX_FILE_BYTES).with_context(|| format!("Cannot read {path}"))
}

/// Expands a leading `~` to the home folder, as the guard does when it judges the path.
fn expand(path: &str) -> PathBuf {
    let in_home = Path::new(path).strip_prefix("~").ok().zip(std::env::home_dir());
    in_home.map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}

fn files_in(
    top: &Path,
    glob: Option<String>,
) -> anyhow::Result<impl Iterator<Item = PathBuf> + use<>> {
    top.metadata().with_context(|| format!("Cannot read {}", top.display()))?;
    let mut wanted = OverrideBuilder::new(top);
    glob.filter(|glob| !glob.is_empty()).map(|glob| wanted.add(&glob).map(drop)).transpose()?;
    let wanted = wanted.build()?;
    let mut walk = WalkBuilder::new(top);
    // A run does not see the project's `.git`.
    walk.hidden(false).require_git(false).sort_by_file_name(Ord::cmp);
    let entries = walk.filter_entry(|entry| entry.file_name() != ".git").build().flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    Ok(files
        .map(ignore::DirEntry::into_path)
        .filter(move |file| !wanted.matched(file, false).is_ignore()))
}

/// Joins as many lines as fit in a result. `if_more` is the advice to add if some are left out.
fn within_limits(lines: impl Iterator<Item = String>, if_empty: &str, if_more: &str) -> String {
    let mut result = String::new();
    for (count, line) in lines.enumerate() {
        let kept = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        if count == MAX_RESULT_LINES || result.len() + kept.len() > MAX_RESULT_BYTES {
            return format!("{result}[There is more. {if_more}]");
        }
        result.extend([kept, if kept.len() < line.len() { "…\n" } else { "\n" }]);
    }
    if result.is_empty() { if_empty.to_owned() } else { result }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn an_edit_needs_one_match_and_keeps_line_endings() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a.txt");
        fs::write(&file, "one\r\ntwo\r\none\r\n").unwrap();
        let replace = |old: &str, new: &str| {
            edit(
                from_value(json!({ "file_path": file, "old_string": old, "new_string": new }))
                    .unwrap(),
            )
        };
        assert!(replace("one", "1").unwrap_err().to_string().contains("2 times"));
        assert!(replace("three", "3").is_err() && replace("", "3").is_err());
        replace("one\ntwo", "1\n2").unwrap();
        replace("one", "3\n4").unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "1\r\n2\r\n3\r\n4\r\n");
    }

    #[test]
    fn a_search_skips_ignored_files_and_a_long_result_says_how_to_go_on() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path();
        let long = "port\n".repeat(2000);
        for (name, content) in [
            (".gitignore", "built.js"),
            ("built.js", "port"),
            ("src/a.js", "x\nport"),
            ("b.txt", &long),
        ] {
            write(from_value(json!({ "file_path": top.join(name), "content": content })).unwrap())
                .unwrap();
        }
        let found = search(
            from_value(json!({ "pattern": "^port$", "path": top, "glob": "*.js" })).unwrap(),
        );
        assert_eq!(found.unwrap(), format!("{}:2:port\n", top.join("src").join("a.js").display()));
        let lines = |offset| {
            read(from_value(json!({ "file_path": top.join("b.txt"), "offset": offset })).unwrap())
                .unwrap()
        };
        assert!(lines(1).ends_with("1500\tport\n[There is more. Use offset to read on.]"));
        assert_eq!(lines(2000), "2000\tport\n");
    }
}
