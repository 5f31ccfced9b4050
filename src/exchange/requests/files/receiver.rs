//! The computer that asks for files or a listing, or is offered files.

use drawbridge_checkpoint::{ToAgent, ToPeer};
use drawbridge_files::{OfferedFiles, SavedFiles};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Problem, PublicKey, RequestId, Text};

use super::{
    FETCHING_MANIFEST, PartOf, TRANSFERRING, Transfer, TransferRequest, file_names, reply_check,
    size_limit, update_transfer,
};
use crate::Transaction;
use crate::requests::request::Request;
use crate::requests::stage::Ending;
use crate::requests::{
    Body, Direction, Kind, archive, attachments, clearing, lifecycle, opening, progress, task,
};

pub fn request_file(
    tx: &mut Transaction,
    peer: Option<&str>,
    path: Text,
    reason: Option<Text>,
) -> Result<RequestId, Problem> {
    let message = |id| Message::FileRequest { id, path: path.clone(), reason: reason.clone() };
    ask(tx, peer, Kind::File, message)
}

pub fn request_listing(
    tx: &mut Transaction,
    peer: Option<&str>,
    path: Option<Text>,
    pattern: Option<Text>,
    offset: usize,
) -> Result<RequestId, Problem> {
    let message =
        |id| Message::ListRequest { id, path: path.clone(), pattern: pattern.clone(), offset };
    ask(tx, peer, Kind::Listing, message)
}

pub(crate) fn receive_offer(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    message: Message,
) -> Result<AckStatus, Problem> {
    let is_recalled = TransferRequest::in_memory(tx, id).is_some_and(|transfer_request| {
        transfer_request.request.is(Kind::Offer, Direction::Incoming, peer)
            && transfer_request.is_recalled()
    });
    if is_recalled {
        return Ok(resume_after_recall(tx, id));
    }
    let is_repeat = archive::find(tx, id)?.is_some();
    let part_of = match message {
        Message::Offer { part_of: Some(request), .. } if !is_repeat => {
            match archive::find(tx, request)?.map(|request| request.direction) {
                // Unless the cleared result of a task names these files, this is an ordinary offer.
                Some(Direction::Outgoing) => task::result_announcing_patch(tx, peer, &message)
                    .map(|_| PartOf::AwaitedPatch(request)),
                _ => match attachments::check_expected(tx, peer, request, &message) {
                    Ok(()) => Some(PartOf::Attachment(request)),
                    Err(status) => return Ok(status),
                },
            }
        }
        _ => None,
    };
    let transfer = Transfer { part_of, ..Transfer::new(Kind::Offer) };
    opening::receive(tx, peer, id, Body::Transfer(transfer.into()), |tx| {
        fetch_manifest(tx, id, message);
        Ok(())
    })
}

/// Takes in the files or the listing that reply to this computer's own request.
pub(crate) fn receive_reply(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    kind: Kind,
    message: Message,
) -> Result<AckStatus, Problem> {
    let asked = archive::find(tx, id)?
        .filter(|request| request.is(kind, Direction::Outgoing, peer) && request.was_sent);
    let Some(transfer_request) = asked.as_ref().and_then(TransferRequest::of) else {
        return Ok(AckStatus::Refused);
    };
    let TransferRequest { request, transfer } = transfer_request;
    if transfer.given.as_ref() == Some(&message) {
        return Ok(if transfer_request.is_recalled() {
            resume_after_recall(tx, id)
        } else {
            AckStatus::Stored { state: request.progress() }
        });
    } else if !request.is_open() || request.has_reply() {
        return Ok(AckStatus::Refused);
    }
    tx.checkpoint.withdraw(id);
    let Message::Listing { listing, .. } = &message else {
        fetch_manifest(tx, id, message);
        return Ok(progress::acknowledge_with_state(tx, id));
    };
    // A peer that cannot page its listings sends the first page again.
    if matches!(transfer.asked, Some(Message::ListRequest { offset, .. }) if offset == listing.offset)
    {
        update_transfer(tx, id, |transfer| transfer.given = Some(message.clone()));
        clearing::submit_to_agent(tx, id, ToAgent::new(peer, message));
    } else {
        lifecycle::end(tx, id, Ending::Unsupported);
    }
    Ok(AckStatus::STORED)
}

/// Submits the offered files to the checkpoint, now that their names have arrived.
pub(super) fn submit_offered(
    tx: &mut Transaction,
    transfer_request: TransferRequest,
    offered: OfferedFiles,
) {
    let TransferRequest { request, transfer } = transfer_request;
    let OfferedFiles { overview, screened, paths } = offered;
    let reply_flags = reply_check::flags_for_reply(tx, transfer_request, &overview);
    file_names::store(tx, request.id, &overview, &paths);
    update_transfer(tx, request.id, |transfer| transfer.overview = Some(overview));
    if let Some(message) = transfer.given.clone() {
        let mut item = ToAgent::new(request.peer, message).with_screened_names(&screened);
        if let Some(result) = task::result_announcing_patch(tx, request.peer, item.message()) {
            item = item.as_task_patch(&result);
        }
        clearing::submit_to_agent(tx, request.id, item.with_flags(reply_flags));
    }
    if let Some(PartOf::Attachment(id)) = transfer.part_of {
        attachments::submit_if_all_named(tx, id);
    }
}

pub(super) fn record_saved(
    tx: &mut Transaction,
    TransferRequest { request, transfer }: TransferRequest,
    saved: SavedFiles,
) {
    let (id, path) = (request.id, saved.path.clone());
    update_transfer(tx, id, |transfer| transfer.saved = Some(saved));
    lifecycle::end(tx, id, Ending::Done);
    if let Some(PartOf::Attachment(request)) = transfer.part_of {
        attachments::note_saved(tx, request, path);
    } else if let Some(offer) = &transfer.given
        && task::note_patch_saved(tx, request.peer, offer, path)
    {
        lifecycle::update(tx, id, |request| request.unread = false);
    }
}

/// Makes a request for files or a listing. A call that is retried gives the same open request.
/// After that one has ended it gives a new one, since the file may have changed.
fn ask(
    tx: &mut Transaction,
    peer: Option<&str>,
    kind: Kind,
    message_for: impl Fn(RequestId) -> Message,
) -> Result<RequestId, Problem> {
    let peer = opening::peer_named(tx, peer)?;
    let id = RequestId::random();
    let message = message_for(id);
    if !message.is_within_limits() {
        return Err(Problem::BadFileText);
    }
    let is_same =
        |request: &Request, transfer: &Transfer| transfer.asked == Some(message_for(request.id));
    if let Some(earlier) = opening::find_repeated(tx, peer, is_same) {
        return Ok(earlier);
    }
    let transfer = Transfer { asked: Some(message.clone()), ..Transfer::new(kind) };
    opening::create_outgoing(tx, id, peer, Body::Transfer(transfer.into()))?;
    clearing::submit_to_peer(tx, id, ToPeer::new(peer, message));
    Ok(id)
}

/// Starts fetching the names of the offered files, for the screens and the card. No content is
/// fetched until the names are cleared.
fn fetch_manifest(tx: &mut Transaction, id: RequestId, offer: Message) {
    update_transfer(tx, id, |transfer| transfer.given = Some(offer));
    lifecycle::advance(tx, id, FETCHING_MANIFEST);
    size_limit::enforce_on(tx, id);
}

/// Continues a transfer that a stricter rule had sent back to a card on the sender's computer. The
/// sender repeats its offer once its person has approved that card.
fn resume_after_recall(tx: &mut Transaction, id: RequestId) -> AckStatus {
    let was_cleared = tx.requests.get(id).is_some_and(|request| request.for_agent.is_some());
    lifecycle::advance(tx, id, if was_cleared { TRANSFERRING } else { FETCHING_MANIFEST });
    progress::acknowledge_with_state(tx, id)
}
