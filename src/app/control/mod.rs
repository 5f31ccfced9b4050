//! The local sockets. They carry an agent's authority and no more.
//!
//! A connection is one call: a line of JSON in each direction. Hanging up cancels a wait.

mod client;
mod run_server;
mod server;
#[cfg_attr(unix, path = "socket/unix.rs")]
#[cfg_attr(windows, path = "socket/windows.rs")]
mod socket;
mod waiting;

pub use client::{Client, start_command};
use drawbridge_exchange::requests::SessionId;
use drawbridge_model::ProblemReport;
pub use run_server::serve_run;
use serde::{Deserialize, Serialize};
pub use server::{bind, serve, serve_locked};
pub use waiting::{WaitLimits, state_of};

/// The limit for a line in either direction. It has room for the longest text, escaped.
const MAX_LINE_BYTES: usize = drawbridge_model::limits::MAX_FRAME_BYTES;

/// One call, as it is sent on the socket.
#[derive(Serialize, Deserialize)]
struct Envelope<Arguments> {
    /// The caller's session, which gets the lease on any inbox item that this call reads.
    session: Option<SessionId>,
    call: String,
    arguments: Option<Arguments>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply<Output> {
    Result(Output),
    Error(ProblemReport),
}
