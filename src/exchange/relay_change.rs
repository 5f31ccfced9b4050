//! A change of this computer's relay. Any program here may propose one, but only a touch makes it.
//!
//! A relay change involves no peer and no message, so it is not a request. It has a card and an
//! entry in History.

use drawbridge_checkpoint::Subject;
use drawbridge_model::{Name, Problem, PublicKey, RelayChoice, RequestId, Text, Timestamp};
use drawbridge_store::{AuditEvent, Row};
use serde::Serialize;

use crate::Transaction;
use crate::requests::archive;
use crate::requests::record::RequestRecord;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};

#[derive(Clone, Serialize)]
#[serde(into = "RequestRecord")]
pub(crate) struct RelayChange {
    pub id: RequestId,
    /// The arguments of `drawbridge use-relay` that would propose this change.
    pub description: Option<Text>,
    pub own_key: PublicKey,
    pub own_name: Name,
    pub created: Timestamp,
    pub updated: Timestamp,
    /// `None` while its card waits.
    pub ending: Option<Ending>,
}

/// Raises a card for a change of relay, in place of any earlier one. Nothing is contacted yet.
pub fn propose(tx: &mut Transaction, choice: Option<RelayChoice>) -> Result<RequestId, Problem> {
    let description = match &choice {
        None if tx.checkpoint.relay().is_none() => {
            return Err(Problem::RelayUnchanged("this computer uses no relay."));
        }
        _ if tx.checkpoint.relay() == choice.as_ref() => {
            return Err(Problem::RelayUnchanged(
                "this computer already uses that relay in that way.",
            ));
        }
        None => "off".to_owned(),
        Some(RelayChoice { address, fallback: true }) => format!("{address} --fallback"),
        Some(RelayChoice { address, fallback: false }) => address.to_string(),
    };
    withdraw_all(tx);
    let id = RequestId::random();
    tx.relay_changes.insert(RelayChange {
        id,
        description: Some(description.try_into()?),
        own_key: tx.own_key,
        own_name: tx.own_name().clone(),
        created: tx.now,
        updated: tx.now,
        ending: None,
    });
    tx.checkpoint.propose(id, tx.own_key, Subject::Relay(choice), tx.now);
    Ok(id)
}

/// Moves the change to History. This does nothing if no change with that id is waiting.
pub(crate) fn end(tx: &mut Transaction, id: RequestId, ending: Ending) {
    let Some(change) = tx.relay_changes.remove(id) else { return };
    tx.checkpoint.withdraw(id);
    tx.checkpoint.log(AuditEvent::new("ended").peer(&change.own_name).id(id).detail(ending));
    let ended = RelayChange { ending: Some(ending), updated: tx.now, ..change };
    archive::store(tx, id, &ended, ending == Ending::Done);
}

pub(crate) fn deny(tx: &mut Transaction, change: &RelayChange) -> Result<String, Problem> {
    if change.ending.is_some() {
        return Err(Problem::AlreadyOver(change.sentence().to_owned()));
    }
    end(tx, change.id, Ending::DeniedHere);
    Ok(sentence_for(Some(Ending::DeniedHere)).to_owned())
}

pub(crate) fn withdraw_all(tx: &mut Transaction) {
    for id in tx.relay_changes.keys_where(|_| true) {
        end(tx, id, Ending::CancelledHere);
    }
}

pub(crate) fn describe_approved(choice: Option<&RelayChoice>) -> &'static str {
    match choice {
        None => "Approved. This computer now uses no relay, and connects directly.",
        Some(RelayChoice { fallback: true, .. }) => {
            "Approved. This computer now uses the relay when there is no direct path."
        }
        Some(_) => "Approved. This computer now contacts the relay and nothing else.",
    }
}

impl RelayChange {
    pub fn stage(&self) -> Stage {
        self.ending.map_or(Stage::AwaitingApproval, Stage::Ended)
    }

    pub fn sentence(&self) -> &'static str {
        sentence_for(self.ending)
    }
}

fn sentence_for(ending: Option<Ending>) -> &'static str {
    match ending {
        None => "The change of relay is waiting for your approval on the approval page.",
        Some(Ending::Done) => "You approved this change of relay.",
        Some(Ending::ExpiredHere) => "It expired, and the relay setting was not changed.",
        Some(Ending::DeniedHere) => "Denied. The relay setting was not changed.",
        Some(_) => "It was withdrawn, and the relay setting was not changed.",
    }
}

impl Row for RelayChange {
    type Key = RequestId;
    /// A relay change is stored among the requests, in their format, because History lists both in
    /// one order.
    const TABLE: &str = Request::TABLE;

    fn key(&self) -> RequestId {
        self.id
    }
}
