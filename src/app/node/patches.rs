//! A task's patch, as the page shows and sends it.

use std::path::PathBuf;

use drawbridge_api::page::PatchReply;
use drawbridge_checkpoint::TaskPatch;
use drawbridge_exchange::requests::{files, patch};
use drawbridge_files::SharedFolders;
use drawbridge_model::{FileSource, Problem, PublicKey, RequestId, patch_file_name};
use drawbridge_runner::worktree;

use super::blocking::blocking;
use super::woken_gate::WokenGate;
use super::{Node, patch_review};

/// `read_patch` and `send_patch` take a task's id, which names the patch in its receipt, or a
/// patch's own id, which names the patch on its card.
impl Node {
    pub async fn read_patch(&self, id: RequestId) -> Result<PatchReply, Problem> {
        let (file, TaskPatch { patch, .. }, _) = self.patch_file(id).await?;
        blocking(move || {
            let diff = worktree::read_patch(&file, &patch.sha256).map_err(|_| Problem::NoPatch)?;
            Ok(PatchReply { diff, review: patch_review::read(&file) })
        })
        .await
    }

    /// Offers the patch to the asker. This only raises a card.
    pub async fn send_patch(&self, id: RequestId) -> Result<(), Problem> {
        let (file, patch, asker) = self.patch_file(id).await?;
        let task = patch.task;
        let source = blocking(move || SharedFolders::default().locate_own(&file.to_string_lossy()));
        let source = source.await.map_err(|_| Problem::NoPatch)?;
        let source = FileSource { name: patch_file_name(task), ..source };
        let remark = match patch.patch.revision {
            Some(_) => {
                " Ignored files were added after the receipt was signed, so its hash is not the receipt's."
            }
            None => "",
        };
        let note = format!("The changes from task {task}, for git apply.{remark}").try_into()?;
        self.transact(move |tx| files::offer_from_person(tx, asker, &patch, source, note).map(drop))
            .await
    }

    /// Adds an ignored file to a waiting patch. This only replaces the patch's card with one for
    /// the larger patch.
    pub async fn include_in_patch(&self, id: RequestId, ignored: String) -> Result<(), Problem> {
        let waiting =
            self.read(move |state| Ok((patch::waiting(state, id)?, WokenGate::of(state))));
        let (on_card, settings) = waiting.await?;
        let conversation = on_card.conversation();
        let TaskPatch { folder, patch, .. } = on_card;
        let (worktree, home) =
            (self.conversation(conversation).worktree(&folder, true), self.0.real_home.clone());
        let earlier = patch.clone();
        let changes = blocking(move || {
            // Linters read their configuration from the copy.
            worktree.with_files(|| {
                let changes = worktree.include(&earlier, &ignored)?;
                patch_review::review(&worktree, changes, settings, home.path())
            })
        });
        let changes = changes.await.map_err(|error| Problem::NotIncluded(format!("{error:#}")))?;
        let cause = changes.no_patch.unwrap_or_default();
        let revised = changes.patch.ok_or(Problem::NotIncluded(cause))?;
        self.transact(move |tx| patch::replace(tx, id, &patch, revised)).await
    }

    async fn patch_file(&self, id: RequestId) -> Result<(PathBuf, TaskPatch, PublicKey), Problem> {
        let (patch, asker) = self.read(move |state| patch::find(state, id)).await?;
        let file = self
            .conversation(patch.conversation())
            .worktree(&patch.folder, true)
            .file_of(&patch.patch);
        Ok((file, patch, asker))
    }
}
