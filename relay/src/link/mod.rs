//! One connection between a client and a relay, the same over either transport.

pub mod quic;
mod single_remote;
pub mod tcp;
pub mod tls;

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::Either;
use quinn::Endpoint;
use socket2::{Domain, Type};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

use crate::Transport;
use crate::key::ChannelBinding;
use crate::limits::BATCH_BYTES;

const EXPORTER_LABEL: &[u8] = b"EXPORTER-drawbridge-relay";

/// A connection between a client and a relay. Dropping this cuts it at once, whereas `close` first
/// delivers what was written.
pub enum Link {
    Quic(quic::Stream),
    Tcp(Box<TlsStream<tcp::Socket>>),
}

impl Link {
    pub async fn dial_quic(
        endpoint: Arc<Endpoint>,
        config: quinn::ClientConfig,
        address: SocketAddr,
    ) -> io::Result<Self> {
        let connecting = endpoint.connect_with(config, address, &address.ip().to_string());
        let connection =
            connecting.map_err(io::Error::other)?.await.map_err(|error| match error {
                quinn::ConnectionError::ConnectionClosed(close)
                    if close.error_code == quinn::TransportErrorCode::CONNECTION_REFUSED =>
                {
                    io::ErrorKind::ResourceBusy.into()
                }
                error => io::Error::from(error),
            })?;
        let (writing, reading) = connection.open_bi().await?;
        Ok(Self::Quic(quic::Stream { connection, writing, reading, _endpoint: Some(endpoint) }))
    }

    pub async fn dial_tcp(tls: Arc<rustls::ClientConfig>, address: SocketAddr) -> io::Result<Self> {
        Self::dial_over(tls, TcpStream::connect(address).await?).await
    }

    /// Starts TLS on a TCP stream that is already connected. The relay is known by its key, so TLS
    /// is given only an IP address, for which it sends no server name.
    pub async fn dial_over(tls: Arc<rustls::ClientConfig>, stream: TcpStream) -> io::Result<Self> {
        let name = stream.peer_addr()?.ip().into();
        let stream = TlsConnector::from(tls).connect(name, tcp::Socket::new(stream)?).await?;
        Ok(Self::Tcp(Box::new(stream.into())))
    }

    pub async fn answer_quic(incoming: quinn::Incoming) -> io::Result<Self> {
        let connection = incoming.await?;
        let (writing, reading) = connection.accept_bi().await?;
        Ok(Self::Quic(quic::Stream { connection, writing, reading, _endpoint: None }))
    }

    pub async fn answer_tcp(tls: TlsAcceptor, stream: TcpStream) -> io::Result<Self> {
        Ok(Self::Tcp(Box::new(tls.accept(tcp::Socket::new(stream)?).await?.into())))
    }

    pub fn transport(&self) -> Transport {
        match self {
            Self::Quic(_) => Transport::Quic,
            Self::Tcp(_) => Transport::Tcp,
        }
    }

    pub fn channel_binding(&self) -> Option<ChannelBinding> {
        let mut channel_binding = ChannelBinding::default();
        match self {
            Self::Quic(quic::Stream { connection, .. }) => {
                connection
                    .export_keying_material(&mut channel_binding, EXPORTER_LABEL, &[])
                    .ok()?;
                Some(channel_binding)
            }
            Self::Tcp(stream) => match &**stream {
                TlsStream::Client(stream) => stream
                    .get_ref()
                    .1
                    .export_keying_material(channel_binding, EXPORTER_LABEL, None)
                    .ok(),
                TlsStream::Server(stream) => stream
                    .get_ref()
                    .1
                    .export_keying_material(channel_binding, EXPORTER_LABEL, None)
                    .ok(),
            },
        }
    }

    /// Lifts the limit on what a connection can send before it has presented a key or a ticket.
    pub fn lift_handshake_limit(&self) {
        if let Self::Quic(quic::Stream { connection, .. }) = self {
            connection.set_receive_window(quic::SMALL_WINDOW.into());
        }
    }

    /// Allows the larger buffers needed for full speed.
    pub fn enlarge_buffers(&mut self) {
        match self {
            Self::Quic(quic::Stream { connection, .. }) => {
                connection.set_receive_window(quic::PIPE_WINDOW.into());
                connection.set_send_window(quic::PIPE_WINDOW.into());
            }
            Self::Tcp(stream) => {
                stream.get_mut().0.enlarge_buffers();
                match &mut **stream {
                    TlsStream::Client(tls) => tls.get_mut().1.set_buffer_limit(Some(BATCH_BYTES)),
                    TlsStream::Server(tls) => tls.get_mut().1.set_buffer_limit(Some(BATCH_BYTES)),
                }
            }
        }
    }

    /// Resolves when the other side has gone. Await it only after reading to the end.
    pub fn closed_by_remote(&self) -> impl Future<Output = ()> + use<> {
        match self {
            Self::Quic(quic::Stream { connection, .. }) => {
                let connection = connection.clone();
                Either::Left(async move { drop(connection.closed().await) })
            }
            Self::Tcp(stream) => {
                let handle = stream.get_ref().0.handle();
                Either::Right(async move { handle.wait_for_fin().await })
            }
        }
    }

    /// Makes the other side's writes fail, and waits at most `linger` for it to receive our data.
    pub async fn close(self, linger: Duration) {
        let delivery = async {
            match self {
                Self::Quic(mut stream) => {
                    stream.reading.stop(0u8.into()).ok();
                    stream.writing.finish().ok();
                    stream.writing.stopped().await.ok();
                }
                Self::Tcp(mut stream) => {
                    let handle = stream.get_ref().0.handle();
                    let shutdown = async {
                        stream.shutdown().await.ok();
                        handle.send_fin();
                    };
                    tokio::join!(shutdown, handle.wait_for_fin());
                }
            }
        };
        timeout(linger, delivery).await.ok();
    }

    fn writer(self: Pin<&mut Self>) -> Pin<&mut (dyn AsyncWrite + Unpin)> {
        match self.get_mut() {
            Self::Quic(stream) => Pin::new(&mut stream.writing),
            Self::Tcp(stream) => Pin::new(stream),
        }
    }
}

/// Creates a socket. An IPv6 socket serves IPv4 as well, whatever the system's default is.
fn socket(address: SocketAddr, kind: Type) -> io::Result<socket2::Socket> {
    let socket = socket2::Socket::new(Domain::for_address(address), kind, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    Ok(socket)
}

impl AsyncRead for Link {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Quic(stream) => {
                AsyncRead::poll_read(Pin::new(&mut stream.reading), context, into)
            }
            Self::Tcp(stream) => Pin::new(stream).poll_read(context, into),
        }
    }
}

impl AsyncWrite for Link {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.writer().poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer().poll_shutdown(context)
    }
}
