//! What belongs to each MCP connection: the items in the inbox that it has taken, so that two agents
//! do not both answer one, and the outcomes of the requests that it has made.

use std::collections::HashMap;
use std::time::Duration;

use drawbridge_model::{Bytes, RequestId, Timestamp};

use crate::views::nudges::Conversations;

/// One MCP connection.
pub type SessionId = Bytes<8>;

/// For this long after reading a question, an agent that asks one may be forwarding it.
const FORWARDING_TIME: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub(crate) struct Leases {
    sessions: HashMap<SessionId, Option<LastRead>>,
    /// Which connection has taken each item in the inbox.
    holders: HashMap<RequestId, Lease>,
    /// Which connection each request's outcome is kept for.
    owners: HashMap<RequestId, Owner>,
    pub conversations: Conversations,
}

#[derive(Clone, Copy)]
pub(crate) struct Lease {
    pub session: SessionId,
    pub taken: Timestamp,
}

#[derive(Clone, Copy)]
struct Owner {
    session: SessionId,
    /// How many agents had forwarded the request when it was made.
    forwards: u8,
}

#[derive(Clone, Copy)]
struct LastRead {
    /// How many agents had already forwarded the question that the connection read last.
    forwards: u8,
    at: Timestamp,
}

impl Leases {
    pub fn open_session(&mut self, session: SessionId) {
        self.sessions.insert(session, None);
    }

    pub fn is_open(&self, session: SessionId) -> bool {
        self.sessions.contains_key(&session)
    }

    pub fn close_session(&mut self, session: SessionId) {
        self.sessions.remove(&session);
        self.holders.retain(|_, lease| lease.session != session);
        self.owners.retain(|_, owner| owner.session != session);
        self.conversations.close(session);
    }

    /// Leases an item in the inbox to a connection. One that has already ended would never give the
    /// lease back, so it gets none.
    pub fn take(&mut self, id: RequestId, forwards: u8, session: SessionId, now: Timestamp) {
        if let Some(last_read) = self.sessions.get_mut(&session) {
            *last_read = Some(LastRead { forwards, at: now });
            self.holders.insert(id, Lease { session, taken: now });
        }
    }

    pub fn release(&mut self, id: RequestId) {
        self.holders.remove(&id);
    }

    pub fn lease(&self, id: RequestId) -> Option<Lease> {
        self.holders.get(&id).copied()
    }

    /// Keeps the request's outcome for this connection, for as long as that is open.
    pub fn set_owner(&mut self, id: RequestId, session: SessionId, now: Timestamp) {
        if self.is_open(session) {
            let forwards = self.forwards(session, now).unwrap_or(0);
            self.owners.insert(id, Owner { session, forwards });
        }
    }

    pub fn owner(&self, id: RequestId) -> Option<SessionId> {
        self.owners.get(&id).map(|owner| owner.session)
    }

    /// The count of forwards for a question that this connection asks now.
    pub fn forwards(&self, session: SessionId, now: Timestamp) -> Option<u8> {
        let last_read = (*self.sessions.get(&session)?)?;
        now.is_within(FORWARDING_TIME, last_read.at).then(|| last_read.forwards.saturating_add(1))
    }

    /// Carries over the count of forwards from outcomes that have started a turn without the
    /// person, so that a question in that turn continues their count.
    pub fn continue_chain(&mut self, session: SessionId, outcomes: &[RequestId], now: Timestamp) {
        let owners = outcomes.iter().filter_map(|id| self.owners.get(id));
        if let Some(forwards) = owners.map(|owner| owner.forwards).max() {
            self.set_last_read(session, Some(LastRead { forwards, at: now }));
        }
    }

    /// Resets the count of forwards, because the person has typed a prompt.
    pub fn end_chain(&mut self, session: SessionId) {
        self.set_last_read(session, None);
    }

    fn set_last_read(&mut self, session: SessionId, last_read: Option<LastRead>) {
        self.sessions.entry(session).and_modify(|old| *old = last_read);
    }
}
