//! Every call that the socket takes. The comments on arguments become the MCP tools' schemas.

use std::time::Duration;

use drawbridge_exchange::Completion;
use drawbridge_guard::{HeldAction, HookEvent, ProofClaim};
use drawbridge_model::limits::MAX_WAIT;
use drawbridge_model::{Decision, Problem, RelayChoice, RequestId, Text};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(tag = "call", content = "arguments", rename_all = "snake_case")]
pub enum Call {
    Whoami(NoArguments),
    CreateInvite(NoArguments),
    JoinWithInvite(JoinWithInvite),
    AskPeer(AskPeer),
    GetReply(GetReply),
    CheckInbox(CheckInbox),
    ReplyToPeer(ReplyToPeer),
    ListPeerFiles(ListPeerFiles),
    RequestFile(RequestFile),
    GetFile(GetReply),
    OfferFile(OfferFile),
    ListReceivedFiles(Paging),
    RequestTask(RequestTask),
    GetTaskResult(GetReply),
    ReplyToTask(ReplyToTask),
    UpdateTask(UpdateTask),
    CompleteTask(CompleteTask),
    RecordDecision(RecordDecision),
    SearchMyBrain(SearchMyBrain),
    AskPeerBrain(AskPeerBrain),
    Receipt(OneRequest),
    ListRequests(Paging),
    CancelRequest(OneRequest),
    /// The only call that a locked node answers.
    ApprovalPage,
    Pending,
    Deny(OneRequest),
    Audit,
    UseRelay {
        choice: Option<RelayChoice>,
    },
    Checkup,
    /// From the hook of the person's own agent. It waits for the card, and hanging up withdraws that.
    Hold(Box<HeldAction>),
    /// From a woken agent's hook, likewise.
    Guard(Box<HookEvent>),
    Proof(ProofClaim),
    /// Stays connected after the reply. The session's leases end when it hangs up.
    OpenSession,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(extend("properties" = {}))]
pub struct NoArguments {}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct JoinWithInvite {
    /// The invite, which starts with drb1-. Pass it as it was pasted; words around it do no harm.
    pub code: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AskPeer {
    /// The paired computer's name, from whoami. Optional when there is only one.
    pub peer: Option<String>,
    /// The whole question. The other agent has none of your context.
    pub question: String,
    /// The id of a task that you gave: the agent that did it answers, and can change nothing.
    pub about_task: Option<String>,
    #[serde(flatten)]
    pub wait: Wait,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct GetReply {
    /// The request's id.
    pub id: String,
    /// To read on in a long answer or list: the `next_offset` of the last result.
    pub offset: Option<usize>,
    #[serde(flatten)]
    pub wait: Wait,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CheckInbox {
    /// To read on in one long item: its id, with its `next_offset` as `offset`.
    pub id: Option<String>,
    /// The `next_offset` of the last result or, with `id`, of that item.
    pub offset: Option<u64>,
    #[serde(flatten)]
    pub wait: Wait,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReplyToPeer {
    /// The item's id, from check_inbox.
    pub id: String,
    /// Your answer. Leave out passwords, keys and tokens.
    pub answer: String,
    /// What the answer rests on, such as "src/auth.rs:40" or a URL: one line each.
    pub sources: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListPeerFiles {
    /// The paired computer's name, from whoami. Optional when there is only one.
    pub peer: Option<String>,
    /// A folder as an earlier listing gave it. Leave it out for the top of all shared folders.
    pub path: Option<String>,
    /// Searches all below `path`, for part of a name or for a glob such as `*.log`.
    pub pattern: Option<String>,
    /// To read on in a long listing: the `next_offset` of the last result.
    pub offset: Option<usize>,
    #[serde(flatten)]
    pub wait: Wait,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RequestFile {
    /// The paired computer's name, from whoami. Optional when there is only one.
    pub peer: Option<String>,
    /// A file or folder: relative to a shared folder, or starting with its name. If you do not know
    /// the path, describe the file, and the person there picks it.
    pub path: String,
    /// Why you want it, for the person who approves.
    pub reason: Option<String>,
    #[serde(flatten)]
    pub wait: Wait,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct OfferFile {
    /// The paired computer's name, from whoami. Optional when there is only one.
    pub peer: Option<String>,
    /// The file or folder on this computer, best by its full path.
    pub path: String,
    /// What it is, for the other person and their agent.
    pub note: Option<String>,
    /// The id of the file request in check_inbox that this answers, if any.
    pub request_id: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RequestTask {
    /// The paired computer's name, from whoami. Optional when there is only one.
    pub peer: Option<String>,
    /// The whole task, and how to tell that it is done. The other agent has none of your context.
    pub task: String,
    #[serde(flatten)]
    pub wait: Wait,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReplyToTask {
    /// The task's id.
    pub id: String,
    /// Your reply to the other agent's question. Leave out passwords, keys and tokens.
    pub answer: String,
    #[serde(flatten)]
    pub wait: Wait,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UpdateTask {
    /// The task's id.
    pub id: String,
    /// A line or two on how it is going.
    pub note: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CompleteTask {
    /// The task's id.
    pub id: String,
    /// With needs_input the task goes on once the asker has replied.
    pub status: Completion,
    /// What you did, why it failed or, with needs_input, your question.
    pub summary: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RecordDecision {
    /// A few words that someone would search for.
    pub title: String,
    /// What was decided. Leave out passwords, keys and tokens.
    pub decision: String,
    /// The reasons.
    pub why: String,
    /// What else was considered, and why not.
    #[serde(default, deserialize_with = "list")]
    pub alternatives: Option<Vec<String>>,
    /// Such as "docs/adr-7.md" or a URL.
    #[serde(default, deserialize_with = "list")]
    pub sources: Option<Vec<String>>,
    /// Topics to find it by.
    #[serde(default, deserialize_with = "list")]
    pub tags: Option<Vec<String>>,
    /// True only if your person wants paired computers to find it. It is private otherwise.
    pub shared: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SearchMyBrain {
    /// A few words, or the starts of words. With none, the newest decisions are listed.
    pub query: String,
    /// The `next_offset` of the last result.
    pub offset: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AskPeerBrain {
    /// The paired computer's name, from whoami. Optional when there is only one.
    pub peer: Option<String>,
    /// A few words, or the starts of words. No agent reads them, so they need not be a question.
    pub query: String,
    #[serde(flatten)]
    pub wait: Wait,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Paging {
    /// The `next_offset` of the last result.
    pub offset: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct OneRequest {
    /// The request's id.
    pub id: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    /// How long to wait for news, 25 at most. The call returns as soon as there is some.
    #[serde(alias = "wait")]
    wait_seconds: Option<f64>,
}

impl Wait {
    pub fn duration(&self) -> Duration {
        let seconds = self.wait_seconds.unwrap_or(0.0).min(MAX_WAIT.as_secs_f64());
        Duration::try_from_secs_f64(seconds).unwrap_or_default()
    }
}

impl From<RecordDecision> for Decision {
    fn from(call: RecordDecision) -> Self {
        let [title, decision, why] =
            [call.title, call.decision, call.why].map(Text::from_unchecked);
        let [alternatives, sources, tags] = [call.alternatives, call.sources, call.tags]
            .map(|list| list.into_iter().flatten().map(Text::from_unchecked).collect());
        Self { title, decision, why, alternatives, sources, tags }
    }
}

/// Models often give one string for a list.
fn list<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of strings")]
    enum Given {
        One(String),
        Many(Option<Vec<String>>),
    }
    Ok(match Given::deserialize(from)? {
        Given::One(only) => Some(vec![only]),
        Given::Many(list) => list,
    })
}

pub(super) fn id(typed: &str) -> Result<RequestId, Problem> {
    typed.trim().parse().map_err(|_| Problem::UnknownRequest)
}

/// Models often fill an optional argument with an empty string.
pub(super) fn optional(typed: Option<String>) -> Result<Option<Text>, Problem> {
    typed.filter(|typed| !typed.trim().is_empty()).map(Text::try_from).transpose()
}

pub(super) fn optional_id(typed: Option<String>) -> Result<Option<RequestId>, Problem> {
    optional(typed)?.map(|typed| id(typed.as_str())).transpose()
}
