//! The calls that are not MCP tools. They come from the command line and from the guard's hook, and
//! have an agent's authority and no more.

use std::time::Duration;

use drawbridge_exchange::Check;
use drawbridge_exchange::pairing::InviteId;
use drawbridge_guard::{HoldOutcome, HookAnswer, HookEvent, ProofClaim};
use drawbridge_model::guard::HeldAction;
use drawbridge_model::limits::MAX_HOLD;
use drawbridge_model::{Name, RelayChoice, TaskReceipt};
use drawbridge_store::AuditReport;
use serde::{Deserialize, Serialize};

use crate::Call;
use crate::results::{Confirmation, Empty, InviteList, PatchToApply, PendingCards, ProposedChange};

/// The timeout of a call that may wait for a hold. It exceeds the longest hold, because the auditor
/// may run before the hold begins.
const HOLD_TIMEOUT: Duration = MAX_HOLD.saturating_add(Duration::from_secs(11 * 60));

/// Asks for the approval page's address. It is the only call that a locked node answers.
#[derive(Serialize, Deserialize)]
pub struct ApprovalPage;

/// Lists the cards that wait for the person, without their text.
#[derive(Serialize, Deserialize)]
pub struct Pending;

#[derive(Serialize, Deserialize)]
pub struct Deny {
    pub id: String,
}

/// Asks for a task's signed receipt.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
}

#[derive(Serialize, Deserialize)]
pub struct FindPatch {
    /// The id of the task.
    pub id: String,
}

#[derive(Serialize, Deserialize)]
pub struct CheckAuditLog;

/// Proposes a relay, or none. Nothing changes until the person approves the card.
#[derive(Serialize, Deserialize)]
pub struct UseRelay {
    pub choice: Option<RelayChoice>,
}

/// Proposes a new team. Nothing changes until the person approves the card.
#[derive(Serialize, Deserialize)]
pub struct CreateTeam {
    pub name: Name,
}

/// Proposes to remove a team's member. Nothing changes until the person approves the card.
#[derive(Serialize, Deserialize)]
pub struct RemoveMember {
    pub team: String,
    pub member: String,
}

#[derive(Serialize, Deserialize)]
pub struct ListInvites;

#[derive(Serialize, Deserialize)]
pub struct WithdrawInvite {
    pub id: InviteId,
}

/// Runs the node's checks for `doctor`.
#[derive(Serialize, Deserialize)]
pub struct Checkup;

/// The hook of the person's own agent makes this call, which raises a card and waits for the
/// decision. Hanging up withdraws the card.
#[derive(Serialize, Deserialize)]
pub struct Hold(pub HeldAction);

/// Forwards an event from a woken agent's hook, for the node to judge. If the guard holds the
/// action, the call waits as [`Hold`] does.
#[derive(Serialize, Deserialize)]
pub struct Guard(pub HookEvent);

/// A woken agent reports a backup, a dry run or another proof.
#[derive(Serialize, Deserialize)]
pub struct Proof(pub ProofClaim);

/// Opens a session, which lasts until the caller hangs up. Its leases (its claims on the inbox
/// items that it has read) end with it.
#[derive(Serialize, Deserialize)]
pub struct OpenSession;

impl Call for ApprovalPage {
    const NAME: &str = "approval_page";
    type Output = String;
}

impl Call for Pending {
    const NAME: &str = "pending";
    type Output = PendingCards;
}

impl Call for Deny {
    const NAME: &str = "deny";
    type Output = Confirmation;
}

impl Call for Receipt {
    const NAME: &str = "receipt";
    type Output = TaskReceipt;
}

impl Call for FindPatch {
    const NAME: &str = "find_patch";
    type Output = PatchToApply;
}

impl Call for CheckAuditLog {
    const NAME: &str = "audit";
    type Output = AuditReport;
}

impl Call for UseRelay {
    const NAME: &str = "use_relay";
    type Output = ProposedChange;
}

impl Call for CreateTeam {
    const NAME: &str = "create_team";
    type Output = ProposedChange;
}

impl Call for RemoveMember {
    const NAME: &str = "remove_member";
    type Output = ProposedChange;
}

impl Call for ListInvites {
    const NAME: &str = "list_invites";
    type Output = InviteList;
}

impl Call for WithdrawInvite {
    const NAME: &str = "withdraw_invite";
    type Output = Confirmation;
}

impl Call for Checkup {
    const NAME: &str = "checkup";
    /// This call waits for the network, and then for the woken agent's model.
    const TIMEOUT: Duration = Duration::from_secs(3 * 60);
    type Output = Vec<Check>;
}

impl Call for Hold {
    const NAME: &str = "hold";
    const TIMEOUT: Duration = HOLD_TIMEOUT;
    type Output = HoldOutcome;
}

impl Call for Guard {
    const NAME: &str = "guard";
    const TIMEOUT: Duration = HOLD_TIMEOUT;
    type Output = HookAnswer;
}

impl Call for Proof {
    const NAME: &str = "proof";
    type Output = ();
}

impl Call for OpenSession {
    const NAME: &str = "open_session";
    type Output = Empty;
}
