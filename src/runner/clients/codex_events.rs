//! Codex's event stream.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use drawbridge_model::{Digest, LineKind, RunFailure, Transcript};
use serde_json::Value;

use super::{content_text, failure, is_session, string};
use crate::output::{Ending, Reader};
use crate::state::read_plain;

pub struct Events {
    /// Where the hooks list every command as it begins and ends.
    log: PathBuf,
    /// The commands that the stream showed, so that the log adds only the others.
    shown: Vec<Digest>,
    last_words: String,
    outcome: Option<Result<(), RunFailure>>,
}

const MAX_SHOWN: usize = 10_000;
const MAX_LOG_BYTES: u64 = 32 * 1024 * 1024;

impl Events {
    pub fn new(log: PathBuf) -> Self {
        Self { log, shown: Vec::new(), last_words: String::new(), outcome: None }
    }

    /// Whether the stream showed it. Each showing counts once.
    fn take_shown(&mut self, command: &str) -> bool {
        let digest = Digest::of(command.as_bytes());
        let index = self.shown.iter().position(|shown| *shown == digest);
        index.map(|index| self.shown.swap_remove(index)).is_some()
    }

    fn started(&mut self, item: &Value, transcript: &mut Transcript) {
        let action = match string(&item["type"]) {
            "command_execution" => {
                let command = without_shell(string(&item["command"]));
                transcript.record_command(&command);
                if self.shown.len() < MAX_SHOWN {
                    self.shown.push(Digest::of(command.as_bytes()));
                }
                format!("$ {command}")
            }
            "mcp_tool_call" => {
                let (server, tool) = (string(&item["server"]), string(&item["tool"]));
                format!("mcp__{server}__{tool} {}", item["arguments"])
            }
            _ => return,
        };
        transcript.print(LineKind::Action, &action);
    }

    fn completed(&mut self, item: &Value, transcript: &mut Transcript) {
        let has_failed = matches!(string(&item["status"]), "failed" | "declined");
        let kind = if has_failed { LineKind::Warning } else { LineKind::Result };
        match string(&item["type"]) {
            "agent_message" => {
                string(&item["text"]).clone_into(&mut self.last_words);
                transcript.print(LineKind::Said, &self.last_words);
            }
            "reasoning" => transcript.print(LineKind::Thought, string(&item["text"])),
            "command_execution" => transcript.print(kind, string(&item["aggregated_output"])),
            "mcp_tool_call" => {
                transcript.print(kind, &content_text(&item["result"]["content"]));
                transcript.print(LineKind::Warning, string(&item["error"]["message"]));
            }
            "file_change" => {
                transcript.print(LineKind::Action, &format!("apply_patch {}", item["changes"]));
                if has_failed {
                    transcript.print(kind, "The patch was not applied.");
                }
            }
            "web_search" => {
                transcript.print(LineKind::Action, &format!("web_search {}", item["query"]))
            }
            "error" => transcript.print(LineKind::Warning, string(&item["message"])),
            _ => {}
        }
    }
}

impl Reader for Events {
    fn read(&mut self, line: &str, transcript: &mut Transcript) -> Result<(), RunFailure> {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            transcript.print(LineKind::Warning, line.trim_end());
            return Ok(());
        };
        match string(&event["type"]) {
            "thread.started" if is_session(string(&event["thread_id"])) => {
                transcript.session = Some(string(&event["thread_id"]).to_owned());
            }
            "item.started" => self.started(&event["item"], transcript),
            "item.completed" => self.completed(&event["item"], transcript),
            "error" => transcript.print(LineKind::Warning, string(&event["message"])),
            "turn.completed" => self.outcome = Some(Ok(())),
            "turn.failed" => {
                self.outcome = Some(Err(failure::reported(string(&event["error"]["message"]))));
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, transcript: &mut Transcript) {
        let log = read_plain(&self.log, MAX_LOG_BYTES).unwrap_or_default();
        let calls = serde_json::Deserializer::from_slice(&log).into_iter::<Value>();
        let mut unended = HashMap::new();
        for (place, call) in calls.map_while(Result::ok).enumerate() {
            let (id, command) =
                (string(&call["tool_use_id"]), string(&call["tool_input"]["command"]));
            if call["hook_event_name"] == "PreToolUse" {
                unended.insert(id.to_owned(), (place, command.to_owned()));
                continue;
            }
            unended.remove(id);
            if !self.take_shown(command) {
                transcript.record_command(command);
                let output = string(&call["tool_response"]);
                let warning =
                    format!("The sandbox hindered an earlier command.\n$ {command}\n{output}");
                transcript.print(LineKind::Warning, &warning);
            }
        }
        // In a turn that came to its end, those that were neither shown nor ended were refused.
        let cut_off: BTreeMap<_, _> =
            unended.into_values().filter(|_| self.outcome.is_none()).collect();
        for command in cut_off.values().filter(|command| !self.take_shown(command)) {
            transcript.record_command(command);
            transcript.print(LineKind::Action, &format!("$ {command}"));
        }
    }

    fn outcome(&mut self, ending: &Ending) -> Result<String, RunFailure> {
        match self.outcome.take() {
            Some(Err(failure)) => Err(failure),
            Some(Ok(())) if ending.status.success() => Ok(std::mem::take(&mut self.last_words)),
            _ => Err(failure::unexplained(ending, "")),
        }
    }
}

/// `/bin/bash -c 'ls'` is `ls`. The model may name another program as its shell, and that is kept.
fn without_shell(command: &str) -> String {
    let is_shell = |program: &str| {
        let name = program.strip_prefix("/usr").unwrap_or(program).strip_prefix("/bin/");
        matches!(name, Some("bash" | "sh" | "zsh"))
    };
    match shlex::split(command).as_deref() {
        Some([shell, flag, script]) if is_shell(shell) && (flag == "-c" || flag == "-lc") => {
            script.clone()
        }
        _ => command.to_owned(),
    }
}
