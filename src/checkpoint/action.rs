//! What a passkey touch can do.

use drawbridge_model::gate::{CriticSettings, Engines, FindingId, ProjectRule};
use drawbridge_model::guard::HeldAction;
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Access, Auditor, Decision, DecisionId, Digest, Name, Project, ProjectId, PublicKey, Release,
    RequestId, Rules, Text, WakeSettings,
};
use drawbridge_store::NewKey;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Cleared, PairingSetup, Peer, TaskPatch, ToAgent, ToPeer};
use crate::other_computers::ApproverStep;
use crate::passkey::{EnrolmentChallenge, PasskeyId, PasskeyName, RecoveryCode};
use crate::teams::{TeamChange, TeamEffects};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Action {
    /// `digest` is that of the card as the page showed it.
    Approve {
        id: RequestId,
        digest: Digest,
    },
    /// Approves a question, a task or a patch with what the person chose on its card.
    ApproveWithChoices {
        id: RequestId,
        digest: Digest,
        choices: CardChoices,
    },
    /// Approves an outgoing card without the secrets that it marks.
    ApproveWithoutSecrets {
        id: RequestId,
        digest: Digest,
    },
    /// Marks findings on a card of outgoing files as harmless for the project that they are in. It
    /// sends nothing.
    MarkHarmless {
        id: RequestId,
        digest: Digest,
        findings: Vec<Digest>,
    },
    /// Approves exactly these cards, all or none.
    ApproveMany {
        cards: Vec<ShownItem>,
    },
    /// Approves a question's card, and makes a grant, of which that question is the first use.
    Grant {
        id: RequestId,
        digest: Digest,
        seconds: u64,
        count: u32,
        /// Other waiting cards that the grant's form listed. They are approved too, all or none.
        #[serde(default)]
        waiting: Vec<ShownItem>,
    },
    /// A denial needs no touch, but its note leaves this computer.
    DenyWithNote {
        id: RequestId,
        digest: Digest,
        note: Text,
    },
    /// Approves a Join or a Pair card.
    Pair {
        id: RequestId,
        digest: Digest,
        name: Name,
        trusted: bool,
        safety_number_checked: bool,
        #[serde(default)]
        setup: Box<PairingSetup>,
    },
    SetRules {
        key: PublicKey,
        rules: Rules,
        /// The peer's access stays unchanged if this is left out.
        access: Option<Access>,
    },
    /// Adds the project, or replaces the one with its id.
    SaveProject {
        project: Box<Project>,
    },
    RemoveProject {
        id: ProjectId,
    },
    ChangeTeam {
        change: TeamChange,
    },
    /// `None` turns waking and the second check off. Their set-up is kept for the next time.
    SetWake {
        wake: Option<WakeSettings>,
    },
    /// Whether a peer's cleared request may start a turn of the person's own agent.
    SetRequestsStartTurns {
        allowed: bool,
    },
    /// Sets the auditor for woken runs.
    SetAuditor {
        auditor: Option<Auditor>,
    },
    /// This action and the next five apply to woken runs.
    SetEngines {
        engines: Engines,
    },
    Suppress {
        id: FindingId,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        rule: Option<ProjectRule>,
    },
    Unsuppress {
        id: FindingId,
    },
    LowerRule {
        rule: ProjectRule,
    },
    RestoreRule {
        rule: ProjectRule,
    },
    SetCritic {
        critic: Option<CriticSettings>,
    },
    SetLargestFile {
        bytes: u64,
    },
    RenamePeer {
        key: PublicKey,
        name: Name,
    },
    Unpair {
        key: PublicKey,
    },
    /// One of the two touches that let one of the person's computers decide the cards of another.
    SetUpApprover {
        step: ApproverStep,
    },
    /// Accepts that the audit log is broken, so that its warning can mean something again.
    RestartAuditLog,
    Resume,
    ShareDecision {
        id: DecisionId,
        digest: Digest,
    },
    SaveDecision {
        /// The decision that is being edited, or `None` for a new decision.
        replaces: Option<ShownItem>,
        decision: Decision,
    },
    /// Allows one more passkey to be enrolled.
    AddPasskey {
        name: PasskeyName,
    },
    RenamePasskey {
        id: PasskeyId,
        name: PasskeyName,
    },
    RemovePasskey {
        id: PasskeyId,
    },
    RenewRecoveryCode,
    /// Only the node makes this action and the next: one from a passphrase that it has checked, the
    /// other from a signed manifest.
    #[serde(skip)]
    ChangePassphrase(NewKey),
    #[serde(skip)]
    InstallUpdate(Box<Release>),
    /// Sends a question, an answer or a reply that the person typed. The exchange makes the message.
    #[serde(skip)]
    SendTyped {
        peer: PublicKey,
        message: Box<Message>,
    },
}

/// What the person can change on a card. The default is what plain approval does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CardChoices {
    /// For a peer's question or task.
    pub project: Option<ProjectId>,
    /// A question's answer is sent without another touch, unless it is flagged.
    pub send_answer: bool,
    /// A task's copy starts with the person's uncommitted work.
    pub include_uncommitted: bool,
    /// A task's patch is not sent to the asker without another touch.
    pub keep_patch: bool,
    /// A patch is committed to this new branch, and the working files stay as they are.
    pub branch: Option<String>,
    /// A held action's exceptions are added, so that similar actions are not held again.
    pub always_allow: bool,
}

/// The result of an approved action, which tells the exchange what it still has to do.
#[must_use]
pub enum Approved {
    ToPeer(RequestId, Cleared<ToPeer>),
    ToPeerWithoutSecrets(RequestId, Cleared<ToPeer>),
    ToAgent(RequestId, Cleared<ToAgent>),
    Typed(RequestId, Cleared<ToPeer>),
    /// The card's files are to be screened again.
    Harmless(RequestId),
    Many(Vec<Approved>),
    /// A question or a task, and then its attachments.
    WithAttachments(Box<Approved>, Vec<Approved>),
    /// Holds the approvals of the card that the grant was made from, and of the waiting cards that
    /// were approved with it.
    Granted(Box<Approved>),
    /// The denial as the peer would get it, with its note.
    Denied(RequestId, Cleared<ToPeer>),
    Join(RequestId, Name),
    /// The new peer, and the effects of adding it to a team if its invite was for one.
    Paired(PublicKey, TeamEffects),
    Team(TeamEffects),
    Rules(PublicKey),
    Project {
        /// The peers that had or have access to the project.
        peers: Vec<PublicKey>,
        is_removed: bool,
    },
    Wake,
    Auditor,
    Action(RequestId, Cleared<HeldAction>),
    Patch(RequestId, Cleared<TaskPatch>),
    LargestFile,
    Relay(RequestId),
    Renamed {
        key: PublicKey,
        former: Name,
    },
    Unpaired(Peer),
    SharedDecision,
    SavedDecision {
        holds_secret: bool,
    },
    Enrol(Box<EnrolmentChallenge>),
    RecoveryCode(RecoveryCode),
    Passphrase,
    Update(Cleared<Release>),
    /// The action needs no further work. This sentence is shown to the person.
    Done(&'static str),
}

/// A card or a decision, as the page showed it.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub struct ShownItem {
    pub id: RequestId,
    pub digest: Digest,
}
