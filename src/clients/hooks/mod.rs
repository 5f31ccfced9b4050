//! Hooks: the commands that a client runs before and after each action, which is how it calls the
//! guard.
//!
//! A [`HookProtocol`] turns the client's JSON into a [`HookPayload`], and the guard's
//! [`HookAnswer`] back into the client's JSON. A [`HookInstaller`] describes how to add the hooks
//! to its settings.

mod answer;
mod call;
pub(crate) mod install;
mod payload;
mod saved;
pub(crate) mod tools;
pub(crate) mod transcript;

use std::path::Path;

use serde_json::Value;

pub use self::answer::{HookAnswer, HookOutput};
pub use self::call::{
    Change, Edit, EditTool, HookEvent, Hunk, Replacement, Search, ToolAction, ToolCall,
};
pub use self::install::{HookCommand, HookInstaller, HookTiming, InstalledHooks, OffSwitch};
pub use self::payload::{EventKind, HookPayload, ToolUse};
pub use self::saved::saved_calls;
pub use self::tools::{ToolKind, command_in};

pub trait HookProtocol: Sync {
    /// Whether the payload is certainly this client's. If no client recognises a payload, it is
    /// taken to come from the client that `--agent` names.
    fn recognises(&self, _event: &str, _payload: &Value) -> bool {
        false
    }

    /// The values of `hook_event_name` that the client sends. An event that no client lists is
    /// refused.
    fn events(&self) -> &'static [(&'static str, EventKind)];

    /// What each of the client's built-in tools does.
    fn tools(&self) -> &'static [(&'static str, ToolKind)];

    /// Finds the tool's name and arguments in the payload.
    fn tool_use<'p>(&self, _event: &str, payload: &'p Value) -> Result<ToolUse<'p>, String> {
        ToolUse::in_usual_fields(payload)
    }

    /// What the hook prints. `is_before_action` says that an action is waiting for this answer.
    fn output(&self, answer: HookAnswer, is_before_action: bool) -> HookOutput;

    /// Whether the client can be relied on to show its own permission prompt when the hook asks for
    /// one.
    fn can_ask(&self) -> bool {
        false
    }

    /// Whether the payload after a command shows that the command succeeded. The command controls
    /// its own output, so that may be used only as evidence of failure.
    fn reports_success(&self, _payload: &Value) -> bool {
        false
    }

    /// Whether a command succeeded, for a client that records the exit status only in its
    /// transcript. This may wait for the client to write it.
    fn transcript_shows_success(&self, _call: &ToolCall, _transcript: &Path) -> bool {
        false
    }

    /// Adds the task and the reasoning behind a call from the client's transcript, for the auditor.
    fn add_context(&self, _call: &mut ToolCall, _transcript: &Path) {}

    /// Returns those of `call_ids` that the client refused by itself, without prompting the person.
    fn refused_without_prompt(&self, _call_ids: &[&str], _transcript: &Path) -> Vec<String> {
        Vec::new()
    }

    /// The edits that the client makes itself when it is given this shell command.
    fn edits_in_command(&self, _command: &str) -> Vec<Edit> {
        Vec::new()
    }
}

/// The edits that any client would make itself when it is given this shell command.
pub fn edits_in_command(command: &str) -> Vec<Edit> {
    protocols().flat_map(|protocol| protocol.edits_in_command(command)).collect()
}

fn protocols() -> impl Iterator<Item = &'static dyn HookProtocol> {
    crate::ALL.iter().filter_map(|client| client.hook_protocol)
}

/// Looks a name up in the sender's own table, and then in those of all clients. Clients borrow each
/// other's event and tool names, and a borrowed name must not escape the guard.
fn look_up<T: Copy>(
    name: &str,
    sender: &'static dyn HookProtocol,
    table: fn(&dyn HookProtocol) -> &'static [(&'static str, T)],
) -> Option<T> {
    let mut rows = [sender].into_iter().chain(protocols()).flat_map(table);
    rows.find(|(listed, _)| *listed == name).map(|(_, value)| *value)
}
