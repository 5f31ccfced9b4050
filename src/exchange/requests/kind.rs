//! What a kind of request provides. The defaults describe the simplest kind: one message asks, the
//! agent on the other computer replies, and one message carries the reply.

use std::any::Any;

use drawbridge_checkpoint::{Card, Cleared, Peer, StoredClearance, ToAgent, ToPeer};
use drawbridge_model::wire::{Message, MessageKind, Progress};
use drawbridge_model::{Problem, RequestId, RequestState, Text};

use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;
use crate::requests::{BodyRecord, Direction, Kind, clearing, progress};
use crate::views::card::CardDetails;
use crate::views::content::AgentContent;
use crate::views::history::HistoryDetails;
use crate::{State, Transaction};

/// A request's body. A method that takes `request` is given the request that this body belongs to.
pub(crate) trait RequestKind: Any {
    fn kind(&self) -> Kind;

    /// The message that opens such a request. `None` if nothing about it is sent over a link.
    fn opening_message(&self) -> Option<MessageKind>;

    fn to_record(&self) -> BodyRecord;

    /// What was asked, whether or not it has been cleared.
    fn text(&self) -> Option<&Text> {
        None
    }

    /// The answer or the summary, whether or not it has been cleared.
    fn reply_text(&self) -> Option<&Text> {
        None
    }

    /// The peer's opening message, for one that is submitted some time after it has arrived.
    fn as_message(&self, _request: &Request) -> Option<Message> {
        None
    }

    fn has_reply(&self) -> bool {
        false
    }

    /// False for something that is only offered.
    fn expects_reply(&self) -> bool {
        true
    }

    /// The task that the request is about, or that it came from.
    fn related_task(&self) -> Option<RequestId> {
        None
    }

    /// The question or task that the request is an attachment of.
    fn attached_to(&self) -> Option<RequestId> {
        None
    }

    /// The folder under `runs/` that the request needs, if that folder belongs to another request.
    fn borrowed_folder(&self) -> Option<RequestId> {
        None
    }

    // Transitions

    fn transitions(&self) -> Transitions {
        Transitions::DEFAULT
    }

    /// The state that agents and the page see, for this kind's own stages and endings.
    fn state(&self, stage: Stage) -> RequestState {
        stage.default_state()
    }

    /// What the peer may know about the progress of its request.
    fn progress(&self, request: &Request) -> Option<Progress> {
        progress::default_progress(request)
    }

    /// What the peer must be told now that the request has reached its current stage.
    fn notice(&self, request: &Request) -> Option<Message> {
        progress::default_notice(request)
    }

    /// Whether the peer has already been told that the request waits, although it has no card yet.
    fn is_reported_as_waiting(&self, _request: &Request) -> bool {
        false
    }

    /// Whether an incoming request counts against the limit on those that wait for the person.
    fn takes_a_card_slot(&self, request: &Request) -> bool {
        request.is_before_first_approval()
    }

    /// Whether an outgoing request can go on only if the peer still has it open.
    fn waits_for_peer(&self, request: &Request) -> bool {
        progress::default_waits_for_peer(request)
    }

    /// Whether an incoming request wakes the agent once it is cleared, or goes to the inbox.
    fn wakes_agent(&self, _request: &Request, _state: &State) -> bool {
        false
    }

    /// Whether the node still has work to do on the request, which keeps the request in memory
    /// after it has ended.
    fn has_unfinished_work(&self, _request: &Request) -> bool {
        false
    }

    /// Whether the peer's rules refuse the request for a reason other than its opening message.
    fn is_refused_by(&self, _peer: &Peer) -> bool {
        false
    }

    fn can_be_cancelled(&self, request: &Request) -> bool {
        request.direction == Direction::Outgoing
    }

    /// A clearance that the body keeps, because sending takes more than one message.
    fn clearance_to_send(&self) -> Option<&StoredClearance<ToPeer>> {
        None
    }

    fn drop_clearance_to_send(&mut self) {}

    /// Replaces the stored text with that of `message`, from which the person has removed a secret.
    fn replace_sent_text(&mut self, _message: &Message) {}

    // Endings

    /// How the request ends once the reply has reached the asker.
    fn ending_after_reply(&self) -> Ending {
        Ending::Done
    }

    fn ending_when_denied(&self, request: &Request) -> Result<Ending, Problem> {
        Ok(request.default_ending_when_denied())
    }

    /// How the request ends when the checkpoint refuses one of its messages, though not the request
    /// itself.
    fn ending_when_refused(&self, _request: &Request) -> Ending {
        Ending::Forbidden
    }

    /// How the request ends if it has waited too long in one of this kind's own stages.
    fn ending_when_overdue(&self, _request: &Request) -> Option<Ending> {
        None
    }

    /// Whether the agent on this computer is told of the end.
    fn reports_end_to_agent(&self, request: &Request) -> bool {
        request.direction == Direction::Outgoing
    }

    /// Whether the notice about a request that is done is good news.
    fn is_success(&self) -> bool {
        true
    }

    /// Whether the page shows a notice about an end that the person did not cause.
    fn announces_end(&self, _request: &Request) -> bool {
        false
    }

    // Wording. An agent reads these sentences too, so they name the peer but never quote it.

    fn noun(&self) -> &'static str {
        "request"
    }

    /// What is sent after the opening message.
    fn reply_noun(&self) -> &'static str {
        "answer"
    }

    /// Where the request stands. `None` where the sentence for any request will do.
    fn sentence(&self, _request: &Request, _situation: Situation) -> Option<String> {
        None
    }

    /// What happens once the person has let `message` reach the agent. `None` for the usual sentence.
    fn after_approval(&self, _: &Request, _: Situation, _message: &Message) -> Option<String> {
        None
    }

    /// Like [`Self::after_approval`], for a message to the peer.
    fn after_approval_to_send(&self, _: &Request, _: Situation, _: &Message) -> Option<String> {
        None
    }

    // Views

    /// Gives the agent what the peer said. `cleared` is the message that the request's stage is about.
    fn show_agent(
        &self,
        _request: &Request,
        _state: &State,
        _cleared: Option<&Cleared<ToAgent>>,
        _content: &mut AgentContent,
    ) {
    }

    /// Whether the request is about to reach another stage with nobody's help.
    fn is_about_to_advance(&self, _request: &Request, _situation: Situation) -> bool {
        false
    }

    /// Adds what the card shows besides the text of its message.
    fn show_on_card(
        &self,
        _request: &Request,
        _state: &State,
        _card: &Card,
        _view: &mut CardDetails,
    ) {
    }

    /// Adds what History shows besides the request's text.
    fn show_in_history(&self, _request: &Request, _state: &State, _view: &mut HistoryDetails) {}

    /// What History's list shows of the request.
    fn title(&self) -> Option<&str> {
        self.text().map(Text::as_str)
    }

    /// All the text that History's search looks through.
    fn searchable_texts(&self) -> Vec<&str> {
        Vec::from_iter(self.title())
    }

    /// More text to search, already folded, which takes a read of the vault.
    fn stored_search_text(&self, _request: &Request, _state: &State) -> String {
        String::new()
    }
}

/// The steps that a kind can take in its own way. Each is given the request's id.
#[derive(Clone, Copy)]
pub(crate) struct Transitions {
    /// A message to the peer has been cleared.
    pub send: fn(&mut Transaction, RequestId, Cleared<ToPeer>),
    /// A message from the peer has been cleared.
    pub hand_to_agent: fn(&mut Transaction, RequestId, Cleared<ToAgent>),
    /// The peer has stored this message, and says which stage the request has reached there.
    pub peer_has_stored: fn(&mut Transaction, RequestId, &Message, Stage),
    /// The peer reports that the request has reached this stage.
    pub peer_has_advanced: fn(&mut Transaction, RequestId, Stage),
    /// The request has just ended.
    pub clean_up: fn(&mut Transaction, RequestId),
}

impl Transitions {
    pub const DEFAULT: Self = Self {
        send: clearing::default_send,
        hand_to_agent: clearing::default_hand_to_agent,
        peer_has_stored: progress::default_peer_has_stored,
        peer_has_advanced: progress::default_peer_has_advanced,
        clean_up: |_, _| {},
    };

    /// `None` if no such request is in memory.
    pub fn of(state: &State, id: RequestId) -> Option<Self> {
        Some(state.requests.get(id)?.body().transitions())
    }
}
