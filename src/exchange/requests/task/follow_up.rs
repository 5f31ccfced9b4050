//! A task that continues an earlier one. All the tasks of a thread share the first one's folder, which
//! has the copy of the project and the agent's conversation.

use drawbridge_model::limits::{DISCARDED_KEPT, TASK_KEPT};
use drawbridge_model::{RequestId, Timestamp};

use super::{Remark, RemarkKind, Task, task_in, update_task};
use crate::requests::request::Request;
use crate::requests::{Direction, archive};
use crate::runs::RunPermissions;
use crate::{State, Transaction};

/// Makes the new task `id` continue from the latest task in the thread of `earlier`. Returns
/// whether that is allowed.
pub(crate) fn continue_from(tx: &mut Transaction, id: RequestId, earlier: &Request) -> bool {
    let Some(task) = task_in(earlier, Direction::Incoming) else { return false };
    // The person's own agent keeps no folder here, and is told what was said before.
    if task.location.is_none() {
        return true;
    }
    let first = task.conversation(earlier.id);
    let is_in_use = |other: &Request| {
        other.id != earlier.id
            && other.is_open()
            && other.body_as::<Task>().is_some_and(|task| task.first_task == Some(first))
    };
    let latest = latest_in(tx, first)
        .filter(|latest| may_continue(tx, latest) && !tx.requests.iter().any(is_in_use));
    let Some(latest) = latest else { return false };
    let Some(Task { location, session, began, .. }) = latest.body_as::<Task>().cloned() else {
        return false;
    };
    update_task(tx, id, |task| {
        task.first_task = Some(first);
        task.began = began.or(latest.runs.first().map(|run| run.started));
        task.location = location;
        task.session = session;
    });
    true
}

/// Records that the follow-up `id` has been approved. The thread's folder is now kept for as long
/// as this follow-up needs it.
pub(super) fn become_latest(tx: &mut Transaction, id: RequestId) {
    if let Some(first) =
        tx.requests.get(id).and_then(|request| request.body_as::<Task>()?.first_task)
    {
        update_first(tx, first, |task| {
            task.latest_follow_up = Some(id);
            task.is_discarded = false;
        });
    }
}

/// Records that the person has discarded the patch of the task `id`. Unless a follow-up has built
/// on that task, the thread's folder is removed once it is too late to undo the discarding.
pub(crate) fn discard(tx: &mut Transaction, first: RequestId, id: RequestId) {
    let now = tx.now;
    update_first(tx, first, |task| {
        task.is_discarded = task.latest_follow_up.unwrap_or(first) == id;
        task.discarded_at = Some(now);
    });
    tx.conversations.review_all();
}

/// Keeps the thread's folder after all, if the thread was discarded at the task `id` and recently
/// enough. Returns whether it was.
pub(crate) fn undo_discard(tx: &mut Transaction, first: RequestId, id: RequestId) -> bool {
    let Ok(Some(request)) = archive::find(tx, first) else { return false };
    let is_discarded_there =
        |task: &Task| task.is_discarded && task.latest_follow_up.unwrap_or(first) == id;
    let can_undo = request.body_as().is_some_and(is_discarded_there)
        && folder_kept_until(tx, &request).is_some_and(|end| tx.now < end);
    if can_undo {
        update_first(tx, first, |task| task.is_discarded = false);
    }
    can_undo
}

/// Until when a finished thread's folder is kept. `None` if it is not needed any more.
pub(crate) fn folder_kept_until(state: &State, first: &Request) -> Option<Timestamp> {
    let task = first.body_as::<Task>()?;
    if task.is_discarded {
        return Some(task.discarded_at? + DISCARDED_KEPT);
    }
    let latest = latest_in(state, first.id);
    Some(latest.as_ref().unwrap_or(first).updated + TASK_KEPT)
}

/// Whether a question or a follow-up may reuse this task's conversation and folder. They contain
/// more than is shared with the peer, so the task's approval must still be valid, and the person
/// must have withheld none of the task's messages from the peer.
pub(crate) fn may_continue(state: &State, request: &Request) -> bool {
    let Some(task) = task_in(request, Direction::Incoming) else { return false };
    let is_known_to_peer = |remark: &Remark| remark.sent || remark.kind == RemarkKind::Reply;
    task.location
        .as_ref()
        .is_some_and(|location| RunPermissions::for_task(state, request.peer, location).is_some())
        && state.conversations.has_folder(task.conversation(request.id))
        && !request.was_stopped()
        && (request.is_open() || state.now < request.updated + TASK_KEPT)
        && !request.runs.is_empty()
        && !was_access_narrowed(state, request)
        && task.thread.iter().all(is_known_to_peer)
        && !request.secrets_removed
}

/// Whether the person has narrowed the peer's access since the thread's first run. If so, the
/// conversation may contain something that the peer may no longer see. Unpairing counts too.
pub(crate) fn was_access_narrowed(state: &State, request: &Request) -> bool {
    let Some(peer) = state.checkpoint.peer(request.peer) else { return true };
    let began = request.body_as::<Task>().and_then(|task| task.began);
    began
        .or(request.runs.first().map(|run| run.started))
        .is_some_and(|began| peer.narrowed_at >= Some(began) || peer.paired_at > began)
}

/// The newest approved task of the thread that began with `first`, unless the thread was discarded.
pub(crate) fn latest_in(state: &State, first: RequestId) -> Option<Request> {
    let first = archive::find(state, first).ok()??;
    match first.body_as::<Task>().filter(|task| !task.is_discarded)?.latest_follow_up {
        Some(latest) => archive::find(state, latest).ok()?,
        None => Some(first),
    }
}

fn update_first(tx: &mut Transaction, first: RequestId, change: impl FnOnce(&mut Task)) {
    archive::update(tx, first, |request| _ = request.body_as_mut().map(change));
}
