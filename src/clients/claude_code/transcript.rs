//! Reads what Claude Code's hook payloads leave out from its transcript.

use std::path::Path;

use drawbridge_model::guard::ReasoningSource;
use serde_json::Value;

use crate::hooks::ToolCall;
use crate::hooks::transcript::{CallContext, TAIL_BYTES, joined_text, json_lines, poll, tail};

/// Adds the task and the reasoning to the call. It waits until the transcript contains the call,
/// because Claude Code calls the hook first.
pub fn add_context(call: &mut ToolCall, transcript: &Path) {
    let call_id = call.id.as_deref();
    let (context, _) = poll(
        || read_up_to_call(transcript, call_id),
        |(_, has_call)| *has_call || call_id.is_none(),
    );
    context.apply_to(call);
}

/// Returns the calls that Claude Code refused by its own settings, as it does when it has nobody to
/// ask. A call that the transcript does not mention is left out, because the person may have denied
/// it.
pub fn refused_without_prompt(call_ids: &[&str], transcript: &Path) -> Vec<String> {
    if call_ids.is_empty() || !transcript.is_file() {
        return Vec::new();
    }
    let read_decisions = || {
        let tail = tail(transcript, TAIL_BYTES);
        Vec::from_iter(call_ids.iter().map(|id| permission_decision(&tail, id)))
    };
    let decisions = poll(read_decisions, |decisions| decisions.iter().all(Option::is_some));
    let is_by_settings =
        |decision: &Value| decision["decision"] == "reject" && decision["source"] == "config";
    let refused = (call_ids.iter().zip(decisions))
        .filter(|(_, decision)| decision.as_ref().is_some_and(is_by_settings));
    refused.map(|(id, _)| (*id).to_owned()).collect()
}

fn permission_decision(tail: &[u8], call_id: &str) -> Option<Value> {
    let finder = memchr::memmem::Finder::new(call_id);
    let mentions = tail.split(|&byte| byte == b'\n').filter(|line| finder.find(line).is_some());
    let mut mentions = mentions.flat_map(serde_json::from_slice::<Value>);
    let result = mentions.find(|line| line["message"]["content"][0]["tool_use_id"] == call_id)?;
    Some(result["permissionDecision"].clone())
}

/// Reads the prompts and the reasoning that precede the call. Also returns whether the call was
/// found.
fn read_up_to_call(transcript: &Path, call_id: Option<&str>) -> (CallContext, bool) {
    let mut context = CallContext::default();
    for line in json_lines(&tail(transcript, TAIL_BYTES)) {
        let content = &line["message"]["content"];
        if line["type"] == "user" && line["isMeta"] != true {
            let text = content.as_str().map_or_else(|| joined_text(content, "text"), str::to_owned);
            context.add_prompt(text);
        }
        // Anthropic returns the model's thinking only as a summary.
        context.add_reasoning(ReasoningSource::Summary, joined_text(content, "thinking"));
        let mut blocks = content.as_array().into_iter().flatten();
        if call_id.is_some() && blocks.any(|block| block["id"].as_str() == call_id) {
            return (context, true);
        }
    }
    (context, false)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::ClaudeCode;
    use super::*;
    use crate::hooks::transcript::call_with_context;

    #[test]
    fn the_reasoning_before_the_call_is_found_and_labelled_as_a_summary() {
        let message = |role, content| json!({ "type": role, "message": { "content": content } });
        let lines = [
            message("user", json!("Fix it.")),
            message("assistant", json!([{ "thinking": "Because." }, { "id": "call" }])),
            message("assistant", json!([{ "thinking": "About a later call." }])),
        ];
        let call = call_with_context(&ClaudeCode, &lines);
        assert_eq!(call.task.as_deref(), Some("Fix it."));
        assert_eq!(call.reasoning.source, ReasoningSource::Summary);
        assert_eq!(call.reasoning.text, "Because.");
    }
}
