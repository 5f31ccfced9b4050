//! Dials and listens through relays.

mod connector;
mod listener;
mod proxy;
mod stream;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use connector::Connector;
pub use listener::Listener;
#[cfg(test)]
pub(crate) use listener::MAX_PENDING;
pub use proxy::Proxy;
pub use stream::Stream;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::key::Proof;
use crate::limits::{DIAL_TIMEOUT, IDLE_TIMEOUT};
use crate::link::Link;
use crate::wire::{self, Dial, Message};
use crate::{Address, Error, Key, MailboxWatch, Signer, Ticket, Transport};

/// Extra time for a dial through two relays, since the first may need all of `DIAL_TIMEOUT` to
/// reach the second.
const FIRST_HOP_TIME: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Options {
    /// Whether an address may be dialed. Every resolved address is checked before any packet goes
    /// to it.
    pub may_dial: Arc<dyn Fn(SocketAddr) -> bool + Send + Sync>,
    /// Whether other computers may be contacted. If not, no name is looked up (`localhost` is
    /// 127.0.0.1), and only loopback is used.
    pub beyond_loopback: bool,
    /// Whether QUIC uses BBR congestion control instead of Cubic.
    pub bbr: bool,
    /// The proxy to use if the relay does not answer directly.
    pub proxy: Option<Proxy>,
}

/// A relay client. It keeps a socket open only while it has a connection.
#[derive(Clone)]
pub struct Client {
    pub(crate) connector: Arc<Connector>,
    signer: Arc<dyn Signer>,
    pub(crate) idle_timeout: Duration,
}

impl Client {
    pub fn new(options: Options, signer: Arc<dyn Signer>) -> Self {
        Self { connector: Arc::new(Connector::new(options)), signer, idle_timeout: IDLE_TIMEOUT }
    }

    /// Opens a pipe to `listener` at `relay`, within `DIAL_TIMEOUT`. The transport `prefer` gets a
    /// head start.
    ///
    /// If `through` is given, this computer contacts only that relay, which must admit it and which
    /// dials `relay` on its behalf. That may take `FIRST_HOP_TIME` longer.
    pub async fn dial(
        &self,
        relay: &Address,
        through: Option<&Address>,
        listener: Key,
        ticket: Ticket,
        prefer: Transport,
    ) -> Result<Stream, Error> {
        let deadline = Instant::now() + DIAL_TIMEOUT;
        let dial = Dial { listener, ticket };
        let first = through.unwrap_or(relay);
        let (mut link, _) = self.connector.reach(first, prefer, deadline).await?;
        if first.key() == relay.key() {
            let answer = timeout_at(deadline, send_request(&mut link, &Message::Dial(dial))).await;
            answer.unwrap_or(Err(Error::NotThere))?;
        } else {
            let request = Message::Onward(self.prove(first, &link)?, dial, relay.clone());
            let answer =
                timeout_at(deadline + FIRST_HOP_TIME, send_request(&mut link, &request)).await;
            answer.unwrap_or(Err(Error::OnwardUnreachable))?;
        }
        Ok(Stream::new(link))
    }

    /// Keeps a session at `relay`, so that anyone with one of `tickets` can dial this computer.
    pub fn listen(&self, relay: Address, tickets: watch::Receiver<Vec<Ticket>>) -> Listener {
        Listener::start(self.clone(), relay, tickets, None)
    }

    /// Like [`Self::listen`], and also keeps mailboxes there if the relay offers them.
    pub fn listen_with_mail(
        &self,
        relay: Address,
        tickets: watch::Receiver<Vec<Ticket>>,
        mail: MailboxWatch,
    ) -> Listener {
        Listener::start(self.clone(), relay, tickets, Some(mail))
    }

    /// Proves to the relay that this connection belongs to this computer's key.
    pub(crate) fn prove(&self, relay: &Address, link: &Link) -> Result<Proof, Error> {
        Ok(Proof::new(
            &*self.signer,
            relay.key(),
            &link.channel_binding().ok_or(Error::Unreachable)?,
        ))
    }
}

/// Sends a request, and waits for as long as the relay takes to grant or refuse it.
pub(crate) async fn send_request(link: &mut Link, request: &Message) -> Result<(), Error> {
    wire::send(link, request).await.map_err(|_| Error::Unreachable)?;
    match wire::receive(link, wire::MAX_MESSAGE_BYTES).await {
        Ok(Message::Ready) => Ok(()),
        Ok(Message::Refused(reason)) => Err(reason),
        _ => Err(Error::Unreachable),
    }
}
