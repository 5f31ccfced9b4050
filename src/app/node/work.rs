//! Carries out the exchange's orders about files, away from its thread and from the sockets.

use std::panic::AssertUnwindSafe;

use drawbridge_exchange::{Finished, Target, Work};
use drawbridge_files as files;
use drawbridge_files::{FolderChoices, ListingQuery, ManifestDownload, Preparation, Workspace};
use drawbridge_model::{RequestId, SizeLimit, Text, TransferFault};
use drawbridge_platform::Home;
use futures_util::FutureExt;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::Node;
use super::caller::{Caller, TransferError};
use super::engine::{BackgroundJob, Chores};

impl Node {
    pub(super) async fn run_chores(self, mut chores: Chores) {
        while let Some(chore) = chores.recv().await {
            let node = self.clone();
            match chore {
                BackgroundJob::Discard(id) => {
                    drop(spawn_blocking(move || node.workspace(id).discard()))
                }
                BackgroundJob::Errand { id, conversation, errand, stop } => {
                    self.0.upkeep.1.spawn(node.run_errand((id, conversation), errand, stop));
                }
                BackgroundJob::Work { id, request, work, stop } => drop(tokio::spawn(async move {
                    // Even after a panic the exchange must hear, or the request would never end.
                    let working = AssertUnwindSafe(node.work(request, work, stop)).catch_unwind();
                    let finished =
                        working.await.unwrap_or(Finished::Failed(TransferFault::Unreadable));
                    node.on_engine(move |engine| engine.finish_work(id, finished)).await.ok();
                })),
            }
        }
    }

    pub(super) fn workspace(&self, id: RequestId) -> Workspace {
        Workspace::of(&self.0.home, id)
    }

    /// Returns only when nothing writes to the workspace any more, even if it is stopped.
    async fn work(&self, id: RequestId, work: Work, stop: CancellationToken) -> Finished {
        let (home, workspace) = (self.0.home.clone(), self.workspace(id));
        let fetched = match work {
            Work::List { shares, path, pattern, offset } => {
                return blocking(move || {
                    let [path, pattern] = [&path, &pattern].map(|it| it.as_ref().map(Text::as_str));
                    let query = ListingQuery { path, pattern, offset, include_ignored: false };
                    let (listing, flags) = files::list(&shares, &query);
                    Finished::Listed(listing, flags, shares)
                })
                .await;
            }
            Work::Prepare { target, choices, limit } => {
                return blocking(move || prepare(&home, id, target, choices, limit, &stop)).await;
            }
            Work::Survey { peer, offered, asked } => {
                let survey = move || ManifestDownload::to_judge(&workspace, offered, asked);
                let mut caller = Caller::new(self.clone(), peer, id, stop);
                caller.fetch_names(survey).await.map(Finished::Surveyed)
            }
            Work::Fetch(cleared) => self.fetch(cleared, stop).await,
        };
        fetched.unwrap_or_else(TransferError::into_finished)
    }
}

/// Runs what reads or writes the disk.
pub(super) async fn blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    joined(spawn_blocking(job)).await
}

pub(super) async fn joined<T>(job: tokio::task::JoinHandle<T>) -> T {
    match job.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn prepare(
    home: &Home,
    id: RequestId,
    target: Target,
    choices: FolderChoices,
    limit: SizeLimit,
    stop: &CancellationToken,
) -> Finished {
    let source = match target {
        Target::Chosen(source) => Some(source),
        Target::Asked(shares, path) => shares.locate(path.as_str()),
    };
    let Some(source) = source else { return Finished::NotFound };
    let secret_paths = &drawbridge_files::secret_paths(home);
    let preparation =
        Preparation { source, choices, limit, secret_paths, is_cancelled: &|| stop.is_cancelled() };
    preparation.run(&Workspace::of(home, id)).map_or_else(Finished::Unsendable, Finished::Prepared)
}
