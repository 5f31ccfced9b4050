//! Keeps a session at a relay, and opens a connection for each dial that the relay announces.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::unfold;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::{Client, Stream, ask};
use crate::key::random;
use crate::limits::{DIAL_TIME, KEEP_ALIVE};
use crate::link::Link;
use crate::wire::{self, DialId, Message};
use crate::{Address, Error, MAX_TICKETS, State, Ticket, Transport};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Pipes that are being opened, or that wait for `accept`.
pub(crate) const MAX_PENDING: usize = 64;

/// Dropping it ends the session. Pipes that were accepted go on.
pub struct Listener {
    pipes: mpsc::Receiver<(Stream, Ticket)>,
    state: watch::Receiver<State>,
    restart: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

struct Sessions {
    client: Client,
    relay: Address,
    tickets: watch::Receiver<Vec<Ticket>>,
    pipes: mpsc::Sender<(Stream, Ticket)>,
    state: watch::Sender<State>,
    opening: JoinSet<()>,
}

impl Listener {
    pub(super) fn start(
        client: Client,
        relay: Address,
        tickets: watch::Receiver<Vec<Ticket>>,
    ) -> Self {
        let (opened, pipes) = mpsc::channel(MAX_PENDING);
        let (report, state) = watch::channel(State::Connecting);
        let restart = Arc::new(Notify::new());
        let opening = JoinSet::new();
        let sessions = Sessions { client, relay, tickets, pipes: opened, state: report, opening };
        let task = AbortOnDropHandle::new(tokio::spawn(sessions.run(restart.clone())));
        Self { pipes, state, restart, _task: task }
    }

    /// The next pipe, and the ticket that it was dialled with. Cancel-safe.
    pub async fn accept(&mut self) -> (Stream, Ticket) {
        match self.pipes.recv().await {
            Some(pipe) => pipe,
            // The runtime is shutting down.
            None => std::future::pending().await,
        }
    }

    pub fn state(&self) -> watch::Receiver<State> {
        self.state.clone()
    }

    /// For when the network has changed: starts a new session now, and forgets what worked.
    pub fn reconnect(&self) {
        self.restart.notify_one();
    }
}

impl Sessions {
    async fn run(mut self, restart: Arc<Notify>) {
        loop {
            tokio::select! {
                never = self.keep_listening() => match never {},
                () = restart.notified() => self.client.connector.forget(),
            }
            self.report_lost_session();
        }
    }

    async fn keep_listening(&mut self) -> Infallible {
        let mut pause = FIRST_PAUSE;
        loop {
            match self.open().await {
                Ok((link, address)) => {
                    let began = Instant::now();
                    self.report(State::Listening(link.transport()));
                    match self.attend(link, address).await {
                        Some(reason) => self.report(State::Failed(reason)),
                        None => self.report_lost_session(),
                    }
                    // Two computers with one key end each other's sessions, and must slow down.
                    if began.elapsed() > LONGEST_PAUSE {
                        pause = FIRST_PAUSE;
                    }
                }
                Err(reason) => self.report(State::Failed(reason)),
            }
            // Spread out, or all of a restarted relay's clients would come back at once.
            sleep(pause.mul_f32(1.0 - f32::from(random::<1>()[0]) / 1024.0)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn open(&mut self) -> Result<(Link, SocketAddr), Error> {
        let deadline = Instant::now() + DIAL_TIME;
        let (mut link, address) =
            self.client.connect(&self.relay, Transport::Quic, deadline).await?;
        let greeting = async {
            let proof = self.client.prove(&self.relay, &link)?;
            ask(&mut link, &Message::Listen(proof)).await?;
            ask(&mut link, &self.ticket_list()).await
        };
        timeout(DIAL_TIME, greeting).await.unwrap_or(Err(Error::Unreachable))?;
        Ok((link, address))
    }

    /// Returns when the session is over, with the relay's reason if it gave one.
    async fn attend(&mut self, link: Link, address: SocketAddr) -> Option<Error> {
        let silence = self.client.silence;
        let (reader, mut writer) = tokio::io::split(link);
        // As a stream, a half-read message survives the other branches below.
        let mut heard = pin!(unfold(reader, |mut reader| async move {
            let message = timeout(silence, wire::receive(&mut reader, wire::SHORT)).await;
            Some((message.ok()?.ok()?, reader))
        }));
        let ping_interval = KEEP_ALIVE.min(silence / 2);
        let mut next_ping = Instant::now() + ping_interval;
        loop {
            let message = tokio::select! {
                message = heard.next() => match message? {
                    Message::Incoming(id, ticket, transport) => {
                        match self.answer(address, id, ticket, transport) {
                            Ok(()) => continue,
                            Err(reason) => Message::Decline(id, reason),
                        }
                    }
                    Message::Refused(reason) => return Some(reason),
                    _ => continue,
                },
                Ok(()) = self.tickets.changed() => self.ticket_list(),
                () = sleep_until(next_ping) => {
                    next_ping = Instant::now() + ping_interval;
                    Message::Ping
                }
            };
            timeout(silence, wire::send(&mut writer, &message)).await.ok()?.ok()?;
        }
    }

    fn answer(
        &mut self,
        address: SocketAddr,
        id: DialId,
        ticket: Ticket,
        prefer: Transport,
    ) -> Result<(), Error> {
        // The relay's list may be a moment old, and the relay may lie.
        if !self.tickets.borrow().contains(&ticket) {
            return Err(Error::NotThere);
        }
        let place = self.pipes.clone().try_reserve_owned().map_err(|_| Error::Busy)?;
        let (connector, relay) = (self.client.connector.clone(), self.relay.key());
        let deadline = Instant::now() + DIAL_TIME;
        while self.opening.try_join_next().is_some() {}
        self.opening.spawn(async move {
            if let Ok((mut link, _)) = connector.connect(relay, &[address], prefer, deadline).await
                && timeout_at(deadline, ask(&mut link, &Message::Accept(id))).await == Ok(Ok(()))
            {
                place.send((Stream::new(link), ticket));
            }
        });
        Ok(())
    }

    fn ticket_list(&mut self) -> Message {
        let tickets = self.tickets.borrow_and_update();
        Message::Tickets(tickets.iter().take(MAX_TICKETS).map(Ticket::hashed).collect())
    }

    fn report_lost_session(&self) {
        if matches!(*self.state.borrow(), State::Listening(_)) {
            self.report(State::Connecting);
        }
    }

    fn report(&self, state: State) {
        self.state.send_if_modified(|shown| std::mem::replace(shown, state) != state);
    }
}
