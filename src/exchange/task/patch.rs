//! What a task changed in its own copy. Applying that is a request of its own, which stays here.

use drawbridge_checkpoint::{Cleared, TaskPatch};
use drawbridge_model::{Patch, Problem, PublicKey, RequestId};

use crate::Exchange;
use crate::request::{Direction, Ending, Kind, Request, Stage};

const CARD_IS_GONE: &str = "The card was decided or replaced meanwhile. Look at the Inbox.";

impl Exchange {
    /// A task's patch and its asker, while the patch is still on disk.
    pub fn patch_of(&self, task: RequestId) -> Result<(TaskPatch, PublicKey), Problem> {
        let request = self.find(task)?.ok_or(Problem::UnknownRequest)?;
        self.kept_patch(&request).map(|patch| (patch, request.peer)).ok_or(Problem::NoPatch)
    }

    /// The patch on a card that is still waiting.
    pub fn waiting_patch(&self, id: RequestId) -> Result<TaskPatch, Problem> {
        let request = self.requests.get(id).filter(|request| request.stage == Stage::Held);
        let patch = request.and_then(|request| request.patch.as_deref());
        patch.cloned().ok_or_else(|| Problem::NotIncluded(CARD_IS_GONE.to_owned()))
    }

    /// The new card has another digest, so a touch for the earlier one approves nothing.
    pub fn replace_patch(
        &mut self,
        id: RequestId,
        earlier: &Patch,
        patch: Patch,
    ) -> Result<(), Problem> {
        let waiting = self.waiting_patch(id)?;
        if waiting.patch.revision != earlier.revision {
            return Err(Problem::NotIncluded(CARD_IS_GONE.to_owned()));
        }
        self.transact(|this| {
            this.raise_patch(id, TaskPatch { patch, ..waiting });
            Ok(())
        })
    }

    pub(crate) fn kept_patch(&self, request: &Request) -> Option<TaskPatch> {
        let patch = request.patch.as_deref().or_else(|| request.task.as_ref()?.patch.as_ref())?;
        self.errands.has_folder(patch.task).then(|| patch.clone())
    }

    pub(super) fn propose_patch(&mut self, patch: TaskPatch) {
        let task = self.requests.get(patch.task).cloned();
        let Some(task) = task.filter(|task| self.checkpoint.peer(task.peer).is_some()) else {
            return;
        };
        let id = RequestId::random();
        self.open_request(id, (Kind::Patch, Direction::Incoming), task.peer, task.question);
        self.amend(id, |request| request.about = Some(task.id));
        self.raise_patch(id, patch);
    }

    pub(crate) fn begin_applying(&mut self, id: RequestId, leave: Cleared<TaskPatch>) {
        self.errands.leave_to_apply.insert(id, leave);
        self.advance(id, Stage::Applying);
    }

    /// After a conflict the person can put their folder right, and try again.
    pub(crate) fn take_applied(&mut self, id: RequestId, applied: Result<(), String>) {
        let waiting = self.requests.get(id).and_then(|request| request.patch.clone());
        let Some(mut patch) = waiting else { return };
        patch.patch.apply_failure = applied.clone().err();
        match applied {
            Ok(()) => {
                self.amend(id, |request| request.patch = Some(patch));
                self.end(id, Ending::Done);
            }
            Err(cause) => {
                self.warn_about(id, format!("The patch was not applied. {cause}"));
                self.raise_patch(id, *patch);
            }
        }
    }

    fn raise_patch(&mut self, id: RequestId, patch: TaskPatch) {
        let Some(peer) = self.requests.get(id).map(|request| request.peer) else { return };
        self.amend(id, |request| {
            (request.flags, request.patch) = (patch.flags(), Some(patch.clone().into()));
        });
        self.checkpoint.propose_patch(id, peer, patch, self.now);
        self.advance(id, Stage::Held);
    }
}
