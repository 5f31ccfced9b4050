//! Gemini CLI, by Google.

mod events;
mod hooks;
mod launch;
mod nudge;
mod provider;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::mcp::{McpClient, McpRegistration, McpServer};
use crate::{AgentClient, ClientFiles, UserFolder};

pub static CLIENT: AgentClient = AgentClient {
    program: Some("gemini"),
    files: ClientFiles {
        folder: Some(".gemini"),
        user_folder: UserFolder::InMovableHome(HOME_VARIABLE),
        hook_files: &[".gemini/settings.json"],
        read_only_in_tasks: &[".gemini", "GEMINI.md"],
        configuration: &[".gemini*", "gemini.md"],
        credentials: &[".gemini/oauth_creds.json", ".gemini/gemini-credentials.json"],
        ..ClientFiles::NONE
    },
    mcp: Some(&Gemini),
    mcp_client: Some(McpClient {
        name: "gemini-cli-mcp-client",
        longest_wait: Duration::from_secs(540),
    }),
    nudging: Some(&Gemini),
    hook_protocol: Some(&Gemini),
    hook_installer: Some(&Gemini),
    waking: Some(&Gemini),
    ..AgentClient::new("gemini", "Gemini CLI")
};

const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";
const SETTINGS_FILE: &str = "settings.json";

struct Gemini;

impl McpRegistration for Gemini {
    fn config_file(&self, home: &Path, moved_to: Option<&Path>) -> PathBuf {
        CLIENT.files.user_folder(home, moved_to).join(SETTINGS_FILE)
    }

    fn fields(&self, server: &McpServer) -> Value {
        json!({ "command": server.command, "args": server.arguments })
    }
}
