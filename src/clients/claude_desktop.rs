//! Claude Desktop, by Anthropic.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::mcp::{McpRegistration, McpServer};
use crate::{AgentClient, ClientFiles, UserFolder};

pub static CLIENT: AgentClient = AgentClient {
    files: ClientFiles {
        user_folder: UserFolder::InApplicationData("Claude"),
        ..ClientFiles::NONE
    },
    mcp: Some(&ClaudeDesktop),
    ..AgentClient::new("claude_desktop", "Claude Desktop")
};

struct ClaudeDesktop;

impl McpRegistration for ClaudeDesktop {
    fn config_file(&self, home: &Path, moved_to: Option<&Path>) -> PathBuf {
        CLIENT.files.user_folder(home, moved_to).join("claude_desktop_config.json")
    }

    fn fields(&self, server: &McpServer) -> Value {
        json!({ "command": server.command, "args": server.arguments })
    }
}
