//! Copies between the two connections of a pipe.

use std::io;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Either, select};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::time::{Instant, timeout};

use super::buffers::SharedBuffers;
use super::lock;
use crate::limits::{BATCH_BYTES, LINGER};
use crate::link::Link;

/// A pipe gets large buffers once one direction carries this much within `BULK_TIME`. Most pipes
/// carry only messages, and never need them.
const BULK_BYTES: usize = 128 * 1024;
const BULK_TIME: Duration = Duration::from_secs(2);
/// The most that is copied at a time until a pipe has its large buffers.
const SMALL_BATCH_BYTES: usize = 16 * 1024;
/// The buffer size of one direction while it carries only short messages.
const IDLE_BYTES: usize = 2048;

enum DisconnectedEnd {
    Sender,
    Receiver,
}

/// A connection that one direction reads, the other writes, and either may enlarge.
#[derive(Clone, Copy)]
struct SharedLink<'a>(&'a Mutex<Link>);

/// Copies both ways. Returns when one end has disconnected and all of its data has been delivered
/// to the other.
pub async fn splice(one: Link, other: Link, copied: &AtomicU64, buffers: &SharedBuffers) {
    one.lift_handshake_limit();
    other.lift_handshake_limit();
    let (one_gone, other_gone) = (one.closed_by_remote(), other.closed_by_remote());
    let links = [one, other].map(Mutex::new);
    let large_buffers = OnceLock::new();
    let enlarge = || {
        if large_buffers.get().is_none()
            && let Some(permit) = buffers.try_reserve_for_links(links.len())
        {
            links.iter().for_each(|link| lock(link).enlarge_buffers());
            large_buffers.set(permit).ok();
        }
        large_buffers.get().is_some()
    };
    {
        let [one, other] = links.each_ref().map(SharedLink);
        let outbound = pin!(forward(one, one_gone, other, copied, &enlarge));
        let inbound = pin!(forward(other, other_gone, one, copied, &enlarge));
        // A receiver that has gone may have left last bytes in the other direction.
        match select(outbound, inbound).await {
            Either::Left((DisconnectedEnd::Receiver, inbound)) => {
                drop(timeout(LINGER, inbound).await)
            }
            Either::Right((DisconnectedEnd::Receiver, outbound)) => {
                drop(timeout(LINGER, outbound).await)
            }
            _ => {}
        }
    }
    let [one, other] = links.map(|link| link.into_inner().unwrap_or_else(PoisonError::into_inner));
    tokio::join!(one.close(LINGER), other.close(LINGER));
}

/// Copies one direction of a pipe until either end has disconnected. `enlarge` asks for large
/// buffers, and returns whether the pipe has them.
async fn forward(
    mut from: impl AsyncRead + Unpin,
    sender_gone: impl Future<Output = ()>,
    mut to: impl AsyncWrite + Unpin,
    copied: &AtomicU64,
    enlarge: impl Fn() -> bool,
) -> DisconnectedEnd {
    let mut batch_limit = SMALL_BATCH_BYTES;
    let (mut burst_began, mut burst_bytes) = (Instant::now(), 0);
    let mut batch = Vec::with_capacity(IDLE_BYTES);
    loop {
        // Keep the buffer between large batches, because freeing it each time costs a page fault
        // for every page.
        if batch.len() < IDLE_BYTES {
            batch.shrink_to(IDLE_BYTES);
        }
        batch.clear();
        let mut last_read = from.read_buf(&mut batch).await;
        // Whatever else has already arrived goes out in the same write.
        while matches!(last_read, Ok(1..)) && batch.len() < batch_limit {
            if batch.len() == batch.capacity() {
                batch.reserve_exact(batch_limit - batch.len());
            }
            let Some(read) = from.read_buf(&mut batch).now_or_never() else { break };
            last_read = read;
        }
        if to.write_all(&batch).await.is_err() || to.flush().await.is_err() {
            return DisconnectedEnd::Receiver;
        }
        copied.fetch_add(batch.len() as u64, Ordering::Relaxed);
        if batch_limit < BATCH_BYTES {
            if burst_began.elapsed() > BULK_TIME {
                (burst_began, burst_bytes) = (Instant::now(), 0);
            }
            burst_bytes += batch.len();
            if burst_bytes >= BULK_BYTES && enlarge() {
                batch_limit = BATCH_BYTES;
            }
        }
        match last_read {
            Ok(1..) => {}
            Ok(0) if to.shutdown().await.is_err() => return DisconnectedEnd::Receiver,
            Ok(0) => break sender_gone.await,
            Err(_) => break,
        }
    }
    DisconnectedEnd::Sender
}

impl AsyncRead for SharedLink<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *lock(self.0)).poll_read(context, into)
    }
}

impl AsyncWrite for SharedLink<'_> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *lock(self.0)).poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *lock(self.0)).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *lock(self.0)).poll_shutdown(context)
    }
}
