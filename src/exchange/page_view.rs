//! What the signed-in person sees, uncleared text included. It never goes to the control socket.

use std::time::Duration;

use serde::Serialize;

use super::request::{Direction, Ending, Kind, Request, Stage};
use super::{Exchange, PeerStatus};
use crate::checkpoint::{Card, CardKind, LastChange, Subject};
use crate::model::wire::Message;
use crate::model::{
    Digest, Invite, Name, Problem, PublicKey, RequestId, Rules, Sources, State, Text, Timestamp,
};
use crate::screen::{self, Flag};

const HISTORY_PAGE: usize = 30;
const PREVIEW_CHARS: usize = 160;
const MAX_NOTICES: usize = 10;
const NOTICE_LIFETIME: Duration = Duration::from_secs(10 * 60);

#[derive(Serialize)]
pub struct PageState {
    pub name: Name,
    pub key: PublicKey,
    pub has_passkey: bool,
    pub audit_problem: Option<String>,
    pub last_change: Option<LastChange>,
    pub cards: Vec<CardView>,
    pub joining: Vec<Joining>,
    pub notices: Vec<Notice>,
    pub peers: Vec<PeerView>,
}

#[derive(Clone, Serialize)]
pub struct CardView {
    pub id: RequestId,
    pub digest: Digest,
    pub kind: CardKind,
    pub peer: Name,
    pub created: Timestamp,
    pub expires: Timestamp,
    pub flags: Vec<Flag>,
    pub text: Option<Text>,
    pub sources: Sources,
    /// What the flags mark: in the text, and then in each source.
    pub marks: Vec<Vec<[usize; 2]>>,
    pub can_remove_secrets: bool,
    /// For an answer, the question that it answers.
    pub question: Option<Text>,
    pub safety_number: Option<String>,
}

#[derive(Serialize)]
pub struct Joining {
    id: RequestId,
    peer: Name,
    safety_number: String,
    message: String,
}

/// How a pairing ended. That often happens on the other computer, with no card here to show it.
#[derive(Clone, Serialize)]
pub struct Notice {
    id: RequestId,
    at: Timestamp,
    text: String,
    good: bool,
}

#[derive(Serialize)]
pub struct PeerView {
    #[serde(flatten)]
    pub status: PeerStatus,
    pub key: PublicKey,
    pub safety_number: String,
    pub paired_at: Timestamp,
    pub rules: Rules,
}

#[derive(Serialize)]
pub struct HistoryPage {
    pub items: Vec<HistoryRow>,
    pub next_offset: Option<usize>,
}

#[derive(Serialize)]
pub struct HistoryRow {
    id: RequestId,
    kind: Kind,
    direction: Direction,
    peer: Name,
    state: State,
    message: String,
    created: Timestamp,
    updated: Timestamp,
    preview: Option<String>,
    flagged: bool,
    open: bool,
}

#[derive(Serialize)]
pub struct HistoryDetail {
    #[serde(flatten)]
    row: HistoryRow,
    question: Option<Text>,
    answer: Option<Text>,
    sources: Sources,
    flags: Vec<Flag>,
}

impl Exchange {
    pub fn page_state(&self) -> PageState {
        let checkpoint = &self.checkpoint;
        let mut cards: Vec<_> = checkpoint.cards().map(|card| self.card_view(card)).collect();
        cards.sort_by_key(|card| card.created);
        let joins = checkpoint.joins().iter().filter_map(|join| self.requests.get(join.id));
        let joining = joins.map(|request| Joining {
            id: request.id,
            peer: request.peer_name.clone(),
            safety_number: self.own_key.safety_number(&request.peer),
            message: self.sentence(request),
        });
        let peers = checkpoint.peers().iter().map(|peer| PeerView {
            status: self.peer_status(peer.key),
            key: peer.key,
            safety_number: self.own_key.safety_number(&peer.key),
            paired_at: peer.paired_at,
            rules: peer.rules,
        });
        PageState {
            name: checkpoint.own_name().clone(),
            key: self.own_key,
            has_passkey: checkpoint.has_passkey(),
            audit_problem: self.audit_problem.clone(),
            last_change: checkpoint.last_change().cloned(),
            cards,
            joining: joining.collect(),
            notices: self.notices.iter().cloned().collect(),
            peers: peers.collect(),
        }
    }

    pub fn history(&self, offset: usize) -> Result<HistoryPage, Problem> {
        let (page, next_offset) = self.requests_page(offset, HISTORY_PAGE)?;
        let items = page.iter().map(|request| self.history_row(request)).collect();
        Ok(HistoryPage { items, next_offset })
    }

    pub fn history_detail(&self, id: RequestId) -> Result<HistoryDetail, Problem> {
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        let row = self.history_row(&request);
        let (answer, sources) = request.answer.map(|answer| (answer.text, answer.sources)).unzip();
        let sources = sources.unwrap_or_default();
        Ok(HistoryDetail { row, question: request.question, answer, sources, flags: request.flags })
    }

    /// The page answers the person's own decisions directly, so those need no notice.
    pub(super) fn post_notice(&mut self, request: &Request) {
        let decided_here = matches!(
            (request.kind, request.direction, request.stage),
            (.., Stage::Over(Ending::DeniedHere | Ending::CancelledHere))
                | (Kind::Pairing, Direction::Incoming, _)
                | (Kind::Unpairing, Direction::Outgoing, _)
        );
        if !decided_here {
            let good = request.kind == Kind::Pairing && request.state() == State::Done;
            let text = self.sentence(request);
            self.notices.push_back(Notice { id: request.id, at: self.now, text, good });
        }
    }

    pub(super) fn trim_notices(&mut self) {
        let now = self.now;
        self.notices.retain(|notice| now.is_within(NOTICE_LIFETIME, notice.at));
        self.notices.drain(..self.notices.len().saturating_sub(MAX_NOTICES));
    }

    fn card_view(&self, card: &Card) -> CardView {
        let mut view = CardView {
            id: card.id,
            digest: card.digest,
            kind: card.subject.kind(),
            peer: self.checkpoint.name_of(card.peer),
            created: card.created,
            expires: card.created + self.limits.waiting_seconds.duration(),
            flags: card.flags.iter().map(Flag::without_spans).collect(),
            marks: Vec::new(),
            can_remove_secrets: card.can_remove_secrets,
            text: None,
            sources: Sources::default(),
            question: None,
            safety_number: None,
        };
        match &card.subject {
            Subject::ToPeer(message) | Subject::ToAgent(message) => {
                view.marks = marks(&card.flags, &message.texts());
                if let Message::Question { text, .. } | Message::Answer { text, .. } = message {
                    view.text = Some(text.clone());
                }
                if let Message::Answer { sources, .. } = message {
                    view.sources = sources.clone();
                    view.question = self.requests.get(card.id).and_then(|r| r.question.clone());
                }
            }
            Subject::Join(Invite { name, .. }) | Subject::Pair(name) => {
                view.peer = name.clone();
                view.safety_number = Some(self.own_key.safety_number(&card.peer));
            }
        }
        view
    }

    fn history_row(&self, request: &Request) -> HistoryRow {
        let preview = |text: &Text| text.as_str().trim().chars().take(PREVIEW_CHARS).collect();
        HistoryRow {
            id: request.id,
            kind: request.kind,
            direction: request.direction,
            peer: request.peer_name.clone(),
            state: request.state(),
            message: self.sentence(request),
            created: request.created,
            updated: request.updated,
            preview: request.question.as_ref().map(preview),
            flagged: !request.flags.is_empty(),
            open: request.is_open(),
        }
    }
}

/// For each text, where its marks start and end, in the UTF-16 units that the page counts in.
fn marks(flags: &[Flag], texts: &[&str]) -> Vec<Vec<[usize; 2]>> {
    let spans = screen::spans_of(flags);
    let marks_in = |(index, text): (usize, &&str)| {
        let (mut bytes, mut units) = (0, 0);
        let mut to_units = |offset: usize| {
            units += text[std::mem::replace(&mut bytes, offset)..offset].encode_utf16().count();
            units
        };
        let own = spans.iter().filter(|span| span.text == index);
        own.map(|span| [span.start, span.end].map(&mut to_units)).collect()
    };
    texts.iter().enumerate().map(marks_in).collect()
}
