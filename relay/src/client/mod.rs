//! Dials and listens through relays.

mod connector;
mod listener;
mod stream;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use connector::Connector;
pub use listener::Listener;
#[cfg(test)]
pub(crate) use listener::MAX_PENDING;
pub use stream::Stream;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::key::Proof;
use crate::limits::{DIAL_TIME, SILENCE};
use crate::link::Link;
use crate::wire::{self, Dial, Message};
use crate::{Address, Error, Key, Signer, Ticket, Transport};

/// Added to `DIAL_TIME`, all of which the first relay may need to reach the second.
const FIRST_HOP_TIME: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Options {
    /// Applied to every resolved address before any packet goes to it.
    pub may_dial: Arc<dyn Fn(SocketAddr) -> bool + Send + Sync>,
    /// When false, no name is looked up (`localhost` is 127.0.0.1), and only loopback is used.
    pub beyond_loopback: bool,
    /// BBR rather than Cubic, for QUIC.
    pub bbr: bool,
}

/// Holds a socket only while it has a connection.
#[derive(Clone)]
pub struct Client {
    connector: Arc<Connector>,
    signer: Arc<dyn Signer>,
    pub(crate) silence: Duration,
}

impl Client {
    pub fn new(options: Options, signer: Arc<dyn Signer>) -> Self {
        Self { connector: Arc::new(Connector::new(options)), signer, silence: SILENCE }
    }

    /// A pipe to `listener` at `relay`, within 5 seconds. `prefer` gets a head start.
    ///
    /// With `through`, this computer contacts that relay alone, which must admit it and dials
    /// `relay` for it. That may take 7 seconds.
    pub async fn dial(
        &self,
        relay: &Address,
        through: Option<&Address>,
        listener: Key,
        ticket: Ticket,
        prefer: Transport,
    ) -> Result<Stream, Error> {
        let deadline = Instant::now() + DIAL_TIME;
        let dial = Dial { listener, ticket };
        let first = through.unwrap_or(relay);
        let (mut link, _) = self.connect(first, prefer, deadline).await?;
        if first.key() == relay.key() {
            let answer = timeout_at(deadline, ask(&mut link, &Message::Dial(dial))).await;
            answer.unwrap_or(Err(Error::NotThere))?;
        } else {
            let request = Message::Onward(self.prove(first, &link)?, dial, relay.clone());
            let answer = timeout_at(deadline + FIRST_HOP_TIME, ask(&mut link, &request)).await;
            answer.unwrap_or(Err(Error::OnwardUnreachable))?;
        }
        Ok(Stream::new(link))
    }

    /// Listens at `relay` for holders of `tickets` until dropped, and reconnects by itself.
    pub fn listen(&self, relay: Address, tickets: watch::Receiver<Vec<Ticket>>) -> Listener {
        Listener::start(self.clone(), relay, tickets)
    }

    pub(crate) async fn connect(
        &self,
        relay: &Address,
        prefer: Transport,
        deadline: Instant,
    ) -> Result<(Link, SocketAddr), Error> {
        let addresses = self.connector.resolve(relay, deadline).await;
        self.connector.connect(relay.key(), &addresses, prefer, deadline).await
    }

    pub(crate) fn prove(&self, relay: &Address, link: &Link) -> Result<Proof, Error> {
        Ok(Proof::new(&*self.signer, relay.key(), &link.binding().ok_or(Error::Unreachable)?))
    }
}

/// Sends a request, and waits for as long as the relay takes to grant or refuse it.
pub(crate) async fn ask(link: &mut Link, request: &Message) -> Result<(), Error> {
    wire::send(link, request).await.map_err(|_| Error::Unreachable)?;
    match wire::receive(link, wire::SHORT).await {
        Ok(Message::Ready) => Ok(()),
        Ok(Message::Refused(reason)) => Err(reason),
        _ => Err(Error::Unreachable),
    }
}
