//! A woken agent's own socket. It takes only the calls about the run's request.

use std::path::Path;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use interprocess::local_socket::traits::tokio::Listener;

use super::server::answer_one_call;
use super::socket::listen;
use crate::node::RunAgent;

/// The limit on concurrent calls, which keeps a run from using up the node's memory or open files.
const CALLS_AT_ONCE: usize = 8;

pub fn serve_run(socket: &Path, agent: RunAgent) -> anyhow::Result<BoxFuture<'static, ()>> {
    let callers = stream::unfold(listen(socket)?, async |listener| {
        Some((listener.accept().await.ok()?, listener))
    });
    let serving = callers.for_each_concurrent(CALLS_AT_ONCE, move |stream| {
        let agent = agent.clone();
        answer_one_call(stream, move |call| async move { Ok((agent.dispatch(call).await?, None)) })
            .map(drop)
    });
    Ok(serving.boxed())
}
