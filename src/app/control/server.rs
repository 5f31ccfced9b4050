//! Listens on the control socket, and reads and answers one call on each connection.

use std::io;
use std::time::Duration;

use drawbridge_api::Call;
use drawbridge_api::commands::{ApprovalPage, OpenSession};
use drawbridge_api::results::Empty;
use drawbridge_exchange::requests::SessionId;
use drawbridge_model::Problem;
use drawbridge_platform::Home;
use futures_util::StreamExt;
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener, Stream};
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::{Envelope, MAX_LINE_BYTES, Reply, socket};
use crate::node::{Agent, EncodedResult, IncomingCall, Session};

/// Listens on the control socket, replacing any that is there. The caller holds the data folder's
/// lock, so an existing socket can only be left from a crash.
pub fn bind(home: &Home) -> anyhow::Result<Listener> {
    socket::listen(&home.control_socket())
}

pub async fn serve(listener: Listener, agent: Agent) {
    accept(listener, |stream| {
        let agent = agent.clone();
        tokio::spawn(answer_one_call(stream, async move |call: IncomingCall| {
            if call.name != OpenSession::NAME {
                return Ok((agent.dispatch(call).await?, None));
            }
            let session = agent.open_session(call.session).await?;
            Ok((EncodedResult::of::<OpenSession>(&Empty {}), Some(session)))
        }));
    })
    .await;
}

pub async fn serve_locked(listener: Listener, page: String) {
    accept(listener, |stream| {
        let page = page.clone();
        tokio::spawn(answer_one_call(stream, async |call: IncomingCall| {
            match call.name.as_str() {
                ApprovalPage::NAME => Ok((EncodedResult::of::<ApprovalPage>(&page), None)),
                _ => Err(Problem::Locked(page)),
            }
        }));
    })
    .await;
}

async fn accept(listener: Listener, serve: impl Fn(Stream)) {
    loop {
        match listener.accept().await {
            Ok(stream) => serve(stream),
            Err(error) => {
                tracing::warn!("The control socket could not accept a call: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

/// If `answer` returns a session with its result, the session lasts until the caller hangs up.
pub(super) async fn answer_one_call<F>(
    stream: Stream,
    answer: impl FnOnce(IncomingCall) -> F,
) -> io::Result<()>
where
    F: Future<Output = Result<(EncodedResult, Option<Session>), Problem>>,
{
    let mut lines = FramedRead::new(&stream, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
    let call = match lines.next().await {
        None => return Ok(()),
        Some(line) => line.map_err(IncomingCall::unreadable).and_then(|line| parse(&line)),
    };
    let answered = match call {
        Ok(call) => tokio::select! {
            answered = answer(call) => answered,
            _hung_up = lines.next() => return Ok(()),
        },
        Err(problem) => Err(problem),
    };
    let (reply, session) = match answered {
        Ok((result, session)) => (Reply::Result(result), session),
        Err(problem) => (Reply::Error(problem.into()), None),
    };
    (&stream).write_all((serde_json::to_string(&reply)? + "\n").as_bytes()).await?;
    if session.is_some() {
        lines.next().await;
    }
    Ok(())
}

fn parse(line: &str) -> Result<IncomingCall, Problem> {
    let envelope: Envelope<Box<RawValue>> =
        serde_json::from_str(line).map_err(IncomingCall::unreadable)?;
    Ok(IncomingCall {
        session: envelope.session.unwrap_or_else(SessionId::random),
        name: envelope.call,
        arguments: envelope.arguments.unwrap_or_default(),
    })
}
