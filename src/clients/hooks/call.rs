//! A tool call, in a form that does not depend on which client made it.

use std::path::PathBuf;

use drawbridge_model::Digest;
use drawbridge_model::guard::Reasoning;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookEvent {
    #[serde(rename = "began")]
    SessionStart,
    Before(ToolCall),
    /// A command has run, or an edit was made.
    After {
        call: ToolCall,
        /// Also false if the client does not report the result.
        succeeded: bool,
    },
    Stop,
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    /// The client's name for the tool.
    pub tool: String,
    pub action: ToolAction,
    /// The call's working folder, as a full path.
    pub cwd: PathBuf,
    /// The client's id for this call.
    pub id: Option<String>,
    /// What the agent was asked to do, if that is known.
    pub task: Option<String>,
    pub reasoning: Reasoning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolAction {
    Command(String),
    Edit(EditTool, Vec<Edit>),
    Read(Vec<String>),
    Search(Search),
    /// A URL, or a search.
    Web(String),
    Mcp {
        /// The server's name and the tool's, joined as the client joins them.
        name: String,
        arguments: serde_json::Value,
    },
    /// Any other tool of the client itself, with its arguments.
    Other(serde_json::Value),
}

/// Lists or searches a folder, or searches one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub path: String,
    pub globs: Vec<String>,
    /// The pattern of the lines that it shows. `None` if it shows only names or counts.
    pub shown_lines: Option<String>,
    pub ignores_case: bool,
    /// It also shows the lines around a match.
    pub has_context: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditTool {
    Write,
    Edit,
    MultiEdit,
    Patch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub path: String,
    pub change: Change,
    pub moved_to: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Write(String),
    Replace(Vec<Replacement>),
    Patch(Vec<Hunk>),
    Delete,
}

/// One part of a patch, in whole lines. `old` is searched for below the previous hunk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hunk {
    /// A line somewhere above `old`, which narrows the search.
    pub heading: String,
    pub old: String,
    pub new: String,
    pub is_at_end: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Replacement {
    /// The text to replace. If it is empty, `new` goes at the end.
    pub old: String,
    pub new: String,
    pub all: bool,
}

impl ToolCall {
    pub fn new(tool: &str, action: ToolAction, cwd: PathBuf) -> Self {
        Self {
            tool: tool.to_owned(),
            action,
            cwd,
            id: None,
            task: None,
            reasoning: Reasoning::default(),
        }
    }

    /// Whether its command is for PowerShell, and not for a POSIX shell.
    pub fn is_powershell(&self) -> bool {
        self.tool == "PowerShell"
    }

    /// Identifies the call. It is the same in the payloads before and after the call.
    pub fn identity(&self) -> Digest {
        Digest::of(self.id.clone().unwrap_or_else(|| self.action.text()).as_bytes())
    }
}

impl ToolAction {
    /// The command, the paths, the URL or the arguments.
    pub fn text(&self) -> String {
        match self {
            Self::Command(text) | Self::Web(text) => text.clone(),
            Self::Read(paths) => paths.join("\n"),
            Self::Search(search) => search.paths().join("\n"),
            Self::Edit(_, edits) => Vec::from_iter(edits.iter().map(Edit::heading)).join("\n"),
            Self::Mcp { arguments, .. } | Self::Other(arguments) => arguments.to_string(),
        }
    }

    /// The text that an edit would write. Empty for any other action.
    pub fn detail(&self) -> String {
        match self {
            Self::Edit(_, edits) if edits.len() == 1 => edits[0].change.text(),
            Self::Edit(_, edits) => edits
                .iter()
                .map(|edit| format!("{}\n{}\n", edit.heading(), edit.change.text()))
                .collect(),
            _ => String::new(),
        }
    }

    /// Whether it calls one of Drawbridge's own tools. The checkpoint decides about those, not the
    /// guard.
    pub fn is_drawbridge_tool(&self) -> bool {
        let Self::Mcp { name, .. } = self else { return false };
        name.strip_prefix("drawbridge__").is_some_and(|tool| !tool.contains("__"))
    }
}

impl Search {
    /// The path that is searched, and each glob below it.
    pub fn paths(&self) -> Vec<String> {
        let files = self.globs.iter().map(|glob| format!("{}/{glob}", self.path));
        [self.path.clone()].into_iter().chain(files).collect()
    }
}

impl Edit {
    pub fn new(path: &str, change: Change) -> Self {
        Self { path: path.to_owned(), change, moved_to: None }
    }

    fn heading(&self) -> String {
        match (&self.change, &self.moved_to) {
            (Change::Delete, _) => format!("delete {}", self.path),
            (_, Some(to)) => format!("move {} to {to}", self.path),
            _ => self.path.clone(),
        }
    }
}

impl Change {
    fn text(&self) -> String {
        let marked = |mark: char, text: &str| -> String {
            text.lines().map(|line| format!("{mark}{line}\n")).collect()
        };
        match self {
            Self::Write(content) => content.clone(),
            Self::Delete => String::new(),
            Self::Replace(replacements) => {
                let hunks = replacements.iter().map(|Replacement { old, new, all }| {
                    let heading = if *all { "@@ everywhere" } else { "@@" };
                    format!("{heading}\n{}{}", marked('-', old), marked('+', new))
                });
                hunks.collect()
            }
            Self::Patch(hunks) => {
                let hunks = hunks.iter().map(|Hunk { heading, old, new, .. }| {
                    let heading = format!("@@ {heading}");
                    format!("{}\n{}{}", heading.trim_end(), marked('-', old), marked('+', new))
                });
                hunks.collect()
            }
        }
    }
}
