//! QUIC endpoints, their settings, and the one stream of each connection.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use quinn::congestion::BbrConfig;
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{
    ClientConfig, Connection, Endpoint, EndpointConfig, RecvStream, Runtime, SendStream,
    ServerConfig, TokioRuntime, TransportConfig,
};
use quinn_proto::HashedConnectionIdGenerator;
use ring::hkdf;
use socket2::Type;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::single_remote::SingleRemoteSocket;
use super::tls;
use crate::Secret;
use crate::limits::{IDLE_TIMEOUT, KEEP_ALIVE};

/// How much a connection can make the relay buffer before it is part of a pipe.
const HANDSHAKE_WINDOW: u32 = 16 * 1024;
/// The window in each direction until a connection's buffers are enlarged.
pub const SMALL_WINDOW: u32 = 64 * 1024;
/// The window once a connection's buffers are enlarged. BBR loses about a quarter of its packets
/// with an 8 MiB window, and almost none with this one.
pub const PIPE_WINDOW: u32 = 2 * 1024 * 1024;
/// The default buffers lose packets in a burst.
const SOCKET_BUFFER_BYTES: usize = 4 * 1024 * 1024;
/// The bounds on how long a dropped connection is kept so that its reset can be sent.
const MIN_RESET_WAIT: Duration = Duration::from_millis(100);
const MAX_RESET_WAIT: Duration = Duration::from_secs(1);

pub struct Stream {
    pub(super) connection: Connection,
    pub(super) writing: SendStream,
    pub(super) reading: RecvStream,
    /// Keeps a client's socket open for its other connections to share.
    pub(super) _endpoint: Option<Arc<Endpoint>>,
}

impl Drop for Stream {
    /// With data queued and the congestion window full, quinn never sends its closing frame, and
    /// the other side waits for a time-out. So the queue is emptied first, with a reset.
    fn drop(&mut self) {
        if self.connection.close_reason().is_none()
            && self.writing.reset(0u8.into()).is_ok()
            && let Ok(runtime) = Handle::try_current()
        {
            let connection = self.connection.clone();
            let wait = (connection.rtt() * 4).clamp(MIN_RESET_WAIT, MAX_RESET_WAIT);
            runtime.spawn(async move { timeout(wait, connection.closed()).await });
        }
    }
}

pub fn serve(address: SocketAddr, secret: &Secret, backlog: usize) -> io::Result<Endpoint> {
    let tls = QuicServerConfig::try_from(tls::server(secret)).map_err(io::Error::other)?;
    let mut transport = transport(true);
    transport.max_concurrent_bidi_streams(1u8.into()).receive_window(HANDSHAKE_WINDOW.into());
    let mut server = ServerConfig::with_crypto(Arc::new(tls));
    server.transport_config(Arc::new(transport)).max_incoming(backlog);
    server.incoming_buffer_size(HANDSHAKE_WINDOW.into());
    let config = restart_stable_config(secret).map_err(|_| io::ErrorKind::Other)?;
    Endpoint::new(config, Some(server), bind(address)?, Arc::new(TokioRuntime))
}

/// A client's endpoint, which receives packets only from `remote`.
pub fn dialing_endpoint(local: SocketAddr, remote: SocketAddr) -> io::Result<Endpoint> {
    let socket = Arc::new(SingleRemoteSocket {
        socket: TokioRuntime.wrap_udp_socket(bind(local)?)?,
        remote,
    });
    Endpoint::new_with_abstract_socket(
        EndpointConfig::default(),
        None,
        socket,
        Arc::new(TokioRuntime),
    )
}

pub fn client(tls: Arc<rustls::ClientConfig>, bbr: bool) -> io::Result<ClientConfig> {
    let tls = QuicClientConfig::try_from(tls).map_err(io::Error::other)?;
    let mut transport = transport(bbr);
    transport.max_concurrent_bidi_streams(0u8.into()).keep_alive_interval(Some(KEEP_ALIVE));
    let mut client = ClientConfig::new(Arc::new(tls));
    client.transport_config(Arc::new(transport));
    Ok(client)
}

/// Derives the endpoint's keys from the relay's secret. After a crash, the relay can then reset the
/// connections that it has forgotten, so their clients need not wait for a timeout.
fn restart_stable_config(secret: &Secret) -> Result<EndpointConfig, ring::error::Unspecified> {
    let keys = hkdf::Salt::new(hkdf::HKDF_SHA256, b"drawbridge relay quic").extract(secret.seed());
    let reset_key: ring::hmac::Key = keys.expand(&[b"reset"], ring::hmac::HMAC_SHA256)?.into();
    let mut bytes = [0; 32];
    keys.expand(&[b"connection ids"], hkdf::HKDF_SHA256)?.fill(&mut bytes)?;
    let id_key = bytes.iter().fold(0, |key, &byte| key << 8 | u64::from(byte));
    let mut config = EndpointConfig::new(Arc::new(reset_key));
    config.cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(id_key)));
    Ok(config)
}

fn transport(bbr: bool) -> TransportConfig {
    let mut transport = TransportConfig::default();
    transport
        .max_idle_timeout(IDLE_TIMEOUT.try_into().ok())
        .max_concurrent_uni_streams(0u8.into())
        .datagram_receive_buffer_size(None)
        .stream_receive_window(PIPE_WINDOW.into())
        .receive_window(SMALL_WINDOW.into())
        .send_window(SMALL_WINDOW.into());
    if bbr {
        transport.congestion_controller_factory(Arc::new(BbrConfig::default()));
    }
    transport
}

fn bind(address: SocketAddr) -> io::Result<std::net::UdpSocket> {
    let socket = super::socket(address, Type::DGRAM)?;
    // These sizes are only requests, and the system may allow less.
    socket.set_recv_buffer_size(SOCKET_BUFFER_BYTES).ok();
    socket.set_send_buffer_size(SOCKET_BUFFER_BYTES).ok();
    socket.bind(&address.into())?;
    Ok(socket.into())
}
