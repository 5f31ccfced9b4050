//! For each kind of message: which rule governs it, which screens read it, and which card it makes.
//!
//! This is the only place that says so. No match here has a wildcard arm, so a new kind of message
//! does not compile until its policy has been decided.
#![deny(clippy::wildcard_enum_match_arm)]

use drawbridge_model::Topic;
use drawbridge_model::wire::{Message, MessageKind};
use drawbridge_screen::Screen;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::grant::GrantUse;
use crate::{Asker, ChosenBy, FromDisk};

#[derive(Clone, Copy)]
pub(crate) struct Policy {
    /// The rules that apply, of which the strictest decides. With none, only a flag stops the item.
    pub topics: &'static [Topic],
    pub condition: Condition,
    /// Lets a grant pre-approve the item where the rule is Ask me.
    pub grant: Option<GrantUse>,
    pub screens: &'static [Screen],
    pub card: CardKind,
}

/// What else decides whether the item is cleared, besides its rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Condition {
    None,
    /// No rule can clear it, though Never still refuses it.
    NeedsTouch,
    /// A rule clears it only after the second check, if the person has set one up.
    NeedsSecondCheck,
    /// If its task was approved with a touch, only Never or a flag stops it.
    CoveredByTask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CardKind {
    Question,
    Answer,
    SendQuestion,
    SendAnswer,
    FileRequest,
    Files,
    Listing,
    SendFileRequest,
    SendListRequest,
    SendFiles,
    SendListing,
    /// Why the files that a peer asked for cannot be sent.
    SendFault,
    Join,
    Pair,
    Relay,
    Task,
    TaskNote,
    TaskQuestion,
    TaskReply,
    TaskResult,
    SendTask,
    SendTaskNote,
    SendTaskQuestion,
    SendTaskReply,
    SendTaskResult,
    Patch,
    Action,
    /// A peer's search, together with the decisions that would answer it.
    BrainSearch,
    BrainResults,
    SendBrainSearch,
    ShareDecision,
    /// The members of a team who are new to this computer.
    Introduction,
    TeamChange,
}

/// The screens for requests that no agent reads unless the person has read them first.
const REQUEST_SCREENS: &[Screen] =
    &[Screen::AsksForSecret, Screen::AsksForChange, Screen::Takeover];

/// The policy for a message from a peer.
pub(crate) fn for_incoming(kind: MessageKind) -> Policy {
    use Condition::{CoveredByTask, NeedsSecondCheck, NeedsTouch};
    use MessageKind::*;
    let request = |topics, condition, card| Policy {
        topics,
        condition,
        grant: None,
        screens: REQUEST_SCREENS,
        card,
    };
    // The clearance of this computer's own request covers its reply.
    let reply =
        |card| Policy { screens: Screen::FOR_ANSWER, ..request(&[], Condition::None, card) };
    match kind {
        Question => request(&[Topic::Questions], NeedsSecondCheck, CardKind::Question)
            .with_screens(Screen::FOR_QUESTION)
            .with_grant(GrantUse::Question(Asker::Theirs)),
        Answer => reply(CardKind::Answer),

        FileRequest => request(&[Topic::Files], NeedsSecondCheck, CardKind::FileRequest)
            .with_screens(Screen::FOR_QUESTION),
        ListRequest => request(&[Topic::Files], Condition::None, CardKind::Question),
        Offer => {
            request(&[Topic::Files], NeedsTouch, CardKind::Files).with_screens(Screen::FOR_ANSWER)
        }
        Files => reply(CardKind::Files),
        Listing => reply(CardKind::Listing),

        Task => request(&[Topic::Tasks], NeedsTouch, CardKind::Task).with_screens(Screen::FOR_TASK),
        TaskReply => request(&[Topic::Tasks], CoveredByTask, CardKind::TaskReply)
            .with_screens(Screen::FOR_TASK),
        TaskNote => reply(CardKind::TaskNote),
        TaskQuestion => reply(CardKind::TaskQuestion).with_screens(Screen::FOR_TASK),
        TaskResult => reply(CardKind::TaskResult),

        // The node answers or stores these itself, so none is meant for an agent.
        BrainSearch | BrainPage | BrainWithdrawn => {
            request(&[Topic::Brain], NeedsTouch, CardKind::Question)
        }
        BrainResults => reply(CardKind::BrainResults),

        // A list of projects says only what may be asked for, so it is shown with the peer's name.
        Projects => reply(CardKind::Listing).with_screens(Screen::FOR_TASK),

        // A progress message's only text is the note on a denial.
        Progress => reply(CardKind::Question).with_screens(Screen::FOR_TASK),
        Cancel | Ended | Limit | Roster | RosterDigest | Unknown => {
            request(&[Topic::Questions], NeedsTouch, CardKind::Question)
        }
    }
}

/// Like [`for_incoming`], with what the message itself adds. `is_task_patch` says that it offers the
/// very patch that the cleared result of this computer's own task names.
pub(crate) fn for_incoming_message(message: &Message, is_task_patch: bool) -> Policy {
    let policy = for_incoming(if is_task_patch { MessageKind::Files } else { message.kind() });
    if message.attachments().is_empty() {
        return policy;
    }
    // Files that nobody asked for always need a touch, and attachments are shown on the request's
    // card.
    Policy { condition: Condition::NeedsTouch, grant: None, ..policy }
}

/// The policy for a message to a peer.
pub(crate) fn for_outgoing(message: &Message, from_disk: Option<&FromDisk>) -> Policy {
    let policy = for_outgoing_kind(message.kind());
    let touch_if = |is_needed| if is_needed { Condition::NeedsTouch } else { Condition::None };
    let is_about_files = matches!(
        message.kind(),
        MessageKind::Files | MessageKind::Offer | MessageKind::Listing | MessageKind::Ended
    );
    match from_disk {
        Some(origin) if origin.is_task_patch => {
            Policy { topics: &[Topic::Tasks], condition: Condition::CoveredByTask, ..policy }
        }
        // A grant is for questions, and must not come with a card that also shows files.
        Some(_) | None if !message.attachments().is_empty() => Policy { grant: None, ..policy },
        Some(origin) if is_about_files => Policy {
            topics: topics_for_files(origin.asked.is_some(), origin.by_run),
            condition: touch_if(origin.needs_touch),
            ..policy
        },
        // No rule governs a notice because it has no text. One with text needs a touch.
        Some(_) | None if policy.topics.is_empty() && policy.condition == Condition::None => {
            Policy { condition: touch_if(!message.texts().is_empty()), ..policy }
        }
        Some(_) | None => policy,
    }
}

fn for_outgoing_kind(kind: MessageKind) -> Policy {
    use Condition::{CoveredByTask, NeedsTouch};
    use MessageKind::*;
    let under = |topics, condition, card| Policy {
        topics,
        condition,
        grant: None,
        screens: &[Screen::HoldsSecret],
        card,
    };
    let sending = |card| under(&[Topic::Sending], Condition::None, card);
    match kind {
        Question => sending(CardKind::SendQuestion).with_grant(GrantUse::Question(Asker::Mine)),
        Answer => sending(CardKind::SendAnswer).with_grant(GrantUse::Answer),

        FileRequest => sending(CardKind::SendFileRequest),
        ListRequest => sending(CardKind::SendListRequest),
        // A rule can clear these only if the item says where on the disk they come from.
        Files | Offer => under(&[Topic::Sending], NeedsTouch, CardKind::SendFiles),
        Listing => under(&[Topic::Sending], NeedsTouch, CardKind::SendListing),

        Task => sending(CardKind::SendTask),
        TaskReply => under(&[Topic::Sending], CoveredByTask, CardKind::SendTaskReply),
        TaskNote => under(&[Topic::Tasks], CoveredByTask, CardKind::SendTaskNote),
        TaskQuestion => under(&[Topic::Tasks], CoveredByTask, CardKind::SendTaskQuestion),
        TaskResult => under(&[Topic::Tasks], CoveredByTask, CardKind::SendTaskResult),

        BrainSearch => sending(CardKind::SendBrainSearch),
        // Each decision in these has a rule of its own as well.
        BrainResults | BrainPage => under(&[Topic::Brain], Condition::None, CardKind::BrainSearch),

        // The checkpoint makes these itself. The touch that saved a project, or approved a member,
        // covers them.
        Projects | Roster => under(&[], NeedsTouch, CardKind::SendListing),

        // Notices, which hold only numbers and closed enums.
        Ended => under(&[], Condition::None, CardKind::SendFault),
        Progress | Cancel | Limit | BrainWithdrawn | RosterDigest => {
            under(&[], Condition::None, CardKind::SendQuestion)
        }
        Unknown => under(&[Topic::Sending], NeedsTouch, CardKind::SendQuestion),
    }
}

/// The rules that refuse an agent's choice of files before any of them is read.
pub(crate) fn topics_for_choice(chosen_by: ChosenBy) -> &'static [Topic] {
    match chosen_by {
        ChosenBy::Agent | ChosenBy::Run => topics_for_files(false, chosen_by == ChosenBy::Run),
        ChosenBy::Task => &[Topic::Tasks],
        ChosenBy::Peer | ChosenBy::Person => &[],
    }
}

fn topics_for_files(named_by_peer: bool, by_run: bool) -> &'static [Topic] {
    match (named_by_peer, by_run) {
        (true, _) => &[Topic::Files],
        (false, true) => &[Topic::Sending, Topic::Files],
        (false, false) => &[Topic::Sending],
    }
}

impl Policy {
    fn with_grant(self, grant: GrantUse) -> Self {
        Self { grant: Some(grant), ..self }
    }

    fn with_screens(self, screens: &'static [Screen]) -> Self {
        Self { screens, ..self }
    }
}

impl CardKind {
    /// One line for a desktop notification. It names the peer, and never quotes it.
    pub fn notification(self, peer: &str) -> String {
        use CardKind::*;
        let what = match self {
            Pair => return "A computer has used your invite.".to_owned(),
            Join => return "An invite to join.".to_owned(),
            Relay => return "A change of relay.".to_owned(),
            Introduction => return "New teammates to approve.".to_owned(),
            TeamChange => return "A change to a team.".to_owned(),
            ShareDecision => return "A decision that your agent would share.".to_owned(),
            Question => "A question from",
            Answer => "An answer from",
            SendQuestion => "A question for",
            SendAnswer => "An answer for",
            FileRequest | SendFault => "A file request from",
            Files => "Files from",
            Listing => "A list of files from",
            SendFileRequest | SendListRequest => "A file request for",
            SendFiles => "Files for",
            SendListing => "A list of files for",
            Task => "A task from",
            SendTask => "A task for",
            TaskNote | TaskQuestion | TaskReply | TaskResult => "News of a task, from",
            SendTaskNote | SendTaskQuestion | SendTaskReply | SendTaskResult => {
                "News of a task, for"
            }
            Patch => "Changes from a task of",
            Action => "An action that the guard holds, for",
            BrainSearch => "A search of your brain by",
            BrainResults => "Decisions from",
            SendBrainSearch => "A search of the brain of",
        };
        format!("{what} {peer}.")
    }
}
