//! Projects: the folders that peers may read, ask about and give tasks in.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::{MAX_PROJECT_DESCRIPTION_BYTES, MAX_PROJECT_NAME_BYTES};
use super::team::TeamId;
use super::{Bytes, PublicKey, Text};

pub type ProjectId = Bytes<8>;

/// A project grants permissions, so it is stored in the vault and changes only by a touch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Project {
    /// A project that is saved without an id is a new one.
    #[serde(default = "ProjectId::random")]
    pub id: ProjectId,
    /// Peers know the project by this name, and the paths that they see start with it.
    pub name: String,
    pub description: String,
    /// An absolute path with links resolved.
    pub folder: String,
    /// A shell command. The node runs it in the sandbox after each task.
    pub test_command: Option<String>,
    /// A task works in its own copy of the folder, and not in the folder itself.
    pub own_copy: bool,
    pub commands: bool,
    pub internet: Internet,
    /// For a folder inside a larger repository: a task's copy has the whole repository.
    pub reads_repository: bool,
    /// What is set for single computers. It overrides what is set for their teams.
    pub peers: BTreeMap<PublicKey, ProjectAccess>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub teams: BTreeMap<TeamId, ProjectAccess>,
    /// The access that `teams` gives to each member that the person has approved. Only the
    /// checkpoint sets this.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub through_teams: BTreeMap<PublicKey, ProjectAccess>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProjectAccess {
    /// Excludes one member of a team that has access.
    NotShared,
    Read,
    ReadAndTasks,
    /// The peer cannot ask for the project's files, and is not told its name.
    TasksOnly,
}

/// What a task's commands may connect to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Internet {
    #[default]
    Off,
    /// Host names in lower case. `*.example.org` stands for every name below that domain.
    Hosts(Vec<String>),
    All,
}

/// What a peer is told about a project that is shared with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OfferedProject {
    pub name: Text,
    /// The description may be empty.
    pub description: Text,
    /// Whether the peer may give tasks in the project.
    pub tasks: bool,
}

impl Project {
    /// A project with the default switches, which is shared with nobody.
    pub fn new(name: String, folder: String) -> Self {
        Self {
            id: ProjectId::random(),
            name,
            description: String::new(),
            folder,
            test_command: None,
            own_copy: true,
            commands: false,
            internet: Internet::Off,
            reads_repository: false,
            peers: BTreeMap::new(),
            teams: BTreeMap::new(),
            through_teams: BTreeMap::new(),
        }
    }

    pub fn access_of(&self, peer: PublicKey) -> ProjectAccess {
        let access = self.peers.get(&peer).or(self.through_teams.get(&peer));
        access.copied().unwrap_or(ProjectAccess::NotShared)
    }

    pub fn takes_tasks(&self) -> bool {
        self.peers.values().chain(self.teams.values()).any(|access| access.allows_tasks())
    }

    pub fn is_readable_by(&self, peer: PublicKey) -> bool {
        self.access_of(peer).allows_reading()
    }

    pub fn takes_tasks_from(&self, peer: PublicKey) -> bool {
        self.access_of(peer).allows_tasks()
    }

    /// What a peer is told about the project. `tasks` is whether that peer may give tasks in it.
    pub fn as_offered(&self, tasks: bool) -> OfferedProject {
        OfferedProject {
            name: Text::from_unchecked(self.name.clone()),
            description: Text::from_unchecked(self.description.clone()),
            tasks,
        }
    }
}

impl ProjectAccess {
    pub fn allows_reading(self) -> bool {
        matches!(self, Self::Read | Self::ReadAndTasks)
    }

    pub fn allows_tasks(self) -> bool {
        matches!(self, Self::ReadAndTasks | Self::TasksOnly)
    }

    /// Whatever either of the two allows.
    pub fn with(self, other: Self) -> Self {
        match (
            self.allows_reading() || other.allows_reading(),
            self.allows_tasks() || other.allows_tasks(),
        ) {
            (false, false) => Self::NotShared,
            (true, false) => Self::Read,
            (true, true) => Self::ReadAndTasks,
            (false, true) => Self::TasksOnly,
        }
    }
}

impl Internet {
    /// Whether this allows every connection that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::All, _) | (_, Self::Off) => true,
            (Self::Hosts(own), Self::Hosts(hosts)) => hosts.iter().all(|host| own.contains(host)),
            (Self::Off | Self::Hosts(_), _) => false,
        }
    }
}

impl OfferedProject {
    pub fn is_within_limits(&self) -> bool {
        let fits = |text: &Text, bytes| {
            text.as_str().len() <= bytes && !text.as_str().contains(char::is_control)
        };
        !self.name.as_str().trim().is_empty()
            && fits(&self.name, MAX_PROJECT_NAME_BYTES)
            && fits(&self.description, MAX_PROJECT_DESCRIPTION_BYTES)
    }
}
