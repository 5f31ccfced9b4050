//! Which pipes exist, whom to dial, and what to send. Effects follow from committed state only.

mod table;

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::Exchange;
use super::pairing::Standing;
use super::rates::Traffic;
use crate::checkpoint::{Cleared, ToPeer};
use crate::model::limits::MAX_ADDRESSES;
use crate::model::wire::{Admission, BootId, Intent};
use crate::model::{Bytes, Digest, InviteSecret, Name, Problem, PublicKey, RequestId};
use crate::vault::Row;
use table::Phase;
pub use table::{Link, Links};

pub type PipeId = Bytes<8>;

/// What the node must do. Each comes after the change behind it is on disk.
pub enum Effect {
    Dial(PipeId, Dial),
    /// Tells a dialler that it must wait, or why it is refused. A `Close` follows a refusal.
    Tell(PipeId, Admission),
    /// Tells a dialler that its pipe is now a control pipe.
    Welcome(PipeId),
    Send(PipeId, u64, Cleared<ToPeer>),
    Close {
        pipe: PipeId,
        unpaired: bool,
    },
}

pub struct Dial {
    pub key: PublicKey,
    pub addresses: Vec<SocketAddr>,
    /// The invite's secret and this computer's name, when joining.
    pub join: Option<(InviteSecret, Name)>,
}

/// What the computer on a pipe has proved and said about itself.
pub struct Greeting {
    pub key: PublicKey,
    pub remote: SocketAddr,
    pub boot: BootId,
    pub addresses: Vec<SocketAddr>,
    pub tcp_port: Option<u16>,
}

/// Where a transfer's pipe reaches a peer: beside its control pipe, in this run of its node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Route {
    pub quic: SocketAddr,
    pub tcp: Option<SocketAddr>,
    boot: BootId,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LastSeen {
    key: PublicKey,
    addresses: Vec<SocketAddr>,
}

impl Row for LastSeen {
    type Key = Digest;
    const TABLE: &str = "addresses";

    fn key(&self) -> Digest {
        self.key.record_id()
    }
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
        let standing = self.transact(|this| {
            let standing = this.judge(&greeting, intent, handshake)?;
            if !matches!(standing, Standing::Refused(_)) {
                this.remember_addresses(&greeting);
            }
            Ok(standing)
        })?;
        match standing {
            Standing::Paired => self.open_link(pipe, &greeting, false),
            Standing::Waiting(card) => self.links.keep_waiting(pipe, card, greeting),
            Standing::Refused(admission) => self.links.refuse(pipe, admission),
        }
        Ok(())
    }

    /// A computer that this one dialled has answered. On an error, the caller closes the pipe.
    pub fn handle_admission(
        &mut self,
        pipe: PipeId,
        remote: SocketAddr,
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
            Admission::Waiting if join.is_some() => return Ok(()),
            Admission::Welcome { boot, addresses, tcp_port }
                if self.checkpoint.peer(key).is_some() =>
            {
                let greeting = Greeting { key, remote, boot, addresses, tcp_port };
                self.transact(|this| {
                    this.remember_addresses(&greeting);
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

    pub fn handle_closed(&mut self, pipe: PipeId) {
        self.changed |= self.links.forget(pipe, self.now);
    }

    pub fn route_to(&self, peer: PublicKey) -> Option<Route> {
        self.links.link_to(peer).map(|(_, link)| link.route)
    }

    pub fn poll_effects(&mut self) -> Vec<Effect> {
        self.follow_pairings();
        self.dial_the_unlinked();
        self.send_what_is_due();
        self.links.take_effects()
    }

    pub(super) fn forget_strangers(&mut self) {
        let checkpoint = &self.checkpoint;
        for key in self.addresses.keys_where(|seen| {
            checkpoint.peer(seen.key).is_none() && !checkpoint.cards().any(|c| c.peer == seen.key)
        }) {
            self.addresses.remove(key);
        }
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
                Some(&Phase::Dialling { join })
                    if !paired && (join.is_none() || join != joining) =>
                {
                    self.links.close(pipe, false, self.now);
                }
                Some(Phase::Open(_)) if !paired => self.links.close(pipe, true, self.now),
                _ => {}
            }
        }
    }

    fn dial_the_unlinked(&mut self) {
        let peers = self.checkpoint.peers().iter().map(|peer| (peer.key, None));
        let joins = self.checkpoint.joins().iter().map(|join| (join.invite.key, Some(join)));
        for (key, join) in peers.chain(joins) {
            let id: Option<RequestId> = join.map(|join| join.id);
            if !self.links.is_due(key, id, self.now) {
                continue;
            }
            let addresses = match join {
                Some(join) => join.invite.addresses.clone(),
                None => self.known_addresses(key).to_vec(),
            };
            let name = self.checkpoint.own_name();
            let join = join.map(|join| (join.invite.secret.clone(), name.clone()));
            self.links.dial(Dial { key, addresses, join }, id);
        }
    }

    fn send_what_is_due(&mut self) {
        for item in self.outbox.items.iter() {
            if let Some(pipe) = self.links.ready_for(item, self.now)
                && let Some(cleared) = self.checkpoint.revive(&item.stamped)
            {
                self.links.send(pipe, item.number, cleared);
            }
        }
    }

    fn open_link(&mut self, pipe: PipeId, greeting: &Greeting, dialled_here: bool) {
        let by_lower_key = dialled_here == (self.own_key < greeting.key);
        let link = Link::new(greeting, by_lower_key, self.now);
        self.links.open(pipe, greeting.key, link, dialled_here);
        self.changed = true;
    }

    fn known_addresses(&self, key: PublicKey) -> &[SocketAddr] {
        self.addresses.get(key.record_id()).map_or(&[], |seen| &seen.addresses)
    }

    /// Keeps the address that worked first, then those that the peer gave, then older ones.
    fn remember_addresses(&mut self, greeting: &Greeting) {
        let known = self.known_addresses(greeting.key);
        let mut addresses = Vec::new();
        for address in [greeting.remote].iter().chain(&greeting.addresses).chain(known) {
            if addresses.len() < MAX_ADDRESSES && !addresses.contains(address) {
                addresses.push(*address);
            }
        }
        let sent = (greeting.key, Traffic::NewAddresses);
        if addresses != known && self.rates.wait(sent, &self.limits, self.now).is_none() {
            self.rates.count(sent, self.now);
            self.addresses.insert(LastSeen { key: greeting.key, addresses });
        }
    }
}
