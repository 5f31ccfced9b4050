//! The TCP socket under TLS.
//!
//! TLS's `close_notify` says "I have no more to send", and TCP's FIN says "I am gone". Keeping the
//! two apart lets a pipe be half closed, and still tells a writer when nobody reads any more.

use std::io::{self, IoSlice};
use std::net::{Shutdown, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use socket2::{SockRef, TcpKeepalive, Type};
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::coop::consume_budget;

use crate::limits::{BATCH_BYTES, KEEP_ALIVE};

/// Three probes at this interval, after `KEEP_ALIVE`, make up `IDLE_TIMEOUT`.
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
const PROBES: u32 = 3;

pub struct Socket {
    stream: Arc<TcpStream>,
    /// rustls reads only 4 KiB at a time, so this buffer reads ahead. It is freed unless the last
    /// read was large.
    read_ahead: Vec<u8>,
    /// How much of `read_ahead` has been handed to TLS.
    consumed: usize,
    /// Whether the last read was large, and reading ahead is allowed.
    is_bulk_transfer: bool,
    may_read_ahead: bool,
}

/// A second handle to the socket, for watching and closing it from outside TLS.
pub struct SocketHandle(Arc<TcpStream>);

pub fn listen(address: SocketAddr, backlog: usize) -> io::Result<TcpListener> {
    let socket = super::socket(address, Type::STREAM)?;
    // On Windows, reusing the address would let another program take the port.
    socket.set_reuse_address(cfg!(unix))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(backlog.try_into().unwrap_or(i32::MAX))?;
    TcpListener::from_std(socket.into())
}

impl Socket {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let probes = TcpKeepalive::new().with_time(KEEP_ALIVE).with_interval(PROBE_INTERVAL);
        let set = |probes: &TcpKeepalive| SockRef::from(&stream).set_tcp_keepalive(probes);
        // Older versions of Windows cannot set the number of probes.
        set(&probes.clone().with_retries(PROBES)).or_else(|_| set(&probes))?;
        let stream = Arc::new(stream);
        Ok(Self {
            stream,
            read_ahead: Vec::new(),
            consumed: 0,
            is_bulk_transfer: false,
            may_read_ahead: false,
        })
    }

    pub fn enlarge_buffers(&mut self) {
        self.may_read_ahead = true;
    }

    pub fn handle(&self) -> SocketHandle {
        SocketHandle(self.stream.clone())
    }

    fn is_other_side_gone(&self) -> bool {
        let readiness = self.stream.ready(Interest::READABLE).now_or_never();
        matches!(readiness, Some(Ok(readiness)) if readiness.is_read_closed())
    }
}

impl SocketHandle {
    pub fn send_fin(&self) {
        SockRef::from(&*self.0).shutdown(Shutdown::Write).ok();
    }

    /// Discards incoming data while it waits. Closing with unread data would reset the connection
    /// and lose data that has not been sent yet.
    pub async fn wait_for_fin(&self) {
        while self.0.readable().await.is_ok() {
            match self.0.try_read(&mut [0; 16 * 1024]) {
                Ok(1..) => consume_budget().await,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => return,
            }
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.consumed == this.read_ahead.len() {
            this.consumed = 0;
            this.read_ahead.clear();
            if !this.is_bulk_transfer {
                this.read_ahead = Vec::new();
            }
            ready!(this.stream.poll_read_ready(context))?;
            this.read_ahead.reserve_exact(if this.is_bulk_transfer {
                BATCH_BYTES
            } else {
                into.remaining()
            });
            match this.stream.try_read_buf(&mut this.read_ahead) {
                Ok(0) => break,
                Ok(count) => {
                    this.is_bulk_transfer = this.may_read_ahead && count >= into.remaining()
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Poll::Ready(Err(error)),
            }
        }
        let count = into.remaining().min(this.read_ahead.len() - this.consumed);
        into.put_slice(&this.read_ahead[this.consumed..][..count]);
        this.consumed += count;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.is_other_side_gone() {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        loop {
            ready!(self.stream.poll_write_ready(context))?;
            match self.stream.try_write_vectored(slices) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return Poll::Ready(result),
            }
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// The FIN is left to `SocketHandle::send_fin`.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
