//! Pairing, as the joiner and as the inviter, and unpairing.

use drawbridge_checkpoint::{CardKind, Peer, Subject};
use drawbridge_model::limits::MAX_OPEN_INVITES;
use drawbridge_model::wire::{Admission, Intent};
use drawbridge_model::{Digest, Invite, Name, Problem, PublicKey, RequestId};

use super::invites::Issued;
use super::request::{Direction, Ending, Kind, Stage};
use super::{Exchange, Greeting};

/// How a computer that has proved its key stands with this one.
pub enum Standing {
    Paired,
    /// It used an invite, and this card waits for the person.
    Waiting(RequestId),
    Refused(Admission),
}

impl Exchange {
    /// Raises a Join card, and returns its id and the safety number. Nothing is dialled yet.
    pub fn join(&mut self, pasted: &str) -> Result<(RequestId, String), Problem> {
        let invite = Invite::find(pasted)?;
        let key = invite.key;
        if key == self.own_key {
            return Err(Problem::InviteOwn);
        }
        if let Some(peer) = self.checkpoint.peer(key) {
            return Err(Problem::AlreadyPaired(peer.name.clone()));
        }
        let safety_number = self.own_key.safety_number(&key);
        let joins = self.requests.keys_where(|request| {
            (request.kind, request.direction) == (Kind::Pairing, Direction::Outgoing)
                && request.is_open()
        });
        let earlier = joins.iter().find_map(|&id| Some((id, self.invite_of(id, key)?)));
        let replaced = match earlier {
            Some((id, same)) if *same == invite => return Ok((id, safety_number)),
            Some((id, _)) => Some(id),
            None if joins.len() >= MAX_OPEN_INVITES => return Err(Problem::TooManyInvites),
            None => None,
        };
        let id = RequestId::random();
        self.transact(|this| {
            if let Some(replaced) = replaced {
                this.end(replaced, Ending::CancelledHere);
            }
            this.open_request(id, (Kind::Pairing, Direction::Outgoing), key, None);
            this.checkpoint.propose(id, key, Subject::Join(invite), this.now);
            Ok((id, safety_number))
        })
    }

    pub(super) fn judge(
        &mut self,
        greeting: &Greeting,
        intent: Intent,
        handshake: &Digest,
    ) -> Result<Standing, Problem> {
        let key = greeting.key;
        match intent {
            Intent::Link => {
                // An inviter dials only once its person has paired.
                self.complete_join(key);
                let paired = self.checkpoint.peer(key).is_some();
                Ok(if paired { Standing::Paired } else { Standing::Refused(Admission::NotPaired) })
            }
            Intent::Join { proof, name } => {
                self.judge_joiner(key, self.invite_proved_by(proof, handshake), name)
            }
            Intent::Fetch { .. } | Intent::CallBack | Intent::Unknown => {
                Ok(Standing::Refused(Admission::Unsupported))
            }
        }
    }

    /// The inviter's word on a join that the person here approved.
    pub(super) fn hear_from_inviter(&mut self, id: RequestId, key: PublicKey, word: &Admission) {
        if self.checkpoint.join_with(key).is_none_or(|join| join.id != id) {
            return;
        }
        match word {
            Admission::Welcome(_) => self.complete_join(key),
            Admission::Waiting => {
                if self.requests.get(id).is_some_and(|request| request.stage == Stage::Queued) {
                    self.advance(id, Stage::WithTheirPerson);
                }
            }
            Admission::Declined | Admission::NotPaired => self.end(id, Ending::DeniedThere),
            Admission::InviteExpired => self.end(id, Ending::InviteExpired),
            Admission::InviteUsed => self.end(id, Ending::InviteUsed),
            Admission::InviteUnknown => self.end(id, Ending::InviteUnknown),
            Admission::Serving | Admission::Unsupported => self.end(id, Ending::Unsupported),
        }
    }

    /// Settles every pairing request with the new peer. With crossed invites there are two.
    pub(super) fn after_pairing(&mut self, key: PublicKey) {
        let name = self.checkpoint.name_of(key);
        for id in
            self.requests.keys_where(|r| r.kind == Kind::Pairing && r.peer == key && r.is_open())
        {
            self.amend(id, |request| request.peer_name = name.clone());
            self.end(id, Ending::Done);
        }
        self.apply_largest_file();
        self.offer_copy(key);
    }

    pub(super) fn after_unpairing(&mut self, peer: &Peer, ending: Ending) {
        for id in self.requests.keys_where(|request| request.peer == peer.key) {
            self.end(id, ending);
        }
        self.outbox.remove_where(|item| item.peer() == peer.key);
        self.peer_limits.remove(peer.key.record_id());
        self.spent.remove(peer.key.record_id());
        self.mirrors.rows.remove(peer.key.record_id());
        self.copies.withdraw(peer.key);
        self.errands.review_folders();
        let direction =
            if ending == Ending::UnpairedHere { Direction::Outgoing } else { Direction::Incoming };
        let id = RequestId::random();
        self.open_request(id, (Kind::Unpairing, direction), peer.key, None);
        self.amend(id, |request| request.peer_name = peer.name.clone());
        self.end(id, Ending::Done);
    }

    pub(super) fn expire_joins(&mut self) {
        for id in self.requests.keys_where(|request| {
            request.kind == Kind::Pairing
                && matches!(request.stage, Stage::Queued | Stage::WithTheirPerson)
                && self.is_overdue(request.updated)
        }) {
            self.end(id, Ending::Undelivered);
        }
    }

    /// What a joiner is told once its card is gone and it is not paired.
    pub(super) fn refusal_after(&self, card: RequestId) -> Result<Admission, Problem> {
        Ok(match self.find(card)?.map(|request| request.stage) {
            Some(Stage::Over(Ending::DeniedHere)) => Admission::Declined,
            Some(Stage::Over(Ending::ExpiredHere)) => Admission::InviteExpired,
            _ => Admission::InviteUsed,
        })
    }

    fn judge_joiner(
        &mut self,
        key: PublicKey,
        invite: Option<Issued>,
        name: Name,
    ) -> Result<Standing, Problem> {
        let paired = self.checkpoint.peer(key).is_some();
        let standing = match invite {
            Some(invite) if invite.is_open(self.now) && key != self.own_key => {
                let id = self.pair_card_for(key).unwrap_or_else(RequestId::random);
                self.invites.insert(Issued::used_by(invite, key, id));
                if paired {
                    // It joins afresh, so it has unpaired this computer and knows of no copy.
                    self.copies.withdraw(key);
                } else if self.checkpoint.card(id).is_none() {
                    self.open_request(id, (Kind::Pairing, Direction::Incoming), key, None);
                    self.checkpoint.propose(id, key, Subject::Pair(name), self.now);
                }
                Standing::Waiting(id)
            }
            Some(Issued { used: Some((user, id)), .. }) if user == key => {
                match self.checkpoint.card(id) {
                    Some(_) => Standing::Waiting(id),
                    None => Standing::Refused(self.refusal_after(id)?),
                }
            }
            Some(Issued { used: Some(_), .. }) => Standing::Refused(Admission::InviteUsed),
            Some(_) => Standing::Refused(Admission::InviteExpired),
            None => Standing::Refused(Admission::InviteUnknown),
        };
        Ok(if paired { Standing::Paired } else { standing })
    }

    fn complete_join(&mut self, key: PublicKey) {
        if self.checkpoint.complete_join(key, self.now) {
            self.after_pairing(key);
        }
    }

    fn pair_card_for(&self, key: PublicKey) -> Option<RequestId> {
        let mut cards = self.checkpoint.cards();
        cards.find(|card| card.peer == key && card.subject.kind() == CardKind::Pair).map(|c| c.id)
    }

    /// The invite behind an open join with `key`, before or after the person's touch.
    fn invite_of(&self, id: RequestId, key: PublicKey) -> Option<&Invite> {
        match self.checkpoint.card(id).map(|card| &card.subject) {
            Some(Subject::Join(invite)) => Some(invite).filter(|invite| invite.key == key),
            _ => {
                self.checkpoint.join_with(key).filter(|join| join.id == id).map(|join| &join.invite)
            }
        }
    }
}
