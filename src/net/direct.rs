//! The node's own ports. While it hides behind a relay, there are none.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use anyhow::anyhow;
use drawbridge_model::FileTransport;
use drawbridge_model::limits::MAX_ADDRESSES;
use drawbridge_model::network::NetworkConditions;
use socket2::Type;
use tokio::sync::mpsc;

use super::tcp::TcpTransport;
use super::{IncomingConnection, NetworkSetup, QuicEndpoint};

pub struct DirectSockets {
    pub quic: QuicEndpoint,
    /// `None` keeps files on QUIC, in both directions.
    pub tcp: Option<TcpTransport>,
}

impl DirectSockets {
    /// Checks that the ports in the settings are free, without answering on them.
    pub fn check(setup: &NetworkSetup) -> anyhow::Result<()> {
        bind_tcp(setup)?;
        let bind = |port| setup.scope.bind(Type::DGRAM, port);
        bind(setup.settings.port).map(drop).map_err(|error| udp_failure(setup, &error))
    }

    pub fn bind(setup: &NetworkSetup) -> anyhow::Result<Self> {
        Ok(Self { quic: bind_quic(setup)?, tcp: bind_tcp(setup)? })
    }

    /// The addresses that a peer can dial without hole punching.
    pub(super) fn addresses(&self, conditions: &NetworkConditions) -> Vec<SocketAddr> {
        let outside = conditions.fixed.iter().copied().chain(conditions.mapped);
        outside.chain(self.quic.addresses()).take(MAX_ADDRESSES).collect()
    }

    pub(super) async fn forward_incoming(
        &self,
        incoming_connections: mpsc::Sender<IncomingConnection>,
    ) {
        loop {
            let connection = tokio::select! {
                Some(quic) = self.quic.accept() => IncomingConnection::Quic(Box::new(quic)),
                Some(tcp) = async { Some(self.tcp.as_ref()?.accept().await) } => {
                    IncomingConnection::Tcp(tcp)
                }
                else => return,
            };
            incoming_connections.send(connection).await.ok();
        }
    }
}

/// Binds the port in the settings or, if there is none, the usual port for as long as it is free,
/// since peers remember it.
fn bind_quic(setup: &NetworkSetup) -> anyhow::Result<QuicEndpoint> {
    let settings = &setup.settings;
    let bind = |port| QuicEndpoint::bind(setup.scope, port, settings.congestion);
    let bound = match settings.port {
        0 => bind(setup.usual_port).or_else(|_| bind(0)),
        chosen => bind(chosen),
    };
    bound.map_err(|error| udp_failure(setup, &error))
}

fn udp_failure(setup: &NetworkSetup, error: &io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::AddrInUse => anyhow!(
            "UDP port {} is in use by another program. Change network.port in settings.json.",
            setup.settings.port
        ),
        _ => anyhow!("Cannot listen for peers: {error}. Check network.port in settings.json."),
    }
}

fn bind_tcp(
    NetworkSetup { scope, settings, .. }: &NetworkSetup,
) -> anyhow::Result<Option<TcpTransport>> {
    let bound = (settings.bulk == FileTransport::Auto)
        .then(|| TcpTransport::bind(*scope, settings.tcp_port));
    bound.transpose().map_err(|error| {
        anyhow!(
            "Cannot listen on TCP port {} for files: {error}. Change network.tcpPort in \
             settings.json, or set network.bulk to \"quic\".",
            settings.tcp_port
        )
    })
}
