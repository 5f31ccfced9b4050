//! Why there is no path to a computer, and what to do about it. Nothing here quotes a peer.

use drawbridge_model::network::{DhtLookupState, NetworkConditions, RelayError, RelayState};
use drawbridge_model::{Name, PublicKey, RelayAddress, RelayChoice};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dialing::Whereabouts;
use super::{Links, last_seen};
use crate::State;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RelayStatus {
    #[schemars(with = "String")]
    pub address: RelayAddress,
    pub fallback: bool,
    pub state: RelaySession,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<ConnectionProblem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RelaySession {
    Connecting,
    Listening,
    Unreachable,
    WrongKey,
    NotAdmitted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConnectionProblem {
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
    NotApprovedThere,
}

const USE_A_RELAY: &str = "run `drawbridge use-relay RELAY --fallback` on either computer \
    (`drawbridge relay` runs a relay on any server)";

impl ConnectionProblem {
    /// Whether there is something to fix. A peer that is switched off is not a fault.
    pub fn is_fault(&self) -> bool {
        ![Cause::Searching, Cause::NotSeen, Cause::Loopback, Cause::NotApprovedThere]
            .iter()
            .any(|&cause| self.is(cause))
    }

    /// The search for the peer has only just begun.
    pub(crate) fn is_searching(&self) -> bool {
        self.is(Cause::Searching)
    }

    /// The cause and the fix, to be appended to another sentence.
    pub(crate) fn explanation(&self) -> String {
        format!(" {} {}", self.cause, self.fix)
    }

    pub(super) fn new(state: &State, cause: Cause, peer: PublicKey) -> Self {
        let (sentence, fix) = wording(cause, &state.checkpoint.name_of(peer), state.own_key);
        Self { code: cause.to_string(), cause: sentence, fix }
    }

    fn is(&self, cause: Cause) -> bool {
        self.code == cause.to_string()
    }
}

impl Links {
    /// `None` while there is a link.
    pub fn problem_with(&self, state: &State, peer: PublicKey) -> Option<ConnectionProblem> {
        self.path_to(peer)
            .is_none()
            .then(|| ConnectionProblem::new(state, self.cause(state, peer), peer))
    }

    /// `None` if this computer uses no relay.
    pub fn relay_status(&self, state: &State) -> Option<RelayStatus> {
        let RelayChoice { address, fallback } = state.checkpoint.relay()?.clone();
        let problem = self
            .own_relay_cause(state)
            .map(|cause| ConnectionProblem::new(state, cause, state.own_key));
        Some(RelayStatus { address, fallback, state: self.relay_session(), problem })
    }

    fn relay_session(&self) -> RelaySession {
        match self.conditions.relay {
            None | Some(RelayState::Connecting) => RelaySession::Connecting,
            Some(RelayState::Listening(_)) => RelaySession::Listening,
            Some(RelayState::Failed(RelayError::WrongKey)) => RelaySession::WrongKey,
            Some(RelayState::Failed(RelayError::NotAdmitted)) => RelaySession::NotAdmitted,
            Some(RelayState::Failed(_)) => RelaySession::Unreachable,
        }
    }

    fn own_relay_cause(&self, state: &State) -> Option<Cause> {
        match state.checkpoint.relay().map(|_| self.relay_session())? {
            RelaySession::Connecting | RelaySession::Listening => None,
            RelaySession::Unreachable => Some(Cause::RelayUnreachable),
            RelaySession::WrongKey => Some(Cause::WrongKey),
            RelaySession::NotAdmitted => Some(Cause::NotAdmitted),
        }
    }

    fn cause(&self, state: &State, peer: PublicKey) -> Cause {
        if state.checkpoint.peer(peer).is_some_and(|peer| peer.team_ties.is_unconfirmed) {
            return Cause::NotApprovedThere;
        }
        let discovery = self.conditions.peers.get(&peer).cloned().unwrap_or_default();
        let theirs = Whereabouts::of(state, peer).relay_use;
        let has_relay = theirs.relay.is_some() || discovery.discovered.relay.is_some();
        let own_relay = state.checkpoint.relay().map(|choice| &choice.address);
        let knows_ours =
            own_relay.is_some() && own_relay == last_seen::of(state, peer).told.as_ref();
        let relayed = match discovery.relay_error {
            None => Cause::Searching,
            Some(RelayError::Busy) => Cause::RelayBusy,
            Some(RelayError::NotAdmitted) => Cause::NotAdmitted,
            Some(RelayError::Unreachable) if state.is_hiding() => Cause::RelayUnreachable,
            Some(RelayError::WrongKey) if state.is_hiding() => Cause::WrongKey,
            Some(_) if !has_relay && knows_ours => Cause::NotSeen,
            Some(_) if !has_relay && state.checkpoint.peer(peer).is_none() => {
                Cause::InviteLacksRelay
            }
            Some(_) if !has_relay => Cause::NoSharedRelay,
            Some(RelayError::NotThere) => Cause::NotSeen,
            Some(_) => Cause::TheirRelayUnreachable,
        };
        let direct = direct_cause(&self.conditions, discovery.dht_lookup);
        match direct {
            _ if self.conditions.no_network => Cause::NoNetwork,
            _ if state.is_hiding() => self.own_relay_cause(state).unwrap_or(relayed),
            _ if theirs.hides => relayed,
            Cause::Searching | Cause::NotSeen | Cause::Loopback => direct,
            // There can be no direct path, so what matters is why no relay provides one instead.
            _ if has_relay || own_relay.is_some() => self.own_relay_cause(state).unwrap_or(relayed),
            _ => direct,
        }
    }
}

fn direct_cause(conditions: &NetworkConditions, lookup: DhtLookupState) -> Cause {
    match lookup {
        _ if conditions.loopback => Cause::Loopback,
        _ if conditions.dht_is_off => Cause::DhtOff,
        _ if conditions.dht_answers == Some(false) => Cause::UdpBlocked,
        DhtLookupState::Searching => Cause::Searching,
        DhtLookupState::NotSeen => Cause::NotSeen,
        DhtLookupState::BothRandomise => Cause::BothRandomise,
        DhtLookupState::PunchFailed => Cause::PunchFailed,
    }
}

/// The cause as a sentence, and its fix.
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
                "The link comes back by itself. If Drawbridge does run on {peer}, check that \
                 both computers have the right date, and run `drawbridge doctor` there."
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
             choose another with `drawbridge use-relay`. If this network needs an HTTP proxy, \
             start Drawbridge with HTTPS_PROXY set."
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
        Cause::NotApprovedThere => (
            format!("{peer} was introduced through a team, and has not linked yet."),
            format!("The person on {peer} must approve this computer on their page, and both must then be on."),
        ),
    }
}
