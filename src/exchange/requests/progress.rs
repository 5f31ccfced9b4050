//! What each computer tells the other about where a request stands.

use drawbridge_model::wire::{AckStatus, Message, Progress};
use drawbridge_model::{PublicKey, RequestId, RequestState, RunFault};

use crate::Transaction;
use crate::requests::kind::Transitions;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::{Direction, lifecycle};

/// What the peer is told of its request. A refusal by a rule and a denial by the person look the
/// same to the peer.
pub(crate) fn default_progress(request: &Request) -> Option<Progress> {
    match request.state() {
        RequestState::WaitingForYou => Some(Progress::Waiting),
        RequestState::Working => Some(Progress::Working),
        RequestState::Delivered | RequestState::Queued => Some(Progress::Delivered),
        RequestState::Denied => Some(Progress::Denied),
        RequestState::Expired => Some(Progress::Expired),
        RequestState::Failed => Some(Progress::Failed),
        RequestState::WaitingForThem
        | RequestState::NeedsInput
        | RequestState::Done
        | RequestState::Cancelled => None,
    }
}

pub(crate) fn progress_notice(request: &Request) -> Option<Message> {
    let fault = match request.ending() {
        Some(Ending::RunFailed(fault)) => Some(fault),
        _ => None,
    };
    request.progress().map(|state| Message::Progress { id: request.id, state, fault, note: None })
}

pub(crate) fn default_notice(request: &Request) -> Option<Message> {
    match (request.direction, request.stage) {
        // The reply itself is on its way.
        (Direction::Incoming, Stage::Queued) => None,
        (Direction::Incoming, _) => progress_notice(request),
        (
            Direction::Outgoing,
            Stage::Ended(
                Ending::DeniedHere
                | Ending::Forbidden
                | Ending::ExpiredHere
                | Ending::Undelivered
                | Ending::AttachmentLost
                | Ending::CancelledHere,
            ),
        ) => cancel_notice(request),
        (Direction::Outgoing, _) => None,
    }
}

/// The message that withdraws a request. `None` if the peer never had the request, or has finished
/// with it.
pub(crate) fn cancel_notice(request: &Request) -> Option<Message> {
    (request.was_sent && !request.has_reply()).then_some(Message::Cancel { id: request.id })
}

pub(crate) fn default_waits_for_peer(request: &Request) -> bool {
    match request.stage {
        Stage::AwaitingApproval => false,
        Stage::ReplyAwaitingApproval => !request.has_reply(),
        _ => true,
    }
}

/// The acknowledgement for a message that has just moved the request on.
pub(crate) fn acknowledge_with_state(tx: &mut Transaction, id: RequestId) -> AckStatus {
    if tx.requests.get(id).is_some_and(Request::is_open) {
        // The acknowledgement says the same as the queued notice, and saves the peer a write.
        tx.outbox.remove_where(|item| item.is_about(id) && item.message().is_notice());
    }
    tx.requests.get(id).map_or(AckStatus::STORED, acknowledgement_for)
}

/// The acknowledgement that says where the request stands. It cannot name a run's fault, so it
/// leaves that to the notice that follows it.
pub(crate) fn acknowledgement_for(request: &Request) -> AckStatus {
    let has_fault = matches!(request.ending(), Some(Ending::RunFailed(_)));
    AckStatus::Stored { state: request.progress().filter(|_| !has_fault) }
}

pub(crate) fn receive(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    progress: Progress,
    fault: Option<RunFault>,
) -> AckStatus {
    let Some(stage) = stage_for(progress, fault) else { return AckStatus::Unsupported };
    if let Some(request) = tx.requests.get(id).filter(|request| request.peer == peer) {
        (request.body().transitions().peer_has_advanced)(tx, id, stage);
    }
    AckStatus::STORED
}

pub(crate) fn receive_cancel(tx: &mut Transaction, peer: PublicKey, id: RequestId) -> AckStatus {
    let is_theirs = tx.requests.get(id).is_some_and(|request| {
        request.peer == peer && request.direction == Direction::Incoming && !request.is_local()
    });
    if is_theirs {
        lifecycle::end(tx, id, Ending::CancelledThere);
    }
    AckStatus::STORED
}

/// Moves a request on once the peer has acknowledged `message`. `progress` is where the request now
/// stands there, if the peer said.
pub(crate) fn peer_has_stored(
    tx: &mut Transaction,
    id: RequestId,
    message: &Message,
    progress: Option<Progress>,
) {
    let stage = progress.and_then(|progress| stage_for(progress, None));
    if let Some(transitions) = Transitions::of(tx, id) {
        (transitions.peer_has_stored)(tx, id, message, stage.unwrap_or(Stage::InPeerInbox));
    }
}

pub(crate) fn default_peer_has_stored(
    tx: &mut Transaction,
    id: RequestId,
    _: &Message,
    stage: Stage,
) {
    let Some(request) = tx.requests.get(id) else { return };
    match request.direction {
        Direction::Incoming => lifecycle::end_after_reply(tx, id),
        Direction::Outgoing => (request.body().transitions().peer_has_advanced)(tx, id, stage),
    }
}

pub(crate) fn default_peer_has_advanced(tx: &mut Transaction, id: RequestId, stage: Stage) {
    if tx.requests.get(id).is_some_and(awaits_reply) {
        follow_peer(tx, id, stage);
    }
}

pub(crate) fn awaits_reply(request: &Request) -> bool {
    request.direction == Direction::Outgoing && request.was_sent && !request.has_reply()
}

/// Moves the request to the stage that the peer has reported.
pub(crate) fn follow_peer(tx: &mut Transaction, id: RequestId, stage: Stage) {
    if let Stage::Ended(ending) = stage {
        lifecycle::end(tx, id, ending);
    } else if tx.requests.get(id).is_some_and(|request| request.stage != stage) {
        // A stricter rule may have made the request a card again, though too late to keep it from
        // the peer.
        tx.checkpoint.withdraw(id);
        lifecycle::advance(tx, id, stage);
    }
}

fn stage_for(progress: Progress, fault: Option<RunFault>) -> Option<Stage> {
    Some(match progress {
        Progress::Waiting => Stage::AwaitingPeerApproval,
        Progress::Working => Stage::PeerAgentWorking,
        Progress::Delivered => Stage::InPeerInbox,
        Progress::Denied => Stage::Ended(Ending::DeniedThere),
        Progress::Expired => Stage::Ended(Ending::ExpiredThere),
        Progress::Failed => Stage::Ended(fault.map_or(Ending::RefusedThere, Ending::RunFailed)),
        Progress::Unknown => return None,
    })
}
