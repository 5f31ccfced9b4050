//! The invites that this computer has made. Only it judges their age and use.

use std::cmp::Reverse;
use std::net::SocketAddr;

use drawbridge_model::limits::{MAX_OPEN_INVITES, MAX_SPENT_INVITES};
use drawbridge_model::{
    Bytes, Digest, Invite, InviteSecret, Problem, PublicKey, RequestId, Timestamp,
};
use drawbridge_store::{AuditEvent, Row};
use serde::{Deserialize, Serialize};

use super::Exchange;

#[derive(Serialize)]
pub struct NewInvite {
    pub code: String,
    pub expires: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Issued {
    pub id: Bytes<8>,
    pub secret: InviteSecret,
    pub expires: Timestamp,
    /// Who used it, and the pairing request that came of that.
    pub used: Option<(PublicKey, RequestId)>,
}

impl Row for Issued {
    type Key = Bytes<8>;
    const TABLE: &str = "invites";

    fn key(&self) -> Bytes<8> {
        self.id
    }
}

impl Issued {
    pub fn used_by(self, key: PublicKey, request: RequestId) -> Self {
        Self { used: Some((key, request)), ..self }
    }

    pub fn is_open(&self, now: Timestamp) -> bool {
        self.used.is_none() && now < self.expires
    }
}

impl Exchange {
    pub fn create_invite(&mut self, mut addresses: Vec<SocketAddr>) -> Result<NewInvite, Problem> {
        addresses.retain(|_| !self.hides());
        let secret = InviteSecret::random();
        let expires = self.now + self.limits.invite_seconds.duration();
        self.transact(|this| {
            this.make_room_for_invite();
            let issued =
                Issued { id: Bytes::random(), secret: secret.clone(), expires, used: None };
            this.invites.insert(issued);
            this.checkpoint.log(AuditEvent::new("invite_created"));
            Ok(())
        })?;
        let name = self.checkpoint.own_name().clone();
        let relay = self.checkpoint.relay().map(|choice| choice.address.clone());
        let code = Invite { key: self.own_key, secret, name, addresses, relay }.code();
        Ok(NewInvite { code, expires })
    }

    /// A proof is good for one handshake, so the time that a comparison takes reveals nothing.
    pub(super) fn invite_proved_by(&self, proof: Digest, handshake: &Digest) -> Option<Issued> {
        self.invites.iter().find(|invite| invite.secret.proof(handshake) == proof).cloned()
    }

    /// Expires the oldest open invites, and forgets the oldest spent ones.
    fn make_room_for_invite(&mut self) {
        let mut newest_first: Vec<_> = self.invites.iter().cloned().collect();
        newest_first.sort_by_key(|invite| Reverse(invite.expires));
        let (open, spent): (Vec<_>, _) =
            newest_first.into_iter().partition(|invite| invite.is_open(self.now));
        for invite in open.into_iter().skip(MAX_OPEN_INVITES - 1) {
            self.invites.insert(Issued { expires: self.now, ..invite });
        }
        for invite in spent.into_iter().skip(MAX_SPENT_INVITES) {
            if invite.used.is_none_or(|(_, id)| self.checkpoint.card(id).is_none()) {
                self.invites.remove(invite.id);
            }
        }
    }
}
