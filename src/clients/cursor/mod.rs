//! Cursor, the editor and its command-line agent.

mod hooks;

use std::path::{Path, PathBuf};

use crate::mcp::McpRegistration;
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
    mcp: Some(&Cursor),
    hook_protocol: Some(&Cursor),
    hook_installer: Some(&Cursor),
    ..AgentClient::new("cursor", "Cursor")
};

struct Cursor;

impl McpRegistration for Cursor {
    fn config_file(&self, home: &Path, moved_to: Option<&Path>) -> PathBuf {
        CLIENT.files.user_folder(home, moved_to).join("mcp.json")
    }
}
