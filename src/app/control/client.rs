use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_exchange::SessionId;
use drawbridge_model::limits::{MAX_HOLD, MAX_WAIT};
use drawbridge_model::{Problem, ProblemReport};
use drawbridge_platform::Home;
use futures_util::{FutureExt, StreamExt};
use interprocess::local_socket::tokio::Stream;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::socket::connect;
use super::{Call, Envelope, MAX_LINE_BYTES, Reply};

pub struct Client {
    door: Door,
    session: Mutex<Option<(SessionId, Lines)>>,
}

enum Door {
    Control(Home),
    /// A woken agent's own socket.
    Run(PathBuf),
}

type Lines = FramedRead<Stream, LinesCodec>;

/// A node that was suspended, as by Ctrl-Z, still accepts connections and never answers.
const PATIENCE: Duration = MAX_WAIT.saturating_add(Duration::from_secs(20));
/// An audit comes on top of the hold.
const HOLD_PATIENCE: Duration = MAX_HOLD.saturating_add(Duration::from_secs(11 * 60));

impl Client {
    pub fn new(home: Home) -> Self {
        Self { door: Door::Control(home), session: Mutex::new(None) }
    }

    pub fn in_run(socket: PathBuf) -> Self {
        Self { door: Door::Run(socket), session: Mutex::new(None) }
    }

    pub fn is_in_run(&self) -> bool {
        matches!(self.door, Door::Run(_))
    }

    pub async fn call(&self, call: Call) -> Result<Value, ProblemReport> {
        let session = match call {
            _ if self.is_in_run() => None,
            Call::CheckInbox(_) | Call::AskPeer(_) => Some(self.session().await?),
            _ => None,
        };
        Ok(self.exchange(&Envelope { session, call }).await?.0)
    }

    /// Opens a session at first, and again after the node has restarted.
    async fn session(&self) -> Result<SessionId, ProblemReport> {
        let mut session = self.session.lock().await;
        if let Some((id, lines)) = &mut *session
            && lines.next().now_or_never().is_none()
        {
            return Ok(*id);
        }
        let id = SessionId::random();
        let (_, lines) =
            self.exchange(&Envelope { session: Some(id), call: Call::OpenSession }).await?;
        *session = Some((id, lines));
        Ok(id)
    }

    async fn exchange(&self, envelope: &Envelope) -> Result<(Value, Lines), ProblemReport> {
        let line = serde_json::to_string(envelope).expect("a call serialises") + "\n";
        if line.len() > MAX_LINE_BYTES {
            return Err(Problem::TextTooLong.into());
        }
        let socket = match &self.door {
            Door::Control(home) => &home.control_socket(),
            Door::Run(socket) => socket,
        };
        let mut stream =
            connect(socket).await.map_err(|error| match (&self.door, error.kind()) {
                (_, ErrorKind::PermissionDenied) => Problem::SocketForbidden,
                (Door::Control(home), _) => Problem::NotRunning(start_command(home)),
                (Door::Run(_), _) => Problem::RunOver,
            })?;
        let converse = async {
            stream.write_all(line.as_bytes()).await.ok()?;
            let mut lines =
                FramedRead::new(stream, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
            Some((serde_json::from_str(&lines.next().await?.ok()?).ok()?, lines))
        };
        let patience = match envelope.call {
            Call::Hold(_) | Call::Guard(_) => HOLD_PATIENCE,
            _ => PATIENCE,
        };
        match tokio::time::timeout(patience, converse).await.ok().flatten() {
            Some((Reply::Result(result), lines)) => Ok((result, lines)),
            Some((Reply::Error(report), _)) => Err(report),
            None => Err(Problem::Stopped.into()),
        }
    }
}

/// The command that starts the node for this home, as the person would type it.
pub fn start_command(home: &Home) -> String {
    match home.is_standard() {
        true => "drawbridge start".to_owned(),
        false => format!("drawbridge start --home {}", quoted(home.path())),
    }
}

fn quoted(path: &Path) -> String {
    shell_escape::escape(path.to_string_lossy()).into_owned()
}
