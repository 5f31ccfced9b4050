//! Adds `drawbridge mcp` and the `drawbridge nudge` hooks to the agent clients on this computer, and
//! leaves the rest of their files alone.
//!
//! The files are edited directly, for two reasons. A client inside an editor or an app has no
//! command to call, and this process holds the keys, so it must not run a program that it merely
//! found.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Context;
use drawbridge_clients::AgentClient;
use drawbridge_clients::hooks::{HookCommand, HookInstaller};
use drawbridge_clients::mcp::{McpRegistration, McpServer};
use drawbridge_clients::wake::INSTALL_FOLDERS;
use drawbridge_platform::Home;

use super::client_config::{
    custom_settings_folder, program_and_home_options, read_config, write_config,
};
use super::guard::HookSettings;

/// A client that can be registered, with the paths that it uses on this computer.
struct ClientConfig {
    client: &'static AgentClient,
    format: &'static dyn McpRegistration,
    /// The client's settings folder. It exists once the client has run, wherever the program is
    /// installed.
    folder: PathBuf,
    file: PathBuf,
}

pub fn mcp_server(home: &Home) -> anyhow::Result<McpServer> {
    let (command, options) = program_and_home_options(home)?;
    Ok(McpServer { command, arguments: [vec!["mcp".to_owned()], options].concat() })
}

/// Registers the server, and adds or removes the nudge hooks. Returns lines for the person about
/// each client that was found.
pub fn add_to_installed_clients(server: &McpServer, with_nudges: bool) -> Vec<String> {
    let Some(user_home) = env::home_dir() else { return Vec::new() };
    let installed = match client_configs(&user_home) {
        Ok(all) => all.into_iter().filter(|config| config.is_installed(&user_home)),
        Err(error) => {
            return vec![format!("Drawbridge was not added to any agent client. {error}")];
        }
    };
    let add = |config: &ClientConfig| {
        let client = config.client;
        let file = config.file.display();
        match config.edit(|text| config.format.add(text, server)) {
            Ok(true) => {
                format!("Added Drawbridge to {client} ({file}). Restart {client} to load it.")
            }
            Ok(false) => format!("{client} already has Drawbridge."),
            Err(error) => format!(
                "Could not add Drawbridge to {client}, and left {file} as it was. Correct it and \
                 start again: {error:#}"
            ),
        }
    };
    let mut lines = Vec::new();
    for config in installed {
        lines.push(add(&config));
        let hooks = match with_nudges {
            true => config.add_nudge_hooks(server),
            false => config.remove_nudge_hooks(server),
        };
        lines.extend(hooks.unwrap_or_else(|error| Some(format!("{error:#}"))));
    }
    lines
}

/// Returns one line about each file that had the server or the hooks.
pub fn remove_from_clients(server: &McpServer) -> Vec<anyhow::Result<String>> {
    let remove = |config: &ClientConfig| {
        let file = config.file.display();
        let was_there =
            config.edit(|text| config.format.remove(text, server)).with_context(|| {
                format!("Left {file} as it was. Remove Drawbridge from it yourself")
            })?;
        Ok(was_there.then(|| format!("Removed Drawbridge from {} ({file}).", config.client)))
    };
    match env::home_dir().map(|home| client_configs(&home)).transpose() {
        Ok(all) => {
            let steps = |config| [remove(&config), config.remove_nudge_hooks(server)];
            all.into_iter().flatten().flat_map(steps).filter_map(Result::transpose).collect()
        }
        Err(error) => vec![Err(error)],
    }
}

fn client_configs(user_home: &Path) -> anyhow::Result<Vec<ClientConfig>> {
    let mut configs = Vec::new();
    for &client in drawbridge_clients::ALL {
        let Some(format) = client.mcp else { continue };
        let moved_to = custom_settings_folder(client)?;
        let folder = client.files.user_folder(user_home, moved_to.as_deref());
        let file = format.config_file(user_home, moved_to.as_deref());
        configs.push(ClientConfig { client, format, folder, file });
    }
    Ok(configs)
}

impl ClientConfig {
    fn is_installed(&self, user_home: &Path) -> bool {
        let folders = env::join_paths(INSTALL_FOLDERS.map(|folder| user_home.join(folder))).ok();
        self.folder.exists()
            || self.file.exists()
            || self.client.program.is_some_and(|program| {
                which::which(program).is_ok()
                    || which::which_in(program, folders, user_home).is_ok()
            })
    }

    /// Returns a line for the person if the file had to change.
    fn add_nudge_hooks(&self, server: &McpServer) -> anyhow::Result<Option<String>> {
        let Some((installer, path, command)) = self.nudge_hooks(server) else { return Ok(None) };
        let (client, file) = (self.client, path.display());
        let add = || {
            let settings = HookSettings::read(&path, installer)?;
            let before = settings.to_string();
            settings.add(&command)?;
            let after = settings.to_string();
            (after != before).then(|| write_config(&path, &after)).transpose()
        };
        let has_changed = add().with_context(|| {
            format!("Could not add hooks to {client}, and left {file} as it was. Correct it and start again")
        })?;
        Ok(has_changed.map(|()| {
            let added = format!("Added hooks that tell {client} when something arrives ({file}).");
            [added]
                .into_iter()
                .chain(installer.trust_instructions(true))
                .collect::<Vec<_>>()
                .join(" ")
        }))
    }

    fn remove_nudge_hooks(&self, server: &McpServer) -> anyhow::Result<Option<String>> {
        let Some((installer, path, command)) = self.nudge_hooks(server) else { return Ok(None) };
        let file = path.display();
        let remove = || {
            let settings = HookSettings::read(&path, installer)?;
            if !settings.remove(&command) {
                return anyhow::Ok(None);
            }
            match settings.is_empty() && !path.is_symlink() {
                true => fs::remove_file(&path)?,
                false => write_config(&path, &settings.to_string())?,
            }
            Ok(Some(format!("Removed Drawbridge's hooks from {} ({file}).", self.client)))
        };
        remove()
            .with_context(|| format!("Left {file} as it was. Remove Drawbridge from it yourself"))
    }

    /// The installer, file and command of the client's nudge hooks, if it can have them. The hooks
    /// run the same program as the server, with the same data folder.
    fn nudge_hooks(
        &self,
        server: &McpServer,
    ) -> Option<(&'static dyn HookInstaller, PathBuf, HookCommand)> {
        let installer = self.client.nudging?.hooks();
        let command = HookCommand {
            client: self.client,
            program: server.command.clone(),
            options: server.arguments.iter().skip(1).cloned().collect(),
            subcommand: drawbridge_clients::nudge::SUBCOMMAND,
        };
        (!cfg!(windows) || installer.has_posix_shell_on_windows())
            .then(|| (installer, self.folder.join(installer.file_name()), command))
    }

    /// Applies `change` to the client's MCP configuration, and returns whether the file had to
    /// change.
    fn edit(
        &self,
        change: impl FnOnce(&str) -> anyhow::Result<Option<String>>,
    ) -> anyhow::Result<bool> {
        let Some(text) = change(&read_config(&self.file)?)? else { return Ok(false) };
        write_config(&self.file, &text)?;
        Ok(true)
    }
}
