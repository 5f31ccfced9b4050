//! Reading what a client prints during a run.

use std::process::ExitStatus;

use drawbridge_model::{RunFailure, Transcript};
use serde_json::Value;

use crate::str_or_empty;

/// Understands one client's standard output.
pub trait OutputReader: Send {
    /// Reads one line of output. An error ends the run.
    fn read(&mut self, line: &str, transcript: &mut Transcript) -> Result<(), RunFailure>;

    /// Called once the run's processes are gone, however they ended.
    fn close(&mut self, _transcript: &mut Transcript) {}

    /// The agent's final message, or why there is none.
    fn outcome(&mut self, exit: &Exit) -> Result<String, RunFailure>;
}

pub struct Exit {
    pub status: ExitStatus,
    /// The end of what the client wrote to standard error.
    pub stderr: String,
}

const MAX_SESSION_ID_BYTES: usize = 64;

/// A session id comes from the client's output and goes into its arguments, so it must not be able
/// to pass for an option.
pub fn is_valid_session_id(id: &str) -> bool {
    id.len() <= MAX_SESSION_ID_BYTES
        && id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && id.chars().all(|character| character.is_ascii_alphanumeric() || "-_".contains(character))
}

/// The text of a tool's result, which is either a string or a list of content blocks.
pub fn content_text(content: &Value) -> String {
    let Some(blocks) = content.as_array() else { return str_or_empty(content).to_owned() };
    blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}
