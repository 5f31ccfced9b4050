//! Pairing and unpairing. The joiner is the computer that was given an invite, and the inviter is the
//! one that made it. Each attempt to pair is a request, so that it has a state and a place in History.

mod inviter;
pub(crate) mod invites;
mod joiner;
mod renaming;
mod wording;

use drawbridge_checkpoint::Peer;
use drawbridge_model::wire::MessageKind;
use drawbridge_model::{PublicKey, RequestId, RequestState};
pub(crate) use inviter::{DialerStatus, classify_dialer, refusal_after};
pub use invites::{
    InviteId, InviteState, NewInvite, OpenInvite, create_invite, invite_state, open_invites,
    withdraw_invite,
};
pub(crate) use joiner::{begin_dialing, hear_from_inviter};
pub use joiner::{confirm_safety_number, join, reject_safety_number};
pub(crate) use renaming::after_renaming;
use serde::{Deserialize, Serialize};

use crate::Transaction;
use crate::brain::mirrors;
use crate::requests::files::size_limit;
use crate::requests::kind::RequestKind;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;
use crate::requests::{Body, BodyRecord, Direction, Kind, KindEnding, lifecycle};

#[derive(Clone)]
pub(crate) struct Pairing;

/// An unpairing is only an entry in History, so it has ended as soon as it is created.
#[derive(Clone)]
pub(crate) struct Unpairing;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub(crate) enum InviteEnding {
    #[serde(rename = "invite_expired")]
    #[strum(serialize = "invite_expired")]
    Expired,
    #[serde(rename = "invite_used")]
    #[strum(serialize = "invite_used")]
    Used,
    #[serde(rename = "invite_unknown")]
    #[strum(serialize = "invite_unknown")]
    Unknown,
}

const INVITE_EXPIRED: Ending = Ending::OfKind(KindEnding::Pairing(InviteEnding::Expired));
const INVITE_USED: Ending = Ending::OfKind(KindEnding::Pairing(InviteEnding::Used));
const INVITE_UNKNOWN: Ending = Ending::OfKind(KindEnding::Pairing(InviteEnding::Unknown));

/// Ends every attempt to pair with the new peer. There are two if each used the other's invite.
pub(crate) fn after_pairing(tx: &mut Transaction, key: PublicKey) {
    let name = tx.checkpoint.name_of(key);
    let is_attempt = |request: &Request| {
        request.kind() == Kind::Pairing && request.peer == key && request.is_open()
    };
    for id in tx.requests.keys_where(is_attempt) {
        lifecycle::update(tx, id, |request| request.peer_name = name.clone());
        lifecycle::end(tx, id, Ending::Done);
    }
    size_limit::apply_own_limit(tx);
    mirrors::offer_copy(tx, key);
    tx.checkpoint.refresh_introductions(tx.now);
}

/// Unpairs a peer that has said that it is not paired with this computer. A peer that was
/// introduced and has never linked stays, since it may simply not have approved this computer yet.
pub(crate) fn unpaired_by(tx: &mut Transaction, key: PublicKey) {
    if tx.checkpoint.peer(key).is_some_and(|peer| peer.team_ties.is_unconfirmed) {
        return;
    }
    if let Some(peer) = tx.checkpoint.remove_peer(key, tx.now) {
        after_unpairing(tx, &peer, Ending::UnpairedThere);
    }
}

/// Ends the former peer's requests with `ending`, and forgets what was kept about it. A patch is
/// this computer's own finished work, so its card stays.
pub(crate) fn after_unpairing(tx: &mut Transaction, peer: &Peer, ending: Ending) {
    let is_with_peer =
        |request: &Request| request.peer == peer.key && request.kind() != Kind::Patch;
    for id in tx.requests.keys_where(is_with_peer) {
        lifecycle::end(tx, id, ending);
    }
    tx.outbox.remove_where(|item| item.peer() == peer.key);
    tx.peer_limits.remove(peer.key.record_id());
    tx.peer_projects.remove(peer.key.record_id());
    tx.run_budgets.remove(peer.key.record_id());
    tx.mirrors.remove(peer.key.record_id());
    tx.copies.withdraw(peer.key);
    tx.checkpoint.refresh_introductions(tx.now);

    let id = RequestId::random();
    let direction =
        if ending == Ending::UnpairedHere { Direction::Outgoing } else { Direction::Incoming };
    lifecycle::create(tx, id, direction, peer.key, Body::Unpairing(Unpairing));
    lifecycle::update(tx, id, |request| request.peer_name = peer.name.clone());
    lifecycle::end(tx, id, Ending::Done);
}

impl RequestKind for Pairing {
    fn kind(&self) -> Kind {
        Kind::Pairing
    }

    fn opening_message(&self) -> Option<MessageKind> {
        None
    }

    fn to_record(&self) -> BodyRecord {
        BodyRecord::default()
    }

    fn state(&self, stage: Stage) -> RequestState {
        if stage == Stage::Ended(INVITE_EXPIRED) {
            RequestState::Expired
        } else {
            stage.default_state()
        }
    }

    fn ending_when_overdue(&self, request: &Request) -> Option<Ending> {
        matches!(request.stage, Stage::Queued | Stage::AwaitingPeerApproval)
            .then_some(Ending::Undelivered)
    }

    /// When a joiner cancels, its card leaves the inviter's page, and the person must learn why.
    fn announces_end(&self, request: &Request) -> bool {
        request.direction == Direction::Outgoing || request.ending() == Some(Ending::CancelledThere)
    }

    fn sentence(&self, request: &Request, situation: Situation) -> Option<String> {
        wording::sentence(request, situation)
    }
}

impl RequestKind for Unpairing {
    fn kind(&self) -> Kind {
        Kind::Unpairing
    }

    fn opening_message(&self) -> Option<MessageKind> {
        None
    }

    fn to_record(&self) -> BodyRecord {
        BodyRecord::default()
    }

    fn reports_end_to_agent(&self, _: &Request) -> bool {
        false
    }

    fn announces_end(&self, request: &Request) -> bool {
        request.direction == Direction::Incoming
    }

    fn is_success(&self) -> bool {
        false
    }

    fn sentence(&self, request: &Request, _: Situation) -> Option<String> {
        let peer = &request.peer_name;
        Some(match request.direction {
            Direction::Outgoing => format!("You unpaired {peer}."),
            Direction::Incoming => {
                format!("{peer} unpaired from this computer. Pairing again takes a new invite.")
            }
        })
    }
}
