//! Runs a program that only reads a project, such as a linter, in the sandbox of a run.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use drawbridge_clients::wake::{self, Host, PROXY_VARIABLES, Variables, matches_any, text};
use drawbridge_model::{RunFailure, RunFault};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::sync::CancellationToken;

use super::agent;
use super::sandbox::{self, SandboxSpec};
use super::secrets::Secrets;
use super::view::{FilesystemView, Permission, links_in};

/// The sandbox for the tools that run on one project. Links in its paths are resolved.
pub struct ToolSandbox {
    host: Host,
    project: PathBuf,
    /// For the person's own agent, tools can also see the folders in which the person installs
    /// programs and packages.
    for_own_agent: bool,
    hidden: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Tool {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
    pub folder: PathBuf,
    /// The only folder in which the tool may write.
    pub scratch: PathBuf,
    /// What the tool may read besides the project and the program's own files.
    pub readable: Vec<PathBuf>,
    pub network: bool,
}

/// Version managers and Python use these to find the person's programs.
const USER_TOOLCHAIN_VARIABLES: &[&str] = &[
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYENV_*",
    "NODENV_*",
    "ASDF_*",
    "MISE_DATA_DIR",
    "VOLTA_HOME",
];
const MAX_OUTPUT_BYTES: u64 = 32 * 1024 * 1024;

impl ToolSandbox {
    pub fn new(
        project: &Path,
        for_own_agent: bool,
        hidden: &[PathBuf],
    ) -> Result<Self, RunFailure> {
        let host = Host::current()?;
        let project = project.to_owned();
        let hidden = hidden.to_vec();
        let mut sandbox = Self { host, project, for_own_agent, hidden };
        let outside =
            sandbox.host.search_path().filter(|folder| !sandbox.is_controlled_by_project(folder));
        let path = text(std::env::join_paths(outside).unwrap_or_default());
        sandbox.host.variables.insert("PATH".to_owned(), path);
        Ok(sandbox)
    }

    /// Finds a program on PATH, ignoring folders inside the project.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.host.find(Path::new(name))
    }

    /// Whether someone who can write in the project controls what is at this path.
    pub fn is_controlled_by_project(&self, path: &Path) -> bool {
        // The home folder may itself be a repository, but its programs are still the person's own.
        let links = links_in(path).into_iter().map(|(link, _)| link);
        !self.host.home.starts_with(&self.project)
            && (links.chain([drawbridge_platform::resolve(path)]))
                .any(|path| path.starts_with(&self.project))
    }

    /// Runs the tool in the sandbox. Dropping the future ends the program and all that it started.
    pub async fn run(&self, tool: &Tool) -> Result<Output, RunFailure> {
        let mut process = sandbox::start(SandboxSpec {
            command: [vec![text(&tool.program)], tool.arguments.clone()].concat(),
            variables: self.variables(tool, sandbox::temporary(&tool.scratch)),
            work_folder: tool.folder.clone(),
            view: self.without_secrets(self.view(tool))?,
            network: tool.network,
            confines_itself: false,
            has_own_sandbox: false,
            workspace_socket: None,
            user_home: self.host.home.clone(),
        })
        .await?;
        let (_, stdout, stderr) = process.pipes();
        let (status, stdout, stderr) =
            tokio::try_join!(process.wait(), read(stdout), read(stderr))?;
        Ok(Output { status, stdout, stderr })
    }

    /// Runs the tool unconfined. Use this only for a program of the person's own that loads no code
    /// of the project.
    pub async fn run_without_sandbox(&self, tool: &Tool) -> Result<Output, RunFailure> {
        let mut command = tokio::process::Command::new(&tool.program);
        command.args(&tool.arguments).current_dir(&tool.folder).kill_on_drop(true);
        command.env_clear().envs(self.variables(tool, tool.scratch.clone()));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn().map_err(cannot_run)?;
        let _group = ProcessGroup(child.id());
        let (stdout, stderr) =
            tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
        Ok(Output { status: child.wait().await.map_err(cannot_run)?, stdout, stderr })
    }

    fn variables(&self, tool: &Tool, temporary: PathBuf) -> Variables {
        let mut variables = self.host.basic_variables();
        variables.extend(self.host.variables_named(&["PATH"]));
        if self.for_own_agent {
            variables.extend(self.host.variables_named(USER_TOOLCHAIN_VARIABLES));
        }
        if !tool.network {
            // A proxy's address may hold a password.
            variables.retain(|name, _| !matches_any(name, PROXY_VARIABLES));
        }
        let home = if self.for_own_agent { &self.host.home } else { &tool.scratch };
        let folders = ["TMPDIR", "TEMP", "TMP"].map(|name| (name, text(&temporary)));
        let homes = ["HOME", "USERPROFILE"].map(|name| (name, text(home)));
        let all = folders.into_iter().chain(homes).chain(tool.variables.clone());
        variables.extend(all.map(|(name, value)| (name.to_owned(), value)));
        variables
    }

    fn view(&self, tool: &Tool) -> FilesystemView {
        let mut view = FilesystemView::default();
        let system = sandbox::system_paths().chain(self.host.certificates());
        let shown = (system.chain(self.toolchains().filter(|_| self.for_own_agent)))
            .chain(self.program_files(&tool.program))
            .chain(tool.readable.clone());
        let hidden = [self.hidden.clone(), wake::private_paths(&self.host)].concat();
        // A link in the project must not choose what is shown.
        for path in shown.filter(|path| self.for_own_agent || !self.is_controlled_by_project(path))
        {
            let real = view
                .follow(&path)
                .filter(|real| !hidden.iter().any(|hidden_path| real.starts_with(hidden_path)));
            real.iter().for_each(|real| view.show(real));
        }
        if self.project.exists() {
            view.set(&self.project, Permission::Read);
        }
        for path in hidden.iter().filter(|path| path.exists()) {
            if view.shows(path) {
                view.set(path, Permission::Hidden);
            }
        }
        view.set(&tool.scratch, Permission::Write);
        view
    }

    /// Hides secrets in the view, unless the tool runs for the person's own agent. A woken agent
    /// sees the tool's output, and may have written the code that the tool runs.
    fn without_secrets(&self, mut view: FilesystemView) -> Result<FilesystemView, RunFailure> {
        if !self.for_own_agent {
            let never = CancellationToken::new();
            let secrets = Secrets::find(&view, &self.host.home, &[&self.project], &[], never);
            secrets.map_err(|error| RunFault::NoFolder.because(error))?.hide_in(&mut view);
        }
        Ok(view)
    }

    fn toolchains(&self) -> impl Iterator<Item = PathBuf> {
        // Only these are shown, because a project's code could print any file that it can read.
        let usual = self.host.toolchains();
        let named =
            self.host.variables_named(USER_TOOLCHAIN_VARIABLES).into_values().map(PathBuf::from);
        let hoisted = self.project.ancestors().skip(1).map(|folder| folder.join("node_modules"));
        let on_path = self.host.search_path().flat_map(|folder| {
            // A shim needs its version manager's whole folder, and a program in `bin` needs the
            // `lib` next to it.
            let beside = if folder.ends_with("shims") { "" } else { "lib" };
            [folder.with_file_name(beside), folder]
        });
        let all = usual.chain(named).chain(on_path).chain(hoisted);
        all.filter(|path| !self.host.home.starts_with(path))
    }

    fn program_files(&self, program: &Path) -> Vec<PathBuf> {
        let program = match self.for_own_agent || !self.is_controlled_by_project(program) {
            true => Some(program.to_owned()),
            // A project's script must not choose what is shown through its `#!` line, so assume
            // Node.js.
            false => self.find("node"),
        };
        let mut files =
            program.map(|program| agent::program_files(&self.host, &program)).unwrap_or_default();
        files.extend(files.iter().filter_map(|file| python_library(file)).collect::<Vec<_>>());
        files
    }
}

/// Kills what is left of a process group when it is dropped.
struct ProcessGroup(#[cfg_attr(not(unix), allow(dead_code))] Option<u32>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.0.and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()))
        {
            rustix::process::kill_process_group(group, rustix::process::Signal::KILL).ok();
        }
    }
}

/// The `lib` folder with a Python interpreter's standard library. A virtual environment does not
/// contain it, and only links to the interpreter.
fn python_library(interpreter: &Path) -> Option<PathBuf> {
    let real = dunce::canonicalize(interpreter).ok()?;
    let name = real.file_name()?.to_str()?;
    let library = real.parent()?.parent()?.join("lib");
    (name.starts_with("python") && library.join(name).is_dir()).then_some(library)
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>, RunFailure> {
    let mut printed = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut printed).await.map_err(cannot_run)?;
    }
    let is_whole = (printed.len() as u64) < MAX_OUTPUT_BYTES;
    is_whole.then_some(printed).ok_or_else(|| {
        RunFault::Crashed
            .because(format!("It printed over {} MiB.", MAX_OUTPUT_BYTES / (1024 * 1024)))
    })
}

fn cannot_run(cause: io::Error) -> RunFailure {
    RunFault::Crashed.because(format!("It could not be run: {cause}."))
}
