//! Carries out the exchange's orders about agents and their folders.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_checkpoint::{SECOND_CHECK_INSTRUCTIONS, second_check_schema};
use drawbridge_exchange::runs::{
    AgentJob, AgentJobResult, Inspection, Launch, SecondCheck, TaskLocation,
};
use drawbridge_files as files;
use drawbridge_files::{Reachable, SharedFolders};
use drawbridge_model::{
    FileSource, Internet, Reach, RequestId, RunFailure, RunFault, RunId, TaskChanges, Tools,
    Transcript, patch_file_name,
};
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
const INTERNAL_FAILURE: &str = "Drawbridge itself failed. Please report this.";

/// `runs/ID/`, by a path with no links in it.
pub(super) struct ConversationFolder {
    home: Home,
    folder: PathBuf,
}

impl ConversationFolder {
    /// A node that was killed could not clean up after its runs.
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

    pub fn worktree(&self, folder: &str, own_copy: bool) -> Worktree {
        Worktree { folder: folder.into(), own_copy, store: self.store(), ..Worktree::default() }
    }

    fn worktree_at(&self, location: &TaskLocation) -> Worktree {
        Worktree {
            whole_repository: location.whole_repository,
            base: location.base.as_ref().map(|base| base.as_str().to_owned()),
            include_uncommitted: location.include_uncommitted,
            ..self.worktree(&location.folder, location.own_copy)
        }
    }

    /// Returns the working folder.
    fn prepare(&self, location: Option<&TaskLocation>, writes: bool) -> anyhow::Result<PathBuf> {
        self.home.create_runs()?;
        let Some(location) = location else {
            let empty = self.folder.join("empty");
            return Ok(std::fs::create_dir_all(&empty).map(|()| empty)?);
        };
        anyhow::ensure!(
            files::is_real_folder(&location.folder),
            "{} is missing, or is now a link. Choose the folder again on the Projects page.",
            location.folder
        );
        let worktree = self.worktree_at(location);
        let checkout = if writes { worktree.begin() } else { worktree.open() };
        let checkout = checkout.map_err(|failure| anyhow::anyhow!(failure.detail))?;
        Ok(checkout.files.join(checkout.subfolder))
    }
}

impl Node {
    pub(super) fn conversation(&self, id: RequestId) -> ConversationFolder {
        let home = self.0.real_home.clone();
        ConversationFolder { folder: home.conversation(id), home }
    }

    /// Even after a panic the exchange must hear, or the request would never end.
    pub(super) async fn run_agent_job(
        self,
        id: RunId,
        conversation_id: RequestId,
        job: AgentJob,
        stop: CancellationToken,
    ) {
        let conversation = self.conversation(conversation_id);
        let broken = || Err(RunFault::Crashed.because(INTERNAL_FAILURE));
        let result = match job {
            AgentJob::SecondCheck(check) => {
                let checking = stop.run_until_cancelled(second_check(check, conversation));
                AgentJobResult::Checked(
                    catch_panic(checking).await.flatten().unwrap_or_else(broken),
                )
            }
            AgentJob::Run(launch) => {
                let (transcript, printed) = watch::channel(Transcript::default());
                let last_message = tokio::select! {
                    last_message = catch_panic(self.wake(id, *launch, conversation, &transcript, stop)) => last_message,
                    () = self.report_printed(id, printed) => None,
                };
                AgentJobResult::Ran(
                    last_message.unwrap_or_else(broken),
                    transcript.borrow().clone(),
                )
            }
            AgentJob::InspectChanges(inspection) => {
                let Inspection { task, location, .. } = *inspection;
                let settings =
                    self.read(|state| Ok(state.gate_settings())).await.unwrap_or_default();
                let inspect = move || {
                    let worktree = conversation.worktree_at(&location);
                    let changes = patch_review::review(
                        &worktree,
                        worktree.survey()?,
                        settings,
                        conversation.home.path(),
                    )?;
                    let file = changes.patch.as_ref().map(|patch| worktree.file_of(patch));
                    let source = file.and_then(|file| {
                        SharedFolders::default().locate_own(&file.to_string_lossy()).ok()
                    });
                    let patch_source =
                        source.map(|source| FileSource { name: patch_file_name(task), ..source });
                    Ok(TaskChanges { patch_source, ..changes })
                };
                AgentJobResult::Inspected(on_disk(inspect).await)
            }
            AgentJob::ApplyPatch(cleared) => AgentJobResult::Applied(
                on_disk(move || {
                    let patch = cleared.item();
                    anyhow::ensure!(files::is_real_folder(&patch.folder), "The folder is gone.");
                    let message = format!("Apply the changes from task {}\n", patch.task);
                    let worktree = conversation.worktree(&patch.folder, true);
                    worktree.apply_at_home(&patch.patch, patch.branch.as_deref(), &message)
                })
                .await,
            ),
            AgentJob::RemoveFolder => {
                if let Err(cause) = on_disk(move || remove(&conversation.folder)).await {
                    tracing::warn!("Cannot remove runs/{conversation_id}: {cause}");
                }
                AgentJobResult::Removed
            }
        };
        self.on_engine(move |engine| engine.finish_agent_job(id, result)).await.ok();
    }

    async fn wake(
        &self,
        id: RunId,
        Launch { request, peer, paired_at, permissions, attachments, resume, prompt }: Launch,
        conversation: ConversationFolder,
        transcript: &watch::Sender<Transcript>,
        stop: CancellationToken,
    ) -> Result<String, RunFailure> {
        let (home, state) = (conversation.home.clone(), conversation.state());
        let turn = permissions
            .location
            .as_ref()
            .filter(|_| permissions.writes)
            .map(|location| conversation.worktree_at(location));
        let project = permissions.location.as_ref().map(|location| PathBuf::from(&location.folder));
        let (location, mut shared) = (permissions.location.clone(), permissions.shared_folders);
        let (work, shared, received, logins) = on_disk(move || {
            shared.0.retain(|folder| files::is_shareable(&folder.path));
            let received = files::received_since(&conversation.home, &peer, paired_at);
            Ok((
                conversation.prepare(location.as_ref(), permissions.writes)?,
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
            is_copy: permissions.location.is_some_and(|location| location.own_copy),
            project,
            readable: shared
                .paths()
                .map(PathBuf::from)
                .chain(received.clone())
                .chain(attachments.iter().map(PathBuf::from))
                .collect(),
            whole_computer: permissions.access.reach == Reach::WholeComputer,
            all_tools: permissions.access.tools == Tools::All,
            commands: permissions.commands,
            internet: permissions.internet == Internet::All,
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
        let reachable =
            Reachable { work, shares: shared, received, whole_computer, hidden, logins };
        let socket = home.run_socket(id);
        let serving =
            (self.0.serve_run)(&socket, RunAgent::new(self, request, id, reachable, guard.clone()))
                .map_err(|error| RunFault::NoFolder.because(format!("{error:#}")))?;

        let run = Run { agent: permissions.agent, scope, state, socket, resume, prompt };
        let last_message = tokio::select! {
            biased;
            failure = guard.detect_missing_hook() => Err(failure),
            last_message = runner::run(run, transcript, stop) => last_message,
            () = serving => Err(RunFault::Crashed.because("Its socket failed.")),
        };
        transcript.send_modify(|transcript| guard.take_commands().correct(transcript));
        // If this fails, so does the inspection of the changes, and the person hears of it then.
        on_disk(move || turn.map_or(Ok(()), |turn| turn.end_turn())).await.ok();
        last_message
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

async fn second_check(
    check: SecondCheck,
    conversation: ConversationFolder,
) -> Result<String, RunFailure> {
    conversation.home.create_runs().map_err(|error| RunFault::NoFolder.because(error))?;
    runner::query_model(ModelQuery {
        agent: check.agent,
        data_folder: conversation.home.path().to_owned(),
        state: conversation.folder.join("check"),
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

async fn catch_panic<T>(job: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(job).catch_unwind().await.ok()
}

async fn on_disk<T: Send + 'static>(
    job: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, String> {
    let result = catch_panic(blocking(job)).await.ok_or(INTERNAL_FAILURE)?;
    result.map_err(|error| format!("{error:#}"))
}
