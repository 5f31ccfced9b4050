//! The workspace tools: Drawbridge's own tools for files and commands.
//!
//! They are for a client that cannot keep its own tools away from its key and its network, or that
//! obeys the files of the folder in which it starts. Such a client starts in an empty folder with its
//! own tools switched off, and sees none of the person's files. The tools run in a second sandbox,
//! which has the files but no key.

use std::collections::VecDeque;
use std::path::PathBuf;

use drawbridge_model::limits::MAX_PRINTED_LINE_BYTES;
use drawbridge_model::{Digest, LineKind, RunFailure, Transcript};
use serde_json::Value;

use super::{LaunchContext, Purpose, failure};
use crate::hooks::ToolKind;

pub const SERVER_NAME: &str = "drawbridge-workspace";
pub const READ_FILE: &str = "read_file";
pub const LIST_FILES: &str = "list_files";
pub const SEARCH_FILES: &str = "search_files";
pub const WRITE_FILE: &str = "write_file";
pub const EDIT_FILE: &str = "edit_file";
pub const RUN_COMMAND: &str = "run_command";
/// A command's result starts with this prefix and the exit status, so that the command's own output
/// cannot be mistaken for them.
pub const EXIT_STATUS: &str = "Exit status ";
/// The time limit that a client is given for one tool call. It is longer than a command may take.
pub(crate) const CALL_TIMEOUT_MILLIS: u64 = 2 * 60 * 60 * 1000;
const MAX_PENDING_COMMANDS: usize = 64;

pub struct Workspace {
    /// The tools' working folder.
    pub folder: PathBuf,
    /// Where the tools' MCP server listens.
    pub socket: PathBuf,
}

/// Returns the kind of a tool, given its name in the form `mcp__SERVER__TOOL`.
pub(crate) fn kind_of(name: &str) -> Option<ToolKind> {
    Some(match name.strip_prefix("mcp__")?.strip_prefix(SERVER_NAME)?.strip_prefix("__")? {
        READ_FILE => ToolKind::Read,
        LIST_FILES => ToolKind::List,
        SEARCH_FILES => ToolKind::Search,
        WRITE_FILE => ToolKind::Write,
        EDIT_FILE => ToolKind::Replace,
        RUN_COMMAND => ToolKind::Command,
        _ => return None,
    })
}

pub(crate) fn exit_status(result: &str) -> Option<i32> {
    result.lines().next()?.strip_prefix(EXIT_STATUS)?.parse().ok()
}

/// The system prompt and the first message. The client's own system prompt is replaced, because it
/// describes tools that are switched off.
pub(crate) fn prompts<'c>(context: &LaunchContext<'c>) -> (String, &'c str) {
    match context.purpose {
        Purpose::Work { instructions, prompt, .. } => {
            let folder = context.workspace.map(|workspace| workspace.folder.display());
            let folder = folder.map(|folder| folder.to_string()).unwrap_or_default();
            let system = format!(
                "You are a careful software engineer, working alone: nobody can answer you until you \
                 have finished. Reach files and run commands only with the tools of {SERVER_NAME}. Your \
                 working folder is {folder}, whatever else is named as such. Read the code before you \
                 describe or change it, follow its conventions, and check your work where you can.\
                 \n\n{instructions}"
            );
            (system, prompt)
        }
        Purpose::Query { instructions, schema, input } => (
            format!("{instructions}\n\nPrint only one JSON value that fits this schema: {schema}"),
            input,
        ),
    }
}

/// Turns a client's events into the transcript and the final message.
#[derive(Default)]
pub(crate) struct RunLog {
    /// The commands that have no result yet, by call id.
    pending: VecDeque<(Digest, String)>,
    /// What the model has said since its last call.
    said: String,
    is_query: bool,
}

impl RunLog {
    pub fn new(purpose: &Purpose) -> Self {
        Self { is_query: matches!(purpose, Purpose::Query { .. }), ..Self::default() }
    }

    pub fn say(&mut self, text: &str, transcript: &mut Transcript) {
        if !text.trim().is_empty() {
            transcript.print(LineKind::Said, text);
            self.said = text.trim().to_owned();
        }
    }

    pub fn start_call(&mut self, id: &str, tool: &str, input: &Value, transcript: &mut Transcript) {
        self.said.clear();
        let is_command = tool.ends_with(&format!("{SERVER_NAME}_{RUN_COMMAND}"));
        let Some(command) = input["command"].as_str().filter(|_| is_command) else {
            return transcript.print(LineKind::Action, &format!("{tool} {input}"));
        };
        transcript.print(LineKind::Action, &format!("$ {command}"));
        let command = &command[..command.floor_char_boundary(MAX_PRINTED_LINE_BYTES)];
        self.pending.push_back((Digest::of(id.as_bytes()), command.to_owned()));
        if self.pending.len() > MAX_PENDING_COMMANDS
            && let Some((_, oldest)) = self.pending.pop_front()
        {
            transcript.record_command(&oldest, None);
        }
    }

    /// Logs the result of a tool call. A command is recorded even after an error. The node removes
    /// those that the guard refused.
    pub fn end_call(&mut self, id: &str, result: Result<&str, &str>, transcript: &mut Transcript) {
        match result {
            Ok(output) => transcript.print(LineKind::Result, output),
            Err(error) => transcript.print(LineKind::Warning, error),
        }
        let id = Digest::of(id.as_bytes());
        if let Some(index) = self.pending.iter().position(|(pending, _)| *pending == id)
            && let Some((_, command)) = self.pending.remove(index)
        {
            transcript.record_command(&command, result.ok().and_then(exit_status));
        }
    }

    /// Records the commands that have no result, because they were still running when the run
    /// ended.
    pub fn close(&mut self, transcript: &mut Transcript) {
        self.pending.drain(..).for_each(|(_, command)| transcript.record_command(&command, None));
    }

    pub fn outcome(&self, error: Option<&str>, exit: &super::Exit) -> Result<String, RunFailure> {
        match error {
            Some(message) => Err(failure::from_message(message)),
            None if !exit.status.success() => Err(failure::from_exit(exit, "")),
            None => {
                // These clients cannot make the model keep to a schema.
                let in_block =
                    self.said.strip_prefix("```json").and_then(|rest| rest.strip_suffix("```"));
                Ok(in_block.filter(|_| self.is_query).unwrap_or(&self.said).trim().to_owned())
            }
        }
    }
}
