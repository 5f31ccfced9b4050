//! This computer as a relay's client.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use drawbridge_model::{Bytes, Congestion, Identity, PublicKey, RendezvousSide};
use drawbridge_relay::{
    Client, Key, Listener, MailboxPair, MailboxWatch, Options, Proxy, Signer, Ticket,
};
use tokio::sync::{Notify, mpsc, watch};

use super::handshake_slots::HandshakeSlots;
use super::shared_conditions::SharedConditions;
use super::{IncomingConnection, NetworkScope, NetworkSetup};

/// Longer than a direct handshake's timeout, because the path goes through one relay or two.
pub const RELAYED_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub fn client(setup: &NetworkSetup, identity: Arc<Identity>) -> Client {
    let scope = setup.scope;
    let options = Options {
        may_dial: Arc::new(move |address| scope.may_dial(address)),
        beyond_loopback: scope == NetworkScope::Network,
        bbr: setup.settings.congestion == Congestion::Bbr,
        proxy: (scope == NetworkScope::Network).then(Proxy::from_environment).flatten(),
    };
    Client::new(options, Arc::new(RelaySigner(identity)))
}

/// The ticket that the other side of a rendezvous presents at a relay to reach this side.
pub fn ticket(listener: &RendezvousSide) -> Ticket {
    Ticket(listener.derive("relay ticket", &[]).0)
}

/// The relay's announcements of mail reach the exchange as part of the conditions.
pub fn watch_mail(
    mailboxes: watch::Receiver<Vec<MailboxPair>>,
    shared_conditions: SharedConditions,
) -> MailboxWatch {
    let on_mail = move |peer: Key| {
        shared_conditions.update(|conditions| {
            *conditions.mail_announcements.entry(PublicKey(Bytes(peer.0))).or_default() += 1;
        });
    };
    MailboxWatch { mailboxes, on_mail: Arc::new(on_mail) }
}

/// Forwards the pipes that arrive through the relay, and reports the session's state. Never
/// returns.
pub async fn listen(
    mut listener: Listener,
    incoming_connections: mpsc::Sender<IncomingConnection>,
    shared_conditions: SharedConditions,
    reconnect_relay: Arc<Notify>,
) {
    let mut state = listener.state();
    let mut handshake_slots = HandshakeSlots::default();
    state.mark_changed();
    loop {
        tokio::select! {
            Ok(()) = state.changed() => shared_conditions.update(|conditions| conditions.relay = Some(*state.borrow_and_update())),
            () = reconnect_relay.notified() => listener.reconnect(),
            (stream, Ticket(ticket)) = listener.accept() => {
                // The dialer's address is unknown, so its ticket is used in its place for the
                // per-address limit.
                let caller = Ipv4Addr::new(ticket[0], ticket[1], ticket[2], ticket[3]);
                if let Some(permit) = handshake_slots.acquire(caller.into(), true) {
                    incoming_connections.send(IncomingConnection::Relayed(stream, permit)).await.ok();
                }
            }
        }
    }
}

/// Signs for the relay client with this computer's identity key. What is signed for a relay has a
/// prefix of its own, so the signature cannot be used in a pipe's handshake.
struct RelaySigner(Arc<Identity>);

impl Signer for RelaySigner {
    fn key(&self) -> Key {
        Key(self.0.public_key().0.0)
    }

    fn sign(&self, statement: &[u8]) -> [u8; 64] {
        self.0.sign(statement).0
    }
}
