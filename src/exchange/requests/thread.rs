//! Threads: a question or a task that follows up an earlier one.

use std::iter::successors;

use drawbridge_model::limits::{MAX_EARLIER_BYTES, MAX_EARLIER_TEXT_BYTES, MAX_EARLIER_TURNS};
use drawbridge_model::{EarlierTurn, Problem, RequestId, Text, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use crate::requests::request::Request;
use crate::requests::{Direction, Kind, archive};
use crate::{State, Transaction};

/// History shows this many turns of a thread. The rest can be found by searching.
const MAX_SHOWN_TURNS: usize = 50;

/// An earlier request of a thread, for the person.
#[derive(Serialize, JsonSchema)]
pub struct TurnView {
    id: RequestId,
    created: Timestamp,
    #[serde(flatten)]
    turn: EarlierTurn,
}

/// Finds the request of this computer that an agent wants to follow up. Fails unless it is of this
/// kind and ended with a result.
pub(crate) fn require_answered(
    state: &State,
    id: RequestId,
    kind: Kind,
) -> Result<Request, Problem> {
    let earlier = archive::require(state, id)?;
    let cause = if earlier.kind() != kind {
        "A question can follow a question or a task, and a task only a task."
    } else if earlier.is_open() {
        "It is not over yet. Wait for its result first."
    } else if earlier.was_stopped() {
        "It ended without a result. Ask afresh, without follow_up."
    } else {
        return Ok(earlier);
    };
    Err(Problem::BadFollowUp(cause.to_owned()))
}

/// The request that a peer's `new` one says it follows, if that peer made it and was sent its reply.
pub(crate) fn answered_here(
    state: &State,
    id: RequestId,
    new: &Request,
) -> Result<Option<Request>, Problem> {
    let earlier = archive::find(state, id)?;
    Ok(earlier.filter(|earlier| {
        earlier.is(new.kind(), Direction::Incoming, new.peer)
            && earlier.was_sent
            && earlier.has_reply()
            && !earlier.was_stopped()
    }))
}

/// What the agent is told of a thread that ends with `last`. The peer has all of it already, and its
/// own words are repeated only if they were cleared for the agent before.
pub(crate) fn turns_to_repeat(state: &State, last: &Request) -> Vec<EarlierTurn> {
    let shortened = |text: &Text| text.clone().shortened(MAX_EARLIER_TEXT_BYTES);
    let turns = newest_first(state, Some(last.id)).map(|request| EarlierTurn {
        asked: request.body().text().filter(|_| request.reached_agent).map(shortened),
        replied: request.body().reply_text().map(shortened),
    });
    let mut bytes = 0;
    let fits = |turn: &EarlierTurn| {
        bytes +=
            turn.asked.iter().chain(&turn.replied).map(|text| text.as_str().len()).sum::<usize>();
        bytes <= MAX_EARLIER_BYTES
    };
    let mut turns: Vec<_> = turns.take(MAX_EARLIER_TURNS).take_while(fits).collect();
    turns.reverse();
    turns
}

/// The requests before this one in its thread, oldest first.
pub(crate) fn turns_before(state: &State, request: &Request) -> Vec<TurnView> {
    let earlier = newest_first(state, request.context.details.follow_up).take(MAX_SHOWN_TURNS);
    let views = earlier.map(|request| {
        let body = request.body();
        let turn = EarlierTurn { asked: body.text().cloned(), replied: body.reply_text().cloned() };
        TurnView { id: request.id, created: request.created, turn }
    });
    let mut views: Vec<_> = views.collect();
    views.reverse();
    views
}

/// Marks the earlier request as followed by this one, so that History lists it as part of this one.
pub(crate) fn mark_earlier_as_followed(tx: &mut Transaction, request: &Request) {
    if let Some(earlier) = request.context.details.follow_up {
        archive::update(tx, earlier, |earlier| earlier.context.followed_by = Some(request.id));
    }
}

pub(crate) fn newest_first(
    state: &State,
    last: Option<RequestId>,
) -> impl Iterator<Item = Request> {
    let find = |id: Option<RequestId>| archive::find(state, id?).ok()?;
    successors(find(last), move |request| find(request.context.details.follow_up))
}
