use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use drawbridge_files::encoding::RecordKind;
use drawbridge_model::wire::{Admission, Hello, Intent, Presence};
use drawbridge_model::{Bytes, Congestion, Digest, Identity, Invite};
use drawbridge_net::{
    Authenticated, Content, NetworkScope, Pipe, PipeError, PipeReader, PipeWriter, QuicConnection,
    QuicEndpoint,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::Mutex;

use super::{Computer, PATIENCE};

/// A computer that speaks the wire protocol and sends whatever a test tells it to.
pub struct ScriptedPeer {
    endpoint: QuicEndpoint,
    runtime: Runtime,
    pub identity: Identity,
    pub invite: Invite,
}

/// One pipe of a [`ScriptedPeer`].
pub struct Line<'a> {
    runtime: &'a Runtime,
    reader: PipeReader,
    /// Shared with the task that sends heartbeats. It is `None` once the pipe has been ended.
    writer: Arc<Mutex<Option<PipeWriter>>>,
    handshake: Digest,
    connection: QuicConnection,
}

impl ScriptedPeer {
    pub fn holding(code: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let endpoint = runtime
            .block_on(async { QuicEndpoint::bind(NetworkScope::Loopback, 0, Congestion::Bbr) });
        let identity = Identity::from_seed(&Bytes::random());
        Self { endpoint: endpoint.unwrap(), runtime, identity, invite: Invite::find(code).unwrap() }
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
        let dial = self.endpoint.dial(&self.identity, self.invite.key, &self.invite.addresses);
        let (connection, link) = self.runtime.block_on(dial).unwrap();
        Line::new(&self.runtime, link, connection)
    }

    pub fn greet(&self, intent: impl FnOnce(&Digest) -> Intent) -> (Line<'_>, Admission) {
        let mut line = self.connect();
        let intent = intent(&line.handshake);
        line.send(&Hello { presence: Presence::bare(Bytes::random()), intent });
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

    /// Waits for the node to come for files, and says from which byte, or `None` for the names.
    pub fn serve(&self) -> (Line<'_>, Option<u64>) {
        let (line, hello) = self.serve_with_hello();
        (line, hello["intent"]["from"].as_u64())
    }

    /// The same, with the node's hello as it was sent.
    pub fn serve_with_hello(&self) -> (Line<'_>, Value) {
        let accept = async { self.endpoint.accept().await?.answer(&self.identity).await.ok() };
        let timed = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, accept).await });
        let Some((connection, link, _)) = timed.expect("the node did not come") else {
            return self.serve_with_hello();
        };
        let mut line = Line::new(&self.runtime, link, connection);
        match line.receive() {
            Ok(hello) if hello["intent"]["kind"] == "fetch" => {
                line.send(&Admission::Serving);
                (line, hello)
            }
            _ => self.serve_with_hello(),
        }
    }
}

impl<'a> Line<'a> {
    fn new(runtime: &'a Runtime, link: Authenticated, connection: QuicConnection) -> Self {
        let Pipe { reader, writer } = link.pipe;
        let writer = Arc::new(Mutex::new(Some(writer)));
        Self { runtime, reader, writer, handshake: link.handshake, connection }
    }

    /// What shows, on this pipe, that the dialer holds the invite.
    #[cfg(target_os = "linux")]
    pub fn proof_of(&self, invite: &Invite) -> Digest {
        invite.secret.proof(&self.handshake)
    }

    /// A pipe that was closed shows in the next `receive`.
    pub fn send(&mut self, frame: &impl serde::Serialize) {
        let mut writer = self.writer.blocking_lock();
        self.runtime.block_on(writer.as_mut().unwrap().send_any_frame(frame)).ok();
    }

    /// Skips heartbeats. After a welcome, it keeps the link alive with its own.
    pub fn receive(&mut self) -> Result<Value, PipeError> {
        let started = Instant::now();
        loop {
            let frame = self.receive_any()?;
            if frame["kind"] == "welcome" {
                self.runtime.spawn(send_heartbeats(Arc::downgrade(&self.writer)));
            }
            if frame["type"] != "beat" && frame["type"] != "ping" {
                return Ok(frame);
            }
            assert!(started.elapsed() < PATIENCE, "the node sent nothing but heartbeats");
        }
    }

    pub fn receive_any(&mut self) -> Result<Value, PipeError> {
        let receive = self.reader.receive(1 << 20);
        let timed = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, receive).await });
        timed.expect("the node neither answered nor closed the pipe")
    }

    /// Says whether the pipe is still open.
    pub fn send_content(&mut self, content: &[u8]) -> bool {
        self.send_record(RecordKind::Plain, content)
    }

    pub fn send_record(&mut self, kind: RecordKind, content: &[u8]) -> bool {
        let mut writer = self.writer.blocking_lock();
        self.runtime.block_on(writer.as_mut().unwrap().send_any_content(kind, content)).is_ok()
    }

    pub fn receive_content(&mut self) -> Result<Vec<u8>, PipeError> {
        let mut content = Content::default();
        self.runtime.block_on(self.reader.receive_content(&mut content))?;
        Ok(content.bytes().to_vec())
    }

    /// Sends the end marker, and waits for the node to hang up.
    pub fn end(self) {
        self.runtime.block_on(async {
            self.writer.lock().await.take().unwrap().end().await.ok();
            tokio::time::timeout(PATIENCE, self.connection.closed()).await.unwrap();
        });
    }

    /// The next message of this kind from the node. All are acknowledged.
    pub fn await_message(&mut self, kind: &str) -> Value {
        loop {
            let mut frame = self.receive().unwrap();
            if frame["type"] == "message" {
                let receipt = json!({ "kind": "stored" });
                self.send(&json!({ "type": "ack", "number": frame["number"], "receipt": receipt }));
                if frame["message"]["kind"] == kind {
                    return frame["message"].take();
                }
            }
        }
    }

    pub fn tell(&mut self, message: Value) {
        self.send(&json!({ "type": "message", "number": 1, "message": message }));
    }

    /// Sends a message, and returns its receipt.
    pub fn exchange(&mut self, message: Value) -> Value {
        self.tell(message);
        self.receive().unwrap()["receipt"].take()
    }
}

async fn send_heartbeats(writer: Weak<Mutex<Option<PipeWriter>>>) -> Option<()> {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let writer = writer.upgrade()?;
        writer.lock().await.as_mut()?.send_any_frame(&json!({ "type": "beat" })).await.ok()?;
    }
}
