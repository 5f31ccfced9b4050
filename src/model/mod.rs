//! Types that every other part shares. Nothing here touches a file or a socket.

mod bytes;
mod files;
mod identity;
mod invite;
pub mod limits;
mod manifest;
mod name;
mod problem;
mod request;
mod rules;
mod settings;
mod text;
mod time;
pub mod wire;

pub use bytes::{Bytes, Digest};
pub use files::{Fault, Listed, Listing, Side, Size, SizeLimit};
pub use identity::{Identity, PublicKey, Signature};
pub use invite::{Invite, InviteSecret};
pub use manifest::{Entry, Summary, Tally, Trail};
pub use name::Name;
pub use problem::{Problem, ProblemReport};
pub use request::{RequestId, State};
pub use rules::{Rule, Rules, Topic};
pub use settings::{Bulk, Congestion, Limits, Network, Settings};
pub use text::{Sources, Text};
pub use time::Timestamp;
