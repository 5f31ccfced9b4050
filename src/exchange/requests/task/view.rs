//! What an agent and the person see of a task.

use drawbridge_checkpoint::{Cleared, ToAgent};
use drawbridge_model::wire::Message;
use drawbridge_model::{Text, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::{RemarkKind, Task};
use crate::State;
use crate::requests::request::Request;
use crate::requests::{Direction, context, patch};
use crate::views::RESULT_BUDGET;
use crate::views::content::AgentContent;
use crate::views::history::HistoryDetails;

/// The notes and the receipt may each fill this much of a result, which leaves the rest to the text.
const SHARE_OF_RESULT: usize = RESULT_BUDGET / 3;
/// This much of the task is repeated beside a reply, as a reminder.
const REMINDER_BYTES: usize = 1_500;

#[derive(Serialize, JsonSchema)]
pub struct RemarkView {
    at: Timestamp,
    kind: RemarkKind,
    text: Text,
}

pub(super) fn show_agent(
    task: &Task,
    request: &Request,
    state: &State,
    cleared: Option<&Cleared<ToAgent>>,
    content: &mut AgentContent,
) {
    let notes = task.thread.iter().filter(|remark| remark.kind == RemarkKind::Note);
    let notes = notes.filter_map(|note| state.checkpoint.revalidate(note.cleared.as_ref()?));
    let Some(cleared) = cleared else {
        let notes: Vec<_> = notes.collect();
        if request.direction == Direction::Outgoing && !notes.is_empty() {
            content.add_newest_texts("notes", notes.into_iter(), SHARE_OF_RESULT);
        }
        return;
    };
    match cleared.item().message() {
        Message::Task { .. } => {
            context::show_agent(request, cleared, content);
            content.add_main_text("task", cleared);
        }
        Message::TaskReply { .. } => {
            let approved =
                task.approved.as_ref().and_then(|(task, _)| state.checkpoint.revalidate(task));
            if let Some(approved) = approved {
                content.add_field("task", &approved, |message| {
                    message.words().map(|text| text.clone().shortened(REMINDER_BYTES))
                });
            }
            content.add_main_text("reply", cleared);
        }
        Message::TaskQuestion { .. } => {
            content.add_newest_texts("notes", notes, SHARE_OF_RESULT);
            content.add_main_text("question", cleared);
        }
        Message::TaskResult { .. } => {
            content.add_newest_texts("notes", notes, SHARE_OF_RESULT);
            content.add_receipt(cleared, task.arrived_patch(), SHARE_OF_RESULT);
            content.add_main_text("summary", cleared);
        }
        _ => {}
    }
}

pub(super) fn show_in_history(task: &Task, state: &State, details: &mut HistoryDetails) {
    let thread = task.thread.iter();
    details.thread = thread
        .map(|remark| RemarkView { at: remark.at, kind: remark.kind, text: remark.text.clone() })
        .collect();
    details.receipt = task.receipt.clone();
    details.patch = patch::if_on_disk(state, task.patch.as_ref());
    details.received_patch = task.received_patch.clone();
    details.warning = task.warning.clone();
}
