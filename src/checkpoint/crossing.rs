//! What clears what, and the proof that something was cleared.

use drawbridge_model::wire::Message;
use drawbridge_model::{Digest, FileSource, PublicKey, RecordedDecision, Topic};
use drawbridge_screen as screen;
use drawbridge_screen::{Flag, Screen};
use serde::{Deserialize, Serialize};

use super::grant::GrantUse;
use super::{Asker, Subject};

const REQUEST_SCREENS: &[Screen] =
    &[Screen::AsksForSecret, Screen::AsksForChange, Screen::Takeover];
/// A task is there to ask for changes.
const TASK_SCREENS: &[Screen] = &[Screen::AsksForSecret, Screen::Takeover];

/// Leave to cross. Sending to a peer and handing to an agent each take one, and only the
/// checkpoint can make one: it has no `Clone`, `Default` or `Deserialize`.
pub struct Cleared<T> {
    item: T,
    basis: Basis,
}

/// A cleared item at rest in the vault. It crosses only after [`super::Checkpoint::revalidate`].
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredClearance<T> {
    item: T,
    basis: Basis,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Basis {
    Rule,
    Grant,
    Touch,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ToPeer {
    pub peer: PublicKey,
    pub message: Message,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_disk: Option<Box<FromDisk>>,
    /// It is a reply within a task that the person sent with a touch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_task: bool,
}

/// What stays on this computer about files or a listing that leave it.
#[derive(Clone, Serialize, Deserialize)]
pub struct FromDisk {
    /// The peer's request, unless it was the agent here that chose what leaves.
    pub asked: Option<Message>,
    /// The full paths that are read. Unless all are shared with the peer, it takes a touch.
    pub reach: Vec<String>,
    /// They were shared when they were chosen, so unsharing one withdraws it.
    pub was_shared: bool,
    /// The person has picked or changed it on the page, which so far took no touch. Or it is
    /// ignored by git.
    pub needs_touch: bool,
    /// A woken agent chose it, and so in effect the peer did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_run: bool,
    /// Where the files are, and the digest of the plan that fixes their every byte.
    pub files: Option<(FileSource, Digest)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ToAgent {
    pub peer: PublicKey,
    pub message: Message,
}

pub trait Crossing: Clone {
    fn peer(&self) -> PublicKey;
    fn message(&self) -> &Message;
    /// Has no catch-all arm, so that a new kind of message does not compile until it is decided.
    fn policy(&self) -> Policy<'_>;
    fn flags(&self) -> Vec<Flag>;
    fn into_subject(self) -> Subject;
}

#[derive(Default)]
pub struct Policy<'a> {
    /// `None` when only a flag stops the item.
    pub rule: Option<Topic>,
    /// If this one is stricter, it decides.
    pub second_rule: Option<Topic>,
    /// No rule can clear it, though Never still refuses it.
    pub needs_touch: bool,
    /// It is part of a task whose approval covers it, so that only Never or a flag stops it.
    pub in_task: bool,
    /// A rule clears it only after the second check, if the person has set one up.
    pub second_check: bool,
    /// A grant stands in for Ask me.
    pub grant: Option<GrantUse>,
    pub from_disk: Option<&'a FromDisk>,
    /// This computer's decisions in the item, each of which has a say too.
    pub decisions: &'a [RecordedDecision],
}

impl Policy<'_> {
    fn under(topic: Topic) -> Self {
        Self { rule: Some(topic), ..Self::default() }
    }
}

impl ToPeer {
    pub fn new(peer: PublicKey, message: Message) -> Self {
        Self { peer, message, from_disk: None, in_task: false }
    }

    fn asked(&self) -> Option<&Message> {
        self.from_disk.as_ref()?.asked.as_ref()
    }

    fn policy_for_files(&self) -> Policy<'_> {
        let from_disk = self.from_disk.as_deref();
        Policy {
            rule: Some(if self.asked().is_some() { Topic::Files } else { Topic::Sending }),
            second_rule: from_disk.filter(|files| files.by_run).map(|_| Topic::Files),
            needs_touch: from_disk.is_none_or(|files| files.needs_touch),
            from_disk,
            ..Policy::default()
        }
    }
}

impl Crossing for ToPeer {
    fn peer(&self) -> PublicKey {
        self.peer
    }

    fn message(&self) -> &Message {
        &self.message
    }

    fn policy(&self) -> Policy<'_> {
        use Message::*;
        let from_disk = self.from_disk.as_deref();
        match self.message {
            Progress { note: Some(_), .. } => Policy { needs_touch: true, ..Policy::default() },
            // Why files cannot be sent gives away that they exist, and how large they are.
            Ended { .. } if from_disk.is_some() => self.policy_for_files(),
            // Closed enums with no free text.
            Progress { .. }
            | Cancel { .. }
            | Ended { .. }
            | Limit { .. }
            | BrainWithdrawn { .. } => Policy::default(),
            Question { id, .. } => Policy {
                grant: Some(GrantUse::Question(Asker::Mine, id)),
                ..Policy::under(Topic::Sending)
            },
            Answer { id, .. } => {
                Policy { grant: Some(GrantUse::Answer(id)), ..Policy::under(Topic::Sending) }
            }
            FileRequest { .. }
            | ListRequest { .. }
            | BrainSearch { .. }
            | Task { .. }
            | Unknown => Policy::under(Topic::Sending),
            BrainResults { .. } | BrainPage(_) => {
                Policy { decisions: self.message.decisions(), ..Policy::under(Topic::Brain) }
            }
            TaskReply { .. } => Policy { in_task: self.in_task, ..Policy::under(Topic::Sending) },
            TaskNote { .. } | TaskQuestion { .. } | TaskResult { .. } => {
                Policy { in_task: true, ..Policy::under(Topic::Tasks) }
            }
            Files { .. } | Offer { .. } | Listing { .. } => self.policy_for_files(),
        }
    }

    /// One card shows both a peer's request and what would answer it. Marks point into the request.
    fn flags(&self) -> Vec<Flag> {
        let own = flags_of(&self.message, &[Screen::HoldsSecret]);
        let Some(asked) = self.asked() else { return own };
        request_flags(asked).into_iter().chain(own.iter().map(Flag::without_spans)).collect()
    }

    fn into_subject(self) -> Subject {
        match self.from_disk {
            Some(from_disk) => Subject::FromDisk(self.message, from_disk),
            None => Subject::ToPeer(self.message),
        }
    }
}

impl Crossing for ToAgent {
    fn peer(&self) -> PublicKey {
        self.peer
    }

    fn message(&self) -> &Message {
        &self.message
    }

    fn policy(&self) -> Policy<'_> {
        use Message::*;
        let by_touch = |topic| Policy { needs_touch: true, ..Policy::under(topic) };
        match self.message {
            // A request's own clearance covers its reply.
            Answer { .. } | Files { .. } | Listing { .. } | BrainResults { .. } => {
                Policy::default()
            }
            Progress { note: Some(_), .. } => Policy::default(),
            TaskNote { .. } | TaskQuestion { .. } | TaskResult { .. } => Policy::default(),
            ListRequest { .. } => Policy::under(Topic::Files),
            FileRequest { .. } => Policy { second_check: true, ..Policy::under(Topic::Files) },
            Question { id, .. } => Policy {
                second_check: true,
                grant: Some(GrantUse::Question(Asker::Theirs, id)),
                ..Policy::under(Topic::Questions)
            },
            // The node answers or stores these itself.
            BrainSearch { .. } | BrainPage(_) | BrainWithdrawn { .. } => by_touch(Topic::Brain),
            Offer { .. } => by_touch(Topic::Files),
            Task { .. } => by_touch(Topic::Tasks),
            TaskReply { .. } => Policy { in_task: true, ..Policy::under(Topic::Tasks) },
            Progress { .. } | Cancel { .. } | Ended { .. } | Limit { .. } | Unknown => {
                by_touch(Topic::Questions)
            }
        }
    }

    fn flags(&self) -> Vec<Flag> {
        use Message::*;
        match self.message {
            Answer { .. }
            | Files { .. }
            | Listing { .. }
            | Offer { .. }
            | TaskNote { .. }
            | BrainResults { .. }
            | TaskResult { .. } => flags_of(&self.message, &[Screen::Takeover]),
            Task { .. } | TaskQuestion { .. } | TaskReply { .. } | Progress { .. } => {
                flags_of(&self.message, TASK_SCREENS)
            }
            _ => request_flags(&self.message),
        }
    }

    fn into_subject(self) -> Subject {
        Subject::ToAgent(self.message)
    }
}

fn request_flags(request: &Message) -> Vec<Flag> {
    let mut flags = flags_of(request, REQUEST_SCREENS);
    if let Message::FileRequest { path, .. } = request {
        flags.extend(screen::flag_for_path(path.as_str()));
    }
    flags
}

fn flags_of(message: &Message, screens: &[Screen]) -> Vec<Flag> {
    match message {
        Message::Listing { .. } => {
            screen::flags_in_names(screens, &message.texts()).into_values().collect()
        }
        _ => screen::flags(screens, &message.texts()),
    }
}

impl<T> Cleared<T> {
    pub(super) fn new(item: T, basis: Basis) -> Self {
        Self { item, basis }
    }

    pub fn item(&self) -> &T {
        &self.item
    }

    pub fn into_item(self) -> T {
        self.item
    }

    pub fn to_stored(&self) -> StoredClearance<T>
    where
        T: Clone,
    {
        StoredClearance { item: self.item.clone(), basis: self.basis }
    }
}

impl<T> StoredClearance<T> {
    /// For bookkeeping and for submitting again. This is no leave to cross.
    pub fn item(&self) -> &T {
        &self.item
    }

    pub(super) fn basis(&self) -> Basis {
        self.basis
    }
}
