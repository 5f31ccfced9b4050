//! Copies between the two connections of a pipe.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::FutureExt;
use futures_util::future::{Either, select};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};
use tokio::time::timeout;

use crate::limits::{BATCH_BYTES, LINGER};
use crate::link::Link;

/// The buffer size of one direction while it carries only short messages.
const IDLE_BYTES: usize = 2048;

enum Gone {
    Sender,
    Receiver,
}

/// Returns when one end has disconnected and all of its data has been delivered to the other.
pub async fn splice(mut one: Link, mut other: Link, copied: &AtomicU64) {
    one.enlarge_buffers();
    other.enlarge_buffers();
    {
        let (one_gone, other_gone) = (one.closed_by_remote(), other.closed_by_remote());
        let ((from_one, to_one), (from_other, to_other)) = (split(&mut one), split(&mut other));
        let outbound = pin!(forward(from_one, one_gone, to_other, copied));
        let inbound = pin!(forward(from_other, other_gone, to_one, copied));
        // A receiver that has gone may have left last bytes in the other direction.
        match select(outbound, inbound).await {
            Either::Left((Gone::Receiver, inbound)) => drop(timeout(LINGER, inbound).await),
            Either::Right((Gone::Receiver, outbound)) => drop(timeout(LINGER, outbound).await),
            _ => {}
        }
    }
    tokio::join!(one.close(LINGER), other.close(LINGER));
}

async fn forward(
    mut from: impl AsyncRead + Unpin,
    sender_gone: impl Future<Output = ()>,
    mut to: impl AsyncWrite + Unpin,
    copied: &AtomicU64,
) -> Gone {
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
        while matches!(last_read, Ok(1..)) && batch.len() < BATCH_BYTES {
            if batch.len() == batch.capacity() {
                batch.reserve_exact(BATCH_BYTES - batch.len());
            }
            let Some(read) = from.read_buf(&mut batch).now_or_never() else { break };
            last_read = read;
        }
        if to.write_all(&batch).await.is_err() || to.flush().await.is_err() {
            return Gone::Receiver;
        }
        copied.fetch_add(batch.len() as u64, Ordering::Relaxed);
        match last_read {
            Ok(1..) => {}
            Ok(0) if to.shutdown().await.is_err() => return Gone::Receiver,
            Ok(0) => break sender_gone.await,
            Err(_) => break,
        }
    }
    Gone::Sender
}
