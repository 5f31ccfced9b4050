//! The invites that this computer has made. Only this computer decides whether an invite has
//! expired or been used.

use std::cmp::Reverse;
use std::net::SocketAddr;

use drawbridge_model::limits::{MAX_OPEN_INVITES, MAX_SPENT_INVITES};
use drawbridge_model::team::TeamId;
use drawbridge_model::{
    Bytes, Digest, Invite, InviteSecret, InviteTeam, Name, Problem, PublicKey, RequestId, Timestamp,
};
use drawbridge_store::{AuditEvent, Row};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{State, Transaction};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewInvite {
    pub code: String,
    pub expires: Timestamp,
}

pub type InviteId = Bytes<8>;

/// An invite that can still be used. Its code is not kept.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct OpenInvite {
    pub id: InviteId,
    pub expires: Timestamp,
    pub team: Option<Name>,
}

/// What has become of an invite that this computer made.
#[derive(Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum InviteState {
    Open,
    Used,
    /// The invite has expired, or was withdrawn.
    Ended,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct IssuedInvite {
    id: InviteId,
    pub secret: InviteSecret,
    pub expires: Timestamp,
    /// Who used the invite, and the pairing request that resulted.
    pub used: Option<(PublicKey, RequestId)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<TeamId>,
}

impl Row for IssuedInvite {
    type Key = InviteId;
    const TABLE: &str = "invites";

    fn key(&self) -> InviteId {
        self.id
    }
}

impl IssuedInvite {
    pub fn used_by(self, key: PublicKey, request: RequestId) -> Self {
        Self { used: Some((key, request)), ..self }
    }

    pub fn is_open(&self, now: Timestamp) -> bool {
        self.used.is_none() && now < self.expires
    }
}

/// Makes an invite. `addresses` are this computer's, and are left out if it hides behind a relay.
pub fn create_invite(
    tx: &mut Transaction,
    addresses: Vec<SocketAddr>,
    team: Option<TeamId>,
) -> Result<NewInvite, Problem> {
    team.map_or(Ok(()), |team| tx.checkpoint.check_can_invite(team))?;
    make_room(tx);
    let secret = InviteSecret::random();
    let expires = tx.now + tx.limits.invite_seconds.duration();
    tx.invites.insert(IssuedInvite {
        id: Bytes::random(),
        secret: secret.clone(),
        expires,
        used: None,
        team,
    });
    tx.checkpoint.log(AuditEvent::new("invite_created"));
    let invite = Invite {
        key: tx.own_key,
        secret,
        name: tx.own_name().clone(),
        addresses: if tx.is_hiding() { Vec::new() } else { addresses },
        relay: tx.checkpoint.relay().map(|choice| choice.address.clone()),
        team: team
            .and_then(|id| Some(InviteTeam { id, name: tx.checkpoint.team(id)?.name().clone() })),
    };
    Ok(NewInvite { code: invite.code(), expires })
}

/// Oldest first.
pub fn open_invites(state: &State) -> Vec<OpenInvite> {
    let open =
        state.invites.iter().filter(|invite| invite.is_open(state.now)).map(|invite| OpenInvite {
            id: invite.id,
            expires: invite.expires,
            team: invite
                .team
                .and_then(|id| state.checkpoint.team(id))
                .map(|team| team.name().clone()),
        });
    let mut open: Vec<_> = open.collect();
    open.sort_by_key(|invite| invite.expires);
    open
}

pub fn invite_state(state: &State, code: &str) -> Result<InviteState, Problem> {
    let secret = Invite::find(code)?.secret;
    Ok(match state.invites.iter().find(|invite| invite.secret == secret) {
        Some(invite) if invite.is_open(state.now) => InviteState::Open,
        Some(invite) if invite.used.is_some() => InviteState::Used,
        _ => InviteState::Ended,
    })
}

/// Ends an open invite. This only restricts access, so it needs no touch. Whoever has the invite is
/// told that it has expired.
pub fn withdraw_invite(tx: &mut Transaction, id: InviteId) -> Result<String, Problem> {
    let invite =
        tx.invites.get(id).filter(|invite| invite.is_open(tx.now)).ok_or(Problem::UnknownInvite)?;
    tx.invites.insert(IssuedInvite { expires: tx.now, ..invite.clone() });
    tx.checkpoint.log(AuditEvent::new("invite_withdrawn"));
    Ok("Withdrawn. That invite no longer works.".to_owned())
}

/// The invite whose secret gives this proof. A proof is good for only one handshake, so the time
/// that the comparison takes reveals nothing.
pub(super) fn find_by_proof(
    state: &State,
    proof: Digest,
    handshake: &Digest,
) -> Option<IssuedInvite> {
    state.invites.iter().find(|invite| invite.secret.proof(handshake) == proof).cloned()
}

/// Expires the oldest open invites, and forgets the oldest of those that are used or expired.
fn make_room(tx: &mut Transaction) {
    let mut newest_first: Vec<_> = tx.invites.iter().cloned().collect();
    newest_first.sort_by_key(|invite| Reverse(invite.expires));
    let (open, spent): (Vec<_>, _) =
        newest_first.into_iter().partition(|invite| invite.is_open(tx.now));
    for invite in open.into_iter().skip(MAX_OPEN_INVITES - 1) {
        tx.invites.insert(IssuedInvite { expires: tx.now, ..invite });
    }
    for invite in spent.into_iter().skip(MAX_SPENT_INVITES) {
        if invite.used.is_none_or(|(_, id)| tx.checkpoint.card(id).is_none()) {
            tx.invites.remove(invite.id);
        }
    }
}
