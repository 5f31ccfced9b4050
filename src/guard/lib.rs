//! Judges each action of an agent before it runs. `docs/guard.md` describes it.
//!
//! A [`HookPayload`] contains a [`ToolCall`]. The [`Judge`] turns that into a [`Judgement`], to
//! which the [`CodeGuard`] and an [`Audit`] may add findings. The result is recorded as a
//! [`LedgerEntry`], which gives the [`HookAnswer`]. The hook does all this for the person's own
//! agent, and the node does it for a woken agent.
#![cfg_attr(all(test, fuzzing), no_main)]

mod action;
mod answers;
mod audit;
pub mod backup;
mod changes;
mod cipher;
mod classes;
mod code;
mod denials;
mod edited;
mod entry;
mod exceptions;
mod file_content;
mod folder;
#[cfg(test)]
mod fuzz;
mod judge;
mod ledger;
mod losses;
mod moved_folders;
mod policy;
mod proofs;
mod record;
mod removals;
mod scope;
mod sensors;
mod snapshots;
mod state;
#[cfg(test)]
mod tests;
mod tool_arguments;

pub use audit::Audit;
pub use code::CodeGuard;
use code::WrittenFile;
pub use denials::{DenialId, Denials};
pub use drawbridge_clients::hooks::{
    Change, Edit, EditTool, HookAnswer, HookEvent, HookPayload, Hunk, Replacement, Search,
    ToolAction, ToolCall,
};
pub use drawbridge_model::guard::{
    Exception, Finding, HeldAction, ProofKind, ProofStatus, Reasoning, ReasoningSource,
    RequiredProof, Verdict,
};
pub use entry::{HoldOutcome, LedgerEntry};
pub use exceptions::{SavedException, check_rule};
pub use file_content::read as read_file;
pub use folder::{GuardFolder, Suppressed};
pub use judge::{Judge, Judgement};
pub use ledger::{Ledger, LedgerId, LedgerLine, TurnSummary};
pub use proofs::{PROOF_LIFETIME, Proof, ProofClaim, check_plan, check_snapshot};
pub use record::{Conversation, VerdictCounts};
pub use scope::Scope;
pub use sensors::Sensors;
pub use snapshots::{MAX_SNAPSHOT_BYTES, Snapshots};
