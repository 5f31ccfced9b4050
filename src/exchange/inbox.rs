//! The agent's inbox. An item stays until it is answered, and one MCP connection has it at a time.

use std::collections::HashMap;
use std::time::Duration;

use drawbridge_model::{Bytes, Problem, RequestId, RunId, Timestamp};
use serde::Serialize;

use super::agent_view::RESULT_BUDGET;
use super::request::{Request, Stage};
use super::{Exchange, RequestView, Speaker};

/// One MCP connection.
pub type SessionId = Bytes<8>;

/// For how long after reading a question an agent may be passing it on.
const FORWARDING_TIME: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub struct Leases {
    /// With the forwards of the question that each has read last, and when.
    sessions: HashMap<SessionId, Option<(u8, Timestamp)>>,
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

    /// For a question that this connection asks now.
    pub fn forwards(&self, session: SessionId, now: Timestamp) -> Option<u8> {
        let (forwards, at) = (*self.sessions.get(&session)?)?;
        now.is_within(FORWARDING_TIME, at).then(|| forwards.saturating_add(1))
    }

    /// A connection that has already ended would never give the lease back, so it gets none.
    fn take(&mut self, request: &Request, session: SessionId, now: Timestamp) {
        if let Some(read) = self.sessions.get_mut(&session) {
            *read = Some((request.forwards, now));
            self.holders.insert(request.id, session);
        }
    }
}

impl Exchange {
    pub fn open_session(&mut self, session: SessionId) {
        self.leases.sessions.insert(session, None);
    }

    pub fn close_session(&mut self, session: SessionId) {
        self.leases.sessions.remove(&session);
        self.leases.holders.retain(|_, holder| *holder != session);
        self.changed = true;
    }

    /// Whether there is an outcome, or an item that no connection has taken.
    pub fn inbox_has_news(&self) -> bool {
        !self.checkpoint.is_paused()
            && self.requests.iter().any(|it| it.unread || self.awaits_an_agent(it))
    }

    pub(super) fn awaits_an_agent(&self, request: &Request) -> bool {
        request.stage == Stage::InInbox && !self.leases.holders.contains_key(&request.id)
    }

    /// As many outcomes and items as fit one result, oldest first, with items from `offset` on.
    pub fn read_inbox(&mut self, session: SessionId, offset: u64) -> Inbox {
        if self.checkpoint.is_paused() {
            return Inbox::default();
        }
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
        let mut taken: Vec<_> =
            inbox.items.iter().filter_map(|it| self.requests.get(it.id)).collect();
        // Of several, the longest chain counts.
        taken.sort_by_key(|request| request.forwards);
        taken.into_iter().for_each(|request| self.leases.take(request, session, self.now));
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
        let request = request.ok_or(Problem::NotInInbox)?;
        self.leases.take(request, session, self.now);
        Ok(self.inbox_of(Some(request), offset))
    }

    /// All that a run's inbox holds is its own request, until it has replied.
    pub fn read_item_of_run(&self, id: RequestId, run: RunId, offset: usize) -> Inbox {
        self.inbox_of(
            self.requests.get(id).filter(|it| self.is_with(it, Speaker::Run(run))),
            offset,
        )
    }

    fn inbox_of(&self, item: Option<&Request>, offset: usize) -> Inbox {
        let items = item.map(|request| self.view_with_text(request, offset, RESULT_BUDGET).0);
        Inbox { items: Vec::from_iter(items), ..Inbox::default() }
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
