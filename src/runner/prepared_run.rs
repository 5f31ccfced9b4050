//! One start of the agent: which files it sees, which variables it gets, and the checks before it
//! runs.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use drawbridge_clients::AgentClient;
use drawbridge_clients::custom::PlainOutput;
use drawbridge_clients::wake::{
    self, CommandControl, Host, Launch, Purpose, RunScope, Variables, Wakeable, failure, text,
    words,
};
use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_model::{LineKind, RunFailure, RunFault, Transcript, WakeAgent};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::login::LentLogin;
use super::protect::WorkFolderProtection;
use super::sandbox::{self, SandboxSpec};
use super::secrets::Secrets;
use super::state::ConversationState;
use super::view::{FilesystemView, Permission, links_in};
use super::{agent, output, version};

pub struct PreparedRun {
    pub host: Host,
    pub agent: WakeAgent,
    pub client: &'static AgentClient,
    pub waking: &'static dyn Wakeable,
    /// With links resolved, and without the folders that no longer exist.
    pub scope: RunScope,
    pub state: ConversationState,
    /// The program, then the person's arguments.
    pub command: Vec<String>,
    /// The files that make up the agent's program, and the extra paths that the person listed for
    /// it.
    pub agent_files: Vec<PathBuf>,
    /// Empty until [`Self::execute`] has searched for them.
    pub secrets: Secrets,
    view: FilesystemView,
}

const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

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
        let agent_files = agent_files.chain(agent.needs.iter().map(PathBuf::from)).collect();
        let state = ConversationState::open(state).map_err(|error| cannot_prepare(state, error))?;
        let mut view = FilesystemView::default();
        let scope = without_links(scope, &mut view)?;
        let secrets = Secrets::default();
        let mut prepared =
            Self { host, agent, client, waking, scope, state, command, agent_files, secrets, view };
        prepared.build_view();
        Ok(prepared)
    }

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
        mut self,
        purpose: Purpose,
        transcript: &watch::Sender<Transcript>,
        stop: CancellationToken,
    ) -> Result<String, RunFailure> {
        if !self.agent.client.is_custom() {
            transcript.send_modify(|transcript| _ = transcript.commands.get_or_insert_default());
        }
        self.secrets = self.find_secrets(&stop).await?;
        for folder in &self.secrets.crowded {
            let warning = format!(
                "All of {} is hidden, because it contains so many secrets.",
                folder.display()
            );
            transcript.send_modify(|transcript| transcript.print(LineKind::Warning, &warning));
        }
        let Launch { arguments, variables, input, login, extra_files, has_own_sandbox, mut reader } =
            self.prepare_launch(&purpose)?;
        let lent_login = login.map_or(Ok(None), |login| LentLogin::new(login, &self));
        let mut lent_login =
            lent_login.map_err(|error| cannot_prepare(&self.state.folders.client, error))?;
        self.check_nothing_trusted_is_writable(&extra_files)?;
        let checks = async {
            if self.waking.oldest_version().is_some() {
                version::check(self.client, self.version().await?.as_deref())?;
            }
            self.check_inner_sandbox(has_own_sandbox).await?;
            if let Some(lent_login) = &mut lent_login {
                lent_login.prepare().await;
            }
            Ok(())
        };
        let checked = stop.run_until_cancelled(checks).await;
        checked.unwrap_or_else(|| Err(RunFault::Interrupted.because("The run was stopped.")))?;

        extra_files.iter().for_each(|path| self.show_unless_hidden(path));
        if let Purpose::Work { socket, .. } = &purpose {
            self.view.socket = self.view.follow(socket);
            if let Some(drawbridge) = self.view.follow(&self.host.drawbridge) {
                self.view.show(&drawbridge);
            }
        }
        let RunScope { work_folder, writes, is_copy, .. } = &self.scope;
        let protection = writes.then(|| {
            WorkFolderProtection::new(work_folder, *is_copy, &self.state.root, &mut self.view)
        });
        let _protection =
            protection.transpose().map_err(|error| cannot_prepare(work_folder, error))?;
        self.secrets.hide_in(&mut self.view);

        let command = [self.command.clone(), arguments].concat();
        let mut spec = SandboxSpec { network: true, has_own_sandbox, ..self.sandbox_spec(command) };
        spec.variables.extend(self.host.variables_named(&self.agent.variables));
        spec.variables.extend(variables);
        let process = sandbox::start(spec).await?;
        let running = output::read_to_end(process, &input, &mut *reader, transcript, &stop);
        let answer = match &mut lent_login {
            Some(lent_login) => lent_login.keep_fresh_during(running).await?,
            None => running.await?,
        };
        if answer.len() > MAX_TEXT_BYTES {
            return Err(failure::too_long());
        }
        Ok(answer)
    }

    /// For a custom command this only tries the sandbox.
    pub async fn version(&self) -> Result<Option<String>, RunFailure> {
        if self.waking.oldest_version().is_none() {
            return self.probe(words(["/bin/sh", "-c", ":"])).await.map(|_| None);
        }
        let printed = self.probe([self.command.clone(), vec!["--version".into()]].concat()).await;
        printed.map(|printed| version::find_in(&printed)).map_err(|failure| match failure.fault {
            RunFault::NoSandbox => failure,
            _ => RunFault::NoClient.because(format!(
                "{} does not start in the sandbox. If it needs more files, add them in Settings. \
                 {}",
                self.client, failure.detail
            )),
        })
    }

    /// Without this check, a client whose own sandbox cannot start would fail at every command.
    pub async fn check_inner_sandbox(&self, is_needed: bool) -> Result<(), RunFailure> {
        let Some(command) = sandbox::nested_probe().filter(|_| is_needed) else { return Ok(()) };
        self.probe(command).await.map_err(|failure| {
            RunFault::NoSandbox.because(format!(
                "{} confines its commands with a sandbox inside Drawbridge's, and this system \
                 refuses that. Allow bubblewrap to nest user namespaces: see docs/sandbox.md. {}",
                self.client, failure.detail
            ))
        })?;
        if let Some(helper) = self.waking.sandbox_helper() {
            // Look for it from inside the sandbox, which does not show every folder on PATH.
            let found = self.probe(words(["/bin/sh", "-c", &format!("command -v {helper}")])).await;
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
        let mut view = self.view.clone();
        for part in agent_files {
            show_outside(&mut view, part, &self.scope.data_folder);
        }
        view.set(&self.scope.work_folder, Permission::Read);
        view.set(&self.state.folders.client, Permission::Hidden);
        self.secrets.hide_in(&mut view);
        view
    }

    async fn find_secrets(&self, stop: &CancellationToken) -> Result<Secrets, RunFailure> {
        let RunScope { work_folder, is_copy, project, readable, .. } = self.scope.clone();
        // A copy was made without secrets, so any in it are the task's own.
        let own = match is_copy {
            true => project.filter(|project| self.view.shows(project)),
            false => Some(work_folder.clone()),
        };
        let folders: Vec<_> = readable.into_iter().chain(own).collect();
        let view = self.view.clone();
        let home = self.host.home.clone();
        let agent_files = self.agent_files.clone();
        let search_stop = stop.clone();
        let search = tokio::task::spawn_blocking(move || {
            let folders: Vec<_> = folders.iter().map(PathBuf::as_path).collect();
            Secrets::find(&view, &home, &folders, &agent_files, search_stop)
        });
        match search.await.unwrap_or_else(|panic| Err(panic.into())) {
            _ if stop.is_cancelled() => Err(RunFault::Interrupted.because("The run was stopped.")),
            Ok(secrets) if secrets.paths.contains(&work_folder) => Err(cannot_prepare(
                &work_folder,
                "it cannot be listed, or is inside a folder for secrets",
            )),
            Ok(secrets) => Ok(secrets),
            Err(error) => {
                Err(RunFault::NoFolder.because(format!("Secrets cannot be hidden: {error}.")))
            }
        }
    }

    fn build_view(&mut self) {
        let RunScope { work_folder, writes, readable, data_folder, whole_computer, .. } =
            self.scope.clone();
        self.view.set(&data_folder, Permission::Hidden);
        self.view.set(&work_folder, if writes { Permission::Write } else { Permission::Read });
        for folder in self.state.folders.all() {
            self.view.set(folder, Permission::Write);
        }
        readable.iter().for_each(|folder| self.view.show(folder));
        // The home folder is listed separately because it may be inside a folder that the sandbox
        // replaces, such as /tmp.
        let everything = [PathBuf::from("/"), self.host.home.clone()];
        let system = sandbox::system_paths().chain(self.host.certificates());
        let shown: Vec<_> = (everything.into_iter().filter(|_| whole_computer))
            .chain(system)
            .chain(self.agent_files.clone())
            .collect();
        shown.iter().for_each(|path| self.show_unless_hidden(path));
        for login in wake::private_paths(&self.host) {
            if self.view.shows(&login) {
                self.view.permissions.entry(login).or_insert(Permission::Hidden);
            }
        }
        for need in self.agent.needs.iter().map(Path::new) {
            if let Ok(relative) = need.strip_prefix(&self.host.home) {
                // This fails in later turns, because the link already exists.
                let _ = self.state.link(relative, need);
            }
        }
    }

    fn show_unless_hidden(&mut self, path: &Path) {
        show_outside(&mut self.view, path, &self.scope.data_folder);
    }

    /// A task must not be able to change the programs that later runs or the node itself execute.
    fn check_nothing_trusted_is_writable(&self, needs: &[PathBuf]) -> Result<(), RunFailure> {
        let RunScope { work_folder, writes, data_folder, .. } = &self.scope;
        let is_in_work = |path: &&PathBuf| {
            let links = links_in(path).into_iter().map(|(link, _)| link);
            links.chain(dunce::canonicalize(path)).any(|step| step.starts_with(work_folder))
        };
        let mut trusted =
            self.agent_files.iter().chain(needs).chain([&self.host.drawbridge, data_folder]);
        match trusted.find(is_in_work).filter(|_| *writes) {
            None => Ok(()),
            Some(path) => Err(RunFault::NoFolder.because(format!(
                "{} is in the wake folder, where a task could change it. Move it, or choose \
                 another folder.",
                path.display()
            ))),
        }
    }

    /// Runs a command with no key, no network and no right to write in the working folder.
    async fn probe(&self, command: Vec<String>) -> Result<String, RunFailure> {
        let mut spec = self.sandbox_spec(command);
        spec.view.set(&self.scope.work_folder, Permission::Read);
        let transcript = watch::Sender::default();
        let stop = CancellationToken::new();
        let probe = async {
            let process = sandbox::start(spec).await?;
            output::read_to_end(process, "", &mut PlainOutput::default(), &transcript, &stop).await
        };
        let late = |_| {
            RunFault::Crashed
                .because(format!("It did not end within {} s.", PROBE_TIMEOUT.as_secs()))
        };
        tokio::time::timeout(PROBE_TIMEOUT, probe).await.map_err(late)?
    }

    fn sandbox_spec(&self, command: Vec<String>) -> SandboxSpec {
        SandboxSpec {
            command,
            variables: self.variables(),
            work_folder: self.scope.work_folder.clone(),
            view: self.view.clone(),
            network: false,
            confines_itself: self.waking.command_control() != CommandControl::Uncontrolled,
            has_own_sandbox: false,
            user_home: self.host.home.clone(),
        }
    }

    fn variables(&self) -> Variables {
        let RunScope { work_folder, writes, .. } = &self.scope;
        // The client runs git and the like outside its own sandbox, so a task must not supply them.
        let is_writable = |folder: &PathBuf| {
            *writes
                && dunce::canonicalize(folder).as_ref().unwrap_or(folder).starts_with(work_folder)
        };
        let path = env::join_paths(self.host.search_path().filter(|folder| !is_writable(folder)));
        let temporary = sandbox::temporary(&self.state.folders.temporary);
        let mut ours = vec![("HOME", &self.state.folders.home), ("TMPDIR", &temporary)];
        if cfg!(windows) {
            ours.extend([
                ("USERPROFILE", &self.state.folders.home),
                ("TEMP", &temporary),
                ("TMP", &temporary),
            ]);
        }
        let mut variables = self.host.basic_variables();
        variables.extend(ours.into_iter().map(|(name, path)| (name.to_owned(), text(path))));
        variables.insert("PATH".to_owned(), text(path.unwrap_or_default()));
        variables
    }
}

pub fn cannot_prepare(path: &Path, cause: impl Display) -> RunFailure {
    RunFault::NoFolder.because(format!("Cannot prepare {} for the run: {cause}.", path.display()))
}

fn show_outside(view: &mut FilesystemView, path: &Path, data_folder: &Path) {
    if let Some(real) = view.follow(path).filter(|real| !real.starts_with(data_folder)) {
        view.show(&real);
    }
}

/// Resolves the scope's paths. Each folder was approved by its real path, so one that has since
/// become a link is not the approved folder, and is dropped.
fn without_links(scope: RunScope, view: &mut FilesystemView) -> Result<RunScope, RunFailure> {
    let data_folder = view
        .follow(&scope.data_folder)
        .ok_or_else(|| cannot_prepare(&scope.data_folder, "it no longer exists"))?;
    let real = |path: &PathBuf| {
        let path = path
            .strip_prefix(&scope.data_folder)
            .map_or(path.clone(), |rest| data_folder.join(rest));
        let real = dunce::canonicalize(&path).ok()?;
        (real == dunce::simplified(&path) && real != data_folder).then_some(real)
    };
    let work_folder = real(&scope.work_folder).filter(|work_folder| work_folder.is_dir());
    let work_folder = work_folder.ok_or_else(|| {
        cannot_prepare(&scope.work_folder, "it no longer exists, or is now a link")
    })?;
    let readable = scope.readable.iter().filter_map(real).collect();
    Ok(RunScope { work_folder, readable, data_folder, ..scope })
}
