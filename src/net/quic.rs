//! The QUIC transport. Its TLS proves nothing about a peer. The Noise handshake inside it does
//! that.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use drawbridge_model::{Congestion, Digest, Identity, PublicKey};
use futures_util::future::select_ok;
use quinn::congestion::BbrConfig;
use quinn::crypto::rustls::QuicClientConfig;
use quinn::udp::Transmit;
use quinn::{
    AsyncUdpSocket, ClientConfig, Endpoint, EndpointConfig, ServerConfig, TransportConfig, VarInt,
};
use socket2::Type;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::handshake_slots::{HandshakePermit, HandshakeSlots, MAX_HANDSHAKES};
use super::sockets::Sockets;
use super::{Authenticated, NetworkScope, PipeError, initiate, respond};

/// One endpoint, for both dialing and listening.
pub struct QuicEndpoint {
    endpoint: Endpoint,
    sockets: Arc<Sockets>,
    bound: SocketAddr,
    scope: NetworkScope,
    handshake_slots: Mutex<HandshakeSlots>,
}

/// The QUIC connection under one pipe.
pub struct QuicConnection {
    quic: quinn::Connection,
}

/// An incoming QUIC connection. It holds a handshake slot until its permit is dropped.
pub struct IncomingQuic {
    incoming: quinn::Incoming,
    pub(super) permit: HandshakePermit,
}

pub(super) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the time between a link's heartbeats, so that a quiet link needs no other packets.
const KEEP_ALIVE: Duration = Duration::from_secs(14);
const IDLE_TIMEOUT_MS: u32 = 30_000;
/// How long a closing side waits for its last frames to be received.
const LINGER: Duration = Duration::from_secs(1);
/// What a computer can make this one buffer before it is admitted.
const HANDSHAKE_WINDOW: u32 = 16 * 1024;
/// The window for an admitted peer. BBR loses about a quarter of its packets with an 8 MiB window,
/// and almost none with this one.
const PEER_WINDOW: u32 = 2 * 1024 * 1024;

impl QuicEndpoint {
    pub fn bind(scope: NetworkScope, port: u16, congestion: Congestion) -> io::Result<Self> {
        let sockets = Arc::new(Sockets::new(scope.bind(Type::DGRAM, port)?.into())?);
        let (server, client) = configure(congestion).map_err(io::Error::other)?;
        let (config, runtime) = (EndpointConfig::default(), Arc::new(quinn::TokioRuntime));
        let mut endpoint =
            Endpoint::new_with_abstract_socket(config, Some(server), sockets.clone(), runtime)?;
        endpoint.set_default_client_config(client);
        let bound = endpoint.local_addr()?;
        Ok(Self { endpoint, sockets, bound, scope, handshake_slots: Mutex::default() })
    }

    /// From now on, all traffic to and from `remote` goes through the hole that `socket` has
    /// punched.
    pub async fn adopt(
        &self,
        socket: std::net::UdpSocket,
        remote: SocketAddr,
        owner: Digest,
    ) -> io::Result<()> {
        self.sockets.adopt(socket, remote, owner).await
    }

    /// Sends a packet that makes a stateful firewall on this side accept packets from `remote`.
    pub fn open_firewall_for(&self, remote: SocketAddr) {
        if self.scope.may_dial(remote) {
            let (ecn, segment_size, src_ip) = (None, None, None);
            let packet =
                Transmit { destination: remote, contents: &[0], ecn, segment_size, src_ip };
            self.sockets.try_send(&packet).ok();
        }
    }

    pub fn port(&self) -> u16 {
        self.bound.port()
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.scope.own_addresses(self.bound)
    }

    /// Tries every address at once, and takes the first that proves to be `key`.
    pub async fn dial(
        &self,
        identity: &Identity,
        key: PublicKey,
        addresses: &[SocketAddr],
    ) -> Result<(QuicConnection, Authenticated), PipeError> {
        let attempt = |address: SocketAddr| {
            Box::pin(async move {
                // Using the address as the server name keeps any name out of the unencrypted TLS
                // hello.
                let connecting = self.endpoint.connect(address, &address.ip().to_string());
                let quic = connecting.map_err(io::Error::other)?.await.map_err(io::Error::from)?;
                let (writing, reading) = quic.open_bi().await.map_err(io::Error::from)?;
                Ok((QuicConnection { quic }, initiate(reading, writing, identity, key).await?))
            })
        };
        let allowed = addresses.iter().copied().filter(|&address| self.scope.may_dial(address));
        let attempts: Vec<_> = allowed.map(attempt).collect();
        if attempts.is_empty() {
            return Err(io::Error::from(io::ErrorKind::AddrNotAvailable).into());
        }
        timeout(HANDSHAKE_TIMEOUT, select_ok(attempts)).await?.map(|(linked, _others)| linked)
    }

    /// Returns `None` once the endpoint is closed.
    pub async fn accept(&self) -> Option<IncomingQuic> {
        let mut handshake_slots = self.handshake_slots.lock().await;
        loop {
            let incoming = self.endpoint.accept().await?;
            let is_validated = incoming.remote_address_validated();
            match handshake_slots.acquire(incoming.remote_address().ip(), is_validated) {
                Some(permit) => return Some(IncomingQuic { incoming, permit }),
                None if is_validated => incoming.refuse(),
                // Ask the client to validate its address with a QUIC Retry.
                None => drop(incoming.retry()),
            }
        }
    }

    /// Tells every peer at once that this node is gone.
    pub async fn close(&self) {
        self.endpoint.close(VarInt::from_u32(0), b"");
        timeout(LINGER, self.endpoint.wait_idle()).await.ok();
    }
}

impl IncomingQuic {
    pub async fn answer(
        self,
        identity: &Identity,
    ) -> Result<(QuicConnection, Authenticated, HandshakePermit), PipeError> {
        let handshake = async {
            let quic = self.incoming.await.map_err(io::Error::from)?;
            let (writing, reading) = quic.accept_bi().await.map_err(io::Error::from)?;
            Ok((QuicConnection { quic }, respond(reading, writing, identity).await?, self.permit))
        };
        timeout(HANDSHAKE_TIMEOUT, handshake).await?
    }
}

impl QuicConnection {
    pub fn remote(&self) -> SocketAddr {
        let address = self.quic.remote_address();
        SocketAddr::new(address.ip().to_canonical(), address.port())
    }

    /// Lets an admitted peer send at full speed.
    pub fn enlarge_receive_window(&self) {
        self.quic.set_receive_window(PEER_WINDOW.into());
    }

    pub async fn closed(&self) {
        self.quic.closed().await;
    }

    /// Waits for the other side to hang up, because closing first would discard unsent frames.
    pub async fn linger(&self) {
        timeout(LINGER, self.closed()).await.ok();
    }
}

fn configure(congestion: Congestion) -> anyhow::Result<(ServerConfig, ClientConfig)> {
    let mut transport = TransportConfig::default();
    transport
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT_MS).into()))
        .max_concurrent_bidi_streams(1u8.into())
        .max_concurrent_uni_streams(0u8.into())
        .datagram_receive_buffer_size(None)
        .receive_window(HANDSHAKE_WINDOW.into())
        .stream_receive_window(PEER_WINDOW.into())
        .send_window(PEER_WINDOW.into());
    if congestion == Congestion::Bbr {
        transport.congestion_controller_factory(Arc::new(BbrConfig::default()));
    }
    let transport = Arc::new(transport);

    // Anyone can make this node sign and perform a key exchange. Both would default to the far
    // slower P-384.
    let throwaway = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let certificate = rcgen::CertificateParams::default().self_signed(&throwaway)?;
    let mut server = ServerConfig::with_single_cert(vec![certificate.into()], throwaway.into())?;
    server.transport_config(transport.clone()).max_incoming(MAX_HANDSHAKES);
    server.incoming_buffer_size(HANDSHAKE_WINDOW.into());
    // A peer whose address changes opens a new link, so that the recorded route and address are
    // always right.
    server.migration(false);

    let tls = drawbridge_relay::unauthenticated_tls_client();
    let mut client = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls)?));
    client.transport_config(transport);
    Ok((server, client))
}
