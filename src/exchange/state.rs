//! The state that is kept in the vault, and the transactions that change it.

use std::ops::Deref;

use drawbridge_checkpoint::{Card, Checkpoint, Cleared, Subject, ToPeer};
use drawbridge_model::gate::GateSettings;
use drawbridge_model::limits::TASK_KEPT;
use drawbridge_model::{
    Limits, Name, Problem, Project, PublicKey, RelayChoice, RequestId, Timestamp, WakeSettings,
};
use drawbridge_platform::Home;
use drawbridge_store::{Batch, Durable, Table, Vault, VaultError};
use url::Url;

use crate::brain;
use crate::brain::copies::Copies;
use crate::brain::mirrors::Mirror;
use crate::delivery::Outbox;
use crate::links::LastSeen;
use crate::mail::Correspondent;
use crate::notices::Notices;
use crate::pairing::invites::IssuedInvite;
use crate::projects::PeerProjects;
use crate::relay_change::RelayChange;
use crate::requests::files::size_limit::PeerLimit;
use crate::requests::leases::Leases;
use crate::requests::request::Request;
use crate::requests::{archive, attachments};
use crate::runs::budget::RunBudget;
use crate::runs::conversations::Conversations;
use crate::uptime::Uptime;

pub struct Setup {
    pub home: Home,
    pub limits: Limits,
    /// The upper bound that `settings.json` sets on the size of a transferred file, in bytes.
    pub largest_file_cap: Option<u64>,
    /// The origin of the approval page.
    pub page: Url,
    /// The page's origin through a forwarded port.
    pub tunnel: Option<Url>,
    /// Renames this computer.
    pub name: Option<Name>,
    /// The name of a new computer that was given none.
    pub fallback_name: Name,
}

/// What a request's transitions may see. It has no pipes and no running jobs. The rows of each table
/// are private to the feature that owns them.
pub struct State {
    /// For reading. Only [`StateStore`] writes to it.
    pub(crate) vault: Vault,
    pub(crate) home: Home,
    pub(crate) limits: Limits,
    pub(crate) largest_file_cap: Option<u64>,
    pub(crate) own_key: PublicKey,
    /// The time of the current event.
    pub(crate) now: Timestamp,

    pub(crate) checkpoint: Checkpoint,
    /// The requests that are open or unread. The rest are in History, which stays on disk.
    pub(crate) requests: Table<Request>,
    pub(crate) outbox: Outbox,
    pub(crate) correspondents: Table<Correspondent>,
    pub(crate) relay_changes: Table<RelayChange>,
    pub(crate) invites: Table<IssuedInvite>,
    pub(crate) addresses: Table<LastSeen>,
    pub(crate) peer_limits: Table<PeerLimit>,
    pub(crate) peer_projects: Table<PeerProjects>,
    pub(crate) run_budgets: Table<RunBudget>,
    pub(crate) mirrors: Table<Mirror>,
    pub(crate) copies: Copies,
    pub(crate) uptime: Uptime,
    /// Records that are not kept in memory, to be written with this transaction.
    pub(crate) records: Batch,

    // These are not stored.
    pub(crate) notices: Notices,
    pub(crate) leases: Leases,
    pub(crate) conversations: Conversations,
    /// The last message for each computer that has just been unpaired.
    pub(crate) farewells: Vec<Cleared<ToPeer>>,
}

/// `&mut Transaction` is the state while an event changes it. Only [`Exchange::transact`] and the
/// exchange's own event handlers give one out, and they commit or undo the changes afterwards.
pub type Transaction = State;

/// Owns the state, which it lends out read-only except inside [`Self::transact`].
pub(crate) struct StateStore {
    state: State,
    /// Something that a person or an agent can see has changed.
    has_changed: bool,
}

impl Setup {
    /// A setup with default limits, for an exchange whose page is never served.
    pub fn unserved(home: Home, name: Name) -> Self {
        Self {
            home,
            limits: Limits::default(),
            largest_file_cap: None,
            page: "http://localhost:1/ui".parse().expect("the address is valid"),
            tunnel: None,
            name: None,
            fallback_name: name,
        }
    }
}

impl State {
    pub fn own_name(&self) -> &Name {
        self.checkpoint.own_name()
    }

    pub fn has_passkey(&self) -> bool {
        self.checkpoint.has_passkey()
    }

    pub fn is_paused(&self) -> bool {
        self.checkpoint.is_paused()
    }

    pub fn wake_settings(&self) -> Option<WakeSettings> {
        self.checkpoint.waking().cloned()
    }

    pub fn is_open(&self, id: RequestId) -> bool {
        self.requests.get(id).is_some_and(Request::is_open)
    }

    pub fn projects(&self) -> &[Project] {
        self.checkpoint.projects()
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The cards that the person decides one by one, which leaves out those of attachments.
    pub(crate) fn separate_cards(&self) -> impl Iterator<Item = &Card> {
        self.checkpoint.cards().filter(|card| !attachments::is_part_of_another(self, card))
    }

    pub fn gate_settings(&self) -> GateSettings {
        self.checkpoint.gate().clone()
    }

    /// Whether the relay is the only address that this computer may contact.
    pub(crate) fn is_hiding(&self) -> bool {
        RelayChoice::hiding(self.checkpoint.relay()).is_some()
    }

    /// Whether something that has waited for a peer since this time has waited too long.
    pub(crate) fn is_overdue(&self, since: Timestamp) -> bool {
        self.now >= self.uptime.deadline(since, self.limits.queued_seconds.duration())
    }

    pub(crate) fn expiry_of(&self, card: &Card) -> Timestamp {
        match card.subject {
            // A patch is finished work, so it waits for as long as its files are kept. New teammates
            // are in no hurry either.
            Subject::Patch(_) | Subject::Introduction(_) => {
                self.uptime.deadline(card.created, TASK_KEPT)
            }
            Subject::Action(_) => card.created + self.limits.hold_seconds.duration(),
            _ => self.uptime.deadline(card.created, self.limits.waiting_seconds.duration()),
        }
    }

    fn tables(&mut self) -> [&mut dyn Durable; 13] {
        [
            &mut self.checkpoint,
            &mut self.requests,
            &mut self.relay_changes,
            &mut self.outbox.items,
            &mut self.correspondents,
            &mut self.invites,
            &mut self.addresses,
            &mut self.peer_limits,
            &mut self.peer_projects,
            &mut self.run_budgets,
            &mut self.mirrors,
            &mut self.copies,
            &mut self.uptime.record,
        ]
    }
}

impl StateStore {
    pub fn load(vault: Vault, setup: Setup, now: Timestamp) -> Result<Self, VaultError> {
        let origins: Vec<_> = [&setup.page].into_iter().chain(&setup.tunnel).collect();
        let (requests, relay_changes) = archive::load_unfinished(&vault)?;
        let state = State {
            checkpoint: Checkpoint::load(&vault, &origins, setup.name, setup.fallback_name)?,
            requests,
            relay_changes,
            outbox: Outbox::load(&vault)?,
            correspondents: Table::load(&vault)?,
            invites: Table::load(&vault)?,
            addresses: Table::load(&vault)?,
            peer_limits: Table::load(&vault)?,
            peer_projects: Table::load(&vault)?,
            run_budgets: Table::load(&vault)?,
            mirrors: Table::load(&vault)?,
            copies: Copies::load(&vault)?,
            uptime: Uptime::load(&vault, &setup.home, now)?,
            records: Batch::default(),
            notices: Notices::default(),
            leases: Leases::default(),
            farewells: Vec::new(),
            conversations: Conversations::on_disk(&setup.home),
            own_key: vault.identity().public_key(),
            vault,
            home: setup.home,
            limits: setup.limits,
            largest_file_cap: setup.largest_file_cap,
            now,
        };
        Ok(Self { state, has_changed: false })
    }

    /// Runs one event. Its changes reach the disk together, or else are undone in memory too.
    pub fn transact<T>(
        &mut self,
        event: impl FnOnce(&mut Transaction) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let notice_count = self.state.notices.count();
        let result = event(&mut self.state).and_then(|value| Ok(self.commit().map(|()| value)?));
        for table in self.state.tables() {
            table.finish_commit(result.is_ok());
        }
        if result.is_err() {
            self.state.records = Batch::default();
            self.state.notices.truncate(notice_count);
        }
        self.state.notices.trim(self.state.now);
        result
    }

    /// Like [`Self::transact`], for an event that fails only if it cannot be stored.
    pub fn change(&mut self, event: impl FnOnce(&mut Transaction)) -> Result<(), Problem> {
        self.transact(|tx| {
            event(tx);
            Ok(())
        })
    }

    /// Stores records that are not kept in memory, and that nothing else depends on.
    pub fn write_records(&mut self, batch: Batch) -> Result<(), VaultError> {
        self.state.vault.commit(batch, self.state.now)
    }

    pub fn set_time(&mut self, now: Timestamp) {
        self.state.now = now;
    }

    pub fn note_sleep(&mut self, since: Timestamp) {
        self.state.uptime.note_sleep(since, self.state.now);
        self.has_changed = true;
    }

    /// Pauses when nothing can be stored, as on a full disk.
    pub fn pause_in_memory(&mut self) {
        self.has_changed |= !self.state.is_paused();
        self.state.checkpoint.pause_in_memory(self.state.now);
    }

    pub fn leases_mut(&mut self) -> &mut Leases {
        &mut self.state.leases
    }

    pub fn conversations_mut(&mut self) -> &mut Conversations {
        &mut self.state.conversations
    }

    pub fn take_farewells(&mut self) -> Vec<Cleared<ToPeer>> {
        std::mem::take(&mut self.state.farewells)
    }

    pub fn notices_mut(&mut self) -> &mut Notices {
        &mut self.state.notices
    }

    /// The peers for which something new was queued since the last call.
    pub fn take_new_recipients(&mut self) -> Vec<PublicKey> {
        self.state.outbox.take_new_recipients()
    }

    pub fn note_change(&mut self) {
        self.has_changed = true;
    }

    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    fn commit(&mut self) -> Result<(), VaultError> {
        // Done here so that no way to change a decision can leave a peer's copy out of date.
        brain::follow_revisions(&mut self.state);
        archive::archive_finished(&mut self.state);
        let mut batch = std::mem::take(&mut self.state.records);
        for table in self.state.tables() {
            table.stage(&mut batch);
        }
        if !batch.is_empty() {
            self.write_records(batch).inspect_err(|error| tracing::error!("{error}"))?;
            self.has_changed = true;
        }
        Ok(())
    }
}

impl Deref for StateStore {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}
