use drawbridge_model::Identity;
use drawbridge_model::network::{PipeRoute, Transport};
use tokio::time::timeout;

use super::quic::QuicKnock;
use super::relayed::RELAYED_HANDSHAKE_TIME;
use super::tcp::TcpKnock;
use super::{ConnectedPipe, HandshakePermit, PipeError, respond};

/// A computer that has come and has proved nothing yet. It holds one of the places for strangers.
pub enum IncomingConnection {
    Quic(Box<QuicKnock>),
    Tcp(TcpKnock),
    Relayed(drawbridge_relay::Stream, HandshakePermit),
}

impl IncomingConnection {
    pub fn place(&self) -> &HandshakePermit {
        match self {
            Self::Quic(knock) => &knock.place,
            Self::Tcp(TcpKnock { place, .. }) | Self::Relayed(_, place) => place,
        }
    }

    pub async fn answer(
        self,
        identity: &Identity,
    ) -> Result<(ConnectedPipe, HandshakePermit), PipeError> {
        match self {
            Self::Quic(knock) => {
                let (connection, link, place) = knock.answer(identity).await?;
                Ok((ConnectedPipe::over_quic(connection, link), place))
            }
            Self::Tcp(knock) => {
                let way = super::address::direct_way(knock.remote);
                let (link, place) = knock.answer(identity).await?;
                Ok((ConnectedPipe::new(link, way, Transport::Tcp), place))
            }
            Self::Relayed(stream, place) => {
                let handshake = respond(stream.reader, stream.writer, identity);
                let link = timeout(RELAYED_HANDSHAKE_TIME, handshake).await??;
                Ok((ConnectedPipe::new(link, PipeRoute::FromRelay, stream.transport), place))
            }
        }
    }
}
