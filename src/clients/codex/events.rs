//! Codex's event stream.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use drawbridge_model::{Digest, LineKind, RunFailure, Transcript};
use drawbridge_platform::read_without_link;
use serde_json::Value;

use crate::str_or_empty;
use crate::wake::{Exit, OutputReader, content_text, failure, is_valid_session_id};

pub struct EventReader {
    /// Where the hooks list every command as it begins and ends.
    log: PathBuf,
    /// The commands that the stream showed, so that the log adds only the others.
    shown: Vec<Digest>,
    last_message: String,
    outcome: Option<Result<(), RunFailure>>,
}

const MAX_SHOWN: usize = 10_000;
const MAX_LOG_BYTES: u64 = 32 * 1024 * 1024;

impl EventReader {
    pub fn new(log: PathBuf) -> Self {
        Self { log, shown: Vec::new(), last_message: String::new(), outcome: None }
    }

    /// Whether the stream showed this command. If so, one record of it is used up.
    fn take_shown(&mut self, command: &str) -> bool {
        let digest = Digest::of(command.as_bytes());
        let index = self.shown.iter().position(|shown| *shown == digest);
        index.map(|index| self.shown.swap_remove(index)).is_some()
    }

    fn read_started_item(&mut self, item: &Value, transcript: &mut Transcript) {
        let action = match str_or_empty(&item["type"]) {
            "command_execution" => {
                let command = without_shell(str_or_empty(&item["command"]));
                transcript.record_command(&command, None);
                if self.shown.len() < MAX_SHOWN {
                    self.shown.push(Digest::of(command.as_bytes()));
                }
                format!("$ {command}")
            }
            "mcp_tool_call" => {
                let server = str_or_empty(&item["server"]);
                let tool = str_or_empty(&item["tool"]);
                format!("mcp__{server}__{tool} {}", item["arguments"])
            }
            _ => return,
        };
        transcript.print(LineKind::Action, &action);
    }

    fn read_completed_item(&mut self, item: &Value, transcript: &mut Transcript) {
        let has_failed = matches!(str_or_empty(&item["status"]), "failed" | "declined");
        let kind = if has_failed { LineKind::Warning } else { LineKind::Result };
        match str_or_empty(&item["type"]) {
            "agent_message" => {
                str_or_empty(&item["text"]).clone_into(&mut self.last_message);
                transcript.print(LineKind::Said, &self.last_message);
            }
            "reasoning" => transcript.print(LineKind::Thought, str_or_empty(&item["text"])),
            "command_execution" => {
                transcript.print(kind, str_or_empty(&item["aggregated_output"]));
                // Codex reports -1 for a command that it ended.
                if let Some(Ok(status)) = item["exit_code"].as_u64().map(i32::try_from) {
                    let command = without_shell(str_or_empty(&item["command"]));
                    transcript.record_exit_status(&command, status);
                }
            }
            "mcp_tool_call" => {
                transcript.print(kind, &content_text(&item["result"]["content"]));
                transcript.print(LineKind::Warning, str_or_empty(&item["error"]["message"]));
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
            "error" => transcript.print(LineKind::Warning, str_or_empty(&item["message"])),
            _ => {}
        }
    }
}

impl OutputReader for EventReader {
    fn read(&mut self, line: &str, transcript: &mut Transcript) -> Result<(), RunFailure> {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            transcript.print(LineKind::Warning, line.trim_end());
            return Ok(());
        };
        match str_or_empty(&event["type"]) {
            "thread.started" if is_valid_session_id(str_or_empty(&event["thread_id"])) => {
                transcript.session = Some(str_or_empty(&event["thread_id"]).to_owned());
            }
            "item.started" => self.read_started_item(&event["item"], transcript),
            "item.completed" => self.read_completed_item(&event["item"], transcript),
            "error" => transcript.print(LineKind::Warning, str_or_empty(&event["message"])),
            "turn.completed" => self.outcome = Some(Ok(())),
            "turn.failed" => {
                self.outcome =
                    Some(Err(failure::from_message(str_or_empty(&event["error"]["message"]))));
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, transcript: &mut Transcript) {
        let log = read_without_link(&self.log, MAX_LOG_BYTES).unwrap_or_default();
        let calls = serde_json::Deserializer::from_slice(&log).into_iter::<Value>();
        let mut unfinished = HashMap::new();
        for (position, call) in calls.map_while(Result::ok).enumerate() {
            let id = str_or_empty(&call["tool_use_id"]);
            let command = str_or_empty(&call["tool_input"]["command"]);
            if call["hook_event_name"] == "PreToolUse" {
                unfinished.insert(id.to_owned(), (position, command.to_owned()));
                continue;
            }
            unfinished.remove(id);
            if !self.take_shown(command) {
                transcript.record_command(command, None);
                let output = str_or_empty(&call["tool_response"]);
                let warning =
                    format!("The sandbox blocked an earlier command.\n$ {command}\n{output}");
                transcript.print(LineKind::Warning, &warning);
            }
        }
        // If the turn ended normally, the guard refused these commands. Otherwise, they were cut
        // off.
        let cut_off: BTreeMap<_, _> =
            unfinished.into_values().filter(|_| self.outcome.is_none()).collect();
        for command in cut_off.values().filter(|command| !self.take_shown(command)) {
            transcript.record_command(command, None);
            transcript.print(LineKind::Action, &format!("$ {command}"));
        }
    }

    fn outcome(&mut self, exit: &Exit) -> Result<String, RunFailure> {
        match self.outcome.take() {
            Some(Err(failure)) => Err(failure),
            Some(Ok(())) if exit.status.success() => Ok(std::mem::take(&mut self.last_message)),
            _ => Err(failure::from_exit(exit, "")),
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
