//! What the network's tasks have found out. Dials take their leads from it, and the exchange words
//! it for the person.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

pub use drawbridge_relay::{Error as RelayError, State as RelayState};
use tokio::sync::watch;

use crate::model::{Bytes, PublicKey, RelayAddress};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conditions {
    pub loopback: bool,
    pub dht_is_off: bool,
    /// Counts wakings, clock jumps and changes of address.
    pub moves: u64,
    pub no_network: bool,
    pub has_ipv6: bool,
    /// Why the node's own ports could not be opened after it stopped hiding.
    pub bind_error: Option<String>,
    /// `None` until it has been asked.
    pub dht_answers: Option<bool>,
    pub router: Option<Router>,
    /// What `network.addresses` resolves to.
    pub fixed: Vec<SocketAddr>,
    /// Where the router forwards to this computer, because it was asked to.
    pub mapped: Option<SocketAddr>,
    pub relay: Option<RelayState>,
    /// For the computers that are being looked for.
    pub peers: BTreeMap<PublicKey, Outlook>,
}

/// What lies between this computer and the DHT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Router {
    None,
    /// One outside port, whoever is addressed.
    Steady,
    Randomising,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outlook {
    pub leads: Leads,
    pub sighting: Sighting,
    /// Why the last dial through a relay failed.
    pub relay_error: Option<RelayError>,
}

/// Any change in these is worth a dial at once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Leads {
    /// From its record on the DHT, like `published` and `relay`.
    pub epoch: Option<Bytes<4>>,
    pub published: Vec<SocketAddr>,
    pub relay: Option<RelayAddress>,
    /// From mDNS.
    pub nearby: Vec<SocketAddr>,
    pub punched: Option<SocketAddr>,
}

/// How the search for a computer on the DHT stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sighting {
    #[default]
    Searching,
    /// It has not answered this computer's record.
    NotSeen,
    BothRandomise,
    PunchFailed,
}

/// The one copy of the [`Conditions`], which wakes its readers only for a real change.
#[derive(Clone)]
pub struct Board(Arc<watch::Sender<Conditions>>);

impl Board {
    pub fn new(conditions: Conditions) -> Self {
        Self(Arc::new(watch::Sender::new(conditions)))
    }

    pub fn watch(&self) -> watch::Receiver<Conditions> {
        self.0.subscribe()
    }

    pub fn read<T>(&self, look: impl FnOnce(&Conditions) -> T) -> T {
        look(&self.0.borrow())
    }

    pub fn update(&self, change: impl FnOnce(&mut Conditions)) {
        self.0.send_if_modified(|conditions| {
            let before = conditions.clone();
            change(conditions);
            *conditions != before
        });
    }

    /// Counts from this call, not from the first poll.
    pub fn next_move(&self) -> impl Future<Output = ()> + use<> {
        let (mut conditions, seen) = (self.watch(), self.read(|it| it.moves));
        async move { drop(conditions.wait_for(|it| it.moves != seen).await) }
    }

    /// Does nothing unless that computer is being looked for.
    pub fn update_peer(&self, peer: Option<PublicKey>, change: impl FnOnce(&mut Outlook)) {
        self.update(|all| {
            peer.and_then(|peer| all.peers.get_mut(&peer)).map(change);
        });
    }
}

impl Leads {
    pub fn addresses(&self) -> impl Iterator<Item = &SocketAddr> {
        self.punched.iter().chain(&self.nearby).chain(&self.published)
    }
}
