use std::io;
use std::time::Duration;

use drawbridge_exchange::{Question, SessionId};
use drawbridge_model::Problem;
use drawbridge_platform::Home;
use futures_util::StreamExt;
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener, Stream};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::{Call, Envelope, MAX_LINE_BYTES, Reply, id, optional, optional_id, results, socket};
use crate::node::{Agent, Session};

/// The caller holds the home's lock, so a socket that is already there is left from a crash.
pub fn bind(home: &Home) -> anyhow::Result<Listener> {
    socket::listen(&home.control_socket())
}

pub async fn serve(listener: Listener, agent: Agent) {
    accept(listener, |stream| {
        let agent = agent.clone();
        tokio::spawn(converse(stream, |session, call| answer(agent, session, call)));
    })
    .await;
}

pub async fn serve_locked(listener: Listener, page: String) {
    accept(listener, |stream| {
        let page = page.clone();
        tokio::spawn(converse(stream, async |_, call| match call {
            Call::ApprovalPage => Ok((json!(page), None)),
            _ => Err(Problem::Locked(page)),
        }));
    })
    .await;
}

async fn accept(listener: Listener, take: impl Fn(Stream)) {
    loop {
        match listener.accept().await {
            Ok(stream) => take(stream),
            Err(error) => {
                tracing::warn!("The control socket could not accept a call: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

/// A session that comes with the result lasts until the caller hangs up.
pub(super) async fn converse<F: Future<Output = Result<(Value, Option<Session>), Problem>>>(
    stream: Stream,
    answer: impl FnOnce(SessionId, Call) -> F,
) -> io::Result<()> {
    let mut lines = FramedRead::new(&stream, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
    let envelope = match lines.next().await {
        None => return Ok(()),
        Some(Ok(line)) => {
            serde_json::from_str::<Envelope>(&line).map_err(|error| error.to_string())
        }
        Some(Err(error)) => Err(error.to_string()),
    };
    let Envelope { session, call } = match envelope {
        Ok(envelope) => envelope,
        Err(cause) => {
            let advice = "If Drawbridge was updated, restart it and your agent";
            let problem = Problem::BadArguments(format!(
                "The node cannot read that call: {cause}. {advice}."
            ));
            return reply(&stream, Err(problem)).await;
        }
    };
    let answered = tokio::select! {
        answered = answer(session.unwrap_or_else(SessionId::random), call) => answered,
        _hung_up = lines.next() => return Ok(()),
    };
    match answered {
        Ok((result, held)) => {
            reply(&stream, Ok(result)).await?;
            if held.is_some() {
                lines.next().await;
            }
            Ok(())
        }
        Err(problem) => reply(&stream, Err(problem)).await,
    }
}

async fn answer(
    agent: Agent,
    session: SessionId,
    call: Call,
) -> Result<(Value, Option<Session>), Problem> {
    let held = match call {
        Call::OpenSession => Some(agent.open_session(session).await?),
        _ => None,
    };
    Ok((dispatch(&agent, session, call).await?, held))
}

async fn reply(mut stream: &Stream, result: Result<Value, Problem>) -> io::Result<()> {
    let reply = result.map_or_else(|problem| Reply::Error(problem.into()), Reply::Result);
    stream.write_all((serde_json::to_string(&reply)? + "\n").as_bytes()).await
}

async fn dispatch(agent: &Agent, session: SessionId, call: Call) -> Result<Value, Problem> {
    let request = |view| results::request(&view, agent.approval_page());
    Ok(match call {
        Call::Whoami(_) => results::status(&agent.status().await?),
        Call::CreateInvite(_) => results::invite(&agent.create_invite().await?),
        Call::JoinWithInvite(call) => {
            let (view, safety_number) = agent.join(call.code).await?;
            results::with(request(view), json!({ "safety_number": safety_number }))
        }
        Call::AskPeer(call) => {
            let (text, about) = (call.question.try_into()?, optional_id(call.about_task)?);
            let question = Question { text, about, session: Some(session) };
            request(agent.ask(call.peer, question, call.wait.duration()).await?)
        }
        Call::GetReply(call) | Call::GetFile(call) | Call::GetTaskResult(call) => {
            let offset = call.offset.unwrap_or(0);
            request(agent.get_reply(id(&call.id)?, offset, call.wait.duration()).await?)
        }
        Call::CheckInbox(call) => {
            let offset = call.offset.unwrap_or(0);
            let inbox = match call.id {
                Some(item) => agent.read_item(session, id(&item)?, offset as usize).await?,
                None => agent.check_inbox(session, offset, call.wait.duration()).await?,
            };
            results::inbox(&inbox, &agent.status().await?)
        }
        Call::ReplyToPeer(call) => {
            let sources = call.sources.unwrap_or_default().try_into()?;
            request(agent.reply(id(&call.id)?, call.answer.try_into()?, sources).await?)
        }
        Call::ListPeerFiles(call) => {
            let (path, pattern) = (optional(call.path)?, optional(call.pattern)?);
            let (offset, wait) = (call.offset.unwrap_or(0), call.wait.duration());
            request(agent.list_peer_files(call.peer, path, pattern, offset, wait).await?)
        }
        Call::RequestFile(call) => {
            let (path, reason) = (call.path.try_into()?, optional(call.reason)?);
            request(agent.request_file(call.peer, path, reason, call.wait.duration()).await?)
        }
        Call::OfferFile(call) => {
            let answers = optional_id(call.request_id)?;
            request(agent.offer_file(call.peer, call.path, optional(call.note)?, answers).await?)
        }
        Call::ListReceivedFiles(call) => {
            results::received(agent.received_files().await, call.offset.unwrap_or(0))
        }
        Call::RequestTask(call) => request(
            agent.request_task(call.peer, call.task.try_into()?, call.wait.duration()).await?,
        ),
        Call::ReplyToTask(call) => {
            let (id, answer) = (id(&call.id)?, call.answer.try_into()?);
            request(agent.reply_to_task(id, answer, call.wait.duration()).await?)
        }
        Call::UpdateTask(call) => {
            results::note(agent.update_task(id(&call.id)?, call.note.try_into()?).await?)
        }
        Call::CompleteTask(call) => request(
            agent.complete_task(id(&call.id)?, call.status, call.summary.try_into()?).await?,
        ),
        Call::RecordDecision(call) => {
            let shared = call.shared.unwrap_or(false);
            let (id, (shared, message)) = agent.record_decision(call.into(), shared).await?;
            json!({ "id": id, "shared": shared, "message": message })
        }
        Call::SearchMyBrain(call) => {
            let found = agent.search_brain(call.query, call.offset.unwrap_or(0)).await?;
            let message = format!("Decisions that match: {}.", found.total);
            results::with(json!(found), json!({ "message": message }))
        }
        Call::AskPeerBrain(call) => {
            request(agent.ask_brain(call.peer, call.query.try_into()?, call.wait.duration()).await?)
        }
        Call::ApprovalPage => json!(agent.approval_page()),
        Call::Receipt(call) => json!(agent.receipt(id(&call.id)?).await?),
        Call::ListRequests(call) => {
            let (requests, next_offset) = agent.list_requests(call.offset.unwrap_or(0)).await?;
            json!({ "requests": requests, "next_offset": next_offset })
        }
        Call::CancelRequest(call) => request(agent.cancel(id(&call.id)?).await?),
        Call::Pending => json!({ "pending": agent.pending().await? }),
        Call::Deny(call) => json!({ "message": agent.deny(id(&call.id)?).await? }),
        Call::Audit => json!(agent.check_audit().await?),
        Call::UseRelay { choice } => {
            let (id, page) = (agent.propose_relay(choice).await?, agent.approval_page());
            let message = format!("Approve the change at {page}. Until then nothing is different.");
            json!({ "id": id, "message": message })
        }
        Call::Checkup => json!(agent.checkup().await?),
        Call::Hold(held) => json!(agent.hold(*held).await?),
        Call::Guard(_) | Call::Proof(_) => {
            return Err(Problem::BadArguments("That call is for a run's own socket.".to_owned()));
        }
        Call::OpenSession => json!({}),
    })
}
