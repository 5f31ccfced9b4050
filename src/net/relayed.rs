//! This computer as a relay's client.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use drawbridge_model::{Congestion, Identity, RendezvousSide};
use drawbridge_relay::{Client, Key, Listener, Options, Signer, Ticket};
use tokio::sync::{Notify, mpsc};

use super::board::Board;
use super::strangers::Strangers;
use super::{IncomingConnection, NetworkScope, NetworkSetup};

/// Two legs, and perhaps two relays, take longer than one direct path.
pub const RELAYED_HANDSHAKE_TIME: Duration = Duration::from_secs(10);

pub fn client(setup: &NetworkSetup, identity: Arc<Identity>) -> Client {
    let scope = setup.scope;
    let options = Options {
        may_dial: Arc::new(move |address| scope.may_dial(address)),
        beyond_loopback: scope == NetworkScope::Network,
        bbr: setup.settings.congestion == Congestion::Bbr,
    };
    Client::new(options, Arc::new(RelaySigner(identity)))
}

/// What the other end of a bond shows at a relay to reach this end.
pub fn ticket(listener: &RendezvousSide) -> Ticket {
    Ticket(listener.derive("relay ticket", &[]).0)
}

pub async fn listen(
    mut listener: Listener,
    knocks: mpsc::Sender<IncomingConnection>,
    board: Board,
    doubt: Arc<Notify>,
) {
    let (mut state, mut strangers) = (listener.state(), Strangers::default());
    state.mark_changed();
    loop {
        tokio::select! {
            Ok(()) = state.changed() => board.update(|it| it.relay = Some(*state.borrow_and_update())),
            () = doubt.notified() => listener.reconnect(),
            (stream, Ticket(ticket)) = listener.accept() => {
                // A dialler's address is unknown, so its ticket stands for it.
                let caller = Ipv4Addr::new(ticket[0], ticket[1], ticket[2], ticket[3]);
                if let Some(place) = strangers.seat(caller.into(), true) {
                    knocks.send(IncomingConnection::Relayed(stream, place)).await.ok();
                }
            }
        }
    }
}

/// A relay's statements have a prefix of their own, so none can pass for a handshake's.
struct RelaySigner(Arc<Identity>);

impl Signer for RelaySigner {
    fn key(&self) -> Key {
        Key(self.0.public_key().0.0)
    }

    fn sign(&self, statement: &[u8]) -> [u8; 64] {
        self.0.sign(statement).0
    }
}
