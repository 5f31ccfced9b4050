//! The form that a request has in the vault: one flat record for all kinds. It must stay readable,
//! so see `docs/storage.md` before changing it.

use drawbridge_checkpoint::{ClearanceRecord, StoredClearance, TaskPatch, ToAgent};
use drawbridge_model::limits::MAX_UNCLEARED_TEXT_BYTES;
use drawbridge_model::{Name, PublicKey, RequestId, Text, Timestamp};
use drawbridge_screen::Flag;
use drawbridge_store::{FromVault, Load};
use serde::{Deserialize, Serialize};

use super::{files, question, search, task};
use crate::relay_change::RelayChange;
use crate::requests::archive::HistoryItem;
use crate::requests::context::Context;
use crate::requests::request::Request;
use crate::requests::stage::Stage;
use crate::requests::{Body, BodyRecord, Direction, Kind};
use crate::runs::Run;

#[derive(Serialize, Deserialize)]
pub(crate) struct RequestRecord {
    id: RequestId,
    kind: Kind,
    direction: Direction,
    peer: PublicKey,
    peer_name: Name,
    stage: Stage,
    created: Timestamp,
    updated: Timestamp,
    question: Option<Text>,
    answer: Option<question::Answer>,
    flags: Vec<Flag>,
    for_agent: Option<ClearanceRecord<ToAgent>>,
    offered: bool,
    handed_over: bool,
    unread: bool,
    #[serde(default)]
    secrets_removed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    transfer: Option<Box<files::TransferRecord>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    task: Option<Box<task::TaskRecord>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    patch: Option<Box<TaskPatch>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    about: Option<RequestId>,
    #[serde(default)]
    forwards: u8,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    runs: Vec<Run>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    found: Option<search::SearchResults>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    denial_note: Option<Text>,
    #[serde(default, skip_serializing_if = "Context::is_empty")]
    context: Context,
}

impl RequestRecord {
    /// Drops what is large, for a request of which nothing reached the peer or the agent.
    pub fn shortened(mut self) -> Self {
        self.found = None;
        self.question = self.question.map(|text| text.shortened(MAX_UNCLEARED_TEXT_BYTES));
        self.transfer.iter_mut().for_each(|transfer| transfer.drop_file_list());
        self
    }
}

impl From<Request> for RequestRecord {
    fn from(request: Request) -> Self {
        let body = request.body().to_record();
        Self {
            id: request.id,
            kind: request.kind(),
            direction: request.direction,
            peer: request.peer,
            peer_name: request.peer_name,
            stage: request.stage,
            created: request.created,
            updated: request.updated,
            question: body.question,
            answer: body.answer,
            flags: request.flags,
            for_agent: request.for_agent.map(StoredClearance::into_record),
            offered: request.was_sent,
            handed_over: request.reached_agent,
            unread: request.unread,
            secrets_removed: request.secrets_removed,
            transfer: body.transfer,
            task: body.task,
            patch: body.patch,
            about: body.about,
            forwards: body.forwards,
            runs: request.runs,
            found: body.found,
            denial_note: request.denial_note,
            context: request.context,
        }
    }
}

impl From<RelayChange> for RequestRecord {
    fn from(change: RelayChange) -> Self {
        Self {
            id: change.id,
            kind: Kind::Relay,
            direction: Direction::Outgoing,
            peer: change.own_key,
            stage: change.stage(),
            peer_name: change.own_name,
            created: change.created,
            updated: change.updated,
            question: change.description,
            answer: None,
            flags: Vec::new(),
            for_agent: None,
            offered: false,
            handed_over: false,
            unread: false,
            secrets_removed: false,
            transfer: None,
            task: None,
            patch: None,
            about: None,
            forwards: 0,
            runs: Vec::new(),
            found: None,
            denial_note: None,
            context: Context::default(),
        }
    }
}

impl Load for HistoryItem {
    type Record = RequestRecord;

    fn load(record: RequestRecord, proof: &FromVault) -> Self {
        let description = record.question.clone().filter(|_| record.kind == Kind::Relay);
        let body = BodyRecord {
            question: record.question,
            answer: record.answer,
            transfer: record.transfer,
            task: record.task,
            patch: record.patch,
            about: record.about,
            forwards: record.forwards,
            found: record.found,
        };
        let Some(body) = Body::load(record.kind, record.id, record.peer, body, proof) else {
            return Self::RelayChange(Box::new(RelayChange {
                id: record.id,
                description,
                own_key: record.peer,
                own_name: record.peer_name,
                created: record.created,
                updated: record.updated,
                ending: match record.stage {
                    Stage::Ended(ending) => Some(ending),
                    _ => None,
                },
            }));
        };
        Self::Request(Box::new(Request {
            id: record.id,
            direction: record.direction,
            peer: record.peer,
            peer_name: record.peer_name,
            stage: record.stage,
            created: record.created,
            updated: record.updated,
            flags: record.flags,
            for_agent: record.for_agent.map(|stored| StoredClearance::from_record(stored, proof)),
            was_sent: record.offered,
            reached_agent: record.handed_over,
            unread: record.unread,
            secrets_removed: record.secrets_removed,
            runs: record.runs,
            denial_note: record.denial_note,
            context: record.context,
            body,
        }))
    }
}
