//! Codex lists its MCP servers in `config.toml`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use super::{CLIENT, CONFIG_FILE, Codex, FOLDER_VARIABLE};
use crate::mcp::{McpRegistration, McpServer, SERVER_NAME};

impl McpRegistration for Codex {
    fn config_file(&self, home: &Path, moved_to: Option<&Path>) -> PathBuf {
        CLIENT.files.user_folder(home, moved_to).join(CONFIG_FILE)
    }

    fn add(&self, file: &str, server: &McpServer) -> anyhow::Result<Option<String>> {
        let mut document = parse_toml(file)?;
        let entry = subtable(subtable(document.as_table_mut(), "mcp_servers")?, SERVER_NAME)?;
        if entry.get("command").and_then(Item::as_str) == Some(&server.command)
            && has_arguments(entry, server)
            && entry.contains_key("env_vars")
        {
            return Ok(None);
        }
        entry.insert("command", toml_edit::value(&server.command));
        entry.insert("args", toml_edit::value(Array::from_iter(&server.arguments)));
        // The server runs `codex queue`, which must find the same conversations.
        entry.entry("env_vars").or_insert(toml_edit::value(Array::from_iter([FOLDER_VARIABLE])));
        Ok(Some(document.to_string()))
    }

    fn remove(&self, file: &str, server: &McpServer) -> anyhow::Result<Option<String>> {
        let mut document = parse_toml(file)?;
        let servers = subtable(document.as_table_mut(), "mcp_servers")?;
        if !has_arguments(subtable(servers, SERVER_NAME)?, server) {
            return Ok(None);
        }
        servers.remove(SERVER_NAME);
        Ok(Some(document.to_string()))
    }
}

/// Reports only the error's message, because the full error quotes a line that may contain a key.
fn parse_toml(file: &str) -> anyhow::Result<DocumentMut> {
    file.parse().map_err(|error: toml_edit::TomlError| anyhow::anyhow!("{}", error.message()))
}

fn has_arguments(entry: &dyn TableLike, server: &McpServer) -> bool {
    let wanted = server.arguments.iter().map(|argument| Some(argument.as_str()));
    let arguments = entry.get("args").and_then(Item::as_array);
    arguments.is_some_and(|arguments| arguments.iter().map(|value| value.as_str()).eq(wanted))
}

fn subtable<'a>(
    parent: &'a mut dyn TableLike,
    name: &str,
) -> anyhow::Result<&'a mut dyn TableLike> {
    if !parent.contains_key(name) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(name, Item::Table(table));
    }
    let table = parent.get_mut(name).and_then(Item::as_table_like_mut);
    table.with_context(|| format!("{name} is not a table"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::tests::server;

    #[test]
    fn toml_keeps_comments_and_other_servers_in_every_table_style() {
        for other in [
            "[mcp_servers.x]\ncommand = \"other\"",
            "mcp_servers.x.command = \"other\"",
            "mcp_servers = { x = { command = \"other\" } }",
        ] {
            let file = format!("# mine\nmodel = \"m\"  # why\n{other}\n");
            let after = Codex.add(&file, &server()).unwrap().unwrap();
            assert!(after.starts_with("# mine\nmodel = \"m\"  # why\n"), "{after}");
            let servers = &after.parse::<DocumentMut>().unwrap()["mcp_servers"];
            assert_eq!(servers["x"]["command"].as_str(), Some("other"));
            assert_eq!(servers["drawbridge"]["args"][2].as_str(), Some(r#"C:\it's "here""#));
            assert_eq!(Codex.add(&after, &server()).unwrap(), None);
        }
    }

    #[test]
    fn a_file_that_cannot_be_understood_is_refused() {
        for file in ["[oops", "mcp_servers = 3"] {
            assert!(Codex.add(file, &server()).is_err(), "{file}");
        }
    }
}
