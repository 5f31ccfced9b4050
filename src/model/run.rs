//! What is known about one run of a woken agent.

use std::collections::{HashMap, VecDeque};
use std::iter::repeat;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::{MAX_COMMAND_BYTES, MAX_COMMANDS, MAX_PRINTED_BYTES, MAX_PRINTED_LINE_BYTES};
use super::{Bytes, Digest, Text};

/// A run's id. It is short because it is part of a socket's path.
pub type RunId = Bytes<4>;

/// Why a run gave no result. The asker is told this much, and no free text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunFault {
    NoSandbox,
    NoClient,
    ClientTooOld,
    /// The project's folder, or the copy of it, could not be made ready.
    NoFolder,
    /// No project of that name is shared with the asker, or it takes no tasks.
    UnknownProject,
    /// The project has no such commit, branch or tag.
    UnknownBase,
    DiskFull,
    /// The earlier task of a follow-up was discarded, has expired, or may no longer be continued.
    NothingToContinue,
    Login,
    Quota,
    Crashed,
    NoAnswer,
    TimeLimit,
    /// The node stopped during the run.
    Interrupted,
    SettingsChanged,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunFailure {
    pub fault: RunFault,
    /// The cause and the next step. Only this computer's person sees it.
    pub detail: String,
}

/// What a run printed and did. It keeps the newest part, so its size is bounded.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Transcript {
    /// The client's name for the conversation, with which it is resumed.
    pub session: Option<String>,
    lines: VecDeque<TranscriptLine>,
    lines_left_out: usize,
    bytes: usize,
    /// `None` if the client has no event stream that shows them.
    pub commands: Option<Commands>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TranscriptLine {
    pub kind: LineKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Said,
    Thought,
    /// A call of a tool, a command included.
    Action,
    /// What a tool returned.
    Result,
    /// Something was refused or failed, or the client complained.
    Warning,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Commands {
    pub listed: Vec<Text>,
    pub left_out: usize,
    /// The exit status of each of `listed`, if the client reported it.
    #[serde(default)]
    exit_statuses: Vec<Option<i32>>,
}

/// The node's own run of a project's test command, after the agent has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestRun {
    pub command: Text,
    /// `None` if there was a `problem`.
    pub exit_status: Option<i32>,
    pub problem: Option<TestProblem>,
    /// The end of what the command printed, which may be empty.
    pub output: Text,
    /// Whether the task added, changed or deleted a test, or a file that configures the tests.
    pub changed_test_files: bool,
}

/// Why a test command has no exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestProblem {
    TimeLimit,
    NotStarted,
}

/// The result of trying a project's test command from the page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct TestTrial {
    /// `None` if there was a `problem`.
    pub exit_status: Option<i32>,
    pub problem: Option<TestProblem>,
    /// The end of what the command printed. This is empty for a folder that is not yet a project's.
    pub output: String,
    pub seconds: u64,
    /// Whether the command ran without the internet.
    pub offline: bool,
    pub missing: Option<MissingForTests>,
    /// What to do next, in full sentences.
    pub advice: Option<String>,
}

/// What a failed test command lacked, as far as its output shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MissingForTests {
    Program,
    Dependencies,
    Network,
}

/// How often the guard let each command run.
#[derive(Default)]
pub struct AllowedCommands(HashMap<Digest, usize>);

/// A file that a task changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangedFile {
    /// Relative to the folder that was copied, with `/` between names.
    pub path: Text,
    pub change: FileChange,
    /// The hash of the new content or, for a link, of its target path.
    pub sha256: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileChange {
    Added,
    Modified,
    Deleted,
}

impl RunFault {
    pub fn because(self, detail: impl ToString) -> RunFailure {
        RunFailure { fault: self, detail: detail.to_string() }
    }
}

impl Transcript {
    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &TranscriptLine> {
        self.lines.iter()
    }

    pub fn lines_left_out(&self) -> usize {
        self.lines_left_out
    }

    /// Adds a line, and drops the oldest lines if the transcript is then too large.
    pub fn print(&mut self, kind: LineKind, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        let line = TranscriptLine { kind, text: shortened(text, MAX_PRINTED_LINE_BYTES) };
        self.bytes += line.size();
        self.lines.push_back(line);
        while self.bytes > MAX_PRINTED_BYTES
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.size();
            self.lines_left_out += 1;
        }
    }

    /// Records a command that ran. Do not call this for one that was only asked for.
    pub fn record_command(&mut self, command: &str, exit_status: Option<i32>) {
        let command = Text::try_from(shortened(command, MAX_COMMAND_BYTES)).ok();
        self.commands.get_or_insert_default().extend(command.map(|command| (command, exit_status)));
    }

    /// Adds the exit status to a command that was recorded when it started.
    pub fn record_exit_status(&mut self, command: &str, exit_status: i32) {
        let command = shortened(command, MAX_COMMAND_BYTES);
        let Commands { listed, exit_statuses, .. } = self.commands.get_or_insert_default();
        let latest = (listed.iter().zip(exit_statuses))
            .rfind(|(listed, status)| listed.as_str() == command && status.is_none());
        if let Some((_, status)) = latest {
            *status = Some(exit_status);
        }
    }
}

impl AllowedCommands {
    /// Records a command. Call this when the command is asked for, and again if it may run.
    pub fn note(&mut self, command: &str, may_run: bool) {
        let listed = Digest::of(shortened(command, MAX_COMMAND_BYTES).as_bytes());
        *self.0.entry(listed).or_default() += usize::from(may_run);
    }

    /// Removes commands that the guard did not let run. In the output of an interrupted run, a held
    /// command looks like one that was running.
    pub fn correct(mut self, transcript: &mut Transcript) {
        let Some(commands) = &mut transcript.commands else { return };
        let ran = commands.take().into_iter().filter(|(command, _)| {
            let times = self.0.get_mut(&Digest::of(command.as_str().as_bytes()));
            times.is_none_or(|times| std::mem::replace(times, times.saturating_sub(1)) > 0)
        });
        commands.extend(ran);
    }
}

impl TranscriptLine {
    fn size(&self) -> usize {
        self.text.len() + size_of::<Self>()
    }
}

impl Commands {
    /// Removes the listed commands, and returns each with its exit status.
    pub fn take(&mut self) -> Vec<(Text, Option<i32>)> {
        let statuses = std::mem::take(&mut self.exit_statuses).into_iter();
        std::mem::take(&mut self.listed).into_iter().zip(statuses.chain(repeat(None))).collect()
    }
}

impl Extend<(Text, Option<i32>)> for Commands {
    fn extend<I: IntoIterator<Item = (Text, Option<i32>)>>(&mut self, commands: I) {
        self.exit_statuses.resize(self.listed.len(), None);
        for (command, exit_status) in commands {
            if self.listed.len() < MAX_COMMANDS {
                self.listed.push(command);
                self.exit_statuses.push(exit_status);
            } else {
                self.left_out += 1;
            }
        }
    }
}

impl TestRun {
    pub fn has_passed(&self) -> bool {
        self.exit_status == Some(0)
    }
}

/// Shortens text to about `bytes`. It cuts between words if possible, since no screen would
/// recognise half of a secret.
fn shortened(text: &str, bytes: usize) -> String {
    match text.split_at(text.floor_char_boundary(bytes)) {
        (_, "") => text.to_owned(),
        (start, _) => {
            format!("{} […]", start.rsplit_once(char::is_whitespace).map_or(start, |parts| parts.0))
        }
    }
}
