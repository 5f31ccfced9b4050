//! The events of `opencode run`, and the one that the run's plugin adds.

use drawbridge_model::{LineKind, RunFailure, Transcript};
use serde_json::Value;

use crate::str_or_empty;
use crate::wake::workspace::RunLog;
use crate::wake::{Exit, OutputReader, is_valid_session_id};

pub struct EventReader {
    log: RunLog,
    error: Option<String>,
}

impl EventReader {
    pub fn new(log: RunLog) -> Self {
        Self { log, error: None }
    }
}

impl OutputReader for EventReader {
    fn read(&mut self, line: &str, transcript: &mut Transcript) -> Result<(), RunFailure> {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            transcript.print(LineKind::Warning, line.trim_end());
            return Ok(());
        };
        if let Some(session) = event["sessionID"].as_str().filter(|id| is_valid_session_id(id)) {
            transcript.session = Some(session.to_owned());
        }
        let part = &event["part"];
        let text = |key: &str| str_or_empty(&part[key]);
        match str_or_empty(&event["type"]) {
            "text" => self.log.say(text("text"), transcript),
            "reasoning" => transcript.print(LineKind::Thought, text("text")),
            "tool_start" => {
                self.log.start_call(text("callID"), text("tool"), &part["args"], transcript)
            }
            "tool_use" => {
                let output = str_or_empty(&part["state"]["output"]);
                let result = part["state"]["error"].as_str().map_or(Ok(output), Err);
                self.log.end_call(text("callID"), result, transcript);
            }
            "error" => {
                let (name, details) = (&event["error"]["name"], &event["error"]["data"]);
                let message = str_or_empty(
                    Some(&details["message"]).filter(|text| text.is_string()).unwrap_or(name),
                );
                let status = details["statusCode"].as_u64().map(|status| format!(" ({status})"));
                let message = format!("{message}{}", status.unwrap_or_default());
                transcript.print(LineKind::Warning, &message);
                // opencode recovers from some errors, so its exit status decides whether this one
                // counts.
                self.error.get_or_insert(message);
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, transcript: &mut Transcript) {
        self.log.close(transcript);
    }

    fn outcome(&mut self, exit: &Exit) -> Result<String, RunFailure> {
        self.log.outcome(self.error.as_deref().filter(|_| !exit.status.success()), exit)
    }
}
