//! Waking the person's agent: which requests do that, what a run may do, and what becomes of it.

pub(crate) mod budget;
pub(crate) mod conversations;
mod jobs;
pub mod ledger;
mod permissions;
mod prompt;
mod run;
pub(crate) mod second_check;
mod transcripts;
mod view;
mod wording;

use drawbridge_model::RunId;
pub(crate) use jobs::AgentJobs;
pub use jobs::{AgentJob, AgentJobCommand, AgentJobResult, Inspection, TestJob};
pub use permissions::{RunPermissions, TaskLocation};
pub use prompt::Launch;
pub(crate) use run::{Run, note_reply};
pub use second_check::SecondCheck;
pub use view::{RunView, WakingView};
pub(crate) use wording::failure_sentence;

use crate::requests::request::Request;
use crate::requests::stage::Stage;

/// The agent that makes a call about an incoming request. [`Exchange::speaker`] gives one.
#[derive(Clone, Copy)]
pub struct Speaker {
    /// `None` for the person's own agent.
    run: Option<RunId>,
    /// The run has been told to stop, so it may no longer answer.
    is_stopping: bool,
}

impl Speaker {
    pub const OWN_AGENT: Self = Self { run: None, is_stopping: false };

    pub(crate) fn is_run(self) -> bool {
        self.run.is_some()
    }

    /// Whether the request is with this agent now.
    pub(crate) fn may_answer(self, request: &Request) -> bool {
        match self.run {
            None => request.stage == Stage::InInbox,
            Some(run) => run::awaits_reply_from(request, run) && !self.is_stopping,
        }
    }
}
