//! What the signed-in person sees, uncleared text included. It never goes to the control socket.

use drawbridge_checkpoint::passkey::PasskeyLabel;
use drawbridge_checkpoint::{Asker, Card, CardKind, Grant, LastChange, Pause, Subject, TaskPatch};
use drawbridge_files::FolderChoices;
use drawbridge_model::guard::HeldAction;
use drawbridge_model::wire::{Message, TransferOutcome};
use drawbridge_model::{
    Access, Auditor, Digest, Invite, Name, PublicKey, RecordedDecision, RelayAddress, RequestId,
    Rules, Text, Timestamp,
};
use drawbridge_screen as screen;
use drawbridge_screen::Flag;
use serde::Serialize;

use super::brain::CopyStatus;
use super::denial::Reader;
use super::files_view::{FilesView, Marks, TransferView};
use super::notices::Notice;
use super::relay::RelayChange;
use super::request::Request;
use super::transfer::LargestFile;
use super::waking::WakingView;
use super::{Exchange, PeerStatus, RelayStatus};

/// A peer can leave a hundred of the longest texts waiting, and an open page reads every new state.
const BRIEF_TEXT_BYTES: usize = 4 * 1024;

#[derive(Serialize)]
pub struct PageState {
    pub name: Name,
    pub key: PublicKey,
    pub has_passkey: bool,
    pub passkeys: Vec<PasskeyLabel>,
    pub has_recovery_code: bool,
    pub recovery_code_unconfirmed: bool,
    pub paused: Option<Pause>,
    pub audit_problem: Option<String>,
    pub last_change: Option<LastChange>,
    pub cards: Vec<CardView>,
    pub joining: Vec<Joining>,
    pub notices: Vec<Notice>,
    pub peers: Vec<PeerView>,
    pub transfers: Vec<TransferView>,
    pub largest_file: u64,
    pub largest_file_cap: Option<u64>,
    pub relay: Option<RelayStatus>,
    pub auditor: Option<Auditor>,
    pub gate: drawbridge_model::gate::GateSettings,
    #[serde(flatten)]
    pub waking: WakingView,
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
    /// For a task's result, the paths and commands in its receipt.
    pub sources: Vec<String>,
    /// What the flags mark: in the text and then in each source, or in each text of each decision.
    pub marks: Vec<Marks>,
    pub can_remove_secrets: bool,
    /// For an answer, the question that it answers. For a part of a task or its patch, the task.
    pub question: Option<Text>,
    /// For a question, the task that it is about.
    pub about_task: Option<Text>,
    pub patch: Option<TaskPatch>,
    pub action: Option<HeldAction>,
    pub safety_number: Option<String>,
    #[serde(flatten)]
    pub about_files: FilesView,
    /// Set if the card can be revised.
    pub choices: Option<FolderChoices>,
    pub can_pick: bool,
    /// Why what was asked for cannot be sent, and where that is.
    pub unsendable: Option<UnsendableView>,
    /// For a Pair card: whether the other computer is still waiting on the line.
    pub is_connected: bool,
    pub relay: Option<RelayChange>,
    /// The relay that joining may contact.
    pub invite_relay: Option<RelayAddress>,
    /// What a search of a brain gives, or the one decision that would be shared.
    pub decisions: Option<Vec<RecordedDecision>>,
    /// For a decision, the computers that would get it at once.
    pub recipients: Vec<Name>,
    pub can_share_a_touch: bool,
    /// Whose questions a grant from this card would be for.
    pub grant: Option<Asker>,
    /// Who would read a denial's note.
    pub note_for: Option<Reader>,
    /// `text`, `marks`, `question` and `about_task` are left out. They last as long as the digest.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_abridged: bool,
}

#[derive(Clone, Serialize)]
pub struct UnsendableView {
    path: String,
    cause: String,
}

#[derive(Serialize)]
pub struct Joining {
    id: RequestId,
    peer: Name,
    safety_number: String,
    message: String,
}

#[derive(Serialize)]
pub struct PeerView {
    #[serde(flatten)]
    pub status: PeerStatus,
    pub key: PublicKey,
    pub safety_number: String,
    pub paired_at: Timestamp,
    pub rules: Rules,
    pub folders: Vec<String>,
    pub access: Access,
    pub largest_file: LargestFile,
    pub grants: Vec<Grant>,
    /// The copy of that computer's brain that is kept here.
    pub copy: Option<CopyStatus>,
}

impl Exchange {
    pub fn page_state(&self) -> PageState {
        self.state_within(usize::MAX)
    }

    pub fn brief_page_state(&self) -> PageState {
        self.state_within(BRIEF_TEXT_BYTES)
    }

    pub fn whole_card(&self, id: RequestId) -> Option<CardView> {
        self.checkpoint.card(id).map(|card| self.card_view(card, usize::MAX))
    }

    fn state_within(&self, text_bytes: usize) -> PageState {
        let checkpoint = &self.checkpoint;
        let mut cards: Vec<_> =
            checkpoint.cards().map(|card| self.card_view(card, text_bytes)).collect();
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
            folders: peer.folders.clone(),
            access: peer.access,
            largest_file: self.largest_file_with(peer.key),
            grants: peer.grants.clone(),
            copy: self.copies.status(peer.key),
        });
        PageState {
            name: checkpoint.own_name().clone(),
            key: self.own_key,
            has_passkey: checkpoint.has_passkey(),
            passkeys: checkpoint.passkeys(),
            has_recovery_code: checkpoint.has_recovery_code(),
            recovery_code_unconfirmed: checkpoint.is_recovery_code_unconfirmed(),
            paused: checkpoint.pause(),
            audit_problem: self.audit_problem.clone(),
            last_change: checkpoint.last_change().cloned(),
            cards,
            joining: joining.collect(),
            notices: self.notices.iter().cloned().collect(),
            peers: peers.collect(),
            transfers: self.transfer_views(),
            largest_file: checkpoint.largest_file(),
            largest_file_cap: self.largest_file_cap,
            relay: self.relay_status(),
            auditor: checkpoint.auditor().cloned(),
            gate: self.gate(),
            waking: self.waking_view(),
        }
    }

    fn card_view(&self, card: &Card, text_bytes: usize) -> CardView {
        let id = card.subject.marked().and_then(Message::request).unwrap_or(card.id);
        let request = self.requests.get(id);
        let marks_in = |message: &Message| match card.subject.marked() == Some(message) {
            true => marks(&card.flags, &message.texts()),
            false => Vec::new(),
        };
        let revisable = request.filter(|request| request.can_revise()).and_then(Request::selection);
        let mut view = CardView {
            id: card.id,
            digest: card.digest,
            kind: card.subject.kind(),
            peer: self.checkpoint.name_of(card.peer),
            created: card.created,
            expires: self.expiry_of(card),
            flags: card.flags.iter().map(Flag::without_spans).collect(),
            marks: Vec::new(),
            can_remove_secrets: card.can_remove_secrets,
            text: None,
            sources: Vec::new(),
            question: None,
            about_task: None,
            patch: None,
            action: None,
            safety_number: None,
            about_files: request.map(|it| FilesView::of(it, marks_in)).unwrap_or_default(),
            choices: revisable.map(|selection| selection.choices.unwrap_or_default()),
            can_pick: request.is_some_and(Request::awaits_pick),
            unsendable: None,
            is_connected: card.subject.kind() == CardKind::Pair
                && self.links.is_in_touch(card.peer),
            relay: None,
            invite_relay: None,
            decisions: None,
            recipients: Vec::new(),
            can_share_a_touch: card.can_share_a_touch(),
            grant: card.grant_for(),
            note_for: self.reader_of_note(card.id),
            is_abridged: false,
        };
        match &card.subject {
            Subject::ToPeer(message) | Subject::ToAgent(message)
                if message.words().is_some() || matches!(message, Message::TaskResult { .. }) =>
            {
                let text = message.words();
                let rest = message.texts().into_iter().skip(text.iter().len());
                view.sources = rest.map(str::to_owned).collect();
                let question =
                    request.and_then(Request::what_was_asked).filter(|_| !message.is_opening());
                let about = request.and_then(|request| self.find(request.about?).ok()?);
                let about = about.and_then(|task| task.question);
                let texts = text.into_iter().chain(question).chain(&about);
                view.is_abridged = texts.map(|it| it.as_str().len()).sum::<usize>() > text_bytes;
                if !view.is_abridged {
                    (view.text, view.marks) = (text.cloned(), marks_in(message));
                    (view.question, view.about_task) = (question.cloned(), about);
                    if text.is_none() {
                        view.marks.insert(0, Marks::new());
                    }
                }
            }
            Subject::ToPeer(message @ Message::BrainResults { decisions, .. })
            | Subject::ToAgent(message @ Message::BrainResults { decisions, .. }) => {
                (view.decisions, view.marks) = (Some(decisions.clone()), marks_in(message));
                view.question = request.and_then(|request| request.question.clone());
            }
            Subject::Decision(decision) => {
                view.decisions = Some(vec![(**decision).clone()]);
                view.recipients = self.awaiting_touch(decision.id);
            }
            Subject::FromDisk(
                Message::Ended { outcome: TransferOutcome::Failed { fault }, .. },
                from,
            ) => {
                view.unsendable = request.map(|request| UnsendableView {
                    path: from.reach.concat(),
                    cause: self.fault_sentence(request, *fault),
                });
            }
            Subject::ToPeer(_) | Subject::ToAgent(_) | Subject::FromDisk(..) => {}
            Subject::Patch(patch) => {
                view.patch = Some((**patch).clone());
                view.question = request.and_then(|request| request.question.clone());
            }
            Subject::Action(held) => {
                view.action = Some((**held).clone());
                let request = self.request_behind_hold(card.id);
                view.question = request.and_then(Request::what_was_asked).cloned();
            }
            Subject::Relay(choice) => view.relay = Some(self.relay_change(choice)),
            Subject::Join(Invite { name, .. }) | Subject::Pair(name) => {
                view.peer = name.clone();
                view.safety_number = Some(self.own_key.safety_number(&card.peer));
            }
        }
        if let Subject::Join(invite) = &card.subject {
            view.invite_relay = invite.relay.clone();
        }
        view
    }
}

impl Request {
    /// What was asked: the question, or the path or pattern.
    pub(super) fn what_was_asked(&self) -> Option<&Text> {
        match self.asked() {
            Some(Message::FileRequest { path, .. }) => Some(path),
            Some(Message::ListRequest { path, pattern, .. }) => pattern.as_ref().or(path.as_ref()),
            _ => self.question.as_ref(),
        }
    }
}

/// For each text, where its marks start and end, in the UTF-16 units that the page counts in.
fn marks(flags: &[Flag], texts: &[&str]) -> Vec<Marks> {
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
