//! What the person has decided about waking their agent. It grants power, so it is in the vault.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WakeSettings {
    pub agent: WakeAgent,
    /// Whether cleared requests start a run. If not, the agent serves only the second check.
    pub wakes: bool,
    /// Whether the agent gives the second check.
    pub checks: bool,
    /// The only place where a task writes: a full path with no links in it. With none, tasks go to
    /// the person's open agent.
    pub folder: Option<String>,
    /// A task works in its own copy of the folder.
    pub own_copy: bool,
    pub commands: bool,
    pub internet: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WakeAgent {
    pub client: ClientKind,
    /// The program by its full path, then its arguments, quoted as for a POSIX shell. No shell runs it.
    pub command: String,
    /// More that the program must read in order to work, such as its configuration: full paths.
    #[serde(default)]
    pub needs: Vec<String>,
    /// Names of more environment variables that it is given.
    #[serde(default)]
    pub variables: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum ClientKind {
    #[strum(to_string = "Claude Code")]
    ClaudeCode,
    Codex,
    #[strum(to_string = "a custom command")]
    Custom,
}

/// What a run for one peer may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Access {
    pub reach: Reach,
    pub tools: Tools,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    #[default]
    SharedFolders,
    WholeComputer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tools {
    #[default]
    FilesOnly,
    All,
}

impl WakeAgent {
    /// Whether it is the same client, and is given all that `other` is.
    pub fn covers(&self, other: &Self) -> bool {
        self.client == other.client
            && other.needs.iter().all(|path| self.needs.contains(path))
            && other.variables.iter().all(|name| self.variables.contains(name))
    }
}

impl Access {
    pub fn covers(self, other: Self) -> bool {
        self.reach >= other.reach && self.tools >= other.tools
    }

    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "reach={:?} tools={:?}", self.reach, self.tools)
    }
}

/// For the audit log, which holds no path.
impl fmt::Display for WakeSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wakes, checks, own_copy, commands, internet, .. } = self;
        write!(
            f,
            "client={:?} wakes={wakes} checks={checks} own_copy={own_copy} commands={commands} \
             internet={internet}",
            self.agent.client
        )
    }
}
