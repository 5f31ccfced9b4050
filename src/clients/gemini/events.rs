//! Gemini CLI's event stream.

use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_model::{LineKind, RunFailure, Transcript};
use serde_json::Value;

use crate::str_or_empty;
use crate::wake::workspace::RunLog;
use crate::wake::{Exit, OutputReader, is_valid_session_id};

pub struct EventReader {
    log: RunLog,
    /// The pieces of the message that the model is writing.
    message: String,
    error: Option<String>,
}

impl EventReader {
    pub fn new(log: RunLog) -> Self {
        Self { log, message: String::new(), error: None }
    }

    fn end_message(&mut self, transcript: &mut Transcript) {
        self.log.say(&std::mem::take(&mut self.message), transcript);
    }
}

impl OutputReader for EventReader {
    fn read(&mut self, line: &str, transcript: &mut Transcript) -> Result<(), RunFailure> {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            transcript.print(LineKind::Warning, line.trim_end());
            return Ok(());
        };
        let text = |key: &str| str_or_empty(&event[key]);
        let error = event["error"]["message"].as_str();
        if text("type") != "message" {
            self.end_message(transcript);
        }
        match text("type") {
            "init" if is_valid_session_id(text("session_id")) => {
                transcript.session = Some(text("session_id").to_owned());
            }
            // Text past the limit is dropped, and the answer is then refused as too long.
            "message"
                if text("role") == "assistant" && self.message.len() <= 2 * MAX_TEXT_BYTES =>
            {
                self.message += text("content");
            }
            "tool_use" => {
                self.log.start_call(
                    text("tool_id"),
                    text("tool_name"),
                    &event["parameters"],
                    transcript,
                );
            }
            "tool_result" => {
                self.log.end_call(
                    text("tool_id"),
                    error.map_or(Ok(text("output")), Err),
                    transcript,
                );
            }
            "error" => transcript.print(LineKind::Warning, text("message")),
            "result" if text("status") != "success" => {
                self.error = Some(error.unwrap_or("The model gave no usable answer.").to_owned());
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, transcript: &mut Transcript) {
        self.end_message(transcript);
        self.log.close(transcript);
    }

    fn outcome(&mut self, exit: &Exit) -> Result<String, RunFailure> {
        self.log.outcome(self.error.as_deref(), exit)
    }
}
