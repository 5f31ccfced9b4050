//! Visual Studio Code, whose agent can use MCP servers.

use std::path::{Path, PathBuf};

use crate::mcp::McpRegistration;
use crate::{AgentClient, ClientFiles, UserFolder};

pub static CLIENT: AgentClient = AgentClient {
    files: ClientFiles {
        user_folder: UserFolder::InApplicationData("Code/User"),
        ..ClientFiles::NONE
    },
    mcp: Some(&VsCode),
    ..AgentClient::new("vscode", "VS Code")
};

struct VsCode;

impl McpRegistration for VsCode {
    fn config_file(&self, home: &Path, moved_to: Option<&Path>) -> PathBuf {
        CLIENT.files.user_folder(home, moved_to).join("mcp.json")
    }

    fn servers_key(&self) -> &'static str {
        "servers"
    }
}
