//! The one switch that stops everything from leaving or reaching the agent. Rules and approvals
//! stay as they are meanwhile.

use drawbridge_model::Timestamp;
use drawbridge_store::AuditEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Checkpoint;

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    pub since: Timestamp,
    /// The data folder was restored from a backup, whose rules may be older than the person thinks.
    pub restored: bool,
}

impl Checkpoint {
    pub fn pause(&self) -> Option<Pause> {
        self.authority().paused.or(self.unstored_pause)
    }

    pub fn is_paused(&self) -> bool {
        self.pause().is_some()
    }

    /// Pauses the node. This only restricts access, so it needs no touch.
    pub fn start_pause(&mut self, since: Timestamp) {
        if self.authority().paused.is_none() {
            self.authority_mut().paused = Some(Pause { since, restored: false });
            self.record_change(AuditEvent::new("paused"), "Paused Drawbridge".to_owned(), since);
        }
    }

    /// Pauses when nothing can be stored, as on a full disk. What was cleared would otherwise still
    /// get through.
    pub fn pause_in_memory(&mut self, since: Timestamp) {
        self.unstored_pause.get_or_insert(Pause { since, restored: false });
    }

    /// Stores a pause that so far exists only in memory.
    pub fn store_pause(&mut self) {
        if let Some(pause) = self.unstored_pause {
            self.start_pause(pause.since);
        }
    }

    /// Pauses a node that was restored from a backup, and drops what must not survive that: grants,
    /// joins, unlock keys, approvers and cards.
    pub fn pause_after_restore(&mut self, since: Timestamp) {
        self.end_grants("restored", |_| true);
        self.authority_mut().joins.clear();
        // The backup may have a passkey that was lost and removed since.
        self.authority_mut().passkeys.forget_unlock_keys();
        self.remove_all_approvers(since);
        for id in self.cards.keys_where(|_| true) {
            self.cards.remove(id);
        }
        self.authority_mut().paused = Some(Pause { since, restored: true });
        self.record_change(AuditEvent::new("restored"), "Restored from a backup".to_owned(), since);
    }

    pub(super) fn resume(&mut self, now: Timestamp) {
        self.authority_mut().paused = None;
        self.record_change(AuditEvent::new("resumed"), "Resumed Drawbridge".to_owned(), now);
    }
}
