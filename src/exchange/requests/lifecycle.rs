//! Creating a request, moving it from stage to stage, and ending it.

use std::time::Duration;

use drawbridge_model::{Problem, PublicKey, RequestId, Timestamp};
use drawbridge_store::AuditEvent;

use crate::notices::Notice;
use crate::requests::archive::HistoryItem;
use crate::requests::context::Context;
use crate::requests::kind::RequestKind;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;
use crate::requests::{Body, Direction, archive, attachments};
use crate::{State, Transaction, delivery, relay_change};

/// Records a new request. It has no card yet: the caller submits its message, or moves it on.
pub(crate) fn create(
    tx: &mut Transaction,
    id: RequestId,
    direction: Direction,
    peer: PublicKey,
    body: Body,
) {
    tx.checkpoint.forget_granted(peer, id);
    tx.requests.insert(Request {
        id,
        direction,
        peer,
        peer_name: tx.checkpoint.name_of(peer),
        stage: Stage::AwaitingApproval,
        created: tx.now,
        updated: tx.now,
        flags: Vec::new(),
        for_agent: None,
        was_sent: false,
        reached_agent: false,
        unread: false,
        secrets_removed: false,
        runs: Vec::new(),
        denial_note: None,
        context: Context::default(),
        body,
    });
}

/// Changes a request that is in memory. This does nothing for any other id.
pub(crate) fn update(tx: &mut Transaction, id: RequestId, change: impl FnOnce(&mut Request)) {
    tx.requests.get_mut(id).map(change);
}

/// Changes the body of a request that is in memory, if the body is of this kind.
pub(crate) fn update_body<K: RequestKind>(
    tx: &mut Transaction,
    id: RequestId,
    change: impl FnOnce(&mut K),
) {
    tx.requests.get_mut(id).and_then(Request::body_as_mut).map(change);
}

/// Moves an open request to another stage. Whatever it had in the outbox is then out of date, so that
/// is replaced by a notice of the new stage.
pub(crate) fn advance(tx: &mut Transaction, id: RequestId, stage: Stage) {
    if !tx.requests.get(id).is_some_and(Request::is_open) {
        return;
    }
    let time = if stage == Stage::InInbox { next_inbox_time(tx) } else { tx.now };
    let Some(request) = tx.requests.get_mut(id) else { return };
    let was_reported_as_waiting = request.body().is_reported_as_waiting(request);
    request.stage = stage;
    request.updated = time;
    // Saying "waiting" again would tell the peer how long its files took to read, and so their size.
    if was_reported_as_waiting && stage.is_card() {
        return;
    }
    let peer = request.peer;
    let has_notice = !request.is_local() && stage != Stage::Ended(Ending::LostThere);
    let notice = request.body().notice(request).filter(|_| has_notice);
    tx.outbox.remove_about(id);
    if stage != Stage::InInbox {
        tx.leases.release(id);
    }
    if let Some(notice) = notice {
        delivery::send_notice(tx, peer, notice);
    }
}

/// Ends a request, unless it has ended already.
pub(crate) fn end(tx: &mut Transaction, id: RequestId, ending: Ending) {
    let Some(request) = tx.requests.get(id).filter(|request| request.is_open()) else { return };
    let transitions = request.body().transitions();
    tx.checkpoint.withdraw(id);
    advance(tx, id, Stage::Ended(ending));
    (transitions.clean_up)(tx, id);
    let Some(request) = tx.requests.get_mut(id) else { return };
    request.body.get_mut().drop_clearance_to_send();
    request.context.details.earlier.clear();
    if request.body().reports_end_to_agent(request) {
        request.unread = true;
    } else {
        request.for_agent = None;
    }
    tx.checkpoint.log(AuditEvent::new("ended").peer(&request.peer_name).id(id).detail(ending));
    announce_end(tx, id, ending);
    attachments::end_dependents(tx, id);
}

/// Ends a request whose reply has reached the asker.
pub(crate) fn end_after_reply(tx: &mut Transaction, id: RequestId) {
    if let Some(request) = tx.requests.get(id) {
        end(tx, id, request.body().ending_after_reply());
    }
}

/// Withdraws one of this computer's requests, or a transfer from either end. One that has ended stays
/// as it is.
pub fn cancel(tx: &mut Transaction, id: RequestId) -> Result<(), Problem> {
    match archive::find_item(tx, id)?.ok_or(Problem::UnknownRequest)? {
        HistoryItem::RelayChange(_) => relay_change::end(tx, id, Ending::CancelledHere),
        HistoryItem::Request(request) if request.body().can_be_cancelled(&request) => {
            end(tx, id, Ending::CancelledHere);
        }
        HistoryItem::Request(_) => return Err(Problem::NotYourRequest),
    }
    Ok(())
}

/// Marks an outcome that the person has seen on the page as read, so that it no longer waits for
/// their agent.
pub fn mark_seen(tx: &mut Transaction, id: RequestId) {
    update(tx, id, |request| request.unread &= request.is_open());
}

/// Ends the requests that have waited too long for the peer with nothing in the outbox.
pub(crate) fn expire(tx: &mut Transaction) {
    let overdue = tx.requests.iter().filter_map(|request| {
        let ending = match request.stage {
            Stage::AwaitingAttachmentNames => Ending::AttachmentLost,
            _ => request.body().ending_when_overdue(request)?,
        };
        tx.is_overdue(request.updated).then_some((request.id, ending))
    });
    for (id, ending) in overdue.collect::<Vec<_>>() {
        end(tx, id, ending);
    }
}

/// The error for a call about a request that has ended.
pub(crate) fn already_over(state: &State, request: &Request) -> Problem {
    Problem::AlreadyOver(Situation::without_links(state).sentence(request))
}

fn announce_end(tx: &mut Transaction, id: RequestId, ending: Ending) {
    // These endings need no notice. The page already responds to the person's own decisions, and a
    // failed run has its own warning.
    let is_known_to_person = matches!(
        ending,
        Ending::DeniedHere | Ending::CancelledHere | Ending::Forbidden | Ending::RunFailed(_)
    );
    let Some(request) = tx.requests.get(id) else { return };
    if !is_known_to_person && request.body().announces_end(request) {
        tx.notices.push(Notice {
            id,
            at: tx.now,
            text: Situation::without_links(tx).sentence(request),
            about: Notice::subject_of(request),
            good: ending == Ending::Done && request.body().is_success(),
            peer: request.peer,
        });
    }
}

/// Now, or just after the newest item in the inbox. The inbox is paged by these times, so no two
/// items may have the same one.
fn next_inbox_time(state: &State) -> Timestamp {
    let items = state.requests.iter().filter(|request| request.stage == Stage::InInbox);
    items.map(|item| item.updated + Duration::from_millis(1)).fold(state.now, Timestamp::max)
}
