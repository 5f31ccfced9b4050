//! What the signed-in person sees of a request about files.

use drawbridge_files::{FilesOverview, SavedFiles};
use drawbridge_model::wire::Message;
use drawbridge_model::{Listing, Name, RequestId, RequestState, Text};
use serde::Serialize;

use super::Exchange;
use super::request::Request;
use super::transfer::TransferProgress;

/// Where each marked part of a text starts and ends.
pub type Marks = Vec<[usize; 2]>;

#[derive(Clone, Default, Serialize)]
pub struct FilesView {
    pub asked: Option<Asked>,
    pub note: Option<Marked>,
    pub files: Option<FilesOverview>,
    pub listing: Option<Listing>,
    pub landed: Option<SavedFiles>,
}

#[derive(Clone, Serialize)]
pub struct Asked {
    pub path: Option<Marked>,
    pub reason: Option<Marked>,
    pub pattern: Option<Marked>,
}

#[derive(Clone, Serialize)]
pub struct Marked {
    pub text: Text,
    pub marks: Marks,
}

/// An open file request or offer that has no card at present.
#[derive(Serialize)]
pub struct TransferView {
    id: RequestId,
    peer: Name,
    sending: bool,
    name: Option<String>,
    state: RequestState,
    message: String,
    progress: Option<TransferProgress>,
    can_pick: bool,
    asked: Option<Asked>,
}

impl FilesView {
    /// `marks_in` gives the marks for each of a message's texts, or none.
    pub fn of(request: &Request, marks_in: impl Fn(&Message) -> Vec<Marks>) -> Self {
        let mut view = Self {
            asked: request.asked().and_then(|asked| Asked::of(asked, marks_in(asked))),
            files: request.overview().cloned(),
            landed: request.landed().cloned(),
            ..Self::default()
        };
        match request.given() {
            Some(given @ (Message::Files { note, .. } | Message::Offer { note, .. })) => {
                view.note = marked(note.as_ref(), &mut marks_in(given).into_iter());
            }
            Some(Message::Listing { listing, .. }) => view.listing = Some(listing.clone()),
            _ => {}
        }
        view
    }
}

impl Asked {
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

fn marked(text: Option<&Text>, marks: &mut impl Iterator<Item = Marks>) -> Option<Marked> {
    Some(Marked { text: text?.clone(), marks: marks.next().unwrap_or_default() })
}

impl Exchange {
    pub(super) fn transfer_views(&self) -> Vec<TransferView> {
        let open = self.requests.iter().filter(|it| it.moves_files() && it.is_open());
        let mut open: Vec<_> = open.filter(|it| self.checkpoint.card(it.id).is_none()).collect();
        open.sort_by_key(|request| request.created);
        let views = open.into_iter().map(|request| TransferView {
            id: request.id,
            peer: request.peer_name.clone(),
            sending: request.sends_files(),
            name: request.file_name().map(str::to_owned),
            state: request.state(),
            message: self.sentence(request),
            progress: self.progress_of(request),
            can_pick: request.awaits_pick(),
            asked: request.asked().and_then(|asked| Asked::of(asked, Vec::new())),
        });
        views.collect()
    }
}

impl Request {
    pub(super) fn file_name(&self) -> Option<&str> {
        let selected = || self.selection().map(|selection| &*selection.source.name);
        self.overview().map(|overview| &*overview.name).or_else(selected)
    }
}
