//! What a run may do.

use drawbridge_checkpoint::CardChoices;
use drawbridge_files::SharedFolders;
use drawbridge_model::wire::MessageKind;
use drawbridge_model::{Access, ClientId, Internet, Project, PublicKey, Text, WakeAgent};
use serde::{Deserialize, Serialize};

use crate::requests::request::Request;
use crate::{State, projects};

/// Where a task works, from what, and with which agent client. A conversation cannot change any of it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskLocation {
    pub client: ClientId,
    /// The project's folder. A peer has at most one project for each folder.
    pub folder: String,
    /// The task works in its own copy of the folder, and not in the folder itself.
    pub own_copy: bool,
    /// The copy has the whole repository that the folder is in.
    #[serde(default)]
    pub whole_repository: bool,
    /// The commit, branch or tag that the copy starts from, instead of `HEAD`.
    #[serde(default)]
    pub base: Option<Text>,
    #[serde(default)]
    pub include_uncommitted: bool,
}

#[derive(Clone)]
pub struct RunPermissions {
    pub agent: WakeAgent,
    pub access: Access,
    pub shared_folders: SharedFolders,
    /// For a question: the shared folder that it is about, in which the run starts.
    pub project_folder: Option<String>,
    /// For a task, or a question about one.
    pub location: Option<TaskLocation>,
    pub writes: bool,
    pub commands: bool,
    pub internet: Internet,
}

impl TaskLocation {
    /// Where a peer's task works if it is approved now. With `None`, it goes to the person's own agent.
    pub(crate) fn for_approved(
        state: &State,
        request: &Request,
        choices: &CardChoices,
    ) -> Option<Self> {
        let project = projects::of_request(state, request)?;
        Some(Self {
            client: RunPermissions::for_peer(state, request.peer)?.agent.client,
            folder: project.folder.clone(),
            own_copy: project.own_copy,
            whole_repository: project.reads_repository,
            base: request.context.details.base.clone(),
            include_uncommitted: choices.include_uncommitted,
        })
    }

    /// The project, if it still takes this peer's tasks in the way that was approved.
    pub(crate) fn project<'a>(&self, state: &'a State, peer: PublicKey) -> Option<&'a Project> {
        state.checkpoint.projects().iter().find(|project| {
            project.folder == self.folder
                && project.takes_tasks_from(peer)
                && project.own_copy == self.own_copy
                && project.reads_repository >= self.whole_repository
        })
    }
}

impl RunPermissions {
    /// What a run that only reads may do for this peer at present. `None` if waking is off.
    pub(crate) fn for_peer(state: &State, peer: PublicKey) -> Option<Self> {
        let settings = state.checkpoint.waking().filter(|settings| settings.wakes)?;
        Some(Self {
            agent: settings.agent.clone(),
            access: state.checkpoint.peer(peer)?.access,
            shared_folders: projects::shared_folders(state, peer),
            project_folder: None,
            location: None,
            writes: false,
            commands: false,
            internet: Internet::Off,
        })
    }

    /// What this peer's task may do at present. `None` if it may no longer work there.
    pub(crate) fn for_task(
        state: &State,
        peer: PublicKey,
        location: &TaskLocation,
    ) -> Option<Self> {
        state.checkpoint.peer(peer).filter(|peer| !peer.refuses(MessageKind::Task))?;
        let reading =
            Self::for_peer(state, peer).filter(|run| run.agent.client == location.client)?;
        let project = location.project(state, peer)?;
        Some(Self {
            location: Some(location.clone()),
            writes: true,
            commands: project.commands,
            internet: project.internet.clone(),
            ..reading
        })
    }

    /// Whether a run would have anything to answer from.
    pub(crate) fn can_look_anything_up(&self) -> bool {
        !self.shared_folders.0.is_empty() || !self.access.is_default()
    }

    /// What the person allows now, if that covers everything that this run was given.
    pub(super) fn as_allowed_now(&self, state: &State, peer: PublicKey) -> Option<Self> {
        let allowed = match &self.location {
            Some(location) => Self::for_task(state, peer, location)?,
            None => Self::for_peer(state, peer)?,
        };
        let is_shared = |folder| allowed.shared_folders.paths().any(|shared| shared == folder);
        let is_covered = allowed.agent.covers(&self.agent)
            && allowed.access.covers(self.access)
            && self.shared_folders.paths().all(is_shared)
            && allowed.commands >= self.commands
            && allowed.internet.covers(&self.internet);
        is_covered.then_some(allowed)
    }

    /// Whether it writes to the person's folder itself.
    pub(super) fn works_in_place(&self) -> bool {
        self.location.as_ref().is_some_and(|location| !location.own_copy)
    }
}
