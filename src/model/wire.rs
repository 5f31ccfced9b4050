//! What two nodes say to each other inside a pipe, as JSON. `docs/protocol.md` describes it.
//!
//! Unknown kinds and fields are ignored, except in a signed receipt, so newer nodes can add to it.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{
    Bytes, DecisionId, Digest, Listing, ManifestSummary, Name, RecordedDecision, RelayAddress,
    RelayChoice, RequestId, RunFault, SkipCounts, Sources, TaskReceipt, Text, TransferFault,
};

/// Random for each run of a node. A new one shows that an earlier pipe to it is dead.
pub type BootId = Bytes<8>;

/// The dialler's first frame after both sides have proved their keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    #[serde(flatten)]
    pub presence: Presence,
    pub intent: Intent,
}

/// What a node says about itself, in a hello and in a welcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Presence {
    pub boot: BootId,
    pub addresses: Vec<SocketAddr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tcp_port: Option<u16>,
    #[serde(flatten)]
    pub relaying: RelayUse,
    /// It sends [`Frame::Beat`] to a node that says the same.
    #[serde(default)]
    pub beats: bool,
}

/// Where a node listens besides, or instead of, its own addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RelayUse {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relay: Option<RelayAddress>,
    pub hides: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Intent {
    /// A paired computer opens its control pipe.
    Link,
    /// `proof` shows that the dialler holds an invite, and is good for this handshake only.
    Join { proof: Digest, name: Name },
    /// A paired computer fetches what it was offered: the entries, or the content `from` a byte on.
    Fetch { id: RequestId, from: Option<u64> },
    /// Answers [`Frame::CallBack`]. The listener now says hello, as if it had dialled.
    CallBack,
    #[serde(other)]
    Unknown,
}

/// The answer to a [`Hello`]. `Waiting` is followed by another; a refusal ends the pipe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Admission {
    Welcome(Presence),
    /// What was asked for with [`Intent::Fetch`] follows.
    Serving,
    Waiting,
    NotPaired,
    Declined,
    InviteExpired,
    InviteUsed,
    InviteUnknown,
    #[serde(other)]
    Unsupported,
}

/// All that the receiver says on a transfer's pipe. Both count bytes from the start of the content.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Credit {
    pub written: u64,
    /// The sender goes no further.
    pub until: u64,
}

/// One unit on a control pipe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Frame {
    Message {
        number: u64,
        message: Message,
    },
    Ack {
        number: u64,
        receipt: AckStatus,
    },
    Unpaired,
    /// A sign of life.
    Beat,
    /// Asks for one.
    Ping,
    /// The sender's person has changed its relay.
    Relaying(RelayUse),
    /// Once on each link: the requests that the sender has open, and that the receiver has had.
    StillOpen {
        ids: Vec<RequestId>,
    },
    /// The reply: those of them that the sender neither has open nor has anything left to say about.
    Lost {
        ids: Vec<RequestId>,
    },
    /// The sender has seen two nodes with the receiver's key running at once.
    DuplicateKey,
    /// Asks the side that dialled through a relay for one more pipe, since it may have no relay at
    /// which it can be dialled itself.
    CallBack {
        tcp: bool,
    },
    #[serde(other)]
    Unknown,
}

/// Waits in the sender's outbox until it is acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Message {
    Question {
        id: RequestId,
        text: Text,
        /// An earlier task of the same asker.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        about: Option<RequestId>,
        /// How many agents in a row have asked on reading a question, with no touch between.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        forwards: Option<u8>,
    },
    Answer {
        id: RequestId,
        text: Text,
        sources: Sources,
    },
    Progress {
        id: RequestId,
        state: Progress,
        /// Why a woken agent gave no answer.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fault: Option<RunFault>,
        /// What the person wrote with a denial.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<Text>,
    },
    Cancel {
        id: RequestId,
    },
    FileRequest {
        id: RequestId,
        path: Text,
        reason: Option<Text>,
    },
    /// The reply to a file request.
    Files {
        id: RequestId,
        summary: ManifestSummary,
        note: Option<Text>,
        /// How many of a folder's entries were skipped.
        #[serde(default)]
        left_out: usize,
        #[serde(default, skip_serializing_if = "SkipCounts::is_empty")]
        left_out_why: SkipCounts,
    },
    /// Files that nobody asked for.
    Offer {
        id: RequestId,
        summary: ManifestSummary,
        note: Option<Text>,
        /// How many of a folder's entries were skipped.
        #[serde(default)]
        left_out: usize,
        #[serde(default, skip_serializing_if = "SkipCounts::is_empty")]
        left_out_why: SkipCounts,
    },
    /// From either end of a transfer.
    Ended {
        id: RequestId,
        outcome: TransferOutcome,
    },
    ListRequest {
        id: RequestId,
        path: Option<Text>,
        pattern: Option<Text>,
        #[serde(default, skip_serializing_if = "super::files::is_zero")]
        offset: usize,
    },
    Listing {
        id: RequestId,
        listing: Listing,
    },
    /// The largest file that the sender of this message sends or takes.
    Limit {
        id: RequestId,
        largest_file: u64,
    },
    Task {
        id: RequestId,
        text: Text,
    },
    TaskNote {
        id: RequestId,
        /// Its own id, by which a repeat is known.
        note: RequestId,
        text: Text,
    },
    /// The worker's `turn`-th question, counted from 1.
    TaskQuestion {
        id: RequestId,
        turn: u32,
        text: Text,
    },
    TaskReply {
        id: RequestId,
        turn: u32,
        text: Text,
    },
    TaskResult {
        id: RequestId,
        /// There is none if the run failed.
        summary: Option<Text>,
        receipt: Box<TaskReceipt>,
    },
    BrainSearch {
        id: RequestId,
        query: Text,
    },
    BrainResults {
        id: RequestId,
        decisions: Vec<RecordedDecision>,
    },
    BrainPage(BrainPage),
    /// Withdraws the whole copy.
    BrainWithdrawn {
        id: RequestId,
    },
    #[serde(other)]
    Unknown,
}

/// The next changes to the copy of the sender's brain. Only one is on its way at a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrainPage {
    /// The copy's. A page for a copy that the receiver does not have is refused, unless it is the first.
    pub id: RequestId,
    /// It replaces any earlier copy.
    pub first: bool,
    pub removed: Vec<DecisionId>,
    pub decisions: Vec<RecordedDecision>,
    /// With this page, the copy is up to date.
    pub complete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TransferOutcome {
    Received,
    Cancelled,
    Failed {
        fault: TransferFault,
    },
    #[serde(other)]
    Unknown,
}

/// What the asker is told about its request. There is no free text, so it needs no clearing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Waiting,
    /// Files are being looked for or read, or an agent was woken.
    Working,
    Delivered,
    Denied,
    Expired,
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum AckStatus {
    /// On disk. For a request, `state` says where it stands.
    Stored {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        state: Option<Progress>,
    },
    /// Not stored: send nothing for `seconds`, then send it again.
    Later { seconds: u32 },
    /// Not stored: too many requests are waiting. Other kinds of message may still be sent.
    Busy,
    /// Never to be sent again.
    Refused,
    #[serde(other)]
    Unsupported,
}

impl Presence {
    /// For a pipe that is not a link.
    pub fn bare(boot: BootId) -> Self {
        let (addresses, relaying) = Default::default();
        Self { boot, addresses, tcp_port: None, relaying, beats: false }
    }
}

impl RelayUse {
    pub fn of(choice: Option<&RelayChoice>) -> Self {
        let hides = RelayChoice::hiding(choice).is_some();
        Self { relay: choice.map(|choice| choice.address.clone()), hides }
    }
}

impl AckStatus {
    pub const STORED: Self = Self::Stored { state: None };
}
