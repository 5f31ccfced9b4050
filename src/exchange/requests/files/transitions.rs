//! What happens to a transfer when one of its messages is cleared or acknowledged, and what each
//! side tells the other. Unlike other requests, both sides have progress to report.

use drawbridge_checkpoint::{Cleared, ToAgent, ToPeer};
use drawbridge_model::wire::{AckStatus, Message, Progress, TransferOutcome};
use drawbridge_model::{PublicKey, RequestId, RequestState};

use super::{
    FETCHING_MANIFEST, TRANSFERRING, TransferEnding, TransferRequest, UNSHARED, fail,
    update_transfer,
};
use crate::Transaction;
use crate::requests::kind::{RequestKind, Transitions};
use crate::requests::stage::{Ending, Stage};
use crate::requests::{Direction, Kind, KindEnding, clearing, lifecycle, progress};

pub(super) const TRANSITIONS: Transitions =
    Transitions { send, hand_to_agent, peer_has_stored, peer_has_advanced, clean_up };

/// Ends a transfer in the way that the peer says it has ended on its side.
pub(crate) fn receive_outcome(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    outcome: TransferOutcome,
) -> AckStatus {
    let known =
        TransferRequest::in_memory(tx, id).filter(|TransferRequest { request, transfer }| {
            let peer_has_it = request.was_sent || request.direction == Direction::Incoming;
            request.peer == peer && transfer.moves_files() && peer_has_it
        });
    let Some(known) = known else { return AckStatus::STORED };
    let ending = match outcome {
        TransferOutcome::Received if known.sends_files() && known.request.was_sent => Ending::Done,
        TransferOutcome::Received => return AckStatus::Refused,
        TransferOutcome::Cancelled => Ending::CancelledThere,
        TransferOutcome::Failed { fault } => TransferEnding::FailedThere(fault).into(),
        TransferOutcome::Unknown => Ending::Unsupported,
    };
    lifecycle::end(tx, id, ending);
    AckStatus::STORED
}

pub(super) fn progress_for_peer(
    TransferRequest { request, transfer }: TransferRequest,
) -> Option<Progress> {
    match request.stage {
        // The offer is about to become a card.
        FETCHING_MANIFEST if transfer.kind == Kind::Offer => Some(Progress::Waiting),
        _ if transfer.is_reported_as_waiting(request) => Some(Progress::Waiting),
        Stage::Queued if transfer.given.is_some() => Some(Progress::Working),
        Stage::Ended(Ending::RunFailed(_)) => Some(Progress::Failed),
        // A transfer's failure has a message of its own, which names the cause.
        _ if transfer.moves_files() && request.state() == RequestState::Failed => None,
        _ => progress::default_progress(request),
    }
}

pub(super) fn notice(transfer_request: TransferRequest) -> Option<Message> {
    let TransferRequest { request, transfer } = transfer_request;
    let is_outgoing = request.direction == Direction::Outgoing;
    if !transfer.moves_files() {
        return progress::default_notice(request);
    } else if is_outgoing && !request.was_sent {
        return None;
    }
    let ended = |outcome| Some(Message::Ended { id: request.id, outcome });
    let progress = progress::progress_notice(request);
    match request.stage {
        Stage::Ended(ending) => match ending {
            Ending::Done if !transfer_request.sends_files() => ended(TransferOutcome::Received),
            Ending::OfKind(KindEnding::Transfer(TransferEnding::Failed(fault))) => {
                ended(TransferOutcome::Failed { fault })
            }
            Ending::CancelledHere => ended(TransferOutcome::Cancelled),
            Ending::DeniedHere
            | Ending::Forbidden
            | UNSHARED
            | Ending::ExpiredHere
            | Ending::Undelivered => {
                if is_outgoing {
                    ended(TransferOutcome::Cancelled)
                } else {
                    progress
                }
            }
            Ending::RunFailed(_) if !is_outgoing => progress,
            _ => None,
        },
        Stage::Queued => None,
        // A stricter rule may have recalled files that were on their way.
        stage if stage.is_card() && transfer_request.sends_files() => progress,
        // Until the files are offered it is the sender that has news, and after that the receiver.
        _ if transfer_request.sends_files() => progress.filter(|_| !request.was_sent),
        _ => progress.filter(|_| transfer.given.is_some()),
    }
}

fn send(tx: &mut Transaction, id: RequestId, cleared: Cleared<ToPeer>) {
    let message = cleared.item().message();
    if let &Message::Ended { outcome: TransferOutcome::Failed { fault }, .. } = message {
        // Ending the request tells the peer why.
        return fail(tx, id, fault);
    }
    if message.manifest().is_some() {
        update_transfer(tx, id, |transfer| transfer.clearance = Some(cleared.to_stored()));
    }
    clearing::default_send(tx, id, cleared);
}

fn hand_to_agent(tx: &mut Transaction, id: RequestId, cleared: Cleared<ToAgent>) {
    if cleared.item().message().manifest().is_none() {
        return clearing::default_hand_to_agent(tx, id, cleared);
    }
    clearing::keep_for_agent(tx, id, &cleared);
    lifecycle::advance(tx, id, TRANSFERRING);
}

/// A reply with files does not end the request, since the peer has yet to fetch them.
fn peer_has_stored(tx: &mut Transaction, id: RequestId, message: &Message, stage: Stage) {
    if message.manifest().is_some() {
        peer_has_advanced(tx, id, stage);
    } else {
        progress::default_peer_has_stored(tx, id, message, stage);
    }
}

fn peer_has_advanced(tx: &mut Transaction, id: RequestId, stage: Stage) {
    let Some(transfer_request) = TransferRequest::in_memory(tx, id) else { return };
    let TransferRequest { request, transfer } = transfer_request;
    let is_fetching = !transfer_request.sends_files()
        && matches!(request.stage, FETCHING_MANIFEST | TRANSFERRING);
    if is_fetching && stage == Stage::AwaitingPeerApproval {
        // The sender has recalled the files. What has arrived is kept until it decides.
        return lifecycle::advance(tx, id, stage);
    }
    let is_serving = transfer.clearance.is_some();
    let stage = match stage {
        Stage::PeerAgentWorking | Stage::InPeerInbox if is_serving => TRANSFERRING,
        Stage::PeerAgentWorking if transfer.asked.is_some() => Stage::PeerPreparingReply,
        stage => stage,
    };
    let concerns_files =
        if matches!(stage, Stage::Ended(_)) { transfer.moves_files() } else { is_serving };
    if progress::awaits_reply(request) || (request.was_sent && concerns_files) {
        progress::follow_peer(tx, id, stage);
    }
}

/// Drops the preview, so that History keeps names and sizes but none of a file's content.
fn clean_up(tx: &mut Transaction, id: RequestId) {
    update_transfer(tx, id, |transfer| {
        transfer.overview.iter_mut().for_each(|overview| overview.preview = None);
    });
}
