//! TCP as a carrier for files. It costs far less CPU than QUIC, but gets through no NAT.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use drawbridge_model::{Identity, PublicKey};
use socket2::Type;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::quic::HANDSHAKE_TIME;
use super::strangers::{HandshakePermit, MAX_STRANGERS, Strangers};
use super::{Authenticated, NetworkScope, PipeError, initiate, respond};

pub struct TcpCarrier {
    listener: TcpListener,
    port: u16,
    scope: NetworkScope,
    strangers: Mutex<Strangers>,
}

pub struct TcpKnock {
    pub remote: SocketAddr,
    stream: TcpStream,
    pub(super) place: HandshakePermit,
}

/// A firewall that drops the attempt in silence delays a transfer by this much, once.
const CONNECT_TIME: Duration = Duration::from_millis(800);

impl TcpCarrier {
    pub fn bind(scope: NetworkScope, port: u16) -> io::Result<Self> {
        let socket = scope.bind(Type::STREAM, port)?;
        socket.listen(MAX_STRANGERS as i32)?;
        let listener = TcpListener::from_std(socket.into())?;
        let port = listener.local_addr()?.port();
        Ok(Self { listener, port, scope, strangers: Mutex::default() })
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
        let connect = timeout(CONNECT_TIME, TcpStream::connect(address));
        let stream = connect.await??;
        stream.set_nodelay(true)?;
        let (reading, writing) = stream.into_split();
        let handshake = timeout(HANDSHAKE_TIME, initiate(reading, writing, identity, key));
        handshake.await?
    }

    pub async fn accept(&self) -> TcpKnock {
        let mut strangers = self.strangers.lock().await;
        loop {
            match self.listener.accept().await {
                Ok((stream, remote)) => {
                    if let Some(place) = strangers.seat(remote.ip(), true) {
                        return TcpKnock { remote, stream, place };
                    }
                }
                // Such as running out of descriptors, which passes.
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

impl TcpKnock {
    pub async fn answer(
        self,
        identity: &Identity,
    ) -> Result<(Authenticated, HandshakePermit), PipeError> {
        self.stream.set_nodelay(true)?;
        let (reading, writing) = self.stream.into_split();
        let handshake = timeout(HANDSHAKE_TIME, respond(reading, writing, identity));
        Ok((handshake.await??, self.place))
    }
}
