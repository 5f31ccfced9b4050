//! Shared code for reading a client's transcript, which is a file with one JSON value on each line.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use drawbridge_model::guard::{Reasoning, ReasoningSource};
use drawbridge_platform::open_regular;
use serde_json::Value;

use super::ToolCall;

/// Only this much of the end of a transcript is read.
pub const TAIL_BYTES: u64 = 8 * 1024 * 1024;
/// How long to wait for an entry to appear. Clients write their transcript about 100 ms after they
/// call the hook.
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How many of the latest prompts make up a call's task. One is too few, because the last prompt is
/// often only "go on".
const PROMPTS_IN_TASK: usize = 3;

/// The prompts in a transcript, and the model's latest reasoning since the last of them.
#[derive(Default)]
pub struct CallContext {
    prompts: Vec<String>,
    reasoning: Option<Reasoning>,
}

impl CallContext {
    pub fn add_prompt(&mut self, text: String) {
        if !text.is_empty() {
            self.prompts.push(text);
            self.reasoning = None;
        }
    }

    pub fn add_reasoning(&mut self, source: ReasoningSource, text: String) {
        if !text.is_empty() {
            self.reasoning = Some(Reasoning { source, text });
        }
    }

    /// Adds the task and the reasoning to the call. A task that the call already has is kept. Its
    /// reasoning is kept only if the transcript has none.
    pub fn apply_to(self, call: &mut ToolCall) {
        let latest = &self.prompts[self.prompts.len().saturating_sub(PROMPTS_IN_TASK)..];
        call.task.get_or_insert_with(|| latest.join("\n\n"));
        if let Some(reasoning) = self.reasoning {
            call.reasoning = reasoning;
        }
    }
}

/// Reads again and again until the result is complete or the time is up, and returns the last
/// result.
pub fn poll<T>(read: impl Fn() -> T, is_complete: impl Fn(&T) -> bool) -> T {
    let start = Instant::now();
    loop {
        let result = read();
        if is_complete(&result) || start.elapsed() >= WRITE_TIMEOUT {
            return result;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Returns the end of the transcript, which is empty if the file does not exist yet.
pub fn tail(transcript: &Path, bytes: u64) -> Vec<u8> {
    let mut tail = Vec::new();
    let read = open_regular(transcript).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
        file.take(bytes).read_to_end(&mut tail)
    });
    read.map(|_| tail).unwrap_or_default()
}

pub fn json_lines(tail: &[u8]) -> impl Iterator<Item = Value> {
    tail.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice)
}

/// Joins the strings that a list of content blocks has under `key`.
pub fn joined_text(blocks: &Value, key: &str) -> String {
    let blocks = blocks.as_array().into_iter().flatten();
    blocks.filter_map(|block| block[key].as_str()).collect::<Vec<_>>().join("\n")
}

/// For tests: what a client finds in these lines about the call with the id `call`.
#[cfg(test)]
pub fn call_with_context(protocol: &dyn super::HookProtocol, lines: &[Value]) -> ToolCall {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, String::from_iter(lines.iter().map(|line| format!("{line}\n")))).unwrap();
    let mut call = ToolCall::new("Read", super::ToolAction::Read(Vec::new()), "/".into());
    call.id = Some("call".to_owned());
    protocol.add_context(&mut call, file.path());
    call
}
