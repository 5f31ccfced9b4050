//! The stages and endings that all kinds of request share.

use drawbridge_model::{RequestState, RunFault};
use serde::{Deserialize, Serialize};

use crate::requests::{KindEnding, KindStage};

/// Where a request stands. The names in the `serde` attributes are those in the vault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    /// The request itself is a card on this computer.
    #[serde(rename = "held")]
    AwaitingApproval,
    /// A later message of the request, in either direction, is a card on this computer.
    #[serde(rename = "answer_held")]
    ReplyAwaitingApproval,
    #[serde(rename = "checking")]
    InSecondCheck,
    /// The request becomes a card once the names of its attachments have arrived.
    AwaitingAttachmentNames,
    /// The request is cleared, and reaches the agent once its attachments have been saved.
    FetchingAttachments,
    /// The request waits for the person's own agent.
    InInbox,
    /// A woken agent works on the request, or will when the request's turn comes.
    #[serde(rename = "with_run")]
    AssignedToRun,

    /// This computer's message is waiting to reach the peer.
    Queued,
    #[serde(rename = "with_their_person")]
    AwaitingPeerApproval,
    #[serde(rename = "with_their_agent")]
    InPeerInbox,
    /// The peer has woken its agent, or that agent has reported progress.
    #[serde(rename = "they_work")]
    PeerAgentWorking,
    /// The peer's node is putting the reply together, with no agent.
    #[serde(rename = "they_prepare")]
    PeerPreparingReply,

    #[serde(rename = "over")]
    Ended(Ending),
    #[serde(untagged)]
    OfKind(KindStage),
}

/// How a request ended. "Here" is this computer and "there" is the peer. The audit log uses these
/// names too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Ending {
    Done,
    DeniedHere,
    DeniedThere,
    /// A rule on this computer is Never.
    Forbidden,
    /// The woken agent, on either computer, gave no answer.
    RunFailed(RunFault),
    ExpiredHere,
    ExpiredThere,
    Undelivered,
    CancelledHere,
    CancelledThere,
    UnpairedHere,
    UnpairedThere,
    RefusedThere,
    /// The peer has forgotten the request.
    LostThere,
    Unsupported,
    /// The peer's node would have misread the request, so it was not sent.
    TooOldThere,
    AttachmentLost,
    #[serde(untagged)]
    #[strum(transparent)]
    OfKind(KindEnding),
}

impl Stage {
    pub fn is_card(self) -> bool {
        matches!(self, Self::AwaitingApproval | Self::ReplyAwaitingApproval)
    }

    /// The state that agents and the page see. Unless the kind says otherwise, its own stages count
    /// as working and its own endings as failures.
    pub fn default_state(self) -> RequestState {
        match self {
            Self::AwaitingApproval
            | Self::ReplyAwaitingApproval
            | Self::AwaitingAttachmentNames => RequestState::WaitingForYou,
            Self::Queued => RequestState::Queued,
            Self::AwaitingPeerApproval => RequestState::WaitingForThem,
            Self::InInbox | Self::InPeerInbox => RequestState::Delivered,
            Self::InSecondCheck
            | Self::FetchingAttachments
            | Self::AssignedToRun
            | Self::PeerAgentWorking
            | Self::PeerPreparingReply
            | Self::OfKind(_) => RequestState::Working,
            Self::Ended(ending) => ending.default_state(),
        }
    }
}

impl Ending {
    fn default_state(self) -> RequestState {
        match self {
            Self::Done => RequestState::Done,
            Self::DeniedHere | Self::DeniedThere | Self::Forbidden => RequestState::Denied,
            Self::ExpiredHere | Self::ExpiredThere | Self::Undelivered => RequestState::Expired,
            Self::CancelledHere
            | Self::CancelledThere
            | Self::UnpairedHere
            | Self::UnpairedThere => RequestState::Cancelled,
            Self::RunFailed(_)
            | Self::RefusedThere
            | Self::LostThere
            | Self::Unsupported
            | Self::TooOldThere
            | Self::AttachmentLost
            | Self::OfKind(_) => RequestState::Failed,
        }
    }
}
