//! A card, as the page shows it.

use drawbridge_checkpoint::{Asker, Card, CardKind, Subject, TaskPatch};
use drawbridge_files::FolderChoices;
use drawbridge_model::guard::HeldAction;
use drawbridge_model::wire::{Message, MessageKind};
use drawbridge_model::{
    Digest, EarlierTurn, Invite, Name, ProjectId, RecordedDecision, RelayAddress, RelayChoice,
    RequestId, SourceCheck, TestRun, Text, Timestamp,
};
use drawbridge_screen as screen;
use drawbridge_screen::Flag;
use schemars::JsonSchema;
use serde::Serialize;

use crate::approvals::NoteReader;
use crate::requests::files::{FilesView, UnsendableView};
use crate::requests::request::Request;
use crate::requests::{Direction, archive, typed_reply};
use crate::teams::{self, TeamCardView};
use crate::{Exchange, State, approvals, brain, projects};

/// Where each marked part of a text starts and ends, in the UTF-16 units that the page counts in.
pub type Marks = Vec<[usize; 2]>;

#[derive(Clone, Serialize, JsonSchema)]
pub struct CardView {
    pub id: RequestId,
    pub digest: Digest,
    pub kind: CardKind,
    pub peer: Name,
    pub created: Timestamp,
    pub expires: Timestamp,
    pub flags: Vec<Flag>,
    pub can_remove_secrets: bool,
    pub can_share_a_touch: bool,
    /// Whose questions a grant from this card would be for.
    pub grant: Option<Asker>,
    /// Who would read a denial's note.
    pub note_for: Option<NoteReader>,
    /// The person can answer the card by typing, instead of passing it to an agent.
    pub can_reply: bool,
    #[serde(flatten)]
    pub details: CardDetails,
}

/// What depends on the kind of card. Each kind fills in its own part, and leaves the rest empty.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct CardDetails {
    // A message that is mainly text.
    pub text: Option<Text>,
    /// An answer's sources. For a task's result, the paths and commands in its receipt.
    pub sources: Vec<String>,
    /// What the flags mark: in the text and then in each source, or in each text of each decision.
    pub marks: Vec<Marks>,
    /// For an answer, the question that it answers. For a part of a task or its patch, the task.
    pub question: Option<Text>,
    /// For a question, the task that it is about.
    pub about_task: Option<Text>,
    /// For an answer: what the answering node found for each source.
    pub source_checks: Vec<SourceCheck>,
    /// `text`, `marks`, `question` and `about_task` are left out because of their length. They do
    /// not change while the digest stays the same.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_abridged: bool,

    // A question or a task.
    /// The name of the project that the asker gave.
    pub asked_project: Option<Text>,
    /// For a peer's request: the project that it gets unless the person chooses another.
    pub project: Option<ProjectId>,
    pub base: Option<Text>,
    pub follow_up: Option<RequestId>,
    /// For a peer's follow-up: what the agent is told of the thread.
    pub earlier: Vec<EarlierTurn>,
    /// The attachments' cards, which are approved with this card.
    pub attachments: Vec<CardView>,
    /// The task goes on in the copy of the earlier one, so there is nothing to choose.
    pub continues_copy: bool,
    /// The asker's node is too old to be sent the patch without another touch.
    pub asker_is_outdated: bool,
    /// The result of the tests, if the card is for a task's result.
    pub tests: Option<TestRun>,

    // Files.
    #[serde(flatten)]
    pub about_files: FilesView,
    /// Set if the card can be revised.
    pub choices: Option<FolderChoices>,
    /// The project for which findings on the card can be marked as harmless.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub harmless_for: Option<String>,
    pub can_pick: bool,
    pub unsendable: Option<UnsendableView>,

    // The brain.
    /// The results of a search, or the one decision that would be shared.
    pub decisions: Option<Vec<RecordedDecision>>,
    /// For a decision, the peers that would get it at once.
    pub recipients: Vec<Name>,

    // Pairing.
    pub safety_number: Option<String>,
    /// For a Pair card: whether the joiner is still connected and waiting.
    pub is_connected: bool,
    /// For a Join card: the relay that joining may contact.
    #[schemars(with = "Option<String>")]
    pub invite_relay: Option<RelayAddress>,

    pub team: Option<TeamCardView>,
    pub patch: Option<TaskPatch>,
    pub action: Option<HeldAction>,
    pub relay: Option<RelayChangeView>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct RelayChangeView {
    from: Option<RelayChoice>,
    to: Option<RelayChoice>,
    /// The peers that are offline, and so will not hear of the change.
    unaware: Vec<Name>,
}

impl CardView {
    /// Text that is longer than `text_bytes` in all is left out.
    pub(super) fn of(exchange: &Exchange, card: &Card, text_bytes: usize) -> Self {
        let state = exchange.state();
        let peer = match (&card.subject, state.requests.get(card.id)) {
            // The name that the other computer gives itself, which the person has yet to confirm.
            (Subject::Join(Invite { name, .. }) | Subject::Pair(name), _) => name.clone(),
            // A patch's card outlasts the pairing.
            (Subject::Patch(_), Some(request)) if state.checkpoint.peer(card.peer).is_none() => {
                request.peer_name.clone()
            }
            _ => state.checkpoint.name_of(card.peer),
        };
        Self {
            id: card.id,
            digest: card.digest,
            kind: card.subject.kind(),
            peer,
            created: card.created,
            expires: state.expiry_of(card),
            flags: card.flags.iter().map(Flag::without_spans).collect(),
            can_remove_secrets: card.can_remove_secrets,
            can_share_a_touch: card.can_share_a_touch(),
            grant: card.grant_for(),
            note_for: approvals::note_reader(state, card.id),
            can_reply: state.requests.get(card.id).is_some_and(typed_reply::is_possible),
            details: CardDetails::of(exchange, card, text_bytes),
        }
    }
}

impl CardDetails {
    fn of(exchange: &Exchange, card: &Card, text_bytes: usize) -> Self {
        let state = exchange.state();
        let id = card.subject.marked_message().and_then(Message::request).unwrap_or(card.id);
        let request = state.requests.get(id);
        let safety_number = || Some(state.own_key.safety_number(&card.peer));
        let mut details = Self { team: teams::card_view(state, card), ..Self::default() };
        match &card.subject {
            Subject::ToPeer(message) | Subject::ToAgent(message) => {
                details.add_text(state, card, message, request, text_bytes);
                details.add_request_details(exchange, card, message, request);
            }
            Subject::FromDisk(..)
            | Subject::Patch(_)
            | Subject::Introduction(_)
            | Subject::TeamChange(_) => {}
            Subject::Decision(decision) => {
                details.decisions = Some(vec![(**decision).clone()]);
                details.recipients = brain::peers_awaiting(state, decision.id);
            }
            Subject::Action(action) => {
                details.action = Some((**action).clone());
                let woken_for =
                    exchange.holds.request_of(card.id).and_then(|id| state.requests.get(id));
                details.question = woken_for.and_then(|request| request.body().text()).cloned();
            }
            Subject::Relay(choice) => {
                let peers = state.checkpoint.peers().iter();
                let offline = peers.filter(|peer| exchange.links.path_to(peer.key).is_none());
                details.relay = Some(RelayChangeView {
                    from: state.checkpoint.relay().cloned(),
                    to: choice.clone(),
                    unaware: offline.map(|peer| peer.name.clone()).collect(),
                });
            }
            Subject::Join(invite) => {
                details.safety_number = safety_number();
                details.invite_relay = invite.relay.clone();
            }
            Subject::Pair(_) => {
                details.safety_number = safety_number();
                details.is_connected = exchange.links.has_pipe_to(card.peer);
            }
        }
        if let Some(request) = request {
            request.body().show_on_card(request, state, card, &mut details);
        }
        details
    }

    fn add_request_details(
        &mut self,
        exchange: &Exchange,
        card: &Card,
        message: &Message,
        request: Option<&Request>,
    ) {
        let Some(details) = message.details().cloned() else { return };
        let state = exchange.state();
        let incoming = request.filter(|request| request.direction == Direction::Incoming);
        self.project = incoming
            .and_then(|request| projects::of_request(state, request))
            .map(|project| project.id);
        self.asked_project = details.project;
        self.base = details.base;
        self.follow_up = details.follow_up;
        self.earlier = details.earlier;
        self.attachments = state
            .checkpoint
            .attachment_cards(card)
            .map(|card| CardView::of(exchange, card, 0))
            .collect();
    }

    fn add_text(
        &mut self,
        state: &State,
        card: &Card,
        message: &Message,
        request: Option<&Request>,
        text_bytes: usize,
    ) {
        let text = message.words();
        // A task's result has its receipt to show even if it has no summary.
        if text.is_none() && message.kind() != MessageKind::TaskResult {
            return;
        }
        let other_texts = message.texts().into_iter().skip(usize::from(text.is_some()));
        self.sources = other_texts.filter(|_| !message.is_opening()).map(str::to_owned).collect();
        if let Message::Answer { checks, .. } = message {
            self.source_checks = checks.clone();
        }
        let body = request.map(Request::body);
        let question = body.and_then(|body| body.text()).filter(|_| !message.is_opening());
        let task = body.and_then(|body| archive::find(state, body.related_task()?).ok()?);
        let about_task = task.as_ref().and_then(|task| task.body().text());
        let texts = text.into_iter().chain(question).chain(about_task);
        self.is_abridged = texts.map(|text| text.as_str().len()).sum::<usize>() > text_bytes;
        if self.is_abridged {
            return;
        }
        self.text = text.cloned();
        self.question = question.cloned();
        self.about_task = about_task.cloned();
        self.marks = marks_in(card, message);
        if text.is_none() {
            self.marks.insert(0, Marks::new());
        }
    }
}

/// The marks for each of the message's texts. There are none unless the card's flags point into it.
pub(crate) fn marks_in(card: &Card, message: &Message) -> Vec<Marks> {
    if card.subject.marked_message() != Some(message) {
        return Vec::new();
    }
    let spans = screen::spans_of(&card.flags);
    let marks_in_text = |(index, text): (usize, &str)| {
        let mut bytes = 0;
        let mut units = 0;
        // The spans are in order, so each offset is counted on from the one before.
        let mut to_units = |offset: usize| {
            units += text[bytes..offset].encode_utf16().count();
            bytes = offset;
            units
        };
        let own = spans.iter().filter(|span| span.text == index);
        own.map(|span| [span.start, span.end].map(&mut to_units)).collect()
    };
    message.texts().into_iter().enumerate().map(marks_in_text).collect()
}
