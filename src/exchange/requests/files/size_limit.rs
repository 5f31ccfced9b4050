//! The largest file. Each computer tells the other its own limit, and the smaller one applies.

use drawbridge_model::limits::{DEFAULT_LARGEST_FILE, LARGEST_FILE_RANGE};
use drawbridge_model::wire::{AckStatus, Message, MessageKind};
use drawbridge_model::{
    Digest, PublicKey, RequestId, Side, Size, SizeLimit, SkipReason, TransferFault,
};
use drawbridge_store::Row;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TransferRequest, fail, sender};
use crate::notices::Notice;
use crate::{State, Transaction, delivery};

/// The size limits that this computer and one peer have told each other. Both assume the default
/// until they are told otherwise.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PeerLimit {
    key: PublicKey,
    theirs: u64,
    /// What was last queued for the peer as this computer's limit.
    told: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct LargestFile {
    pub applies: u64,
    pub mine: u64,
    pub theirs: u64,
}

impl Row for PeerLimit {
    type Key = Digest;
    const TABLE: &str = "peer_limits";

    fn key(&self) -> Digest {
        self.key.record_id()
    }
}

pub(crate) fn with_peer(state: &State, peer: PublicKey) -> LargestFile {
    let mine = own_limit(state);
    let theirs = peer_limit(state, peer).theirs;
    LargestFile { applies: mine.min(theirs), mine, theirs }
}

/// Tells each peer that has not heard this computer's limit, and ends what is now too large.
pub(crate) fn apply_own_limit(tx: &mut Transaction) {
    let largest_file = own_limit(tx);
    let limits = tx.checkpoint.peers().iter().map(|peer| peer_limit(tx, peer.key));
    for limit in limits.filter(|limit| limit.told != largest_file).collect::<Vec<_>>() {
        let peer = limit.key;
        tx.peer_limits.insert(PeerLimit { told: largest_file, ..limit });
        tx.outbox.remove_where(|item| {
            item.peer() == peer && item.message().kind() == MessageKind::Limit
        });
        delivery::send_notice(tx, peer, Message::Limit { id: RequestId::random(), largest_file });
        for id in tx.requests.keys_where(|request| request.peer == peer) {
            match TransferRequest::in_memory(tx, id)
                .filter(|&transfer_request| card_depends_on_limit(tx, transfer_request))
            {
                Some(transfer_request) => {
                    sender::prepare(tx, id, transfer_request.transfer.selection.clone())
                }
                None => enforce_on(tx, id),
            }
        }
    }
}

pub(crate) fn receive(tx: &mut Transaction, peer: PublicKey, theirs: u64) -> AckStatus {
    let before = peer_limit(tx, peer);
    if theirs > before.theirs {
        let mine = own_limit(tx);
        let effect = if mine < theirs {
            format!("Yours stays {}, and applies. Settings can raise it.", Size(mine))
        } else {
            format!("That now applies, since yours is {}.", Size(mine))
        };
        let name = tx.checkpoint.name_of(peer);
        let text = format!("{name} raised its largest file to {}. {effect}", Size(theirs));
        tx.notices.push(Notice { good: true, ..Notice::warning(peer, text, tx.now) });
    }
    if theirs != before.theirs {
        tx.peer_limits.insert(PeerLimit { theirs, ..before });
    }
    AckStatus::STORED
}

/// The size limit that this computer applies to a transfer. A receiver applies only its own limit,
/// since the sender has applied its own.
pub(super) fn for_transfer(state: &State, transfer_request: TransferRequest) -> SizeLimit {
    if transfer_request.sends_files() {
        limit_for_sending(state, transfer_request.request.peer)
    } else {
        SizeLimit { bytes: own_limit(state), whose: Side::Receiver }
    }
}

pub fn limit_for_sending(state: &State, peer: PublicKey) -> SizeLimit {
    let LargestFile { mine, theirs, .. } = with_peer(state, peer);
    // No honest peer has a limit below the allowed range.
    if (*LARGEST_FILE_RANGE.start()..mine).contains(&theirs) {
        SizeLimit { bytes: theirs, whose: Side::Receiver }
    } else {
        SizeLimit { bytes: mine, whose: Side::Sender }
    }
}

/// Fails the transfer if one of its files is over the limit.
pub(super) fn enforce_on(tx: &mut Transaction, id: RequestId) {
    if let Some(fault) = TransferRequest::in_memory(tx, id)
        .and_then(|transfer_request| fault_if_over(tx, transfer_request))
    {
        fail(tx, id, fault);
    }
}

fn fault_if_over(state: &State, transfer_request: TransferRequest) -> Option<TransferFault> {
    for_transfer(state, transfer_request).check(transfer_request.transfer.manifest()?.largest).err()
}

/// Whether the files on a card must be chosen again under a new limit.
fn card_depends_on_limit(state: &State, transfer_request: TransferRequest) -> bool {
    let TransferRequest { request, transfer } = transfer_request;
    let is_card = transfer_request.sends_files()
        && !request.was_sent
        && state.checkpoint.card(request.id).is_some();
    let left_one_out = transfer
        .overview
        .as_ref()
        .is_some_and(|files| files.skipped_why.contains_key(&SkipReason::TooLarge));
    is_card
        && (transfer_request.is_unsendable()
            || fault_if_over(state, transfer_request).is_some()
            || left_one_out)
}

/// The limit that the person set on the page. `settings.json` can only lower it.
fn own_limit(state: &State) -> u64 {
    state.checkpoint.largest_file().min(state.largest_file_cap.unwrap_or(u64::MAX))
}

fn peer_limit(state: &State, key: PublicKey) -> PeerLimit {
    let assumed = PeerLimit { key, theirs: DEFAULT_LARGEST_FILE, told: DEFAULT_LARGEST_FILE };
    state.peer_limits.get(key.record_id()).cloned().unwrap_or(assumed)
}
