//! Actions that the guard holds for the person. A hook waits for each, so none outlasts the node.

use std::collections::HashMap;

use drawbridge_checkpoint::{Card, Cleared, Subject};
use drawbridge_guard::HoldOutcome;
use drawbridge_model::guard::{Exception, HeldAction};
use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_model::{Problem, RequestId};
use drawbridge_store::AuditEvent;

use crate::state::StateStore;
use crate::{State, Transaction};

/// The most holds that may wait at once. These limits keep agents from filling the page, and the
/// person's own agents from crowding out woken ones.
const MAX_PER_CONVERSATION: usize = 4;
const MAX_OF_OWN_AGENTS: usize = 20;

/// The held actions, by the id of their card.
#[derive(Default)]
pub(crate) struct Holds(HashMap<RequestId, Hold>);

struct Hold {
    /// The request that the agent was woken for.
    request: Option<RequestId>,
    /// How the hold has ended, or `None` while it waits. Releasing the action needs a clearance, so
    /// only a touch can release it.
    decision: Option<Result<Cleared<HeldAction>, HoldOutcome>>,
}

impl Holds {
    /// Raises a card for a held action. Returns false if there is no room for the card.
    pub fn add(
        &mut self,
        store: &mut StateStore,
        id: RequestId,
        action: HeldAction,
        request: Option<RequestId>,
    ) -> Result<bool, Problem> {
        if !has_room_for(store, &action) {
            return Ok(false);
        }
        let peer = match request {
            Some(request) => store.requests.get(request).ok_or(Problem::RunOver)?.peer,
            None => store.own_key,
        };
        store.change(|tx| tx.checkpoint.propose_action(id, peer, action, tx.now))?;
        self.0.insert(id, Hold { request, decision: None });
        Ok(true)
    }

    /// Returns the hold's outcome, with the exceptions that the person chose to add.
    pub fn take_outcome(
        &mut self,
        state: &State,
        id: RequestId,
    ) -> Option<(HoldOutcome, Vec<Exception>)> {
        if state.checkpoint.card(id).is_some() {
            return None;
        }
        Some(match self.0.remove(&id).and_then(|hold| hold.decision) {
            Some(Ok(cleared)) => (HoldOutcome::Released, cleared.item().exceptions.clone()),
            Some(Err(outcome)) => (outcome, Vec::new()),
            None => (HoldOutcome::Withdrawn, Vec::new()),
        })
    }

    /// Forgets a hold. The next call of [`Self::expire`] withdraws its card.
    pub fn abandon(&mut self, id: RequestId) {
        self.0.remove(&id);
    }

    pub fn release(&mut self, id: RequestId, cleared: Cleared<HeldAction>) {
        self.0.entry(id).and_modify(|hold| hold.decision = Some(Ok(cleared)));
    }

    /// Refuses a held action, and returns what to tell the person. `None` if `id` is not the card
    /// of an action.
    pub fn deny(&mut self, tx: &mut Transaction, id: RequestId) -> Option<String> {
        tx.checkpoint.card(id).and_then(action_on)?;
        self.end(tx, id, HoldOutcome::Refused);
        Some("Denied. The action does not run, and the agent is told so.".to_owned())
    }

    pub fn expire(&mut self, tx: &mut Transaction) {
        let cards = tx.checkpoint.cards().filter(|card| action_on(card).is_some());
        let over = cards.filter_map(|card| {
            if self.0.contains_key(&card.id) {
                (tx.now >= tx.expiry_of(card)).then_some((card.id, HoldOutcome::Expired))
            } else {
                Some((card.id, HoldOutcome::Withdrawn))
            }
        });
        for (id, outcome) in over.collect::<Vec<_>>() {
            self.end(tx, id, outcome);
        }
    }

    /// The request that the agent was working on.
    pub fn request_of(&self, card: RequestId) -> Option<RequestId> {
        self.0.get(&card)?.request
    }

    fn end(&mut self, tx: &mut Transaction, id: RequestId, outcome: HoldOutcome) {
        self.0.entry(id).and_modify(|hold| hold.decision = Some(Err(outcome)));
        tx.checkpoint.withdraw(id);
        tx.checkpoint.log(AuditEvent::new("action_not_released").id(id).detail(outcome));
    }
}

fn has_room_for(state: &State, action: &HeldAction) -> bool {
    let waiting = || state.checkpoint.cards().filter_map(action_on);
    let in_conversation = waiting().filter(|other| other.conversation == action.conversation);
    let of_own_agents = waiting().filter(|other| !other.woken);
    in_conversation.count() < MAX_PER_CONVERSATION
        && (action.woken || of_own_agents.count() < MAX_OF_OWN_AGENTS)
        && action.action.len() + action.detail.len() <= MAX_TEXT_BYTES
}

fn action_on(card: &Card) -> Option<&HeldAction> {
    match &card.subject {
        Subject::Action(action) => Some(action),
        _ => None,
    }
}
