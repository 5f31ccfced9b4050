//! The kinds of [`Message`], and for each its request, its limits and its free text.

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use super::limits::{
    BRAIN_PAGE_BYTES, MAX_DECISION_BYTES, MAX_ENTRIES, MAX_NOTE_BYTES, MAX_PATH_BYTES,
    MAX_PROJECTS_PER_PEER, MAX_QUERY_BYTES, MAX_REMOVED_PER_PAGE, MAX_SEARCH_RESULTS,
    MAX_TASK_NOTE_BYTES, MAX_TASK_QUESTION_BYTES,
};
use super::team::{MemberLocation, Roster, TeamId};
use super::wire::{BrainPage, Progress, Revision, TransferOutcome};
use super::{Digest, ObservedWork, RecordedDecision, RequestId, Text};
use crate::{
    Attachment, Listing, ManifestSummary, OfferedProject, ReceiptFormat, RequestDetails, RunFault,
    SkipCounts, SourceCheck, Sources, TaskReceipt, patch_file_name,
};

/// What one node tells another about a request. It stays in the sender's outbox until it is acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[strum_discriminants(name(MessageKind))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Message {
    Question {
        id: RequestId,
        text: Text,
        /// An earlier task of the same asker.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        about: Option<RequestId>,
        /// How many agents in a row have asked a question after reading one, with no touch in
        /// between.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        forwards: Option<u8>,
        #[serde(flatten)]
        details: Box<RequestDetails>,
    },
    Answer {
        id: RequestId,
        text: Text,
        sources: Sources,
        /// What the answering node found for each source. It is empty if that node checked none.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        checks: Vec<SourceCheck>,
    },
    Progress {
        id: RequestId,
        state: Progress,
        /// Why a woken agent gave no answer.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fault: Option<RunFault>,
        /// What the person wrote with a denial.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<Text>,
    },
    Cancel {
        id: RequestId,
    },
    FileRequest {
        id: RequestId,
        path: Text,
        reason: Option<Text>,
    },
    /// The reply to a file request.
    Files {
        id: RequestId,
        summary: ManifestSummary,
        note: Option<Text>,
        /// How many of a folder's entries were skipped.
        #[serde(default)]
        left_out: usize,
        #[serde(default, skip_serializing_if = "SkipCounts::is_empty")]
        left_out_why: SkipCounts,
    },
    /// Files that nobody asked for.
    Offer {
        id: RequestId,
        summary: ManifestSummary,
        note: Option<Text>,
        /// How many of a folder's entries were skipped.
        #[serde(default)]
        left_out: usize,
        #[serde(default, skip_serializing_if = "SkipCounts::is_empty")]
        left_out_why: SkipCounts,
        /// The question or task that the offer is attached to, or the task whose patch it is.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        part_of: Option<RequestId>,
    },
    /// Says how a transfer has ended. Either end can send this.
    Ended {
        id: RequestId,
        outcome: TransferOutcome,
    },
    ListRequest {
        id: RequestId,
        path: Option<Text>,
        pattern: Option<Text>,
        #[serde(default, skip_serializing_if = "super::files::is_zero")]
        offset: usize,
    },
    Listing {
        id: RequestId,
        listing: Listing,
    },
    /// The largest file that the sender of this message sends or takes.
    Limit {
        id: RequestId,
        largest_file: u64,
    },
    /// All the projects that are shared with the receiver. It replaces any earlier list.
    Projects {
        id: RequestId,
        projects: Vec<OfferedProject>,
    },
    Task {
        id: RequestId,
        text: Text,
        /// The newest receipt format that the asker reads.
        #[serde(default, skip_serializing_if = "ReceiptFormat::is_first")]
        receipt_format: ReceiptFormat,
        #[serde(flatten)]
        details: Box<RequestDetails>,
    },
    TaskNote {
        id: RequestId,
        /// The note's own id, by which a repeat is recognised.
        note: RequestId,
        text: Text,
    },
    /// The worker's `turn`-th question, counted from 1.
    TaskQuestion {
        id: RequestId,
        turn: u32,
        text: Text,
    },
    TaskReply {
        id: RequestId,
        turn: u32,
        text: Text,
    },
    TaskResult {
        id: RequestId,
        /// There is no summary if the run failed.
        summary: Option<Text>,
        receipt: Box<TaskReceipt>,
        /// The patch is offered next, with no touch on the worker's computer.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        patch_follows: bool,
        /// How many files the task changed or created that its patch, if it has one, lacks.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        changes_left_out: Option<NonZeroUsize>,
    },
    BrainSearch {
        id: RequestId,
        query: Text,
    },
    BrainResults {
        id: RequestId,
        decisions: Vec<RecordedDecision>,
    },
    BrainPage(BrainPage),
    /// Withdraws the whole copy.
    BrainWithdrawn {
        id: RequestId,
    },
    /// A team's whole roster, as the sender has it.
    Roster {
        id: RequestId,
        roster: Roster,
        locations: Vec<MemberLocation>,
        /// The receiver sends its own roster back, if it has entries that this roster lacks.
        wants_reply: bool,
    },
    /// Asks for the receiver's roster, unless that roster has this digest.
    RosterDigest {
        id: RequestId,
        team: TeamId,
        /// `None` if the sender does not know the team.
        digest: Option<Digest>,
    },
    #[serde(other)]
    Unknown,
}

impl Message {
    pub fn kind(&self) -> MessageKind {
        self.into()
    }

    /// What a message that offers files says about them.
    pub fn manifest(&self) -> Option<ManifestSummary> {
        match self {
            Self::Files { summary, .. } | Self::Offer { summary, .. } => Some(*summary),
            _ => None,
        }
    }

    pub fn question(id: RequestId, text: Text) -> Self {
        Self::Question { id, text, about: None, forwards: None, details: Box::default() }
    }

    pub fn task(id: RequestId, text: Text, details: RequestDetails) -> Self {
        Self::Task { id, text, receipt_format: ReceiptFormat::CURRENT, details: details.into() }
    }

    /// Returns `None` unless the message is a question or a task.
    pub fn details(&self) -> Option<&RequestDetails> {
        match self {
            Self::Question { details, .. } | Self::Task { details, .. } => Some(details),
            _ => None,
        }
    }

    pub fn attachments(&self) -> &[Attachment] {
        self.details().map_or(&[], |details| &details.attachments)
    }

    /// Whether this offers exactly the files that `request` lists as one of its attachments.
    pub fn is_attachment_of(&self, request: &Self) -> bool {
        let &Self::Offer { id, summary, part_of, .. } = self else { return false };
        part_of == request.request()
            && request.attachments().contains(&Attachment { id, digest: summary.digest })
    }

    /// Whether this offers exactly the patch that the receipt names.
    pub fn is_patch_of(&self, receipt: &TaskReceipt) -> bool {
        let &Self::Offer { summary, part_of, .. } = self else { return false };
        let task = receipt.facts.id;
        let is_named = |sha256| summary.is_of_file(patch_file_name(task), sha256);
        part_of == Some(task) && receipt.facts.patch_sha256.is_some_and(is_named)
    }

    /// The oldest revision of the protocol in which a node would understand all of it.
    pub fn revision(&self) -> Revision {
        let has_details =
            self.details().is_some_and(|details| *details != RequestDetails::default());
        if has_details
            || matches!(
                self,
                Self::Projects { .. } | Self::Roster { .. } | Self::RosterDigest { .. }
            )
        {
            Revision::PROJECTS
        } else {
            Revision::default()
        }
    }

    /// The id of the request that the message is about.
    pub fn request(&self) -> Option<RequestId> {
        match self {
            Self::Question { id, .. }
            | Self::Answer { id, .. }
            | Self::Progress { id, .. }
            | Self::Cancel { id }
            | Self::FileRequest { id, .. }
            | Self::Files { id, .. }
            | Self::Offer { id, .. }
            | Self::Ended { id, .. }
            | Self::ListRequest { id, .. }
            | Self::Listing { id, .. }
            | Self::Limit { id, .. }
            | Self::Projects { id, .. }
            | Self::Roster { id, .. }
            | Self::RosterDigest { id, .. }
            | Self::Task { id, .. }
            | Self::TaskNote { id, .. }
            | Self::TaskQuestion { id, .. }
            | Self::TaskReply { id, .. }
            | Self::TaskResult { id, .. }
            | Self::BrainSearch { id, .. }
            | Self::BrainResults { id, .. }
            | Self::BrainPage(BrainPage { id, .. })
            | Self::BrainWithdrawn { id } => Some(*id),
            Self::Unknown => None,
        }
    }

    /// The id of the message's card. It is the request's id, except that a task's note has a card
    /// of its own, since the task goes on meanwhile.
    pub fn card_id(&self) -> Option<RequestId> {
        match self {
            Self::TaskNote { note, .. } => Some(*note),
            _ => self.request(),
        }
    }

    pub fn is_note(&self) -> bool {
        matches!(self, Self::TaskNote { .. })
    }

    /// Whether the message begins a request, and so may be refused because the peer is busy.
    pub fn is_opening(&self) -> bool {
        use Message::*;
        matches!(
            self,
            Question { .. }
                | FileRequest { .. }
                | Offer { .. }
                | ListRequest { .. }
                | Task { .. }
                | BrainSearch { .. }
        )
    }

    /// Whether the message has only closed enums, numbers or a signed roster. Those need no
    /// clearing, unless a denial has a note.
    pub fn is_notice(&self) -> bool {
        use Message::*;
        matches!(
            self,
            Progress { .. }
                | Cancel { .. }
                | Ended { .. }
                | Limit { .. }
                | BrainWithdrawn { .. }
                | Roster { .. }
                | RosterDigest { .. }
        )
    }

    /// Whether the message only reports or withdraws something, and so passes while a computer is
    /// paused.
    pub fn passes_while_paused(&self) -> bool {
        (self.is_notice() || matches!(self, Self::BrainPage(_))) && self.texts().is_empty()
    }

    pub fn decisions(&self) -> &[RecordedDecision] {
        match self {
            Self::BrainResults { decisions, .. } | Self::BrainPage(BrainPage { decisions, .. }) => {
                decisions
            }
            _ => &[],
        }
    }

    pub fn is_within_limits(&self) -> bool {
        let fits = |text: Option<&Text>, bytes| text.is_none_or(|text| text.is_plain_within(bytes));
        let are_valid =
            |all: &[RecordedDecision]| all.iter().all(|one| one.content.check().is_ok());
        match self {
            Self::Question { text, details, .. } => {
                text.check().is_ok() && details.is_within_limits() && details.base.is_none()
            }
            Self::Task { text, details, .. } => text.check().is_ok() && details.is_within_limits(),
            Self::Projects { projects, .. } => {
                projects.len() <= MAX_PROJECTS_PER_PEER
                    && projects.iter().all(OfferedProject::is_within_limits)
            }
            Self::TaskNote { text, .. } => fits(Some(text), MAX_TASK_NOTE_BYTES),
            Self::TaskQuestion { text, .. } | Self::TaskReply { text, .. } => {
                text.check().is_ok() && text.as_str().len() <= MAX_TASK_QUESTION_BYTES
            }
            Self::TaskResult { summary, receipt, .. } => {
                summary.iter().all(|summary| summary.check().is_ok())
                    && receipt.work.as_ref().is_some_and(ObservedWork::is_within_limits)
            }
            Self::Answer { text, sources, checks, .. } => {
                text.check().and(sources.check()).is_ok()
                    && (checks.is_empty() || checks.len() == sources.iter().count())
                    && checks.iter().all(SourceCheck::is_within_limits)
            }
            Self::FileRequest { path, reason, .. } => {
                fits(Some(path), MAX_PATH_BYTES) && fits(reason.as_ref(), MAX_NOTE_BYTES)
            }
            Self::Files { summary, note, .. } | Self::Offer { summary, note, .. } => {
                (1..=MAX_ENTRIES).contains(&summary.entries) && fits(note.as_ref(), MAX_NOTE_BYTES)
            }
            Self::ListRequest { path, pattern, .. } => {
                fits(path.as_ref(), MAX_PATH_BYTES) && fits(pattern.as_ref(), MAX_PATH_BYTES)
            }
            Self::Listing { listing, .. } => listing.is_within_limits(),
            Self::BrainSearch { query, .. } => fits(Some(query), MAX_QUERY_BYTES),
            Self::BrainResults { decisions, .. } => {
                decisions.len() <= MAX_SEARCH_RESULTS && are_valid(decisions)
            }
            Self::BrainPage(page) => {
                let bytes: usize = page.decisions.iter().map(|one| one.content.bytes()).sum();
                bytes <= BRAIN_PAGE_BYTES + MAX_DECISION_BYTES
                    && page.removed.len() <= MAX_REMOVED_PER_PAGE
                    && are_valid(&page.decisions)
            }
            Self::Roster { roster, locations, .. } => roster.is_within_limits(locations),
            Self::Progress { note, .. } => fits(note.as_ref(), MAX_NOTE_BYTES),
            Self::BrainWithdrawn { .. }
            | Self::Cancel { .. }
            | Self::Ended { .. }
            | Self::Limit { .. }
            | Self::RosterDigest { .. }
            | Self::Unknown => true,
        }
    }

    /// The main text of a message that consists mainly of what someone wrote.
    pub fn words(&self) -> Option<&Text> {
        match self {
            Self::Question { text, .. }
            | Self::Answer { text, .. }
            | Self::Task { text, .. }
            | Self::TaskNote { text, .. }
            | Self::TaskQuestion { text, .. }
            | Self::TaskReply { text, .. }
            | Self::BrainSearch { query: text, .. } => Some(text),
            Self::TaskResult { summary, .. } => summary.as_ref(),
            _ => None,
        }
    }

    /// All the free text in the message, which is what the screens must see.
    pub fn texts(&self) -> Vec<&str> {
        let texts: Vec<&Text> = match self {
            // A project's name is only compared with the receiver's own list, and is never passed on.
            Self::Task { text, details, .. } => [text].into_iter().chain(&details.base).collect(),
            Self::Projects { projects, .. } => {
                projects.iter().flat_map(|project| [&project.name, &project.description]).collect()
            }
            Self::Question { text, .. }
            | Self::TaskNote { text, .. }
            | Self::TaskQuestion { text, .. }
            | Self::TaskReply { text, .. }
            | Self::BrainSearch { query: text, .. } => vec![text],
            Self::BrainResults { .. } | Self::BrainPage(_) => {
                self.decisions().iter().flat_map(|one| one.content.texts()).collect()
            }
            Self::Answer { text, sources, .. } => {
                [text].into_iter().chain(sources.iter()).collect()
            }
            Self::TaskResult { summary, receipt, .. } => {
                summary.iter().chain(receipt.work.iter().flat_map(ObservedWork::texts)).collect()
            }
            Self::FileRequest { path, reason, .. } => [path].into_iter().chain(reason).collect(),
            Self::Files { note, .. } | Self::Offer { note, .. } | Self::Progress { note, .. } => {
                note.iter().collect()
            }
            Self::ListRequest { path, pattern, .. } => path.iter().chain(pattern).collect(),
            Self::Listing { listing, .. } => {
                listing.entries.iter().map(|entry| &entry.path).collect()
            }
            Self::BrainWithdrawn { .. }
            | Self::Cancel { .. }
            | Self::Ended { .. }
            | Self::Limit { .. }
            | Self::Roster { .. }
            | Self::RosterDigest { .. }
            | Self::Unknown => Vec::new(),
        };
        texts.into_iter().map(Text::as_str).collect()
    }

    /// The same message with its [`Self::texts`] replaced. `None` if this kind of message cannot be
    /// edited, or the result is not within the limits. A receipt is signed, so it stays as it is.
    pub fn with_texts(&self, mut texts: impl Iterator<Item = String>) -> Option<Self> {
        let mut message = self.clone();
        let (Self::Question { text, .. }
        | Self::Answer { text, .. }
        | Self::Task { text, .. }
        | Self::TaskNote { text, .. }
        | Self::TaskQuestion { text, .. }
        | Self::TaskReply { text, .. }
        | Self::TaskResult { summary: Some(text), .. }) = &mut message
        else {
            return None;
        };
        *text = texts.next()?.try_into().ok()?;
        if let Self::Answer { sources, checks, .. } = &mut message {
            let edited = Vec::from_iter(texts).try_into().ok()?;
            if std::mem::replace(sources, edited) != *sources {
                checks.clear();
            }
        }
        message.is_within_limits().then_some(message)
    }
}
