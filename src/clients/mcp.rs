//! Adds Drawbridge's MCP server to a client's configuration file, and removes it again.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObjectProp, CstRootNode};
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
    /// The longest `wait_seconds` to allow. It is below the client's default time limit for one
    /// call.
    pub longest_wait: Duration,
}

/// The fields of Drawbridge's entry in a client's list of servers.
pub(crate) type Entry = Map<String, Value>;

/// How Drawbridge's server is added to one client's configuration. The default methods edit JSON
/// that may have comments, which most clients use.
pub trait McpRegistration: Sync {
    /// The file that lists the person's servers. `moved_to` is where an environment variable has
    /// moved the client's settings folder.
    fn config_file(&self, home: &Path, moved_to: Option<&Path>) -> PathBuf;

    fn servers_key(&self) -> &'static str {
        "mcpServers"
    }

    /// The fields that say how to start the server. Others that the person has added are kept.
    fn fields(&self, server: &McpServer) -> Value {
        json!({ "type": "stdio", "command": server.command, "args": server.arguments })
    }

    /// Whether the entry is for the same data folder, wherever the program is.
    fn has_arguments(&self, entry: &Entry, server: &McpServer) -> bool {
        entry.get("args") == Some(&json!(server.arguments))
    }

    /// Passes Drawbridge's entry through `change`. Returns the file's new text, if it differs.
    fn edit(&self, file: &str, change: &dyn Fn(&Entry) -> Entry) -> anyhow::Result<Option<String>> {
        edit_json(file, self.servers_key(), change)
    }

    /// Returns the file's new text, or `None` if it already has the server.
    fn add(&self, file: &str, server: &McpServer) -> anyhow::Result<Option<String>> {
        let fields: Entry = serde_json::from_value(self.fields(server))?;
        self.edit(file, &|before| before.clone().into_iter().chain(fields.clone()).collect())
    }

    /// Returns the file's new text, or `None` if it has no server for this data folder.
    fn remove(&self, file: &str, server: &McpServer) -> anyhow::Result<Option<String>> {
        self.edit(file, &|before| match self.has_arguments(before, server) {
            true => Entry::new(),
            false => before.clone(),
        })
    }
}

impl fmt::Display for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "command {} and arguments {}", json!(self.command), json!(self.arguments))
    }
}

/// Edits only Drawbridge's entry, so comments and layout stay. `change` gets that entry and returns
/// the new one. An empty entry means that there is none.
fn edit_json(
    file: &str,
    servers_key: &str,
    change: impl FnOnce(&Entry) -> Entry,
) -> anyhow::Result<Option<String>> {
    let text = if file.trim().is_empty() { "{}\n" } else { file };
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let document = CstRootNode::parse(text, &options)?;
    let root = document.object_value_or_create().context("it is not a JSON object")?;
    let servers = root.object_value_or_create(servers_key);
    let servers = servers.with_context(|| format!("{servers_key} is not an object"))?;
    let property = servers.get(SERVER_NAME);
    let before = property.as_ref().and_then(CstObjectProp::to_serde_value);
    let before = serde_json::from_value(before.unwrap_or_else(|| json!({})));
    let before = before.with_context(|| format!("{servers_key}.{SERVER_NAME}"))?;
    match (change(&before), property) {
        (entry, _) if entry == before => return Ok(None),
        (entry, Some(property)) if entry.is_empty() => property.remove(),
        (entry, Some(property)) => property.set_value(to_syntax(entry.into())),
        (entry, None) => _ = servers.append(SERVER_NAME, to_syntax(entry.into())),
    }
    Ok(Some(document.to_string()))
}

/// A value in the form that a JSON file's syntax tree takes.
pub fn to_syntax(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => truth.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_syntax).collect()),
        Value::Object(keys) => CstInputValue::Object(
            keys.into_iter().map(|(key, item)| (key, to_syntax(item))).collect(),
        ),
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use drawbridge_model::ClientId;

    use super::*;

    pub fn server() -> McpServer {
        let arguments = ["mcp", "--home", r#"C:\it's "here""#].map(str::to_owned).to_vec();
        McpServer { command: "/opt/my tools/drawbridge".to_owned(), arguments }
    }

    fn with_comments() -> impl Iterator<Item = &'static dyn McpRegistration> {
        let ids = ["gemini", "opencode", "cursor", "vscode", "claude_desktop"];
        ids.map(|id| crate::find(ClientId::new(id)).unwrap().mcp.unwrap()).into_iter()
    }

    #[test]
    fn adding_and_removing_gives_back_every_byte() {
        for format in with_comments() {
            let key = format.servers_key();
            let file =
                format!("// mine\r\n{{\r\n\t\"{key}\": {{\r\n\t\t\"x\": {{}},\r\n\t}},\r\n}}");
            let added = format.add(&file, &server()).unwrap().unwrap();
            let parsed: Value = json5::from_str(&added).unwrap();
            assert_eq!(parsed[key][SERVER_NAME], format.fields(&server()));
            assert_eq!(format.add(&added, &server()).unwrap(), None);
            let of_other_folder = McpServer { arguments: vec!["mcp".to_owned()], ..server() };
            assert_eq!(format.remove(&added, &of_other_folder).unwrap(), None);
            assert_eq!(format.remove(&added, &server()).unwrap(), Some(file));
        }
    }

    #[test]
    fn a_file_that_cannot_be_understood_is_refused() {
        for format in with_comments().chain(crate::claude_code::CLIENT.mcp) {
            for file in ["{ oops", "[]", &format!(r#"{{"{}": 3}}"#, format.servers_key())] {
                assert!(format.add(file, &server()).is_err(), "{file}");
            }
        }
    }
}
