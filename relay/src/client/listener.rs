//! Keeps a session at a relay, and opens a connection for each dial that the relay announces.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::unfold;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::connector::Route;
use super::{Client, Stream, send_request};
use crate::key::random;
use crate::limits::{DIAL_TIMEOUT, KEEP_ALIVE};
use crate::link::Link;
use crate::wire::{self, DialId, Message};
use crate::{Address, Error, MAX_TICKETS, MailboxWatch, State, Ticket, Transport};

const MIN_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);
/// The limit on pipes that are being opened or are waiting for `accept`.
pub(crate) const MAX_PENDING: usize = 64;

/// This computer's session at a relay, through which others dial it. Dropping this ends the
/// session. Pipes that were already accepted stay open.
pub struct Listener {
    pipes: mpsc::Receiver<(Stream, Ticket)>,
    state: watch::Receiver<State>,
    restart: Arc<Notify>,
    rosters: watch::Sender<Vec<Vec<u8>>>,
    _task: AbortOnDropHandle<()>,
}

/// The task behind a [`Listener`]. It opens a new session whenever one ends.
struct SessionLoop {
    client: Client,
    relay: Address,
    tickets: watch::Receiver<Vec<Ticket>>,
    mail: Option<MailboxWatch>,
    rosters: watch::Receiver<Vec<Vec<u8>>>,
    pipes: mpsc::Sender<(Stream, Ticket)>,
    state: watch::Sender<State>,
    /// The tasks that are opening pipes for announced dials.
    opening: JoinSet<()>,
}

impl Listener {
    pub(super) fn start(
        client: Client,
        relay: Address,
        tickets: watch::Receiver<Vec<Ticket>>,
        mail: Option<MailboxWatch>,
    ) -> Self {
        let (opened, pipes) = mpsc::channel(MAX_PENDING);
        let (report, state) = watch::channel(State::Connecting);
        let restart = Arc::new(Notify::new());
        let opening = JoinSet::new();
        let (set_rosters, rosters) = watch::channel(Vec::new());
        let sessions = SessionLoop {
            client,
            relay,
            tickets,
            mail,
            rosters,
            pipes: opened,
            state: report,
            opening,
        };
        let task = AbortOnDropHandle::new(tokio::spawn(sessions.run(restart.clone())));
        Self { pipes, state, restart, rosters: set_rosters, _task: task }
    }

    /// Returns the next pipe, and the ticket that it was dialed with. This is cancel-safe.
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

    /// Returns the channel that sets the team rosters, in parts. The relay is sent them in each
    /// session, and whenever they change.
    pub fn rosters(&self) -> watch::Sender<Vec<Vec<u8>>> {
        self.rosters.clone()
    }

    /// Starts a new session at once, on new sockets. Call this when the network has changed.
    pub fn reconnect(&self) {
        self.restart.notify_one();
    }
}

impl SessionLoop {
    async fn run(mut self, restart: Arc<Notify>) {
        loop {
            tokio::select! {
                never = self.keep_listening() => match never {},
                () = restart.notified() => self.client.connector.clear_cache(),
            }
            self.report_lost_session();
        }
    }

    async fn keep_listening(&mut self) -> Infallible {
        let mut retry_delay = MIN_RETRY_DELAY;
        loop {
            match self.open().await {
                Ok((link, route)) => {
                    let began = Instant::now();
                    self.report(State::Listening(link.transport()));
                    match self.run_session(link, route).await {
                        Some(reason) => self.report(State::Failed(reason)),
                        None => self.report_lost_session(),
                    }
                    // Back off after a short session, because two computers with the same key would
                    // otherwise keep ending each other's sessions.
                    if began.elapsed() > MAX_RETRY_DELAY {
                        retry_delay = MIN_RETRY_DELAY;
                    }
                }
                Err(reason) => self.report(State::Failed(reason)),
            }
            // Add jitter, so that the clients of a restarted relay do not all reconnect at once.
            sleep(retry_delay.mul_f32(1.0 - f32::from(random::<1>()[0]) / 1024.0)).await;
            retry_delay = MAX_RETRY_DELAY.min(retry_delay * 2);
        }
    }

    async fn open(&mut self) -> Result<(Link, Route), Error> {
        let deadline = Instant::now() + DIAL_TIMEOUT;
        let (mut link, route) =
            self.client.connector.reach(&self.relay, Transport::Quic, deadline).await?;
        let greeting = async {
            let proof = self.client.prove(&self.relay, &link)?;
            send_request(&mut link, &Message::Listen(proof)).await?;
            send_request(&mut link, &self.ticket_list()).await
        };
        timeout(DIAL_TIMEOUT, greeting).await.unwrap_or(Err(Error::Unreachable))?;
        Ok((link, route))
    }

    /// Returns when the session is over, with the relay's reason if it gave one.
    async fn run_session(&mut self, link: Link, route: Route) -> Option<Error> {
        let idle_timeout = self.client.idle_timeout;
        let (reader, mut writer) = tokio::io::split(link);
        // `receive` is not cancel-safe. Wrapping it in a stream keeps a half-read message when
        // another branch of the `select!` wins.
        let mut incoming = pin!(unfold(reader, |mut reader| async move {
            let message =
                timeout(idle_timeout, wire::receive(&mut reader, wire::MAX_MESSAGE_BYTES)).await;
            Some((message.ok()?.ok()?, reader))
        }));
        let ping_interval = KEEP_ALIVE.min(idle_timeout / 2);
        let mut next_ping = Instant::now() + ping_interval;
        // Without mail, the sender of this channel is gone at once, so it never reports a change.
        let mut mailboxes = watch::channel(Vec::new()).1;
        if let Some(mail) = &self.mail {
            mailboxes = mail.mailboxes.clone();
            mailboxes.mark_changed();
        }
        let mut unsent_rosters = self.rosters.borrow_and_update().clone().into_iter();
        loop {
            let message = tokio::select! {
                message = incoming.next() => match message? {
                    Message::Incoming(id, ticket, transport) => {
                        match self.answer(route, id, ticket, transport) {
                            Ok(()) => continue,
                            Err(reason) => Message::Decline(id, reason),
                        }
                    }
                    Message::MailWaiting(hash) => {
                        let pairs = mailboxes.borrow();
                        let pair = pairs.iter().find(|pair| pair.incoming.hashed() == hash);
                        self.mail.iter().zip(pair).for_each(|(mail, pair)| (mail.on_mail)(pair.peer));
                        continue;
                    }
                    Message::Refused(reason) => return Some(reason),
                    _ => continue,
                },
                Ok(()) = self.tickets.changed() => self.ticket_list(),
                Ok(()) = mailboxes.changed() => {
                    let pairs = mailboxes.borrow_and_update();
                    let pairs = pairs.iter().take(MAX_TICKETS / 2);
                    Message::Mailboxes(pairs.map(|pair| [pair.incoming.hashed(), pair.outgoing.hashed()]).collect())
                }
                Ok(()) = self.rosters.changed() => {
                    unsent_rosters = self.rosters.borrow_and_update().clone().into_iter();
                    continue;
                }
                Some(part) = async { unsent_rosters.next() } => Message::Roster(part),
                () = sleep_until(next_ping) => {
                    next_ping = Instant::now() + ping_interval;
                    Message::Ping
                }
            };
            timeout(idle_timeout, wire::send(&mut writer, &message)).await.ok()?.ok()?;
        }
    }

    /// Starts opening a pipe for a dial that the relay has announced, or returns why not.
    fn answer(
        &mut self,
        route: Route,
        id: DialId,
        ticket: Ticket,
        prefer: Transport,
    ) -> Result<(), Error> {
        // Check the ticket here too, because the relay's list may be out of date and the relay may
        // lie.
        if !self.tickets.borrow().contains(&ticket) {
            return Err(Error::NotThere);
        }
        let slot = self.pipes.clone().try_reserve_owned().map_err(|_| Error::Busy)?;
        let connector = self.client.connector.clone();
        let relay = self.relay.clone();
        let deadline = Instant::now() + DIAL_TIMEOUT;
        while self.opening.try_join_next().is_some() {}
        self.opening.spawn(async move {
            if let Ok(mut link) = connector.reach_again(&relay, route, prefer, deadline).await
                && timeout_at(deadline, send_request(&mut link, &Message::Accept(id))).await
                    == Ok(Ok(()))
            {
                slot.send((Stream::new(link), ticket));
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
