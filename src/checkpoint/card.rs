//! Cards: the decisions that wait for the person on the approval page.

use drawbridge_model::guard::HeldAction;
use drawbridge_model::team::TeamId;
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Digest, Invite, Name, Patch, PublicKey, RecordedDecision, RelayChoice, RequestId, TestRun,
    Timestamp,
};
use drawbridge_screen as screen;
use drawbridge_screen::{Flag, FlagKind, Screen};
use drawbridge_store::Row;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CardKind, FromDisk, ToAgent, ToPeer, policy};
use crate::teams::{Introduction, TeamChange};

/// Something that waits for the person. A request has at most one card, which takes its id.
#[derive(Clone, Serialize, Deserialize)]
pub struct Card {
    pub id: RequestId,
    pub peer: PublicKey,
    pub subject: Subject,
    pub flags: Vec<Flag>,
    pub created: Timestamp,
    /// A hash of the fields above and of `team`, so that a touch approves what the page showed and
    /// nothing else.
    pub digest: Digest,
    /// Whether [`Self::without_secrets`] gives a message, which takes a scan to find out.
    #[serde(default)]
    pub can_remove_secrets: bool,
    /// For a Pair card: the team that pairing also adds the computer to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<TeamId>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    ToPeer(Message),
    ToAgent(Message),
    /// Files or a listing that would leave.
    FromDisk(Message, Box<FromDisk>),
    /// This computer was given an invite.
    Join(Invite),
    /// A computer has used one of this computer's invites, and gives this as its name.
    Pair(Name),
    /// A program on this computer proposes this relay, or none.
    Relay(Option<RelayChoice>),
    Patch(Box<TaskPatch>),
    /// An agent's action that the guard holds.
    Action(Box<HeldAction>),
    /// An agent would share this decision, and a peer's Sending rule is Ask me.
    Decision(Box<RecordedDecision>),
    Introduction(Box<Introduction>),
    /// A program on this computer proposes this change to a team.
    TeamChange(TeamChange),
}

/// What a task changed in its copy, and the folder that this would be applied to.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TaskPatch {
    pub task: RequestId,
    /// For a follow-up: the first task of its thread, in whose folder the patch is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_task: Option<RequestId>,
    pub folder: String,
    /// The patch's paths start at the top of the repository that `folder` is in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub whole_repository: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestRun>,
    /// The new branch that gets the patch instead of the working files. It is set on approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(flatten)]
    pub patch: Patch,
}

impl Card {
    pub(super) fn new(
        id: RequestId,
        peer: PublicKey,
        subject: Subject,
        flags: Vec<Flag>,
        created: Timestamp,
    ) -> Self {
        let content = serde_json::to_vec(&(id, peer, &subject, &flags, created));
        let digest = Digest::of(&content.expect("a card serialises"));
        let card = Self {
            id,
            peer,
            subject,
            flags,
            created,
            digest,
            can_remove_secrets: false,
            team: None,
        };
        Self { can_remove_secrets: card.without_secrets().is_some(), ..card }
    }

    pub(super) fn for_team(self, team: Option<TeamId>) -> Self {
        let digest =
            team.map_or(self.digest, |team| Digest::of(&[&self.digest.0[..], &team.0].concat()));
        Self { team, digest, ..self }
    }

    /// What approving would let leave this computer, if anything.
    pub(super) fn item_to_peer(&self) -> Option<ToPeer> {
        if let Subject::FromDisk(message, from_disk) = &self.subject {
            return Some(ToPeer::from_disk(self.peer, message.clone(), (**from_disk).clone()));
        }
        let Subject::ToPeer(message) = &self.subject else { return None };
        Some(ToPeer::new(self.peer, message.clone()))
    }

    /// What approving would let reach the agent, if anything.
    pub(super) fn item_to_agent(&self) -> Option<ToAgent> {
        let Subject::ToAgent(message) = &self.subject else { return None };
        Some(ToAgent::from_card(self.peer, message.clone()))
    }

    /// Whether the card may be approved together with other cards.
    pub fn can_share_a_touch(&self) -> bool {
        let is_simple =
            self.subject.marked_message().is_some() || matches!(self.subject, Subject::Decision(_));
        // A task can change files, and must not hide among twenty questions.
        let has_attachments =
            self.subject.message().is_some_and(|message| !message.attachments().is_empty());
        is_simple
            && self.flags.is_empty()
            && self.subject.kind() != CardKind::Task
            && !has_attachments
    }

    /// The outgoing message without what the card marks, if no rule fires on what is left.
    pub(super) fn without_secrets(&self) -> Option<Message> {
        let Subject::ToPeer(message) = &self.subject else { return None };
        if self.flags.is_empty() || !self.flags.iter().all(Flag::is_fully_marked) {
            return None;
        }
        let spans = screen::spans_of(&self.flags);
        let texts = message.texts().into_iter().enumerate();
        let message =
            message.with_texts(texts.map(|(index, text)| screen::without(&spans, index, text)))?;
        screen::flags(&[Screen::HoldsSecret], &message.texts()).is_empty().then_some(message)
    }
}

impl TaskPatch {
    /// Names the folder under `runs/` that has the patch's file.
    pub fn conversation(&self) -> RequestId {
        self.first_task.unwrap_or(self.task)
    }

    pub fn flags(&self) -> Vec<Flag> {
        let reason = "It changes files that configure an agent or a guard, or that run by \
            themselves. They would take effect outside the sandbox.";
        let flag = Flag::new(FlagKind::Change, "patch.configuration", reason);
        let faulty =
            "The code gate found a secret or a serious fault in it, or could not check all of it.";
        let faulty = self.patch.blocked.then(|| Flag::new(FlagKind::Caution, "patch.code", faulty));
        (!self.patch.configuration.is_empty()).then_some(flag).into_iter().chain(faulty).collect()
    }
}

impl Row for Card {
    type Key = RequestId;
    const TABLE: &str = "cards";

    fn key(&self) -> RequestId {
        self.id
    }
}

impl Subject {
    /// The message that approving would let pass.
    pub fn message(&self) -> Option<&Message> {
        match self {
            Self::FromDisk(message, _) => Some(message),
            _ => self.marked_message(),
        }
    }

    /// The message whose texts the flags' spans point into.
    pub fn marked_message(&self) -> Option<&Message> {
        match self {
            Self::ToPeer(message) | Self::ToAgent(message) => Some(message),
            Self::FromDisk(message, from_disk) => from_disk.asked.as_ref().or(Some(message)),
            Self::Join(_)
            | Self::Pair(_)
            | Self::Relay(_)
            | Self::Patch(_)
            | Self::Action(_)
            | Self::Introduction(_)
            | Self::TeamChange(_)
            | Self::Decision(_) => None,
        }
    }

    pub fn kind(&self) -> CardKind {
        match self {
            Self::ToAgent(message) => policy::for_incoming(message.kind()).card,
            Self::ToPeer(message) | Self::FromDisk(message, _) => {
                policy::for_outgoing(message, None).card
            }
            Self::Join(_) => CardKind::Join,
            Self::Pair(_) => CardKind::Pair,
            Self::Relay(_) => CardKind::Relay,
            Self::Patch(_) => CardKind::Patch,
            Self::Action(_) => CardKind::Action,
            Self::Decision(_) => CardKind::ShareDecision,
            Self::Introduction(_) => CardKind::Introduction,
            Self::TeamChange(_) => CardKind::TeamChange,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A card can have incomplete flags if an older version's rules raised it.
    #[test]
    fn nothing_is_sent_as_removed_while_a_rule_still_fires() {
        let text = "password=Falcon2931 and postgres://app:k9Lm2xQp@db/shop";
        let flags = screen::flags(&[Screen::HoldsSecret], &[text]);
        let can_remove = |flags: &[Flag]| {
            let id = RequestId::random();
            let message = Message::question(id, text.to_owned().try_into().unwrap());
            let peer = PublicKey(drawbridge_model::Bytes::random());
            Card::new(id, peer, Subject::ToPeer(message), flags.to_vec(), Timestamp::now())
                .can_remove_secrets
        };
        assert!(can_remove(&flags) && !can_remove(&flags[..1]));
    }
}
