//! What each client's tools do.

use serde_json::Value;

use super::{filled, patch};
use crate::{Change, Edit, EditTool, Replacement, ToolAction};

const PATH_KEYS: [&str; 7] =
    ["file_path", "path", "notebook_path", "absolute_path", "dir_path", "target_file", "filePath"];
/// An argument whose name ends in one of these words names files.
const PATH_WORDS: [&str; 8] =
    ["path", "file", "filename", "filepath", "dir", "directory", "folder", "attachment"];

pub fn action(tool: &str, input: &Value) -> Result<ToolAction, String> {
    let text = |keys: &[&str]| {
        let found = keys.iter().find_map(|key| input[key].as_str());
        found.ok_or_else(|| format!("its {tool} call has no {}", keys[0]))
    };
    let edit =
        |kind, change| Ok(ToolAction::Edit(kind, vec![Edit::new(text(&PATH_KEYS)?, change)]));
    match tool {
        "Bash" | "Shell" | "PowerShell" | "run_shell_command" | "shell" | "exec_command" => {
            command_in(input)
                .map(ToolAction::Command)
                .ok_or_else(|| format!("its {tool} call has no command"))
        }
        "Write" | "write_file" => {
            edit(EditTool::Write, Change::Write(text(&["content", "contents"])?.to_owned()))
        }
        "Edit" | "StrReplace" | "replace" => {
            edit(EditTool::Edit, Change::Replace(vec![replacement(input)?]))
        }
        "MultiEdit" => {
            let edits = input["edits"].as_array().ok_or("its MultiEdit call has no edits")?;
            let edits = edits.iter().map(replacement).collect::<Result<_, _>>()?;
            edit(EditTool::MultiEdit, Change::Replace(edits))
        }
        "NotebookEdit" => {
            let new = input["new_source"].as_str().unwrap_or_default().to_owned();
            edit(EditTool::Edit, Change::Replace(vec![Replacement { new, ..Default::default() }]))
        }
        "Delete" => edit(EditTool::Edit, Change::Delete),
        "apply_patch" => {
            let edits = patch::edits_in(text(&["command", "input", "patch"])?);
            match edits.is_empty() {
                true => Err("its patch names no file".to_owned()),
                false => Ok(ToolAction::Edit(EditTool::Patch, edits)),
            }
        }
        "Read" | "read_file" | "view_image" => {
            Ok(ToolAction::Read(vec![text(&PATH_KEYS)?.to_owned()]))
        }
        "Grep"
        | "Glob"
        | "LS"
        | "glob"
        | "grep_search"
        | "search_file_content"
        | "list_directory" => {
            let folder = text(&PATH_KEYS).or_else(|_| text(&["target_directory"])).unwrap_or(".");
            let globs = ["glob", "include", "include_pattern"].map(|key| filled(&input[key]));
            let files = globs.into_iter().flatten().map(|glob| format!("{folder}/{glob}"));
            Ok(ToolAction::Read([folder.to_owned()].into_iter().chain(files).collect()))
        }
        "read_many_files" => {
            let lists = ["paths", "include"].into_iter().filter_map(|key| input[key].as_array());
            Ok(ToolAction::Read(lists.flatten().filter_map(filled).map(str::to_owned).collect()))
        }
        "WebFetch" | "WebSearch" | "web_fetch" | "web_search" | "google_web_search" => {
            Ok(ToolAction::Web(text(&["url", "query", "prompt"]).unwrap_or_default().to_owned()))
        }
        _ => Ok(match ["mcp__", "mcp_", "MCP:"].iter().find_map(|it| tool.strip_prefix(it)) {
            Some(name) => mcp(name, input),
            // Such as Claude Code's Monitor, or a shell under a name that is not known yet.
            None => command_in(input)
                .map_or_else(|| ToolAction::Other(input.clone()), ToolAction::Command),
        }),
    }
}

/// A command line, or a program and its arguments.
pub fn command_in(input: &Value) -> Option<String> {
    let given = ["command", "cmd"].into_iter().map(|key| &input[key]).find(|it| !it.is_null())?;
    let Some(words) = given.as_array() else { return given.as_str().map(str::to_owned) };
    let quoted = words.iter().map(|word| Some(shell_escape::unix::escape(word.as_str()?.into())));
    Some(quoted.collect::<Option<Vec<_>>>()?.join(" "))
}

/// The paths in the arguments of a tool that is not known, at any depth.
pub fn paths_in(arguments: &Value) -> Vec<&str> {
    let (mut paths, mut pending) = (Vec::new(), vec![(arguments, false)]);
    while let Some((value, names_files)) = pending.pop() {
        match value {
            Value::Object(fields) => {
                pending.extend(fields.iter().map(|(key, value)| (value, is_path_key(key))));
            }
            Value::Array(items) => pending.extend(items.iter().map(|item| (item, names_files))),
            Value::String(text) if !text.is_empty() && !text.contains('\n') => {
                let is_path = names_files && !text.contains("://") || text.starts_with("~/");
                paths.extend(text.strip_prefix("file://").or(is_path.then_some(text)));
            }
            _ => {}
        }
    }
    paths
}

/// By its last word, so `local_path` and `inputFiles` are, and `file_text` is not.
fn is_path_key(key: &str) -> bool {
    let is_camel_case = key.contains(char::is_lowercase);
    let start = key.rfind(|c: char| !c.is_alphabetic() || is_camel_case && c.is_uppercase());
    let last = key[start.unwrap_or(0)..].trim_start_matches(['_', '-', '.']).to_lowercase();
    last == "directories" || PATH_WORDS.contains(&last.trim_end_matches('s'))
}

/// Cursor gives the arguments as a string of JSON.
pub fn mcp(name: &str, input: &Value) -> ToolAction {
    let parsed = input.as_str().and_then(|json| serde_json::from_str(json).ok());
    ToolAction::Mcp { name: name.to_owned(), arguments: parsed.unwrap_or_else(|| input.clone()) }
}

fn replacement(edit: &Value) -> Result<Replacement, String> {
    let (Some(old), Some(new)) = (edit["old_string"].as_str(), edit["new_string"].as_str()) else {
        return Err("its edit lacks old_string or new_string".to_owned());
    };
    let all = edit["replace_all"] == true
        || edit["allow_multiple"] == true
        || edit["expected_replacements"].as_u64() > Some(1);
    Ok(Replacement { old: old.to_owned(), new: new.to_owned(), all })
}
