//! One request: the header that all kinds share, and its body.

use std::any::Any;

use drawbridge_checkpoint::{StoredClearance, ToAgent};
use drawbridge_model::wire::Progress;
use drawbridge_model::{Name, PublicKey, RequestId, RequestState, Text, Timestamp};
use drawbridge_screen::Flag;
use drawbridge_store::Row;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record::RequestRecord;
use crate::requests::context::Context;
use crate::requests::kind::RequestKind;
use crate::requests::stage::{Ending, Stage};
use crate::requests::{Body, Kind};
use crate::runs::Run;

#[derive(Clone, Serialize)]
#[serde(into = "RequestRecord")]
pub(crate) struct Request {
    pub id: RequestId,
    pub direction: Direction,
    pub peer: PublicKey,
    /// The peer's name is kept here so that History still has it after unpairing.
    pub peer_name: Name,
    pub stage: Stage,
    pub created: Timestamp,
    pub updated: Timestamp,
    pub flags: Vec<Flag>,
    /// The peer's latest message, once it is cleared. The body holds text that may not have been
    /// cleared, so only the page shows that.
    pub for_agent: Option<StoredClearance<ToAgent>>,
    /// A message with this computer's text has been in the outbox, so the peer may have it.
    pub was_sent: bool,
    /// The peer's text was cleared for the agent, which may have read it.
    pub reached_agent: bool,
    /// There is an outcome or a question that the agent has not fetched yet.
    pub unread: bool,
    /// The person sent this computer's text with its secrets removed.
    pub secrets_removed: bool,
    /// The runs in which an agent was woken for the request.
    pub runs: Vec<Run>,
    /// The note from the person who denied the request, on either computer.
    pub denial_note: Option<Text>,
    pub context: Context,
    pub body: Body,
}

/// Whether the peer made the request, or this computer did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Incoming,
    Outgoing,
}

impl Request {
    pub fn body(&self) -> &dyn RequestKind {
        self.body.get()
    }

    /// The body, if it is of this kind.
    pub fn body_as<K: RequestKind>(&self) -> Option<&K> {
        (self.body.get() as &dyn Any).downcast_ref()
    }

    pub fn body_as_mut<K: RequestKind>(&mut self) -> Option<&mut K> {
        (self.body.get_mut() as &mut dyn Any).downcast_mut()
    }

    pub fn kind(&self) -> Kind {
        self.body().kind()
    }

    pub fn is(&self, kind: Kind, direction: Direction, peer: PublicKey) -> bool {
        self.kind() == kind && self.direction == direction && self.peer == peer
    }

    pub fn state(&self) -> RequestState {
        self.body().state(self.stage)
    }

    pub fn ending(&self) -> Option<Ending> {
        match self.stage {
            Stage::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.ending().is_none()
    }

    /// Whether the request ended before its reply reached the asker.
    pub fn was_stopped(&self) -> bool {
        let completions = [Ending::Done, self.body().ending_after_reply()];
        self.ending().is_some_and(|ending| !completions.contains(&ending))
    }

    /// Whether the request stays on this computer, so that nothing about it is sent over a link.
    pub fn is_local(&self) -> bool {
        self.body().opening_message().is_none()
    }

    pub fn has_reply(&self) -> bool {
        self.body().has_reply()
    }

    /// Whether the request is a card, or may become one at any moment.
    pub fn is_before_first_approval(&self) -> bool {
        matches!(
            self.stage,
            Stage::AwaitingApproval | Stage::InSecondCheck | Stage::AwaitingAttachmentNames
        )
    }

    pub fn progress(&self) -> Option<Progress> {
        self.body().progress(self)
    }

    pub fn active_run(&self) -> Option<&Run> {
        self.runs.last().filter(|run| run.ended.is_none())
    }

    /// Whether a run or other work on the request is unfinished. Such a request stays in memory
    /// even after it has ended.
    pub fn is_being_worked_on(&self) -> bool {
        self.active_run().is_some() || self.body().has_unfinished_work(self)
    }

    pub fn default_ending_when_denied(&self) -> Ending {
        if self.stage.is_card() || self.direction == Direction::Incoming {
            Ending::DeniedHere
        } else {
            Ending::CancelledHere
        }
    }
}

impl Row for Request {
    type Key = RequestId;
    const TABLE: &str = "requests";

    fn key(&self) -> RequestId {
        self.id
    }
}
