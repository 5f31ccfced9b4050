//! Makes calls on a node's control socket, or on the socket of one run.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_api::Call;
use drawbridge_api::commands::OpenSession;
use drawbridge_api::results::Empty;
use drawbridge_api::tools::GetReply;
use drawbridge_exchange::requests::SessionId;
use drawbridge_model::{Problem, ProblemReport};
use drawbridge_platform::Home;
use futures_util::{FutureExt, StreamExt};
use interprocess::local_socket::tokio::Stream;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::socket::connect;
use super::{Envelope, MAX_LINE_BYTES, Reply};

pub struct Client {
    socket: Socket,
    /// The session's id, and the connection that stays open for as long as the session lasts.
    session: Mutex<Option<(SessionId, Lines)>>,
}

enum Socket {
    Control(Home),
    /// The socket of a woken agent's run.
    Run(PathBuf),
}

type Lines = FramedRead<Stream, LinesCodec>;

impl Client {
    pub fn new(home: Home) -> Self {
        Self { socket: Socket::Control(home), session: Mutex::new(None) }
    }

    pub fn in_run(socket: PathBuf) -> Self {
        Self { socket: Socket::Run(socket), session: Mutex::new(None) }
    }

    pub fn is_in_run(&self) -> bool {
        matches!(self.socket, Socket::Run(_))
    }

    pub async fn call<C: Call<Output: DeserializeOwned>>(
        &self,
        call: C,
    ) -> Result<C::Output, ProblemReport> {
        Ok(self.send(None, C::NAME, call, C::TIMEOUT).await?.0)
    }

    /// Makes a call on behalf of a conversation, or of a command that makes a request.
    pub async fn call_in_session<C: Call<Output: DeserializeOwned>>(
        &self,
        call: C,
    ) -> Result<C::Output, ProblemReport> {
        Ok(self.send(self.session().await?, C::NAME, call, C::TIMEOUT).await?.0)
    }

    /// Calls a tool by name, and returns its result as JSON for the caller to pass on.
    pub async fn call_tool(&self, name: &str, arguments: &Value) -> Result<Value, ProblemReport> {
        Ok(self.send(self.session().await?, name, arguments, GetReply::TIMEOUT).await?.0)
    }

    /// Opens a session the first time, and again after the node has restarted. A run has none.
    pub async fn session(&self) -> Result<Option<SessionId>, ProblemReport> {
        if self.is_in_run() {
            return Ok(None);
        }
        let mut session = self.session.lock().await;
        if let Some((id, lines)) = &mut *session
            && lines.next().now_or_never().is_none()
        {
            return Ok(Some(*id));
        }
        let id = SessionId::random();
        let (Empty {}, lines) =
            self.send(Some(id), OpenSession::NAME, OpenSession, OpenSession::TIMEOUT).await?;
        *session = Some((id, lines));
        Ok(Some(id))
    }

    async fn send<Output: DeserializeOwned>(
        &self,
        session: Option<SessionId>,
        name: &str,
        arguments: impl Serialize,
        timeout: Duration,
    ) -> Result<(Output, Lines), ProblemReport> {
        let envelope = Envelope { session, call: name.to_owned(), arguments: Some(arguments) };
        let line = serde_json::to_string(&envelope).expect("a call serialises") + "\n";
        if line.len() > MAX_LINE_BYTES {
            return Err(Problem::TextTooLong.into());
        }
        let mut stream = self.connect().await?;
        let round_trip = async {
            stream.write_all(line.as_bytes()).await.ok()?;
            let mut lines =
                FramedRead::new(stream, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
            Some((lines.next().await?.ok()?, lines))
        };
        let answered = tokio::time::timeout(timeout, round_trip).await.ok().flatten();
        let (line, lines) = answered.ok_or(Problem::Stopped)?;
        match serde_json::from_str(&line) {
            Ok(Reply::Result(output)) => Ok((output, lines)),
            Ok(Reply::Error(report)) => Err(report),
            Err(error) if error.is_data() => Err(Problem::BadArguments(format!(
                "The node's reply cannot be read: {error}. If Drawbridge was updated, restart it."
            ))
            .into()),
            Err(_) => Err(Problem::Stopped.into()),
        }
    }

    async fn connect(&self) -> Result<Stream, Problem> {
        let path = match &self.socket {
            Socket::Control(home) => &home.control_socket(),
            Socket::Run(socket) => socket,
        };
        connect(path).await.map_err(|error| match (&self.socket, error.kind()) {
            (_, ErrorKind::PermissionDenied) => Problem::SocketForbidden,
            (Socket::Control(home), _) => Problem::NotRunning(start_command(home)),
            (Socket::Run(_), _) => Problem::RunOver,
        })
    }
}

/// The command that starts the node for this data folder, as the person would type it.
pub fn start_command(home: &Home) -> String {
    if home.is_standard() {
        "drawbridge start".to_owned()
    } else {
        format!("drawbridge start --home {}", quoted(home.path()))
    }
}

fn quoted(path: &Path) -> String {
    shell_escape::escape(path.to_string_lossy()).into_owned()
}
