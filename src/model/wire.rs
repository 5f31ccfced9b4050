//! What two nodes say to each other inside a pipe, as JSON. `docs/protocol.md` describes it.
//!
//! Every enum has an `Unknown` arm and unknown fields are ignored, so newer nodes can add to it.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::limits::{MAX_ENTRIES, MAX_NOTE_BYTES, MAX_PATH_BYTES};
use super::{
    Bytes, Digest, Fault, Listing, Name, RelayAddress, RelayChoice, RequestId, Sources, Summary,
    Text,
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
    pub relaying: Relaying,
    /// It sends [`Frame::Beat`] to a node that says the same.
    #[serde(default)]
    pub beats: bool,
}

/// Where a node listens besides, or instead of, its own addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Relaying {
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
        receipt: Receipt,
    },
    Unpaired,
    /// A sign of life.
    Beat,
    /// Asks for one.
    Ping,
    /// The sender's person has changed its relay.
    Relaying(Relaying),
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
    },
    Answer {
        id: RequestId,
        text: Text,
        sources: Sources,
    },
    Progress {
        id: RequestId,
        state: Progress,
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
        summary: Summary,
        note: Option<Text>,
        /// How many of a folder's entries were skipped.
        #[serde(default)]
        left_out: usize,
    },
    /// Files that nobody asked for.
    Offer {
        id: RequestId,
        summary: Summary,
        note: Option<Text>,
        /// How many of a folder's entries were skipped.
        #[serde(default)]
        left_out: usize,
    },
    /// From either end of a transfer.
    Ended {
        id: RequestId,
        outcome: Outcome,
    },
    ListRequest {
        id: RequestId,
        path: Option<Text>,
        pattern: Option<Text>,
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
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Outcome {
    Received,
    Cancelled,
    Failed {
        fault: Fault,
    },
    #[serde(other)]
    Unknown,
}

/// What the asker is told about its request. There is no free text, so it needs no clearing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Waiting,
    /// Files are being looked for or read.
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
pub enum Receipt {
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

impl Relaying {
    pub fn of(choice: Option<&RelayChoice>) -> Self {
        let hides = RelayChoice::hiding(choice).is_some();
        Self { relay: choice.map(|choice| choice.address.clone()), hides }
    }
}

impl Receipt {
    pub const STORED: Self = Self::Stored { state: None };
}

impl Message {
    pub fn request(&self) -> Option<RequestId> {
        match self {
            Self::Question { id, .. }
            | Self::Answer { id, .. }
            | Self::Progress { id, .. }
            | Self::Cancel { id }
            | Self::FileRequest { id, .. }
            | Self::Files { id, .. }
            | Self::Offer { id, .. }
            | Self::Ended { id, .. }
            | Self::ListRequest { id, .. }
            | Self::Listing { id, .. }
            | Self::Limit { id, .. } => Some(*id),
            Self::Unknown => None,
        }
    }

    /// Whether it begins a request, and so may find the peer busy.
    pub fn is_opening(&self) -> bool {
        use Message::*;
        matches!(self, Question { .. } | FileRequest { .. } | Offer { .. } | ListRequest { .. })
    }

    /// Closed enums and numbers, which need no clearing.
    pub fn is_notice(&self) -> bool {
        use Message::*;
        matches!(self, Progress { .. } | Cancel { .. } | Ended { .. } | Limit { .. })
    }

    pub fn is_within_limits(&self) -> bool {
        let fits = |text: Option<&Text>, bytes| text.is_none_or(|it| it.is_plain_within(bytes));
        match self {
            Self::Question { text, .. } => text.check().is_ok(),
            Self::Answer { text, sources, .. } => text.check().and(sources.check()).is_ok(),
            Self::FileRequest { path, reason, .. } => {
                fits(Some(path), MAX_PATH_BYTES) && fits(reason.as_ref(), MAX_NOTE_BYTES)
            }
            Self::Files { summary, note, .. } | Self::Offer { summary, note, .. } => {
                (1..=MAX_ENTRIES).contains(&summary.entries) && fits(note.as_ref(), MAX_NOTE_BYTES)
            }
            Self::ListRequest { path, pattern, .. } => {
                fits(path.as_ref(), MAX_PATH_BYTES) && fits(pattern.as_ref(), MAX_PATH_BYTES)
            }
            Self::Listing { listing, .. } => listing.is_within_limits(),
            Self::Progress { .. }
            | Self::Cancel { .. }
            | Self::Ended { .. }
            | Self::Limit { .. }
            | Self::Unknown => true,
        }
    }

    /// All the free text in the message, which is what the screens must see.
    pub fn texts(&self) -> Vec<&str> {
        let texts: Vec<&Text> = match self {
            Self::Question { text, .. } => vec![text],
            Self::Answer { text, sources, .. } => {
                [text].into_iter().chain(sources.iter()).collect()
            }
            Self::FileRequest { path, reason, .. } => [path].into_iter().chain(reason).collect(),
            Self::Files { note, .. } | Self::Offer { note, .. } => note.iter().collect(),
            Self::ListRequest { path, pattern, .. } => path.iter().chain(pattern).collect(),
            Self::Listing { listing, .. } => listing.entries.iter().map(|it| &it.path).collect(),
            Self::Progress { .. }
            | Self::Cancel { .. }
            | Self::Ended { .. }
            | Self::Limit { .. }
            | Self::Unknown => Vec::new(),
        };
        texts.into_iter().map(Text::as_str).collect()
    }

    /// The same question or answer with other [`Self::texts`], if they are within the limits.
    pub fn with_texts(&self, mut texts: impl Iterator<Item = String>) -> Option<Self> {
        let text = texts.next()?.try_into().ok()?;
        match *self {
            Self::Question { id, .. } => Some(Self::Question { id, text }),
            Self::Answer { id, .. } => {
                Some(Self::Answer { id, text, sources: Vec::from_iter(texts).try_into().ok()? })
            }
            _ => None,
        }
    }
}
