//! A task's patch, as the page shows and sends it.

use std::path::PathBuf;

use super::work::blocking;
use super::{Node, patch_review};
use crate::files::Shares;
use crate::gate::Review;
use crate::model::{Digest, Problem, PublicKey, RequestId};
use crate::workplace;

impl Node {
    pub async fn diff(&self, task: RequestId) -> Result<(String, Option<Review>), Problem> {
        let (file, sha256, _) = self.patch_file(task).await?;
        blocking(move || {
            let diff = workplace::read_patch(&file, &sha256).map_err(|_| Problem::NoPatch)?;
            Ok((diff, patch_review::read(&file)))
        })
        .await
    }

    /// Only raises a card.
    pub async fn send_patch(&self, task: RequestId) -> Result<(), Problem> {
        let (file, _, asker) = self.patch_file(task).await?;
        let source = blocking(move || Shares::default().locate_own(&file.to_string_lossy()));
        let source = source.await.map_err(|_| Problem::NoPatch)?;
        let note = format!("The changes from task {task}, for git apply.").try_into()?;
        self.run(move |exchange| exchange.offer_picked(asker, source, note).map(drop)).await
    }

    async fn patch_file(&self, task: RequestId) -> Result<(PathBuf, Digest, PublicKey), Problem> {
        let (patch, asker) = self.run(move |exchange| exchange.patch_of(task)).await?;
        let file = self.conversation(patch.task).workplace(&patch.folder, true).patch_file();
        Ok((file, patch.patch.sha256, asker))
    }
}
