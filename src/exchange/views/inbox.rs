//! The agent's inbox. An item stays until it is answered, and one MCP connection has it at a time.
//! An outcome is kept for the connection that made the request.

use std::time::Duration;

use drawbridge_model::{Problem, RequestId, RunId};
use serde::Serialize;

use crate::Transaction;
use crate::requests::request::Request;
use crate::requests::stage::Stage;
use crate::requests::{Direction, Kind, SessionId, question};
use crate::views::{AgentView, RESULT_BUDGET, RequestView};

/// An agent that has left a question unanswered for this long, and is not working, loses it.
const LEASE_TIME: Duration = Duration::from_secs(5 * 60);

#[derive(Default, Serialize)]
pub struct Inbox {
    /// The peers' requests that wait for an answer.
    pub items: Vec<RequestView>,
    /// What has become of this computer's own requests.
    pub outcomes: Vec<RequestView>,
    /// Set if not everything fitted. It is the time at which the next item arrived: a count of items
    /// would skip some, because the list shrinks as they are answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u64>,
}

impl Transaction {
    /// Keeps a request's outcome for the connection that has just made it or added to it.
    pub fn keep_outcome_for(&mut self, session: SessionId, id: RequestId) {
        self.leases.set_owner(id, session, self.now);
    }
}

impl AgentView<'_> {
    pub fn open_session(&mut self, session: SessionId) {
        self.exchange.store.leases_mut().open_session(session);
    }

    pub fn close_session(&mut self, session: SessionId) {
        self.exchange.store.leases_mut().close_session(session);
        self.exchange.store.note_change();
    }

    /// Whether there is an outcome for this connection, or an item that no connection has taken.
    pub fn inbox_has_news(&self, session: SessionId) -> bool {
        let is_news =
            |request| self.is_unread_by(request, session) || self.awaits_any_agent(request);
        !self.state().is_paused() && self.state().requests.iter().any(is_news)
    }

    /// Like [`Self::report`], but an outcome stays unread for the other connection that it is kept for.
    pub fn report_to(
        &mut self,
        session: SessionId,
        id: RequestId,
        offset: usize,
    ) -> Result<RequestView, Problem> {
        self.adopt(session, id);
        let owner = self.state().requests.get(id).and_then(|request| self.owner_of(request));
        self.report_and_mark(id, offset, owner.is_none_or(|owner| owner == session))
    }

    /// Gives the connection one of this computer's requests whose own connection has ended.
    pub(super) fn adopt(&mut self, session: SessionId, id: RequestId) {
        let state = self.state();
        let is_orphan = |request: &Request| {
            request.direction == Direction::Outgoing && self.owner_of(request).is_none()
        };
        if state.requests.get(id).is_some_and(is_orphan) {
            let now = state.now;
            self.exchange.store.leases_mut().set_owner(id, session, now);
        }
    }

    /// As many outcomes and items as fit one result, oldest first, with the items from `offset` on.
    pub fn read_inbox(&mut self, session: SessionId, offset: u64) -> Inbox {
        let state = self.state();
        if state.is_paused() {
            return Inbox::default();
        }
        let mut outcomes: Vec<_> =
            state.requests.iter().filter(|request| self.is_unread_by(request, session)).collect();
        let mut items: Vec<_> = state
            .requests
            .iter()
            .filter(|request| {
                self.is_available_to(request, session) && request.updated.millis() >= offset
            })
            .filter({
                let is_shown = self.nudge_filter(session);
                move |request| is_shown(request)
            })
            .collect();
        outcomes.sort_by_key(|request| request.updated);
        items.sort_by_key(|request| request.updated);

        let mut inbox = Inbox::default();
        let mut budget = RESULT_BUDGET;
        for request in outcomes.into_iter().chain(items) {
            let (view, used) = self.view_with_text(request, 0, budget);
            // Only the first entry is ever cut short. Any other waits for a page of its own.
            if budget < RESULT_BUDGET && (used > budget || view.next_offset.is_some()) {
                inbox.next_offset =
                    Some(if request.unread { offset } else { request.updated.millis() });
                break;
            }
            budget = budget.saturating_sub(used);
            if request.unread { &mut inbox.outcomes } else { &mut inbox.items }.push(view);
        }
        self.mark_read(&inbox.outcomes.iter().map(|view| view.id).collect::<Vec<_>>());
        self.lease(session, &inbox.items);
        inbox
    }

    /// One item, with its text from `offset` on.
    pub fn read_item(
        &mut self,
        session: SessionId,
        id: RequestId,
        offset: usize,
    ) -> Result<Inbox, Problem> {
        let request =
            self.state().requests.get(id).filter(|request| self.is_available_to(request, session));
        let inbox = self.inbox_with(Some(request.ok_or(Problem::NotInInbox)?), offset);
        self.lease(session, &inbox.items);
        Ok(inbox)
    }

    /// A run's inbox holds only its own request, until it has replied.
    pub fn read_item_of_run(&self, run: RunId, id: RequestId, offset: usize) -> Inbox {
        let speaker = self.exchange.speaker(Some(run));
        self.inbox_with(
            self.state().requests.get(id).filter(|request| speaker.may_answer(request)),
            offset,
        )
    }

    pub(super) fn awaits_any_agent(&self, request: &Request) -> bool {
        request.stage == Stage::InInbox && self.holder_of(request).is_none()
    }

    /// The connection that a request's outcome is kept for. If the request has none, it is that of
    /// its related task.
    pub(super) fn owner_of(&self, request: &Request) -> Option<SessionId> {
        let leases = &self.state().leases;
        leases.owner(request.id).or_else(|| leases.owner(request.body().related_task()?))
    }

    fn is_unread_by(&self, request: &Request, session: SessionId) -> bool {
        request.unread && self.owner_of(request).is_none_or(|owner| owner == session)
    }

    /// The connection whose lease on the item still lasts. A task stays with its agent, because
    /// work on it may be half done.
    fn holder_of(&self, item: &Request) -> Option<SessionId> {
        let state = self.state();
        let lease = state.leases.lease(item.id)?;
        let lasts = item.kind() == Kind::Task
            || state.now.is_within(LEASE_TIME, lease.taken)
            || state.leases.conversations.is_working(lease.session, state.now);
        lasts.then_some(lease.session)
    }

    fn is_available_to(&self, request: &Request, session: SessionId) -> bool {
        request.stage == Stage::InInbox
            && self.holder_of(request).is_none_or(|holder| holder == session)
    }

    fn inbox_with(&self, item: Option<&Request>, offset: usize) -> Inbox {
        let view = item.map(|request| self.view_with_text(request, offset, RESULT_BUDGET).0);
        Inbox { items: Vec::from_iter(view), ..Inbox::default() }
    }

    fn lease(&mut self, session: SessionId, items: &[RequestView]) {
        let state = self.state();
        let requests = items.iter().filter_map(|item| state.requests.get(item.id));
        // The agent's next question may forward any of these, so it inherits the highest count
        // among them.
        let forwards = requests.map(question::forwards).max().unwrap_or(0);
        let now = state.now;
        for item in items {
            self.exchange.store.leases_mut().take(item.id, forwards, session, now);
        }
    }
}
