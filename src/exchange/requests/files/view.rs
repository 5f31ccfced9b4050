//! What the person and an agent see of a request about files.

use drawbridge_checkpoint::{Card, Cleared, Subject, ToAgent};
use drawbridge_files::{FilesOverview, SavedFiles};
use drawbridge_model::wire::{Message, TransferOutcome};
use drawbridge_model::{Listing, ListingEntry, Name, RequestId, RequestState, Text};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Transfer, TransferJobs, TransferProgress, TransferRequest, wording};
use crate::State;
use crate::requests::question;
use crate::requests::wording::Situation;
use crate::views::card::{CardDetails, Marks, marks_in};
use crate::views::content::AgentContent;

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct FilesView {
    pub asked: Option<AskedView>,
    pub note: Option<MarkedText>,
    pub files: Option<FilesOverview>,
    pub listing: Option<Listing>,
    #[serde(rename = "landed")]
    pub saved: Option<SavedFiles>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct AskedView {
    pub path: Option<MarkedText>,
    pub reason: Option<MarkedText>,
    pub pattern: Option<MarkedText>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct MarkedText {
    pub text: Text,
    pub marks: Marks,
}

/// Why the path that the peer asked for cannot be sent, and where that path is.
#[derive(Clone, Serialize, JsonSchema)]
pub struct UnsendableView {
    path: String,
    cause: String,
}

/// An open file request or offer that has no card at present.
#[derive(Serialize, JsonSchema)]
pub struct TransferView {
    id: RequestId,
    peer: Name,
    sending: bool,
    name: Option<String>,
    state: RequestState,
    message: String,
    progress: Option<TransferProgress>,
    can_pick: bool,
    asked: Option<AskedView>,
}

/// One entry of a listing, for an agent.
#[derive(Serialize)]
struct ListedFile {
    path: Text,
    is_folder: bool,
    size: Option<u64>,
    modified: String,
}

impl FilesView {
    /// `marks_in` gives the marks for each of a message's texts.
    pub(super) fn of(transfer: &Transfer, marks_in: impl Fn(&Message) -> Vec<Marks>) -> Self {
        let mut view = Self {
            asked: transfer.asked.as_ref().and_then(|asked| AskedView::of(asked, marks_in(asked))),
            files: transfer.overview.clone(),
            saved: transfer.saved.clone(),
            ..Self::default()
        };
        match &transfer.given {
            Some(given @ (Message::Files { note, .. } | Message::Offer { note, .. })) => {
                view.note = marked(note.as_ref(), &mut marks_in(given).into_iter());
            }
            Some(Message::Listing { listing, .. }) => view.listing = Some(listing.clone()),
            _ => {}
        }
        view
    }
}

impl AskedView {
    fn of(message: &Message, marks: Vec<Marks>) -> Option<Self> {
        let texts = match message {
            Message::FileRequest { path, reason, .. } => [Some(path), reason.as_ref(), None],
            Message::ListRequest { path, pattern, .. } => [path.as_ref(), None, pattern.as_ref()],
            _ => return None,
        };
        let mut marks = marks.into_iter();
        let [path, reason, pattern] = texts.map(|text| marked(text, &mut marks));
        Some(Self { path, reason, pattern })
    }
}

impl From<&ListingEntry> for ListedFile {
    fn from(ListingEntry { path, size, modified }: &ListingEntry) -> Self {
        Self {
            path: path.clone(),
            is_folder: size.is_none(),
            size: *size,
            modified: modified.to_string(),
        }
    }
}

/// The open transfers of files that have no card, oldest first.
pub(crate) fn transfer_views(situation: Situation, jobs: &TransferJobs) -> Vec<TransferView> {
    let state = situation.state;
    let mut open: Vec<_> = TransferRequest::all(state)
        .filter(|TransferRequest { request, transfer }| {
            transfer.moves_files()
                && request.is_open()
                && state.checkpoint.card(request.id).is_none()
        })
        .collect();
    open.sort_by_key(|transfer_request| transfer_request.request.created);
    let views = open.into_iter().map(|transfer_request @ TransferRequest { request, transfer }| {
        TransferView {
            id: request.id,
            peer: request.peer_name.clone(),
            sending: transfer_request.sends_files(),
            name: transfer.file_name().map(str::to_owned),
            state: request.state(),
            message: situation.sentence(request),
            progress: jobs.progress_of(state, request),
            can_pick: transfer_request.awaits_pick(),
            asked: transfer.asked.as_ref().and_then(|asked| AskedView::of(asked, Vec::new())),
        }
    });
    views.collect()
}

pub(super) fn show_on_card(
    transfer_request: TransferRequest,
    state: &State,
    card: &Card,
    details: &mut CardDetails,
) {
    details.about_files =
        FilesView::of(transfer_request.transfer, |message| marks_in(card, message));
    let revisable =
        transfer_request.transfer.selection.as_ref().filter(|_| transfer_request.can_revise());
    details.choices = revisable.map(|selection| selection.choices.clone().unwrap_or_default());
    let is_flagged =
        transfer_request.transfer.overview.as_ref().is_some_and(|files| files.flagged_count > 0);
    let project = state.checkpoint.project_of_files(card);
    details.harmless_for = project
        .filter(|_| is_flagged && transfer_request.can_prepare_again())
        .map(|project| project.name.clone());
    details.can_pick = transfer_request.awaits_pick();
    if let Subject::FromDisk(message, origin) = &card.subject
        && let &Message::Ended { outcome: TransferOutcome::Failed { fault }, .. } = message
    {
        let cause = wording::fault_sentence(state, transfer_request, fault);
        details.unsendable = Some(UnsendableView { path: origin.paths().concat(), cause });
    }
}

pub(super) fn show_agent(
    transfer: &Transfer,
    cleared: &Cleared<ToAgent>,
    content: &mut AgentContent,
) {
    match cleared.item().message() {
        Message::FileRequest { .. } => {
            content.add_field("path", cleared, |message| {
                message.texts().first().map(ToString::to_string)
            });
            content.add_field("reason", cleared, |message| {
                message.texts().get(1).map(ToString::to_string)
            });
        }
        Message::Listing { listing, .. } => {
            // Offsets count from the start of the whole listing, of which this message is one page.
            content.add_list("files", cleared, listing.offset, listed_files);
            content.continue_with_new_request(listing.next_offset());
        }
        Message::Files { .. } | Message::Offer { .. } => {
            transfer.saved.iter().for_each(|saved| content.add_saved_files(cleared, saved));
        }
        _ => question::show_answer_to_agent(cleared, content),
    }
}

fn listed_files(message: &Message) -> Vec<ListedFile> {
    let Message::Listing { listing, .. } = message else { return Vec::new() };
    listing.entries.iter().map(ListedFile::from).collect()
}

fn marked(text: Option<&Text>, marks: &mut impl Iterator<Item = Marks>) -> Option<MarkedText> {
    Some(MarkedText { text: text?.clone(), marks: marks.next().unwrap_or_default() })
}
