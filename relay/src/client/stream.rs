//! The client's end of a pipe.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::runtime::Handle;

use crate::Transport;
use crate::limits::LINGER;
use crate::link::Link;

/// The two halves of a pipe. The connection stays open as long as either half exists. Shutting down
/// the writer ends only that direction. Data that was flushed before both halves are dropped is
/// still delivered, in the background.
pub struct Stream {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    /// The transport between this computer and the relay. The far end may use a different one.
    pub transport: Transport,
}

/// Closes the link gracefully when it is dropped.
struct GracefulClose {
    link: Option<Link>,
    /// The runtime is stored because the halves may be dropped on a thread that has none.
    runtime: Handle,
}

impl Stream {
    pub(super) fn new(mut link: Link) -> Self {
        link.enlarge_buffers();
        let transport = link.transport();
        let (reader, writer) =
            tokio::io::split(GracefulClose { link: Some(link), runtime: Handle::current() });
        Self { reader: Box::new(reader), writer: Box::new(writer), transport }
    }
}

impl GracefulClose {
    fn link(self: Pin<&mut Self>) -> Pin<&mut Link> {
        Pin::new(self.get_mut().link.as_mut().expect("only dropping takes the link"))
    }
}

impl Drop for GracefulClose {
    fn drop(&mut self) {
        if let Some(link) = self.link.take() {
            self.runtime.spawn(link.close(LINGER));
        }
    }
}

impl AsyncRead for GracefulClose {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.link().poll_read(context, into)
    }
}

impl AsyncWrite for GracefulClose {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.link().poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.link().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.link().poll_shutdown(context)
    }
}
