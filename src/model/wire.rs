//! What two nodes say to each other inside a pipe, as JSON. `docs/protocol.md` describes it.
//!
//! Every enum has an `Unknown` arm and unknown fields are ignored, so newer nodes can add to it.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{Bytes, Digest, Name, RequestId, Sources, Text};

/// Random for each run of a node. A new one shows that an earlier pipe to it is dead.
pub type BootId = Bytes<8>;

/// The dialler's first frame after both sides have proved their keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub boot: BootId,
    pub addresses: Vec<SocketAddr>,
    pub intent: Intent,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Intent {
    /// A paired computer opens its control pipe.
    Link,
    /// `proof` shows that the dialler holds an invite, and is good for this handshake only.
    Join { proof: Digest, name: Name },
    #[serde(other)]
    Unknown,
}

/// The answer to a [`Hello`]. `Waiting` is followed by another; all but it and `Welcome` end the pipe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Admission {
    Welcome {
        boot: BootId,
        addresses: Vec<SocketAddr>,
    },
    Waiting,
    NotPaired,
    Declined,
    InviteExpired,
    InviteUsed,
    InviteUnknown,
    #[serde(other)]
    Unsupported,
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
    #[serde(other)]
    Unknown,
}

/// What the asker is told about its request. There is no free text, so it needs no clearing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Waiting,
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
    /// On disk. For a question, `state` says where it stands.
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

impl Message {
    pub fn request(&self) -> Option<RequestId> {
        match self {
            Self::Question { id, .. }
            | Self::Answer { id, .. }
            | Self::Progress { id, .. }
            | Self::Cancel { id } => Some(*id),
            Self::Unknown => None,
        }
    }

    pub fn is_within_limits(&self) -> bool {
        match self {
            Self::Question { text, .. } => text.check().is_ok(),
            Self::Answer { text, sources, .. } => text.check().and(sources.check()).is_ok(),
            Self::Progress { .. } | Self::Cancel { .. } | Self::Unknown => true,
        }
    }

    /// All the free text in the message, which is what the screens must see.
    pub fn texts(&self) -> Vec<&str> {
        match self {
            Self::Question { text, .. } => vec![text.as_str()],
            Self::Answer { text, sources, .. } => {
                [text].into_iter().chain(sources.iter()).map(Text::as_str).collect()
            }
            Self::Progress { .. } | Self::Cancel { .. } | Self::Unknown => Vec::new(),
        }
    }

    /// The same message with other [`Self::texts`], if they are within the limits.
    pub fn with_texts(&self, mut texts: impl Iterator<Item = String>) -> Option<Self> {
        let text = texts.next()?.try_into().ok()?;
        match *self {
            Self::Question { id, .. } => Some(Self::Question { id, text }),
            Self::Answer { id, .. } => {
                Some(Self::Answer { id, text, sources: Vec::from_iter(texts).try_into().ok()? })
            }
            Self::Progress { .. } | Self::Cancel { .. } | Self::Unknown => None,
        }
    }
}
