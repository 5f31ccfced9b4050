//! Gemini CLI, by Google.

mod hooks;

use crate::{AgentClient, ClientFiles};

pub static CLIENT: AgentClient = AgentClient {
    files: ClientFiles {
        folder: Some(".gemini"),
        hook_files: &[".gemini/settings.json"],
        read_only_in_tasks: &[".gemini"],
        configuration: &[".gemini*", "gemini.md"],
        credentials: &[".gemini/oauth_creds.json"],
        ..ClientFiles::NONE
    },
    hook_protocol: Some(&Gemini),
    hook_installer: Some(&Gemini),
    ..AgentClient::new("gemini", "Gemini CLI")
};

struct Gemini;
