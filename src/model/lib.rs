//! Types that every other part shares. Nothing here touches a file or a socket.
#![cfg_attr(all(test, fuzzing), no_main)]

mod auditor;
mod bond;
mod bytes;
mod decision;
mod files;
#[cfg(test)]
mod fuzz;
pub mod gate;
pub mod guard;
mod identity;
mod invite;
pub mod limits;
mod manifest;
mod message;
mod name;
pub mod network;
mod patch;
mod problem;
mod receipt;
mod relay;
mod release;
mod request;
mod rules;
mod run;
mod settings;
mod text;
mod time;
mod waking;
pub mod wire;

pub use auditor::{Auditor, Endpoint};
pub use bond::{Bond, End, Ends};
pub use bytes::{BASE32, Bytes, Digest};
pub use decision::{Decision, DecisionId, Recorded};
pub use files::{
    Fault, FileSource, Listed, Listing, Side, Size, SizeLimit, Skip, SkipCounts,
    is_dependency_folder,
};
pub use identity::{Identity, PublicKey, Signature};
pub use invite::{Invite, InviteSecret};
pub use manifest::{Entry, Summary, Tally, Trail};
pub use name::Name;
pub use patch::{Changes, IgnoredFiles, Patch, Revision, Rewritten};
pub use problem::{Problem, ProblemReport};
pub use receipt::{Ended, Observed, TaskReceipt, TaskStatus, Work};
pub use relay::{RelayAddress, RelayChoice};
pub use release::Release;
pub use request::{RequestId, State};
pub use rules::{Rule, Rules, Topic};
pub use run::{
    Change, ChangedFile, Commands, LetThrough, Line, LineKind, RunFailure, RunFault, RunId,
    Transcript,
};
pub use settings::{Bulk, Congestion, HostPort, Limits, Network, Settings, parse_settings};
pub use text::{Sources, Text, as_data};
pub use time::Timestamp;
pub use waking::{Access, Client, Reach, Tools, WakeAgent, Waking};
