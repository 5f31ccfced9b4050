//! Carries out the exchange's jobs that involve agents and their folders.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_checkpoint::{SECOND_CHECK_INSTRUCTIONS, TaskPatch, second_check_schema};
use drawbridge_exchange::runs::{
    AgentJob, AgentJobResult, Inspection, Launch, RunPermissions, SecondCheck, TaskLocation,
};
use drawbridge_files as files;
use drawbridge_files::{Reachable, SharedFolders};
use drawbridge_model::{
    FileSource, Reach, RequestId, RunFailure, RunFault, RunId, TaskChanges, TestRun, Tools,
    Transcript, patch_file_name,
};
use drawbridge_platform::Home;
use drawbridge_runner as runner;
use drawbridge_runner::worktree::{Checkout, Worktree};
use drawbridge_runner::{ModelQuery, Run, RunScope, TaskCopy, worktree};
use futures_util::FutureExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::blocking::blocking;
use super::run_guard::RunGuard;
use super::woken_gate::WokenGate;
use super::{Node, RunAgent, patch_review, task_tests};

/// How often a run's output is passed on to the page.
const REPORT_EVERY: Duration = Duration::from_secs(1);
const INTERNAL_FAILURE: &str = "Drawbridge itself failed. Please report this.";

/// The folder of a woken agent's conversation, `runs/ID/`. Its path contains no symbolic links.
#[derive(Clone)]
pub(super) struct ConversationFolder {
    pub home: Home,
    pub folder: PathBuf,
}

impl ConversationFolder {
    /// Cleans up what runs left behind if the node was killed.
    pub fn clean_up_all(home: &Home) {
        home.remove_run_sockets();
        task_tests::remove_trial(home);
        for entry in std::fs::read_dir(home.runs()).into_iter().flatten().flatten() {
            let conversation = Self { home: home.clone(), folder: entry.path() };
            runner::clean_up_after_crash(&conversation.agent_state());
            if let Err(error) = worktree::recover(&conversation.task_folder()) {
                tracing::warn!("{error:#}");
            }
        }
    }

    /// The folder for the agent client's own files.
    fn agent_state(&self) -> PathBuf {
        self.folder.join("agent")
    }

    /// The folder for a task's copy and patch.
    fn task_folder(&self) -> PathBuf {
        self.folder.join("task")
    }

    /// The home folder and overlays of the project's tests.
    pub fn test_state(&self) -> PathBuf {
        self.folder.join("tests")
    }

    pub fn worktree(&self, folder: &str, own_copy: bool) -> Worktree {
        Worktree {
            folder: folder.into(),
            own_copy,
            store: self.task_folder(),
            ..Worktree::default()
        }
    }

    pub fn worktree_at(&self, location: &TaskLocation) -> Worktree {
        Worktree {
            whole_repository: location.whole_repository,
            base: location.base.as_ref().map(|base| base.as_str().to_owned()),
            include_uncommitted: location.include_uncommitted,
            ..self.worktree(&location.folder, location.own_copy)
        }
    }

    /// Returns the folder in which the run starts, and the project's instructions.
    fn prepare(&self, permissions: &RunPermissions) -> Result<(Checkout, String), RunFailure> {
        let no_folder = |error| RunFault::NoFolder.because(error);
        self.home.create_runs().map_err(no_folder)?;
        let in_place = |folder: PathBuf| {
            let instructions = runner::instructions_in(&folder);
            (
                Checkout { files: folder.clone(), real_path: folder, ..Checkout::default() },
                instructions,
            )
        };
        let Some(location) = &permissions.location else {
            if let Some(folder) = &permissions.project_folder {
                check_project_folder(folder)?;
                return Ok(in_place(folder.into()));
            }
            let empty = self.folder.join("empty");
            std::fs::create_dir_all(&empty).map_err(no_folder)?;
            return Ok(in_place(empty));
        };
        check_project_folder(&location.folder)?;
        let worktree = self.worktree_at(location);
        let checkout = if permissions.writes { worktree.begin() } else { worktree.open() }?;
        if !location.own_copy {
            return Ok(in_place(checkout.files));
        }
        let instructions =
            runner::project_instructions(&checkout.subfolder, |path| worktree.file_at_base(path));
        Ok((checkout, instructions))
    }

    /// Deletes the files of a finished task that can be recreated. Nothing is lost if this fails.
    async fn shrink(self, location: TaskLocation) {
        let shrunk = on_disk(move || {
            runner::remove_command_files(&self.agent_state())?;
            worktree::remove(&self.test_state())?;
            self.worktree_at(&location).shrink()
        });
        if let Err(cause) = shrunk.await {
            tracing::warn!("A finished task's folder could not be shrunk: {cause}");
        }
    }
}

pub(super) fn check_project_folder(folder: &str) -> Result<(), RunFailure> {
    files::is_real_folder(folder).then_some(()).ok_or_else(|| {
        RunFault::NoFolder.because(format!(
            "{folder} is missing, or is now a link. Choose the folder again on the Projects page."
        ))
    })
}

/// The scope of a run that only reads this checkout.
pub(super) fn scope_in(checkout: Checkout, home: &Home) -> RunScope {
    let Checkout { files, real_path, subfolder, dependencies } = checkout;
    let copy =
        (files != real_path).then(|| TaskCopy { files, original: real_path.clone(), dependencies });
    let top = copy.as_ref().map_or(real_path.as_path(), TaskCopy::seen_at);
    let work_folder = top.join(subfolder).components().collect();
    RunScope { work_folder, copy, data_folder: home.path().to_owned(), ..RunScope::default() }
}

/// Gives a scope the access that the run's permissions allow. This blocks the thread.
pub(super) fn with_permissions(scope: RunScope, permissions: &RunPermissions) -> RunScope {
    let shared = permissions.shared_folders.0.iter().map(|folder| &folder.path);
    RunScope {
        writes: permissions.writes,
        readable: shared.filter(|path| files::is_shareable(path)).map(PathBuf::from).collect(),
        whole_computer: permissions.access.reach == Reach::WholeComputer,
        all_tools: permissions.access.tools == Tools::All,
        commands: permissions.commands,
        internet: permissions.internet.clone(),
        ..scope
    }
}

impl Node {
    pub(super) fn conversation(&self, id: RequestId) -> ConversationFolder {
        let home = self.0.real_home.clone();
        ConversationFolder { folder: home.conversation(id), home }
    }

    /// Runs a job and reports its result to the exchange. It reports even after a panic, or the
    /// request would never end.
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
                let inspected = catch_panic(self.inspect(*inspection, conversation, stop)).await;
                AgentJobResult::Inspected(inspected.unwrap_or_else(|| Err(INTERNAL_FAILURE.into())))
            }
            AgentJob::ApplyPatch(cleared) => AgentJobResult::Applied(
                on_disk(move || {
                    let TaskPatch { task, folder, branch, patch, .. } = cleared.item();
                    check_project_folder(folder)
                        .map_err(|failure| anyhow::anyhow!(failure.detail))?;
                    let message = format!("Apply the changes of Drawbridge task {task}");
                    conversation.worktree(folder, true).apply_at_home(
                        patch,
                        branch.as_deref(),
                        &message,
                    )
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
        self.refresh_known_secrets().await;
        self.on_engine(move |engine| engine.finish_agent_job(id, result)).await.ok();
    }

    /// Collects a task's changes, reviews its patch with the code gate, and runs the project's
    /// tests.
    async fn inspect(
        &self,
        Inspection { task, location, tests }: Inspection,
        conversation: ConversationFolder,
        stop: CancellationToken,
    ) -> Result<TaskChanges, String> {
        let settings = self.read(|state| Ok(WokenGate::of(state))).await.unwrap_or_default();
        let worktree = conversation.worktree_at(&location);
        let home = conversation.home.clone();
        let (mut changes, changed_test_files) = on_disk(move || {
            let changes = worktree.survey()?;
            let changed_test_files = worktree::changes_tests(&changes);
            let changes = patch_review::review(&worktree, changes, settings, home.path())?;
            let file = changes.patch.as_ref().map(|patch| worktree.file_of(patch));
            let source = file
                .and_then(|file| SharedFolders::default().locate_own(&file.to_string_lossy()).ok());
            let patch_source =
                source.map(|source| FileSource { name: patch_file_name(task), ..source });
            Ok((TaskChanges { patch_source, ..changes }, changed_test_files))
        })
        .await?;
        if let Some(tests) = tests {
            let tested =
                task_tests::after_task(tests, &location, &changes, &conversation, &stop).await;
            changes.tests = tested.map(|tests| TestRun { changed_test_files, ..tests });
        }
        // Without a patch, the person is referred to the copy itself, so the copy must stay
        // complete.
        if changes.no_patch.is_none() {
            conversation.shrink(location).await;
        }
        Ok(changes)
    }

    /// Runs the agent once in the sandbox, and returns its last message.
    async fn wake(
        &self,
        id: RunId,
        Launch { request, peer, named_at, permissions, attachments, resume, prompt }: Launch,
        conversation: ConversationFolder,
        transcript: &watch::Sender<Transcript>,
        stop: CancellationToken,
    ) -> Result<String, RunFailure> {
        let state = conversation.agent_state();
        let (scope, instructions, reachable) = blocking({
            let conversation = conversation.clone();
            let permissions = permissions.clone();
            move || {
                let (checkout, instructions) = conversation.prepare(&permissions)?;
                let mut scope =
                    with_permissions(scope_in(checkout.clone(), &conversation.home), &permissions);
                let mut shares = permissions.shared_folders;
                shares.0.retain(|folder| scope.readable.contains(&PathBuf::from(&folder.path)));
                let received = files::received_since(&conversation.home, &peer, named_at);
                scope
                    .readable
                    .extend(attachments.iter().map(PathBuf::from).chain(received.clone()));
                let reachable = Reachable {
                    work: checkout.files,
                    subfolder: checkout.subfolder,
                    original: scope.copy.as_ref().map(|copy| copy.original.clone()),
                    shares,
                    received,
                    whole_computer: scope.whole_computer,
                    hidden: scope.data_folder.clone(),
                    logins: runner::login_paths(),
                };
                Ok::<_, RunFailure>((scope, instructions, reachable))
            }
        })
        .await?;

        let guard = RunGuard::new(
            self,
            (request, id),
            &permissions.agent,
            &scope,
            &state,
            reachable.logins.clone(),
            transcript.subscribe(),
        );
        let socket = conversation.home.run_socket(id);
        let serving =
            (self.0.serve_run)(&socket, RunAgent::new(self, request, id, reachable, guard.clone()))
                .map_err(|error| RunFault::NoFolder.because(format!("{error:#}")))?;

        let run =
            Run { agent: permissions.agent, scope, state, socket, resume, instructions, prompt };
        let last_message = tokio::select! {
            biased;
            failure = guard.detect_missing_hook() => Err(failure),
            last_message = runner::run(run, transcript, stop) => last_message,
            () = serving => Err(RunFault::Crashed.because("Its socket failed.")),
        };
        transcript.send_modify(|transcript| guard.take_commands().correct(transcript));
        match permissions.location {
            Some(location) if permissions.writes => {
                // If this fails, so does the inspection of the changes, and the person hears of it then.
                on_disk(move || conversation.worktree_at(&location).end_turn()).await.ok();
            }
            Some(location) => conversation.shrink(location).await,
            None => {}
        }
        last_message
    }

    /// Passes the run's output to the exchange. This never returns while the run goes on.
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

/// Runs blocking work on another thread, and turns an error or a panic into a message.
async fn on_disk<T: Send + 'static>(
    job: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, String> {
    let result = catch_panic(blocking(job)).await.ok_or(INTERNAL_FAILURE)?;
    result.map_err(|error| format!("{error:#}"))
}
