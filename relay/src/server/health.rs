//! The health check and the counters, over HTTP.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Json, Router};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::{Counters, Relay};

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RESPONSE_BYTES: u64 = 16 * 1024;

/// Reads the counters of a relay in this process.
#[derive(Clone)]
pub struct Monitor(pub(crate) Arc<Relay>);

impl Monitor {
    pub fn counters(&self) -> Counters {
        Counters::of(&self.0)
    }

    /// Answers `/health` and `/metrics` to anyone who can reach `listener`.
    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let health = async |State(monitor): State<Self>| Json(monitor.counters());
        let metrics = async |State(monitor): State<Self>| {
            ([(CONTENT_TYPE, "text/plain; version=0.0.4")], monitor.counters().metrics())
        };
        let routes = Router::new().route("/health", get(health)).route("/metrics", get(metrics));
        axum::serve(listener, routes.with_state(self)).await
    }
}

/// Asks the health check of a relay in another process.
pub async fn read_health(address: SocketAddr) -> io::Result<Counters> {
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(b"GET /health HTTP/1.0\r\n\r\n").await?;
        let mut response = String::new();
        stream.take(MAX_RESPONSE_BYTES).read_to_string(&mut response).await?;
        let (_, body) = response.split_once("\r\n\r\n").ok_or(io::ErrorKind::InvalidData)?;
        Ok(serde_json::from_str(body)?)
    };
    timeout(RESPONSE_TIMEOUT, exchange).await?
}
