//! opencode. It has no hooks, so Drawbridge gives it plugins that call the same commands.

mod events;
mod hooks;
mod launch;
mod nudge;
mod provider;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::mcp::{Entry, McpClient, McpRegistration, McpServer};
use crate::{AgentClient, ClientFiles, UserFolder};

pub static CLIENT: AgentClient = AgentClient {
    program: Some("opencode"),
    files: ClientFiles {
        folder: Some(".opencode"),
        user_folder: UserFolder::InXdgConfig("opencode"),
        hook_files: &["plugins/drawbridge-guard.js"],
        hook_file_patterns: &[".opencode/plugins", "opencode/plugins", ".config/opencode"],
        read_only_in_tasks: &[".opencode", "opencode.json", "opencode.jsonc"],
        configuration: &[".opencode*", "opencode.json*"],
        ..ClientFiles::NONE
    },
    mcp: Some(&Opencode),
    // opencode's time limit for one call is 60 s, but each progress notification renews that.
    mcp_client: Some(McpClient { name: "opencode", longest_wait: Duration::from_secs(540) }),
    nudging: Some(&Opencode),
    hook_protocol: Some(&Opencode),
    hook_installer: Some(&Opencode),
    waking: Some(&Opencode),
    ..AgentClient::new("opencode", "opencode")
};

/// opencode merges all of these files, and the later ones take precedence.
const CONFIG_FILES: [&str; 3] = ["config.json", "opencode.json", "opencode.jsonc"];

struct Opencode;

impl McpRegistration for Opencode {
    fn config_file(&self, home: &Path, moved_to: Option<&Path>) -> PathBuf {
        let [_, usual, with_comments] =
            CONFIG_FILES.map(|name| CLIENT.files.user_folder(home, moved_to).join(name));
        if with_comments.exists() && !usual.exists() { with_comments } else { usual }
    }

    fn servers_key(&self) -> &'static str {
        "mcp"
    }

    fn fields(&self, server: &McpServer) -> Value {
        let command: Vec<_> = [&server.command].into_iter().chain(&server.arguments).collect();
        json!({ "type": "local", "command": command })
    }

    fn has_arguments(&self, entry: &Entry, server: &McpServer) -> bool {
        let words = entry.get("command").and_then(Value::as_array);
        words.is_some_and(|words| words.iter().skip(1).eq(&server.arguments))
    }
}

/// A plugin's whole text. `body` calls `drawbridge(payload)`, which runs `command`.
fn plugin(command: &str, body: &str) -> String {
    let command = format!("const COMMAND = {};", json!(command));
    let start = include_str!("command.js").replacen(r#"const COMMAND = "";"#, &command, 1);
    format!("{start}\n{body}")
}
