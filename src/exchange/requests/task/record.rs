//! The form that a task has in the vault.

use std::num::NonZeroUsize;

use drawbridge_checkpoint::{ClearanceRecord, StoredClearance, TaskApproval, TaskPatch, ToAgent};
use drawbridge_model::{
    Commands, FileSource, PublicKey, ReceiptFormat, RequestId, RunFault, TaskReceipt, TaskStatus,
    Text, Timestamp,
};
use drawbridge_store::FromVault;
use serde::{Deserialize, Serialize};

use super::{Remark, RemarkKind, Task};
use crate::requests::BodyRecord;
use crate::runs::TaskLocation;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct TaskRecord {
    thread: Vec<RemarkRecord>,
    asked: u32,
    replied: u32,
    receipt: Option<TaskReceipt>,
    has_new_note: bool,
    sent_by_touch: bool,
    brief: Option<(ClearanceRecord<ToAgent>, Timestamp)>,
    place: Option<TaskLocation>,
    session: Option<String>,
    commands: Option<Commands>,
    lost_a_run: bool,
    outcome: Option<(TaskStatus, Option<RunFault>)>,
    patch: Option<TaskPatch>,
    warning: Option<String>,
    #[serde(default)]
    received_patch: Option<String>,
    #[serde(default)]
    receipt_format: ReceiptFormat,
    #[serde(default)]
    patch_source: Option<FileSource>,
    #[serde(default)]
    first_task: Option<RequestId>,
    #[serde(default)]
    began: Option<Timestamp>,
    #[serde(default)]
    latest_follow_up: Option<RequestId>,
    #[serde(default)]
    is_discarded: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    discarded_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    changes_left_out: Option<NonZeroUsize>,
}

#[derive(Serialize, Deserialize)]
struct RemarkRecord {
    id: RequestId,
    at: Timestamp,
    kind: RemarkKind,
    text: Text,
    cleared: Option<ClearanceRecord<ToAgent>>,
    sent: bool,
}

impl From<Task> for TaskRecord {
    fn from(task: Task) -> Self {
        let thread = task.thread.into_iter().map(|Remark { id, at, kind, text, cleared, sent }| {
            RemarkRecord {
                id,
                at,
                kind,
                text,
                cleared: cleared.map(StoredClearance::into_record),
                sent,
            }
        });
        Self {
            thread: thread.collect(),
            asked: task.asked,
            replied: task.replied,
            receipt: task.receipt,
            has_new_note: task.has_new_note,
            sent_by_touch: task.approval_to_send.is_some(),
            brief: task.approved.map(|(clearance, at)| (clearance.into_record(), at)),
            place: task.location,
            session: task.session,
            commands: task.commands,
            lost_a_run: task.lost_a_run,
            outcome: task.outcome,
            patch: task.patch,
            warning: task.warning,
            received_patch: task.received_patch,
            receipt_format: task.receipt_format,
            patch_source: task.patch_source,
            first_task: task.first_task,
            began: task.began,
            latest_follow_up: task.latest_follow_up,
            is_discarded: task.is_discarded,
            discarded_at: task.discarded_at,
            changes_left_out: task.changes_left_out,
        }
    }
}

impl Task {
    pub(crate) fn load(
        id: RequestId,
        peer: PublicKey,
        body: BodyRecord,
        proof: &FromVault,
    ) -> Self {
        let record = *body.task.unwrap_or_default();
        let clearance = |stored| StoredClearance::from_record(stored, proof);
        let thread =
            record.thread.into_iter().map(|RemarkRecord { id, at, kind, text, cleared, sent }| {
                Remark { id, at, kind, text, cleared: cleared.map(clearance), sent }
            });
        Self {
            text: body.question,
            thread: thread.collect(),
            asked: record.asked,
            replied: record.replied,
            receipt: record.receipt,
            has_new_note: record.has_new_note,
            approval_to_send: record
                .sent_by_touch
                .then(|| TaskApproval::from_record(peer, id, proof)),
            approved: record.brief.map(|(stored, at)| (clearance(stored), at)),
            location: record.place,
            session: record.session,
            commands: record.commands,
            lost_a_run: record.lost_a_run,
            outcome: record.outcome,
            patch: record.patch,
            warning: record.warning,
            received_patch: record.received_patch,
            receipt_format: record.receipt_format,
            patch_source: record.patch_source,
            first_task: record.first_task,
            began: record.began,
            latest_follow_up: record.latest_follow_up,
            is_discarded: record.is_discarded,
            discarded_at: record.discarded_at,
            changes_left_out: record.changes_left_out,
        }
    }
}
