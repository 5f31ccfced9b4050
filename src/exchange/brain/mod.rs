//! The brain: recording decisions, searching a peer's, and the copies that make that work offline.

mod copies;
mod mirrors;
mod search;
mod view;

pub use copies::{Copies, CopyStatus};
use drawbridge_checkpoint::Subject;
use drawbridge_model::wire::{AckStatus, BrainPage};
use drawbridge_model::{Decision, DecisionId, Problem, PublicKey, Rule};
pub use mirrors::Mirrors;
pub use search::Found;
pub use view::{DecisionsPage, OwnDecision};

use super::Exchange;

impl Exchange {
    pub fn record_decision(
        &mut self,
        decision: Decision,
        shared: bool,
    ) -> Result<DecisionId, Problem> {
        self.transact(|this| this.checkpoint.record_decision(decision, shared, this.now))
    }

    pub fn unshare_decision(&mut self, id: DecisionId) -> Result<String, Problem> {
        self.transact(|this| this.checkpoint.unshare_decision(id))?;
        Ok("It is private now. A computer that is offline drops its copy when it is back.".into())
    }

    pub fn delete_decision(&mut self, id: DecisionId) -> Result<String, Problem> {
        self.transact(|this| this.checkpoint.delete_decision(id))?;
        Ok("Deleted. A computer that is offline drops its copy when it is back.".to_owned())
    }

    /// `None` if that is no decision's card.
    pub(super) fn deny_decision(&mut self, id: DecisionId) -> Option<String> {
        self.checkpoint.card(id).filter(|card| matches!(card.subject, Subject::Decision(_)))?;
        self.checkpoint.unshare_decision(id).ok()?;
        Some("Denied. The decision stays in your brain, and is private.".to_owned())
    }

    /// With Sending on Never no copy could be searched, so none is kept.
    pub(super) fn receive_page(&mut self, peer: PublicKey, page: BrainPage) -> AckStatus {
        if self.checkpoint.peer(peer).is_some_and(|peer| peer.rules.sending != Rule::Never) {
            return self.copies.take_page(peer, page, self.now);
        }
        self.copies.withdraw(peer);
        AckStatus::Unsupported
    }

    /// Part of every event, so that no way to change a decision can leave a copy or a card behind.
    pub(super) fn follow_revisions(&mut self) {
        let revisions = self.checkpoint.take_revisions();
        if !revisions.is_empty() {
            revisions.iter().for_each(|revision| self.mirror_revision(revision));
            self.repeat_outdated_searches();
        }
    }
}
