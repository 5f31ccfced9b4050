//! Why there is no path to a computer, and what to do about it. Nothing here quotes a peer.

use drawbridge_model::network::{DhtLookupState, NetworkConditions, RelayError};
use drawbridge_model::{Name, PublicKey};
use serde::{Deserialize, Serialize};

use super::Exchange;
use super::relay::Session;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obstacle {
    pub code: String,
    pub cause: String,
    pub fix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Cause {
    Searching,
    NotSeen,
    Loopback,
    NoNetwork,
    DhtOff,
    UdpBlocked,
    BothRandomise,
    PunchFailed,
    RelayUnreachable,
    WrongKey,
    NotAdmitted,
    RelayBusy,
    TheirRelayUnreachable,
    NoSharedRelay,
    InviteLacksRelay,
}

const USE_A_RELAY: &str = "run `drawbridge use-relay RELAY --fallback` on either computer \
    (`drawbridge relay` runs a relay on any server)";

impl Obstacle {
    /// A computer that is switched off is nothing to repair.
    pub fn is_fault(&self) -> bool {
        ![Cause::Searching, Cause::NotSeen, Cause::Loopback].iter().any(|it| self.is(*it))
    }

    pub(super) fn is(&self, cause: Cause) -> bool {
        self.code == cause.to_string()
    }
}

impl Exchange {
    /// `None` while there is a link.
    pub(super) fn obstacle(&self, peer: PublicKey) -> Option<Obstacle> {
        self.path_to(peer).is_none().then(|| self.word(self.cause(peer), peer))
    }

    pub(super) fn relay_obstacle(&self) -> Option<Obstacle> {
        Some(self.word(self.own_relay_cause()?, self.own_key))
    }

    pub(super) fn word(&self, cause: Cause, peer: PublicKey) -> Obstacle {
        let (because, fix) = wording(cause, &self.checkpoint.name_of(peer), self.own_key);
        Obstacle { code: cause.to_string(), cause: because, fix }
    }

    fn own_relay_cause(&self) -> Option<Cause> {
        match self.checkpoint.relay().map(|_| self.relay_session())? {
            Session::Connecting | Session::Listening => None,
            Session::Unreachable => Some(Cause::RelayUnreachable),
            Session::WrongKey => Some(Cause::WrongKey),
            Session::NotAdmitted => Some(Cause::NotAdmitted),
        }
    }

    pub(super) fn cause(&self, peer: PublicKey) -> Cause {
        let outlook = self.conditions.peers.get(&peer).cloned().unwrap_or_default();
        let (.., theirs) = self.whereabouts(peer, self.checkpoint.join_with(peer));
        let has_relay = theirs.relay.is_some() || outlook.leads.relay.is_some();
        let own_relay = self.checkpoint.relay().map(|choice| &choice.address);
        let knows_ours = own_relay.is_some() && own_relay == self.last_seen(peer).told.as_ref();
        let relayed = match outlook.relay_error {
            None => Cause::Searching,
            Some(RelayError::Busy) => Cause::RelayBusy,
            Some(RelayError::NotAdmitted) => Cause::NotAdmitted,
            Some(RelayError::Unreachable) if self.hides() => Cause::RelayUnreachable,
            Some(RelayError::WrongKey) if self.hides() => Cause::WrongKey,
            Some(_) if !has_relay && knows_ours => Cause::NotSeen,
            Some(_) if !has_relay && self.checkpoint.peer(peer).is_none() => {
                Cause::InviteLacksRelay
            }
            Some(_) if !has_relay => Cause::NoSharedRelay,
            Some(RelayError::NotThere) => Cause::NotSeen,
            Some(_) => Cause::TheirRelayUnreachable,
        };
        let direct = direct_cause(&self.conditions, outlook.sighting);
        match direct {
            _ if self.conditions.no_network => Cause::NoNetwork,
            _ if self.hides() => self.own_relay_cause().unwrap_or(relayed),
            _ if theirs.hides => relayed,
            Cause::Searching | Cause::NotSeen | Cause::Loopback => direct,
            // No direct path is to be had, so what matters is why no relay makes up for it.
            _ if has_relay || own_relay.is_some() => self.own_relay_cause().unwrap_or(relayed),
            _ => direct,
        }
    }
}

fn direct_cause(conditions: &NetworkConditions, sighting: DhtLookupState) -> Cause {
    match sighting {
        _ if conditions.loopback => Cause::Loopback,
        _ if conditions.dht_is_off => Cause::DhtOff,
        _ if conditions.dht_answers == Some(false) => Cause::UdpBlocked,
        DhtLookupState::Searching => Cause::Searching,
        DhtLookupState::NotSeen => Cause::NotSeen,
        DhtLookupState::BothRandomise => Cause::BothRandomise,
        DhtLookupState::PunchFailed => Cause::PunchFailed,
    }
}

fn wording(cause: Cause, peer: &Name, own_key: PublicKey) -> (String, String) {
    match cause {
        Cause::Searching => {
            (format!("Looking for {peer}."), "Wait a moment; this can take a minute.".to_owned())
        }
        Cause::NotSeen => (
            format!(
                "{peer} is not answering. It is probably off, asleep or not running Drawbridge."
            ),
            format!(
                "The link comes back by itself. If Drawbridge does run on {peer}, run \
                 `drawbridge doctor` there."
            ),
        ),
        Cause::Loopback => (
            format!("{peer} is not running here, and with `--loopback` nowhere else is tried."),
            format!("Start Drawbridge for {peer}, or start this one without `--loopback`."),
        ),
        Cause::NoNetwork => (
            "This computer is not connected to a network.".to_owned(),
            "Connect it, and the link comes back by itself.".to_owned(),
        ),
        Cause::DhtOff => (
            format!("{peer} is at no known address, and the DHT is turned off."),
            format!(
                "Check that Drawbridge runs on {peer}. If it has moved, turn on `network.dht` or \
                 list it under `network.peers` in settings.json."
            ),
        ),
        Cause::UdpBlocked => (
            "This network blocks UDP or the DHT, where computers find each other, or is offline."
                .to_owned(),
            "Change networks, or run `drawbridge use-relay RELAY --fallback` on both computers, with \
             the same relay (`drawbridge relay` runs one on any server)."
                .to_owned(),
        ),
        Cause::BothRandomise => (
            format!(
                "The routers here and at {peer} both randomise ports, which rules out a direct path."
            ),
            format!("Turn on UPnP, NAT-PMP or IPv6 on a router, or {USE_A_RELAY}."),
        ),
        Cause::PunchFailed => (
            format!("{peer} is running, but a router or firewall lets nothing through."),
            format!("Allow Drawbridge through both firewalls, or {USE_A_RELAY}."),
        ),
        Cause::RelayUnreachable => (
            "The relay does not answer.".to_owned(),
            "Check that `drawbridge relay` runs there with its port open for UDP and TCP, or \
             choose another with `drawbridge use-relay`."
                .to_owned(),
        ),
        Cause::WrongKey => (
            "What answers at the relay's address does not hold the relay's key.".to_owned(),
            "If the relay was set up anew, run the `drawbridge use-relay` line that it prints. \
             Otherwise this network intercepts TLS; try another."
                .to_owned(),
        ),
        Cause::NotAdmitted => (
            "The relay has not admitted this computer.".to_owned(),
            format!("Ask its operator to run `drawbridge relay allow {own_key}`."),
        ),
        Cause::RelayBusy => (
            "The relay is full, or is limiting this computer's calls.".to_owned(),
            "Wait a minute. If it lasts, tell the relay's operator.".to_owned(),
        ),
        Cause::TheirRelayUnreachable => (
            format!("The relay that {peer} uses does not answer, or does not hold its key."),
            format!("Ask the person on {peer} to run `drawbridge doctor`."),
        ),
        Cause::NoSharedRelay => (
            format!("Only the relay can reach {peer}, which has not heard that you use it."),
            format!(
                "Have the person on {peer} run `drawbridge use-relay RELAY --fallback`, with the \
                 relay that your `drawbridge status` shows."
            ),
        ),
        Cause::InviteLacksRelay => (
            format!("Only a relay can reach {peer}, and its invite names none."),
            "Cancel this, and send an invite from this computer instead.".to_owned(),
        ),
    }
}
