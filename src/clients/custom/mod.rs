//! Any other program. It can be woken as a custom command, and it can call the guard in the plain
//! form.

mod launch;
mod plain_form;

use drawbridge_model::ClientId;

pub use self::launch::PlainOutput;
pub(crate) use self::plain_form::parse as parse_plain_form;
use crate::AgentClient;

/// The program that the person names in Settings.
pub static COMMAND: AgentClient = AgentClient {
    waking: Some(&launch::CustomCommand),
    ..AgentClient::new(ClientId::CUSTOM, "a custom command")
};

/// Whatever program sends `drawbridge hook` a payload in the plain form.
pub static PLAIN_FORM: AgentClient = AgentClient {
    hook_protocol: Some(&plain_form::PlainForm),
    ..AgentClient::new("plain", "An agent")
};
