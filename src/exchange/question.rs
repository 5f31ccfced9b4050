//! A question and its answer, on the asking and on the answering computer.

use std::time::Duration;

use super::Exchange;
use super::request::{Answer, Direction, Ending, Kind, Request, Stage};
use crate::checkpoint::{Cleared, ToAgent, ToPeer, Verdict};
use crate::model::limits::MAX_OPEN_PER_PEER;
use crate::model::wire::{Message, Progress, Receipt};
use crate::model::{Problem, PublicKey, RequestId, Sources, State, Text};
use crate::screen::Flag;

/// For how long after a request's end the same question is taken for a retry.
const RETRY_TIME: Duration = Duration::from_secs(120);
const MAX_UNSENT_PER_PEER: usize = 3 * MAX_OPEN_PER_PEER;
const STORED: Receipt = Receipt::Stored { state: None };

impl Exchange {
    /// A call that is retried gives the same request, and so makes no second card.
    pub fn ask(&mut self, peer: Option<&str>, text: Text) -> Result<RequestId, Problem> {
        let peer = self.peer_named(peer)?;
        let mine = || self.requests.iter().filter(|r| r.is_question(Direction::Outgoing, peer));
        let is_recent = |request: &&Request| {
            request.is_open()
                || (request.state() != State::Cancelled
                    && self.now.is_within(RETRY_TIME, request.updated))
        };
        if let Some(same) = mine().filter(is_recent).find(|r| r.question.as_ref() == Some(&text)) {
            return Ok(same.id);
        }
        // Cancellations wait in the outbox too, so asking and cancelling cannot go on for ever.
        let unsent = self.outbox.items.iter().filter(|item| item.peer() == peer).count();
        if mine().filter(|request| request.is_open()).count() >= MAX_OPEN_PER_PEER
            || unsent >= MAX_UNSENT_PER_PEER
        {
            return Err(Problem::TooManyRequests(self.checkpoint.name_of(peer)));
        }
        let id = RequestId::random();
        self.transact(|this| {
            this.open_request(id, (Kind::Question, Direction::Outgoing), peer, Some(text.clone()));
            this.submit_to_peer(id, ToPeer { peer, message: Message::Question { id, text } });
            Ok(id)
        })
    }

    pub fn reply(&mut self, id: RequestId, text: Text, sources: Sources) -> Result<(), Problem> {
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        if !request.is_question(Direction::Incoming, request.peer) {
            return Err(Problem::NotInInbox);
        }
        let answer = Answer { text: text.clone(), sources: sources.clone() };
        match request.stage {
            Stage::InInbox => self.transact(|this| {
                this.amend(id, |request| {
                    (request.answer, request.for_agent) = (Some(answer), None)
                });
                let message = Message::Answer { id, text, sources };
                this.submit_to_peer(id, ToPeer { peer: request.peer, message });
                Ok(())
            }),
            _ if request.answer == Some(answer) => Ok(()),
            Stage::Over(_) => Err(Problem::AlreadyOver(self.sentence(&request))),
            _ if request.answer.is_some() => Err(Problem::AlreadyAnswered),
            _ => Err(Problem::NotInInbox),
        }
    }

    /// Withdraws one of this computer's requests. One that is over stays as it is.
    pub fn cancel(&mut self, id: RequestId) -> Result<(), Problem> {
        if self.find(id)?.ok_or(Problem::UnknownRequest)?.direction != Direction::Outgoing {
            return Err(Problem::NotYourRequest);
        }
        self.transact(|this| {
            this.end(id, Ending::CancelledHere);
            Ok(())
        })
    }

    pub(super) fn receive_question(
        &mut self,
        peer: PublicKey,
        id: RequestId,
        text: Text,
    ) -> Result<Receipt, Problem> {
        match self.find(id)? {
            Some(repeat) if repeat.is_question(Direction::Incoming, peer) => {
                return Ok(Receipt::Stored { state: repeat.progress() });
            }
            Some(_) => return Ok(Receipt::Refused),
            None => {}
        }
        let theirs = || self.requests.iter().filter(|r| r.is_question(Direction::Incoming, peer));
        let waiting = theirs().filter(|request| request.stage == Stage::Held).count();
        if waiting >= self.limits.waiting_per_peer.count() || theirs().count() >= MAX_OPEN_PER_PEER
        {
            return Ok(Receipt::Busy);
        }
        self.open_request(id, (Kind::Question, Direction::Incoming), peer, Some(text.clone()));
        self.submit_to_agent(id, ToAgent { peer, message: Message::Question { id, text } });
        if self.requests.get(id).is_some_and(Request::is_open) {
            // The receipt says the same, and saves the asker a write.
            self.outbox.remove_about(id);
        } else {
            // Never means that the person does not want it, in History either.
            self.amend(id, |request| request.question = None);
        }
        Ok(Receipt::Stored { state: self.requests.get(id).and_then(Request::progress) })
    }

    pub(super) fn receive_answer(
        &mut self,
        peer: PublicKey,
        id: RequestId,
        text: Text,
        sources: Sources,
    ) -> Result<Receipt, Problem> {
        let asked =
            |request: &Request| request.is_question(Direction::Outgoing, peer) && request.offered;
        match self.find(id)?.filter(asked) {
            Some(request) if request.answer.is_some() => return Ok(STORED),
            Some(request) if request.is_open() => {}
            _ => return Ok(Receipt::Refused),
        }
        self.checkpoint.withdraw(id);
        let answer = Answer { text: text.clone(), sources: sources.clone() };
        self.amend(id, |request| request.answer = Some(answer));
        self.submit_to_agent(id, ToAgent { peer, message: Message::Answer { id, text, sources } });
        Ok(STORED)
    }

    pub(super) fn receive_progress(
        &mut self,
        peer: PublicKey,
        id: RequestId,
        state: Progress,
    ) -> Receipt {
        let stage = match state {
            Progress::Waiting => Stage::WithTheirPerson,
            Progress::Delivered => Stage::WithTheirAgent,
            Progress::Denied => Stage::Over(Ending::DeniedThere),
            Progress::Expired => Stage::Over(Ending::ExpiredThere),
            Progress::Failed => Stage::Over(Ending::RefusedThere),
            Progress::Unknown => return Receipt::Unsupported,
        };
        let is_news = self.requests.get(id).is_some_and(|request| {
            request.is_question(Direction::Outgoing, peer)
                && request.offered
                && request.answer.is_none()
                && request.stage != stage
        });
        match stage {
            _ if !is_news => {}
            Stage::Over(ending) => self.end(id, ending),
            _ => {
                // A question that a tighter rule recalled too late no longer needs its card.
                self.checkpoint.withdraw(id);
                self.advance(id, stage);
            }
        }
        STORED
    }

    pub(super) fn receive_cancel(&mut self, peer: PublicKey, id: RequestId) -> Receipt {
        if self.requests.get(id).is_some_and(|r| r.is_question(Direction::Incoming, peer)) {
            self.end(id, Ending::CancelledThere);
        }
        STORED
    }

    pub(super) fn submit_to_peer(&mut self, id: RequestId, item: ToPeer) {
        let held = held_stage(&item.message);
        match self.checkpoint.submit(item, self.now) {
            Verdict::Cleared(cleared) => self.send(id, cleared),
            Verdict::Held(flags) => self.hold(id, held, flags),
            Verdict::Refused => self.end(id, Ending::Forbidden),
        }
    }

    pub(super) fn submit_to_agent(&mut self, id: RequestId, item: ToAgent) {
        let held = held_stage(&item.message);
        match self.checkpoint.submit(item, self.now) {
            Verdict::Cleared(cleared) => self.hand_to_agent(id, cleared),
            Verdict::Held(flags) => self.hold(id, held, flags),
            Verdict::Refused => self.end(id, Ending::Forbidden),
        }
    }

    pub(super) fn send(&mut self, id: RequestId, cleared: Cleared<ToPeer>) {
        self.advance(id, Stage::Queued);
        self.amend(id, |request| request.offered = true);
        self.links.hurry(cleared.item().peer);
        self.outbox.push(cleared, self.now);
    }

    /// History then holds what was sent, and the vault no longer has the secret.
    pub(super) fn send_without_secrets(&mut self, id: RequestId, cleared: Cleared<ToPeer>) {
        self.amend(id, |request| {
            request.secrets_removed = true;
            match cleared.item().message.clone() {
                Message::Question { text, .. } => request.question = Some(text),
                Message::Answer { text, sources, .. } => {
                    request.answer = Some(Answer { text, sources });
                }
                Message::Progress { .. } | Message::Cancel { .. } | Message::Unknown => {}
            }
        });
        self.send(id, cleared);
    }

    pub(super) fn hand_to_agent(&mut self, id: RequestId, cleared: Cleared<ToAgent>) {
        let is_answer = matches!(cleared.item().message, Message::Answer { .. });
        self.amend(id, |request| {
            (request.for_agent, request.handed_over) = (Some(cleared.stamp()), true)
        });
        if is_answer { self.end(id, Ending::Done) } else { self.advance(id, Stage::InInbox) }
    }

    fn hold(&mut self, id: RequestId, stage: Stage, flags: Vec<Flag>) {
        self.amend(id, |request| {
            request.for_agent = None;
            request.flags.extend(flags.iter().map(Flag::without_spans));
        });
        self.advance(id, stage);
    }

    fn peer_named(&self, typed: Option<&str>) -> Result<PublicKey, Problem> {
        let peers = self.checkpoint.peers();
        let names = || peers.iter().map(|peer| peer.name.as_str()).collect::<Vec<_>>().join(", ");
        match (typed.filter(|typed| !typed.trim().is_empty()), peers) {
            (_, []) => Err(Problem::NoPeers),
            (None, [only]) => Ok(only.key),
            (None, _) => Err(Problem::PeerNeeded(names())),
            (Some(typed), _) => {
                let named = peers.iter().find(|peer| peer.name.matches(typed));
                named.map(|peer| peer.key).ok_or_else(|| Problem::UnknownPeer(names()))
            }
        }
    }
}

fn held_stage(message: &Message) -> Stage {
    if matches!(message, Message::Answer { .. }) { Stage::AnswerHeld } else { Stage::Held }
}
