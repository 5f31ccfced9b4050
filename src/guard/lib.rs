//! Judges each action of an agent before it runs. `docs/guard.md` describes it.
//!
//! A [`HookPayload`] becomes a [`ToolCall`], the [`Judge`] gives a [`Judgement`], the [`CodeGuard`] and an
//! [`Audit`] may add to it, and the [`LedgerEntry`] that is recorded gives the [`HookAnswer`]. The hook does this
//! for the person's own agent, and the node for a woken one.
#![cfg_attr(all(test, fuzzing), no_main)]

mod audit;
pub mod backup;
mod case;
mod changes;
mod classes;
mod code;
mod content;
mod denials;
mod edited;
mod entry;
mod folder;
#[cfg(test)]
mod fuzz;
mod judge;
mod ledger;
mod losses;
mod policy;
mod proofs;
mod record;
mod scope;
mod seal;
mod sensors;
mod snapshots;
#[cfg(test)]
mod tests;
mod tool_arguments;
mod wording;

pub use audit::Audit;
pub use code::CodeGuard;
use code::Written;
pub use content::read as read_file;
pub use denials::{DenialId, Denials};
pub use drawbridge_clients::hooks::{
    Change, Edit, EditTool, HookAnswer, HookEvent, HookPayload, Hunk, Replacement, ToolAction,
    ToolCall,
};
pub use drawbridge_model::guard::{
    Finding, HeldAction, ProofKind, ProofStatus, Reasoning, ReasoningSource, RequiredProof, Verdict,
};
pub use entry::{HoldOutcome, LedgerEntry};
pub use folder::GuardFolder;
pub use judge::{Judge, Judgement};
pub use ledger::{Ledger, LedgerId, LedgerLine};
pub use proofs::{Proof, ProofClaim, check_plan, check_snapshot};
pub use record::{Conversation, VerdictCounts};
pub use scope::Scope;
pub use sensors::Sensors;
pub use snapshots::{MAX_SNAPSHOT_BYTES, Snapshots};
