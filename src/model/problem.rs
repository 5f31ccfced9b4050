use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::*;
use super::{Name, Size};

/// Why a call from a person or an agent was refused. The variant's name is its stable code.
/// No variant may carry the text of a request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Problem {
    #[error("{0}")]
    BadArguments(String),
    #[error(
        "A name must have 1 to {MAX_NAME_CHARS} letters (a to z), digits or dashes, and must not \
         start with a dash. For example: maya-laptop."
    )]
    BadName,
    #[error("Another computer is already called {0} here. Choose a different name.")]
    NameTaken(Name),
    #[error("The text is empty. Write what you want to say.")]
    TextEmpty,
    #[error(
        "The text is too long (limit: {} KiB). Shorten it, or send it as a file with offer_file.",
        MAX_TEXT_BYTES / 1024
    )]
    TextTooLong,
    #[error(
        "Give at most {MAX_SOURCES} sources, each on one line, and at most {} KiB in total.",
        MAX_SOURCES_BYTES / 1024
    )]
    BadSources,
    #[error(
        "The text is too long or contains control characters (limits: {} KiB for a path or \
         pattern, {} KiB for a reason or note). Shorten it.",
        MAX_PATH_BYTES / 1024,
        MAX_NOTE_BYTES / 1024
    )]
    BadFileText,
    #[error(
        "There is no readable file or folder at that path. Give its full path, or a path inside \
         a project that is shared with that computer."
    )]
    NoSuchFile,
    #[error("Cannot use {0:?}: {1}. Give one folder, as a full path or starting with ~.")]
    BadFolder(String, String),
    #[error(
        "That is in Drawbridge's data folder. Only received files and a task's work can be sent \
         from there."
    )]
    InDrawbridgeHome,
    #[error("The project was not saved. {0}")]
    BadProject(String),
    #[error("That project was removed meanwhile. Look at the Projects view again.")]
    ProjectGone,
    /// The sentence names the peer and its projects.
    #[error("{0}")]
    UnknownProject(String),
    #[error("{0}")]
    ProjectNeeded(String),
    #[error(
        "`base` must be the name of a commit, a branch or a tag, such as main or 3f9c2ab. A follow-up \
         continues from the earlier task's work, so it takes none."
    )]
    BadBase,
    #[error("Nothing was sent. {0}")]
    BadAttachment(String),
    #[error("That cannot be followed up. {0}")]
    BadFollowUp(String),
    /// What the person chose on a card is not valid for that card.
    #[error("Nothing was approved. {0}")]
    BadChoice(String),
    #[error("Nothing was sent. {0}")]
    BadTypedReply(String),
    #[error(
        "The largest file must be between {} MB and {} MB.",
        LARGEST_FILE_RANGE.start() / 1_000_000,
        LARGEST_FILE_RANGE.end() / 1_000_000
    )]
    BadLargestFile,
    #[error("That is not a file request that still needs a file. check_inbox lists those that do.")]
    NotAwaitingFile,

    #[error("That is not a task in the inbox. check_inbox lists those that can be worked on.")]
    TaskNotInInbox,
    #[error("That is a task. Finish it with complete_task, or ask a question with needs_input.")]
    IsATask,
    #[error("That is not a task that you gave to that computer. list_requests shows the ids.")]
    NotYourTask,
    #[error("That task is not waiting for a reply. get_task_result shows its state.")]
    NoQuestionAsked,
    #[error(
        "The note is too long (limit: {} KiB) or contains control characters. Shorten it.",
        MAX_TASK_NOTE_BYTES / 1024
    )]
    BadNote,
    #[error("Earlier notes are still waiting to be approved or sent. Continue without this one.")]
    TooManyNotes,
    #[error(
        "The question or reply is too long (limit: {} KiB). Shorten it, or use offer_file.",
        MAX_TASK_QUESTION_BYTES / 1024
    )]
    RemarkTooLong,
    #[error(
        "This task has asked too many questions (limit: {MAX_TASK_QUESTIONS}). Complete it as done \
         or failed."
    )]
    TooManyQuestions,
    #[error(
        "That task has no receipt. It has not ended yet, or it ended before any work was reported."
    )]
    NoReceipt,
    #[error(
        "That task has no patch. A patch is kept for {} days after its task has ended.",
        TASK_KEPT.as_secs() / (24 * 60 * 60)
    )]
    NoPatch,
    #[error("That patch cannot be brought back. Its files are gone, or it is no longer discarded.")]
    NotRestored,
    #[error("There is no patch to apply. {0}")]
    PatchNotHere(String),
    #[error("Nothing was included. {0}")]
    NotIncluded(String),
    #[error("You were woken for one request, and cannot act on any other. Work on that one.")]
    OutsideRun,
    #[error("The request that you were woken for needs nothing more from you. Stop now.")]
    RunOver,
    #[error(
        "{MAX_OPEN_OFFERS_FOR_RUNS} offers to that computer are still waiting. Offer a folder instead of its files, or \
         finish without this one."
    )]
    TooManyOffers,
    #[error("There is no file or folder that you may read at that path. Give its full path.")]
    OutOfReach,
    #[error("The wake settings were not changed. {0}")]
    BadWaking(String),
    #[error("The auditor was not changed. {0}")]
    BadAuditor(String),
    #[error("The code gate was not changed. {0}")]
    BadGate(String),
    #[error("This run has reached its limit of {MAX_ACTIONS_PER_RUN} actions. Stop now.")]
    TooManyActions,

    #[error("The decision was not saved. {0}")]
    BadDecision(String),
    #[error("That decision has changed or is gone. Look at the Brain view again.")]
    DecisionChanged,
    #[error("That decision contains a secret, so it cannot be shared. Edit the secret out first.")]
    DecisionHoldsSecret,
    #[error(
        "The brain is full (limit: {MAX_DECISIONS} decisions or {}). Delete some decisions in the \
         Brain view.", Size(MAX_BRAIN_BYTES as u64)
    )]
    BrainFull,
    #[error(
        "The search is too long (limit: {} KiB) or contains control characters. Give a few words.",
        MAX_QUERY_BYTES / 1024
    )]
    BadQuery,

    #[error("No computer is paired yet. Call create_invite, or join_with_invite with a code.")]
    NoPeers,
    #[error("Several computers are paired, so name one in `peer`: {0}.")]
    PeerNeeded(String),
    #[error("No paired computer has that name. The paired computers are: {0}.")]
    UnknownPeer(String),
    #[error("That computer is no longer paired. Pair again with a new invite.")]
    NotPaired,
    #[error("No request has that id. list_requests and `drawbridge pending` show the ids.")]
    UnknownRequest,
    #[error("That request came from another computer. Use check_inbox and reply_to_peer for it.")]
    NotYourRequest,
    #[error("That is not a question in the inbox. check_inbox lists those that can be answered.")]
    NotInInbox,
    #[error("That question already has a different answer. list_requests shows its state.")]
    AlreadyAnswered,
    #[error("That request is over. {0}")]
    AlreadyOver(String),
    #[error(
        "Too many requests to {0} are unfinished. Wait for answers or for it to come online, or \
         withdraw some with cancel_request."
    )]
    TooManyRequests(Name),

    #[error("There is no invite in that text. Paste the whole code, which starts with drb1-.")]
    InviteMissing,
    #[error(
        "That text is too long (limit: {} KiB). Paste just the invite, which starts with drb1-.",
        MAX_PASTED_INVITE_BYTES / 1024
    )]
    InviteTooLong,
    #[error("This invite is damaged: part of it is missing or changed. Copy all of it again.")]
    InviteDamaged,
    #[error("This invite was made on this computer. Give it to the other person to join with.")]
    InviteOwn,
    #[error(
        "This computer is already paired with {0}, so the invite is used or not needed. To pair \
         again, first unpair on the Computers page."
    )]
    AlreadyPaired(Name),
    #[error(
        "{MAX_OPEN_INVITES} invites are waiting. Join or deny some on the approval page first."
    )]
    TooManyInvites,

    #[error("{0}")]
    BadTeam(String),
    #[error("This computer is in no team of that name. `drawbridge team list` shows its teams.")]
    UnknownTeam,
    #[error("No open invite has that id. `drawbridge invite --list` shows them.")]
    UnknownInvite,

    /// A problem with one of the person's own other computers, such as an approver.
    #[error("{0}")]
    OtherComputer(String),
    #[error("Nothing to change: {0}")]
    RelayUnchanged(&'static str),

    #[error("That is not the passphrase. Try again.")]
    WrongPassphrase,
    #[error("Too many wrong passphrases. Try again in {0} seconds.")]
    LockedOut(u64),
    #[error("You are signed out. Sign in with your passphrase.")]
    SignedOut,
    #[error("There is no passkey yet. Set one up on the approval page first.")]
    NoPasskey,
    #[error("A passkey is already set up, and the passphrase alone cannot add another.")]
    PasskeyExists,
    #[error("That passkey prompt has expired or was already used. Try again.")]
    TouchSpent,
    #[error("The passkey was not accepted. Use the one that you set up for this computer.")]
    TouchRejected,
    #[error("That card has changed or is gone. Look at the Inbox again.")]
    CardChanged,
    #[error("Compare the safety number with the other person, then tick the box.")]
    SafetyNumberUnchecked,
    #[error("A task always needs your passkey. Choose Ask me or Never for Tasks.")]
    TasksCannotBeAutomatic,
    #[error("No grant was made. {0}")]
    BadGrant(String),
    #[error("That grant has already ended.")]
    UnknownGrant,
    #[error(
        "One touch can approve 1 to {MAX_APPROVED_AT_ONCE} different cards. A red card, a peer's \
         task, a pairing, a relay, a patch or a held action needs a touch of its own."
    )]
    BadBatch,
    #[error("Nothing was denied. {0}")]
    BadDenialNote(String),
    #[error("Drawbridge is not paused.")]
    NotPaused,
    #[error("Drawbridge is paused, so it cannot pair. Choose Resume first.")]
    Paused,
    #[error("Give the passkey a name of 1 to {MAX_PASSKEY_NAME_CHARS} characters, such as Phone.")]
    BadPasskeyName,
    #[error("That passkey was already removed.")]
    UnknownPasskey,
    #[error(
        "That is the last passkey, and nothing could be approved without it. Add another first."
    )]
    LastPasskey,
    #[error("There are {MAX_PASSKEYS} passkeys already. Remove one first.")]
    TooManyPasskeys,
    #[error(
        "That is not this computer's recovery code. A code works once, and a newer one replaces it."
    )]
    WrongRecoveryCode,
    #[error("A recovery code has 32 letters and digits, in groups of four. Check what you typed.")]
    BadRecoveryCode,
    #[error(
        "A passphrase must have at least {MIN_PASSPHRASE_CHARS} characters, and at most {} KiB.",
        MAX_PASSPHRASE_BYTES / 1024
    )]
    BadPassphrase,
    #[error("Nothing was installed. {0}")]
    UpdateFailed(String),
    #[error("The audit log is intact, so there is no need to start a new one.")]
    AuditLogIntact,

    #[error(
        "Drawbridge is not running. The person must run `{0}` in a terminal of their own, type \
         their passphrase and keep that window open. Never ask for the passphrase."
    )]
    NotRunning(String),
    #[error(
        "Drawbridge is locked. The person must open {0} and sign in with their passphrase. Never \
         ask for the passphrase."
    )]
    Locked(String),
    #[error(
        "This process may not open Drawbridge's socket. Run it as the same user, outside any \
         sandbox."
    )]
    SocketForbidden,
    #[error(
        "Drawbridge did not answer. Check that `drawbridge start` is still running, then try again."
    )]
    Stopped,
    #[error("The passphrase is right, but Drawbridge could not start. {0}")]
    CannotStart(String),
    #[error("Nothing was changed, because the vault failed: {0}")]
    Storage(String),
}

/// A [`Problem`] as it crosses the control socket and the page's API.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[error("{message}")]
pub struct ProblemReport {
    pub code: String,
    pub message: String,
}

impl From<Problem> for ProblemReport {
    fn from(problem: Problem) -> Self {
        Self { message: problem.to_string(), code: <&str>::from(problem).to_owned() }
    }
}
