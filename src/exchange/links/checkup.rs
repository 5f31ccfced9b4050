//! What `doctor` reports about a running node.

use drawbridge_model::network::NatKind;
use serde::{Deserialize, Serialize};

use super::problems::{Cause, ConnectionProblem, RelaySession};
use crate::State;
use crate::links::Links;

/// One line of the report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Check {
    pub fn passed(name: impl ToString, message: impl ToString) -> Self {
        Self { name: name.to_string(), ok: true, message: message.to_string(), fix: None }
    }

    pub fn failed(name: &str, message: impl ToString, fix: impl ToString) -> Self {
        Self { ok: false, fix: Some(fix.to_string()), ..Self::passed(name, message) }
    }

    fn of(name: &str, problem: ConnectionProblem) -> Self {
        Self { ok: !problem.is_fault(), ..Self::failed(name, problem.cause, problem.fix) }
    }
}

impl Links {
    pub fn checkup(&self, state: &State) -> Vec<Check> {
        let mut checks = vec![if state.has_passkey() {
            Check::passed("passkey", "A passkey is set up.")
        } else {
            Check::failed("passkey", "There is no passkey.", "Set one up on the page.")
        }];
        checks.extend(self.duplicates.checks(state));
        checks.extend(self.network_checks(state));
        checks.extend(self.relay_status(state).map(|relay| match (relay.problem, relay.state) {
            (Some(problem), _) => Check::of("relay", problem),
            (None, RelaySession::Listening) => {
                Check::passed("relay", "This computer is listening there.")
            }
            (None, _) => Check::passed("relay", "Connecting."),
        }));
        let peers = state.checkpoint.peers().iter().map(|peer| peer.key);
        for key in peers.chain(state.checkpoint.joins().iter().map(|join| join.invite.key)) {
            let name = state.checkpoint.name_of(key);
            checks.extend(match self.path_to(key) {
                Some(path) => Some(Check::passed(name, format!("Online ({path})."))),
                None if self.has_pipe_to(key) => Some(Check::passed(name, "Waiting to be paired.")),
                None => {
                    self.problem_with(state, key).map(|problem| Check::of(name.as_str(), problem))
                }
            });
        }
        checks
    }

    fn network_checks(&self, state: &State) -> Vec<Check> {
        let conditions = &self.conditions;
        let of = |name, cause| Check::of(name, ConnectionProblem::new(state, cause, state.own_key));
        let only = |message| vec![Check::passed("network", message)];
        if let Some(error) = &conditions.bind_error {
            return vec![Check::failed("network", error, "Then start Drawbridge again.")];
        } else if conditions.no_network {
            return vec![of("network", Cause::NoNetwork)];
        } else if state.is_hiding() {
            return only("Hidden behind the relay. Nothing else is contacted.");
        } else if conditions.loopback {
            return only("Started with `--loopback`, so only this computer is reached.");
        }
        let has_working_relay =
            self.relay_status(state).is_some_and(|relay| relay.state == RelaySession::Listening);
        let dht = match conditions.dht_answers {
            _ if conditions.dht_is_off => Check::passed("dht", "Turned off in settings.json."),
            Some(true) => Check::passed("dht", "The DHT answers."),
            _ if has_working_relay => {
                Check::passed("dht", "No DHT node answers. The relay is used instead.")
            }
            None => Check::passed("dht", "No answer yet. Run this again in a minute."),
            Some(false) => of("dht", Cause::UdpBlocked),
        };
        let router = conditions.router.map(|router| match router {
            NatKind::None => "No router translates addresses here.",
            NatKind::FixedPort => "It keeps one outside port, so holes can be punched.",
            NatKind::Randomising => {
                "It randomises ports. A peer whose router does too needs a mapped port, IPv6 or a relay."
            }
        });
        let mapping = match conditions.mapped {
            Some(_) => "The router forwards a port to this computer.",
            None => "None is mapped.",
        };
        let ipv6 =
            if conditions.has_ipv6 { "There is a public address." } else { "No public address." };
        let rest = [("router", router), ("port mapping", Some(mapping)), ("ipv6", Some(ipv6))];
        let rest =
            rest.into_iter().filter_map(|(name, message)| Some(Check::passed(name, message?)));
        [dht].into_iter().chain(rest).collect()
    }
}
