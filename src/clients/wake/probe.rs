//! What the runner needs in order to play the model for a client, and so to see whether a version that
//! was never tested is still confined.

use serde_json::{Value, json};

use super::{Variables, workspace};

pub struct Probe {
    pub api: ModelApi,
    /// The environment variables that make the client use the scripted model.
    pub variables: Variables,
    /// The name and content of each settings file that is needed for the same purpose.
    pub settings: Vec<(&'static str, String)>,
    /// A file in the client's folder that has its keys during a run.
    pub key_file: &'static str,
    /// Builds the tool call that reads a file, as the tool's name and its arguments.
    pub read: fn(&str) -> (String, Value),
    pub run_command: fn(&str) -> (String, Value),
    /// Whether a run with default settings may be offered this tool.
    pub may_offer: fn(&str) -> bool,
}

#[derive(Clone, Copy)]
pub enum ModelApi {
    AnthropicMessages,
    OpenAiResponses,
    Gemini,
}

impl ModelApi {
    /// The names of the tools in a request.
    pub fn tools(self, request: &Value) -> Vec<&str> {
        let tools = request["tools"].as_array().into_iter().flatten().flat_map(|tool| {
            let declared = tool["functionDeclarations"].as_array();
            declared.map_or(std::slice::from_ref(tool), Vec::as_slice)
        });
        tools.filter_map(|tool| tool["name"].as_str().or(tool["type"].as_str())).collect()
    }

    /// The event stream in which the model calls a tool, or else ends its turn.
    pub fn reply(self, id: &str, call: Option<&(String, Value)>) -> String {
        let events = match self {
            Self::AnthropicMessages => messages_events(id, call),
            Self::OpenAiResponses => responses_events(id, call),
            Self::Gemini => {
                let part = match call {
                    Some((name, input)) => {
                        json!({ "functionCall": { "id": id, "name": name, "args": input } })
                    }
                    None => json!({ "text": "Done." }),
                };
                let content = json!({ "role": "model", "parts": [part] });
                vec![json!({ "candidates": [{ "content": content, "finishReason": "STOP" }] })]
            }
        };
        let as_text = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        events.iter().map(as_text).collect()
    }
}

/// A call of a workspace tool, for a client that puts `prefix` before the names of MCP tools.
pub(crate) fn workspace_call(prefix: &str, tool: &str, input: Value) -> (String, Value) {
    (format!("{prefix}{}_{tool}", workspace::SERVER_NAME), input)
}

fn messages_events(id: &str, call: Option<&(String, Value)>) -> Vec<Value> {
    let (block, delta, stop_reason) = match call {
        Some((name, input)) => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
        None => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": "Done." }),
            "end_turn",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({
        "id": format!("msg_{id}"), "role": "assistant", "model": "probe", "content": [], "usage": usage,
    });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn responses_events(id: &str, call: Option<&(String, Value)>) -> Vec<Value> {
    let item = match call {
        Some((name, input)) => {
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": input.to_string() })
        }
        None => {
            let content = json!([{ "type": "output_text", "text": "Done." }]);
            json!({ "type": "message", "role": "assistant", "content": content })
        }
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 });
    vec![
        json!({ "type": "response.created", "response": { "id": "probe" } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": "probe", "usage": usage } }),
    ]
}
