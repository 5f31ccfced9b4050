//! Takes each item through the checkpoint, and carries out the verdict.

use drawbridge_checkpoint::{Cleared, StoredClearance, Submitted, ToAgent, ToPeer};
use drawbridge_model::wire::{Message, TransferOutcome};
use drawbridge_model::{PublicKey, RequestId, Rule, Text};
use drawbridge_screen::Flag;

use super::Exchange;
use super::outbox::Item;
use super::request::{Answer, Direction, Ending, Kind, Stage};
use super::transfer::Picker;

impl Exchange {
    /// `found` are the flags on the files that the item stands for.
    pub(super) fn submit_to_peer(&mut self, id: RequestId, item: ToPeer, found: Vec<Flag>) {
        let held = held_stage(&item.message);
        match self.checkpoint.submit(item, found, self.now) {
            Submitted::Cleared(cleared) => self.send(id, cleared),
            Submitted::Held(flags) => self.hold(id, held, flags),
            Submitted::Unchecked | Submitted::Refused => self.end_refused(id),
        }
    }

    pub(super) fn submit_to_agent(&mut self, id: RequestId, item: ToAgent, mut found: Vec<Flag>) {
        let Some(request) = self.requests.get(id) else { return };
        let (peer, message) = (item.peer, item.message.clone());
        let costs_a_run = self.costs_a_run(&message);
        found.extend(self.brakes(request, &item));
        let verdict = self.checkpoint.submit(item, found, self.now);
        if costs_a_run && matches!(verdict, Submitted::Cleared(_) | Submitted::Unchecked) {
            self.charge(peer);
        }
        self.follow_verdict(id, &message, verdict);
    }

    pub(super) fn follow_verdict(
        &mut self,
        id: RequestId,
        on: &Message,
        verdict: Submitted<ToAgent>,
    ) {
        match verdict {
            Submitted::Cleared(cleared) => self.hand_to_agent(id, cleared),
            Submitted::Held(flags) => self.hold(id, held_stage(on), flags),
            Submitted::Unchecked => self.advance(id, Stage::Checking),
            Submitted::Refused => self.end_refused(id),
        }
    }

    /// What an agent may have of a stored item.
    pub(super) fn cleared_words(&self, clearance: &StoredClearance<ToAgent>) -> Option<Text> {
        self.checkpoint.revalidate(clearance)?.item().message.words().cloned()
    }

    pub(super) fn send(&mut self, id: RequestId, cleared: Cleared<ToPeer>) {
        if cleared.item().message.is_note() {
            return self.send_note(cleared);
        } else if let Message::Ended { outcome: TransferOutcome::Failed { fault }, .. } =
            cleared.item().message
        {
            return self.end(id, Ending::Failed(fault));
        } else if self.search_copy(&cleared) {
            return;
        }
        self.advance(id, Stage::Queued);
        self.amend(id, |request| {
            request.offered = true;
            if let Some(remark) = request.task.as_mut().and_then(|task| task.current()) {
                remark.sent = true;
            }
        });
        if matches!(cleared.item().message, Message::Files { .. } | Message::Offer { .. }) {
            self.amend_transfer(id, |transfer| transfer.cleared = Some(cleared.to_stored()));
        }
        if self.links.link_to(cleared.item().peer).is_none() {
            self.links.hurry(cleared.item().peer);
        }
        self.outbox.push(cleared, self.now);
    }

    /// History then holds what was sent, and the vault no longer has the secret.
    pub(super) fn send_without_secrets(&mut self, id: RequestId, cleared: Cleared<ToPeer>) {
        let message = cleared.item().message.clone();
        self.amend(message.request().unwrap_or(id), |request| {
            request.secrets_removed = true;
            match message {
                Message::Question { text, .. } | Message::Task { text, .. } => {
                    request.question = Some(text)
                }
                Message::TaskQuestion { text, .. }
                | Message::TaskReply { text, .. }
                | Message::TaskResult { summary: Some(text), .. } => {
                    if let Some(remark) = request.task.as_mut().and_then(|task| task.current()) {
                        remark.text = text;
                    }
                }
                Message::Answer { text, sources, .. } => {
                    request.answer = Some(Answer { text, sources });
                }
                _ => {}
            }
        });
        self.send(id, cleared);
    }

    pub(super) fn hand_to_agent(&mut self, id: RequestId, cleared: Cleared<ToAgent>) {
        if cleared.item().message.is_note() {
            return self.hand_over_note(cleared);
        }
        let (now, place) = (self.now, self.place_for(cleared.item().peer));
        self.amend(id, |request| {
            (request.for_agent, request.handed_over) = (Some(cleared.to_stored()), true);
            match (&cleared.item().message, &mut request.task) {
                (Message::Task { .. }, Some(task)) => {
                    (task.brief, task.place) = (Some((cleared.to_stored(), now)), place)
                }
                (Message::TaskReply { .. }, Some(task)) => {
                    if let Some(reply) = task.current() {
                        reply.cleared = Some(cleared.to_stored());
                    }
                }
                (Message::TaskQuestion { .. }, _) => request.unread = true,
                _ => {}
            }
        });
        let Some(request) = self.requests.get(id) else { return };
        match cleared.item().message {
            Message::Answer { .. }
            | Message::Listing { .. }
            | Message::TaskResult { .. }
            | Message::BrainResults { .. } => self.end_answered(id),
            Message::Files { .. } | Message::Offer { .. } => self.advance(id, Stage::Moving),
            Message::TaskQuestion { .. } => self.advance(id, Stage::NeedsInput),
            _ => self.advance(id, self.stage_with_agent(request)),
        }
    }

    /// Words in answer to a file request mean that there is no file.
    pub(super) fn end_answered(&mut self, id: RequestId) {
        let Some(request) = self.requests.get(id) else { return };
        let usual = if request.moves_files() { Ending::NoFile } else { Ending::Done };
        self.end(id, request.task.as_ref().and_then(|task| task.ending()).unwrap_or(usual));
    }

    /// Never and unsharing end what they govern, and Ask me recalls what only a rule or a grant had cleared.
    /// A looser rule releases nothing.
    pub(super) fn enforce_rules(&mut self, key: PublicKey) {
        self.repeat_outdated_searches();
        for id in self.requests.keys_where(|request| request.peer == key && request.is_open()) {
            let (Some(request), checkpoint) = (self.requests.get(id), &self.checkpoint) else {
                continue;
            };
            if self.is_forbidden(id) || checkpoint.card(id).is_some_and(|it| checkpoint.refuses(it))
            {
                self.end_refused(id);
            } else if let Some(clearance) = &request.for_agent
                && !checkpoint.allows(clearance)
            {
                self.submit_to_agent(id, clearance.item().clone(), Vec::new());
            } else if let Some(clearance) = request.leave_to_serve()
                && !checkpoint.allows(clearance)
            {
                self.submit_to_peer(id, clearance.item().clone(), Vec::new());
            }
        }
        // A page of a copy is never a card: its mirror takes it back.
        let is_recalled =
            |item: &Item| !item.is_brain_page() && !self.checkpoint.allows(&item.clearance);
        for item in self.outbox.remove_where(is_recalled) {
            if let Some(id) = item.message().request() {
                self.submit_to_peer(id, item.clearance.item().clone(), Vec::new());
            }
        }
    }

    /// Whether a rule of Never covers the request as a whole, whatever its stage.
    pub(super) fn is_forbidden(&self, id: RequestId) -> bool {
        let Some(request) = self.requests.get(id) else { return true };
        let Some(peer) = self.checkpoint.peer(request.peer) else { return true };
        let asked_under = match (request.direction, request.kind) {
            (Direction::Incoming, Kind::Question) => Some(peer.rules.questions),
            (Direction::Incoming, Kind::Brain) => Some(peer.rules.brain),
            (Direction::Incoming, Kind::Task) => Some(peer.rules.tasks),
            (Direction::Incoming, Kind::File | Kind::Offer | Kind::Listing) => {
                Some(peer.rules.files)
            }
            _ => None,
        };
        let offered_under = match request.selection().map(|selection| selection.by) {
            Some(Picker::Agent) => Some(peer.rules.sending),
            Some(Picker::Run) => Some(peer.rules.sending.max(peer.rules.files)),
            Some(Picker::Peer | Picker::Person) | None => None,
        };
        [asked_under, offered_under].contains(&Some(Rule::Never))
    }

    /// For History: each once, however often it is raised.
    pub(super) fn record_flags(&mut self, id: RequestId, flags: &[Flag]) {
        self.amend(id, |request| {
            for flag in flags.iter().map(Flag::without_spans) {
                if !request.flags.contains(&flag) {
                    request.flags.push(flag);
                }
            }
        });
    }

    fn end_refused(&mut self, id: RequestId) {
        let is_from_disk = self
            .requests
            .get(id)
            .is_some_and(|request| request.given().is_some() || request.is_unsendable());
        let unshared = is_from_disk && !self.is_forbidden(id);
        self.end(id, if unshared { Ending::Unshared } else { Ending::Forbidden });
    }

    fn hold(&mut self, id: RequestId, stage: Stage, flags: Vec<Flag>) {
        self.amend(id, |request| {
            request.for_agent = None;
            request.transfer.iter_mut().for_each(|transfer| transfer.cleared = None);
        });
        self.record_flags(id, &flags);
        self.advance(id, stage);
    }
}

fn held_stage(message: &Message) -> Stage {
    if message.is_opening() { Stage::Held } else { Stage::AnswerHeld }
}
