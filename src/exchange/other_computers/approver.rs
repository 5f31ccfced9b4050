//! The side that shows another computer's cards. Their text only passes through to the page.

use std::collections::HashMap;
use std::time::Duration;

use drawbridge_checkpoint::other_computers::{ApproverMessage, CardCall, CardList, ListedCard};
use drawbridge_checkpoint::passkey::{CeremonyId, TouchChallenge};
use drawbridge_model::{Name, Problem, PublicKey, Timestamp};

use super::{MAX_LISTED_CARDS, MAX_OPEN_CALLS, MAX_RESULT_BYTES};
use crate::{Exchange, State};

/// How long a call waits for its next part.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REFUSAL_CHARS: usize = 1000;

/// Takes a call's result as unchecked JSON. It is dropped if the result can no longer come.
pub type OnResult = Box<dyn FnOnce(Result<String, Problem>) + Send>;

#[derive(Default)]
pub(super) struct ApproverSide {
    pub list: CardList,
    calls: HashMap<u64, OpenCall>,
    last_number: u64,
}

struct OpenCall {
    received: String,
    last_activity: Timestamp,
    on_result: OnResult,
}

impl ApproverSide {
    pub fn poll(&mut self, state: &State, shows: bool) {
        self.calls.retain(|_, call| shows && state.now.is_within(CALL_TIMEOUT, call.last_activity));
        if !shows {
            self.list = CardList::default();
        }
    }

    pub fn show(&mut self, mut list: CardList) {
        list.cards.retain(|card| card.kind.is_open_to_approver());
        list.cards.truncate(MAX_LISTED_CARDS);
        self.list = list;
    }

    /// Adds a part to a call's result. Returns the request for the next part, if there is one.
    pub fn add_part(
        &mut self,
        number: u64,
        text: &str,
        is_last: bool,
        now: Timestamp,
    ) -> Option<ApproverMessage> {
        let mut call = self.calls.remove(&number)?;
        if call.received.len() + text.len() > MAX_RESULT_BYTES {
            return None;
        }
        call.received.push_str(text);
        if is_last {
            (call.on_result)(Ok(call.received));
            return None;
        }
        self.calls.insert(number, OpenCall { last_activity: now, ..call });
        Some(ApproverMessage::Next { number })
    }

    pub fn refuse(&mut self, number: u64, computer: &Name, message: &str) {
        if let Some(call) = self.calls.remove(&number) {
            let message: String = message.chars().take(MAX_REFUSAL_CHARS).collect();
            (call.on_result)(Err(Problem::OtherComputer(format!("On {computer}: {message}"))));
        }
    }
}

impl Exchange {
    /// Sends a call about a card to the computer that owns it, and returns that computer's name.
    /// The result has text that was not cleared, so it is only for the signed-in page.
    pub fn call_other_computer(
        &mut self,
        key: PublicKey,
        call: CardCall,
        on_result: OnResult,
    ) -> Result<Name, Problem> {
        let state = &*self.store;
        let name = state.checkpoint.name_of(key);
        let session = self.other_computers.0.get_mut(&key);
        let session = session.filter(|session| session.shows(state, key));
        let session = session.ok_or_else(|| not_shown(state, key))?;
        if session.as_approver.calls.len() >= MAX_OPEN_CALLS || session.is_backed_up() {
            return Err(Problem::OtherComputer(format!("{name} is busy. Try again.")));
        }
        let showing = &mut session.as_approver;
        showing.last_number += 1;
        let number = showing.last_number;
        let open = OpenCall { received: String::new(), last_activity: state.now, on_result };
        showing.calls.insert(number, open);
        session.to_send.push(ApproverMessage::Call { number, call });
        Ok(name)
    }

    /// What the browser must sign, once that computer has started a ceremony for `action`.
    pub fn challenge_for_other_computer(
        &self,
        key: PublicKey,
        action: &str,
        ceremony: CeremonyId,
    ) -> Result<TouchChallenge, Problem> {
        let state = self.state();
        let session = self.other_computers.0.get(&key).filter(|session| session.shows(state, key));
        let consent = session.and_then(|session| session.peer_status.as_ref()?.consent.as_ref());
        let consent = consent.ok_or_else(|| not_shown(state, key))?;
        state.checkpoint.challenge_for_other_computer(key, consent, action, ceremony)
    }

    /// For notifications: each card that is shown here, with the name of its computer.
    pub fn cards_of_other_computers(&self) -> Vec<(Name, ListedCard)> {
        let state = self.state();
        let shown =
            self.other_computers.0.iter().filter(|(key, session)| session.shows(state, **key));
        shown
            .flat_map(|(&key, session)| {
                let name = state.checkpoint.name_of(key);
                session.as_approver.list.cards.iter().map(move |card| (name.clone(), card.clone()))
            })
            .collect()
    }
}

fn not_shown(state: &State, key: PublicKey) -> Problem {
    let name = state.checkpoint.name_of(key);
    Problem::OtherComputer(format!(
        "{name}’s cards cannot be decided here now. The Computers page says why."
    ))
}
