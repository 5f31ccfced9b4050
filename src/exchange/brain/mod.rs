//! The brain: this computer's decisions, and the copies that let a peer's be searched offline. A
//! search itself is a request, in `requests/search`.

pub(crate) mod copies;
pub(crate) mod mirrors;
mod sync;
mod view;

pub use copies::CopyStatus;
use drawbridge_checkpoint::{Peer, Subject};
use drawbridge_model::wire::{AckStatus, BrainPage};
use drawbridge_model::{Decision, DecisionId, Problem, PublicKey};
pub(crate) use sync::{BY_MAIL, MirrorSync};
pub(crate) use view::peers_awaiting;
pub use view::{
    DecisionView, DecisionsPage, OwnDecision, page_for_agent, page_for_person, page_for_run,
};

use crate::Transaction;
use crate::requests::search;

pub struct NewDecision {
    pub id: DecisionId,
    pub is_shared: bool,
    /// What to tell the person.
    pub message: String,
}

/// Stores a decision that an agent has given.
pub fn record(
    tx: &mut Transaction,
    decision: Decision,
    share: bool,
) -> Result<NewDecision, Problem> {
    let id = tx.checkpoint.record_decision(decision, share, tx.now)?;
    let stored = tx.checkpoint.decision(id).ok_or(Problem::DecisionChanged)?;
    let message = format!("The decision is recorded. {}", view::describe_sharing(tx, stored));
    Ok(NewDecision { id, is_shared: stored.is_shared(), message })
}

pub fn unshare(tx: &mut Transaction, id: DecisionId) -> Result<String, Problem> {
    tx.checkpoint.unshare_decision(id)?;
    Ok("It is private now. A computer that is offline drops its copy when it is back.".to_owned())
}

pub fn delete(tx: &mut Transaction, id: DecisionId) -> Result<String, Problem> {
    tx.checkpoint.delete_decision(id)?;
    Ok("Deleted. A computer that is offline drops its copy when it is back.".to_owned())
}

/// Makes the decision on a card private, and returns what to tell the person. `None` if `id` is not
/// the card of a decision.
pub(crate) fn deny_sharing(tx: &mut Transaction, id: DecisionId) -> Option<String> {
    tx.checkpoint.card(id).filter(|card| matches!(card.subject, Subject::Decision(_)))?;
    tx.checkpoint.unshare_decision(id).ok()?;
    Some("Denied. The decision stays in your brain, and is private.".to_owned())
}

/// Stores a page of the peer's brain. If the rules do not let this computer search that brain, its
/// copy is deleted instead.
pub(crate) fn receive_page(tx: &mut Transaction, peer: PublicKey, page: BrainPage) -> AckStatus {
    if tx.checkpoint.peer(peer).is_some_and(Peer::can_be_searched) {
        return tx.copies.take_page(peer, page, tx.now);
    }
    tx.copies.withdraw(peer);
    AckStatus::Unsupported
}

/// Brings the mirrors, and the results that wait to be sent, up to date with the changed decisions.
pub(crate) fn follow_revisions(tx: &mut Transaction) {
    let revisions = tx.checkpoint.take_revisions();
    if !revisions.is_empty() {
        revisions.iter().for_each(|revision| mirrors::note_revision(tx, revision));
        search::repeat_outdated(tx);
    }
}
