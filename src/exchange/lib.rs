//! The state machines for pairing, questions, files, tasks and the brain, and the outbox under them.
//!
//! Everything here is a function of state, event and time. The node feeds events in and carries
//! out the [`Effect`]s; the vault is written once, at the end of each event.
#![cfg_attr(all(test, fuzzing), no_main)]

mod agent_view;
mod brain;
mod checkup;
mod crossing;
mod decisions;
mod denial;
mod files_view;
mod fresh_start;
mod handover;
mod history;
mod history_view;
mod holds;
mod inbox;
mod invites;
mod links;
mod notices;
mod obstacles;
mod opening;
mod outbox;
mod page_view;
mod pairing;
mod question;
mod rates;
mod receive;
mod reconcile;
mod relay;
mod request;
mod task;
#[cfg(test)]
mod tests;
mod timeline;
mod touch_wording;
mod transfer;
mod uptime;
mod waking;
mod wording;

use std::collections::VecDeque;

pub use agent_view::{Attention, PeerStatus, RESULT_BUDGET, RequestView, WaitingCard};
pub use brain::{DecisionsPage, OwnDecision};
pub use checkup::Check;
pub use decisions::Sequel;
use drawbridge_checkpoint::{Card, Checkpoint, Subject};
use drawbridge_model::limits::TASK_KEPT;
use drawbridge_model::network::NetworkConditions;
use drawbridge_model::{Limits, Name, Problem, PublicKey, Timestamp};
use drawbridge_platform::Home;
use drawbridge_store::{
    AuditCheck, AuditEvent, AuditReport, Batch, Durable, Table, Vault, VaultError,
};
pub use handover::Room;
pub use history_view::{HistoryFilter, HistoryPage};
pub use inbox::{Inbox, SessionId};
pub use invites::NewInvite;
pub use links::{Dial, Effect, Greeting, PipeId, Route};
pub use page_view::PageState;
pub use question::Question;
pub use relay::RelayStatus;
pub use request::{Direction, Kind};
use request::{Ending, Request};
pub use task::Completion;
pub use timeline::{RunContext, timeline_id};
pub use transfer::{Finished, Order, Target, Work, WorkId};
use url::Url;
pub use waking::{Errand, ErrandDone, ErrandOrder, Launch, Place, SecondCheck, Speaker};

pub struct Exchange {
    vault: Vault,
    home: Home,
    limits: Limits,
    largest_file_cap: Option<u64>,
    own_key: PublicKey,
    now: Timestamp,
    uptime: uptime::Uptime,

    checkpoint: Checkpoint,
    /// Unfinished or unread requests. The rest are in History, which stays on disk.
    requests: Table<Request>,
    outbox: outbox::Outbox,
    invites: Table<invites::Issued>,
    addresses: Table<links::LastSeen>,
    peer_limits: Table<transfer::PeerLimit>,
    spent: Table<waking::Spent>,
    mirrors: brain::Mirrors,
    copies: brain::Copies,

    links: links::Links,
    conditions: NetworkConditions,
    rates: rates::Rates,
    leases: inbox::Leases,
    works: transfer::Works,
    errands: waking::Errands,
    holds: holds::Holds,
    meters: transfer::Meters,
    notices: VecDeque<notices::Notice>,
    audit_problem: Option<String>,
    /// How often a new audit log was begun since the start.
    new_logs: u64,
    changed: bool,
}

pub struct Setup {
    pub home: Home,
    pub limits: Limits,
    /// From `settings.json`.
    pub largest_file_cap: Option<u64>,
    /// The origin of the approval page.
    pub page: Url,
    /// Its origin through a forwarded port.
    pub tunnel: Option<Url>,
    /// Renames this computer.
    pub name: Option<Name>,
    /// The name of a new computer that was given none.
    pub fallback_name: Name,
}

impl Setup {
    /// For an exchange whose page is never served.
    pub fn unserved(home: Home, name: Name) -> Self {
        let page = unserved_page();
        let (limits, largest_file_cap, tunnel) = Default::default();
        Self { home, limits, largest_file_cap, page, tunnel, name: None, fallback_name: name }
    }
}

impl Exchange {
    pub fn open(mut vault: Vault, setup: Setup, now: Timestamp) -> anyhow::Result<Self> {
        let audit = vault.recover()?;
        let origins: Vec<_> = [&setup.page].into_iter().chain(&setup.tunnel).collect();
        let mut exchange = Self {
            checkpoint: Checkpoint::load(&vault, &origins, setup.name, setup.fallback_name)?,
            requests: Table::load(&vault)?,
            outbox: outbox::Outbox::load(&vault)?,
            invites: Table::load(&vault)?,
            addresses: Table::load(&vault)?,
            peer_limits: Table::load(&vault)?,
            spent: Table::load(&vault)?,
            mirrors: brain::Mirrors::load(&vault)?,
            copies: brain::Copies::load(&vault)?,
            uptime: uptime::Uptime::load(&vault, &setup.home, now)?,
            own_key: vault.identity().public_key(),
            vault,
            works: transfer::Works::resume(&setup.home),
            errands: waking::Errands::resume(&setup.home),
            holds: Default::default(),
            meters: Default::default(),
            home: setup.home,
            limits: setup.limits,
            largest_file_cap: setup.largest_file_cap,
            now,
            links: Default::default(),
            conditions: NetworkConditions::default(),
            rates: Default::default(),
            leases: Default::default(),
            notices: VecDeque::new(),
            audit_problem: (!audit.intact).then_some(audit.message),
            new_logs: 0,
            changed: false,
        };
        exchange.links.relay = exchange.checkpoint.relay().cloned();
        exchange.checkpoint.log(AuditEvent::new("started"));
        exchange.handle_timeout()?;
        Ok(exchange)
    }

    /// Whether this version can read the records that matter most. It changes nothing.
    pub fn check_readable(vault: &Vault) -> anyhow::Result<()> {
        Checkpoint::load(vault, &[&unserved_page()], None, "trial".parse()?)?;
        Table::<Request>::load(vault)?;
        Ok(outbox::Outbox::load(vault).map(drop)?)
    }

    /// Sets the time at which the events that follow happen.
    pub fn set_time(&mut self, now: Timestamp) {
        self.now = now;
    }

    /// The computer has slept from then until the time that was last set.
    pub fn note_sleep(&mut self, since: Timestamp) {
        self.uptime.note_sleep(since, self.now);
        self.changed = true;
    }

    /// Ends whatever has waited too long. Call it about once a second.
    pub fn handle_timeout(&mut self) -> Result<(), Problem> {
        self.changed |= self.meters.notice_stalls(self.now);
        let outcome = self.transact(|this| {
            this.checkpoint.store_pause();
            this.expire_holds();
            let cards = this.checkpoint.cards().filter(|card| this.now >= this.expiry_of(card));
            for id in cards.map(|card| card.id).collect::<Vec<_>>() {
                // A note's card belongs to no request.
                this.checkpoint.withdraw(id);
                this.end(id, Ending::ExpiredHere);
            }
            let is_open = |id| this.requests.get(id).is_some_and(Request::is_open);
            for peer in this.checkpoint.expire_grants(this.now, is_open) {
                this.enforce_rules(peer);
            }
            this.end_lost_errands();
            this.expire_checks();
            this.expire_tasks();
            this.expire_outbox();
            this.expire_joins();
            this.expire_transfers();
            this.copies.expire(this.now);
            this.forget_strangers();
            this.apply_largest_file();
            this.uptime.keep_record(this.now, this.oldest_wait());
            Ok(())
        });
        if outcome.is_err() && self.checkpoint.has_lapsed_grant(self.now) {
            self.pause_in_memory();
        }
        outcome
    }

    /// Whether anything that a person or an agent can see has changed since the last call.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }

    /// For a change outside the exchange that the page shows.
    pub fn note_change(&mut self) {
        self.changed = true;
    }

    /// To be run on another thread, and its report brought back.
    pub fn audit_check(&self) -> Result<(AuditCheck, u64), Problem> {
        Ok((self.vault.audit_check()?, self.new_logs))
    }

    /// A report on a log that has been set aside meanwhile changes nothing.
    pub fn note_audit(&mut self, report: AuditReport, log: u64) -> AuditReport {
        if log == self.new_logs {
            self.audit_problem = (!report.intact).then(|| report.message.clone());
            self.changed = true;
        }
        report
    }

    fn check_audit(&mut self) -> Result<AuditReport, Problem> {
        let (check, log) = self.audit_check()?;
        Ok(self.note_audit(check.run(false)?, log))
    }

    /// A patch is finished work, so it waits for as long as it is kept.
    fn expiry_of(&self, card: &Card) -> Timestamp {
        match card.subject {
            Subject::Patch(_) => self.uptime.deadline(card.created, TASK_KEPT),
            Subject::Action(_) => card.created + self.limits.hold_seconds.duration(),
            _ => self.uptime.deadline(card.created, self.limits.waiting_seconds.duration()),
        }
    }

    /// Whether what began to wait for a peer at `since` has done so for too long.
    fn is_overdue(&self, since: Timestamp) -> bool {
        self.now >= self.uptime.deadline(since, self.limits.queued_seconds.duration())
    }

    fn oldest_wait(&self) -> Option<Timestamp> {
        let requests = self.requests.iter().filter(|request| request.is_open());
        let cards = self.checkpoint.cards().map(|card| card.created);
        requests.map(|request| request.created).chain(cards).min()
    }

    /// Runs one event. Its changes reach the disk together, or are undone in memory too.
    fn transact<T>(
        &mut self,
        event: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let notices_before = self.notices.len();
        let result = event(self).and_then(|value| Ok(self.commit().map(|()| value)?));
        self.durable_parts().into_iter().for_each(|part| part.settle(result.is_ok()));
        if result.is_err() {
            self.notices.truncate(notices_before);
        }
        self.trim_notices();
        result
    }

    fn commit(&mut self) -> Result<(), VaultError> {
        self.follow_revisions();
        let mut batch = Batch::default();
        self.archive_finished(&mut batch);
        self.durable_parts().into_iter().for_each(|part| part.stage(&mut batch));
        if !batch.is_empty() {
            self.vault.commit(batch, self.now).inspect_err(|error| tracing::error!("{error}"))?;
            self.changed = true;
        }
        Ok(())
    }

    fn durable_parts(&mut self) -> [&mut dyn Durable; 10] {
        [
            &mut self.checkpoint,
            &mut self.requests,
            &mut self.outbox.items,
            &mut self.invites,
            &mut self.addresses,
            &mut self.peer_limits,
            &mut self.spent,
            &mut self.mirrors.rows,
            &mut self.copies,
            &mut self.uptime.record,
        ]
    }
}

fn unserved_page() -> Url {
    "http://localhost:1/ui".parse().expect("the address is valid")
}
