//! File requests, offers and listings. Either computer can be the sender, whichever asked.

mod file_names;
mod limit;
mod meter;
mod receiving;
mod reply_check;
mod sending;
mod wording;
mod work;

use drawbridge_checkpoint::{StoredClearance, ToPeer};
use drawbridge_files::{FilesOverview, FolderChoices, SavedFiles};
use drawbridge_model::wire::{AckStatus, Message, TransferOutcome};
use drawbridge_model::{FileSource, ManifestSummary, PublicKey, RequestId, Text};
pub use limit::{LargestFile, PeerLimit};
pub use meter::{Meters, TransferProgress};
use serde::{Deserialize, Serialize};
pub use work::{Finished, Order, Target, Work, WorkId, Works};

use super::Exchange;
use super::request::{Direction, Ending, Kind, Request, Stage};

/// What a request about files has beside the rest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Transfer {
    /// The request, unless it began as an offer.
    pub asked: Option<Message>,
    /// The offer, files or listing, cleared or not.
    pub given: Option<Message>,
    pub overview: Option<FilesOverview>,
    /// On the sender, once it is known what is meant.
    pub selection: Option<Selection>,
    /// The sender's leave to serve the content.
    pub cleared: Option<StoredClearance<ToPeer>>,
    pub landed: Option<SavedFiles>,
    /// The peer's request takes a touch however it turns out, so until then the peer is told only
    /// that it waits. How long the reading takes would tell it the size.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_touch: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Selection {
    pub source: FileSource,
    pub by: Picker,
    pub note: Option<Text>,
    /// Set once the person has changed them on the card.
    pub choices: Option<FolderChoices>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Picker {
    Peer,
    Agent,
    /// A woken agent.
    Run,
    Person,
}

impl Picker {
    pub fn is_agent(self) -> bool {
        matches!(self, Self::Agent | Self::Run)
    }
}

impl Request {
    pub fn moves_files(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Offer)
    }

    pub fn sends_files(&self) -> bool {
        matches!(
            (self.kind, self.direction),
            (Kind::File, Direction::Incoming) | (Kind::Offer, Direction::Outgoing)
        )
    }

    /// A peer's request that names nothing that can be sent, and has no answer yet.
    pub fn awaits_pick(&self) -> bool {
        (self.kind, self.direction) == (Kind::File, Direction::Incoming)
            && (matches!(self.stage, Stage::Held | Stage::InInbox | Stage::WithRun)
                || self.is_unsendable())
    }

    /// What it names cannot be sent, and a card asks whether the peer may know that.
    pub fn is_unsendable(&self) -> bool {
        self.sends_files() && self.stage == Stage::AnswerHeld && !self.has_reply()
    }

    pub fn is_read_before_its_card(&self) -> bool {
        self.stage == Stage::Preparing
            && self.transfer.as_ref().is_some_and(|transfer| transfer.awaits_touch)
    }

    pub fn asked(&self) -> Option<&Message> {
        self.transfer.as_ref()?.asked.as_ref()
    }

    pub fn given(&self) -> Option<&Message> {
        self.transfer.as_ref()?.given.as_ref()
    }

    pub fn overview(&self) -> Option<&FilesOverview> {
        self.transfer.as_ref()?.overview.as_ref()
    }

    pub fn selection(&self) -> Option<&Selection> {
        self.transfer.as_ref()?.selection.as_ref()
    }

    pub fn leave_to_serve(&self) -> Option<&StoredClearance<ToPeer>> {
        self.transfer.as_ref()?.cleared.as_ref()
    }

    pub fn landed(&self) -> Option<&SavedFiles> {
        self.transfer.as_ref()?.landed.as_ref()
    }

    pub fn summary(&self) -> Option<ManifestSummary> {
        match self.given()? {
            Message::Files { summary, .. } | Message::Offer { summary, .. } => Some(*summary),
            _ => None,
        }
    }

    /// Like [`Request::notice`], where both ends have news for the other.
    pub(super) fn transfer_notice(&self) -> Option<Message> {
        use Ending::*;
        let (id, outgoing) = (self.id, self.direction == Direction::Outgoing);
        let ended = |outcome| Some(Message::Ended { id, outcome });
        let progress = self.progress_notice();
        match self.stage {
            _ if outgoing && !self.offered => None,
            Stage::Over(Done) if !self.sends_files() => ended(TransferOutcome::Received),
            Stage::Over(Failed(fault)) => ended(TransferOutcome::Failed { fault }),
            Stage::Over(CancelledHere) => ended(TransferOutcome::Cancelled),
            Stage::Over(DeniedHere | Forbidden | Unshared | ExpiredHere | Undelivered) => {
                if outgoing {
                    ended(TransferOutcome::Cancelled)
                } else {
                    progress
                }
            }
            Stage::Over(RunFailed(_)) if !outgoing => progress,
            Stage::Over(_) | Stage::Queued => None,
            // A tighter rule may have recalled files that were on their way.
            Stage::Held | Stage::AnswerHeld if self.sends_files() => progress,
            // Until files are offered it is the sender that has news, and then the receiver.
            _ if self.sends_files() => progress.filter(|_| !self.offered),
            _ => progress.filter(|_| self.given().is_some()),
        }
    }
}

impl Transfer {
    /// History keeps names and sizes, but none of a file's content.
    pub(super) fn close(&mut self) {
        self.cleared = None;
        self.overview.iter_mut().for_each(|overview| overview.preview = None);
    }
}

impl Exchange {
    pub(super) fn amend_transfer(&mut self, id: RequestId, change: impl FnOnce(&mut Transfer)) {
        self.amend(id, |request| change(request.transfer.get_or_insert_default()));
    }

    pub(super) fn receive_ended(
        &mut self,
        peer: PublicKey,
        id: RequestId,
        outcome: TransferOutcome,
    ) -> AckStatus {
        let known = self.requests.get(id).filter(|request| {
            request.peer == peer
                && request.moves_files()
                && (request.offered || request.direction == Direction::Incoming)
        });
        let Some(request) = known else { return AckStatus::STORED };
        let ending = match outcome {
            TransferOutcome::Received if request.sends_files() && request.offered => Ending::Done,
            TransferOutcome::Received => return AckStatus::Refused,
            TransferOutcome::Cancelled => Ending::CancelledThere,
            TransferOutcome::Failed { fault } => Ending::FailedThere(fault),
            TransferOutcome::Unknown => Ending::Unsupported,
        };
        self.end(id, ending);
        AckStatus::STORED
    }

    /// An approval to send does not last for ever, and neither does a partial file.
    pub(super) fn expire_transfers(&mut self) {
        for id in self.requests.keys_where(|request| {
            let active = self.meters.last_movement(request.id).unwrap_or_default();
            (matches!(request.stage, Stage::Naming | Stage::Moving)
                || request.is_recalled()
                || request.leave_to_serve().is_some())
                && self.is_overdue(request.updated.max(active))
        }) {
            self.end(id, Ending::Undelivered);
        }
    }
}
