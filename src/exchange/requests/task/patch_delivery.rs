//! Getting a task's patch to its asker. It goes as an offer of its own once the result has arrived, so a
//! flagged patch delays nothing else.

use drawbridge_checkpoint::{StoredClearance, ToAgent, ToPeer};
use drawbridge_model::wire::Message;
use drawbridge_model::{PublicKey, RequestId};

use super::{Task, task_in, update_task};
use crate::requests::request::Request;
use crate::requests::stage::Ending;
use crate::requests::{Direction, archive, files, lifecycle};
use crate::{State, Transaction};

/// How long after the result a call waits for the offer, which a flag may have kept back.
const OFFER_WAIT_TIME: std::time::Duration = std::time::Duration::from_secs(5);

/// Offers the patch to the asker, if the task's approval covers that. The worker calls this once
/// the result is with the asker or in its mailbox. Only the first call has any effect.
pub(crate) fn offer_patch_if_approved(tx: &mut Transaction, id: RequestId) {
    let Some(request) = tx.requests.get(id) else { return };
    let Some(task) = task_in(request, Direction::Incoming).filter(|task| task.sends_patch()) else {
        return;
    };
    if let Some(source) = task.patch_source.clone() {
        let (peer, conversation) = (request.peer, task.conversation(id));
        update_task(tx, id, |task| task.patch_source = None);
        files::offer_patch(tx, peer, id, conversation, source);
    }
}

/// Cancels the offer of a stopped task's patch, so that a result that is withdrawn from a mailbox
/// takes its patch with it.
pub(super) fn withdraw_if_stopped(tx: &mut Transaction, id: RequestId) {
    if tx.requests.get(id).is_some_and(Request::was_stopped) {
        for offer in tx.requests.keys_where(|offer| files::is_patch_to_send(offer, id)) {
            lifecycle::end(tx, offer, Ending::CancelledHere);
        }
    }
}

/// Gives the offer of a task's patch the task's approval, and the flags on the patch itself.
pub(crate) fn cover_outgoing_patch(state: &State, id: RequestId, offer: ToPeer) -> ToPeer {
    let request = archive::find(state, id).ok().flatten();
    let task = request.as_ref().and_then(|request| task_in(request, Direction::Incoming));
    let Some(task @ Task { receipt: Some(receipt), patch: Some(patch), .. }) = task else {
        return offer;
    };
    offer.as_task_patch(task.approval(), receipt).with_flags(patch.flags())
}

/// On the asker's computer: the cleared result that names what this peer offers as its patch.
pub(crate) fn result_announcing_patch(
    state: &State,
    peer: PublicKey,
    offer: &Message,
) -> Option<StoredClearance<ToAgent>> {
    task_with_patch(state, peer, offer)?
        .for_agent
        .filter(|result| matches!(result.item().message(), Message::TaskResult { .. }))
}

/// Records where the patch was saved. Returns whether the agent will hear of that with the task's result.
pub(crate) fn note_patch_saved(
    tx: &mut Transaction,
    peer: PublicKey,
    offer: &Message,
    path: String,
) -> bool {
    let Some(request) = task_with_patch(tx, peer, offer) else { return false };
    archive::update(tx, request.id, |request| {
        request
            .body_as_mut::<Task>()
            .into_iter()
            .for_each(|task| task.received_patch = Some(path.clone()));
    });
    request.unread
}

/// Whether the asker should get the patch within moments, with nobody's help.
pub(super) fn is_about_to_arrive(state: &State, request: &Request, task: &Task) -> bool {
    is_announced(request)
        && task.received_patch.is_none()
        && (state.now.is_within(OFFER_WAIT_TIME, request.updated)
            || files::is_fetching_part_of(state, request.id))
}

/// Whether the worker has said that it sends the patch by itself.
pub(super) fn is_announced(request: &Request) -> bool {
    let result = request.for_agent.as_ref().map(|result| result.item().message());
    matches!(result, Some(Message::TaskResult { patch_follows: true, .. }))
}

fn task_with_patch(state: &State, peer: PublicKey, offer: &Message) -> Option<Request> {
    let &Message::Offer { part_of: Some(id), .. } = offer else { return None };
    let request = archive::find(state, id).ok()?.filter(|request| request.peer == peer)?;
    let receipt = task_in(&request, Direction::Outgoing)?.receipt.as_ref()?;
    offer.is_patch_of(receipt).then_some(request)
}
