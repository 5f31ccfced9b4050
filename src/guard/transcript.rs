//! The task and the reasoning in the transcript of the person's own Claude Code or Codex.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Call, Dialect, Reasoning, Source};

const TAIL_BYTES: u64 = 8 * 1024 * 1024;
/// Claude Code writes its transcript about 100 ms after it calls the hook.
const PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(25);
/// The latest is often only "go on".
const PROMPTS: usize = 3;

#[derive(Default)]
struct Seen {
    prompts: Vec<String>,
    reasoning: Option<Reasoning>,
    has_call: bool,
}

/// Leaves the call as it is where the transcript has nothing to add.
pub fn add_context(call: &mut Call, transcript: &Path, dialect: Dialect) {
    let start = Instant::now();
    let seen = loop {
        let seen = read(transcript, call.id.as_deref()).unwrap_or_default();
        let lags = dialect == Dialect::ClaudeCode && call.id.is_some() && !seen.has_call;
        if !lags || start.elapsed() >= PATIENCE {
            break seen;
        }
        std::thread::sleep(POLL);
    };
    let latest = &seen.prompts[seen.prompts.len().saturating_sub(PROMPTS)..];
    call.task = call.task.take().or_else(|| Some(latest.join("\n\n")));
    if let Some(reasoning) = seen.reasoning {
        call.reasoning = reasoning;
    }
}

fn read(transcript: &Path, id: Option<&str>) -> io::Result<Seen> {
    let (size, mut tail, mut seen) = (transcript.metadata()?.len(), Vec::new(), Seen::default());
    if size > 0 {
        let mut file = File::open(transcript)?;
        file.seek(SeekFrom::Start(size.saturating_sub(TAIL_BYTES)))?;
        file.take(TAIL_BYTES).read_to_end(&mut tail)?;
    }
    for line in tail.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Value>) {
        seen.take_from_claude_code(&line, id);
        seen.take_from_codex(&line["payload"]);
        if seen.has_call {
            break;
        }
    }
    Ok(seen)
}

impl Seen {
    fn take_from_claude_code(&mut self, line: &Value, id: Option<&str>) {
        let content = &line["message"]["content"];
        if line["type"] == "user" && line["isMeta"] != true {
            self.prompt(content.as_str().map_or_else(|| texts(content, "text"), str::to_owned));
        }
        // Its provider returns thinking only as a summary.
        self.thought(Source::Summary, texts(content, "thinking"));
        let mut blocks = content.as_array().into_iter().flatten();
        self.has_call |= blocks.any(|block| id.is_some() && block["id"].as_str() == id);
    }

    fn take_from_codex(&mut self, item: &Value) {
        if item["type"] == "message" && item["role"] == "user" {
            let said = texts(&item["content"], "text");
            // It also sends its environment and instruction files in the user's name.
            if !said.starts_with('<') && !said.starts_with("# AGENTS.md") {
                self.prompt(said);
            }
        } else if item["type"] == "reasoning" {
            self.thought(Source::Summary, texts(&item["summary"], "text"));
            self.thought(Source::ProviderTrace, texts(&item["content"], "text"));
        }
    }

    fn prompt(&mut self, text: String) {
        if !text.is_empty() {
            self.prompts.push(text);
            self.reasoning = None;
        }
    }

    fn thought(&mut self, source: Source, text: String) {
        if !text.is_empty() {
            self.reasoning = Some(Reasoning { source, text });
        }
    }
}

fn texts(blocks: &Value, key: &str) -> String {
    let blocks = blocks.as_array().into_iter().flatten();
    blocks.filter_map(|block| block[key].as_str()).collect::<Vec<_>>().join("\n")
}
