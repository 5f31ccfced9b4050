//! The end of a task on the worker's computer: its changes are inspected, and the receipt is signed.

use drawbridge_checkpoint::{TaskPatch, ToPeer};
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Commands, EndedTask, ObservedWork, Problem, RequestId, RunFault, TaskChanges, TaskReceipt,
    TaskStatus, Text,
};
use drawbridge_screen as screen;
use drawbridge_screen::Screen;

use super::{CONCLUDING, RemarkKind, Task, add_remark, update_task};
use crate::requests::request::Request;
use crate::requests::stage::Stage;
use crate::requests::{archive, clearing, lifecycle, patch};
use crate::{State, Transaction, notices};

/// The whole receipt, for an agent or a command. The asker gets it only once it has been cleared.
pub fn receipt(state: &State, id: RequestId) -> Result<TaskReceipt, Problem> {
    let request = archive::require(state, id)?;
    let cleared = request.for_agent.as_ref().and_then(|stored| state.checkpoint.revalidate(stored));
    if let Some(Message::TaskResult { receipt, .. }) =
        cleared.as_ref().map(|cleared| cleared.item().message())
    {
        return Ok((**receipt).clone());
    }
    let kept = request.body_as::<Task>().and_then(|task| task.receipt.clone());
    kept.filter(|receipt| receipt.facts.worker == state.own_key).ok_or(Problem::NoReceipt)
}

pub(crate) fn conclude(
    tx: &mut Transaction,
    id: RequestId,
    status: TaskStatus,
    fault: Option<RunFault>,
    summary: Option<Text>,
) {
    update_task(tx, id, |task| task.outcome = Some((status, fault)));
    if let Some(summary) = summary {
        add_remark(tx, id, RemarkKind::Summary, summary);
    }
    lifecycle::advance(tx, id, CONCLUDING);
    if !tx.requests.get(id).is_some_and(needs_inspection) {
        sign_receipt(tx, id, None);
    }
}

/// For a run that ended without calling `complete_task`. A preset client exits successfully whenever
/// its model stops talking, so that proves nothing. A custom command's exit status is its report.
pub(crate) fn conclude_with_last_words(tx: &mut Transaction, request: &Request, words: Text) {
    if request.runs.last().is_some_and(|run| run.client.is_custom()) {
        conclude(tx, request.id, TaskStatus::Done, None, Some(words));
    } else {
        conclude(tx, request.id, TaskStatus::Failed, Some(RunFault::NoAnswer), Some(words));
    }
}

/// A woken agent has worked on the task and will not again, but its changes have not been read.
pub(crate) fn needs_inspection(request: &Request) -> bool {
    matches!(request.stage, CONCLUDING | Stage::Ended(_))
        && !request.runs.is_empty()
        && request.body_as::<Task>().is_some_and(|task| task.receipt.is_none())
}

/// A task that was stopped gets a receipt and a patch too, but they stay on this computer.
pub(crate) fn finish_inspection(
    tx: &mut Transaction,
    id: RequestId,
    result: Result<TaskChanges, String>,
) {
    let warning = match &result {
        Ok(changes) => changes.no_patch.clone(),
        Err(cause) => Some(format!("What a task changed could not be read. {cause}")),
    };
    let changes = result.ok();
    let location =
        tx.requests.get(id).and_then(|request| request.body_as::<Task>()?.location.clone());
    let patch = changes.as_ref().and_then(|changes| changes.patch.clone()).zip(location);
    let patch =
        patch.map(|(patch, location)| TaskPatch { task: id, folder: location.folder, patch });
    update_task(tx, id, |task| {
        task.patch = patch.clone().filter(|patch| !patch.patch.is_empty());
        task.warning = warning.clone();
    });
    if let Some(warning) = warning {
        notices::warn_about(tx, id, warning);
    }
    if let Some(patch) = patch {
        patch::propose(tx, patch);
    }
    sign_receipt(tx, id, changes);
}

fn sign_receipt(tx: &mut Transaction, id: RequestId, changes: Option<TaskChanges>) {
    let Some(request) = tx.requests.get(id) else { return };
    let Some(task) = request.body_as::<Task>() else { return };
    let Some(text) = &task.text else { return };
    let (status, fault) = task.outcome.unwrap_or((TaskStatus::Cancelled, None));
    // While the node was down, the person may have changed their own folder too.
    let changes_are_the_tasks =
        !task.lost_a_run || task.location.as_ref().is_some_and(|location| location.own_copy);
    let files = changes
        .filter(|_| changes_are_the_tasks)
        .map(|changes| (changes.files, changes.files_left_out));
    let commands = task.commands.clone().filter(|_| !task.lost_a_run);
    let ended = EndedTask {
        id,
        task: text,
        asker: request.peer,
        approved_at: task.approved.as_ref().map_or(request.created, |(_, at)| *at),
        finished_at: tx.now,
        status,
        fault,
        patch_sha256: task.patch.as_ref().map(|patch| patch.patch.sha256),
        work: ObservedWork::new(files, commands.map(without_secrets)),
    };
    let receipt = TaskReceipt::sign(&tx.vault.identity(), ended);
    let result = request.is_open().then(|| {
        let summary = task.last(RemarkKind::Summary).cloned();
        let message = Message::TaskResult { id, summary, receipt: receipt.clone().into() };
        ToPeer::new(request.peer, message).in_task(task.approval())
    });
    update_task(tx, id, |task| {
        task.receipt = Some(receipt);
        task.commands = None;
    });
    if let Some(result) = result {
        clearing::submit_to_peer(tx, id, result);
    }
}

/// This is done before signing, since nothing can be taken out of a receipt afterwards.
fn without_secrets(commands: Commands) -> Commands {
    let texts: Vec<_> = commands.listed.iter().map(Text::as_str).collect();
    let spans = screen::spans_of(&screen::flags(&[Screen::HoldsSecret], &texts));
    let cleaned =
        texts.iter().enumerate().map(|(index, text)| screen::without(&spans, index, text));
    Commands { listed: cleaned.filter_map(|text| text.try_into().ok()).collect(), ..commands }
}
