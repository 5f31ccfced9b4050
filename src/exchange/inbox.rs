//! The agent's inbox. An item stays until it is answered, and one MCP connection has it at a time.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::agent_view::RESULT_BUDGET;
use super::request::{Request, Stage};
use super::{Exchange, RequestView};
use crate::model::{Bytes, Problem, RequestId};

/// One MCP connection.
pub type SessionId = Bytes<8>;

#[derive(Default)]
pub struct Leases {
    sessions: HashSet<SessionId>,
    holders: HashMap<RequestId, SessionId>,
}

#[derive(Default, Serialize)]
pub struct Inbox {
    pub items: Vec<RequestView>,
    pub outcomes: Vec<RequestView>,
    /// Set when not everything fitted: the number of items to skip in the next call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
}

impl Leases {
    pub fn release(&mut self, id: RequestId) {
        self.holders.remove(&id);
    }

    /// A connection that has already ended would never give the lease back, so it gets none.
    fn take(&mut self, id: RequestId, session: SessionId) {
        if self.sessions.contains(&session) {
            self.holders.insert(id, session);
        }
    }
}

impl Exchange {
    pub fn open_session(&mut self, session: SessionId) {
        self.leases.sessions.insert(session);
    }

    pub fn close_session(&mut self, session: SessionId) {
        self.leases.sessions.remove(&session);
        self.leases.holders.retain(|_, holder| *holder != session);
        self.changed = true;
    }

    /// Whether there is an outcome, or an item that no connection has taken.
    pub fn inbox_has_news(&self) -> bool {
        self.requests.iter().any(|request| {
            request.unread
                || (request.stage == Stage::InInbox
                    && !self.leases.holders.contains_key(&request.id))
        })
    }

    /// As many outcomes and items as fit one result, oldest first, skipping `offset` items.
    pub fn read_inbox(&mut self, session: SessionId, offset: usize) -> Inbox {
        let mut entries: Vec<_> = self.requests.iter().filter(|request| request.unread).collect();
        let mut items: Vec<_> =
            self.requests.iter().filter(|r| self.is_offered(r, session)).collect();
        entries.sort_by_key(|request| request.updated);
        items.sort_by_key(|request| request.created);
        entries.extend(items.into_iter().skip(offset));

        let (mut inbox, mut budget) = (Inbox::default(), RESULT_BUDGET);
        for request in entries {
            let (view, used) = self.view_with_text(request, 0, budget);
            // Only the first entry is ever cut short; any other waits for a page of its own.
            if budget < RESULT_BUDGET && (used > budget || view.next_offset.is_some()) {
                inbox.next_offset = Some(offset + inbox.items.len());
                break;
            }
            budget = budget.saturating_sub(used);
            if request.unread { &mut inbox.outcomes } else { &mut inbox.items }.push(view);
        }
        self.mark_read(&inbox.outcomes.iter().map(|view| view.id).collect::<Vec<_>>());
        inbox.items.iter().for_each(|view| self.leases.take(view.id, session));
        inbox
    }

    /// One item, with its text from `offset` on.
    pub fn read_item(
        &mut self,
        session: SessionId,
        id: RequestId,
        offset: usize,
    ) -> Result<Inbox, Problem> {
        let request = self.requests.get(id).filter(|request| self.is_offered(request, session));
        let (view, _) =
            self.view_with_text(request.ok_or(Problem::NotInInbox)?, offset, RESULT_BUDGET);
        self.leases.take(id, session);
        Ok(Inbox { items: vec![view], ..Inbox::default() })
    }

    fn is_offered(&self, request: &Request, session: SessionId) -> bool {
        request.stage == Stage::InInbox
            && self.leases.holders.get(&request.id).is_none_or(|holder| *holder == session)
    }
}
