//! Reaches a computer by every way at once, and takes the first pipe that proves its key.

use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;

use drawbridge_model::network::{DialTarget, PipeRoute, Transport};
use drawbridge_model::{HostPort, PublicKey, RelayAddress, RelayChoice, RendezvousContext};
use drawbridge_relay::Key;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep_until, timeout};

use super::relayed::{RELAYED_HANDSHAKE_TIME, ticket};
use super::{Authenticated, Network, PipeError, QuicConnection, initiate};

/// A pipe whose other end has proved its key, and how it runs.
pub struct ConnectedPipe {
    pub link: Authenticated,
    pub way: PipeRoute,
    pub carrier: Transport,
    /// Set for a direct QUIC connection, which lives as long as this does.
    pub quic: Option<QuicConnection>,
}

type Attempt<'a> = BoxFuture<'a, Result<ConnectedPipe, PipeError>>;

/// Leads come from the network, so one dial follows only so many.
const MAX_ADDRESSES_TRIED: usize = 32;
const MAX_RELAYS_TRIED: usize = 3;

impl Network {
    /// Leads that turn up meanwhile join the race.
    pub async fn reach(&self, target: &DialTarget) -> Result<ConnectedPipe, PipeError> {
        let (key, mut conditions) = (target.key, self.board.watch());
        if target.urgent {
            self.urgent.send(key).ok();
        }
        let relay_time = target.relay_after.map(|head_start| Instant::now() + head_start);
        let places = self.setup.settings.places_of(&target.name);
        let mut attempts: FuturesUnordered<Attempt> =
            places.map(|place| self.dial_place(key, place).boxed()).collect();
        let (mut addresses, mut relays, mut failure) = (HashSet::new(), Vec::new(), no_way());
        loop {
            let outlook = conditions.borrow_and_update().peers.get(&key).cloned();
            let leads = outlook.unwrap_or_default().leads;
            for &address in leads.addresses().chain(&target.addresses) {
                if addresses.len() < MAX_ADDRESSES_TRIED && addresses.insert(address) {
                    attempts.push(self.dial_quic(key, vec![address]).boxed());
                }
            }
            // A peer that has said nothing of a relay may have taken this computer's since.
            let own_relay = self.relay_choice().map(|choice| choice.address);
            for relay in [leads.relay, target.relay.clone(), own_relay].into_iter().flatten() {
                if let Some(time) = relay_time
                    && relays.len() < MAX_RELAYS_TRIED
                    && !relays.contains(&relay)
                {
                    let is_likeliest = relays.is_empty();
                    relays.push(relay.clone());
                    attempts.push(self.dial_relay_at(time, target, relay, is_likeliest).boxed());
                }
            }
            tokio::select! {
                ended = attempts.next() => match ended {
                    Some(Ok(reached)) => return Ok(reached),
                    Some(Err(error)) => failure = error,
                    None => return Err(failure),
                },
                Ok(()) = conditions.changed() => {}
            }
        }
    }

    pub async fn dial_quic(
        &self,
        key: PublicKey,
        addresses: Vec<SocketAddr>,
    ) -> Result<ConnectedPipe, PipeError> {
        let direct = self.direct().ok_or_else(no_way)?;
        let (connection, link) = direct.quic.dial(&self.identity, key, &addresses).await?;
        Ok(ConnectedPipe::over_quic(connection, link))
    }

    pub async fn dial_tcp(
        &self,
        key: PublicKey,
        to: SocketAddr,
    ) -> Result<ConnectedPipe, PipeError> {
        let direct = self.direct().ok_or_else(no_way)?;
        let link = direct.tcp.as_ref().ok_or_else(no_way)?.dial(&self.identity, key, to).await?;
        Ok(ConnectedPipe::new(link, super::address::direct_way(to), Transport::Tcp))
    }

    /// A computer that hides has its own relay dial any other. Otherwise a peer could learn its
    /// address just by naming a relay of its own.
    pub async fn dial_relay(
        &self,
        (key, bond): (PublicKey, &RendezvousContext),
        relay: RelayAddress,
        prefer: Transport,
    ) -> Result<ConnectedPipe, PipeError> {
        let ticket = ticket(&bond.ends(&self.identity).ok_or(PipeError::WrongKey)?.theirs);
        let (choice, listener) = (self.relay_choice(), Key(key.0.0));
        let through = RelayChoice::hiding(choice.as_ref());
        let stream = self.relays.dial(&relay, through, listener, ticket, prefer.into()).await?;
        let handshake = initiate(stream.reader, stream.writer, &self.identity, key);
        let link = timeout(RELAYED_HANDSHAKE_TIME, handshake).await??;
        Ok(ConnectedPipe::new(link, PipeRoute::ToRelay(relay), stream.transport))
    }

    async fn dial_relay_at(
        &self,
        time: Instant,
        target: &DialTarget,
        relay: RelayAddress,
        is_likeliest: bool,
    ) -> Result<ConnectedPipe, PipeError> {
        sleep_until(time).await;
        let dialled = self.dial_relay((target.key, &target.bond), relay, Transport::Quic).await;
        if is_likeliest && let Err(PipeError::Relay(error)) = dialled {
            self.board.update_peer(Some(target.key), |peer| peer.relay_error = Some(error));
        }
        dialled
    }

    async fn dial_place(
        &self,
        key: PublicKey,
        place: &HostPort,
    ) -> Result<ConnectedPipe, PipeError> {
        // Even looking up the name would be traffic that a computer that hides must not make.
        self.direct().ok_or_else(no_way)?;
        self.dial_quic(key, self.setup.scope.resolve(place.as_str()).await).await
    }
}

impl ConnectedPipe {
    pub(super) fn new(link: Authenticated, way: PipeRoute, carrier: Transport) -> Self {
        Self { link, way, carrier, quic: None }
    }

    pub(super) fn over_quic(connection: QuicConnection, link: Authenticated) -> Self {
        let way = super::address::direct_way(connection.remote());
        Self { link, way, carrier: Transport::Quic, quic: Some(connection) }
    }
}

fn no_way() -> PipeError {
    io::Error::from(io::ErrorKind::AddrNotAvailable).into()
}
