//! How a client's open conversation can be told that something has arrived.
//!
//! Hooks add a sentence to a prompt or a step. To start a turn, either a hook waits in the
//! background, or the MCP server runs one of the client's commands.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::hooks::{HookCommand, HookInstaller};

/// The subcommand that the hooks run.
pub const SUBCOMMAND: &str = "nudge";
/// With this status, `nudge --wait` asks for a turn. The client expects status 2, so the hook's
/// shell command converts it. Using 2 directly would let a usage error, which has the same status,
/// start turns without end.
pub const EXIT_START_TURN: u8 = 75;
pub const LONGEST_WAIT_SECONDS: u64 = 7 * 24 * 60 * 60;

pub trait Nudging: Sync {
    /// The hooks that `start` adds to the person's own settings.
    fn hooks(&self) -> &'static dyn HookInstaller;

    /// The names that identify the conversation, taken from environment variables that both a hook
    /// and the MCP server can read.
    fn names_in_environment(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether the client gives its MCP server no name for the conversation. The server and the
    /// hooks then both name the conversation after the client's process.
    fn is_named_by_process(&self) -> bool {
        false
    }

    /// The conversation that a tool call comes from, according to the call's `_meta`.
    fn origin_of_call(&self, _meta: &Map<String, Value>) -> Option<CallOrigin> {
        None
    }

    /// Whether a person is using the client. False if a hook's environment shows that a script runs
    /// it.
    fn is_attended(&self) -> bool {
        true
    }

    /// Whether the client itself wrote this prompt.
    fn is_automatic_prompt(&self, _prompt: &str) -> bool {
        false
    }

    /// How to build the arguments that start a turn, if the client's own program can start one in a
    /// conversation.
    fn turn_arguments(&self) -> Option<TurnArguments> {
        None
    }
}

/// A function that builds the arguments with which the client's program starts a turn.
pub type TurnArguments = fn(conversation: &str, message: &str) -> Vec<String>;

pub struct CallOrigin {
    pub conversation: String,
    pub is_headless: bool,
}

/// The parts of a hook's input that nudges need. All clients use these names.
#[derive(Deserialize)]
pub struct NudgePayload {
    pub session_id: String,
    pub cwd: String,
    pub hook_event_name: String,
    /// Set inside a subagent.
    pub agent_id: Option<String>,
    pub prompt: Option<String>,
}

impl NudgePayload {
    pub fn ends_turn(&self) -> bool {
        matches!(self.hook_event_name.as_str(), "Stop" | "Interrupt" | "AfterAgent")
    }

    /// The output that shows the model a sentence.
    pub fn with_context(&self, sentence: &str) -> Value {
        let context =
            json!({ "hookEventName": self.hook_event_name, "additionalContext": sentence });
        json!({ "hookSpecificOutput": context })
    }
}

/// A hook that answers at once. It never fails, so it cannot block a prompt even if the program is gone.
pub(crate) fn reporting_handler(command: &HookCommand) -> Value {
    json!({ "type": "command", "command": format!("{} || true", command.line()), "timeout": 3 })
}
