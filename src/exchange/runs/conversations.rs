//! The folders under `runs/`, one for each conversation of a woken agent. A question's folder stays
//! until the question has ended, and a task's for [`TASK_KEPT`] longer, unless its patch is discarded.

use std::collections::HashMap;
use std::time::Duration;

use drawbridge_model::limits::TASK_KEPT;
use drawbridge_model::{RequestId, Timestamp};
use drawbridge_platform::Home;

use crate::State;
use crate::requests::request::Request;
use crate::requests::{archive, task};
use crate::state::StateStore;

const REVIEW_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// For each conversation that has a folder: when to look again at whether it is still needed.
pub(crate) struct Conversations(HashMap<RequestId, Timestamp>);

impl Conversations {
    pub fn on_disk(home: &Home) -> Self {
        let entries = std::fs::read_dir(home.runs()).into_iter().flatten().flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Self(ids.map(|id| (id, Timestamp::default())).collect())
    }

    pub fn has_folder(&self, conversation: RequestId) -> bool {
        self.0.contains_key(&conversation)
    }

    pub fn review_all(&mut self) {
        self.0.values_mut().for_each(|review_at| *review_at = Timestamp::default());
    }

    pub(super) fn add(&mut self, conversation: RequestId) {
        self.0.insert(conversation, Timestamp::default());
    }

    pub(super) fn remove(&mut self, conversation: RequestId) {
        self.0.remove(&conversation);
    }
}

pub(super) fn folders_to_remove(
    store: &mut StateStore,
    has_job: impl Fn(RequestId) -> bool,
) -> Vec<RequestId> {
    let due = store.conversations.0.iter().filter(|(_, review_at)| **review_at <= store.now);
    let reviewed: Vec<_> = due.map(|(&id, _)| (id, kept_until(store, id, has_job(id)))).collect();
    store.conversations_mut().0.extend(reviewed.iter().copied());
    reviewed.into_iter().filter(|(_, until)| *until <= store.now).map(|(id, _)| id).collect()
}

fn kept_until(state: &State, id: RequestId, has_job: bool) -> Timestamp {
    let uses_it = |request: &Request| {
        (request.id == id || request.body().borrowed_folder() == Some(id))
            && (request.is_open() || request.is_being_worked_on())
    };
    if has_job || state.requests.iter().any(uses_it) {
        return state.now + REVIEW_AGAIN_AFTER;
    }
    match archive::find(state, id) {
        Ok(request) => request
            .and_then(|request| task::folder_kept_until(state, &request))
            .unwrap_or(state.now),
        // If the vault cannot be read, it is safer to keep the folder.
        Err(_) => state.now + TASK_KEPT,
    }
}
