//! Tasks. One computer is the asker and the other the worker, and each keeps the whole thread.

mod asker;
mod conclusion;
mod follow_up;
mod notes;
mod patch_delivery;
mod record;
mod transitions;
mod view;
mod wording;
mod worker;

use std::num::NonZeroUsize;

pub use asker::{ReceivedPatch, is_patch_on_its_way, received_patch, reply, request};
pub(crate) use asker::{receive_question, receive_result, record_reply, reply_to, worker_of};
pub use conclusion::receipt;
pub(crate) use conclusion::{
    conclude, conclude_with_final_message, finish_inspection, needs_inspection, test_command,
};
use drawbridge_checkpoint::{
    Card, CardKind, Cleared, StoredClearance, TaskApproval, TaskPatch, ToAgent,
};
use drawbridge_model::wire::{Message, MessageKind};
use drawbridge_model::{
    Commands, FileSource, ReceiptFormat, RequestId, RequestState, RunFault, TaskReceipt,
    TaskStatus, Text, Timestamp,
};
pub(crate) use follow_up::{
    continue_from, discard, folder_kept_until, latest_in, may_continue, undo_discard,
    was_access_narrowed,
};
pub use notes::add_note;
pub(crate) use notes::{deny_note, receive_note};
pub(crate) use patch_delivery::{
    cover_outgoing_patch, note_patch_saved, offer_patch_if_approved, result_announcing_patch,
};
pub(crate) use record::TaskRecord;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use view::RemarkView;
pub use wording::patch_warnings;
pub use worker::{Completion, complete};
pub(crate) use worker::{receive, receive_reply};

use crate::requests::kind::{RequestKind, Transitions};
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;
use crate::requests::{BodyRecord, Direction, Kind, KindEnding, KindStage, lifecycle, progress};
use crate::runs::TaskLocation;
use crate::views::card::CardDetails;
use crate::views::content::AgentContent;
use crate::views::history::HistoryDetails;
use crate::{State, Transaction};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TaskStage {
    /// The worker's question is with the asker's agent.
    NeedsInput,
    /// What the task changed is being read, for its receipt.
    Concluding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum TaskEnding {
    /// The receipt says that it failed.
    TaskFailed,
    BadReceipt,
    /// Nobody replied to the worker's question in time.
    NoReply,
}

const NEEDS_INPUT: Stage = Stage::OfKind(KindStage::Task(TaskStage::NeedsInput));
const CONCLUDING: Stage = Stage::OfKind(KindStage::Task(TaskStage::Concluding));
const TASK_FAILED: Ending = Ending::OfKind(KindEnding::Task(TaskEnding::TaskFailed));
const BAD_RECEIPT: Ending = Ending::OfKind(KindEnding::Task(TaskEnding::BadReceipt));
const NO_REPLY: Ending = Ending::OfKind(KindEnding::Task(TaskEnding::NoReply));

#[derive(Clone, Default)]
pub(crate) struct Task {
    text: Option<Text>,
    pub thread: Vec<Remark>,
    /// How many questions the worker has asked, and how many of them have a reply.
    asked: u32,
    replied: u32,
    /// The asker keeps the receipt only once it has been verified.
    receipt: Option<TaskReceipt>,
    /// How many of the files that the task changed or created are in no patch.
    changes_left_out: Option<NonZeroUsize>,

    // On the asker's computer.
    /// A note has arrived since the agent last looked.
    has_new_note: bool,
    /// Set if the task was sent with a touch, which then covers the asker's replies too.
    approval_to_send: Option<TaskApproval>,
    /// Where the patch in the receipt was saved.
    received_patch: Option<String>,

    // On the worker's computer.
    receipt_format: ReceiptFormat,
    /// The task as it was approved, and when.
    pub approved: Option<(StoredClearance<ToAgent>, Timestamp)>,
    /// Where the task works, which is fixed by the approval. A task for the person's own agent has
    /// no location.
    pub location: Option<TaskLocation>,
    /// The agent client's id for the conversation.
    pub session: Option<String>,
    pub commands: Option<Commands>,
    /// The node stopped during a run, and so did not see all that the run did.
    pub lost_a_run: bool,
    outcome: Option<(TaskStatus, Option<RunFault>)>,
    patch: Option<TaskPatch>,
    patch_source: Option<FileSource>,
    /// Why its changes are not known, or gave no patch.
    warning: Option<String>,
    /// For a follow-up: the first task of its thread, and when that one's first run started.
    first_task: Option<RequestId>,
    began: Option<Timestamp>,
    // Only the first task of a thread has these.
    latest_follow_up: Option<RequestId>,
    /// The person has discarded the patch of the thread's latest task.
    is_discarded: bool,
    discarded_at: Option<Timestamp>,
}

/// One entry in a task's thread.
#[derive(Clone)]
pub(crate) struct Remark {
    id: RequestId,
    at: Timestamp,
    pub kind: RemarkKind,
    /// The remark's text, whether or not it was cleared. Of the peer's remarks, an agent gets only
    /// `cleared`.
    pub text: Text,
    pub cleared: Option<StoredClearance<ToAgent>>,
    /// For this computer's own remarks: whether the remark was cleared to leave.
    pub sent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RemarkKind {
    Note,
    Question,
    Reply,
    Summary,
}

/// The task in a request with this direction.
pub(crate) fn task_in(request: &Request, direction: Direction) -> Option<&Task> {
    request.body_as().filter(|_| request.direction == direction)
}

pub(crate) fn patch_of(request: &Request) -> Option<&TaskPatch> {
    request.body_as::<Task>()?.patch.as_ref()
}

/// Whether the worker's question is on the asker's computer, and has no reply yet.
pub(crate) fn needs_input(request: &Request) -> bool {
    request.direction == Direction::Outgoing && request.stage == NEEDS_INPUT
}

/// The worker's latest question, whether or not it has been cleared.
pub(crate) fn open_question(request: &Request) -> Option<&Text> {
    request.body_as::<Task>().filter(|_| needs_input(request))?.last(RemarkKind::Question)
}

pub(crate) fn has_new_note(request: &Request) -> bool {
    request.body_as::<Task>().is_some_and(|task| task.has_new_note)
}

pub(crate) fn mark_notes_read(tx: &mut Transaction, id: RequestId) {
    update_task(tx, id, |task| task.has_new_note = false);
}

pub(crate) fn update_task(tx: &mut Transaction, id: RequestId, change: impl FnOnce(&mut Task)) {
    lifecycle::update_body(tx, id, change);
}

/// Adds a question, a reply or a summary to the thread.
fn add_remark(tx: &mut Transaction, id: RequestId, kind: RemarkKind, text: Text) {
    let remark = Remark::new(RequestId::random(), kind, text, tx.now);
    update_task(tx, id, |task| task.thread.push(remark));
}

/// False while the worker's question, or the reply to it, is still on the asker's computer.
fn is_with_the_worker(request: &Request) -> bool {
    !matches!(request.stage, NEEDS_INPUT | Stage::ReplyAwaitingApproval)
}

impl Remark {
    fn new(id: RequestId, kind: RemarkKind, text: Text, at: Timestamp) -> Self {
        Self { id, at, kind, text, cleared: None, sent: false }
    }
}

impl Task {
    /// Names the folder under `runs/` that the task with this id works in.
    pub fn conversation(&self, id: RequestId) -> RequestId {
        self.first_task.unwrap_or(id)
    }

    /// Whether the worker offers the patch by itself, because the task's card said so.
    fn sends_patch(&self) -> bool {
        self.patch.is_some() && self.approval().is_some_and(TaskApproval::covers_patch)
    }

    /// The person's touch on this computer, which covers the rest of the task.
    fn approval(&self) -> Option<TaskApproval> {
        let received = self.approved.as_ref().and_then(|(task, _)| TaskApproval::of_received(task));
        self.approval_to_send.or(received)
    }

    fn last(&self, kind: RemarkKind) -> Option<&Text> {
        self.thread.iter().rfind(|remark| remark.kind == kind).map(|remark| &remark.text)
    }

    /// The remark that the request's stage is about. Notes do not affect the stage.
    fn current_remark(&mut self) -> Option<&mut Remark> {
        self.thread.iter_mut().rfind(|remark| remark.kind != RemarkKind::Note)
    }

    fn awaits_reply(&self) -> bool {
        self.asked > self.replied
    }
}

impl RequestKind for Task {
    fn kind(&self) -> Kind {
        Kind::Task
    }

    fn opening_message(&self) -> Option<MessageKind> {
        Some(MessageKind::Task)
    }

    fn to_record(&self) -> BodyRecord {
        let task = Some(Box::new(TaskRecord::from(self.clone())));
        BodyRecord { question: self.text.clone(), task, ..BodyRecord::default() }
    }

    fn text(&self) -> Option<&Text> {
        self.text.as_ref()
    }

    fn reply_text(&self) -> Option<&Text> {
        self.last(RemarkKind::Summary)
    }

    fn as_message(&self, request: &Request) -> Option<Message> {
        Some(Message::Task {
            id: request.id,
            text: self.text.clone()?,
            receipt_format: self.receipt_format,
            details: request.context.details.clone().into(),
        })
    }

    fn borrowed_folder(&self) -> Option<RequestId> {
        self.first_task
    }

    fn has_reply(&self) -> bool {
        self.receipt.is_some()
    }

    fn transitions(&self) -> Transitions {
        transitions::TRANSITIONS
    }

    fn state(&self, stage: Stage) -> RequestState {
        match stage {
            NEEDS_INPUT => RequestState::NeedsInput,
            Stage::Ended(NO_REPLY) => RequestState::Expired,
            _ => stage.default_state(),
        }
    }

    fn notice(&self, request: &Request) -> Option<Message> {
        match (request.direction, request.ending()) {
            // The result has already told the asker.
            (Direction::Incoming, Some(TASK_FAILED)) => None,
            (Direction::Outgoing, Some(NO_REPLY)) => progress::cancel_notice(request),
            _ => progress::default_notice(request),
        }
    }

    /// A task stays with the agent that it was approved for.
    fn wakes_agent(&self, _: &Request, _: &State) -> bool {
        self.location.is_some()
    }

    fn has_unfinished_work(&self, request: &Request) -> bool {
        needs_inspection(request)
    }

    /// A note's text is replaced when it is sent.
    fn replace_sent_text(&mut self, message: &Message) {
        let Some(text) = message.words().filter(|_| !message.is_note()).cloned() else { return };
        if message.is_opening() {
            self.text = Some(text);
        } else if let Some(remark) = self.current_remark() {
            remark.text = text;
        }
    }

    fn ending_after_reply(&self) -> Ending {
        match &self.receipt {
            Some(receipt) if receipt.facts.status != TaskStatus::Done => TASK_FAILED,
            _ => Ending::Done,
        }
    }

    fn ending_when_overdue(&self, request: &Request) -> Option<Ending> {
        (request.stage == NEEDS_INPUT).then_some(NO_REPLY)
    }

    fn is_success(&self) -> bool {
        let work = self.receipt.as_ref().and_then(|receipt| receipt.work.as_ref());
        work.and_then(|work| work.tests.as_ref()).is_none_or(|tests| tests.has_passed())
    }

    fn announces_end(&self, request: &Request) -> bool {
        request.direction == Direction::Outgoing || request.ending() != Some(TASK_FAILED)
    }

    fn noun(&self) -> &'static str {
        "task"
    }

    fn reply_noun(&self) -> &'static str {
        if self.receipt.is_some() {
            "result"
        } else if self.awaits_reply() {
            "question"
        } else if self.asked == 0 {
            "task"
        } else {
            "reply"
        }
    }

    fn sentence(&self, request: &Request, situation: Situation) -> Option<String> {
        wording::sentence(self, request, situation)
    }

    fn after_approval(
        &self,
        request: &Request,
        situation: Situation,
        message: &Message,
    ) -> Option<String> {
        wording::after_approval(self, request, situation.state, message)
    }

    fn after_approval_to_send(
        &self,
        request: &Request,
        situation: Situation,
        message: &Message,
    ) -> Option<String> {
        let noun = if message.is_note() { "note" } else { self.reply_noun() };
        Some(format!("The {noun} {}.", situation.on_its_way(request)))
    }

    fn show_agent(
        &self,
        request: &Request,
        state: &State,
        cleared: Option<&Cleared<ToAgent>>,
        content: &mut AgentContent,
    ) {
        view::show_agent(self, request, state, cleared, content);
    }

    fn is_about_to_advance(&self, request: &Request, situation: Situation) -> bool {
        let state = situation.state;
        (request.stage == CONCLUDING && test_command(state, request).is_none())
            || (situation.is_online(request.peer)
                && patch_delivery::is_about_to_arrive(state, request, self))
    }

    fn show_on_card(&self, request: &Request, _: &State, card: &Card, view: &mut CardDetails) {
        if card.subject.kind() == CardKind::Task {
            view.continues_copy = self.first_task.is_some();
            view.asker_is_outdated = self.receipt_format.is_first();
        } else if request.stage == Stage::ReplyAwaitingApproval {
            view.tests =
                self.receipt.as_ref().and_then(|receipt| receipt.work.as_ref()?.tests.clone());
        }
    }

    fn show_in_history(&self, _: &Request, state: &State, details: &mut HistoryDetails) {
        view::show_in_history(self, state, details);
    }

    fn searchable_texts(&self) -> Vec<&str> {
        let thread = self.thread.iter().map(|remark| &remark.text);
        self.text.iter().chain(thread).map(Text::as_str).collect()
    }
}
