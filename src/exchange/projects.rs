//! Which project a request is about, and the lists of projects that peers tell each other.

use drawbridge_checkpoint::{ClearanceRecord, Cleared, StoredClearance, ToAgent};
use drawbridge_files::{SharedFolder, SharedFolders};
use drawbridge_model::wire::{AckStatus, Message, MessageKind};
use drawbridge_model::{
    Digest, Name, OfferedProject, Problem, Project, PublicKey, RequestId, Text,
};
use drawbridge_store::{FromVault, Load, Row};
use serde::{Deserialize, Serialize};

use crate::notices::Notice;
use crate::requests::Kind;
use crate::requests::request::Request;
use crate::{Exchange, State, Transaction};

/// The projects that a peer shares with this computer, as it last listed them.
#[derive(Clone, Serialize)]
#[serde(into = "PeerProjectsRecord")]
pub(crate) struct PeerProjects(StoredClearance<ToAgent>);

#[derive(Serialize, Deserialize)]
pub(crate) struct PeerProjectsRecord(ClearanceRecord<ToAgent>);

pub fn shared_folders(state: &State, peer: PublicKey) -> SharedFolders {
    let projects = state.checkpoint.projects_readable_by(peer);
    let folders = projects
        .map(|project| SharedFolder { name: project.name.clone(), path: project.folder.clone() });
    SharedFolders(folders.collect())
}

/// What the sources of an answer to the request `id` are checked against: the shared folders, and the
/// one that it is about. A question about a task is answered from that task's copy, so it has none.
pub fn folders_for_sources(
    state: &State,
    id: RequestId,
) -> Option<(SharedFolders, Option<String>)> {
    let request =
        state.requests.get(id).filter(|request| request.body().related_task().is_none())?;
    let shares = Some(shared_folders(state, request.peer)).filter(|shares| !shares.0.is_empty())?;
    Some((shares, of_request(state, request).map(|project| project.folder.clone())))
}

/// Queues the list of what is shared with the peer, in place of any earlier list.
pub(crate) fn announce(tx: &mut Transaction, peer: PublicKey) {
    tx.outbox
        .remove_where(|item| item.peer() == peer && item.message().kind() == MessageKind::Projects);
    let list = tx.checkpoint.project_list_for(peer);
    tx.outbox.push(list, tx.now);
}

/// Stores a peer's list of projects. A list is not a request, so a flagged one makes no card. The
/// agent then gets only the names, or nothing if those are flagged too.
pub(crate) fn receive(
    tx: &mut Transaction,
    peer: PublicKey,
    id: RequestId,
    projects: Vec<OfferedProject>,
) -> AckStatus {
    let no_description = || Text::from_unchecked(String::new());
    let names = projects
        .iter()
        .map(|project| OfferedProject { description: no_description(), ..project.clone() });
    let candidates = [projects.clone(), names.collect(), Vec::new()];
    let clear = |projects| {
        tx.checkpoint.clear_by_rule(ToAgent::new(peer, Message::Projects { id, projects })).ok()
    };
    let Some(cleared) = candidates.into_iter().find_map(clear) else { return AckStatus::Refused };
    let kept = listed_in(cleared.item());
    if Some(kept) == stored_list(tx, peer) {
        return AckStatus::STORED;
    }
    if kept != projects {
        let name = tx.checkpoint.name_of(peer);
        let text = format!(
            "The list of projects from {name} was flagged, so your agent does not see all of it. Ask \
             the person there to reword their names and descriptions."
        );
        tx.notices.push(Notice::warning(peer, text, tx.now));
    }
    tx.peer_projects.insert(PeerProjects(cleared.to_stored()));
    AckStatus::STORED
}

/// What an agent may see of the peer's projects.
pub(crate) fn offered_by(state: &State, peer: PublicKey) -> Vec<OfferedProject> {
    let list = state.peer_projects.get(peer.record_id());
    let cleared = list.and_then(|list| state.checkpoint.revalidate(&list.0));
    cleared.as_ref().map(Cleared::item).map(listed_in).unwrap_or_default().to_vec()
}

/// Chooses the peer for a request that names a project but no peer. If several peers offer the
/// project, one that is online is preferred. Returns `None` if there is only one peer, since the
/// checks for that peer give a better error.
pub fn whoever_offers(
    exchange: &Exchange,
    typed: &str,
    kind: Kind,
) -> Result<Option<Name>, Problem> {
    let state = exchange.state();
    let peers = state.checkpoint.peers();
    if peers.len() < 2 {
        return Ok(None);
    }
    let typed = typed.trim().to_lowercase();
    let is_wanted = |project: &OfferedProject| {
        project.name.as_str().to_lowercase() == typed && (project.tasks || kind != Kind::Task)
    };
    let offering = peers.iter().filter(|peer| offered_by(state, peer.key).iter().any(is_wanted));
    let chosen = offering.min_by_key(|peer| exchange.links.path_to(peer.key).is_none());
    let purpose = if kind == Kind::Task { " for tasks" } else { "" };
    let cause = format!(
        "No paired computer offers a project of that name{purpose}. whoami lists who offers what."
    );
    chosen.map(|peer| Some(peer.name.clone())).ok_or(Problem::UnknownProject(cause))
}

pub(crate) fn offers_none(state: &State, peer: PublicKey) -> bool {
    stored_list(state, peer).is_none_or(<[_]>::is_empty)
}

/// The name to send for the project that an agent asked for. If the peer has never listed its
/// projects, its own node checks the name.
pub(crate) fn name_to_ask_for(
    state: &State,
    peer: PublicKey,
    typed: Option<Text>,
    kind: Kind,
) -> Result<Option<Text>, Problem> {
    let Some(all) = stored_list(state, peer) else { return Ok(typed) };
    let is_usable = |project: &&OfferedProject| project.tasks || kind != Kind::Task;
    let usable: Vec<_> = all.iter().filter(is_usable).map(|project| &project.name).collect();
    let peer_name = state.checkpoint.name_of(peer);
    let purpose = if kind == Kind::Task { " for tasks" } else { "" };
    let Some(typed) = typed else {
        return match usable.len() > 1 && kind == Kind::Task {
            true => Err(Problem::ProjectNeeded(format!(
                "{peer_name} offers several projects for tasks, so name one in `project`. whoami lists them."
            ))),
            false => Ok(None),
        };
    };
    let typed = typed.as_str().trim();
    let exact = usable.iter().find(|name| name.as_str() == typed);
    let similar =
        || usable.iter().find(|name| name.as_str().to_lowercase() == typed.to_lowercase());
    exact.or_else(similar).map(|&name| Some(name.clone())).ok_or_else(|| {
        Problem::UnknownProject(format!(
            "{peer_name} offers no project of that name{purpose}. whoami lists what it offers, and the \
             person there can share more on the Projects page."
        ))
    })
}

/// The project that a peer named, if it may be used for this kind of request.
pub(crate) fn named<'a>(
    state: &'a State,
    peer: PublicKey,
    name: &Text,
    kind: Kind,
) -> Option<&'a Project> {
    let mut readable = state.checkpoint.projects_readable_by(peer);
    readable
        .find(|project| project.name == name.as_str())
        .filter(|project| may_use(project, peer, kind))
}

/// The project of a peer's request: the one that was named or chosen, or else the only one that the
/// peer can read. A task gets the first that takes tasks, which its card shows.
pub(crate) fn of_request<'a>(state: &'a State, request: &Request) -> Option<&'a Project> {
    let kind = request.kind();
    let mut usable =
        state.checkpoint.projects().iter().filter(|project| may_use(project, request.peer, kind));
    match request.context.project {
        Some(id) => usable.find(|project| project.id == id),
        None => usable.next().filter(|_| kind == Kind::Task || usable.next().is_none()),
    }
}

fn may_use(project: &Project, peer: PublicKey, kind: Kind) -> bool {
    if kind == Kind::Task { project.takes_tasks_from(peer) } else { project.is_readable_by(peer) }
}

fn stored_list(state: &State, peer: PublicKey) -> Option<&[OfferedProject]> {
    state.peer_projects.get(peer.record_id()).map(|list| listed_in(list.0.item()))
}

fn listed_in(item: &ToAgent) -> &[OfferedProject] {
    match item.message() {
        Message::Projects { projects, .. } => projects,
        _ => &[],
    }
}

impl Row for PeerProjects {
    type Key = Digest;
    const TABLE: &str = "peer_projects";

    fn key(&self) -> Digest {
        self.0.item().peer().record_id()
    }
}

impl From<PeerProjects> for PeerProjectsRecord {
    fn from(list: PeerProjects) -> Self {
        Self(list.0.into_record())
    }
}

impl Load for PeerProjects {
    type Record = PeerProjectsRecord;

    fn load(record: PeerProjectsRecord, proof: &FromVault) -> Self {
        Self(StoredClearance::from_record(record.0, proof))
    }
}
