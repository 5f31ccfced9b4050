//! The person's settings for waking their agent. They grant permissions, so they are stored in the
//! vault.

use std::fmt;

use arrayvec::ArrayString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WakeSettings {
    pub agent: WakeAgent,
    /// Whether cleared requests start a run. If not, the agent is used only for the second check.
    pub wakes: bool,
    /// Whether the agent performs the second check.
    pub checks: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WakeAgent {
    pub client: ClientId,
    /// The program by its full path, then its arguments, quoted as for a POSIX shell. No shell runs
    /// it.
    pub command: String,
    /// Absolute paths of other files that the program must be able to read, such as its
    /// configuration.
    #[serde(default)]
    pub needs: Vec<String>,
    /// The names of extra environment variables that the program is given.
    #[serde(default)]
    pub variables: Vec<String>,
}

/// Identifies an agent client in stored data, such as `claude_code`. The `drawbridge-clients` crate
/// has the list of clients, and the name to show for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct ClientId(ArrayString<MAX_CLIENT_ID_BYTES>);

const MAX_CLIENT_ID_BYTES: usize = 24;

/// What a run for one peer may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Access {
    pub reach: Reach,
    pub tools: Tools,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    #[default]
    SharedFolders,
    WholeComputer,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Tools {
    #[default]
    FilesOnly,
    All,
}

impl ClientId {
    /// The id of a custom command: any program that the person names, as opposed to a known client.
    pub const CUSTOM: &str = "custom";

    pub fn new(id: &'static str) -> Self {
        Self(ArrayString::from(id).expect("the ids in the source code are short"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_custom(self) -> bool {
        self.as_str() == Self::CUSTOM
    }

    /// The id as the audit log spells it, such as `ClaudeCode`.
    fn in_camel_case(self) -> String {
        let capitalised = |word: &str| {
            let mut letters = word.chars();
            String::from_iter(letters.next().map(|first| first.to_ascii_uppercase()))
                + letters.as_str()
        };
        self.0.split('_').map(capitalised).collect()
    }
}

impl WakeAgent {
    /// An agent whose command is still to be found or typed.
    pub fn without_command(client: ClientId) -> Self {
        Self { client, command: String::new(), needs: Vec::new(), variables: Vec::new() }
    }

    /// Whether this is the same client as `other`, with at least the same extra paths and
    /// variables.
    pub fn covers(&self, other: &Self) -> bool {
        self.client == other.client
            && other.needs.iter().all(|path| self.needs.contains(path))
            && other.variables.iter().all(|name| self.variables.contains(name))
    }
}

impl Access {
    /// Whether this allows everything that `other` does.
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

/// The form for the audit log, which must contain no paths.
impl fmt::Display for WakeSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { agent, wakes, checks } = self;
        write!(f, "client={} wakes={wakes} checks={checks}", agent.client.in_camel_case())
    }
}
