//! Actions that the guard holds. A hook waits for each, so none outlasts the node.

use std::collections::HashMap;

use drawbridge_checkpoint::{Card, Cleared, Subject};
use drawbridge_guard::{HeldAction, HoldOutcome};
use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_model::{Problem, RequestId};
use drawbridge_store::AuditEvent;

use super::Exchange;
use super::request::Request;

/// So that agents cannot fill the page, nor the person's own crowd out the woken ones.
const MAX_PER_CONVERSATION: usize = 4;
const MAX_OF_OWN_AGENTS: usize = 20;

pub type Holds = HashMap<RequestId, Hold>;

pub struct Hold {
    /// What the agent was woken for.
    request: Option<RequestId>,
    fate: Option<Result<Cleared<HeldAction>, HoldOutcome>>,
}

impl Exchange {
    /// False if there is no room for the card.
    pub fn hold_action(
        &mut self,
        id: RequestId,
        held: HeldAction,
        request: Option<RequestId>,
    ) -> Result<bool, Problem> {
        let waiting = || self.checkpoint.cards().filter_map(held_by);
        if waiting().filter(|it| it.conversation == held.conversation).count()
            >= MAX_PER_CONVERSATION
            || !held.woken && waiting().filter(|it| !it.woken).count() >= MAX_OF_OWN_AGENTS
            || held.action.len() + held.detail.len() > MAX_TEXT_BYTES
        {
            return Ok(false);
        }
        let asker = request.map(|id| self.requests.get(id).ok_or(Problem::RunOver)).transpose()?;
        let peer = asker.map_or(self.own_key, |request| request.peer);
        self.transact(|this| {
            this.checkpoint.propose_action(id, peer, held, this.now);
            Ok(())
        })?;
        self.holds.insert(id, Hold { request, fate: None });
        Ok(true)
    }

    /// `None` while it waits. A release is given out once.
    pub fn take_outcome(&mut self, id: RequestId) -> Option<HoldOutcome> {
        if self.checkpoint.card(id).is_some() {
            return None;
        }
        let fate = self.holds.remove(&id).and_then(|hold| hold.fate);
        Some(
            fate.map_or(HoldOutcome::Withdrawn, |fate| fate.err().unwrap_or(HoldOutcome::Released)),
        )
    }

    /// Nobody waits for it any more.
    pub fn abandon_hold(&mut self, id: RequestId) {
        self.holds.remove(&id);
        self.handle_timeout().ok();
    }

    pub(super) fn release_action(&mut self, id: RequestId, cleared: Cleared<HeldAction>) {
        self.holds.entry(id).and_modify(|hold| hold.fate = Some(Ok(cleared)));
    }

    /// `None` if that is no action's card.
    pub(super) fn deny_action(&mut self, id: RequestId) -> Option<String> {
        self.checkpoint.card(id).and_then(held_by)?;
        self.end_hold(id, HoldOutcome::Refused);
        Some("Denied. The action does not run, and the agent is told so.".to_owned())
    }

    pub(super) fn expire_holds(&mut self) {
        let cards = self.checkpoint.cards().filter(|card| held_by(card).is_some());
        let over = cards.filter_map(|card| match self.holds.contains_key(&card.id) {
            true => (self.now >= self.expiry_of(card)).then_some((card.id, HoldOutcome::Expired)),
            false => Some((card.id, HoldOutcome::Withdrawn)),
        });
        for (id, outcome) in over.collect::<Vec<_>>() {
            self.end_hold(id, outcome);
        }
    }

    pub(super) fn request_behind_hold(&self, id: RequestId) -> Option<&Request> {
        self.requests.get(self.holds.get(&id)?.request?)
    }

    fn end_hold(&mut self, id: RequestId, outcome: HoldOutcome) {
        self.holds.entry(id).and_modify(|hold| hold.fate = Some(Err(outcome)));
        self.checkpoint.withdraw(id);
        self.checkpoint.log(AuditEvent::new("action_not_released").id(id).detail(outcome));
    }
}

fn held_by(card: &Card) -> Option<&HeldAction> {
    match &card.subject {
        Subject::Action(held) => Some(held),
        _ => None,
    }
}
