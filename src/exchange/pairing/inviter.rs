//! The computer that made an invite, and how it treats a computer that dials it.

use drawbridge_checkpoint::CardKind;
use drawbridge_model::wire::{Admission, Intent};
use drawbridge_model::{Digest, Name, Problem, PublicKey, RequestId};

use super::{Pairing, invites, joiner};
use crate::pairing::invites::IssuedInvite;
use crate::requests::stage::Ending;
use crate::requests::{Body, Direction, archive, lifecycle};
use crate::{State, Transaction};

/// How a computer that has dialed this one, and has proved its key, is to be treated.
pub(crate) enum DialerStatus {
    Paired,
    /// The dialer used an invite, and this card waits for the person.
    Waiting(RequestId),
    Refused(Admission),
}

pub(crate) fn classify_dialer(
    tx: &mut Transaction,
    key: PublicKey,
    intent: Intent,
    handshake: &Digest,
) -> Result<DialerStatus, Problem> {
    let if_not_paired = match intent {
        Intent::Link => {
            // An inviter dials its joiner only once its person has agreed to pair.
            joiner::complete(tx, key);
            DialerStatus::Refused(Admission::NotPaired)
        }
        Intent::Join { proof, name } => {
            let invite = invites::find_by_proof(tx, proof, handshake);
            use_invite(tx, key, invite, name)?
        }
        Intent::Fetch(_) | Intent::CallBack | Intent::Unknown => {
            return Ok(DialerStatus::Refused(Admission::Unsupported));
        }
    };
    Ok(if tx.checkpoint.peer(key).is_some() { DialerStatus::Paired } else { if_not_paired })
}

/// What a joiner is told if its card is gone and it is not paired.
pub(crate) fn refusal_after(state: &State, card: RequestId) -> Result<Admission, Problem> {
    Ok(match archive::find(state, card)?.and_then(|request| request.ending()) {
        Some(Ending::DeniedHere) => Admission::Declined,
        Some(Ending::ExpiredHere) => Admission::InviteExpired,
        _ => Admission::InviteUsed,
    })
}

fn use_invite(
    tx: &mut Transaction,
    key: PublicKey,
    invite: Option<IssuedInvite>,
    name: Name,
) -> Result<DialerStatus, Problem> {
    let Some(invite) = invite else { return Ok(DialerStatus::Refused(Admission::InviteUnknown)) };
    Ok(match invite.used {
        None if invite.is_open(tx.now) && key != tx.own_key => {
            let id = pair_card_for(tx, key).unwrap_or_else(RequestId::random);
            let team = invite.team;
            tx.invites.insert(invite.used_by(key, id));
            if tx.checkpoint.peer(key).is_some() {
                // The peer is joining again, so it must have unpaired this computer, and no longer
                // updates the copy of its brain.
                tx.copies.withdraw(key);
            } else if tx.checkpoint.card(id).is_none() {
                lifecycle::create(tx, id, Direction::Incoming, key, Body::Pairing(Pairing));
                tx.checkpoint.propose_pairing(id, key, name, team, tx.now);
            }
            DialerStatus::Waiting(id)
        }
        None => DialerStatus::Refused(Admission::InviteExpired),
        Some((user, _)) if user != key => DialerStatus::Refused(Admission::InviteUsed),
        Some((_, id)) if tx.checkpoint.card(id).is_some() => DialerStatus::Waiting(id),
        Some((_, id)) => DialerStatus::Refused(refusal_after(tx, id)?),
    })
}

fn pair_card_for(state: &State, key: PublicKey) -> Option<RequestId> {
    let mut cards = state.checkpoint.cards();
    cards.find(|card| card.peer == key && card.subject.kind() == CardKind::Pair).map(|card| card.id)
}
