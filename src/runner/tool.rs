//! Runs a program that only reads a project, such as a linter, in the sandbox of a run.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use drawbridge_clients::wake::{self, Host, PROXY_VARIABLES, Variables, matches_any, text};
use drawbridge_model::{RunFailure, RunFault};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::sync::CancellationToken;

use super::agent;
use super::sandbox::{self, Confined};
use super::secrets::Secrets;
use super::view::{Right, View, links_in};

/// What the programs for one project may see. Its paths have no links in them.
pub struct ToolSandbox {
    host: Host,
    project: PathBuf,
    /// For the person's own agent, it also sees where they install programs and packages.
    is_own: bool,
    hidden: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Tool {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
    pub folder: PathBuf,
    /// All that it may write in.
    pub scratch: PathBuf,
    /// Besides the project and the program's own files.
    pub readable: Vec<PathBuf>,
    pub network: bool,
}

/// By these, version managers and Python find the person's programs.
const PERSONS_VARIABLES: &[&str] = &[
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
    pub fn new(project: &Path, is_own: bool, hidden: &[PathBuf]) -> Result<Self, RunFailure> {
        let (host, project, hidden) = (Host::current()?, project.to_owned(), hidden.to_vec());
        let mut bench = Self { host, project, is_own, hidden };
        let outside = bench.host.search_path().filter(|folder| !bench.is_projects(folder));
        let path = text(std::env::join_paths(outside).unwrap_or_default());
        bench.host.variables.insert("PATH".to_owned(), path);
        Ok(bench)
    }

    /// On PATH, apart from what the project adds to it.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.host.find(Path::new(name))
    }

    /// Whether one who writes in the project decides what is at this path.
    pub fn is_projects(&self, path: &Path) -> bool {
        // A home folder may be a repository, and its programs are still the person's.
        let links = links_in(path).into_iter().map(|(link, _)| link);
        !self.host.home.starts_with(&self.project)
            && (links.chain([drawbridge_platform::resolve(path)]))
                .any(|it| it.starts_with(&self.project))
    }

    /// Dropping the future ends the program and all that it started.
    pub async fn run(&self, tool: &Tool) -> Result<Output, RunFailure> {
        let mut process = sandbox::start(Confined {
            command: [vec![text(&tool.program)], tool.arguments.clone()].concat(),
            variables: self.variables(tool, sandbox::temporary(&tool.scratch)),
            work: tool.folder.clone(),
            view: self.without_secrets(self.view(tool))?,
            network: tool.network,
            confines_itself: false,
            has_own_sandbox: false,
            persons_home: self.host.home.clone(),
        })
        .await?;
        let (_, stdout, stderr) = process.pipes();
        let (status, stdout, stderr) =
            tokio::try_join!(process.wait(), read(stdout), read(stderr))?;
        Ok(Output { status, stdout, stderr })
    }

    /// Only for a program of the person's own that loads no code of the project.
    pub async fn run_without_sandbox(&self, tool: &Tool) -> Result<Output, RunFailure> {
        let mut command = tokio::process::Command::new(&tool.program);
        command.args(&tool.arguments).current_dir(&tool.folder).kill_on_drop(true);
        command.env_clear().envs(self.variables(tool, tool.scratch.clone()));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn().map_err(lost)?;
        let _group = Group(child.id());
        let (stdout, stderr) =
            tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
        Ok(Output { status: child.wait().await.map_err(lost)?, stdout, stderr })
    }

    fn variables(&self, tool: &Tool, temporary: PathBuf) -> Variables {
        let mut variables = self.host.basic_variables();
        variables.extend(self.host.variables_named(&["PATH"]));
        if self.is_own {
            variables.extend(self.host.variables_named(PERSONS_VARIABLES));
        }
        if !tool.network {
            // A proxy's address may hold a password.
            variables.retain(|name, _| !matches_any(name, PROXY_VARIABLES));
        }
        let home = if self.is_own { &self.host.home } else { &tool.scratch };
        let folders = ["TMPDIR", "TEMP", "TMP"].map(|name| (name, text(&temporary)));
        let homes = ["HOME", "USERPROFILE"].map(|name| (name, text(home)));
        let all = folders.into_iter().chain(homes).chain(tool.variables.clone());
        variables.extend(all.map(|(name, value)| (name.to_owned(), value)));
        variables
    }

    fn view(&self, tool: &Tool) -> View {
        let mut view = View::default();
        let system = sandbox::system_paths().chain(self.host.certificates());
        let shown = (system.chain(self.toolchains().filter(|_| self.is_own)))
            .chain(self.program_files(&tool.program))
            .chain(tool.readable.clone());
        let hidden = [self.hidden.clone(), wake::private_paths(&self.host)].concat();
        // A link in the project must not choose what is shown.
        for path in shown.filter(|path| self.is_own || !self.is_projects(path)) {
            let real =
                view.follow(&path).filter(|real| !hidden.iter().any(|it| real.starts_with(it)));
            real.iter().for_each(|real| view.show(real));
        }
        if self.project.exists() {
            view.set(&self.project, Right::Read);
        }
        for place in hidden.iter().filter(|place| place.exists()) {
            if view.shows(place) {
                view.set(place, Right::Hidden);
            }
        }
        view.set(&tool.scratch, Right::Write);
        view
    }

    /// What a project's code prints goes to the run, which may have written that code.
    fn without_secrets(&self, mut view: View) -> Result<View, RunFailure> {
        if !self.is_own {
            let never = CancellationToken::new();
            let secrets = Secrets::find(&view, &self.host.home, &[&self.project], &[], never);
            secrets.map_err(|error| RunFault::NoFolder.because(error))?.hide_in(&mut view);
        }
        Ok(view)
    }

    fn toolchains(&self) -> impl Iterator<Item = PathBuf> {
        // Not all of the computer, since a project's code may print what it sees.
        let usual = self.host.toolchains();
        let named = self.host.variables_named(PERSONS_VARIABLES).into_values().map(PathBuf::from);
        let hoisted = self.project.ancestors().skip(1).map(|folder| folder.join("node_modules"));
        let on_path = self.host.search_path().flat_map(|folder| {
            // A version manager's shims need all of it, and a program in `bin` its libraries.
            let beside = if folder.ends_with("shims") { "" } else { "lib" };
            [folder.with_file_name(beside), folder]
        });
        let all = usual.chain(named).chain(on_path).chain(hoisted);
        all.filter(|place| !self.host.home.starts_with(place))
    }

    fn program_files(&self, program: &Path) -> Vec<PathBuf> {
        let program = match self.is_own || !self.is_projects(program) {
            true => Some(program.to_owned()),
            // Nor must the first line of a project's script.
            false => self.find("node"),
        };
        let mut parts = program.map(|it| agent::program_files(&self.host, &it)).unwrap_or_default();
        parts.extend(parts.iter().filter_map(|part| python_library(part)).collect::<Vec<_>>());
        parts
    }
}

/// Ends what is left of a process group.
struct Group(#[cfg_attr(not(unix), allow(dead_code))] Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.0.and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()))
        {
            rustix::process::kill_process_group(group, rustix::process::Signal::KILL).ok();
        }
    }
}

/// A virtual environment only links to its interpreter, which needs its standard library.
fn python_library(interpreter: &Path) -> Option<PathBuf> {
    let real = dunce::canonicalize(interpreter).ok()?;
    let (name, library) = (real.file_name()?.to_str()?, real.parent()?.parent()?.join("lib"));
    (name.starts_with("python") && library.join(name).is_dir()).then_some(library)
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>, RunFailure> {
    let mut printed = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut printed).await.map_err(lost)?;
    }
    let is_whole = (printed.len() as u64) < MAX_OUTPUT_BYTES;
    is_whole.then_some(printed).ok_or_else(|| RunFault::Crashed.because("It printed over 32 MiB."))
}

fn lost(cause: io::Error) -> RunFailure {
    RunFault::Crashed.because(format!("It could not be run: {cause}."))
}
