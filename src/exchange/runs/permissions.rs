//! What a run may do.

use drawbridge_model::wire::MessageKind;
use drawbridge_model::{Access, ClientId, PublicKey, WakeAgent};
use serde::{Deserialize, Serialize};

use crate::State;

/// Where a task works, and with which agent client. A conversation cannot change either.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskLocation {
    pub client: ClientId,
    pub folder: String,
    /// The task works in its own copy of the folder, and not in the folder itself.
    pub own_copy: bool,
}

#[derive(Clone)]
pub struct RunPermissions {
    pub agent: WakeAgent,
    pub access: Access,
    pub shared_folders: Vec<String>,
    /// For a task, or a question about one.
    pub location: Option<TaskLocation>,
    pub writes: bool,
    pub commands: bool,
    pub internet: bool,
}

impl TaskLocation {
    /// Where this peer's task would work if it were approved now. With `None`, it goes to the
    /// person's own agent.
    pub(crate) fn for_peer(state: &State, peer: PublicKey) -> Option<Self> {
        RunPermissions::for_peer(state, peer)?.location
    }
}

impl RunPermissions {
    /// The most that a run for this peer may do at present. `None` if waking is off.
    pub(crate) fn for_peer(state: &State, peer: PublicKey) -> Option<Self> {
        let settings = state.checkpoint.waking().filter(|settings| settings.wakes)?;
        let peer = state.checkpoint.peer(peer)?;
        let folder = settings.folder.clone().filter(|_| !peer.refuses(MessageKind::Task));
        let client = settings.agent.client;
        Some(Self {
            agent: settings.agent.clone(),
            access: peer.access,
            shared_folders: peer.folders.clone(),
            location: folder.map(|folder| TaskLocation {
                client,
                folder,
                own_copy: settings.own_copy,
            }),
            writes: true,
            commands: settings.commands,
            internet: settings.internet,
        })
    }

    pub(super) fn read_only(self, location: Option<TaskLocation>) -> Self {
        Self { location, writes: false, commands: false, internet: false, ..self }
    }

    /// Whether these allow everything that `run` was given.
    pub(super) fn cover(&self, run: &Self) -> bool {
        self.agent.covers(&run.agent)
            && self.access.covers(run.access)
            && run.shared_folders.iter().all(|folder| self.shared_folders.contains(folder))
            && (run.location.is_none() || self.location == run.location)
            && self.commands >= run.commands
            && self.internet >= run.internet
    }

    /// Whether it writes to the person's folder itself.
    pub(super) fn works_in_place(&self) -> bool {
        self.location.as_ref().is_some_and(|location| !location.own_copy)
    }
}
