//! Runs blocking disk work away from the thread that serves the sockets.

use tokio::task::{JoinError, JoinHandle, spawn_blocking};

pub(crate) async fn blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    joined(spawn_blocking(job)).await
}

/// Waits for a tokio task's result. If the task panicked, so does this.
pub(super) async fn joined<T>(job: JoinHandle<T>) -> T {
    match job.await.map_err(JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}
