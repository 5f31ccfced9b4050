//! One task for each pipe: it sees the pipe through its greeting, and decides nothing.

use std::time::Duration;

use anyhow::{Result, bail};
use drawbridge_exchange::{Dial, Effect, Greeting, PipeId};
use drawbridge_model::limits::MAX_GREETING_BYTES;
use drawbridge_model::network::{PathKind, Transport};
use drawbridge_model::wire::{Admission, Frame, Hello, Intent};
use drawbridge_net::{
    ConnectedPipe, ControlWriter, HandshakePermit, IncomingConnection, Pipe, PipeError,
};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Node;
use super::engine::{Dials, Orders};
use super::serve::Fetch;

pub type Effects = UnboundedReceiver<Effect>;

pub const GREETING_TIME: Duration = Duration::from_secs(10);
/// How long a pipe may take over its last frames before it is cut.
const CLOSING_TIME: Duration = Duration::from_secs(2);

impl Node {
    pub(super) async fn run_pipes(
        self,
        mut dials: Dials,
        mut knocks: mpsc::Receiver<IncomingConnection>,
    ) {
        loop {
            tokio::select! {
                dial = dials.recv() => {
                    let Some((orders, dial)) = dial else { return };
                    tokio::spawn(self.clone().call(orders, dial));
                }
                Some(knock) = knocks.recv() => {
                    let node = self.clone();
                    tokio::spawn(async move { node.answer(knock).await.map_err(note_end) });
                }
            }
        }
    }

    async fn call(self, Orders { pipe, mut effects, closing }: Orders, dial: Dial) {
        let work = async {
            let greeted = closing.run_until_cancelled(self.say_hello(pipe, dial)).await;
            let Some((mut reached, mut admission)) = greeted.transpose()? else { return Ok(()) };
            let way = reached.way.clone();
            let round_trip = reached.link.round_trip;
            let report = |admission| {
                let way = way.clone();
                self.run(move |exchange| {
                    exchange.handle_admission(pipe, way, round_trip, admission)
                })
            };
            if admission == Admission::Waiting {
                report(admission).await?;
                let decision = reached.link.pipe.reader.receive(MAX_GREETING_BYTES);
                match closing.run_until_cancelled(decision).await {
                    Some(decision) => admission = decision?,
                    None => return leave_waiting(reached, &mut effects).await,
                }
            }
            report(admission.clone()).await?;
            match admission {
                Admission::Welcome(_) => self.serve_link(pipe, reached, &mut effects).await,
                _ => bail!("the other side did not admit this computer"),
            }
        };
        self.supervise(pipe, &closing, work).await;
    }

    /// Also gives the first answer.
    async fn say_hello(&self, id: PipeId, dial: Dial) -> Result<(ConnectedPipe, Admission)> {
        let mut reached = self.0.network.reach(&dial.target).await?;
        let path = reached.way.path();
        if !self.run(move |exchange| Ok(exchange.still_wants(id, path))).await? {
            bail!("a link came about meanwhile");
        }
        let intent = match dial.join {
            Some((secret, name)) => {
                Intent::Join { proof: secret.proof(&reached.link.handshake), name }
            }
            None => Intent::Link,
        };
        let hello = Hello { presence: self.0.network.presence(self.0.boot), intent };
        let admission = greet(&mut reached.link.pipe, &hello).await?;
        Ok((reached, admission))
    }

    async fn answer(&self, knock: IncomingConnection) -> Result<()> {
        let era = self.0.network.relay_epoch();
        // It was already waiting when the person chose to hide.
        if era.hides() && !matches!(knock, IncomingConnection::Relayed(..)) {
            return Ok(());
        }
        let ousted = knock.permit().eviction();
        let greeting = async {
            let (mut reached, place) = knock.answer(&self.0.identity).await?;
            anyhow::Ok((hear_hello(&mut reached).await?, reached, place))
        };
        let greeted = era.clone().unless_over(ousted.run_until_cancelled(greeting)).await;
        let Some(greeted) = greeted.flatten() else { return Ok(()) };
        let (Hello { presence, intent }, mut reached, place) = greeted?;
        match (&intent, reached.way.path() == PathKind::Relay, reached.carrier) {
            (&Intent::Fetch { id, from }, ..) => {
                return self.serve_files(reached, Fetch { id, from }, era, place).await;
            }
            (Intent::CallBack, true, _) => {
                self.0.waiters.hand_over(reached.link.key, reached);
                return Ok(());
            }
            (_, false, Transport::Tcp) => {
                bail!("a computer came over TCP for something other than files")
            }
            _ => {}
        }
        let handshake = reached.link.handshake;
        let (key, round_trip) = (reached.link.key, reached.link.round_trip);
        let greeting = Greeting { key, route: reached.way.clone(), round_trip, presence };
        let Orders { pipe, mut effects, closing } =
            self.on_engine(|engine| engine.add_pipe(PipeId::random())).await?;
        let work = async {
            self.run(move |exchange| exchange.handle_hello(pipe, greeting, intent, &handshake))
                .await?;
            if self.admit(pipe, &mut reached.link.pipe, &mut effects, place).await? {
                return self.serve_link(pipe, reached, &mut effects).await;
            }
            reached.link.pipe.writer.end().await?;
            if let Some(connection) = reached.quic {
                connection.linger().await;
            }
            Ok(())
        };
        self.supervise(pipe, &closing, work).await;
        Ok(())
    }

    /// Passes on the exchange's word, and says whether the last word was a welcome.
    async fn admit(
        &self,
        id: PipeId,
        pipe: &mut Pipe,
        effects: &mut Effects,
        _place: HandshakePermit,
    ) -> Result<bool> {
        loop {
            let effect = tokio::select! {
                biased;
                effect = effects.recv() => effect,
                // A dialler that stays says nothing until it is welcome, so no frame is cut in two.
                frame = pipe.reader.receive::<Frame>(MAX_GREETING_BYTES) => {
                    if let Ok(Frame::Unpaired) = frame {
                        self.run(move |exchange| exchange.handle_withdrawn_join(id)).await?;
                    }
                    bail!("the other side hung up")
                }
            };
            match effect {
                Some(Effect::Tell(_, admission)) => pipe.writer.send_admission(&admission).await?,
                Some(Effect::Welcome(_)) => {
                    let presence = self.0.network.presence(self.0.boot);
                    pipe.writer.send_admission(&Admission::Welcome(presence)).await?;
                    return Ok(true);
                }
                _ => return Ok(false),
            }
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

/// A joiner that has cancelled says so, or the inviter would take it for a lost connection.
async fn leave_waiting(
    ConnectedPipe { link, quic, .. }: ConnectedPipe,
    effects: &mut Effects,
) -> Result<()> {
    let Ok(Effect::Close { unpaired: true, .. }) = effects.try_recv() else { return Ok(()) };
    let Pipe { mut reader, writer } = link.pipe;
    ControlWriter::new(writer, link.key).end(true).await?;
    // Hanging up first would discard that word.
    reader.receive::<Admission>(MAX_GREETING_BYTES).await.ok();
    drop(quic);
    Ok(())
}

pub async fn greet(pipe: &mut Pipe, hello: &Hello) -> Result<Admission, PipeError> {
    let greeting = async {
        pipe.writer.send_hello(hello).await?;
        pipe.reader.receive(MAX_GREETING_BYTES).await
    };
    timeout(GREETING_TIME, greeting).await?
}

pub async fn hear_hello(reached: &mut ConnectedPipe) -> Result<Hello, PipeError> {
    timeout(GREETING_TIME, reached.link.pipe.reader.receive(MAX_GREETING_BYTES)).await?
}

/// Quoted, because QUIC lets a peer give a reason for closing in words of its own.
pub fn note_end(cause: anyhow::Error) {
    tracing::debug!("A pipe ended: {:?}", cause.to_string());
}
