//! Applying what a task changed in its own copy of the folder. This is a request of its own, which
//! the person on the worker's computer decides. The peer has no part in it.

use drawbridge_checkpoint::{Card, Subject, TaskPatch};
use drawbridge_model::wire::MessageKind;
use drawbridge_model::{Patch, Problem, PublicKey, RequestId, Text};
use serde::{Deserialize, Serialize};

use crate::requests::kind::{RequestKind, Transitions};
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;
use crate::requests::{Body, BodyRecord, Direction, Kind, KindStage, archive, lifecycle, task};
use crate::views::card::CardDetails;
use crate::views::history::HistoryDetails;
use crate::{State, Transaction, notices};

const CARD_IS_GONE: &str = "The card was decided or replaced meanwhile. Look at the Inbox.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PatchStage {
    Applying,
}

pub(crate) const APPLYING: Stage = Stage::OfKind(KindStage::Patch(PatchStage::Applying));

#[derive(Clone)]
pub(crate) struct PatchRequest {
    task: Option<RequestId>,
    task_text: Option<Text>,
    patch: Option<TaskPatch>,
}

/// The patch of a task, or of a patch request, and the task's asker. It must still be on disk.
pub fn find(state: &State, id: RequestId) -> Result<(TaskPatch, PublicKey), Problem> {
    let request = archive::require(state, id)?;
    let own = request.body_as::<PatchRequest>().and_then(|body| body.patch.as_ref());
    let patch = if_on_disk(state, own.or_else(|| task::patch_of(&request)));
    Ok((patch.ok_or(Problem::NoPatch)?, request.peer))
}

/// The patch on a card that is still waiting.
pub fn waiting(state: &State, id: RequestId) -> Result<TaskPatch, Problem> {
    let request = state.requests.get(id).filter(|request| request.stage == Stage::AwaitingApproval);
    request.and_then(patch_in).ok_or_else(|| Problem::NotIncluded(CARD_IS_GONE.to_owned()))
}

/// Replaces the patch on a card that still shows `earlier`. The new card has another digest, so a
/// touch for the earlier one approves nothing.
pub fn replace(
    tx: &mut Transaction,
    id: RequestId,
    earlier: &Patch,
    patch: Patch,
) -> Result<(), Problem> {
    let on_card = waiting(tx, id)?;
    if on_card.patch.revision != earlier.revision {
        return Err(Problem::NotIncluded(CARD_IS_GONE.to_owned()));
    }
    raise_card(tx, id, TaskPatch { patch, ..on_card });
    Ok(())
}

pub(crate) fn if_on_disk(state: &State, patch: Option<&TaskPatch>) -> Option<TaskPatch> {
    patch.filter(|patch| state.conversations.has_folder(patch.conversation())).cloned()
}

/// Asks the person whether to apply a task's patch.
pub(crate) fn propose(tx: &mut Transaction, patch: TaskPatch) {
    let Some(task) = tx.requests.get(patch.task).cloned() else { return };
    let body =
        PatchRequest { task: Some(task.id), task_text: task.body().text().cloned(), patch: None };
    create(tx, &task, body, patch);
}

/// Raises a new card for the patch that the person has discarded. Applying it still needs a touch.
pub fn undo_discard(tx: &mut Transaction, id: RequestId) -> Result<(), Problem> {
    let discarded = archive::require(tx, id)?;
    let body = discarded.body_as::<PatchRequest>();
    let body = body.filter(|_| discarded.ending() == Some(Ending::DeniedHere));
    let body = body.ok_or(Problem::NotRestored)?;
    let patch = if_on_disk(tx, body.patch.as_ref()).ok_or(Problem::NotRestored)?;
    if !task::undo_discard(tx, patch.conversation(), patch.task) {
        return Err(Problem::NotRestored);
    }
    create(tx, &discarded, body.clone(), patch);
    Ok(())
}

/// Makes a patch request and raises its card. `earlier` is a request with the same asker, which may
/// have been unpaired since.
fn create(tx: &mut Transaction, earlier: &Request, body: PatchRequest, patch: TaskPatch) {
    let id = RequestId::random();
    lifecycle::create(tx, id, Direction::Incoming, earlier.peer, Body::Patch(body.into()));
    if tx.checkpoint.peer(earlier.peer).is_none() {
        lifecycle::update(tx, id, |request| request.peer_name = earlier.peer_name.clone());
    }
    raise_card(tx, id, patch);
}

/// Withdraws the waiting patches of a task's thread. A follow-up's patch has all the changes of its
/// thread, so it replaces them.
pub(crate) fn withdraw_earlier(tx: &mut Transaction, task: RequestId) {
    let Some(first) = tx.requests.get(task).and_then(|task| task.body().borrowed_folder()) else {
        return;
    };
    for id in tx.requests.keys_where(|request| {
        request.kind() == Kind::Patch
            && request.stage == Stage::AwaitingApproval
            && request.body().borrowed_folder() == Some(first)
    }) {
        lifecycle::end(tx, id, Ending::CancelledHere);
    }
}

pub(crate) fn begin_applying(tx: &mut Transaction, id: RequestId, branch: Option<String>) {
    lifecycle::update_body(tx, id, |body: &mut PatchRequest| {
        body.patch.iter_mut().for_each(|patch| patch.branch = branch.clone())
    });
    lifecycle::advance(tx, id, APPLYING);
}

/// Ends the request if its patch was applied. After a failure the card comes back, so that the
/// person can fix their folder and try again.
pub(crate) fn finish_applying(tx: &mut Transaction, id: RequestId, result: Result<(), String>) {
    let Some(mut patch) = tx.requests.get(id).and_then(patch_in) else { return };
    patch.patch.apply_failure = result.clone().err();
    match result {
        Ok(()) => {
            lifecycle::update_body(tx, id, |body: &mut PatchRequest| body.patch = Some(patch));
            lifecycle::end(tx, id, Ending::Done);
        }
        Err(cause) => {
            notices::warn_about(tx, id, format!("The patch was not applied. {cause}"));
            raise_card(tx, id, TaskPatch { branch: None, ..patch });
        }
    }
}

/// Marks the task's folder for removal if the person has discarded its patch, to free disk space.
fn clean_up(tx: &mut Transaction, id: RequestId) {
    let discarded =
        tx.requests.get(id).filter(|request| request.ending() == Some(Ending::DeniedHere));
    if let Some(patch) = discarded.and_then(patch_in) {
        task::discard(tx, patch.conversation(), patch.task);
    }
}

fn patch_in(request: &Request) -> Option<TaskPatch> {
    request.body_as::<PatchRequest>()?.patch.clone()
}

fn raise_card(tx: &mut Transaction, id: RequestId, patch: TaskPatch) {
    let Some(peer) = tx.requests.get(id).map(|request| request.peer) else { return };
    lifecycle::update(tx, id, |request| request.flags = patch.flags());
    lifecycle::update_body(tx, id, |body: &mut PatchRequest| body.patch = Some(patch.clone()));
    tx.checkpoint.propose_patch(id, peer, patch, tx.now);
    lifecycle::advance(tx, id, Stage::AwaitingApproval);
}

impl From<BodyRecord> for PatchRequest {
    fn from(record: BodyRecord) -> Self {
        Self {
            task: record.about,
            task_text: record.question,
            patch: record.patch.map(|patch| *patch),
        }
    }
}

impl RequestKind for PatchRequest {
    fn kind(&self) -> Kind {
        Kind::Patch
    }

    fn opening_message(&self) -> Option<MessageKind> {
        None
    }

    fn to_record(&self) -> BodyRecord {
        BodyRecord {
            question: self.task_text.clone(),
            about: self.task,
            patch: self.patch.clone().map(Box::new),
            ..BodyRecord::default()
        }
    }

    fn text(&self) -> Option<&Text> {
        self.task_text.as_ref()
    }

    fn related_task(&self) -> Option<RequestId> {
        self.task
    }

    fn borrowed_folder(&self) -> Option<RequestId> {
        self.patch.as_ref().map(TaskPatch::conversation)
    }

    fn transitions(&self) -> Transitions {
        Transitions { clean_up, ..Transitions::DEFAULT }
    }

    fn ending_when_denied(&self, request: &Request) -> Result<Ending, Problem> {
        if request.stage == APPLYING { Err(Problem::CardChanged) } else { Ok(Ending::DeniedHere) }
    }

    fn announces_end(&self, _: &Request) -> bool {
        true
    }

    fn sentence(&self, request: &Request, _: Situation) -> Option<String> {
        let peer = &request.peer_name;
        Some(match request.stage {
            Stage::AwaitingApproval => {
                format!("The changes from {peer}'s task are waiting on the approval page.")
            }
            APPLYING => format!("Applying the changes from {peer}'s task."),
            Stage::Ended(Ending::Done)
                if self.patch.as_ref().is_some_and(|patch| patch.branch.is_some()) =>
            {
                format!("Committed the changes from {peer}'s task to a new branch.")
            }
            Stage::Ended(Ending::Done) => format!("Applied the changes from {peer}'s task."),
            Stage::Ended(Ending::CancelledHere) => {
                format!("A follow-up from {peer} has replaced these changes.")
            }
            Stage::Ended(Ending::DeniedHere) => "Discarded. Your folder is unchanged.".to_owned(),
            _ => return None,
        })
    }

    fn show_on_card(&self, _: &Request, _: &State, card: &Card, view: &mut CardDetails) {
        if let Subject::Patch(patch) = &card.subject {
            view.patch = Some((**patch).clone());
            view.question = self.task_text.clone();
        }
    }

    fn show_in_history(&self, _: &Request, state: &State, view: &mut HistoryDetails) {
        view.patch = if_on_disk(state, self.patch.as_ref());
    }
}
