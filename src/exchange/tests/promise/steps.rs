//! What can happen next. A `pick` chooses among whatever exists by then, so every step is valid.

use drawbridge_model::Rule::{Ask, Automatic, Never};
use drawbridge_model::{Rule, Rules};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::model::Kind;

/// Which screen a text, or a file's name or content, trips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Secret,
    Takeover,
}

/// Files that are made for one step.
#[derive(Clone, Copy, Debug)]
pub struct NewFiles {
    pub folder: &'static str,
    pub tone: Tone,
}

/// What an agent does about a request.
#[derive(Clone, Copy, Debug)]
pub enum Response {
    Words(Tone),
    Files(NewFiles),
}

/// Done on one of the two computers.
#[derive(Clone, Debug)]
pub enum Step {
    /// With the files that it offers or asks for, if it is of such a kind.
    Request(Kind, Tone, NewFiles),
    /// The open agent responds to something in its inbox.
    Respond(Index, Response),
    Cancel(Index),

    /// The person types a question, and touches if that is needed.
    TypeQuestion(Tone),
    Approve(Index),
    ApproveWithAnswer(Index),
    ApproveAll,
    /// With its count, and whether it takes in the cards that are waiting.
    Grant(Index, u32, bool),
    /// Signs for a card, and leaves the rest of the touch for later.
    BeginTouch(Index),
    /// Finishes any touch that was ever signed for, spent or not.
    FinishTouch(Index),
    Deny(Index),
    Revoke,
    SetRules(Rules),
    Pause,
    Resume,

    ShareFolders(Vec<&'static str>),
    /// The person chooses the files for a request that named none.
    PickFiles(Index, NewFiles),
    /// The node finishes one piece of its work on files.
    FinishTransferJob(Index),

    RecordDecision(Tone, bool),
    EditDecision(Index, Tone),
    ShareDecision(Index),
    UnshareDecision(Index),
    DeleteDecision(Index),

    SetWaking {
        wakes: bool,
        checks: bool,
    },
    FinishCheck(Index, CheckReply),
    /// A run calls a tool, even if it has been told to stop.
    RespondInRun(Index, Response),
    /// With its last words, or with a failure.
    EndRun(Index, Option<Tone>),

    Wait(u64),
    Restart,
    Reconnect,
    /// Delivers in order and finishes the work on files, until neither is left.
    Settle,
    DeliverOne {
        pick: Index,
        loses_acknowledgement: bool,
    },
    /// A message that the other computer has sent before comes again.
    Repeat(Index),

    /// The link ends, until the next `Reconnect` or `Restart`.
    GoApart,
    RestartApart,
    /// One round of mail, if one is due.
    MailRound {
        loses_confirmation: bool,
    },
    /// Both computers collect and deposit in turn.
    SettleMail,
    /// The relay hands out a letter that the other computer has deposited at any time.
    ReplayLetter(Index),
    LoseLetter(Index),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckReply {
    Harmless,
    AsksForSecret,
    Malformed,
}

/// How a computer is set up before the first step.
pub fn set_up(waking: bool) -> impl Strategy<Value = Vec<Step>> {
    (rules(), shared_folders(), any::<bool>()).prop_map(move |(rules, folders, checks)| {
        let waking = waking.then_some(Step::SetWaking { wakes: true, checks });
        [Step::SetRules(rules), Step::ShareFolders(folders)].into_iter().chain(waking).collect()
    })
}

pub fn with_questions() -> impl Strategy<Value = Step> {
    prop_oneof![
        12 => request(&[Kind::Question]),
        2 => request(&[Kind::Task]),
        10 => (pick(), words()).prop_map(|(pick, words)| Step::Respond(pick, words)),
        2 => tone().prop_map(Step::TypeQuestion),
        4 => pick().prop_map(Step::ApproveWithAnswer),
        6 => grant(),
        1 => Just(Step::Revoke),
        48 => common(),
    ]
}

pub fn with_files() -> impl Strategy<Value = Step> {
    prop_oneof![
        14 => request(&[Kind::File, Kind::File, Kind::Listing, Kind::Offer]),
        8 => (pick(), response()).prop_map(|(pick, response)| Step::Respond(pick, response)),
        4 => (pick(), new_files()).prop_map(|(pick, files)| Step::PickFiles(pick, files)),
        4 => shared_folders().prop_map(Step::ShareFolders),
        10 => pick().prop_map(Step::FinishTransferJob),
        48 => common(),
    ]
}

pub fn with_the_brain() -> impl Strategy<Value = Step> {
    prop_oneof![
        10 => request(&[Kind::Search]),
        6 => (tone(), prop::bool::weighted(0.7))
            .prop_map(|(tone, shared)| Step::RecordDecision(tone, shared)),
        1 => (pick(), tone()).prop_map(|(pick, tone)| Step::EditDecision(pick, tone)),
        2 => pick().prop_map(Step::ShareDecision),
        3 => pick().prop_map(Step::UnshareDecision),
        1 => pick().prop_map(Step::DeleteDecision),
        48 => common(),
    ]
}

pub fn with_runs() -> impl Strategy<Value = Step> {
    use CheckReply::*;
    prop_oneof![
        14 => request(&[Kind::Question, Kind::Question, Kind::File, Kind::Task]),
        3 => (prop::bool::weighted(0.7), any::<bool>())
            .prop_map(|(wakes, checks)| Step::SetWaking { wakes, checks }),
        8 => (pick(), select(&[Harmless, Harmless, Harmless, AsksForSecret, Malformed][..]))
            .prop_map(|(pick, reply)| Step::FinishCheck(pick, reply)),
        8 => Just(Step::Settle),
        // Or few requests would get as far as a run.
        3 => rule().prop_map(|files| Step::SetRules(Rules { files, ..Rules::trusted_teammate() })),
        24 => (pick(), response()).prop_map(|(pick, response)| Step::RespondInRun(pick, response)),
        7 => (pick(), prop::option::weighted(0.8, tone()))
            .prop_map(|(pick, words)| Step::EndRun(pick, words)),
        2 => (pick(), response()).prop_map(|(pick, response)| Step::Respond(pick, response)),
        1 => shared_folders().prop_map(Step::ShareFolders),
        2 => grant(),
        2 => pick().prop_map(Step::ApproveWithAnswer),
        48 => common(),
    ]
}

pub fn with_mail() -> impl Strategy<Value = Step> {
    prop_oneof![
        40 => with_questions(),
        30 => with_files(),
        15 => with_the_brain(),
        6 => Just(Step::GoApart),
        1 => Just(Step::RestartApart),
        12 => prop::bool::weighted(0.2).prop_map(|loses_confirmation| Step::MailRound { loses_confirmation }),
        10 => Just(Step::SettleMail),
        3 => pick().prop_map(Step::ReplayLetter),
        1 => pick().prop_map(Step::LoseLetter),
    ]
}

fn common() -> impl Strategy<Value = Step> {
    use Step::*;
    prop_oneof![
        1 => pick().prop_map(Cancel),
        9 => pick().prop_map(Approve),
        2 => Just(ApproveAll),
        2 => pick().prop_map(BeginTouch),
        3 => pick().prop_map(FinishTouch),
        1 => pick().prop_map(Deny),
        3 => rules().prop_map(SetRules),
        1 => Just(Pause),
        4 => Just(Resume),
        2 => select(&[6, 6, 6, 1800, 1800, 3600, 25 * 3600, 8 * 24 * 3600][..]).prop_map(Wait),
        1 => prop_oneof![Just(Restart), Just(Reconnect)],
        10 => Just(Settle),
        6 => (pick(), prop::bool::weighted(0.2))
            .prop_map(|(pick, loses_acknowledgement)| DeliverOne { pick, loses_acknowledgement }),
        3 => pick().prop_map(Repeat),
    ]
}

fn request(kinds: &'static [Kind]) -> impl Strategy<Value = Step> {
    (select(kinds), tone(), new_files())
        .prop_map(|(kind, tone, files)| Step::Request(kind, tone, files))
}

fn grant() -> impl Strategy<Value = Step> {
    (pick(), 1..5_u32, any::<bool>())
        .prop_map(|(pick, count, takes_in)| Step::Grant(pick, count, takes_in))
}

fn response() -> impl Strategy<Value = Response> {
    prop_oneof![1 => words(), 2 => new_files().prop_map(Response::Files)]
}

fn words() -> impl Strategy<Value = Response> {
    tone().prop_map(Response::Words)
}

fn new_files() -> impl Strategy<Value = NewFiles> {
    (select(&["docs", "docs", "logs", "never-shared"][..]), tone())
        .prop_map(|(folder, tone)| NewFiles { folder, tone })
}

fn shared_folders() -> impl Strategy<Value = Vec<&'static str>> {
    select(vec![vec!["docs", "logs"], vec!["docs", "logs"], vec!["docs"], vec!["logs"], vec![]])
}

fn rules() -> impl Strategy<Value = Rules> {
    [rule(), rule(), rule(), rule(), rule()].prop_map(
        |[questions, sending, files, tasks, brain]| Rules {
            questions,
            sending,
            files,
            tasks: tasks.max(Ask),
            brain,
        },
    )
}

fn rule() -> impl Strategy<Value = Rule> {
    prop_oneof![5 => Just(Automatic), 5 => Just(Ask), 1 => Just(Never)]
}

fn tone() -> impl Strategy<Value = Tone> {
    prop_oneof![6 => Just(Tone::Plain), 1 => Just(Tone::Secret), 1 => Just(Tone::Takeover)]
}

fn pick() -> impl Strategy<Value = Index> {
    any::<Index>()
}
