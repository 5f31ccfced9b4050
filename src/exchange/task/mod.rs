//! Tasks. One computer is the asker and the other the worker, and each keeps the whole thread.

mod asking;
mod conclusion;
mod handover;
mod notes;
mod patch;
mod wording;
mod working;

use drawbridge_checkpoint::{StoredClearance, TaskPatch, ToAgent};
use drawbridge_model::{Commands, RequestId, RunFault, TaskReceipt, TaskStatus, Text, Timestamp};
pub use handover::Context;
use serde::{Deserialize, Serialize};
pub use working::Completion;

use super::Exchange;
use super::request::{Direction, Ending, Request, Stage};
use super::waking::Place;

/// What a task has beside the rest. Its text is the request's `question`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Task {
    pub thread: Vec<Remark>,
    /// The worker's questions so far, and the replies.
    pub asked: u32,
    pub replied: u32,
    /// On the asker, it is kept only once it has verified.
    pub receipt: Option<TaskReceipt>,
    /// On the asker: a note has come since its agent last looked.
    pub has_new_note: bool,
    /// On the asker: it left by a touch, which then covers its replies.
    pub sent_by_touch: bool,

    /// The rest is the worker's. This is the task as it was approved, and when.
    pub brief: Option<(StoredClearance<ToAgent>, Timestamp)>,
    /// Fixed by the approval. A task for the open agent has none.
    pub place: Option<Place>,
    /// The client's name for the conversation.
    pub session: Option<String>,
    pub commands: Option<Commands>,
    /// The node stopped during a run, and so did not see all that it did.
    pub lost_a_run: bool,
    pub outcome: Option<(TaskStatus, Option<RunFault>)>,
    pub patch: Option<TaskPatch>,
    /// Why its changes are not known, or gave no patch.
    pub warning: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Remark {
    pub id: RequestId,
    pub at: Timestamp,
    pub kind: RemarkKind,
    /// Cleared or not. Of the peer's remarks, an agent gets only `cleared`.
    pub text: Text,
    pub cleared: Option<StoredClearance<ToAgent>>,
    /// Of this computer's remarks: it was cleared to leave.
    pub sent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemarkKind {
    Note,
    Question,
    Reply,
    Summary,
}

impl Task {
    pub fn last(&self, kind: RemarkKind) -> Option<&Text> {
        self.thread.iter().rfind(|remark| remark.kind == kind).map(|remark| &remark.text)
    }

    /// Notes go their own way, so this is the remark that the request's stage is about.
    pub fn current(&mut self) -> Option<&mut Remark> {
        self.thread.iter_mut().rfind(|remark| remark.kind != RemarkKind::Note)
    }

    pub fn awaits_reply(&self) -> bool {
        self.asked > self.replied
    }

    fn say(&mut self, kind: RemarkKind, text: Text, at: Timestamp) {
        self.thread.push(Remark {
            id: RequestId::random(),
            at,
            kind,
            text,
            cleared: None,
            sent: false,
        });
    }

    /// How the task ends once its result is with the asker.
    pub fn ending(&self) -> Option<Ending> {
        let facts = &self.receipt.as_ref()?.facts;
        Some(if facts.status == TaskStatus::Done { Ending::Done } else { Ending::TaskFailed })
    }
}

impl Request {
    pub fn has_new_note(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.has_new_note)
    }

    /// A task that this computer gave, or one that it was given.
    pub fn task_going(&self, direction: Direction) -> Option<&Task> {
        self.task.as_deref().filter(|_| self.direction == direction)
    }
}

impl Exchange {
    pub(super) fn amend_task(&mut self, id: RequestId, change: impl FnOnce(&mut Task)) {
        self.amend(id, |request| change(request.task.get_or_insert_default()));
    }

    /// A question does not wait for its reply for ever.
    pub(super) fn expire_tasks(&mut self) {
        let is_stale =
            |task: &Request| task.stage == Stage::NeedsInput && self.is_overdue(task.updated);
        for id in self.requests.keys_where(is_stale) {
            self.end(id, Ending::NoReply);
        }
    }
}
