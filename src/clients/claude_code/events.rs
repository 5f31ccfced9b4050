//! Claude Code's event stream.

use std::collections::VecDeque;

use drawbridge_model::limits::MAX_PRINTED_LINE_BYTES;
use drawbridge_model::{Digest, LineKind, RunFailure, RunFault, Transcript};
use serde_json::Value;

use crate::str_or_empty;
use crate::wake::{Exit, OutputReader, content_text, failure, is_valid_session_id};

#[derive(Default)]
pub struct EventReader {
    /// The commands that have no result yet, by call id. Only the result says whether one was
    /// refused.
    pending_commands: VecDeque<(Digest, String)>,
    /// The cause of the provider's latest error.
    fault: Option<RunFault>,
    outcome: Option<Result<String, RunFailure>>,
}

const MAX_PENDING_COMMANDS: usize = 64;
/// The run ends once its key has been refused this often, because Claude Code would retry for
/// minutes. A renewed token takes effect within these attempts.
const MAX_LOGIN_ATTEMPTS: u64 = 3;

impl OutputReader for EventReader {
    fn read(&mut self, line: &str, transcript: &mut Transcript) -> Result<(), RunFailure> {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            transcript.print(LineKind::Warning, line.trim_end());
            return Ok(());
        };
        let blocks = event["message"]["content"].as_array().into_iter().flatten();
        match (str_or_empty(&event["type"]), str_or_empty(&event["subtype"])) {
            ("system", "init") => read_start(&event, transcript),
            ("system", "api_retry") => return read_retry(&event, transcript),
            ("assistant", _) if event["error"].is_string() => {
                self.fault = fault(&event);
                transcript.print(LineKind::Warning, &content_text(&event["message"]["content"]));
            }
            ("assistant", _) => {
                blocks.for_each(|block| self.read_assistant_block(block, transcript))
            }
            ("user", _) => {
                blocks.for_each(|block| self.read_tool_result(block, &event, transcript))
            }
            ("result", _) => self.outcome = Some(self.result(&event)),
            _ => {}
        }
        Ok(())
    }

    /// Records the commands that have no result, because they were still running when the run
    /// ended.
    fn close(&mut self, transcript: &mut Transcript) {
        self.pending_commands
            .drain(..)
            .for_each(|(_, command)| transcript.record_command(&command, None));
    }

    fn outcome(&mut self, exit: &Exit) -> Result<String, RunFailure> {
        match self.outcome.take() {
            Some(Err(failure)) => Err(failure),
            Some(Ok(answer)) if exit.status.success() => Ok(answer),
            _ => Err(sandbox_failure(&exit.stderr).unwrap_or_else(|| failure::from_exit(exit, ""))),
        }
    }
}

impl EventReader {
    fn read_assistant_block(&mut self, block: &Value, transcript: &mut Transcript) {
        let tool = str_or_empty(&block["name"]);
        let input = &block["input"];
        match (str_or_empty(&block["type"]), input["command"].as_str()) {
            ("text", _) => transcript.print(LineKind::Said, str_or_empty(&block["text"])),
            ("thinking", _) => {
                transcript.print(LineKind::Thought, str_or_empty(&block["thinking"]))
            }
            ("tool_use", Some(command)) if tool == "Bash" => {
                transcript.print(LineKind::Action, &format!("$ {command}"));
                let command = &command[..command.floor_char_boundary(MAX_PRINTED_LINE_BYTES)];
                self.pending_commands.push_back((call_id(&block["id"]), command.to_owned()));
                if self.pending_commands.len() > MAX_PENDING_COMMANDS
                    && let Some((_, oldest)) = self.pending_commands.pop_front()
                {
                    transcript.record_command(&oldest, None);
                }
            }
            ("tool_use", _) => transcript.print(LineKind::Action, &format!("{tool} {input}")),
            _ => {}
        }
    }

    fn read_tool_result(&mut self, block: &Value, event: &Value, transcript: &mut Transcript) {
        if block["type"] != "tool_result" {
            return;
        }
        let kind = if block["is_error"] == true { LineKind::Warning } else { LineKind::Result };
        transcript.print(kind, &content_text(&block["content"]));
        let id = &block["tool_use_id"];
        // The result's text cannot show whether the command was refused, because the command itself
        // writes it.
        let was_refused = event["tool_result_meta"].as_array().into_iter().flatten().any(|meta| {
            meta["id"] == *id
                && (meta["permission_decision"]["decision"] == "reject"
                    || meta["call_ended"] == "target_unavailable"
                    || meta["input_invalid"] == true)
        });
        if let Some(index) =
            self.pending_commands.iter().position(|(pending, _)| *pending == call_id(id))
            && let Some((_, command)) = self.pending_commands.remove(index)
            && !was_refused
        {
            transcript.record_command(&command, exit_status(block, &event["tool_use_result"]));
        }
    }

    fn result(&self, event: &Value) -> Result<String, RunFailure> {
        let answer = str_or_empty(&event["result"]);
        if event["is_error"] == false && event["subtype"] == "success" {
            return Ok(event
                .get("structured_output")
                .map_or_else(|| answer.into(), Value::to_string));
        }
        let errors = event["errors"].as_array().into_iter().flatten().map(str_or_empty);
        let message = errors.chain([answer]).collect::<Vec<_>>().join(" ");
        Err(match self.fault {
            Some(fault) => failure::with_advice(fault, &message),
            None => sandbox_failure(&message).unwrap_or_else(|| failure::from_message(&message)),
        })
    }
}

/// Finds a command's exit status. Claude Code starts the result of a failed command with it, but
/// gives none for a status that it does not count as a failure, such as that of a `grep` that found
/// nothing.
fn exit_status(result: &Value, details: &Value) -> Option<i32> {
    if result["is_error"] == true {
        let text = content_text(&result["content"]);
        return text.lines().next()?.strip_prefix("Exit code ")?.parse().ok();
    }
    let is_plain_success =
        details["interrupted"] == false && details["returnCodeInterpretation"].is_null();
    is_plain_success.then_some(0)
}

fn read_start(event: &Value, transcript: &mut Transcript) {
    if let Some(session) =
        event["session_id"].as_str().filter(|session| is_valid_session_id(session))
    {
        transcript.session = Some(session.to_owned());
    }
    for server in event["mcp_servers"].as_array().into_iter().flatten() {
        if server["status"] == "failed" {
            let warning = format!("The MCP server {} did not start.", server["name"]);
            transcript.print(LineKind::Warning, &warning);
        }
    }
}

fn read_retry(event: &Value, transcript: &mut Transcript) -> Result<(), RunFailure> {
    let message = format!("{} ({})", str_or_empty(&event["error"]), event["error_status"]);
    transcript.print(LineKind::Warning, &format!("The model did not answer: {message}"));
    match fault(event) {
        Some(fault @ RunFault::Login) if event["attempt"].as_u64() >= Some(MAX_LOGIN_ATTEMPTS) => {
            Err(failure::with_advice(fault, &message))
        }
        _ => Ok(()),
    }
}

fn fault(event: &Value) -> Option<RunFault> {
    match str_or_empty(&event["error"]) {
        "authentication_failed" => Some(RunFault::Login),
        "billing_error" | "rate_limit" => Some(RunFault::Quota),
        _ => None,
    }
}

fn sandbox_failure(message: &str) -> Option<RunFailure> {
    let is_about_sandbox = message.to_lowercase().contains("sandbox required but unavailable");
    is_about_sandbox.then(|| failure::with_advice(RunFault::NoSandbox, message))
}

fn call_id(id: &Value) -> Digest {
    Digest::of(str_or_empty(id).as_bytes())
}
