//! The bodies of the approval page's requests, and its replies that the exchange does not define.

use drawbridge_checkpoint::passkey::{
    CeremonyId, EnrolmentChallenge, PasskeyResponse, RecoveryCode, TouchChallenge,
};
use drawbridge_checkpoint::{Action, GrantId};
use drawbridge_exchange::pairing::InviteState;
use drawbridge_exchange::views::{CardView, PageState};
use drawbridge_files::FolderChoices;
use drawbridge_gate::Review;
use drawbridge_guard::{Conversation, LedgerEntry};
use drawbridge_model::{
    Bytes, ClientId, ProblemReport, Project, ProjectId, PublicKey, RequestId, WakeSettings,
};
use drawbridge_store::{PasskeySecret, PrfInputId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::results::UpdateStatus;

/// Proves a sign-in. It lets the page look and deny, but not approve.
pub type SignInToken = Bytes<32>;

#[derive(Deserialize)]
pub struct SignIn {
    pub passphrase: Zeroizing<String>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct SignInQuery {
    /// The id of the input to WebAuthn's PRF extension that this browser stores. The passkey
    /// derives its secret from that input.
    pub input_id: Option<PrfInputId>,
}

#[derive(Deserialize)]
pub struct StateQuery {
    /// The version that the page has. The reply waits until there is another.
    pub after: Option<u64>,
    /// Leaves out the text of long cards.
    #[serde(default)]
    pub brief: bool,
}

#[derive(Deserialize)]
pub struct PageQuery {
    #[serde(default)]
    pub offset: usize,
}

#[derive(Deserialize)]
pub struct BrainQuery {
    /// The words to search for.
    #[serde(default)]
    pub q: String,
}

/// The id of a card, a request or a decision.
#[derive(Deserialize)]
pub struct OneItem {
    pub id: RequestId,
}

#[derive(Deserialize)]
pub struct OneGrant {
    pub id: GrantId,
}

/// Changes which of a folder's files a waiting transfer includes.
#[derive(Deserialize)]
pub struct ReviseFolder {
    pub id: RequestId,
    #[serde(flatten)]
    pub choices: FolderChoices,
}

/// A file to answer a request with, or an ignored file to add to a patch.
#[derive(Deserialize)]
pub struct ChoosePath {
    pub id: RequestId,
    pub path: String,
}

#[derive(Deserialize)]
pub struct SearchFiles {
    pub id: RequestId,
    pub pattern: String,
}

/// A folder's path, as the person typed it.
#[derive(Deserialize)]
pub struct OneFolder {
    pub folder: String,
}

/// A project as the form shows it, whether or not it has been saved.
#[derive(Deserialize)]
pub struct TryProject {
    pub project: Project,
}

#[derive(Deserialize)]
pub struct JoinWithCode {
    pub code: String,
}

/// What the joiner saw on comparing the safety number with the inviter that has this key.
#[derive(Deserialize)]
pub struct ComparedNumbers {
    pub key: PublicKey,
    pub matches: bool,
}

#[derive(Deserialize)]
pub struct StartTouch {
    pub action: Action,
}

/// The browser's response to a WebAuthn challenge, for an enrolment, a sign-in or a touch.
#[derive(Deserialize)]
pub struct FinishCeremony<Credential> {
    pub ceremony: CeremonyId,
    pub credential: Credential,
    /// The passkey's secret, if the challenge asked for it and the passkey has one.
    pub secret: Option<PasskeySecret>,
}

impl<Credential> FinishCeremony<Credential> {
    pub fn response(&self) -> PasskeyResponse<'_, Credential> {
        PasskeyResponse { credential: &self.credential, secret: self.secret.as_ref() }
    }
}

#[derive(Deserialize)]
pub struct StartRecovery {
    pub passphrase: Zeroizing<String>,
    pub code: Zeroizing<String>,
}

#[derive(Deserialize)]
pub struct ConfirmRecoveryCode {
    pub code: Zeroizing<String>,
}

#[derive(Deserialize)]
pub struct ChangePassphrase {
    pub current: Zeroizing<String>,
    pub new: Zeroizing<String>,
}

/// The person's own answer to a question, or reply to a task's question.
#[derive(Deserialize)]
pub struct StartReply {
    pub id: RequestId,
    pub text: String,
}

/// The person's own question.
#[derive(Deserialize)]
pub struct StartQuestion {
    pub peer: String,
    pub project: Option<String>,
    pub text: String,
}

#[derive(Deserialize)]
pub struct StartUpdate {
    pub version: String,
}

#[derive(Serialize, JsonSchema)]
pub struct ErrorReply {
    pub error: ProblemReport,
}

#[derive(Serialize, JsonSchema)]
pub struct LockReply {
    pub locked: bool,
    /// Whether a passkey can sign in, in place of the passphrase.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub takes_passkey: bool,
    /// A passkey can unlock the node, but only with the PRF input of some other browser.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub passkey_is_for_another_browser: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct InviteStateReply {
    pub state: InviteState,
}

#[derive(Serialize)]
pub struct QuestionReply {
    pub id: RequestId,
    /// `None` if a rule or a grant has cleared the question.
    pub challenge: Option<TouchChallenge>,
}

#[derive(Serialize, JsonSchema)]
pub struct SignInReply {
    pub token: SignInToken,
}

#[derive(Serialize, JsonSchema)]
pub struct StateReply {
    /// Changes whenever anything in the state does.
    pub version: u64,
    pub update: UpdateStatus,
    /// Only the node of `demo` has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub demo: Option<TourStep>,
    #[serde(flatten)]
    pub state: PageState,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct TourStep {
    pub number: usize,
    pub total: usize,
    pub title: String,
    /// Backticks enclose code.
    pub text: String,
    pub offer: Option<TourOffer>,
}

/// A change that a step of the tour suggests. Making the change needs a touch.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TourOffer {
    ShareProject(Box<Project>),
    TurnOnWaking(WakeSettings),
}

#[derive(Deserialize)]
pub struct OneText {
    pub text: String,
}

#[derive(Serialize, JsonSchema)]
pub struct MarkdownReply {
    /// `None` if the text is better shown as it is.
    pub parts: Option<Vec<MarkdownPart>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MarkdownPart {
    Open(MarkdownElement),
    Text(String),
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MarkdownElement {
    Paragraph,
    Heading,
    Quote,
    Code,
    CodeBlock,
    List,
    NumberedList,
    Item,
    /// An item's number, or a code block's language.
    Label,
    Table,
    HeaderRow,
    Row,
    Cell,
    Emphasis,
    Strong,
    Rule,
}

#[derive(Deserialize)]
pub struct CodeFragments {
    /// The language's name, or a file extension.
    pub language: String,
    pub fragments: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct HighlightReply {
    /// The tokens of each fragment. The list ends early if the remaining fragments stay uncoloured.
    pub tokens: Vec<Vec<Token>>,
}

/// A token's positions are in the UTF-16 units that the page counts in.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Token {
    pub start: usize,
    pub end: usize,
    pub kind: TokenKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenKind {
    Keyword,
    String,
    Comment,
    Constant,
    Function,
    Type,
}

#[derive(Serialize, JsonSchema)]
pub struct CardReply {
    pub card: Option<CardView>,
}

#[derive(Serialize, JsonSchema)]
pub struct JoinReply {
    pub id: RequestId,
}

#[derive(Serialize, JsonSchema)]
pub struct PatchReply {
    pub diff: String,
    /// What the code gate found in the patch.
    pub review: Option<Review>,
}

/// One step of the folder browser. Every path is a full one.
#[derive(Serialize, JsonSchema)]
pub struct SubfoldersReply {
    pub folder: String,
    pub parent: Option<String>,
    pub subfolders: Vec<String>,
    pub is_cut_off: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct SuggestionReply {
    /// The folder's path, as it would be saved.
    pub folder: String,
    /// The top of the git repository that the folder is in.
    pub repository: Option<String>,
    pub suggestion: ProjectSuggestion,
    /// The hosts from which the project's package managers download.
    pub registry_hosts: Vec<String>,
}

/// A field is empty if the folder says nothing about it.
#[derive(Serialize, JsonSchema)]
pub struct ProjectSuggestion {
    pub name: String,
    pub description: String,
    pub test_command: String,
}

/// What is on the disk now for a saved project.
#[derive(Serialize, JsonSchema)]
pub struct FolderStatus {
    pub project: ProjectId,
    pub is_missing: bool,
    /// The top of the git repository that its folder is in.
    pub repository: Option<String>,
}

/// The result of a finished touch or enrolment.
#[derive(Default, Serialize)]
pub struct CeremonyReply {
    pub message: String,
    /// Set if the touch allows one more passkey to be enrolled, with this challenge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enrol: Option<Box<EnrolmentChallenge>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery_code: Option<RecoveryCode>,
}

#[derive(Serialize, JsonSchema)]
pub struct ConversationsReply {
    pub items: Vec<Conversation>,
    pub next_offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct LedgerReply {
    pub entries: Vec<LedgerEntry>,
    pub next_offset: Option<usize>,
}

/// The agent clients that could be woken.
#[derive(Serialize, JsonSchema)]
pub struct ClientsReply {
    pub clients: Vec<ClientStatus>,
    /// The client that is saved in the wake settings.
    pub current: Option<ClientStatus>,
}

#[derive(Serialize, JsonSchema)]
pub struct ClientStatus {
    pub client: ClientId,
    pub command: Option<String>,
    pub version: Option<String>,
    /// Why no run would start.
    pub problem: Option<String>,
    /// Why no task that may run commands would start.
    pub commands_problem: Option<String>,
    pub caveats: Vec<String>,
}
