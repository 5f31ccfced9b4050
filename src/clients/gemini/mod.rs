//! Gemini CLI, by Google.

mod hooks;

use std::time::Duration;

use crate::mcp::McpClient;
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
    mcp_client: Some(McpClient {
        name: "gemini-cli-mcp-client",
        longest_wait: Duration::from_secs(540),
    }),
    hook_protocol: Some(&Gemini),
    hook_installer: Some(&Gemini),
    ..AgentClient::new("gemini", "Gemini CLI")
};

struct Gemini;
