//! Finds file paths in the arguments of a tool that the guard does not know.

use serde_json::Value;

/// An argument whose name ends in one of these words is taken to be a path.
const PATH_WORDS: [&str; 8] =
    ["path", "file", "filename", "filepath", "dir", "directory", "folder", "attachment"];

/// The paths in the arguments of a tool that is not known, at any depth.
pub fn paths_in(arguments: &Value) -> Vec<&str> {
    let mut paths = Vec::new();
    let mut pending = vec![(arguments, false)];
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

/// Whether an argument's name says that it is a path. The last word decides: `local_path` and
/// `inputFiles` are paths, and `file_text` is not.
fn is_path_key(key: &str) -> bool {
    let is_camel_case = key.contains(char::is_lowercase);
    let start = key.rfind(|character: char| {
        !character.is_alphabetic() || is_camel_case && character.is_uppercase()
    });
    let last = key[start.unwrap_or(0)..].trim_start_matches(['_', '-', '.']).to_lowercase();
    last == "directories" || PATH_WORDS.contains(&last.trim_end_matches('s'))
}
