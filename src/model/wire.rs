//! What two nodes say to each other inside a pipe, as JSON. `docs/protocol.md` describes it.
//!
//! Unknown kinds and fields are ignored, except in a signed receipt, so newer nodes can add to it.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::mail::MailPosition;
pub use super::message::{Message, MessageKind};
use super::{
    Bytes, DecisionId, Digest, Name, RecordedDecision, RelayAddress, RelayChoice, RequestId,
    TransferFault,
};

/// A random id for each start of a node. A new id shows that an earlier pipe to that node is dead.
pub type BootId = Bytes<8>;

/// The dialer's first frame after both sides have proved their keys.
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
    /// Asks for heartbeats, and is always true on a link. This version sends them regardless and
    /// does not read the field, but version 0.1.0 sends none unless the field is set.
    #[serde(default)]
    pub beats: bool,
    #[serde(default)]
    pub revision: Revision,
}

/// Which additions to the protocol a node knows. A node ignores unknown fields, so a message that
/// depends on one is not sent to an older node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
pub struct Revision(u32);

impl Revision {
    /// This revision adds projects, bases, attachments, follow-ups, teams and daily DHT keys.
    pub const PROJECTS: Self = Self(1);
    pub const CURRENT: Self = Self::PROJECTS;
}

/// Where a node listens besides, or instead of, its own addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RelayUse {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relay: Option<RelayAddress>,
    /// The node can be reached only through its relay.
    pub hides: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Intent {
    /// A paired computer opens its control pipe.
    Link,
    /// `proof` shows that the dialer holds an invite, and is good for this handshake only.
    Join { proof: Digest, name: Name },
    /// A paired computer fetches what it was offered.
    Fetch(Fetch),
    /// Answers [`Frame::CallBack`]. The listener now says hello, as if it had dialed.
    CallBack,
    #[serde(other)]
    Unknown,
}

/// Asks for a transfer's manifest or its content.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Fetch {
    pub id: RequestId,
    /// The byte of the content to start at, or `None` to fetch the manifest.
    pub from: Option<u64>,
    /// The receiver reads compressed records.
    #[serde(default)]
    pub zstd: bool,
    /// The receiver has an earlier version from this sender, and can list what it may reuse.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_earlier: bool,
}

/// The answer to a [`Hello`]. `Waiting` is followed by another; a refusal ends the pipe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Admission {
    Welcome(Presence),
    /// What was asked for with [`Intent::Fetch`] follows.
    Serving,
    /// Like `Serving`, but the content follows only once the receiver has listed what it may reuse.
    Comparing,
    Waiting,
    NotPaired,
    Declined,
    InviteExpired,
    InviteUsed,
    InviteUnknown,
    #[serde(other)]
    Unsupported,
}

/// How the receiver controls the flow on a transfer's pipe.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Credit {
    /// How much of the content is on the receiver's disk.
    pub written: u64,
    /// [`Fetch::from`], plus the total bytes that the sender may put in plain and compressed
    /// records on this pipe.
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
    /// Asks for a [`Frame::Beat`].
    Ping,
    /// The sender's person has changed its relay.
    Relaying(RelayUse),
    /// Sent once on each link: the requests that are open on the sender, and that the receiver is
    /// known to have received.
    StillOpen {
        ids: Vec<RequestId>,
    },
    /// The reply to [`Frame::StillOpen`]: those of its requests that are not open on the sender of
    /// this frame, and have no message in its outbox.
    Lost {
        ids: Vec<RequestId>,
    },
    Mail(MailPosition),
    /// The sender has seen two nodes with the receiver's key running at once.
    DuplicateKey,
    /// The sender's person has paused it, or has resumed it. A link starts as not paused.
    Paused {
        paused: bool,
    },
    /// Asks the side that dialed through a relay for one more pipe, since it may have no relay at
    /// which it can be dialed itself.
    CallBack {
        tcp: bool,
    },
    /// A frame between two computers of one person, about the cards of one of them.
    Approver {
        body: ApproverBody,
    },
    #[serde(other)]
    Unknown,
}

/// The body of a [`Frame::Approver`], which the checkpoint defines. It can contain a card's text,
/// so it cannot be logged.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApproverBody(pub serde_json::Value);

impl std::fmt::Debug for ApproverBody {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("ApproverBody(..)")
    }
}

/// The next changes to the receiver's copy of the sender's brain. Only one page is on its way at a
/// time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrainPage {
    /// Names the copy. A page for a copy that the receiver does not have is refused, unless it is the first.
    pub id: RequestId,
    /// This page replaces any earlier copy.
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
    /// The message is stored on disk. For a request, `state` says where it stands.
    Stored {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        state: Option<Progress>,
    },
    /// The message was not stored. Send nothing for `seconds`, then send it again.
    Later { seconds: u32 },
    /// The message was not stored, because too many requests are waiting. Other kinds of message
    /// may still be sent.
    Busy,
    /// The message must never be sent again.
    Refused,
    #[serde(other)]
    Unsupported,
}

impl Presence {
    /// The presence to send on a pipe that is not a link.
    pub fn bare(boot: BootId) -> Self {
        let (addresses, relaying) = Default::default();
        Self {
            boot,
            addresses,
            tcp_port: None,
            relaying,
            beats: false,
            revision: Revision::default(),
        }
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
