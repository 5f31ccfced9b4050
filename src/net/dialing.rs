//! Dials a computer by every route at once, and takes the first pipe that proves its key.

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

use super::relayed::{RELAYED_HANDSHAKE_TIMEOUT, ticket};
use super::{Authenticated, Network, PipeError, QuicConnection, initiate};

/// A pipe whose other end has proved its key, and its route.
pub struct ConnectedPipe {
    pub link: Authenticated,
    pub route: PipeRoute,
    pub transport: Transport,
    /// Set for a direct QUIC connection, which stays open as long as this value exists.
    pub quic: Option<QuicConnection>,
}

type Attempt<'a> = BoxFuture<'a, Result<ConnectedPipe, PipeError>>;

/// Discovered addresses come from the network, so one dial tries only a limited number.
const MAX_ADDRESSES_TRIED: usize = 32;
const MAX_RELAYS_TRIED: usize = 3;

impl Network {
    /// Dials the target by every route. Addresses that are discovered during the dial are tried
    /// too.
    pub async fn reach(&self, target: &DialTarget) -> Result<ConnectedPipe, PipeError> {
        let key = target.key;
        let mut conditions = self.shared_conditions.watch();
        if target.urgent {
            self.urgent.send(key).ok();
        }
        let relay_time = target.relay_after.map(|head_start| Instant::now() + head_start);
        let hosts = self.setup.settings.addresses_of_peer(&target.name);
        let mut attempts: FuturesUnordered<Attempt> =
            hosts.map(|host| self.dial_host(key, host).boxed()).collect();
        let mut addresses = HashSet::new();
        let mut relays = Vec::new();
        let mut failure = no_route();
        loop {
            let discovery = conditions.borrow_and_update().peers.get(&key).cloned();
            let discovered = discovery.unwrap_or_default().discovered;
            for &address in discovered.addresses().chain(&target.addresses) {
                if addresses.len() < MAX_ADDRESSES_TRIED && addresses.insert(address) {
                    attempts.push(self.dial_quic(key, vec![address]).boxed());
                }
            }
            // Also try this computer's relay, which the peer may have started to use without saying
            // so.
            let own_relay = self.relay_choice().map(|choice| choice.address);
            for relay in [discovered.relay, target.relay.clone(), own_relay].into_iter().flatten() {
                if let Some(time) = relay_time
                    && relays.len() < MAX_RELAYS_TRIED
                    && !relays.contains(&relay)
                {
                    let is_first_relay = relays.is_empty();
                    relays.push(relay.clone());
                    attempts.push(self.dial_relay_at(time, target, relay, is_first_relay).boxed());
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
        let direct = self.direct().ok_or_else(no_route)?;
        let (connection, link) = direct.quic.dial(&self.identity, key, &addresses).await?;
        Ok(ConnectedPipe::over_quic(connection, link))
    }

    pub async fn dial_tcp(
        &self,
        key: PublicKey,
        to: SocketAddr,
    ) -> Result<ConnectedPipe, PipeError> {
        let direct = self.direct().ok_or_else(no_route)?;
        let link = direct.tcp.as_ref().ok_or_else(no_route)?.dial(&self.identity, key, to).await?;
        Ok(ConnectedPipe::new(link, super::address::direct_route(to), Transport::Tcp))
    }

    /// Dials a computer at `relay`. A computer that hides reaches other relays only through its
    /// own. Otherwise, a peer could learn its address just by naming a relay that the peer
    /// controls.
    pub async fn dial_relay(
        &self,
        (key, rendezvous): (PublicKey, &RendezvousContext),
        relay: RelayAddress,
        prefer: Transport,
    ) -> Result<ConnectedPipe, PipeError> {
        let ticket = ticket(&rendezvous.sides(&self.identity).ok_or(PipeError::WrongKey)?.theirs);
        let choice = self.relay_choice();
        let listener = Key(key.0.0);
        let through = RelayChoice::hiding(choice.as_ref());
        let stream = self.relays.dial(&relay, through, listener, ticket, prefer).await?;
        let handshake = initiate(stream.reader, stream.writer, &self.identity, key);
        let link = timeout(RELAYED_HANDSHAKE_TIMEOUT, handshake).await??;
        Ok(ConnectedPipe::new(link, PipeRoute::ToRelay(relay), stream.transport))
    }

    /// Waits until `time`, and then dials. Only the first relay's error is recorded in the
    /// conditions.
    async fn dial_relay_at(
        &self,
        time: Instant,
        target: &DialTarget,
        relay: RelayAddress,
        is_first_relay: bool,
    ) -> Result<ConnectedPipe, PipeError> {
        sleep_until(time).await;
        let dialed =
            self.dial_relay((target.key, &target.rendezvous), relay, Transport::Quic).await;
        if is_first_relay && let Err(PipeError::Relay(error)) = dialed {
            self.shared_conditions
                .update_peer(Some(target.key), |peer| peer.relay_error = Some(error));
        }
        dialed
    }

    async fn dial_host(&self, key: PublicKey, host: &HostPort) -> Result<ConnectedPipe, PipeError> {
        // Even looking up the name would be traffic that a computer that hides must not make.
        self.direct().ok_or_else(no_route)?;
        self.dial_quic(key, self.setup.scope.resolve(host.as_str()).await).await
    }
}

impl ConnectedPipe {
    pub(super) fn new(link: Authenticated, route: PipeRoute, transport: Transport) -> Self {
        Self { link, route, transport, quic: None }
    }

    pub(super) fn over_quic(connection: QuicConnection, link: Authenticated) -> Self {
        let route = super::address::direct_route(connection.remote());
        Self { link, route, transport: Transport::Quic, quic: Some(connection) }
    }
}

fn no_route() -> PipeError {
    io::Error::from(io::ErrorKind::AddrNotAvailable).into()
}
