//! Routes each event from the node to the part that handles it.

use std::time::Duration;

use drawbridge_checkpoint::passkey::{
    CeremonyId, PasskeyResponse, PublicKeyCredential, TouchChallenge,
};
use drawbridge_checkpoint::{Action, Approved, Cleared, ToPeer};
use drawbridge_guard::{Conversation, HoldOutcome, LedgerEntry};
use drawbridge_model::guard::{Exception, HeldAction};
use drawbridge_model::network::{NetworkConditions, NetworkPlan, PathKind, PipeRoute, Transport};
use drawbridge_model::wire::{AckStatus, Admission, Frame, Intent, Message};
use drawbridge_model::{Digest, Problem, PublicKey, RequestId, RunId, Timestamp, Transcript};
use drawbridge_platform::Home;
use drawbridge_store::{AuditCheck, AuditEvent, AuditReport, Vault};

use crate::account::{AuditLogId, AuditStatus};
use crate::approvals::{ApprovalRouter, TouchResult};
use crate::brain::MirrorSync;
use crate::delivery::{Delivery, reconcile};
use crate::holds::Holds;
use crate::links::Links;
use crate::other_computers::OtherComputers;
use crate::requests::files::{
    TransferJobCommand, TransferJobId, TransferJobResult, TransferJobs, size_limit,
};
use crate::requests::{lifecycle, question, typed_reply};
use crate::runs::{AgentJobCommand, AgentJobResult, AgentJobs, Speaker, ledger, second_check};
use crate::state::StateStore;
use crate::views::{AgentView, PersonView};
use crate::{
    Effect, Greeting, PipeId, Route, Setup, State, Transaction, approvals, delivery, links, mail,
    pairing, uptime,
};

/// The state machine of one node: its stored state, its links and its running jobs.
pub struct Exchange {
    pub(crate) store: StateStore,
    pub(crate) links: Links,
    pub(crate) delivery: Delivery,
    pub(crate) mirror_sync: MirrorSync,
    pub(crate) transfer_jobs: TransferJobs,
    pub(crate) agent_jobs: AgentJobs,
    pub(crate) holds: Holds,
    pub(crate) other_computers: OtherComputers,
    pub(crate) audit: AuditStatus,
}

/// Starting, time, and access for the rest of the node.
impl Exchange {
    pub fn open(mut vault: Vault, setup: Setup, now: Timestamp) -> anyhow::Result<Self> {
        let audit = AuditStatus::new(vault.recover()?);
        let store = StateStore::load(vault, setup, now)?;
        let mut exchange = Self {
            links: Links::new(&store),
            delivery: Delivery::default(),
            mirror_sync: MirrorSync::default(),
            transfer_jobs: TransferJobs::new(&store.home),
            agent_jobs: AgentJobs::default(),
            holds: Holds::default(),
            other_computers: OtherComputers::default(),
            audit,
            store,
        };
        exchange.expire(Some(AuditEvent::new("started")))?;
        Ok(exchange)
    }

    /// Checks that this version can read the vault's records. It changes nothing.
    pub fn check_readable(vault: Vault, home: Home) -> anyhow::Result<()> {
        let setup = Setup::unserved(home, "trial".parse()?);
        Ok(StateStore::load(vault, setup, Timestamp::now()).map(drop)?)
    }

    pub fn state(&self) -> &State {
        &self.store
    }

    /// Runs one event. Its changes reach the disk together, or else are undone in memory too.
    pub fn transact<T>(
        &mut self,
        event: impl FnOnce(&mut Transaction) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        self.store.transact(event)
    }

    pub fn for_agent(&mut self) -> AgentView<'_> {
        AgentView::new(self)
    }

    /// The view for the approval page. It includes text that has not been cleared, so it must never
    /// go to the control socket.
    pub fn for_person(&self) -> PersonView<'_> {
        PersonView::new(self)
    }

    /// Who is making a call: the woken agent of this run, or else the person's own agent.
    pub fn speaker(&self, run: Option<RunId>) -> Speaker {
        run.map_or(Speaker::OWN_AGENT, |run| self.agent_jobs.speaker(run))
    }

    /// Sets the time at which the events that follow happen.
    pub fn set_time(&mut self, now: Timestamp) {
        self.store.set_time(now);
    }

    /// Records that the computer has slept from `since` until the time that was last set.
    pub fn note_sleep(&mut self, since: Timestamp) {
        self.store.note_sleep(since);
    }

    /// Ends whatever has waited too long. Call it about once a second, unless the exchange
    /// [is idle](Self::is_idle).
    pub fn handle_timeout(&mut self) -> Result<(), Problem> {
        self.expire(None)
    }

    /// Whether there is no card, open request, unsent message or pending retry, so that timeouts
    /// need not be checked every second.
    pub fn is_idle(&self) -> bool {
        let state = self.state();
        state.checkpoint.cards().next().is_none()
            && state.outbox.items.iter().next().is_none()
            && !self.links.is_backing_off(state.now)
            && !state.requests.iter().any(|request| request.is_open())
    }

    /// Whether anything that a person or an agent can see has changed since the last call.
    pub fn take_changed(&mut self) -> bool {
        self.store.take_changed()
    }

    /// Records that something which the page shows has changed outside the exchange.
    pub fn note_change(&mut self) {
        self.store.note_change();
    }

    fn expire(&mut self, event: Option<AuditEvent>) -> Result<(), Problem> {
        if self.transfer_jobs.notice_stalls(self.store.now) {
            self.store.note_change();
        }
        let outcome = self.store.change(|tx| {
            event.into_iter().for_each(|event| tx.checkpoint.log(event));
            tx.checkpoint.store_pause();
            self.holds.expire(tx);
            approvals::expire_cards_and_grants(tx);
            self.agent_jobs.end_lost_jobs(tx);
            second_check::expire(tx);
            lifecycle::expire(tx);
            delivery::expire(tx);
            mail::expire(tx);
            self.transfer_jobs.expire(tx);
            tx.copies.expire(tx.now);
            links::forget_strangers(tx);
            size_limit::apply_own_limit(tx);
            uptime::record(tx);
        });
        // A grant whose end cannot be stored must not go on clearing questions.
        if outcome.is_err() && self.store.checkpoint.has_lapsed_grant(self.store.now) {
            self.store.pause_in_memory();
        }
        outcome
    }
}

/// What the person decides.
impl Exchange {
    pub fn start_touch(&mut self, action: Action) -> Result<TouchChallenge, Problem> {
        if matches!(action, Action::RestartAuditLog) && self.check_audit()?.intact {
            return Err(Problem::AuditLogIntact);
        }
        self.store.transact(|tx| approvals::start_touch(tx, action))
    }

    /// Carries out the action that was fixed with the challenge, and says what happens next.
    pub fn finish_touch<'a>(
        &mut self,
        ceremony: CeremonyId,
        response: impl Into<PasskeyResponse<'a, PublicKeyCredential>>,
    ) -> Result<TouchResult, Problem> {
        self.finish_touch_with(|tx| tx.checkpoint.finish_touch(ceremony, response.into(), tx.now))
    }

    pub(crate) fn finish_touch_with(
        &mut self,
        verify: impl FnOnce(&mut Transaction) -> Result<Approved, Problem>,
    ) -> Result<TouchResult, Problem> {
        self.handle_timeout()?;
        let (result, has_new_log) = self.store.transact(|tx| {
            let approved = verify(tx)?;
            if let Approved::Typed(id, cleared) = &approved {
                let item = cleared.item();
                if item.message().is_opening() {
                    question::record_typed(tx, *id, item.peer(), item.message())?;
                } else {
                    typed_reply::check_still_due(tx, *id, cleared)?;
                }
            }
            let mut router = ApprovalRouter {
                links: &mut self.links,
                holds: &mut self.holds,
                agent_jobs: &mut self.agent_jobs,
            };
            Ok((router.carry_out(tx, approved), tx.checkpoint.restarts_log()))
        })?;
        if has_new_log {
            self.audit.note_new_log();
            self.check_audit().ok();
        }
        Ok(result)
    }

    /// Denies a card, or stops an open request. It gives nothing away, so it needs no touch.
    pub fn deny(&mut self, id: RequestId) -> Result<String, Problem> {
        self.store.transact(|tx| match self.holds.deny(tx, id) {
            Some(message) => Ok(message),
            None => approvals::deny(tx, id),
        })
    }

    /// Pauses the node, and returns what to tell the person. Pausing only restricts access, so it
    /// needs no touch.
    pub fn pause(&mut self) -> String {
        if self.store.change(|tx| tx.checkpoint.start_pause(tx.now)).is_ok() {
            return "Paused. Nothing reaches your agent or leaves until you resume.".to_owned();
        }
        self.store.pause_in_memory();
        "Paused, but the disk cannot be written, so a restart would undo it. Free some space."
            .to_owned()
    }

    /// A check of the audit log as it is now, to be run on another thread.
    pub fn begin_audit_check(&self) -> Result<(AuditCheck, AuditLogId), Problem> {
        Ok((self.store.vault.audit_check()?, self.audit.current_log()))
    }

    pub fn finish_audit_check(&mut self, report: &AuditReport, log: AuditLogId) {
        self.audit.record(report, log);
        self.store.note_change();
    }

    pub(crate) fn check_audit(&mut self) -> Result<AuditReport, Problem> {
        let (check, log) = self.begin_audit_check()?;
        let report = check.run(false)?;
        self.finish_audit_check(&report, log);
        Ok(report)
    }
}

/// Pipes, and the messages that arrive.
impl Exchange {
    /// Handles the hello of a computer that dialed this one. On an error, the caller closes the
    /// pipe.
    pub fn handle_hello(
        &mut self,
        pipe: PipeId,
        greeting: Greeting,
        intent: Intent,
        handshake: &Digest,
    ) -> Result<(), Problem> {
        self.links.handle_hello(&mut self.store, pipe, greeting, intent, handshake)
    }

    /// Handles the answer of a computer that this one dialed. On an error, the caller closes the
    /// pipe.
    pub fn handle_admission(
        &mut self,
        pipe: PipeId,
        route: PipeRoute,
        round_trip: Duration,
        admission: Admission,
    ) -> Result<(), Problem> {
        self.links.handle_admission(&mut self.store, pipe, route, round_trip, admission)
    }

    /// Withdraws the Pair card of a joiner that has cancelled while it waited for the person here.
    pub fn handle_withdrawn_join(&mut self, pipe: PipeId) -> Result<(), Problem> {
        self.links.handle_withdrawn_join(&mut self.store, pipe)
    }

    pub fn handle_closed(&mut self, pipe: PipeId) {
        self.links.handle_closed(&mut self.store, pipe);
    }

    /// Handles a frame from a link. Returns the acknowledgement to send, if any. By then, what it
    /// acknowledges is on disk.
    pub fn handle_frame(
        &mut self,
        pipe: PipeId,
        frame: Frame,
    ) -> Result<Option<(u64, AckStatus)>, Problem> {
        // A pipe that was replaced may still deliver frames. The sender repeats them on the new one.
        let Some(peer) = self.links.paired_peer_on(&self.store, pipe) else { return Ok(None) };
        match frame {
            Frame::Message { number, message } => {
                self.links.note_message(pipe, &message);
                return Ok(Some((number, self.deliver(peer, message))));
            }
            Frame::Ack { number, receipt: status } => {
                if self.links.handle_ack(&mut self.store, pipe, number, status) {
                    self.store.change(|tx| {
                        if let Some(refusal) = delivery::acknowledge(tx, number, status) {
                            self.mirror_sync.handle_refusal(tx, peer, pipe, refusal);
                        }
                    })?;
                }
            }
            Frame::Unpaired => self.store.change(|tx| pairing::unpaired_by(tx, peer))?,
            Frame::Relaying(relay) => {
                self.store.change(|tx| self.links.remember(tx, peer, Vec::new(), relay))?;
            }
            Frame::StillOpen { ids } => self.links.report_lost(&self.store, pipe, peer, ids),
            Frame::Lost { ids } => self.store.change(|tx| reconcile::end_lost(tx, peer, &ids))?,
            Frame::Mail(position) => {
                if self.links.begin_mail_position(pipe) {
                    let revision = self.links.revision_of(peer);
                    self.store.change(|tx| mail::receive_position(tx, peer, revision, position))?;
                }
            }
            Frame::DuplicateKey => self.links.handle_duplicate_report(&mut self.store, peer),
            Frame::Paused { paused } => self.links.handle_pause(&mut self.store, pipe, paused),
            // The node passes these to `handle_approver_frame`.
            Frame::Approver { .. } => {}
            Frame::Beat | Frame::Ping | Frame::CallBack { .. } | Frame::Unknown => {}
        }
        Ok(None)
    }

    /// Takes in a message, whatever carried it. The caller has authenticated `sender`.
    pub fn deliver(&mut self, sender: PublicKey, message: Message) -> AckStatus {
        self.delivery.receive(&mut self.store, sender, message, |_, _| {})
    }

    /// Whether a dial that has got through on this path should go on to say hello.
    pub fn still_wants(&self, pipe: PipeId, path: PathKind) -> bool {
        self.links.still_wants(pipe, path)
    }

    pub fn route_to(&self, peer: PublicKey) -> Option<Route> {
        self.links.route_to(peer)
    }

    pub fn network_plan(&self) -> NetworkPlan {
        self.links.network_plan(&self.store)
    }

    pub fn set_conditions(&mut self, conditions: NetworkConditions) {
        self.links.set_conditions(conditions);
        self.store.note_change();
    }

    /// What the node must do with its pipes now.
    pub fn poll_effects(&mut self) -> Vec<Effect> {
        self.links.open_and_close_pipes(&mut self.store);
        self.mirror_sync.queue_pages(&mut self.store, &self.links);
        self.links.drop_unreadable(&mut self.store);
        self.links.send_outbox(&self.store);
        self.links.take_effects().into_iter().chain(self.poll_other_computers()).collect()
    }
}

/// Jobs that the node runs on other threads.
impl Exchange {
    pub fn poll_transfer_jobs(&mut self) -> Vec<TransferJobCommand> {
        self.transfer_jobs.poll(&self.store)
    }

    /// Starts a job that serves files to a peer that has come to fetch them. `None` if none are
    /// cleared for it under that id.
    pub fn begin_serving(
        &mut self,
        peer: PublicKey,
        id: RequestId,
    ) -> Option<(TransferJobId, Cleared<ToPeer>)> {
        self.transfer_jobs.begin_serving(&self.store, peer, id)
    }

    pub fn finish_transfer_job(&mut self, job: TransferJobId, result: TransferJobResult) {
        self.transfer_jobs.finish(&mut self.store, job, result);
    }

    /// Records that a transfer's receiver has `bytes` on disk in all. There is no transport until a
    /// pipe is open.
    pub fn record_progress(&mut self, id: RequestId, bytes: u64, transport: Option<Transport>) {
        if self.transfer_jobs.record_progress(id, bytes, transport, self.store.now) {
            self.store.note_change();
        }
    }

    pub fn poll_agent_jobs(&mut self) -> Vec<AgentJobCommand> {
        self.agent_jobs.poll(&mut self.store)
    }

    pub fn finish_agent_job(&mut self, job: RunId, result: AgentJobResult) {
        self.agent_jobs.finish(&mut self.store, job, result);
    }

    /// Suspends the runs, because the node is about to stop. They continue after the next start.
    pub fn begin_shutdown(&mut self) {
        self.agent_jobs.begin_shutdown();
    }

    pub fn has_agent_jobs(&self) -> bool {
        !self.agent_jobs.is_idle()
    }

    /// Records the runs that are still going as interrupted, because the node will wait no longer.
    pub fn finish_shutdown(&mut self) {
        self.agent_jobs.finish_shutdown(&mut self.store);
    }

    /// Updates a run's transcript. `transcript` has all that the run has printed so far.
    pub fn record_printed(&mut self, run: RunId, transcript: Transcript) {
        self.agent_jobs.record_printed(&mut self.store, run, transcript);
    }
}

/// The guard.
impl Exchange {
    /// Raises a card for an action, unless there are too many. `request` is what the agent was
    /// woken for.
    pub fn hold_action(
        &mut self,
        id: RequestId,
        action: HeldAction,
        request: Option<RequestId>,
    ) -> Result<bool, Problem> {
        self.holds.add(&mut self.store, id, action, request)
    }

    /// How a hold has ended, or `None` while its card waits. A release is given out only once.
    pub fn take_hold_outcome(&mut self, id: RequestId) -> Option<(HoldOutcome, Vec<Exception>)> {
        self.holds.take_outcome(&self.store, id)
    }

    /// Withdraws the card of a hold that the agent has stopped waiting for.
    pub fn abandon_hold(&mut self, id: RequestId) {
        self.holds.abandon(id);
        self.handle_timeout().ok();
    }

    /// Adds an entry to a run's ledger. `conversation` describes the run if this is its first entry.
    pub fn record_action(
        &mut self,
        conversation: Conversation,
        entry: &LedgerEntry,
    ) -> Result<(), Problem> {
        ledger::record_action(&mut self.store, conversation, entry)
    }
}
