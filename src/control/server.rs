use std::io;
use std::time::Duration;

use anyhow::Context;
use futures_util::StreamExt;
use interprocess::local_socket::ListenerOptions;
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener, Stream};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::{Call, Envelope, MAX_LINE_BYTES, Reply, results, socket_name};
use crate::exchange::SessionId;
use crate::model::{Problem, RequestId, Text};
use crate::node::Agent;
use crate::vault::Home;

/// The caller holds the home's lock, so a socket that is already there is left from a crash.
pub fn bind(home: &Home) -> anyhow::Result<Listener> {
    let listen =
        || ListenerOptions::new().name(socket_name(home)?).try_overwrite(true).create_tokio();
    listen().with_context(|| {
        format!(
            "Cannot listen on {}. A socket's path can have about 100 characters; if this one is \
             longer, move the home folder and name it with --home",
            home.control_socket().display()
        )
    })
}

pub async fn serve(listener: Listener, agent: Agent) {
    loop {
        match listener.accept().await {
            Ok(stream) => drop(tokio::spawn(converse(stream, agent.clone()))),
            Err(error) => {
                tracing::warn!("The control socket could not accept a call: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn converse(stream: Stream, agent: Agent) -> io::Result<()> {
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
    let session = session.unwrap_or_else(SessionId::random);
    if let Call::OpenSession = call {
        let held = agent.open_session(session).await;
        reply(&stream, held.as_ref().map(|_| json!({})).map_err(Clone::clone)).await?;
        lines.next().await;
        return Ok(());
    }
    tokio::select! {
        result = dispatch(&agent, session, call) => reply(&stream, result).await,
        _hung_up = lines.next() => Ok(()),
    }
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
            request(agent.ask(call.peer, call.question.try_into()?, call.wait.duration()).await?)
        }
        Call::GetReply(call) | Call::GetFile(call) => {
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
            request(agent.list_peer_files(call.peer, path, pattern, call.wait.duration()).await?)
        }
        Call::RequestFile(call) => {
            let (path, reason) = (call.path.try_into()?, optional(call.reason)?);
            request(agent.request_file(call.peer, path, reason, call.wait.duration()).await?)
        }
        Call::OfferFile(call) => {
            let answers = optional(call.request_id)?.map(|it| id(it.as_str())).transpose()?;
            request(agent.offer_file(call.peer, call.path, optional(call.note)?, answers).await?)
        }
        Call::ListReceivedFiles(call) => {
            results::received(agent.received_files().await, call.offset.unwrap_or(0))
        }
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
        Call::OpenSession => json!({}),
    })
}

fn id(typed: &str) -> Result<RequestId, Problem> {
    typed.trim().parse().map_err(|_| Problem::UnknownRequest)
}

/// Models often fill an optional argument with an empty string.
fn optional(typed: Option<String>) -> Result<Option<Text>, Problem> {
    typed.filter(|typed| !typed.trim().is_empty()).map(Text::try_from).transpose()
}
