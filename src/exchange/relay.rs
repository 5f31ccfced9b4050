//! The choice of a relay. Anyone on this computer may propose one; only a touch makes it.

use drawbridge_checkpoint::Subject;
use drawbridge_model::network::{RelayError, RelayState};
use drawbridge_model::{Name, Problem, RelayAddress, RelayChoice, RequestId};
use serde::{Deserialize, Serialize};

use super::Exchange;
use super::obstacles::Obstacle;
use super::request::{Direction, Ending, Kind, Request, Stage};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RelayStatus {
    pub address: RelayAddress,
    pub fallback: bool,
    pub state: Session,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Obstacle>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Session {
    Connecting,
    Listening,
    Unreachable,
    WrongKey,
    NotAdmitted,
}

#[derive(Clone, Serialize)]
pub struct RelayChange {
    from: Option<RelayChoice>,
    to: Option<RelayChoice>,
    /// Paired computers that are offline, or too old to know relays.
    unaware: Vec<Name>,
}

impl Exchange {
    /// Raises a card, in place of any earlier one. Nothing is contacted yet.
    pub fn propose_relay(&mut self, choice: Option<RelayChoice>) -> Result<RequestId, Problem> {
        let words = match &choice {
            None if self.checkpoint.relay().is_none() => {
                return Err(Problem::RelayUnchanged("this computer uses no relay."));
            }
            _ if self.checkpoint.relay() == choice.as_ref() => {
                return Err(Problem::RelayUnchanged("this computer already uses that relay so."));
            }
            None => "off".to_owned(),
            Some(RelayChoice { address, fallback: true }) => format!("{address} --fallback"),
            Some(RelayChoice { address, fallback: false }) => address.to_string(),
        };
        let id = RequestId::random();
        self.transact(|this| {
            for earlier in this.requests.keys_where(|request| request.kind == Kind::Relay) {
                this.end(earlier, Ending::CancelledHere);
            }
            let (kind, own_key) = ((Kind::Relay, Direction::Outgoing), this.own_key);
            this.open_request(id, kind, own_key, Some(words.try_into()?));
            this.checkpoint.propose(id, own_key, Subject::Relay(choice), this.now);
            Ok(id)
        })
    }

    pub fn relay_status(&self) -> Option<RelayStatus> {
        let RelayChoice { address, fallback } = self.checkpoint.relay()?.clone();
        let (state, problem) = (self.relay_session(), self.relay_obstacle());
        Some(RelayStatus { address, fallback, state, problem })
    }

    pub(super) fn hides(&self) -> bool {
        RelayChoice::hiding(self.checkpoint.relay()).is_some()
    }

    pub(super) fn relay_session(&self) -> Session {
        match self.conditions.relay {
            None | Some(RelayState::Connecting) => Session::Connecting,
            Some(RelayState::Listening(_)) => Session::Listening,
            Some(RelayState::Failed(RelayError::WrongKey)) => Session::WrongKey,
            Some(RelayState::Failed(RelayError::NotAdmitted)) => Session::NotAdmitted,
            Some(RelayState::Failed(_)) => Session::Unreachable,
        }
    }

    pub(super) fn relay_change(&self, to: &Option<RelayChoice>) -> RelayChange {
        let untold = self.checkpoint.peers().iter().filter(|it| !self.can_be_told(it.key));
        let unaware = untold.map(|peer| peer.name.clone()).collect();
        RelayChange { from: self.checkpoint.relay().cloned(), to: to.clone(), unaware }
    }

    pub(super) fn relay_in_force(&self) -> &'static str {
        match self.checkpoint.relay() {
            None => "Approved. This computer now uses no relay, and connects directly.",
            Some(RelayChoice { fallback: true, .. }) => {
                "Approved. This computer now uses the relay when there is no direct path."
            }
            Some(_) => "Approved. This computer now contacts the relay and nothing else.",
        }
    }
}

pub(super) fn sentence(request: &Request) -> &'static str {
    match request.stage {
        Stage::Over(Ending::Done) => "You approved this change of relay.",
        Stage::Over(Ending::ExpiredHere) => "It expired, and the relay setting was not changed.",
        Stage::Over(Ending::DeniedHere) => "Denied. The relay setting was not changed.",
        Stage::Over(_) => "It was withdrawn, and the relay setting was not changed.",
        _ => "The change of relay is waiting for your approval on the approval page.",
    }
}
