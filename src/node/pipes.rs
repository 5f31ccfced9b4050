//! One task for each pipe: it moves frames between the socket and the exchange, and decides nothing.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Node;
use super::engine::{Dials, Orders};
use super::serve::Fetch;
use crate::exchange::{Dial, Effect, Greeting, PipeId};
use crate::model::limits::{MAX_FRAME_BYTES, MAX_GREETING_BYTES, MAX_IN_FLIGHT};
use crate::model::wire::{Admission, Hello, Intent};
use crate::net::{
    Authenticated, CarrierKind, Connection, ControlWriter, Knock, Pipe, Place, TcpKnock,
};

type Effects = UnboundedReceiver<Effect>;

pub const GREETING_TIME: Duration = Duration::from_secs(10);
/// How long a pipe may take over its last frames before it is cut.
const CLOSING_TIME: Duration = Duration::from_secs(2);

impl Node {
    pub(super) async fn run_pipes(self, mut dials: Dials) {
        loop {
            tokio::select! {
                dial = dials.recv() => {
                    let Some((orders, dial)) = dial else { return };
                    tokio::spawn(self.clone().call(orders, dial));
                }
                Some(knock) = self.0.carriers.quic.accept() => {
                    let node = self.clone();
                    tokio::spawn(async move { node.answer(knock).await.map_err(note_end) });
                }
                Some(knock) = self.0.carriers.accept_tcp() => {
                    let node = self.clone();
                    tokio::spawn(async move { node.answer_tcp(knock).await.map_err(note_end) });
                }
            }
        }
    }

    async fn call(self, Orders { pipe, mut effects, closing }: Orders, dial: Dial) {
        let work = async {
            let (connection, link) = tokio::select! {
                welcomed = self.seek_admission(pipe, dial) => welcomed?,
                () = closing.cancelled() => return Ok(()),
            };
            self.serve(pipe, connection, link, &mut effects).await
        };
        self.supervise(pipe, &closing, work).await;
    }

    async fn seek_admission(&self, id: PipeId, dial: Dial) -> Result<(Connection, Authenticated)> {
        let (carrier, tcp_port) = (&self.0.carriers.quic, self.0.carriers.tcp_port());
        let (connection, mut link) =
            carrier.dial(&self.0.identity, dial.key, &dial.addresses).await?;
        let intent = match dial.join {
            Some((secret, name)) => Intent::Join { proof: secret.proof(&link.handshake), name },
            None => Intent::Link,
        };
        let hello = Hello { boot: self.0.boot, addresses: carrier.addresses(), tcp_port, intent };
        let Pipe { reader, writer } = &mut link.pipe;
        let greet = async {
            writer.send(&hello).await?;
            reader.receive(MAX_GREETING_BYTES).await
        };
        let mut admission: Admission = timeout(GREETING_TIME, greet).await??;
        let remote = connection.remote();
        if admission == Admission::Waiting {
            self.run(move |exchange| exchange.handle_admission(id, remote, admission)).await?;
            admission = reader.receive(MAX_GREETING_BYTES).await?;
        }
        let welcome = matches!(admission, Admission::Welcome { .. });
        self.run(move |exchange| exchange.handle_admission(id, remote, admission)).await?;
        if !welcome {
            bail!("the other side did not admit this computer");
        }
        Ok((connection, link))
    }

    async fn answer(&self, knock: Knock) -> Result<()> {
        let (connection, mut link, place) = knock.answer(&self.0.identity).await?;
        let hello = timeout(GREETING_TIME, link.pipe.reader.receive(MAX_GREETING_BYTES)).await??;
        let Hello { boot, addresses, tcp_port, intent } = hello;
        if let Intent::Fetch { id, from } = intent {
            let fetch = Fetch { id, from, carrier: CarrierKind::Quic };
            return self.serve_files(link, fetch, place).await;
        }
        let (key, remote) = (link.key, connection.remote());
        let greeting = Greeting { key, remote, boot, addresses, tcp_port };
        let Orders { pipe, mut effects, closing } =
            self.on_engine(|engine| engine.add_pipe(PipeId::random())).await?;
        let handshake = link.handshake;
        let work = async {
            self.run(move |exchange| exchange.handle_hello(pipe, greeting, intent, &handshake))
                .await?;
            if self.admit(&connection, &mut link.pipe, &mut effects, place).await? {
                return self.serve(pipe, connection, link, &mut effects).await;
            }
            link.pipe.writer.end().await?;
            connection.linger().await;
            Ok(())
        };
        self.supervise(pipe, &closing, work).await;
        Ok(())
    }

    /// TCP carries nothing but files.
    async fn answer_tcp(&self, knock: TcpKnock) -> Result<()> {
        let (mut link, place) = knock.answer(&self.0.identity).await?;
        let hello = timeout(GREETING_TIME, link.pipe.reader.receive(MAX_GREETING_BYTES)).await??;
        let Hello { intent: Intent::Fetch { id, from }, .. } = hello else {
            bail!("a computer came over TCP for something other than files");
        };
        self.serve_files(link, Fetch { id, from, carrier: CarrierKind::Tcp }, place).await
    }

    /// Passes on the exchange's word, and says whether the last word was a welcome.
    async fn admit(
        &self,
        connection: &Connection,
        pipe: &mut Pipe,
        effects: &mut Effects,
        _stranger_place: Place,
    ) -> Result<bool> {
        loop {
            let effect = tokio::select! {
                effect = effects.recv() => effect,
                () = connection.closed() => bail!("the other side hung up"),
            };
            match effect {
                Some(Effect::Tell(_, admission)) => pipe.writer.send(&admission).await?,
                Some(Effect::Welcome(_)) => {
                    let (boot, carriers) = (self.0.boot, &self.0.carriers);
                    let (addresses, tcp_port) = (carriers.quic.addresses(), carriers.tcp_port());
                    pipe.writer.send(&Admission::Welcome { boot, addresses, tcp_port }).await?;
                    return Ok(true);
                }
                _ => return Ok(false),
            }
        }
    }

    /// Reads and writes side by side, or two nodes that both write at length would wait forever.
    async fn serve(
        &self,
        id: PipeId,
        connection: Connection,
        Authenticated { pipe: Pipe { mut reader, writer }, key, .. }: Authenticated,
        effects: &mut Effects,
    ) -> Result<()> {
        connection.widen();
        let (acks, mut to_acknowledge) = mpsc::channel(2 * MAX_IN_FLIGHT);
        let reading = async {
            loop {
                let frame = reader.receive(MAX_FRAME_BYTES).await?;
                if let Some(ack) =
                    self.run(move |exchange| exchange.handle_frame(id, frame)).await?
                {
                    acks.send(ack).await?;
                }
            }
        };
        let writing = async {
            let mut writer = ControlWriter::new(writer, key);
            let unpaired = loop {
                tokio::select! {
                    biased;
                    Some((number, receipt)) = to_acknowledge.recv() => {
                        writer.acknowledge(number, receipt).await?;
                    }
                    effect = effects.recv() => match effect {
                        Some(Effect::Send(_, number, cleared)) => writer.send(number, cleared).await?,
                        Some(Effect::Close { unpaired, .. }) => break unpaired,
                        _ => break false,
                    }
                }
            };
            writer.end(unpaired).await?;
            connection.linger().await;
            Ok(())
        };
        tokio::select! {
            ended = reading => ended,
            ended = writing => ended,
        }
    }

    /// However the pipe ends, the exchange hears of it and the node goes on.
    async fn supervise(
        &self,
        pipe: PipeId,
        closing: &CancellationToken,
        work: impl Future<Output = Result<()>>,
    ) {
        let overdue = async {
            closing.cancelled().await;
            sleep(CLOSING_TIME).await;
        };
        tokio::select! {
            ended = work => ended.unwrap_or_else(note_end),
            () = overdue => {}
        }
        self.on_engine(move |engine| engine.remove_pipe(pipe)).await.ok();
    }
}

/// Quoted, because QUIC lets a peer give a reason for closing in words of its own.
fn note_end(cause: anyhow::Error) {
    tracing::debug!("A pipe ended: {:?}", cause.to_string());
}
