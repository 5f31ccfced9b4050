//! The node's work on files, played by the test with real files and no pipes.

use drawbridge_files as files;
use drawbridge_files::{
    ApprovedEntries, Assembly, ContentReader, ListingQuery, ManifestDownload, Preparation,
    Workspace,
};
use drawbridge_model::wire::Message;
use drawbridge_model::{ManifestEntry, RequestId, Text};

use super::world::*;
use crate::requests::files::{
    FilesToPrepare, TransferJob, TransferJobCommand, TransferJobId, TransferJobResult,
};

/// Ordered by an exchange, and not yet finished.
pub struct Job {
    pub request: RequestId,
    id: TransferJobId,
    work: TransferJob,
}

/// What a sender gives to the peer that comes for its files.
pub struct Served {
    entries: Vec<ManifestEntry>,
    content: Vec<u8>,
}

impl Job {
    /// Whether it needs the other computer to serve the names or the content.
    pub fn fetches(&self) -> bool {
        matches!(self.work, TransferJob::FetchManifest { .. } | TransferJob::FetchContent(_))
    }
}

impl World {
    /// Does all the work on files that Alice and Bob have, and all that follows from it.
    pub fn move_files(&mut self) {
        loop {
            self.settle();
            let jobs = [ALICE, BOB].map(|who| self[who].new_jobs());
            if jobs.iter().all(Vec::is_empty) {
                return;
            }
            for (who, jobs) in jobs.into_iter().enumerate() {
                for job in jobs {
                    let served = job.fetches().then(|| self[1 - who].serve(job.request).unwrap());
                    self[who].finish_job(job, served);
                }
            }
        }
    }
}

impl Computer {
    /// A job that is told to stop stays in the list, since its result may be on its way by then.
    pub fn new_jobs(&mut self) -> Vec<Job> {
        let mut jobs = Vec::new();
        for command in self.poll_transfer_jobs() {
            match command {
                TransferJobCommand::Start(id, request, work) => {
                    jobs.push(Job { request, id, work })
                }
                TransferJobCommand::Stop(_) => {}
                TransferJobCommand::DiscardWorkspace(request) => self.workspace(request).discard(),
            }
        }
        jobs
    }

    pub fn serve(&mut self, request: RequestId) -> Option<Served> {
        let peer = self.store.checkpoint.peers()[0].key;
        let (work, cleared) = self.begin_serving(peer, request)?;
        let (source, digest) = cleared.item().files_to_send().unwrap();
        let plan = || ApprovedEntries::open(&self.workspace(request), digest).unwrap();
        let entries = plan().next_entries().unwrap();
        let content =
            ContentReader::new(plan(), &source, 0).unwrap().next_piece(Vec::new()).unwrap();
        self.finish_transfer_job(work, TransferJobResult::Nothing);
        Some(Served { entries, content })
    }

    /// With nothing `served`, a job that fetches comes to nothing and is ordered again.
    pub fn finish_job(&mut self, Job { request, id, work }: Job, served: Option<Served>) {
        let workspace = self.workspace(request);
        let finished = match (work, served) {
            (TransferJob::List { folders, path, pattern, offset }, _) => {
                let (path, pattern) = (path.as_ref().map(Text::as_str), pattern.as_ref());
                let pattern = pattern.map(Text::as_str);
                let query = ListingQuery { path, pattern, offset, include_ignored: false };
                let (listing, flags) = files::list(&folders, &query);
                TransferJobResult::Listed(listing, flags, folders)
            }
            (TransferJob::Prepare { files, choices, limit, harmless }, _) => {
                let source = match files {
                    FilesToPrepare::Chosen(source) => Some(source),
                    FilesToPrepare::Asked(folders, path) => folders.locate(path.as_str()),
                };
                let secret_paths = &drawbridge_files::secret_paths(&self.home);
                source.map_or(TransferJobResult::NotFound, |source| {
                    let preparation = Preparation {
                        source,
                        choices,
                        limit,
                        secret_paths,
                        harmless: &harmless,
                        is_cancelled: &|| false,
                    };
                    TransferJobResult::Prepared(preparation.run(&workspace).unwrap())
                })
            }
            (TransferJob::FetchManifest { offered, was_asked_for, .. }, Some(served)) => {
                let mut download =
                    ManifestDownload::for_card(&workspace, offered, was_asked_for).unwrap();
                download.add(&served.entries).unwrap();
                TransferJobResult::ManifestFetched(download.finish().unwrap())
            }
            (TransferJob::FetchContent(cleared), Some(served)) => {
                let (Message::Files { summary, .. } | Message::Offer { summary, .. }) =
                    cleared.item().message().clone()
                else {
                    panic!("it is told to fetch what holds no files")
                };
                let mut names = ManifestDownload::for_saving(&workspace, summary).unwrap();
                names.add(&served.entries).unwrap();
                names.finish().unwrap();
                let mut assembly =
                    Assembly::resume(&workspace, summary, &|| false).unwrap().unwrap();
                assembly.write(&served.content[assembly.written() as usize..]).unwrap();
                TransferJobResult::Assembled(assembly.finish().unwrap())
            }
            (TransferJob::FetchManifest { .. } | TransferJob::FetchContent(_), None) => {
                TransferJobResult::Nothing
            }
        };
        self.finish_transfer_job(id, finished);
    }

    /// The names of all that has arrived.
    pub fn received(&self) -> Vec<String> {
        let arrived = files::list_received(&self.home).into_iter();
        let name = |path: &str| path.rsplit(['/', '\\']).next().unwrap().to_owned();
        arrived.map(|file| name(&file.path)).collect()
    }

    fn workspace(&self, request: RequestId) -> Workspace {
        Workspace::of(&self.home, request)
    }
}
