//! Which MCP connection has taken each item in the inbox, so that two agents do not both answer it.

use std::collections::HashMap;
use std::time::Duration;

use drawbridge_model::{Bytes, RequestId, Timestamp};

/// One MCP connection.
pub type SessionId = Bytes<8>;

/// For this long after reading a question, an agent that asks one may be forwarding it.
const FORWARDING_TIME: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub(crate) struct Leases {
    sessions: HashMap<SessionId, Option<LastRead>>,
    holders: HashMap<RequestId, SessionId>,
}

#[derive(Clone, Copy)]
struct LastRead {
    /// How many agents had already forwarded that question.
    forwards: u8,
    at: Timestamp,
}

impl Leases {
    pub fn open_session(&mut self, session: SessionId) {
        self.sessions.insert(session, None);
    }

    pub fn close_session(&mut self, session: SessionId) {
        self.sessions.remove(&session);
        self.holders.retain(|_, holder| *holder != session);
    }

    /// A connection that has already ended would never give the lease back, so it gets none.
    pub fn take(&mut self, id: RequestId, forwards: u8, session: SessionId, now: Timestamp) {
        if let Some(last_read) = self.sessions.get_mut(&session) {
            *last_read = Some(LastRead { forwards, at: now });
            self.holders.insert(id, session);
        }
    }

    pub fn release(&mut self, id: RequestId) {
        self.holders.remove(&id);
    }

    pub fn holder(&self, id: RequestId) -> Option<SessionId> {
        self.holders.get(&id).copied()
    }

    /// The count of forwards for a question that this connection asks now.
    pub fn forwards(&self, session: SessionId, now: Timestamp) -> Option<u8> {
        let last_read = (*self.sessions.get(&session)?)?;
        now.is_within(FORWARDING_TIME, last_read.at).then(|| last_read.forwards.saturating_add(1))
    }
}
