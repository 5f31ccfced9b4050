//! Scheduling the second check. The checkpoint decides which requests need one, and reads its reply.

use drawbridge_checkpoint::SecondCheckReply;
use drawbridge_model::{RequestId, RunFailure, WakeAgent, as_data};
use serde_json::json;

use crate::requests::request::Request;
use crate::requests::stage::Stage;
use crate::requests::{clearing, context};
use crate::{State, Transaction};

pub struct SecondCheck {
    pub agent: WakeAgent,
    /// The request, as JSON.
    pub input: String,
}

pub(super) fn job_for(state: &State, request: &Request) -> Option<SecondCheck> {
    let agent = state.checkpoint.waking().filter(|settings| settings.checks)?.agent.clone();
    Some(SecondCheck {
        agent,
        input: as_data(&json!({ "request": request.body().as_message(request)?.texts() })),
    })
}

pub(super) fn finish(tx: &mut Transaction, id: RequestId, reply: Result<String, RunFailure>) {
    let reply = match reply {
        Ok(answer) => SecondCheckReply::Answered(answer),
        Err(failure) => SecondCheckReply::Failed(failure.detail),
    };
    submit(tx, id, reply);
}

/// Fails the checks that took too long, or were turned off meanwhile. The time limit counts from
/// the request's arrival, so it includes waiting for a slot.
pub(crate) fn expire(tx: &mut Transaction) {
    let limit = tx.limits.check_seconds.duration();
    let is_on = tx.checkpoint.waking().is_some_and(|settings| settings.checks);
    for id in tx.requests.keys_where(|request| {
        request.stage == Stage::InSecondCheck
            && !(is_on && tx.now.is_within(limit, request.updated))
    }) {
        let cause = if is_on {
            format!("It did not answer in {} s.", limit.as_secs())
        } else {
            "It was turned off meanwhile.".to_owned()
        };
        submit(tx, id, SecondCheckReply::Failed(cause));
    }
}

fn submit(tx: &mut Transaction, id: RequestId, reply: SecondCheckReply) {
    let is_due = tx.requests.get(id).is_some_and(|request| request.stage == Stage::InSecondCheck);
    let Some(item) = context::as_item(tx, id).filter(|_| is_due) else { return };
    let submitted = tx.checkpoint.submit_after_second_check(item, reply, tx.now);
    clearing::handle_submitted(tx, id, Stage::AwaitingApproval, submitted);
}
