//! Tunnels to a relay through an HTTP proxy, for networks that allow nothing else.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use data_encoding::BASE64;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use ureq::ProxyProtocol;

use crate::Address;

const MAX_RESPONSE_BYTES: usize = 16 * 1024;
const MAX_HEADERS: usize = 100;

#[derive(Clone)]
pub struct Proxy {
    settings: ureq::Proxy,
    /// The last HTTP status, so that a refusal is logged once and not at each retry.
    last_status: Arc<AtomicU16>,
}

impl Proxy {
    /// Reads `HTTPS_PROXY`, `NO_PROXY` and their variants, as the program's HTTP client does.
    pub fn from_environment() -> Option<Self> {
        Self::new(ureq::Proxy::try_from_env()?)
    }

    pub(crate) fn new(settings: ureq::Proxy) -> Option<Self> {
        if settings.protocol() != ProxyProtocol::Http {
            tracing::warn!(
                "The {} proxy in ALL_PROXY or HTTPS_PROXY is not used for relays. To use one, set \
                 only an http:// proxy.",
                settings.protocol()
            );
            return None;
        }
        Some(Self { settings, last_status: Arc::default() })
    }

    /// Whether `NO_PROXY` exempts the relay's host.
    pub(super) fn is_bypassed_for(&self, relay: &Address) -> bool {
        authority(relay).parse().is_ok_and(|uri| self.settings.is_no_proxy(&uri))
    }

    /// Opens a `CONNECT` tunnel to the relay. The proxy looks up the relay's name, since networks
    /// that need a proxy often have no public DNS.
    pub(super) async fn tunnel(&self, relay: &Address) -> io::Result<TcpStream> {
        let (settings, target) = (&self.settings, authority(relay));
        let mut stream =
            TcpStream::connect(format!("{}:{}", settings.host(), settings.port())).await?;
        let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n");
        if let Some(user) = settings.username() {
            let login = format!("{user}:{}", settings.password().unwrap_or_default());
            request += &format!("Proxy-Authorization: Basic {}\r\n", BASE64.encode(login.as_ref()));
        }
        stream.write_all(format!("{request}\r\n").as_bytes()).await?;
        let status = read_status(&mut stream).await?;
        let is_repeated = self.last_status.swap(status, Ordering::Relaxed) == status;
        let advice = match status {
            200..300 => return Ok(stream),
            407 => "Give it a user name and password, as http://USER:PASSWORD@HOST:PORT.",
            _ => "Check that the relay runs. Many proxies allow only port 443.",
        };
        if !is_repeated {
            tracing::warn!(
                "The HTTP proxy refused to reach {target}, with status {status}. {advice}"
            );
        }
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}

fn authority(relay: &Address) -> String {
    match relay.host() {
        ipv6 if ipv6.contains(':') => format!("[{ipv6}]:{}", relay.port()),
        host => format!("{host}:{}", relay.port()),
    }
}

/// Reads the HTTP status of the proxy's response. In TLS the client speaks first, so this cannot
/// read past that response.
async fn read_status(stream: &mut TcpStream) -> io::Result<u16> {
    let mut received = Vec::with_capacity(MAX_RESPONSE_BYTES);
    while received.len() < MAX_RESPONSE_BYTES && stream.read_buf(&mut received).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        let progress = response.parse(&received).map_err(io::Error::other)?;
        if let Some(status) = response.code.filter(|_| progress.is_complete()) {
            return Ok(status);
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}
