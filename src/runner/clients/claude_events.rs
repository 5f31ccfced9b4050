//! Claude Code's event stream.

use std::collections::VecDeque;

use drawbridge_model::limits::MAX_PRINTED_LINE_BYTES;
use drawbridge_model::{Digest, LineKind, RunFailure, RunFault, Transcript};
use serde_json::Value;

use super::{content_text, failure, is_session, string};
use crate::output::{Ending, Reader};

#[derive(Default)]
pub struct Events {
    /// Commands that were asked for, by their call. Only the result says whether one was refused.
    asked: VecDeque<(Digest, String)>,
    /// What the provider's latest refusal was about.
    fault: Option<RunFault>,
    outcome: Option<Result<String, RunFailure>>,
}

const MAX_ASKED: usize = 64;
/// The client would go on for minutes with a key that is refused. A renewed token works by now.
const MAX_LOGIN_ATTEMPTS: u64 = 3;

impl Reader for Events {
    fn read(&mut self, line: &str, transcript: &mut Transcript) -> Result<(), RunFailure> {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            transcript.print(LineKind::Warning, line.trim_end());
            return Ok(());
        };
        let blocks = event["message"]["content"].as_array().into_iter().flatten();
        match (string(&event["type"]), string(&event["subtype"])) {
            ("system", "init") => started(&event, transcript),
            ("system", "api_retry") => return retried(&event, transcript),
            ("assistant", _) if event["error"].is_string() => {
                self.fault = fault(&event);
                transcript.print(LineKind::Warning, &content_text(&event["message"]["content"]));
            }
            ("assistant", _) => blocks.for_each(|block| self.wrote(block, transcript)),
            ("user", _) => blocks.for_each(|block| self.returned(block, &event, transcript)),
            ("result", _) => self.outcome = Some(self.result(&event)),
            _ => {}
        }
        Ok(())
    }

    /// A command with no result was still running.
    fn close(&mut self, transcript: &mut Transcript) {
        self.asked.drain(..).for_each(|(_, command)| transcript.record_command(&command));
    }

    fn outcome(&mut self, ending: &Ending) -> Result<String, RunFailure> {
        match self.outcome.take() {
            Some(Err(failure)) => Err(failure),
            Some(Ok(words)) if ending.status.success() => Ok(words),
            _ => Err(sandbox_failure(&ending.complaint)
                .unwrap_or_else(|| failure::unexplained(ending, ""))),
        }
    }
}

impl Events {
    fn wrote(&mut self, block: &Value, transcript: &mut Transcript) {
        let (tool, input) = (string(&block["name"]), &block["input"]);
        match (string(&block["type"]), input["command"].as_str()) {
            ("text", _) => transcript.print(LineKind::Said, string(&block["text"])),
            ("thinking", _) => transcript.print(LineKind::Thought, string(&block["thinking"])),
            ("tool_use", Some(command)) if tool == "Bash" => {
                transcript.print(LineKind::Action, &format!("$ {command}"));
                let command = &command[..command.floor_char_boundary(MAX_PRINTED_LINE_BYTES)];
                self.asked.push_back((call(&block["id"]), command.to_owned()));
                if self.asked.len() > MAX_ASKED
                    && let Some((_, oldest)) = self.asked.pop_front()
                {
                    transcript.record_command(&oldest);
                }
            }
            ("tool_use", _) => transcript.print(LineKind::Action, &format!("{tool} {input}")),
            _ => {}
        }
    }

    fn returned(&mut self, block: &Value, event: &Value, transcript: &mut Transcript) {
        if block["type"] != "tool_result" {
            return;
        }
        let kind = if block["is_error"] == true { LineKind::Warning } else { LineKind::Result };
        transcript.print(kind, &content_text(&block["content"]));
        let id = &block["tool_use_id"];
        // Not from the result's text, which the command itself writes.
        let was_refused = event["tool_result_meta"].as_array().into_iter().flatten().any(|meta| {
            meta["id"] == *id
                && (meta["permission_decision"]["decision"] == "reject"
                    || meta["call_ended"] == "target_unavailable"
                    || meta["input_invalid"] == true)
        });
        if let Some(index) = self.asked.iter().position(|(asked, _)| *asked == call(id))
            && let Some((_, command)) = self.asked.remove(index)
            && !was_refused
        {
            transcript.record_command(&command);
        }
    }

    fn result(&self, event: &Value) -> Result<String, RunFailure> {
        let words = string(&event["result"]);
        if event["is_error"] == false && event["subtype"] == "success" {
            return Ok(event
                .get("structured_output")
                .map_or_else(|| words.into(), Value::to_string));
        }
        let errors = event["errors"].as_array().into_iter().flatten().map(string);
        let message = errors.chain([words]).collect::<Vec<_>>().join(" ");
        Err(match self.fault {
            Some(fault) => failure::explained(fault, &message),
            None => sandbox_failure(&message).unwrap_or_else(|| failure::reported(&message)),
        })
    }
}

fn started(event: &Value, transcript: &mut Transcript) {
    if let Some(session) = event["session_id"].as_str().filter(|session| is_session(session)) {
        transcript.session = Some(session.to_owned());
    }
    for server in event["mcp_servers"].as_array().into_iter().flatten() {
        if server["status"] == "failed" {
            let warning = format!("The MCP server {} did not start.", server["name"]);
            transcript.print(LineKind::Warning, &warning);
        }
    }
}

fn retried(event: &Value, transcript: &mut Transcript) -> Result<(), RunFailure> {
    let message = format!("{} ({})", string(&event["error"]), event["error_status"]);
    transcript.print(LineKind::Warning, &format!("The model did not answer: {message}"));
    match fault(event) {
        Some(fault @ RunFault::Login) if event["attempt"].as_u64() >= Some(MAX_LOGIN_ATTEMPTS) => {
            Err(failure::explained(fault, &message))
        }
        _ => Ok(()),
    }
}

fn fault(event: &Value) -> Option<RunFault> {
    match string(&event["error"]) {
        "authentication_failed" => Some(RunFault::Login),
        "billing_error" | "rate_limit" => Some(RunFault::Quota),
        _ => None,
    }
}

fn sandbox_failure(message: &str) -> Option<RunFailure> {
    let is_about_sandbox = message.to_lowercase().contains("sandbox required but unavailable");
    is_about_sandbox.then(|| failure::explained(RunFault::NoSandbox, message))
}

fn call(id: &Value) -> Digest {
    Digest::of(string(id).as_bytes())
}
