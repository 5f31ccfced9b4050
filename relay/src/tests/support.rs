//! A relay on loopback, computers that use it, and a bad network to put between them.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::link::tls::PinnedKey;
use crate::link::{Link, quic};
use crate::wire::{self, Message};
pub use crate::*;

pub const TRANSPORTS: [Transport; 2] = [Transport::Quic, Transport::Tcp];
pub const TICKET: Ticket = Ticket([7; 32]);
pub const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
/// Shorter than `IDLE_TIMEOUT` and `LINGER`, so that a test fails if only those would end a
/// connection.
const TEST_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Relay {
    pub address: Address,
    pub socket: SocketAddr,
    pub monitor: Monitor,
    pub admitted: watch::Sender<HashSet<Key>>,
    stop: oneshot::Sender<()>,
    task: AbortOnDropHandle<()>,
}

pub struct Computer {
    pub key: Key,
    pub client: Client,
    pub tickets: watch::Sender<Vec<Ticket>>,
}

/// Passes TCP on to a relay, and swallows UDP.
pub struct TcpOnly {
    pub address: Address,
    pub connections: Arc<AtomicUsize>,
    /// Sending on this channel stalls the connections that are open, without closing them.
    pub stall: watch::Sender<()>,
    _udp: UdpSocket,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub fn new() -> Self {
        Self::with(Limits::default())
    }

    pub fn with(limits: Limits) -> Self {
        Self::start(ANY_PORT, &Secret::random(), limits).unwrap()
    }

    pub fn start(listen: SocketAddr, secret: &Secret, limits: Limits) -> std::io::Result<Self> {
        Self::start_with_mail(listen, secret, limits, None)
    }

    pub fn start_with_mail(
        listen: SocketAddr,
        secret: &Secret,
        limits: Limits,
        mail: Option<MailStore>,
    ) -> std::io::Result<Self> {
        let (admitted, keys) = watch::channel(HashSet::new());
        let server = Server::bind(listen, secret, keys, limits, mail)?;
        let (socket, monitor) = (server.local_address(), server.monitor());
        let (stop, stopped) = oneshot::channel();
        let task = AbortOnDropHandle::new(tokio::spawn(server.run(async { drop(stopped.await) })));
        Ok(Self { address: at(secret.key(), socket), socket, monitor, admitted, stop, task })
    }

    pub async fn stop(self) {
        drop(self.stop);
        within_timeout(self.task).await.unwrap();
    }

    pub fn admit(&self, computer: &Computer) {
        self.admitted.send_modify(|keys| _ = keys.insert(computer.key));
    }

    pub fn remove(&self, computer: &Computer) {
        self.admitted.send_modify(|keys| _ = keys.remove(&computer.key));
    }

    /// A new computer that listens here for `TICKET`.
    pub async fn new_listener(&self) -> (Computer, Listener) {
        let computer = Computer::new();
        self.admit(&computer);
        let listener = computer.listen(&self.address);
        wait_until_listening(&listener).await;
        (computer, listener)
    }

    /// Dials from a computer that the relay does not admit.
    pub async fn dial(&self, key: Key, ticket: Ticket, over: Transport) -> Result<Stream, Error> {
        Computer::new().client.dial(&self.address, None, key, ticket, over).await
    }

    /// A raw connection, for sending messages that `Client` would not send.
    pub async fn link(&self, over: Transport) -> std::io::Result<Link> {
        link(self.address.key(), self.socket, over).await
    }

    pub async fn until(&self, holds: impl Fn(Counters) -> bool) {
        let held = async {
            while !holds(self.monitor.counters()) {
                sleep(Duration::from_millis(10)).await;
            }
        };
        assert!(
            timeout(TEST_TIMEOUT, held).await.is_ok(),
            "stuck at {:?}",
            self.monitor.counters()
        );
    }
}

impl Computer {
    pub fn new() -> Self {
        Self::with(Secret::random(), |_| true)
    }

    pub fn with(
        secret: Secret,
        may_dial: impl Fn(SocketAddr) -> bool + Send + Sync + 'static,
    ) -> Self {
        let options = Options {
            may_dial: Arc::new(may_dial),
            beyond_loopback: false,
            bbr: true,
            proxy: None,
        };
        Self::with_options(secret, options)
    }

    pub fn with_options(secret: Secret, options: Options) -> Self {
        let key = secret.key();
        let tickets = watch::Sender::new(vec![TICKET]);
        Self { key, client: Client::new(options, Arc::new(secret)), tickets }
    }

    pub fn listen(&self, relay: &Address) -> Listener {
        self.client.listen(relay.clone(), self.tickets.subscribe())
    }
}

impl TcpOnly {
    pub async fn in_front_of(relay: &Relay) -> Self {
        let (tcp, udp) = loop {
            let tcp = TcpListener::bind(ANY_PORT).await.unwrap();
            if let Ok(udp) = UdpSocket::bind(tcp.local_addr().unwrap()).await {
                break (tcp, udp);
            }
        };
        let address = at(relay.address.key(), tcp.local_addr().unwrap());
        let (connections, stall) = (Arc::new(AtomicUsize::new(0)), watch::Sender::new(()));
        let (target, seen, stalls) = (relay.socket, connections.clone(), stall.clone());
        let task = tokio::spawn(async move {
            let mut copies = JoinSet::new();
            while let Ok((mut near, _)) = tcp.accept().await {
                seen.fetch_add(1, Ordering::Relaxed);
                let mut stalled = stalls.subscribe();
                copies.spawn(async move {
                    let mut far = TcpStream::connect(target).await.unwrap();
                    tokio::select! {
                        _ = copy_bidirectional(&mut near, &mut far) => {}
                        _ = stalled.changed() => std::future::pending().await,
                    }
                });
            }
        });
        Self { address, connections, stall, _udp: udp, _task: AbortOnDropHandle::new(task) }
    }
}

pub fn at(key: Key, socket: SocketAddr) -> Address {
    Address::new(key, &socket.ip().to_string(), socket.port()).unwrap()
}

pub async fn link(key: Key, socket: SocketAddr, over: Transport) -> std::io::Result<Link> {
    let tls = PinnedKey::new(key).client();
    match over {
        Transport::Tcp => Link::dial_tcp(tls, socket).await,
        Transport::Quic => {
            let endpoint = Arc::new(quic::dialing_endpoint(ANY_PORT, socket)?);
            Link::dial_quic(endpoint, quic::client(tls, false)?, socket).await
        }
    }
}

pub async fn answer_to(link: &mut Link, message: Message) -> Message {
    wire::send(link, &message).await.unwrap();
    receive(link).await
}

pub async fn receive(link: &mut Link) -> Message {
    within_timeout(wire::receive(link, wire::MAX_TICKET_LIST_BYTES)).await.unwrap()
}

pub async fn wait_until_listening(listener: &Listener) {
    within_timeout(listener.state().wait_for(|state| matches!(state, State::Listening(_))))
        .await
        .unwrap();
}

pub async fn wait_for_state(listener: &Listener, awaited: State) {
    within_timeout(listener.state().wait_for(|state| *state == awaited)).await.unwrap();
}

pub async fn assert_connected(one: &mut Stream, other: &mut Stream) {
    async fn pass(from: &mut Stream, to: &mut Stream, byte: u8) {
        from.writer.write_u8(byte).await.unwrap();
        from.writer.flush().await.unwrap();
        assert_eq!(within_timeout(to.reader.read_u8()).await.unwrap(), byte);
    }
    pass(one, other, 1).await;
    pass(other, one, 2).await;
}

/// Asserts that the writer fails, even before anything is read, and that the reader reaches its
/// end.
pub async fn assert_ended(stream: &mut Stream) {
    within_timeout(async {
        while stream.writer.write_u8(0).await.and(stream.writer.flush().await).is_ok() {
            sleep(Duration::from_millis(10)).await;
        }
        stream.reader.read_to_end(&mut Vec::new()).await.ok();
    })
    .await;
}

#[track_caller]
pub fn within_timeout<T>(future: impl Future<Output = T>) -> impl Future<Output = T> {
    let caller = std::panic::Location::caller();
    async move { timeout(TEST_TIMEOUT, future).await.unwrap_or_else(|_| panic!("{caller} timed out")) }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) -> impl Future<Output = ()> {
    within_timeout(async move {
        while !holds() {
            sleep(Duration::from_millis(10)).await;
        }
    })
}
