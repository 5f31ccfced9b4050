//! One start of the agent: what it is shown, what it is given, and the checks before it runs.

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

use super::login::Loan;
use super::protect::Protection;
use super::sandbox::{self, Confined};
use super::secrets::Secrets;
use super::state::ConversationState;
use super::view::{Right, View, links_in};
use super::{agent, output, version};

pub struct Job {
    pub host: Host,
    pub agent: WakeAgent,
    pub client: &'static AgentClient,
    pub waking: &'static dyn Wakeable,
    /// With no links in its paths, and without the folders that have vanished.
    pub scope: RunScope,
    pub state: ConversationState,
    /// The program, then the person's arguments.
    pub command: Vec<String>,
    /// The files that the agent is made of, and what else it needs.
    pub agent_files: Vec<PathBuf>,
    /// Empty until the job is carried out.
    pub secrets: Secrets,
    view: View,
}

const PROBE_PATIENCE: Duration = Duration::from_secs(60);

impl Job {
    pub fn new(
        host: Host,
        agent: WakeAgent,
        scope: RunScope,
        state: &Path,
    ) -> Result<Self, RunFailure> {
        let (client, waking) = wake::find(agent.client)?;
        let command = shlex::split(&agent.command).unwrap_or_default();
        let Some(program) =
            command.first().map(Path::new).filter(|it| it.is_absolute() && it.is_file())
        else {
            return Err(RunFault::NoClient.because(format!(
                "The program of `{}` is gone. Install it, or choose the agent again in Settings.",
                agent.command
            )));
        };
        let scripts =
            command[1..].iter().map(Path::new).filter(|it| it.is_absolute() && it.is_file());
        let agent_files =
            [program].into_iter().chain(scripts).flat_map(|it| agent::program_files(&host, it));
        let agent_files = agent_files.chain(agent.needs.iter().map(PathBuf::from)).collect();
        let state = ConversationState::open(state).map_err(|error| cannot_prepare(state, error))?;
        let mut view = View::default();
        let scope = without_links(scope, &mut view)?;
        let secrets = Secrets::default();
        let mut job =
            Self { host, agent, client, waking, scope, state, command, agent_files, secrets, view };
        job.lay_out();
        Ok(job)
    }

    pub fn without_folders(
        host: Host,
        agent: WakeAgent,
        hidden: PathBuf,
        state: &Path,
    ) -> Result<Self, RunFailure> {
        let work = state.join("empty");
        let work = fs::create_dir_all(&work).and_then(|()| dunce::canonicalize(&work));
        let work = work.map_err(|error| cannot_prepare(state, error))?;
        Self::new(host, agent, RunScope { work, hidden, ..RunScope::default() }, state)
    }

    pub async fn carry_out(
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
            let warning =
                format!("All of {} is hidden, as it holds so many secrets.", folder.display());
            transcript.send_modify(|transcript| transcript.print(LineKind::Warning, &warning));
        }
        let Launch { arguments, variables, input, login, extra_files, has_own_sandbox, mut reader } =
            self.prepare_launch(&purpose)?;
        let loan = login.map_or(Ok(None), |login| Loan::new(login, &self));
        let mut loan = loan.map_err(|error| cannot_prepare(&self.state.folders.client, error))?;
        self.check_nothing_trusted_is_writable(&extra_files)?;
        let checks = async {
            if self.waking.oldest_version().is_some() {
                version::check(self.client, self.version().await?.as_deref())?;
            }
            self.check_inner_sandbox(has_own_sandbox).await?;
            if let Some(loan) = &mut loan {
                loan.prepare().await;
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
        let RunScope { work, writes, is_copy, .. } = &self.scope;
        let protection =
            writes.then(|| Protection::new(work, *is_copy, &self.state.root, &mut self.view));
        let _protection = protection.transpose().map_err(|error| cannot_prepare(work, error))?;
        self.secrets.hide_in(&mut self.view);

        let command = [self.command.clone(), arguments].concat();
        let mut confined = Confined { network: true, has_own_sandbox, ..self.confined(command) };
        confined.variables.extend(self.host.variables_named(&self.agent.variables));
        confined.variables.extend(variables);
        let process = sandbox::start(confined).await?;
        let running = output::follow(process, &input, &mut *reader, transcript, &stop);
        let words = match &mut loan {
            Some(loan) => loan.keep_fresh_during(running).await?,
            None => running.await?,
        };
        if words.len() > MAX_TEXT_BYTES {
            return Err(failure::too_long());
        }
        Ok(words)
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
                "{} does not start in the sandbox. If it needs more files, add them in Settings. {}",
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
                    "{} needs {helper} to confine commands, but it is not available in the sandbox. \
                     Install it, for example with `sudo apt install {helper}`.",
                    self.client
                ))
            })?;
        }
        Ok(())
    }

    /// The view for a program that the client starts outside its own sandbox.
    pub fn view_for_server(&self, agent_files: &[PathBuf]) -> View {
        let mut view = self.view.clone();
        for part in agent_files {
            show_outside(&mut view, part, &self.scope.hidden);
        }
        view.set(&self.scope.work, Right::Read);
        view.set(&self.state.folders.client, Right::Hidden);
        self.secrets.hide_in(&mut view);
        view
    }

    async fn find_secrets(&self, stop: &CancellationToken) -> Result<Secrets, RunFailure> {
        let RunScope { work, is_copy, project, readable, .. } = self.scope.clone();
        // A copy was made without secrets, so any in it are the task's own.
        let own = match is_copy {
            true => project.filter(|project| self.view.shows(project)),
            false => Some(work.clone()),
        };
        let folders: Vec<_> = readable.into_iter().chain(own).collect();
        let (view, home, agent_files) =
            (self.view.clone(), self.host.home.clone(), self.agent_files.clone());
        let search_stop = stop.clone();
        let search = tokio::task::spawn_blocking(move || {
            let folders: Vec<_> = folders.iter().map(PathBuf::as_path).collect();
            Secrets::find(&view, &home, &folders, &agent_files, search_stop)
        });
        match search.await.unwrap_or_else(|panic| Err(panic.into())) {
            _ if stop.is_cancelled() => Err(RunFault::Interrupted.because("The run was stopped.")),
            Ok(secrets) if secrets.paths.contains(&work) => Err(cannot_prepare(
                &work,
                "it cannot be listed, or lies in a place that holds secrets",
            )),
            Ok(secrets) => Ok(secrets),
            Err(error) => {
                Err(RunFault::NoFolder.because(format!("Secrets cannot be hidden: {error}.")))
            }
        }
    }

    fn lay_out(&mut self) {
        let RunScope { work, writes, readable, hidden, whole_computer, .. } = self.scope.clone();
        self.view.set(&hidden, Right::Hidden);
        self.view.set(&work, if writes { Right::Write } else { Right::Read });
        for folder in self.state.folders.all() {
            self.view.set(folder, Right::Write);
        }
        readable.iter().for_each(|folder| self.view.show(folder));
        // The home is named because it may lie in a place that is otherwise private, such as /tmp.
        let everything = [PathBuf::from("/"), self.host.home.clone()];
        let system = sandbox::system_paths().chain(self.host.certificates());
        let shown: Vec<_> = (everything.into_iter().filter(|_| whole_computer))
            .chain(system)
            .chain(self.agent_files.clone())
            .collect();
        shown.iter().for_each(|path| self.show_unless_hidden(path));
        for login in wake::private_paths(&self.host) {
            if self.view.shows(&login) {
                self.view.places.entry(login).or_insert(Right::Hidden);
            }
        }
        for need in self.agent.needs.iter().map(Path::new) {
            if let Ok(relative) = need.strip_prefix(&self.host.home) {
                // It is there already in a later turn.
                let _ = self.state.link(relative, need);
            }
        }
    }

    fn show_unless_hidden(&mut self, path: &Path) {
        show_outside(&mut self.view, path, &self.scope.hidden);
    }

    /// A task must not be able to change what later runs, or the node itself, are made of.
    fn check_nothing_trusted_is_writable(&self, needs: &[PathBuf]) -> Result<(), RunFailure> {
        let RunScope { work, writes, hidden, .. } = &self.scope;
        let is_in_work = |path: &&PathBuf| {
            let links = links_in(path).into_iter().map(|(link, _)| link);
            links.chain(dunce::canonicalize(path)).any(|place| place.starts_with(work))
        };
        let mut trusted =
            self.agent_files.iter().chain(needs).chain([&self.host.drawbridge, hidden]);
        match trusted.find(is_in_work).filter(|_| *writes) {
            None => Ok(()),
            Some(path) => Err(RunFault::NoFolder.because(format!(
                "{} lies in the wake folder, where a task could change it. Move it, or choose \
                 another folder.",
                path.display()
            ))),
        }
    }

    /// Runs a command with no key, no network and no right to write in the working folder.
    async fn probe(&self, command: Vec<String>) -> Result<String, RunFailure> {
        let mut confined = self.confined(command);
        confined.view.set(&self.scope.work, Right::Read);
        let (transcript, stop) = (watch::Sender::default(), CancellationToken::new());
        let probe = async {
            let process = sandbox::start(confined).await?;
            output::follow(process, "", &mut PlainOutput::default(), &transcript, &stop).await
        };
        let late = |_| RunFault::Crashed.because("It did not end within a minute.");
        tokio::time::timeout(PROBE_PATIENCE, probe).await.map_err(late)?
    }

    fn confined(&self, command: Vec<String>) -> Confined {
        Confined {
            command,
            variables: self.variables(),
            work: self.scope.work.clone(),
            view: self.view.clone(),
            network: false,
            confines_itself: self.waking.command_control() != CommandControl::Uncontrolled,
            has_own_sandbox: false,
            persons_home: self.host.home.clone(),
        }
    }

    fn variables(&self) -> Variables {
        let RunScope { work, writes, .. } = &self.scope;
        // The client runs git and the like outside its own sandbox, so a task must not supply them.
        let is_writable = |folder: &PathBuf| {
            *writes && dunce::canonicalize(folder).as_ref().unwrap_or(folder).starts_with(work)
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
    RunFault::NoFolder
        .because(format!("Cannot make {} ready for the run: {cause}.", path.display()))
}

fn show_outside(view: &mut View, path: &Path, hidden: &Path) {
    if let Some(real) = view.follow(path).filter(|real| !real.starts_with(hidden)) {
        view.show(&real);
    }
}

/// A folder was approved by its real path. If that is now a link, it is not the approved folder.
fn without_links(scope: RunScope, view: &mut View) -> Result<RunScope, RunFailure> {
    let hidden =
        view.follow(&scope.hidden).ok_or_else(|| cannot_prepare(&scope.hidden, "it is gone"))?;
    let real = |path: &PathBuf| {
        let path = path.strip_prefix(&scope.hidden).map_or(path.clone(), |rest| hidden.join(rest));
        let real = dunce::canonicalize(&path).ok()?;
        (real == dunce::simplified(&path) && real != hidden).then_some(real)
    };
    let work = real(&scope.work).filter(|work| work.is_dir());
    let work = work.ok_or_else(|| cannot_prepare(&scope.work, "it is gone, or is now a link"))?;
    let readable = scope.readable.iter().filter_map(real).collect();
    Ok(RunScope { work, readable, hidden, ..scope })
}
