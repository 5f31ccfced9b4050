//! The jobs that the node runs for the exchange on agents and their folders. As with transfers, the
//! stored requests determine which jobs should be running.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use drawbridge_checkpoint::{Cleared, TaskPatch};
use drawbridge_model::{
    RequestId, RunFailure, RunFault, RunId, TaskChanges, Timestamp, Transcript,
};

use super::run::{self, StopReason};
use super::{conversations, prompt, second_check, transcripts};
use crate::requests::request::Request;
use crate::requests::stage::Stage;
use crate::requests::task::Task;
use crate::requests::{Kind, patch, task};
use crate::runs::{Launch, RunPermissions, SecondCheck, Speaker, TaskLocation};
use crate::state::StateStore;
use crate::{State, Transaction};

/// No job is started for this long after something could not be stored.
const RETRY_AFTER_STORAGE_FAILURE: Duration = Duration::from_secs(10);
/// What a run prints is stored this often, and whenever it has run a command.
const STORE_TRANSCRIPT_EVERY: Duration = Duration::from_secs(10);

pub enum AgentJobCommand {
    /// However the job ends, the node then calls [`Exchange::finish_agent_job`].
    Start {
        id: RunId,
        /// Names the folder under `runs/` that the job uses.
        conversation: RequestId,
        job: AgentJob,
    },
    Stop(RunId),
}

pub enum AgentJob {
    SecondCheck(SecondCheck),
    Run(Box<Launch>),
    /// Find out what a task has changed, and then test it.
    InspectChanges(Box<Inspection>),
    ApplyPatch(Box<Cleared<TaskPatch>>),
    RemoveFolder,
}

pub struct Inspection {
    pub task: RequestId,
    pub location: TaskLocation,
    pub tests: Option<TestJob>,
}

/// The project's test command, which runs with no more than the task itself was allowed.
pub struct TestJob {
    pub command: String,
    pub permissions: RunPermissions,
    pub time_limit: Duration,
}

#[expect(clippy::large_enum_variant, reason = "a result is handled at once, and never kept")]
pub enum AgentJobResult {
    Checked(Result<String, RunFailure>),
    /// Holds the agent's final message.
    Ran(Result<String, RunFailure>, Transcript),
    Inspected(Result<TaskChanges, String>),
    Applied(Result<(), String>),
    Removed,
}

#[derive(Default)]
pub(crate) struct AgentJobs {
    running: BTreeMap<RunId, RunningJob>,
    /// The approved patches that wait for a job. These clearances are never stored, so applying a
    /// patch after a restart needs a new touch.
    patches_to_apply: HashMap<RequestId, Cleared<TaskPatch>>,
    last_storage_failure: Option<Timestamp>,
    /// The node is about to stop. Runs are suspended as in a pause, and no job starts.
    is_shutting_down: bool,
}

struct RunningJob {
    request: RequestId,
    conversation: RequestId,
    activity: Activity,
    stop: Option<StopReason>,
}

enum Activity {
    SecondCheck,
    Run(Box<LiveRun>),
    /// An inspection that runs the project's tests, with the permissions that they were given.
    Tests(Box<RunPermissions>),
    /// Work on a folder, which is never interrupted.
    Disk,
}

pub(super) struct LiveRun {
    permissions: RunPermissions,
    transcript: Transcript,
    /// How often the transcript has changed, which tells the page when to read it again.
    pub updates: u64,
    stored: Timestamp,
}

impl AgentJobs {
    pub fn speaker(&self, run: RunId) -> Speaker {
        Speaker {
            run: Some(run),
            is_stopping: self.running.get(&run).is_none_or(|job| job.stop.is_some()),
        }
    }

    pub fn allow_patch(&mut self, id: RequestId, cleared: Cleared<TaskPatch>) {
        self.patches_to_apply.insert(id, cleared);
    }

    pub fn begin_shutdown(&mut self) {
        self.is_shutting_down = true;
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Suspends the runs that were too slow to end, with what they have printed so far.
    pub fn finish_shutdown(&mut self, store: &mut StateStore) {
        let late = (self.running.iter())
            .filter_map(|(&id, job)| Some((id, job.request, job.live_run()?.transcript.clone())));
        for (id, request, transcript) in late.collect::<Vec<_>>() {
            self.change(store, |tx| task::update_task(tx, request, |task| task.lost_a_run = true));
            let failure = RunFault::Interrupted.because("The run was stopped.");
            self.finish(store, id, AgentJobResult::Ran(Err(failure), transcript));
        }
    }

    pub fn poll(&mut self, store: &mut StateStore) -> Vec<AgentJobCommand> {
        let mut commands = self.stop_unneeded(store);
        if self.is_shutting_down
            || self
                .last_storage_failure
                .is_some_and(|at| store.now.is_within(RETRY_AFTER_STORAGE_FAILURE, at))
        {
            return commands;
        }
        let mut due: Vec<_> = store.requests.iter().filter(|request| needs_job(request)).collect();
        // A task's result comes before the questions that wait to join its conversation.
        due.sort_by_key(|request| (request.stage == Stage::AssignedToRun, request.updated));
        for id in due.into_iter().map(|request| request.id).collect::<Vec<_>>() {
            commands.extend(self.start_job_for(store, id));
        }
        for id in conversations::folders_to_remove(store, |id| self.is_busy_with(id)) {
            commands.push(self.start(store, self.unused_id(), id, id, AgentJob::RemoveFolder));
        }
        commands
    }

    pub fn finish(&mut self, store: &mut StateStore, id: RunId, result: AgentJobResult) {
        let Some(RunningJob { request, stop, .. }) = self.running.remove(&id) else { return };
        if self.is_shutting_down {
            // Shutdown waits for jobs to end, so signal a change even if nothing stored changes.
            store.note_change();
        }
        if let AgentJobResult::Ran(_, transcript) = &result {
            transcripts::store(store, request, id, transcript);
        }
        self.change(store, |tx| match result {
            AgentJobResult::Checked(reply) if stop.is_none() => {
                second_check::finish(tx, request, reply)
            }
            AgentJobResult::Ran(words, transcript) => {
                let result = match stop {
                    None => Some(words),
                    Some(StopReason::Failure(failure)) => Some(Err(failure)),
                    Some(StopReason::NotNeededNow) => None,
                };
                run::finish(tx, request, id, result, transcript);
            }
            AgentJobResult::Inspected(changes) if stop.is_none() => {
                task::finish_inspection(tx, request, changes)
            }
            AgentJobResult::Applied(applied) => patch::finish_applying(tx, request, applied),
            // An inspection whose tests were stopped is done again, under the present settings.
            AgentJobResult::Checked(_) | AgentJobResult::Inspected(_) | AgentJobResult::Removed => {
            }
        });
    }

    /// Ends the jobs that are stored as running but no longer are, because the node was killed or
    /// its disk was full.
    pub fn end_lost_jobs(&self, tx: &mut Transaction) {
        let active =
            tx.requests.iter().filter_map(|request| Some((request.id, request.active_run()?.id)));
        for (id, run) in
            active.filter(|(_, run)| !self.running.contains_key(run)).collect::<Vec<_>>()
        {
            task::update_task(tx, id, |task| task.lost_a_run = true);
            let failure = RunFault::Interrupted.because("It was not started again.");
            run::finish(tx, id, run, Some(Err(failure)), transcripts::read(tx, id, run));
        }
        for id in tx.requests.keys_where(|request| {
            request.stage == patch::APPLYING
                && !self.is_busy_with(request.id)
                && !self.patches_to_apply.contains_key(&request.id)
        }) {
            let cause = "Drawbridge stopped meanwhile. Look at your folder before you try again.";
            patch::finish_applying(tx, id, Err(cause.to_owned()));
        }
    }

    pub fn record_printed(&mut self, store: &mut StateStore, run: RunId, transcript: Transcript) {
        let Some(RunningJob { request, activity: Activity::Run(live), .. }) =
            self.running.get_mut(&run)
        else {
            return;
        };
        let command_count = |transcript: &Transcript| {
            transcript.commands.as_ref().map(|commands| commands.listed.len())
        };
        let is_due = live.updates == 0
            || !store.now.is_within(STORE_TRANSCRIPT_EVERY, live.stored)
            || command_count(&transcript) != command_count(&live.transcript);
        if is_due {
            live.stored = store.now;
            transcripts::store(store, *request, run, &transcript);
        }
        live.transcript = transcript;
        live.updates += 1;
        store.note_change();
    }

    pub(super) fn live_run(&self, request: RequestId, run: RunId) -> Option<&LiveRun> {
        self.running.get(&run).filter(|job| job.request == request)?.live_run()
    }

    pub(super) fn transcript(&self, state: &State, request: RequestId, run: RunId) -> Transcript {
        let live = self.live_run(request, run).map(|live| live.transcript.clone());
        live.unwrap_or_else(|| transcripts::read(state, request, run))
    }

    fn stop_unneeded(&mut self, state: &State) -> Vec<AgentJobCommand> {
        let mut commands = Vec::new();
        for (&id, job) in self.running.iter_mut().filter(|(_, job)| job.stop.is_none()) {
            job.stop = match &job.activity {
                Activity::SecondCheck => {
                    let stage = state.requests.get(job.request).map(|request| request.stage);
                    (stage != Some(Stage::InSecondCheck)).then_some(StopReason::NotNeededNow)
                }
                Activity::Run(live) => run::reason_to_stop(state, job.request, &live.permissions),
                Activity::Tests(granted) => {
                    let is_needed = state.requests.get(job.request).is_some_and(|request| {
                        task::test_command(state, request).is_some()
                            && granted.as_allowed_now(state, request.peer).is_some()
                    });
                    (state.is_paused() || !is_needed).then_some(StopReason::NotNeededNow)
                }
                Activity::Disk => None,
            };
            if self.is_shutting_down && !matches!(job.activity, Activity::Disk) {
                job.stop.get_or_insert(StopReason::NotNeededNow);
            }
            commands.extend(job.stop.is_some().then_some(AgentJobCommand::Stop(id)));
        }
        commands
    }

    fn start_job_for(&mut self, store: &mut StateStore, id: RequestId) -> Option<AgentJobCommand> {
        let request = store.requests.get(id).filter(|_| !self.is_busy_with(id))?;
        let checks =
            self.running.values().filter(|job| matches!(job.activity, Activity::SecondCheck));
        let (conversation, job) = match request.stage {
            _ if request.active_run().is_some() => return None,
            Stage::AssignedToRun | Stage::InSecondCheck if store.is_paused() => return None,
            Stage::AssignedToRun => return self.start_run(store, id),
            Stage::InSecondCheck if checks.count() >= store.limits.runs_at_once.count() => {
                return None;
            }
            Stage::InSecondCheck => {
                (id, AgentJob::SecondCheck(second_check::job_for(store, request)?))
            }
            patch::APPLYING => {
                let cleared = self.patches_to_apply.remove(&id)?;
                (cleared.item().conversation(), AgentJob::ApplyPatch(cleared.into()))
            }
            _ => {
                let conversation = request.body_as::<Task>()?.conversation(id);
                let inspection = inspection_of(store, request)?;
                // During a pause no tests run, and no code goes to the critic.
                let must_wait =
                    inspection.tests.is_some() || store.checkpoint.gate().critic.is_some();
                if self.is_busy_with(conversation) || (must_wait && store.is_paused()) {
                    return None;
                }
                (conversation, AgentJob::InspectChanges(inspection.into()))
            }
        };
        Some(self.start(store, self.unused_id(), id, conversation, job))
    }

    fn start_run(&mut self, store: &mut StateStore, id: RequestId) -> Option<AgentJobCommand> {
        let request = store.requests.get(id)?;
        let Some(permissions) = run::permissions_to_start(store, request) else {
            let request = request.clone();
            self.change(store, |tx| run::handle_no_run(tx, &request));
            return None;
        };
        if !self.has_slot_for(store, request, &permissions) {
            return None;
        }
        let (conversation, launch) = prompt::launch_for(store, request, permissions)?;
        if self.is_busy_with(conversation) {
            return None;
        }
        let run = self.unused_id();
        let is_stored = self.change(store, |tx| run::record_start(tx, run, &launch));
        is_stored.then(|| self.start(store, run, id, conversation, AgentJob::Run(launch.into())))
    }

    /// Tasks can take hours, so they leave the last slot to questions. Only one task works in place
    /// at a time.
    fn has_slot_for(&self, state: &State, request: &Request, permissions: &RunPermissions) -> bool {
        let runs =
            || self.running.values().filter_map(RunningJob::live_run).map(|live| &live.permissions);
        let tasks = || runs().filter(|run| run.writes);
        let slots = state.limits.runs_at_once.count();
        let task_fits = || {
            tasks().count() < (slots - 1).max(1)
                && !(permissions.works_in_place() && tasks().any(RunPermissions::works_in_place))
        };
        runs().count() < slots
            && !request.body().related_task().is_some_and(|task| self.is_busy_with(task))
            && (request.kind() != Kind::Task || task_fits())
    }

    fn start(
        &mut self,
        store: &mut StateStore,
        id: RunId,
        request: RequestId,
        conversation: RequestId,
        job: AgentJob,
    ) -> AgentJobCommand {
        let activity = match &job {
            AgentJob::SecondCheck(_) => Activity::SecondCheck,
            AgentJob::Run(launch) => Activity::Run(Box::new(LiveRun {
                permissions: launch.permissions.clone(),
                transcript: Transcript::default(),
                updates: 0,
                stored: store.now,
            })),
            AgentJob::InspectChanges(inspection) => match &inspection.tests {
                Some(tests) => Activity::Tests(tests.permissions.clone().into()),
                None => Activity::Disk,
            },
            AgentJob::ApplyPatch(_) | AgentJob::RemoveFolder => Activity::Disk,
        };
        if matches!(job, AgentJob::RemoveFolder) {
            store.conversations_mut().remove(conversation);
        } else {
            store.conversations_mut().add(conversation);
        }
        self.running.insert(id, RunningJob { request, conversation, activity, stop: None });
        AgentJobCommand::Start { id, conversation, job }
    }

    /// Returns whether the change was stored.
    fn change(&mut self, store: &mut StateStore, event: impl FnOnce(&mut Transaction)) -> bool {
        let is_stored = store.change(event).is_ok();
        self.last_storage_failure = (!is_stored).then_some(store.now);
        is_stored
    }

    fn is_busy_with(&self, id: RequestId) -> bool {
        self.running.values().any(|job| job.request == id || job.conversation == id)
    }

    fn unused_id(&self) -> RunId {
        let mut ids = std::iter::repeat_with(RunId::random);
        ids.find(|id| !self.running.contains_key(id)).expect("the ids never end")
    }
}

impl RunningJob {
    fn live_run(&self) -> Option<&LiveRun> {
        match &self.activity {
            Activity::Run(live) => Some(live),
            Activity::SecondCheck | Activity::Tests(_) | Activity::Disk => None,
        }
    }
}

fn inspection_of(state: &State, request: &Request) -> Option<Inspection> {
    let location = request.body_as::<Task>()?.location.clone()?;
    let permissions = RunPermissions::for_task(state, request.peer, &location);
    let tests =
        task::test_command(state, request).zip(permissions).map(|(command, permissions)| TestJob {
            command: command.to_owned(),
            permissions,
            time_limit: state.limits.test_seconds.duration(),
        });
    Some(Inspection { task: request.id, location, tests })
}

fn needs_job(request: &Request) -> bool {
    matches!(request.stage, Stage::InSecondCheck | Stage::AssignedToRun | patch::APPLYING)
        || task::needs_inspection(request)
}
