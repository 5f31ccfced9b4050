//! What only the transcript of Claude Code or Codex tells: the task, the reasoning, how a call ended.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use drawbridge_platform::{open_regular, resolve};
use serde_json::Value;
use url::Url;

use super::{HookDialect, Reasoning, ReasoningSource, ToolCall};

const TAIL_BYTES: u64 = 8 * 1024 * 1024;
const RECENT_BYTES: u64 = 1024 * 1024;
/// The clients write their transcripts about 100 ms after they call the hook.
const PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(10);
/// The latest is often only "go on".
const PROMPTS: usize = 3;

#[derive(Default)]
struct Seen {
    prompts: Vec<String>,
    reasoning: Option<Reasoning>,
    has_call: bool,
}

/// Leaves the call as it is where the transcript has nothing to add.
pub fn add_context(call: &mut ToolCall, transcript: &Path, dialect: HookDialect) {
    let lags = dialect == HookDialect::ClaudeCode && call.id.is_some();
    let seen = poll(|| read(transcript, call.id.as_deref()), |seen| seen.has_call || !lags);
    let latest = &seen.prompts[seen.prompts.len().saturating_sub(PROMPTS)..];
    call.task = call.task.take().or_else(|| Some(latest.join("\n\n")));
    if let Some(reasoning) = seen.reasoning {
        call.reasoning = reasoning;
    }
}

/// Whether a command of Codex's exited with 0, in the folder in which it was judged.
pub fn has_succeeded(call: &ToolCall, transcript: &Path) -> bool {
    let Some(id) = &call.id else { return false };
    let find = || {
        let tail = tail(transcript, RECENT_BYTES);
        let items = lines(&tail).map(|line| line["payload"]["item"].clone());
        items.filter(|item| item["id"] == **id && item["exit_code"].is_number()).last()
    };
    poll(find, Option::is_some).is_some_and(|item| {
        let folder = item["cwd"].as_str().map(|cwd| match Url::parse(cwd) {
            Ok(url) if url.scheme() == "file" => url.to_file_path().unwrap_or_default(),
            _ => cwd.into(),
        });
        item["exit_code"] == 0 && folder.is_some_and(|it| resolve(&it) == resolve(&call.cwd))
    })
}

/// Those of these calls that Claude Code refused by its own settings, as it does where it has nobody
/// to ask. A call of which the transcript says nothing may have been denied by the person.
pub fn refused_unseen(calls: &[&str], transcript: &Path) -> Vec<String> {
    if calls.is_empty() || !transcript.is_file() {
        return Vec::new();
    }
    let find = || {
        let tail = tail(transcript, TAIL_BYTES);
        let decision_on = |id: &&str| {
            let named = memchr::memmem::Finder::new(id);
            let naming =
                tail.split(|&byte| byte == b'\n').filter(|line| named.find(line).is_some());
            let mut naming = naming.flat_map(serde_json::from_slice::<Value>);
            let result = naming.find(|line| line["message"]["content"][0]["tool_use_id"] == *id)?;
            Some(result["permissionDecision"].clone())
        };
        Vec::from_iter(calls.iter().map(decision_on))
    };
    let decisions = poll(find, |decisions| decisions.iter().all(Option::is_some));
    let unseen = calls.iter().zip(decisions).filter(|(_, decision)| {
        decision.as_ref().is_some_and(|by| by["decision"] == "reject" && by["source"] == "config")
    });
    unseen.map(|(id, _)| (*id).to_owned()).collect()
}

fn poll<T>(look: impl Fn() -> T, is_done: impl Fn(&T) -> bool) -> T {
    let start = Instant::now();
    loop {
        let found = look();
        if is_done(&found) || start.elapsed() >= PATIENCE {
            return found;
        }
        std::thread::sleep(POLL);
    }
}

fn read(transcript: &Path, id: Option<&str>) -> Seen {
    let mut seen = Seen::default();
    for line in lines(&tail(transcript, TAIL_BYTES)) {
        seen.take_from_claude_code(&line, id);
        seen.take_from_codex(&line["payload"]);
        if seen.has_call {
            break;
        }
    }
    seen
}

/// Empty if it is not there yet.
fn tail(transcript: &Path, bytes: u64) -> Vec<u8> {
    let mut tail = Vec::new();
    let read = open_regular(transcript).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
        file.take(bytes).read_to_end(&mut tail)
    });
    read.map(|_| tail).unwrap_or_default()
}

fn lines(tail: &[u8]) -> impl Iterator<Item = Value> {
    tail.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice)
}

impl Seen {
    fn take_from_claude_code(&mut self, line: &Value, id: Option<&str>) {
        let content = &line["message"]["content"];
        if line["type"] == "user" && line["isMeta"] != true {
            self.prompt(content.as_str().map_or_else(|| texts(content, "text"), str::to_owned));
        }
        // Its provider returns thinking only as a summary.
        self.thought(ReasoningSource::Summary, texts(content, "thinking"));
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
            self.thought(ReasoningSource::Summary, texts(&item["summary"], "text"));
            self.thought(ReasoningSource::ProviderTrace, texts(&item["content"], "text"));
        }
    }

    fn prompt(&mut self, text: String) {
        if !text.is_empty() {
            self.prompts.push(text);
            self.reasoning = None;
        }
    }

    fn thought(&mut self, source: ReasoningSource, text: String) {
        if !text.is_empty() {
            self.reasoning = Some(Reasoning { source, text });
        }
    }
}

fn texts(blocks: &Value, key: &str) -> String {
    let blocks = blocks.as_array().into_iter().flatten();
    blocks.filter_map(|block| block[key].as_str()).collect::<Vec<_>>().join("\n")
}
