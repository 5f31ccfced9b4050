//! How long `runs/ID/` stays: a question's until it is over, and a task's for a week after that.

use std::time::Duration;

use drawbridge_model::limits::TASK_KEPT;
use drawbridge_model::{RequestId, Timestamp};
use drawbridge_platform::Home;

use super::Errands;
use crate::Exchange;
use crate::request::Request;

const LOOK_AGAIN: Duration = Duration::from_secs(1);

impl Errands {
    pub fn resume(home: &Home) -> Self {
        let entries = std::fs::read_dir(home.runs()).into_iter().flatten().flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Self { folders: ids.map(|id| (id, Timestamp::default())).collect(), ..Self::default() }
    }

    pub fn has_folder(&self, conversation: RequestId) -> bool {
        self.folders.contains_key(&conversation)
    }

    pub fn review_folders(&mut self) {
        self.folders.values_mut().for_each(|until| *until = Timestamp::default());
    }
}

impl Exchange {
    pub(super) fn folders_to_remove(&mut self) -> Vec<RequestId> {
        let due = self.errands.folders.iter().filter(|(_, until)| **until <= self.now);
        let due: Vec<_> = due.map(|(&id, _)| (id, self.kept_until(id))).collect();
        self.errands.folders.extend(due.iter().copied());
        due.into_iter().filter(|(_, until)| *until <= self.now).map(|(id, _)| id).collect()
    }

    fn kept_until(&self, id: RequestId) -> Timestamp {
        let uses_it = |it: &Request| {
            let is_its_patch = it.patch.as_ref().is_some_and(|patch| patch.task == id);
            (it.id == id || is_its_patch) && (it.is_open() || it.is_at_work())
        };
        if self.errands.is_busy_with(id) || self.requests.iter().any(uses_it) {
            return self.now + LOOK_AGAIN;
        }
        match self.find(id) {
            Ok(Some(it)) if it.task.is_some() && self.checkpoint.peer(it.peer).is_some() => {
                it.updated + TASK_KEPT
            }
            Ok(_) => self.now,
            Err(_) => self.now + TASK_KEPT,
        }
    }
}
