//! Progress notes. A task goes on whatever becomes of one, so each has its own card and outbox item.

use drawbridge_checkpoint::{Card, Cleared, Submitted, ToAgent, ToPeer};
use drawbridge_model::limits::MAX_TASK_NOTES;
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Problem, PublicKey, RequestId, Text};
use drawbridge_store::AuditEvent;

use super::{Remark, RemarkKind};
use crate::Exchange;
use crate::request::{Direction, Stage};
use crate::waking::Speaker;

/// For one task.
const MAX_NOTE_CARDS: usize = 3;
const MAX_UNSENT_NOTES: usize = 20;

impl Exchange {
    /// Says whether the note has become a card.
    pub fn update_task(
        &mut self,
        (speaker, id): (Speaker, RequestId),
        text: Text,
    ) -> Result<bool, Problem> {
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        let task = request.task_going(Direction::Incoming).ok_or(Problem::TaskNotInInbox)?;
        let note = RequestId::random();
        let message = Message::TaskNote { id, note, text: text.clone() };
        let unsent = self.outbox.items.iter().filter(|item| is_note_of(item.message(), id)).count();
        if !self.is_with(&request, speaker) {
            return Err(self.why_not_at_work(&request));
        } else if !message.is_within_limits() {
            return Err(Problem::BadNote);
        } else if let Some(last) = task.thread.last().filter(|last| last.text == text) {
            return Ok(self.checkpoint.card(last.id).is_some());
        } else if unsent >= MAX_UNSENT_NOTES {
            return Err(Problem::TooManyNotes);
        }
        self.transact(|this| {
            this.record_note(id, note, text);
            match this.checkpoint.submit(ToPeer::new(request.peer, message), Vec::new(), this.now) {
                Submitted::Cleared(cleared) => this.send_note(cleared),
                Submitted::Held(_) if this.note_cards(id).len() > MAX_NOTE_CARDS => {
                    return Err(Problem::TooManyNotes);
                }
                Submitted::Held(flags) => this.record_flags(id, &flags),
                Submitted::Unchecked | Submitted::Refused => return Err(Problem::TaskNotInInbox),
            }
            Ok(this.checkpoint.card(note).is_some())
        })
    }

    pub(crate) fn receive_note(
        &mut self,
        (peer, id): (PublicKey, RequestId),
        note: RequestId,
        text: Text,
    ) -> AckStatus {
        let Some((request, task)) = self.task_with(peer, id) else { return AckStatus::Refused };
        if task.thread.iter().any(|remark| remark.id == note) {
            return AckStatus::STORED;
        }
        // The peer chose the id, and must not replace another card with it.
        if self.checkpoint.card(note).is_some() || self.requests.get(note).is_some() {
            return AckStatus::Refused;
        }
        if request.stage == Stage::WithTheirAgent {
            self.advance(id, Stage::TheyWork);
        }
        self.record_note(id, note, text.clone());
        let item = ToAgent { peer, message: Message::TaskNote { id, note, text } };
        match self.checkpoint.submit(item, Vec::new(), self.now) {
            Submitted::Cleared(cleared) => self.hand_over_note(cleared),
            Submitted::Held(_) if self.note_cards(id).len() > MAX_NOTE_CARDS => {
                self.checkpoint.withdraw(note);
            }
            Submitted::Held(flags) => self.record_flags(id, &flags),
            Submitted::Unchecked | Submitted::Refused => {}
        }
        AckStatus::STORED
    }

    pub(crate) fn send_note(&mut self, cleared: Cleared<ToPeer>) {
        if let Message::TaskNote { id, note, text } = &cleared.item().message {
            self.amend_note(*id, *note, |remark| (remark.text, remark.sent) = (text.clone(), true));
        }
        self.outbox.push(cleared, self.now);
    }

    pub(crate) fn hand_over_note(&mut self, cleared: Cleared<ToAgent>) {
        if let Message::TaskNote { id, note, .. } = cleared.item().message {
            self.amend_note(id, note, |remark| remark.cleared = Some(cleared.to_stored()));
            self.amend_task(id, |task| task.has_new_note = true);
        }
    }

    /// `None` if that is no note's card.
    pub(crate) fn deny_note(&mut self, id: RequestId) -> Option<String> {
        let card = self.checkpoint.card(id).filter(|card| note_in(card).is_some())?;
        let event = AuditEvent::new("note_denied").peer(&self.checkpoint.name_of(card.peer)).id(id);
        self.checkpoint.log(event);
        self.checkpoint.withdraw(id);
        Some("Denied. The note is dropped, and the task goes on.".to_owned())
    }

    /// Once a task is over, no note of it crosses.
    pub(crate) fn drop_notes(&mut self, task: RequestId) {
        self.outbox.remove_where(|item| is_note_of(item.message(), task));
        self.note_cards(task).into_iter().for_each(|card| self.checkpoint.withdraw(card));
    }

    fn note_cards(&self, task: RequestId) -> Vec<RequestId> {
        let cards = self.checkpoint.cards();
        let cards = cards.filter(|card| note_in(card).is_some_and(|note| is_note_of(note, task)));
        cards.map(|card| card.id).collect()
    }

    fn record_note(&mut self, task: RequestId, id: RequestId, text: Text) {
        let at = self.now;
        self.amend_task(task, |task| {
            task.thread.push(Remark {
                id,
                at,
                kind: RemarkKind::Note,
                text,
                cleared: None,
                sent: false,
            });
            let is_note = |remark: &Remark| remark.kind == RemarkKind::Note;
            if task.thread.iter().filter(|remark| is_note(remark)).count() > MAX_TASK_NOTES
                && let Some(oldest) = task.thread.iter().position(is_note)
            {
                task.thread.remove(oldest);
            }
        });
    }

    fn amend_note(&mut self, task: RequestId, note: RequestId, change: impl FnOnce(&mut Remark)) {
        self.amend_task(task, |task| {
            task.thread.iter_mut().find(|remark| remark.id == note).map(change);
        });
    }
}

fn note_in(card: &Card) -> Option<&Message> {
    card.subject.marked().filter(|message| message.is_note())
}

fn is_note_of(message: &Message, task: RequestId) -> bool {
    message.is_note() && message.request() == Some(task)
}
