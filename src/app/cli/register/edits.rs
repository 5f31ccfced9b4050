//! Puts the server into an agent's JSON or TOML, and takes it out again.

use anyhow::Context;
use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use super::Server;

const SERVER_NAME: &str = "drawbridge";

/// Other values are carried over as raw text, so none of them is reformatted or rounded.
type Raw = IndexMap<String, Box<RawValue>>;

pub fn add_to_json(file: &str, server: &Server) -> anyhow::Result<Option<String>> {
    edit_json(file, |before| {
        let mut entry = before.clone();
        entry.insert("type".to_owned(), json!("stdio"));
        entry.insert("command".to_owned(), json!(server.command));
        entry.insert("args".to_owned(), json!(server.arguments));
        entry
    })
}

pub fn remove_from_json(file: &str, server: &Server) -> anyhow::Result<Option<String>> {
    edit_json(file, |before| match before.get("args") == Some(&json!(server.arguments)) {
        true => Map::new(),
        false => before.clone(),
    })
}

pub fn add_to_toml(file: &str, server: &Server) -> anyhow::Result<Option<String>> {
    let mut document = parse_toml(file)?;
    let entry = subtable(subtable(document.as_table_mut(), "mcp_servers")?, SERVER_NAME)?;
    if entry.get("command").and_then(Item::as_str) == Some(&server.command)
        && has_arguments(entry, server)
    {
        return Ok(None);
    }
    entry.insert("command", toml_edit::value(&server.command));
    entry.insert("args", toml_edit::value(Array::from_iter(&server.arguments)));
    Ok(Some(document.to_string()))
}

pub fn remove_from_toml(file: &str, server: &Server) -> anyhow::Result<Option<String>> {
    let mut document = parse_toml(file)?;
    let servers = subtable(document.as_table_mut(), "mcp_servers")?;
    if !has_arguments(subtable(servers, SERVER_NAME)?, server) {
        return Ok(None);
    }
    servers.remove(SERVER_NAME);
    Ok(Some(document.to_string()))
}

/// An empty entry stands for none.
fn edit_json(
    file: &str,
    change: impl FnOnce(&Map<String, Value>) -> Map<String, Value>,
) -> anyhow::Result<Option<String>> {
    let mut root: Raw = serde_json::from_str(if file.trim().is_empty() { "{}" } else { file })?;
    let servers = root.get("mcpServers").map_or("{}", |raw| raw.get());
    let mut servers: Raw = serde_json::from_str(servers).context("mcpServers")?;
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

/// Gives only the message: the whole error quotes a line of the file, which may hold a key.
fn parse_toml(file: &str) -> anyhow::Result<DocumentMut> {
    file.parse().map_err(|error: toml_edit::TomlError| anyhow::anyhow!("{}", error.message()))
}

fn has_arguments(entry: &dyn TableLike, server: &Server) -> bool {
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

    fn server() -> Server {
        let arguments = ["mcp", "--home", r#"C:\it's "here""#].map(str::to_owned).to_vec();
        Server { command: "/opt/my tools/drawbridge".to_owned(), arguments }
    }

    #[test]
    fn json_keeps_every_other_value_to_the_letter() {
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
    fn toml_keeps_comments_and_other_servers_in_every_table_style() {
        for other in [
            "[mcp_servers.x]\ncommand = \"other\"",
            "mcp_servers.x.command = \"other\"",
            "mcp_servers = { x = { command = \"other\" } }",
        ] {
            let file = format!("# mine\nmodel = \"m\"  # why\n{other}\n");
            let after = add_to_toml(&file, &server()).unwrap().unwrap();
            assert!(after.starts_with("# mine\nmodel = \"m\"  # why\n"), "{after}");
            let servers = &after.parse::<DocumentMut>().unwrap()["mcp_servers"];
            assert_eq!(servers["x"]["command"].as_str(), Some("other"));
            assert_eq!(servers["drawbridge"]["args"][2].as_str(), Some(r#"C:\it's "here""#));
            assert_eq!(add_to_toml(&after, &server()).unwrap(), None);
        }
    }

    #[test]
    fn a_file_that_cannot_be_understood_is_refused() {
        for file in ["{ oops", "[]", r#"{"mcpServers": 3}"#] {
            assert!(add_to_json(file, &server()).is_err(), "{file}");
        }
        for file in ["[oops", "mcp_servers = 3"] {
            assert!(add_to_toml(file, &server()).is_err(), "{file}");
        }
    }
}
