//! What an agent may see.

use drawbridge_checkpoint::CardKind;
use drawbridge_model::network::PathKind;
use drawbridge_model::wire::{MessageKind, Revision};
use drawbridge_model::{Name, OfferedProject, Problem, PublicKey, RequestId, RequestState, Text};
use drawbridge_store::ReadLimit;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::content::PeerContent;
use crate::mail::wording::MailStatus;
use crate::requests::archive::{Bookmark, HistoryItem};
use crate::requests::files::TransferProgress;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;
use crate::requests::{Direction, Kind, archive, lifecycle, search, task};
use crate::views::content::AgentContent;
use crate::views::history::Summary;
use crate::views::{RESULT_BUDGET, ResultBudget};
use crate::{Check, ConnectionProblem, Exchange, RelayStatus, State, projects};

/// An upper bound on the size of a request's fields, not counting the peer's text.
const VIEW_OVERHEAD: usize = 1_100;
const REQUESTS_PER_PAGE: usize = RESULT_BUDGET / VIEW_OVERHEAD;

/// The exchange as an agent may see it. Reading an outcome marks it as read.
pub struct AgentView<'a> {
    pub(super) exchange: &'a mut Exchange,
}

/// A request in a tool's result. No other code can put a peer's text in it:
///
/// ```no_run
/// fn example(view: drawbridge_exchange::views::RequestView) {
///     let _ = view.next_offset;
/// }
/// ```
///
/// ```compile_fail,E0616
/// fn example(mut view: drawbridge_exchange::views::RequestView) {
///     view.from_peer = Default::default();
/// }
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct RequestView {
    pub id: RequestId,
    pub kind: Kind,
    pub direction: Direction,
    pub peer: Name,
    pub state: RequestState,
    pub message: String,
    /// The request is queued, and a relay keeps it for the peer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_mailbox: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about_task: Option<RequestId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<RequestId>,
    /// For an item in the inbox: the project on this computer that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<ProjectForAgent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<TransferProgress>,
    /// For a search that the local copy answered: the time since that was known to be up to date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy_age_seconds: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note_from_your_person: Option<Text>,
    #[serde(flatten)]
    from_peer: PeerContent,
    /// Where the rest begins: in characters of a text, or in entries of a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,

    /// The rest of the listing has yet to be asked for.
    #[serde(skip)]
    pub needs_new_request: bool,
    /// The request is about to reach another stage by itself: the peer is online, or files are
    /// being read.
    #[serde(skip)]
    pub is_about_to_advance: bool,
    /// A task's note has arrived since the task was last reported.
    #[serde(skip)]
    pub has_new_note: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct ProjectForAgent {
    name: String,
    folder: String,
}

/// How much waits for this computer's own agent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct InboxCounts {
    /// The peers' questions, tasks and file requests in the inbox.
    pub unanswered: usize,
    /// The outcomes that no agent has read.
    pub unread: usize,
    /// This computer's tasks whose worker waits for a reply.
    pub needs_input: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PeerStatus {
    pub name: Name,
    pub online: bool,
    pub path: Option<PathKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<ConnectionProblem>,
    /// The projects that the peer shares with this computer. That computer wrote the names and
    /// descriptions.
    pub projects: Vec<OfferedProject>,
    /// The peer is online with a version of Drawbridge that is too old for projects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outdated: bool,
    /// The peer is online, but its person has paused it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

/// All that the control socket says about a card.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WaitingCard {
    pub id: RequestId,
    pub kind: CardKind,
    pub peer: Name,
    pub age_seconds: u64,
}

/// Something that stays as it is until the person acts.
#[derive(Clone, PartialEq, Eq)]
pub struct Attention {
    pub id: RequestId,
    /// `None` if the item comes from this computer itself.
    pub peer: Option<Name>,
    pub reason: AttentionReason,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AttentionReason {
    Card(CardKind),
    /// An item in the inbox that no agent has taken.
    Unanswered,
    NeedsInput,
    Unread(Kind),
}

impl PeerStatus {
    pub(super) fn of(exchange: &Exchange, key: PublicKey) -> Self {
        let path = exchange.links.path_to(key);
        Self {
            name: exchange.store.checkpoint.name_of(key),
            online: path.is_some(),
            path,
            problem: exchange.links.problem_with(&exchange.store, key),
            projects: projects::offered_by(&exchange.store, key),
            paused: exchange.links.is_paused(key),
            outdated: exchange
                .links
                .revision_of(key)
                .is_some_and(|revision| revision < Revision::CURRENT),
        }
    }
}

impl InboxCounts {
    pub fn of(state: &State) -> Self {
        let count = |wanted: fn(&Request) -> bool| {
            state.requests.iter().filter(|request| wanted(request)).count()
        };
        Self {
            unanswered: count(|request| request.stage == Stage::InInbox),
            unread: count(|request| request.unread && !request.is_open()),
            needs_input: count(task::needs_input),
        }
    }
}

impl<'a> AgentView<'a> {
    pub(crate) fn new(exchange: &'a mut Exchange) -> Self {
        Self { exchange }
    }

    pub fn peers(&self) -> Vec<PeerStatus> {
        let peers = self.state().checkpoint.peers().iter();
        peers.map(|peer| PeerStatus::of(self.exchange, peer.key)).collect()
    }

    pub fn relay(&self) -> Option<RelayStatus> {
        self.exchange.links.relay_status(self.state())
    }

    /// What `doctor` reports.
    pub fn checkup(&self) -> Vec<Check> {
        self.exchange.links.checkup(self.state())
    }

    /// Oldest first.
    pub fn waiting_cards(&self) -> Vec<WaitingCard> {
        let state = self.state();
        let mut cards: Vec<_> = state.separate_cards().collect();
        cards.sort_by_key(|card| card.created);
        let waiting = cards.into_iter().map(|card| WaitingCard {
            id: card.id,
            kind: card.subject.kind(),
            peer: state.checkpoint.name_of(card.peer),
            age_seconds: state.now.since(card.created).as_secs(),
        });
        waiting.collect()
    }

    /// What waits for the person to act. This is for notifications, so it holds no text, and no
    /// name that only a peer chose.
    pub fn needing_attention(&self) -> Vec<Attention> {
        let state = self.state();
        let attention = |id, key, reason| {
            let peer = (key != state.own_key).then(|| state.checkpoint.name_of(key));
            Attention { id, peer, reason }
        };
        let cards = state
            .separate_cards()
            .map(|card| attention(card.id, card.peer, AttentionReason::Card(card.subject.kind())));
        let requests = state.requests.iter().filter_map(|request| {
            Some(attention(request.id, request.peer, self.attention_reason(request)?))
        });
        cards.chain(requests).collect()
    }

    fn attention_reason(&self, request: &Request) -> Option<AttentionReason> {
        // The person knows what they have ended themselves, and is at the page while pairing.
        let is_known_to_person =
            matches!(
                request.ending(),
                Some(
                    Ending::DeniedHere
                        | Ending::CancelledHere
                        | Ending::UnpairedHere
                        | Ending::Forbidden
                )
            ) || matches!(request.kind(), Kind::Pairing | Kind::Unpairing | Kind::Patch);
        if self.awaits_any_agent(request) {
            Some(AttentionReason::Unanswered)
        } else if task::needs_input(request) {
            Some(AttentionReason::NeedsInput)
        } else {
            (request.unread && !request.is_open() && !is_known_to_person)
                .then(|| AttentionReason::Unread(request.kind()))
        }
    }

    /// Where a request stands, without any of the peer's text.
    pub fn peek(&self, id: RequestId) -> Result<RequestView, Problem> {
        Ok(self.view_item(&archive::find_item(self.state(), id)?.ok_or(Problem::UnknownRequest)?))
    }

    /// Where a request stands. For one of this computer's own, or an offer, it also gives the outcome
    /// from `offset` on, and marks that as read.
    pub fn report(&mut self, id: RequestId, offset: usize) -> Result<RequestView, Problem> {
        self.report_and_mark(id, offset, true)
    }

    pub(super) fn report_and_mark(
        &mut self,
        id: RequestId,
        offset: usize,
        marks_read: bool,
    ) -> Result<RequestView, Problem> {
        let item = archive::find_item(self.state(), id)?.ok_or(Problem::UnknownRequest)?;
        if let HistoryItem::Request(request) = &item
            && (request.direction == Direction::Outgoing || !request.body().expects_reply())
            && !self.state().is_paused()
        {
            if marks_read {
                self.mark_read(&[id]);
            }
            return Ok(self.view_with_text(request, offset, RESULT_BUDGET).0);
        }
        Ok(self.view_item(&item))
    }

    /// One page, and the offset of the next.
    pub fn list_requests(
        &self,
        offset: usize,
    ) -> Result<(Vec<RequestView>, Option<usize>), Problem> {
        let limit = ReadLimit { records: REQUESTS_PER_PAGE + 1, bytes: usize::MAX };
        let (items, _) = archive::list(self.state(), Bookmark::at(offset), limit, |_| true)?;
        let next_offset = (items.len() > REQUESTS_PER_PAGE).then(|| offset + REQUESTS_PER_PAGE);
        let page = items.iter().flatten().take(REQUESTS_PER_PAGE);
        Ok((page.map(|item| self.view_item(item)).collect(), next_offset))
    }

    pub(super) fn state(&self) -> &State {
        &self.exchange.store
    }

    /// Marks these requests' outcomes and notes as read. If the disk is full they stay unread,
    /// which is better than not showing them.
    pub(super) fn mark_read(&mut self, ids: &[RequestId]) {
        let marked = self.exchange.store.change(|tx| {
            for id in tx.requests.keys_where(|request| {
                ids.contains(&request.id) && (request.unread || task::has_new_note(request))
            }) {
                lifecycle::update(tx, id, |request| request.unread = false);
                task::mark_notes_read(tx, id);
            }
        });
        marked.ok();
    }

    /// The view with as much cleared text as fits `limit`, and the bytes that it takes.
    pub(super) fn view_with_text(
        &self,
        request: &Request,
        offset: usize,
        limit: usize,
    ) -> (RequestView, usize) {
        let state = self.state();
        let mut budget = ResultBudget::new(limit.saturating_sub(VIEW_OVERHEAD));
        let was_denied_here = request.direction == Direction::Outgoing
            && request.ending() == Some(Ending::DeniedHere);
        let note_from_your_person = request.denial_note.clone().filter(|_| was_denied_here);
        note_from_your_person.iter().for_each(|note| budget.spend_on(note));

        let mut content = AgentContent::new(budget, offset);
        let cleared =
            request.for_agent.as_ref().and_then(|stored| state.checkpoint.revalidate(stored));
        match &cleared {
            Some(denial) if denial.item().message().kind() == MessageKind::Progress => {
                content.add_field("note", denial, |message| message.texts().concat());
            }
            _ => request.body().show_agent(request, state, cleared.as_ref(), &mut content),
        }
        let finished = content.finish();
        let view = RequestView {
            note_from_your_person,
            from_peer: finished.content,
            next_offset: finished.next_offset,
            needs_new_request: finished.needs_new_request,
            ..self.view(request)
        };
        (view, VIEW_OVERHEAD + finished.bytes)
    }

    fn view_item(&self, item: &HistoryItem) -> RequestView {
        match item {
            HistoryItem::Request(request) => self.view(request),
            HistoryItem::RelayChange(change) => RequestView::new(Summary::of_relay_change(change)),
        }
    }

    pub(super) fn view(&self, request: &Request) -> RequestView {
        let state = self.state();
        let situation = Situation::new(state, &self.exchange.links);
        let is_online = situation.is_online(request.peer);
        let mail_status = situation.mail_status(request);
        let is_about_to_advance = match request.stage {
            _ if mail_status == Some(MailStatus::Depositing) => true,
            Stage::Queued => is_online && !situation.is_peer_busy(request),
            Stage::PeerPreparingReply => is_online,
            _ => request.body().is_about_to_advance(request, situation),
        };
        RequestView {
            in_mailbox: mail_status == Some(MailStatus::InMailbox),
            about_task: request.body().related_task(),
            follow_up: request.context.details.follow_up,
            project: projects::of_request(state, request)
                .filter(|_| request.stage == Stage::InInbox && request.context.project.is_some())
                .map(|project| ProjectForAgent {
                    name: project.name.clone(),
                    folder: project.folder.clone(),
                }),
            progress: self.exchange.transfer_jobs.progress_of(state, request),
            copy_age_seconds: search::copy_age(request, state.now).map(|age| age.as_secs()),
            is_about_to_advance: is_about_to_advance && !state.is_paused(),
            has_new_note: task::has_new_note(request),
            ..RequestView::new(Summary::of_request(situation, request))
        }
    }
}

impl RequestView {
    pub fn has_text_from_peer(&self) -> bool {
        self.from_peer.has_text()
    }

    pub fn has_saved_files(&self) -> bool {
        self.from_peer.has_saved_files()
    }

    pub(super) fn into_content(self) -> PeerContent {
        self.from_peer
    }

    fn new(Summary { id, kind, direction, peer, state, message }: Summary) -> Self {
        Self {
            id,
            kind,
            direction,
            peer,
            state,
            message,
            in_mailbox: false,
            about_task: None,
            follow_up: None,
            project: None,
            progress: None,
            copy_age_seconds: None,
            note_from_your_person: None,
            from_peer: PeerContent::default(),
            next_offset: None,
            needs_new_request: false,
            is_about_to_advance: false,
            has_new_note: false,
        }
    }
}
