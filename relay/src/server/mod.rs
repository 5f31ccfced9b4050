//! The relay itself: its sockets, and which connections it takes on.

mod counters;
mod health;
pub(crate) mod onward;
pub(crate) mod quota;
mod request;
mod session;
mod splice;
mod switchboard;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use counters::Counters;
use counters::{Totals, count};
pub use health::{Monitor, read_health};
use quinn::Endpoint;
use quota::{Buckets, Quota, Share, Source};
use switchboard::Switchboard;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, interval, sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::client::Connector;
use crate::key::TicketHash;
use crate::link::{Link, quic, tcp, tls};
use crate::{Admitted, Key, Limits, Options, Secret, Signer};

/// How long a stopping relay waits for its goodbyes to go out.
const STOP_TIME: Duration = Duration::from_millis(1500);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// How often port 0 is tried, for a number that is free for both transports.
const PORT_ATTEMPTS: usize = 16;

pub struct Server {
    relay: Arc<Relay>,
    address: SocketAddr,
    quic: Endpoint,
    tcp: TcpListener,
    tls: TlsAcceptor,
    connections: JoinSet<()>,
}

/// What all connections share.
pub(crate) struct Relay {
    key: Key,
    limits: Limits,
    admitted: Admitted,
    started: Instant,
    board: Switchboard,
    connector: Connector,
    totals: Totals,
    seats: Arc<Semaphore>,
    all_strangers: Quota<()>,
    strangers: Quota<Source>,
    address_pipes: Quota<Source>,
    key_pipes: Quota<Key>,
    ticket_pipes: Quota<(Key, TicketHash)>,
    ticket_dials: Buckets<(Key, TicketHash)>,
    failed_dials: Buckets<Source>,
    onward_dials: Buckets<Key>,
}

/// Held by a connection until it has shown a key or a ticket.
pub(crate) struct Stranger {
    _among_all: Share<()>,
    _at_its_address: Share<Source>,
}

impl Server {
    /// Takes the same port for QUIC and TCP. A relay on loopback dials only relays on loopback.
    pub fn bind(
        listen: SocketAddr,
        secret: &Secret,
        admitted: Admitted,
        limits: Limits,
    ) -> io::Result<Self> {
        let bind_both = || {
            let tcp = tcp::listen(listen, limits.strangers)?;
            let address = tcp.local_addr()?;
            io::Result::Ok((quic::serve(address, secret, limits.strangers)?, tcp, address))
        };
        let mut bound = bind_both();
        for _ in 1..PORT_ATTEMPTS {
            if listen.port() == 0 && bound.is_err() {
                bound = bind_both();
            }
        }
        let (quic, tcp, address) = bound?;
        let beyond_loopback = !listen.ip().is_loopback();
        let onward = Options { may_dial: Arc::new(|_| true), beyond_loopback, bbr: true };
        let relay = Arc::new(Relay {
            key: secret.key(),
            admitted,
            started: Instant::now(),
            board: Switchboard::default(),
            connector: Connector::new(onward),
            totals: Totals::default(),
            seats: Arc::new(Semaphore::new(limits.connections)),
            all_strangers: Quota::default(),
            strangers: Quota::default(),
            address_pipes: Quota::default(),
            key_pipes: Quota::default(),
            ticket_pipes: Quota::default(),
            ticket_dials: Buckets::new(limits.dials_per_ticket),
            failed_dials: Buckets::new(limits.failed_dials_per_address),
            onward_dials: Buckets::new(limits.onward_dials_per_key),
            limits,
        });
        let tls = Arc::new(tls::server(secret)).into();
        Ok(Self { relay, address, quic, tcp, tls, connections: JoinSet::new() })
    }

    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    pub fn monitor(&self) -> Monitor {
        Monitor(self.relay.clone())
    }

    /// Serves until `stop`, then tells every client at once.
    pub async fn run(mut self, stop: impl Future<Output = ()>) {
        let mut stop = pin!(stop);
        let mut sweeps = interval(SWEEP_INTERVAL);
        loop {
            tokio::select! {
                () = &mut stop => break,
                Some(incoming) = self.quic.accept() => self.take_quic(incoming),
                accepted = self.tcp.accept() => match accepted {
                    Ok((stream, remote)) => self.take_tcp(stream, remote.ip()),
                    // Such as running out of descriptors, which passes.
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

    fn take_quic(&mut self, incoming: quinn::Incoming) {
        let (from, proven) = (incoming.remote_address().ip(), incoming.remote_address_validated());
        match self.relay.seat(from, proven) {
            Some((seat, stranger)) => {
                let (relay, handshake) =
                    (self.relay.clone(), Box::pin(Link::answer_quic(incoming)));
                self.connections
                    .spawn(async move { relay.serve(handshake, from, seat, stranger).await });
            }
            None if proven => incoming.refuse(),
            // Asks it to prove its address and come again.
            None => drop(incoming.retry()),
        }
    }

    fn take_tcp(&mut self, stream: TcpStream, from: IpAddr) {
        if let Some((seat, stranger)) = self.relay.seat(from, true) {
            let relay = self.relay.clone();
            let handshake = Box::pin(Link::answer_tcp(self.tls.clone(), stream));
            self.connections
                .spawn(async move { relay.serve(handshake, from, seat, stranger).await });
        }
    }
}

impl Relay {
    /// An address that is not `proven` may be forged, so such addresses get only half the places.
    pub(crate) fn seat(
        &self,
        from: IpAddr,
        proven: bool,
    ) -> Option<(OwnedSemaphorePermit, Stranger)> {
        let part = if proven { 1 } else { 2 };
        let take = || {
            let per_address = self.limits.strangers_per_address / part;
            let stranger = Stranger {
                _among_all: self.all_strangers.take((), self.limits.strangers / part)?,
                _at_its_address: self.strangers.take(from.into(), per_address)?,
            };
            Some((self.seats.clone().try_acquire_owned().ok()?, stranger))
        };
        let place = take();
        if place.is_none() && proven {
            count(&self.totals.turned_away);
        }
        place
    }
}

/// No holder of these locks leaves its data half changed, so a poisoned one is still good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
