//! Copies between the two connections of a pipe.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};
use tokio::time::sleep;

use crate::limits::{BATCH_BYTES, LINGER};
use crate::link::Link;

/// All that a quiet direction holds.
const IDLE_BYTES: usize = 2048;

/// Returns when one end has gone, and the other has been given all that it sent.
pub async fn splice(mut one: Link, mut other: Link, copied: &AtomicU64) {
    one.widen();
    other.widen();
    let (one_gone, other_gone) = (one.departure(), other.departure());
    let (from_one, to_one) = split(&mut one);
    let (from_other, to_other) = split(&mut other);
    tokio::select! {
        () = forward(from_one, one_gone, to_other, copied) => {}
        () = forward(from_other, other_gone, to_one, copied) => {}
    }
    tokio::join!(one.close(LINGER), other.close(LINGER));
}

async fn forward(
    from: impl AsyncRead + Unpin,
    sender_gone: impl Future<Output = ()>,
    to: impl AsyncWrite + Unpin,
    copied: &AtomicU64,
) {
    match copy(from, to, copied).await {
        Ok(Ending::Finished) => sender_gone.await,
        Ok(Ending::Cut) => {}
        // The receiver has gone. The other direction ends the pipe, after the receiver's last bytes.
        Err(_) => sleep(LINGER).await,
    }
}

enum Ending {
    Finished,
    Cut,
}

/// Fails only if writing does.
async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    copied: &AtomicU64,
) -> io::Result<Ending> {
    loop {
        let mut batch = Vec::with_capacity(IDLE_BYTES);
        let mut last_read = from.read_buf(&mut batch).await;
        // Whatever else has already arrived goes out in the same write.
        while matches!(last_read, Ok(1..)) && batch.len() < BATCH_BYTES {
            if batch.len() == batch.capacity() {
                batch.reserve_exact(BATCH_BYTES - batch.len());
            }
            let Some(read) = from.read_buf(&mut batch).now_or_never() else { break };
            last_read = read;
        }
        to.write_all(&batch).await?;
        to.flush().await?;
        copied.fetch_add(batch.len() as u64, Ordering::Relaxed);
        match last_read {
            Ok(0) => return to.shutdown().await.map(|()| Ending::Finished),
            Ok(_) => {}
            Err(_) => return Ok(Ending::Cut),
        }
    }
}
