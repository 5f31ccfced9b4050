//! The proxy through which a task's commands reach the hosts that its project allows, and no others.

mod registries;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use data_encoding::BASE64;
use drawbridge_clients::wake::Host;
use drawbridge_model::{Internet, RunFailure, RunFault};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

pub use self::registries::registry_hosts;
use super::confinement::Confinement;

/// A running proxy. Dropping it closes its connections.
pub struct HostProxy {
    _serving: JoinSet<()>,
}

struct Policy {
    hosts: Vec<String>,
    /// The proxy through which this computer itself reaches the internet.
    upstream: Option<Url>,
}

const HTTPS_PORT: u16 = 443;
const MAX_HEAD_BYTES: usize = 16 * 1024;
const MAX_CONNECTIONS: usize = 128;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

impl HostProxy {
    /// Listens on this computer's loopback. `None` unless commands may reach a list of hosts.
    pub async fn on_port(confinement: &Confinement) -> Result<Option<(Self, u16)>, RunFailure> {
        let Some(policy) = Policy::of(confinement) else { return Ok(None) };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(cannot_start)?;
        let port = listener.local_addr().map_err(cannot_start)?.port();
        let mut serving = JoinSet::new();
        serving.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                policy.spawn_connection(client, &mut connections).await;
            }
        });
        Ok(Some((Self { _serving: serving }, port)))
    }

    /// Like [`Self::on_port`], but listens on a socket, for a sandbox that has a network of its
    /// own.
    #[cfg(target_os = "linux")]
    pub fn on_socket(
        confinement: &Confinement,
        socket: &std::path::Path,
    ) -> Result<Option<Self>, RunFailure> {
        let Some(policy) = Policy::of(confinement) else { return Ok(None) };
        let listener = tokio::net::UnixListener::bind(socket).map_err(cannot_start)?;
        let mut serving = JoinSet::new();
        serving.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                policy.spawn_connection(client, &mut connections).await;
            }
        });
        Ok(Some(Self { _serving: serving }))
    }
}

impl Policy {
    fn of(Confinement { host, scope, .. }: &Confinement) -> Option<Arc<Self>> {
        match &scope.internet {
            Internet::Hosts(hosts) if scope.commands => {
                Some(Arc::new(Self { hosts: hosts.clone(), upstream: upstream(host) }))
            }
            _ => None,
        }
    }

    async fn spawn_connection(
        self: &Arc<Self>,
        client: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        connections: &mut JoinSet<io::Result<()>>,
    ) {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        connections.spawn(self.clone().serve(client));
    }

    async fn serve(self: Arc<Self>, client: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let mut client = BufReader::new(client);
        let connecting = async { self.connect(&read_head(&mut client).await?).await };
        match tokio::time::timeout(CONNECT_TIMEOUT, connecting).await? {
            Ok(mut server) => {
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
            }
            Err(error) => {
                let status = match error.kind() {
                    io::ErrorKind::PermissionDenied => "403 Forbidden",
                    _ => "502 Bad Gateway",
                };
                client
                    .write_all(
                        format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{error}\n")
                            .as_bytes(),
                    )
                    .await
            }
        }
    }

    async fn connect(&self, head: &[u8]) -> io::Result<TcpStream> {
        let refused = |reason| io::Error::new(io::ErrorKind::PermissionDenied, reason);
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(head).map_err(io::Error::other)?;
        let target = request.path.filter(|_| request.method == Some("CONNECT"));
        let name = target.and_then(|target| target.strip_suffix(&format!(":{HTTPS_PORT}")));
        let name = name
            .ok_or_else(|| refused("This task may use only HTTPS, on port 443."))?
            .to_ascii_lowercase();
        // The name is checked before it is looked up, because a lookup could itself carry data out.
        if !self.allows(&name) {
            return Err(refused("This host is not among those that the project allows."));
        }
        let addresses = tokio::net::lookup_host((name.as_str(), HTTPS_PORT)).await;
        let addresses = addresses.map(Vec::<SocketAddr>::from_iter);
        let interfaces = if_addrs::get_if_addrs()?;
        if addresses.iter().flatten().any(|address| is_local(address.ip(), &interfaces)) {
            return Err(refused("This host is on this computer or its local network."));
        }
        match &self.upstream {
            // Behind a proxy, this computer may be unable to look up any name.
            Some(upstream) => tunnel(upstream, &name).await,
            None => TcpStream::connect(&addresses?[..]).await,
        }
    }

    fn allows(&self, name: &str) -> bool {
        let is_name =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        is_name
            && self.hosts.iter().any(|host| match host.strip_prefix('*') {
                Some(domain) => name.ends_with(domain),
                None => name == host,
            })
    }
}

fn is_local(address: IpAddr, interfaces: &[if_addrs::Interface]) -> bool {
    let address = address.to_canonical();
    let is_reserved = match address {
        IpAddr::V4(address) => {
            let [first, second, ..] = address.octets();
            // Carriers and private overlay networks use 100.64.0.0/10.
            let is_shared = first == 100 && second & 0xc0 == 64;
            address.is_private()
                || address.is_link_local()
                || is_shared
                || matches!(first, 0 | 127 | 224..)
        }
        // Only 2000::/3 is for the internet.
        IpAddr::V6(address) => address.segments()[0] & 0xe000 != 0x2000,
    };
    is_reserved
        || interfaces.iter().any(|interface| match (&interface.addr, address) {
            (if_addrs::IfAddr::V4(own), IpAddr::V4(address)) => {
                own.ip & own.netmask == address & own.netmask
            }
            (if_addrs::IfAddr::V6(own), IpAddr::V6(address)) => {
                own.ip & own.netmask == address & own.netmask
            }
            _ => false,
        })
}

fn upstream(host: &Host) -> Option<Url> {
    let address =
        ["HTTPS_PROXY", "https_proxy"].into_iter().find_map(|name| host.variable(name))?;
    let scheme = if address.contains("://") { "" } else { "http://" };
    Url::parse(&format!("{scheme}{address}")).ok()
}

async fn tunnel(upstream: &Url, name: &str) -> io::Result<TcpStream> {
    let port = upstream.port_or_known_default().unwrap_or(80);
    let mut stream =
        TcpStream::connect(format!("{}:{port}", upstream.host_str().unwrap_or_default())).await?;
    let mut request =
        format!("CONNECT {name}:{HTTPS_PORT} HTTP/1.1\r\nHost: {name}:{HTTPS_PORT}\r\n");
    if let Some(password) = upstream.password() {
        let login = format!("{}:{password}", upstream.username());
        let login = Vec::from_iter(percent_encoding::percent_decode_str(&login));
        request += &format!("Proxy-Authorization: Basic {}\r\n", BASE64.encode(&login));
    }
    stream.write_all(format!("{request}\r\n").as_bytes()).await?;
    match read_head(&mut stream).await?.split(|&byte| byte == b' ').nth(1) {
        Some(b"200") => Ok(stream),
        _ => Err(io::Error::other("This computer's own proxy refused the connection.")),
    }
}

/// Reads up to the empty line, and no further.
async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if head.len() == MAX_HEAD_BYTES {
            return Err(io::Error::other("The request's headers are too long."));
        }
        head.push(stream.read_u8().await?);
    }
    Ok(head)
}

fn cannot_start(error: io::Error) -> RunFailure {
    RunFault::NoSandbox
        .because(format!("The proxy for the project's hosts could not start: {error}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_names_and_public_addresses_pass() {
        let policy =
            Policy { hosts: vec!["example.org".into(), "*.example.net".into()], upstream: None };
        for (name, expected) in [
            ("example.org", true),
            ("a.b.example.net", true),
            ("a.example.org", false),
            ("example.net", false),
            ("badexample.net", false),
            ("other.test/.example.net", false),
        ] {
            assert_eq!(policy.allows(name), expected, "{name}");
        }
        for address in [
            "127.0.0.2",
            "0.0.0.0",
            "10.1.2.3",
            "169.254.1.1",
            "100.100.1.1",
            "::1",
            "fd00::1",
            "::ffff:192.168.1.1",
        ] {
            assert!(is_local(address.parse().unwrap(), &[]), "{address}");
        }
        for address in ["203.0.113.5", "2001:db8::1"] {
            assert!(!is_local(address.parse().unwrap(), &[]), "{address}");
        }
    }
}
