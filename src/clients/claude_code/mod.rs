//! Claude Code, by Anthropic.

mod events;
pub(crate) mod hooks;
mod launch;
mod login;
mod mcp;
mod nudge;
mod provider;
mod transcript;

use std::time::Duration;

use crate::mcp::McpClient;
use crate::{AgentClient, ClientFiles};

pub static CLIENT: AgentClient = AgentClient {
    program: Some("claude"),
    files: ClientFiles {
        folder: Some(".claude"),
        folder_variable: Some(FOLDER_VARIABLE),
        hook_files: &[".claude/settings.json", ".claude/settings.local.json"],
        hook_file_patterns: &[
            ".claude/settings*.json",
            "claude-code/managed-settings.json",
            "claudecode/managed-settings.json",
        ],
        read_only_in_tasks: &[".claude", "CLAUDE.md", "CLAUDE.local.md"],
        configuration: &[".claude*", "claude.md", "claude.local.md"],
        credentials: &[".claude/.credentials.json", "~/.claude.json"],
        prompt_history: &[".claude/history.jsonl"],
        ..ClientFiles::NONE
    },
    mcp: Some(&ClaudeCode),
    mcp_client: Some(McpClient { name: "claude-code", longest_wait: Duration::from_secs(1500) }),
    nudging: Some(&ClaudeCode),
    hook_protocol: Some(&ClaudeCode),
    hook_installer: Some(&ClaudeCode),
    waking: Some(&ClaudeCode),
    ..AgentClient::new("claude_code", "Claude Code")
};

const FOLDER_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

struct ClaudeCode;
