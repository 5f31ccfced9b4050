//! What a client is given in order to prepare a run, and what it hands back.

use std::io;
use std::path::{Path, PathBuf};

use drawbridge_model::WakeAgent;
use serde_json::{Map, Value};

use super::{Host, Login, OutputReader, Variables, text};
use crate::AgentClient;

/// The environment variable that gives Drawbridge's own commands the path of the run's socket.
pub const SOCKET_VARIABLE: &str = "DRAWBRIDGE_RUN";
/// Longer than the hook itself ever waits.
pub const HOOK_TIMEOUT_SECONDS: u64 = 2 * 60 * 60;
pub const SERVERS_CAVEAT: &str = "With All its tools, your other MCP servers can use the network \
    and act on your accounts, whatever the switches say.";

/// What a run may see and do.
#[derive(Clone, Debug, Default)]
pub struct RunScope {
    /// The working folder, which must exist.
    pub work_folder: PathBuf,
    /// Whether the run may write in the working folder. It can write in no other folder of the
    /// person's.
    pub writes: bool,
    /// Whether the working folder is the task's own copy of the project.
    pub is_copy: bool,
    /// The wake folder: either the working folder itself, or the original of which that is a copy.
    pub project: Option<PathBuf>,
    /// Other folders that the run may read. They may be inside the data folder, or no longer exist.
    pub readable: Vec<PathBuf>,
    pub whole_computer: bool,
    pub all_tools: bool,
    pub commands: bool,
    pub internet: bool,
    /// Drawbridge's data folder. The run sees only those parts of it that it is explicitly given.
    pub data_folder: PathBuf,
}

pub enum Purpose {
    /// Work on a peer's request, with tools and the guard.
    Work { socket: PathBuf, resume: Option<String>, prompt: String },
    /// One question for the model alone, which answers with JSON that fits the schema.
    Query { instructions: String, schema: Value, input: String },
}

/// The folders of its own in which a run can write. They are the same in every turn of a
/// conversation.
#[derive(Clone)]
pub struct StateFolders {
    /// Replaces the person's home folder.
    pub home: PathBuf,
    /// For the client's settings and its record of the conversation.
    pub client: PathBuf,
    pub temporary: PathBuf,
}

pub struct LaunchContext<'a> {
    pub host: &'a Host,
    pub agent: &'a WakeAgent,
    /// With links resolved.
    pub scope: &'a RunScope,
    pub purpose: &'a Purpose,
    pub state: &'a StateFolders,
    /// The files that make up the agent's program, and the extra paths that the person listed for
    /// it.
    pub agent_files: &'a [PathBuf],
    /// The path of the temporary folder as seen from inside the sandbox.
    pub sandbox_temporary: PathBuf,
    pub runner: &'a dyn Runner,
}

/// What the runner does for a client that is preparing a run.
pub trait Runner {
    /// Writes a file in [`StateFolders::client`]. It may contain keys, so it is removed after this
    /// turn.
    fn write_client_file(&self, name: &str, content: &str) -> io::Result<PathBuf>;

    /// Whether Drawbridge's sandbox will surround the client. On macOS one sandbox cannot start
    /// another, and on Windows Drawbridge has none.
    fn surrounds(&self, has_own_sandbox: bool) -> bool;

    /// What the client itself must keep from the model if Drawbridge's sandbox does not surround
    /// it.
    fn paths_to_deny(&self) -> Vec<PathBuf>;

    /// The run's own MCP server, and those of `user_servers` that the run may use.
    fn mcp_servers(&self, socket: &Path, user_servers: &Value, has_own_sandbox: bool)
    -> McpServers;
}

#[derive(Default)]
pub struct McpServers {
    /// By name, each with `command`, `args` and `env`.
    pub entries: Map<String, Value>,
    /// The files that make up the servers' programs.
    pub files: Vec<PathBuf>,
}

/// How to start the client.
pub struct Launch {
    /// These follow the person's own command.
    pub arguments: Vec<String>,
    pub variables: Variables,
    /// For standard input.
    pub input: String,
    pub login: Option<Login>,
    /// More files that the run must be able to read.
    pub extra_files: Vec<PathBuf>,
    /// Whether the client puts the model's commands in a sandbox of its own during this run.
    pub has_own_sandbox: bool,
    pub reader: Box<dyn OutputReader>,
}

impl StateFolders {
    pub fn inside(folder: &Path) -> Self {
        Self {
            home: folder.join("home"),
            client: folder.join("client"),
            temporary: folder.join("tmp"),
        }
    }

    pub fn all(&self) -> [&PathBuf; 3] {
        [&self.home, &self.client, &self.temporary]
    }
}

impl LaunchContext<'_> {
    /// The hook for a run. It only forwards the payload to the node, which judges it.
    pub(crate) fn hook_command(&self, client: &AgentClient, socket: &Path) -> String {
        let quoted = |path: &Path| shell_escape::unix::escape(text(path).into()).into_owned();
        let program = quoted(&self.host.drawbridge);
        format!("{program} hook --agent {} --run {}", client.option_name(), quoted(socket))
    }

    /// A query gets no servers.
    pub(crate) fn mcp_servers(&self, user_servers: &Value, has_own_sandbox: bool) -> McpServers {
        match self.purpose {
            Purpose::Work { socket, .. } => {
                self.runner.mcp_servers(socket, user_servers, has_own_sandbox)
            }
            Purpose::Query { .. } => McpServers::default(),
        }
    }
}
