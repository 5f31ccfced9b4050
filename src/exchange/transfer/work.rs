//! The slow part of a transfer, which the node does off this thread. What should be running follows
//! from the stored requests alone, so a restart needs no code of its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use drawbridge_checkpoint::{Cleared, ToAgent, ToPeer};
use drawbridge_files::{
    Assembled, FolderChoices, OfferedFiles, Prepared, SavedFiles, SharedFolders, Unsendable,
    Workspace,
};
use drawbridge_model::wire::Message;
use drawbridge_model::{
    FileSource, Listing, ManifestSummary, PublicKey, RequestId, SizeLimit, Text, Timestamp,
    TransferFault,
};
use drawbridge_platform::Home;
use drawbridge_screen::Flag;

use crate::Exchange;
use crate::request::{Ending, Kind, Request, Stage};

pub type WorkId = u64;

pub enum Order {
    /// However it ends, the node then calls [`Exchange::finish_work`].
    Start(WorkId, RequestId, Work),
    Stop(WorkId),
    /// The request is over, and nothing uses its workspace any more.
    Discard(RequestId),
}

pub enum Work {
    List { shares: SharedFolders, path: Option<Text>, pattern: Option<Text>, offset: usize },
    Prepare { target: Target, choices: FolderChoices, limit: SizeLimit },
    Survey { peer: PublicKey, offered: ManifestSummary, asked: bool },
    Fetch(Cleared<ToAgent>),
}

pub enum Target {
    Asked(SharedFolders, Text),
    Chosen(FileSource),
}

pub enum Finished {
    Listed(Listing, Vec<Flag>, SharedFolders),
    NotFound,
    Prepared(Prepared),
    Unsendable(Unsendable),
    Surveyed(OfferedFiles),
    Assembled(Assembled),
    LandedEarlier(SavedFiles),
    Failed(TransferFault),
    /// It was stopped, or it served a peer.
    Idle,
}

#[derive(Default)]
pub struct Works {
    running: BTreeMap<WorkId, Running>,
    last_id: WorkId,
    /// Requests that may have a workspace.
    on_disk: HashSet<RequestId>,
    /// When a result could not be stored.
    setbacks: HashMap<RequestId, Timestamp>,
    stops: Vec<WorkId>,
}

#[derive(Clone, Copy)]
struct Running {
    request: RequestId,
    peer: PublicKey,
    role: Role,
    stopped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Listing,
    Preparing,
    Surveying,
    Fetching,
    Serving,
}

const RETRY_AFTER_SETBACK: Duration = Duration::from_secs(10);

impl Role {
    /// For one peer, so that none can hold up another. The rest wait their turn.
    fn at_once(self) -> usize {
        match self {
            Self::Listing | Self::Preparing | Self::Surveying => 2,
            Self::Fetching => 3,
            Self::Serving => 8,
        }
    }
}

impl Works {
    pub fn resume(home: &Home) -> Self {
        Self { on_disk: Workspace::existing(home).into_iter().collect(), ..Self::default() }
    }

    fn start(&mut self, request: &Request, role: Role) -> Option<WorkId> {
        let alike = self.running.values().filter(|it| (it.peer, it.role) == (request.peer, role));
        (alike.count() < role.at_once()).then(|| {
            self.last_id += 1;
            let running = Running { request: request.id, peer: request.peer, role, stopped: false };
            self.running.insert(self.last_id, running);
            self.on_disk.insert(request.id);
            self.last_id
        })
    }

    fn stop_where(&mut self, unwanted: impl Fn(&Running) -> bool) {
        for (&id, running) in &mut self.running {
            if !running.stopped && unwanted(running) {
                running.stopped = true;
                self.stops.push(id);
            }
        }
    }

    fn is_busy_with(&self, id: RequestId) -> bool {
        self.running.values().any(|running| running.request == id)
    }
}

impl Exchange {
    pub fn poll_orders(&mut self) -> Vec<Order> {
        let mut works = std::mem::take(&mut self.works);
        works.stop_where(|running| self.wanted(running).is_none());
        works.setbacks.retain(|_, &mut at| self.now.is_within(RETRY_AFTER_SETBACK, at));
        let mut orders: Vec<_> = works.stops.drain(..).map(Order::Stop).collect();

        let mut due: Vec<_> =
            self.requests.iter().filter_map(|it| Some((it, it.role()?))).collect();
        due.sort_by_key(|(request, _)| request.updated);
        for (request, role) in due {
            if !self.checkpoint.is_paused()
                && !works.is_busy_with(request.id)
                && !works.setbacks.contains_key(&request.id)
                && let Some(work) = self.work_for(request, role)
                && let Some(id) = works.start(request, role)
            {
                orders.push(Order::Start(id, request.id, work));
            }
        }

        for id in works.on_disk.iter().copied().collect::<Vec<_>>() {
            if !works.is_busy_with(id) && !self.requests.get(id).is_some_and(Request::is_open) {
                works.on_disk.remove(&id);
                self.meters.forget(id);
                orders.push(Order::Discard(id));
            }
        }
        self.works = works;
        orders
    }

    /// A computer has come to fetch files. An earlier pipe for the same ones is dead or unwanted.
    pub fn begin_serving(
        &mut self,
        peer: PublicKey,
        id: RequestId,
    ) -> Option<(WorkId, Cleared<ToPeer>)> {
        let request = self.requests.get(id).filter(|request| request.peer == peer)?;
        let cleared = self.checkpoint.revalidate(request.leave_to_serve()?)?;
        self.works.stop_where(|running| running.request == id);
        Some((self.works.start(request, Role::Serving)?, cleared))
    }

    pub fn finish_work(&mut self, work: WorkId, finished: Finished) {
        let running = self.works.running.remove(&work).filter(|running| !running.stopped);
        let Some(request) = running.and_then(|running| self.wanted(&running)).cloned() else {
            return;
        };
        let stored = self.transact(|this| {
            this.take_result(&request, finished);
            Ok(())
        });
        if stored.is_err() {
            self.works.setbacks.insert(request.id, self.now);
        }
    }

    fn take_result(&mut self, request: &Request, finished: Finished) {
        let id = request.id;
        match finished {
            Finished::Listed(listing, flags, from) => {
                self.submit_listing(request, listing, flags, from);
            }
            Finished::NotFound => self.submit_unresolved(request),
            Finished::Prepared(prepared) => self.submit_prepared(request, prepared),
            Finished::Surveyed(surveyed) => self.submit_surveyed(request, surveyed),
            // On this thread, so that nothing lands after a cancellation.
            Finished::Assembled(assembled) => {
                match assembled.land(&self.home, &request.peer_name, request.is_as_asked()) {
                    Ok(landed) => self.record_landing(id, landed),
                    Err(fault) => self.end(id, Ending::Failed(fault)),
                }
            }
            Finished::LandedEarlier(landed) => self.record_landing(id, landed),
            Finished::Unsendable(unsendable) => self.give_up_preparing(request, unsendable),
            Finished::Failed(fault) => self.end(id, Ending::Failed(fault)),
            Finished::Idle => {}
        }
    }

    /// The request, if it still calls for this work.
    fn wanted(&self, running: &Running) -> Option<&Request> {
        self.requests.get(running.request).filter(|request| match running.role {
            _ if self.checkpoint.is_paused() => false,
            Role::Serving => request.leave_to_serve().is_some(),
            role => request.role() == Some(role),
        })
    }

    fn work_for(&self, request: &Request, role: Role) -> Option<Work> {
        let shares = || self.shares(request.peer);
        Some(match (role, request.asked()) {
            (Role::Listing, Some(Message::ListRequest { path, pattern, offset, .. })) => {
                let (path, pattern) = (path.clone(), pattern.clone());
                Work::List { shares: shares(), path, pattern, offset: *offset }
            }
            (Role::Preparing, asked) => {
                let target = match (request.selection(), asked) {
                    (Some(selection), _) => Target::Chosen(selection.source.clone()),
                    (None, Some(Message::FileRequest { path, .. })) => {
                        Target::Asked(shares(), path.clone())
                    }
                    _ => return None,
                };
                let choices = request.selection().and_then(|it| it.choices).unwrap_or_default();
                Work::Prepare { target, choices, limit: self.limit_for(request) }
            }
            (Role::Surveying, asked) => Work::Survey {
                peer: request.peer,
                offered: request.summary()?,
                asked: asked.is_some(),
            },
            (Role::Fetching, _) => {
                Work::Fetch(self.checkpoint.revalidate(request.for_agent.as_ref()?)?)
            }
            _ => return None,
        })
    }
}

impl Request {
    fn role(&self) -> Option<Role> {
        match self.stage {
            Stage::Preparing if self.kind == Kind::Listing => Some(Role::Listing),
            Stage::Preparing => Some(Role::Preparing),
            Stage::Naming => Some(Role::Surveying),
            Stage::Moving if !self.sends_files() => Some(Role::Fetching),
            _ => None,
        }
    }
}
