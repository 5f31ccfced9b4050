//! One task for each pipe: it exchanges the greetings, and leaves every decision to the exchange.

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
use super::engine::{Dials, PipeEffects};

pub type Effects = UnboundedReceiver<Effect>;

pub const GREETING_TIME: Duration = Duration::from_secs(10);
/// How long a pipe may take over its last frames before it is cut.
const CLOSING_TIME: Duration = Duration::from_secs(2);

impl Node {
    pub(super) async fn run_pipes(
        self,
        mut dials: Dials,
        mut incoming: mpsc::Receiver<IncomingConnection>,
    ) {
        loop {
            tokio::select! {
                dial = dials.recv() => {
                    let Some((pipe_effects, dial)) = dial else { return };
                    tokio::spawn(self.clone().dial_out(pipe_effects, dial));
                }
                Some(connection) = incoming.recv() => {
                    let node = self.clone();
                    tokio::spawn(async move { node.accept(connection).await.map_err(log_pipe_end) });
                }
            }
        }
    }

    async fn dial_out(self, PipeEffects { pipe, mut effects, closing }: PipeEffects, dial: Dial) {
        let work = async {
            let greeted = closing.run_until_cancelled(self.dial_and_greet(pipe, dial)).await;
            let Some((mut connected, mut admission)) = greeted.transpose()? else { return Ok(()) };
            let route = connected.route.clone();
            let round_trip = connected.link.round_trip;
            let report = |admission| {
                let route = route.clone();
                self.run(move |exchange| {
                    exchange.handle_admission(pipe, route, round_trip, admission)
                })
            };
            if admission == Admission::Waiting {
                report(admission).await?;
                let decision = connected.link.pipe.reader.receive(MAX_GREETING_BYTES);
                match closing.run_until_cancelled(decision).await {
                    Some(decision) => admission = decision?,
                    None => return withdraw_join(connected, &mut effects).await,
                }
            }
            report(admission.clone()).await?;
            match admission {
                Admission::Welcome(_) => self.serve_link(pipe, connected, &mut effects).await,
                _ => bail!("the other side did not admit this computer"),
            }
        };
        self.supervise(pipe, &closing, work).await;
    }

    /// Dials and says hello. Also returns the other computer's first answer.
    async fn dial_and_greet(&self, id: PipeId, dial: Dial) -> Result<(ConnectedPipe, Admission)> {
        let mut connected = self.0.network.reach(&dial.target).await?;
        let path = connected.route.path();
        if !self.run(move |exchange| Ok(exchange.still_wants(id, path))).await? {
            bail!("a link was opened meanwhile");
        }
        let intent = match dial.join {
            Some((secret, name)) => {
                Intent::Join { proof: secret.proof(&connected.link.handshake), name }
            }
            None => Intent::Link,
        };
        let hello = Hello { presence: self.0.network.presence(self.0.boot), intent };
        let admission = exchange_greetings(&mut connected.link.pipe, &hello).await?;
        Ok((connected, admission))
    }

    async fn accept(&self, connection: IncomingConnection) -> Result<()> {
        let epoch = self.0.network.relay_epoch();
        if !epoch.may_answer(&connection) {
            return Ok(());
        }
        let evicted = connection.permit().eviction();
        let greeting = async {
            let (mut connected, permit) = connection.answer(&self.0.identity).await?;
            anyhow::Ok((receive_hello(&mut connected).await?, connected, permit))
        };
        let greeted = epoch.clone().unless_over(evicted.run_until_cancelled(greeting)).await;
        let Some(greeted) = greeted.flatten() else { return Ok(()) };
        let (Hello { presence, intent }, mut connected, permit) = greeted?;
        match (&intent, connected.route.path() == PathKind::Relay, connected.transport) {
            (&Intent::Fetch(fetch), ..) => {
                return self.serve_files(connected, fetch, epoch, permit).await;
            }
            (Intent::CallBack, true, _) => {
                self.0.waiters.deliver(connected.link.key, connected);
                return Ok(());
            }
            (_, false, Transport::Tcp) => {
                bail!("a computer came over TCP for something other than files")
            }
            _ => {}
        }
        let handshake = connected.link.handshake;
        let (key, round_trip) = (connected.link.key, connected.link.round_trip);
        let greeting = Greeting { key, route: connected.route.clone(), round_trip, presence };
        let PipeEffects { pipe, mut effects, closing } =
            self.on_engine(|engine| engine.add_pipe(PipeId::random())).await?;
        let work = async {
            self.run(move |exchange| exchange.handle_hello(pipe, greeting, intent, &handshake))
                .await?;
            if self.admit(pipe, &mut connected.link.pipe, &mut effects, permit).await? {
                return self.serve_link(pipe, connected, &mut effects).await;
            }
            connected.link.pipe.writer.end().await?;
            if let Some(connection) = connected.quic {
                connection.linger().await;
            }
            Ok(())
        };
        self.supervise(pipe, &closing, work).await;
        Ok(())
    }

    /// Sends the exchange's answers to the hello, and returns whether the last was a welcome.
    async fn admit(
        &self,
        id: PipeId,
        pipe: &mut Pipe,
        effects: &mut Effects,
        _permit: HandshakePermit,
    ) -> Result<bool> {
        loop {
            let effect = tokio::select! {
                biased;
                effect = effects.recv() => effect,
                // A dialer that keeps waiting sends nothing until it is welcomed, so cancelling
                // this read never cuts a frame in two.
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

    /// Runs a pipe's work, and cuts it off if it is slow to close. However it ends, the exchange is
    /// told and the node goes on.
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
            ended = work => ended.unwrap_or_else(log_pipe_end),
            () = overdue => {}
        }
        self.on_engine(move |engine| engine.remove_pipe(pipe)).await.ok();
    }
}

/// Tells the inviter that the join is cancelled. Otherwise the inviter would assume a lost
/// connection.
async fn withdraw_join(
    ConnectedPipe { link, quic, .. }: ConnectedPipe,
    effects: &mut Effects,
) -> Result<()> {
    let Ok(Effect::Close { unpaired: true, .. }) = effects.try_recv() else { return Ok(()) };
    let Pipe { mut reader, writer } = link.pipe;
    ControlWriter::new(writer, link.key).end(true).await?;
    // Hanging up first would discard that frame.
    reader.receive::<Admission>(MAX_GREETING_BYTES).await.ok();
    drop(quic);
    Ok(())
}

pub async fn exchange_greetings(pipe: &mut Pipe, hello: &Hello) -> Result<Admission, PipeError> {
    let greeting = async {
        pipe.writer.send_hello(hello).await?;
        pipe.reader.receive(MAX_GREETING_BYTES).await
    };
    timeout(GREETING_TIME, greeting).await?
}

pub async fn receive_hello(connected: &mut ConnectedPipe) -> Result<Hello, PipeError> {
    timeout(GREETING_TIME, connected.link.pipe.reader.receive(MAX_GREETING_BYTES)).await?
}

/// Logs why a pipe ended. The cause is quoted, because QUIC lets a peer give its own reason.
pub fn log_pipe_end(cause: anyhow::Error) {
    tracing::debug!("A pipe ended: {:?}", cause.to_string());
}
