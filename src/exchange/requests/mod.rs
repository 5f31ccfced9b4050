//! Requests. Each kind has a folder, which holds its data, stages, transitions, views and wording.
//!
//! This file lists the kinds. `kind.rs` says what a kind provides, and the other files here are the
//! steps that all kinds share. `docs/architecture.md` explains how to add a kind.

pub(crate) mod archive;
pub mod attachments;
pub(crate) mod clearing;
pub mod context;
pub mod files;
pub(crate) mod kind;
pub(crate) mod leases;
pub(crate) mod lifecycle;
pub(crate) mod opening;
pub mod patch;
pub(crate) mod progress;
pub mod question;
pub(crate) mod record;
pub(crate) mod request;
pub mod search;
pub(crate) mod stage;
pub mod task;
pub(crate) mod thread;
pub mod typed_reply;
pub(crate) mod wording;

use drawbridge_checkpoint::TaskPatch;
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Problem, PublicKey, RequestId, Text};
use drawbridge_store::FromVault;
pub use leases::SessionId;
pub use lifecycle::{cancel, mark_seen};
pub use request::Direction;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::requests::files::size_limit;
use crate::requests::kind::RequestKind;
use crate::{Transaction, approvals, brain, pairing, projects, teams};

/// What the page and the tools call a request, or another entry in History.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    #[serde(rename = "brain")]
    Search,
    /// Applying what a task changed. The peer has no part in it.
    Patch,
    Pairing,
    Unpairing,
    /// A change of this computer's relay, which is not a request.
    Relay,
}

/// The part of a request that depends on its kind.
#[derive(Clone)]
pub(crate) enum Body {
    Question(question::Question),
    Transfer(Box<files::Transfer>),
    Task(Box<task::Task>),
    Search(search::Search),
    Patch(Box<patch::PatchRequest>),
    Pairing(pairing::Pairing),
    Unpairing(pairing::Unpairing),
}

/// The stages that only one kind has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum KindStage {
    Transfer(files::TransferStage),
    Task(task::TaskStage),
    Patch(patch::PatchStage),
}

/// The endings that only one kind has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(untagged)]
pub(crate) enum KindEnding {
    #[strum(transparent)]
    Transfer(files::TransferEnding),
    #[strum(transparent)]
    Task(task::TaskEnding),
    #[strum(transparent)]
    Pairing(pairing::InviteEnding),
}

/// The fields of a stored request that hold its body. Each kind uses those that it needs.
#[derive(Default)]
pub(crate) struct BodyRecord {
    pub question: Option<Text>,
    pub answer: Option<question::Answer>,
    pub transfer: Option<Box<files::TransferRecord>>,
    pub task: Option<Box<task::TaskRecord>>,
    pub patch: Option<Box<TaskPatch>>,
    pub about: Option<RequestId>,
    pub forwards: u8,
    pub found: Option<search::SearchResults>,
}

impl Body {
    /// `None` for an entry in History that is not a request.
    pub fn load(
        kind: Kind,
        id: RequestId,
        peer: PublicKey,
        record: BodyRecord,
        proof: &FromVault,
    ) -> Option<Self> {
        Some(match kind {
            Kind::Question => Self::Question(record.into()),
            Kind::File | Kind::Offer | Kind::Listing => {
                Self::Transfer(files::Transfer::load(kind, record, proof).into())
            }
            Kind::Task => Self::Task(task::Task::load(id, peer, record, proof).into()),
            Kind::Search => Self::Search(record.into()),
            Kind::Patch => Self::Patch(Box::new(record.into())),
            Kind::Pairing => Self::Pairing(pairing::Pairing),
            Kind::Unpairing => Self::Unpairing(pairing::Unpairing),
            Kind::Relay => return None,
        })
    }

    pub fn get(&self) -> &dyn RequestKind {
        match self {
            Self::Question(question) => question,
            Self::Transfer(transfer) => &**transfer,
            Self::Task(task) => &**task,
            Self::Search(search) => search,
            Self::Patch(patch) => &**patch,
            Self::Pairing(pairing) => pairing,
            Self::Unpairing(unpairing) => unpairing,
        }
    }

    pub fn get_mut(&mut self) -> &mut dyn RequestKind {
        match self {
            Self::Question(question) => question,
            Self::Transfer(transfer) => &mut **transfer,
            Self::Task(task) => &mut **task,
            Self::Search(search) => search,
            Self::Patch(patch) => &mut **patch,
            Self::Pairing(pairing) => pairing,
            Self::Unpairing(unpairing) => unpairing,
        }
    }
}

/// Passes a paired peer's message to the kind that it belongs to.
pub(crate) fn receive(
    tx: &mut Transaction,
    peer: PublicKey,
    message: Message,
) -> Result<AckStatus, Problem> {
    match message {
        Message::Question { id, text, about, forwards, details } => {
            question::receive(tx, peer, id, text, about, forwards, *details)
        }
        Message::Answer { id, text, sources, checks } => {
            question::receive_answer(tx, peer, id, question::Answer { text, sources, checks })
        }

        Message::FileRequest { id, .. } => {
            files::receive_request(tx, peer, id, Kind::File, message)
        }
        Message::ListRequest { id, .. } => {
            files::receive_request(tx, peer, id, Kind::Listing, message)
        }
        Message::Offer { id, .. } => files::receive_offer(tx, peer, id, message),
        Message::Files { id, .. } => files::receive_reply(tx, peer, id, Kind::File, message),
        Message::Listing { id, .. } => files::receive_reply(tx, peer, id, Kind::Listing, message),
        Message::Ended { id, outcome } => Ok(files::receive_outcome(tx, peer, id, outcome)),
        Message::Limit { largest_file, .. } => Ok(size_limit::receive(tx, peer, largest_file)),

        Message::Projects { id, projects } => Ok(projects::receive(tx, peer, id, projects)),
        Message::Task { id, text, receipt_format, details } => {
            task::receive(tx, peer, id, text, receipt_format, *details)
        }
        Message::TaskNote { id, note, text } => Ok(task::receive_note(tx, peer, id, note, text)),
        Message::TaskQuestion { id, turn, text } => {
            Ok(task::receive_question(tx, peer, id, turn, text))
        }
        Message::TaskReply { id, turn, text } => Ok(task::receive_reply(tx, peer, id, turn, text)),
        Message::TaskResult { id, summary, receipt, patch_follows, changes_left_out } => {
            task::receive_result(tx, peer, id, summary, receipt, patch_follows, changes_left_out)
        }

        Message::BrainSearch { id, query } => search::receive(tx, peer, id, query),
        Message::BrainResults { id, decisions } => search::receive_results(tx, peer, id, decisions),
        Message::BrainPage(page) => Ok(brain::receive_page(tx, peer, page)),
        Message::BrainWithdrawn { .. } => {
            tx.copies.withdraw(peer);
            Ok(AckStatus::STORED)
        }

        Message::Progress { id, state, fault, .. } => {
            let status = progress::receive(tx, peer, id, state, fault);
            approvals::receive_denial_note(tx, peer, id, message);
            Ok(status)
        }
        Message::Cancel { id } => Ok(progress::receive_cancel(tx, peer, id)),
        Message::Roster { roster, locations, wants_reply, .. } => {
            Ok(teams::receive_roster(tx, peer, &roster, locations, wants_reply))
        }
        Message::RosterDigest { team, digest, .. } => {
            Ok(teams::receive_digest(tx, peer, team, digest))
        }
        Message::Unknown => Ok(AckStatus::Unsupported),
    }
}
