//! The slow parts of a transfer, which the node does on other threads. Which jobs should be running
//! follows from the stored requests alone, so resuming after a restart needs no code of its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use drawbridge_checkpoint::{Cleared, ToAgent, ToPeer};
use drawbridge_files::{
    Assembled, FolderChoices, OfferedFiles, Prepared, SavedFiles, SharedFolders, Unsendable,
    Workspace,
};
use drawbridge_model::network::Transport;
use drawbridge_model::wire::Message;
use drawbridge_model::{
    FileSource, Listing, ManifestSummary, PublicKey, RequestId, SizeLimit, Text, Timestamp,
    TransferFault,
};
use drawbridge_platform::Home;
use drawbridge_screen::Flag;
use drawbridge_screen::transfer::HarmlessFindings;

use super::meter::{Meters, TransferProgress};
use super::{
    FETCHING_MANIFEST, PREPARING, TRANSFERRING, TransferRequest, fail, receiver, reply_check,
    sender, size_limit,
};
use crate::requests::lifecycle;
use crate::requests::request::Request;
use crate::requests::stage::Ending;
use crate::state::StateStore;
use crate::{State, Transaction, projects};

/// How long a request waits after the result of its job could not be stored.
const RETRY_AFTER_STORAGE_FAILURE: Duration = Duration::from_secs(10);

pub type TransferJobId = u64;

#[expect(clippy::large_enum_variant, reason = "a command is carried out at once, and never kept")]
pub enum TransferJobCommand {
    /// However the job ends, the node then calls [`Exchange::finish_transfer_job`].
    Start(TransferJobId, RequestId, TransferJob),
    Stop(TransferJobId),
    /// The request has ended, and nothing uses its workspace any more.
    DiscardWorkspace(RequestId),
}

pub enum TransferJob {
    List {
        folders: SharedFolders,
        path: Option<Text>,
        pattern: Option<Text>,
        offset: usize,
    },
    Prepare {
        files: FilesToPrepare,
        choices: FolderChoices,
        limit: SizeLimit,
        harmless: Vec<(String, HarmlessFindings)>,
    },
    FetchManifest {
        peer: PublicKey,
        offered: ManifestSummary,
        was_asked_for: bool,
    },
    FetchContent(Cleared<ToAgent>),
}

pub enum FilesToPrepare {
    /// The path in the peer's request, which is looked up in these folders.
    Asked(SharedFolders, Text),
    Chosen(FileSource),
}

pub enum TransferJobResult {
    Listed(Listing, Vec<Flag>, SharedFolders),
    NotFound,
    Prepared(Prepared),
    Unsendable(Unsendable),
    ManifestFetched(OfferedFiles),
    Assembled(Assembled),
    /// The files were saved just before the node last stopped.
    SavedEarlier(SavedFiles),
    Failed(TransferFault),
    /// The job was stopped, or it served a peer.
    Nothing,
}

pub(crate) struct TransferJobs {
    running: BTreeMap<TransferJobId, RunningJob>,
    last_id: TransferJobId,
    to_stop: Vec<TransferJobId>,
    /// The requests that may have a workspace on disk.
    workspaces: HashSet<RequestId>,
    storage_failures: HashMap<RequestId, Timestamp>,
    meters: Meters,
}

#[derive(Clone, Copy)]
struct RunningJob {
    request: RequestId,
    peer: PublicKey,
    activity: Activity,
    is_stopping: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    Listing,
    Preparing,
    FetchingManifest,
    FetchingContent,
    Serving,
}

impl Activity {
    /// The job that the request needs now. Serving starts only when the peer comes to fetch.
    fn needed_by(transfer_request: TransferRequest) -> Option<Self> {
        match transfer_request.request.stage {
            PREPARING if transfer_request.transfer.moves_files() => Some(Self::Preparing),
            PREPARING => Some(Self::Listing),
            FETCHING_MANIFEST => Some(Self::FetchingManifest),
            TRANSFERRING if !transfer_request.sends_files() => Some(Self::FetchingContent),
            _ => None,
        }
    }

    /// How many such jobs may run for one peer, so that no peer can delay another. The rest wait
    /// their turn.
    fn max_at_once(self) -> usize {
        match self {
            Self::Listing | Self::Preparing | Self::FetchingManifest => 2,
            Self::FetchingContent => 3,
            Self::Serving => 8,
        }
    }
}

impl RunningJob {
    /// The request, if it still needs this job.
    fn request_if_needed<'a>(&self, state: &'a State) -> Option<&'a Request> {
        let transfer_request = TransferRequest::in_memory(state, self.request)?;
        let is_needed = match self.activity {
            Activity::Serving => transfer_request.transfer.clearance.is_some(),
            activity => Activity::needed_by(transfer_request) == Some(activity),
        };
        (is_needed && !state.is_paused()).then_some(transfer_request.request)
    }
}

impl TransferJobs {
    pub fn new(home: &Home) -> Self {
        Self {
            running: BTreeMap::new(),
            last_id: 0,
            to_stop: Vec::new(),
            workspaces: Workspace::existing(home).into_iter().collect(),
            storage_failures: HashMap::new(),
            meters: Meters::default(),
        }
    }

    pub fn poll(&mut self, state: &State) -> Vec<TransferJobCommand> {
        self.stop_where(|job| job.request_if_needed(state).is_none());
        self.storage_failures
            .retain(|_, &mut at| state.now.is_within(RETRY_AFTER_STORAGE_FAILURE, at));
        let mut commands: Vec<_> = self.to_stop.drain(..).map(TransferJobCommand::Stop).collect();

        let mut due: Vec<_> = TransferRequest::all(state)
            .filter_map(|transfer_request| {
                Some((transfer_request, Activity::needed_by(transfer_request)?))
            })
            .collect();
        due.sort_by_key(|(transfer_request, _)| transfer_request.request.updated);
        for (transfer_request, activity) in due {
            let id = transfer_request.request.id;
            if !state.is_paused()
                && !self.is_busy_with(id)
                && !self.storage_failures.contains_key(&id)
                && let Some(job) = job_for(state, transfer_request, activity)
                && let Some(job_id) = self.start(transfer_request.request, activity)
            {
                commands.push(TransferJobCommand::Start(job_id, id, job));
            }
        }

        // An attachment is read before its request exists, so no job has made its workspace.
        let attached = state
            .requests
            .iter()
            .filter(|request| request.is_open() && request.body().attached_to().is_some());
        self.workspaces.extend(attached.map(|request| request.id));
        for id in self.workspaces.iter().copied().collect::<Vec<_>>() {
            if !self.is_busy_with(id) && !state.requests.get(id).is_some_and(Request::is_open) {
                self.workspaces.remove(&id);
                self.meters.forget(id);
                commands.push(TransferJobCommand::DiscardWorkspace(id));
            }
        }
        commands
    }

    pub fn begin_serving(
        &mut self,
        state: &State,
        peer: PublicKey,
        id: RequestId,
    ) -> Option<(TransferJobId, Cleared<ToPeer>)> {
        let request = state.requests.get(id).filter(|request| request.peer == peer)?;
        let cleared = state.checkpoint.revalidate(request.body().clearance_to_send()?)?;
        // An earlier pipe for the same files is dead or no longer wanted.
        self.stop_where(|job| job.request == id);
        Some((self.start(request, Activity::Serving)?, cleared))
    }

    pub fn finish(&mut self, store: &mut StateStore, id: TransferJobId, result: TransferJobResult) {
        let job = self.running.remove(&id).filter(|job| !job.is_stopping);
        let Some(request) = job.and_then(|job| job.request_if_needed(store)).cloned() else {
            return;
        };
        let Some(transfer_request) = TransferRequest::of(&request) else { return };
        if store.change(|tx| take_result(tx, transfer_request, result)).is_err() {
            self.storage_failures.insert(request.id, store.now);
        }
    }

    /// Ends the transfers that have made no progress for too long, so that neither an approval to
    /// send nor a partial file lasts for ever.
    pub fn expire(&self, tx: &mut Transaction) {
        let overdue = TransferRequest::all(tx).filter(|transfer_request| {
            let request = transfer_request.request;
            let is_under_way = matches!(request.stage, FETCHING_MANIFEST | TRANSFERRING)
                || transfer_request.is_recalled()
                || transfer_request.transfer.clearance.is_some();
            let last_movement = self.meters.last_movement(request.id).unwrap_or_default();
            is_under_way && tx.is_overdue(request.updated.max(last_movement))
        });
        for id in overdue.map(|transfer_request| transfer_request.request.id).collect::<Vec<_>>() {
            lifecycle::end(tx, id, Ending::Undelivered);
        }
    }

    /// Returns whether the page should be told.
    pub fn record_progress(
        &mut self,
        id: RequestId,
        bytes: u64,
        transport: Option<Transport>,
        now: Timestamp,
    ) -> bool {
        self.meters.record(id, bytes, transport, now)
    }

    /// Returns whether a transfer has just stalled.
    pub fn notice_stalls(&mut self, now: Timestamp) -> bool {
        self.meters.notice_stalls(now)
    }

    pub fn progress_of(&self, state: &State, request: &Request) -> Option<TransferProgress> {
        let transfer_request =
            TransferRequest::of(request).filter(|_| request.stage == TRANSFERRING)?;
        let is_new = request.updated >= state.uptime.started();
        self.meters.progress(request.id, transfer_request.transfer.manifest()?.bytes, is_new)
    }

    /// Registers a running job. `None` if the request's peer has too many such jobs.
    fn start(&mut self, request: &Request, activity: Activity) -> Option<TransferJobId> {
        let alike = self
            .running
            .values()
            .filter(|job| job.peer == request.peer && job.activity == activity);
        if alike.count() >= activity.max_at_once() {
            return None;
        }
        self.last_id += 1;
        let job =
            RunningJob { request: request.id, peer: request.peer, activity, is_stopping: false };
        self.running.insert(self.last_id, job);
        self.workspaces.insert(request.id);
        Some(self.last_id)
    }

    fn stop_where(&mut self, unwanted: impl Fn(&RunningJob) -> bool) {
        for (&id, job) in &mut self.running {
            if !job.is_stopping && unwanted(job) {
                job.is_stopping = true;
                self.to_stop.push(id);
            }
        }
    }

    fn is_busy_with(&self, id: RequestId) -> bool {
        self.running.values().any(|job| job.request == id)
    }
}

fn job_for(
    state: &State,
    transfer_request: TransferRequest,
    activity: Activity,
) -> Option<TransferJob> {
    let TransferRequest { request, transfer } = transfer_request;
    let folders = || projects::shared_folders(state, request.peer);
    Some(match (activity, &transfer.asked) {
        (Activity::Listing, Some(Message::ListRequest { path, pattern, offset, .. })) => {
            TransferJob::List {
                folders: folders(),
                path: path.clone(),
                pattern: pattern.clone(),
                offset: *offset,
            }
        }
        (Activity::Preparing, asked) => {
            let files = match (&transfer.selection, asked) {
                (Some(selection), _) => FilesToPrepare::Chosen(selection.source.clone()),
                (None, Some(Message::FileRequest { path, .. })) => {
                    FilesToPrepare::Asked(folders(), path.clone())
                }
                _ => return None,
            };
            let choices =
                transfer.selection.as_ref().and_then(|selection| selection.choices.clone());
            let limit = size_limit::for_transfer(state, transfer_request);
            let harmless = state.checkpoint.harmless_findings();
            TransferJob::Prepare { files, choices: choices.unwrap_or_default(), limit, harmless }
        }
        (Activity::FetchingManifest, asked) => TransferJob::FetchManifest {
            peer: request.peer,
            offered: transfer.manifest()?,
            was_asked_for: asked.is_some(),
        },
        (Activity::FetchingContent, _) => {
            TransferJob::FetchContent(state.checkpoint.revalidate(request.for_agent.as_ref()?)?)
        }
        (Activity::Listing | Activity::Serving, _) => return None,
    })
}

fn take_result(tx: &mut Transaction, transfer_request: TransferRequest, result: TransferJobResult) {
    let id = transfer_request.request.id;
    match result {
        TransferJobResult::Listed(listing, flags, folders) => {
            sender::submit_listing(tx, transfer_request, listing, flags, folders);
        }
        TransferJobResult::NotFound => sender::submit_unresolved(tx, transfer_request),
        TransferJobResult::Prepared(prepared) => {
            sender::submit_prepared(tx, transfer_request, prepared)
        }
        TransferJobResult::Unsendable(unsendable) => {
            sender::handle_unsendable(tx, transfer_request, unsendable)
        }
        TransferJobResult::ManifestFetched(offered) => {
            receiver::submit_offered(tx, transfer_request, offered)
        }
        // The files are moved into place on this thread, so that none appears after a cancellation.
        TransferJobResult::Assembled(assembled) => {
            let is_as_asked = reply_check::is_as_asked(transfer_request.transfer);
            match assembled.save(&tx.home, &transfer_request.request.peer_name, is_as_asked) {
                Ok(saved) => receiver::record_saved(tx, transfer_request, saved),
                Err(fault) => fail(tx, id, fault),
            }
        }
        TransferJobResult::SavedEarlier(saved) => {
            receiver::record_saved(tx, transfer_request, saved)
        }
        TransferJobResult::Failed(fault) => fail(tx, id, fault),
        TransferJobResult::Nothing => {}
    }
}
