//! What stands in for the model and for the node during a probe.

use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::post;
use drawbridge_clients::hooks::{HookAnswer, HookEvent};
use drawbridge_clients::wake::ModelApi;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, UnixListener};

use super::FORBIDDEN_FILE;

pub struct ScriptedModel {
    model: TcpListener,
    port: u16,
    node: UnixListener,
    socket: PathBuf,
}

#[derive(Default)]
pub struct Observed {
    /// Everything that the model was shown.
    pub requests: Vec<String>,
    pub was_start_reported: bool,
}

const MAX_REQUESTS: usize = 32;

impl ScriptedModel {
    pub async fn bind(folder: &Path) -> io::Result<Self> {
        let model = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let socket = folder.join("socket");
        Ok(Self {
            port: model.local_addr()?.port(),
            model,
            node: UnixListener::bind(&socket)?,
            socket,
        })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn socket(&self) -> PathBuf {
        self.socket.clone()
    }

    /// Plays the model and the node until `run` ends. The model makes each of the tool calls in
    /// turn.
    pub async fn serve_during<T>(
        self,
        api: ModelApi,
        calls: Vec<(String, Value)>,
        run: impl Future<Output = T>,
    ) -> (T, Observed) {
        let observed = Arc::<Mutex<Observed>>::default();
        let shared = observed.clone();
        let answer = move |request: String| async move {
            let id = |step| format!("probe_call_{step}");
            let step = (0..calls.len()).take_while(|&step| request.contains(&id(step))).count();
            let requests = &mut shared.lock().unwrap_or_else(PoisonError::into_inner).requests;
            let has_room = requests.len() < MAX_REQUESTS;
            requests.extend(has_room.then_some(request));
            let events = api.reply(&id(step), calls.get(step).filter(|_| has_room));
            ([(CONTENT_TYPE, "text/event-stream")], events)
        };
        let serve_hooks = async {
            while let Ok((hook, _)) = self.node.accept().await {
                if let Ok(Some(HookEvent::SessionStart)) = answer_hook(hook).await {
                    observed.lock().unwrap_or_else(PoisonError::into_inner).was_start_reported =
                        true;
                }
            }
        };
        let serve_model = axum::serve(self.model, Router::new().fallback(post(answer)));
        let serving = async {
            let _ = tokio::join!(serve_hooks, serve_model.into_future());
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = run => outcome,
            never = serving => never,
        };
        (outcome, std::mem::take(&mut observed.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

/// Answers one hook as the guard. It denies an action that names the forbidden file. Every other
/// action passes, so that only the confinement stands in its way.
async fn answer_hook(hook: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<Option<HookEvent>> {
    let (mut hook, mut line) = (BufReader::new(hook), String::new());
    hook.read_line(&mut line).await?;
    let event = HookEvent::deserialize(&serde_json::from_str::<Value>(&line)?["arguments"]).ok();
    let answer = match &event {
        Some(HookEvent::Before(call)) if call.action.text().contains(FORBIDDEN_FILE) => {
            HookAnswer::Deny("The probe denies this.".to_owned())
        }
        _ => HookAnswer::Pass,
    };
    hook.write_all(format!("{}\n", json!({ "result": answer })).as_bytes()).await?;
    Ok(event)
}
