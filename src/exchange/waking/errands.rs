//! What the node does for the exchange with agents and their folders. As with files, what should be
//! going on follows from the stored requests.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use drawbridge_checkpoint::{Cleared, TaskPatch};
use drawbridge_model::{RequestId, RunFailure, RunId, TaskChanges, Timestamp, Transcript};

use super::runs::Live;
use super::{Launch, Place, SecondCheck};
use crate::Exchange;
use crate::request::{Request, Stage};

pub enum ErrandOrder {
    /// With the conversation whose folder it uses. However it ends, the node then calls
    /// [`Exchange::finish_errand`].
    Start(RunId, RequestId, Errand),
    Stop(RunId),
}

pub enum Errand {
    Check(SecondCheck),
    Run(Box<Launch>),
    Survey(Place),
    Apply(Box<Cleared<TaskPatch>>),
    RemoveFolder,
}

pub enum ErrandDone {
    Checked(Result<String, RunFailure>),
    /// With the agent's last words.
    Ran(Result<String, RunFailure>, Transcript),
    Surveyed(Result<TaskChanges, String>),
    Applied(Result<(), String>),
    Removed,
}

#[derive(Default)]
pub struct Errands {
    pub(super) going: BTreeMap<RunId, Going>,
    /// The conversations that have a folder, and when to ask again whether it is still needed.
    pub(super) folders: HashMap<RequestId, Timestamp>,
    /// Never stored: after a restart, applying takes a new touch.
    pub(crate) leave_to_apply: HashMap<RequestId, Cleared<TaskPatch>>,
    /// When something could not be stored.
    pub(super) setback: Option<Timestamp>,
}

pub(super) struct Going {
    pub request: RequestId,
    pub conversation: RequestId,
    pub role: Role,
    pub stopped: bool,
}

pub(super) enum Role {
    Check,
    Run(Box<Live>),
    Disk,
}

const RETRY_AFTER_SETBACK: Duration = Duration::from_secs(10);

impl Errands {
    /// False once the run has been told to stop.
    pub(crate) fn is_going(&self, run: RunId) -> bool {
        self.going.get(&run).is_some_and(|going| !going.stopped)
    }

    pub(super) fn is_busy_with(&self, id: RequestId) -> bool {
        self.going.values().any(|going| going.request == id || going.conversation == id)
    }

    pub(super) fn unused_id(&self) -> RunId {
        let mut ids = std::iter::repeat_with(RunId::random);
        ids.find(|id| !self.going.contains_key(id)).expect("the ids never end")
    }

    pub(super) fn start(
        &mut self,
        id: RunId,
        (request, conversation): (RequestId, RequestId),
        errand: Errand,
        now: Timestamp,
    ) -> ErrandOrder {
        let role = match &errand {
            Errand::Check(_) => Role::Check,
            Errand::Run(launch) => Role::Run(Live::new(launch.terms.clone(), now).into()),
            Errand::Survey(_) | Errand::Apply(_) | Errand::RemoveFolder => Role::Disk,
        };
        match errand {
            Errand::RemoveFolder => self.folders.remove(&conversation),
            _ => self.folders.insert(conversation, Timestamp::default()),
        };
        self.going.insert(id, Going { request, conversation, role, stopped: false });
        ErrandOrder::Start(id, conversation, errand)
    }
}

impl Exchange {
    pub fn poll_errands(&mut self) -> Vec<ErrandOrder> {
        let mut orders: Vec<_> =
            self.errands_to_stop().into_iter().map(ErrandOrder::Stop).collect();
        if self.errands.setback.is_some_and(|at| self.now.is_within(RETRY_AFTER_SETBACK, at)) {
            return orders;
        }
        let mut due: Vec<_> = self.requests.iter().filter(|request| request.has_errand()).collect();
        // A task's result comes before the questions that wait for its conversation.
        due.sort_by_key(|request| (request.stage == Stage::WithRun, request.updated));
        for id in due.into_iter().map(|request| request.id).collect::<Vec<_>>() {
            orders.extend(self.start_errand_for(id));
        }
        for id in self.folders_to_remove() {
            let errand = self.errands.unused_id();
            orders.push(self.errands.start(errand, (id, id), Errand::RemoveFolder, self.now));
        }
        orders
    }

    pub fn finish_errand(&mut self, errand: RunId, done: ErrandDone) {
        let Some(Going { request: id, role, stopped, .. }) = self.errands.going.remove(&errand)
        else {
            return;
        };
        if let ErrandDone::Ran(_, transcript) = &done {
            self.store_transcript(id, errand, transcript);
        }
        let stored = self.transact(|this| {
            match (done, role) {
                (ErrandDone::Checked(reply), _) if !stopped => this.take_check(id, reply),
                (ErrandDone::Ran(words, transcript), Role::Run(live)) => {
                    this.take_run((id, errand), live.result(words, stopped), transcript);
                }
                (ErrandDone::Surveyed(changes), _) => this.take_survey(id, changes),
                (ErrandDone::Applied(applied), _) => this.take_applied(id, applied),
                _ => {}
            }
            Ok(())
        });
        self.errands.setback = stored.err().map(|_| self.now);
    }

    /// Ends what is stored as under way and is not: the node was stopped, or its disk was full.
    pub(crate) fn end_lost_errands(&mut self) {
        self.interrupt_lost_runs();
        let errands = &self.errands;
        for id in self.requests.keys_where(|request| {
            request.stage == Stage::Applying
                && !errands.is_busy_with(request.id)
                && !errands.leave_to_apply.contains_key(&request.id)
        }) {
            let cause = "Drawbridge stopped meanwhile. Look at your folder before you try again.";
            self.take_applied(id, Err(cause.to_owned()));
        }
    }

    fn start_errand_for(&mut self, id: RequestId) -> Option<ErrandOrder> {
        let request = self.requests.get(id).filter(|_| !self.errands.is_busy_with(id))?;
        let checks = self.errands.going.values().filter(|it| matches!(it.role, Role::Check));
        let (conversation, errand) = match request.stage {
            _ if request.running().is_some() => return None,
            Stage::WithRun | Stage::Checking if self.checkpoint.is_paused() => return None,
            Stage::WithRun => return self.start_run(id),
            Stage::Checking if checks.count() >= self.limits.runs_at_once.count() => return None,
            Stage::Checking => (id, Errand::Check(self.check_for(request)?)),
            Stage::Applying => {
                (request.about?, Errand::Apply(self.errands.leave_to_apply.remove(&id)?.into()))
            }
            _ => (id, Errand::Survey(request.task.as_ref()?.place.clone()?)),
        };
        Some(self.errands.start(self.errands.unused_id(), (id, conversation), errand, self.now))
    }

    fn errands_to_stop(&mut self) -> Vec<RunId> {
        let mut going = std::mem::take(&mut self.errands.going);
        let mut stops = Vec::new();
        for (&id, going) in going.iter_mut().filter(|(_, going)| !going.stopped) {
            let request = self.requests.get(going.request);
            going.stopped = match &mut going.role {
                Role::Check => request.is_none_or(|request| request.stage != Stage::Checking),
                Role::Run(live) => request.is_none_or(|request| self.must_stop(request, live)),
                Role::Disk => false,
            };
            stops.extend(going.stopped.then_some(id));
        }
        self.errands.going = going;
        stops
    }
}

impl Request {
    fn has_errand(&self) -> bool {
        matches!(self.stage, Stage::Checking | Stage::WithRun | Stage::Applying)
            || self.needs_survey()
    }
}
