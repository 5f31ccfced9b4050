//! The relay server: its sockets, and the limits on accepting connections.

mod buffers;
mod counters;
mod health;
mod mailbox;
pub(crate) mod onward;
pub(crate) mod quota;
mod registry;
mod request;
mod session;
mod splice;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use buffers::SharedBuffers;
pub use counters::Counters;
use counters::{Totals, count};
pub use health::{Monitor, read_health};
use quinn::Endpoint;
use quota::{AddressGroup, Quota, QuotaPermit, RateLimiter};
use registry::ListenerRegistry;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, interval, sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::client::Connector;
use crate::key::TicketHash;
use crate::link::{Link, quic, tcp, tls};
use crate::{AdmittedKeys, Key, Limits, MailStore, Options, Secret, Signer};

/// How long a stopping relay waits for its closing frames to be sent.
const STOP_TIME: Duration = Duration::from_millis(1500);
/// How often the rate limiters drop their full buckets.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// How many times to bind port 0 in search of a port that is free for both transports.
const PORT_ATTEMPTS: usize = 16;

pub struct Server {
    relay: Arc<Relay>,
    address: SocketAddr,
    quic: Endpoint,
    tcp: TcpListener,
    tls: TlsAcceptor,
    connections: JoinSet<()>,
}

/// The state that all connections share.
pub(crate) struct Relay {
    key: Key,
    limits: Limits,
    admitted: AdmittedKeys,
    started: Instant,
    registry: ListenerRegistry,
    connector: Connector,
    mail: Option<MailStore>,
    rosters: OnceLock<mpsc::Sender<Vec<u8>>>,
    buffers: SharedBuffers,
    totals: Totals,
    connection_slots: Arc<Semaphore>,
    all_handshakes: Quota<()>,
    handshakes: Quota<AddressGroup>,
    address_pipes: Quota<AddressGroup>,
    key_pipes: Quota<Key>,
    ticket_pipes: Quota<(Key, TicketHash)>,
    ticket_dials: RateLimiter<(Key, TicketHash)>,
    failed_dials: RateLimiter<AddressGroup>,
    onward_dials: RateLimiter<Key>,
}

/// A connection holds this until it has presented a key or a ticket.
pub(crate) struct HandshakeSlot {
    _overall: QuotaPermit<()>,
    _per_address: QuotaPermit<AddressGroup>,
}

impl Server {
    /// Binds the same port for QUIC and TCP. A relay on loopback dials only relays on loopback.
    pub fn bind(
        listen: SocketAddr,
        secret: &Secret,
        admitted: AdmittedKeys,
        limits: Limits,
        mail: Option<MailStore>,
    ) -> io::Result<Self> {
        let bind_both = || {
            let tcp = tcp::listen(listen, limits.handshakes)?;
            let address = tcp.local_addr()?;
            io::Result::Ok((quic::serve(address, secret, limits.handshakes)?, tcp, address))
        };
        let mut bound = bind_both();
        for _ in 1..PORT_ATTEMPTS {
            if listen.port() == 0 && bound.is_err() {
                bound = bind_both();
            }
        }
        let (quic, tcp, address) = bound?;
        let beyond_loopback = !listen.ip().is_loopback();
        let onward =
            Options { may_dial: Arc::new(|_| true), beyond_loopback, bbr: true, proxy: None };
        let relay = Arc::new(Relay {
            key: secret.key(),
            admitted,
            started: Instant::now(),
            registry: ListenerRegistry::default(),
            connector: Connector::new(onward),
            mail,
            rosters: OnceLock::new(),
            buffers: SharedBuffers::new(limits.shared_buffer_bytes),
            totals: Totals::default(),
            connection_slots: Arc::new(Semaphore::new(limits.connections)),
            all_handshakes: Quota::default(),
            handshakes: Quota::default(),
            address_pipes: Quota::default(),
            key_pipes: Quota::default(),
            ticket_pipes: Quota::default(),
            ticket_dials: RateLimiter::new(limits.dials_per_ticket),
            failed_dials: RateLimiter::new(limits.failed_dials_per_address),
            onward_dials: RateLimiter::new(limits.onward_dials_per_key),
            limits,
        });
        let tls = Arc::new(tls::server(secret)).into();
        Ok(Self { relay, address, quic, tcp, tls, connections: JoinSet::new() })
    }

    /// Returns a channel with the team rosters that connected nodes send, in parts, for the caller to
    /// verify. Call it once: the channel of a later call stays empty.
    pub fn rosters(&self) -> mpsc::Receiver<Vec<u8>> {
        let (sender, receiver) = mpsc::channel(1);
        self.relay.rosters.set(sender).ok();
        receiver
    }

    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    pub fn monitor(&self) -> Monitor {
        Monitor(self.relay.clone())
    }

    /// Serves until `stop` completes, and then closes every client's connection.
    pub async fn run(mut self, stop: impl Future<Output = ()>) {
        let mut stop = pin!(stop);
        let mut sweeps = interval(SWEEP_INTERVAL);
        let relay = self.relay.clone();
        self.connections.spawn(async move { match relay.keep_expiring_mail().await {} });
        loop {
            tokio::select! {
                () = &mut stop => break,
                Some(incoming) = self.quic.accept() => self.accept_quic(incoming),
                accepted = self.tcp.accept() => match accepted {
                    Ok((stream, remote)) => self.accept_tcp(stream, remote.ip()),
                    // Errors such as running out of file descriptors are temporary.
                    Err(_) => sleep(Duration::from_millis(50)).await,
                },
                Some(_) = self.connections.join_next() => {}
                now = sweeps.tick() => {
                    self.relay.ticket_dials.forget_full(now);
                    self.relay.failed_dials.forget_full(now);
                    self.relay.onward_dials.forget_full(now);
                }
            }
        }
        drop(self.tcp);
        self.quic.set_server_config(None);
        self.connections.shutdown().await;
        timeout(STOP_TIME, self.quic.wait_idle()).await.ok();
    }

    fn accept_quic(&mut self, incoming: quinn::Incoming) {
        let from = incoming.remote_address().ip();
        let is_validated = incoming.remote_address_validated();
        match self.relay.reserve_slot(from, is_validated) {
            Some((permit, handshake_slot)) => {
                let relay = self.relay.clone();
                let handshake = Box::pin(Link::answer_quic(incoming));
                self.connections.spawn(async move {
                    relay.serve(handshake, from, permit, handshake_slot).await
                });
            }
            None if is_validated => incoming.refuse(),
            // Ask the client to validate its address with a QUIC Retry.
            None => drop(incoming.retry()),
        }
    }

    fn accept_tcp(&mut self, stream: TcpStream, from: IpAddr) {
        if let Some((permit, handshake_slot)) = self.relay.reserve_slot(from, true) {
            let relay = self.relay.clone();
            let handshake = Box::pin(Link::answer_tcp(self.tls.clone(), stream));
            self.connections
                .spawn(async move { relay.serve(handshake, from, permit, handshake_slot).await });
        }
    }
}

impl Relay {
    /// Reserves a slot for a new connection. An address that has not been validated may be forged,
    /// so such addresses can use only half of the slots.
    pub(crate) fn reserve_slot(
        &self,
        from: IpAddr,
        is_validated: bool,
    ) -> Option<(OwnedSemaphorePermit, HandshakeSlot)> {
        let divisor = if is_validated { 1 } else { 2 };
        let take = || {
            let per_address = self.limits.handshakes_per_address / divisor;
            let handshake_slot = HandshakeSlot {
                _overall: self.all_handshakes.take((), self.limits.handshakes / divisor)?,
                _per_address: self.handshakes.take(from.into(), per_address)?,
            };
            Some((self.connection_slots.clone().try_acquire_owned().ok()?, handshake_slot))
        };
        let slot = take();
        if slot.is_none() && is_validated {
            count(&self.totals.turned_away);
        }
        slot
    }
}

/// Ignores poisoning, because no code that holds these locks leaves the data half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
