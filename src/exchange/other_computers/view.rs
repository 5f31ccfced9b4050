//! The person's other computers, as the page shows them.

use drawbridge_checkpoint::Peer;
use drawbridge_checkpoint::other_computers::{CardList, Offer};
use drawbridge_checkpoint::passkey::PasskeyName;
use drawbridge_model::{Digest, Name, PublicKey};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Session, is_outdated};
use crate::Exchange;

#[derive(Serialize, JsonSchema)]
pub struct OtherComputerView {
    pub key: PublicKey,
    pub name: Name,
    /// Set if the person has offered to decide that computer's cards here.
    pub approving: Option<ApprovingState>,
    /// That computer has yet to accept one of this computer's passkeys or ports.
    pub has_unaccepted_changes: bool,
    #[serde(flatten)]
    pub list: CardList,
    /// How many of that computer's passkeys may decide this computer's cards.
    pub accepted_passkeys: usize,
    /// That computer's offer, if any part of it has not been accepted yet.
    pub offer: Option<OfferView>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovingState {
    Active,
    Offline,
    Outdated,
    AwaitingConsent,
    PausedHere,
    PausedThere,
}

#[derive(Serialize, JsonSchema)]
pub struct OfferView {
    pub digest: Digest,
    passkeys: Vec<PasskeyName>,
    ports: Vec<u16>,
}

impl OtherComputerView {
    /// Leaves out the peers that have no role and have made no offer.
    pub(crate) fn all(exchange: &Exchange) -> Vec<Self> {
        let peers = exchange.state().checkpoint.peers().iter();
        peers.filter_map(|peer| Self::of(exchange, peer)).collect()
    }

    fn of(exchange: &Exchange, peer: &Peer) -> Option<Self> {
        let (state, key) = (exchange.state(), peer.key);
        let own = state.checkpoint.status_for(key);
        let session = exchange.other_computers.0.get(&key);
        let peer_status = session.and_then(|session| session.peer_status.as_ref());
        let offer = peer_status.and_then(|status| status.offer.as_ref());
        if own.offer.is_none() && own.consent.is_none() && offer.is_none() {
            return None;
        }
        let is_accepted =
            |offer: &Offer| own.consent.as_ref().is_some_and(|own| offer.is_covered_by(own));
        let consent = peer_status.and_then(|status| status.consent.as_ref());
        let shown = session.filter(|session| session.shows(state, key));
        Some(Self {
            key,
            name: peer.name.clone(),
            approving: own.offer.is_some().then(|| ApprovingState::of(exchange, key, session)),
            has_unaccepted_changes: (own.offer.as_ref().zip(consent))
                .is_some_and(|(own, consent)| !own.is_covered_by(consent)),
            list: shown.map(|session| session.as_approver.list.clone()).unwrap_or_default(),
            accepted_passkeys: own.consent.as_ref().map_or(0, |consent| consent.passkeys.len()),
            offer: offer.filter(|offer| !is_accepted(offer)).map(|offer| OfferView {
                digest: offer.digest(),
                passkeys: offer.passkeys.iter().map(|passkey| passkey.name.clone()).collect(),
                ports: offer.ports.clone(),
            }),
        })
    }
}

impl ApprovingState {
    fn of(exchange: &Exchange, key: PublicKey, session: Option<&Session>) -> Self {
        let state = exchange.state();
        match session.and_then(|session| session.peer_status.as_ref()) {
            _ if state.is_paused() => Self::PausedHere,
            _ if is_outdated(&exchange.links, key) => Self::Outdated,
            _ if session.is_some_and(|session| session.shows(state, key)) => Self::Active,
            Some(status) if status.paused => Self::PausedThere,
            Some(_) => Self::AwaitingConsent,
            None => Self::Offline,
        }
    }
}
