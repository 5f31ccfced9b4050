//! Which pipes exist, whom to dial, and what to send on them.

mod checkup;
mod dialing;
mod duplicates;
mod last_seen;
mod pipes;
mod problems;

use std::net::SocketAddr;
use std::time::Duration;

pub use checkup::Check;
use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_model::network::{DialTarget, LinkSignal, NetworkConditions, PathKind, PipeRoute};
use drawbridge_model::wire::{
    AckStatus, Admission, BootId, Intent, Message, Presence, RelayUse, Revision,
};
use drawbridge_model::{
    Bytes, Digest, InviteSecret, Name, Problem, PublicKey, RelayChoice, RequestId, Timestamp,
};
pub(crate) use last_seen::{LastSeen, forget_strangers, location_of, note_location, relay_of};
use pipes::{Link, Phase, Pipes};
pub use problems::{ConnectionProblem, RelaySession, RelayStatus};

use crate::delivery::{OutboxItem, reconcile};
use crate::mail::MailSchedule;
use crate::pairing::DialerStatus;
use crate::rate_limit::RateLimiter;
use crate::requests::lifecycle;
use crate::requests::stage::Ending;
use crate::state::StateStore;
use crate::{State, delivery, mail, pairing, projects, teams};

pub type PipeId = Bytes<8>;

/// What the node must do. Each comes only after the change behind it is on disk.
pub enum Effect {
    Dial(PipeId, Dial),
    /// Tells a dialer that it must wait, or why it is refused. A `Close` follows a refusal.
    Tell(PipeId, Admission),
    /// Tells a dialer that its pipe is now the link.
    Welcome(PipeId),
    Send(PipeId, u64, Cleared<ToPeer>),
    Signal(PipeId, LinkSignal),
    Approver(PipeId, crate::other_computers::ApproverFrame),
    Close {
        pipe: PipeId,
        /// Tells the other computer first that it is not paired, or that a join is withdrawn.
        unpaired: bool,
    },
}

pub struct Dial {
    pub target: DialTarget,
    /// The invite's secret and this computer's name, when joining.
    pub join: Option<(InviteSecret, Name)>,
}

/// What the computer on a pipe has proved and said about itself.
pub struct Greeting {
    pub key: PublicKey,
    pub route: PipeRoute,
    pub round_trip: Duration,
    pub presence: Presence,
}

/// How a transfer's pipe reaches a peer: in the same way that the current link did.
#[derive(Clone, PartialEq, Eq)]
pub struct Route {
    pub link: PipeId,
    pub pipe_route: PipeRoute,
    pub round_trip: Duration,
    pub tcp: Option<SocketAddr>,
    boot: BootId,
}

/// The connections to other computers. Nothing here is stored, so after a restart every link is
/// made again.
pub(crate) struct Links {
    pipes: Pipes,
    /// The relay setting under which the pipes were opened.
    relay: Option<RelayChoice>,
    conditions: NetworkConditions,
    duplicates: duplicates::Duplicates,
    /// Each change of a peer's addresses is a write to disk, so their rate is limited.
    address_changes: RateLimiter<PublicKey>,
    pub mail: MailSchedule,
}

impl Links {
    pub fn new(state: &State) -> Self {
        Self {
            pipes: Pipes::default(),
            relay: state.checkpoint.relay().cloned(),
            conditions: NetworkConditions::default(),
            duplicates: duplicates::Duplicates::default(),
            address_changes: RateLimiter::default(),
            mail: MailSchedule::default(),
        }
    }

    pub fn pipe_to(&self, peer: PublicKey) -> Option<PipeId> {
        self.pipes.link_to(peer).map(|(pipe, _)| pipe)
    }

    pub fn route_to(&self, peer: PublicKey) -> Option<Route> {
        self.pipes.link_to(peer).map(|(_, link)| link.route.clone())
    }

    /// The kind of path that the peer's link takes. `None` while the peer is offline.
    pub fn path_to(&self, peer: PublicKey) -> Option<PathKind> {
        self.pipes.link_to(peer).map(|(_, link)| link.route.pipe_route.path())
    }

    /// The protocol revision of the peer's node. `None` while the peer is offline.
    pub fn revision_of(&self, peer: PublicKey) -> Option<Revision> {
        self.pipes.link_to(peer).map(|(_, link)| link.revision)
    }

    /// Whether there is a pipe to that computer, whether or not it is paired.
    pub fn has_pipe_to(&self, key: PublicKey) -> bool {
        self.pipes.has_pipe_to(key)
    }

    /// Whether the peer has asked for a break from all messages or, if `is_opening`, from new requests.
    pub fn is_busy(&self, peer: PublicKey, is_opening: bool, now: Timestamp) -> bool {
        self.pipes.link_to(peer).is_some_and(|(_, link)| link.is_busy(is_opening, now))
    }

    /// Whether a dial or an exchange of mail with a relay is waiting to be retried.
    pub fn is_backing_off(&self, now: Timestamp) -> bool {
        self.pipes.is_backing_off(now) || self.mail.is_due_soon(now)
    }

    /// Whether the peer is online, and says that its person has paused it.
    pub fn is_paused(&self, peer: PublicKey) -> bool {
        self.pipes.link_to(peer).is_some_and(|(_, link)| link.is_peer_paused)
    }

    pub fn handle_pause(&mut self, store: &mut StateStore, pipe: PipeId, is_paused: bool) {
        if self.pipes.note_peer_pause(pipe, is_paused) {
            store.note_change();
        }
    }

    pub fn paired_peer_on(&self, state: &State, pipe: PipeId) -> Option<PublicKey> {
        self.pipes.peer_on(pipe).filter(|&key| state.checkpoint.peer(key).is_some())
    }

    /// Whether a dial that has got through on `path` is still needed. A link may have opened
    /// meanwhile, and replacing it is worthwhile only if a direct link replaces a relayed one.
    pub fn still_wants(&self, pipe: PipeId, path: PathKind) -> bool {
        self.pipes.dialed(pipe).is_some_and(|(key, _)| {
            self.path_to(key)
                .is_none_or(|linked| linked == PathKind::Relay && path != PathKind::Relay)
        })
    }

    pub fn handle_hello(
        &mut self,
        store: &mut StateStore,
        pipe: PipeId,
        greeting: Greeting,
        intent: Intent,
        handshake: &Digest,
    ) -> Result<(), Problem> {
        // A direct pipe's handshake may have begun before the person chose to hide behind the
        // relay.
        let is_ruled_out = store.is_hiding() && greeting.route.path() != PathKind::Relay;
        // Telling an inviter that it is not paired would make it undo its own pairing.
        let is_paused_join =
            store.is_paused() && store.checkpoint.join_with(greeting.key).is_some();
        if is_ruled_out || is_paused_join {
            self.pipes.close(pipe, false, store.now);
            return Ok(());
        }
        let status = store.transact(|tx| {
            let status = pairing::classify_dialer(tx, greeting.key, intent, handshake)?;
            if !matches!(status, DialerStatus::Refused(_)) {
                self.remember_greeting(tx, &greeting);
            }
            Ok(status)
        })?;
        match status {
            DialerStatus::Paired => self.open_link(store, pipe, &greeting, false),
            DialerStatus::Waiting(card) => {
                self.pipes.keep_waiting(pipe, card, greeting);
                store.note_change();
            }
            DialerStatus::Refused(admission) => self.pipes.refuse(pipe, admission),
        }
        Ok(())
    }

    pub fn handle_admission(
        &mut self,
        store: &mut StateStore,
        pipe: PipeId,
        route: PipeRoute,
        round_trip: Duration,
        admission: Admission,
    ) -> Result<(), Problem> {
        let Some((key, join)) = self.pipes.dialed(pipe) else { return Ok(()) };
        if let Some(id) = join {
            store.change(|tx| pairing::hear_from_inviter(tx, id, key, &admission))?;
        }
        match admission {
            Admission::Waiting if join.is_some() => {
                self.pipes.note_answer(pipe);
                return Ok(());
            }
            Admission::Welcome(presence) if store.checkpoint.peer(key).is_some() => {
                let greeting = Greeting { key, route, round_trip, presence };
                store.change(|tx| self.remember_greeting(tx, &greeting))?;
                self.open_link(store, pipe, &greeting, true);
                return Ok(());
            }
            // This is how a computer that was offline learns that it was unpaired.
            Admission::NotPaired if join.is_none() => {
                store.change(|tx| pairing::unpaired_by(tx, key))?
            }
            _ => {}
        }
        self.pipes.close(pipe, false, store.now);
        Ok(())
    }

    pub fn handle_withdrawn_join(
        &mut self,
        store: &mut StateStore,
        pipe: PipeId,
    ) -> Result<(), Problem> {
        let Some(&Phase::Waiting { card, .. }) = self.pipes.phase(pipe) else { return Ok(()) };
        store.change(|tx| lifecycle::end(tx, card, Ending::CancelledThere))
    }

    pub fn handle_closed(&mut self, store: &mut StateStore, pipe: PipeId) {
        if self.pipes.forget(pipe, store.now) {
            store.note_change();
        }
    }

    /// Lets new requests go to a busy peer again, unless `message` opens a request. News about an
    /// earlier request often means that the peer has room for another.
    pub fn note_message(&mut self, pipe: PipeId, message: &Message) {
        if !message.is_opening() {
            self.pipes.resume_requests(pipe);
        }
    }

    /// Returns whether the acknowledgement is final, so that the item leaves the outbox.
    pub fn handle_ack(
        &mut self,
        store: &mut StateStore,
        pipe: PipeId,
        number: u64,
        status: AckStatus,
    ) -> bool {
        let was_in_flight = self.pipes.acknowledge(pipe, number, status, store.now);
        if was_in_flight {
            store.note_change();
        }
        was_in_flight && !matches!(status, AckStatus::Later { .. } | AckStatus::Busy)
    }

    /// Whether this is the first time on this link that the peer has sent its mail sequence
    /// numbers.
    pub fn begin_mail_position(&mut self, pipe: PipeId) -> bool {
        self.pipes.begin_mail_position(pipe)
    }

    /// Answers the peer's list of its open requests.
    pub fn report_lost(
        &mut self,
        state: &State,
        pipe: PipeId,
        peer: PublicKey,
        ids: Vec<RequestId>,
    ) {
        if self.pipes.begin_reconciling(pipe) {
            let lost = reconcile::lost_among(state, peer, ids);
            if !lost.is_empty() {
                self.pipes.signal(pipe, LinkSignal::Lost(lost));
            }
        }
    }

    /// Brings the pipes into line with the relay setting and the list of peers.
    pub fn open_and_close_pipes(&mut self, store: &mut StateStore) {
        for peer in store.take_new_recipients() {
            if self.pipe_to(peer).is_none() {
                self.pipes.reset_back_off(peer);
            }
        }
        self.follow_relay(store);
        self.follow_pairings(store);
        self.dial_unlinked(store);
        self.pipes.tell_pause(store.is_paused());
    }

    /// Gives up on the messages that a linked peer would misread.
    pub fn drop_unreadable(&self, store: &mut StateStore) {
        let unreadable = store.outbox.items.keys_where(|item| self.is_too_old_for(item));
        if !unreadable.is_empty() {
            store
                .change(|tx| {
                    unreadable
                        .into_iter()
                        .for_each(|number| delivery::give_up_on_old_peer(tx, number))
                })
                .ok();
        }
    }

    fn is_too_old_for(&self, item: &OutboxItem) -> bool {
        self.revision_of(item.peer()).is_some_and(|revision| revision < item.message().revision())
    }

    pub fn send_outbox(&mut self, state: &State) {
        // Cancellations and withdrawals are sent first. Otherwise they could wait behind messages
        // that a paused peer keeps deferring.
        let takes_back = |item: &&OutboxItem| match item.message() {
            Message::Cancel { .. } | Message::BrainWithdrawn { .. } => true,
            message => item.is_brain_page() && message.passes_while_paused(),
        };
        for item in state.outbox.items.iter().filter(takes_back).chain(state.outbox.items.iter()) {
            if let Some(pipe) = self.pipes.ready_for(item, state.now)
                && !self.is_too_old_for(item)
                && let Some(cleared) = state.checkpoint.revalidate(&item.clearance)
            {
                self.pipes.send(pipe, item.number, cleared);
            }
        }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.pipes.take_effects()
    }

    /// Tells the linked peers of a new relay, and closes every pipe that it may rule out.
    fn follow_relay(&mut self, state: &State) {
        if self.relay.as_ref() == state.checkpoint.relay() {
            return;
        }
        self.relay = state.checkpoint.relay().cloned();
        let relay_use = RelayUse::of(state.checkpoint.relay());
        for (pipe, _) in self.pipes.all() {
            let mut stays = false;
            if let Some(Phase::Open(link)) = self.pipes.phase(pipe) {
                stays = !relay_use.hides && link.route.pipe_route.path() != PathKind::Relay;
                self.pipes.signal(pipe, LinkSignal::Relaying(relay_use.clone()));
            }
            if !stays {
                self.pipes.close(pipe, false, state.now);
            }
        }
        self.pipes.forget_failed_dials();
    }

    /// Admits or closes the pipes of computers that have been paired, denied or unpaired.
    fn follow_pairings(&mut self, store: &mut StateStore) {
        let mut farewells = store.take_farewells();
        for (pipe, key) in self.pipes.all() {
            let is_paired = store.checkpoint.peer(key).is_some();
            let approved_join = store.checkpoint.join_with(key).map(|join| join.id);
            match self.pipes.phase(pipe) {
                Some(Phase::Waiting { .. }) if is_paired => {
                    if let Some(greeting) = self.pipes.stop_waiting(pipe) {
                        self.open_link(store, pipe, &greeting, false);
                    }
                }
                Some(&Phase::Waiting { card, .. }) if store.checkpoint.card(card).is_none() => {
                    match pairing::refusal_after(store, card) {
                        Ok(refusal) => self.pipes.refuse(pipe, refusal),
                        Err(_) => self.pipes.close(pipe, false, store.now),
                    }
                }
                Some(&Phase::Dialing { join, .. })
                    if !is_paired && (join.is_none() || join != approved_join) =>
                {
                    // The inviter hears that the join is withdrawn, and drops its card.
                    self.pipes.close(pipe, true, store.now);
                }
                Some(Phase::Dialing { join: Some(_), .. }) if store.is_paused() => {
                    self.pipes.close(pipe, false, store.now);
                }
                Some(Phase::Open(_)) if !is_paired => {
                    for farewell in
                        farewells.extract_if(.., |farewell| farewell.item().peer() == key)
                    {
                        self.pipes.send_once(pipe, farewell);
                    }
                    self.pipes.close(pipe, true, store.now);
                }
                _ => {}
            }
        }
    }

    fn open_link(
        &mut self,
        store: &mut StateStore,
        pipe: PipeId,
        greeting: &Greeting,
        dialed_here: bool,
    ) {
        let peer = greeting.key;
        let by_lower_key = dialed_here == (store.own_key < peer);
        self.pipes.open(
            pipe,
            peer,
            Link::new(pipe, greeting, by_lower_key, store.now),
            dialed_here,
        );
        if self.pipes.peer_on(pipe).is_some() {
            // The peer must hear this even if the disk is full, and it does not depend on the write.
            let mut position = None;
            store
                .change(|tx| position = mail::begin_link(tx, peer, greeting.presence.revision))
                .ok();
            if let Some(position) = position {
                self.pipes.signal(pipe, LinkSignal::Mail(position));
            }
            if self.duplicates.note_link(store, peer, greeting.presence.boot) {
                self.pipes.signal(pipe, LinkSignal::DuplicateKey);
            }
            // The peer may have been updated, or restored from a backup, since it last got the list.
            if greeting.presence.revision >= Revision::PROJECTS
                && store.checkpoint.projects_listed_for(peer).next().is_some()
            {
                store.change(|tx| projects::announce(tx, peer)).ok();
            }
            if teams::is_teammate(store, peer) {
                store.change(|tx| teams::handle_link(tx, peer)).ok();
            }
            let open = reconcile::requests_relying_on(store, peer);
            if !open.is_empty() {
                self.pipes.signal(pipe, LinkSignal::StillOpen(open));
            }
        }
        store.note_change();
    }

    /// Warns the person that the peer has seen two nodes with this computer's key.
    pub fn handle_duplicate_report(&mut self, store: &mut StateStore, peer: PublicKey) {
        self.duplicates.warn(store, store.own_key, peer);
    }
}
