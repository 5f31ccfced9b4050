//! The part of a tool's result that comes from a peer.
//!
//! Every way to add to it takes a [`Cleared`] message, and reads the text from that message. The
//! functions that pick a part of the message are plain `fn`s, which cannot capture other text.

use std::num::NonZeroUsize;

use drawbridge_checkpoint::{Cleared, ToAgent};
use drawbridge_files::SavedFiles;
use drawbridge_model::wire::Message;
use drawbridge_model::{Digest, Name, TaskReceipt, TestRun, Text};
use serde::Serialize;
use serde_json::{Map, Value};

use super::budget::size_in_result;
use crate::requests::task::ReceivedPatch;
use crate::views::ResultBudget;

/// Collects a peer's text for one request's result, within a budget.
pub(crate) struct AgentContent {
    text: PeerContent,
    budget: ResultBudget,
    /// Where the agent wants the main text or the list to begin.
    offset: usize,
    next_offset: Option<usize>,
    needs_new_request: bool,
}

/// The fields of a result that come from a peer. Only [`AgentContent`] can fill them.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct PeerContent {
    /// The task's receipt, which has been verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<TaskReceipt>,
    #[serde(flatten)]
    task_result: Option<TaskResult>,
    /// Where the files that came with a question or a task were saved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<String>,
    #[serde(flatten)]
    saved: Option<SavedLocation>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    untrusted_from_other_agent: Map<String, Value>,
}

/// What an agent most needs from a task's receipt.
#[derive(Clone, Debug, Serialize)]
struct TaskResult {
    /// Null until the patch has arrived.
    patch: Option<ReceivedPatch>,
    /// Null if the worker's node ran no tests.
    tests: Option<TestSummary>,
}

#[derive(Clone, Debug, Serialize)]
struct TestSummary {
    command: Text,
    exit_status: Option<i32>,
    changed_test_files: bool,
}

/// Where received files are. This computer chose the path, though from the sender's name for them.
#[derive(Clone, Debug, Serialize)]
struct SavedLocation {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<Digest>,
    /// A file that lists every rename, when there are too many for the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    renames_file: Option<String>,
    /// How many files were executable on the sender's computer.
    #[serde(skip_serializing_if = "Option::is_none")]
    executables: Option<NonZeroUsize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    executables_file: Option<String>,
}

pub(super) struct FinishedContent {
    pub content: PeerContent,
    pub bytes: usize,
    pub next_offset: Option<usize>,
    pub needs_new_request: bool,
}

impl PeerContent {
    pub fn has_text(&self) -> bool {
        self.receipt.is_some() || !self.untrusted_from_other_agent.is_empty()
    }

    pub fn has_saved_files(&self) -> bool {
        self.saved.is_some()
    }

    pub fn length_of(&self, list: &str) -> usize {
        self.untrusted_from_other_agent.get(list).and_then(Value::as_array).map_or(0, Vec::len)
    }

    /// Moves the entries of a list from another request's content to this one, each with `peer` in it.
    pub fn append_list(&mut self, list: &str, mut other: Self, peer: &Name) {
        let Some(Value::Array(mut entries)) = other.untrusted_from_other_agent.remove(list) else {
            return;
        };
        for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
            entry.shift_insert(0, "peer".to_owned(), peer.as_str().into());
        }
        let all = self.untrusted_from_other_agent.entry(list).or_insert(Value::Array(Vec::new()));
        all.as_array_mut().into_iter().for_each(|all| all.append(&mut entries));
    }
}

impl AgentContent {
    pub(super) fn new(budget: ResultBudget, offset: usize) -> Self {
        Self {
            text: PeerContent::default(),
            budget,
            offset,
            next_offset: None,
            needs_new_request: false,
        }
    }

    /// Adds a short part of the message, whole.
    pub fn add_field<T: Serialize>(
        &mut self,
        name: &str,
        cleared: &Cleared<ToAgent>,
        pick: fn(&Message) -> T,
    ) {
        let value = pick(cleared.item().message());
        self.budget.spend_on(&value);
        self.insert(name, &value);
    }

    /// Adds as much of the message's main text as fits. Call it last, since it uses up the budget.
    pub fn add_main_text(&mut self, name: &str, cleared: &Cleared<ToAgent>) {
        let text = cleared.item().message().words().map(|text| {
            let (part, next_offset) = self.budget.take_text(text.as_str(), self.offset);
            self.next_offset = next_offset;
            part
        });
        self.text.untrusted_from_other_agent.shift_insert(0, name.to_owned(), text.into());
    }

    /// Adds as much of a list as fits. `first` is the offset that its first entry has.
    pub fn add_list<T: Serialize>(
        &mut self,
        name: &str,
        cleared: &Cleared<ToAgent>,
        first: usize,
        pick: fn(&Message) -> Vec<T>,
    ) {
        let entries = pick(cleared.item().message());
        let (page, next) = self.budget.take_page(entries, self.offset.saturating_sub(first));
        self.next_offset = next.map(|next| first + next);
        self.insert(name, &page);
    }

    /// Says that the list goes on at this offset, but only in the reply to another request.
    pub fn continue_with_new_request(&mut self, offset: Option<usize>) {
        if self.next_offset.is_none() {
            self.needs_new_request = offset.is_some();
            self.next_offset = offset.filter(|&offset| offset > self.offset);
        }
    }

    /// Adds the main texts of the last of these messages that fit in `limit`, in their order.
    pub fn add_newest_texts(
        &mut self,
        name: &str,
        messages: impl DoubleEndedIterator<Item = Cleared<ToAgent>>,
        limit: usize,
    ) {
        let texts = messages.rev().filter_map(|cleared| cleared.item().message().words().cloned());
        let (mut newest, _) = ResultBudget::new(limit).take_page(texts, 0);
        newest.reverse();
        self.budget.spend_on(&newest);
        self.insert(name, &newest);
    }

    /// Adds a task's receipt, in its short form if the whole takes more than `limit`.
    pub fn add_receipt(
        &mut self,
        cleared: &Cleared<ToAgent>,
        patch: Option<ReceivedPatch>,
        limit: usize,
    ) {
        let Message::TaskResult { receipt, .. } = cleared.item().message() else { return };
        let fits = size_in_result(receipt) <= limit;
        self.text.receipt = Some(if fits { (**receipt).clone() } else { receipt.short() });
        let tests = receipt.work.as_ref().and_then(|work| work.tests.clone());
        let tests = tests.map(|TestRun { command, exit_status, changed_test_files, .. }| {
            TestSummary { command, exit_status, changed_test_files }
        });
        self.text.task_result = Some(TaskResult { patch, tests });
        self.budget.spend_on(&(&self.text.receipt, &self.text.task_result));
    }

    /// Adds where the attachments that `cleared` lists were saved. The same touch cleared their names.
    pub fn add_attachments(&mut self, cleared: &Cleared<ToAgent>, paths: &[String]) {
        let listed = cleared.item().message().attachments().len();
        self.text.attachments = paths.iter().take(listed).cloned().collect();
        self.text.attachments.iter().for_each(|path| self.budget.spend_on(path));
    }

    /// Adds where the files that `cleared` offered were saved. Their names were screened with it.
    pub fn add_saved_files(&mut self, cleared: &Cleared<ToAgent>, saved: &SavedFiles) {
        let (Message::Files { note, .. } | Message::Offer { note, .. }) = cleared.item().message()
        else {
            return;
        };
        let SavedFiles { path, sha256, renamed, renames_file, executables_file, .. } =
            saved.clone();
        let executables = NonZeroUsize::new(saved.executable_count);
        self.text.saved =
            Some(SavedLocation { path, sha256, renames_file, executables, executables_file });
        self.budget.spend_on(&(&self.text.saved, note));
        let (renamed, next_offset) = self.budget.take_page(renamed, self.offset);
        self.next_offset = next_offset;
        if note.is_some() || !renamed.is_empty() {
            self.insert("note", note);
            self.insert("renamed", &renamed);
        }
    }

    pub(super) fn finish(self) -> FinishedContent {
        let Self { text, budget, next_offset, needs_new_request, .. } = self;
        FinishedContent { content: text, bytes: budget.used(), next_offset, needs_new_request }
    }

    fn insert(&mut self, name: &str, value: &impl Serialize) {
        let value = serde_json::to_value(value).expect("views serialise");
        self.text.untrusted_from_other_agent.insert(name.to_owned(), value);
    }
}
