//! The computer that was given an invite.

use drawbridge_checkpoint::Subject;
use drawbridge_model::limits::MAX_OPEN_INVITES;
use drawbridge_model::wire::Admission;
use drawbridge_model::{Invite, Name, Problem, PublicKey, RequestId};

use super::{INVITE_EXPIRED, INVITE_UNKNOWN, INVITE_USED, Pairing, after_pairing};
use crate::requests::stage::{Ending, Stage};
use crate::requests::{Body, Direction, Kind, lifecycle};
use crate::{State, Transaction, teams};

/// Raises a Join card, and returns its id and the safety number. Nothing is dialed yet.
pub fn join(tx: &mut Transaction, pasted: &str) -> Result<(RequestId, String), Problem> {
    let invite = Invite::find(pasted)?;
    let key = invite.key;
    if key == tx.own_key {
        return Err(Problem::InviteOwn);
    }
    if let Some(peer) = tx.checkpoint.peer(key) {
        let name = peer.name.clone();
        return Err(match invite.team.filter(|team| tx.checkpoint.team(team.id).is_none()) {
            Some(_) => Problem::BadTeam(format!(
                "This computer is already paired with {name}, so it needs no invite. Ask the person there \
                 to add it to the team on their Computers page."
            )),
            None => Problem::AlreadyPaired(name),
        });
    }
    let safety_number = tx.own_key.safety_number(&key);
    let joins = tx.requests.keys_where(|request| {
        request.kind() == Kind::Pairing
            && request.direction == Direction::Outgoing
            && request.is_open()
    });
    match joins.iter().find_map(|&id| Some((id, invite_of(tx, id, key)?))) {
        Some((earlier, same)) if *same == invite => return Ok((earlier, safety_number)),
        Some((earlier, _)) => lifecycle::end(tx, earlier, Ending::CancelledHere),
        None if joins.len() >= MAX_OPEN_INVITES => return Err(Problem::TooManyInvites),
        None => {}
    }
    let id = RequestId::random();
    lifecycle::create(tx, id, Direction::Outgoing, key, Body::Pairing(Pairing));
    tx.checkpoint.propose(id, key, Subject::Join(invite), tx.now);
    Ok((id, safety_number))
}

/// Queues a join whose card the person has approved, with the name that they confirmed for the
/// inviter.
pub(crate) fn begin_dialing(tx: &mut Transaction, id: RequestId, name: Name) {
    lifecycle::update(tx, id, |request| request.peer_name = name);
    lifecycle::advance(tx, id, Stage::Queued);
}

/// Records that both pages show the same safety number. Returns what to tell the person.
pub fn confirm_safety_number(tx: &mut Transaction, key: PublicKey) -> Result<String, Problem> {
    let effects = tx.checkpoint.confirm_safety_number(key, tx.now)?;
    teams::carry_out(tx, effects, None);
    let name = tx.checkpoint.name_of(key);
    Ok(match tx.checkpoint.peer(key) {
        Some(_) => format!("Confirmed the safety number of {name}. What you chose now applies."),
        None => format!("Confirmed. What you chose applies once {name} is paired."),
    })
}

/// Cancels the join or undoes the pairing, because the person says that the safety numbers differ.
pub fn reject_safety_number(tx: &mut Transaction, key: PublicKey) -> Result<String, Problem> {
    if let Some(id) = tx.checkpoint.join_with(key).map(|join| join.id) {
        lifecycle::end(tx, id, Ending::CancelledHere);
    } else {
        let effects = tx.checkpoint.reject_inviter(key, tx.now)?;
        teams::carry_out(tx, effects, None);
    }
    Ok("The computers are not paired. Someone may have replaced the invite, so ask for a new one \
        over another channel."
        .to_owned())
}

/// Takes the inviter's answer to a join that the person here approved.
pub(crate) fn hear_from_inviter(
    tx: &mut Transaction,
    id: RequestId,
    key: PublicKey,
    answer: &Admission,
) {
    if tx.checkpoint.join_with(key).is_none_or(|join| join.id != id) {
        return;
    }
    match answer {
        Admission::Welcome(_) => complete(tx, key),
        Admission::Waiting => {
            if tx.requests.get(id).is_some_and(|request| request.stage == Stage::Queued) {
                lifecycle::advance(tx, id, Stage::AwaitingPeerApproval);
            }
        }
        Admission::Declined | Admission::NotPaired => lifecycle::end(tx, id, Ending::DeniedThere),
        Admission::InviteExpired => lifecycle::end(tx, id, INVITE_EXPIRED),
        Admission::InviteUsed => lifecycle::end(tx, id, INVITE_USED),
        Admission::InviteUnknown => lifecycle::end(tx, id, INVITE_UNKNOWN),
        Admission::Serving | Admission::Comparing | Admission::Unsupported => {
            lifecycle::end(tx, id, Ending::Unsupported)
        }
    }
}

/// Pairs with an inviter that has agreed, if the person here approved joining it.
pub(super) fn complete(tx: &mut Transaction, key: PublicKey) {
    if tx.checkpoint.complete_join(key, tx.now) {
        after_pairing(tx, key);
    }
}

/// The invite behind an open join with `key`, before or after the person's touch.
fn invite_of(state: &State, id: RequestId, key: PublicKey) -> Option<&Invite> {
    match state.checkpoint.card(id).map(|card| &card.subject) {
        Some(Subject::Join(invite)) => Some(invite).filter(|invite| invite.key == key),
        _ => state.checkpoint.join_with(key).filter(|join| join.id == id).map(|join| &join.invite),
    }
}
