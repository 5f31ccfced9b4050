//! The record of one request, and the steps that all kinds share.

use drawbridge_checkpoint::{StoredClearance, TaskPatch, ToAgent};
use drawbridge_model::wire::{Message, Progress};
use drawbridge_model::{
    Name, PublicKey, RequestId, RequestState, RunFault, Sources, Text, Timestamp, TransferFault,
};
use drawbridge_screen::Flag;
use drawbridge_store::{AuditEvent, Row};
use serde::{Deserialize, Serialize};

use super::Exchange;
use super::brain::Found;
use super::task::Task;
use super::transfer::Transfer;
use super::waking::Run;

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub kind: Kind,
    pub direction: Direction,
    pub peer: PublicKey,
    /// Kept here so that History outlives the pairing.
    pub peer_name: Name,
    pub stage: Stage,
    pub created: Timestamp,
    pub updated: Timestamp,
    /// What was said, cleared or not. The page shows it; an agent gets only `for_agent`.
    pub question: Option<Text>,
    pub answer: Option<Answer>,
    pub flags: Vec<Flag>,
    pub for_agent: Option<StoredClearance<ToAgent>>,
    /// This computer's request, answer or offer has been in the outbox, so the peer may have it.
    pub offered: bool,
    /// The peer's text was cleared for the agent, which may have read it.
    pub handed_over: bool,
    /// This computer's request is over or needs input, or an offer has arrived, and its agent has not
    /// heard.
    pub unread: bool,
    /// The person sent this computer's question or answer with its secrets removed.
    #[serde(default)]
    pub secrets_removed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transfer: Option<Box<Transfer>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Box<Task>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<Box<TaskPatch>>,
    /// The task that a question is about, or that a patch came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<RequestId>,
    /// See [`Message::Question`]. A touch sets it back.
    #[serde(default)]
    pub forwards: u8,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<Run>,
    /// What a search of a brain gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
    /// By the person who denied it, here or there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denial_note: Option<Text>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub text: Text,
    pub sources: Sources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Question,
    /// A request for a file or folder.
    File,
    /// A file or folder that nobody asked for.
    Offer,
    Listing,
    Task,
    /// A search of a brain.
    Brain,
    /// Applying what a task changed. The peer has no part in it.
    Patch,
    Pairing,
    Unpairing,
    /// A change of this computer's relay, so its `peer` is this computer.
    Relay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Incoming,
    Outgoing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The request itself is a card here.
    Held,
    /// This computer's request, reply or join is waiting to reach the peer.
    Queued,
    WithTheirPerson,
    WithTheirAgent,
    /// The peer has woken its agent, or that has reported progress.
    TheyWork,
    /// It is having the second check.
    Checking,
    InInbox,
    /// It is for a woken agent, which may still have to wait for its turn.
    WithRun,
    /// A task's question is with the asker's agent.
    NeedsInput,
    /// A task's changes are being read for its receipt.
    Concluding,
    Applying,
    /// The answer, or anything inside a task, going or coming, is a card here.
    AnswerHeld,
    /// Files or a listing are being read here.
    Preparing,
    /// The same there, or the results of a search are on their way.
    TheyPrepare,
    /// The names of what the peer offers are being fetched.
    Naming,
    Moving,
    Over(Ending),
}

/// "Here" is this computer and "there" is the peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    Done,
    DeniedHere,
    DeniedThere,
    /// A rule here is Never.
    Forbidden,
    /// Its folder is no longer shared.
    Unshared,
    /// A file request was answered in words.
    NoFile,
    Failed(TransferFault),
    FailedThere(TransferFault),
    /// The woken agent, here or there, gave no answer.
    RunFailed(RunFault),
    /// The receipt says so.
    TaskFailed,
    BadReceipt,
    /// Nobody replied to a task's question.
    NoReply,
    ExpiredHere,
    ExpiredThere,
    Undelivered,
    CancelledHere,
    CancelledThere,
    UnpairedHere,
    UnpairedThere,
    RefusedThere,
    /// The peer has forgotten it.
    LostThere,
    Unsupported,
    InviteExpired,
    InviteUsed,
    InviteUnknown,
}

impl Row for Request {
    type Key = RequestId;
    const TABLE: &str = "requests";

    fn key(&self) -> RequestId {
        self.id
    }
}

impl Request {
    pub fn state(&self) -> RequestState {
        use Ending::*;
        match self.stage {
            Stage::Held | Stage::AnswerHeld => RequestState::WaitingForYou,
            Stage::Queued => RequestState::Queued,
            Stage::WithTheirPerson => RequestState::WaitingForThem,
            Stage::WithTheirAgent | Stage::InInbox => RequestState::Delivered,
            Stage::Preparing | Stage::TheyPrepare | Stage::Naming | Stage::Moving => {
                RequestState::Working
            }
            Stage::TheyWork | Stage::Checking | Stage::WithRun => RequestState::Working,
            Stage::Concluding | Stage::Applying => RequestState::Working,
            Stage::NeedsInput => RequestState::NeedsInput,
            Stage::Over(Done) => RequestState::Done,
            Stage::Over(DeniedHere | DeniedThere | Forbidden | Unshared) => RequestState::Denied,
            Stage::Over(ExpiredHere | ExpiredThere | Undelivered | InviteExpired | NoReply) => {
                RequestState::Expired
            }
            Stage::Over(CancelledHere | CancelledThere | UnpairedHere | UnpairedThere) => {
                RequestState::Cancelled
            }
            Stage::Over(RefusedThere | LostThere | Unsupported | InviteUsed | InviteUnknown)
            | Stage::Over(NoFile | Failed(_) | FailedThere(_))
            | Stage::Over(RunFailed(_) | TaskFailed | BadReceipt) => RequestState::Failed,
        }
    }

    pub fn is_open(&self) -> bool {
        !self.state().is_final()
    }

    pub fn is(&self, kind: Kind, direction: Direction, peer: PublicKey) -> bool {
        (self.kind, self.direction, self.peer) == (kind, direction, peer)
    }

    /// It sends no message over a link.
    pub fn is_local(&self) -> bool {
        matches!(self.kind, Kind::Pairing | Kind::Unpairing | Kind::Relay | Kind::Patch)
    }

    pub fn has_reply(&self) -> bool {
        let has_result = self.task.as_ref().is_some_and(|task| task.receipt.is_some());
        self.answer.is_some() || self.given().is_some() || self.found.is_some() || has_result
    }

    /// What the peer may know about its request or offer. A rule and a person's denial look alike.
    pub fn progress(&self) -> Option<Progress> {
        match self.state() {
            RequestState::WaitingForYou => Some(Progress::Waiting),
            // Its card is a moment away.
            RequestState::Working if (self.kind, self.stage) == (Kind::Offer, Stage::Naming) => {
                Some(Progress::Waiting)
            }
            RequestState::Working if self.is_read_before_its_card() => Some(Progress::Waiting),
            RequestState::Working => Some(Progress::Working),
            RequestState::Queued if self.given().is_some() || self.found.is_some() => {
                Some(Progress::Working)
            }
            RequestState::Delivered | RequestState::Queued => Some(Progress::Delivered),
            RequestState::Denied => Some(Progress::Denied),
            RequestState::Expired => Some(Progress::Expired),
            RequestState::Failed if self.run_fault().is_some() => Some(Progress::Failed),
            // A transfer's failure has a message of its own, which names the cause.
            RequestState::Failed => (!self.moves_files()).then_some(Progress::Failed),
            RequestState::WaitingForThem
            | RequestState::NeedsInput
            | RequestState::Done
            | RequestState::Cancelled => None,
        }
    }

    pub fn progress_notice(&self) -> Option<Message> {
        let (id, fault) = (self.id, self.run_fault());
        self.progress().map(|state| Message::Progress { id, state, fault, note: None })
    }

    fn run_fault(&self) -> Option<RunFault> {
        match self.stage {
            Stage::Over(Ending::RunFailed(fault)) => Some(fault),
            _ => None,
        }
    }

    /// What the peer must be told now that the request has reached its present stage.
    fn notice(&self) -> Option<Message> {
        use Ending::*;
        let id = self.id;
        match (self.direction, self.stage) {
            (_, Stage::Over(LostThere)) => None,
            _ if self.is_local() => None,
            _ if self.moves_files() => self.transfer_notice(),
            // The answer or result itself is on its way, or has arrived.
            (Direction::Incoming, Stage::Queued | Stage::Over(TaskFailed)) => None,
            (Direction::Incoming, _) => self.progress_notice(),
            (
                Direction::Outgoing,
                Stage::Over(
                    DeniedHere | Forbidden | ExpiredHere | Undelivered | CancelledHere | NoReply,
                ),
            ) if self.offered && !self.has_reply() => Some(Message::Cancel { id }),
            _ => None,
        }
    }
}

impl Exchange {
    /// Records a new request, held until the caller moves it on.
    pub(super) fn open_request(
        &mut self,
        id: RequestId,
        (kind, direction): (Kind, Direction),
        peer: PublicKey,
        question: Option<Text>,
    ) {
        self.checkpoint.forget_granted(peer, id);
        self.requests.insert(Request {
            id,
            kind,
            direction,
            peer,
            peer_name: self.checkpoint.name_of(peer),
            stage: Stage::Held,
            created: self.now,
            updated: self.now,
            question,
            answer: None,
            flags: Vec::new(),
            for_agent: None,
            offered: false,
            handed_over: false,
            unread: false,
            secrets_removed: false,
            transfer: None,
            task: (kind == Kind::Task).then(Box::default),
            patch: None,
            about: None,
            forwards: 0,
            runs: Vec::new(),
            found: None,
            denial_note: None,
        });
    }

    pub(super) fn amend(&mut self, id: RequestId, change: impl FnOnce(&mut Request)) {
        self.requests.get_mut(id).map(change);
    }

    /// Moves an open request on. What it had in the outbox is out of date, so that is replaced by
    /// news for the peer.
    pub(super) fn advance(&mut self, id: RequestId, stage: Stage) {
        if !self.requests.get(id).is_some_and(Request::is_open) {
            return;
        }
        let time = if stage == Stage::InInbox { self.next_inbox_time() } else { self.now };
        let Some(request) = self.requests.get_mut(id) else { return };
        let was_being_read = request.is_read_before_its_card();
        (request.stage, request.updated) = (stage, time);
        let (peer, notice) = (request.peer, request.notice());
        // The peer knows that it waits. Saying so again would tell it when the reading ended.
        if was_being_read && request.state() == RequestState::WaitingForYou {
            return;
        }
        self.outbox.remove_about(id);
        if !matches!(stage, Stage::InInbox) {
            self.leases.release(id);
        }
        if let Some(notice) = notice {
            self.send_notice(peer, notice);
        }
    }

    /// Ends a request, unless it is over already.
    pub(super) fn end(&mut self, id: RequestId, ending: Ending) {
        if !self.requests.get(id).is_some_and(Request::is_open) {
            return;
        }
        self.checkpoint.withdraw(id);
        self.drop_notes(id);
        self.advance(id, Stage::Over(ending));
        let Some(request) = self.requests.get_mut(id) else { return };
        request.transfer.iter_mut().for_each(|transfer| transfer.close());
        // A question that nobody can reply to any more is no result.
        request.for_agent.take_if(|it| matches!(it.item().message, Message::TaskQuestion { .. }));
        match request.direction {
            Direction::Incoming if request.landed().is_some() => request.unread = true,
            Direction::Incoming => request.for_agent = None,
            Direction::Outgoing => {
                request.unread = !matches!(request.kind, Kind::Unpairing | Kind::Relay);
            }
        }
        self.checkpoint
            .log(AuditEvent::new("ended").peer(&request.peer_name).id(id).detail(ending));
        if request.kind != Kind::Question {
            let request = request.clone();
            self.announce_end(&request);
        }
    }
}
