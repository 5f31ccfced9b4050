//! What a task changed in its own copy. Applying that is a request of its own, which stays here.

use crate::checkpoint::{Cleared, TaskPatch};
use crate::exchange::Exchange;
use crate::exchange::request::{Direction, Ending, Kind, Request, Stage};
use crate::model::{Problem, PublicKey, RequestId};

impl Exchange {
    /// A task's patch and its asker, while the patch is still on disk.
    pub fn patch_of(&self, task: RequestId) -> Result<(TaskPatch, PublicKey), Problem> {
        let request = self.find(task)?.ok_or(Problem::UnknownRequest)?;
        self.kept_patch(&request).map(|patch| (patch, request.peer)).ok_or(Problem::NoPatch)
    }

    pub(in crate::exchange) fn kept_patch(&self, request: &Request) -> Option<TaskPatch> {
        let patch = request.patch.as_deref().or_else(|| request.task.as_ref()?.patch.as_ref())?;
        self.errands.has_folder(patch.task).then(|| patch.clone())
    }

    pub(super) fn propose_patch_of(&mut self, task: RequestId) {
        let Some(request) = self.requests.get(task).cloned() else { return };
        let patch = request.task.and_then(|task| task.patch);
        let Some(patch) = patch.filter(|_| self.checkpoint.peer(request.peer).is_some()) else {
            return;
        };
        let id = RequestId::random();
        self.open_request(id, (Kind::Patch, Direction::Incoming), request.peer, request.question);
        self.amend(id, |request| {
            (request.about, request.flags) = (Some(task), patch.flags());
            request.patch = Some(patch.into());
        });
        self.raise_patch(id);
    }

    pub(in crate::exchange) fn begin_applying(&mut self, id: RequestId, leave: Cleared<TaskPatch>) {
        self.errands.leave_to_apply.insert(id, leave);
        self.advance(id, Stage::Applying);
    }

    /// After a conflict the person can put their folder right, and try again.
    pub(in crate::exchange) fn take_applied(&mut self, id: RequestId, applied: Result<(), String>) {
        match applied {
            Ok(()) => self.end(id, Ending::Done),
            Err(cause) => {
                self.warn_about(id, format!("The patch was not applied. {cause}"));
                self.raise_patch(id);
            }
        }
    }

    fn raise_patch(&mut self, id: RequestId) {
        if let Some(Request { peer, patch: Some(patch), .. }) = self.requests.get(id) {
            self.checkpoint.propose_patch(id, *peer, (**patch).clone(), self.now);
            self.advance(id, Stage::Held);
        }
    }
}
