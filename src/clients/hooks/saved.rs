//! Finds the tool calls in a saved conversation, or in a list of commands.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{ToolAction, ToolCall, tools};
use crate::{claude_code, codex, non_empty_str};

/// The calls in one JSON value of such a file. `cwd` is the conversation's working folder, which a
/// value may change. A client may save one call several times, with the same id.
pub fn saved_calls(value: &Value, cwd: &mut PathBuf) -> Vec<ToolCall> {
    // Codex wraps each item.
    let value = Some(&value["payload"]).filter(|item| item.is_object()).unwrap_or(value);
    let mut own_cwd = cwd.clone();
    own_cwd.extend(non_empty_str(&value["cwd"]));
    let command = value.as_str().or(value["command"].as_str().filter(|_| value["type"].is_null()));
    if let Some(command) = command {
        return vec![ToolCall::new("Bash", ToolAction::Command(command.to_owned()), own_cwd)];
    }
    // An event about one command has that command's folder.
    if value["command"].is_null() {
        cwd.clone_from(&own_cwd);
    }
    let list = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
    // Claude Code's blocks, Gemini CLI's calls, and the value itself for Codex or a hook's payload.
    let messages = list(&value["messages"]);
    let of_gemini = messages.iter().chain([value]).flat_map(|message| list(&message["toolCalls"]));
    let items =
        list(&value["message"]["content"]).into_iter().chain(of_gemini).chain([value.clone()]);
    items.filter_map(|item| call_in(&item, &own_cwd)).collect()
}

fn call_in(item: &Value, cwd: &Path) -> Option<ToolCall> {
    // Codex's default model calls tools from JavaScript, so only its events show what was done.
    let item = if item["type"] == "item_completed" { &item["item"] } else { item };
    let name = item["name"].as_str();
    let (name, input) = match item["type"].as_str() {
        Some("tool_use") => (name?, item["input"].clone()),
        Some("function_call") => (name?, serde_json::from_str(item["arguments"].as_str()?).ok()?),
        Some("custom_tool_call") if name != Some("exec") => {
            (name?, json!({ "input": item["input"] }))
        }
        Some("local_shell_call") => ("shell", item["action"].clone()),
        Some("CommandExecution") => ("shell", executed_command(item)?),
        Some("FileChange") => ("apply_patch", json!({ "input": patch_of(&item["changes"])? })),
        None if item["args"].is_object() => (name?, item["args"].clone()),
        None => (item["tool_name"].as_str()?, item["tool_input"].clone()),
        Some(_) => return None,
    };
    // A tool that this client does not have is looked up among those of the others.
    let action = tools::action(claude_code::CLIENT.hook_protocol?, name, &input).ok()?;
    let cwd = tools::working_folder(&action, &input, cwd.to_owned());
    let id = item["call_id"].as_str().or(item["id"].as_str()).map(str::to_owned);
    Some(ToolCall { id, ..ToolCall::new(name, action, cwd) })
}

fn executed_command(item: &Value) -> Option<Value> {
    let command = match item["command"].as_array()?.as_slice() {
        [_shell, flag, line] if flag == "-lc" || flag == "-c" => line,
        _ => &item["command"],
    };
    let folder = codex::folder_of(item);
    Some(json!({ "command": command, "workdir": folder.as_deref().and_then(Path::to_str) }))
}

/// The patch, in Codex's form, that makes these changes.
fn patch_of(changes: &Value) -> Option<String> {
    let mut lines = vec!["*** Begin Patch".to_owned()];
    for (path, change) in changes.as_object()? {
        let text = |key: &str| change[key].as_str().unwrap_or_default().lines();
        match change["type"].as_str()? {
            "add" => {
                lines.push(format!("*** Add File: {path}"));
                lines.extend(text("content").map(|line| format!("+{line}")));
            }
            "delete" => lines.push(format!("*** Delete File: {path}")),
            _ => {
                lines.push(format!("*** Update File: {path}"));
                lines.extend(text("move_path").map(|path| format!("*** Move to: {path}")));
                let diff =
                    text("unified_diff").filter(|line| line.starts_with(['@', '+', '-', ' ']));
                lines.extend(
                    diff.map(|line| if line.starts_with('@') { "@@" } else { line }.into()),
                );
            }
        }
    }
    Some(lines.join("\n") + "\n*** End Patch")
}
