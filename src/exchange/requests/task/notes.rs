//! Progress notes. A task goes on whatever becomes of a note, so each has its own card and its own
//! item in the outbox.

use drawbridge_checkpoint::{Card, Cleared, Submitted, ToAgent, ToPeer};
use drawbridge_model::limits::MAX_TASK_NOTES;
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Problem, PublicKey, RequestId, Text};
use drawbridge_store::AuditEvent;

use super::{Remark, RemarkKind, asker, task_in, update_task, worker};
use crate::requests::stage::Stage;
use crate::requests::{Direction, archive, clearing, lifecycle};
use crate::runs::Speaker;
use crate::{State, Transaction};

/// These limits are for one task.
const MAX_NOTE_CARDS: usize = 3;
const MAX_UNSENT_NOTES: usize = 20;

/// Adds the agent's progress note to a task, and submits it. Returns whether the note has become a
/// card.
pub fn add_note(
    tx: &mut Transaction,
    speaker: Speaker,
    id: RequestId,
    text: Text,
) -> Result<bool, Problem> {
    let request = archive::require(tx, id)?;
    let task = task_in(&request, Direction::Incoming).ok_or(Problem::TaskNotInInbox)?;
    let note = RequestId::random();
    let message = Message::TaskNote { id, note, text: text.clone() };
    let unsent = tx.outbox.items.iter().filter(|item| is_note_of(item.message(), id)).count();
    if !speaker.may_answer(&request) {
        return Err(worker::not_assigned_error(tx, &request));
    } else if !message.is_within_limits() {
        return Err(Problem::BadNote);
    } else if let Some(repeated) = task.thread.last().filter(|last| last.text == text) {
        return Ok(tx.checkpoint.card(repeated.id).is_some());
    } else if unsent >= MAX_UNSENT_NOTES {
        return Err(Problem::TooManyNotes);
    }
    add_to_thread(tx, id, note, text);
    let item = ToPeer::new(request.peer, message).in_task(task.approval());
    match tx.checkpoint.submit(item, tx.now) {
        Submitted::Cleared(cleared) => send(tx, cleared),
        Submitted::Card(_) if cards_of(tx, id).len() > MAX_NOTE_CARDS => {
            return Err(Problem::TooManyNotes);
        }
        Submitted::Card(flags) => clearing::record_flags(tx, id, &flags),
        Submitted::NeedsSecondCheck | Submitted::Refused => return Err(Problem::TaskNotInInbox),
    }
    Ok(tx.checkpoint.card(note).is_some())
}

pub(crate) fn receive_note(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    note: RequestId,
    text: Text,
) -> AckStatus {
    let Some((request, task)) = asker::task_awaiting_result(tx, peer, id) else {
        return AckStatus::Refused;
    };
    if task.thread.iter().any(|remark| remark.id == note) {
        return AckStatus::STORED;
    }
    // The peer chose the note's id, and must not replace another card with it.
    if tx.checkpoint.card(note).is_some() || tx.requests.get(note).is_some() {
        return AckStatus::Refused;
    }
    if request.stage == Stage::InPeerInbox {
        lifecycle::advance(tx, id, Stage::PeerAgentWorking);
    }
    add_to_thread(tx, id, note, text.clone());
    let item = ToAgent::new(peer, Message::TaskNote { id, note, text });
    match tx.checkpoint.submit(item, tx.now) {
        Submitted::Cleared(cleared) => hand_to_agent(tx, &cleared),
        Submitted::Card(_) if cards_of(tx, id).len() > MAX_NOTE_CARDS => {
            tx.checkpoint.withdraw(note)
        }
        Submitted::Card(flags) => clearing::record_flags(tx, id, &flags),
        Submitted::NeedsSecondCheck | Submitted::Refused => {}
    }
    AckStatus::STORED
}

/// Withdraws a note's card, and returns what to tell the person. `None` if `id` is not the card of
/// a note.
pub(crate) fn deny_note(tx: &mut Transaction, id: RequestId) -> Option<String> {
    let card = tx.checkpoint.card(id).filter(|card| note_on(card).is_some())?;
    let event = AuditEvent::new("note_denied").peer(&tx.checkpoint.name_of(card.peer)).id(id);
    tx.checkpoint.log(event);
    tx.checkpoint.withdraw(id);
    Some("Denied. The note is dropped, and the task goes on.".to_owned())
}

pub(super) fn send(tx: &mut Transaction, cleared: Cleared<ToPeer>) {
    if let Message::TaskNote { id, note, text } = cleared.item().message() {
        update_note(tx, *id, *note, |remark| {
            // The person may have removed a secret from the note.
            remark.text = text.clone();
            remark.sent = true;
        });
    }
    tx.outbox.push(cleared, tx.now);
}

pub(super) fn hand_to_agent(tx: &mut Transaction, cleared: &Cleared<ToAgent>) {
    if let &Message::TaskNote { id, note, .. } = cleared.item().message() {
        update_note(tx, id, note, |remark| remark.cleared = Some(cleared.to_stored()));
        update_task(tx, id, |task| task.has_new_note = true);
    }
}

/// Drops the unsent notes of a task that has ended, and the cards of its notes.
pub(super) fn drop_all(tx: &mut Transaction, task: RequestId) {
    tx.outbox.remove_where(|item| is_note_of(item.message(), task));
    for card in cards_of(tx, task) {
        tx.checkpoint.withdraw(card);
    }
}

fn cards_of(state: &State, task: RequestId) -> Vec<RequestId> {
    let cards = state.checkpoint.cards();
    let cards = cards.filter(|card| note_on(card).is_some_and(|note| is_note_of(note, task)));
    cards.map(|card| card.id).collect()
}

/// Adds a note to the task's thread, in which only the newest notes are kept.
fn add_to_thread(tx: &mut Transaction, task: RequestId, note: RequestId, text: Text) {
    let remark = Remark::new(note, RemarkKind::Note, text, tx.now);
    update_task(tx, task, |task| {
        task.thread.push(remark);
        let is_note = |remark: &Remark| remark.kind == RemarkKind::Note;
        if task.thread.iter().filter(|remark| is_note(remark)).count() > MAX_TASK_NOTES
            && let Some(oldest) = task.thread.iter().position(is_note)
        {
            task.thread.remove(oldest);
        }
    });
}

fn update_note(
    tx: &mut Transaction,
    task: RequestId,
    note: RequestId,
    change: impl FnOnce(&mut Remark),
) {
    update_task(tx, task, |task| {
        task.thread.iter_mut().find(|remark| remark.id == note).map(change);
    });
}

fn note_on(card: &Card) -> Option<&Message> {
    card.subject.marked_message().filter(|message| message.is_note())
}

fn is_note_of(message: &Message, task: RequestId) -> bool {
    message.is_note() && message.request() == Some(task)
}
