//! What a client is given in order to prepare a run, and what it hands back.

use std::io;
use std::path::{Path, PathBuf};

use drawbridge_model::{Internet, WakeAgent};
use serde_json::{Map, Value};

use super::workspace::Workspace;
use super::{Host, Login, OutputReader, Provider, Variables, text};
use crate::AgentClient;

/// The environment variable that gives Drawbridge's own commands the path of the run's socket.
pub const SOCKET_VARIABLE: &str = "DRAWBRIDGE_RUN";
/// The client's timeout for the hook, which is longer than the hook itself ever waits.
pub const HOOK_TIMEOUT_SECONDS: u64 = 2 * 60 * 60;
pub const SERVERS_CAVEAT: &str = "With All its tools, your other MCP servers can use the network \
    and act on your accounts, whatever the switches say.";

/// What a run may see and do.
#[derive(Clone, Debug, Default)]
pub struct RunScope {
    /// The working folder, by the path that the run sees.
    pub work_folder: PathBuf,
    /// Whether the run may write in [`Self::top_folder`]. It can write in no other folder of the
    /// person's.
    pub writes: bool,
    /// The task's own copy of the project, which contains the working folder.
    pub copy: Option<TaskCopy>,
    /// Other folders that the run may read. They may be inside the data folder, or no longer exist.
    pub readable: Vec<PathBuf>,
    /// Whether the run may also read the rest of this computer, apart from what is hidden.
    pub whole_computer: bool,
    /// Whether the run may use more of the client's tools, such as the person's other MCP servers.
    pub all_tools: bool,
    /// Whether the run may run commands.
    pub commands: bool,
    pub internet: Internet,
    /// Drawbridge's data folder. The run sees only those parts of it that it is explicitly given.
    pub data_folder: PathBuf,
}

#[derive(Clone, Debug)]
pub struct TaskCopy {
    /// Where the copy is on this computer.
    pub files: PathBuf,
    /// The folder that it is a copy of, which the run cannot reach.
    pub original: PathBuf,
    /// The original's dependency and build folders, relative to it. The run sees them in the copy.
    pub dependencies: Vec<PathBuf>,
}

/// The environment of the model's commands. The client itself must not use it, because commands can
/// write to its folders.
#[derive(Clone, Default)]
pub struct CommandEnvironment {
    /// These variables replace the client's own, and include `HOME` and `PATH`.
    pub variables: Variables,
    /// Toolchains and their settings.
    pub readable: Vec<PathBuf>,
    /// The commands' home folder and the package caches. What they write there stays in the run.
    pub writable: Vec<PathBuf>,
    /// The port on this computer of the proxy that allows only the project's hosts.
    pub proxy_port: Option<u16>,
}

pub enum Purpose {
    /// Work on a peer's request, with tools and the guard. `instructions` are the project's own.
    Work { socket: PathBuf, resume: Option<String>, instructions: String, prompt: String },
    /// One question for the model alone, which answers with JSON that fits the schema.
    Query { instructions: String, schema: Value, input: String },
}

/// The folders of its own in which a run can write. They are the same in every turn of a
/// conversation.
#[derive(Clone)]
pub struct StateFolders {
    /// Replaces the person's home folder for the client, which obeys files there.
    pub home: PathBuf,
    /// Replaces the person's home folder for a task's commands.
    pub command_home: PathBuf,
    /// The folder for the client's settings and its record of the conversation.
    pub client: PathBuf,
    pub temporary: PathBuf,
}

pub struct LaunchContext<'a> {
    pub host: &'a Host,
    pub agent: &'a WakeAgent,
    /// The run's scope, with links resolved.
    pub scope: &'a RunScope,
    /// This is set for a client that uses the workspace tools. `scope` then has none of the
    /// person's folders.
    pub workspace: Option<&'a Workspace>,
    pub provider: &'a Provider,
    pub purpose: &'a Purpose,
    pub state: &'a StateFolders,
    /// The files that make up the agent's program, and the extra paths that the person listed for
    /// it.
    pub agent_files: &'a [PathBuf],
    /// The path of the temporary folder as seen from inside the sandbox.
    pub sandbox_temporary: PathBuf,
    /// Empty unless the run may run commands.
    pub commands: &'a CommandEnvironment,
    pub runner: &'a dyn Runner,
}

/// What the runner does for a client that is preparing a run.
pub trait Runner {
    /// Writes a file in or below [`StateFolders::client`]. It may contain keys, so it is removed after this
    /// turn.
    fn write_client_file(&self, name: &str, content: &str) -> io::Result<PathBuf>;

    /// Whether Drawbridge's sandbox will surround the client. On macOS one sandbox cannot start
    /// another, and on Windows Drawbridge has none.
    fn surrounds(&self, has_own_sandbox: bool) -> bool;

    /// What the client itself must keep from the model if Drawbridge's sandbox does not surround
    /// it.
    fn paths_to_deny(&self) -> Vec<PathBuf>;

    /// The run's own MCP servers, and those of `user_servers` that the run may use.
    fn mcp_servers(&self, socket: &Path, user_servers: &Value, has_own_sandbox: bool)
    -> McpServers;
}

#[derive(Default)]
pub struct McpServers {
    /// The servers by name, each with `command`, `args` and `env`.
    pub entries: Map<String, Value>,
    /// The files that make up the servers' programs.
    pub files: Vec<PathBuf>,
}

/// How to start the client.
pub struct Launch {
    /// The arguments that follow the person's own command.
    pub arguments: Vec<String>,
    /// The environment variables to set besides those of the [`Provider`].
    pub variables: Variables,
    /// The text to write to the client's standard input.
    pub input: String,
    pub login: Option<Login>,
    /// More files that the run must be able to read.
    pub extra_files: Vec<PathBuf>,
    /// Whether the client puts the model's commands in a sandbox of its own during this run.
    pub has_own_sandbox: bool,
    pub reader: Box<dyn OutputReader>,
}

impl RunScope {
    /// The working folder or, if that is inside a copy of a whole repository, the top of the copy.
    pub fn top_folder(&self) -> &Path {
        self.copy.as_ref().map_or(&self.work_folder, TaskCopy::seen_at)
    }

    pub fn works_in_place(&self) -> bool {
        self.writes && self.copy.is_none()
    }
}

impl TaskCopy {
    /// On Linux the copy takes the original's place, so that absolute paths in a virtual environment
    /// or a build folder lead to the copy. Other systems cannot show a folder at another path.
    pub fn seen_at(&self) -> &Path {
        if cfg!(target_os = "linux") { &self.original } else { &self.files }
    }
}

impl StateFolders {
    pub fn inside(folder: &Path) -> Self {
        Self {
            home: folder.join("home"),
            command_home: folder.join("command-home"),
            client: folder.join("client"),
            temporary: folder.join("tmp"),
        }
    }

    pub fn all(&self) -> [&PathBuf; 4] {
        [&self.home, &self.command_home, &self.client, &self.temporary]
    }
}

impl LaunchContext<'_> {
    /// The hook for a run. It only forwards the payload to the node, which judges it.
    pub(crate) fn hook_command(&self, client: &AgentClient, socket: &Path) -> String {
        let quoted = |path: &Path| shell_escape::unix::escape(text(path).into()).into_owned();
        let program = quoted(&self.host.drawbridge);
        let folder =
            self.workspace.map(|workspace| format!(" --folder {}", quoted(&workspace.folder)));
        let folder = folder.unwrap_or_default();
        format!("{program} hook --agent {} --run {}{folder}", client.option_name(), quoted(socket))
    }

    /// A client runs git in its working folder, outside its own sandbox, and git runs the programs
    /// that a repository's settings name. So git is disabled wherever a task may have written those.
    /// The client must not pass these variables on to commands.
    pub(crate) fn variables_that_disable_git(&self) -> Variables {
        let applies = self.scope.writes || self.scope.copy.is_some();
        let variables = [("GIT_DIR", "/dev/null"), ("GIT_CONFIG_PARAMETERS", "disabled")];
        let variables = variables.into_iter().filter(|_| applies);
        variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// The folders that the client's own sandbox must let commands write in, besides the working
    /// folder.
    pub(crate) fn writable_by_commands(&self) -> Vec<PathBuf> {
        if !self.scope.commands {
            return Vec::new();
        }
        // Drawbridge's sandbox has private versions of these folders. A folder is left out if the
        // client's files are inside it.
        let scratch = ["/tmp", "/dev/shm"].map(PathBuf::from).into_iter();
        let scratch = scratch
            .filter(|folder| cfg!(target_os = "linux") && !self.state.client.starts_with(folder));
        let top = self.scope.writes.then(|| self.scope.top_folder().to_owned());
        self.commands.writable.iter().cloned().chain(scratch).chain(top).collect()
    }

    /// The MCP servers for this run. A query gets none.
    pub(crate) fn mcp_servers(&self, user_servers: &Value, has_own_sandbox: bool) -> McpServers {
        match self.purpose {
            Purpose::Work { socket, .. } => {
                self.runner.mcp_servers(socket, user_servers, has_own_sandbox)
            }
            Purpose::Query { .. } => McpServers::default(),
        }
    }
}
