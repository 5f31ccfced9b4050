//! The services that the runner provides to an agent client's adapter while it prepares a run.

use std::io;
use std::path::{Path, PathBuf};

use drawbridge_clients::mcp::SERVER_NAME;
use drawbridge_clients::wake::{
    self, Host, Launch, LaunchContext, McpServers, Provider, Purpose, Runner, SOCKET_VARIABLE,
    is_valid_session_id, text, workspace,
};
use drawbridge_model::{RunFailure, RunFault};
use serde_json::{Value, json};

use super::confinement::Confinement;
use super::prepared_run::{PreparedRun, cannot_prepare};
use super::{agent, sandbox};

const SCRIPT_EXTENSIONS: [&str; 8] = ["cjs", "jar", "js", "mjs", "py", "rb", "sh", "ts"];
const WILDCARDS: [char; 3] = ['*', '?', '['];

impl PreparedRun {
    /// Has the client write its settings and say how it must be started.
    pub fn prepare_launch(
        &self,
        purpose: &Purpose,
        provider: &Provider,
    ) -> Result<Launch, RunFailure> {
        if let Purpose::Work { resume: Some(session), .. } = purpose
            && !is_valid_session_id(session)
        {
            return Err(RunFault::Crashed.because("The earlier conversation's id is not valid."));
        }
        let state = &self.confinement.state.folders;
        let context = LaunchContext {
            host: &self.confinement.host,
            agent: &self.agent,
            scope: &self.confinement.scope,
            workspace: self.workspace.as_ref(),
            provider,
            purpose,
            state,
            agent_files: &self.agent_files,
            sandbox_temporary: sandbox::temporary(&state.temporary),
            commands: &self.confinement.commands,
            runner: self,
        };
        let unwritable = |error| cannot_prepare(&state.client, error);
        let mut launch = self.waking.launch(&context).map_err(unwritable)?;
        let own_variables = std::mem::replace(&mut launch.variables, provider.variables.clone());
        for (name, (variable, content)) in provider.key_file_names().zip(&provider.key_files) {
            let copy =
                self.confinement.state.write_client_file(&name, content).map_err(unwritable)?;
            launch.variables.insert((*variable).to_owned(), text(copy));
        }
        launch.variables.extend(own_variables);
        launch.extra_files.extend(provider.certificates());
        // A client's own sandbox would read such a path as a pattern, and fail to protect it.
        let is_pattern = |path: &&PathBuf| launch.has_own_sandbox && text(path).contains(WILDCARDS);
        match [&self.confinement.scope.work_folder, &state.client].into_iter().find(is_pattern) {
            Some(path) => {
                Err(cannot_prepare(path, "its path contains *, ? or [. Rename the folder"))
            }
            None => Ok(launch),
        }
    }

    /// Adds one of the person's own servers. A server whose program cannot be found is left out.
    fn add_server(
        &self,
        servers: &mut McpServers,
        name: &str,
        mut server: Value,
        has_own_sandbox: bool,
    ) {
        if let Some(command) = server["command"].as_str() {
            let Some(program) = self.confinement.host.find(Path::new(command)) else { return };
            let programs = [program.as_path()].into_iter().chain(script_in(&server["args"]));
            let files: Vec<_> = programs
                .flat_map(|program| agent::program_files(&self.confinement.host, program))
                .collect();
            let mut command = match sandbox::surrounds(has_own_sandbox) {
                true => Vec::new(),
                false => sandbox::server_prefix(&self.view_for_server(&files)),
            };
            servers.files.extend(files);
            command.push(text(program));
            let arguments = server["args"].as_array().into_iter().flatten();
            command.extend(arguments.map(|argument| argument.as_str().unwrap_or_default().into()));
            server["command"] = command.remove(0).into();
            server["args"] = command.into();
        }
        servers.entries.insert(name.to_owned(), server);
    }

    /// Everything in the data folder, except what the run is given and the parent folders of those
    /// paths.
    fn private_data(&self) -> Vec<PathBuf> {
        let Confinement { state, scope, .. } = &self.confinement;
        let given = state.folders.all().into_iter().chain(&scope.readable).map(PathBuf::as_path);
        let given: Vec<_> = given.chain([scope.top_folder()]).collect();
        let mut private = Vec::new();
        let mut folders = vec![scope.data_folder.clone()];
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let path = entry.path();
                if !given.iter().any(|given| given.starts_with(&path)) {
                    private.push(path);
                } else if !given.contains(&path.as_path()) {
                    folders.push(path);
                }
            }
        }
        private
    }
}

impl Runner for PreparedRun {
    fn write_client_file(&self, name: &str, content: &str) -> io::Result<PathBuf> {
        self.confinement.state.write_client_file(name, content)
    }

    fn surrounds(&self, has_own_sandbox: bool) -> bool {
        sandbox::surrounds(has_own_sandbox)
    }

    fn paths_to_deny(&self) -> Vec<PathBuf> {
        let secrets =
            self.confinement.secrets.paths.iter().filter_map(|path| without_wildcards(path));
        let logins = wake::private_paths(&self.confinement.host);
        let original = self.confinement.scope.copy.as_ref().map(|copy| copy.original.clone());
        self.private_data()
            .into_iter()
            .chain(logins)
            .chain(original)
            .chain(secrets.map(Path::to_owned))
            .collect()
    }

    fn mcp_servers(
        &self,
        socket: &Path,
        user_servers: &Value,
        has_own_sandbox: bool,
    ) -> McpServers {
        let mut servers = McpServers::default();
        for (name, server) in user_servers.as_object().into_iter().flatten() {
            if self.confinement.scope.all_tools
                && server.is_object()
                && !is_drawbridge(&self.confinement.host, name, server)
            {
                self.add_server(&mut servers, name, server.clone(), has_own_sandbox);
            }
        }
        let run_server = json!({
            "command": text(&self.confinement.host.drawbridge),
            "args": ["mcp", "--run", text(socket)],
            "env": { SOCKET_VARIABLE: text(socket) },
        });
        servers.entries.insert(SERVER_NAME.to_owned(), run_server);
        if let Some(workspace) = &self.workspace {
            let server = json!({
                "command": text(&self.confinement.host.drawbridge),
                "args": ["workspace", "--connect", text(&workspace.socket)],
            });
            servers.entries.insert(workspace::SERVER_NAME.to_owned(), server);
        }
        servers
    }
}

/// The script in a command such as `node /full/path/server.js`. The run sees no other file among
/// the arguments, because one may contain a key.
fn script_in(arguments: &Value) -> Option<&Path> {
    let is_script = |file: &&Path| {
        let extension = file.extension().unwrap_or_default();
        file.is_absolute()
            && file.is_file()
            && SCRIPT_EXTENSIONS.iter().any(|known| extension == *known)
    };
    arguments.as_array()?.iter().filter_map(Value::as_str).map(Path::new).find(is_script)
}

/// Whether a server is Drawbridge's own, even if the person added it under another name.
fn is_drawbridge(host: &Host, name: &str, server: &Value) -> bool {
    let program = Path::new(server["command"].as_str().unwrap_or_default());
    name == SERVER_NAME
        || program.file_stem().is_some_and(|stem| stem == SERVER_NAME)
        || dunce::canonicalize(program).is_ok_and(|real| real == host.drawbridge)
}

/// The path itself, or its nearest ancestor that has no wildcard characters. A client would read
/// `app/[id]/.env` as a pattern and miss the file, so `app` is denied instead.
fn without_wildcards(path: &Path) -> Option<&Path> {
    path.ancestors().find(|ancestor| !text(ancestor).contains(WILDCARDS))
}
