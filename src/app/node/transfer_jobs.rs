//! Carries out the exchange's file jobs, away from the exchange's thread and from the sockets.

use std::panic::AssertUnwindSafe;

use drawbridge_exchange::requests::files::{FilesToPrepare, TransferJob, TransferJobResult};
use drawbridge_files::{
    FolderChoices, ListingQuery, ManifestDownload, Preparation, Workspace, list,
};
use drawbridge_model::{RequestId, SizeLimit, Text, TransferFault};
use drawbridge_platform::Home;
use drawbridge_screen::transfer::HarmlessFindings;
use futures_util::FutureExt;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::Node;
use super::blocking::blocking;
use super::engine::{BackgroundJob, BackgroundJobs};
use super::transfer_dialer::{TransferDialer, TransferError};

impl Node {
    pub(super) async fn run_background_jobs(self, mut background_jobs: BackgroundJobs) {
        while let Some(job) = background_jobs.recv().await {
            let node = self.clone();
            match job {
                BackgroundJob::DiscardWorkspace(id) => {
                    drop(spawn_blocking(move || node.workspace(id).discard()))
                }
                BackgroundJob::Mail(round) => drop(tokio::spawn(node.run_mail_round(round))),
                BackgroundJob::AgentJob { id, conversation, job, stop } => {
                    self.0.shutdown.1.spawn(node.run_agent_job(id, conversation, job, stop));
                }
                BackgroundJob::TransferJob { id, request, job, stop } => {
                    drop(tokio::spawn(async move {
                        // Even after a panic the exchange must be told that the job has ended, or
                        // the request would never end.
                        let working = AssertUnwindSafe(node.run_transfer_job(request, job, stop))
                            .catch_unwind();
                        let finished = working
                            .await
                            .unwrap_or(TransferJobResult::Failed(TransferFault::Unreadable));
                        node.on_engine(move |engine| engine.finish_transfer_job(id, finished))
                            .await
                            .ok();
                    }))
                }
            }
        }
    }

    /// The folder for a transfer's working files.
    pub(super) fn workspace(&self, id: RequestId) -> Workspace {
        Workspace::of(&self.0.home, id)
    }

    /// Runs a job. Even if the job is stopped, this returns only when nothing writes to its
    /// workspace any more.
    async fn run_transfer_job(
        &self,
        id: RequestId,
        job: TransferJob,
        stop: CancellationToken,
    ) -> TransferJobResult {
        self.refresh_known_secrets().await;
        let (home, workspace) = (self.0.home.clone(), self.workspace(id));
        let fetched = match job {
            TransferJob::List { folders, path, pattern, offset } => {
                return blocking(move || {
                    let [path, pattern] =
                        [&path, &pattern].map(|text| text.as_ref().map(Text::as_str));
                    let query = ListingQuery { path, pattern, offset, include_ignored: false };
                    let (listing, flags) = list(&folders, &query);
                    TransferJobResult::Listed(listing, flags, folders)
                })
                .await;
            }
            TransferJob::Prepare { files, choices, limit, harmless } => {
                return blocking(move || {
                    prepare(&home, id, files, choices, limit, &harmless, &stop)
                })
                .await;
            }
            TransferJob::FetchManifest { peer, offered, was_asked_for } => {
                let new_manifest =
                    move || ManifestDownload::for_card(&workspace, offered, was_asked_for);
                let mut dialer = TransferDialer::new(self.clone(), peer, id, stop);
                dialer.fetch_manifest(new_manifest).await.map(TransferJobResult::ManifestFetched)
            }
            TransferJob::FetchContent(cleared) => self.fetch(cleared, stop).await,
        };
        fetched.unwrap_or_else(TransferError::into_job_result)
    }
}

fn prepare(
    home: &Home,
    id: RequestId,
    files: FilesToPrepare,
    choices: FolderChoices,
    limit: SizeLimit,
    harmless: &[(String, HarmlessFindings)],
    stop: &CancellationToken,
) -> TransferJobResult {
    let source = match files {
        FilesToPrepare::Chosen(source) => Some(source),
        FilesToPrepare::Asked(folders, path) => folders.locate(path.as_str()),
    };
    let Some(source) = source else { return TransferJobResult::NotFound };
    let secret_paths = &drawbridge_files::secret_paths(home);
    let preparation = Preparation {
        source,
        choices,
        limit,
        secret_paths,
        harmless,
        is_cancelled: &|| stop.is_cancelled(),
    };
    preparation
        .run(&Workspace::of(home, id))
        .map_or_else(TransferJobResult::Unsendable, TransferJobResult::Prepared)
}
