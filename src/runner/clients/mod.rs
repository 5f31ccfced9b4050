//! What each client must be told in order to stay confined, and how to read what it prints.

mod claude;
mod claude_events;
mod codex;
mod codex_events;
mod custom;
mod failure;

use std::path::{Path, PathBuf};

use drawbridge_model::{ClientKind, RunFailure, RunFault};
use serde_json::{Map, Value, json};

pub use self::custom::Plain;
pub use self::failure::too_long;
use super::host::{Host, Variables, text};
use super::job::{Job, Purpose, unready};
use super::login::Loan;
use super::output::Reader;
use super::{agent, sandbox};

pub struct Launch {
    pub arguments: Vec<String>,
    pub variables: Variables,
    pub input: String,
    pub loan: Option<Loan>,
    /// More that must be readable: the programs of the person's other servers.
    pub needs: Vec<PathBuf>,
    pub has_own_sandbox: bool,
    pub reader: Box<dyn Reader>,
}

/// MCP servers by name, in the shape that both clients share.
#[derive(Default)]
struct Servers {
    entries: Map<String, Value>,
    needs: Vec<PathBuf>,
}

const SERVER_NAME: &str = "drawbridge";
const SOCKET_VARIABLE: &str = "DRAWBRIDGE_RUN";
const SCRIPT_ENDINGS: [&str; 8] = ["cjs", "jar", "js", "mjs", "py", "rb", "sh", "ts"];
const WILDCARDS: [char; 3] = ['*', '?', '['];
const MAX_SESSION_BYTES: usize = 64;

pub fn launch(job: &Job, purpose: &Purpose) -> Result<Launch, RunFailure> {
    if let Purpose::Work { resume: Some(session), .. } = purpose
        && !is_session(session)
    {
        return Err(RunFault::Crashed.because("The earlier conversation's name is not valid."));
    }
    let launch = match job.agent.client {
        ClientKind::ClaudeCode => claude::launch(job, purpose),
        ClientKind::Codex => codex::launch(job, purpose),
        ClientKind::Custom => Ok(custom::launch(job, purpose)),
    };
    let launch = launch.map_err(|error| unready(&job.state.client, error))?;
    // The clients' sandboxes would take such a path for a pattern, and miss what it protects.
    let is_pattern = |path: &&PathBuf| launch.has_own_sandbox && text(path).contains(WILDCARDS);
    match [&job.scope.work, &job.state.client].into_iter().find(is_pattern) {
        Some(path) => Err(unready(path, "its path holds *, ? or [. Rename the folder")),
        None => Ok(launch),
    }
}

pub fn caveats(client: ClientKind) -> Vec<String> {
    let caveats: &[&str] = match client {
        ClientKind::ClaudeCode => &[SERVERS_CAVEAT],
        ClientKind::Codex => &[codex::CAVEAT, SERVERS_CAVEAT],
        ClientKind::Custom => &custom::CAVEATS,
    };
    caveats.iter().map(|&caveat| caveat.to_owned()).collect()
}

const SERVERS_CAVEAT: &str = "With All its tools, your other MCP servers can use the network and \
                              act on your accounts, whatever the switches say.";

/// Where the presets keep the person's logins and past conversations.
pub fn login_places(host: &Host) -> Vec<PathBuf> {
    let places = [claude::folder(host), claude::config_file(host), codex::folder(host)];
    places.iter().flat_map(dunce::canonicalize).collect()
}

pub fn version_in(printed: &str) -> Option<String> {
    printed.split_whitespace().find(|word| numbers(word).is_some()).map(str::to_owned)
}

/// An older client may silently ignore a setting that confines it.
pub fn check_version(client: ClientKind, version: Option<&str>) -> Result<(), RunFailure> {
    let oldest = match client {
        ClientKind::ClaudeCode => claude::OLDEST,
        ClientKind::Codex => codex::OLDEST,
        ClientKind::Custom => return Ok(()),
    };
    match version {
        Some(version) if numbers(version) >= numbers(oldest) => Ok(()),
        Some(version) => Err(RunFault::ClientTooOld.because(format!(
            "{client} {version} is too old to be confined. Update it to {oldest} or later."
        ))),
        None => Err(RunFault::NoClient.because(format!(
            "The program did not give its version, so it may not be {client}. Check the command."
        ))),
    }
}

fn numbers(version: &str) -> Option<[u32; 3]> {
    let release = version.split(['-', '+']).next()?;
    let numbers: Option<Vec<_>> = release.split('.').map(|number| number.parse().ok()).collect();
    numbers?.try_into().ok()
}

/// It comes from the client's output and goes into its arguments.
fn is_session(name: &str) -> bool {
    name.len() <= MAX_SESSION_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '-')
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A tool's result: a string, or blocks of which some are text.
fn content_text(content: &Value) -> String {
    let Some(blocks) = content.as_array() else { return string(content).to_owned() };
    blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}

impl Servers {
    /// The run's own server, and with All its tools the person's others.
    fn new(job: &Job, purpose: &Purpose, persons: &Value, has_own_sandbox: bool) -> Self {
        let mut servers = Self::default();
        let Purpose::Work { socket, .. } = purpose else { return servers };
        for (name, server) in persons.as_object().into_iter().flatten() {
            if job.scope.all_tools && server.is_object() && !is_drawbridge(&job.host, name, server)
            {
                servers.add(job, name, server.clone(), has_own_sandbox);
            }
        }
        let ours = json!({
            "command": text(&job.host.drawbridge),
            "args": ["mcp", "--run", text(socket)],
            "env": { SOCKET_VARIABLE: text(socket) },
        });
        servers.entries.insert(SERVER_NAME.to_owned(), ours);
        servers
    }

    fn add(&mut self, job: &Job, name: &str, mut server: Value, has_own_sandbox: bool) {
        if let Some(command) = server["command"].as_str() {
            let Some(program) = job.host.find(Path::new(command)) else { return };
            let files = [Some(program.as_path()), script_in(&server["args"])].into_iter().flatten();
            let parts: Vec<_> = files.flat_map(|file| agent::parts_of(&job.host, file)).collect();
            let mut command = match sandbox::surrounds(has_own_sandbox) {
                true => Vec::new(),
                false => sandbox::server_prefix(&job.view_with(&parts)),
            };
            self.needs.extend(parts);
            command.push(text(program));
            command.extend(
                server["args"].as_array().into_iter().flatten().map(|it| string(it).into()),
            );
            server["command"] = command.remove(0).into();
            server["args"] = command.into();
        }
        self.entries.insert(name.to_owned(), server);
    }
}

/// As in `node /full/path/server.js`. Any other file among the arguments may hold a key.
fn script_in(arguments: &Value) -> Option<&Path> {
    let is_script = |file: &&Path| {
        let ending = file.extension().unwrap_or_default();
        file.is_absolute() && file.is_file() && SCRIPT_ENDINGS.iter().any(|it| ending == *it)
    };
    arguments.as_array()?.iter().map(|argument| Path::new(string(argument))).find(is_script)
}

/// Under whatever name the person added it.
fn is_drawbridge(host: &Host, name: &str, server: &Value) -> bool {
    let program = Path::new(string(&server["command"]));
    name == SERVER_NAME
        || program.file_stem().is_some_and(|stem| stem == SERVER_NAME)
        || dunce::canonicalize(program).is_ok_and(|real| real == host.drawbridge)
}

/// What the client itself must deny by name, where no sandbox of ours surrounds it.
fn denied_paths(job: &Job) -> Vec<PathBuf> {
    let secrets = job.secrets.paths.iter().filter_map(|path| without_wildcards(path));
    let logins = login_places(&job.host);
    private_parts(job).into_iter().chain(logins).chain(secrets.map(Path::to_owned)).collect()
}

/// A client would take `app/[id]/.env` for a pattern and miss it, so `app` is denied instead.
fn without_wildcards(path: &Path) -> Option<&Path> {
    path.ancestors().find(|above| !text(above).contains(WILDCARDS))
}

/// All of Drawbridge's home, apart from the ways to what the run is given.
fn private_parts(job: &Job) -> Vec<PathBuf> {
    let given = [&job.scope.work, &job.state.home, &job.state.client, &job.state.temporary];
    let given: Vec<_> = given.into_iter().chain(&job.scope.readable).collect();
    let (mut parts, mut folders) = (Vec::new(), vec![job.scope.hidden.clone()]);
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()) {
            if !given.iter().any(|given| given.starts_with(&path)) {
                parts.push(path);
            } else if !given.contains(&&path) {
                folders.push(path);
            }
        }
    }
    parts
}
