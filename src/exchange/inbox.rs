//! The agent's inbox. An item stays until it is answered, and one MCP connection has it at a time.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::Serialize;

use super::agent_view::RESULT_BUDGET;
use super::request::{Request, Stage};
use super::{Exchange, RequestView};
use crate::model::{Bytes, Problem, RequestId, Timestamp};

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
    /// Set when not everything fitted: when the next item arrived. A count of items would skip
    /// some, since the list shrinks as they are answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u64>,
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

    /// As many outcomes and items as fit one result, oldest first, with items from `offset` on.
    pub fn read_inbox(&mut self, session: SessionId, offset: u64) -> Inbox {
        let mut entries: Vec<_> = self.requests.iter().filter(|request| request.unread).collect();
        let mut items: Vec<_> =
            self.requests.iter().filter(|r| self.is_offered(r, session)).collect();
        entries.sort_by_key(|request| request.updated);
        items.sort_by_key(|request| request.updated);
        entries.extend(items.into_iter().filter(|request| request.updated.millis() >= offset));

        let (mut inbox, mut budget) = (Inbox::default(), RESULT_BUDGET);
        for request in entries {
            let (view, used) = self.view_with_text(request, 0, budget);
            // Only the first entry is ever cut short; any other waits for a page of its own.
            if budget < RESULT_BUDGET && (used > budget || view.next_offset.is_some()) {
                inbox.next_offset =
                    Some(if request.unread { offset } else { request.updated.millis() });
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

    /// Now, or just after the newest item, so that no two items have the same time.
    pub(super) fn next_inbox_time(&self) -> Timestamp {
        let items = self.requests.iter().filter(|request| request.stage == Stage::InInbox);
        items.map(|item| item.updated + Duration::from_millis(1)).fold(self.now, Timestamp::max)
    }

    fn is_offered(&self, request: &Request, session: SessionId) -> bool {
        request.stage == Stage::InInbox
            && self.leases.holders.get(&request.id).is_none_or(|holder| *holder == session)
    }
}
