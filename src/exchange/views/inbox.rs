//! The agent's inbox. An item stays until it is answered, and one MCP connection has it at a time.

use drawbridge_model::{Problem, RequestId, RunId};
use serde::Serialize;

use crate::requests::request::Request;
use crate::requests::stage::Stage;
use crate::requests::{SessionId, question};
use crate::views::{AgentView, RESULT_BUDGET, RequestView};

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

impl AgentView<'_> {
    pub fn open_session(&mut self, session: SessionId) {
        self.exchange.store.leases_mut().open_session(session);
    }

    pub fn close_session(&mut self, session: SessionId) {
        self.exchange.store.leases_mut().close_session(session);
        self.exchange.store.note_change();
    }

    /// Whether there is an outcome, or an item that no connection has taken.
    pub fn inbox_has_news(&self) -> bool {
        let mut requests = self.state().requests.iter();
        !self.state().is_paused()
            && requests.any(|request| request.unread || self.awaits_any_agent(request))
    }

    /// As many outcomes and items as fit one result, oldest first, with the items from `offset` on.
    pub fn read_inbox(&mut self, session: SessionId, offset: u64) -> Inbox {
        let state = self.state();
        if state.is_paused() {
            return Inbox::default();
        }
        let mut outcomes: Vec<_> = state.requests.iter().filter(|request| request.unread).collect();
        let mut items: Vec<_> = state
            .requests
            .iter()
            .filter(|request| {
                self.is_available_to(request, session) && request.updated.millis() >= offset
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
        request.stage == Stage::InInbox && self.state().leases.holder(request.id).is_none()
    }

    fn is_available_to(&self, request: &Request, session: SessionId) -> bool {
        request.stage == Stage::InInbox
            && self.state().leases.holder(request.id).is_none_or(|holder| holder == session)
    }

    fn inbox_with(&self, item: Option<&Request>, offset: usize) -> Inbox {
        let view = item.map(|request| self.view_with_text(request, offset, RESULT_BUDGET).0);
        Inbox { items: Vec::from_iter(view), ..Inbox::default() }
    }

    fn lease(&mut self, session: SessionId, items: &[RequestView]) {
        let state = self.state();
        let requests = items.iter().filter_map(|item| state.requests.get(item.id));
        // Any question that the agent asks next may be forwarding the most forwarded of these.
        let forwards = requests.map(question::forwards).max().unwrap_or(0);
        let now = state.now;
        for item in items {
            self.exchange.store.leases_mut().take(item.id, forwards, session, now);
        }
    }
}
