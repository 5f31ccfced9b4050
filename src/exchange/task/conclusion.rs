//! The end of a task on the worker: what it changed is looked at, and the receipt is signed.

use drawbridge_checkpoint::{TaskPatch, ToPeer};
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Commands, EndedTask, ObservedWork, Problem, RequestId, RunFault, TaskChanges, TaskReceipt,
    TaskStatus, Text,
};
use drawbridge_screen as screen;
use drawbridge_screen::Screen;

use super::RemarkKind;
use crate::Exchange;
use crate::request::{Request, Stage};

impl Exchange {
    /// The whole receipt, for an agent or a command: on the asker, only once it was cleared.
    pub fn receipt(&self, id: RequestId) -> Result<TaskReceipt, Problem> {
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        let cleared = request.for_agent.as_ref().and_then(|it| self.checkpoint.revalidate(it));
        match cleared.map(|cleared| cleared.into_item().message) {
            Some(Message::TaskResult { receipt, .. }) => Ok(*receipt),
            _ => {
                let own = request.task.and_then(|task| task.receipt);
                own.filter(|it| it.facts.worker == self.own_key).ok_or(Problem::NoReceipt)
            }
        }
    }

    pub(crate) fn conclude(
        &mut self,
        id: RequestId,
        outcome: (TaskStatus, Option<RunFault>),
        summary: Option<Text>,
    ) {
        let now = self.now;
        self.amend_task(id, |task| {
            task.outcome = Some(outcome);
            summary.into_iter().for_each(|text| task.say(RemarkKind::Summary, text, now));
        });
        self.advance(id, Stage::Concluding);
        if !self.requests.get(id).is_some_and(Request::needs_survey) {
            self.sign_off(id, None);
        }
    }

    /// For a run that ended without calling `complete_task`. A preset exits well whenever its model
    /// stops talking, but a custom command's exit status is its report.
    pub(crate) fn conclude_by_last_words(&mut self, request: &Request, words: Text) {
        let outcome = match request.runs.last().is_some_and(|run| run.client.is_custom()) {
            true => (TaskStatus::Done, None),
            false => (TaskStatus::Failed, Some(RunFault::NoAnswer)),
        };
        self.conclude(request.id, outcome, Some(words));
    }

    /// A task that was stopped has a receipt and a patch too, but they stay on this computer.
    pub(crate) fn take_survey(&mut self, id: RequestId, seen: Result<TaskChanges, String>) {
        let (warning, changes) = match seen {
            Ok(changes) => (changes.no_patch.clone(), Some(changes)),
            Err(cause) => (Some(format!("What a task changed could not be read. {cause}")), None),
        };
        let patch = changes.as_ref().and_then(|changes| changes.patch.clone());
        let place = self.requests.get(id).and_then(|request| request.task.as_ref()?.place.clone());
        let patch = patch.zip(place).map(|(patch, place)| TaskPatch {
            task: id,
            folder: place.folder,
            patch,
        });
        self.amend_task(id, |task| {
            task.patch = patch.clone().filter(|patch| !patch.patch.is_empty());
            task.warning = warning.clone();
        });
        warning.into_iter().for_each(|warning| self.warn_about(id, warning));
        patch.into_iter().for_each(|patch| self.propose_patch(patch));
        self.sign_off(id, changes);
    }

    fn sign_off(&mut self, id: RequestId, changes: Option<TaskChanges>) {
        let Some(request) = self.requests.get(id) else { return };
        let (Some(task), Some(text)) = (&request.task, &request.question) else { return };
        let (status, fault) = task.outcome.unwrap_or((TaskStatus::Cancelled, None));
        // While the node was away, the person may have worked in their own folder.
        let is_sure = !task.lost_a_run || task.place.as_ref().is_some_and(|place| place.own_copy);
        let files = changes.filter(|_| is_sure).map(|it| (it.files, it.files_left_out));
        let commands = task.commands.clone().filter(|_| !task.lost_a_run);
        let ended = EndedTask {
            id,
            task: text,
            asker: request.peer,
            approved_at: task.brief.as_ref().map_or(request.created, |(_, at)| *at),
            finished_at: self.now,
            status,
            fault,
            patch_sha256: task.patch.as_ref().map(|it| it.patch.sha256),
            work: ObservedWork::new(files, commands.map(without_secrets)),
        };
        let receipt = TaskReceipt::sign(&self.vault.identity(), ended);
        let summary = task.last(RemarkKind::Summary).cloned();
        let (peer, is_open) = (request.peer, request.is_open());
        self.amend_task(id, |task| (task.receipt, task.commands) = (Some(receipt.clone()), None));
        if is_open {
            let message = Message::TaskResult { id, summary, receipt: receipt.into() };
            self.submit_to_peer(id, ToPeer::new(peer, message), Vec::new());
        }
    }
}

impl Request {
    /// A woken agent has worked on it, and will not again.
    pub fn needs_survey(&self) -> bool {
        matches!(self.stage, Stage::Concluding | Stage::Over(_))
            && !self.runs.is_empty()
            && self.task.as_ref().is_some_and(|task| task.receipt.is_none())
    }
}

/// Before signing, since nothing can be taken out of a receipt afterwards.
fn without_secrets(commands: Commands) -> Commands {
    let texts: Vec<_> = commands.listed.iter().map(Text::as_str).collect();
    let spans = screen::spans_of(&screen::flags(&[Screen::HoldsSecret], &texts));
    let cleaned = texts.iter().enumerate().map(|(at, text)| screen::without(&spans, at, text));
    Commands { listed: cleaned.filter_map(|text| text.try_into().ok()).collect(), ..commands }
}
