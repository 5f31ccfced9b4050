//! Runs a project's test command in the sandbox: after a task, and when the person tries it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use drawbridge_exchange::runs::{TaskLocation, TestJob};
use drawbridge_model::{
    Internet, MissingForTests, Problem, Project, RunFailure, RunFault, TaskChanges, TestProblem,
    TestRun, TestTrial, Text,
};
use drawbridge_platform::Home;
use drawbridge_runner as runner;
use drawbridge_runner::worktree::{self, Checkout, Worktree};
use drawbridge_runner::{RunScope, TaskCopy, TestCommand, TestOutcome};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::Node;
use super::agent_jobs::{ConversationFolder, check_project_folder, scope_in, with_permissions};
use super::blocking::blocking;
use super::projects::check_fit_for_tasks;

/// A trial is a run of the test command that the person starts on the page. Trials share one
/// folder, so this lock allows one at a time.
static TRIAL: Mutex<()> = Mutex::const_new(());

/// Tests only what the asker will get: a fresh copy of the base with the patch, and none of the
/// agent's changes to dependencies. Returns `None` if the tests were stopped. The caller fills in
/// `changed_test_files`.
pub(super) async fn after_task(
    job: TestJob,
    location: &TaskLocation,
    changes: &TaskChanges,
    conversation: &ConversationFolder,
    stop: &CancellationToken,
) -> Option<TestRun> {
    let started = SystemTime::now();
    let (mut outcome, copy) = test_copy(&job, location, changes, conversation, &[], stop).await?;
    if let Some(copy) = copy.filter(|_| outcome.exit_status == Ok(0)) {
        // Cargo and make skip the build if its output is newer than the sources, so the tests may
        // have run a build that the person made meanwhile in the original folder.
        let rebuilt = blocking(move || worktree::built_since(&copy, started)).await;
        if !rebuilt.is_empty() {
            (outcome, _) = test_copy(&job, location, changes, conversation, &rebuilt, stop).await?;
        }
    }
    let TestOutcome { exit_status, mut output, failure } = outcome;
    if let Some(RunFailure { fault, detail }) = failure {
        tracing::warn!("A task's tests did not run to their end: {detail}");
        // The detail may name this computer's folders, and the output goes to the asker.
        output += match fault {
            RunFault::DiskFull => "\nDrawbridge: the disk is full.",
            RunFault::Crashed => {
                "\nDrawbridge: the tests used too much memory or too many processes."
            }
            RunFault::NoSandbox => "\nDrawbridge: the sandbox could not start.",
            _ => {
                "\nDrawbridge: the project's folder is missing, or the patched copy could not be made."
            }
        };
    }
    Some(TestRun {
        command: Text::from_unchecked(job.command),
        exit_status: exit_status.ok(),
        problem: exit_status.err(),
        output: Text::from_unchecked(output.trim_start().to_owned()),
        changed_test_files: false,
    })
}

/// Runs the tests once, without the dependency folders in `left_out`. Also returns the copy that
/// was tested, unless the task worked in place.
async fn test_copy(
    TestJob { command, permissions, time_limit }: &TestJob,
    location: &TaskLocation,
    changes: &TaskChanges,
    conversation: &ConversationFolder,
    left_out: &[PathBuf],
    stop: &CancellationToken,
) -> Option<(TestOutcome, Option<TaskCopy>)> {
    let scope = blocking({
        let (conversation, location) = (conversation.clone(), location.clone());
        let (permissions, left_out) = (permissions.clone(), left_out.to_vec());
        let patch = changes.patch.clone();
        let no_patch = changes.no_patch.clone();
        let changed =
            Vec::from_iter(changes.files.iter().map(|file| PathBuf::from(file.path.as_str())));
        let is_file_list_complete = changes.files_left_out == 0;
        move || {
            no_patch.map_or(Ok(()), |cause| Err(RunFault::NoFolder.because(cause)))?;
            check_project_folder(&location.folder)?;
            worktree::remove(&conversation.test_state())
                .map_err(|error| RunFault::NoFolder.because(error))?;
            let mut checkout =
                conversation.worktree_at(&location).checkout_for_tests(patch.as_ref())?;
            checkout.dependencies.retain(|folder| !left_out.contains(folder));
            drop_stale_output(&mut checkout, |package| {
                !is_file_list_complete || changed.iter().any(|file| file.starts_with(package))
            });
            Ok(with_permissions(scope_in(checkout, &conversation.home), &permissions))
        }
    });
    let scope = scope.await;
    let copy = scope.as_ref().ok().and_then(|scope| scope.copy.clone());
    let (needs, state) = (permissions.agent.needs.clone(), conversation.test_state());
    Some((run(scope, command, needs, state, *time_limit, stop).await?, copy))
}

pub(super) fn remove_trial(home: &Home) {
    if let Err(error) = worktree::remove(&trial_folder(home)) {
        tracing::warn!("The copy in which a test command was tried cannot be removed: {error}");
    }
}

impl Node {
    /// Runs the test command of a project as the page's form shows it. This needs no touch, so a
    /// project with unsaved changes runs offline. The output could show any file in the folder, so
    /// it is shown only if that folder already belongs to a saved project.
    pub async fn try_test_command(&self, typed: Project) -> Result<TestTrial, Problem> {
        let project = self.resolve_project(typed).await?;
        let Some(command) = project.test_command.clone() else {
            return Err(Problem::BadProject("Type the test command first.".to_owned()));
        };
        let home = self.0.real_home.clone();
        check_fit_for_tasks(&project.folder, home.path())?;
        let (saved, waking, time_limit) = self
            .read(|state| {
                Ok((
                    state.projects().to_vec(),
                    state.wake_settings(),
                    state.limits().test_seconds.duration(),
                ))
            })
            .await?;
        let is_saved = saved.contains(&project);
        let shows_output = (saved.iter()).any(|saved| {
            saved.folder == project.folder && saved.reads_repository >= project.reads_repository
        });
        let internet = if is_saved { project.internet.clone() } else { Internet::Off };
        let needs =
            waking.filter(|_| is_saved).map(|waking| waking.agent.needs).unwrap_or_default();
        let offline = internet == Internet::Off;

        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.clone().drop_guard();
        // A task of its own cleans up even if the page has stopped waiting.
        let trial = tokio::spawn(async move {
            let _one_at_a_time = stop.run_until_cancelled(TRIAL.lock()).await?;
            let started = Instant::now();
            let state = trial_folder(&home).join("tests");
            let trial_home = home.clone();
            let scope =
                blocking(move || Ok(RunScope { internet, ..trial_scope(&project, &trial_home)? }))
                    .await;
            let outcome = run(scope, &command, needs, state, time_limit, &stop).await;
            let seconds = started.elapsed().as_secs();
            blocking(move || remove_trial(&home)).await;
            Some((outcome?, seconds))
        });
        let (outcome, seconds) = trial.await.ok().flatten().ok_or_else(|| {
            Problem::BadProject(
                "The test command could not be tried. Please report this.".to_owned(),
            )
        })?;
        let (missing, advice) = advice_on(&outcome, shows_output);
        Ok(TestTrial {
            exit_status: outcome.exit_status.ok(),
            problem: outcome.exit_status.err(),
            output: if shows_output { outcome.output } else { String::new() },
            seconds,
            offline,
            missing,
            advice,
        })
    }
}

async fn run(
    scope: Result<RunScope, RunFailure>,
    command: &str,
    needs: Vec<String>,
    state: PathBuf,
    time_limit: Duration,
    stop: &CancellationToken,
) -> Option<TestOutcome> {
    let scope = match scope {
        Ok(scope) => scope,
        Err(failure) => return Some(TestOutcome::not_started(failure)),
    };
    runner::run_tests(
        TestCommand { command: command.to_owned(), scope, needs, state, time_limit },
        stop,
    )
    .await
}

/// Leaves the person's build output out of each changed Node.js package, so that stale output
/// cannot make the tests pass. Node.js loads built files without checking that they are newer than
/// their sources.
fn drop_stale_output(checkout: &mut Checkout, is_changed: impl Fn(&Path) -> bool) {
    checkout.dependencies.retain(|folder| {
        let package = folder.parent().unwrap_or(folder);
        let is_output = ["build", "dist", "lib", "out"].iter().any(|name| folder.ends_with(name));
        !(is_output
            && checkout.files.join(package).join("package.json").is_file()
            && is_changed(package))
    });
}

fn trial_folder(home: &Home) -> PathBuf {
    home.runs().join("trial")
}

fn trial_scope(project: &Project, home: &Home) -> Result<RunScope, RunFailure> {
    check_project_folder(&project.folder)?;
    home.create_runs().map_err(|error| RunFault::NoFolder.because(error))?;
    remove_trial(home);
    let worktree = Worktree {
        folder: project.folder.clone().into(),
        own_copy: project.own_copy,
        store: trial_folder(home).join("task"),
        whole_repository: project.reads_repository,
        ..Worktree::default()
    };
    let mut checkout = worktree.open()?;
    let subfolder = checkout.subfolder.clone();
    drop_stale_output(&mut checkout, |package| package == subfolder);
    Ok(scope_in(checkout, home))
}

fn advice_on(
    outcome: &TestOutcome,
    shows_output: bool,
) -> (Option<MissingForTests>, Option<String>) {
    if let Some(failure) = &outcome.failure {
        return (None, Some(failure.detail.clone()));
    }
    let (missing, advice) = match outcome.exit_status {
        Ok(0) => return (None, None),
        Err(TestProblem::TimeLimit) => {
            (None, Some("It did not end in time. Make sure that it does not watch for changes or wait for input.".to_owned()))
        }
        Ok(_) | Err(TestProblem::NotStarted) => runner::what_is_missing(&outcome.output).unzip(),
    };
    let unsaved =
        (!shows_output).then(|| "Save the project to see what the command prints.".to_owned());
    (missing, advice.into_iter().chain(unsaved).reduce(|first, second| format!("{first} {second}")))
}
