//! A node's signed record of a task that was done on it. `docs/tasks.md` describes the format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::{
    MAX_CHANGED_FILES, MAX_COMMANDS, MAX_TEST_COMMAND_BYTES, MAX_TEST_OUTPUT_BYTES, MAX_WORK_BYTES,
};
use super::text::is_commit_id;
use super::{
    ChangedFile, Commands, Digest, Identity, PublicKey, RequestId, RunFault, Signature, TestRun,
    Text, Timestamp,
};

/// A domain separator, which keeps a receipt's signature from being valid for anything else.
const PURPOSE: &str = "drawbridge task receipt\n";
/// What the test run and the commands' exit statuses may add to `MAX_WORK_BYTES`. JSON escaping can
/// turn one byte into six, and each exit status takes up to twelve bytes.
const EXTRA_BYTES_FOR_RESULTS: usize =
    6 * (MAX_TEST_COMMAND_BYTES + MAX_TEST_OUTPUT_BYTES) + 16 * MAX_COMMANDS;

/// A node cannot verify a receipt with a field or a fault that it does not know. So a task says which
/// format its asker reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct ReceiptFormat(u32);

impl ReceiptFormat {
    pub const FIRST: Self = Self(1);
    /// This format adds the base, the tests and the commands' exit statuses.
    pub const CURRENT: Self = Self(2);

    pub fn is_first(&self) -> bool {
        *self <= Self::FIRST
    }
}

impl Default for ReceiptFormat {
    fn default() -> Self {
        Self::FIRST
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "ReceiptJson", into = "ReceiptJson")]
pub struct TaskReceipt {
    pub facts: ReceiptFacts,
    /// The short form of a receipt leaves this out, and can still be verified.
    pub work: Option<ObservedWork>,
    signature: Signature,
}

/// What is signed. There is no free text in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReceiptFacts {
    format: ReceiptFormat,
    pub id: RequestId,
    pub task_sha256: Digest,
    pub asker: PublicKey,
    pub worker: PublicKey,
    #[serde(with = "super::time::as_date")]
    #[schemars(with = "String")]
    pub approved_at: Timestamp,
    #[serde(with = "super::time::as_date")]
    #[schemars(with = "String")]
    pub finished_at: Timestamp,
    pub status: TaskStatus,
    pub fault: Option<RunFault>,
    pub patch_sha256: Option<Digest>,
    work_sha256: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskStatus {
    Done,
    Failed,
    Cancelled,
}

/// What the node saw the agent do. The agent chose these names and commands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObservedWork {
    pub files: Observed<ChangedFile>,
    pub files_left_out: usize,
    pub commands: Observed<Text>,
    pub commands_left_out: usize,
    /// The exit status of each of `commands`, if the agent client reported it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exit_statuses: Vec<Option<i32>>,
    /// The id of the commit that the task started from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The task started with the owner's uncommitted work on top of `base`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_uncommitted_work: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestRun>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "the list of files or commands is not as a node writes it")]
pub enum Observed<T> {
    #[serde(rename = "not observed")]
    Not,
    #[serde(untagged)]
    These(Vec<T>),
}

/// A task as it ended, for [`TaskReceipt::sign`].
pub struct EndedTask<'a> {
    /// The newest format that the asker reads.
    pub format: ReceiptFormat,
    pub id: RequestId,
    pub task: &'a Text,
    pub asker: PublicKey,
    pub approved_at: Timestamp,
    pub finished_at: Timestamp,
    pub status: TaskStatus,
    pub fault: Option<RunFault>,
    pub patch_sha256: Option<Digest>,
    pub work: ObservedWork,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
struct ReceiptJson {
    #[serde(flatten)]
    #[schemars(with = "ReceiptFacts")]
    facts: serde_json::Map<String, serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    untrusted_from_other_agent: Option<ObservedWork>,
    signature: Signature,
}

impl TaskReceipt {
    pub fn sign(worker: &Identity, ended: EndedTask) -> Self {
        let ended = if ended.format.is_first() {
            ended.in_first_format()
        } else {
            EndedTask { format: ReceiptFormat::CURRENT, ..ended }
        };
        let facts = ReceiptFacts {
            format: ended.format,
            id: ended.id,
            task_sha256: Digest::of(ended.task.as_str().as_bytes()),
            asker: ended.asker,
            worker: worker.public_key(),
            approved_at: ended.approved_at,
            finished_at: ended.finished_at,
            status: ended.status,
            fault: ended.fault,
            patch_sha256: ended.patch_sha256,
            work_sha256: ended.work.digest(),
        };
        Self { signature: worker.sign(&facts.signed_bytes()), facts, work: Some(ended.work) }
    }

    /// Whether the receipt is as `facts.worker` signed it. The caller must check whose key that is.
    pub fn is_intact(&self) -> bool {
        (ReceiptFormat::FIRST..=ReceiptFormat::CURRENT).contains(&self.facts.format)
            && self.facts.worker.signed(&self.facts.signed_bytes(), &self.signature)
            && self.work.as_ref().is_none_or(|work| work.digest() == self.facts.work_sha256)
    }

    /// Whether this is an intact receipt for exactly this task, asker and worker.
    pub fn is_for(&self, id: RequestId, task: &Text, asker: PublicKey, worker: PublicKey) -> bool {
        let facts = &self.facts;
        (facts.id, facts.asker, facts.worker) == (id, asker, worker)
            && facts.task_sha256 == Digest::of(task.as_str().as_bytes())
            && self.is_intact()
    }

    /// The receipt without its `work`. It can still be verified.
    pub fn short(&self) -> Self {
        Self { facts: self.facts.clone(), work: None, signature: self.signature }
    }
}

impl EndedTask<'_> {
    fn in_first_format(self) -> Self {
        use RunFault::*;
        let fault = self.fault.map(|fault| match fault {
            UnknownProject | UnknownBase | DiskFull | NothingToContinue => NoFolder,
            fault => fault,
        });
        let work = ObservedWork {
            exit_statuses: Vec::new(),
            base: None,
            had_uncommitted_work: false,
            tests: None,
            ..self.work
        };
        Self { format: ReceiptFormat::FIRST, fault, work, ..self }
    }
}

impl ReceiptFacts {
    fn signed_bytes(&self) -> Vec<u8> {
        [PURPOSE.as_bytes(), &json(self)].concat()
    }
}

impl ObservedWork {
    /// `files` comes with the number of files that were already left out. More are left out until
    /// the lists fit.
    pub fn new(files: Option<(Vec<ChangedFile>, usize)>, commands: Option<Commands>) -> Self {
        let mut exit_statuses = Vec::new();
        let commands = commands.map(|mut commands| {
            let listed;
            (listed, exit_statuses) = commands.take().into_iter().unzip();
            (listed, commands.left_out)
        });
        let (files, files_left_out) = Observed::truncated_to_fit(files, MAX_CHANGED_FILES);
        let (commands, commands_left_out) = Observed::truncated_to_fit(commands, MAX_COMMANDS);
        exit_statuses.truncate(commands.list().len());
        Self {
            files,
            files_left_out,
            commands,
            commands_left_out,
            exit_statuses,
            base: None,
            had_uncommitted_work: false,
            tests: None,
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        let tests = self.tests.iter().flat_map(|tests| [&tests.command, &tests.output]);
        self.files.list().iter().map(|file| &file.path).chain(self.commands.list()).chain(tests)
    }

    pub fn is_within_limits(&self) -> bool {
        self.files.list().len() <= MAX_CHANGED_FILES
            && self.commands.list().len() <= MAX_COMMANDS
            && self.exit_statuses.len() <= MAX_COMMANDS
            && self.base.as_deref().is_none_or(is_commit_id)
            && self.tests.as_ref().is_none_or(|tests| {
                tests.command.is_plain_within(MAX_TEST_COMMAND_BYTES)
                    && tests.output.as_str().len() <= MAX_TEST_OUTPUT_BYTES
            })
            && json(self).len() <= MAX_WORK_BYTES + EXTRA_BYTES_FOR_RESULTS
    }

    fn digest(&self) -> Digest {
        Digest::of(&json(self))
    }
}

impl<T: Serialize> Observed<T> {
    pub fn list(&self) -> &[T] {
        match self {
            Self::These(items) => items,
            Self::Not => &[],
        }
    }

    /// Keeps the first items, up to `most` and to half of `MAX_WORK_BYTES`. `seen` and the result
    /// both come with the number of items that were left out.
    fn truncated_to_fit(seen: Option<(Vec<T>, usize)>, most: usize) -> (Self, usize) {
        let Some((mut items, left_out)) = seen else { return (Self::Not, 0) };
        let all = items.len();
        let mut bytes = 0;
        items.truncate(most);
        items.retain(|item| {
            bytes += json(item).len() + 1;
            bytes < MAX_WORK_BYTES / 2 - 256
        });
        let left_out = left_out + all - items.len();
        (Self::These(items), left_out)
    }
}

impl TryFrom<ReceiptJson> for TaskReceipt {
    type Error = serde_json::Error;

    /// Goes through a map, because a flattened struct would accept unknown, unsigned fields.
    fn try_from(written: ReceiptJson) -> Result<Self, Self::Error> {
        let ReceiptJson { facts, untrusted_from_other_agent: work, signature } = written;
        Ok(Self { facts: serde_json::from_value(facts.into())?, work, signature })
    }
}

impl From<TaskReceipt> for ReceiptJson {
    fn from(TaskReceipt { facts, work, signature }: TaskReceipt) -> Self {
        let facts = serde_json::from_slice(&json(&facts)).expect("facts are an object");
        Self { facts, untrusted_from_other_agent: work, signature }
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a receipt serialises")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Bytes, FileChange};

    fn text(text: &str) -> Text {
        text.to_owned().try_into().unwrap()
    }

    fn signed(work: ObservedWork) -> TaskReceipt {
        let ended = EndedTask {
            format: ReceiptFormat::CURRENT,
            id: Bytes([1; 10]),
            task: &text("Fix it."),
            asker: PublicKey(Bytes([2; 32])),
            approved_at: Timestamp::default(),
            finished_at: Timestamp::now(),
            status: TaskStatus::Done,
            fault: None,
            patch_sha256: None,
            work,
        };
        TaskReceipt::sign(&Identity::from_seed(&Bytes([3; 32])), ended)
    }

    fn file(path: &str) -> ChangedFile {
        ChangedFile { path: text(path), change: FileChange::Added, sha256: Some(Bytes([4; 32])) }
    }

    fn verifies(json: Value) -> bool {
        serde_json::from_value::<TaskReceipt>(json).is_ok_and(|receipt| receipt.is_intact())
    }

    #[test]
    fn no_field_can_be_changed_or_added() {
        let receipt = signed(ObservedWork::new(Some((vec![file("a.rs")], 0)), None));
        let written = json!(receipt);
        assert_eq!(written["untrusted_from_other_agent"]["commands"], "not observed");
        assert!(verifies(written.clone()) && verifies(json!(receipt.short())));

        let other = json!(Bytes([9; 32]));
        let changes = [
            ("/format", json!(1)),
            ("/id", json!(Bytes([9; 10]))),
            ("/task_sha256", other.clone()),
            ("/asker", other.clone()),
            ("/worker", json!(Identity::from_seed(&Bytes([9; 32])).public_key())),
            ("/approved_at", json!("2020-01-01T00:00:00.000Z")),
            ("/approved_at", json!("1970-01-01T00:00:00.0001Z")),
            ("/finished_at", json!("2020-01-01T00:00:00.000Z")),
            ("/status", json!("failed")),
            ("/fault", json!("quota")),
            ("/patch_sha256", other.clone()),
            ("/work_sha256", other.clone()),
            ("/untrusted_from_other_agent/files/0/sha256", other),
            ("/untrusted_from_other_agent/files_left_out", json!(1)),
            ("/untrusted_from_other_agent/commands", json!([])),
        ];
        for (pointer, value) in changes {
            let mut changed = written.clone();
            *changed.pointer_mut(pointer).unwrap() = value;
            assert!(!verifies(changed), "{pointer}");
        }
        for pointer in ["", "/untrusted_from_other_agent", "/untrusted_from_other_agent/files/0"] {
            let mut added = written.clone();
            added.pointer_mut(pointer).unwrap()["reviewed"] = json!(true);
            assert!(!verifies(added), "{pointer}");
        }
    }

    #[test]
    fn the_longest_names_are_counted_instead_of_listed() {
        let files = vec![file(&"\u{1}".repeat(4000)); MAX_CHANGED_FILES];
        let work = ObservedWork::new(Some((files, 7)), None);
        assert!(work.is_within_limits());
        assert_eq!(work.files.list().len() + work.files_left_out, MAX_CHANGED_FILES + 7);
    }
}
