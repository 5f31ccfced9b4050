//! What the `exchange` and `net` crates tell each other. Neither of them depends on the other.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

pub use drawbridge_relay_types::{Error as RelayError, State as RelayState, Transport};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mail::MailPosition;
use super::team::Roster;
use super::wire::{Frame, RelayUse};
use super::{Bytes, Name, PublicKey, RelayAddress, RelayChoice, RendezvousContext, RequestId};

/// What the exchange wants the network to do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NetworkPlan {
    pub relay: Option<RelayChoice>,
    /// Who may reach this computer through the relay.
    pub relay_contexts: Vec<RendezvousContext>,
    /// The computers to look for on the LAN and on the DHT.
    pub searches: Vec<RendezvousContext>,
    /// The peers that are known to change their DHT keys daily.
    pub rotating_peers: Vec<PublicKey>,
    /// The rosters of the teams that use this relay, so that it can admit their members.
    pub rosters: Vec<Roster>,
}

/// A computer to dial.
pub struct DialTarget {
    pub key: PublicKey,
    pub name: Name,
    pub rendezvous: RendezvousContext,
    pub addresses: Vec<SocketAddr>,
    pub relay: Option<RelayAddress>,
    /// The head start that direct routes get over the relay. With `None`, no relay is tried.
    pub relay_after: Option<Duration>,
    /// Something waits to be sent, so the DHT is worth asking now.
    pub urgent: bool,
}

/// What the network has found out. Dialing uses it, and the exchange explains it to the person.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NetworkConditions {
    /// The node uses only loopback addresses.
    pub loopback: bool,
    pub dht_is_off: bool,
    /// Counts wakes from sleep, clock jumps and changes of address.
    pub network_changes: u64,
    pub no_network: bool,
    pub has_ipv6: bool,
    /// Why the node's own ports could not be opened after it stopped hiding.
    pub bind_error: Option<String>,
    /// Whether the DHT answers. `None` until it has been asked.
    pub dht_answers: Option<bool>,
    pub router: Option<NatKind>,
    /// The addresses that the `network.addresses` setting resolves to.
    pub fixed: Vec<SocketAddr>,
    /// The external address of the port mapping that the router granted.
    pub mapped: Option<SocketAddr>,
    pub relay: Option<RelayState>,
    /// How often the relay has said that mail from each peer waits.
    pub mail_announcements: BTreeMap<PublicKey, u64>,
    /// What discovery has found for each computer that is being looked for.
    pub peers: BTreeMap<PublicKey, PeerDiscovery>,
}

/// The kind of NAT between this computer and the DHT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NatKind {
    None,
    /// The NAT uses the same external port for every destination.
    FixedPort,
    Randomising,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PeerDiscovery {
    pub discovered: DiscoveredAddresses,
    pub dht_lookup: DhtLookupState,
    /// Why the last dial through a relay failed.
    pub relay_error: Option<RelayError>,
}

/// The addresses that discovery has found for a peer. Any change is worth a new dial at once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DiscoveredAddresses {
    /// A random value that changes whenever the peer starts a new search. It comes from the peer's
    /// record on the DHT, like `published` and `relay`.
    pub epoch: Option<Bytes<4>>,
    pub published: Vec<SocketAddr>,
    pub relay: Option<RelayAddress>,
    /// The addresses that mDNS found.
    pub nearby: Vec<SocketAddr>,
    /// The address that hole punching opened a path to.
    pub punched: Option<SocketAddr>,
}

/// The state of the search for a computer on the DHT.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DhtLookupState {
    #[default]
    Searching,
    /// The peer has not answered this computer's DHT record.
    NotSeen,
    /// Both routers pick a new port for each destination, so no hole can be punched.
    BothRandomise,
    PunchFailed,
}

impl DiscoveredAddresses {
    pub fn addresses(&self) -> impl Iterator<Item = &SocketAddr> {
        self.punched.iter().chain(&self.nearby).chain(&self.published)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PathKind {
    Lan,
    Direct,
    Relay,
}

/// The route that a pipe takes, which is also how another pipe to the same computer is opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PipeRoute {
    Direct(SocketAddr, PathKind),
    /// This computer dialed at that relay.
    ToRelay(RelayAddress),
    /// The other computer dialed at this one's relay.
    FromRelay,
}

impl PipeRoute {
    pub fn path(&self) -> PathKind {
        match *self {
            Self::Direct(_, path) => path,
            Self::ToRelay(_) | Self::FromRelay => PathKind::Relay,
        }
    }
}

/// A signal about the link itself, which is sent as the [`Frame`] of the same name. The only text
/// in one is a relay's address, which the person has approved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkSignal {
    Beat,
    Ping,
    Relaying(RelayUse),
    CallBack(Transport),
    StillOpen(Vec<RequestId>),
    Lost(Vec<RequestId>),
    DuplicateKey,
    Paused(bool),
    Mail(MailPosition),
}

impl From<LinkSignal> for Frame {
    fn from(signal: LinkSignal) -> Self {
        match signal {
            LinkSignal::Beat => Self::Beat,
            LinkSignal::Ping => Self::Ping,
            LinkSignal::Relaying(relaying) => Self::Relaying(relaying),
            LinkSignal::CallBack(transport) => Self::CallBack { tcp: transport == Transport::Tcp },
            LinkSignal::StillOpen(ids) => Self::StillOpen { ids },
            LinkSignal::Lost(ids) => Self::Lost { ids },
            LinkSignal::DuplicateKey => Self::DuplicateKey,
            LinkSignal::Paused(paused) => Self::Paused { paused },
            LinkSignal::Mail(position) => Self::Mail(position),
        }
    }
}
