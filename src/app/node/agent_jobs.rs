//! Carries out the exchange's orders about agents and their folders.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_checkpoint::{SECOND_CHECK_INSTRUCTIONS, second_check_schema};
use drawbridge_exchange::runs::{AgentJob, AgentJobResult, Launch, SecondCheck, TaskLocation};
use drawbridge_files as files;
use drawbridge_files::{Reachable, SharedFolders};
use drawbridge_model::{Reach, RequestId, RunFailure, RunFault, RunId, Tools, Transcript};
use drawbridge_platform::Home;
use drawbridge_runner as runner;
use drawbridge_runner::worktree::Worktree;
use drawbridge_runner::{ModelQuery, Run, RunScope, worktree};
use futures_util::FutureExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::blocking::blocking;
use super::run_guard::RunGuard;
use super::{Node, RunAgent, patch_review};

/// How often the page hears what a run has printed.
const REPORT_EVERY: Duration = Duration::from_secs(1);
const BROKE: &str = "Drawbridge itself failed. Please report this.";

/// `runs/ID/`, by a path with no links in it.
pub(super) struct Conversation {
    home: Home,
    folder: PathBuf,
}

impl Conversation {
    /// A node that was killed could not look after its runs.
    pub fn tidy_all(home: &Home) {
        home.remove_run_sockets();
        for entry in std::fs::read_dir(home.runs()).into_iter().flatten().flatten() {
            let conversation = Self { home: home.clone(), folder: entry.path() };
            runner::clean_up_after_crash(&conversation.state());
            if let Err(error) = worktree::recover(&conversation.store()) {
                tracing::warn!("{error:#}");
            }
        }
    }

    /// The client's own files.
    fn state(&self) -> PathBuf {
        self.folder.join("agent")
    }

    /// A task's copy and patch.
    fn store(&self) -> PathBuf {
        self.folder.join("task")
    }

    pub fn workplace(&self, folder: &str, own_copy: bool) -> Worktree {
        Worktree { folder: folder.into(), own_copy, store: self.store() }
    }

    fn at(&self, place: &TaskLocation) -> Worktree {
        self.workplace(&place.folder, place.own_copy)
    }

    /// Gives the working folder.
    fn prepare(&self, place: Option<&TaskLocation>, writes: bool) -> anyhow::Result<PathBuf> {
        self.home.create_runs()?;
        let Some(place) = place else {
            let empty = self.folder.join("empty");
            return Ok(std::fs::create_dir_all(&empty).map(|()| empty)?);
        };
        anyhow::ensure!(
            files::is_real_folder(&place.folder),
            "{} is missing, or is now a link. Choose the wake folder again in Settings.",
            place.folder
        );
        if writes { self.at(place).begin() } else { Ok(self.at(place).work()) }
    }
}

impl Node {
    pub(super) fn conversation(&self, id: RequestId) -> Conversation {
        let home = self.0.real_home.clone();
        Conversation { folder: home.conversation(id), home }
    }

    /// Even after a panic the exchange must hear, or the request would never end.
    pub(super) async fn run_agent_job(
        self,
        (id, conversation): (RunId, RequestId),
        job: AgentJob,
        stop: CancellationToken,
    ) {
        let at = self.conversation(conversation);
        let broken = || Err(RunFault::Crashed.because(BROKE));
        let done = match job {
            AgentJob::SecondCheck(check) => {
                let checking = stop.run_until_cancelled(second_check(check, at));
                AgentJobResult::Checked(survived(checking).await.flatten().unwrap_or_else(broken))
            }
            AgentJob::Run(launch) => {
                let (transcript, printed) = watch::channel(Transcript::default());
                let words = tokio::select! {
                    words = survived(self.wake(id, *launch, at, &transcript, stop)) => words,
                    () = self.report_printed(id, printed) => None,
                };
                AgentJobResult::Ran(words.unwrap_or_else(broken), transcript.borrow().clone())
            }
            AgentJob::InspectChanges(place) => {
                let settings =
                    self.read(|state| Ok(state.gate_settings())).await.unwrap_or_default();
                let survey = move || {
                    let place = at.at(&place);
                    patch_review::review(&place, place.survey()?, settings, at.home.path())
                };
                AgentJobResult::Inspected(on_disk(survey).await)
            }
            AgentJob::ApplyPatch(cleared) => AgentJobResult::Applied(
                on_disk(move || {
                    let patch = cleared.item();
                    anyhow::ensure!(files::is_real_folder(&patch.folder), "The folder is gone.");
                    let file = at.workplace(&patch.folder, true).file_of(&patch.patch);
                    worktree::apply(&file, &patch.patch.sha256, Path::new(&patch.folder))
                })
                .await,
            ),
            AgentJob::RemoveFolder => {
                if let Err(cause) = on_disk(move || remove(&at.folder)).await {
                    tracing::warn!("Cannot remove runs/{conversation}: {cause}");
                }
                AgentJobResult::Removed
            }
        };
        self.on_engine(move |engine| engine.finish_agent_job(id, done)).await.ok();
    }

    async fn wake(
        &self,
        id: RunId,
        Launch { request, peer, paired_at, permissions, resume, prompt }: Launch,
        at: Conversation,
        transcript: &watch::Sender<Transcript>,
        stop: CancellationToken,
    ) -> Result<String, RunFailure> {
        let (home, state) = (at.home.clone(), at.state());
        let turn =
            permissions.location.as_ref().filter(|_| permissions.writes).map(|place| at.at(place));
        let project = permissions.location.as_ref().map(|place| PathBuf::from(&place.folder));
        let (place, mut shared) = (permissions.location.clone(), permissions.shared_folders);
        let (work, shared, received, logins) = on_disk(move || {
            shared.retain(|folder| files::is_shareable(folder));
            let received = files::received_since(&at.home, &peer, paired_at);
            Ok((
                at.prepare(place.as_ref(), permissions.writes)?,
                shared,
                received,
                runner::login_paths(),
            ))
        })
        .await
        .map_err(|cause| RunFault::NoFolder.because(cause))?;

        let scope = RunScope {
            work_folder: work.clone(),
            writes: permissions.writes,
            is_copy: permissions.location.is_some_and(|place| place.own_copy),
            project,
            readable: shared.iter().map(PathBuf::from).chain(received.clone()).collect(),
            whole_computer: permissions.access.reach == Reach::WholeComputer,
            all_tools: permissions.access.tools == Tools::All,
            commands: permissions.commands,
            internet: permissions.internet,
            data_folder: home.path().to_owned(),
        };

        let guard = RunGuard::new(
            self,
            (request, id),
            &permissions.agent,
            &scope,
            &state,
            logins.clone(),
            transcript.subscribe(),
        );
        let (whole_computer, hidden) = (scope.whole_computer, scope.data_folder.clone());
        let reach = Reachable {
            work,
            shares: SharedFolders(shared),
            received,
            whole_computer,
            hidden,
            logins,
        };
        let socket = home.run_socket(id);
        let serving =
            (self.0.serve_run)(&socket, RunAgent::new(self, request, id, reach, guard.clone()))
                .map_err(|error| RunFault::NoFolder.because(format!("{error:#}")))?;

        let run = Run { agent: permissions.agent, scope, state, socket, resume, prompt };
        let words = tokio::select! {
            biased;
            failure = guard.detect_missing_hook() => Err(failure),
            words = runner::run(run, transcript, stop) => words,
            () = serving => Err(RunFault::Crashed.because("Its socket failed.")),
        };
        transcript.send_modify(|transcript| guard.take_commands().correct(transcript));
        // If this fails, so does the survey, and the person hears of it then.
        on_disk(move || turn.map_or(Ok(()), |turn| turn.end_turn())).await.ok();
        words
    }

    /// Never ends while the run goes on.
    async fn report_printed(&self, id: RunId, mut printed: watch::Receiver<Transcript>) {
        while printed.changed().await.is_ok() {
            let so_far = printed.borrow_and_update().clone();
            self.on_engine(move |engine| engine.exchange.record_printed(id, so_far)).await.ok();
            tokio::time::sleep(REPORT_EVERY).await;
        }
    }
}

async fn second_check(check: SecondCheck, at: Conversation) -> Result<String, RunFailure> {
    at.home.create_runs().map_err(|error| RunFault::NoFolder.because(error))?;
    runner::query_model(ModelQuery {
        agent: check.agent,
        data_folder: at.home.path().to_owned(),
        state: at.folder.join("check"),
        instructions: SECOND_CHECK_INSTRUCTIONS.to_owned(),
        schema: second_check_schema(),
        input: check.input,
    })
    .await
}

fn remove(folder: &Path) -> anyhow::Result<()> {
    match folder.try_exists()? {
        true => Ok(worktree::remove(folder)?),
        false => Ok(()),
    }
}

async fn survived<T>(job: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(job).catch_unwind().await.ok()
}

async fn on_disk<T: Send + 'static>(
    job: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, String> {
    let result = survived(blocking(job)).await.ok_or(BROKE)?;
    result.map_err(|error| format!("{error:#}"))
}
