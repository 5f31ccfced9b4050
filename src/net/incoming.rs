use drawbridge_model::Identity;
use drawbridge_model::network::{PipeRoute, Transport};
use tokio::time::timeout;

use super::quic::IncomingQuic;
use super::relayed::RELAYED_HANDSHAKE_TIMEOUT;
use super::tcp::IncomingTcp;
use super::{ConnectedPipe, HandshakePermit, PipeError, respond};

/// An incoming connection that has not been authenticated yet. It holds a handshake slot.
pub enum IncomingConnection {
    Quic(Box<IncomingQuic>),
    Tcp(IncomingTcp),
    Relayed(drawbridge_relay::Stream, HandshakePermit),
}

impl IncomingConnection {
    pub fn permit(&self) -> &HandshakePermit {
        match self {
            Self::Quic(connection) => &connection.permit,
            Self::Tcp(IncomingTcp { permit, .. }) | Self::Relayed(_, permit) => permit,
        }
    }

    pub async fn answer(
        self,
        identity: &Identity,
    ) -> Result<(ConnectedPipe, HandshakePermit), PipeError> {
        match self {
            Self::Quic(connection) => {
                let (connection, link, permit) = connection.answer(identity).await?;
                Ok((ConnectedPipe::over_quic(connection, link), permit))
            }
            Self::Tcp(connection) => {
                let route = super::address::direct_route(connection.remote);
                let (link, permit) = connection.answer(identity).await?;
                Ok((ConnectedPipe::new(link, route, Transport::Tcp), permit))
            }
            Self::Relayed(stream, permit) => {
                let handshake = respond(stream.reader, stream.writer, identity);
                let link = timeout(RELAYED_HANDSHAKE_TIMEOUT, handshake).await??;
                Ok((ConnectedPipe::new(link, PipeRoute::FromRelay, stream.transport), permit))
            }
        }
    }
}
