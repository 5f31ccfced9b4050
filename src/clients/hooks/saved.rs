//! Finds the tool calls in a saved conversation, or in a list of commands.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{ToolAction, ToolCall, tools};
use crate::{claude_code, non_empty_str};

/// The calls in one JSON value of such a file. `cwd` is the conversation's working folder, which a
/// value may change.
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
    let name = item["name"].as_str();
    let (name, input) = match item["type"].as_str() {
        Some("tool_use") => (name?, item["input"].clone()),
        Some("function_call") => (name?, serde_json::from_str(item["arguments"].as_str()?).ok()?),
        Some("custom_tool_call") => (name?, json!({ "input": item["input"] })),
        Some("local_shell_call") => ("shell", item["action"].clone()),
        None if item["args"].is_object() => (name?, item["args"].clone()),
        None => (item["tool_name"].as_str()?, item["tool_input"].clone()),
        Some(_) => return None,
    };
    // A tool that this client does not have is looked up among those of the others.
    let action = tools::action(claude_code::CLIENT.hook_protocol?, name, &input).ok()?;
    let cwd = tools::working_folder(&action, &input, cwd.to_owned());
    Some(ToolCall::new(name, action, cwd))
}
