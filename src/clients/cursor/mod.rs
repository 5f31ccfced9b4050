//! Cursor, the editor and its command-line agent.

mod hooks;

use crate::{AgentClient, ClientFiles};

pub static CLIENT: AgentClient = AgentClient {
    files: ClientFiles {
        folder: Some(".cursor"),
        hook_files: &[".cursor/hooks.json"],
        read_only_in_tasks: &[".cursor"],
        configuration: &[".cursor*"],
        credentials: &[".config/cursor/auth.json", ".cursor/auth.json"],
        ..ClientFiles::NONE
    },
    hook_protocol: Some(&Cursor),
    hook_installer: Some(&Cursor),
    ..AgentClient::new("cursor", "Cursor")
};

struct Cursor;
