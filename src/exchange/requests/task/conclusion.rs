//! The end of a task on the worker's computer: its changes are inspected, and the receipt is signed.

use std::num::NonZeroUsize;

use drawbridge_checkpoint::{TaskPatch, ToPeer};
use drawbridge_model::limits::{MAX_TEST_OUTPUT_BYTES, MAX_TEXT_BYTES};
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Commands, EndedTask, ObservedWork, Problem, RequestId, RunFault, TaskChanges, TaskReceipt,
    TaskStatus, TestRun, Text,
};
use drawbridge_screen as screen;
use drawbridge_screen::Screen;

use super::{CONCLUDING, RemarkKind, Task, add_remark, update_task};
use crate::requests::request::Request;
use crate::requests::stage::Stage;
use crate::requests::{archive, clearing, lifecycle, patch};
use crate::runs::RunPermissions;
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

/// Records how a task turned out. Its receipt is signed at once, unless its changes must be
/// inspected first.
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

/// Concludes a task whose run ended without calling `complete_task`. A preset client exits
/// successfully whenever its model stops talking, so that proves nothing. A custom command's exit
/// status is its report.
pub(crate) fn conclude_with_final_message(tx: &mut Transaction, request: &Request, words: Text) {
    if request.runs.last().is_some_and(|run| run.client.is_custom()) {
        conclude(tx, request.id, TaskStatus::Done, None, Some(words));
    } else {
        conclude(tx, request.id, TaskStatus::Failed, Some(RunFault::NoAnswer), Some(words));
    }
}

/// Whether a woken agent has finished working on the task, but its changes have not been read.
pub(crate) fn needs_inspection(request: &Request) -> bool {
    matches!(request.stage, CONCLUDING | Stage::Ended(_))
        && !request.runs.is_empty()
        && request.body_as::<Task>().is_some_and(|task| task.receipt.is_none())
}

/// The command that the node runs before it signs the receipt, if any. Nobody waits for the result of a
/// task that was stopped, and an agent that never got to work has left nothing to test.
pub(crate) fn test_command<'a>(state: &'a State, request: &Request) -> Option<&'a str> {
    let task = request.body_as::<Task>().filter(|_| request.stage == CONCLUDING)?;
    let (_, fault) = task.outcome?;
    let has_worked = matches!(fault, None | Some(RunFault::NoAnswer | RunFault::TimeLimit));
    let location = task.location.as_ref().filter(|_| has_worked)?;
    RunPermissions::for_task(state, request.peer, location)?;
    location.project(state, request.peer)?.test_command.as_deref()
}

/// Stores what a task changed, raises the card for its patch, and signs the receipt. A task that
/// was stopped gets a receipt and a patch too, but they stay on this computer.
pub(crate) fn finish_inspection(
    tx: &mut Transaction,
    id: RequestId,
    result: Result<TaskChanges, String>,
) {
    let warning = match &result {
        Ok(changes) => changes.no_patch.clone(),
        Err(cause) => Some(format!("What a task changed could not be read. {cause}")),
    };
    let changes = result
        .ok()
        .map(|changes| TaskChanges { tests: changes.tests.map(output_without_secrets), ..changes });
    let task = tx.requests.get(id).and_then(Request::body_as::<Task>);
    let patch = changes.as_ref().zip(task).and_then(|(changes, task)| {
        let location = task.location.as_ref()?;
        Some(TaskPatch {
            task: id,
            first_task: task.first_task,
            folder: location.folder.clone(),
            whole_repository: location.whole_repository,
            tests: changes.tests.clone(),
            branch: None,
            patch: changes.patch.clone()?,
        })
    });
    update_task(tx, id, |task| {
        task.patch_source = changes.as_ref().and_then(|changes| changes.patch_source.clone());
        task.patch = patch.clone().filter(|patch| !patch.patch.is_empty());
        task.warning = warning.clone();
        task.changes_left_out =
            changes.as_ref().and_then(|changes| NonZeroUsize::new(changes.changes_left_out));
    });
    if let Some(warning) = warning {
        notices::warn_about(tx, id, warning);
    }
    if changes.is_some() {
        patch::withdraw_earlier(tx, id);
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
    let is_known = changes.is_some() && changes_are_the_tasks;
    let TaskChanges { files, files_left_out, base, had_uncommitted_work, tests, .. } =
        changes.unwrap_or_default();
    let files = is_known.then_some((files, files_left_out));
    let commands = task.commands.clone().filter(|_| !task.lost_a_run);
    let work = ObservedWork::new(files, commands.map(commands_without_secrets));
    let ended = EndedTask {
        format: task.receipt_format,
        id,
        task: text,
        asker: request.peer,
        approved_at: task.approved.as_ref().map_or(request.created, |(_, at)| *at),
        finished_at: tx.now,
        status,
        fault,
        patch_sha256: task.patch.as_ref().map(|patch| patch.patch.sha256),
        work: ObservedWork { base, had_uncommitted_work, tests, ..work },
    };
    let receipt = TaskReceipt::sign(&tx.vault.identity(), ended);
    let result = request.is_open().then(|| {
        let summary = summary_for_asker(task);
        let is_unflagged = task.patch.as_ref().is_some_and(|patch| patch.flags().is_empty());
        let patch_follows = task.sends_patch() && is_unflagged;
        let message = Message::TaskResult {
            id,
            summary,
            receipt: receipt.clone().into(),
            patch_follows,
            changes_left_out: task.changes_left_out,
        };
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

/// The summary to send. An asker with an older version shows only the summary, so the summary then
/// has to say why the patch and the test result are missing.
fn summary_for_asker(task: &Task) -> Option<Text> {
    const UPDATE: &str = "\n\n[From Drawbridge: the Drawbridge on your computer is too old to get the \
        patch and the test result with this. Your person should update it.]";
    let summary = task.last(RemarkKind::Summary)?;
    let has_room = summary.as_str().len() + UPDATE.len() <= MAX_TEXT_BYTES;
    Some(match task.receipt_format.is_first() && task.patch.is_some() && has_room {
        true => Text::from_unchecked(summary.as_str().to_owned() + UPDATE),
        false => summary.clone(),
    })
}

fn commands_without_secrets(mut commands: Commands) -> Commands {
    let ran = commands.take().into_iter();
    commands.extend(
        ran.filter_map(|(text, status)| Some((without_secrets(&text).try_into().ok()?, status))),
    );
    commands
}

/// Removes secrets from the output before truncating it, since no screen would recognise half of a
/// secret.
fn output_without_secrets(tests: TestRun) -> TestRun {
    let output = without_secrets(&tests.output);
    let start = output.ceil_char_boundary(output.len().saturating_sub(MAX_TEST_OUTPUT_BYTES));
    TestRun { output: Text::from_unchecked(output[start..].to_owned()), ..tests }
}

/// Removes the secrets from a text. This is done before signing, since nothing can be taken out of
/// a receipt afterwards.
fn without_secrets(text: &Text) -> String {
    let spans = screen::spans_of(&screen::flags(&[Screen::HoldsSecret], &[text.as_str()]));
    screen::without(&spans, 0, text.as_str())
}
