//! An answer, or a reply to a task's question, that the person types on the page.

use drawbridge_checkpoint::{Action, Cleared, ToPeer};
use drawbridge_model::wire::Message;
use drawbridge_model::{Problem, RequestId, Text};

use crate::requests::request::Request;
use crate::requests::{archive, clearing, question, task};
use crate::{State, Transaction};

/// The action that sends the typed text, for the person to confirm with a touch.
pub fn action_for(state: &State, id: RequestId, text: Text) -> Result<Action, Problem> {
    let request = archive::require(state, id)?;
    let message = message_for(&request, text).ok_or_else(no_longer_due)?;
    if !message.is_within_limits() {
        return Err(Problem::RemarkTooLong);
    }
    Ok(Action::SendTyped { peer: request.peer, message: message.into() })
}

/// Whether the person can type a reply to the request now.
pub(crate) fn is_possible(request: &Request) -> bool {
    message_for(request, Text::from_unchecked(String::new())).is_some()
}

/// Fails if the request no longer waits for this reply. An agent may have answered while the person
/// was reaching for their passkey.
pub(crate) fn check_still_due(
    state: &State,
    id: RequestId,
    cleared: &Cleared<ToPeer>,
) -> Result<(), Problem> {
    let typed = cleared.item().message();
    let due = state
        .requests
        .get(id)
        .zip(typed.words())
        .and_then(|(request, text)| message_for(request, text.clone()));
    (due.as_ref() == Some(typed)).then_some(()).ok_or_else(no_longer_due)
}

pub(crate) fn send(tx: &mut Transaction, id: RequestId, cleared: Cleared<ToPeer>) {
    tx.checkpoint.withdraw(id);
    match cleared.item().message() {
        Message::TaskReply { text, .. } => task::record_reply(tx, id, text.clone()),
        Message::Question { .. } => {}
        answer => question::record_answer(tx, id, answer),
    }
    clearing::send(tx, cleared);
}

fn message_for(request: &Request, text: Text) -> Option<Message> {
    task::reply_to(request, text.clone()).or_else(|| question::typed_answer_to(request, text))
}

fn no_longer_due() -> Problem {
    Problem::BadTypedReply(
        "It has been answered or has ended meanwhile. History shows how.".to_owned(),
    )
}
