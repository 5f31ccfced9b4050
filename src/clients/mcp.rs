//! Adds Drawbridge's MCP server to a client's configuration file, and removes it again.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

/// The name under which clients know Drawbridge's server.
pub const SERVER_NAME: &str = "drawbridge";

/// How a client starts the MCP server.
pub struct McpServer {
    pub command: String,
    pub arguments: Vec<String>,
}

/// How a client behaves towards an MCP server.
pub struct McpClient {
    /// The name in its `clientInfo`.
    pub name: &'static str,
    /// The longest `wait_seconds`, which is below its default limit for one call.
    pub longest_wait: Duration,
}

/// The default methods edit JSON with an `mcpServers` object, which most clients use.
pub trait McpRegistration: Sync {
    /// The file that lists the person's servers. `moved_to` is the value of the client's
    /// `folder_variable`, if it is set.
    fn config_file(&self, home: &Path, moved_to: Option<&Path>) -> PathBuf;

    /// Returns the file's new text, or `None` if it already has the server.
    fn add(&self, file: &str, server: &McpServer) -> anyhow::Result<Option<String>> {
        add_to_json(file, server)
    }

    /// Returns the file's new text, or `None` if it has no server for this data folder.
    fn remove(&self, file: &str, server: &McpServer) -> anyhow::Result<Option<String>> {
        remove_from_json(file, server)
    }
}

impl fmt::Display for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "command {} and arguments {}", json!(self.command), json!(self.arguments))
    }
}

/// Other values are carried over as raw text, so none of them is reformatted or rounded.
type RawObject = IndexMap<String, Box<RawValue>>;

fn add_to_json(file: &str, server: &McpServer) -> anyhow::Result<Option<String>> {
    edit_json(file, |before| {
        let mut entry = before.clone();
        entry.insert("type".to_owned(), json!("stdio"));
        entry.insert("command".to_owned(), json!(server.command));
        entry.insert("args".to_owned(), json!(server.arguments));
        entry
    })
}

fn remove_from_json(file: &str, server: &McpServer) -> anyhow::Result<Option<String>> {
    edit_json(file, |before| match before.get("args") == Some(&json!(server.arguments)) {
        true => Map::new(),
        false => before.clone(),
    })
}

/// `change` gets Drawbridge's entry and returns the new one. An empty entry means that there is
/// none.
fn edit_json(
    file: &str,
    change: impl FnOnce(&Map<String, Value>) -> Map<String, Value>,
) -> anyhow::Result<Option<String>> {
    let mut root: RawObject =
        serde_json::from_str(if file.trim().is_empty() { "{}" } else { file })?;
    let servers = root.get("mcpServers").map_or("{}", |raw| raw.get());
    let mut servers: RawObject = serde_json::from_str(servers).context("mcpServers")?;
    let before = servers.get(SERVER_NAME).map_or("{}", |raw| raw.get());
    let before = serde_json::from_str(before).context("mcpServers.drawbridge")?;
    match change(&before) {
        entry if entry == before => return Ok(None),
        entry if entry.is_empty() => servers.shift_remove(SERVER_NAME),
        entry => servers.insert(SERVER_NAME.to_owned(), to_raw_value(&entry)?),
    };
    root.insert("mcpServers".to_owned(), to_raw_value(&servers)?);
    Ok(Some(serde_json::to_string_pretty(&root)? + "\n"))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn server() -> McpServer {
        let arguments = ["mcp", "--home", r#"C:\it's "here""#].map(str::to_owned).to_vec();
        McpServer { command: "/opt/my tools/drawbridge".to_owned(), arguments }
    }

    #[test]
    fn json_keeps_every_other_value_unchanged() {
        let kept = [
            r#""cost": 0.10000000000000000555"#,
            r#""history": ["half an emoji \ud83d"]"#,
            r#"{"command": "other", "args": []}"#,
        ];
        let file = format!(
            r#"{{{}, "mcpServers": {{"x": {}, "drawbridge": {{"command": "old", "timeout": 5}}}}, {}}}"#,
            kept[0], kept[2], kept[1]
        );
        let after = add_to_json(&file, &server()).unwrap().unwrap();
        for part in kept.into_iter().chain([r#""timeout":5"#, "/opt/my tools/drawbridge"]) {
            assert!(after.contains(part), "{part} in {after}");
        }
        assert_eq!(add_to_json(&after, &server()).unwrap(), None);
    }

    #[test]
    fn a_file_that_cannot_be_understood_is_refused() {
        for file in ["{ oops", "[]", r#"{"mcpServers": 3}"#] {
            assert!(add_to_json(file, &server()).is_err(), "{file}");
        }
    }
}
