//! Types that every other part shares. Nothing here touches a file or a socket.
#![cfg_attr(all(test, fuzzing), no_main)]

mod auditor;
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
pub mod mail;
mod manifest;
mod message;
mod name;
pub mod network;
mod patch;
mod problem;
mod project;
mod receipt;
mod relay;
mod release;
mod rendezvous;
mod request;
mod request_details;
mod rules;
mod run;
mod settings;
pub mod team;
mod text;
mod time;
mod waking;
pub mod wire;

pub use auditor::{Auditor, Endpoint};
pub use bytes::{BASE32, Bytes, Digest};
pub use decision::{Decision, DecisionId, RecordedDecision};
pub use files::{
    FileSource, Listing, ListingEntry, Side, Size, SizeLimit, SkipCounts, SkipReason,
    TransferFault, is_dependency_folder,
};
pub use identity::{Identity, PublicKey, Signature};
pub use invite::{Invite, InviteSecret, InviteTeam};
pub use manifest::{ManifestChecker, ManifestEntry, ManifestSummary, PathTracker};
pub use name::Name;
pub use patch::{IgnoredFiles, Patch, PatchRevision, RewrittenFile, TaskChanges, patch_file_name};
pub use problem::{Problem, ProblemReport};
pub use project::{Internet, OfferedProject, Project, ProjectAccess, ProjectId};
pub use receipt::{EndedTask, Observed, ObservedWork, ReceiptFormat, TaskReceipt, TaskStatus};
pub use relay::{RelayAddress, RelayChoice};
pub use release::Release;
pub use rendezvous::{RendezvousContext, RendezvousSide, RendezvousSides};
pub use request::{RequestId, RequestState};
pub use request_details::{Attachment, EarlierTurn, RequestDetails, is_revision_name};
pub use rules::{Rule, Rules, Topic};
pub use run::{
    AllowedCommands, ChangedFile, Commands, FileChange, LineKind, MissingForTests, RunFailure,
    RunFault, RunId, TestProblem, TestRun, TestTrial, Transcript, TranscriptLine,
};
pub use settings::{
    Congestion, FileTransport, HostPort, Limits, NetworkSettings, Settings, parse_settings,
};
pub use text::{SourceCheck, Sources, Text, as_data};
pub use time::Timestamp;
pub use waking::{Access, ClientId, Reach, Tools, WakeAgent, WakeSettings};
