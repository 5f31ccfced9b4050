//! A woken agent's own socket. It takes the same calls, but only those about the run's request.

use std::path::Path;

use drawbridge_model::Problem;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use interprocess::local_socket::tokio::prelude::*;
use serde_json::{Value, json};

use super::server::converse;
use super::socket::listen;
use super::{Call, id, optional, optional_id, results};
use crate::node::RunAgent;

/// So that a run cannot use up the node's memory or its open files.
const CALLS_AT_ONCE: usize = 8;

pub fn serve_run(socket: &Path, agent: RunAgent) -> anyhow::Result<BoxFuture<'static, ()>> {
    let callers = stream::unfold(listen(socket)?, async |listener| {
        Some((listener.accept().await.ok()?, listener))
    });
    let serving = callers.for_each_concurrent(CALLS_AT_ONCE, move |stream| {
        let agent = agent.clone();
        converse(stream, move |_, call| async move { Ok((dispatch(&agent, call).await?, None)) })
            .map(drop)
    });
    Ok(serving.boxed())
}

async fn dispatch(agent: &RunAgent, call: Call) -> Result<Value, Problem> {
    Ok(match call {
        Call::CheckInbox(call) => {
            json!(agent.check_inbox(call.offset.unwrap_or(0) as usize).await?)
        }
        Call::ReplyToPeer(call) => {
            let sources = call.sources.unwrap_or_default().try_into()?;
            results::in_run(&agent.reply(id(&call.id)?, call.answer.try_into()?, sources).await?)
        }
        Call::UpdateTask(call) => {
            results::note(agent.update_task(id(&call.id)?, call.note.try_into()?).await?)
        }
        Call::CompleteTask(call) => {
            let summary = call.summary.try_into()?;
            results::in_run(&agent.complete_task(id(&call.id)?, call.status, summary).await?)
        }
        Call::OfferFile(call) => {
            let (note, request) = (optional(call.note)?, optional_id(call.request_id)?);
            results::in_run(&agent.offer_file(call.peer, call.path, note, request).await?)
        }
        Call::Guard(event) => json!(agent.guard.handle(*event).await?),
        Call::Proof(claim) => json!(agent.guard.record_claim(claim)),
        _ => return Err(Problem::OutsideRun),
    })
}
