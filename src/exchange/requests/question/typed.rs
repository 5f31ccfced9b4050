//! A question that the person types on the page.

use drawbridge_checkpoint::{Action, ToPeer};
use drawbridge_model::wire::Message;
use drawbridge_model::{Problem, PublicKey, RequestId, Text};

use super::{NewQuestion, Question, ask};
use crate::Transaction;
use crate::requests::context::NewDetails;
use crate::requests::{Body, Kind, lifecycle, opening};

/// Asks a typed question, and returns its id. If a rule or a grant clears it, it is sent as an
/// agent's would be. Otherwise the action for a touch is returned too: the question needs no card,
/// since the person wrote it.
pub fn ask_typed(
    tx: &mut Transaction,
    peer_name: &str,
    text: Text,
    project: Option<Text>,
) -> Result<(RequestId, Option<Action>), Problem> {
    let peer = opening::peer_named(tx, Some(peer_name))?;
    let new = NewDetails { project, ..NewDetails::default() };
    let details = new.to_send(tx, peer, Kind::Question)?.into();
    let id = RequestId::random();
    let message =
        Message::Question { id, text: text.clone(), about: None, forwards: None, details };
    let item = ToPeer::new(peer, message);
    if item.is_flagged() || !tx.checkpoint.is_automatic(&item, tx.now) {
        return Ok((id, Some(Action::SendTyped { peer, message: item.into_message().into() })));
    }
    let question = NewQuestion { text, about_task: None, session: None, details: new };
    Ok((ask(tx, Some(peer_name), question)?, None))
}

/// Makes the request for a typed question that a touch has cleared.
pub(crate) fn record_typed(
    tx: &mut Transaction,
    id: RequestId,
    peer: PublicKey,
    message: &Message,
) -> Result<(), Problem> {
    let body = Question { text: message.words().cloned(), ..Question::default() };
    opening::create_outgoing(tx, id, peer, Body::Question(body))?;
    let details = message.details().cloned().unwrap_or_default();
    lifecycle::update(tx, id, |request| request.context.details = details);
    Ok(())
}
