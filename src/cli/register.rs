//! Adds `drawbridge mcp` to the agents on this computer, and keeps the rest of their files.
//!
//! The files are edited directly. An agent inside an editor or an app has no command to call, and
//! this process, which holds the keys, runs no program that it merely found.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use anyhow::{Context, ensure};
use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use crate::files::{read_regular, resolve};
use crate::vault::Home;

/// How an agent starts the MCP server.
pub struct Server {
    command: String,
    arguments: Vec<String>,
}

struct AgentClient {
    title: &'static str,
    program: &'static str,
    /// Exists once the agent has run, wherever its program is.
    folder: PathBuf,
    config: PathBuf,
    /// The file with the server in it, or `None` if it already is.
    edit: fn(&str, &Server) -> anyhow::Result<Option<String>>,
}

const SERVER_NAME: &str = "drawbridge";
/// Claude Code keeps history in its file, which can make it large.
const MAX_CONFIG_BYTES: u64 = 256 * 1024 * 1024;
/// Where installers put the programs, under the user's home, without always adding it to PATH.
const USUAL_PLACES: [&str; 6] =
    [".local/bin", ".npm-global/bin", ".bun/bin", ".volta/bin", "bin", "AppData/Roaming/npm"];

impl Server {
    pub fn of(home: &Home) -> anyhow::Result<Self> {
        let (command, options) = this_program(home)?;
        Ok(Self { command, arguments: [vec!["mcp".to_owned()], options].concat() })
    }
}

/// Its full path, and the options that name the home: Codex does not pass its environment on.
pub fn this_program(home: &Home) -> anyhow::Result<(String, Vec<String>)> {
    let text = |path: &Path| {
        let advice = "is not valid Unicode, so no agent can be told of it. Move it";
        path.to_str().map(str::to_owned).with_context(|| format!("{} {advice}", path.display()))
    };
    let mut options = Vec::new();
    if !home.is_standard() {
        options.extend(["--home".to_owned(), text(home.path())?]);
    }
    Ok((text(&env::current_exe()?)?, options))
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "command {} and arguments {}", json!(self.command), json!(self.arguments))
    }
}

/// One line for the person about each agent that was found.
pub fn with_installed_agents(server: &Server) -> Vec<String> {
    let Some(user_home) = env::home_dir() else { return Vec::new() };
    let found =
        agent_clients(&user_home).into_iter().filter(|agent| agent.is_installed(&user_home));
    let report = |agent: AgentClient| {
        let (title, config) = (agent.title, agent.config.display());
        match agent.register(server) {
            Ok(true) => {
                format!("Added Drawbridge to {title} ({config}). Restart {title} to load it.")
            }
            Ok(false) => format!("{title} already has Drawbridge."),
            Err(error) => format!(
                "Could not add Drawbridge to {title}, and left {config} as it was. Correct it and \
                 start again: {error:#}"
            ),
        }
    };
    found.map(report).collect()
}

fn agent_clients(user_home: &Path) -> [AgentClient; 2] {
    let claude = chosen("CLAUDE_CONFIG_DIR");
    let codex = chosen("CODEX_HOME").unwrap_or_else(|| user_home.join(".codex"));
    [
        AgentClient {
            title: "Claude Code",
            program: "claude",
            config: claude.as_deref().unwrap_or(user_home).join(".claude.json"),
            folder: claude.unwrap_or_else(|| user_home.join(".claude")),
            edit: add_to_json,
        },
        AgentClient {
            title: "Codex",
            program: "codex",
            config: codex.join("config.toml"),
            folder: codex,
            edit: add_to_toml,
        },
    ]
}

impl AgentClient {
    fn is_installed(&self, user_home: &Path) -> bool {
        let usual = env::join_paths(USUAL_PLACES.map(|place| user_home.join(place))).ok();
        self.folder.exists()
            || self.config.exists()
            || which::which(self.program).is_ok()
            || which::which_in(self.program, usual, user_home).is_ok()
    }

    /// Says whether the file had to change.
    fn register(&self, server: &Server) -> anyhow::Result<bool> {
        let edited = (self.edit)(&read_config(&self.config)?, server)?;
        edited.map_or(Ok(false), |text| write_config(&self.config, &text).map(|()| true))
    }
}

/// The folder that an agent's environment variable names.
pub fn chosen(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Empty if there is no such file.
pub fn read_config(path: &Path) -> anyhow::Result<String> {
    let bytes = match read_regular(path, MAX_CONFIG_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        bytes => bytes?,
    };
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, "it is not valid UTF-8");
    Ok(text.into_owned())
}

pub fn write_config(path: &Path, text: &str) -> anyhow::Result<()> {
    // A link into a dotfiles repository stays a link.
    let path = resolve(path);
    let folder = path.parent().context("it is not in a folder")?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(metadata) = path.metadata() {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}

/// Other values are carried over as raw text, so none of them is reformatted or rounded.
fn add_to_json(file: &str, server: &Server) -> anyhow::Result<Option<String>> {
    let file = if file.trim().is_empty() { "{}" } else { file };
    let mut root: IndexMap<String, Box<RawValue>> = serde_json::from_str(file)?;
    let servers = root.get("mcpServers").map_or("{}", |raw| raw.get());
    let mut servers: IndexMap<String, Box<RawValue>> =
        serde_json::from_str(servers).context("mcpServers")?;
    let before = servers.get(SERVER_NAME).map_or("{}", |raw| raw.get());
    let before: Map<String, Value> =
        serde_json::from_str(before).context("mcpServers.drawbridge")?;
    let mut entry = before.clone();
    entry.insert("type".to_owned(), json!("stdio"));
    entry.insert("command".to_owned(), json!(server.command));
    entry.insert("args".to_owned(), json!(server.arguments));
    if entry == before {
        return Ok(None);
    }
    servers.insert(SERVER_NAME.to_owned(), to_raw_value(&entry)?);
    root.insert("mcpServers".to_owned(), to_raw_value(&servers)?);
    Ok(Some(serde_json::to_string_pretty(&root)? + "\n"))
}

fn add_to_toml(file: &str, server: &Server) -> anyhow::Result<Option<String>> {
    // Only the message: the whole error quotes a line of the file, which may hold a key.
    let mut document: DocumentMut = file
        .parse()
        .map_err(|error: toml_edit::TomlError| anyhow::anyhow!("{}", error.message()))?;
    let entry = subtable(subtable(document.as_table_mut(), "mcp_servers")?, SERVER_NAME)?;
    let arguments = entry.get("args").and_then(Item::as_array);
    let wanted = server.arguments.iter().map(|argument| Some(argument.as_str()));
    if entry.get("command").and_then(Item::as_str) == Some(&server.command)
        && arguments
            .is_some_and(|arguments| arguments.iter().map(|value| value.as_str()).eq(wanted))
    {
        return Ok(None);
    }
    entry.insert("command", toml_edit::value(&server.command));
    entry.insert("args", toml_edit::value(Array::from_iter(&server.arguments)));
    Ok(Some(document.to_string()))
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
