//! What an agent is given of a task, beside the message that the task's stage is about.

use drawbridge_model::Text;
use drawbridge_model::wire::Message;

use super::{RemarkKind, Task};
use crate::handover::{Room, json_width};
use crate::request::{Direction, Request};
use crate::{Exchange, RESULT_BUDGET, RequestView};

/// Notes and the receipt may each fill this much of a result, which leaves the rest to the text.
const SHARE: usize = RESULT_BUDGET / 3;
/// Of the task, as a reminder beside a reply.
const REMINDER_BYTES: usize = 1_500;

/// All of it has been cleared.
#[derive(Default)]
pub struct Context {
    /// The newest that fit, oldest first.
    pub notes: Vec<Text>,
    pub task: Option<Text>,
}

impl Exchange {
    pub(crate) fn task_context(&self, request: &Request, room: &mut Room) -> Context {
        let context = match (&request.task, request.direction) {
            (None, _) => return Context::default(),
            (Some(task), Direction::Outgoing) => Context { notes: self.notes(task), task: None },
            (Some(task), Direction::Incoming) => {
                let brief = task.brief.iter().filter(|_| task.replied > 0);
                let text = brief.filter_map(|(brief, _)| self.cleared_words(brief)).next();
                Context { notes: Vec::new(), task: text.map(|it| it.shortened(REMINDER_BYTES)) }
            }
        };
        room.used += json_width(&(&context.notes, &context.task));
        context
    }

    fn notes(&self, task: &Task) -> Vec<Text> {
        let notes = task.thread.iter().rev().filter(|remark| remark.kind == RemarkKind::Note);
        let cleared = notes.filter_map(|note| self.cleared_words(note.cleared.as_ref()?));
        let (mut newest, _) = Room::of(SHARE).page(cleared, 0);
        newest.reverse();
        newest
    }
}

impl RequestView {
    /// In its short form if the whole is too long.
    pub(crate) fn add_receipt(&mut self, message: &Message, room: &mut Room) {
        if let Message::TaskResult { receipt, .. } = message {
            let fits = json_width(receipt) <= SHARE;
            self.receipt = Some(if fits { (**receipt).clone() } else { receipt.short() });
            room.used += json_width(&self.receipt);
        }
    }
}
