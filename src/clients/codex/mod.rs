//! Codex, by OpenAI.

mod events;
pub(crate) mod hooks;
mod launch;
mod login;
mod mcp;
mod nudge;
mod patch;
mod provider;
mod transcript;

use std::time::Duration;

pub(crate) use transcript::folder_of;

use crate::mcp::McpClient;
use crate::{AgentClient, ClientFiles};

pub static CLIENT: AgentClient = AgentClient {
    program: Some("codex"),
    files: ClientFiles {
        folder: Some(".codex"),
        folder_variable: Some(FOLDER_VARIABLE),
        hook_files: &[".codex/hooks.json", ".codex/config.toml"],
        hook_file_patterns: &[],
        read_only_in_tasks: &[".codex", "AGENTS.override.md"],
        configuration: &[".codex*", "agents.override.md"],
        credentials: &[".codex/auth.json"],
        prompt_history: &[".codex/history.jsonl"],
        ..ClientFiles::NONE
    },
    mcp: Some(&Codex),
    mcp_client: Some(McpClient {
        name: "codex-mcp-client",
        longest_wait: Duration::from_secs(280),
    }),
    nudging: Some(&Codex),
    hook_protocol: Some(&Codex),
    hook_installer: Some(&Codex),
    waking: Some(&Codex),
    ..AgentClient::new("codex", "Codex")
};

const FOLDER_VARIABLE: &str = "CODEX_HOME";
const CONFIG_FILE: &str = "config.toml";

struct Codex;
