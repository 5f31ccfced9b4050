//! The person's other computers: which of them decides whose cards.
//!
//! The *approver* offers its passkeys, with a touch. The *owner* of the cards consents to them,
//! with a touch of its own. Either computer can end the arrangement without a touch.

mod messages;
mod touches;

use std::collections::HashMap;

use drawbridge_model::wire::ApproverBody;
use drawbridge_model::{Digest, Problem, PublicKey, Timestamp};
use drawbridge_store::AuditEvent;
pub use messages::{
    ApproverMessage, CardCall, CardList, CardPart, Consent, ListedCard, Offer, OfferId, Status,
    ToOwnComputer,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::clearance::Basis;
use crate::passkey::{ApproverCeremonies, ApproverKeys};
use crate::{Action, Approved, Checkpoint, Cleared};

/// The touch on each of the two computers.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ApproverStep {
    /// This computer would decide that one's cards.
    Offer { key: PublicKey },
    /// That computer may decide this one's cards. `digest` is that of its offer as the page showed it.
    Consent { key: PublicKey, digest: Digest },
}

/// The approving roles between this computer and a peer. They are stored with the peer, so that
/// unpairing ends them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Roles {
    /// Set if this computer has offered to decide the peer's cards.
    offer: Option<OwnOffer>,
    /// Set if the peer may decide this computer's cards.
    approver: Option<Approver>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct OwnOffer {
    id: OfferId,
    /// Whether the offer was ever accepted. If so, a status with no consent means that the other
    /// computer has withdrawn its consent.
    was_accepted: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Approver {
    offer: OfferId,
    keys: ApproverKeys,
}

/// The state of approving between computers that is kept only in memory.
pub(crate) struct Pending {
    /// The ports of this computer's page.
    ports: Vec<u16>,
    /// The latest offer from each peer. An offer grants nothing by itself.
    offers: HashMap<PublicKey, Offer>,
    ceremonies: HashMap<PublicKey, ApproverCeremonies<Action>>,
}

impl Roles {
    pub fn is_empty(&self) -> bool {
        self.offer.is_none() && self.approver.is_none()
    }
}

impl Pending {
    pub fn new(origins: &[&Url]) -> Self {
        let ports = origins.iter().filter_map(|origin| origin.port_or_known_default()).collect();
        Self { ports, offers: HashMap::new(), ceremonies: HashMap::new() }
    }
}

impl Checkpoint {
    /// The peers for which the person has approved an offer or a consent on this computer.
    pub fn own_computers(&self) -> impl Iterator<Item = PublicKey> {
        self.peers().iter().filter(|peer| !peer.roles.is_empty()).map(|peer| peer.key)
    }

    pub fn status_for(&self, key: PublicKey) -> Status {
        let Some(roles) = self.roles(key).filter(|roles| !roles.is_empty()) else {
            return Status::default();
        };
        let offer = roles.offer.map(|offer| Offer {
            id: offer.id,
            passkeys: self.authority().passkeys.to_offer(),
            ports: self.other_computers.ports.clone(),
        });
        let consent = roles.approver.as_ref().map(|Approver { offer, keys }| Consent {
            offer: *offer,
            passkeys: keys.ids(),
            ports: keys.ports().to_vec(),
        });
        Status { offer, consent, paused: self.is_paused() }
    }

    /// Whether the person here has offered to decide the peer's cards, and `consent` is for that
    /// offer.
    pub fn is_offer_accepted(&self, key: PublicKey, consent: &Consent) -> bool {
        self.own_offer(key).is_some_and(|offer| offer.id == consent.offer)
    }

    pub fn is_approver(&self, key: PublicKey) -> bool {
        self.approver(key).is_some()
    }

    /// Applies a status from the peer: drops whatever the peer no longer agrees to, and grants
    /// nothing. Returns whether a role has ended.
    pub fn hear_status(&mut self, key: PublicKey, status: &Status, now: Timestamp) -> bool {
        match &status.offer {
            Some(offer) => self.other_computers.offers.insert(key, offer.clone()),
            None => self.other_computers.offers.remove(&key),
        };
        let has_lost_approver = self.follow_offer(key, status.offer.as_ref(), now);
        let has_lost_consent = self.follow_consent(key, status.consent.as_ref(), now);
        has_lost_approver || has_lost_consent
    }

    /// Ends approving with this peer in both directions. This only restricts access, so it needs no
    /// touch.
    pub fn end_approving(&mut self, key: PublicKey, now: Timestamp) {
        self.remove_approver(key, now);
        self.withdraw_offer(key, now);
    }

    /// Clears a message for one of the person's own computers, if the roles allow it. This is the
    /// only way for a card's text to leave this computer before it is approved.
    pub fn clear_for_own_computer(
        &self,
        peer: PublicKey,
        message: &ApproverMessage,
    ) -> Option<Cleared<ToOwnComputer>> {
        let is_allowed = match message {
            // A status passes during a pause, because it is how the other computer learns that
            // approving has ended.
            ApproverMessage::Status(status) => *status == self.status_for(peer),
            _ if self.is_paused() => false,
            ApproverMessage::Call { .. } | ApproverMessage::Next { .. } => {
                self.own_offer(peer).is_some()
            }
            ApproverMessage::Cards(_)
            | ApproverMessage::Part { .. }
            | ApproverMessage::Refusal { .. } => self.is_approver(peer),
        };
        let body = is_allowed.then(|| serde_json::to_value(message).ok()).flatten()?;
        Some(Cleared::new(ToOwnComputer { peer, body: ApproverBody(body) }, Basis::Touch))
    }

    /// Withdraws every consent. After a recovery or a restore, the stored ones may not be the
    /// person's.
    pub(crate) fn remove_all_approvers(&mut self, now: Timestamp) {
        for key in self.own_computers().collect::<Vec<_>>() {
            self.remove_approver(key, now);
        }
    }

    pub(crate) fn check_approver_step(&self, step: ApproverStep) -> Result<(), Problem> {
        let (ApproverStep::Offer { key } | ApproverStep::Consent { key, .. }) = step;
        let name = &self.peer(key).ok_or(Problem::NotPaired)?.name;
        let cause = match step {
            _ if self.is_paused() => "Drawbridge is paused. Choose Resume first.".to_owned(),
            ApproverStep::Offer { .. } if self.own_offer(key).is_some() => {
                format!("This computer has already offered to approve {name}’s cards.")
            }
            ApproverStep::Consent { digest, .. } if self.shown_offer(key, digest).is_none() => {
                format!("{name} has changed or withdrawn its offer. Look at Computers again.")
            }
            ApproverStep::Offer { .. } | ApproverStep::Consent { .. } => return Ok(()),
        };
        Err(Problem::OtherComputer(cause))
    }

    pub(crate) fn take_approver_step(
        &mut self,
        step: ApproverStep,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        match step {
            ApproverStep::Offer { key } => {
                let offer = OwnOffer { id: OfferId::random(), was_accepted: false };
                self.peer_mut(key).ok_or(Problem::NotPaired)?.roles.offer = Some(offer);
                self.record_role("approving_offered", "Offered to approve the cards of", key, now);
                Ok(Approved::Done(
                    "Offered. Now open that computer’s page, and accept under Computers.",
                ))
            }
            ApproverStep::Consent { key, digest } => {
                let offer = self.shown_offer(key, digest).ok_or(Problem::NotPaired)?;
                let keys = ApproverKeys::new(&offer.passkeys, &offer.ports);
                let approver = Approver { offer: offer.id, keys };
                self.peer_mut(key).ok_or(Problem::NotPaired)?.roles.approver = Some(approver);
                self.record_role("approver_added", "Allowed approving from", key, now);
                Ok(Approved::Done("Accepted. This computer’s cards now appear there too."))
            }
        }
    }

    /// Drops the approver's passkeys that its current offer no longer lists. Returns whether none
    /// is left, which ends its role.
    fn follow_offer(&mut self, key: PublicKey, offer: Option<&Offer>, now: Timestamp) -> bool {
        let Some(mut approver) = self.approver(key).cloned() else { return false };
        let offer = offer.filter(|offer| offer.id == approver.offer);
        let before = approver.keys.ids();
        approver.keys.keep_only(&offer.map(Offer::passkey_ids).unwrap_or_default());
        let after = approver.keys.ids();
        if after.is_empty() {
            self.remove_approver(key, now);
        } else if after != before
            && let Some(peer) = self.peer_mut(key)
        {
            peer.roles.approver = Some(approver);
            self.record_role("approver_passkey_removed", "Removed a passkey of", key, now);
        }
        after.is_empty()
    }

    /// Notes that this computer's offer was accepted, or withdraws the offer if the peer has taken
    /// its consent back. Returns whether the offer was withdrawn.
    fn follow_consent(
        &mut self,
        key: PublicKey,
        consent: Option<&Consent>,
        now: Timestamp,
    ) -> bool {
        let Some(offer) = self.own_offer(key) else { return false };
        let is_accepted = consent.is_some_and(|consent| consent.offer == offer.id);
        if offer.was_accepted && !is_accepted {
            self.withdraw_offer(key, now);
            return true;
        }
        if is_accepted
            && !offer.was_accepted
            && let Some(peer) = self.peer_mut(key)
        {
            peer.roles.offer = Some(OwnOffer { was_accepted: true, ..offer });
        }
        false
    }

    fn remove_approver(&mut self, key: PublicKey, now: Timestamp) {
        if self.is_approver(key)
            && let Some(peer) = self.peer_mut(key)
        {
            peer.roles.approver = None;
            self.other_computers.ceremonies.remove(&key);
            self.record_role("approver_removed", "Ended approving from", key, now);
        }
    }

    fn withdraw_offer(&mut self, key: PublicKey, now: Timestamp) {
        if self.own_offer(key).is_some()
            && let Some(peer) = self.peer_mut(key)
        {
            peer.roles.offer = None;
            self.record_role("approving_ended", "Stopped approving the cards of", key, now);
        }
    }

    fn record_role(&mut self, event: &'static str, what: &str, key: PublicKey, now: Timestamp) {
        let name = self.name_of(key);
        self.record_change(AuditEvent::new(event).peer(&name), format!("{what} {name}"), now);
    }

    fn shown_offer(&self, key: PublicKey, digest: Digest) -> Option<&Offer> {
        self.other_computers.offers.get(&key).filter(|offer| offer.digest() == digest)
    }

    fn own_offer(&self, key: PublicKey) -> Option<OwnOffer> {
        self.roles(key)?.offer
    }

    fn approver(&self, key: PublicKey) -> Option<&Approver> {
        self.roles(key)?.approver.as_ref()
    }

    fn roles(&self, key: PublicKey) -> Option<&Roles> {
        self.peer(key).map(|peer| &peer.roles)
    }
}
