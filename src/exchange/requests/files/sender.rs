//! The computer whose files or listing would leave.

use drawbridge_checkpoint::{ChosenBy, FileOrigin, Peer, TaskPatch, ToAgent, ToPeer};
use drawbridge_files::{FolderChoices, Prepared, SharedFolders, Unsendable};
use drawbridge_model::limits::{MAX_NOTE_BYTES, MAX_OPEN_OFFERS_FOR_RUNS};
use drawbridge_model::wire::{AckStatus, Message, TransferOutcome};
use drawbridge_model::{FileSource, Listing, Problem, PublicKey, RequestId, Text};
use drawbridge_screen::Flag;

use super::{
    PREPARING, PartOf, Selection, Transfer, TransferRequest, fail, file_names, size_limit,
    update_transfer, wording,
};
use crate::requests::attachments::PreparedAttachment;
use crate::requests::request::Request;
use crate::requests::stage::Ending;
use crate::requests::{Body, Direction, Kind, archive, clearing, lifecycle, opening, task};
use crate::runs::Speaker;
use crate::{State, Transaction, notices, runs};

pub struct NewOffer {
    pub source: FileSource,
    pub note: Option<Text>,
    /// The file request that the offer answers, if any.
    pub answers: Option<RequestId>,
}

/// The peer that an offer would go to. If the offer answers a request, it goes to that request's
/// asker.
pub fn recipient(
    state: &State,
    peer: Option<&str>,
    answers: Option<RequestId>,
) -> Result<PublicKey, Problem> {
    let Some(id) = answers else { return opening::peer_named(state, peer) };
    let asker = archive::require(state, id)?.peer;
    if opening::names_another_peer(state, peer, asker)? {
        return Err(Problem::NotAwaitingFile);
    }
    Ok(asker)
}

/// An agent offers a file or folder. A call that is retried gives the same request.
pub fn offer(
    tx: &mut Transaction,
    speaker: Speaker,
    peer: PublicKey,
    NewOffer { source, note, answers }: NewOffer,
) -> Result<RequestId, Problem> {
    if note.as_ref().is_some_and(|note| !note.is_plain_within(MAX_NOTE_BYTES)) {
        return Err(Problem::BadFileText);
    }
    let chosen_by = if speaker.is_run() { ChosenBy::Run } else { ChosenBy::Agent };
    let is_same = |transfer: &Transfer| {
        transfer.selection.as_ref().is_some_and(|earlier| {
            earlier.chosen_by == chosen_by && earlier.source == source && earlier.note == note
        })
    };
    let repeated = match answers {
        Some(id) => archive::find(tx, id)?
            .filter(|request| request.body_as().is_some_and(is_same))
            .map(|_| id),
        None => opening::find_repeated(tx, peer, |_, transfer: &Transfer| {
            transfer.kind == Kind::Offer && transfer.part_of.is_none() && is_same(transfer)
        }),
    };
    if let Some(id) = repeated {
        return Ok(id);
    }
    let selection = Selection { source, chosen_by, note, choices: None };
    match answers {
        // While the request is a card, only the person can answer it.
        Some(id) if tx.requests.get(id).is_some_and(|request| speaker.may_answer(request)) => {
            answer_with(tx, id, selection).map(|()| id)
        }
        Some(_) => Err(Problem::NotAwaitingFile),
        None => create_offer(tx, peer, selection, None),
    }
}

/// A woken agent offers a file to the asker of its request `id`. If it named a peer, it must be that
/// one. For a file request, the offer is the reply.
pub fn offer_from_run(
    tx: &mut Transaction,
    speaker: Speaker,
    id: RequestId,
    peer: Option<&str>,
    source: FileSource,
    note: Option<Text>,
) -> Result<RequestId, Problem> {
    let request = tx.requests.get(id).filter(|request| speaker.may_answer(request));
    let answers = (request.ok_or(Problem::RunOver)?.kind() == Kind::File).then_some(id);
    let asker = recipient(tx, peer, Some(id)).map_err(|_| Problem::OutsideRun)?;
    let open_offers = tx
        .requests
        .iter()
        .filter(|request| request.is(Kind::Offer, Direction::Outgoing, asker) && request.is_open())
        .count();
    if answers.is_none() && open_offers >= MAX_OPEN_OFFERS_FOR_RUNS {
        return Err(Problem::TooManyOffers);
    }
    offer(tx, speaker, asker, NewOffer { source, note, answers })
}

/// The person offers a task's patch from the page. It then needs a touch.
pub fn offer_from_person(
    tx: &mut Transaction,
    peer: PublicKey,
    patch: &TaskPatch,
    source: FileSource,
    note: Text,
) -> Result<RequestId, Problem> {
    tx.checkpoint.peer(peer).ok_or(Problem::NotPaired)?;
    let is_same = |_: &Request, transfer: &Transfer| {
        transfer.selection.as_ref().is_some_and(|earlier| earlier.source == source)
    };
    if let Some(id) = opening::find_repeated(tx, peer, is_same) {
        return Ok(id);
    }
    let selection =
        Selection { source, chosen_by: ChosenBy::Person, note: Some(note), choices: None };
    let part_of = PartOf::PatchToSend { task: patch.task, conversation: patch.conversation() };
    create_offer(tx, peer, selection, Some(part_of))
}

/// The node offers the patch of a task whose approval covers that.
pub(crate) fn offer_patch(
    tx: &mut Transaction,
    peer: PublicKey,
    task: RequestId,
    conversation: RequestId,
    source: FileSource,
) {
    let selection = Selection { source, chosen_by: ChosenBy::Task, note: None, choices: None };
    if let Err(problem) =
        create_offer(tx, peer, selection, Some(PartOf::PatchToSend { task, conversation }))
    {
        notices::warn_about(
            tx,
            task,
            format!("The patch was not sent. {problem} Its card can send it."),
        );
    }
}

/// Records the offer of an attachment of the request `request`. The caller submits what is returned.
pub(crate) fn attach(
    tx: &mut Transaction,
    request: RequestId,
    peer: PublicKey,
    PreparedAttachment { id, prepared }: PreparedAttachment,
) -> Result<ToPeer, Problem> {
    let source = prepared.source.clone();
    let transfer = Transfer {
        selection: Some(Selection {
            source,
            chosen_by: ChosenBy::Agent,
            note: None,
            choices: None,
        }),
        part_of: Some(PartOf::Attachment(request)),
        ..Transfer::new(Kind::Offer)
    };
    opening::create_outgoing(tx, id, peer, Body::Transfer(transfer.clone().into()))?;
    Ok(record_prepared(tx, id, peer, &transfer, prepared))
}

/// The person chooses a file for a request that named none. It then needs a touch.
pub fn pick(tx: &mut Transaction, id: RequestId, source: FileSource) -> Result<(), Problem> {
    answer_with(
        tx,
        id,
        Selection { source, chosen_by: ChosenBy::Person, note: None, choices: None },
    )
}

/// Replaces a folder's card with one that includes more or fewer files. The new card needs a touch.
pub fn revise(tx: &mut Transaction, id: RequestId, choices: FolderChoices) -> Result<(), Problem> {
    let revisable =
        TransferRequest::in_memory(tx, id).filter(|transfer_request| transfer_request.can_revise());
    let selection =
        revisable.and_then(|transfer_request| transfer_request.transfer.selection.clone());
    let selection = selection.ok_or(Problem::CardChanged)?;
    prepare(tx, id, Some(Selection { choices: Some(choices), ..selection }));
    Ok(())
}

/// Replaces a card after findings on it were marked as harmless. The new card needs a touch even
/// under an Automatic rule, because marking a finding does not approve the files.
pub(crate) fn screen_again(tx: &mut Transaction, id: RequestId) {
    let shown = TransferRequest::in_memory(tx, id).filter(|shown| shown.can_prepare_again());
    if let Some(mut selection) = shown.and_then(|shown| shown.transfer.selection.clone()) {
        selection.choices.get_or_insert_default();
        prepare(tx, id, Some(selection));
    }
}

/// Takes in a peer's request for a file or a listing.
pub(crate) fn receive_request(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    kind: Kind,
    message: Message,
) -> Result<AckStatus, Problem> {
    opening::receive(tx, peer, id, Body::Transfer(Transfer::new(kind).into()), |tx| {
        update_transfer(tx, id, |transfer| transfer.asked = Some(message));
        prepare(tx, id, None);
        Ok(())
    })
}

/// Starts reading what would be sent. With no selection, what the peer asked for is looked up.
pub(super) fn prepare(tx: &mut Transaction, id: RequestId, selection: Option<Selection>) {
    tx.checkpoint.withdraw(id);
    lifecycle::update(tx, id, |request| {
        request.for_agent = None;
        request.flags.clear();
    });
    let peer = tx.requests.get(id).and_then(|request| tx.checkpoint.peer(request.peer));
    let is_automatic = peer.is_some_and(Peer::gets_files_automatically);
    let is_by_agent = selection.as_ref().is_some_and(|selection| selection.chosen_by.is_agent());
    update_transfer(tx, id, |transfer| {
        transfer.awaits_touch = !is_automatic && !is_by_agent;
        transfer.selection = selection;
        transfer.given = None;
        transfer.overview = None;
    });
    if clearing::is_forbidden(tx, id) {
        lifecycle::end(tx, id, Ending::Forbidden);
    } else {
        lifecycle::advance(tx, id, PREPARING);
    }
}

pub(super) fn submit_listing(
    tx: &mut Transaction,
    TransferRequest { request, transfer }: TransferRequest,
    listing: Listing,
    flags: Vec<Flag>,
    folders: SharedFolders,
) {
    let message = Message::Listing { id: request.id, listing };
    update_transfer(tx, request.id, |transfer| transfer.given = Some(message.clone()));
    let paths = folders.0.into_iter().map(|folder| folder.path).collect();
    let item = ToPeer::listing(request.peer, message, transfer.asked.clone(), paths);
    clearing::submit_to_peer(tx, request.id, item.with_flags(flags));
}

/// Submits a file request that matches nothing that is shared, so that the person or their agent
/// can say what was meant.
pub(super) fn submit_unresolved(
    tx: &mut Transaction,
    TransferRequest { request, transfer }: TransferRequest,
) {
    update_transfer(tx, request.id, |transfer| transfer.selection = None);
    if let Some(message) = transfer.asked.clone() {
        clearing::submit_to_agent(tx, request.id, ToAgent::new(request.peer, message));
    }
}

pub(super) fn submit_prepared(
    tx: &mut Transaction,
    transfer_request: TransferRequest,
    prepared: Prepared,
) {
    let TransferRequest { request, transfer } = transfer_request;
    let id = request.id;
    // The limit may have been lowered meanwhile.
    if size_limit::for_transfer(tx, transfer_request)
        .check(prepared.screened.summary().largest)
        .is_err()
    {
        return prepare(tx, id, transfer.selection.clone());
    }
    let mut item = record_prepared(tx, id, request.peer, transfer, prepared);
    let is_by_task =
        transfer.selection.as_ref().is_some_and(|selection| selection.chosen_by == ChosenBy::Task);
    if let Some(part_of) = transfer.part_of.filter(|_| is_by_task) {
        item = task::cover_outgoing_patch(tx, part_of.request(), item);
    }
    clearing::submit_to_peer(tx, id, item);
}

fn record_prepared(
    tx: &mut Transaction,
    id: RequestId,
    peer: PublicKey,
    transfer: &Transfer,
    Prepared { source, plan, screened, overview, paths }: Prepared,
) -> ToPeer {
    let summary = screened.summary();
    let part_of = transfer.part_of.map(PartOf::request);
    let selection = selection_for(transfer, &source);
    let note = selection.note.clone();
    let left_out = overview.skipped_count;
    let left_out_why = overview.skipped_why.clone();
    let message = match transfer.kind {
        Kind::Offer => Message::Offer { id, summary, note, left_out, left_out_why, part_of },
        _ => Message::Files { id, summary, note, left_out, left_out_why },
    };
    let origin = origin_of(transfer, &selection, overview.holds_ignored);
    let item = ToPeer::files(peer, message.clone(), origin, plan, &screened);
    file_names::store(tx, id, &overview, &paths);
    update_transfer(tx, id, |transfer| {
        transfer.selection = Some(selection);
        transfer.given = Some(message);
        transfer.overview = Some(overview);
    });
    item
}

/// Handles files that turn out not to be sendable. If the person chose them on the page, only that
/// choice is undone, not the request.
pub(super) fn handle_unsendable(
    tx: &mut Transaction,
    transfer_request: TransferRequest,
    unsendable: Unsendable,
) {
    let TransferRequest { request, transfer } = transfer_request;
    let Unsendable { source, fault, is_sensitive } = unsendable;
    let id = request.id;
    let cause = wording::fault_sentence(tx, transfer_request, fault);
    let selection = selection_for(transfer, &source);
    match (selection.choices.clone(), selection.chosen_by) {
        (Some(choices), _) if choices.include_ignored || choices.include_history => {
            let name = &source.name;
            notices::warn_about(tx, id, format!("That much of {name} cannot be included. {cause}"));
            let choices =
                FolderChoices { include_ignored: false, include_history: false, ..choices };
            prepare(tx, id, Some(Selection { choices: Some(choices), ..selection }));
        }
        (_, ChosenBy::Person) if transfer.asked.is_some() => {
            notices::warn_about(tx, id, format!("What you picked cannot be sent. {cause}"));
            submit_unresolved(tx, transfer_request);
        }
        (_, ChosenBy::Peer) => {
            let message = Message::Ended { id, outcome: TransferOutcome::Failed { fault } };
            let origin = origin_of(transfer, &selection, is_sensitive);
            update_transfer(tx, id, |transfer| transfer.selection = Some(selection));
            clearing::submit_to_peer(tx, id, ToPeer::about_files(request.peer, message, origin));
        }
        (_, ChosenBy::Agent | ChosenBy::Run | ChosenBy::Person | ChosenBy::Task) => {
            fail(tx, id, fault)
        }
    }
}

fn create_offer(
    tx: &mut Transaction,
    peer: PublicKey,
    selection: Selection,
    part_of: Option<PartOf>,
) -> Result<RequestId, Problem> {
    let id = RequestId::random();
    let transfer = Transfer { part_of, ..Transfer::new(Kind::Offer) };
    opening::create_outgoing(tx, id, peer, Body::Transfer(transfer.into()))?;
    prepare(tx, id, Some(selection));
    Ok(id)
}

fn answer_with(tx: &mut Transaction, id: RequestId, selection: Selection) -> Result<(), Problem> {
    if !TransferRequest::in_memory(tx, id).is_some_and(TransferRequest::awaits_pick) {
        return Err(Problem::NotAwaitingFile);
    }
    if selection.chosen_by.is_agent() {
        runs::note_reply(tx, id);
    }
    prepare(tx, id, Some(selection));
    Ok(())
}

/// The transfer's selection or, if nobody on this computer chose, one for `found`, which is what
/// the peer's request named.
fn selection_for(transfer: &Transfer, found: &FileSource) -> Selection {
    transfer.selection.clone().unwrap_or_else(|| Selection {
        source: found.clone(),
        chosen_by: ChosenBy::Peer,
        note: None,
        choices: None,
    })
}

fn origin_of(transfer: &Transfer, selection: &Selection, is_sensitive: bool) -> FileOrigin {
    FileOrigin {
        source: selection.source.clone(),
        chosen_by: selection.chosen_by,
        request: transfer.asked.clone(),
        is_revised: selection.choices.is_some(),
        is_sensitive,
    }
}
