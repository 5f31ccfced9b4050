//! File requests, offers and listings. Either computer can be the sender, whichever of them asked.

mod file_names;
mod jobs;
mod meter;
mod receiver;
mod record;
mod reply_check;
mod secrets;
mod sender;
pub(crate) mod size_limit;
mod transitions;
mod view;
mod wording;

use drawbridge_checkpoint::{Card, ChosenBy, Cleared, Peer, StoredClearance, ToAgent, ToPeer};
use drawbridge_files::{FilesOverview, FolderChoices, SavedFiles};
use drawbridge_model::wire::{Message, MessageKind, Progress};
use drawbridge_model::{
    FileSource, ManifestSummary, Problem, RequestId, RequestState, Text, TransferFault,
};
pub(crate) use jobs::TransferJobs;
pub use jobs::{FilesToPrepare, TransferJob, TransferJobCommand, TransferJobId, TransferJobResult};
pub use meter::TransferProgress;
pub(crate) use receiver::{receive_offer, receive_reply};
pub use receiver::{request_file, request_listing};
pub(crate) use record::TransferRecord;
pub use secrets::{harmless_findings, shared_project_folders};
pub use sender::{NewOffer, offer, offer_from_person, offer_from_run, pick, recipient, revise};
pub(crate) use sender::{attach, offer_patch, receive_request, screen_again};
use serde::{Deserialize, Serialize};
pub use size_limit::{LargestFile, limit_for_sending};
pub(crate) use transitions::receive_outcome;
pub(crate) use view::transfer_views;
pub use view::{FilesView, TransferView, UnsendableView};
pub use wording::why_unsendable;

use crate::requests::kind::{RequestKind, Transitions};
use crate::requests::question::Answer;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;
use crate::requests::{BodyRecord, Direction, Kind, KindEnding, KindStage, lifecycle, progress};
use crate::runs::RunPermissions;
use crate::views::card::CardDetails;
use crate::views::content::AgentContent;
use crate::views::history::HistoryDetails;
use crate::{State, Transaction};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TransferStage {
    /// The sender is reading and screening the files, or making the listing.
    Preparing,
    /// The receiver is fetching the names of what it is offered.
    #[serde(rename = "naming")]
    FetchingManifest,
    #[serde(rename = "moving")]
    Transferring,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum TransferEnding {
    /// The requested folder is no longer shared.
    Unshared,
    /// A file request was answered in words.
    NoFile,
    Failed(TransferFault),
    FailedThere(TransferFault),
}

const PREPARING: Stage = Stage::OfKind(KindStage::Transfer(TransferStage::Preparing));
const FETCHING_MANIFEST: Stage =
    Stage::OfKind(KindStage::Transfer(TransferStage::FetchingManifest));
const TRANSFERRING: Stage = Stage::OfKind(KindStage::Transfer(TransferStage::Transferring));
const UNSHARED: Ending = Ending::OfKind(KindEnding::Transfer(TransferEnding::Unshared));
const NO_FILE: Ending = Ending::OfKind(KindEnding::Transfer(TransferEnding::NoFile));

#[derive(Clone)]
pub(crate) struct Transfer {
    /// [`Kind::File`], [`Kind::Offer`] or [`Kind::Listing`].
    kind: Kind,
    /// The request, unless the transfer began as an offer.
    asked: Option<Message>,
    /// The sender's offer, files or listing, whether or not it was cleared.
    given: Option<Message>,
    /// The reply to a file request that found no file.
    pub answer: Option<Answer>,
    overview: Option<FilesOverview>,
    part_of: Option<PartOf>,

    // Set only on the sender's computer.
    selection: Option<Selection>,
    /// Allows the peer to fetch the content.
    clearance: Option<StoredClearance<ToPeer>>,
    /// Whether the peer's request needs a touch whatever is found. Until then the peer is told only
    /// that its request is waiting, because the time taken to read the files would reveal their
    /// size.
    awaits_touch: bool,

    // Set only on the receiver's computer.
    saved: Option<SavedFiles>,
}

/// The request that an offer belongs to, if it is not a request of its own.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PartOf {
    Attachment(RequestId),
    /// On the worker's computer: the task, and the folder under `runs/` that has the file.
    PatchToSend {
        task: RequestId,
        conversation: RequestId,
    },
    /// On the asker's computer: the task whose cleared result names exactly this file.
    AwaitedPatch(RequestId),
}

/// What would be sent, once that is known.
#[derive(Clone, Serialize, Deserialize)]
struct Selection {
    source: FileSource,
    #[serde(rename = "by")]
    chosen_by: ChosenBy,
    note: Option<Text>,
    /// Set once the person has changed the choices on the card.
    choices: Option<FolderChoices>,
}

/// A request together with its body, since most questions about a transfer need both.
#[derive(Clone, Copy)]
struct TransferRequest<'a> {
    request: &'a Request,
    transfer: &'a Transfer,
}

/// Whether files that belong to the request `id` are arriving without waiting for anyone's
/// approval.
pub(crate) fn is_fetching_part_of(state: &State, id: RequestId) -> bool {
    TransferRequest::all(state).any(|TransferRequest { request, transfer }| {
        transfer.part_of.map(PartOf::request) == Some(id)
            && matches!(request.stage, FETCHING_MANIFEST | TRANSFERRING)
    })
}

pub(crate) fn is_patch_to_send(request: &Request, of_task: RequestId) -> bool {
    let part_of = request.body_as::<Transfer>().and_then(|transfer| transfer.part_of);
    matches!(part_of, Some(PartOf::PatchToSend { task, .. }) if task == of_task)
}

pub(crate) fn overview_of(request: &Request) -> Option<FilesOverview> {
    request.body_as::<Transfer>()?.overview.clone()
}

fn update_transfer(tx: &mut Transaction, id: RequestId, change: impl FnOnce(&mut Transfer)) {
    lifecycle::update_body(tx, id, change);
}

fn fail(tx: &mut Transaction, id: RequestId, fault: TransferFault) {
    lifecycle::end(tx, id, TransferEnding::Failed(fault).into());
}

impl From<TransferEnding> for Ending {
    fn from(ending: TransferEnding) -> Self {
        Self::OfKind(KindEnding::Transfer(ending))
    }
}

impl PartOf {
    fn request(self) -> RequestId {
        let (Self::Attachment(id) | Self::PatchToSend { task: id, .. } | Self::AwaitedPatch(id)) =
            self;
        id
    }
}

impl Transfer {
    fn new(kind: Kind) -> Self {
        Self {
            kind,
            asked: None,
            given: None,
            answer: None,
            overview: None,
            part_of: None,
            selection: None,
            clearance: None,
            awaits_touch: false,
            saved: None,
        }
    }

    fn with<'a>(&'a self, request: &'a Request) -> TransferRequest<'a> {
        TransferRequest { request, transfer: self }
    }

    /// Whether file content is transferred, which is false for a listing.
    fn moves_files(&self) -> bool {
        self.kind != Kind::Listing
    }

    fn manifest(&self) -> Option<ManifestSummary> {
        self.given.as_ref()?.manifest()
    }

    fn file_name(&self) -> Option<&str> {
        let selected = || self.selection.as_ref().map(|selection| &*selection.source.name);
        self.overview.as_ref().map(|overview| &*overview.name).or_else(selected)
    }
}

impl<'a> TransferRequest<'a> {
    fn of(request: &'a Request) -> Option<Self> {
        Some(request.body_as::<Transfer>()?.with(request))
    }

    fn in_memory(state: &'a State, id: RequestId) -> Option<Self> {
        Self::of(state.requests.get(id)?)
    }

    fn all(state: &'a State) -> impl Iterator<Item = Self> {
        state.requests.iter().filter_map(Self::of)
    }

    fn sends_files(self) -> bool {
        matches!(
            (self.transfer.kind, self.request.direction),
            (Kind::File, Direction::Incoming) | (Kind::Offer, Direction::Outgoing)
        )
    }

    /// Whether this is a peer's unanswered request whose path matches nothing that can be sent.
    fn awaits_pick(self) -> bool {
        let is_unanswered = matches!(
            self.request.stage,
            Stage::AwaitingApproval | Stage::InInbox | Stage::AssignedToRun
        );
        self.transfer.kind == Kind::File
            && self.sends_files()
            && (is_unanswered || self.is_unsendable())
    }

    /// Whether the requested path cannot be sent, so that a card asks whether the peer may be told
    /// why.
    fn is_unsendable(self) -> bool {
        self.sends_files()
            && self.request.stage == Stage::ReplyAwaitingApproval
            && !self.request.has_reply()
    }

    /// Whether the files were offered, but a stricter rule has sent them back to a card on the
    /// sender's computer.
    fn is_recalled(self) -> bool {
        self.request.stage == Stage::AwaitingPeerApproval
            && !self.sends_files()
            && self.transfer.manifest().is_some()
    }

    /// Whether the person can still change what a folder's card includes. That is possible until
    /// the peer has been told what to expect.
    fn can_revise(self) -> bool {
        self.can_prepare_again()
            && self.transfer.overview.as_ref().is_some_and(|overview| overview.is_folder)
    }

    /// Whether the files wait on a card and can be read and screened afresh. Those of an attachment
    /// or a patch cannot.
    fn can_prepare_again(self) -> bool {
        self.sends_files()
            && !self.request.was_sent
            && self.transfer.part_of.is_none()
            && self.request.stage.is_card()
    }
}

impl RequestKind for Transfer {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn opening_message(&self) -> Option<MessageKind> {
        Some(match self.kind {
            // An awaited patch is the reply to this computer's own task.
            _ if matches!(self.part_of, Some(PartOf::AwaitedPatch(_))) => MessageKind::Files,
            Kind::Offer => MessageKind::Offer,
            Kind::Listing => MessageKind::ListRequest,
            _ => MessageKind::FileRequest,
        })
    }

    fn to_record(&self) -> BodyRecord {
        let transfer = TransferRecord::of(self).map(Box::new);
        BodyRecord { answer: self.answer.clone(), transfer, ..BodyRecord::default() }
    }

    /// The path or the pattern.
    fn text(&self) -> Option<&Text> {
        match self.asked.as_ref()? {
            Message::FileRequest { path, .. } => Some(path),
            Message::ListRequest { path, pattern, .. } => pattern.as_ref().or(path.as_ref()),
            _ => None,
        }
    }

    fn as_message(&self, _: &Request) -> Option<Message> {
        self.asked.clone()
    }

    fn attached_to(&self) -> Option<RequestId> {
        let PartOf::Attachment(id) = self.part_of? else { return None };
        Some(id)
    }

    fn borrowed_folder(&self) -> Option<RequestId> {
        let PartOf::PatchToSend { conversation, .. } = self.part_of? else { return None };
        Some(conversation)
    }

    fn has_reply(&self) -> bool {
        self.given.is_some() || self.answer.is_some()
    }

    fn expects_reply(&self) -> bool {
        self.kind != Kind::Offer
    }

    fn transitions(&self) -> Transitions {
        transitions::TRANSITIONS
    }

    fn state(&self, stage: Stage) -> RequestState {
        if stage == Stage::Ended(UNSHARED) { RequestState::Denied } else { stage.default_state() }
    }

    fn progress(&self, request: &Request) -> Option<Progress> {
        transitions::progress_for_peer(self.with(request))
    }

    fn notice(&self, request: &Request) -> Option<Message> {
        transitions::notice(self.with(request))
    }

    fn is_reported_as_waiting(&self, request: &Request) -> bool {
        request.stage == PREPARING && self.awaits_touch
    }

    /// What is being read or fetched may become a card at any moment.
    fn takes_a_card_slot(&self, request: &Request) -> bool {
        match request.stage {
            PREPARING | FETCHING_MANIFEST => true,
            Stage::ReplyAwaitingApproval => self.answer.is_none(),
            _ => request.is_before_first_approval(),
        }
    }

    fn waits_for_peer(&self, request: &Request) -> bool {
        match request.stage {
            PREPARING => false,
            // The files have yet to be fetched.
            Stage::ReplyAwaitingApproval if self.manifest().is_some() => true,
            _ => progress::default_waits_for_peer(request),
        }
    }

    fn wakes_agent(&self, request: &Request, state: &State) -> bool {
        RunPermissions::for_peer(state, request.peer).is_some_and(|run| run.can_look_anything_up())
    }

    fn is_refused_by(&self, peer: &Peer) -> bool {
        self.selection.as_ref().is_some_and(|selection| peer.refuses_files(selection.chosen_by))
    }

    fn can_be_cancelled(&self, request: &Request) -> bool {
        self.moves_files() || request.direction == Direction::Outgoing
    }

    fn clearance_to_send(&self) -> Option<&StoredClearance<ToPeer>> {
        self.clearance.as_ref()
    }

    fn drop_clearance_to_send(&mut self) {
        self.clearance = None;
    }

    fn replace_sent_text(&mut self, message: &Message) {
        self.answer = Answer::in_message(message).or(self.answer.take());
    }

    /// A reply that ends a file request is an answer in words, so there is no file.
    fn ending_after_reply(&self) -> Ending {
        if self.moves_files() { NO_FILE } else { Ending::Done }
    }

    fn ending_when_denied(&self, request: &Request) -> Result<Ending, Problem> {
        let has_begun = request.stage == TRANSFERRING || self.clearance.is_some();
        Ok(if has_begun { Ending::CancelledHere } else { request.default_ending_when_denied() })
    }

    fn ending_when_refused(&self, request: &Request) -> Ending {
        let is_from_disk = self.given.is_some() || self.with(request).is_unsendable();
        if is_from_disk { UNSHARED } else { Ending::Forbidden }
    }

    /// The agent is also told about an incoming offer once it has been saved.
    fn reports_end_to_agent(&self, request: &Request) -> bool {
        let is_handled_by_node =
            matches!(self.part_of, Some(PartOf::Attachment(_) | PartOf::PatchToSend { .. }));
        !is_handled_by_node && (request.direction == Direction::Outgoing || self.saved.is_some())
    }

    fn announces_end(&self, request: &Request) -> bool {
        let has_failed = request.state() == RequestState::Failed;
        self.moves_files() && (self.attached_to().is_none() || has_failed)
    }

    fn noun(&self) -> &'static str {
        if self.kind == Kind::Offer { "offer" } else { "request" }
    }

    fn reply_noun(&self) -> &'static str {
        if self.given.is_some() { wording::content_noun(self) } else { "answer" }
    }

    fn sentence(&self, request: &Request, situation: Situation) -> Option<String> {
        wording::sentence(self.with(request), situation)
    }

    fn after_approval(&self, _: &Request, _: Situation, message: &Message) -> Option<String> {
        message.manifest().map(|_| "The transfer is starting.".to_owned())
    }

    fn after_approval_to_send(
        &self,
        request: &Request,
        situation: Situation,
        message: &Message,
    ) -> Option<String> {
        if message.is_notice() {
            return Some(format!("{} is told why nothing can be sent.", request.peer_name));
        }
        let sends_files = self.with(request).sends_files();
        sends_files.then(|| format!("The {} {}.", self.reply_noun(), situation.on_its_way(request)))
    }

    fn show_agent(
        &self,
        _: &Request,
        _: &State,
        cleared: Option<&Cleared<ToAgent>>,
        content: &mut AgentContent,
    ) {
        cleared.into_iter().for_each(|cleared| view::show_agent(self, cleared, content));
    }

    fn is_about_to_advance(&self, request: &Request, situation: Situation) -> bool {
        request.stage == PREPARING
            || (request.stage == FETCHING_MANIFEST && situation.is_online(request.peer))
    }

    fn show_on_card(
        &self,
        request: &Request,
        state: &State,
        card: &Card,
        details: &mut CardDetails,
    ) {
        view::show_on_card(self.with(request), state, card, details);
    }

    fn show_in_history(&self, _: &Request, _: &State, details: &mut HistoryDetails) {
        // The path is shown with the files instead.
        details.question = None;
        details.about_files = FilesView::of(self, |_| Vec::new());
        self.answer.iter().for_each(|answer| answer.show_in_history(details));
    }

    fn title(&self) -> Option<&str> {
        self.file_name().or(self.text().map(Text::as_str))
    }

    fn searchable_texts(&self) -> Vec<&str> {
        let in_messages = self.asked.iter().chain(&self.given).flat_map(Message::texts);
        in_messages
            .chain(self.answer.iter().flat_map(Answer::texts))
            .chain(self.file_name())
            .collect()
    }

    fn stored_search_text(&self, request: &Request, state: &State) -> String {
        let overview = self.overview.as_ref();
        overview.map(|overview| file_names::read(state, request.id, overview)).unwrap_or_default()
    }
}
