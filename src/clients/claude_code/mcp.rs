//! Claude Code lists its MCP servers in the file that also has its history.

use std::path::{Path, PathBuf};

use anyhow::Context;
use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};

use super::ClaudeCode;
use crate::mcp::{Entry, McpRegistration, SERVER_NAME};

/// A JSON object whose values stay unparsed, because the history can contain half of a surrogate
/// pair, which parsers refuse.
type RawObject = IndexMap<String, Box<RawValue>>;

impl McpRegistration for ClaudeCode {
    /// The file is next to the settings folder, unless that folder was moved. In that case, the
    /// file is inside the folder.
    fn config_file(&self, home: &Path, moved_to: Option<&Path>) -> PathBuf {
        moved_to.unwrap_or(home).join(".claude.json")
    }

    fn edit(&self, file: &str, change: &dyn Fn(&Entry) -> Entry) -> anyhow::Result<Option<String>> {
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::tests::server;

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
        let after = ClaudeCode.add(&file, &server()).unwrap().unwrap();
        for part in kept.into_iter().chain([r#""timeout":5"#, "/opt/my tools/drawbridge"]) {
            assert!(after.contains(part), "{part} in {after}");
        }
        assert_eq!(ClaudeCode.add(&after, &server()).unwrap(), None);
    }
}
