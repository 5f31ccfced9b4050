//! Reads what Codex's hook payloads leave out from its transcript.

use std::path::{Path, PathBuf};

use drawbridge_model::guard::ReasoningSource;
use drawbridge_platform::resolve;
use serde_json::Value;
use url::Url;

use crate::hooks::ToolCall;
use crate::hooks::transcript::{CallContext, TAIL_BYTES, joined_text, json_lines, poll, tail};

/// A command that has just ended is within this many bytes of the end.
const RECENT_BYTES: u64 = 1024 * 1024;

pub fn add_context(call: &mut ToolCall, transcript: &Path) {
    let mut context = CallContext::default();
    for line in json_lines(&tail(transcript, TAIL_BYTES)) {
        let item = &line["payload"];
        if item["type"] == "message" && item["role"] == "user" {
            let text = joined_text(&item["content"], "text");
            // Codex also sends its environment and its instruction files as user messages.
            if !text.starts_with('<') && !text.starts_with("# AGENTS.md") {
                context.add_prompt(text);
            }
        } else if item["type"] == "reasoning" {
            context.add_reasoning(ReasoningSource::Summary, joined_text(&item["summary"], "text"));
            let trace = joined_text(&item["content"], "text");
            context.add_reasoning(ReasoningSource::ProviderTrace, trace);
        }
    }
    context.apply_to(call);
}

/// Whether the command exited with status 0, and ran in the folder in which the guard judged it.
pub fn shows_success(call: &ToolCall, transcript: &Path) -> bool {
    let Some(id) = &call.id else { return false };
    let find_result = || {
        let tail = tail(transcript, RECENT_BYTES);
        let items = json_lines(&tail).map(|line| line["payload"]["item"].clone());
        items.filter(|item| item["id"] == **id && item["exit_code"].is_number()).last()
    };
    poll(find_result, Option::is_some).is_some_and(|item| {
        item["exit_code"] == 0
            && folder_of(&item).is_some_and(|folder| resolve(&folder) == resolve(&call.cwd))
    })
}

/// The folder in which a command ran.
pub fn folder_of(item: &Value) -> Option<PathBuf> {
    item["cwd"].as_str().map(|cwd| match Url::parse(cwd) {
        Ok(url) if url.scheme() == "file" => url.to_file_path().unwrap_or_default(),
        _ => cwd.into(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::Codex;
    use super::*;
    use crate::hooks::transcript::call_with_context;

    #[test]
    fn reasoning_is_labelled_by_where_it_was_found() {
        let prompt =
            json!({ "type": "message", "role": "user", "content": [{ "text": "Fix it." }] });
        for (field, source, text) in [
            ("summary", ReasoningSource::Summary, "Because."),
            ("content", ReasoningSource::ProviderTrace, "Because."),
            ("encrypted_content", ReasoningSource::Unavailable, ""),
        ] {
            let reasoning = json!({ "type": "reasoning", field: [{ "text": "Because." }] });
            let lines = [&prompt, &reasoning].map(|item| json!({ "payload": item }));
            let call = call_with_context(&Codex, &lines);
            assert_eq!(call.task.as_deref(), Some("Fix it."));
            assert_eq!((call.reasoning.source, call.reasoning.text.as_str()), (source, text));
        }
    }
}
