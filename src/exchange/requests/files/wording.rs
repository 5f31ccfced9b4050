//! The sentences about files. An agent reads them too, so they never hold a file's name.

use std::path::Path;

use drawbridge_model::limits::{MAX_DEPTH, MAX_ENTRIES, MIN_FREE_BYTES};
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Listing, Name, PublicKey, Side, Size, SizeLimit, SkipCounts, SkipReason, TransferFault,
};

use super::{
    FETCHING_MANIFEST, NO_FILE, PREPARING, PartOf, TRANSFERRING, Transfer, TransferEnding,
    TransferRequest, UNSHARED,
};
use crate::State;
use crate::requests::Direction::{Incoming, Outgoing};
use crate::requests::kind::RequestKind;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;
use crate::requests::{Kind, KindEnding};

const ON_THE_PAGE: &str = "is waiting for your approval on the approval page.";

pub(super) fn content_noun(transfer: &Transfer) -> &'static str {
    if !transfer.moves_files() {
        "listing"
    } else if matches!(transfer.part_of, Some(PartOf::PatchToSend { .. } | PartOf::AwaitedPatch(_)))
    {
        "patch"
    } else if transfer.overview.as_ref().is_some_and(|overview| overview.is_folder) {
        "folder"
    } else {
        "file"
    }
}

pub(super) fn sentence(transfer_request: TransferRequest, situation: Situation) -> Option<String> {
    let TransferRequest { request, transfer } = transfer_request;
    let peer = &request.peer_name;
    let noun = content_noun(transfer);
    Some(match (request.stage, request.direction) {
        (Stage::Ended(ending), _) => {
            return ending_sentence(situation.state, transfer_request, ending);
        }
        (Stage::AwaitingApproval, Outgoing) if transfer_request.sends_files() => {
            format!("The {noun} for {peer} {ON_THE_PAGE}")
        }
        (Stage::AwaitingApproval, Incoming) if transfer.kind == Kind::Offer => {
            format!("An offer from {peer} {ON_THE_PAGE}")
        }
        _ if transfer_request.is_unsendable() => format!("A request from {peer} {ON_THE_PAGE}"),
        (Stage::ReplyAwaitingApproval, Incoming) if transfer.answer.is_none() => {
            format!("The {noun} for {peer} {ON_THE_PAGE}")
        }
        (Stage::AwaitingPeerApproval, _) if transfer_request.sends_files() => {
            format!("The {noun} is waiting for the person on {peer} to accept it.")
        }
        (Stage::InPeerInbox, _) if transfer.kind == Kind::File => format!(
            "Nothing that {peer} shares with you has that name, so the person or the agent there \
             has to pick what you meant. list_peer_files shows what is shared."
        ),
        (Stage::InInbox, _) => format!(
            "{peer} asked for something that is not in a project shared with it. Pick it on the approval \
             page, or have your agent answer with offer_file."
        ),
        (PREPARING, _) => format!("Reading and checking what would go to {peer}."),
        (Stage::PeerPreparingReply | Stage::InPeerInbox, _) => {
            format!("{peer} is looking for it, and checking it.")
        }
        (FETCHING_MANIFEST | TRANSFERRING, _) if !situation.is_online(request.peer) => {
            format!("{peer} is offline. The transfer goes on by itself when it is back.")
        }
        (FETCHING_MANIFEST, _) => format!("Looking at what {peer} offers."),
        (TRANSFERRING, _) if transfer_request.sends_files() => {
            format!("Sending the {noun} to {peer}.")
        }
        (TRANSFERRING, _) => format!("Receiving the {noun} from {peer}."),
        _ => return None,
    })
}

pub(super) fn fault_sentence(
    state: &State,
    transfer_request: TransferRequest,
    fault: TransferFault,
) -> String {
    describe_fault(
        state,
        &transfer_request.request.peer_name,
        transfer_request.sends_files(),
        fault,
    )
}

/// Explains why files cannot be sent, when they were read before any request was created.
pub fn why_unsendable(state: &State, peer: PublicKey, fault: TransferFault) -> String {
    describe_fault(state, &state.checkpoint.name_of(peer), true, fault)
}

fn describe_fault(state: &State, peer: &Name, is_sender: bool, fault: TransferFault) -> String {
    let is_here = |side| (side == Side::Sender) == is_sender;
    let computer = |side| if is_here(side) { "this computer" } else { peer.as_str() };
    let sender = computer(Side::Sender);
    let receiver = computer(Side::Receiver);
    match fault {
        TransferFault::TooLarge(SizeLimit { bytes, whose }) => {
            let remedy = if !is_here(whose) {
                "The person there can raise it in Settings"
            } else if state.largest_file_cap == Some(bytes) {
                "You can raise maxFileBytes in settings.json"
            } else {
                "You can raise it in Settings on the approval page"
            };
            format!(
                "A file is over the limit of {} that is set on {}. {remedy}; the smaller of the two \
                 computers' limits applies.",
                Size(bytes),
                computer(whose)
            )
        }
        TransferFault::TooMany => format!(
            "The folder is over the limit of {MAX_ENTRIES} files and folders, or of {MAX_DEPTH} \
             levels, or its paths are too long in all. Send it in parts."
        ),
        TransferFault::DiskFull { whose: Side::Receiver } => format!(
            "The disk of {receiver} is too full: a transfer must leave {} free. Make room, then try \
             again.",
            Size(MIN_FREE_BYTES)
        ),
        TransferFault::DiskFull { whose: Side::Sender } => {
            format!("The disk of {sender} is full. Make room, then try again.")
        }
        TransferFault::Changed => format!(
            "A file changed on {sender} after it was checked, so the transfer stopped and nothing \
             was kept. Try again for the new version."
        ),
        TransferFault::Unreadable => {
            format!("It could not be read on {sender}. Check its permissions, then try again.")
        }
        TransferFault::Unwritable => format!(
            "It could not be stored on {receiver}. Check that Drawbridge's data folder can be \
             written, then try again."
        ),
        TransferFault::Damaged => format!(
            "What reached {receiver} was not what {sender} had offered, so nothing was kept. Try \
             again."
        ),
        TransferFault::Unknown => format!(
            "It failed on {peer}, for a reason that this version does not know. Update Drawbridge."
        ),
    }
}

fn ending_sentence(
    state: &State,
    transfer_request: TransferRequest,
    ending: Ending,
) -> Option<String> {
    let TransferRequest { request, transfer } = transfer_request;
    let peer = &request.peer_name;
    Some(match ending {
        Ending::OfKind(KindEnding::Transfer(
            TransferEnding::Failed(fault) | TransferEnding::FailedThere(fault),
        )) => fault_sentence(state, transfer_request, fault),
        UNSHARED => format!("It was stopped, because its folder is no longer shared with {peer}."),
        NO_FILE if request.direction == Outgoing => {
            format!("{peer} answered in words, and sent no file.")
        }
        NO_FILE => format!("The answer reached {peer}, with no file."),
        Ending::Done => match &transfer.given {
            Some(Message::Listing { listing, .. }) => listing_sentence(request, listing),
            _ => arrival_sentence(transfer_request),
        },
        _ if !transfer.moves_files() => return None,
        Ending::DeniedThere if transfer_request.sends_files() => {
            format!("{peer} denied the {}.", transfer.reply_noun())
        }
        Ending::Undelivered if transfer.given.is_some() => {
            format!(
                "It expired, because the {} made no progress for too long.",
                content_noun(transfer)
            )
        }
        Ending::CancelledHere if transfer_request.sends_files() && request.was_sent => {
            format!("The transfer was cancelled, unless all of it had just reached {peer}.")
        }
        Ending::CancelledHere => "The transfer was cancelled.".to_owned(),
        Ending::CancelledThere => format!("{peer} cancelled the transfer."),
        _ => return None,
    })
}

fn listing_sentence(request: &Request, listing: &Listing) -> String {
    let peer = &request.peer_name;
    if request.direction == Incoming {
        format!("The listing reached {peer}.")
    } else if !listing.found {
        format!("{peer} shares nothing at that path.")
    } else if listing.next_offset().is_some() {
        format!(
            "{peer} listed entries {} to {} of {}, sorted by path.",
            listing.offset + 1,
            listing.offset + listing.entries.len(),
            listing.total.unwrap_or_default()
        )
    } else if listing.more {
        format!("{peer} listed only some. Give a path or a pattern to narrow it.")
    } else if !listing.entries.is_empty() {
        format!("{peer} sent the listing.")
    } else if listing.offset > 0 {
        format!("The listing from {peer} ends before that offset.")
    } else {
        format!("{peer} shares nothing that matches.")
    }
}

fn arrival_sentence(transfer_request: TransferRequest) -> String {
    let TransferRequest { request, transfer } = transfer_request;
    let peer = &request.peer_name;
    let noun = content_noun(transfer);
    let size = Size(transfer.manifest().map_or(0, |manifest| manifest.bytes));
    let mut sentence = if transfer_request.sends_files() {
        format!("The {noun} reached {peer} ({size}).")
    } else {
        // The folder has the name that the peer had at the time.
        let saved_in = transfer.saved.as_ref().and_then(|saved| Path::new(&saved.path).parent());
        let folder = saved_in.and_then(|folder| folder.file_name()?.to_str());
        let folder = folder.unwrap_or(peer.as_str());
        format!("The {noun} from {peer} is in received/{folder}/ ({size}, verified).")
    };
    if let Some(count @ 1..) = transfer.saved.as_ref().map(|saved| saved.renamed_count) {
        sentence += &format!(" Renamed, to be safe and distinct: {count}, listed in History.");
    }
    if let Some(count @ 1..) = transfer.saved.as_ref().map(|saved| saved.executable_count) {
        sentence += &format!(
            " Files that were executable there, and are not here: {count}. If you trust them, \
             `drawbridge make-executable {}` restores that.",
            request.id
        );
    }
    let Some(
        Message::Files { left_out: count @ 1.., left_out_why: why, .. }
        | Message::Offer { left_out: count @ 1.., left_out_why: why, .. },
    ) = &transfer.given
    else {
        return sentence;
    };
    let reasons = if why.is_empty() { count.to_string() } else { describe_left_out(why) };
    if transfer_request.sends_files() {
        format!("{sentence} Left out, and named in History: {reasons}.")
    } else if why.contains_key(&SkipReason::Ignored) {
        format!("{sentence} Left out there: {reasons}. An ignored file can be asked for by name.")
    } else {
        format!("{sentence} Left out there: {reasons}.")
    }
}

fn describe_left_out(counts: &SkipCounts) -> String {
    let reasons = counts.iter().map(|(reason, count)| {
        let why = match reason {
            SkipReason::TooLarge => "over the size limit",
            SkipReason::Unreadable => "unreadable",
            SkipReason::Flagged => "kept back",
            SkipReason::DrawbridgeHome => "of Drawbridge's own",
            SkipReason::History => "of version history",
            SkipReason::Link => "as a link",
            SkipReason::Special => "as no regular file",
            SkipReason::Ignored => "ignored by git",
            SkipReason::Unknown => "for another reason",
        };
        format!("{count} {why}")
    });
    reasons.collect::<Vec<_>>().join(", ")
}
