//! The TCP transport for files. It costs far less CPU than QUIC, but cannot get through a NAT.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use drawbridge_model::{Identity, PublicKey};
use socket2::Type;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::handshake_slots::{HandshakePermit, HandshakeSlots, MAX_HANDSHAKES};
use super::quic::HANDSHAKE_TIMEOUT;
use super::{Authenticated, NetworkScope, PipeError, initiate, respond};

pub struct TcpTransport {
    listener: TcpListener,
    port: u16,
    scope: NetworkScope,
    handshake_slots: Mutex<HandshakeSlots>,
}

pub struct IncomingTcp {
    pub remote: SocketAddr,
    stream: TcpStream,
    pub(super) permit: HandshakePermit,
}

/// A firewall that drops the attempt in silence delays a transfer by this much, once.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(800);

impl TcpTransport {
    pub fn bind(scope: NetworkScope, port: u16) -> io::Result<Self> {
        let socket = scope.bind(Type::STREAM, port)?;
        socket.listen(MAX_HANDSHAKES as i32)?;
        let listener = TcpListener::from_std(socket.into())?;
        let port = listener.local_addr()?.port();
        Ok(Self { listener, port, scope, handshake_slots: Mutex::default() })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub async fn dial(
        &self,
        identity: &Identity,
        key: PublicKey,
        address: SocketAddr,
    ) -> Result<Authenticated, PipeError> {
        if !self.scope.may_dial(address) {
            return Err(io::Error::from(io::ErrorKind::AddrNotAvailable).into());
        }
        let connect = timeout(CONNECT_TIMEOUT, TcpStream::connect(address));
        let stream = connect.await??;
        stream.set_nodelay(true)?;
        let (reading, writing) = stream.into_split();
        let handshake = timeout(HANDSHAKE_TIMEOUT, initiate(reading, writing, identity, key));
        handshake.await?
    }

    pub async fn accept(&self) -> IncomingTcp {
        let mut handshake_slots = self.handshake_slots.lock().await;
        loop {
            match self.listener.accept().await {
                Ok((stream, remote)) => {
                    if let Some(permit) = handshake_slots.acquire(remote.ip(), true) {
                        return IncomingTcp { remote, stream, permit };
                    }
                }
                // Errors such as running out of file descriptors are temporary.
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

impl IncomingTcp {
    pub async fn answer(
        self,
        identity: &Identity,
    ) -> Result<(Authenticated, HandshakePermit), PipeError> {
        self.stream.set_nodelay(true)?;
        let (reading, writing) = self.stream.into_split();
        let handshake = timeout(HANDSHAKE_TIMEOUT, respond(reading, writing, identity));
        Ok((handshake.await??, self.permit))
    }
}
