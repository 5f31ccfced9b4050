//! The local sockets. They carry an agent's authority and no more.
//!
//! A connection is one call: a line of JSON each way. Hanging up cancels a wait.

mod calls;
mod client;
mod results;
mod run_server;
mod server;
#[cfg_attr(unix, path = "socket/unix.rs")]
#[cfg_attr(windows, path = "socket/windows.rs")]
mod socket;

pub use calls::*;
pub use client::{Client, start_command};
use drawbridge_exchange::SessionId;
use drawbridge_model::ProblemReport;
pub use run_server::serve_run;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use server::{bind, serve, serve_locked};

/// A line either way: room for the longest text, escaped.
const MAX_LINE_BYTES: usize = drawbridge_model::limits::MAX_FRAME_BYTES;

#[derive(Serialize, Deserialize)]
struct Envelope {
    /// Who holds the lease on what this call reads.
    session: Option<SessionId>,
    #[serde(flatten)]
    call: Call,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    Result(Value),
    Error(ProblemReport),
}
