//! The two things that are submitted to the checkpoint: a message for a peer, and one for the agent.
//!
//! Their fields are private. A fact that makes an item easier to clear, such as being part of an
//! approved task, can be set only with evidence for it.

use drawbridge_model::wire::{Message, MessageKind};
use drawbridge_model::{Digest, FileSource, PublicKey, TaskReceipt};
use drawbridge_screen as screen;
use drawbridge_screen::transfer::{ScreenedContent, ScreenedNames};
use drawbridge_screen::{Flag, FlagKind, Screen};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::clearance::Basis;
use crate::policy::{self, Policy};
use crate::{CardChoices, StoredClearance, Subject, TaskApproval};

/// A message for a peer, with the facts that decide whether it can be cleared.
#[derive(Clone)]
pub struct ToPeer {
    peer: PublicKey,
    message: Message,
    from_disk: Option<Box<FromDisk>>,
    in_approved_task: bool,
    /// Whether the touch that approved the question also approved this answer.
    is_approved_answer: bool,
    /// Flags on what the message refers to, such as the content of its files.
    extra_flags: Vec<Flag>,
}

/// A message from a peer for the agent, with the facts that decide whether it can be cleared.
#[derive(Clone)]
pub struct ToAgent {
    peer: PublicKey,
    message: Message,
    in_approved_task: bool,
    /// Whether the names of the offered files have been screened. They are not in the message.
    has_screened_names: bool,
    is_task_patch: bool,
    choices: CardChoices,
    extra_flags: Vec<Flag>,
}

/// Who decided which files would leave.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChosenBy {
    /// The peer's request named them.
    Peer,
    /// The person's own agent.
    Agent,
    /// A woken agent, and so in effect the peer.
    Run,
    /// The person, on the page. Being signed in is not an approval, so this still needs a touch.
    Person,
    /// The node, for a task's patch. It needs a touch unless the task's approval covers it.
    Task,
}

/// How the files in an item were selected.
pub struct FileOrigin {
    pub source: FileSource,
    pub chosen_by: ChosenBy,
    /// The peer's request, if there is one.
    pub request: Option<Message>,
    /// Whether the person has changed, on the card, which of a folder's files are included.
    pub is_revised: bool,
    /// Whether the source is ignored by git, or cannot be sent and would have been flagged.
    pub is_sensitive: bool,
}

/// Where an outgoing item's files or listing came from. This record is never sent.
#[derive(Clone, Serialize, Deserialize)]
pub struct FromDisk {
    /// The peer's request, unless an agent on this computer chose what leaves.
    pub(crate) asked: Option<Message>,
    /// The full paths that are read. Unless all are shared with the peer, it needs a touch.
    #[serde(rename = "reach")]
    pub(crate) paths: Vec<String>,
    /// The paths were shared when they were chosen, so unsharing one withdraws the item.
    pub(crate) was_shared: bool,
    pub(crate) needs_touch: bool,
    /// A woken agent chose the files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) by_run: bool,
    /// The item is the patch in a task's receipt, and that task's approval covers it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_task_patch: bool,
    /// Where the files are, and the digest of the plan that lists the hash of their every chunk.
    files: Option<(FileSource, Digest)>,
}

/// What the checkpoint needs to know of either kind of item.
pub(crate) trait CheckedItem: Clone {
    type Record: Serialize + DeserializeOwned;

    fn peer(&self) -> PublicKey;
    fn message(&self) -> &Message;
    fn is_outgoing(&self) -> bool;
    fn policy(&self) -> Policy;
    fn is_in_approved_task(&self) -> bool;
    fn is_approved_answer(&self) -> bool;
    fn disk_origin(&self) -> Option<&FromDisk>;
    fn flags(&self) -> Vec<Flag>;
    fn into_subject(self) -> Subject;
    fn into_record(self) -> Self::Record;
    fn from_record(record: Self::Record) -> Self;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ToPeerRecord {
    peer: PublicKey,
    message: Message,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    from_disk: Option<Box<FromDisk>>,
    /// Whether the item is part of an approved task. This is stored only for the asker's reply,
    /// because the worker's side of a task always has an approval.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    in_task: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ToAgentRecord {
    peer: PublicKey,
    message: Message,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_task_patch: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    keep_patch: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    send_answer: bool,
}

impl ToPeer {
    pub fn new(peer: PublicKey, message: Message) -> Self {
        Self {
            peer,
            message,
            from_disk: None,
            in_approved_task: false,
            is_approved_answer: false,
            extra_flags: Vec::new(),
        }
    }

    /// A message that offers files. The item is flagged unless `screened` covers exactly the files
    /// in the message's manifest.
    pub fn files(
        peer: PublicKey,
        message: Message,
        origin: FileOrigin,
        plan: Digest,
        screened: &ScreenedContent,
    ) -> Self {
        let flags = if message.manifest() == Some(screened.summary()) {
            screened.flags().to_vec()
        } else {
            vec![unscreened_flag()]
        };
        let files = Some((origin.source.clone(), plan));
        let from_disk = FromDisk { files, ..FromDisk::of(origin) };
        Self::from_disk(peer, message, from_disk).with_flags(flags)
    }

    /// A message that says why files cannot be sent. That reveals that they exist and how large they
    /// are, so it is cleared as the files would be. It allows no file to be read.
    pub fn about_files(peer: PublicKey, message: Message, origin: FileOrigin) -> Self {
        Self::from_disk(peer, message, FromDisk::of(origin))
    }

    /// A listing of the shared `folders`, in reply to `request`.
    pub fn listing(
        peer: PublicKey,
        message: Message,
        request: Option<Message>,
        folders: Vec<String>,
    ) -> Self {
        let from_disk = FromDisk {
            asked: request,
            paths: folders,
            was_shared: true,
            needs_touch: false,
            by_run: false,
            is_task_patch: false,
            files: None,
        };
        Self::from_disk(peer, message, from_disk)
    }

    /// Marks the item as part of a task, if `approval` is for that same task.
    pub fn in_task(self, approval: Option<TaskApproval>) -> Self {
        Self { in_approved_task: approval.is_some_and(|approval| approval.covers(&self)), ..self }
    }

    /// A flag can only turn an item into a card, so anyone may add some.
    pub fn with_flags(mut self, flags: impl IntoIterator<Item = Flag>) -> Self {
        self.extra_flags.extend(flags);
        self
    }

    pub fn peer(&self) -> PublicKey {
        self.peer
    }

    pub fn message(&self) -> &Message {
        &self.message
    }

    pub fn is_flagged(&self) -> bool {
        !self.flags().is_empty()
    }

    /// Marks the item as already approved, if it answers `question` and the person chose on that
    /// question's card to send the answer too.
    pub fn as_answer_to(self, question: Option<&StoredClearance<ToAgent>>) -> Self {
        let is_approved_answer = question.is_some_and(|clearance| {
            let ToAgent { peer, message, choices, .. } = clearance.item();
            clearance.basis() == Basis::Touch
                && choices.send_answer
                && *peer == self.peer
                && message.request() == self.message.request()
                && self.message.kind() == MessageKind::Answer
        });
        Self { is_approved_answer, ..self }
    }

    /// Marks the item as a task's patch, if `receipt` names this patch and `approval` covers it.
    pub fn as_task_patch(mut self, approval: Option<TaskApproval>, receipt: &TaskReceipt) -> Self {
        if approval.is_some_and(|approval| approval.covers_patch_in(&self, receipt))
            && let Some(origin) = &mut self.from_disk
        {
            origin.is_task_patch = true;
            self.in_approved_task = true;
        }
        self
    }

    pub fn into_message(self) -> Message {
        self.message
    }

    /// Where the files to send are, and the digest of the plan that they must still match.
    pub fn files_to_send(&self) -> Option<(FileSource, Digest)> {
        self.from_disk.as_ref()?.files.clone()
    }

    pub(crate) fn from_disk(peer: PublicKey, message: Message, from_disk: FromDisk) -> Self {
        Self { from_disk: Some(from_disk.into()), ..Self::new(peer, message) }
    }
}

impl ToAgent {
    pub fn new(peer: PublicKey, message: Message) -> Self {
        Self {
            peer,
            message,
            in_approved_task: false,
            has_screened_names: false,
            is_task_patch: false,
            choices: CardChoices::default(),
            extra_flags: Vec::new(),
        }
    }

    /// A message that offers files. The item is flagged unless `screened` covers exactly those
    /// files.
    pub fn with_screened_names(self, screened: &ScreenedNames) -> Self {
        let has_screened_names = self.message.manifest() == Some(screened.summary());
        Self { has_screened_names, ..self }.with_flags(screened.flags().to_vec())
    }

    /// Marks the item as part of a task, if `approval` is for that same task.
    pub fn in_task(self, approval: Option<TaskApproval>) -> Self {
        Self { in_approved_task: approval.is_some_and(|approval| approval.covers(&self)), ..self }
    }

    /// A flag can only turn an item into a card, so anyone may add some.
    pub fn with_flags(mut self, flags: impl IntoIterator<Item = Flag>) -> Self {
        self.extra_flags.extend(flags);
        self
    }

    pub fn peer(&self) -> PublicKey {
        self.peer
    }

    pub fn message(&self) -> &Message {
        &self.message
    }

    pub fn is_flagged(&self) -> bool {
        !self.flags().is_empty()
    }

    /// Marks the item as the patch of this computer's own task, if it is the one that `result`
    /// names.
    pub fn as_task_patch(self, result: &StoredClearance<ToAgent>) -> Self {
        let is_named = matches!(
            result.item().message(),
            Message::TaskResult { receipt, .. } if self.message.is_patch_of(receipt)
        );
        Self { is_task_patch: is_named && result.item().peer == self.peer, ..self }
    }

    /// What the person chose on the item's card. Only a touch sets this.
    pub fn choices(&self) -> &CardChoices {
        &self.choices
    }

    pub(crate) fn with_choices(self, choices: CardChoices) -> Self {
        Self { choices, ..self }
    }

    /// Whether this task's patch is sent to the asker. An asker that reads only the first receipt
    /// format does not expect a patch.
    pub(crate) fn sends_patch(&self) -> bool {
        let expects_patch = matches!(
            self.message,
            Message::Task { receipt_format, .. } if !receipt_format.is_first()
        );
        expects_patch && !self.choices.keep_patch
    }

    /// Rebuilds the item that a card shows. Its names count as screened, because the person has
    /// seen the flags on the card.
    pub(crate) fn from_card(peer: PublicKey, message: Message) -> Self {
        Self { has_screened_names: true, ..Self::new(peer, message) }
    }
}

impl ChosenBy {
    pub fn is_agent(self) -> bool {
        matches!(self, Self::Agent | Self::Run)
    }
}

impl FromDisk {
    pub fn paths(&self) -> &[String] {
        &self.paths
    }

    fn of(origin: FileOrigin) -> Self {
        let FileOrigin { source, chosen_by, request, is_revised, is_sensitive } = origin;
        Self {
            asked: request.filter(|_| !chosen_by.is_agent()),
            paths: vec![source.path().to_string_lossy().into_owned()],
            was_shared: source.shared,
            needs_touch: is_sensitive
                || is_revised
                || matches!(chosen_by, ChosenBy::Person | ChosenBy::Task),
            by_run: chosen_by == ChosenBy::Run,
            is_task_patch: false,
            files: None,
        }
    }
}

impl CheckedItem for ToPeer {
    type Record = ToPeerRecord;

    fn peer(&self) -> PublicKey {
        self.peer
    }

    fn message(&self) -> &Message {
        &self.message
    }

    fn is_outgoing(&self) -> bool {
        true
    }

    fn policy(&self) -> Policy {
        policy::for_outgoing(&self.message, self.from_disk.as_deref())
    }

    fn is_in_approved_task(&self) -> bool {
        self.in_approved_task
    }

    fn is_approved_answer(&self) -> bool {
        self.is_approved_answer
    }

    fn disk_origin(&self) -> Option<&FromDisk> {
        self.from_disk.as_deref()
    }

    /// The flags on the message, and on the peer's request that it answers, since one card shows
    /// both. The card highlights spans of the request, so the flags on the answer lose their spans.
    fn flags(&self) -> Vec<Flag> {
        let mut flags = screen_message(&self.message, &[Screen::HoldsSecret]);
        if let Some(request) = self.disk_origin().and_then(|origin| origin.asked.as_ref()) {
            let on_answer = flags.iter().map(Flag::without_spans);
            // The node itself answers the request, so its language does not matter.
            let on_request =
                screen_incoming(request).into_iter().filter(|flag| !flag.is_for_language());
            flags = on_request.chain(on_answer).collect();
        }
        if let Some(project) = self.message.details().and_then(|details| details.project.as_ref()) {
            let on_name = screen::flags(&[Screen::HoldsSecret], &[project.as_str()]);
            flags.extend(on_name.iter().map(Flag::without_spans));
        }
        if self.message.manifest().is_some() && self.files_to_send().is_none() {
            flags.push(unscreened_flag());
        }
        [flags, self.extra_flags.clone()].concat()
    }

    fn into_subject(self) -> Subject {
        match self.from_disk {
            Some(from_disk) => Subject::FromDisk(self.message, from_disk),
            None => Subject::ToPeer(self.message),
        }
    }

    fn into_record(self) -> ToPeerRecord {
        let in_task = self.in_approved_task && self.message.kind() == MessageKind::TaskReply;
        ToPeerRecord { peer: self.peer, message: self.message, from_disk: self.from_disk, in_task }
    }

    fn from_record(ToPeerRecord { peer, message, from_disk, in_task }: ToPeerRecord) -> Self {
        let in_approved_task = in_task || message.kind() != MessageKind::TaskReply;
        Self { from_disk, in_approved_task, ..Self::new(peer, message) }
    }
}

impl CheckedItem for ToAgent {
    type Record = ToAgentRecord;

    fn peer(&self) -> PublicKey {
        self.peer
    }

    fn message(&self) -> &Message {
        &self.message
    }

    fn is_outgoing(&self) -> bool {
        false
    }

    fn policy(&self) -> Policy {
        policy::for_incoming_message(&self.message, self.is_task_patch)
    }

    fn is_in_approved_task(&self) -> bool {
        self.in_approved_task
    }

    fn is_approved_answer(&self) -> bool {
        false
    }

    fn disk_origin(&self) -> Option<&FromDisk> {
        None
    }

    fn flags(&self) -> Vec<Flag> {
        let mut flags = [screen_incoming(&self.message), self.extra_flags.clone()].concat();
        if self.message.manifest().is_some() && !self.has_screened_names {
            flags.push(unscreened_flag());
        }
        flags
    }

    fn into_subject(self) -> Subject {
        Subject::ToAgent(self.message)
    }

    fn into_record(self) -> ToAgentRecord {
        let Self { peer, message, is_task_patch, choices, .. } = self;
        let CardChoices { keep_patch, send_answer, .. } = choices;
        ToAgentRecord { peer, message, is_task_patch, keep_patch, send_answer }
    }

    /// A stored item has been cleared, and its evidence was checked at that time.
    fn from_record(
        ToAgentRecord { peer, message, is_task_patch, keep_patch, send_answer }: ToAgentRecord,
    ) -> Self {
        let choices = CardChoices { keep_patch, send_answer, ..CardChoices::default() };
        Self { in_approved_task: true, is_task_patch, choices, ..Self::from_card(peer, message) }
    }
}

/// Does the slow part of checking a long incoming message ahead of time, on the caller's thread.
/// The checkpoint still screens the message later, but then gets a cached result.
pub fn prescreen(message: &Message) {
    screen_incoming(message);
}

pub(crate) fn screen_incoming(message: &Message) -> Vec<Flag> {
    let mut flags = screen_message(message, policy::for_incoming(message.kind()).screens);
    if let Message::FileRequest { path, .. } = message {
        flags.extend(screen::flag_for_path(path.as_str()));
    }
    flags
}

fn screen_message(message: &Message, screens: &[Screen]) -> Vec<Flag> {
    if message.kind() == MessageKind::Listing {
        screen::flags_in_names(screens, &message.texts()).into_values().collect()
    } else {
        screen::flags(screens, &message.texts())
    }
}

fn unscreened_flag() -> Flag {
    Flag::new(FlagKind::Caution, "files.unchecked", "These files have not been screened.")
}
