//! Decides when the person's own agent is told that something has arrived. A nudge has only counts.
//!
//! | The conversation | Hears of its own outcomes | Hears of a peer's request |
//! |---|---|---|
//! | Gets a prompt from the person | Yes, and of outcomes that have no owner | Yes |
//! | Takes a step in a turn | Yes | No |
//! | Is idle | Yes, which starts a turn | Only if the person has allowed that with a touch |

mod conversations;

use std::collections::HashSet;
use std::time::Duration;

use conversations::Conversation;
pub use conversations::ConversationInfo;
pub(crate) use conversations::Conversations;
use drawbridge_model::{PublicKey, RequestId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::projects;
use crate::requests::SessionId;
use crate::requests::request::Request;
use crate::runs::budget;
use crate::views::AgentView;

/// How old news must be before it starts a turn. A call that is waiting for the same news reads it
/// within this time, and then no nudge is needed.
const SETTLING_TIME: Duration = Duration::from_millis(500);
/// How long a request is left to one conversation before another one hears of it.
const RESERVATION_TIME: Duration = Duration::from_secs(2 * 60);

/// What a hook reports.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEvent {
    /// The person has typed a prompt.
    Prompt,
    /// A tool has returned, or a turn has begun that the person did not start.
    Step,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nudge {
    pub outcomes: usize,
    pub items: usize,
}

/// The answer to a process that waits for a reason to start a turn.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaiterCommand {
    StartTurn {
        conversation: String,
        nudge: Nudge,
    },
    KeepWaiting,
    /// No server of that conversation is connected.
    NoConversation,
    /// A newer process waits for the same conversation, or nudges are switched off.
    Stop,
}

#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Prompt,
    Step,
    Idle,
}

impl AgentView<'_> {
    /// Records which conversation an MCP connection serves. `asked` has the requests that the
    /// conversation made before the node was restarted.
    pub fn describe_session(
        &mut self,
        session: SessionId,
        info: ConversationInfo,
        asked: &[RequestId],
    ) {
        let now = self.state().now;
        if self.state().leases.is_open(session) {
            self.conversations_mut().describe(session, info, now);
            asked.iter().for_each(|&id| self.adopt(session, id));
        }
    }

    /// Whether an outcome will start a turn in this conversation.
    pub fn can_start_turn(&self, session: SessionId) -> bool {
        self.conversations().get(session).is_some_and(Conversation::can_start_turn)
    }

    pub fn report_turn_event(&mut self, hook: ConversationInfo, event: TurnEvent) -> Option<Nudge> {
        let now = self.state().now;
        let Some(session) = self.conversations_mut().find(&hook) else {
            if event == TurnEvent::Prompt {
                self.conversations_mut().note_early_prompt(hook, now);
            }
            return None;
        };
        let conversation = self.conversations_mut().get_mut(session)?;
        conversation.has_hooks = true;
        conversation.last_step = (event != TurnEvent::End).then_some(now);
        match event {
            TurnEvent::Prompt => {
                self.exchange.store.leases_mut().end_chain(session);
                self.take_nudge(session, Occasion::Prompt)
            }
            TurnEvent::Step => self.take_nudge(session, Occasion::Step),
            TurnEvent::End => None,
        }
    }

    /// Tells a waiting process whether to start a turn in its conversation. The process is the
    /// session's own MCP server, unless it is a `hook`. It began to wait at `since`.
    pub fn poll_waiter(
        &mut self,
        session: SessionId,
        hook: Option<&ConversationInfo>,
        since: Timestamp,
    ) -> WaiterCommand {
        let now = self.state().now;
        let conversations = self.conversations_mut();
        let found = hook.map_or(Some(session), |hook| conversations.find(hook));
        let Some((session, conversation)) =
            found.and_then(|session| Some((session, conversations.get_mut(session)?)))
        else {
            return WaiterCommand::NoConversation;
        };
        if conversation.newest_waiter > Some(since) {
            return WaiterCommand::Stop;
        }
        conversation.newest_waiter = Some(since);
        if !conversation.can_start_turn() || conversation.is_working(now) {
            return WaiterCommand::KeepWaiting;
        }
        let name = conversation.info.names.first().cloned().unwrap_or_default();
        match self.take_nudge(session, Occasion::Idle) {
            Some(nudge) => WaiterCommand::StartTurn { conversation: name, nudge },
            None => WaiterCommand::KeepWaiting,
        }
    }

    /// Whether the inbox shows this item to the session now. The call that follows a nudge gets only
    /// what the nudge counted, or else an answer would bring a peer's request to an agent that
    /// nobody is watching.
    pub(super) fn nudge_filter(&self, session: SessionId) -> impl Fn(&Request) -> bool {
        let conversation = self.conversations().get(session);
        let mention = move |request: &Request| conversation?.mention_of(request);
        let follows_nudge = self.state().requests.iter().any(|request| {
            (request.unread || self.awaits_any_agent(request))
                && mention(request).is_some_and(|mention| !mention.was_at_prompt)
        });
        move |item| !follows_nudge || mention(item).is_some()
    }

    fn take_nudge(&mut self, session: SessionId, occasion: Occasion) -> Option<Nudge> {
        let state = self.state();
        let now = state.now;
        let conversation = self.conversations().get(session).filter(|_| !state.is_paused())?;
        let is_news = |request: &&Request| match conversation.mention_of(request) {
            Some(mention) => occasion == Occasion::Prompt && !mention.was_at_prompt,
            None => occasion != Occasion::Idle || now.since(request.updated) >= SETTLING_TIME,
        };
        let news = || state.requests.iter().filter(is_news);
        let outcomes: Vec<_> =
            news().filter(|request| self.is_outcome_for(session, request, occasion)).collect();
        let items: Vec<_> = news()
            .filter(|request| self.is_item_for(session, conversation, request, occasion))
            .collect();
        let nudge = Nudge { outcomes: outcomes.len(), items: items.len() };
        let outcome_ids: Vec<_> = outcomes.iter().map(|request| request.id).collect();
        let mentioned: Vec<_> =
            outcomes.iter().chain(&items).map(|request| (request.id, request.updated)).collect();
        if mentioned.is_empty() {
            return None;
        }
        if occasion == Occasion::Idle {
            let peers: HashSet<_> =
                items.iter().filter_map(|item| self.peer_to_charge(item)).collect();
            let store = &mut self.exchange.store;
            store.change(|tx| peers.into_iter().for_each(|peer| budget::charge(tx, peer))).ok()?;
            store.leases_mut().continue_chain(session, &outcome_ids, now);
        }
        let conversation = self.conversations_mut().get_mut(session)?;
        for request in mentioned {
            conversation.note_mention(request, occasion == Occasion::Prompt, now);
        }
        Some(nudge)
    }

    fn is_outcome_for(&self, session: SessionId, request: &Request, occasion: Occasion) -> bool {
        let is_due = || match self.owner_of(request) {
            Some(owner) => owner == session,
            None => occasion == Occasion::Prompt && !self.is_left_to_another(session, request),
        };
        // A task's patch may be a moment behind its summary.
        request.unread && is_due() && !self.view(request).is_about_to_advance
    }

    fn is_item_for(
        &self,
        session: SessionId,
        conversation: &Conversation,
        item: &Request,
        occasion: Occasion,
    ) -> bool {
        let state = self.state();
        let may_hear = || match occasion {
            Occasion::Prompt => true,
            Occasion::Step => false,
            Occasion::Idle => {
                state.checkpoint.requests_start_turns()
                    && conversation.last_step.is_none()
                    && self.peer_to_charge(item).is_none_or(|peer| !budget::is_used_up(state, peer))
            }
        };
        self.awaits_any_agent(item)
            && may_hear()
            && !self.is_left_to_another(session, item)
            && !self.suits_another_better(session, conversation, item)
    }

    /// Whether another conversation was told of the request recently.
    fn is_left_to_another(&self, session: SessionId, request: &Request) -> bool {
        let others = self.conversations().iter().filter(|(other, _)| *other != session);
        let mut mentions = others.filter_map(|(_, other)| other.mention_of(request));
        mentions.any(|mention| self.state().now.is_within(RESERVATION_TIME, mention.at))
    }

    /// Whether a recent item is kept for another conversation: the one that works on it, or one in
    /// its project.
    fn suits_another_better(
        &self,
        session: SessionId,
        conversation: &Conversation,
        item: &Request,
    ) -> bool {
        let state = self.state();
        if !state.now.is_within(RESERVATION_TIME, item.updated) {
            return false;
        } else if let Some(worker) = state.leases.owner(item.id) {
            return worker != session;
        }
        let Some(project) = projects::of_request(state, item) else { return false };
        let is_better = |other: &Conversation| {
            other.is_in(&project.folder) && (other.has_hooks || other.can_start_turn())
        };
        !conversation.is_in(&project.folder)
            && self.conversations().iter().any(|(_, other)| is_better(other))
    }

    /// The peer whose daily budget pays for a turn about this item. If a touch cleared the item, no
    /// budget is used.
    fn peer_to_charge(&self, item: &Request) -> Option<PublicKey> {
        let checkpoint = &self.state().checkpoint;
        let cleared = item.for_agent.as_ref().and_then(|stored| checkpoint.revalidate(stored));
        cleared.is_none_or(|cleared| !cleared.is_by_touch()).then_some(item.peer)
    }

    fn conversations(&self) -> &Conversations {
        &self.state().leases.conversations
    }

    fn conversations_mut(&mut self) -> &mut Conversations {
        &mut self.exchange.store.leases_mut().conversations
    }
}
