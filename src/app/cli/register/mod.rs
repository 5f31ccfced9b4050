//! Adds `drawbridge mcp` to the agents on this computer, and keeps the rest of their files.
//!
//! The files are edited directly. An agent inside an editor or an app has no command to call, and
//! this process, which holds the keys, runs no program that it merely found.

mod edits;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use anyhow::{Context, ensure};
use drawbridge_platform::{Home, read_regular, resolve};
use edits::{add_to_json, add_to_toml, remove_from_json, remove_from_toml};
use serde_json::json;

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
    /// The file without it, or `None` if it is not there, or is that of another home.
    undo: fn(&str, &Server) -> anyhow::Result<Option<String>>,
}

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
    // A package manager keeps each version in a folder of its own, and a link to it on PATH.
    let program = env::current_exe()?;
    let is_link_to_it = |link: &PathBuf| dunce::canonicalize(link).is_ok_and(|it| it == program);
    let link = which::which_global("drawbridge").ok().filter(is_link_to_it);
    let link = link.filter(|_| crate::update::is_packaged(&program));
    Ok((text(link.as_ref().unwrap_or(&program))?, options))
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "command {} and arguments {}", json!(self.command), json!(self.arguments))
    }
}

/// One line for the person about each agent that was found.
pub fn with_installed_agents(server: &Server) -> Vec<String> {
    let Some(user_home) = env::home_dir() else { return Vec::new() };
    let found = match agent_clients(&user_home) {
        Ok(all) => all.into_iter().filter(|agent| agent.is_installed(&user_home)),
        Err(error) => return vec![format!("Drawbridge was added to no agent. {error}")],
    };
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

/// One line about each agent that had it.
pub fn remove_from_agents(server: &Server) -> Vec<anyhow::Result<String>> {
    let remove = |AgentClient { title, config, undo, .. }| {
        let shown = config.display();
        let removed = read_config(&config).and_then(|text| undo(&text, server));
        let removed =
            removed.and_then(|it| it.map(|text| write_config(&config, &text)).transpose());
        let done =
            removed.transpose()?.map(|()| format!("Removed Drawbridge from {title} ({shown})."));
        Some(
            done.with_context(|| {
                format!("Left {shown} as it was. Remove Drawbridge from it yourself")
            }),
        )
    };
    match env::home_dir().map(|home| agent_clients(&home)).transpose() {
        Ok(all) => all.into_iter().flatten().filter_map(remove).collect(),
        Err(error) => vec![Err(error)],
    }
}

fn agent_clients(user_home: &Path) -> anyhow::Result<[AgentClient; 2]> {
    let claude = chosen("CLAUDE_CONFIG_DIR")?;
    let codex = chosen("CODEX_HOME")?.unwrap_or_else(|| user_home.join(".codex"));
    Ok([
        AgentClient {
            title: "Claude Code",
            program: "claude",
            config: claude.as_deref().unwrap_or(user_home).join(".claude.json"),
            folder: claude.unwrap_or_else(|| user_home.join(".claude")),
            edit: add_to_json,
            undo: remove_from_json,
        },
        AgentClient {
            title: "Codex",
            program: "codex",
            config: codex.join("config.toml"),
            folder: codex,
            edit: add_to_toml,
            undo: remove_from_toml,
        },
    ])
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
pub fn chosen(variable: &str) -> anyhow::Result<Option<PathBuf>> {
    let value = env::var_os(variable).filter(|path| !path.is_empty());
    ensure!(
        !value.iter().any(|it| it.to_string_lossy().starts_with(['~', '"', '\'', ' '])),
        "{variable} starts with ~, a quote or a space, which programs read in different ways. Set \
         it to a plain, full path."
    );
    Ok(value.map(PathBuf::from))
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
