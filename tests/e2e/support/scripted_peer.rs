use drawbridge::model::wire::{Admission, Hello, Intent};
use drawbridge::model::{Bytes, Congestion, Digest, Identity, Invite};
use drawbridge::net::{Authenticated, Carrier, Connection, PipeError, Scope};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{Computer, PATIENCE};

/// A computer that speaks the wire protocol and sends whatever a test tells it to.
pub struct ScriptedPeer {
    carrier: Carrier,
    runtime: Runtime,
    identity: Identity,
    pub invite: Invite,
}

/// One pipe of a [`ScriptedPeer`].
pub struct Line<'a> {
    runtime: &'a Runtime,
    link: Authenticated,
    _connection: Connection,
}

impl ScriptedPeer {
    pub fn holding(code: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let carrier =
            runtime.block_on(async { Carrier::bind(Scope::Loopback, 0, Congestion::Bbr) });
        let identity = Identity::from_seed(&Bytes::random());
        Self { carrier: carrier.unwrap(), runtime, identity, invite: Invite::find(code).unwrap() }
    }

    /// Paired as "mallory".
    pub fn paired_with(computer: &mut Computer, trusted: bool) -> Self {
        let peer = Self::holding(&computer.invite());
        assert_eq!(peer.join().1, Admission::Waiting);
        computer.page.pair("pair", trusted);
        peer
    }

    /// Stops after the keys are proved, before the hello.
    pub fn connect(&self) -> Line<'_> {
        let dial = self.carrier.dial(&self.identity, self.invite.key, &self.invite.addresses);
        let (_connection, link) = self.runtime.block_on(dial).unwrap();
        Line { runtime: &self.runtime, link, _connection }
    }

    pub fn greet(&self, intent: impl FnOnce(&Digest) -> Intent) -> (Line<'_>, Admission) {
        let mut line = self.connect();
        let intent = intent(&line.link.handshake);
        line.send(&Hello { boot: Bytes::random(), addresses: Vec::new(), intent });
        let admission = serde_json::from_value(line.receive().unwrap()).unwrap();
        (line, admission)
    }

    pub fn join(&self) -> (Line<'_>, Admission) {
        let name = "mallory".parse().unwrap();
        self.greet(|handshake| Intent::Join { proof: self.invite.secret.proof(handshake), name })
    }

    pub fn link(&self) -> Line<'_> {
        let (line, admission) = self.greet(|_| Intent::Link);
        assert!(matches!(admission, Admission::Welcome { .. }), "{admission:?}");
        line
    }
}

impl Line<'_> {
    /// A pipe that was closed shows in the next `receive`.
    pub fn send(&mut self, frame: &impl serde::Serialize) {
        self.runtime.block_on(self.link.pipe.writer.send(frame)).ok();
    }

    pub fn receive(&mut self) -> Result<Value, PipeError> {
        let receive = self.link.pipe.reader.receive(1 << 20);
        let timed = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, receive).await });
        timed.expect("the node neither answered nor closed the pipe")
    }

    /// Sends a message, and returns its receipt.
    pub fn exchange(&mut self, message: Value) -> Value {
        self.send(&serde_json::json!({ "type": "message", "number": 1, "message": message }));
        self.receive().unwrap()["receipt"].take()
    }
}
