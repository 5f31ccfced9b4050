//! Prints the JSON Schema of the page's API. `tests/generate-types.js` turns it into TypeScript.

use drawbridge_api::page::*;
use drawbridge_api::results::Confirmation;
use drawbridge_checkpoint::Action;
use drawbridge_exchange::brain::{DecisionView, DecisionsPage};
use drawbridge_exchange::pairing::NewInvite;
use drawbridge_exchange::views::{HistoryDetail, HistoryPage};
use drawbridge_model::{Listing, TestTrial};
use drawbridge_store::AuditReport;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

/// Every reply of the API, and the action that the page sends for a touch.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Api(
    Action,
    AuditReport,
    CardReply,
    ClientsReply,
    Confirmation,
    ConversationsReply,
    DecisionsPage<DecisionView>,
    ErrorReply,
    FolderStatus,
    HighlightReply,
    HistoryDetail,
    HistoryPage,
    InviteStateReply,
    JoinReply,
    LedgerReply,
    Listing,
    LockReply,
    MarkdownReply,
    NewInvite,
    PatchReply,
    SignInReply,
    StateReply,
    SubfoldersReply,
    SuggestionReply,
    TestTrial,
);

fn main() {
    let generator = SchemaSettings::draft07().for_serialize().into_generator();
    println!("{:#}", generator.into_root_schema_for::<Api>().as_value());
}
