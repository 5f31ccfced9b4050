//! A task's patch, as the page shows and sends it.

use std::path::PathBuf;

use drawbridge_checkpoint::TaskPatch;
use drawbridge_files::SharedFolders;
use drawbridge_gate::Review;
use drawbridge_model::{Problem, PublicKey, RequestId};
use drawbridge_runner::worktree;

use super::work::blocking;
use super::{Node, patch_review};

/// A task's id names the patch in its receipt, and a patch's own id names the one on its card.
impl Node {
    pub async fn diff(&self, id: RequestId) -> Result<(String, Option<Review>), Problem> {
        let (file, TaskPatch { patch, .. }, _) = self.patch_file(id).await?;
        blocking(move || {
            let diff = worktree::read_patch(&file, &patch.sha256).map_err(|_| Problem::NoPatch)?;
            Ok((diff, patch_review::read(&file)))
        })
        .await
    }

    /// Only raises a card.
    pub async fn send_patch(&self, id: RequestId) -> Result<(), Problem> {
        let (file, TaskPatch { task, patch, .. }, asker) = self.patch_file(id).await?;
        let source = blocking(move || SharedFolders::default().locate_own(&file.to_string_lossy()));
        let source = source.await.map_err(|_| Problem::NoPatch)?;
        let remark = match patch.revision {
            Some(_) => {
                " Ignored files were added after the receipt was signed, so its hash is not the receipt's."
            }
            None => "",
        };
        let note = format!("The changes from task {task}, for git apply.{remark}").try_into()?;
        self.run(move |exchange| exchange.offer_picked(asker, source, note).map(drop)).await
    }

    /// Only replaces the patch's card with one for the larger patch.
    pub async fn include_in_patch(&self, id: RequestId, ignored: String) -> Result<(), Problem> {
        let waiting = self.run(move |exchange| Ok((exchange.waiting_patch(id)?, exchange.gate())));
        let (TaskPatch { task, folder, patch }, settings) = waiting.await?;
        let (place, home) =
            (self.conversation(task).workplace(&folder, true), self.0.real_home.clone());
        let earlier = patch.clone();
        let changes = blocking(move || {
            patch_review::review(&place, place.include(&earlier, &ignored)?, settings, home.path())
        });
        let changes = changes.await.map_err(|error| Problem::NotIncluded(format!("{error:#}")))?;
        let cause = changes.no_patch.unwrap_or_default();
        let revised = changes.patch.ok_or(Problem::NotIncluded(cause))?;
        self.run(move |exchange| exchange.replace_patch(id, &patch, revised)).await
    }

    async fn patch_file(&self, id: RequestId) -> Result<(PathBuf, TaskPatch, PublicKey), Problem> {
        let (patch, asker) = self.run(move |exchange| exchange.patch_of(id)).await?;
        let file =
            self.conversation(patch.task).workplace(&patch.folder, true).file_of(&patch.patch);
        Ok((file, patch, asker))
    }
}
