//! Which pipes exist, whom to dial, and what to send. Effects follow from committed state only.

mod duplicates;
mod last_seen;
mod seeking;
mod table;

use std::net::SocketAddr;
use std::time::Duration;

use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_model::network::{DialTarget, LinkSignal, PathKind, PipeRoute};
use drawbridge_model::wire::{Admission, BootId, Intent, Message, Presence, RelayUse};
use drawbridge_model::{Bytes, Digest, InviteSecret, Name, Problem, PublicKey};
pub use last_seen::LastSeen;
use table::Phase;
pub use table::{Link, Links};

use super::Exchange;
use super::outbox::Item;
use super::pairing::Standing;
use super::request::Ending;

pub type PipeId = Bytes<8>;

/// What the node must do. Each comes after the change behind it is on disk.
pub enum Effect {
    Dial(PipeId, Dial),
    /// Tells a dialler that it must wait, or why it is refused. A `Close` follows a refusal.
    Tell(PipeId, Admission),
    /// Tells a dialler that its pipe is now a control pipe.
    Welcome(PipeId),
    Send(PipeId, u64, Cleared<ToPeer>),
    Signal(PipeId, LinkSignal),
    Close {
        pipe: PipeId,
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
    pub way: PipeRoute,
    pub round_trip: Duration,
    pub presence: Presence,
}

/// How a transfer's pipe reaches a peer: the way that its present control pipe did.
#[derive(Clone, PartialEq, Eq)]
pub struct Route {
    pub link: PipeId,
    pub way: PipeRoute,
    pub round_trip: Duration,
    pub tcp: Option<SocketAddr>,
    boot: BootId,
}

impl Exchange {
    /// A computer dialled this one. On an error, the caller closes the pipe.
    pub fn handle_hello(
        &mut self,
        pipe: PipeId,
        greeting: Greeting,
        intent: Intent,
        handshake: &Digest,
    ) -> Result<(), Problem> {
        // It was already at the door when the person chose to hide.
        if self.hides() && greeting.way.path() != PathKind::Relay {
            self.links.close(pipe, false, self.now);
            return Ok(());
        }
        // To say that it is not paired would make an inviter that has paired undo that.
        if self.is_paused() && self.checkpoint.join_with(greeting.key).is_some() {
            self.links.close(pipe, false, self.now);
            return Ok(());
        }
        let standing = self.transact(|this| {
            let standing = this.judge(&greeting, intent, handshake)?;
            if !matches!(standing, Standing::Refused(_)) {
                this.remember_greeting(&greeting);
            }
            Ok(standing)
        })?;
        match standing {
            Standing::Paired => self.open_link(pipe, &greeting, false),
            Standing::Waiting(card) => {
                self.links.keep_waiting(pipe, card, greeting);
                self.changed = true;
            }
            Standing::Refused(admission) => self.links.refuse(pipe, admission),
        }
        Ok(())
    }

    /// Whether a dial that has got through on this path should say hello. A link may have come
    /// about meanwhile, and a second one would only replace it.
    pub fn still_wants(&self, pipe: PipeId, path: PathKind) -> bool {
        self.links.dialled(pipe).is_some_and(|(key, _)| match self.path_to(key) {
            None => true,
            Some(linked) => linked == PathKind::Relay && path != PathKind::Relay,
        })
    }

    /// A computer that this one dialled has answered. On an error, the caller closes the pipe.
    pub fn handle_admission(
        &mut self,
        pipe: PipeId,
        (way, round_trip): (PipeRoute, Duration),
        admission: Admission,
    ) -> Result<(), Problem> {
        let Some((key, join)) = self.links.dialled(pipe) else { return Ok(()) };
        if let Some(id) = join {
            self.transact(|this| {
                this.hear_from_inviter(id, key, &admission);
                Ok(())
            })?;
        }
        match admission {
            Admission::Waiting if join.is_some() => {
                self.links.note_answer(pipe);
                return Ok(());
            }
            Admission::Welcome(presence) if self.checkpoint.peer(key).is_some() => {
                let greeting = Greeting { key, way, round_trip, presence };
                self.transact(|this| {
                    this.remember_greeting(&greeting);
                    Ok(())
                })?;
                self.open_link(pipe, &greeting, true);
                return Ok(());
            }
            // This is how a computer that was offline learns that it was unpaired.
            Admission::NotPaired if join.is_none() => self.unpaired_by(key)?,
            _ => {}
        }
        self.links.close(pipe, false, self.now);
        Ok(())
    }

    /// A joiner that was waiting for the person here has cancelled.
    pub fn handle_withdrawn_join(&mut self, pipe: PipeId) -> Result<(), Problem> {
        let Some(&Phase::Waiting { card, .. }) = self.links.phase(pipe) else { return Ok(()) };
        self.transact(|this| {
            this.end(card, Ending::CancelledThere);
            Ok(())
        })
    }

    pub fn handle_closed(&mut self, pipe: PipeId) {
        self.changed |= self.links.forget(pipe, self.now);
    }

    pub fn route_to(&self, peer: PublicKey) -> Option<Route> {
        self.links.link_to(peer).map(|(_, link)| link.route.clone())
    }

    pub fn poll_effects(&mut self) -> Vec<Effect> {
        self.follow_relay();
        self.follow_pairings();
        self.dial_the_unlinked();
        self.tend_mirrors();
        self.send_what_is_due();
        self.links.take_effects()
    }

    /// Tells the linked peers of a new relay, and closes every pipe that it may rule out.
    fn follow_relay(&mut self) {
        if self.links.relay.as_ref() == self.checkpoint.relay() {
            return;
        }
        self.links.relay = self.checkpoint.relay().cloned();
        let relaying = RelayUse::of(self.checkpoint.relay());
        for (pipe, _) in self.links.pipes() {
            let mut stays = false;
            if let Some(Phase::Open(link)) = self.links.phase(pipe) {
                stays = !relaying.hides && link.route.way.path() != PathKind::Relay;
                self.links.signal(pipe, LinkSignal::Relaying(relaying.clone()));
            }
            if !stays {
                self.links.close(pipe, false, self.now);
            }
        }
        self.links.start_over();
    }

    /// Admits or closes the pipes whose computer's standing has changed.
    fn follow_pairings(&mut self) {
        for (pipe, key) in self.links.pipes() {
            let paired = self.checkpoint.peer(key).is_some();
            let joining = self.checkpoint.join_with(key).map(|join| join.id);
            match self.links.phase(pipe) {
                Some(Phase::Waiting { .. }) if paired => {
                    if let Some(greeting) = self.links.stop_waiting(pipe) {
                        self.open_link(pipe, &greeting, false);
                    }
                }
                Some(&Phase::Waiting { card, .. }) if self.checkpoint.card(card).is_none() => {
                    match self.refusal_after(card) {
                        Ok(refusal) => self.links.refuse(pipe, refusal),
                        Err(_) => self.links.close(pipe, false, self.now),
                    }
                }
                Some(&Phase::Dialling { join, .. })
                    if !paired && (join.is_none() || join != joining) =>
                {
                    // The inviter hears that the join is withdrawn, and drops its card.
                    self.links.close(pipe, true, self.now);
                }
                Some(Phase::Dialling { join: Some(_), .. }) if self.is_paused() => {
                    self.links.close(pipe, false, self.now);
                }
                Some(Phase::Open(_)) if !paired => self.links.close(pipe, true, self.now),
                _ => {}
            }
        }
    }

    fn send_what_is_due(&mut self) {
        // These go first, or what a paused peer keeps putting off would hold them up.
        let takes_back = |item: &&Item| match item.message() {
            Message::Cancel { .. } | Message::BrainWithdrawn { .. } => true,
            message => item.is_brain_page() && message.gives_nothing(),
        };
        for item in self.outbox.items.iter().filter(takes_back).chain(self.outbox.items.iter()) {
            if let Some(pipe) = self.links.ready_for(item, self.now)
                && let Some(cleared) = self.checkpoint.revalidate(&item.clearance)
            {
                self.links.send(pipe, item.number, cleared);
            }
        }
    }

    fn open_link(&mut self, pipe: PipeId, greeting: &Greeting, dialled_here: bool) {
        let by_lower_key = dialled_here == (self.own_key < greeting.key);
        let link = Link::new(pipe, greeting, by_lower_key, self.now);
        self.links.open(pipe, greeting.key, link, dialled_here);
        if self.links.peer_on(pipe).is_some() {
            self.look_for_duplicate(pipe, greeting.key, greeting.presence.boot);
            self.ask_what_is_lost(pipe, greeting.key);
        }
        self.changed = true;
    }
}
