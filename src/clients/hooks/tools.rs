//! Works out what a tool call does from the tool's name and arguments.

use std::path::PathBuf;

use serde_json::Value;

use super::{Change, Edit, EditTool, HookProtocol, Replacement, Search, ToolAction, look_up};
use crate::non_empty_str;
use crate::wake::workspace;

/// What a built-in tool does. Its arguments are looked for under the names that clients commonly
/// use.
#[derive(Clone, Copy)]
pub enum ToolKind {
    Command,
    /// Creates or overwrites a file.
    Write,
    /// Replaces one piece of text in a file.
    Replace,
    Delete,
    Read,
    /// Lists the names in a folder.
    List,
    /// Searches the text of files.
    Search,
    /// Fetches a URL, or searches the web.
    Web,
    /// A tool with unusual arguments, which the given function reads.
    Special(fn(ToolInput) -> Result<ToolAction, String>),
}

/// A tool's arguments, with its name for error messages.
#[derive(Clone, Copy)]
pub struct ToolInput<'p> {
    tool: &'p str,
    pub arguments: &'p Value,
}

const PATH_KEYS: [&str; 7] =
    ["file_path", "path", "notebook_path", "absolute_path", "dir_path", "target_file", "filePath"];
const MCP_PREFIXES: [&str; 3] = ["mcp__", "mcp_", "MCP:"];

impl<'p> ToolInput<'p> {
    /// The first of these arguments that is a string.
    pub fn text(self, keys: &[&str]) -> Result<&'p str, String> {
        keys.iter()
            .find_map(|key| self.arguments[key].as_str())
            .ok_or_else(|| self.missing(keys[0]))
    }

    /// A change to the one file that the arguments name.
    pub fn edit(self, tool: EditTool, change: Change) -> Result<ToolAction, String> {
        Ok(ToolAction::Edit(tool, vec![Edit::new(self.text(&PATH_KEYS)?, change)]))
    }

    pub fn missing(self, argument: &str) -> String {
        format!("its {} call has no {argument}", self.tool)
    }
}

pub(super) fn action(
    sender: &'static dyn HookProtocol,
    tool: &str,
    arguments: &Value,
) -> Result<ToolAction, String> {
    let listed = || look_up(tool, sender, |protocol| protocol.tools());
    let Some(kind) = workspace::kind_of(tool).or_else(listed) else {
        return Ok(unlisted_action(tool, arguments));
    };
    let input = ToolInput { tool, arguments };
    match kind {
        ToolKind::Command => {
            command_in(arguments).map(ToolAction::Command).ok_or_else(|| input.missing("command"))
        }
        ToolKind::Write => {
            let content = input.text(&["content", "contents"])?;
            input.edit(EditTool::Write, Change::Write(content.to_owned()))
        }
        ToolKind::Replace => {
            input.edit(EditTool::Edit, Change::Replace(vec![replacement(arguments)?]))
        }
        ToolKind::Delete => input.edit(EditTool::Edit, Change::Delete),
        ToolKind::Read => Ok(ToolAction::Read(vec![input.text(&PATH_KEYS)?.to_owned()])),
        ToolKind::List | ToolKind::Search => {
            let path = input.text(&PATH_KEYS).or_else(|_| input.text(&["target_directory"]));
            let globs =
                ["glob", "include", "include_pattern"].map(|key| non_empty_str(&arguments[key]));
            let shows_lines = matches!(kind, ToolKind::Search)
                && arguments["names_only"] != true
                && arguments["output_mode"].as_str().is_none_or(|mode| mode == "content");
            Ok(ToolAction::Search(Search {
                path: path.unwrap_or(".").to_owned(),
                globs: globs.into_iter().flatten().map(str::to_owned).collect(),
                shown_lines: shows_lines
                    .then(|| input.text(&["pattern"]).unwrap_or_default().to_owned()),
                // Gemini CLI ignores case by default.
                ignores_case: arguments["-i"] == true || tool != "Grep",
                has_context: ["-A", "-B", "-C", "context", "after", "before", "multiline"]
                    .iter()
                    .any(|key| arguments[key] == true || arguments[key].as_u64() > Some(0)),
            }))
        }
        ToolKind::Web => {
            let address = input.text(&["url", "query", "prompt"]).unwrap_or_default();
            Ok(ToolAction::Web(address.to_owned()))
        }
        ToolKind::Special(read) => read(input),
    }
}

/// The folder in which the action runs. A command's arguments may name another folder than the
/// conversation's.
pub(super) fn working_folder(action: &ToolAction, arguments: &Value, mut cwd: PathBuf) -> PathBuf {
    if matches!(action, ToolAction::Command(_)) {
        let keys = ["dir_path", "directory", "workdir", "working_directory", "cwd"];
        cwd.extend(keys.into_iter().find_map(|key| non_empty_str(&arguments[key])));
    }
    cwd
}

fn unlisted_action(tool: &str, arguments: &Value) -> ToolAction {
    match MCP_PREFIXES.iter().find_map(|prefix| tool.strip_prefix(prefix)) {
        Some(name) => mcp_action(name, arguments),
        // A tool that takes a command may be a shell under a name that no client lists yet.
        None => command_in(arguments)
            .map_or_else(|| ToolAction::Other(arguments.clone()), ToolAction::Command),
    }
}

/// The command in a tool's arguments, given either as one line or as a list of words.
pub fn command_in(input: &Value) -> Option<String> {
    let given =
        ["command", "cmd"].into_iter().map(|key| &input[key]).find(|value| !value.is_null())?;
    let Some(words) = given.as_array() else { return given.as_str().map(str::to_owned) };
    let quoted = words.iter().map(|word| Some(shell_escape::unix::escape(word.as_str()?.into())));
    Some(quoted.collect::<Option<Vec<_>>>()?.join(" "))
}

/// The action for a call of an MCP tool. Some clients send the arguments as a string that contains
/// JSON.
pub(super) fn mcp_action(name: &str, input: &Value) -> ToolAction {
    let parsed = input.as_str().and_then(|json| serde_json::from_str(json).ok());
    ToolAction::Mcp { name: name.to_owned(), arguments: parsed.unwrap_or_else(|| input.clone()) }
}

pub fn replacement(edit: &Value) -> Result<Replacement, String> {
    let (Some(old), Some(new)) = (edit["old_string"].as_str(), edit["new_string"].as_str()) else {
        return Err("its edit lacks old_string or new_string".to_owned());
    };
    let all = edit["replace_all"] == true
        || edit["allow_multiple"] == true
        || edit["expected_replacements"].as_u64() > Some(1);
    Ok(Replacement { old: old.to_owned(), new: new.to_owned(), all })
}
