//! What an agent may see. Text gets in only by way of a cleared item.

use drawbridge_checkpoint::CardKind;
use drawbridge_model::limits::MAX_RESULT_BYTES;
use drawbridge_model::network::PathKind;
use drawbridge_model::{Name, Problem, PublicKey, RequestId, RequestState, TaskReceipt, Text};
use drawbridge_store::ReadLimit;
use serde::{Deserialize, Serialize};

use super::Exchange;
use super::handover::{Arrival, Room, Untrusted, json_width};
use super::history::Bookmark;
use super::obstacles::Obstacle;
use super::request::{Direction, Kind, Request, Stage};
use super::transfer::TransferProgress;

/// The bytes of one result that requests may fill, which leaves room for what frames them.
pub const RESULT_BUDGET: usize = MAX_RESULT_BYTES - 2_000;
/// More than any request's fields take, apart from the peer's text.
const VIEW_OVERHEAD: usize = 1_100;
const REQUESTS_PER_PAGE: usize = RESULT_BUDGET / VIEW_OVERHEAD;

#[derive(Clone, Debug, Serialize)]
pub struct RequestView {
    pub id: RequestId,
    pub kind: Kind,
    pub direction: Direction,
    pub peer: Name,
    pub state: RequestState,
    pub message: String,
    /// It is about to move on by itself: the peer is online, or files are being read.
    #[serde(skip)]
    pub in_transit: bool,
    /// A task's note has come since it was last reported.
    #[serde(skip)]
    pub has_new_note: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about_task: Option<RequestId>,
    /// Only ever one that has verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<TaskReceipt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<TransferProgress>,
    #[serde(flatten)]
    pub arrival: Option<Arrival>,
    /// For a search that the copy here has answered: the time since it was known to be up to date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy_age_seconds: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note_from_your_person: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untrusted_from_other_agent: Option<Untrusted>,
    /// Where the rest begins: in characters of a text, or in entries of a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
    /// The rest of the listing has yet to be asked for.
    #[serde(skip)]
    pub ends_a_page: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeerStatus {
    pub name: Name,
    pub online: bool,
    pub path: Option<PathKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Obstacle>,
}

/// All that the control socket says about a card.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WaitingCard {
    pub id: RequestId,
    pub kind: String,
    pub peer: Name,
    pub age_seconds: u64,
}

/// Something that stays as it is until the person acts.
#[derive(Clone, PartialEq, Eq)]
pub struct Attention {
    pub id: RequestId,
    /// `None` if it comes from this computer itself.
    pub peer: Option<Name>,
    /// `None` for an item in the agent's inbox.
    pub card: Option<CardKind>,
}

impl Exchange {
    pub fn is_paused(&self) -> bool {
        self.checkpoint.is_paused()
    }

    /// For a notification, so it holds no text and no name that only a peer chose.
    pub fn needing_attention(&self) -> Vec<Attention> {
        let peer = |key| (key != self.own_key).then(|| self.checkpoint.name_of(key));
        let cards = self.checkpoint.cards().map(|it| (it.id, it.peer, Some(it.subject.kind())));
        let items = self.requests.iter().filter(|request| self.awaits_an_agent(request));
        let all = cards.chain(items.map(|item| (item.id, item.peer, None)));
        all.map(|(id, key, card)| Attention { id, peer: peer(key), card }).collect()
    }

    pub fn own_name(&self) -> &Name {
        self.checkpoint.own_name()
    }

    pub fn has_passkey(&self) -> bool {
        self.checkpoint.has_passkey()
    }

    pub fn peer_statuses(&self) -> Vec<PeerStatus> {
        self.checkpoint.peers().iter().map(|peer| self.peer_status(peer.key)).collect()
    }

    pub fn waiting_cards(&self) -> Vec<WaitingCard> {
        let mut cards: Vec<_> = self.checkpoint.cards().collect();
        cards.sort_by_key(|card| card.created);
        let waiting = cards.into_iter().map(|card| WaitingCard {
            id: card.id,
            kind: card.subject.kind().to_string(),
            peer: self.checkpoint.name_of(card.peer),
            age_seconds: self.now.since(card.created).as_secs(),
        });
        waiting.collect()
    }

    /// Where a request stands, without any text.
    pub fn peek(&self, id: RequestId) -> Result<RequestView, Problem> {
        Ok(self.view(&self.find(id)?.ok_or(Problem::UnknownRequest)?))
    }

    /// Where a request stands and, for one of this computer's own or an offer, what came of it from
    /// `offset` on. An outcome is then no longer unread.
    pub fn report(&mut self, id: RequestId, offset: usize) -> Result<RequestView, Problem> {
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        if request.direction == Direction::Incoming && request.kind != Kind::Offer {
            return Ok(self.view(&request));
        }
        if self.checkpoint.is_paused() {
            return Ok(self.view(&request));
        }
        self.mark_read(&[id]);
        Ok(self.view_with_text(&request, offset, RESULT_BUDGET).0)
    }

    pub fn list_requests(
        &self,
        offset: usize,
    ) -> Result<(Vec<RequestView>, Option<usize>), Problem> {
        let slice = ReadLimit { records: REQUESTS_PER_PAGE + 1, bytes: usize::MAX };
        let (page, _) = self.requests_from(Bookmark::at(offset), slice, |_| true)?;
        let next = (page.len() > REQUESTS_PER_PAGE).then(|| offset + REQUESTS_PER_PAGE);
        Ok((
            page.iter()
                .flatten()
                .take(REQUESTS_PER_PAGE)
                .map(|request| self.view(request))
                .collect(),
            next,
        ))
    }

    pub(super) fn peer_status(&self, key: PublicKey) -> PeerStatus {
        let (path, problem) = (self.path_to(key), self.obstacle(key));
        PeerStatus { name: self.checkpoint.name_of(key), online: path.is_some(), path, problem }
    }

    /// With a full disk the outcomes stay unread, which is better than not showing them.
    pub(super) fn mark_read(&mut self, ids: &[RequestId]) {
        let marked = self.transact(|this| {
            let is_news = |it: &Request| ids.contains(&it.id) && (it.unread || it.has_new_note());
            for id in this.requests.keys_where(is_news) {
                this.amend(id, |request| {
                    request.unread = false;
                    request.task.iter_mut().for_each(|task| task.has_new_note = false);
                });
            }
            Ok(())
        });
        marked.ok();
    }

    /// The view with as much cleared text as fits `budget`, and the bytes that it takes.
    pub(super) fn view_with_text(
        &self,
        request: &Request,
        offset: usize,
        budget: usize,
    ) -> (RequestView, usize) {
        let mut view = self.view(request);
        let cleared =
            request.for_agent.as_ref().and_then(|clearance| self.checkpoint.revalidate(clearance));
        let mut room = Room::of(budget.saturating_sub(VIEW_OVERHEAD));
        view.note_from_your_person = request.note_for_own_agent();
        room.used += view.note_from_your_person.as_ref().map_or(0, json_width);
        let context = self.task_context(request, &mut room);
        view.hand_over(cleared, (request.landed(), context), offset, &mut room);
        (view, VIEW_OVERHEAD + room.used)
    }

    fn view(&self, request: &Request) -> RequestView {
        let link = self.links.link_to(request.peer);
        RequestView {
            id: request.id,
            kind: request.kind,
            direction: request.direction,
            peer: request.peer_name.clone(),
            state: request.state(),
            message: self.sentence(request),
            in_transit: match request.stage {
                _ if self.checkpoint.is_paused() => false,
                Stage::Preparing | Stage::Concluding => true,
                Stage::TheyPrepare | Stage::Naming => link.is_some(),
                Stage::Queued => link.is_some_and(|(_, link)| {
                    !link.is_paused(request.direction == Direction::Outgoing, self.now)
                }),
                _ => false,
            },
            has_new_note: request.has_new_note(),
            about_task: request.about,
            receipt: None,
            progress: self.progress_of(request),
            arrival: None,
            copy_age_seconds: self.copy_age(request).map(|age| age.as_secs()),
            note_from_your_person: None,
            untrusted_from_other_agent: None,
            next_offset: None,
            ends_a_page: false,
        }
    }
}
