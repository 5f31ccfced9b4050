//! All that Drawbridge knows about each agent client, such as Claude Code or Codex.
//!
//! Each client has a folder here and an entry in [`ALL`]. The rest of Drawbridge reads that list
//! and names no client. Not every client can do everything, so each feature is an optional trait:
//!
//! | Trait | What it enables |
//! |---|---|
//! | [`mcp::McpRegistration`] | `drawbridge start` adds the MCP server to the client |
//! | [`nudge::Nudging`] | An open conversation is told that something has arrived |
//! | [`hooks::HookProtocol`] | The guard reads the client's hook payloads and answers them |
//! | [`hooks::HookInstaller`] | `drawbridge guard init` adds the hooks to the client's settings |
//! | [`wake::Wakeable`] | The node starts the client in the sandbox |
//!
//! This crate only describes clients. The guard decides about their actions, the runner starts
//! them, and the command line writes their configuration files.

mod claude_code;
mod claude_desktop;
mod codex;
mod cursor;
pub mod custom;
mod gemini;
pub mod hooks;
pub mod mcp;
pub mod nudge;
mod opencode;
mod vscode;
pub mod wake;

use std::fmt;
use std::path::{Path, PathBuf};

use drawbridge_model::ClientId;
use serde_json::Value;

/// Every client, in the order in which the page and `--help` list them.
///
/// A client that imitates the hook protocol of another must come after it, because later clients
/// are asked first whether a payload is theirs.
pub static ALL: &[&AgentClient] = &[
    &claude_code::CLIENT,
    &codex::CLIENT,
    &gemini::CLIENT,
    &opencode::CLIENT,
    &cursor::CLIENT,
    &vscode::CLIENT,
    &claude_desktop::CLIENT,
    &custom::COMMAND,
    &custom::PLAIN_FORM,
];

pub struct AgentClient {
    /// The client's id, in snake case. It is stored in the vault and in the guard's ledger, so it
    /// never changes.
    pub id: &'static str,
    /// The name that people see.
    pub name: &'static str,
    /// The program to look for on PATH.
    pub program: Option<&'static str>,
    pub files: ClientFiles,
    pub mcp: Option<&'static dyn mcp::McpRegistration>,
    pub mcp_client: Option<mcp::McpClient>,
    pub nudging: Option<&'static dyn nudge::Nudging>,
    pub hook_protocol: Option<&'static dyn hooks::HookProtocol>,
    pub hook_installer: Option<&'static dyn hooks::HookInstaller>,
    pub waking: Option<&'static dyn wake::Wakeable>,
}

/// The client's files that other parts of Drawbridge must treat with care. Paths use `/`.
pub struct ClientFiles {
    /// The name of its settings folder in a project. The guard holds an action that replaces or
    /// removes it.
    pub folder: Option<&'static str>,
    pub user_folder: UserFolder,
    /// The environment variable that moves the settings folder of the home folder elsewhere.
    pub folder_variable: Option<&'static str>,
    /// The files that can add hooks or switch them off, each as `FOLDER/FILE` in lower case. The
    /// guard holds any change to them.
    pub hook_files: &'static [&'static str],
    /// More files that can add hooks or switch them off, which have no fixed name or location. One
    /// `*` stands for any text.
    pub hook_file_patterns: &'static [&'static str],
    /// The files and folders at the top of a project that a task working in place can neither
    /// change nor create.
    pub read_only_in_tasks: &'static [&'static str],
    /// The names that the client obeys when it starts in a folder, in lower case. A final `*`
    /// stands for any suffix. Received files with these names are renamed, and patches to them are
    /// flagged.
    pub configuration: &'static [&'static str],
    /// Where the client stores logins, relative to a home folder. A path that starts with `~/` is
    /// an ordinary file anywhere else. The screens flag these files, runs cannot see them, and the
    /// guard holds an action that reads one.
    pub credentials: &'static [&'static str],
    /// Where the client stores what the person has typed, in the same form as `credentials`. The
    /// screens flag these files too.
    pub prompt_history: &'static [&'static str],
}

/// Where a client keeps the person's own settings.
pub enum UserFolder {
    /// In the home folder, under the same name as in a project.
    InHome,
    /// Like `InHome`, but this environment variable can name another home folder.
    InMovableHome(&'static str),
    /// Under this name in `~/.config`, on every system.
    InXdgConfig(&'static str),
    /// Under this name in the system's folder for the settings of desktop applications.
    InApplicationData(&'static str),
}

pub const XDG_CONFIG_HOME: &str = "XDG_CONFIG_HOME";

impl AgentClient {
    /// Use with `..` to leave out the features that a client lacks.
    const fn new(id: &'static str, name: &'static str) -> Self {
        Self {
            id,
            name,
            program: None,
            files: ClientFiles::NONE,
            mcp: None,
            mcp_client: None,
            nudging: None,
            hook_protocol: None,
            hook_installer: None,
            waking: None,
        }
    }

    pub fn id(&self) -> ClientId {
        ClientId::new(self.id)
    }

    /// The name that `--agent` and `guard init` take, such as `claude-code`.
    pub fn option_name(&self) -> String {
        self.id.replace('_', "-")
    }
}

impl ClientFiles {
    const NONE: Self = Self {
        folder: None,
        user_folder: UserFolder::InHome,
        folder_variable: None,
        hook_files: &[],
        hook_file_patterns: &[],
        read_only_in_tasks: &[],
        configuration: &[],
        credentials: &[],
        prompt_history: &[],
    };

    /// The person's own settings folder. `moved_to` comes from [`Self::moving_variable`].
    pub fn user_folder(&self, home: &Path, moved_to: Option<&Path>) -> PathBuf {
        let usual = || match self.user_folder {
            UserFolder::InHome | UserFolder::InMovableHome(_) => {
                home.join(self.folder.unwrap_or_default())
            }
            UserFolder::InApplicationData(name) if cfg!(target_os = "macos") => {
                home.join("Library/Application Support").join(name)
            }
            UserFolder::InApplicationData(name) if cfg!(windows) => {
                home.join("AppData/Roaming").join(name)
            }
            UserFolder::InXdgConfig(name) | UserFolder::InApplicationData(name) => {
                home.join(".config").join(name)
            }
        };
        moved_to.map_or_else(usual, Path::to_owned)
    }

    /// The environment variable that moves the person's settings folder. If it names the folder's
    /// parent, the folder's own name follows.
    pub fn moving_variable(&self) -> Option<(&'static str, Option<&'static str>)> {
        match self.user_folder {
            UserFolder::InHome => Some((self.folder_variable?, None)),
            UserFolder::InMovableHome(variable) => Some((variable, self.folder)),
            UserFolder::InApplicationData(_) if cfg!(target_os = "macos") => None,
            UserFolder::InApplicationData(name) if cfg!(windows) => Some(("APPDATA", Some(name))),
            UserFolder::InXdgConfig(name) | UserFolder::InApplicationData(name) => {
                Some((XDG_CONFIG_HOME, Some(name)))
            }
        }
    }
}

impl fmt::Display for AgentClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Returns `None` for an id that this version does not know.
pub fn find(id: ClientId) -> Option<&'static AgentClient> {
    ALL.iter().copied().find(|client| client.id == id.as_str())
}

/// The client that gives this name when it connects to an MCP server.
pub fn find_by_mcp_name(name: &str) -> Option<&'static AgentClient> {
    ALL.iter()
        .copied()
        .find(|client| client.mcp_client.as_ref().is_some_and(|mcp| mcp.name == name))
}

/// The name to show for a stored id. An unknown id is shown as it is.
pub fn name_of(id: ClientId) -> String {
    find(id).map_or(id.as_str(), |client| client.name).to_owned()
}

/// One of the lists in [`ClientFiles`], for all clients together.
pub fn all_files(
    list: fn(&ClientFiles) -> &[&'static str],
) -> impl Iterator<Item = &'static str> + Clone {
    ALL.iter().flat_map(move |client| list(&client.files)).copied()
}

/// Joins names as in "Claude Code, Codex or Cursor".
pub fn either_of(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    match names.as_slice() {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

fn str_or_empty(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn non_empty_str(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_client_is_found_by_its_id_and_has_what_its_features_need() {
        for &client in ALL {
            assert!(std::ptr::eq(find(client.id()).unwrap(), client), "{client}");
            if client.hook_installer.is_some() {
                assert!(client.files.folder.is_some(), "{client}");
            }
            if client.waking.is_some() && !client.id().is_custom() {
                assert!(client.program.is_some() && client.hook_protocol.is_some(), "{client}");
            }
        }
    }

    #[test]
    fn the_guard_protects_every_file_in_which_hooks_are_installed_or_switched_off() {
        for client in ALL {
            let Some(installer) = client.hook_installer else { continue };
            assert!(client.hook_protocol.is_some(), "{client}");
            let switch_files = installer.off_switch().map_or(&[][..], |switch| switch.file_names);
            let hook_files =
                installer.personal_file_name().into_iter().chain([installer.file_name()]);
            for name in hook_files.chain(switch_files.iter().copied()) {
                let path = format!("{}/{name}", client.files.folder.unwrap());
                assert!(client.files.hook_files.iter().any(|file| path.ends_with(file)), "{path}");
            }
        }
    }
}
