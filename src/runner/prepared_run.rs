//! One start of the agent, and the checks before it runs.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_clients::AgentClient;
use drawbridge_clients::custom::PlainOutput;
use drawbridge_clients::wake::workspace::Workspace;
use drawbridge_clients::wake::{
    self, CommandControl, Host, Launch, Purpose, RunScope, Wakeable, failure, words,
};
use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_model::{LineKind, RunFailure, RunFault, Transcript, WakeAgent};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::confinement::{Confinement, Layers, show_unless_private};
use super::hosts::HostProxy;
use super::login::LentLogin;
use super::protect::WorkFolderProtection;
use super::sandbox::{self, SandboxSpec};
use super::view::{FilesystemView, Permission, links_in};
use super::workspace::WorkspaceServer;
use super::{agent, output, version};

pub struct PreparedRun {
    pub confinement: Confinement,
    pub agent: WakeAgent,
    pub client: &'static AgentClient,
    pub waking: &'static dyn Wakeable,
    /// The program, then the person's arguments.
    pub command: Vec<String>,
    /// The files that make up the agent's program, and the extra paths that the person listed for
    /// it.
    pub agent_files: Vec<PathBuf>,
    /// Set if the files are in another sandbox, which the client reaches through the workspace tools.
    pub workspace: Option<Workspace>,
    /// Whether an untested version of the client must pass the probe first.
    pub needs_probe: bool,
}

const CHECK_TIMEOUT: Duration = Duration::from_secs(60);

impl PreparedRun {
    pub fn new(
        host: Host,
        agent: WakeAgent,
        scope: RunScope,
        state: &Path,
    ) -> Result<Self, RunFailure> {
        let (client, waking) = wake::find(agent.client)?;
        let command = shlex::split(&agent.command).unwrap_or_default();
        let Some(program) =
            command.first().map(Path::new).filter(|file| file.is_absolute() && file.is_file())
        else {
            return Err(RunFault::NoClient.because(format!(
                "The program of `{}` no longer exists. Install it, or choose the agent again in \
                 Settings.",
                agent.command
            )));
        };
        let scripts =
            command[1..].iter().map(Path::new).filter(|file| file.is_absolute() && file.is_file());
        let agent_files =
            [program].into_iter().chain(scripts).flat_map(|file| agent::program_files(&host, file));
        let agent_files: Vec<_> = agent_files.collect();
        let mut confinement = Confinement::new(host, scope, state, &agent.needs)?;
        agent_files.iter().for_each(|path| confinement.show(path));
        let agent_files =
            agent_files.into_iter().chain(agent.needs.iter().map(PathBuf::from)).collect();
        Ok(Self {
            confinement,
            agent,
            client,
            waking,
            command,
            agent_files,
            workspace: None,
            needs_probe: true,
        })
    }

    /// Prepares a run that works in an empty folder, and sees none of the person's projects.
    pub fn without_folders(
        host: Host,
        agent: WakeAgent,
        data_folder: PathBuf,
        state: &Path,
    ) -> Result<Self, RunFailure> {
        let work_folder = state.join("empty");
        let work_folder =
            fs::create_dir_all(&work_folder).and_then(|()| dunce::canonicalize(&work_folder));
        let work_folder = work_folder.map_err(|error| cannot_prepare(state, error))?;
        Self::new(host, agent, RunScope { work_folder, data_folder, ..RunScope::default() }, state)
    }

    pub async fn execute(
        self,
        purpose: Purpose,
        transcript: &watch::Sender<Transcript>,
        stop: CancellationToken,
    ) -> Result<String, RunFailure> {
        if !self.agent.client.is_custom() {
            transcript.send_modify(|transcript| _ = transcript.commands.get_or_insert_default());
        }
        self.check_nothing_trusted_is_writable(&[])?;
        until_stopped(&stop, self.check_client()).await?;
        self.execute_unchecked(purpose, transcript, &stop).await
    }

    /// Fails unless this version of the client is known to stay confined.
    pub async fn check_client(&self) -> Result<(), RunFailure> {
        if self.waking.tested_version().is_none() {
            return Ok(());
        }
        let version = self.version().await?;
        version::check(self.client, version.as_deref())?;
        self.check_version(&version.unwrap_or_default()).await
    }

    /// Probes a version that no test has run. The probe needs Unix sockets.
    pub async fn check_version(&self, version: &str) -> Result<(), RunFailure> {
        match self.needs_probe && version::is_untested(self.client, version) {
            #[cfg(unix)]
            true => super::probe::check(self, version).await,
            _ => Ok(()),
        }
    }

    /// Like [`Self::execute`], but does not check the client first. Only the probe may use this
    /// directly, since it is that check.
    pub async fn execute_unchecked(
        mut self,
        purpose: Purpose,
        transcript: &watch::Sender<Transcript>,
        stop: &CancellationToken,
    ) -> Result<String, RunFailure> {
        let (host, agent) = (self.confinement.host.clone(), self.agent.clone());
        let provider =
            until_stopped(stop, blocking(move || agent::provider(&host, &agent))).await?;
        let (confinement, layers) =
            self.confinement.complete(self.agent_files.clone(), stop).await?;
        self.confinement = confinement;
        for warning in &self.confinement.warnings {
            transcript.send_modify(|transcript| transcript.print(LineKind::Warning, warning));
        }
        self.confinement.ignore_in_git(self.waking.placeholder_files());
        if !self.waking.uses_workspace() || matches!(purpose, Purpose::Query { .. }) {
            let proxy = HostProxy::on_port(&self.confinement).await?;
            self.confinement.commands.proxy_port = proxy.as_ref().map(|(_, port)| *port);
            let launch = self.prepare_launch(&purpose, &provider)?;
            self.check_nothing_trusted_is_writable(&launch.extra_files)?;
            return self.run_client(launch, &purpose, layers, transcript, stop).await;
        }

        let (client, no_layers) = self.without_files(stop).await?;
        let launch = client.prepare_launch(&purpose, &provider)?;
        self.check_nothing_trusted_is_writable(&launch.extra_files)?;
        self.confinement.show_drawbridge();
        let _protection = self.show_files(layers)?;
        let mut tools = WorkspaceServer::start(&self.confinement).await?;
        // Ending the tools ends the client too, and this waits until its processes are gone.
        let client_stop = stop.child_token();
        let running = client.run_client(launch, &purpose, no_layers, transcript, &client_stop);
        let mut running = std::pin::pin!(running);
        let outcome = tokio::select! {
            outcome = &mut running => outcome,
            failure = tools.serve() => {
                client_stop.cancel();
                let _ = running.await;
                Err(failure)
            }
        };
        tools.end().await;
        outcome
    }

    /// The same agent in an empty folder, with the workspace tools.
    async fn without_files(&self, stop: &CancellationToken) -> Result<(Self, Layers), RunFailure> {
        let Confinement { host, scope, state, .. } = &self.confinement;
        let mut client = Self::without_folders(
            host.clone(),
            self.agent.clone(),
            scope.data_folder.clone(),
            &state.root,
        )?;
        client.confinement.scope.all_tools = scope.all_tools;
        client.confinement.scope.internet = scope.internet.clone();
        let socket = WorkspaceServer::socket(&self.confinement);
        client.workspace = Some(Workspace { folder: scope.work_folder.clone(), socket });
        let (confinement, layers) =
            client.confinement.complete(self.agent_files.clone(), stop).await?;
        client.confinement = confinement;
        Ok((client, layers))
    }

    /// Completes the view. The folder is protected until the result is dropped.
    fn show_files(&mut self, layers: Layers) -> Result<Option<WorkFolderProtection>, RunFailure> {
        let Confinement { scope, state, view, secrets, .. } = &mut self.confinement;
        let protection = scope.writes.then(|| WorkFolderProtection::new(scope, &state.root, view));
        let protection =
            protection.transpose().map_err(|error| cannot_prepare(&scope.work_folder, error))?;
        secrets.hide_in(view);
        layers.show_in(view, scope);
        Ok(protection)
    }

    async fn run_client(
        mut self,
        launch: Launch,
        purpose: &Purpose,
        layers: Layers,
        transcript: &watch::Sender<Transcript>,
        stop: &CancellationToken,
    ) -> Result<String, RunFailure> {
        let Launch { arguments, variables, input, login, extra_files, has_own_sandbox, mut reader } =
            launch;
        let lent_login = login.map_or(Ok(None), |login| LentLogin::new(login, &self));
        let mut lent_login = lent_login
            .map_err(|error| cannot_prepare(&self.confinement.state.folders.client, error))?;
        let checks = async {
            self.check_inner_sandbox(has_own_sandbox).await?;
            if let Some(lent_login) = &mut lent_login {
                lent_login.prepare().await;
            }
            Ok(())
        };
        until_stopped(stop, checks).await?;

        extra_files.iter().for_each(|path| self.confinement.show(path));
        if let Purpose::Work { socket, .. } = purpose {
            self.confinement.view.socket = self.confinement.view.follow(socket);
            self.confinement.show_drawbridge();
        }
        let _protection = self.show_files(layers)?;

        let command = [self.command.clone(), arguments].concat();
        let mut spec = SandboxSpec { network: true, has_own_sandbox, ..self.sandbox_spec(command) };
        spec.workspace_socket = self.workspace.as_ref().map(|workspace| workspace.socket.clone());
        spec.variables.extend(self.confinement.host.variables_named(&self.agent.variables));
        spec.variables.extend(variables);
        let process = sandbox::start(spec).await?;
        let running = output::read_to_end(process, &input, &mut *reader, transcript, stop);
        let answer = match &mut lent_login {
            Some(lent_login) => lent_login.keep_fresh_during(running).await?,
            None => running.await?,
        };
        if answer.len() > MAX_TEXT_BYTES {
            return Err(failure::too_long());
        }
        Ok(answer)
    }

    /// Asks the client for its version, in the sandbox. For a custom command, this only checks that
    /// the sandbox starts.
    pub async fn version(&self) -> Result<Option<String>, RunFailure> {
        if self.waking.tested_version().is_none() {
            return self.try_command(words(["/bin/sh", "-c", ":"])).await.map(|_| None);
        }
        let printed =
            self.try_command([self.command.clone(), vec!["--version".into()]].concat()).await;
        printed.map(|printed| version::find_in(&printed)).map_err(|failure| match failure.fault {
            RunFault::NoSandbox => failure,
            _ => RunFault::NoClient.because(format!(
                "{} does not start in the sandbox. If it needs more files, add them in Settings. \
                 {}",
                self.client, failure.detail
            )),
        })
    }

    /// Checks that the client's own sandbox can start inside Drawbridge's. If it could not, every
    /// command would fail.
    pub async fn check_inner_sandbox(&self, is_needed: bool) -> Result<(), RunFailure> {
        let Some(command) = sandbox::nested_probe().filter(|_| is_needed) else { return Ok(()) };
        self.try_command(command).await.map_err(|failure| {
            RunFault::NoSandbox.because(format!(
                "{} confines its commands with a sandbox inside Drawbridge's, and this system \
                 refuses that. Allow bubblewrap to nest user namespaces: see docs/sandbox.md. {}",
                self.client, failure.detail
            ))
        })?;
        if let Some(helper) = self.waking.sandbox_helper() {
            // Look for it from inside the sandbox, which does not show every folder on PATH.
            let found =
                self.try_command(words(["/bin/sh", "-c", &format!("command -v {helper}")])).await;
            found.map_err(|_| {
                RunFault::NoSandbox.because(format!(
                    "{} needs {helper} to confine commands, but it is not available in the \
                     sandbox. Install it, for example with `sudo apt install {helper}`.",
                    self.client
                ))
            })?;
        }
        Ok(())
    }

    /// The view for an MCP server, which the client starts outside its own sandbox.
    pub fn view_for_server(&self, agent_files: &[PathBuf]) -> FilesystemView {
        let Confinement { scope, state, view, secrets, .. } = &self.confinement;
        let mut view = view.clone();
        agent_files.iter().for_each(|part| show_unless_private(&mut view, part, scope));
        view.set(scope.top_folder(), Permission::Read);
        view.set(&state.folders.client, Permission::Hidden);
        secrets.hide_in(&mut view);
        view
    }

    /// A task must not be able to change the programs that later runs or the node itself execute.
    fn check_nothing_trusted_is_writable(&self, needs: &[PathBuf]) -> Result<(), RunFailure> {
        let Confinement { host, scope, .. } = &self.confinement;
        let is_in_work = |path: &&PathBuf| {
            let links = links_in(path).into_iter().map(|(link, _)| link);
            links.chain(dunce::canonicalize(path)).any(|step| step.starts_with(scope.top_folder()))
        };
        // In a copy, an extra readable path leads to the copy's own file, which is harmless.
        let is_covered_by_copy = |path: &&PathBuf| {
            scope.copy.is_some() && self.agent.needs.iter().any(|need| *path == Path::new(need))
        };
        let agent_files = self.agent_files.iter().filter(|path| !is_covered_by_copy(path));
        let mut trusted = agent_files.chain(needs).chain([&host.drawbridge, &scope.data_folder]);
        match trusted.find(is_in_work).filter(|_| scope.writes || scope.copy.is_some()) {
            None => Ok(()),
            Some(path) => Err(RunFault::NoFolder.because(format!(
                "{} is in the project's folder, where a task could change it. Move it, or choose \
                 another folder.",
                path.display()
            ))),
        }
    }

    /// Runs a command with no key, no network and no right to write in the working folder.
    async fn try_command(&self, command: Vec<String>) -> Result<String, RunFailure> {
        let mut spec = self.sandbox_spec(command);
        spec.view.set(self.confinement.scope.top_folder(), Permission::Read);
        let transcript = watch::Sender::default();
        let stop = CancellationToken::new();
        let running = async {
            let process = sandbox::start(spec).await?;
            output::read_to_end(process, "", &mut PlainOutput::default(), &transcript, &stop).await
        };
        let timed_out = |_| {
            RunFault::Crashed
                .because(format!("It did not end within {} s.", CHECK_TIMEOUT.as_secs()))
        };
        tokio::time::timeout(CHECK_TIMEOUT, running).await.map_err(timed_out)?
    }

    fn sandbox_spec(&self, command: Vec<String>) -> SandboxSpec {
        let confines_itself = self.waking.command_control() != CommandControl::Uncontrolled
            && !(cfg!(windows) && self.waking.uses_workspace());
        SandboxSpec { confines_itself, ..self.confinement.sandbox_spec(command) }
    }
}

async fn until_stopped<T>(
    stop: &CancellationToken,
    step: impl Future<Output = Result<T, RunFailure>>,
) -> Result<T, RunFailure> {
    let finished = stop.run_until_cancelled(step).await;
    finished.unwrap_or_else(|| Err(RunFault::Interrupted.because("The run was stopped.")))
}

pub async fn blocking<T: Send + 'static>(
    step: impl FnOnce() -> Result<T, RunFailure> + Send + 'static,
) -> Result<T, RunFailure> {
    let crashed =
        |panic| RunFault::Crashed.because(format!("The run cannot be prepared: {panic}."));
    tokio::task::spawn_blocking(step).await.map_err(crashed)?
}

pub fn cannot_prepare(path: &Path, cause: impl Display) -> RunFailure {
    RunFault::NoFolder.because(format!("Cannot prepare {} for the run: {cause}.", path.display()))
}
